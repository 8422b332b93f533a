"""xfer-rec beside its peers: the time to the same quality, from data in memory."""

import argparse
import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

import accuracy
import cmfrec
import myfm
import numpy as np
import tomotopy
import torch
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits
from timing import median_seconds, seconds

from xfer_rec import Dataset, Recommender, TopicModel
from xfer_rec.cli.display import show_table
from xfer_rec.inputs import WordCounts
from xfer_rec.kernels import Pairs
from xfer_rec.knowledge.sampler import Sampler
from xfer_rec.knowledge.topic_settings import topic_settings

CPU = {"accelerator": "cpu"}
TOPICS, TOPIC_PRIOR, WORD_PRIOR = 200, 0.1, 0.01
ALPHA, REGULARIZATION = 100, 30


class Row(NamedTuple):
    work: str
    quality: str
    peer_seconds: float
    our_seconds: float
    required_ratio: float


def lda(data: Dataset) -> Iterator[Row]:
    counts, rng = data.corpus.counts, np.random.default_rng(0)
    held = rng.random(counts.shape[0]) < 0.1
    train, score = counts[~held], partial(perplexity, *_halves(counts[held], rng))

    def ours(sweeps: int) -> np.ndarray:
        settings = {"sweeps": sweeps, "alpha": TOPIC_PRIOR, "word_prior": WORD_PRIOR}
        return TopicModel("lda", TOPICS, device="cpu", **settings).fit(train).components_

    peer, peer_seconds, done = _tomotopy_model(train), 0.0, 0
    peer.copy().train(5, workers=torch.get_num_threads())
    for sweeps, required in ((200, 10), (1000, 15)):
        peer_seconds += seconds(partial(peer.train, sweeps - done, workers=torch.get_num_threads()))
        goal, done = score(_tomotopy_topics(peer, counts.shape[1])), sweeps
        needed, reached = _least(lambda n: score(ours(n)), goal, range(4, 200, 2))
        quality = f"perplexity {goal:.0f}; ours {reached:.0f} in {needed} sweeps"
        (our_seconds,) = median_seconds(partial(ours, needed), repeats=3)
        yield Row(
            f"LDA, to tomotopy's {sweeps} sweeps", quality, peer_seconds, our_seconds, required
        )


def swb(data: Dataset) -> Iterator[Row]:
    text = WordCounts.from_scipy(data.corpus.counts, torch.device("cpu"))
    samplers = [
        Sampler.for_training(text, topic_settings(kind, {"topics": TOPICS}), 0)
        for kind in ("lda", "swb")
    ]
    times = median_seconds(*(sampler.sweep for sampler in samplers), repeats=30)
    yield Row("SWB sweep, beside our LDA sweep", "", *times, 0.5)


def als(data: Dataset) -> Iterator[Row]:
    return (_als_row(data, factors) for factors in (64, 200))


def _implicit_fit(saves: sparse.csr_matrix, factors: int) -> AlternatingLeastSquares:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors, REGULARIZATION, ALPHA, iterations=15, random_state=0
        )
        model.fit(saves, show_progress=False)
    return model


def _als_row(data: Dataset, factors: int) -> Row:
    saves = _saves(data)
    peer = partial(_implicit_fit, saves, factors)

    def ours(epochs: int) -> Recommender:
        settings = {"alpha": ALPHA, "regularization": REGULARIZATION, "epochs": epochs}
        return Recommender("ials", factors=factors, trainer=CPU, **settings).fit(data)

    fitted = peer()
    goal = als_objective(saves, fitted.user_factors, fitted.item_factors)
    needed, reached = _least(
        lambda n: als_objective(saves, *(side.to_numpy() for side in ours(n).vectors())),
        goal,
        range(1, 40),
    )
    quality = f"objective {goal:,.0f}; ours {reached:,.0f} in {needed} epochs"
    times = median_seconds(peer, partial(ours, needed))
    return Row(f"ALS, {factors} factors, to implicit's 15 sweeps", quality, *times, 1)


def top_k(data: Dataset) -> Iterator[Row]:
    saves, model = _saves(data), Recommender("ials", factors=200, trainer=CPU).fit(data)
    users, items = model.vectors()
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(200)
    peer.user_factors, peer.item_factors = (np.array(side, order="C") for side in (users, items))

    def theirs(blas_threads: int | None) -> np.ndarray:
        with threadpool_limits(blas_threads, "blas"):
            return peer.recommend(np.arange(len(users)), saves, N=100)[0]

    same = items.index[theirs(1).ravel()] == model.recommend(k=100)["item_id"]
    *peer_times, ours = median_seconds(
        partial(theirs, 1), partial(theirs, None), partial(model.recommend, k=100)
    )
    quality = f"the same factors; {same.mean():.2%} of places agree"
    yield Row("Top 100 for all users, beside implicit", quality, min(peer_times), ours, 1)


def one_user(_: Dataset) -> Iterator[Row]:
    """From a loaded checkpoint. The peer's ids go through a dict and an array: its fastest way."""
    for name in ("ctr_swb", "fusion"):
        with TemporaryDirectory() as folder:
            settings = {"tuning_rounds": 0} if name == "fusion" else {}
            Recommender(name, trainer=CPU, **settings).fit(
                data := Dataset.named("citeulike_a")
            ).save(folder)
            yield _one_user_row(Recommender.load(folder, "cpu"), _saves(data))


def _one_user_row(model: Recommender, saves: sparse.csr_matrix) -> Row:
    users, items = model.vectors()
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(users.shape[1])
    peer.user_factors, peer.item_factors = (np.array(side, order="C") for side in (users, items))
    rows = {user: row for row, user in enumerate(users.index)}
    names = items.index.to_numpy()
    asked = users.index[:1000].tolist()

    def theirs(blas_threads: int | None) -> None:
        with threadpool_limits(blas_threads, "blas"):
            for user in asked:
                names[peer.recommend(rows[user], saves[rows[user]], N=10)[0]]

    *peer_times, ours = median_seconds(
        partial(theirs, 1),
        partial(theirs, None),
        lambda: [len(model.recommend(user)) for user in asked],
    )
    return Row(
        f"1,000 one-user top 10s, {model.recipe.name}",
        f"the same {users.shape[1]} factors",
        min(peer_times),
        ours,
        1,
    )


def fusion(_: Dataset) -> Iterator[Row]:
    data = Dataset.named("citeulike_a")
    (peer,) = median_seconds(partial(_implicit_fit, _saves(data), 200), repeats=3)
    ours = seconds(partial(Recommender("fusion", trainer=CPU).fit, data))
    yield Row(
        "fusion with its tuning, beside one implicit fit", "text and citations", peer, ours, 1 / 30
    )


def bayesian(_: Dataset) -> Iterator[Row]:
    """On MovieLens 1M. myFM is timed once, since its 100 sweeps take a minute or more."""
    train, test = Dataset.named("movielens_1m").split("ratings")
    times = []
    goal = _myfm_rmse(train, test, times, rank=32, sweeps=100, features=False)

    def ours(epochs: int) -> Recommender:
        return Recommender("bayesian_mf", epochs=epochs, trainer=CPU).fit(train)

    needed, reached = _least(lambda n: ours(n).evaluate(test, 1)["rmse"], goal, range(30, 200, 10))
    (our_seconds,) = median_seconds(partial(ours, needed), repeats=2)
    quality = f"RMSE {goal:.4f}; ours {reached:.4f} in {needed} epochs"
    yield Row("Bayesian MF, to myFM's 100 sweeps", quality, times[0], our_seconds, 8)


def features(_: Dataset) -> Iterator[Row]:
    """Accuracy alone, on MovieLens 100K with side features: the mean of three splits."""
    data, errors = Dataset.named("movielens_100k"), []
    for seed in range(3):
        train, test = data.split("ratings", seed=seed)
        ours = [Recommender(name).fit(train).evaluate(test, 1)["rmse"] for name in ("cmf", "fm")]
        errors.append(
            [*ours, _cmfrec_rmse(train, test), _myfm_rmse(train, test, [], 10, 200, True)]
        )
    cmf, fm, by_cmfrec, by_myfm = np.mean(errors, 0)
    show_table(
        ["model", "RMSE", "peer", "its RMSE"],
        [["cmf", cmf, "cmfrec", by_cmfrec], ["fm", fm, "myFM", by_myfm]],
    )
    if max(cmf - by_cmfrec, fm - by_myfm) > 0.003:
        raise SystemExit("More than 0.003 behind a peer.")
    return iter(())


def _cmfrec_rmse(train: Dataset, test: Dataset) -> float:
    """With the best of four settings, without implicit features, on a validation part."""
    rows, held = train.target.feedback, test.target.feedback
    users, items = (
        train.matrices[f"{side}_features"].values.toarray() for side in ("user", "item")
    )
    model = cmfrec.CMF(k=40, lambda_=12, w_user=3, w_item=3, verbose=False)
    model.fit(
        sparse.coo_matrix((rows["rating"], (rows["user"], rows["item"])), train.shape),
        U=users,
        I=items,
    )
    return _rmse(model.predict(held["user"].to_numpy(), held["item"].to_numpy()), test)


def _myfm_rmse(
    train: Dataset, test: Dataset, times: list[float], rank: int, sweeps: int, features: bool
) -> float:
    """With a prior for each field. The time of the fit is added to ``times``."""
    tables, groups = [], []
    for side, size in zip(("user", "item"), train.shape, strict=True):
        matrix = train.matrices[f"{side}_features"]
        tables.append(sparse.hstack([sparse.eye(size), *[matrix.values] * features], "csr", float))
        groups += [size, *np.bincount(matrix.fields).tolist() * features]

    def design(data: Dataset) -> sparse.csr_matrix:
        rows = data.target.feedback
        return sparse.csr_matrix(sparse.hstack([tables[0][rows["user"]], tables[1][rows["item"]]]))

    model, ratings = myfm.MyFMRegressor(rank), train.target.feedback["rating"].to_numpy()
    with contextlib.redirect_stderr(io.StringIO()):
        times.append(
            seconds(partial(model.fit, design(train), ratings, n_iter=sweeps, group_shapes=groups))
        )
    return _rmse(model.predict(design(test)), test)


def _rmse(predicted: np.ndarray, test: Dataset) -> float:
    return float(np.sqrt(np.mean((predicted.clip(1, 5) - test.target.feedback["rating"]) ** 2)))


def perplexity(observed: sparse.csr_array, scored: sparse.csr_array, topics: np.ndarray) -> float:
    """Fit θ on half of each document's tokens, with the topics fixed, and score the other half."""
    words = torch.tensor(topics.T, dtype=torch.float64).contiguous()
    pairs, counts = Pairs.from_scipy(observed), torch.tensor(observed.data, dtype=torch.float64)
    theta = words.new_full((observed.shape[0], len(topics)), 1 / len(topics))
    for _ in range(50):
        theta = TOPIC_PRIOR + theta * pairs.rows(counts / pairs.dot(theta, words), words)
        theta /= theta.sum(1, keepdim=True)
    chances = Pairs.from_scipy(scored).dot(theta, words).numpy()
    return float(np.exp(-np.average(np.log(chances), weights=scored.data)))


def als_objective(saves: sparse.csr_matrix, users: np.ndarray, items: np.ndarray) -> float:
    users, items, (rows, columns) = users.astype(float), items.astype(float), saves.nonzero()
    scores = np.einsum("ij,ij->i", users[rows], items[columns])
    loss = (ALPHA * (1 - scores) ** 2 - scores**2).sum() + (
        (users.T @ users) * (items.T @ items)
    ).sum()
    return float(loss + REGULARIZATION * ((users**2).sum() + (items**2).sum()))


def _least(quality: Callable[[int], float], goal: float, efforts: range) -> tuple[int, float]:
    for effort in efforts:
        if (reached := quality(effort)) <= goal:
            return effort, reached
    raise SystemExit(f"The peer's {goal} was not reached: {reached} after {effort} passes.")


def _saves(data: Dataset) -> sparse.csr_matrix:
    feedback = data.target.feedback
    return sparse.csr_matrix((feedback["count"], (feedback["user"], feedback["item"])), data.shape)


def _halves(counts: sparse.csr_array, rng: np.random.Generator) -> list[sparse.csr_array]:
    first = counts.copy()
    first.data = rng.binomial(counts.data.astype(int), 0.5).astype(counts.dtype)
    halves = [first, counts - first]
    for half in halves:
        half.eliminate_zeros()
    return halves


def _tomotopy_model(counts: sparse.csr_array) -> tomotopy.LDAModel:
    """With its documents loaded and its sampler set up, neither of which is timed."""
    model = tomotopy.LDAModel(k=TOPICS, alpha=TOPIC_PRIOR, eta=WORD_PRIOR, seed=0)
    model.optim_interval = 0  # faster, and a lower perplexity, than when it tunes its prior
    copies = counts.data.astype(int)
    tokens = np.repeat(counts.indices, copies).astype(str)
    for document in np.split(tokens, np.append(0, copies.cumsum())[counts.indptr[1:-1]]):
        model.add_doc(document.tolist())
    model.train(0, workers=1)
    return model


def _tomotopy_topics(model: tomotopy.LDAModel, words: int) -> np.ndarray:
    known = np.array([model.get_topic_word_dist(topic) for topic in range(model.k)])
    topics = known.min(1, keepdims=True).repeat(words, 1)
    topics[:, np.array(list(model.used_vocabs), dtype=int)] = known
    return topics / topics.sum(1, keepdims=True)


def main() -> None:
    benchmarks = {
        run.__name__: run for run in (lda, swb, als, top_k, one_user, fusion, bayesian, features)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=[*benchmarks, "peers"], default=[*benchmarks, "peers"]
    )
    parser.add_argument(
        "--tasks", nargs="+", choices=accuracy.TASKS, default=list(accuracy.TASKS), help="for peers"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="for peers")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The training result may differ")
    data = Dataset.named("citeulike_a", stop_words=None)
    print(
        f"{torch.get_num_threads()} threads, torch {torch.__version__}, tomotopy on {tomotopy.isa}"
    )
    rows = [row for name in options.only if name in benchmarks for row in benchmarks[name](data)]
    if rows:
        show_table(
            ["work", "quality", "peer, s", "ours, s", "ratio", "required"],
            (
                [
                    *row[:4],
                    f"{row.peer_seconds / row.our_seconds:.3g}x",
                    f"{row.required_ratio:.3g}x",
                ]
                for row in rows
            ),
        )
    faults = [
        f"{row.work}: too slow"
        for row in rows
        if row.peer_seconds / row.our_seconds < row.required_ratio
    ]
    if "peers" in options.only:
        faults += accuracy.compare(options.tasks, options.seeds)
    if faults:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
