"""The inputs of new users or items, read as the training data was."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xfer_rec.data.domains import refuse_disjoint
from xfer_rec.data.features import Field, as_cells
from xfer_rec.data.feedback import FeedbackRows
from xfer_rec.data.ids import Ids, sorted_union
from xfer_rec.data.sides import LAYOUTS, SIDES, Side, SideFiles
from xfer_rec.data.tables import Source, Table, joined_ids, read_tables
from xfer_rec.data.text import Corpus, read_documents
from xfer_rec.errors import InputError, sample

log = logging.getLogger(__name__)

ENCODING = "utf-8"


class Newcomers:
    """``given`` and ``codes`` are keyed by the names that recipes use; ``codes`` has what was read.

    ``main`` is a table whose columns say what it is. ``text`` holds the ids that the inputs are
    about, and each matrix has a row for each of those.
    """

    def __init__(
        self,
        side: Side,
        main: "Source | None",
        given: Mapping[str, Any],
        codes: Mapping[str, Any],
        known: Ids,
    ) -> None:
        self.side, self.codes, self.key, self.other = (
            side,
            codes,
            f"{side[:-1]}_id",
            SIDES[side == "users"],
        )
        given = {name: source for name, source in given.items() if source is not None}
        for name in given:
            self._refuse_unread(name)
        if main is not None:
            for name, tables in self._sorted(read_tables(main, f"new {side}", [self.key])).items():
                given[name] = [*tables, given[name]] if name in given else tables
        if not given:
            raise InputError(f"Nothing was given about the new {side}.")

        layouts = {name: "tags" if name.endswith("_tags") else name for name in given}
        self.sides = SideFiles(
            {layout: given[name] for name, layout in layouts.items() if layout in LAYOUTS}, ENCODING
        )
        self.feedback = {
            name: FeedbackRows.read(source, name, ENCODING)
            for name, source in given.items()
            if layouts[name] not in (*LAYOUTS, "item_text")
        }
        self.texts = (
            read_tables(given["item_text"], "item_text", ["item_id"])
            if "item_text" in given
            else []
        )
        self.given = set(given)

        columns = [getattr(rows, side) for rows in self.feedback.values()]
        columns += [joined_ids(self.texts, "item_id")] if self.texts else []
        found = [column.distinct for column in columns]
        for name in self.sides.tables:
            for column in self.sides.ids(name, side):  # an edge also names the old end
                found.append(
                    column.distinct.difference(known.text)
                    if name.endswith("_graph")
                    else column.distinct
                )
        self.text = sorted_union(found)
        self.ids = Ids(self.text, np.arange(len(self.text)))

    def corpus(self, vocabulary: pd.Index) -> Corpus:
        documents = [
            (corpus, self.ids.rows_of(ids)) for corpus, ids in map(read_documents, self.texts)
        ]
        return Corpus.combine(documents, len(self.text)).over(vocabulary)

    def described(self, name: str) -> sparse.csr_array:
        """Features or tags."""
        fields = [Field(**field) for field in json.loads(self.codes[name]["fields"])]
        for table in self.sides.tables.get(name, []):
            _check_features(table, fields, self.key)
        return self.sides.matrix(name, {self.side: self.ids}, len(self.text), fields).values

    def graph(self, name: str, everyone: Ids, size: int) -> sparse.csr_array:
        """Over all rows."""
        return self.sides.matrix(name, {self.side: everyone}, size).values

    def pairs(self, name: str, others: Ids, threshold: float | None = None) -> pd.DataFrame:
        """``row``, ``column``, ``count``, ``positive`` and any ``rating``, for known columns."""
        if name == "intervals":
            columns = self.sides.ids(name, self.other)[0]
        else:
            columns = getattr(self.feedback[name], self.other)
        refuse_disjoint(
            self.other[:-1], f"the new {name}", columns.distinct, "the model", others.text
        )
        if len(strange := columns.distinct.difference(others.text)):
            log.warning(
                "%s names %d unknown %s, which are left out: %s",
                name,
                len(strange),
                self.other,
                sample(strange),
            )
        ids: dict[str, Ids] = {
            self.side: self.ids,
            self.other: others.extended(strange, last := int(others.rows[-1]) + 1),
        }
        if name == "intervals":
            rows: Any = self.sides.intervals(ids)
            rows = rows.assign(count=1.0, rating=(rows["low"] + rows["high"]) / 2)
        else:
            rows = self.feedback[name].settle(ids["users"], ids["items"], None).feedback
        rows = rows.rename(columns={self.side[:-1]: "row", self.other[:-1]: "column"})
        rows["positive"] = (
            rows["rating"] >= threshold if threshold is not None and "rating" in rows else True
        )
        return rows[rows["column"] < last]

    def _sorted(self, tables: list[Table]) -> dict[str, list[Table]]:
        """A user's table is of interactions or features. An item's may mix text and features."""
        features = f"{self.side[:-1]}_features"
        if self.side == "users":
            if "item_id" not in tables[0].frame and features in self.codes:
                return {features: tables}
            if missing := [table.name for table in tables if "item_id" not in table.frame]:
                raise InputError(f"{missing[0]} has no item_id column.")
            return {"interactions": tables}
        if "item_text" not in self.codes:
            self._refuse_unread(features)
            return {features: tables}
        fields = json.loads(self.codes.get(features, {}).get("fields", "[]"))
        named = {field["name"] for field in fields if field["values"] or field["low"]}
        only_features, found = (
            named - set(self.codes["item_text"]["columns"]),
            dict[str, list[Table]](),
        )
        for table in tables:
            columns = table.frame.columns.drop(self.key)
            for name, own in (
                (features, columns.intersection(named)),
                ("item_text", columns.difference(only_features, sort=False)),
            ):
                if len(own) or (name == "item_text" and columns.empty):
                    found.setdefault(name, []).append(
                        replace(table, frame=table.frame[[self.key, *own]])
                    )
        return found

    def _refuse_unread(self, name: str) -> None:
        def about_side(name: str) -> bool:
            other = self.other[:-1] + "_"
            return not name.startswith((other, "context")) and self.side in self.codes[name].get(
                "shared", SIDES
            )

        read = [
            name
            for name in self.codes
            if about_side(name) and (name, self.side) != ("interactions", "items")
        ]
        if name not in read:
            raise InputError(
                f"This model cannot place new {self.side} by {name}. "
                + (
                    f"It reads: {', '.join(read)}."
                    if read
                    else "It reads nothing about them; fusion and ctr_swb do."
                )
            )


def _check_features(table: Table, fields: list[Field], key: str) -> None:
    names = [field.name for field in fields]
    if strange := [column for column in table.frame if column not in (key, *names)]:
        raise InputError(
            f"{table.name} has a column {strange[0]!r}, but the features are {sample(names, 12)}."
        )
    for field in fields:
        if (
            field.name in table.frame
            and (faulty := field.unreadable(as_cells(table.frame[field.name]))).any()
        ):
            table.refuse(
                field.name,
                faulty,
                "a number" if len(field.low) == 1 else f"{len(field.low)} numbers",
            )
