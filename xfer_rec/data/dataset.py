"""The data that a model is fitted on or tested against."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from xfer_rec.data.domains import TARGET, DomainFiles, assign_rows
from xfer_rec.data.feedback import Domain, FeedbackRows, among, pair_keys
from xfer_rec.data.ids import TEXT, IdColumn, Ids
from xfer_rec.data.inspection import InputNote, Inspection
from xfer_rec.data.reading import SIDES, Reading, Source, read_tables
from xfer_rec.data.remarks import Remarks
from xfer_rec.data.sides import SIDE_INPUTS, Sides
from xfer_rec.data.text import Corpus, StopWords
from xfer_rec.errors import SettingError
from xfer_rec.settings import checked, read_defaults

DEFAULTS = read_defaults("data", "files")


class Dataset:
    """Feedback, and what else is known about its items and users.

    Each input is a frame, an Arrow table, a sparse matrix, a path, a glob or a list of them.
    ``docs/data.md`` gives the columns.

    Args:
        interactions: the target domain's feedback.
        item_text: texts or word counts. Items that appear only here are new items.
        item_features, user_features: an id, then categorical, multi-valued or numeric columns.
        user_graph, item_graph: directed edges ``source, target`` and perhaps ``weight``.
        tags: ``user_id, item_id, tag``.
        reviews: ``user_id, item_id, text``. A pair that a split holds out takes its review along.
        feedback: other kinds of feedback on the same users and items, by name.
        intervals: ``user_id, item_id, low, high``: ratings that are known only roughly.
        domains: other domains by name: their interactions, or a mapping of ``interactions``,
            ``shared``, ``threshold`` and any of the inputs above but ``feedback``.
        threshold: the lowest rating that counts as a positive. By default every row does.
        context: the columns of the interactions that describe an occasion. ``"auto"`` takes each
            further column with up to 100 values.
        vocabulary_size: how many of the most frequent words to keep; None keeps all.
        stop_words: ``"english"``, a list of words, a file of them, or None.
        genres: the genre split keeps only these genres, and the users active in all of them.
        reading: ``columns``, ``encoding``, ``day_first`` and the rest of ``docs/files.md``.
    """

    def __init__(
        self,
        interactions: Source,
        item_text: "Source | None" = None,
        *,
        item_features: "Source | None" = None,
        user_features: "Source | None" = None,
        user_graph: "Source | None" = None,
        item_graph: "Source | None" = None,
        tags: "Source | None" = None,
        reviews: "Source | None" = None,
        feedback: Mapping[str, Source] | None = None,
        intervals: "Source | None" = None,
        domains: Mapping[str, Any] | None = None,
        context: Sequence[str] | Literal["auto"] = DEFAULTS["context"],
        threshold: float | None = DEFAULTS["threshold"],
        vocabulary_size: int | None = DEFAULTS["vocabulary_size"],
        stop_words: StopWords = DEFAULTS["stop_words"],
        genres: Sequence[str] | None = DEFAULTS["genres"],
        **reading: Any,
    ) -> None:
        threshold = checked("threshold", threshold, float | None)
        self.genres = checked("genres", genres, list[str] | None)
        self.reading = how = Reading.of(**reading)
        context = checked("context", context, list[str] | Literal["auto"])
        given = [user_features, item_features, user_graph, item_graph, tags, reviews, intervals]
        own = dict(zip(SIDE_INPUTS, given, strict=True))
        main = DomainFiles.read("", how, interactions, item_text, "both", threshold, **own)
        files = {TARGET: main}
        for name, source in checked("domains", domains or {}, dict[str, Any]).items():
            files[name] = DomainFiles.read_source(name, source, how, threshold)
        kinds = {
            name: FeedbackRows.read(given, f"feedback.{name}", how)
            for name, given in checked("feedback", feedback or {}, dict[str, Any]).items()
        }
        tables = [
            table for read in files.values() for table in [*read.feedback.tables, *read.side_tables]
        ]
        tables += [table for rows in kinds.values() for table in rows.tables]
        how.refuse_unused([(table.columns.role, table.cells.headers or []) for table in tables])
        for read in files.values():
            read.check_numbering()
        self.notes = list(map(InputNote.of, tables))
        candidates = {
            name: read.admit_sides(kinds.values() if read is main else ())
            for name, read in files.items()
        }

        users, items = assign_rows(files, "users"), assign_rows(files, "items")
        self.shape = (_row_count(users), _row_count(items))
        self.domains = {
            name: replace(
                read.feedback.settle(
                    users[name],
                    items[name],
                    read.threshold,
                    context if name == TARGET else (),
                    read.sides.tables.get("reviews", ()),
                ),
                shared=tuple(side for side in SIDES if read.shares(side)),
                candidates=items[name].rows_of(
                    IdColumn(np.arange(len(candidates[name])), candidates[name], TEXT)
                ),
            )
            for name, read in files.items()
        }
        self.feedback = {
            name: rows.settle(users[TARGET], items[TARGET], None) for name, rows in kinds.items()
        }
        sides = Sides.joined(
            [
                read.sides.placed({"users": users[name], "items": items[name]})
                for name, read in files.items()
            ]
        )
        self.remarks = sides.remarks(vocabulary_size, stop_words)
        self.matrices = sides.matrices(dict(zip(SIDES, self.shape, strict=True)), self.remarks)
        self.item_features, self.intervals = sides.features("item_features"), sides.intervals()
        self._check_thresholds()

        self.corpus: Corpus | None = None
        self.text_columns = sorted({column for table in main.texts for column in table.frame})
        if documents := [
            (corpus, items[name].rows_of(ids))
            for name, read in files.items()
            for corpus, ids in read.documents
        ]:
            self.corpus = Corpus.combine(documents, self.shape[1]).pruned(
                vocabulary_size, stop_words
            )

        # A held-out part also says which item rows are ranked, and which further pairs are hidden.
        self.is_split_part = False
        self.candidates: np.ndarray | None = None
        self.hidden: pd.DataFrame | None = None
        self.split_by_ratings = False

    @classmethod
    def named(cls, name: str, **settings: Any) -> "Dataset":
        """A data set in ``conf/data``, such as ``filmtrust``. Keywords override its file."""
        from xfer_rec.data.named import load_named

        return load_named(name, settings)

    @classmethod
    def held_out(cls, test: Source, reading: Reading) -> "Dataset":
        """Feedback to test on, read as the training data was."""
        return cls(read_tables(test, "test", reading, "interactions"))

    def split(self, name: str = "warm", **settings: Any) -> Any:
        """``(train, test)``, or ``(train, validation, test)`` when ``validation`` is above 0.

        Keywords override ``conf/split/<name>.yaml``. The split ``none`` has None for its test.
        """
        from xfer_rec.data.splits import split

        train, validation, test, _ = split(self, name, settings)
        return (train, test) if validation is None else (train, validation, test)

    @property
    def target(self) -> Domain:
        return self.domains[TARGET]

    @property
    def interactions(self) -> pd.DataFrame:
        """The target's feedback, settled: the ids, ``rating`` or ``count``, and any context."""
        users, items, feedback = self.target.users, self.target.items, self.target.feedback
        value = "rating" if "rating" in feedback else "count"
        return pd.DataFrame(
            {
                "user_id": users.at(feedback["user"].to_numpy()),
                "item_id": items.at(feedback["item"].to_numpy()),
                value: feedback[value].to_numpy(),
                **{name: cells.astype("str").array for name, cells in self.target.context.items()},
            }
        )

    def with_feedback(self, feedback: pd.DataFrame) -> Self:
        """The same ids and side data, around a part of the target's feedback."""
        changed = self._with_target(replace(self.target, feedback=feedback))
        if not self.remarks:
            return changed
        before, after = (
            pair_keys(rows["user"], rows["item"]) for rows in (self.target.feedback, feedback)
        )
        return changed.without_remarks(before[~among(before, np.sort(after))])

    def without_remarks(self, keys: np.ndarray) -> Self:
        """Less the tags and reviews of these pairs, which would give the pairs away."""
        return self.with_remarks({kind: own.without(keys) for kind, own in self.remarks.items()})

    def with_remarks(self, remarks: dict[str, Remarks]) -> Self:
        changed = copy.copy(self)
        changed.remarks, changed.matrices = remarks, dict(self.matrices)
        for kind, own in remarks.items():
            for side, size in zip(SIDES, self.shape, strict=True):
                name = f"{side[:-1]}_{kind}"
                changed.matrices[name] = replace(self.matrices[name], values=own.totals(side, size))
        return changed

    @property
    def sources(self) -> list[str]:
        """The auxiliary inputs that it has, such as ``item_text`` and ``domains.books``."""
        from xfer_rec.data.nulls import sources_of

        return sources_of(self)

    def without(self, source: str) -> "Dataset":
        """Less one of its ``sources``, with the same ids and candidates."""
        from xfer_rec.data.nulls import without

        return without(self, source)

    def shuffled(
        self, what: Literal["ids", "values"] = "ids", seed: int = 0, source: str | None = None
    ) -> "Dataset":
        """A null: the auxiliary data given to the wrong ids, or other domains' ratings permuted.

        With ``source``, only that one changes.
        """
        from xfer_rec.data.nulls import shuffled

        return shuffled(self, checked("what", what, Literal["ids", "values"]), seed, source)

    def with_threshold(self, threshold: float | None) -> Self:
        return self._with_target(replace(self.target, threshold=threshold))

    def summary(self) -> dict[str, int]:
        """Counts that show how the inputs were understood."""
        users, items, feedback = self.target.users, self.target.items, self.target.feedback
        counts = {
            "users": len(users),
            "items": len(items),
            "pairs": len(feedback),
            "positives": len(self.target.positives()),
            "duplicates": self.target.duplicates,
            "new_users": len(users) - feedback["user"].nunique(),
            "new_items": len(items) - feedback["item"].nunique(),
        }
        if self.corpus is not None:
            counts["words"] = len(self.corpus.vocabulary)
            counts["items_without_text"] = (
                np.diff(self.corpus.counts.indptr)[items.rows] == 0
            ).sum()
        for name, matrix in self.matrices.items():
            if not name.endswith("_reviews"):
                counts[name] = matrix.values.nnz if matrix.fields is None else len(matrix.fields)
        if reviews := self.remarks.get("reviews"):
            counts |= {"reviews": len(reviews.keys), "review_words": len(reviews.words)}
        if self.intervals is not None:
            counts["intervals"] = len(self.intervals)
        counts |= {
            f"context.{name}": cells.nunique() for name, cells in self.target.context.items()
        }
        counts |= {
            f"feedback.{name}.pairs": len(kind.feedback) for name, kind in self.feedback.items()
        }
        for name, domain in list(self.domains.items())[1:]:
            counts[f"{name}.items"] = len(domain.items)
            counts[f"{name}.pairs"] = len(domain.feedback)
            counts[f"{name}.positives"] = len(domain.positives())
            counts[f"{name}.duplicates"] = domain.duplicates
        return {name: int(count) for name, count in counts.items()}

    def inspect(self) -> Inspection:
        """How each input was read, how their ids overlap, and the counts."""
        return Inspection.of(self.notes, self.summary())

    def fingerprint(self) -> str:
        """A hash of all that a fit reads."""
        digest = hashlib.sha256()
        frames = [] if self.intervals is None else [self.intervals]
        for name, domain in [*self.domains.items(), *self.feedback.items()]:
            digest.update(repr((name, domain.threshold)).encode())
            for ids in (domain.users, domain.items):
                digest.update(ids.text.str.cat(sep="\0").encode())
            frames.append(domain.feedback.drop(columns="time", errors="ignore"))
        for frame in frames:
            for _, column in frame.items():
                numbers = column.cat.codes if column.dtype == "category" else column
                digest.update(np.ascontiguousarray(numbers).data)
        if self.corpus is not None:
            counts = self.corpus.counts
            for array in (counts.indptr, counts.indices, counts.data):
                digest.update(array.astype(np.int64))
        for name, side in self.matrices.items():
            digest.update(name.encode() + side.values.data.tobytes())
            digest.update(
                np.concatenate([side.values.indptr, side.values.indices], dtype=np.int64).data
            )
        return digest.hexdigest()

    def __len__(self) -> int:
        return len(self.target.feedback)

    def __repr__(self) -> str:
        return f"Dataset({', '.join(f'{name}={count}' for name, count in self.summary().items())})"

    def _with_target(self, target: Domain) -> Self:
        changed = copy.copy(self)
        changed.domains = {**self.domains, TARGET: target}
        return changed

    def _check_thresholds(self) -> None:
        if self.target.threshold is not None and "rating" not in self.target.feedback:
            raise SettingError(
                "threshold", "it is set, but the interactions have no rating column."
            )
        for name, domain in self.domains.items():
            if domain.positives().empty:
                highest = domain.feedback["rating"].max()
                raise SettingError(
                    "threshold" if name == TARGET else f"domains.{name}.threshold",
                    f"no rating reaches {domain.threshold}; the top is {highest}.",
                )


def _row_count(side: Mapping[str, Ids]) -> int:
    return max(int(ids.rows[-1]) for ids in side.values()) + 1
