"""Ranking metrics as running sums over top-k lists.

torchmetrics' own retrieval metrics keep every score, and count a score of 0 or less as a miss.
"""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torchmetrics import Metric


class RankingMetric(Metric):
    """The mean over users of a figure for the first k places.

    ``update`` takes ``hits``, users x places, true where the list holds a test item, and
    ``relevant``, each user's number of test items. Users without any are left out.
    """

    name: ClassVar[str]
    higher_is_better = True
    is_differentiable = False
    full_state_update = False
    total: Tensor
    users: Tensor

    def __init__(self, k: int, **options: Any) -> None:
        super().__init__(**options)
        self.k = k
        self.add_state("total", torch.zeros((), dtype=torch.float64, device="cpu"), "sum")
        self.add_state("users", torch.zeros((), dtype=torch.int64, device="cpu"), "sum")

    def per_user(self, hits: Tensor, relevant: Tensor) -> Tensor:
        return self.figure(hits[:, : self.k].double(), relevant)

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        raise NotImplementedError

    def update(self, hits: Tensor, relevant: Tensor) -> None:
        self.total += self.per_user(hits, relevant)[relevant > 0].sum()
        self.users += relevant.count_nonzero()

    def compute(self) -> Tensor:
        return self.total / self.users


class Recall(RankingMetric):
    name = "recall"

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        return hits.sum(1) / relevant


class Precision(RankingMetric):
    """Divides by k, even where a list is shorter."""

    name = "precision"

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        return hits.sum(1) / self.k


class MeanAveragePrecision(RankingMetric):
    """Divides by the hits that a perfect list would have."""

    name = "map"

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        return _summed_precisions(hits) / relevant.clamp_max(self.k)


class MeanAveragePrecisionOverHits(RankingMetric):
    """Divides by the hits that the list has, as some papers do."""

    name = "map_hits"

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        return _summed_precisions(hits) / hits.sum(1).clamp_min(1)


class NormalisedDCG(RankingMetric):
    name = "ndcg"

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        ideal_hits = relevant.clamp(1, self.k)
        gains = 1 / (1 + _ranks(hits, max(hits.shape[1], int(ideal_hits.max())))).log2()
        return hits @ gains[: hits.shape[1]] / gains.cumsum(0)[ideal_hits - 1]


class MeanReciprocalRank(RankingMetric):
    name = "mrr"

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        return (hits / _ranks(hits, hits.shape[1])).amax(1)


class HitRate(RankingMetric):
    name = "hit_rate"

    def figure(self, hits: Tensor, relevant: Tensor) -> Tensor:
        return hits.amax(1)


class Coverage(Metric):
    """The share of the candidates that are in anyone's first k places.

    ``update`` takes users x places of item rows below ``items``, with -1 for an empty place.
    """

    name = "coverage"
    higher_is_better = True
    is_differentiable = False
    full_state_update = False
    shown: Tensor

    def __init__(self, k: int, items: int, candidates: int, **options: Any) -> None:
        super().__init__(**options)
        self.k, self.candidates = k, candidates
        self.add_state("shown", torch.zeros(items + 1, dtype=torch.uint8, device="cpu"), "max")

    def update(self, lists: Tensor) -> None:
        self.shown[lists[:, : self.k]] = 1

    def compute(self) -> Tensor:
        return self.shown[:-1].sum().double() / self.candidates


RANKING_METRICS = (
    Recall,
    Precision,
    NormalisedDCG,
    MeanAveragePrecision,
    MeanAveragePrecisionOverHits,
    MeanReciprocalRank,
    HitRate,
)


def _summed_precisions(hits: Tensor) -> Tensor:
    return (hits * hits.cumsum(1)) @ (1 / _ranks(hits, hits.shape[1]))


def _ranks(like: Tensor, count: int) -> Tensor:
    return torch.arange(1, count + 1, dtype=like.dtype, device=like.device)
