"""Regularisers that tie the rows of a block together along a graph."""

from torch import Tensor

from xfer_rec.inputs import Relation
from xfer_rec.objective.blocks import Block, require_shape
from xfer_rec.objective.quadratic import Quadratic
from xfer_rec.objective.term import Term
from xfer_rec.parts import register
from xfer_rec.settings import Weight


class _GraphTerm(Term, Quadratic):
    """Its own form, since the matrix never changes."""

    def __init__(self, block: Block, data: Relation, weight: Weight) -> None:
        super().__init__()
        require_shape("block", block, (data.pairs.width, block.shape[1]))
        self.block, self.graph, self.weight = block, data, weight

    def _reversed_times(self, x: Tensor) -> Tensor:
        return self.graph.pairs.cols(self.graph.values, x)


@register("pairwise")
class Pairwise(_GraphTerm):
    """weight · Σ over edges s · |row - neighbour|² / 2."""

    def forward(self) -> Tensor:
        x, graph = self.block(), self.graph
        return self.weight * (
            (self._degrees() * x.square()).sum() / 2 - graph.values @ graph.pairs.dot(x, x)
        )

    def quadratic(self, block: Block) -> list[Quadratic]:
        return [self] if self.weight else []

    def product(self, x: Tensor) -> Tensor:
        return self.weight * (self._degrees() * x - self.graph.times(x) - self._reversed_times(x))

    def diagonal(self, x: Tensor) -> Tensor:
        return self.weight * self._degrees()

    def _degrees(self) -> Tensor:
        pairs, values = self.graph.pairs, self.graph.values
        return (pairs.row_sums(values) + pairs.col_sums(values))[:, None]


@register("neighbour_mean")
class NeighbourMean(_GraphTerm):
    """weight · Σ |row - Σ s · neighbour|² / 2, over the rows that have a neighbour."""

    def forward(self) -> Tensor:
        return self.weight * self._gaps(self.block()).square().sum() / 2

    def quadratic(self, block: Block) -> list[Quadratic]:
        return [self] if self.weight else []

    def product(self, x: Tensor) -> Tensor:
        gaps = self._gaps(x)
        return self.weight * (gaps - self._reversed_times(gaps))

    def diagonal(self, x: Tensor) -> Tensor:
        pairs = self.graph.pairs
        return (
            self.weight
            * ((pairs.row_lengths > 0) + pairs.col_sums(self.graph.values.square()))[:, None]
        )

    def _gaps(self, x: Tensor) -> Tensor:
        return (self.graph.pairs.row_lengths[:, None] > 0) * x - self.graph.times(x)
