"""The solver for a block in which every term is quadratic."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from xfer_rec.kernels import Pairs, inner_products, row_batches
from xfer_rec.objective import Block, Objective, Products, Quadratic, Ridge
from xfer_rec.parts import register
from xfer_rec.settings import Count, Positive
from xfer_rec.solvers.base import Solver
from xfer_rec.solvers.conjugate import conjugate_gradients, squared_norms

# One step length for a whole block gains less than one for each row, so more steps are taken.
_COUPLED_STEPS = 5
_TABLES_IN_FLIGHT = 4


class _Batch(NamedTuple):
    """Rows of a block, and for each of their forms the rows' pairs and those pairs' positions."""

    rows: Tensor
    patterns: list[tuple[Pairs, Tensor]]


class _Group(NamedTuple):
    """The rows that have pairs in just these forms, and so share one Gram matrix."""

    forms: list[int]
    batches: list[_Batch]


@register("cg")
class LeastSquares(Solver):
    """A few conjugate-gradient steps from the current factors, on all rows at once.

    After the first epoch the change is stretched by ``relaxation``. Below 2 that still lowers the
    objective, and alternating solves then need fewer epochs.
    """

    def __init__(
        self, solve: Block, steps: Count = 3, relaxation: Annotated[Positive, Field(lt=2)] = 1.0
    ) -> None:
        super().__init__(solve)
        self.steps, self.relaxation = steps, relaxation
        self._layout: tuple[list[Pairs], list[_Group]] | None = None

    def suits(self, objective: Objective) -> bool:
        forms = [term.quadratic(self.block) for term in objective.terms_of(self.block)]
        return None not in forms and not objective.constraints_of(self.block)

    def step(self, objective: Objective, epoch: int) -> None:
        terms = objective.terms_of(self.block)
        forms = [form for term in terms for form in term.quadratic(self.block) or []]
        ridges = [form for form in forms if isinstance(form, Ridge)]
        products = [form for form in forms if isinstance(form, Products)]
        stretch = self.relaxation if epoch else 1.0
        if len(ridges) + len(products) < len(forms):
            self._solve_coupled(forms, stretch)
            return
        ridge = Ridge.total(ridges)
        for group in self._groups([form.pairs for form in products]):
            if group.forms:
                self._solve_rows([products[n] for n in group.forms], ridge, group.batches, stretch)
            else:
                for rows, _ in group.batches:
                    self.block()[rows] = 0.0 if ridge.centre is None else ridge.centre[rows]

    def _solve_rows(
        self, products: list[Products], ridge: Ridge, batches: list[_Batch], stretch: float
    ) -> None:
        """Solve in coordinates where the Gram and ridge terms are the identity.

        The steps are then purely sparse, and far fewer are needed.
        """
        factor, inverse = _whitening(
            torch.stack([form.gram for form in products]).sum(0), ridge.weight
        )
        whitened = [inner_products(form.others, inverse) for form in products]
        for rows, patterns in batches:
            x = self.block().index_select(0, rows)
            residual = inner_products(x, -factor.T)
            if ridge.centre is not None:
                residual += inner_products(
                    ridge.centre.index_select(0, rows), ridge.weight * inverse
                )
            local = []
            for form, others, (pairs, positions) in zip(products, whitened, patterns, strict=True):
                weights = form.weights.index_select(0, positions)
                errors = form.targets.index_select(0, positions) - weights * pairs.dot(
                    x, form.others
                )
                residual += pairs.rows(errors, others)
                local.append(replace(form, pairs=pairs, others=others, weights=weights))
            change = conjugate_gradients(partial(_row_curvature, local), residual, self.steps)
            self.block().index_copy_(0, rows, x.add_(inner_products(change, stretch * inverse.T)))

    def _solve_coupled(self, forms: Sequence[Quadratic], stretch: float) -> None:
        """A form ties rows together, so the whole block is one system."""
        x = self.block()

        def apply(flat: Tensor) -> Tensor:
            return torch.stack([form.product(flat.view_as(x)) for form in forms]).sum(0).view(1, -1)

        def curvature(direction: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
            product = apply(direction)
            return (direction * product).sum(1), lambda: product

        residual = -apply(x)
        for form in forms:
            residual.view_as(x).add_(form.right_side())
        change = conjugate_gradients(curvature, residual, self.steps * _COUPLED_STEPS)
        x.add_(change.view_as(x), alpha=stretch)

    def _groups(self, patterns: list[Pairs]) -> list[_Group]:
        if self._layout is None or self._layout[0] != patterns:
            self._layout = patterns, _group_rows(patterns, self.block())
        return self._layout[1]


def _group_rows(patterns: list[Pairs], block: Tensor) -> list[_Group]:
    groups: list[tuple[list[int], Tensor]] = [([], torch.arange(len(block), device=block.device))]
    for index, pairs in enumerate(patterns):
        halves = []
        for forms, rows in groups:
            filled = pairs.row_lengths[rows] > 0
            halves += [([*forms, index], rows[filled]), (forms, rows[~filled])]
        groups = [(forms, rows) for forms, rows in halves if len(rows)]

    def batch(forms: list[int], rows: Tensor) -> _Batch:
        return _Batch(rows, [patterns[index].take_rows(rows) for index in forms])

    width = _TABLES_IN_FLIGHT * block.shape[1]
    return [
        _Group(
            forms,
            [batch(forms, rows[part]) for part in row_batches(len(rows), width, block.device)],
        )
        for forms, rows in groups
    ]


def _whitening(gram: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """L and its inverse, where L L' = gram + ridge · I. A ridge lost in rounding is raised."""
    identity = torch.eye(len(gram), dtype=torch.float64, device=gram.device)
    floor = 2 * torch.finfo(gram.dtype).eps * gram.trace()
    factor = torch.linalg.cholesky(gram + floor.clamp_min(max(ridge, 1e-12)) * identity)
    inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
    return factor.to(gram.dtype), inverse.to(gram.dtype)


def _row_curvature(forms: list[Products], direction: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
    along, pulls = squared_norms(direction), []
    for form in forms:
        scores = form.pairs.dot(direction, form.others)
        pulls.append(form.weights * scores)
        along += form.pairs.row_sums(scores.mul_(pulls[-1]))

    def product() -> Tensor:
        total = direction
        for form, pull in zip(forms, pulls, strict=True):
            total = form.pairs.rows(pull, form.others).add_(total)
        return total

    return along, product
