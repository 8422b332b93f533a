"""A pattern whose rows are divided among processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.kernels.processes import Processes
from xfer_rec.kernels.sparse import Pairs

_ROW_COST = 4  # in pairs


class Division(NamedTuple):
    """The row and the column at which each process's share begins, and the ends."""

    processes: Processes
    rows: list[int]
    columns: list[int]


def even_bounds(lengths: np.ndarray, parts: int) -> list[int]:
    """Cuts of rows with these numbers of pairs into runs of equal work."""
    work = np.append(0, np.cumsum(lengths + _ROW_COST))
    return np.searchsorted(work, work[-1] * np.arange(parts + 1) // parts).tolist()


class _Flip(NamedTuple):
    """Pairs leave in the ``leaving`` order, and those that come are put in the ``arriving`` one."""

    pairs: "Share"
    leaving: Tensor
    arriving: Tensor
    sent: list[int]
    received: list[int]


@dataclass(frozen=True, eq=False)
class Share(Pairs):
    """It holds the pairs of this process's rows, and a value per pair is for those alone.

    Tables, lengths, totals and gradients are those of the whole pattern, alike in every process.
    """

    division: Division

    @property
    def processes(self) -> Processes:
        return self.division.processes

    @property
    def bounds(self) -> Sequence[int]:
        return self.division.rows

    @cached_property
    def pair_bounds(self) -> Sequence[int]:
        return [0, *accumulate(self.processes.each(len(self)))]

    @property
    def shape(self) -> tuple[int, int]:
        return self.bounds[-1], self.width

    @cached_property
    def local(self) -> Pairs:
        return Pairs(self.offsets, self.columns, self.width)

    @cached_property
    def row_lengths(self) -> Tensor:
        return self.processes.join(self.local.row_lengths, self.bounds)

    @cached_property
    def row_of_pair(self) -> Tensor:
        return self.local.row_of_pair + self.span.start

    @property
    def transposed(self) -> tuple[Pairs, Tensor]:
        raise TypeError("A share has flipped and by_column instead.")

    @property
    def flipped(self) -> "Share":
        return self._flip.pairs

    def by_column(self, values: Tensor) -> Tensor:
        _, leaving, arriving, sent, received = self._flip
        dealt = self.processes.deal(values.index_select(0, leaving), sent, received)
        return dealt.index_select(0, arriving)

    def whole(self) -> Pairs:
        columns = self.processes.join(self.columns, self.pair_bounds)
        return Pairs(F.pad(self.row_lengths.cumsum(0), (1, 0)), columns, self.width)

    def gather_rows(self, rows: Tensor, values: Tensor) -> tuple[Pairs, Tensor]:
        lengths = self.row_lengths[rows]
        own = (rows >= self.span.start) & (rows < self.span.stop)
        pairs, positions = self.local.take_rows(rows[own] - self.span.start)
        places = own.repeat_interleave(lengths)
        columns, found = (
            self.processes.sum(each.new_zeros(len(places)).masked_scatter_(places, each))
            for each in (pairs.columns, values[positions])
        )
        return Pairs(F.pad(lengths.cumsum(0), (1, 0)), columns, self.width), found

    def take_pairs(self, positions: Tensor) -> "Share":
        taken = self.local.take_pairs(positions)
        return Share(taken.offsets, taken.columns, self.width, self.division)

    @cached_property
    def _flip(self) -> _Flip:
        processes, rows, cuts = self.division
        columns, leaving = self.columns.int().sort(stable=True)
        sent = torch.searchsorted(columns, columns.new_tensor(cuts)).diff().tolist()
        received = [counts[processes.rank] for counts in processes.each(sent)]
        columns, arriving = processes.deal(columns, sent, received).sort(stable=True)
        owners = torch.repeat_interleave(self.local.row_lengths).add_(self.span.start)
        owners = processes.deal(owners[leaving], sent, received)[arriving]
        start, stop = cuts[processes.rank : processes.rank + 2]
        own = Pairs.from_sorted(columns - start, owners, (stop - start, rows[-1]))
        flipped = Share(own.offsets, own.columns, own.width, Division(processes, cuts, rows))
        return _Flip(flipped, leaving, arriving, sent, received)
