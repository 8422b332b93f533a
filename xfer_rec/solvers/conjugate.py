"""Conjugate gradients on many systems at once."""

from collections.abc import Callable

import torch
from torch import Tensor

Curvature = Callable[[Tensor], tuple[Tensor, Callable[[], Tensor]]]


def conjugate_gradients(curvature: Curvature, residual: Tensor, steps: int) -> Tensor:
    """Approach the x with A x = ``residual``, from zero. Each row is a system of its own.

    ``curvature(d)`` gives d'Ad per row and a function for A d, which the last step can do without.
    ``residual`` is overwritten.
    """
    direction, size = residual.clone(), squared_norms(residual)
    solution = torch.zeros_like(residual)
    for step in range(1, steps + 1):
        along, product = curvature(direction)
        length = _ratio(size, along)
        solution.addcmul_(length, direction)
        if step < steps:
            residual.addcmul_(length, product(), value=-1)
            previous, size = size, squared_norms(residual)
            torch.addcmul(residual, _ratio(size, previous), direction, out=direction)
    return solution


def squared_norms(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1).square_()


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """As a column, and 0 for a row that is solved already."""
    return torch.where(denominator > 1e-30, numerator / denominator, 0.0)[:, None]
