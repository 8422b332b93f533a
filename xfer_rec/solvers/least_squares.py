"""The solvers for a block in which every term is quadratic, or has a quadratic model."""

import functools
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from xfer_rec.errors import InputError
from xfer_rec.kernels.conjugate import conjugate_gradients, row_dots
from xfer_rec.objective import Block, Objective, Products, Quadratic, Ridge
from xfer_rec.parts import register
from xfer_rec.settings import Count, Positive
from xfer_rec.solvers.base import Solver
from xfer_rec.solvers.rows import RowSolver

# One step length for a whole block gains less than one for each row, so more steps are taken.
_COUPLED_STEPS = 3
_BACKTRACKS = 12


@register("cg")
class LeastSquares(Solver):
    """A few conjugate-gradient steps from the current factors, on all rows at once.

    After the first epoch the change is stretched by ``relaxation``. Below 2 that still lowers the
    objective, and alternating solves then need fewer epochs. Where a form is only a model of its
    term, the change is halved until the terms fall.
    """

    def __init__(
        self, solve: Block, steps: Count = 3, relaxation: Annotated[Positive, Field(lt=2)] = 1.0
    ) -> None:
        super().__init__(solve)
        self.steps, self.relaxation = steps, relaxation
        self._rows: RowSolver | None = None

    def suits(self, objective: Objective) -> bool:
        with self.forms(objective) as forms:
            return forms is not None and not objective.constraints_of(self.block)

    @property
    def exchanges_rows(self) -> bool:
        return self._rows is not None and self._rows.patterns[0].processes.count > 1

    def step(self, objective: Objective, epoch: int) -> None:
        x, stretch = self.block().detach(), self.relaxation if epoch else 1.0
        with self.forms(objective) as forms:
            if not forms or self._solved_whitened(x, forms, stretch):
                return
            if all(form.exact for form in forms):
                self._move(x, forms, stretch)
                return
            change = stretch * self._change(x, forms)
        terms, start = objective.terms_of(self.block), x.clone()
        before = objective.total(terms)
        for halvings in range(_BACKTRACKS):
            torch.add(start, change, alpha=0.5**halvings, out=x)
            if objective.total(terms) <= before:
                return
        x.copy_(start)

    def _move(
        self, x: Tensor, forms: list[Quadratic], stretch: float, push: Tensor | None = None
    ) -> None:
        pieces = forms[0].pieces(x) if len(forms) == 1 else []
        if len(pieces) < 2:
            x.add_(self._change(x, forms, push), alpha=stretch)
            return
        for run, form in pieces:
            own = None if push is None else push[:, run]
            x[:, run].add_(self._change(x[:, run].contiguous(), [form], own), alpha=stretch)

    def _change(self, x: Tensor, forms: list[Quadratic], push: Tensor | None = None) -> Tensor:
        """``push`` adds to the gradient. If a form ties rows together, the block is one system."""
        products, ridges = _by_kind(forms)
        if products and all(form.gram is None and form.pull is None for form in products):
            return self._row_solver(x, products).change(x, products, ridges, push, self.steps)

        diagonal = _total([x.new_zeros(()), *(form.diagonal(x) for form in forms)])
        scale = torch.where(diagonal > 1e-20, 1 / diagonal, 1.0)

        def by_row(direction: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
            product = _total(form.product(direction) for form in forms)
            return row_dots(direction, product), lambda: product

        def as_one(direction: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
            alongs, products = zip(*(form.curvature(direction[0]) for form in forms), strict=True)
            return _total(alongs)[None], lambda: _total(each() for each in products)

        gradients = [form.gradient(x) for form in forms] + ([] if push is None else [push])
        residual = -_total(gradients)
        if all(form.rows_apart for form in forms):
            return conjugate_gradients(by_row, residual, self.steps, scale)
        return conjugate_gradients(as_one, residual[None], self.steps * _COUPLED_STEPS, scale)[0]

    def _solved_whitened(self, x: Tensor, forms: list[Quadratic], stretch: float) -> bool:
        products, ridges = _by_kind(forms)
        plain = all(form.gram is not None and form.pull is None for form in products)
        if (
            not (plain and (products or len(ridges) == len(forms)))
            or (ridge := Ridge.total(ridges)) is None
        ):
            return False
        if not products:
            x.copy_(x.new_zeros(()) if ridge[1] is None else ridge[1])
            return True
        self._row_solver(x, products).solve_whitened(x, products, *ridge, self.steps, stretch)
        return True

    def _row_solver(self, x: Tensor, forms: list[Products]) -> RowSolver:
        if self._rows is None or not self._rows.serves(forms):
            self._rows = RowSolver(forms, x)
        return self._rows


@register("sample")
class Sample(LeastSquares):
    """A draw from the block's posterior: the same solve, with noise added to each term.

    A ``relaxation`` above 1 draws on the far side of the mean (Adler's over-relaxation). The
    posterior stays the same, and an average needs fewer draws.
    """

    def suits(self, objective: Objective) -> bool:
        with self.forms(objective) as forms:
            noisy = forms is not None and all(
                type(form).noise is not Quadratic.noise for form in forms
            )
        if not noisy or objective.constraints_of(self.block):
            raise InputError(
                f"{self.block.name} cannot be sampled: it has a constraint, or a term that gives "
                "no noise. Solve it by cg in the plan."
            )
        return True

    def step(self, objective: Objective, epoch: int) -> None:
        x = self.block().detach()
        with self.forms(objective) as forms:
            if not forms:
                return
            seeds = objective.seed, self.block.name, epoch
            stretch = self.relaxation if epoch else 1.0
            noise = _total(form.noise(x, (*seeds, index)) for index, form in enumerate(forms))
            self._move(x, forms, stretch, (2 / stretch - 1) ** 0.5 * noise)


def _by_kind(forms: list[Quadratic]) -> tuple[list[Products], list[Ridge]]:
    """Both are empty if there are other forms, or if processes divide the rows in two ways."""
    products = [form for form in forms if type(form) is Products]
    ridges = [form for form in forms if type(form) is Ridge]
    divisions = {tuple(form.pairs.bounds) for form in products}
    fitting = len(products) + len(ridges) == len(forms) and len(divisions) <= 1
    return (products, ridges) if fitting else ([], [])


def _total(parts: Iterable[Any]) -> Tensor:
    return functools.reduce(torch.add, parts)
