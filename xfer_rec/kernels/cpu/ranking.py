"""Selecting each column's largest scores, with two plain passes over them."""

from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from xfer_rec.kernels.backends import LANES
from xfer_rec.kernels.cpu.lanes import larger, load, reaching, store
from xfer_rec.kernels.cpu.launching import jitted, launch, padded, scratch

_HALVINGS = 14
_LOWEST = np.finfo(np.float32).min


def largest(scores: Tensor, k: int, room: int) -> tuple[Tensor, Tensor, Tensor]:
    """The values and their rows, and the columns that had more than ``room`` contenders."""
    count, scores = scores.shape[1], padded(scores)
    width, parts = scores.shape[1], torch.get_num_threads()
    values, rows = (
        scores.new_full((width, k), -torch.inf),
        scores.new_zeros(width, k, dtype=torch.int64),
    )
    maxima, bars = scores.new_full((parts, room, width), -torch.inf), scores.new_empty(width)
    kept = scores.new_empty(parts, width, room), rows.new_empty(parts, width, room)
    found, spare = rows.new_zeros(parts, width), scratch(scores, 1, room)
    for stage in range(4):
        launch(_stage, stage, scores, maxima, bars, found, *kept, values, rows, spare, parts=parts)
    return values[:count], rows[:count], (found.sum(0)[:count] > room).nonzero()[:, 0]


@jitted
def _stage(
    part: int,
    parts: int,
    stage: int,
    scores: Any,
    maxima: Any,
    bars: Any,
    found: Any,
    kept: Any,
    kept_rows: Any,
    values: Any,
    rows: Any,
    spare: Any,
) -> None:
    """At least k scores reach the k-th largest of some groups' maxima, and few more do.

    The scores are divided by rows, as they were when computed, so each stays in one core's cache.
    """
    (size, width), room, k = scores.shape, kept.shape[2], values.shape[1]
    own_rows = range(size * part // parts, size * (part + 1) // parts)
    own_columns, line = range(width * part // parts, width * (part + 1) // parts), spare[part, 0]
    if stage == 0:
        for row in own_rows:
            group = maxima[part, row % room]
            for at in range(0, width, LANES):
                store(group, at, larger(load(scores, row * width + at), load(group, at)))
    elif stage == 1:
        for column in own_columns:
            for index in range(room):
                line[index] = _LOWEST
                for other in range(parts):
                    line[index] = max(line[index], maxima[other, index, column])
            bars[column] = _bar(line, k)
    elif stage == 2:
        for row in own_rows:
            for at in range(0, width, LANES):
                lanes = np.intp(reaching(load(scores, row * width + at), load(bars, at)))
                while lanes:
                    column, lanes = at + trailing_zeros(lanes), lanes & (lanes - 1)
                    place = min(found[part, column], room - 1)
                    kept[part, column, place] = scores[row, column]
                    kept_rows[part, column, place] = row
                    found[part, column] += 1
    else:
        for column in own_columns:
            count = 0
            for other in range(parts):
                for index in range(min(found[other, column], room - count)):
                    line[count], count = kept[other, column, index], count + 1
            for other in range(parts):
                for index in range(min(found[other, column], room)):
                    value = kept[other, column, index]
                    place = _above(line[:count], value)
                    while place < k and values[column, place] == value:
                        place += 1
                    if place < k:
                        values[column, place] = value
                        rows[column, place] = kept_rows[other, column, index]


@jitted
def _bar(maxima: Any, k: int) -> Any:
    """A value that at least k of them reach, or else the lowest finite one."""
    low, high = np.float32(np.inf), _LOWEST
    for value in maxima:
        low, high = min(low, value if value > _LOWEST else low), max(high, value)
    if _above(maxima, _LOWEST) < k:
        return _LOWEST
    for _ in range(_HALVINGS):
        middle = np.float32((low + high) / 2)
        low, high = (middle, high) if _above(maxima, middle) >= k else (low, middle)
    return low


@jitted
def _above(values: Any, bar: Any) -> Any:
    count = np.int32(0)
    for index in range(len(values)):
        count = np.int32(count + (values[index] > bar))
    return count
