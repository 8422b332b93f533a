"""Rows of feedback, and the rule that settles their duplicates."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from xfer_rec.data.ids import IdColumn, Ids
from xfer_rec.data.tables import SPELLINGS, Source, Table, joined_ids, read_tables
from xfer_rec.errors import InputError, SettingError, suggest

log = logging.getLogger(__name__)

CONTEXT = "context:"
MAX_CONTEXT_VALUES = 100
_FEW_ROWS = 5  # below this, a pattern in a column may be chance


@dataclass(frozen=True, eq=False)
class Domain:
    """One kind of settled feedback, with the users and items that it can serve.

    ``feedback`` is sorted by user and item. It has ``user`` and ``item`` rows, ``count``, and where
    the files do ``rating``, ``time`` and a column for each context.
    """

    users: Ids
    items: Ids
    feedback: pd.DataFrame
    duplicates: int
    threshold: float | None
    candidates: np.ndarray
    shared: tuple[str, ...] = ("users", "items")
    time_problem: str | None = None

    def positives(self) -> pd.DataFrame:
        """A row for each pair that reaches the threshold in some context."""
        rows = self.feedback
        if self.threshold is not None and "rating" in rows:
            rows = rows[rows["rating"] >= self.threshold]
        if self.context.columns.empty:
            return rows
        return rows.groupby(["user", "item"], as_index=False)["count"].sum()

    @property
    def context(self) -> pd.DataFrame:
        columns = [name for name in self.feedback if name.startswith(CONTEXT)]
        return self.feedback[columns].rename(columns=lambda name: name.removeprefix(CONTEXT))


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
        tables = [_with_named_times(table) for table in tables]
        return cls(tables, joined_ids(tables, "user_id"), joined_ids(tables, "item_id"))

    @property
    def name(self) -> str:
        return ", ".join(table.name for table in self.tables)

    def settle(
        self,
        users: Ids,
        items: Ids,
        threshold: float | None,
        context: Sequence[str] | Literal["auto"] = (),
    ) -> Domain:
        """One row for each pair and context.

        Of its ratings the latest stands: by timestamp, or else the last row. Events add up.
        """
        user, item = users.rows_of(self.users), items.rows_of(self.items)
        contexts, keys = self._contexts(context), pair_keys(user, item)
        for values in contexts.values():
            keys = np.unique(keys, return_inverse=True)[1] * len(values.categories) + values.codes
        order = _stable_order(keys if contexts else user * (item.max() + 1) + item)
        is_last = np.diff(keys[order], append=-1) != 0
        columns = {"user": user, "item": item, "count": np.ones(len(keys), np.float32), **contexts}
        time_problem = None
        try:
            if self._all_have("timestamp"):
                columns["time"] = np.concatenate(
                    [table.times("timestamp") for table in self.tables]
                )
        except InputError as error:  # it matters only where time decides something
            time_problem = str(error)

        if self._all_have("rating"):
            columns["rating"] = np.concatenate([table.numbers("rating") for table in self.tables])
            if time_problem and np.diff(columns["rating"][order])[~is_last[:-1]].any():
                raise InputError(time_problem)
        if "time" in columns and not is_last.all():
            # An event dates from its first row, and a rating from its last.
            order = np.lexsort((columns["time"] * (1 if "rating" in columns else -1), keys))
        standing = order[is_last]
        settled = {name: columns.pop(name).take(standing) for name in list(columns)}
        if "rating" not in settled:
            totals = np.concatenate([_events(table) for table in self.tables])[order].cumsum()
            settled["count"] = np.diff(totals[is_last], prepend=0).astype(np.float32)
        duplicates = len(keys) - int(is_last.sum())
        return Domain(
            users,
            items,
            pd.DataFrame(settled, copy=False),
            duplicates,
            threshold,
            items.rows,
            time_problem=time_problem,
        )

    def _contexts(self, wanted: Sequence[str] | Literal["auto"]) -> dict[str, pd.Categorical]:
        """The named columns, or all further ones that have few values, in sorted order."""
        others = set.intersection(*(set(table.frame) for table in self.tables)) - set(SPELLINGS)
        contexts = {}
        for name in sorted(others if wanted == "auto" else {name.lower() for name in wanted}):
            if name not in others:
                raise SettingError(
                    "context", f"{self.name} has no column {name!r}. {suggest(name, others)}"
                )
            cells = pd.concat([_context_cells(table, name) for table in self.tables])
            count = cells.nunique()
            if wanted == "auto" and (reason := self._not_a_context(cells, count)):
                log.info("%s: the column %s is no context, as %s.", self.name, name, reason)
            elif count > MAX_CONTEXT_VALUES:
                problem = f"{name} has {count:,} values, above the limit of {MAX_CONTEXT_VALUES}."
                raise SettingError("context", problem)
            else:
                contexts[CONTEXT + name] = pd.Categorical(cells)
        return contexts

    def _not_a_context(self, cells: pd.Series, count: int) -> str | None:
        """Why a further column looks like an id, a text or the rating in other words."""
        if count > MAX_CONTEXT_VALUES or _FEW_ROWS < len(cells) == count:
            return "it has too many values"
        if count > 1 and len(cells) >= _FEW_ROWS * count and self._all_have("rating"):
            ratings = pd.Series(np.concatenate([table.numbers("rating") for table in self.tables]))
            ranges = ratings.groupby(cells.to_numpy()).agg(["min", "max"]).sort_values("min")
            if (ranges["max"].to_numpy()[:-1] < ranges["min"].to_numpy()[1:]).all():
                return "it gives the rating away"
        return None

    def _all_have(self, column: str) -> bool:
        lacking = [table.name for table in self.tables if column not in table.frame]
        if 0 < len(lacking) < len(self.tables):
            raise InputError(f"{lacking[0]} has no {column} column, but the files beside it do.")
        return not lacking


def contexts_of(tables: list[Table], columns: list[str]) -> pd.DataFrame:
    """Those of the columns that the tables have, spelt as in training."""
    named = [_with_named_times(table) for table in tables] if columns else []
    cells = [
        {name: _context_cells(table, name) for name in columns if name in table.frame}
        for table in named
    ]
    frames = [
        pd.DataFrame(own, range(len(table.frame))) for own, table in zip(cells, named, strict=True)
    ]
    return pd.concat(frames) if frames else pd.DataFrame()


def _with_named_times(table: Table) -> Table:
    """A time column without digits, such as one of Weekday and Weekend, is a context."""
    frame = table.frame
    if "timestamp" in frame and "time" not in frame and frame["timestamp"].dtype.kind == "O":
        if not frame["timestamp"].astype("str").str.contains(r"\d").any():
            return replace(table, frame=frame.rename(columns={"timestamp": "time"}))
    elif "timestamp" in frame and "time" in frame and table.has_time_of_day():
        stamps = frame["timestamp"].astype("str") + " " + frame["time"].astype("str")
        return replace(table, frame=frame.drop(columns="time").assign(timestamp=stamps))
    return table


def _context_cells(table: Table, column: str) -> pd.Series:
    """As text in one letter case, with 2.0 as 2. An empty cell is no context."""
    codes, distinct = pd.factorize(table.frame[column].astype("str"))
    spelt = distinct.str.casefold().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    return pd.Series(pd.Index([*spelt, ""], dtype="str")[codes])


def pair_keys(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One integer per pair that sorts by user and then by item."""
    return (np.asarray(users, np.int64) << 32) | np.asarray(items, np.int64)


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Where a key and its place fit one integer, a plain sort is several times quicker."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (2**bits - 1)


def among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return sorted_keys[np.searchsorted(sorted_keys[:-1], keys)] == keys


def _events(table: Table) -> np.ndarray:
    if "count" not in table.frame:
        return np.ones(len(table.frame))
    counts = table.numbers("count")
    if (faulty := (counts <= 0) | (counts > 1e9)).any():
        table.refuse("count", faulty, "a count above 0 and up to a billion")
    return counts
