"""``fusion`` beside tuned peers on the same splits, and with a shuffled source added."""

import copy
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from peers import RANKERS, RATERS, Peer, Problem, Scorer

from xfer_rec import Dataset, Recommender
from xfer_rec.cli.display import show_table

TASKS = {
    "CiteULike-a": ("citeulike_a", "warm"),
    "CiteULike-a, new items": ("citeulike_a", "cold_items"),
    "Douban music": ("douban", "warm"),
    "Last.fm": ("lastfm", "warm"),
    "MovieLens 100K": ("movielens_100k", "warm"),
    "Douban music, ratings": ("douban", "ratings"),
    "FilmTrust, ratings": ("filmtrust", "ratings"),
    "MovieLens 100K, ratings": ("movielens_100k", "ratings"),
}
TIE = {"recall": 0.01, "rmse": 0.002}  # relative; less than the seeds differ by
SHUFFLED_COST = 0.01


class Result(NamedTuple):
    """``quality`` is Recall@20, or the negative of RMSE."""

    quality: float
    seconds: float


def compare(tasks: list[str], seeds: list[int]) -> list[str]:
    """Show the table, and return what fell short."""
    rows, faults = [], []
    for task in tasks:
        name, split = TASKS[task]
        data = Dataset.named(name)
        users = np.unique(data.target.feedback["user"])
        parts = [data.split(split, seed=seed) for seed in seeds]
        found = {
            "fusion": _fusion(parts, users),
            "shuffled": _fusion(list(_with_noise(parts)), users),
        }
        train, validation, _ = data.split(split, seed=seeds[0], validation=0.1)
        for label, peer in (RATERS if split == "ratings" else RANKERS).items():
            if (peer.new_items or split != "cold_items") and (
                result := _peer(peer, (train, validation), parts, users)
            ):
                found[label] = result
        ours, tie = found["fusion"].quality, TIE["rmse" if split == "ratings" else "recall"]
        for label, (quality, _) in found.items():
            if label in RANKERS and quality - ours > tie * abs(ours):
                faults.append(f"{task}: {label} is ahead")
        if ours - found["shuffled"].quality > SHUFFLED_COST * abs(ours):
            faults.append(f"{task}: the shuffled source costs too much")
        cells = {
            label: f"{abs(quality):.4f} ({seconds:.0f} s)"
            for label, (quality, seconds) in found.items()
        }
        rows.append([task, *(cells.get(label, "") for label in ("fusion", "shuffled", *RANKERS))])
        print(f"{task}: {cells}", flush=True)
    show_table(["Recall@20, or RMSE", "fusion", "with a shuffled source", *RANKERS], rows)
    return faults


def quality_of(scorer: Scorer, problem: Problem, test: Dataset) -> float:
    """One function scores every library."""
    rated, rng = test.split_by_ratings, np.random.default_rng(0)
    held, figures = problem.matrix(test, "rating" if rated else None), []
    others = [] if test.candidates is None else ~np.isin(problem.items, test.candidates)
    tested = np.flatnonzero(held.getnnz(1))
    for users in np.array_split(tested, len(tested) // 1000 + 1):
        scores, truth = np.array(scorer(users), np.float32), held[users].toarray()
        if rated:
            figures.append((scores.clip(held.data.min(), held.data.max()) - truth)[truth > 0] ** 2)
            continue
        scores[problem.feedback[users].nonzero()] = scores[:, others] = -np.inf
        order = rng.permutation(scores.shape[1])  # ties favour no item
        best = order[np.argpartition(-scores[:, order], 20)[:, :20]]
        figures.append(np.take_along_axis(truth, best, 1).sum(1) / truth.sum(1))
    mean = float(np.concatenate(figures).mean())
    return -(mean**0.5) if rated else mean


def _fusion(parts: list[tuple[Dataset, Dataset]], users: np.ndarray) -> Result:
    found = []
    for train, test in parts:
        start = time.perf_counter()
        model = Recommender("fusion", trainer={"accelerator": "cpu"}).fit(train)
        seconds, problem = time.perf_counter() - start, Problem(train, users)
        found.append((quality_of(_scorer_of(model, problem), problem, test), seconds))
    return Result(*np.mean(found, 0))


def _scorer_of(model: Recommender, problem: Problem) -> Scorer:
    server = model._server(None)
    left, right = server.user_vectors[problem.users], server.item_vectors[problem.items]
    return lambda users: (server.response or (lambda scores: scores))(left[users] @ right.T).numpy()


def _with_noise(parts: list[tuple[Dataset, Dataset]]) -> Iterator[tuple[Dataset, Dataset]]:
    """The training feedback with its ids shuffled, as a source on both sides."""
    for seed, (train, test) in enumerate(parts):
        noisy = copy.copy(train)
        noisy.feedback = {"noise": train.target}
        noisy.feedback = train.feedback | noisy.shuffled(seed=seed).feedback
        yield noisy, test


def _peer(
    peer: Peer,
    tuning: tuple[Dataset, Dataset],
    parts: list[tuple[Dataset, Dataset]],
    users: np.ndarray,
) -> Result | None:
    """Tuned on the first seed's validation part. The time is of that search and one more fit."""
    start, problem = time.perf_counter(), Problem(tuning[0], users)

    def settings(places: tuple[int, ...]) -> dict[str, float]:
        return {
            key: values[place]
            for (key, values), place in zip(peer.options.items(), places, strict=True)
        }

    @cache
    def validated(places: tuple[int, ...]) -> float:
        return quality_of(peer.fit(problem, **settings(places)), problem, tuning[1])

    sizes = [len(values) for values in peer.options.values()]
    best = _climbed(validated, sizes) if sizes else ()
    searching, found = time.perf_counter() - start, []
    for train, test in parts:
        start, problem = time.perf_counter(), Problem(train, users)
        if (scorer := peer.fit(problem, **settings(best))) is None:
            return None
        seconds = searching + time.perf_counter() - start
        found.append((quality_of(scorer, problem, test), seconds))
    return Result(*np.mean(found, 0))


def _climbed(quality: Callable[[tuple[int, ...]], float], sizes: list[int]) -> tuple[int, ...]:
    """Each setting moves one value at a time, and the first two together, until no move helps."""
    best = tuple((size - 1) // 2 for size in sizes)
    before = None
    axes = np.eye(len(sizes), dtype=int)
    while best != before:
        before = best
        for move in (sign * axis for axis in [axes[:2].sum(0), *axes] for sign in (1, -1)):
            while (best + move >= 0).all() and (best + move < sizes).all():
                if quality(moved := tuple((best + move).tolist())) <= quality(best):
                    break
                best = moved
    return best
