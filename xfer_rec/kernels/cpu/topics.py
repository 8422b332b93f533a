"""One fold's update of the topic counts, with one pass over each table."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xfer_rec.kernels.backends import LANES
from xfer_rec.kernels.cpu.lanes import larger, load, spread, store
from xfer_rec.kernels.cpu.launching import first_row, inlined, jitted, launch, scratch
from xfer_rec.kernels.cpu.products import ZERO, over_pairs
from xfer_rec.kernels.topics import Counts, Fold, Renewed, Routed, Routes, Tally

_LARGE = 1e100


def renew_documents(
    fold: Fold, documents: Counts, words: Tensor, scale: Tensor, routes: Routes | None
) -> Renewed:
    """A thread adds to a words' table of its own, so the documents never leave its core's cache."""
    pairs, found = fold.pairs, Routed(*fold.counts.new_zeros(3, len(fold.counts)))
    parts = min(torch.get_num_threads(), len(pairs) // len(words) + 1)
    given = routes or Routes(words.new_zeros(0, 4), scale[:0], 0.0)
    tallies = words.new_zeros(len(given.documents), 2), scratch(words, 1, len(words))
    by_word, spare = words.new_zeros(parts, *words.shape), scratch(scale, 2, len(scale))
    inputs = pairs.offsets, pairs.columns, fold.counts, *documents, words, scale, *given
    launch(_documents, *inputs, *found, *tallies, by_word, spare, parts=parts)
    tally = Tally(tallies[0], tallies[1][:, 0].sum(0)) if routes else None
    return Renewed(found, tally, functools.reduce(Tensor.add_, by_word))


@inlined
def _routed(pair: int, mass: Any, given: Any) -> Any:
    columns, counts, (routes, background, prior), (weights, topical, special, tally, by_word) = (
        given
    )
    weight, word = counts[pair] / mass, np.uintp(columns[pair])
    if len(background):
        share, scale, opened, spread = routes
        common = share * background[word]
        own = special[pair] = _special(counts[pair], (mass + common) * scale, opened, spread, prior)
        weight = max(counts[pair] - own, ZERO) / (mass + common)
        tally[0] += own
        tally[1] += weight * common
        by_word[word] += weight * common
    weights[pair], topical[pair] = weight, weight * mass
    return weight


@inlined
def _special(count: float, other: float, opened: float, spread: float, prior: float) -> Any:
    """``Fold.expected_special``, by each chance's ratio to the one before."""
    if count == 1:
        odds = np.float32(prior) * opened
        return odds / (odds + spread * other)
    chance, chances, copies = 1.0, 1.0, 0.0
    for m in range(int(count)):
        chance *= (count - m) * (prior + m) * (opened + m) / ((m + 1) * (spread + m) * other)
        chances, copies = chances + chance, copies + chance * (m + 1)
        if chance > _LARGE:
            chance, chances, copies = 1.0, chances / chance, copies / chance
    return np.float32(copies / chances)


_add_routed = over_pairs(_routed)


@jitted
def _documents(
    part: int,
    parts: int,
    offsets: Any,
    columns: Any,
    counts: Any,
    totals: Any,
    own: Any,
    following: Any,
    floor: float,
    words: Any,
    scale: Any,
    routes: Any,
    background: Any,
    prior: float,
    weights: Any,
    topical: Any,
    special: Any,
    by_document: Any,
    in_background: Any,
    by_word: Any,
    spare: Any,
) -> None:
    vector, sums, width = spare[part, 0], spare[part, 1], len(scale)
    for row in range(first_row(offsets, part, parts), first_row(offsets, part + 1, parts)):
        at = row * width
        for k in range(0, width, LANES):
            store(vector, k, load(totals, at + k) * load(scale, k))
            store(sums, k, spread(ZERO))
        of, tally = (routes[row], by_document[row]) if len(routes) else (vector, sums)
        switch = (of[0], of[1], of[2], of[3]), background, prior
        given = columns, counts, switch, (weights, topical, special, tally, in_background[part, 0])
        start, stop = offsets[row], offsets[row + 1]
        _add_routed(columns, start, stop, words, vector, sums, by_word[part], given)
        for k in range(0, width, LANES):
            renewed = load(sums, k) * load(vector, k)
            store(own, at + k, renewed)
            rest = load(totals, at + k) + renewed - load(following, at + k)
            store(totals, at + k, larger(rest, spread(floor)))
