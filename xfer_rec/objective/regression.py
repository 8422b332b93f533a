"""Factors anchored to a learned linear map of features."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from xfer_rec.inputs import Relation
from xfer_rec.kernels import column_batches, normal
from xfer_rec.kernels.memo import Memo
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

    def scaled(self, by_feature: Tensor) -> "Design":
        found, rows, columns = copy.copy(self), self.rows, self.columns
        found.rows = rows.with_values(rows.values * by_feature.index_select(0, rows.pairs.columns))
        scales = by_feature.repeat_interleave(
            columns.pairs.row_lengths, output_size=len(columns.pairs)
        )
        found.columns = columns.with_values(columns.values * scales)
        found.squares = self.squares * by_feature[:, None].square()
        return found


@dataclass(frozen=True)
class MapFit(Quadratic):
    """weight · (|targets - X W|² + |W|²) / 2, as a form in W.

    ``gaps`` is X W - targets at the current W.
    """

    design: Design
    gaps: Tensor
    weight: Tensor | float = 1.0

    def product(self, x: Tensor) -> Tensor:
        return self._back(self.design.rows.times(x), x)

    def curvature(self, x: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
        if isinstance(self.weight, Tensor):
            return super().curvature(x)
        by_row = self.design.rows.times(x)
        squares = by_row.flatten() @ by_row.flatten() + x.flatten() @ x.flatten()
        return self.weight * squares, lambda: self._back(by_row, x)

    def pieces(self, x: Tensor) -> list[tuple[slice, Quadratic]]:
        weights = self.weight
        return [
            (
                run,
                MapFit(
                    self.design,
                    self.gaps[:, run],
                    weights[:, run] if isinstance(weights, Tensor) else weights,
                ),
            )
            for run in column_batches(len(x) + len(self.gaps), x.shape[1], x.device)
        ]

    def gradient(self, x: Tensor) -> Tensor:
        return self._back(self.gaps, x)

    def diagonal(self, x: Tensor) -> Tensor:
        return self.weight * (self.design.squares + 1)

    def noise(self, x: Tensor, seeds: Seeds) -> Tensor:
        return self._back(normal(self.gaps, *seeds, "rows"), normal(x, *seeds)) / self.weight**0.5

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
        self._expected = Memo()
        if learn:
            self.register_buffer("precision", torch.full((1, block.shape[1]), weight, device="cpu"))

    @cached_property
    def design(self) -> Design:
        """Trials mostly differ in the sources' weights alone, so they share the latest pattern."""
        used, known = self.sources.used, self.sources.counts > 0
        tables, kept = [source.features for source in used], self.sources.like.derived
        earlier, design = kept.get(
            key := ("design", self.sources.side, self.sources.ratings), (None, None)
        )
        if earlier != (identities := list(map(id, tables))):
            design = Design(stacked([replace(each, weight=1) for each in used], len(known)), known)
            kept[key] = identities, design
        weights = np.repeat(
            [1, *(each.weight for each in used)], [1, *(t.shape[1] for t in tables)]
        )
        return design.scaled(design.squares.new_tensor(weights))

    def expected(self) -> Tensor:
        """X · map. The block's step, the map's and the objective all ask for the same one."""
        return self._expected.of(self.map(), lambda: self.design.rows.times(self.map()))

    def strength(self) -> Tensor | float:
        return self.precision if self.learn else self.weight

    def forward(self) -> Tensor:
        tables = self._gaps(), self.map()
        if not self.learn:
            return self.weight / 2 * torch.stack([t.flatten() @ t.flatten() for t in tables]).sum()
        return (self.precision * sum(each.square().sum(0) for each in tables)).sum() / 2

    def quadratic(self, block: Block) -> list[Quadratic]:
        if block is self.block:
            return [Ridge(self.strength(), self.expected())]
        return [MapFit(self.design, self._gaps(), self.strength())]

    def reestimate(self) -> None:
        if self.learn:
            rows = torch.cat([self._gaps()[self.sources.counts > 0], self.map()])
            self.precision.copy_((len(rows) + 1) / (rows.square().sum(0) + _PRIOR_VARIANCE))

    def _gaps(self) -> Tensor:
        return self.expected() - self.block()
