"""What every knowledge part has in common."""

from collections.abc import Mapping

from torch import Tensor, nn

from xfer_rec.knowledge.cache import Snapshots


class Knowledge(nn.Module):
    """A frozen table with a row per user or item, fitted before the factors.

    A subclass sets ``shape`` when it is built, returns its tensors from ``fit`` and reads them
    back as attributes in ``forward``.
    """

    shape: tuple[int, int]
    name = ""  # its key in the recipe

    def identity(self) -> tuple[object, ...] | None:
        """The settings and tensors that decide the result, for the cache. None is never cached."""
        return None

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        raise NotImplementedError

    def adopt(self, state: Mapping[str, Tensor]) -> None:
        """Take on tensors from ``fit``, the cache or a checkpoint."""
        for name, tensor in state.items():
            self.register_buffer(name, tensor)
