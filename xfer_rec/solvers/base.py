"""What every solver has in common."""

from torch import nn

from xfer_rec.objective import Block, Objective


class Solver(nn.Module):
    """One entry of a recipe's plan. Its buffers go into checkpoints."""

    def __init__(self, solve: Block) -> None:
        super().__init__()
        self.block = solve

    def suits(self, objective: Objective) -> bool:
        """Whether this method can solve its block. If not, the gradient solver takes its place."""
        return True

    def step(self, objective: Objective, epoch: int) -> None:
        """Lower the objective by changing the block in place."""
        raise NotImplementedError
