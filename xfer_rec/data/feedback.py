"""Rows of feedback, and the rule that settles their duplicates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from xfer_rec.data.ids import IdColumn, Ids
from xfer_rec.data.tables import Source, Table, joined_ids, read_tables
from xfer_rec.errors import InputError


@dataclass(frozen=True)
class FeedbackRows:
    """Feedback as it was read: ids as text, and duplicates still in."""

    tables: list[Table]
    users: IdColumn
    items: IdColumn

    @classmethod
    def read(cls, source: Source, role: str, encoding: str) -> Self:
        tables = read_tables(source, role, ("user_id", "item_id"), encoding)
        if not any(len(table.frame) for table in tables):
            raise InputError(f"{tables[0].name} has no rows.")
        return cls(tables, joined_ids(tables, "user_id"), joined_ids(tables, "item_id"))

    @property
    def name(self) -> str:
        return ", ".join(table.name for table in self.tables)

    def settle(self, users: Ids, items: Ids) -> pd.DataFrame:
        """One row a pair, sorted: ``user`` and ``item`` rows, ``count`` and perhaps ``rating``.

        Of a pair's ratings the latest stands: by timestamp, or else the last row. Events add up.
        """
        user, item = users.rows_of(self.users), items.rows_of(self.items)
        keys = pair_keys(user, item)
        order = np.argsort(keys, kind="stable")
        is_last = np.diff(keys[order], append=-1) != 0
        columns = {"user": user, "item": item, "count": np.ones(len(keys), np.float32)}
        if self._all_have("rating"):
            columns["rating"] = np.concatenate([table.numbers("rating") for table in self.tables])
            disputed = np.diff(columns["rating"][order])[~is_last[:-1]].any()
            if disputed and self._all_have("timestamp"):
                times = np.concatenate([table.times("timestamp") for table in self.tables])
                order = np.lexsort((times, keys))
        settled = {name: values[order[is_last]] for name, values in columns.items()}
        if "rating" not in settled:
            totals = np.concatenate([_events(table) for table in self.tables])[order].cumsum()
            settled["count"] = np.diff(totals[is_last], prepend=0).astype(np.float32)
        return pd.DataFrame(settled)

    def _all_have(self, column: str) -> bool:
        lacking = [table.name for table in self.tables if column not in table.frame]
        if 0 < len(lacking) < len(self.tables):
            raise InputError(f"{lacking[0]} has no {column} column, but the files beside it do.")
        return not lacking


def pair_keys(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One integer per pair that sorts by user and then by item."""
    return (np.asarray(users, np.int64) << 32) | np.asarray(items, np.int64)


def _events(table: Table) -> np.ndarray:
    if "count" not in table.frame:
        return np.ones(len(table.frame))
    counts = table.numbers("count")
    if (faulty := (counts <= 0) | (counts > 1e9)).any():
        table.refuse("count", faulty, "a count above 0 and up to a billion")
    return counts
