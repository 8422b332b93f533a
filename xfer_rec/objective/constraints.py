"""Constraints: the sets that factors must stay in."""

import torch
from torch import Tensor, nn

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
