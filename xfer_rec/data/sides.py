"""Side inputs: features, graphs, tags and intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from xfer_rec.data.ids import IdColumn, Ids
from xfer_rec.data.tables import Source, Table, as_numbers, joined_ids, read_tables
from xfer_rec.data.text import canonical, normalise
from xfer_rec.errors import InputError

Side = Literal["users", "items"]

# Each input's columns of ids, with the side that they belong to, and its other required columns.
LAYOUTS: dict[str, tuple[dict[str, Side], list[str]]] = {
    "user_features": ({"user_id": "users"}, []),
    "item_features": ({"item_id": "items"}, []),
    "user_graph": ({"source": "users", "target": "users"}, []),
    "item_graph": ({"source": "items", "target": "items"}, []),
    "tags": ({"user_id": "users", "item_id": "items"}, ["tag"]),
    "intervals": ({"user_id": "users", "item_id": "items"}, ["low", "high"]),
}


@dataclass(frozen=True, eq=False)
class Matrix:
    """A row for each user or item. The columns are that side again, or features in ``fields``."""

    values: sparse.csr_array
    side: Side
    fields: np.ndarray | None = None

    def permuted(self, rows: np.ndarray) -> Self:
        values = self.values[rows]
        return replace(self, values=canonical(values[:, rows] if self.fields is None else values))


class SideFiles:
    """The side inputs as they were read."""

    def __init__(self, given: Mapping[str, "Source | None"], encoding: str) -> None:
        self.tables = {
            name: read_tables(source, name, [*LAYOUTS[name][0], *LAYOUTS[name][1]], encoding)
            for name, source in given.items()
            if source is not None
        }
        self._ids = {
            (name, column): joined_ids(tables, column)
            for name, tables in self.tables.items()
            for column in LAYOUTS[name][0]
        }

    def ids(self, name: str, side: Side) -> list[IdColumn]:
        return [self._ids[name, column] for column, its in LAYOUTS[name][0].items() if its == side]

    def rows(self, name: str, ids: Mapping[str, Ids]) -> list[np.ndarray]:
        return [
            ids[side].rows_of(self._ids[name, column]) for column, side in LAYOUTS[name][0].items()
        ]

    def features(self, name: str, ids: Mapping[str, Ids]) -> pd.DataFrame | None:
        """The cells as text, indexed by row."""
        if name not in self.tables:
            return None
        cells = pd.concat(
            [table.frame.drop(columns=list(LAYOUTS[name][0])) for table in self.tables[name]]
        )
        cells = cells.set_axis(self.rows(name, ids)[0])
        return pd.DataFrame({column: _joined_lists(cells[column]) for column in cells}, cells.index)

    def matrices(self, ids: Mapping[str, Ids], sizes: Mapping[str, int]) -> dict[str, Matrix]:
        found = {}
        sides: tuple[tuple[str, Side], ...] = (("user", "users"), ("item", "items"))
        for index, (kind, side) in enumerate(sides):
            if (cells := self.features(f"{kind}_features", ids)) is not None:
                found[f"{kind}_features"] = _encoded(cells, side, sizes[side])
            if (name := f"{kind}_graph") in self.tables:
                sources, targets = self.rows(name, ids)
                found[name] = Matrix(_graph(self.tables[name], sources, targets, sizes[side]), side)
            if "tags" in self.tables:
                found[f"{kind}_tags"] = self._tags(ids, index, side, sizes[side])
        return found

    def intervals(self, ids: Mapping[str, Ids]) -> pd.DataFrame | None:
        """``user, item, low, high``, sorted. A pair may have several intervals."""
        if "intervals" not in self.tables:
            return None
        bounds = [
            (table.numbers("low"), table.numbers("high")) for table in self.tables["intervals"]
        ]
        for table, (low, high) in zip(self.tables["intervals"], bounds, strict=True):
            if (high < low).any():
                table.refuse("high", high < low, "a number that is not below low")
        columns = [*self.rows("intervals", ids), *np.concatenate(bounds, axis=1)]
        frame = pd.DataFrame(dict(zip(("user", "item", "low", "high"), columns, strict=True)))
        return frame.drop_duplicates().sort_values(list(frame), ignore_index=True)

    def _tags(self, ids: Mapping[str, Ids], index: int, side: Side, size: int) -> Matrix:
        """How many distinct (user, item) pairs give each tag to a row."""
        tags = joined_ids(self.tables["tags"], "tag")
        spelling, distinct = pd.factorize(tags.distinct.map(normalise).astype("str"), sort=True)
        triples = pd.DataFrame(
            np.stack([*self.rows("tags", ids), spelling[tags.codes]], 1)
        ).drop_duplicates()
        counts = _sparse(np.ones(len(triples)), triples[index], triples[2], (size, len(distinct)))
        return Matrix(counts, side, np.zeros(len(distinct), np.int64))


def _graph(
    tables: list[Table], sources: np.ndarray, targets: np.ndarray, size: int
) -> sparse.csr_array:
    """Directed edges, less loops. Of an edge's several weights the largest stands."""
    weights = [
        table.numbers("weight") if "weight" in table.frame else np.ones(len(table.frame))
        for table in tables
    ]
    for table, values in zip(tables, weights, strict=True):
        if (values < 0).any():
            table.refuse("weight", values < 0, "a weight of 0 or more")
    edges = (
        pd.Series(np.concatenate(weights), [sources, targets])[sources != targets]
        .groupby(level=[0, 1])
        .max()
    )
    if not edges.any():
        raise InputError(f"{tables[0].name} has no edge between two different ids.")
    level = edges.index.get_level_values
    return _sparse(edges, level(0), level(1), (size, size))


def _encoded(cells: pd.DataFrame, side: Side, size: int) -> Matrix:
    """A column of numbers is scaled to 0 to 1. Any other gives a column for each repeated value."""
    fields = [sparse.csr_array((size, 0), dtype=np.float32)]
    for name in sorted(cells):
        column = cells[name][cells[name] != ""]
        numbers = pd.Series(as_numbers(column), column.index)
        if (finite := np.isfinite(numbers)).mean() > 0.5:
            fields.append(_scaled(numbers[finite].groupby(level=0).mean(), size))
        else:
            fields.append(_indicators(column, size))
    widths = [field.shape[1] for field in fields[1:]]
    return Matrix(canonical(sparse.hstack(fields)), side, np.repeat(np.arange(len(widths)), widths))


def _scaled(numbers: pd.Series, size: int) -> sparse.csr_array:
    """A row without a number takes the mean, which says least."""
    scaled = (numbers - numbers.min()) / ((numbers.max() - numbers.min()) or 1)
    return sparse.csr_array(
        scaled.reindex(range(size), fill_value=scaled.mean()).to_numpy(np.float32)[:, None]
    )


def _indicators(cells: pd.Series, size: int) -> sparse.csr_array:
    values = cells.str.casefold().str.split("|").explode().str.strip()
    found = pd.DataFrame({"row": values.index, "value": values.to_numpy()}).drop_duplicates()
    # A value that only one row has, such as a title, says no more than the row's id.
    found = found[found["value"].duplicated(keep=False) & (found["value"] != "")]
    columns, distinct = pd.factorize(found["value"], sort=True)
    return _sparse(np.ones(len(found)), found["row"], columns, (size, len(distinct)))


def _joined_lists(cells: pd.Series) -> pd.Series:
    if cells.dtype == object:
        cells = cells.map(
            lambda cell: "|".join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell
        )
    return cells.astype("str").fillna("")


def _sparse(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    places = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
    return canonical(sparse.coo_array((np.asarray(values, np.float32), places), shape))
