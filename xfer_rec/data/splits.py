"""Dealing the target's feedback into training, validation and test parts.

Splits work on settled pairs in id order, so they ignore the order of a file's rows, and all rows of
a pair stay together. The test part is drawn first, so a validation part does not change it.
"""

import copy
import logging
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import refuse_disjoint
from xfer_rec.data.feedback import pair_keys
from xfer_rec.data.holdout import (
    ITEMS,
    LATEST,
    MIXED,
    PAIRS,
    USERS,
    Unit,
    fold_within_items,
    keep_per_user,
)
from xfer_rec.errors import InputError, SettingError, suggest
from xfer_rec.settings import (
    Count,
    Fraction,
    Portion,
    Seed,
    Share,
    call_checked,
    checked,
    inside,
    read_defaults,
)

log = logging.getLogger(__name__)

_MANY_RATINGS = 1_000_000


class Split(NamedTuple):
    """``refit`` is all that a model may learn from once it has been scored."""

    train: Dataset
    validation: Dataset | None
    test: Dataset | None
    refit: Dataset


class _Drawn(NamedTuple):
    """A test part, and the unit and population that a validation part's share refers to."""

    train: Dataset
    test: Dataset | None
    unit: Unit
    population: Dataset


def split(data: Dataset, name: str, changes: Mapping[str, Any]) -> Split:
    settings = {**read_defaults("split", name), **changes}
    data = copy.copy(data)
    data.split_by_ratings = name == "ratings"
    with inside("split"):
        seed = checked("seed", settings.pop("seed"), Seed)
        share = checked("validation", settings.pop("validation"), Share)
        keep = checked("keep", settings.pop("keep"), Count | None)
        kept_share = checked("keep_share", settings.pop("keep_share", 1), Portion)
        drawn = call_checked(
            _SPLITS[settings.pop("name")], settings, data, np.random.default_rng(seed)
        )
    train, test, validation = drawn.train, drawn.test, None
    if share:
        size = drawn.unit.count(share, drawn.population)
        train, validation = drawn.unit.draw(train, size, np.random.default_rng([seed, 1]))
        if test is not None:
            # These are known to the user, so they must not take places in the test lists.
            test.hidden = pd.concat([test.hidden, validation.interactions])
    if kept_share < 1:
        size = round((1 - kept_share) * len(PAIRS.distinct(train)))
        train, _ = PAIRS.draw(train, size, np.random.default_rng([seed, 5]))
    if keep:
        train = keep_per_user(train, keep, np.random.default_rng([seed, 2]))
    # A user's own holdout stays one.
    parts = Split(train, validation, test, drawn.train if name == "given" else data)
    for role, part in parts._asdict().items():
        if part is not None and part.target.positives().empty:
            raise InputError(
                f"The {name} split leaves the {role} part without feedback. "
                "Give more data, change the split's shares, or use split=none."
            )
    return parts


def _none(data: Dataset, rng: np.random.Generator) -> _Drawn:
    return _Drawn(data, None, PAIRS, data)


def _share_of(unit: Unit) -> Callable[..., _Drawn]:
    def draw(data: Dataset, rng: np.random.Generator, test: Fraction) -> _Drawn:
        return _Drawn(*unit.draw(data, unit.count(test, data), rng), unit, data)

    return draw


def _ratings(data: Dataset, rng: np.random.Generator, test: Fraction | Literal["auto"]) -> _Drawn:
    if "rating" not in data.target.feedback:
        raise InputError(
            "The ratings split needs a rating column. For saves or clicks, use split=warm."
        )
    if test == "auto":
        test = 0.1 if len(data) >= _MANY_RATINGS else 0.2
    return _share_of(PAIRS)(data, rng, test)


def _kfold(
    data: Dataset,
    rng: np.random.Generator,
    folds: Annotated[Count, Field(ge=2)],
    fold: Seed,
    of: Literal["pairs", "items", "users", "item_pairs"],
) -> _Drawn:
    if fold >= folds:
        raise SettingError("fold", f"should be from 0 to {folds - 1}, but is {fold}.")
    unit = {"items": ITEMS, "users": USERS}.get(of, PAIRS)
    if of == "item_pairs":
        keys = fold_within_items(data, folds, fold, rng)
    else:
        keys = unit.picked(data, lambda places: places % folds == fold, rng)
    return _Drawn(*unit.hold_out(data, keys), unit, data)


def _genre(
    data: Dataset,
    rng: np.random.Generator,
    target: str,
    column: str,
    overlap: Literal["target", "source"] = "target",
    test: Portion = 1,
    allowed: Portion = 0,
) -> _Drawn:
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
    held = np.intersect1d(items_of(target, "target"), ITEMS.distinct(data))
    if overlap == "source":
        others = genres.str.casefold() != target.casefold()
        if data.genres:
            others &= genres.str.casefold().isin([genre.casefold() for genre in data.genres])
        held = np.setdiff1d(held, genres.index[others])
    if test == 1:
        if allowed:
            raise SettingError("allowed", "it is a share of what is not tested, so lower test.")
        return _Drawn(*ITEMS.hold_out(data, held), ITEMS, data)
    _, own = ITEMS.hold_out(data, held)
    spare, tested = PAIRS.draw(own, round(test * len(PAIRS.distinct(own))), rng)
    withheld, _ = PAIRS.draw(spare, round(allowed * len(PAIRS.distinct(spare))), rng)
    train, _ = PAIRS.hold_out(data, np.concatenate([PAIRS.keys(tested), PAIRS.keys(withheld)]))
    # Every user then ranks the same items, however many of their ratings training had.
    tested.hidden = spare.interactions
    return _Drawn(train, tested, ITEMS, data)


def _given(
    data: Dataset, rng: np.random.Generator, test: Any, candidates: Literal["all", "test"]
) -> _Drawn:
    if test is None:
        raise SettingError("test", "the given split needs a file of held-out interactions.")
    held = Dataset.held_out(test, data.reading).with_threshold(data.target.threshold)
    ours, theirs = data.target, held.target
    refuse_disjoint("user", "split.test", theirs.users.text, "the data", ours.users.text)
    refuse_disjoint("item", "split.test", theirs.items.text, "the data", ours.items.text)
    users = ours.users.rows_of(theirs.users.column(theirs.feedback["user"].to_numpy()))
    items = ours.items.rows_of(theirs.items.column(theirs.feedback["item"].to_numpy()))
    positive = PAIRS.holds(held, pair_keys(*theirs.positives()[["user", "item"]].to_numpy().T))
    if not (positive & (users >= 0) & (items >= 0)).any():
        raise SettingError("test", "none of its positives has both a known user and a known item.")
    leaked = PAIRS.holds(data, pair_keys(users, items))
    if leaked.any():
        log.warning("%d pairs are in the test file too, so training leaves them out.", leaked.sum())
    train = data.with_feedback(ours.feedback[~leaked]).without_remarks(pair_keys(users, items))
    if candidates == "test":
        held.candidates = theirs.items.rows
    return _Drawn(train, held, ITEMS if candidates == "test" else PAIRS, train)


def _genres_of_items(data: Dataset, column: str) -> pd.Series:
    """One genre a row, indexed by item row."""
    if data.item_features is None or column.lower() not in data.item_features:
        raise InputError(
            f"The genre split needs item_features with a {column!r} column (set by split.column), "
            "whose cells look like Action|Comedy."
        )
    return data.item_features[column.lower()].str.split("|").explode().str.strip()


_SPLITS: dict[str, Callable[..., _Drawn]] = {
    "none": _none,
    "warm": _share_of(PAIRS),
    "cold_items": _share_of(ITEMS),
    "cold_users": _share_of(USERS),
    "mixed": _share_of(MIXED),
    "temporal": _share_of(LATEST),
    "ratings": _ratings,
    "kfold": _kfold,
    "genre": _genre,
    "given": _given,
}
