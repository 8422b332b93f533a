"""One known user's plain list, as an online request asks for it, with the least overhead."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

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
_USER, _ITEM, _RANK, _SCORE = np.arange(len(_COLUMNS))[:, None]
_TEXT = pa.large_string()


class QuickLists:
    """For a server on the CPU."""

    def __init__(self, server: "Server") -> None:
        self.users, self.items = server.user_vectors.numpy(), server.item_vectors.numpy()[:-1]
        self.offsets, self.seen = server.seen.offsets.tolist(), server.seen.columns.numpy()
        others = np.setdiff1d(np.arange(len(self.items)), server.candidates, assume_unique=True)
        self.others, self.response = [others] if len(others) else [], server.response
        self.rows = dict(zip(server.users.text.tolist(), server.users.rows.tolist(), strict=True))
        self.user_ids, self.item_ids = _Labels(server.users), _Labels(server.items)

    def recommend(self, user: Any, k: int) -> pd.DataFrame | None:
        """None leaves the request to the general route."""
        if type(user) is list and len(user) == 1:
            (user,) = user
        if (
            not isinstance(user, (str, int, np.integer))
            or (row := self.rows.get(str(user))) is None
        ):
            return None
        seen = self.seen[self.offsets[row] : self.offsets[row + 1]]
        if (found := top_k_of_one(self.users[row], self.items, k, seen, *self.others)) is None:
            return None
        (best, scores), (index, ranks) = found, _places(k)
        if self.response:
            scores = self.response.rating(torch.from_numpy(scores)).numpy()
        blocks = [
            (self.user_ids.block([row] * k), _USER),
            (self.item_ids.block(best.tolist()), _ITEM),
            (ranks.copy(), _RANK),
            (scores[None], _SCORE),
        ]
        return create_dataframe_from_blocks(blocks, index.view(), _COLUMNS.view())


class _Labels:
    """Ids by row, as the blocks that a frame is made of."""

    def __init__(self, ids: Ids) -> None:
        typed = ids.at(ids.rows)
        self.dtype, self.is_text = typed.dtype, typed.dtype == "str"
        self.by_row = dict(zip(ids.rows.tolist(), typed.tolist(), strict=True))

    def block(self, rows: list[int]) -> object:
        labels = list(map(self.by_row.__getitem__, rows))
        if self.is_text:
            return pd.arrays.ArrowStringArray(
                pa.array(labels, _TEXT, from_pandas=False), dtype=self.dtype
            )
        return np.array([labels], self.dtype)


@lru_cache(maxsize=8)
def _places(k: int) -> tuple[pd.RangeIndex, np.ndarray]:
    return pd.RangeIndex(k), np.arange(1, k + 1)[None]
