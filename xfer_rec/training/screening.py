"""A permutation test of whether a source knows anything about the feedback."""

import torch
from torch import Tensor

from xfer_rec.inputs import Relation
from xfer_rec.kernels import scramble
from xfer_rec.knowledge.encoders import Matrix

_PERMUTATIONS = 40


def surprise(features: Matrix, vectors: Tensor, seed: int) -> float:
    """How far rows with like features have like vectors, in standard deviations above chance.

    The statistic is Σ (x_i · x_j) (v_i · v_j) over i ≠ j, for centred vectors v.
    """
    vectors = (
        vectors / torch.linalg.vector_norm(vectors, dim=1, keepdim=True).clamp_min(1e-12).sqrt()
    )
    vectors = vectors - vectors.mean(0)
    columns = Relation.from_scipy(features.T.tocsr(), vectors.device)
    rows = torch.arange(len(vectors), device=vectors.device)
    own = torch.tensor(features.power(2).sum(1), device=vectors.device).double()

    def agreement(order: Tensor) -> Tensor:
        dealt = vectors[order]
        return columns.times(dealt).double().square().sum() - own @ dealt.square().sum(1).double()

    chance = torch.stack(
        [agreement(scramble(rows, seed, draw).argsort()) for draw in range(_PERMUTATIONS)]
    )
    floor = 1e-5 * own.sum() * vectors.square().sum(1).mean() + 1e-30  # rounding
    return float((agreement(rows) - chance.mean()) / (chance.std() + floor))
