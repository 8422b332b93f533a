"""Rows of feedback, and the rule that settles their duplicates."""

import logging
import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from xfer_rec.data.ids import IdColumn, Ids
from xfer_rec.data.reading import Reading, Source, Table, joined_ids, read_tables
from xfer_rec.data.reading.cells import as_numbers
from xfer_rec.data.reading.table import LONG
from xfer_rec.errors import InputError, SettingError, suggest

log = logging.getLogger(__name__)

CONTEXT = "context:"
MAX_CONTEXT_VALUES = 100
_NO_CONTEXTS = {"user_id", "item_id", "rating", "timestamp", "count", "word"}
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
    def read(cls, source: Source, role: str, reading: Reading) -> Self:
        tables = read_tables(source, role, reading, "interactions")
        if not any(len(table.frame) for table in tables):
            raise InputError(f"{tables[0].name} has no rows.")
        tables = [_with_named_times(table) for table in tables]
        return cls(
            tables,
            *_together(
                tables, *(partial(joined_ids, tables, column) for column in ("user_id", "item_id"))
            ),
        )

    @property
    def name(self) -> str:
        return ", ".join(table.name for table in self.tables)

    def settle(
        self,
        users: Ids,
        items: Ids,
        threshold: float | None,
        context: Sequence[str] | Literal["auto"] = (),
        reviews: Sequence[Table] = (),
    ) -> Domain:
        """One row for each pair and context.

        Of its ratings the latest stands: by timestamp, or else the last row. Events add up.
        """
        bits = int(items.rows[-1]).bit_length()
        contexts, rated = self._contexts(context, reviews), self._all_have("rating")
        (order, pairs), (ratings, times, time_problem) = _together(
            self.tables,
            lambda: _sorted_pairs(users.rows_of(self.users), items.rows_of(self.items), bits),
            self._values,
        )
        keys = pairs
        for values in contexts.values():
            keys = (
                np.unique(keys, return_inverse=True)[1] * len(values.categories)
                + values.codes[order]
            )
        if contexts:  # this moves rows only within their pair
            within = np.argsort(keys, kind="stable")
            order, keys = order[within], keys[within]
        is_last = np.append(keys[1:] != keys[:-1], True)
        duplicates, standing = len(keys) - int(np.count_nonzero(is_last)), order
        if duplicates:
            if time_problem and rated and np.diff(ratings[order])[~is_last[:-1]].any():
                raise InputError(time_problem)
            if times is not None:
                # An event dates from its first row, and a rating from its last.
                rows = np.flatnonzero(~is_last | np.append(False, ~is_last[:-1]))
                order[rows] = order[rows][
                    np.lexsort((times[order[rows]] * (1 if rated else -1), keys[rows]))
                ]
            standing, pairs = order[is_last], pairs[is_last]
        count = np.ones(len(pairs), np.float32)
        if not rated and (duplicates or any("count" in table.frame for table in self.tables)):
            totals = np.concatenate([_events(table) for table in self.tables])[order].cumsum()
            count = np.diff(totals[is_last], prepend=0).astype(np.float32)
        columns = {**contexts, "time": times, "rating": ratings}
        ids, taken = _together(
            self.tables,
            lambda: {"user": pairs >> bits, "item": pairs & (2**bits - 1), "count": count},
            lambda: {
                name: each.take(standing) for name, each in columns.items() if each is not None
            },
        )
        return Domain(
            users,
            items,
            pd.DataFrame(ids | taken, copy=False),
            duplicates,
            threshold,
            items.rows,
            time_problem=time_problem,
        )

    def _values(self) -> tuple[np.ndarray | None, np.ndarray | None, str | None]:
        """Ratings and times. A fault in the times matters only where time decides something."""
        ratings = times = problem = None
        if self._all_have("rating"):
            ratings = _joined([table.numbers("rating") for table in self.tables])
        try:
            if self._all_have("timestamp"):
                times = _joined([table.times("timestamp") for table in self.tables])
        except InputError as error:
            problem = str(error)
        return ratings, times, problem

    def _contexts(
        self, wanted: Sequence[str] | Literal["auto"], reviews: Sequence[Table]
    ) -> dict[str, pd.Categorical]:
        """The named columns, or all further ones that have few values, in sorted order."""
        others = set.intersection(*(set(table.frame) for table in self.tables)) - _NO_CONTEXTS
        if wanted == "auto":  # a test pair's own review would give its rating away
            said = {header for table in reviews for header in table.headers.values()}
            others = {name for name in others if self.tables[0].headers.get(name, name) not in said}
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
        stamps = frame["timestamp"]
        days = stamps.astype("str").str.removesuffix(" 00:00:00")
        if not ((as_numbers(stamps[:1]) >= 1e8).all() or days.str.contains(":").any()):
            stamps = (days + " " + frame["time"].astype("str").fillna("")).str.strip()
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


def _sorted_pairs(
    users: np.ndarray, items: np.ndarray, item_bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of the pairs, and their keys in that order. It writes over both arrays."""
    keys, place_bits = users, len(users).bit_length()
    keys <<= item_bits
    keys |= items
    if int(keys.max()).bit_length() + place_bits > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    # A pair and its place fit one integer, and a plain sort of those is several times quicker.
    keys <<= place_bits
    keys |= np.arange(len(keys), dtype=np.min_scalar_type(-len(keys)))
    keys.sort()
    order = np.bitwise_and(keys, 2**place_bits - 1, out=items)
    keys >>= place_bits
    return order, keys


def _together(tables: list[Table], *works: Callable[[], Any]) -> list[Any]:
    """Arrow and NumPy let go of the interpreter, so on long tables threads run side by side."""
    if sum(len(table.frame) for table in tables) <= LONG:
        return [work() for work in works]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(operator.call, works))


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """``np.isin``, whose hashing of millions of distinct keys is many times slower."""
    if not len(sorted_keys):
        return np.zeros(np.shape(keys), bool)
    return sorted_keys[np.searchsorted(sorted_keys[:-1], keys)] == keys


def _events(table: Table) -> np.ndarray:
    if "count" not in table.frame:
        return np.ones(len(table.frame))
    counts = table.numbers("count")
    if (faulty := (counts <= 0) | (counts > 1e9)).any():
        table.refuse("count", faulty, "a count above 0 and up to a billion")
    return counts
