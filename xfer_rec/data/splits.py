"""Dealing the target's feedback into training, validation and test parts.

Splits work on settled pairs in id order, so they ignore the order of a file's rows. The test part
is drawn first, so asking for a validation part does not change it.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import refuse_disjoint
from xfer_rec.data.feedback import pair_keys
from xfer_rec.errors import InputError, SettingError, suggest
from xfer_rec.settings import Fraction, Seed, Share, call_checked, inside, read_defaults

log = logging.getLogger(__name__)


class Split(NamedTuple):
    """``refit`` is all that a model may learn from once it has been scored."""

    train: Dataset
    validation: Dataset | None
    test: Dataset | None
    refit: Dataset


HoldOut = Callable[[Dataset, int, np.random.Generator], tuple[Dataset, Dataset]]


def split(data: Dataset, name: str, changes: Mapping[str, Any]) -> Split:
    settings = {**read_defaults("split", name), **changes}
    with inside("split"):
        parts = call_checked(_SPLITS[settings.pop("name")], settings, data)
    for role, part in parts._asdict().items():
        if part is not None and part.target.positives().empty:
            raise InputError(
                f"The {name} split leaves the {role} part without feedback. "
                "Give more data, change the split's shares, or use split=none."
            )
    # A user's own holdout stays one.
    return parts if name == "given" else parts._replace(refit=data)


def _none(data: Dataset, validation: Share, seed: Seed) -> Split:
    return _validated(data, None, _hold_out_pairs, _share(validation, len(data)), seed)


def _warm(data: Dataset, test: Fraction, validation: Share, seed: Seed) -> Split:
    train, held = _hold_out_pairs(data, _share(test, len(data)), np.random.default_rng(seed))
    return _validated(train, held, _hold_out_pairs, _share(validation, len(data)), seed)


def _cold_items(data: Dataset, test: Fraction, validation: Share, seed: Seed) -> Split:
    items = len(_rated_items(data))
    train, held = _hold_out_items(data, _share(test, items), np.random.default_rng(seed))
    return _validated(train, held, _hold_out_items, _share(validation, items), seed)


def _genre(data: Dataset, target: str, column: str, validation: Share, seed: Seed) -> Split:
    genres = _genres_of_items(data, column)

    def items_of(genre: str, key: str) -> np.ndarray:
        items = genres.index[genres.str.casefold() == genre.casefold()]
        if items.empty:
            raise SettingError(
                key, f"no item has the genre {genre!r}. {suggest(genre, set(genres))}"
            )
        return np.unique(items)

    if data.genres:
        feedback = data.target.feedback
        in_genre = [feedback["item"].isin(items_of(genre, "genres")) for genre in data.genres]
        users = [np.unique(feedback["user"][rows]) for rows in in_genre]
        in_all = np.bincount(np.concatenate(users), minlength=data.shape[0]) == len(users)
        data = data.with_feedback(feedback[np.any(in_genre, axis=0) & in_all[feedback["user"]]])
    rated = _rated_items(data)
    train, held = _without_items(data, np.intersect1d(items_of(target, "target"), rated))
    return _validated(train, held, _hold_out_items, _share(validation, len(rated)), seed)


def _given(
    data: Dataset, test: Any, candidates: Literal["all", "test"], validation: Share, seed: Seed
) -> Split:
    if test is None:
        raise SettingError("test", "the given split needs a file of held-out interactions.")
    held = Dataset(test, encoding=data.encoding).with_threshold(data.target.threshold)
    ours, theirs = data.target, held.target
    refuse_disjoint("user", "split.test", theirs.users.text, "the data", ours.users.text)
    refuse_disjoint("item", "split.test", theirs.items.text, "the data", ours.items.text)
    users = ours.users.rows_of(theirs.users.column(theirs.feedback["user"].to_numpy()))
    items = ours.items.rows_of(theirs.items.column(theirs.feedback["item"].to_numpy()))
    if not ((users >= 0) & (items >= 0))[theirs.positives().index].any():
        raise SettingError("test", "none of its positives has both a known user and a known item.")
    leaked = np.isin(
        pair_keys(ours.feedback["user"], ours.feedback["item"]), pair_keys(users, items)
    )
    if leaked.any():
        log.warning("%d pairs are in the test file too, so training leaves them out.", leaked.sum())
    train = data.with_feedback(ours.feedback[~leaked])
    if candidates == "all":
        return _validated(train, held, _hold_out_pairs, _share(validation, len(train)), seed)
    held.candidates = theirs.items.rows
    return _validated(
        train, held, _hold_out_items, _share(validation, len(_rated_items(train))), seed
    )


def _validated(
    train: Dataset, test: Dataset | None, hold_out: HoldOut, size: int, seed: int
) -> Split:
    if not size:
        return Split(train, None, test, train)
    kept, validation = hold_out(train, size, np.random.default_rng([seed, 1]))
    if test is not None:
        # These are known to the user, so they must not take places in the test lists.
        test.hidden = validation.interactions
    return Split(kept, validation, test, train)


def _hold_out_pairs(data: Dataset, size: int, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
    return _divide(data, rng.permutation(len(data)) < size)


def _hold_out_items(data: Dataset, size: int, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
    return _without_items(data, np.sort(rng.permutation(_rated_items(data))[:size]))


def _without_items(data: Dataset, items: np.ndarray) -> tuple[Dataset, Dataset]:
    train, held = _divide(data, np.isin(data.target.feedback["item"], items))
    held.candidates = items
    return train, held


def _divide(data: Dataset, held: np.ndarray) -> tuple[Dataset, Dataset]:
    feedback = data.target.feedback
    train, test = data.with_feedback(feedback[~held]), data.with_feedback(feedback[held])
    test.is_split_part = True
    return train, test


def _rated_items(data: Dataset) -> np.ndarray:
    return np.flatnonzero(np.bincount(data.target.feedback["item"]))


def _share(share: float, total: int) -> int:
    return max(round(share * total), 1) if share else 0


def _genres_of_items(data: Dataset, column: str) -> pd.Series:
    """One genre a row, indexed by item row."""
    if data.item_features is None or column.lower() not in data.item_features:
        raise InputError(
            f"The genre split needs item_features with a {column!r} column (set by split.column), "
            "whose cells look like Action|Comedy."
        )
    return (
        data.item_features[column.lower()]
        .dropna()
        .astype("str")
        .str.split("|")
        .explode()
        .str.strip()
    )


_SPLITS: dict[str, Callable[..., Split]] = {
    "none": _none,
    "warm": _warm,
    "cold_items": _cold_items,
    "genre": _genre,
    "given": _given,
}
