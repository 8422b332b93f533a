"""A sparse pattern of (row, column) pairs, and the three products over it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.kernels.backends import compiled
from xfer_rec.kernels.dense import row_batches
from xfer_rec.kernels.processes import ALONE, Processes

_NARROW = 64  # on wider tables torch's sampled product is as quick as Numba's
_PAIR_COST = 32  # in numbers read: on narrower tables it is no quicker

with warnings.catch_warnings(action="ignore"):  # torch gives its notices on CSR tensors once
    torch.sparse_csr_tensor([0, 1], [0], [1.0], device="cpu")


@dataclass(frozen=True, eq=False)
class Pairs:
    """(row, column) pairs, sorted by row. Most patterns are also sorted by column, and distinct.

    A value per pair is a plain vector in this order, so one pattern serves many values.
    ``shares.Share`` is the same for a pattern whose rows are divided among processes.
    """

    offsets: Tensor
    columns: Tensor
    width: int

    @classmethod
    def from_sorted(cls, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Self:
        boundaries = torch.arange(shape[0] + 1, dtype=rows.dtype, device=rows.device)
        return cls(
            torch.searchsorted(rows.contiguous(), boundaries), columns.contiguous(), shape[1]
        )

    @classmethod
    def from_keys(cls, keys: Tensor, shape: tuple[int, int]) -> Self:
        """From ascending integers with the row in their high half and the column in the low."""
        return cls.from_sorted(keys >> 32, keys & 0xFFFFFFFF, shape)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        """The pattern of a SciPy CSR matrix in canonical order."""
        offsets, columns = torch.from_numpy(matrix.indptr), torch.from_numpy(matrix.indices)
        return cls(offsets.long(), columns.long(), matrix.shape[1])

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.width

    @property
    def device(self) -> torch.device:
        return self.columns.device

    @cached_property
    def row_lengths(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def column_lengths(self) -> Tensor:
        return self.processes.sum(torch.bincount(self.columns, minlength=self.width))

    @cached_property
    def filled_rows(self) -> Tensor:
        return self.row_lengths.nonzero()[:, 0]

    @cached_property
    def row_of_pair(self) -> Tensor:
        return torch.repeat_interleave(self.row_lengths, output_size=len(self))

    @cached_property
    def transposed(self) -> tuple["Pairs", Tensor]:
        """The pattern with rows and columns swapped, and its pairs' positions in this one."""
        columns, order = self.columns.int().sort(stable=True)
        return Pairs.from_sorted(
            columns, self.row_of_pair.index_select(0, order), self.shape[::-1]
        ), order

    @property
    def flipped(self) -> "Pairs":
        return self.transposed[0]

    def by_column(self, values: Tensor) -> Tensor:
        """Values in the order of ``flipped``."""
        return values.index_select(0, self.transposed[1])

    @property
    def processes(self) -> Processes:
        return ALONE

    @property
    def bounds(self) -> Sequence[int]:
        """The row at which each process's share begins, and the end."""
        return 0, self.shape[0]

    @property
    def pair_bounds(self) -> Sequence[int]:
        return 0, len(self)

    @property
    def span(self) -> slice:
        """The rows whose pairs this process holds."""
        return slice(*self.bounds[self.processes.rank : self.processes.rank + 2])

    @property
    def pair_span(self) -> slice:
        return slice(*self.pair_bounds[self.processes.rank : self.processes.rank + 2])

    @property
    def local(self) -> "Pairs":
        """The pattern of those rows alone."""
        return self

    @property
    def count(self) -> int:
        """The pairs of all processes."""
        return self.pair_bounds[-1]

    def total(self, values: Tensor) -> Tensor:
        """The sum over all pairs. Differentiable."""
        return self.processes.total(values.sum())

    def to(self, device: torch.device | str) -> "Pairs":
        return Pairs(self.offsets.to(device), self.columns.to(device), self.width)

    def take_rows(self, rows: Tensor) -> tuple["Pairs", Tensor]:
        """The pattern of these rows, in their given order, and its pairs' positions in this one."""
        lengths = self.row_lengths[rows]
        offsets = F.pad(lengths.cumsum(0), (1, 0))
        shifts = torch.repeat_interleave(self.offsets[rows] - offsets[:-1], lengths)
        positions = shifts + torch.arange(len(shifts), device=self.device)
        return Pairs(offsets, self.columns[positions], self.width), positions

    def gather_rows(self, rows: Tensor, values: Tensor) -> tuple["Pairs", Tensor]:
        """The pattern of these rows and its values, from whichever process holds them."""
        pairs, positions = self.take_rows(rows)
        return pairs, values[positions]

    def take_pairs(self, positions: Tensor) -> "Pairs":
        """The same shape with only the pairs at these ascending positions."""
        return Pairs(
            torch.searchsorted(positions, self.offsets), self.columns[positions], self.width
        )

    def dot(self, left: Tensor, right: Tensor) -> Tensor:
        """``left[i] · right[j]`` for each pair (i, j). Differentiable."""
        return _Dot.apply(self, left, right)

    def rows(self, weights: Tensor, right: Tensor) -> Tensor:
        """``Σ_j weights[i, j] · right[j]`` for each row i. Differentiable."""
        if torch.is_grad_enabled() and (weights.requires_grad or right.requires_grad):
            return _Sums.apply(self, weights, right, True)
        return self.processes.join(_rows(self.local, weights, right), self.bounds)

    def cols(self, weights: Tensor, left: Tensor) -> Tensor:
        """``Σ_i weights[i, j] · left[i]`` for each column j."""
        if torch.is_grad_enabled() and (weights.requires_grad or left.requires_grad):
            return _Sums.apply(self, weights, left, False)
        return self.flipped.rows(self.by_column(weights), left)

    def scored_rows(
        self, left: Tensor, right: Tensor, weights: Tensor, slopes: Tensor | None = None
    ) -> Tensor:
        """``rows(weights * dot(left, right) + slopes, right)``."""
        if kernel := compiled("scored_rows", right, self.work(right), wins=False):
            sums = kernel(self.local, left[self.span], right, weights, slopes)
            return self.processes.join(sums, self.bounds)
        pulls = self.dot(left, right).mul_(weights)
        return self.rows(pulls if slopes is None else pulls.add_(slopes), right)

    def work(self, table: Tensor) -> int:
        """How many numbers a product with this table reads."""
        return len(self) * table.shape[1]

    def row_sums(self, values: Tensor) -> Tensor:
        return self.rows(values, values.new_ones(self.width, 1))[:, 0]

    def col_sums(self, values: Tensor) -> Tensor:
        return self.cols(values, values.new_ones(self.shape[0], 1))[:, 0]


def gathered_dot(left: Tensor, right: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """``left[rows[n]] · right[columns[n]]`` for pairs in any order, a batch at a time."""
    products = left.new_empty(len(rows))
    for batch in row_batches(len(rows), left.shape[1], left.device):
        products[batch] = torch.linalg.vecdot(left[rows[batch]], right[columns[batch]])
    return products


def _rows(pairs: Pairs, weights: Tensor, right: Tensor) -> Tensor:
    if kernel := compiled("rows", right, pairs.work(right), wins=False):
        return kernel(pairs, weights, right)
    return F.embedding_bag(
        pairs.columns,
        right.contiguous(),
        pairs.offsets,
        mode="sum",
        per_sample_weights=weights.contiguous(),
        include_last_offset=True,
    )


class _Dot(torch.autograd.Function):
    """The gradients of ``dot`` are the other two products, so no pairs x factors tensor is kept."""

    @staticmethod
    def forward(ctx: Any, pairs: Pairs, left: Tensor, right: Tensor) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(left, right)
        pairs, left = pairs.local, left[pairs.span]
        work = max(pairs.work(left), _PAIR_COST * len(pairs))
        if kernel := compiled("dot", left, work, wins=left.shape[1] <= _NARROW):
            return kernel(pairs, left, right)
        # Torch's sampled product takes no more pairs than cells, which repeated pairs can be.
        if left.device.type not in ("cpu", "cuda") or not 0 < len(pairs) <= len(left) * len(right):
            return gathered_dot(left, right, pairs.row_of_pair, pairs.columns)
        pattern = torch.sparse_csr_tensor(
            pairs.offsets,
            pairs.columns,
            left.new_zeros(len(pairs)),
            pairs.shape,
            device=left.device,
            check_invariants=False,
        )
        torch.sparse.sampled_addmm(
            pattern, left.contiguous(), right.contiguous().T, beta=0.0, out=pattern
        )
        return pattern.values()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        (gradient,), (left, right) = gradients, ctx.saved_tensors
        _, needs_left, needs_right = ctx.needs_input_grad
        return (
            None,
            ctx.pairs.rows(gradient, right) if needs_left else None,
            ctx.pairs.cols(gradient, left) if needs_right else None,
        )


class _Sums(torch.autograd.Function):
    """``rows``, or else ``cols``. Each is the other's gradient in the table."""

    @staticmethod
    def forward(ctx: Any, pairs: Pairs, weights: Tensor, table: Tensor, by_row: bool) -> Tensor:
        ctx.pairs, ctx.by_row = pairs, by_row
        ctx.save_for_backward(weights, table)
        return pairs.rows(weights, table) if by_row else pairs.cols(weights, table)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor | None, Tensor | None, None]:
        (gradient,), (weights, table), pairs = gradients, ctx.saved_tensors, ctx.pairs
        _, needs_weights, needs_table, _ = ctx.needs_input_grad
        sides = (gradient, table) if ctx.by_row else (table, gradient)
        other_sums = pairs.cols if ctx.by_row else pairs.rows
        return (
            None,
            pairs.dot(*sides) if needs_weights else None,
            other_sums(weights, gradient) if needs_table else None,
            None,
        )
