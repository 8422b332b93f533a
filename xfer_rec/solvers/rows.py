"""The fast route for a block whose rows are small systems of their own.

Each process solves the rows whose pairs it holds, and then all exchange them.
"""

from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.kernels import Pairs, inner_products, row_batches
from xfer_rec.kernels.backends import in_whole_lanes
from xfer_rec.kernels.conjugate import RowSystems, solve_rows
from xfer_rec.objective import Products, Ridge

_TABLES_IN_FLIGHT = 4


class _Loss(NamedTuple):
    """Several forms as one, on this process's rows. ``RowSystems`` explains the fields."""

    own: Tensor
    others: Tensor
    weights: Tensor
    slopes: Tensor


class _Batch(NamedTuple):
    rows: Tensor
    pairs: Pairs
    positions: Tensor | slice


class RowSolver:
    """It serves a block for as long as its forms have these ``patterns``."""

    def __init__(self, forms: list[Products], block: Tensor) -> None:
        self.patterns, self.width = [form.pairs for form in forms], block.shape[1]
        self.span, self.stacked = forms[0].pairs.span, not _score_alike(forms)
        self.pairs, self.order = _side_by_side([each.local for each in self.patterns], self.stacked)

    def serves(self, forms: list[Products]) -> bool:
        same = self.patterns == [form.pairs for form in forms]
        return same and self.stacked != _score_alike(forms)

    def change(
        self,
        block: Tensor,
        forms: list[Products],
        ridges: list[Ridge],
        push: Tensor | None,
        steps: int,
    ) -> Tensor:
        """For forms without a Gram matrix. ``push`` adds to the gradient."""
        ridge, gradient = (
            torch.zeros_like(block[:1]),
            torch.zeros_like(block) if push is None else push,
        )
        for form in ridges:
            ridge, gradient = ridge + form.weight, gradient + form.gradient(block)
        ridge = ridge if len(ridge) < len(block) else ridge[self.span]
        loss = self._loss(block, forms)
        diagonal = self.pairs.rows(loss.weights, loss.others[:, : self.width].square()).add_(ridge)
        scale = torch.where(diagonal > 1e-20, 1 / diagonal, 1.0)
        tables = (
            F.pad(table, (0, in_whole_lanes(loss.own.shape[1]) - table.shape[1]))
            for table in (loss.own, loss.others, -gradient[self.span], ridge, scale)
        )
        own, others, *dense = tables
        system = RowSystems(self.pairs, own, others, loss.weights, loss.slopes, *dense)
        pattern = self.patterns[0]
        return pattern.processes.join(solve_rows(system, steps)[:, : self.width], pattern.bounds)

    def solve_whitened(
        self,
        block: Tensor,
        forms: list[Products],
        ridge: float,
        centre: Tensor | None,
        steps: int,
        stretch: float,
    ) -> None:
        """In coordinates where the Gram and ridge terms are the identity, few steps are needed."""
        own, loss = block[self.span], self._loss(block, forms)
        centre = None if centre is None else centre[self.span]
        spare = (0, 0, 0, in_whole_lanes(self.width) - self.width)
        for members, batches in self._groups:
            if not members:
                for rows, _, _ in batches:
                    own[rows] = 0.0 if centre is None else centre[rows]
                continue
            grams = [gram for index in members if (gram := forms[index].gram) is not None]
            factor, inverse = _whitening(torch.stack(grams).sum(0), ridge)
            forth, inverse = F.pad(factor.T, spare), F.pad(inverse, spare)
            others = inner_products(loss.others, inverse)
            for rows, pairs, at in batches:
                x = own.index_select(0, rows)
                whitened = inner_products(x, forth)
                if centre is None:
                    residual = -whitened
                else:
                    residual = inner_products(centre.index_select(0, rows), ridge * inverse)
                    residual -= whitened
                scored = torch.zeros_like(whitened) if self.stacked else whitened
                system = RowSystems(
                    pairs, scored, others, loss.weights[at], loss.slopes[at], residual
                )
                change = inner_products(solve_rows(system, steps), stretch * inverse.T)
                own.index_copy_(0, rows, x.add_(change))
        self.patterns[0].processes.complete(block, self.patterns[0].bounds)

    def _loss(self, block: Tensor, forms: list[Products]) -> _Loss:
        def merged(values: list[Tensor]) -> Tensor:
            return values[0] if self.order is None else torch.cat(values)[self.order]

        weights = merged([form.weights for form in forms])
        if not self.stacked and forms[0].scoring:
            own, others = forms[0].scoring
            return _Loss(own[self.span], others, weights, merged([form.slopes for form in forms]))
        others = torch.cat([form.others for form in forms])
        slopes = merged([form.current_slopes() for form in forms])
        return _Loss(block.new_zeros(()).expand_as(block[self.span]), others, weights, slopes)

    @cached_property
    def _groups(self) -> list[tuple[list[int], list[_Batch]]]:
        """The rows that have pairs in just the same forms share one Gram matrix."""
        groups = [(list[int](), torch.arange(self.pairs.shape[0], device=self.pairs.device))]
        for index, pairs in enumerate(self.patterns):
            halves = []
            for members, rows in groups:
                filled = pairs.local.row_lengths[rows] > 0
                halves += [([*members, index], rows[filled]), (members, rows[~filled])]
            groups = [(members, rows) for members, rows in halves if len(rows)]
        width, device = _TABLES_IN_FLIGHT * self.width, self.pairs.device
        return [
            (members, [self._batch(rows[part]) for part in row_batches(len(rows), width, device)])
            for members, rows in groups
        ]

    def _batch(self, rows: Tensor) -> _Batch:
        pairs, positions = self.pairs.take_rows(rows)
        run = slice(int(self.pairs.offsets[rows[0]]), int(self.pairs.offsets[rows[-1] + 1]))
        if run.stop - run.start > len(pairs):
            return _Batch(rows, pairs, positions)
        return _Batch(rows, Pairs(pairs.offsets, self.pairs.columns[run], pairs.width), run)


def _score_alike(forms: list[Products]) -> bool:
    """Whether the same two tables give all their scores."""
    tables = {form.scoring and tuple(map(id, form.scoring)) for form in forms}
    return len(tables) == 1 and None not in tables


def _side_by_side(patterns: list[Pairs], stacked: bool) -> tuple[Pairs, Tensor | None]:
    """One pattern with each row's pairs from all, and their places in the joined values.

    If ``stacked``, each pattern's columns follow the previous one's.
    """
    if len(patterns) == 1:
        return patterns[0], None
    starts = [0, *accumulate(each.width * stacked for each in patterns)]
    columns = torch.cat(
        [each.columns + start for each, start in zip(patterns, starts, strict=False)]
    )
    rows, order = torch.cat([each.row_of_pair for each in patterns]).sort(stable=True)
    shape = patterns[0].shape[0], starts[-1] or patterns[0].width
    return Pairs.from_sorted(rows, columns[order], shape), order


def _whitening(gram: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """L and its inverse, where L L' = gram + ridge · I. A ridge lost in rounding is raised."""
    identity = torch.eye(len(gram), dtype=torch.float64, device=gram.device)
    floor = 2 * torch.finfo(gram.dtype).eps * gram.trace()
    # The plain Cholesky would make a GPU wait for its check. A failure shows in the objective.
    factor, failed = torch.linalg.cholesky_ex(gram + floor.clamp_min(max(ridge, 1e-12)) * identity)
    factor = factor.masked_fill(failed > 0, torch.nan)
    inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
    return factor.to(gram.dtype), inverse.to(gram.dtype)
