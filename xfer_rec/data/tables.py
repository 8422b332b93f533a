"""Any source of rows as a table with standard column names, whose faults name their place."""

import glob
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NoReturn, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from xfer_rec.data.delimited import DelimitedFile, MissingHeader, decode
from xfer_rec.data.ids import IdColumn
from xfer_rec.errors import InputError, sample

Source: TypeAlias = (
    "pd.DataFrame | str | PathLike[str] | Sequence[pd.DataFrame | str | PathLike[str]]"
)

# Headers are compared in lower case, without spaces or punctuation. Earlier spellings win.
SPELLINGS = {
    "user_id": ("userid", "user"),
    "item_id": ("itemid", "movieid", "productid", "articleid", "bookid", "item"),
    "rating": ("rating",),
    "timestamp": ("timestamp", "datetime", "date", "time"),
    "word": ("word",),
    "count": ("count",),
}


@dataclass(frozen=True)
class Table:
    """One file or frame.

    ``place`` says where the row with an index label came from, and ``headers`` how each column's
    name was written.
    """

    frame: pd.DataFrame
    name: str
    place: Callable[[int], str]
    headers: dict[str, str] = field(default_factory=dict)

    def ids(self, column: str) -> IdColumn:
        ids = IdColumn.of(self.frame[column])
        if (ids.codes < 0).any():
            self.refuse(column, ids.codes < 0, "an id")
        return ids

    def numbers(self, column: str) -> np.ndarray:
        numbers = as_numbers(self.frame[column])
        if not np.isfinite(numbers).all():
            self.refuse(column, ~np.isfinite(numbers), "a finite number")
        return numbers

    def times(self, column: str) -> np.ndarray:
        """Numbers that order as the column's dates or numbers do."""
        cells = self.frame[column]
        if np.isfinite(numbers := as_numbers(cells)).all() and cells.dtype.kind != "M":
            return numbers
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        if dates.isna().any():
            dates = self._dates_in_other_spellings(column, cells.astype(str))
        return dates.dt.as_unit("us").astype("int64").to_numpy() / 1e6

    def has_time_of_day(self) -> bool:
        return bool(self.frame["time"].astype("str").str.match(r"\d\d?:\d\d").all())

    def refuse(self, column: str, faulty: np.ndarray, expected: str) -> NoReturn:
        row, others = int(faulty.argmax()), int(faulty.sum()) - 1
        cell = self.frame[column].iloc[row]
        found = "an empty cell" if pd.isna(cell) or cell == "" else sample([cell])
        raise InputError(
            f"{self.name}, {self.place(self.frame.index[row])}, column {column}: expected "
            f"{expected}, found {found}." + f" {others} more like it." * bool(others)
        )

    def _dates_in_other_spellings(self, column: str, cells: pd.Series) -> pd.Series:
        leading = cells.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]\d").astype(float)
        day_first, month_first = (leading > 12).any()
        if day_first == month_first and (unclear := (leading[0] - leading[1]).abs() > 0).any():
            self.refuse(column, unclear.to_numpy(), "year-month-day, as day and month are unclear")
        dates = pd.to_datetime(cells, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
        if dates.isna().any():
            self.refuse(column, dates.isna().to_numpy(), "a date or a number")
        return dates


def as_numbers(cells: pd.Series) -> np.ndarray:
    """Each cell as a float, or NaN. A decimal comma counts, unless it might mark thousands."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    if cells.dtype == "str":
        with suppress(pa.ArrowInvalid):  # plain numbers, many times faster
            return np.asarray(pa.array(cells).cast(pa.float64()))
    codes, spellings = pd.factorize(cells, use_na_sentinel=False)
    text = spellings.astype(str).str.strip().str.replace(r"^(-?\d+),(\d\d?)$", r"\1.\2", regex=True)
    return pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)[codes]


def read_tables(
    source: "Source | Sequence[Table] | Table",
    role: str,
    required: Sequence[str],
    encoding: str = "utf-8",
) -> list[Table]:
    """The tables behind a frame, a path, a glob or a list of them. ``role`` names it in errors."""
    if isinstance(source, Table):
        return [source]
    if isinstance(source, pd.DataFrame):
        return [_from_frame(source, f"the {role} frame", required)]
    if isinstance(source, str | PathLike):
        return [_from_file(path, required, encoding) for path in _paths(source, role)]
    if isinstance(source, Sequence) and not isinstance(source, bytes) and source:
        return [table for part in source for table in read_tables(part, role, required, encoding)]
    raise InputError(f"{role} should be a frame, a path or a list of them, but is {source!r:.80}.")


def joined_ids(tables: list[Table], column: str) -> IdColumn:
    return IdColumn.concatenate([table.ids(column) for table in tables])


def read_ids(path: Path, column: str) -> pd.Series:
    """A file's column of ids, or if it has no header that names one, its lines."""
    lines = pd.Series(decode(path, "utf-8").splitlines(), dtype="str").str.strip()
    lines = lines[lines != ""]
    try:
        frame = _from_file(path, [column], "utf-8").frame
    except MissingHeader:
        return lines
    # Further down a plain list, what looks like a header is an id such as "user".
    return frame[column] if frame.shape[1] > 1 or len(frame) == len(lines) - 1 else lines


def _paths(source: str | PathLike[str], role: str) -> list[Path]:
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(
            f"{role}: {path} is a folder. Name a file, or a glob such as {path}/*.csv."
        )
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
    if not matches:
        raise InputError(f"{role}: there is no file {path}.")
    return matches


def _from_frame(frame: pd.DataFrame, name: str, required: Sequence[str]) -> Table:
    if levels := [level for level in frame.index.names if level is not None and level not in frame]:
        frame = frame.reset_index(levels)
    names = _standard_names([str(column) for column in frame.columns])
    if missing := [column for column in required if column not in names]:
        raise InputError(f"{name} has no {missing[0]} column; it has {sample(frame.columns, 12)}.")
    frame = _named(frame.reset_index(drop=True), names, name)
    return Table(frame, name, lambda row: f"row {row}")


def _from_file(path: Path, required: Sequence[str], encoding: str) -> Table:
    def is_header(names: list[str]) -> bool:
        return set(required) <= set(_standard_names(names))

    file = DelimitedFile(path, encoding, is_header, " and ".join(required))
    frame, headers = file.read(), [header.strip() for header in file.names]
    for column in frame:
        frame[column] = frame[column].str.strip()
    names = _standard_names(headers)
    # Files that were joined end to end repeat their header.
    repeated = (frame == headers).all(axis=1) & (len(headers) > 1)
    kept = (frame != "").any(axis=1) & ~repeated
    frame = _named(frame if kept.all() else frame[kept], names, str(path))
    return Table(
        frame,
        str(path),
        lambda record: f"line {file.line_of(record)}",
        dict(zip(names, headers, strict=True)),
    )


def _standard_names(headers: list[str]) -> list[str]:
    names = [header.strip().lower() for header in headers]
    keys = [re.sub(r"[\W_]", "", name) for name in names]
    for standard, spellings in SPELLINGS.items():
        found = next((spelling for spelling in spellings if spelling in keys), None)
        names = [standard if key == found else name for key, name in zip(keys, names, strict=True)]
    return names


def _named(frame: pd.DataFrame, names: list[str], source: str) -> pd.DataFrame:
    """The frame under these names, less the nameless columns that spreadsheets and pandas add."""
    frame = frame.set_axis(names, axis=1).loc[:, [name != "" for name in names]]
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{source} has two columns named {twice}.")
    return frame
