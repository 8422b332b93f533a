"""The functions that score every library's result alike."""

import numpy as np
import torch
from scipy import sparse

from xfer_rec import Dataset
from xfer_rec.kernels import Pairs

TOPIC_PRIOR = 0.1
ALPHA, REGULARIZATION = 100, 30


def rmse(predicted: np.ndarray, test: Dataset) -> float:
    return float(np.sqrt(np.mean((predicted.clip(1, 5) - test.target.feedback["rating"]) ** 2)))


def perplexity(observed: sparse.csr_array, scored: sparse.csr_array, topics: np.ndarray) -> float:
    """Fit θ on half of each document's tokens, with the topics fixed, and score the other half."""
    words = torch.tensor(topics.T, dtype=torch.float64).contiguous()
    pairs, counts = Pairs.from_scipy(observed), torch.tensor(observed.data, dtype=torch.float64)
    theta = words.new_full((observed.shape[0], len(topics)), 1 / len(topics))
    for _ in range(50):
        theta = TOPIC_PRIOR + theta * pairs.rows(counts / pairs.dot(theta, words), words)
        theta /= theta.sum(1, keepdim=True)
    chances = Pairs.from_scipy(scored).dot(theta, words).numpy()
    return float(np.exp(-np.average(np.log(chances), weights=scored.data)))


def als_objective(saves: sparse.csr_matrix, users: np.ndarray, items: np.ndarray) -> float:
    left, right = (torch.tensor(side, dtype=torch.float64) for side in (users, items))
    scores = Pairs.from_scipy(saves).dot(left, right)
    loss = (ALPHA * (1 - scores) ** 2 - scores**2).sum() + (left.T @ left * (right.T @ right)).sum()
    return float(loss + REGULARIZATION * (left.square().sum() + right.square().sum()))


def halves(counts: sparse.csr_array, rng: np.random.Generator) -> list[sparse.csr_array]:
    first = counts.copy()
    first.data = rng.binomial(counts.data.astype(int), 0.5).astype(counts.dtype)
    halves = [first, counts - first]
    for half in halves:
        half.eliminate_zeros()
    return halves
