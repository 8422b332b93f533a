"""Constraints: the sets that factors must stay in."""

import torch
from torch import Tensor, nn

from xfer_rec.errors import InputError
from xfer_rec.objective.blocks import Block
from xfer_rec.parts import register


class Constraint(nn.Module):
    """``forward`` takes values for the block, and returns the nearest that are allowed."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block


@register("simplex")
class Simplex(Constraint):
    """Each row is non-negative and sums to 1."""

    def forward(self, values: Tensor) -> Tensor:
        sizes = torch.arange(1, values.shape[1] + 1, device=values.device)
        excess = values.sort(descending=True).values.cumsum(1) - 1
        return (values - (excess / sizes).amax(1, keepdim=True)).relu()


@register("non_negative")
class NonNegative(Constraint):
    def forward(self, values: Tensor) -> Tensor:
        return values.relu()


@register("one_hot")
class OneHot(Constraint):
    """Each row belongs to one cluster."""

    def forward(self, values: Tensor) -> Tensor:
        return torch.zeros_like(values).scatter_(1, values.argmax(1, keepdim=True), 1.0)


@register("orthonormal")
class Orthonormal(Constraint):
    """X'X = rows · I, so that the entries are near 1 in size whatever the number of rows."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        if block.shape[0] < block.shape[1]:
            rows, width = block.shape
            raise InputError(
                f"{rows} users or items cannot have {width} orthogonal factors. "
                f"Set factors={rows} or less."
            )

    def forward(self, values: Tensor) -> Tensor:
        """The polar factor, which unlike QR flips no column."""
        left, _, right = torch.linalg.svd(values, full_matrices=False)
        return left @ right * len(values) ** 0.5
