"""Solvers: one step on one block, with all else held still."""

from xfer_rec.solvers.base import Solver
from xfer_rec.solvers.gradient import Gradient
from xfer_rec.solvers.least_squares import LeastSquares
from xfer_rec.solvers.proportions import Proportions

__all__ = ["Gradient", "LeastSquares", "Proportions", "Solver"]
