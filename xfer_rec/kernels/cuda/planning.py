"""Dividing a pattern's pairs evenly among a GPU's programs. It is done once for each pattern."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
import triton
from torch import Tensor

from xfer_rec.kernels.sparse import Pairs

LONGEST = 1024  # pairs for one program; a longer row is cut into runs
_SHORT = 4  # such a run gets a small tile and few threads, so that many fit on a core
_TILE_NUMBERS = 4096


class Runs(NamedTuple):
    """A row of ``table`` for each program: its row, its first pair, its end and its sum's slot."""

    table: Tensor
    short: bool

    def launch(self, kernel: Any, *arguments: Any, width: int, **constants: bool) -> None:
        padded = triton.next_power_of_2(width)
        tile = max(min(_SHORT if self.short else 64, _TILE_NUMBERS // padded), 1)
        warps = min(max(tile * padded // 1024, 1), 8)
        kernel[(len(self.table),)](
            self.table,
            *(
                each.detach().contiguous() if isinstance(each, Tensor) else each
                for each in arguments
            ),
            width,
            TILE=tile,
            WIDTH=padded,
            num_warps=warps,
            **constants,
        )


class Plan(NamedTuple):
    """A whole row's slot is the row. The runs of the ``long`` rows have the slots after those.

    ``pieces`` pairs the long rows with their runs. ``long_pairs`` is their own pattern, and
    ``positions`` its pairs' places.
    """

    whole: list[Runs]
    cut: list[Runs]
    long: Tensor
    pieces: Pairs
    long_pairs: Pairs
    positions: Tensor


_plans: WeakKeyDictionary[Pairs, Plan] = WeakKeyDictionary()


def plan_of(pairs: Pairs) -> Plan:
    if pairs not in _plans:
        _plans[pairs] = _plan(pairs)
    return _plans[pairs]


def _plan(pairs: Pairs) -> Plan:
    offsets, lengths = pairs.offsets, pairs.row_lengths
    order = lengths.argsort(descending=True, stable=True)  # so that no long row starts last
    long, rest = order[lengths[order] > LONGEST], order[lengths[order] <= LONGEST]
    table, short = (
        torch.stack([rest, offsets[rest], offsets[rest + 1], rest], 1),
        lengths[rest] <= _SHORT,
    )
    whole = [Runs(table[~short], False), Runs(table[short], True)]

    counts = (lengths[long] + LONGEST - 1) // LONGEST
    slots = torch.arange(int(counts.sum()), device=pairs.device)
    pieces = Pairs(F.pad(counts.cumsum(0), (1, 0)), slots, len(slots))
    owners = long[pieces.row_of_pair]
    starts = offsets[owners] + LONGEST * (slots - pieces.offsets[pieces.row_of_pair])
    stops = torch.minimum(starts + LONGEST, offsets[owners + 1])
    cut = [Runs(torch.stack([owners, starts, stops, slots + len(lengths)], 1), False)]
    filled = ([runs for runs in each if len(runs.table)] for each in (whole, cut))
    return Plan(next(filled), next(filled), long, pieces, *pairs.take_rows(long))
