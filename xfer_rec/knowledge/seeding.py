"""Starting topic proportions, from documents that between them stand for the corpus."""

import torch
from torch import Tensor

from xfer_rec.inputs import Relation, WordCounts
from xfer_rec.kernels import Pairs, scramble, uniform

_SAMPLE = 1024
_PURITY = 3
_SHARPNESS = 4
_FLOOR = 0.01


def starting_proportions(text: WordCounts, topics: int, seed: int) -> Tensor:
    """Give each topic a seed document, and lean each document towards the seeds that it is like.

    A random start often merges two themes and splits a third, and no later sweep undoes that.
    """
    pairs, weights = text.pairs, unit_tf_idf(text)
    documents = torch.arange(pairs.shape[0], device=pairs.device)
    filled = pairs.filled_rows
    sample = filled[scramble(filled, seed, "sample").argsort()[: max(_SAMPLE, 2 * topics)]]
    # Without the power, a document that mixes two themes would stand for both.
    similarity = _similarities(pairs, weights, sample).pow_(_PURITY)
    seeds = sample[_representatives(similarity, min(topics, len(sample)))]

    seed_pairs, positions = pairs.take_rows(seeds)
    likeness = pairs.rows(weights, transposed_dense(seed_pairs, weights[positions], topics))
    likeness[seeds, torch.arange(len(seeds), device=pairs.device)] = 0
    likeness /= likeness.amax(1, keepdim=True).clamp_min_(1e-9)
    proportions = likeness.pow_(_SHARPNESS).add_(_FLOOR)
    proportions *= uniform(documents, topics, seed, "proportions").log_().neg_()
    return proportions.div_(proportions.sum(1, keepdim=True))


def unit_tf_idf(text: Relation) -> Tensor:
    pairs = text.pairs
    frequency = torch.bincount(pairs.columns, minlength=pairs.width).clamp_min_(1)
    weights = text.values.log1p() * (pairs.shape[0] / frequency).log1p_()[pairs.columns]
    return weights.div_(pairs.row_sums(weights.square()).sqrt_()[pairs.row_of_pair])


def _similarities(pairs: Pairs, weights: Tensor, sample: Tensor) -> Tensor:
    sampled, positions = pairs.take_rows(sample)
    used, columns = sampled.columns.unique(return_inverse=True)
    sampled, weights = Pairs(sampled.offsets, columns, len(used)), weights[positions]
    return sampled.rows(weights, transposed_dense(sampled, weights, len(sample)))


def transposed_dense(pairs: Pairs, weights: Tensor, width: int) -> Tensor:
    dense = weights.new_zeros(pairs.width, width)
    return dense.index_put_((pairs.columns, pairs.row_of_pair), weights)


def _representatives(similarity: Tensor, count: int) -> Tensor:
    """Greedy facility location: each pick adds most to the likeness of documents to a pick."""
    similarity.fill_diagonal_(1e-6)  # enough to be preferred over a document that is already picked
    covered, picks = similarity.new_zeros(len(similarity)), []
    gains = torch.empty_like(similarity)
    for _ in range(count):
        pick = torch.sub(similarity, covered, out=gains).relu_().sum(1).argmax(0, keepdim=True)
        covered = torch.maximum(covered, similarity[pick][0]).index_fill_(0, pick, 1.0)
        picks.append(pick)
    return torch.cat(picks)
