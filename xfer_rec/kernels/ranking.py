"""Batched top-k by inner product, with exclusions and fair ties."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from xfer_rec.kernels.backends import LANES, compiled
from xfer_rec.kernels.dense import batch_numbers, inner_products
from xfer_rec.kernels.noise import mix, scramble
from xfer_rec.kernels.sparse import Pairs

# A large catalogue is read once per batch, so a batch may outgrow the cache for this many users.
_USERS_PER_PASS = 128
_MAX_SCORES = 2**26
_LARGE_CATALOGUE, _HEAD, _ROUNDING = 2**15, 8, 1e-3
_GROUP = 4
_ROOM, _MOST_COMPILED = 2, 500  # the compiled selection keeps twice k, and takes k² steps


def top_k(
    user_vectors: Tensor,
    item_vectors: Tensor,
    users: Tensor,
    items: Tensor,
    k: int,
    hidden: Pairs | None = None,
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Rank the rows ``items`` (ascending) for the rows ``users``, never giving a ``hidden`` pair.

    Yields a slice of ``users``, their best items and the scores, best first. A list that runs out
    of items ends in -1 and -inf. Equal scores fall in an order drawn afresh for each user, so a
    model that knows nothing scores as chance does.
    """
    k, work = min(k, len(items)), len(users) * len(items)
    scorer = _Scorer(item_vectors, items, len(users), k + 1)
    for start in range(0, len(users), scorer.size):
        batch = slice(start, start + scorer.size)
        rows, items = users[batch], scorer.items
        scores = scorer.scores(
            user_vectors[rows], None if hidden is None else hidden.take_rows(rows)[0]
        )
        values, best = largest(scores, k + 1, work)
        ties = (values[:, 1:] == values[:, :-1]) & (values[:, 1:] > -math.inf)
        if len(tied := ties.any(1).nonzero()[:, 0]):
            keys = _distinct_keys(values[tied], rows[tied, None], items[best[tied]])
            best[tied] = best[tied].gather(1, keys.argsort(descending=True))
            # Only a tie for the last place can involve items beyond the list.
            if len(tied := ties[:, -1].nonzero()[:, 0]):
                keys = _distinct_keys(
                    scores.index_select(1, tied), rows[tied], items[: len(scores), None]
                )
                best[tied] = _largest(keys, k + 1)[1]
        values = values[:, :k]
        yield batch, items[best[:, :k]].masked_fill_(values == -math.inf, -1), values


class _Scorer:
    """Items x users scores for ``size`` users at a time, in the order of ``items``.

    A large catalogue is put longest vector first. Its tail is then left out where even a perfect
    match could not beat the k best of its head.
    """

    def __init__(self, vectors: Tensor, items: Tensor, users: int, k: int) -> None:
        self.k, self.work, count = k, users * len(items), max(len(items), 1)
        self.head, self.lengths = count, vectors[:0, 0]
        if count >= max(_LARGE_CATALOGUE, 4 * _HEAD * k) and users >= _USERS_PER_PASS:
            lengths = torch.linalg.vector_norm(vectors, dim=1)[items]
            self.lengths, order = lengths.sort(descending=True, stable=True)
            self.head, items = count // _HEAD, items[order]
        in_order = len(items) == len(vectors) and self.head == count
        self.items, self.vectors = items, vectors if in_order else vectors[items]
        self.place = items.new_full((len(vectors),), count)
        self.place[items] = torch.arange(len(items), device=items.device)

        # On a CPU it stays under the 32 MB above which malloc asks for new pages each time.
        fitting = 7 * batch_numbers(vectors.device) // 4 // count
        size = max(fitting, min(_USERS_PER_PASS, _MAX_SCORES // count), 1)
        self.size = size - size % (2 * LANES) if size > 2 * LANES else size
        at_once = self.head == count and min(self.size, users) <= fitting
        self.buffer = None if at_once else vectors.new_empty(count * min(self.size, users))

    def scores(self, queries: Tensor, hidden: Pairs | None) -> Tensor:
        if self.buffer is None:
            return self._hide(inner_products(self.vectors, queries), hidden)
        scores = self._extended(queries, hidden, 0, self.head)
        if self.head == len(self.items):
            return scores
        bars = largest(scores, self.k, self.work)[0][:, -1]
        least = (bars / torch.linalg.vector_norm(queries, dim=1)).nan_to_num_(0).min()
        needed = int((self.lengths * (1 + _ROUNDING) >= least).sum())
        return self._extended(queries, hidden, self.head, max(needed, self.head))

    def _extended(self, queries: Tensor, hidden: Pairs | None, start: int, stop: int) -> Tensor:
        assert self.buffer is not None
        scores = self.buffer[: stop * len(queries)].view(stop, -1)
        # Tiles of one size, because oneDNN sets up each new shape afresh.
        step = max(batch_numbers(queries.device) // len(queries) // 4, 1)
        for first in range(start, stop, step):
            tile = inner_products(self.vectors[first : first + step], queries)
            scores[first : first + step] = tile[: stop - first]
        return self._hide(scores, hidden)

    def _hide(self, scores: Tensor, hidden: Pairs | None) -> Tensor:
        if hidden is not None and len(scores):
            # An item beyond these scores lowers the last row to what it is already.
            at = self.place[hidden.columns]
            lowest = torch.where(at < len(scores), -math.inf, math.inf).to(scores.dtype)
            at = at.clamp_max_(len(scores) - 1).mul_(scores.shape[1]).add_(hidden.row_of_pair)
            scores.view(-1).scatter_reduce_(0, at, lowest, "amin")
        return scores


def largest(scores: Tensor, k: int, work: int) -> tuple[Tensor, Tensor]:
    """Each column's k largest values and their rows. ``work`` counts the scores of all batches."""
    room = _ROOM * k + 2 * LANES
    sparing = k <= _MOST_COMPILED and len(scores) >= 2 * room
    if not (kernel := compiled("largest", scores, sparing * work)):
        return _largest(scores, k)
    values, rows, crowded = kernel(scores, k, room)
    if len(crowded):
        values[crowded], rows[crowded] = _largest(scores.index_select(1, crowded), k)
    return values, rows


def top_k_of_one(
    user_vector: np.ndarray, item_vectors: np.ndarray, k: int, *hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """One list from all but the ``hidden`` items, without torch's overhead on so little work.

    It gives None where ``top_k`` has more to decide: on a tie, or a list that runs out.
    """
    scores = item_vectors @ user_vector
    for rows in hidden:
        scores[rows] = -np.inf
    groups = min(8 * k, len(scores))
    if groups <= k:
        return None
    # At least k + 1 scores reach the (k + 1)-th largest of the groups' maxima.
    maxima = scores[: len(scores) // groups * groups].reshape(groups, -1).max(1)
    maxima.sort()
    best = (scores >= maxima[-k - 1]).nonzero()[0]
    best = best[scores[best].argsort()[: -k - 2 : -1]]
    values = scores[best]
    return (best[:k], values[:k]) if (values[1:] < values[:-1]).all() else None


def _largest(scores: Tensor, k: int, ordered: bool = True) -> tuple[Tensor, Tensor]:
    """Each column's k largest values and their rows.

    They lie in the k groups with the largest maxima, or in the rows left over, and a maximum is far
    cheaper than a selection. Those groups are found in the same way.
    """
    stride = len(scores) // _GROUP
    if stride < 2 * k:
        return scores.T.topk(min(k, len(scores)), sorted=ordered)
    maxima = scores[: _GROUP * stride].view(_GROUP, stride, -1).amax(0)
    _, leaders = _largest(maxima, k, ordered=False)
    shifts = stride * torch.arange(_GROUP, device=scores.device)
    rest = torch.arange(_GROUP * stride, len(scores), device=scores.device)
    members = (leaders[:, None] + shifts[:, None]).flatten(1)
    members = torch.cat([members, rest.expand(len(members), -1)], 1)
    values, picks = scores.T.gather(1, members).topk(k, sorted=ordered)
    return values, members.gather(1, picks)


def _distinct_keys(scores: Tensor, users: Tensor, items: Tensor) -> Tensor:
    """Integers that order as the scores do, with a hash of the pair in their low half."""
    bits = scores.float().add_(0.0).view(torch.int32)  # adding 0 turns -0 into 0
    bits ^= (bits >> 31).bitwise_and_(0x7FFFFFFF)
    draws = mix(scramble(items, "items") + scramble(users, "users"))
    return bits.long().mul_(2**32).add_(draws)
