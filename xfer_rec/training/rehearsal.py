"""A validation part inside the training data that mirrors warm, new-item and new-user use."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import torch

from xfer_rec.checkpoint import Checkpoint
from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import TARGET
from xfer_rec.data.holdout import ITEMS, PAIRS, Users
from xfer_rec.evaluation.lists import NewItemShare
from xfer_rec.evaluation.metrics import NormalisedDCG, Recall
from xfer_rec.evaluation.ranking import RankingTest
from xfer_rec.evaluation.rating import predictions
from xfer_rec.serving import Server

Outcome = list[tuple[float, np.ndarray]]  # each part's weight and figures

_PAIRS, _ITEMS, _USERS = 0.1, 0.15, 0.1
_MOST_USERS = 5000
_LENGTHS = (20, 100)
# Of the new items' pairs, those that compete with the warm ones. All would overrate new items.
_COMPETING = 0.5


class Rehearsal:
    """Only the ``sides`` that have a useful source lose whole rows. Each gives the rows described.

    A useless source therefore changes nothing that is drawn.
    """

    def __init__(
        self,
        data: Dataset,
        sides: Mapping[str, np.ndarray],
        device: torch.device,
        seed: int,
        draw: int = 0,
    ) -> None:
        rng, train = np.random.default_rng([seed, 3 + draw]), data
        self.sides, self.parts = set(sides), dict[str, Dataset]()
        self._server = partial(Server, domain=TARGET, device=device)
        for name, unit, share in (
            ("items", ITEMS, _ITEMS),
            ("users", Users(sides.get("users")), _USERS),
            ("warm", PAIRS, _PAIRS),
        ):
            if name in (*self.sides, "warm"):
                rest, held = unit.draw(train, unit.count(share, train), rng)
                if rest.target.positives().empty or held.target.positives().empty:
                    self.sides.discard(name)
                else:
                    train, self.parts[name] = rest, _of_some_users(held, rng)
        self.train = train
        if "items" in self.parts:
            new = self.parts["items"]
            assert new.candidates is not None
            for name in self.parts.keys() - {"items"}:
                self.parts[name].candidates = np.setdiff1d(data.target.candidates, new.candidates)
            rows = [new.target.feedback.sample(frac=_COMPETING, random_state=rng)]
            rows += [self.parts["warm"].target.feedback] if "warm" in self.parts else []
            self.mixed = data.with_feedback(pd.concat(rows).sort_values(["user", "item"]))

    def outcome(self, checkpoint: Checkpoint) -> Outcome:
        server = self._server(checkpoint)
        of_new = 0.1 if server.response else 0.5  # errors on new rows are far larger
        sign = -1 if server.response else 1
        found = {name: _figures(server, part) for name, part in self.parts.items()}
        warm = len(found.get("warm", [0]))
        # A part of few users is mostly noise, which must not outvote the warm one.
        return [
            (sign * (1 if name == "warm" else of_new * min(len(each) / warm, 1) ** 0.5), each)
            for name, each in found.items()
        ]

    def figures(self, side: str, checkpoint: Checkpoint) -> np.ndarray:
        """On the new users, or the new items."""
        return _figures(self._server(checkpoint), self.parts[side])

    def among_old(self, checkpoint: Checkpoint) -> tuple[float, float]:
        """With all items ranked: the quality, and new items' share of the lists over their due."""
        # A flood shows only in a list that the new items could fill several times over.
        top = min(max(self.parts["items"].target.feedback["item"].nunique() // 6, 1), _LENGTHS[0])
        test = RankingTest(self._server(checkpoint), self.mixed, [top, *_LENGTHS])
        users = test.by_user([NormalisedDCG, Recall, NewItemShare])
        new = ~self.mixed.target.positives()["item"].isin(self.train.target.feedback["item"])
        return _qualities(users).mean(), users[f"new_share@{top}"].mean() / max(new.mean(), 1e-9)


def gain(new: Outcome, old: Outcome) -> tuple[float, float]:
    """The weighted sum of the parts' relative gains, and its standard error."""
    total, variance = 0.0, 0.0
    for (weight, after), (_, before) in zip(new, old, strict=True):
        changes = weight * (after - before) / (before.mean() + 1e-9)
        total, variance = total + changes.mean(), variance + changes.var() / len(changes)
    return total, variance**0.5


def _figures(server: Server, test: Dataset) -> np.ndarray:
    """Each rating's squared error, or how good each user's list is, at its top and in all."""
    if not (rated := predictions(server, test)).empty:
        return np.square(rated["predicted"] - rated["rating"]).to_numpy()
    return _qualities(RankingTest(server, test, _LENGTHS).by_user([NormalisedDCG, Recall]))


def _qualities(users: pd.DataFrame) -> np.ndarray:
    return (users["ndcg@20"] + users["recall@20"] + users["recall@100"] / 2).to_numpy()


def _of_some_users(test: Dataset, rng: np.random.Generator) -> Dataset:
    rows, users = test.target.feedback, test.target.positives()["user"].unique()
    if len(users) <= _MOST_USERS or "rating" in rows:
        return test
    return test.with_feedback(
        rows[rows["user"].isin(rng.choice(users, _MOST_USERS, replace=False))]
    )
