"""Factors anchored to a learned linear map of features."""

from dataclasses import dataclass
from functools import cached_property

import torch
from scipy import sparse
from torch import Tensor

from xfer_rec.inputs import Relation
from xfer_rec.kernels import normal
from xfer_rec.knowledge.sources import Sources, stacked
from xfer_rec.objective.blocks import Block, require_shape
from xfer_rec.objective.quadratic import Quadratic, Ridge, Seeds
from xfer_rec.objective.term import Term
from xfer_rec.parts import register
from xfer_rec.settings import Positive

_PRIOR_VARIANCE = 0.1


class Design:
    """The features X of the ``known`` rows, both ways round. Other rows are empty."""

    def __init__(self, features: sparse.csr_array, known: Tensor) -> None:
        matrix = sparse.diags_array(known.float().numpy(force=True)) @ features
        self.rows, self.columns = (
            Relation.from_scipy(each.tocsr(), known.device) for each in (matrix, matrix.T)
        )
        self.squares = self.columns.pairs.row_sums(self.columns.values.square())[:, None]


@dataclass(frozen=True)
class MapFit(Quadratic):
    """weight · (|targets - X W|² + |W|²) / 2, as a form in W."""

    design: Design
    targets: Tensor
    weight: Tensor | float = 1.0

    def product(self, x: Tensor) -> Tensor:
        return self._back(self.design.rows.times(x), x)

    def gradient(self, x: Tensor) -> Tensor:
        return self._back(self.design.rows.times(x).sub_(self.targets), x)

    def diagonal(self, x: Tensor) -> Tensor:
        return self.weight * (self.design.squares + 1)

    def noise(self, x: Tensor, seeds: Seeds) -> Tensor:
        return (
            self._back(normal(self.targets, *seeds, "rows"), normal(x, *seeds)) / self.weight**0.5
        )

    def _back(self, by_row: Tensor, x: Tensor) -> Tensor:
        return self.design.columns.times(by_row).add_(x).mul_(self.weight)


@register("regression")
class Regression(Term):
    """weight · (|block - X · map|² + |map|²) / 2, where X holds the features of ``sources``.

    A row without feedback would only echo the map, so here its features count as 0, and it is
    served as X · map. With ``learn``, each column's weight is estimated after each epoch.
    """

    precision: Tensor

    def __init__(
        self, block: Block, map: Block, sources: Sources, weight: Positive, learn: bool = False
    ) -> None:
        super().__init__()
        require_shape("block", block, (sources.shape[0], block.shape[1]))
        require_shape("map", map, (sources.shape[1], block.shape[1]))
        self.block = block
        self.map = map
        self.sources = sources
        self.weight = weight
        self.learn = learn
        if learn:
            self.register_buffer("precision", torch.full((1, block.shape[1]), weight, device="cpu"))

    @cached_property
    def design(self) -> Design:
        return Design(stacked(self.sources.used, self.block.shape[0]), self.sources.counts > 0)

    def strength(self) -> Tensor | float:
        return self.precision if self.learn else self.weight

    def forward(self) -> Tensor:
        squares = self._gaps().square().sum(0) + self.map().square().sum(0)
        return (self.strength() * squares).sum() / 2

    def quadratic(self, block: Block) -> list[Quadratic]:
        if block is self.block:
            return [Ridge(self.strength(), self.design.rows.times(self.map()))]
        return [MapFit(self.design, self.block(), self.strength())]

    def reestimate(self) -> None:
        if self.learn:
            rows = torch.cat([self._gaps()[self.sources.counts > 0], self.map()])
            self.precision.copy_((len(rows) + 1) / (rows.square().sum(0) + _PRIOR_VARIANCE))

    def _gaps(self) -> Tensor:
        return self.block() - self.design.rows.times(self.map())
