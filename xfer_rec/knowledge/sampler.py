"""The batched variational sampler of LDA and SWB.

The (document, word) pairs are dealt into folds, and each fold's expected counts are renewed from
the counts of the other folds. No token explains itself, and no state is kept per token.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from xfer_rec.inputs import WordCounts
from xfer_rec.kernels import scramble
from xfer_rec.knowledge.cache import Snapshots
from xfer_rec.knowledge.seeding import starting_proportions
from xfer_rec.knowledge.switch import Switch
from xfer_rec.knowledge.topic_settings import LdaSettings, SwbSettings
from xfer_rec.progress import progress

_LARGEST_AUTO_ALPHA = 0.05
_HELD_SHARE_OF_SWEEPS = 0.2
_INFERENCE_SWEEPS = 30


def fit_topics(
    text: WordCounts, settings: LdaSettings, seed: int, snapshots: Snapshots
) -> dict[str, Tensor]:
    """Topics and documents, with the keys that ``Sampler.result`` lists."""
    sampler = Sampler.for_training(text, settings, seed)
    sampler.state.update(snapshots.load(text.pairs.device) or {})
    done, held = sampler.state["sweeps"], int(settings.sweeps * _HELD_SHARE_OF_SWEEPS)
    for sweep in progress(
        range(done, settings.sweeps), "Topics", initial=done, total=settings.sweeps
    ):
        sampler.sweep(held=sweep < held)
        snapshots.save_if_due(sampler.state)
    return sampler.result()


def infer_topics(
    text: WordCounts, settings: LdaSettings, fitted: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """The same for new documents, with the word side frozen. Each stands apart from the others."""
    documents, topics = text.pairs.shape[0], settings.topics
    start = text.counts.new_full((documents, topics), 1 / topics)
    first_fold = torch.zeros(documents, dtype=torch.int32, device=start.device)
    sampler = Sampler(text, settings, float(fitted["alpha"]), start, first_fold, fitted)
    for _ in progress(range(_INFERENCE_SWEEPS), "Topics"):
        sampler.sweep()
    return sampler.result()


class Sampler:
    """``state`` holds all that changes from sweep to sweep."""

    def __init__(
        self,
        text: WordCounts,
        settings: LdaSettings,
        alpha: float,
        start: Tensor,
        first_fold: Tensor,
        frozen: Mapping[str, Tensor] | None = None,
    ) -> None:
        self.text, self.settings, self.alpha, self.frozen = text, settings, alpha, frozen
        pairs = text.pairs
        # Dealing each document's pairs in turn spreads even a title over the folds.
        turn = torch.arange(len(pairs), device=pairs.device)
        fold_of_pair = (
            turn + (first_fold - pairs.offsets[:-1])[pairs.row_of_pair]
        ) % settings.folds
        self.positions = [(fold_of_pair == fold).nonzero()[:, 0] for fold in range(settings.folds)]
        self.folds = [WordCounts(pairs.take_pairs(at), text.counts[at]) for at in self.positions]

        self.switch, topic_share = None, 1.0
        if isinstance(settings, SwbSettings):
            self.switch = Switch(self.folds, settings, frozen["background"] if frozen else None)
            topic_share -= settings.background_share

        routed = [(fold.pairs, fold.counts * topic_share) for fold in self.folds]
        documents = [start * pairs.row_sums(counts)[:, None] for pairs, counts in routed]
        words = [] if frozen else [pairs.cols(counts, start) for pairs, counts in routed]
        self.state: dict[str, Any] = {
            "sweeps": 0,
            "documents": documents,
            "words": words,
            "document_totals": sum(documents, alpha),
            "word_totals": sum(words, settings.word_prior),
            "topic_counts": [counts for _, counts in routed],
        }
        if self.switch:
            self.state = self.switch.state = self.state | self.switch.state

    @classmethod
    def for_training(cls, text: WordCounts, settings: LdaSettings, seed: int) -> "Sampler":
        alpha = settings.alpha
        if alpha == "auto":  # the prior may weigh as much as a typical document, and no more
            length = float(text.counts.sum() / text.pairs.row_lengths.count_nonzero())
            alpha = min(_LARGEST_AUTO_ALPHA, length / settings.topics)
        documents = torch.arange(text.pairs.shape[0], device=text.pairs.device)
        start = starting_proportions(text, settings.topics, seed)
        return cls(text, settings, alpha, start, scramble(documents, seed, "folds"))

    def sweep(self, held: bool = False) -> None:
        for index in range(len(self.folds)):
            self._update(index, held)
        self.state["sweeps"] += 1

    def _update(self, index: int, held: bool) -> None:
        state, pairs, counts = self.state, self.folds[index].pairs, self.folds[index].counts
        # The totals are floored at their priors against rounding.
        documents = state["document_totals"].sub_(state["documents"][index]).clamp_min_(self.alpha)
        if self.frozen:
            words = self.frozen["word_topics"]
        else:
            totals = state["word_totals"].sub_(state["words"][index])
            words = totals.clamp_min_(self.settings.word_prior) / totals.sum(0)

        mass = pairs.dot(documents, words)
        if self.switch:
            weights = self.switch.update(index, mass, self.settings.topics * self.alpha, held)
            state["topic_counts"][index] = mass.mul_(weights)
        else:
            weights = counts / mass

        if not self.frozen:
            state["words"][index] = pairs.cols(weights, documents).mul_(words)
            totals += state["words"][index]
        state["documents"][index] = pairs.rows(weights, words).mul_(documents)
        documents += state["documents"][index]

    def result(self) -> dict[str, Tensor]:
        """The fitted tensors.

        ``proportions`` is documents x topics, ``word_topics`` words x topics, ``background`` a
        distribution over words and ``routes`` documents x 3 tokens. ``topic_counts`` and
        ``special_counts`` have a value for each pair of ``offsets`` and ``columns``.
        """
        state, pairs, counts = self.state, self.text.pairs, self.text.counts
        documents: Any = sum(state["documents"], self.alpha)
        result = {
            "alpha": counts.new_tensor(self.alpha),
            "proportions": documents.div_(documents.sum(1, keepdim=True)),
            "offsets": pairs.offsets,
            "columns": pairs.columns.int(),
            "topic_counts": self._per_pair(state["topic_counts"]),
        }
        if not self.frozen:
            words: Any = sum(state["words"], self.settings.word_prior)
            result["word_topics"] = words.div_(words.sum(0))
        if self.switch:
            result["background"] = self.switch.background()
            result["routes"] = self.switch.routes().T.contiguous()
            result["special_counts"] = self._per_pair(state["special"])
        else:
            result["routes"] = pairs.row_sums(counts)[:, None] * counts.new_tensor([1, 0, 0])
        return result

    def _per_pair(self, per_fold: list[Tensor]) -> Tensor:
        merged = torch.empty_like(self.text.counts)
        return merged.index_copy_(0, torch.cat(self.positions), torch.cat(per_fold))
