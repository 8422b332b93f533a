"""The sparse products. A program reads a tile of the table's rows once, to score and to sum."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from xfer_rec.kernels.cuda.planning import plan_of
from xfer_rec.kernels.sparse import Pairs


def dot(pairs: Pairs, left: Tensor, right: Tensor) -> Tensor:
    plan, scores = plan_of(pairs), left.new_empty(len(pairs))
    for runs in plan.whole + plan.cut:
        runs.launch(_dot, pairs.columns, left, right, scores, width=right.shape[1])
    return scores


def rows(pairs: Pairs, weights: Tensor, right: Tensor) -> Tensor:
    return summed(_sums, pairs, right, right, weights, weights, SCORED=False, SLOPED=False)


def scored_rows(
    pairs: Pairs, left: Tensor, right: Tensor, weights: Tensor, slopes: Tensor | None
) -> Tensor:
    given = weights, weights if slopes is None else slopes
    return summed(_sums, pairs, right, left, *given, SCORED=True, SLOPED=slopes is not None)


def summed(kernel: Any, pairs: Pairs, right: Tensor, *arguments: Any, **constants: bool) -> Tensor:
    """Run a kernel that gives each run a sum. Adding a long row's afterwards needs no atomics."""
    plan, (count, _), width = plan_of(pairs), pairs.shape, right.shape[1]
    sums = right.new_empty(count + len(plan.pieces), width)
    for runs in plan.whole + plan.cut:
        runs.launch(kernel, pairs.columns, right, *arguments, sums, width=width, **constants)
    if len(plan.long):
        whole = rows(plan.pieces, right.new_ones(len(plan.pieces)), sums[count:])
        sums.index_copy_(0, plan.long, whole)
    return sums[:count]


@triton.jit
def run_of(runs: tl.tensor) -> tl.tensor:
    at = runs + 4 * tl.program_id(0).to(tl.int64)
    return tl.load(at), tl.load(at + 1), tl.load(at + 2), tl.load(at + 3)


@triton.jit
def row_of(table: tl.tensor, row: tl.tensor, width: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    k = tl.arange(0, WIDTH)
    return tl.load(table + row * width + k, k < width, 0.0)


@triton.jit
def tile_of(
    columns: tl.tensor,
    table: tl.tensor,
    pair: tl.tensor,
    real: tl.tensor,
    width: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """These pairs' rows of the table, with zeros beyond the run and beyond the width."""
    column, k = tl.load(columns + pair, real, 0), tl.arange(0, WIDTH)[None, :]
    return tl.load(table + column[:, None] * width + k, real[:, None] & (k < width), 0.0)


@triton.jit
def weighted_sum(
    columns: tl.tensor,
    table: tl.tensor,
    vector: tl.tensor,
    weights: tl.tensor,
    slopes: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    width: tl.tensor,
    TILE: tl.constexpr,
    WIDTH: tl.constexpr,
    SCORED: tl.constexpr,
    SLOPED: tl.constexpr,
) -> tl.tensor:
    total = tl.zeros((TILE, WIDTH), tl.float32)
    while start < stop:
        pair = start + tl.arange(0, TILE)
        tile = tile_of(columns, table, pair, pair < stop, width, WIDTH)
        pull = tl.load(weights + pair, pair < stop, 0.0)
        if SCORED:
            pull *= tl.sum(tile * vector[None, :], 1)
        if SLOPED:
            pull += tl.load(slopes + pair, pair < stop, 0.0)
        total += pull[:, None] * tile
        start += TILE
    return tl.sum(total, 0)


@triton.jit
def _dot(
    runs: tl.tensor,
    columns: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    scores: tl.tensor,
    width: tl.tensor,
    TILE: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    row, start, stop, _ = run_of(runs)
    vector = row_of(left, row, width, WIDTH)
    while start < stop:
        pair = start + tl.arange(0, TILE)
        tile = tile_of(columns, right, pair, pair < stop, width, WIDTH)
        tl.store(scores + pair, tl.sum(tile * vector[None, :], 1), pair < stop)
        start += TILE


@triton.jit
def _sums(
    runs: tl.tensor,
    columns: tl.tensor,
    right: tl.tensor,
    left: tl.tensor,
    weights: tl.tensor,
    slopes: tl.tensor,
    sums: tl.tensor,
    width: tl.tensor,
    TILE: tl.constexpr,
    WIDTH: tl.constexpr,
    SCORED: tl.constexpr,
    SLOPED: tl.constexpr,
) -> None:
    row, start, stop, slot = run_of(runs)
    k, vector = tl.arange(0, WIDTH), tl.zeros((WIDTH,), tl.float32)
    if SCORED:
        vector = row_of(left, row, width, WIDTH)
    total = weighted_sum(
        columns, right, vector, weights, slopes, start, stop, width, TILE, WIDTH, SCORED, SLOPED
    )
    tl.store(sums + slot * width + k, total, k < width)
