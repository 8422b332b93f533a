"""One fold's update of the expected topic counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.kernels.backends import compiled
from xfer_rec.kernels.sparse import Pairs


class Counts(NamedTuple):
    """Rows x topics, in whole lanes: a running total, this fold's counts and the next fold's.

    The total lacks the fold that is due, and is floored at its prior against rounding.
    """

    totals: Tensor
    own: Tensor
    following: Tensor
    floor: float

    def renew(self, *factors: Tensor) -> None:
        """The fold becomes this product and joins the totals, which give up the next."""
        self.totals.add_(torch.mul(*factors, out=self.own)).sub_(self.following).clamp_min_(
            self.floor
        )


class Routes(NamedTuple):
    """SWB's other routes. The columns of ``documents`` are b, N, S + γ and S + W·β.

    A pair's mass is its topics' plus b times its word's ``background``. ``Fold`` names the rest.
    """

    documents: Tensor
    background: Tensor
    prior: float


class Routed(NamedTuple):
    """For each pair: its copies per unit of mass, and those on the topic and special routes."""

    weights: Tensor
    topical: Tensor
    special: Tensor


class Tally(NamedTuple):
    """SWB's special and background copies by document, and the background's by word."""

    documents: Tensor
    words: Tensor


class Renewed(NamedTuple):
    """``by_word`` times the words' totals is the fold's new word counts, from these documents."""

    routed: Routed
    tally: Tally | None
    by_word: Tensor


class _Bucket(NamedTuple):
    """Pairs whose counts are at most ``len(copies) - 1``, with a row for each m."""

    positions: Tensor
    documents: Tensor
    copies: Tensor
    log_ways: Tensor


@dataclass(frozen=True, eq=False)
class Fold:
    """(document, word) pairs and their counts."""

    pairs: Pairs
    counts: Tensor

    def expected_special(self, mass: Tensor, routes: Routes) -> Tensor:
        """E[m] for each pair, where m of its n copies are special.

        With p its mass, S the document's special tokens and (x)_m a rising factorial,

            P(m) ∝ C(n, m) · (p·N)^(n-m) · (β)_m · (S + γ)_m / (S + W·β)_m
        """
        _, scale, opened, spread = routes.documents.T.contiguous()
        # The closed form for n = 1 is applied to all, and then overwritten for repeated words.
        odds = (routes.prior * opened / (spread * scale)).index_select(0, self.pairs.row_of_pair)
        expected = odds.div_(odds + mass)
        for positions, documents, m, log_ways in self._buckets:
            other = mass.index_select(0, positions) * scale.index_select(0, documents)
            steps = (opened.index_select(0, documents) + m[:-1]).mul_(routes.prior + m[:-1])
            steps /= (spread.index_select(0, documents) + m[:-1]).mul_(other)
            chances = _log_products(steps).add_(log_ways).softmax(0)
            expected.index_copy_(0, positions, chances.mul_(m).sum(0))
        return expected

    @cached_property
    def _buckets(self) -> list[_Bucket]:
        """Counts are padded to powers of two, which at most doubles the work."""
        powers, buckets = self.counts.log2().ceil_().int(), []
        for power in powers[powers > 0].unique().tolist():
            n = self.counts[positions := (powers == power).nonzero()[:, 0]]
            m = torch.arange(2**power + 1, device=n.device, dtype=n.dtype)[:, None]
            log_ways = _log_products((n - m[:-1]).relu_() / m[1:])
            buckets.append(_Bucket(positions, self.pairs.row_of_pair[positions], m, log_ways))
        return buckets


def renew_documents(
    fold: Fold, documents: Counts, words: Tensor, scale: Tensor, routes: Routes | None
) -> Renewed:
    """A word's probability in a topic is its row of ``words`` times ``scale``."""
    if kernel := compiled("renew_documents", words, fold.pairs.work(words)):
        return kernel(fold, documents, words, scale, routes)
    vectors, pairs = documents.totals * scale, fold.pairs
    found, sums = (compiled("route", words, len(pairs), wins=False) or route)(
        fold, vectors, words, routes
    )
    documents.renew(sums, vectors)
    return Renewed(
        found, _tally(pairs, found, routes) if routes else None, pairs.cols(found.weights, vectors)
    )


def _tally(pairs: Pairs, found: Routed, routes: Routes) -> Tally:
    shares, background = routes.documents[:, :1], routes.background[:, None]
    by_document = [
        pairs.row_sums(found.special)[:, None],
        pairs.rows(found.weights, background) * shares,
    ]
    by_word = pairs.cols(found.weights, shares).mul_(background)
    return Tally(torch.cat(by_document, 1), by_word[:, 0])


def route(
    fold: Fold, documents: Tensor, words: Tensor, routes: Routes | None
) -> tuple[Routed, Tensor]:
    """How the pairs' copies divide, and for each document its words' rows times their weights."""
    pairs = fold.pairs
    mass = whole = pairs.dot(documents, words)
    special = torch.zeros_like(mass)
    if routes:
        background = routes.documents[:, 0].index_select(0, pairs.row_of_pair)
        whole = mass.addcmul(background, routes.background.index_select(0, pairs.columns))
        special = fold.expected_special(whole, routes)
    weights = (fold.counts - special).relu_().div_(whole)
    return Routed(weights, mass.mul_(weights), special), pairs.rows(weights, words)


def _log_products(factors: Tensor) -> Tensor:
    """Row m is the log of the product of the first m rows."""
    return F.pad(factors.log_(), (0, 0, 1, 0)).cumsum_(0)
