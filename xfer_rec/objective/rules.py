"""Rules: how factors score a pair."""

from typing import Literal

from torch import Tensor, nn

from xfer_rec.kernels import Pairs
from xfer_rec.objective.blocks import Block, Table, require_shape
from xfer_rec.parts import register


class Rule(nn.Module):
    """Scores a pair by the inner product of a user's vector and an item's.

    A subclass sets ``shape`` to the numbers of users and items, and gives the vectors.
    """

    shape: tuple[int, int]

    def __init_subclass__(cls) -> None:
        # What a parent says of its own vectors need not hold for these.
        if "vectors" in vars(cls) and "side_of" not in vars(cls):
            cls.side_of = Rule.side_of  # type: ignore[method-assign]

    def vectors(self) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def side_of(self, block: Block) -> Literal["users", "items"] | None:
        """The side whose vectors are exactly ``block``, if the other side does not read it."""
        return None

    def forward(self, pairs: Pairs) -> Tensor:
        return pairs.dot(*self.vectors())


@register("dot")
class Dot(Rule):
    """left[user] · right[item]."""

    def __init__(self, left: Table, right: Table) -> None:
        super().__init__()
        require_shape("right", right, (right.shape[0], left.shape[1]))
        self.left, self.right, self.shape = left, right, (left.shape[0], right.shape[0])

    def vectors(self) -> tuple[Tensor, Tensor]:
        return self.left(), self.right()

    def side_of(self, block: Block) -> Literal["users", "items"] | None:
        if (block is self.left) == (block is self.right):
            return None
        return "users" if block is self.left else "items"
