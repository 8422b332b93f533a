"""The factors that a fit solves for."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor, nn

from xfer_rec.errors import SettingError
from xfer_rec.kernels import uniform
from xfer_rec.knowledge import Knowledge
from xfer_rec.settings import Count, Rank

_RANDOM_RANGE = 0.035  # a standard deviation of 0.01


class Block(nn.Module):
    """A table with a row of factors per user or item. Calling it gives the table."""

    def __init__(
        self,
        rows: Count,
        width: Rank,
        init: Literal["zeros", "ones", "random"] | Knowledge = "random",
    ) -> None:
        super().__init__()
        self.shape, self.init = (rows, width), init
        if isinstance(init, Knowledge):
            require_shape("init", init, self.shape)
        self.value = nn.Parameter(torch.empty(0, device="cpu"), requires_grad=False)

    def start(self, device: torch.device, *seeds: int | str) -> None:
        """Take the initial values. Knowledge is shared, not copied."""
        if isinstance(self.init, Knowledge):
            self.assign(self.init())
        elif self.init == "random":
            draws = uniform(torch.arange(self.shape[0], device=device), self.shape[1], *seeds)
            self.assign(draws.sub_(0.5).mul_(_RANDOM_RANGE))
        else:
            self.assign(torch.full(self.shape, float(self.init == "ones"), device=device))

    def assign(self, value: Tensor) -> None:
        self.value = nn.Parameter(value, requires_grad=False)

    def forward(self) -> Tensor:
        return self.value


Table: TypeAlias = Block | Knowledge


def require_shape(key: str, table: Table, shape: tuple[int, int]) -> None:
    if table.shape != shape:
        found, wanted = ("{} x {}".format(*sizes) for sizes in (table.shape, shape))
        raise SettingError(key, f"should name a table of {wanted}, but names one of {found}.")
