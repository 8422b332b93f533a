"""The units in which feedback is held out: pairs, items, users or the latest pairs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from xfer_rec.data.dataset import Dataset
from xfer_rec.data.feedback import Domain, among, pair_keys
from xfer_rec.data.remarks import kind_of
from xfer_rec.errors import InputError


class Unit:
    """Pairs. A subclass keys the rows of feedback in another way, or picks in another order."""

    def keys(self, data: Dataset) -> np.ndarray:
        return pair_keys(data.target.feedback["user"], data.target.feedback["item"])

    def distinct(self, data: Dataset) -> np.ndarray:
        """The keys that may be held out, ascending."""
        keys = np.sort(self.keys(data), kind="stable")
        return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))

    def places(self, data: Dataset, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each distinct key's place in the order in which they are picked."""
        rng.shuffle(places := np.arange(count, dtype=np.int32 if count < 2**31 else np.int64))
        return places

    def picked(
        self, data: Dataset, wanted: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """The keys at the wanted places, ascending."""
        keys = self.distinct(data)
        return keys[wanted(self.places(data, len(keys), rng))]

    def count(self, share: float, data: Dataset) -> int:
        return max(round(share * len(self.distinct(data))), 1)

    def draw(self, data: Dataset, count: int, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
        return self.hold_out(data, self.picked(data, lambda places: places < count, rng))

    def holds(self, data: Dataset, keys: np.ndarray) -> np.ndarray:
        """For each row of feedback, whether it has one of these keys."""
        return among(self.keys(data), np.sort(keys))

    def hold_out(self, data: Dataset, keys: np.ndarray) -> tuple[Dataset, Dataset]:
        feedback, held = data.target.feedback, self.holds(data, keys)
        train, test = data.with_feedback(feedback[~held]), data.with_feedback(feedback[held])
        test.is_split_part = True
        return train, test


class _Items(Unit):
    def keys(self, data: Dataset) -> np.ndarray:
        return data.target.feedback["item"].to_numpy()

    def places(self, data: Dataset, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(count).argsort()

    def hold_out(self, data: Dataset, keys: np.ndarray) -> tuple[Dataset, Dataset]:
        train, test = super().hold_out(data, keys)
        test.candidates = np.sort(keys)
        return train, test


class Users(Unit):
    """``described`` names the users to draw from, in place of all that the data describes."""

    def __init__(self, described: np.ndarray | None = None) -> None:
        self.described = described

    def keys(self, data: Dataset) -> np.ndarray:
        return data.target.feedback["user"].to_numpy()

    def distinct(self, data: Dataset) -> np.ndarray:
        """The users of whom the auxiliary data knows something, or if it knows none, all."""
        users = super().distinct(data)
        if self.described is not None:
            return np.intersect1d(users, self.described)
        frames = [
            domain.feedback for domain in [*data.domains.values(), *data.feedback.values()][1:]
        ]
        known = [frame["user"] for frame in [*frames, data.intervals] if frame is not None]
        known += [
            matrix.values.nonzero()[0]
            for name, matrix in data.matrices.items()
            if matrix.side == "users" and kind_of(name) not in data.remarks
        ]
        known += [own.without(PAIRS.keys(data)).rows("users") for own in data.remarks.values()]
        shared = users[np.isin(users, np.concatenate([[-1], *known]))]
        return shared if len(shared) else users


class _Latest(Unit):
    def places(self, data: Dataset, count: int, rng: np.random.Generator) -> np.ndarray:
        if "time" not in data.target.feedback:
            raise InputError(
                data.target.time_problem or "The temporal split needs a timestamp column."
            )
        # A pair dates from its latest context, so that no training row is newer than the cut.
        times = data.target.feedback["time"].groupby(self.keys(data)).max()
        return np.lexsort((rng.random(count), -times.to_numpy())).argsort()

    def draw(self, data: Dataset, count: int, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
        """Other feedback that is dated ends where the held-out part begins."""
        train, test = super().draw(data, count, rng)
        start = test.target.feedback["time"].groupby(self.keys(test)).max().min()

        def earlier(name: str, domain: Domain) -> Domain:
            if domain is train.target or "time" not in domain.feedback:
                return domain
            found = replace(domain, feedback=domain.feedback[~(domain.feedback["time"] > start)])
            if found.positives().empty:
                raise InputError(
                    f"All of {name} is dated after the temporal split's training part. "
                    "Leave it out, or give its times in the unit of the interactions'."
                )
            return found

        train.feedback = {name: earlier(name, own) for name, own in train.feedback.items()}
        train.domains = {name: earlier(name, own) for name, own in train.domains.items()}
        if train.remarks:
            pairs = _all_pairs(data)
            train = train.without_remarks(pairs[~among(pairs, np.sort(_all_pairs(train)))])
        return train, test


class _Mixed(Unit):
    """Whole items, and the same share of the other items' pairs. All items stay candidates."""

    def count(self, share: float, data: Dataset) -> int:
        return ITEMS.count(share, data)

    def draw(self, data: Dataset, count: int, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
        rest, new = ITEMS.draw(data, count, rng)
        share = count / max(len(ITEMS.distinct(data)), 1)
        warm = PAIRS.picked(rest, lambda places: places < PAIRS.count(share, rest), rng)
        return PAIRS.hold_out(data, np.concatenate([warm, PAIRS.keys(new)]))


PAIRS, ITEMS, USERS, LATEST, MIXED = Unit(), _Items(), Users(), _Latest(), _Mixed()


def keep_per_user(data: Dataset, count: int, rng: np.random.Generator) -> Dataset:
    """At most ``count`` of each user's pairs, at random."""
    keys = PAIRS.distinct(data)
    ranks = pd.Series(PAIRS.places(data, len(keys), rng)).groupby(keys >> 32).rank()
    return PAIRS.hold_out(data, keys[ranks > count])[0]


def fold_within_items(data: Dataset, folds: int, fold: int, rng: np.random.Generator) -> np.ndarray:
    """The keys of one fold of each item's pairs. An item with too few to go round keeps all."""
    keys = PAIRS.distinct(data)
    items = keys & (2**32 - 1)
    places = np.lexsort((rng.random(len(keys)), items)).argsort()
    return keys[(places % folds == fold) & (np.bincount(items)[items] >= folds)]


def _all_pairs(data: Dataset) -> np.ndarray:
    frames = [domain.feedback for domain in data.domains.values()]
    return np.concatenate([pair_keys(rows["user"], rows["item"]) for rows in frames])
