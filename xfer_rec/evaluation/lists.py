"""Metrics of what the lists hold, beside how often they hit."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics import Metric


class Catalogue(NamedTuple):
    """Each item's unit vector and number of training pairs, the users, and what is ranked."""

    directions: Tensor
    counts: Tensor
    users: int
    candidates: Tensor


class ListMetric(Metric):
    """A mean over lists. ``update`` takes them as ``Coverage`` does, and where they hit."""

    name: ClassVar[str]
    is_differentiable = False
    full_state_update = False
    total: Tensor
    lists: Tensor

    def __init__(self, k: int, catalogue: Catalogue, **options: Any) -> None:
        super().__init__(**options)
        self.k, self.catalogue = k, catalogue
        self.add_state("total", torch.zeros((), dtype=torch.float64, device="cpu"), "sum")
        self.add_state("lists", torch.zeros((), dtype=torch.int64, device="cpu"), "sum")

    def figure(self, items: Tensor, filled: Tensor, hits: Tensor) -> Tensor:
        """One for each list, or NaN for a list that has none."""
        raise NotImplementedError

    def per_user(self, lists: Tensor, hits: Tensor) -> Tensor:
        items = lists[:, : self.k]
        return self.figure(items.clamp_min(0), (items >= 0).float(), hits[:, : self.k]).double()

    def update(self, lists: Tensor, hits: Tensor) -> None:
        figures = self.per_user(lists, hits)
        self.total += figures.nansum()
        self.lists += figures.isfinite().sum()

    def compute(self) -> Tensor:
        return self.total / self.lists.clamp_min(1)


class IntraListDiversity(ListMetric):
    """1 less the mean cosine between two items of a list."""

    name = "diversity"

    @cached_property
    def _squares(self) -> Tensor:
        return torch.linalg.vector_norm(self.catalogue.directions, dim=1).square()

    def figure(self, items: Tensor, filled: Tensor, hits: Tensor) -> Tensor:
        directions, lengths = self.catalogue.directions, filled.sum(1)
        sums = F.embedding_bag(items, directions, mode="sum", per_sample_weights=filled)
        own = (self._squares[items] * filled).sum(1)
        return torch.where(
            lengths > 1, 1 - (sums.square().sum(1) - own) / (lengths * (lengths - 1)), torch.nan
        )


class Novelty(ListMetric):
    """The items' mean -log2 of the share of users who have them, with one user added."""

    name = "novelty"

    def figure(self, items: Tensor, filled: Tensor, hits: Tensor) -> Tensor:
        shares = ((self.catalogue.counts[items] + 1) / (self.catalogue.users + 1)).clamp_max(1)
        return -(shares.log2() * filled).sum(1) / filled.sum(1)


class Serendipity(ListMetric):
    """Precision, counting only the hits that are less popular than the k-th most popular item."""

    name = "serendipity"

    @cached_property
    def _obvious(self) -> Tensor:
        counts = self.catalogue.counts[self.catalogue.candidates]
        return counts.topk(min(self.k, len(counts))).values[-1].clamp_min(1)

    def figure(self, items: Tensor, filled: Tensor, hits: Tensor) -> Tensor:
        return (hits & (self.catalogue.counts[items] < self._obvious)).sum(1) / self.k


class NewItemShare(ListMetric):
    """The share of a list that had no feedback in training."""

    name = "new_share"

    def figure(self, items: Tensor, filled: Tensor, hits: Tensor) -> Tensor:
        return ((self.catalogue.counts[items] == 0) * filled).sum(1) / filled.sum(1)


LIST_METRICS = (IntraListDiversity, Novelty, Serendipity, NewItemShare)
