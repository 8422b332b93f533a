"""Likelihoods of proportions, which EM steps solve."""

import torch
from torch import Tensor

from xfer_rec.errors import InputError
from xfer_rec.inputs import Feedback
from xfer_rec.kernels.memo import Memo
from xfer_rec.knowledge import Topics
from xfer_rec.objective.blocks import Block, require_shape
from xfer_rec.objective.losses import Loss
from xfer_rec.objective.rules import Rule
from xfer_rec.objective.term import Term
from xfer_rec.parts import register
from xfer_rec.response import Response
from xfer_rec.settings import Positive, Weight


@register("word_likelihood")
class WordLikelihood(Term):
    """-log p(words, θ) for proportions θ, with the topics and each token's route frozen."""

    def __init__(self, block: Block, topics: Topics) -> None:
        super().__init__()
        require_shape("block", block, topics.shape)
        self.block, self.topics, self._memo = block, topics, Memo()

    def _chances(self) -> Tensor:
        theta, topics = self.block(), self.topics
        return self._memo.of(theta, lambda: topics.text.pairs.dot(theta, topics.word_topics))

    def forward(self) -> Tensor:
        theta, topics, pairs = self.block(), self.topics, self.topics.text.pairs
        logs = self._chances().log()
        words = pairs.processes.total(topics.topic_counts[pairs.pair_span] @ logs)
        return -words - topics.alpha * theta.log().sum()

    def pseudo_counts(self, block: Block) -> Tensor:
        theta, topics, pairs = block(), self.topics, self.topics.text.pairs
        weights = topics.topic_counts[pairs.pair_span] / self._chances()
        return pairs.rows(weights, topics.word_topics).mul_(theta).add_(topics.alpha)


@register("dirichlet")
class Dirichlet(Term):
    """-weight · Σ log(block): that many imagined counts for each proportion."""

    def __init__(self, block: Block, weight: Positive) -> None:
        super().__init__()
        self.block, self.weight = block, weight

    def forward(self) -> Tensor:
        return -self.weight * self.block().log().sum()

    def pseudo_counts(self, block: Block) -> Tensor:
        return torch.full_like(block(), self.weight)


class _ExpectedLevel(Rule):
    def __init__(self, users: Block, table: Block, items: Block) -> None:
        super().__init__()
        require_shape("table", table, (users.shape[1] * items.shape[1], max(table.shape[1], 2)))
        self.users, self.table, self.items = users, table, items
        self.shape = (users.shape[0], items.shape[0])

    def chances(self) -> Tensor:
        """User clusters x item clusters x levels."""
        return self.table().view(self.users.shape[1], self.items.shape[1], -1)

    def vectors(self) -> tuple[Tensor, Tensor]:
        levels = torch.linspace(0, 1, self.table.shape[1], device=self.table().device)
        return self.users() @ (self.chances() @ levels), self.items()


@register("mixture", shares=True)
class Mixture(Loss):
    """-weight · Σ log Σ_kl users[u, k] · items[i, l] · table[(k, l), level of the rating].

    The table's columns are evenly spaced from the lowest rating to the highest. A rating between
    two levels counts towards both.
    """

    rule: _ExpectedLevel

    def __init__(
        self, data: Feedback, users: Block, table: Block, items: Block, weight: Weight = 1.0
    ) -> None:
        super().__init__(data, _ExpectedLevel(users, table, items), weight)
        if data.ratings is None:
            raise InputError(f"A rating mixture needs a rating column in {data.name}.")
        pairs, values, levels = data.ratings.pairs, data.ratings.values, table.shape[1]
        _, _, low, high = data.ratings.statistics
        self.response = Response("identity", low, high - low, low, high)
        places, self.levels = (values - low) / ((high - low) or 1) * (levels - 1), []
        for level in range(levels):
            shares = 1 - (places - level).abs()
            at = (shares > 1e-6).nonzero()[:, 0]
            self.levels.append((pairs.take_pairs(at), shares[at]))

    def forward(self) -> Tensor:
        users, chances, items = self.rule.users(), self.rule.chances(), self.rule.items()
        logs = [
            shares @ pairs.dot(users @ chances[..., level], items).log()
            for level, (pairs, shares) in enumerate(self.levels)
        ]
        return -self.weight * self.data.pairs.total(torch.stack(logs))

    def pseudo_counts(self, block: Block) -> Tensor:
        """The likelihood is linear in each block, so its expected counts are -x · gradient."""
        with block.traced():
            (gradient,) = torch.autograd.grad(self(), block())
        return -block().detach() * gradient
