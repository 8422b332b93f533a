"""From a rule's score to a rating."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor


@dataclass(frozen=True)
class Response:
    """link(shift + scale · score). A sigmoid spans ``low`` to ``high``, the training range."""

    link: Literal["identity", "sigmoid", "exp"]
    shift: float
    scale: float
    low: float
    high: float

    def inner(self, scores: Tensor) -> Tensor:
        return (self.scale * scores).add_(self.shift)

    def __call__(self, scores: Tensor) -> Tensor:
        inner = self.inner(scores)
        if self.link == "sigmoid":
            return self.low + (self.high - self.low) * inner.sigmoid()
        return inner.exp() if self.link == "exp" else inner

    def slope(self, scores: Tensor) -> Tensor:
        inner = self.inner(scores)
        if self.link == "sigmoid":
            return self.scale * (self.high - self.low) * inner.sigmoid() * (-inner).sigmoid()
        return self.scale * (inner.exp() if self.link == "exp" else inner.fill_(1))

    def rating(self, scores: Tensor) -> Tensor:
        return self(scores).clamp(self.low, self.high)
