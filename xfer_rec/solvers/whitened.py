"""The fast route for losses over all pairs, whose rows share a Gram matrix."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from xfer_rec.kernels import Pairs, inner_products, row_batches
from xfer_rec.objective import Products
from xfer_rec.solvers.conjugate import conjugate_gradients, squared_norms

_TABLES_IN_FLIGHT = 4


class _Batch(NamedTuple):
    """Rows of a block, and for each of their forms the rows' pairs and those pairs' positions."""

    rows: Tensor
    patterns: list[tuple[Pairs, Tensor]]


class _Group(NamedTuple):
    """The rows that have pairs in just these forms, and so share one Gram matrix."""

    forms: list[int]
    batches: list[_Batch]


class WhitenedRows:
    """Solves in coordinates where the Gram and ridge terms are the identity.

    The steps are then purely sparse, and far fewer are needed.
    """

    def __init__(self, patterns: list[Pairs], block: Tensor) -> None:
        self.patterns, self.groups = patterns, _group_rows(patterns, block)

    def solve(
        self,
        block: Tensor,
        forms: list[Products],
        ridge: float,
        centre: Tensor | None,
        steps: int,
        stretch: float,
    ) -> None:
        for group in self.groups:
            if not group.forms:
                for rows, _ in group.batches:
                    block[rows] = 0.0 if centre is None else centre[rows]
                continue
            own = [forms[index] for index in group.forms]
            grams = [form.gram for form in own if form.gram is not None]
            factor, inverse = _whitening(torch.stack(grams).sum(0), ridge)
            whitened = [inner_products(form.others, inverse) for form in own]
            for rows, patterns in group.batches:
                x = block.index_select(0, rows)
                residual, local = inner_products(x, -factor.T), []
                if centre is not None:
                    residual += inner_products(centre.index_select(0, rows), ridge * inverse)
                for form, others, (pairs, positions) in zip(own, whitened, patterns, strict=True):
                    residual -= pairs.rows(form.slopes.index_select(0, positions), others)
                    weights = form.weights.index_select(0, positions)
                    local.append(replace(form, pairs=pairs, others=others, weights=weights))
                change = conjugate_gradients(partial(_row_curvature, local), residual, steps)
                block.index_copy_(0, rows, x.add_(inner_products(change, stretch * inverse.T)))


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
