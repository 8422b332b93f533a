"""Keeping the last result that was computed from a block, until the block changes."""

from collections.abc import Callable

from torch import Tensor


class Memo:
    """Torch counts the in-place changes of a tensor and its views, which makes the test free."""

    def __init__(self) -> None:
        self._source: Tensor | None = None
        self._version = -1

    def of(self, source: Tensor, compute: Callable[[], Tensor]) -> Tensor:
        """The result is shared, so it must not be changed."""
        if source.requires_grad or source.is_inference():
            return compute()
        if source is not self._source or source._version != self._version:
            self._result, self._source, self._version = compute(), source, source._version
        return self._result
