"""Re-ranking for variety, by maximal marginal relevance (Carbonell and Goldstein, 1998)."""

import math

import torch
from torch import Tensor

from xfer_rec.kernels import row_batches


def pool_size(k: int) -> int:
    return max(3 * k, 100)


def diversified(
    items: Tensor, scores: Tensor, directions: Tensor, k: int, share: float
) -> tuple[Tensor, Tensor]:
    """``k`` of each ranked list, each picked by (1 - share) · score - share · likeness.

    Scores are first spread over 0 to 1, and likeness is the largest cosine to an earlier pick.
    """
    filled, size = items >= 0, items.shape[1]
    lowest = scores.masked_fill(~filled, math.inf).amin(1, keepdim=True)
    relevance = (scores - lowest) / (scores[:, :1] - lowest).clamp_min(1e-30)
    gains = ((1 - share) * relevance).masked_fill_(~filled, -1e9)
    picks = items.new_zeros(len(items), min(k, size))
    for batch in row_batches(len(items), size * max(size, directions.shape[1]), items.device):
        vectors, own = directions[items[batch]], gains[batch]
        cosines, rows = vectors @ vectors.mT, torch.arange(len(own), device=items.device)
        likeness = torch.full_like(own, -1)
        for place in range(picks.shape[1]):
            picks[batch, place] = pick = (own - share * likeness).argmax(1)
            own[rows, pick] = -math.inf
            likeness = torch.maximum(likeness, cosines[rows, pick])
    return items.gather(1, picks), scores.gather(1, picks)
