"""Which code runs a kernel: plain torch, which defines it, Numba on a CPU, or Triton on a GPU."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from xfer_rec.errors import InputError

LANES = 8  # the Numba kernels copy a table whose width is no multiple of this

_PACKAGES = {"numba": "xfer_rec.kernels.cpu", "triton": "xfer_rec.kernels.cuda"}
# Less work than this, in numbers read, does not repay loading Numba.
_WORTH_COMPILING = 2**23
_WIDEST_IN_REGISTERS = 4096
_inherited_threads = False


def chosen() -> str:
    choice = os.environ.get("XFER_REC_KERNELS") or "auto"
    if choice not in ("auto", "torch", *_PACKAGES):
        raise InputError(f"XFER_REC_KERNELS is {choice!r}. Choose auto, torch, numba or triton.")
    return choice


def compiled(kernel: str, table: Tensor, work: int, wins: bool = True) -> Any:
    """The compiled kernel of this name for ``table``'s device, or None if torch should do the work.

    By default a CPU gets Numba on enough ``work`` of a kind on which it ``wins``. A GPU gets torch,
    since the Triton kernels have not passed ``scripts/gpu_check`` on one.
    """
    choice, on_cpu = chosen(), table.device.type == "cpu"
    if choice == "auto" and work >= _WORTH_COMPILING and wins:
        choice = "numba"
    usable = {
        "numba": on_cpu and not _inherited_threads,
        "triton": (table.is_cuda or os.environ.get("TRITON_INTERPRET") == "1")
        and table.shape[1] <= _WIDEST_IN_REGISTERS,
    }
    if not (usable.get(choice) and work and table.dtype == torch.float32):
        return None
    if choice == "triton" and not find_spec("triton"):
        raise InputError("XFER_REC_KERNELS=triton needs Triton: pip install triton.")
    return getattr(import_module(_PACKAGES[choice]), kernel, None)


def in_whole_lanes(width: int) -> int:
    return -(-width // LANES) * LANES


def _after_fork() -> None:
    """Numba ends a forked child that uses its parent's OpenMP threads."""
    global _inherited_threads
    _inherited_threads = "numba" in sys.modules


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
