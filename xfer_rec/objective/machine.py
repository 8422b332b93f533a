"""The factorisation machine, as a rule."""

import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.inputs import Contexts, Feedback, Relation
from xfer_rec.kernels import Pairs
from xfer_rec.objective.blocks import Block, Derived, require_shape
from xfer_rec.objective.rules import Dot, Facing
from xfer_rec.parts import register


@register("features")
class Features(Derived):
    """Each row's factors plus those of its features. The last column holds the biases.

    With ``crosses``, the bias also gets the inner product of every two of those factors.
    """

    def __init__(
        self, data: Relation, factors: Block, own: Block | None = None, crosses: bool = False
    ) -> None:
        super().__init__()
        self.data, self.squares = data, data.with_values(data.values.square())
        self.factors, self.own, self.crosses = factors, own, crosses
        self.shape = (data.pairs.shape[0], factors.shape[1])
        require_shape("factors", factors, (data.pairs.width, self.shape[1]))
        if own is not None:
            require_shape("own", own, self.shape)

    def shifts_with(self, block: Block) -> bool:
        """Whether this table is ``block`` plus something that does not depend on it."""
        return block is self.own and not (self.crosses and len(self.data.pairs))

    def forward(self) -> Tensor:
        if self.own is not None and not len(self.data.pairs):
            return self.own()
        factors = self.factors()
        summed = self.data.times(factors)
        total = summed if self.own is None else summed + self.own()
        if not self.crosses:
            return total
        # Among the features by the usual identity, and then between them and the row's own.
        among = summed[:, :-1].square().sum(1, keepdim=True)
        among = (among - self.squares.times(factors[:, :-1].square().sum(1, keepdim=True))) / 2
        if self.own is not None:
            among = among + (summed * self.own())[:, :-1].sum(1, keepdim=True)
        return total + F.pad(among, (self.shape[1] - 1, 0))


@register("machine", shares=True)
class Machine(Dot):
    """Users' features against items', with biases, and both against the occasion of a rating."""

    def __init__(
        self,
        left: Features,
        right: Features,
        ratings: Feedback | None = None,
        context: Features | None = None,
        biases: bool = True,
    ) -> None:
        super().__init__(left, right, biases)
        self.sides: tuple[Features, Features] = left, right
        self.context, self.rated = context, None
        if context is not None and isinstance(context.data, Contexts) and ratings:
            rated = ratings.whole.ratings
            assert rated is not None
            self.rated = rated.pairs
            occasions, (by_item, self.order) = context.data.of_rating, self.rated.transposed
            assert occasions is not None
            self.by_user = Pairs(self.rated.offsets, occasions, context.shape[0])
            self.by_item = Pairs(by_item.offsets, occasions[self.order], context.shape[0])

    @property
    def is_plain(self) -> bool:
        return self.rated is None and type(self).forward is Machine.forward

    def facing(self, block: Block) -> Facing | None:
        left, right = self.sides
        if self.rated is None and left.shifts_with(block):
            return Facing(0, *self.vectors())
        if self.rated is None and right.shifts_with(block):
            return Facing(1, *self.from_the_right(left(), right()))
        return None

    def keeps_rows_apart(self, block: Block) -> bool:
        return any(block is side.own for side in self.sides)

    def forward(self, pairs: Pairs) -> Tensor:
        users, items = self.left(), self.right()
        scores = pairs.dot(*self.paired(users, items))
        if pairs is not self.rated or self.context is None:
            return scores
        occasions = self.context()
        scores = scores + self.by_user.dot(F.pad(users[:, :-1], (0, 1), value=1), occasions)
        return scores.index_add(0, self.order, self.by_item.dot(items[:, :-1], occasions[:, :-1]))

    def context_effects(self) -> dict[str, Tensor]:
        if self.rated is None or self.context is None:
            return {}
        factors, weights = self.context.factors()[:, :-1], self.context.factors()[:, -1]
        among = (factors @ factors.T).triu(1) * self.context.crosses + torch.diag(weights)
        return {
            "users": self.left()[:, :-1] @ factors.T,
            "items": self.right()[:, :-1] @ factors.T,
            "among": among,
        }
