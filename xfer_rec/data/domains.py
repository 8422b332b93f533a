"""Reading each domain's files, and giving all domains' ids their rows in one table per side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from xfer_rec.data.feedback import FeedbackRows
from xfer_rec.data.ids import IdColumn, Ids, sorted_union
from xfer_rec.data.tables import Source, Table, read_tables
from xfer_rec.data.text import Corpus, read_documents
from xfer_rec.errors import InputError, SettingError, sample
from xfer_rec.settings import checked, inside, refuse_unknown

TARGET = "target"

Side = Literal["users", "items"]
Sharing = Literal["users", "items", "both", "none"]


@dataclass(frozen=True, eq=False)
class Domain:
    """The users that a domain can serve, its own items, and its settled feedback."""

    users: Ids
    items: Ids
    feedback: pd.DataFrame
    duplicates: int
    threshold: float | None

    def positives(self) -> pd.DataFrame:
        if self.threshold is None or "rating" not in self.feedback:
            return self.feedback
        return self.feedback[self.feedback["rating"] >= self.threshold]


@dataclass(frozen=True)
class DomainFiles:
    """One domain's inputs as they were read."""

    feedback: FeedbackRows
    documents: list[tuple[Corpus, IdColumn]]
    features: list[Table]
    shared: Sharing
    threshold: float | None

    @classmethod
    def read(
        cls,
        prefix: str,
        encoding: str,
        interactions: Source,
        item_text: "Source | None" = None,
        item_features: "Source | None" = None,
        shared: Sharing = "both",
        threshold: float | None = None,
    ) -> Self:
        feedback = FeedbackRows.read(interactions, f"{prefix}interactions", encoding)

        def side_tables(source: "Source | None", role: str) -> list[Table]:
            if source is None:
                return []
            tables = read_tables(source, prefix + role, ["item_id"], encoding)
            ids = sorted_union(table.ids("item_id").distinct for table in tables)
            refuse_disjoint("item", tables[0].name, ids, feedback.name, feedback.items.distinct)
            return tables

        documents = [read_documents(table) for table in side_tables(item_text, "item_text")]
        return cls(
            feedback, documents, side_tables(item_features, "item_features"), shared, threshold
        )

    @classmethod
    def read_source(cls, name: str, given: Any, encoding: str, threshold: float | None) -> Self:
        """Another domain, given as its interactions alone or as a mapping of its inputs."""
        if name == TARGET:
            raise InputError(
                f"{TARGET!r} names the main interactions. Give the domain another name."
            )
        inputs = dict(given) if isinstance(given, Mapping) else {"interactions": given}
        with inside(f"domains.{name}"):
            refuse_unknown(inputs, ("interactions", "item_text", "shared", "threshold"))
            if "interactions" not in inputs:
                raise SettingError("interactions", "this setting is required.")
            inputs["shared"] = checked("shared", inputs.get("shared", "users"), Sharing)
            inputs["threshold"] = checked(
                "threshold", inputs.get("threshold", threshold), float | None
            )
        return cls.read(f"domains.{name}.", encoding, **inputs)

    def shares(self, side: Side) -> bool:
        return self.shared in (side, "both")

    def ids(self, side: Side) -> pd.Index:
        columns = [getattr(self.feedback, side)]
        if side == "items":
            columns += [items for _, items in self.documents]
            columns += [table.ids("item_id") for table in self.features]
        return sorted_union(column.distinct for column in columns)


def assign_rows(files: Mapping[str, DomainFiles], side: Side) -> dict[str, Ids]:
    """Shared ids take the first rows, and each domain's unshared ids a range of their own."""
    own = {name: domain.ids(side) for name, domain in files.items()}
    sharing = [name for name in files if files[name].shares(side)]
    for name in sharing[1:]:
        refuse_disjoint(
            side.removesuffix("s"),
            files[name].feedback.name,
            own[name],
            files[TARGET].feedback.name,
            own[TARGET],
            advice=f" If they are different {side}, set domains.{name}.shared.",
        )
    pool = sorted_union(own[name] for name in sharing)
    assigned, used = {}, len(pool)
    for name, text in own.items():
        dtype = getattr(files[name].feedback, side).dtype
        if name not in sharing:
            assigned[name] = Ids(text, np.arange(used, used + len(text)), dtype)
            used += len(text)
        elif side == "users":  # a user of any sharing domain can be served in all of them
            assigned[name] = Ids(pool, np.arange(len(pool)), dtype)
        else:
            assigned[name] = Ids(text, pool.get_indexer(text), dtype)
    return assigned


def refuse_disjoint(
    kind: str, name: str, ids: pd.Index, other_name: str, other_ids: pd.Index, advice: str = ""
) -> None:
    if (other_ids.get_indexer(ids) < 0).all():
        raise InputError(
            f"No {kind} id in {name} ({sample(ids) or 'it has no rows'}) is in {other_name} "
            f"({sample(other_ids)}). Ids are compared as text.{advice}"
        )
