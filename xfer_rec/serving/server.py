"""Top-k lists and scores for the ids of one domain."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from xfer_rec.checkpoint import Checkpoint
from xfer_rec.data.feedback import among, contexts_of, pair_keys
from xfer_rec.data.ids import IdColumn, Ids, in_type
from xfer_rec.data.reading import Reading, Source, Table, joined_ids, read_tables
from xfer_rec.errors import InputError, suggest
from xfer_rec.kernels import Pairs, gathered_dot, top_k
from xfer_rec.limits import check_memory
from xfer_rec.progress import progress
from xfer_rec.serving.context import ContextEffects
from xfer_rec.serving.diversity import diversified, pool_size
from xfer_rec.serving.quick import QuickLists
from xfer_rec.serving.requests import distinct_ids, exclusions, unknown_ids

_PLAINLY = Reading()
_PLACE_BYTES = 48  # of a list, while its frame is built


class Server:
    """One more row on each side holds the average user and item, which stand in for unknown ids."""

    def __init__(
        self, checkpoint: Checkpoint, domain: str, device: torch.device, reading: Reading = _PLAINLY
    ) -> None:
        if domain not in checkpoint.domains:
            others = suggest(domain, checkpoint.domains)
            raise InputError(f"This model ranks no domain named {domain!r}. {others}")
        self.users, self.items, seen, self.candidates, self.response = checkpoint.domains[domain]
        self.context = ContextEffects(checkpoint.context, device) if checkpoint.context else None
        self.device, self.reading = device, reading
        self._inherited = np.asarray(
            checkpoint.equations["inherited"] if checkpoint.equations else []
        )
        users, items = checkpoint.user_vectors.to(device), checkpoint.item_vectors.to(device)
        seen = seen.to(device)
        # Rows that were added later leave the averages, and so all other scores, as they were.
        trained = (
            len(checkpoint.equations["users"]["known"]) if checkpoint.equations else len(users)
        )
        self.user_vectors = _with_average(users, seen.row_lengths[:trained] > 0)
        self._active_items = torch.bincount(seen.columns[: seen.offsets[trained]]) > 0
        self.item_vectors = _with_average(items, self._active_items)
        # The model learnt nothing about a user whose vector is zero, and would tie all their items.
        self.user_vectors[~self.user_vectors.any(1)] = self.user_vectors[-1].clone()
        self.seen = Pairs(
            torch.cat([seen.offsets, seen.offsets[-1:]]), seen.columns, len(items) + 1
        )

    def rank(
        self,
        users: np.ndarray,
        items: np.ndarray,
        k: int,
        hidden: Pairs | None,
        diversity: float = 0.0,
    ) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """``kernels.top_k`` on rows. Recommendations and metrics both come from here."""
        queries, candidates = self._on_device(users), self._on_device(items)
        with progress(None, "Ranking", total=len(users), unit=" users") as bar:
            for batch, best, scores in top_k(
                self.user_vectors,
                self.item_vectors,
                queries,
                candidates,
                pool_size(k) if diversity else k,
                hidden,
            ):
                if diversity:
                    best, scores = diversified(best, scores, self.directions, k, diversity)
                yield batch, best, scores
                bar.update(len(best))

    @cached_property
    def directions(self) -> Tensor:
        """The items' vectors, less the average item's, at unit length. A product is a cosine."""
        items = self.item_vectors[:-1]
        # Taking one item off first lets a constant column cancel exactly.
        gaps = _with_average(items - items[0], self._active_items)
        return F.normalize(gaps - gaps[-1], eps=1e-6)

    def recommend(
        self,
        users: Any,
        k: int,
        items: Any,
        exclude: Any,
        exclude_seen: bool,
        fallback: bool,
        diversity: float,
    ) -> pd.DataFrame:
        strangers = None
        if users is None:
            rows = self.users.rows
        else:
            rows = self.rows("user", asked := distinct_ids(users, "user", self.reading), fallback)
            if (rows == len(self.user_vectors) - 1).any():
                strangers = in_type(asked.distinct, self.users.dtype)
        candidates, hidden = self._candidates(items), self.seen if exclude_seen else None
        who, what = exclusions(exclude, self.reading)
        if who is not None and what is not None:
            if (
                strangers is not None
                and asked.distinct[rows == len(self.user_vectors) - 1].isin(who.distinct).any()
            ):
                raise InputError(
                    "exclude has pairs of an unknown user. Give their items as a plain list."
                )
            hidden = self.hiding(who, what, exclude_seen)
        elif what is not None:
            candidates = np.setdiff1d(candidates, self.items.rows_of(what))

        width = min(k, len(candidates))
        user, place, best, scores = _entries(
            self.rank(rows, candidates, k, hidden, diversity), len(rows), width
        )
        columns = {
            "user_id": self.users.at(rows[user]) if strangers is None else strangers[user],
            "item_id": self.items.at(best),
            "rank": place + 1,
            "score": self._served(torch.from_numpy(scores)),
        }
        if fallback:
            columns["fallback"] = rows[user] == len(self.user_vectors) - 1
        return pd.DataFrame(columns, copy=False)

    def similar(self, items: Any, k: int, among: Any) -> pd.DataFrame:
        rows = (
            self.candidates
            if items is None
            else self.rows("item", distinct_ids(items, "item", self.reading), False)
        )
        candidates, size = self._candidates(among), len(self.item_vectors)
        itself = Pairs(
            torch.arange(size + 1, device=self.device), torch.arange(size, device=self.device), size
        )
        ranked = top_k(
            self.directions,
            self.directions,
            self._on_device(rows),
            self._on_device(candidates),
            k,
            itself,
        )
        item, place, best, cosines = _entries(ranked, len(rows), min(k, len(candidates)))
        columns = {"item_id": self.items.at(rows[item]), "similar_id": self.items.at(best)}
        return pd.DataFrame(columns | {"rank": place + 1, "score": cosines}, copy=False)

    def hiding(self, users: IdColumn, items: IdColumn, seen: bool = True) -> Pairs:
        """These pairs, as far as their ids are known, and the seen ones."""
        user, item = self.users.rows_of(users), self.items.rows_of(items)
        keys = [pair_keys(user, item)[(user >= 0) & (item >= 0)], *[self.seen_keys] * seen]
        found = torch.from_numpy(np.concatenate(keys)).unique().to(self.device)
        return Pairs.from_keys(found, self.seen.shape)

    @cached_property
    def quick(self) -> QuickLists | None:
        return QuickLists(self) if self.device.type == "cpu" else None

    def _candidates(self, items: Any) -> np.ndarray:
        return (
            self.candidates
            if items is None
            else np.sort(
                self.rows("item", distinct_ids(items, "item", self.reading), fallback=False)
            )
        )

    def read_pairs(self, pairs: Source) -> tuple[list[Table], IdColumn, IdColumn, pd.DataFrame]:
        """The tables, and their users, items and contexts."""
        tables = read_tables(pairs, "pairs", self.reading)
        context = contexts_of(tables, self.context.columns if self.context else [])
        return tables, joined_ids(tables, "user_id"), joined_ids(tables, "item_id"), context

    def predict(self, pairs: Source, fallback: bool) -> pd.DataFrame:
        tables, users, items, context = self.read_pairs(pairs)
        if isinstance(pairs, pd.DataFrame):
            frame = pairs
        elif len(tables) == 1:
            frame = tables[0].frame.rename(columns=tables[0].headers).reset_index(drop=True)
        else:
            frame = pd.concat([table.frame for table in tables], ignore_index=True)
        return frame.assign(**self.score(users, items, fallback, context))

    def score(
        self, users: IdColumn, items: IdColumn, fallback: bool, context: pd.DataFrame
    ) -> dict[str, np.ndarray]:
        """The column ``score``, and on request the column ``fallback``."""
        user, item = self.rows("user", users, fallback), self.rows("item", items, fallback)
        rows = self._on_device(user), self._on_device(item)
        scores = gathered_dot(self.user_vectors, self.item_vectors, *rows)
        if self.context:
            scores += self.context(*rows, context)
        columns = {"score": self._served(scores)}
        if fallback:
            columns["fallback"] = (user == len(self.user_vectors) - 1) | (
                item == len(self.item_vectors) - 1
            )
        return columns

    def has_seen(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """In training, or in the fit that training started from."""
        keys = pair_keys(users, items)
        return among(keys, self.seen_keys) | among(keys, self._inherited)

    @cached_property
    def seen_keys(self) -> np.ndarray:
        return pair_keys(
            self.seen.row_of_pair.numpy(force=True), self.seen.columns.numpy(force=True)
        )

    def _served(self, scores: Tensor) -> np.ndarray:
        return (self.response.rating(scores) if self.response else scores).numpy(force=True)

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        def frame(ids: Ids, vectors: Tensor, name: str) -> pd.DataFrame:
            rows = vectors[self._on_device(ids.rows)].numpy(force=True)
            return pd.DataFrame(rows, ids.at(ids.rows).rename(name), copy=False)

        return frame(self.users, self.user_vectors, "user_id"), frame(
            self.items, self.item_vectors, "item_id"
        )

    def rows(self, side: str, column: IdColumn, fallback: bool) -> np.ndarray:
        ids, vectors = (
            (self.users, self.user_vectors) if side == "user" else (self.items, self.item_vectors)
        )
        rows = ids.rows_of(column)
        if (unknown := rows < 0).any() and not fallback:
            raise unknown_ids(side, column.distinct[pd.unique(column.codes[unknown])], ids)
        return np.where(unknown, len(vectors) - 1, rows)

    def _on_device(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(rows.astype(np.int64)).to(self.device)


def _entries(
    ranked: Iterator[tuple[slice, Tensor, Tensor]], lists: int, width: int
) -> tuple[np.ndarray, ...]:
    """For each filled place of the lists: its list, its place, its item and its score."""
    if lists * width > 2**20:
        check_memory("k", f"{lists:,} lists of {width:,}", _PLACE_BYTES * lists * width)
    best, scores = np.empty((lists, width), np.int64), np.empty((lists, width), np.float32)
    for batch, found, values in ranked if best.size else ():
        best[batch], scores[batch] = found.numpy(force=True), values.numpy(force=True)
    if (filled := best >= 0).all():
        return *np.indices(best.shape).reshape(2, -1), best.ravel(), scores.ravel()
    return *filled.nonzero(), best[filled], scores[filled]


def _with_average(vectors: Tensor, active: Tensor) -> Tensor:
    average = (active.to(vectors.dtype) / active.sum()) @ vectors[: len(active)]
    return torch.cat([vectors, average[None]])
