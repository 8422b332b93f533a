"""Conjugate gradients on many systems at once."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from xfer_rec.kernels.backends import compiled
from xfer_rec.kernels.sparse import Pairs

SOLVED = 1e-30

Curvature = Callable[[Tensor], tuple[Tensor, Callable[[], Tensor]]]


class RowSystems(NamedTuple):
    """For each row x of ``own``, with y the rows of ``others`` that it has pairs with:

        (ridge + Σ weights · y y') change = residual - Σ (weights · x·y + slopes) y

    ``ridge`` is a diagonal, and ``scale`` a preconditioner; a column whose scale is 0 stays still.
    Each has one row or all, and None stands for ones.
    """

    pairs: Pairs
    own: Tensor
    others: Tensor
    weights: Tensor
    slopes: Tensor
    residual: Tensor
    ridge: Tensor | None = None
    scale: Tensor | None = None


def solve_rows(system: RowSystems, steps: int) -> Tensor:
    """The changes, after some conjugate-gradient steps from zero. The residual is overwritten."""
    kernel = compiled("solve_rows", system.others, steps * system.pairs.work(system.others))
    return (kernel or solve_rows_by_products)(system, steps)


def solve_rows_by_products(system: RowSystems, steps: int) -> Tensor:
    pairs, own, others, weights, slopes, residual, ridge, scale = system

    def curvature(direction: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
        product = pairs.scored_rows(direction, others, weights)
        product += direction if ridge is None else ridge * direction
        return row_dots(direction, product), lambda: product

    residual -= pairs.scored_rows(own, others, weights, slopes)
    return conjugate_gradients(curvature, residual, steps, scale)


def conjugate_gradients(
    curvature: Curvature, residual: Tensor, steps: int, scale: Tensor | None = None
) -> Tensor:
    """Approach the x with A x = ``residual``, from zero. The first dimension counts the systems.

    ``curvature(d)`` gives each d'Ad and a function for A d, which the last step can do without.
    ``scale`` is a diagonal preconditioner, near the inverse of A's. ``residual`` is overwritten.
    """

    def preconditioned() -> tuple[Tensor, Tensor]:
        scaled = residual if scale is None else scale * residual
        return scaled, row_dots(scaled, residual)

    def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
        """0 for a system that is solved already."""
        found = torch.where(denominator > SOLVED, numerator / denominator, 0.0)
        return found.view(-1, *[1] * (residual.dim() - 1))

    scaled, size = preconditioned()
    direction = scaled.clone() if scaled is residual else scaled
    for step in range(steps):
        along, product = curvature(direction)
        length = ratio(size, along)
        if step == 0:
            solution = length * direction
        else:
            solution.addcmul_(length, direction)
        if step + 1 < steps:
            residual.addcmul_(length, product(), value=-1)
            previous, (scaled, size) = size, preconditioned()
            torch.addcmul(scaled, ratio(size, previous), direction, out=direction)
    return solution


def row_dots(left: Tensor, right: Tensor) -> Tensor:
    if len(left) == 1:  # vecdot would first write out every product
        return torch.dot(left.flatten(), right.flatten())[None]
    if left is right:
        return torch.linalg.vector_norm(left, dim=1).square_()
    return torch.linalg.vecdot(left, right)
