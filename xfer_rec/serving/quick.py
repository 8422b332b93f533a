"""One known user's plain list, as an online request asks for it, with the least overhead."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pandas.api.internals import create_dataframe_from_blocks

from xfer_rec.data.ids import Ids
from xfer_rec.kernels import top_k_of_one

if TYPE_CHECKING:
    from xfer_rec.serving.server import Server

_COLUMNS = pd.Index(["user_id", "item_id", "rank", "score"])
_PLACES = np.arange(len(_COLUMNS))[:, None]


class QuickLists:
    """For a server on the CPU."""

    def __init__(self, server: "Server") -> None:
        self.users, self.items = server.user_vectors.numpy(), server.item_vectors.numpy()
        self.offsets, self.seen = server.seen.offsets.numpy(), server.seen.columns.numpy()
        self.others = np.setdiff1d(
            np.arange(len(self.items)), server.candidates, assume_unique=True
        )
        self.user_ids, self.item_ids, self.response = (
            _Labels(server.users),
            _Labels(server.items),
            server.response,
        )

    def recommend(self, row: int, k: int) -> pd.DataFrame | None:
        seen = self.seen[self.offsets[row] : self.offsets[row + 1]]
        if (found := top_k_of_one(self.users[row], self.items, k, seen, self.others)) is None:
            return None
        best, scores = found
        if self.response:
            scores = self.response.rating(torch.from_numpy(scores)).numpy()
        blocks = (
            self.user_ids.block(np.full(k, row)),
            self.item_ids.block(best),
            np.arange(1, k + 1)[None],
            scores[None],
        )
        return create_dataframe_from_blocks(
            list(zip(blocks, _PLACES, strict=True)), pd.RangeIndex(k), _COLUMNS.view()
        )


class _Labels:
    """Ids by row, as the blocks that a frame is made of."""

    def __init__(self, ids: Ids) -> None:
        typed = ids.at(ids.rows)
        self.dtype, self.is_text = typed.dtype, typed.dtype == "str"
        self.by_row = np.empty(ids.rows[-1] + 1, object if self.is_text else typed.dtype)
        self.by_row[ids.rows] = typed.to_numpy()

    def block(self, rows: np.ndarray) -> object:
        if not self.is_text:
            return self.by_row[rows][None]
        return pd.arrays.ArrowStringArray(
            pa.array(self.by_row[rows], pa.large_string()), dtype=self.dtype
        )
