"""Batched top-k by inner product, with exclusions and fair ties."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from xfer_rec.kernels.backends import LANES, compiled
from xfer_rec.kernels.dense import batch_numbers, inner_products, row_batches
from xfer_rec.kernels.noise import mix, scramble
from xfer_rec.kernels.sparse import Pairs

# A large catalogue is read once per batch, so a batch may outgrow the cache for this many users.
_USERS_PER_PASS = 128
_MAX_SCORES = 2**26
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
    device, count = item_vectors.device, len(items)
    k = min(k, count)
    candidates = item_vectors if count == len(item_vectors) else item_vectors[items]
    place = torch.full((len(item_vectors),), -1, device=device)
    place[items] = torch.arange(count, device=device)

    budget, width = 2 * batch_numbers(device), max(count, 1)
    size = max(budget // width, min(_USERS_PER_PASS, _MAX_SCORES // width), 1)
    size -= size % (2 * LANES) if size > 2 * LANES else 0
    tiles = list(row_batches(count, min(size, len(users)) // 2, device))
    buffer = item_vectors.new_empty(count * min(size, len(users)) * (len(tiles) > 1))
    work = len(users) * count

    for start in range(0, len(users), size):
        batch = slice(start, start + size)
        rows = users[batch]
        queries = user_vectors[rows]
        if len(tiles) == 1:
            scores = inner_products(candidates, queries)
        else:
            scores = buffer[: count * len(rows)].view(count, -1)
            for tile in tiles:
                scores[tile] = inner_products(candidates[tile], queries)
        if hidden is not None:
            pairs, _ = hidden.take_rows(rows)
            # An item that is no candidate lowers the first score to what it is already.
            at = place[pairs.columns]
            lowest = torch.where(at < 0, math.inf, -math.inf).to(scores.dtype)
            at = at.clamp_min_(0).mul_(len(rows)).add_(pairs.row_of_pair)
            scores.view(-1).scatter_reduce_(0, at, lowest, "amin")

        values, best = largest(scores, k + 1, work)
        ties = (values[:, 1:] == values[:, :-1]) & (values[:, 1:] > -math.inf)
        if len(tied := ties.any(1).nonzero()[:, 0]):
            keys = _distinct_keys(scores.index_select(1, tied), rows[tied], items)
            best[tied] = _largest(keys, k + 1)[1]
        values = values[:, :k]
        yield batch, items[best[:, :k]].masked_fill_(values == -math.inf, -1), values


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
    draws = mix(scramble(items, "items")[:, None] + scramble(users, "users"))
    return bits.long().mul_(2**32).add_(draws)
