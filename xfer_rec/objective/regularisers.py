"""Regularisers: how knowledge pulls on the factors."""

import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.errors import SettingError
from xfer_rec.objective.blocks import Block, Table, require_shape
from xfer_rec.objective.quadratic import Quadratic, Ridge
from xfer_rec.objective.term import Term
from xfer_rec.parts import register
from xfer_rec.settings import Weight


@register("anchor")
class Anchor(Term):
    """weight · |block - to|² / 2. ``to`` is knowledge, another block, or by default zero."""

    def __init__(self, block: Block, weight: Weight, to: Table | None = None) -> None:
        super().__init__()
        if to is block:
            raise SettingError("to", "a block cannot be anchored to itself.")
        if to is not None:
            require_shape("to", to, block.shape)
        self.block, self.weight, self.centre = block, weight, to

    def forward(self) -> Tensor:
        if self.centre is None:
            return self.weight / 2 * torch.linalg.vector_norm(self.block(), dim=1).square().sum()
        return self.weight / 2 * F.mse_loss(self.block(), self.centre(), reduction="sum")

    def quadratic(self, block: Block) -> list[Quadratic]:
        other = self.centre if block is self.block else self.block
        return [Ridge(self.weight, None if other is None else other())]
