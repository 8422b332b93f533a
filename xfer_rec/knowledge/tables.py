"""Dense tables: the singular vectors or commonest columns of a relation, and the identity."""

import math

import torch
from torch import Tensor

from xfer_rec.inputs import Feedback, Relation
from xfer_rec.kernels import uniform
from xfer_rec.knowledge.base import Knowledge
from xfer_rec.knowledge.cache import Snapshots
from xfer_rec.knowledge.relations import profile
from xfer_rec.parts import register
from xfer_rec.settings import Rank

_POWER_STEPS = 8
_SPARE_VECTORS = 10


class _Table(Knowledge):
    table: Tensor

    def forward(self) -> Tensor:
        return self.table


@register("svd")
class SingularVectors(_Table):
    """The leading left singular vectors U of a profile, scaled so that U'U = rows · I.

    If the profile is empty, the pattern of ``otherwise`` takes its place.
    """

    def __init__(self, data: Relation, rank: Rank, otherwise: Feedback) -> None:
        super().__init__()
        if not len(data.pairs):
            data = profile([otherwise], otherwise, "items" if data.sides[0] == "items" else "users")
        self.data = data
        self.shape = (data.pairs.shape[0], rank)

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        """By subspace iteration from a random start."""
        (rows, rank), pairs, values = self.shape, self.data.pairs, self.data.values
        basis = (
            uniform(
                torch.arange(rows, device=pairs.device),
                min(rank + _SPARE_VECTORS, rows),
                seed,
                "svd",
            )
            - 0.5
        )
        for _ in range(_POWER_STEPS):
            basis = torch.linalg.qr(pairs.rows(values, pairs.cols(values, basis))).Q
        projected = pairs.cols(values, basis)
        rotation = torch.linalg.eigh(projected.T @ projected).eigenvectors.flip(1)
        vectors = basis @ rotation[:, :rank]
        vectors *= torch.where(vectors.sum(0) < 0, -1, 1) * math.sqrt(rows)
        return {"table": torch.nn.functional.pad(vectors, (0, rank - vectors.shape[1]))}


@register("columns")
class Columns(_Table):
    """Up to ``most`` columns of a relation, those with the most entries, as a dense table."""

    def __init__(self, data: Relation, most: Rank) -> None:
        super().__init__()
        self.data, self.shape = data, (data.pairs.shape[0], min(most, data.pairs.width))

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        pairs, width = self.data.pairs, self.shape[1]
        kept = pairs.column_lengths.argsort(descending=True, stable=True)[:width].sort().values
        selection = self.data.values.new_zeros(pairs.width, width).scatter_(0, kept[None], 1.0)
        return {"table": self.data.times(selection)}


@register("identity")
class Identity(_Table):
    """The identity matrix, for a core to start from."""

    def __init__(self, like: Relation, size: Rank) -> None:
        super().__init__()
        self.like, self.shape = like, (size, size)

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        return {"table": torch.eye(self.shape[0], device=self.like.pairs.device)}
