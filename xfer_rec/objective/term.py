"""What every loss and regulariser has in common."""

from torch import Tensor, nn

from xfer_rec.objective.blocks import Block
from xfer_rec.objective.quadratic import Quadratic


class Term(nn.Module):
    """One summand of the objective. ``forward`` takes nothing and returns a sum, not a mean.

    That alone can be trained, by gradients. The other methods open faster solvers to it.
    """

    def __init_subclass__(cls) -> None:
        # A parent's solver forms describe the parent's ``forward``, not this one.
        for name in ("quadratic", "pseudo_counts"):
            if "forward" in vars(cls) and name not in vars(cls):
                setattr(cls, name, getattr(Term, name))

    def quadratic(self, block: Block) -> list[Quadratic] | None:
        """Forms that add up to this term as a function of ``block``, or None if there are none."""
        return None

    def pseudo_counts(self, block: Block) -> Tensor | None:
        """The n for which -Σ n·log(block) is this term's EM bound, or None if it has none."""
        return None

    def reestimate(self) -> None:
        """Called after each epoch, for a term that learns its own weights."""
