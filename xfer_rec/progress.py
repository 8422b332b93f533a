"""Progress bars."""

import os
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(steps: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A bar on a terminal, once the work has taken half a second. ``TQDM_DISABLE=1`` hides it."""
    disable = True if os.environ.get("TQDM_DISABLE") else None
    return tqdm(steps, desc=description, disable=disable, delay=0.5, leave=False, **options)
