"""Solvers: one step on one block, with all else held still."""

from xfer_rec.solvers.assignment import Assignment
from xfer_rec.solvers.base import Solver
from xfer_rec.solvers.gradient import Gradient
from xfer_rec.solvers.least_squares import LeastSquares, Sample
from xfer_rec.solvers.proportions import Proportions

__all__ = ["Assignment", "Gradient", "LeastSquares", "Proportions", "Sample", "Solver"]
