"""A ``Dataset`` as tensors, under the names that recipes use."""

from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import TARGET
from xfer_rec.kernels import Pairs


class Relation:
    """A sparse matrix of counts."""

    def __init__(self, pairs: Pairs, counts: Tensor) -> None:
        self.pairs, self.counts = pairs, counts

    @classmethod
    def from_scipy(cls, matrix: sparse.csr_array, device: torch.device) -> Self:
        counts = torch.tensor(matrix.data, dtype=torch.float32, device=device)
        return cls(Pairs.from_scipy(matrix).to(device), counts)


class Feedback(Relation):
    """One domain's positives, users x items, with the number of events behind each."""


class WordCounts(Relation):
    """Documents x words. In a recipe the documents are the items of all domains."""


def input_name(domain: str) -> str:
    return "interactions" if domain == TARGET else f"domains.{domain}"


def inputs_of(data: Dataset, device: torch.device) -> dict[str, Relation]:
    """``interactions``, ``item_text`` and ``domains.NAME``, as far as the data has them."""
    inputs: dict[str, Relation] = {}
    for name, domain in data.domains.items():
        positives = domain.positives()
        counts = torch.tensor(positives["count"].to_numpy(), device=device)
        inputs[input_name(name)] = Feedback(pairs_of(positives, data.shape, device), counts)
    if data.corpus is not None:
        inputs["item_text"] = WordCounts.from_scipy(data.corpus.counts, device)
    return inputs


def pairs_of(feedback: pd.DataFrame, shape: tuple[int, int], device: torch.device) -> Pairs:
    """The pattern of settled feedback."""
    users, items = (
        torch.tensor(feedback[side].to_numpy(np.int64), device=device) for side in ("user", "item")
    )
    return Pairs.from_sorted(users, items, shape)
