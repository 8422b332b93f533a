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
    The rows are this process's documents.
    """
    pairs, weights = text.pairs, unit_tf_idf(text)
    documents = torch.arange(pairs.span.start, pairs.span.stop, device=pairs.device)
    filled = pairs.filled_rows
    sample = filled[scramble(filled, seed, "sample").argsort()[: max(_SAMPLE, 2 * topics)]]
    # Without the power, a document that mixes two themes would stand for both.
    similarity = _similarities(pairs, weights, sample).pow_(_PURITY)
    seeds = pairs.processes.first(sample[_representatives(similarity, min(topics, len(sample)))])

    likeness = pairs.local.rows(
        weights, transposed_dense(*pairs.gather_rows(seeds, weights), topics)
    )
    own = ((seeds >= pairs.span.start) & (seeds < pairs.span.stop)).nonzero()[:, 0]
    likeness[seeds[own] - pairs.span.start, own] = 0
    likeness /= likeness.amax(1, keepdim=True).clamp_min_(1e-9)
    proportions = likeness.pow_(_SHARPNESS).add_(_FLOOR)
    proportions *= uniform(documents, topics, seed, "proportions").log_().neg_()
    return proportions.div_(proportions.sum(1, keepdim=True))


def unit_tf_idf(text: Relation) -> Tensor:
    pairs = text.pairs
    frequency = pairs.column_lengths.clamp_min(1)
    weights = text.values.log1p() * (pairs.shape[0] / frequency).log1p_()[pairs.columns]
    lengths = pairs.local.row_sums(weights.square()).sqrt_()
    return weights.div_(lengths.repeat_interleave(pairs.local.row_lengths, output_size=len(pairs)))


def _similarities(pairs: Pairs, weights: Tensor, sample: Tensor) -> Tensor:
    sampled, weights = pairs.gather_rows(sample, weights)
    used, columns = sampled.columns.unique(return_inverse=True)
    sampled = Pairs(sampled.offsets, columns, len(used))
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
