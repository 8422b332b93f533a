"""The parts of an objective: blocks of factors, rules, terms and constraints."""

from xfer_rec.objective.blocks import Block, Table
from xfer_rec.objective.constraints import Constraint, Simplex
from xfer_rec.objective.losses import Loss, OneClass, WordLikelihood
from xfer_rec.objective.objective import Objective
from xfer_rec.objective.quadratic import Products, Quadratic, Ridge
from xfer_rec.objective.regularisers import Anchor
from xfer_rec.objective.rules import Dot, Rule
from xfer_rec.objective.term import Term

__all__ = [
    "Anchor",
    "Block",
    "Constraint",
    "Dot",
    "Loss",
    "Objective",
    "OneClass",
    "Products",
    "Quadratic",
    "Ridge",
    "Rule",
    "Simplex",
    "Table",
    "Term",
    "WordLikelihood",
]
