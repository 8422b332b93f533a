"""Scoring a model's predictions against held-out ratings."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import MeanAbsoluteError, MeanSquaredError

from xfer_rec.data.dataset import Dataset
from xfer_rec.serving import Server


def rating_errors(server: Server, test: Dataset) -> dict[str, float]:
    """``rmse`` and ``mae``, if the model predicts ratings and the test has them."""
    if not (pair := predicted_and_given(server, test)):
        return {}
    with torch.device("cpu"):
        metrics = {"rmse": MeanSquaredError(squared=False), "mae": MeanAbsoluteError()}
        return {name: float(metric(*pair)) for name, metric in metrics.items()}


def predicted_and_given(server: Server, test: Dataset) -> list[Tensor]:
    """For the pairs that training did not see. The average row stands in for an unknown id."""
    theirs, rows = test.target, test.target.feedback
    if server.response is None or "rating" not in rows:
        return []
    users = theirs.users.column(rows["user"].to_numpy())
    items = theirs.items.column(rows["item"].to_numpy())
    fresh = ~server.has_seen(server.users.rows_of(users), server.items.rows_of(items))
    if not fresh.any():
        return []
    predicted = server.score(users, items, True, theirs.context)["score"]
    return [
        torch.from_numpy(np.asarray(values, float)[fresh]) for values in (predicted, rows["rating"])
    ]
