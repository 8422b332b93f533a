"""What users said of items: tags or the words of reviews, pair by pair."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from xfer_rec.data.feedback import among, pair_keys
from xfer_rec.data.reading import Side
from xfer_rec.data.text import canonical, selection

KINDS = ("tags", "reviews")


@dataclass(frozen=True, eq=False)
class Remarks:
    """``counts`` is pairs x words, and ``keys`` has the distinct pairs, ascending."""

    keys: np.ndarray
    counts: sparse.csr_array
    words: pd.Index

    @classmethod
    def of(
        cls, users: np.ndarray, items: np.ndarray, counts: sparse.csr_array, words: pd.Index
    ) -> Self:
        """A pair's rows add up."""
        keys, places = np.unique(pair_keys(users, items), return_inverse=True)
        return cls(keys, canonical(selection(places, len(keys)).T @ counts), words)

    def rows(self, side: Side) -> np.ndarray:
        return self.keys >> 32 if side == "users" else self.keys & 0xFFFFFFFF

    def totals(self, side: Side, size: int) -> sparse.csr_array:
        """Users or items x words."""
        return canonical(selection(self.rows(side), size).T @ self.counts)

    def without(self, keys: np.ndarray) -> Self:
        return self.where(~among(self.keys, np.sort(keys)))

    def where(self, kept: np.ndarray) -> Self:
        return replace(self, keys=self.keys[kept], counts=self.counts[kept])


def kind_of(name: str) -> str:
    """The input that ``user_tags``, ``item_reviews`` and the like come from."""
    kind = name.partition("_")[2]
    return kind if kind in KINDS and name.startswith(("user_", "item_")) else name
