"""The solver for rows of proportions."""

import torch
from torch import Tensor

from xfer_rec.kernels import row_batches
from xfer_rec.objective import Objective, Ridge, Simplex
from xfer_rec.parts import register
from xfer_rec.solvers.base import Solver

_NEWTON_STEPS = 50
_TOLERANCE = 1e-5


@register("em")
class Proportions(Solver):
    """One EM step on a block that lies on the simplex, under likelihoods and anchors."""

    def suits(self, objective: Objective) -> bool:
        on_simplex = [type(found) for found in objective.constraints_of(self.block)] == [Simplex]
        return on_simplex and self._bound(objective) is not None

    def step(self, objective: Objective, epoch: int) -> None:
        bound, theta = self._bound(objective), self.block()
        assert bound is not None
        counts, weight, centre = bound
        for rows in row_batches(len(theta), 16 * theta.shape[1], theta.device):
            near = 0.0 if centre is None else centre[rows]
            theta[rows] = anchored_proportions(counts[rows], weight, near, theta[rows])

    def _bound(self, objective: Objective) -> tuple[Tensor, float, Tensor | None] | None:
        counts, ridges = [], []
        for term in objective.terms_of(self.block):
            found = term.pseudo_counts(self.block)
            forms = term.quadratic(self.block) if found is None else None
            self.block.value.requires_grad_(False)
            if found is not None:
                counts.append(found)
                continue
            if forms is None or not all(isinstance(form, Ridge) for form in forms):
                return None
            ridges += [form for form in forms if isinstance(form, Ridge)]
        ridge = Ridge.total(ridges)
        return (sum(counts[1:], counts[0]), *ridge) if counts and ridge else None


def anchored_proportions(
    counts: Tensor, weight: float, centre: Tensor | float, guess: Tensor
) -> Tensor:
    """The rows θ on the simplex that minimise weight · |θ - centre|² / 2 - Σ counts · log θ.

    Each θ_k is the root of a quadratic in the row's multiplier, which Newton's method finds.
    """
    if not weight:
        return counts / counts.sum(1, keepdim=True)
    # With the multiplier in units of 2 · weight, θ = slope + √(slope² + counts / weight).
    pull, spread = centre / 2, counts / weight
    multiplier = (spread + guess * (centre - guess)).sum(1, keepdim=True) / 2
    for _ in range(_NEWTON_STEPS):
        slope = (pull - multiplier).expand_as(counts)
        root = torch.addcmul(spread, slope, slope).sqrt_()
        # The same sum, in a form that cancels for neither sign of the slope.
        theta = (spread / slope.abs().add_(root)).add_(slope.relu(), alpha=2)
        total = theta.sum(1, keepdim=True)
        if (total - 1).abs().max() < _TOLERANCE:
            break
        multiplier += (total - 1) / (theta / root).sum(1, keepdim=True)
    return theta.div_(total)
