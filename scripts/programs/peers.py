"""Other libraries' models behind one interface: a training part in, a scoring function out."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cmfrec
import lightfm
import numpy as np
import torch
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import threadpool_limits

from xfer_rec import Dataset

Scorer = Callable[[np.ndarray], np.ndarray]  # from user rows to their scores of the target's items


class Problem:
    """A training part as matrices, over the target's items and the users that it can serve."""

    def __init__(self, train: Dataset, users: np.ndarray) -> None:
        self.users, self.items, self.train = users, train.target.items.rows, train
        self.feedback = self.matrix(train)
        self.features, self.compact = cache(self._features), cache(self._compact)

    def matrix(self, part: Dataset, values: str | None = None) -> sparse.csr_matrix:
        return self._whole(part.target.feedback, values)[self.users][:, self.items]

    def _whole(self, rows, values: str | None = None) -> sparse.csr_matrix:
        entries = rows[values] if values else np.ones(len(rows))
        return sparse.csr_matrix(
            (entries, (rows["user"], rows["item"])), self.train.shape, np.float32
        )

    def _features(self, side: str) -> sparse.csr_matrix | None:
        """Every side input, each as unit TF-IDF rows."""
        train = self.train
        blocks = [matrix.values for matrix in train.matrices.values() if matrix.side == side]
        if side == "items" and train.corpus is not None:
            blocks.append(train.corpus.counts)
        if side == "users":
            blocks += [self._whole(domain.feedback) for domain in list(train.domains.values())[1:]]
        rows = getattr(self, side)
        weighted = [
            TfidfTransformer().fit_transform(sparse.csr_matrix(block)[rows]) for block in blocks
        ]
        return sparse.hstack(weighted, "csr", np.float32) if blocks else None

    def _compact(self, side: str) -> np.ndarray | None:
        """cmfrec reads a sparse matrix's zeros as missing, so it gets a dense one."""
        if (features := self.features(side)) is None:
            return None
        if features.shape[1] <= 128:
            return features.toarray()
        return TruncatedSVD(128, random_state=0).fit_transform(features)


class Peer(NamedTuple):
    """``options`` lists each setting's values in order. The search starts from the middle ones."""

    fit: Callable[..., Scorer | None]
    options: dict[str, list[float]]
    new_items: bool


def by_implicit(problem: Problem, alpha: float, regularization: float, factors: int) -> Scorer:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, regularization, alpha, random_state=0)
        model.fit(problem.feedback, show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def by_cmfrec(problem: Problem, alpha: float, penalty: float, side: float) -> Scorer:
    model = cmfrec.CMF_implicit(
        k=128, alpha=alpha, lambda_=penalty, w_user=side, w_item=side, verbose=False
    )
    model.fit(problem.feedback.tocoo(), U=problem.compact("users"), I=problem.compact("items"))
    return lambda users: model.A_[users] @ model.B_.T


def by_cmfrec_on_ratings(problem: Problem, penalty: float, side: float, pattern: float) -> Scorer:
    model = cmfrec.CMF(
        k=40,
        lambda_=penalty,
        w_user=side,
        w_item=side,
        add_implicit_features=True,
        w_implicit=pattern,
        verbose=False,
    )
    model.fit(
        problem.matrix(problem.train, "rating").tocoo(),
        U=problem.compact("users"),
        I=problem.compact("items"),
    )
    return lambda users: (
        model.A_[users] @ model.B_.T
        + model.user_bias_[users, None]
        + model.item_bias_
        + model.glob_mean_
    )


def by_lightfm(problem: Problem, epochs: int, side: float, penalty: float) -> Scorer:
    """WARP, on each row's 24 heaviest features. A row without feedback has no id feature."""

    def features(name: str, axis: int) -> sparse.csr_matrix:
        own, given = sparse.diags(1.0 * (problem.feedback.getnnz(axis) > 0)), problem.features(name)
        return sparse.hstack(
            [own, side * _heaviest(given, 24)] if side and given is not None else [own],
            "csr",
            np.float32,
        )

    users, items = features("users", 1), features("items", 0)
    model = lightfm.LightFM(64, loss="warp", user_alpha=penalty, item_alpha=penalty, random_state=0)
    model.fit(
        problem.feedback.tocoo(), users, items, epochs=epochs, num_threads=torch.get_num_threads()
    )
    (_, left) = model.get_user_representations(users)
    (biases, right) = model.get_item_representations(items)
    return lambda rows: left[rows] @ right.T + biases


def _heaviest(features: sparse.csr_matrix, most: int) -> sparse.csr_matrix:
    entries = features.tocoo()
    order = np.lexsort((-entries.data, entries.row))
    kept = order[np.arange(len(order)) - features.indptr[entries.row] < most]
    return sparse.csr_matrix(
        (entries.data[kept], (entries.row[kept], entries.col[kept])), features.shape
    )


def by_profile(problem: Problem) -> Scorer | None:
    """The cosine of an item's TF-IDF vector with the sum of the user's items'."""
    if (items := problem.features("items")) is None:
        return None
    profiles = problem.feedback @ items
    return lambda users: (items @ profiles[users].toarray().T).T


def by_ease(problem: Problem, penalty: float) -> Scorer:
    """Steck (2019), through the smaller of the two Gram matrices."""
    feedback = problem.feedback
    by_user = feedback.shape[0] < feedback.shape[1]
    gram = torch.from_numpy((feedback @ feedback.T if by_user else feedback.T @ feedback).toarray())
    gram.diagonal().add_(penalty)
    inverse = np.ascontiguousarray(torch.cholesky_inverse(torch.linalg.cholesky(gram)).numpy().T)
    if not by_user:
        return lambda users: -(feedback[users] @ inverse) / inverse.diagonal()
    solved = (feedback.T @ inverse).T
    diagonal = 1 - np.asarray(feedback.multiply(solved).sum(0)).ravel()
    return lambda users: -solved[users] / diagonal


RANKERS = {
    "cmfrec": Peer(
        by_cmfrec,
        {
            "alpha": [1, 2.5, 6, 15, 40, 100, 250, 600],
            "penalty": [6, 12, 25, 50, 100, 200, 400],
            "side": [0.1, 1, 10, 100, 1000],
        },
        True,
    ),
    "LightFM": Peer(
        by_lightfm,
        {"side": [0, 0.1, 0.3, 1], "penalty": [0, 1e-4], "epochs": [10, 20]},
        True,
    ),
    "implicit": Peer(
        by_implicit,
        {
            "alpha": [1.5, 3, 6, 12, 25, 50, 100, 200, 400],
            "regularization": [6, 12, 25, 50, 100, 200, 400, 800],
            "factors": [32, 64, 128, 256, 384],
        },
        False,
    ),
    "TF-IDF": Peer(by_profile, {}, True),
    "EASE": Peer(by_ease, {"penalty": [5, 10, 25, 50, 100, 200, 400, 800, 1600]}, False),
}
RATERS = {
    "cmfrec": Peer(
        by_cmfrec_on_ratings,
        {
            "penalty": [5, 8, 12, 20, 35, 60, 100],
            "side": [0.01, 0.1, 1, 3, 10, 30],
            "pattern": [0.01, 0.1, 0.25, 0.5, 1, 2, 4],
        },
        True,
    )
}
