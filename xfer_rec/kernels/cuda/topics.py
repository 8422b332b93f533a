"""The topic update: each word's row is read once, to score its pair and to join the document."""

import triton
import triton.language as tl
from torch import Tensor

from xfer_rec.kernels.cuda.products import row_of, run_of, summed, tile_of
from xfer_rec.kernels.topics import Fold, Routed, Routes

_LARGE = tl.constexpr(1e100)


def route(
    fold: Fold, documents: Tensor, words: Tensor, routes: Routes | None
) -> tuple[Routed, Tensor]:
    found = Routed(*fold.counts.new_zeros(3, len(fold.counts)))
    given = documents, fold.counts, *(routes or Routes(words, words, 0.0)), *found
    return found, summed(_route, fold.pairs, words, *given, SWITCHED=routes is not None)


@triton.jit
def _special(
    count: tl.tensor, other: tl.tensor, opened: tl.tensor, spread: tl.tensor, prior: tl.tensor
) -> tl.tensor:
    """``Fold.expected_special``, by each chance's ratio to the one before."""
    chance = tl.full(count.shape, 1.0, tl.float64)
    chances, copies, m, most = chance, 0 * chance, 0.0, tl.max(count)
    while m < most:
        ways = tl.maximum(count - m, 0.0) / (m + 1) * (prior + m) * (opened + m) / (spread + m)
        chance *= ways.to(tl.float64) / other
        chances += chance
        copies += chance * (m + 1)
        shrink = tl.where(chance > _LARGE, chance, 1.0)
        chance, chances, copies = chance / shrink, chances / shrink, copies / shrink
        m += 1.0
    return (copies / chances).to(tl.float32)


@triton.jit
def _route(
    runs: tl.tensor,
    columns: tl.tensor,
    words: tl.tensor,
    documents: tl.tensor,
    counts: tl.tensor,
    routes: tl.tensor,
    background: tl.tensor,
    prior: tl.tensor,
    weights: tl.tensor,
    topical: tl.tensor,
    special: tl.tensor,
    sums: tl.tensor,
    width: tl.tensor,
    TILE: tl.constexpr,
    WIDTH: tl.constexpr,
    SWITCHED: tl.constexpr,
) -> None:
    row, start, stop, slot = run_of(runs)
    vector, total = row_of(documents, row, width, WIDTH), tl.zeros((TILE, WIDTH), tl.float32)
    while start < stop:
        pair = start + tl.arange(0, TILE)
        real = pair < stop
        tile = tile_of(columns, words, pair, real, width, WIDTH)
        count, mass = tl.load(counts + pair, real, 0.0), tl.sum(tile * vector[None, :], 1)
        whole = tl.where(real, mass, 1.0)
        if SWITCHED:
            of = routes + 4 * row
            whole += tl.load(of) * tl.load(background + tl.load(columns + pair, real, 0))
            own = _special(count, whole * tl.load(of + 1), tl.load(of + 2), tl.load(of + 3), prior)
            tl.store(special + pair, own, real)
            count = tl.maximum(count - own, 0.0)
        weight = count / whole
        tl.store(weights + pair, weight, real)
        tl.store(topical + pair, weight * mass, real)
        total += weight[:, None] * tile
        start += TILE
    k = tl.arange(0, WIDTH)
    tl.store(sums + slot * width + k, tl.sum(total, 0), k < width)
