"""The factors that a fit solves for, and tables that are computed from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, TypeAlias

import torch
from pydantic import Field
from torch import Tensor, nn

from xfer_rec.errors import SettingError
from xfer_rec.inputs import Relation
from xfer_rec.kernels import uniform
from xfer_rec.knowledge import Knowledge
from xfer_rec.parts import register
from xfer_rec.settings import Count, Portion, Positive

Start = Literal["zeros", "ones", "random"]


class Block(nn.Module):
    """A table of factors, most often with a row per user or item. Calling it gives the table.

    ``bias`` adds one column to ``width``. ``spread`` is the range of a random start, whose default
    gives a standard deviation of 0.01.
    """

    def __init__(
        self,
        name: str,
        rows: Count,
        width: Annotated[int, Field(ge=0, le=4097)],
        bias: bool = False,
        init: Start | Knowledge = "random",
        spread: Positive = 0.035,
    ) -> None:
        super().__init__()
        self.name, self.shape, self.init, self.spread = name, (rows, width + bias), init, spread
        if isinstance(init, Knowledge):
            require_shape("init", init, self.shape)
        self.value = nn.Parameter(torch.empty(0, device="cpu"), requires_grad=False)

    def start(self, device: torch.device, seed: int) -> None:
        """Take the initial values. Knowledge is shared, not copied."""
        if isinstance(self.init, Knowledge):
            self.assign(self.init())
        elif self.init in ("zeros", "ones"):
            self.assign(torch.full(self.shape, float(self.init == "ones"), device=device))
        else:
            draws = uniform(
                torch.arange(self.shape[0], device=device), self.shape[1], seed, self.name
            )
            self.assign(draws.sub_(0.5).mul_(self.spread))

    def assign(self, value: Tensor) -> None:
        self.value = nn.Parameter(value, requires_grad=False)

    @contextmanager
    def traced(self, wanted: bool = True) -> Iterator[None]:
        """Let autograd follow this block. It goes on doing so until the solver's step ends."""
        self.value.requires_grad_(wanted or self.value.requires_grad)
        with torch.set_grad_enabled(wanted):
            yield

    def forward(self) -> Tensor:
        return self.value


class Derived(nn.Module):
    """A table that is a differentiable function of blocks."""

    shape: tuple[int, int]


Table: TypeAlias = Block | Knowledge | Derived


class _Mixed(Derived):
    def __init__(self, table: Table, graph: Relation, share: float) -> None:
        super().__init__()
        self.table, self.graph, self.share, self.shape = table, graph, share, table.shape

    def forward(self) -> Tensor:
        table, has_friends = self.table(), self.graph.pairs.row_lengths[:, None] > 0
        return table + self.share * (self.graph.times(table) - has_friends * table)


@register("mix")
def mix(table: Table, graph: Relation, share: Portion) -> nn.Module:
    """(1 - share) · a row + share · its neighbours' weighted sum. A row without any stays whole."""
    require_shape("table", table, (graph.pairs.width, table.shape[1]))
    return _Mixed(table, graph, share) if share else table


def require_shape(key: str, table: Table, shape: tuple[int, int]) -> None:
    if table.shape != shape:
        found, wanted = ("{} x {}".format(*sizes) for sizes in (table.shape, shape))
        raise SettingError(key, f"should name a table of {wanted}, but names one of {found}.")
