"""Top-k lists and scores for the ids of one domain."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from xfer_rec.data.feedback import among, pair_keys
from xfer_rec.data.ids import IdColumn, Ids, in_type
from xfer_rec.data.tables import read_tables
from xfer_rec.errors import InputError, sample, suggest
from xfer_rec.kernels import Pairs, gathered_dot, top_k
from xfer_rec.progress import progress
from xfer_rec.serving.context import ContextEffects
from xfer_rec.training.checkpoint import Checkpoint


class Server:
    """One more row on each side holds the average user and item, which stand in for unknown ids."""

    def __init__(self, checkpoint: Checkpoint, domain: str, device: torch.device) -> None:
        if domain not in checkpoint.domains:
            others = suggest(domain, checkpoint.domains)
            raise InputError(f"This model was not fitted on a domain named {domain!r}. {others}")
        self.users, self.items, seen, self.candidates, self.response = checkpoint.domains[domain]
        self.context = ContextEffects(checkpoint.context, device) if checkpoint.context else None
        self.device = device
        users, items = checkpoint.user_vectors.to(device), checkpoint.item_vectors.to(device)
        seen = seen.to(device)
        self.user_vectors = _with_average(users, seen.row_lengths > 0)
        self.item_vectors = _with_average(
            items, torch.bincount(seen.columns, minlength=len(items)) > 0
        )
        # The model learnt nothing about a user whose vector is zero, and would tie all their items.
        self.user_vectors[~self.user_vectors.any(1)] = self.user_vectors[-1].clone()
        self.seen = Pairs(
            torch.cat([seen.offsets, seen.offsets[-1:]]), seen.columns, len(items) + 1
        )

    def rank(
        self, users: np.ndarray, items: np.ndarray, k: int, hidden: Pairs | None
    ) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """``kernels.top_k`` on rows. Recommendations and metrics both come from here."""
        queries, candidates = self._on_device(users), self._on_device(items)
        with progress(None, "Ranking", total=len(users), unit=" users") as bar:
            for ranked in top_k(
                self.user_vectors, self.item_vectors, queries, candidates, k, hidden
            ):
                yield ranked
                bar.update(len(ranked[1]))

    def recommend(
        self, users: Any, k: int, items: Any, exclude_seen: bool, fallback: bool
    ) -> pd.DataFrame:
        if users is None:
            rows, labels = self.users.rows, self.users.at(self.users.rows)
        else:
            asked = _distinct_ids(users, "user")
            rows = self._rows("user", asked, fallback)
            known = rows < len(self.user_vectors) - 1
            labels = (
                self.users.at(rows) if known.all() else in_type(asked.distinct, self.users.dtype)
            )
        candidates = self.candidates
        if items is not None:
            candidates = np.sort(self._rows("item", _distinct_ids(items, "item"), fallback=False))

        width = min(k, len(candidates))
        best, scores = (
            np.empty((len(rows), width), np.int64),
            np.empty((len(rows), width), np.float32),
        )
        if best.size:
            for batch, found, values in self.rank(
                rows, candidates, k, self.seen if exclude_seen else None
            ):
                best[batch], scores[batch] = found.numpy(force=True), self._served(values)
        filled = best >= 0
        user, place = filled.nonzero()
        columns = {
            "user_id": labels[user],
            "item_id": self.items.at(best[filled]),
            "rank": place + 1,
            "score": scores[filled],
        }
        if fallback:
            columns["fallback"] = rows[user] == len(self.user_vectors) - 1
        return pd.DataFrame(columns, copy=False)

    def score(
        self, users: IdColumn, items: IdColumn, fallback: bool, context: pd.DataFrame
    ) -> dict[str, np.ndarray]:
        """The column ``score``, and on request the column ``fallback``."""
        user, item = self._rows("user", users, fallback), self._rows("item", items, fallback)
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
        return among(pair_keys(users, items), self.seen_keys)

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

    def _rows(self, side: str, column: IdColumn, fallback: bool) -> np.ndarray:
        ids, vectors = (
            (self.users, self.user_vectors) if side == "user" else (self.items, self.item_vectors)
        )
        rows = ids.rows_of(column)
        if (unknown := rows < 0).any() and not fallback:
            raise _unknown_ids(side, column.distinct[pd.unique(column.codes[unknown])], ids)
        return np.where(unknown, len(vectors) - 1, rows)

    def _on_device(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(rows, dtype=torch.int64, device=self.device)


def _with_average(vectors: Tensor, active: Tensor) -> Tensor:
    average = (active.to(vectors.dtype) / active.sum()) @ vectors
    return torch.cat([vectors, average[None]])


def _distinct_ids(given: Any, side: str) -> IdColumn:
    """One id, any iterable of them or a frame with their column: each once, in the order given."""
    if isinstance(given, pd.DataFrame):
        column = read_tables(given, f"{side}s", [f"{side}_id"])[0].ids(f"{side}_id")
    elif hasattr(given, "tolist") and not isinstance(given, pd.Series | pd.Index):
        column = IdColumn.of(np.asarray(given).reshape(-1))
    else:
        column = IdColumn.of(
            [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
        )
    if (column.codes < 0).any():
        raise InputError(f"One of the {side}s that you asked for has an empty id.")
    return IdColumn(np.arange(len(column.distinct)), column.distinct, column.dtype)


def _unknown_ids(side: str, unknown: pd.Index, known: Ids) -> InputError:
    what = (
        f"{side} {sample(unknown)}"
        if len(unknown) == 1
        else f"{len(unknown)} {side}s: {sample(unknown)}"
    )
    advice = " Set fallback to serve them as the average user." * (side == "user")
    return InputError(
        f"Unknown {what}. The model's {side} ids look like {sample(known.text[:3])}.{advice}"
    )
