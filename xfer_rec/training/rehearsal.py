"""A validation part inside the training data that mirrors warm, new-item and new-user use."""

import math
from collections.abc import Set

import numpy as np
import pandas as pd
import torch

from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import TARGET
from xfer_rec.data.holdout import ITEMS, PAIRS, USERS
from xfer_rec.evaluation.metrics import NormalisedDCG, Recall
from xfer_rec.evaluation.ranking import RankingTest
from xfer_rec.evaluation.rating import rating_errors
from xfer_rec.serving import Server
from xfer_rec.training.checkpoint import Checkpoint

_PAIRS, _ITEMS, _USERS = 0.1, 0.15, 0.1
_MOST_USERS = 5000
_LENGTHS = (20, 100)
# Of the new items' pairs, those that compete with the warm ones. All would overrate new items.
_COMPETING = 0.5


class Rehearsal:
    """Only the ``sides`` that have a source lose whole rows."""

    def __init__(self, data: Dataset, sides: Set[str], seed: int) -> None:
        rng, self.sides, self.parts, train = np.random.default_rng([seed, 3]), set(sides), {}, data
        for name, unit, share in (
            ("items", ITEMS, _ITEMS),
            ("users", USERS, _USERS),
            ("warm", PAIRS, _PAIRS),
        ):
            if name in (*sides, "warm"):
                rest, held = unit.draw(train, unit.count(share, train), rng)
                if rest.target.positives().empty or held.target.positives().empty:
                    self.sides.discard(name)
                else:
                    train, self.parts[name] = rest, _of_some_users(held, rng)
        self.train, self.least_gain = train, 0.0
        if "items" in self.parts:
            new = self.parts["items"]
            assert new.candidates is not None
            for name in self.parts.keys() - {"items"}:
                self.parts[name].candidates = np.setdiff1d(data.target.candidates, new.candidates)
            rows = [new.target.feedback.sample(frac=_COMPETING, random_state=rng)]
            rows += [self.parts["warm"].target.feedback] if "warm" in self.parts else []
            self.mixed = data.with_feedback(pd.concat(rows).sort_values(["user", "item"]))

    def quality(self, checkpoint: Checkpoint) -> float:
        """A weighted mean of logarithms, so that a gain is a relative one."""
        server = _server(checkpoint)
        rated = server.response is not None
        self.least_gain = 1e-4 if rated else 1e-3
        weights = {"warm": 1.0, "items": 0.1 if rated else 1.0, "users": 0.1 if rated else 0.5}
        total = sum(weights[name] * _quality(server, part) for name, part in self.parts.items())
        return total / (sum(weights[name] for name in self.parts) or 1)

    def new_items(self, checkpoint: Checkpoint) -> float:
        return _quality(_server(checkpoint), self.parts["items"])

    def all_items(self, checkpoint: Checkpoint) -> float:
        return _quality(_server(checkpoint), self.mixed)


def _server(checkpoint: Checkpoint) -> Server:
    return Server(checkpoint, TARGET, torch.device("cpu"))


def _quality(server: Server, test: Dataset) -> float:
    if errors := rating_errors(server, test):
        return -math.log(errors["rmse"] + 1e-6)
    scores = RankingTest(server, test, _LENGTHS).means([Recall, NormalisedDCG])
    return sum(math.log(score + 1e-3) for score in scores.values()) / len(scores)


def _of_some_users(test: Dataset, rng: np.random.Generator) -> Dataset:
    rows, users = test.target.feedback, test.target.positives()["user"].unique()
    if len(users) <= _MOST_USERS or "rating" in rows:
        return test
    return test.with_feedback(
        rows[rows["user"].isin(rng.choice(users, _MOST_USERS, replace=False))]
    )
