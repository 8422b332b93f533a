"""The solvers for a block in which every term is quadratic, or has a quadratic model."""

import functools
from collections.abc import Callable, Iterable
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from xfer_rec.errors import InputError
from xfer_rec.objective import Block, Objective, Products, Quadratic, Ridge
from xfer_rec.parts import register
from xfer_rec.settings import Count, Positive
from xfer_rec.solvers.base import Solver
from xfer_rec.solvers.conjugate import conjugate_gradients
from xfer_rec.solvers.whitened import WhitenedRows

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
        self._whitened: WhitenedRows | None = None

    def suits(self, objective: Objective) -> bool:
        with self.forms(objective) as forms:
            return forms is not None and not objective.constraints_of(self.block)

    def step(self, objective: Objective, epoch: int) -> None:
        x, stretch = self.block().detach(), self.relaxation if epoch else 1.0
        with self.forms(objective) as forms:
            if not forms or self._solved_whitened(x, forms, stretch):
                return
            change = stretch * self._change(x, forms, _total(form.gradient(x) for form in forms))
        if all(form.exact for form in forms):
            x += change
            return
        terms, start = objective.terms_of(self.block), x.clone()
        before = objective.total(terms)
        for halvings in range(_BACKTRACKS):
            torch.add(start, change, alpha=0.5**halvings, out=x)
            if objective.total(terms) <= before:
                return
        x.copy_(start)

    def _change(self, x: Tensor, forms: list[Quadratic], gradient: Tensor) -> Tensor:
        """If a form ties rows together, the whole block is one system."""
        apart = all(form.rows_apart for form in forms)
        shape, steps = (x.shape, self.steps) if apart else ((1, -1), self.steps * _COUPLED_STEPS)
        diagonal = torch.zeros_like(x)
        for form in forms:
            diagonal += form.diagonal(x)
        scale = torch.where(diagonal > 1e-20, 1 / diagonal, 1.0)

        def curvature(direction: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
            product = _total(form.product(direction.view_as(x)) for form in forms).reshape(shape)
            return torch.linalg.vecdot(direction, product), lambda: product

        return conjugate_gradients(
            curvature, -gradient.reshape(shape), steps, scale.view(shape)
        ).view_as(x)

    def _solved_whitened(self, x: Tensor, forms: list[Quadratic], stretch: float) -> bool:
        ridges = [form for form in forms if isinstance(form, Ridge)]
        shared = [
            form
            for form in forms
            if isinstance(form, Products) and form.gram is not None and form.pull is None
        ]
        if len(ridges) + len(shared) < len(forms) or (ridge := Ridge.total(ridges)) is None:
            return False
        patterns = [form.pairs for form in shared]
        if self._whitened is None or self._whitened.patterns != patterns:
            self._whitened = WhitenedRows(patterns, x)
        self._whitened.solve(x, shared, *ridge, self.steps, stretch)
        return True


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
            spread = (stretch * (2 - stretch)) ** 0.5
            noisy = (
                stretch * form.gradient(x) + spread * form.noise(x, (*seeds, index))
                for index, form in enumerate(forms)
            )
            change = self._change(x, forms, _total(noisy))
        x += change


def _total(parts: Iterable[Tensor]) -> Tensor:
    return functools.reduce(torch.add, parts)
