"""The sparse and dense products and top-k: the only code that knows one device from another."""

from xfer_rec.kernels.dense import column_batches, gram, inner_products, row_batches
from xfer_rec.kernels.devices import choose_device
from xfer_rec.kernels.noise import normal, scramble, signs, uniform
from xfer_rec.kernels.ranking import largest, top_k, top_k_of_one
from xfer_rec.kernels.sparse import Pairs, gathered_dot

__all__ = [
    "Pairs",
    "choose_device",
    "column_batches",
    "gathered_dot",
    "gram",
    "inner_products",
    "largest",
    "normal",
    "row_batches",
    "scramble",
    "signs",
    "top_k",
    "top_k_of_one",
    "uniform",
]
