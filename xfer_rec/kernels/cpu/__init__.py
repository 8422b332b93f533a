"""Numba kernels. Each takes and gives what the torch function of its name does."""

from xfer_rec.kernels.cpu.products import dot, solve_rows
from xfer_rec.kernels.cpu.ranking import largest
from xfer_rec.kernels.cpu.topics import renew_documents

__all__ = ["dot", "largest", "renew_documents", "solve_rows"]
