"""A codebook: the mean ratings of user clusters for item clusters."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.errors import InputError
from xfer_rec.inputs import Feedback, Ratings
from xfer_rec.kernels import Pairs, scramble
from xfer_rec.knowledge.base import Knowledge
from xfer_rec.knowledge.cache import Snapshots
from xfer_rec.parts import register
from xfer_rec.settings import Portion, Rank, Weight

_ROUNDS = 12
_PRIOR_RATINGS = 5  # at the overall mean, so that an empty or tiny block says little


@register("codebook")
class Codebook(Knowledge):
    """Co-clusters the domains' ratings, each in units of its own spread around its own mean.

    This alternates hard assignments over the known ratings. It stands in for the orthogonal
    tri-factorisation of Li, Yang and Xue (2009), which needs a dense matrix.
    """

    means: Tensor

    def __init__(self, data: list[Feedback], clusters: Rank) -> None:
        super().__init__()
        self.sources = [source.ratings for source in data if source.ratings is not None]
        if not self.sources:
            raise InputError("A codebook needs a domain with a rating column.")
        self.shape = (clusters, clusters)

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        domains = [_Clustering(ratings, self.shape[0], seed) for ratings in self.sources]
        for _ in range(_ROUNDS):
            for side in (0, 1):
                means = _block_means(domains)
                for domain in domains:
                    domain.reassign(side, means)
        return {"means": _block_means(domains)}

    def forward(self) -> Tensor:
        return self.means


@register("bands")
class Bands(Knowledge):
    """Starting memberships: equal groups by mean rating, in the order of a codebook's clusters.

    A row gives ``share`` to its group and spreads the rest. A row's first domain decides, and at a
    ``weight`` of 0 only the first domain counts.
    """

    memberships: Tensor

    def __init__(
        self,
        data: list[Feedback],
        side: Literal["users", "items"],
        clusters: Rank,
        share: Portion = 1.0,
        weight: Weight = 1.0,
    ) -> None:
        super().__init__()
        rated = [source.ratings for source in (data if weight else data[:1]) if source.ratings]
        self.views, self.share = [_views(ratings)[side == "items"] for ratings in rated], share
        self.shape = (data[0].pairs.shape[side == "items"], clusters)

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        clusters = self.shape[1]
        table = self.views[0][1].new_full(self.shape, 1 / clusters)
        for pairs, values in reversed(self.views):
            own = F.one_hot(_bands(pairs, values, clusters, seed)[pairs.filled_rows], clusters)
            table[pairs.filled_rows] = self.share * own + (1 - self.share) / clusters
        return {"memberships": table}

    def forward(self) -> Tensor:
        return self.memberships


class _Clustering:
    def __init__(self, ratings: Ratings, clusters: int, seed: int) -> None:
        self.views, self.clusters = _views(ratings), clusters
        self.members = [_bands(*view, clusters, seed) for view in self.views]

    def reassign(self, side: int, means: Tensor) -> None:
        pairs, values = self.views[side]
        profiles = (means if side else means.T)[self.members[1 - side]]
        costs = pairs.rows(torch.full_like(values, 0.5), profiles.square()) - pairs.rows(
            values, profiles
        )
        self.members[side] = costs.argmin(1)

    def totals(self) -> Tensor:
        """The sum and the number of each block's ratings."""
        pairs, values = self.views[0]
        users, items = (F.one_hot(members, self.clusters).to(values) for members in self.members)
        return torch.stack(
            [users.T @ pairs.rows(each, items) for each in (values, torch.ones_like(values))]
        )


def _block_means(domains: list[_Clustering]) -> Tensor:
    sums, counts = torch.stack([domain.totals() for domain in domains]).sum(0)
    return sums / (counts + _PRIOR_RATINGS)


def _views(ratings: Ratings) -> list[tuple[Pairs, Tensor]]:
    """Standardised ratings by user, and by item."""
    values = (ratings.values - ratings.values.mean()) / ratings.values.std(correction=0).clamp_min(
        1e-12
    )
    by_item, order = ratings.pairs.transposed
    return [(ratings.pairs, values), (by_item, values[order])]


def _bands(pairs: Pairs, values: Tensor, clusters: int, seed: int) -> Tensor:
    """Equal groups by mean rating, with ties dealt at random."""
    rows, members = pairs.filled_rows, torch.zeros_like(pairs.row_lengths)
    rows = rows[scramble(rows, seed, "bands").argsort()]
    rows = rows[(pairs.row_sums(values) / (pairs.row_lengths + 1))[rows].argsort(stable=True)]
    members[rows] = torch.arange(len(rows), device=rows.device) * clusters // len(rows)
    return members
