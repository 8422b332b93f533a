"""What a term hands to the least-squares solver: ½ <x, A x> - <x, b>, up to a constant."""

from dataclasses import dataclass

import torch
from torch import Tensor

from xfer_rec.kernels import Pairs, inner_products


class Quadratic:
    """Any such form in a whole block. ``Ridge`` and ``Products`` keep the rows apart, and so are
    solved faster.
    """

    def product(self, x: Tensor) -> Tensor:
        """A x, with A symmetric."""
        raise NotImplementedError

    def right_side(self) -> Tensor | float:
        """b."""
        return 0.0


@dataclass(frozen=True)
class Ridge(Quadratic):
    """weight · |x - centre|² / 2."""

    weight: float
    centre: Tensor | None = None

    @staticmethod
    def total(ridges: "list[Ridge]") -> "Ridge":
        ridges = [ridge for ridge in ridges if ridge.weight]
        if len(ridges) == 1:
            return ridges[0]
        weight = sum(ridge.weight for ridge in ridges)
        pulls = [
            ridge.weight / weight * ridge.centre for ridge in ridges if ridge.centre is not None
        ]
        return Ridge(weight, torch.stack(pulls).sum(0) if pulls else None)

    def product(self, x: Tensor) -> Tensor:
        return self.weight * x

    def right_side(self) -> Tensor | float:
        return 0.0 if self.centre is None else self.weight * self.centre


@dataclass(frozen=True)
class Products(Quadratic):
    """Σ over pairs (i, j) of weight · s²/2 - target · s, where s = x[i] · others[j].

    Each row that has a pair also pays x[i]' gram x[i] / 2.
    """

    pairs: Pairs
    others: Tensor
    weights: Tensor
    targets: Tensor
    gram: Tensor

    def product(self, x: Tensor) -> Tensor:
        shared = inner_products(x, self.gram) * (self.pairs.row_lengths > 0)[:, None]
        return shared + self.pairs.rows(self.weights * self.pairs.dot(x, self.others), self.others)

    def right_side(self) -> Tensor:
        return self.pairs.rows(self.targets, self.others)
