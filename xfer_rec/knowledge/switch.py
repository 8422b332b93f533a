"""SWB's switch: how each word's copies divide among topics, special words and the background."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.inputs import WordCounts
from xfer_rec.knowledge.topic_settings import SwbSettings

TOPIC, SPECIAL, BACKGROUND = range(3)


class Switch:
    """The expected route counts of each fold. A fold is updated from the other folds' alone."""

    def __init__(
        self, folds: Sequence[WordCounts], settings: SwbSettings, background: Tensor | None
    ) -> None:
        """``background`` is the frozen background distribution, or None to learn it."""
        self.folds, self.settings, self.frozen_background = folds, settings, background
        self.lengths = [fold.pairs.row_sums(fold.counts) for fold in folds]
        self.repeats = [Repeats(fold, settings) for fold in folds]
        share = settings.background_share
        start = self.lengths[0].new_tensor([[1 - share], [0.0], [share]])
        self.state: dict[str, Any] = {
            "routes": [start * lengths for lengths in self.lengths],
            "background": [share * fold.pairs.col_sums(fold.counts) for fold in folds],
            "special": [torch.zeros_like(fold.counts) for fold in folds],
        }

    def background(self, without: int | None = None) -> Tensor:
        if self.frozen_background is not None:
            return self.frozen_background
        counts = _total(self.state["background"], without) + self.settings.background_prior
        return counts / counts.sum()

    def routes(self, without: int | None = None) -> Tensor:
        """Each document's expected tokens on each route: 3 x documents."""
        return _total(self.state["routes"], without)

    def update(self, index: int, topic_mass: Tensor, topic_prior: float, held: bool) -> Tensor:
        """Route one fold, and return each pair's topic-route copies per unit of ``topic_mass``.

        While ``held``, no word is special and the background keeps its starting share.
        """
        settings, pairs, counts = self.settings, self.folds[index].pairs, self.folds[index].counts
        routes, background = self.routes(index), self.background(index)

        # Left to its own counts, a document can adopt the background as one more topic.
        common = routes[TOPIC] + routes[BACKGROUND] + 2 * settings.switch_prior
        own_share = (routes[BACKGROUND] + settings.switch_prior) / common
        pull = 1.0 if held else settings.background_pull
        share = own_share * (1 - pull) + settings.background_share * pull

        # All masses are in units of topic_mass: times `unit`, they are a word's probability.
        unit = (1 - share) / (routes[TOPIC] + topic_prior)
        background_mass = (share / unit).index_select(0, pairs.row_of_pair)
        background_mass *= background.index_select(0, pairs.columns)
        mass = topic_mass + background_mass

        special = self.state["special"][index]
        if not held:
            special = self.repeats[index].expected_special(mass, unit, common, routes[SPECIAL])
        weights = (counts - special).relu_().div_(mass)

        in_background = background_mass.mul_(weights)
        by_special, by_background = pairs.row_sums(special), pairs.row_sums(in_background)
        by_topic = (self.lengths[index] - by_special - by_background).relu_()
        self.state["routes"][index] = torch.stack([by_topic, by_special, by_background])
        self.state["special"][index] = special
        if self.frozen_background is None:
            self.state["background"][index] = pairs.col_sums(in_background)
        return weights


class _Bucket(NamedTuple):
    """Pairs whose counts are at most ``len(copies) - 1``, with a row for each m."""

    positions: Tensor
    documents: Tensor
    copies: Tensor
    log_ways: Tensor


class Repeats:
    """The exact sum over how many of a pair's n copies are special.

    With p the word's probability on the other two routes, N those routes' tokens and priors, S the
    document's special tokens and (x)_m a rising factorial, m copies are special with

        P(m) ∝ C(n, m) · (p·N)^(n-m) · (β)_m · (S + γ)_m / (S + W·β)_m
    """

    def __init__(self, fold: WordCounts, settings: SwbSettings) -> None:
        self.pairs, self.prior, self.switch_prior = (
            fold.pairs,
            settings.special_prior,
            settings.switch_prior,
        )
        # Counts are padded to powers of two, which at most doubles the work.
        powers = fold.counts.log2().ceil_().int()
        self.buckets = [
            self._bucket(fold, (powers == power).nonzero()[:, 0], 2**power)
            for power in powers.unique().tolist()
            if power > 0
        ]

    def _bucket(self, fold: WordCounts, positions: Tensor, largest: int) -> _Bucket:
        n = fold.counts[positions]
        m = torch.arange(largest + 1, device=n.device, dtype=n.dtype)[:, None]
        log_ways = _log_products((n - m[:-1]).relu_() / m[1:] * (self.prior + m[:-1]))
        return _Bucket(positions, fold.pairs.row_of_pair[positions], m, log_ways)

    def expected_special(
        self, mass: Tensor, unit: Tensor, common: Tensor, special: Tensor
    ) -> Tensor:
        """E[m] for each pair, where p = ``mass`` · ``unit``. The last three are per document."""
        opened, spread = special + self.switch_prior, special + self.pairs.width * self.prior
        scale = unit * common
        # The closed form for n = 1 is applied to all, and then overwritten for repeated words.
        odds = (self.prior * opened / (spread * scale)).index_select(0, self.pairs.row_of_pair)
        expected = odds.div_(odds + mass)
        for positions, documents, m, log_ways in self.buckets:
            other = mass.index_select(0, positions) * scale.index_select(0, documents)
            steps = opened.index_select(0, documents) + m[:-1]
            steps /= (spread.index_select(0, documents) + m[:-1]).mul_(other)
            chances = _log_products(steps).add_(log_ways).softmax(0)
            expected.index_copy_(0, positions, chances.mul_(m).sum(0))
        return expected


def _log_products(factors: Tensor) -> Tensor:
    """Row m is the log of the product of the first m rows."""
    return F.pad(factors.log_(), (0, 0, 1, 0)).cumsum_(0)


def _total(per_fold: Sequence[Tensor], without: int | None) -> Tensor:
    return torch.stack([counts for index, counts in enumerate(per_fold) if index != without]).sum(0)
