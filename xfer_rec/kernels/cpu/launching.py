"""Compiling kernels, and running them on torch's tensors with torch's number of threads."""

import logging
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import torch
import torch.nn.functional as F
from numba.core import event
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController
from torch import Tensor

from xfer_rec.kernels.backends import LANES, in_whole_lanes

log = logging.getLogger(__name__)

_ROW_COST = 4  # in pairs
_one_at_a_time = threading.Lock()  # without OpenMP, Numba's threads serve one caller

# Counting references to the arrays would cost as much as the arithmetic.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "_nrt": False}
jitted: Any = register_jitable(**_OPTIONS, no_cfunc_wrapper=True)
inlined: Any = register_jitable(**_OPTIONS, no_cfunc_wrapper=True, forceinline=True)


class _Notice(event.Listener):
    def on_start(self, _: Any) -> None:
        _say_compiling()

    def on_end(self, _: Any) -> None:
        pass


@cache
def _say_compiling() -> None:
    log.info("Compiling kernels for this machine. Later runs reuse them.")


def launch(kernel: Callable[..., None], *arguments: Any, parts: int | None = None) -> None:
    """Call ``kernel(part, parts, *arguments)`` on each thread, with tensors as arrays."""
    wanted = torch.get_num_threads()
    arrays = tuple(
        each.detach().contiguous().numpy() if isinstance(each, Tensor) else each
        for each in arguments
    )
    with _one_at_a_time:
        _start_threads()
        numba.set_num_threads(threads := min(wanted, numba.config.NUMBA_NUM_THREADS))
        with event.install_listener("numba:compile", _Notice()):
            _in_parallel(kernel)(parts or threads, arrays)


def scratch(like: Tensor, vectors: int, width: int) -> Tensor:
    """Zeros for each thread, with a spare vector that keeps two threads out of one cache line."""
    return like.new_zeros(torch.get_num_threads(), vectors + 1 + 4 * LANES // width, width)


def padded(table: Tensor) -> Tensor:
    spare = in_whole_lanes(table.shape[1]) - table.shape[1]
    return F.pad(table.detach(), (0, spare)) if spare else table.contiguous()


@jitted
def first_row(offsets: Any, part: int, parts: int) -> int:
    """Where a part begins, if the rows are cut into ``parts`` of equal work."""
    low, high = 0, len(offsets) - 1
    due = (offsets[high] + _ROW_COST * high) * part // parts
    while low < high:
        middle = (low + high) // 2
        if offsets[middle] + _ROW_COST * middle < due:
            low = middle + 1
        else:
            high = middle
    return low


@cache
def _start_threads() -> None:
    """Numba's start resets OpenMP's threads and allows nesting, which can halve torch's speed."""
    runtimes = ThreadpoolController().select(prefix="libgomp").lib_controllers
    levels = [each.dynlib.omp_get_max_active_levels() for each in runtimes]
    threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(threads)
    for each, level in zip(runtimes, levels, strict=True):
        each.dynlib.omp_set_max_active_levels(level)


@cache
def _in_parallel(kernel: Callable[..., None]) -> Callable[..., None]:
    def run(parts: int, arguments: tuple[Any, ...]) -> None:
        for part in numba.prange(parts):
            kernel(numba.intp(part), parts, *arguments)

    # Numba's cache watches this file alone, so the name stands for the others.
    sources = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
    run.__qualname__ = f"{kernel.__name__}_{zlib.crc32(sources):08x}"
    parallel: Any = numba.njit(parallel=True, nogil=True, no_cfunc_wrapper=True)(run)
    with suppress(RuntimeError):  # no folder can be written
        parallel.enable_caching()
    return parallel
