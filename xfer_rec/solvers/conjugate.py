"""Conjugate gradients on many systems at once."""

from collections.abc import Callable

import torch
from torch import Tensor

Curvature = Callable[[Tensor], tuple[Tensor, Callable[[], Tensor]]]


def conjugate_gradients(
    curvature: Curvature, residual: Tensor, steps: int, scale: Tensor | None = None
) -> Tensor:
    """Approach the x with A x = ``residual``, from zero. Each row is a system of its own.

    ``curvature(d)`` gives d'Ad per row and a function for A d, which the last step can do without.
    ``scale`` is a diagonal preconditioner, near the inverse of A's. ``residual`` is overwritten.
    """

    def preconditioned() -> tuple[Tensor, Tensor]:
        if scale is None:
            return residual, squared_norms(residual)
        scaled = scale * residual
        return scaled, torch.linalg.vecdot(scaled, residual)

    scaled, size = preconditioned()
    direction, solution = scaled.clone(), torch.zeros_like(residual)
    for step in range(1, steps + 1):
        along, product = curvature(direction)
        length = _ratio(size, along)
        solution.addcmul_(length, direction)
        if step < steps:
            residual.addcmul_(length, product(), value=-1)
            previous, (scaled, size) = size, preconditioned()
            torch.addcmul(scaled, _ratio(size, previous), direction, out=direction)
    return solution


def squared_norms(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1).square_()


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """As a column, and 0 for a row that is solved already."""
    return torch.where(denominator > 1e-30, numerator / denominator, 0.0)[:, None]
