"""Losses: how far the factors are from explaining the data."""

from functools import cached_property

import torch
from torch import Tensor

from xfer_rec.errors import SettingError
from xfer_rec.inputs import Feedback
from xfer_rec.kernels import Pairs, gram
from xfer_rec.knowledge import Topics
from xfer_rec.objective.blocks import Block, require_shape
from xfer_rec.objective.quadratic import Products, Quadratic
from xfer_rec.objective.rules import Rule
from xfer_rec.objective.term import Term
from xfer_rec.parts import register
from xfer_rec.settings import Positive, Weight


class Loss(Term):
    """A term that fits a rule to feedback. A recipe's ``serve`` names one."""

    def __init__(self, data: Feedback, rule: Rule) -> None:
        super().__init__()
        if rule.shape != data.pairs.shape:
            raise SettingError("rule", "it should pair a table of users with one of items.")
        self.data, self.rule = data, rule


@register("one_class")
class OneClass(Loss):
    """weight · Σ c (r - score)² / 2 over all pairs, where r is 1 for a positive and else 0.

    c is ``observed`` for a positive (times its count, if ``per_event``) and else ``unobserved``.
    A user or item without any feedback is unknown rather than disliked, so its pairs are left out.
    """

    def __init__(
        self,
        data: Feedback,
        rule: Rule,
        unobserved: Weight,
        observed: Positive = 1.0,
        per_event: bool = False,
        weight: Weight = 1.0,
    ) -> None:
        super().__init__(data, rule)
        self.weight, self.unobserved = weight, weight * unobserved
        self.confidence = (
            weight * observed * (data.counts if per_event else torch.ones_like(data.counts))
        )

    def forward(self) -> Tensor:
        pairs, (users, items) = self.data.pairs, self.rule.vectors()
        scores = pairs.dot(users, items)
        positives = self.confidence * (1 - scores).square() - self.unobserved * scores.square()
        # Σ score² over all pairs is the inner product of the two Gram matrices.
        everywhere = _gram_of_filled(users, pairs) * _gram_of_filled(items, pairs.transposed[0])
        return (positives.sum() + self.unobserved * everywhere.sum()) / 2

    def quadratic(self, block: Block) -> list[Quadratic] | None:
        if (side := self.rule.side_of(block)) is None:
            return None
        if not self.weight:
            return []
        users, items = self.rule.vectors()
        by_user, by_item = self.data.pairs, self.data.pairs.transposed[0]
        if side == "users":
            pairs, others, targets, across = by_user, items, self.confidence, by_item
        else:
            pairs, others, targets, across = by_item, users, self._confidence_by_item, by_user
        shared = self.unobserved * _gram_of_filled(others, across)
        return [Products(pairs, others, targets - self.unobserved, targets, shared)]

    @cached_property
    def _confidence_by_item(self) -> Tensor:
        return self.confidence[self.data.pairs.transposed[1]]


@register("word_likelihood")
class WordLikelihood(Term):
    """-log p(words, θ) for proportions θ, with the topics and each token's route frozen."""

    def __init__(self, block: Block, topics: Topics) -> None:
        super().__init__()
        require_shape("block", block, topics.shape)
        self.block, self.topics = block, topics

    def forward(self) -> Tensor:
        theta, topics = self.block(), self.topics
        words = topics.topic_counts @ topics.text.pairs.dot(theta, topics.word_topics).log()
        return -words - topics.alpha * theta.log().sum()

    def pseudo_counts(self, block: Block) -> Tensor:
        theta, topics, pairs = block(), self.topics, self.topics.text.pairs
        weights = topics.topic_counts / pairs.dot(theta, topics.word_topics)
        return pairs.rows(weights, topics.word_topics).mul_(theta).add_(topics.alpha)


def _gram_of_filled(vectors: Tensor, pairs: Pairs) -> Tensor:
    """The Gram matrix of the rows that have a pair."""
    filled = pairs.filled_rows
    return gram(vectors if len(filled) == len(vectors) else vectors.index_select(0, filled))
