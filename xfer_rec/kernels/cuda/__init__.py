"""Triton kernels. Each takes and gives what the torch function of its name does.

They are tested in Triton's interpreter and compiled for sm_90, but have never run on a GPU. They
are used only under ``XFER_REC_KERNELS=triton``.
"""

from xfer_rec.kernels.cuda.products import dot, rows, scored_rows
from xfer_rec.kernels.cuda.solving import solve_rows
from xfer_rec.kernels.cuda.topics import route

__all__ = ["dot", "route", "rows", "scored_rows", "solve_rows"]
