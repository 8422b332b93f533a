"""Fitted knowledge on disk, found again by the content and settings that made it."""

import hashlib
import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from xfer_rec import __version__
from xfer_rec.storage import Interval, replacing

if TYPE_CHECKING:
    from xfer_rec.knowledge.base import Knowledge

log = logging.getLogger(__name__)


class Snapshots:
    """Where a long fit leaves its progress. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None, seconds: float = math.inf) -> None:
        self.path, self.interval = path, Interval(seconds)

    def load(self, device: torch.device) -> dict[str, Any] | None:
        return _read(self.path, device) if self.path else None

    def save_if_due(self, state: dict[str, Any]) -> None:
        if self.path and self.interval.has_passed():
            _write(self.path, state)


class KnowledgeCache:
    """Fitted knowledge in memory, and in ``folder`` with snapshots of the fits under way."""

    def __init__(self, folder: Path | None = None, snapshot_seconds: float = math.inf) -> None:
        self.folder, self.snapshot_seconds = folder, snapshot_seconds
        self._held: dict[str, dict[str, Tensor]] = {}

    def fetch(self, knowledge: "Knowledge", seed: int, device: torch.device) -> dict[str, Tensor]:
        """The knowledge's tensors, from memory, the folder or else a fit."""
        if (identity := knowledge.identity()) is None:
            return knowledge.fit(seed, Snapshots())
        if (key := _digest((type(knowledge).__name__, seed, *identity))) not in self._held:
            self._held[key] = self._stored(knowledge, seed, device, key)
        return self._held[key]

    def _stored(
        self, knowledge: "Knowledge", seed: int, device: torch.device, key: str
    ) -> dict[str, Tensor]:
        if self.folder is None:
            return knowledge.fit(seed, Snapshots())
        if (state := _read(entry := self.folder / f"{key}.pt", device)) is not None:
            log.info("Reusing fitted knowledge from %s", self.folder)
            return state
        unfinished = entry.with_suffix(".unfinished")
        state = knowledge.fit(seed, Snapshots(unfinished, self.snapshot_seconds))
        _write(entry, state)
        unfinished.unlink(missing_ok=True)
        return state


def _digest(identity: tuple[object, ...]) -> str:
    digest = hashlib.sha256(__version__.encode())
    for value in identity:
        if isinstance(value, Tensor):
            digest.update(repr(value.shape).encode())
            digest.update(value.contiguous().numpy(force=True).data)
        else:
            digest.update(repr(value).encode())
    return digest.hexdigest()[:32]


def _read(path: Path, device: torch.device) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        return torch.load(path, map_location=device, weights_only=True)
    except Exception:  # torch raises many types for a damaged file
        log.warning("%s is damaged, so it is fitted again.", path)
        return None


def _write(path: Path, state: dict[str, Any]) -> None:
    with replacing(path) as file:
        torch.save(state, file)
