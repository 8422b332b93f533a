"""Rewrite the table in docs/transfer.md: each method on real data, with and without transfer."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from xfer_rec import Dataset, Recommender
from xfer_rec.recipe import Recipe

PAGE = Path(__file__).parents[2] / "docs" / "transfer.md"
SEEDS = (0, 1, 2)
TASKS = {
    "MovieLens 100K, features": ["cmf", "fm", "svdfeature", "bmfsi"],
    "MovieLens 100K, likes": ["cst", "tcf_cmtf", "tcf_csvd", "itcf"],
    "MovieLens 100K, intervals": ["tif"],
    "FilmTrust, trust": ["sorec", "rste", "socialmf"],
    "MovieLens small, tags": ["tagicofi"],
    "Douban music, books": ["cmf", "cst", "fm"],
    "Book-Crossing, views": ["cst", "tcf_csvd"],
    "Book-Crossing, MovieLens": ["cbt", "rmgm"],
    "DePaulMovie, context": ["fm"],
    "Last.fm, friends": ["socialmf"],
}
NAMES = {
    "MovieLens 100K": "movielens_100k",
    "MovieLens small": "movielens_small",
    "FilmTrust": "filmtrust",
    "Douban music": "douban",
    "Book-Crossing": "book_crossing",
    "DePaulMovie": "depaulmovie",
    "Last.fm": "lastfm",
}


@cache
def parts(task: str, seed: int) -> tuple[Dataset, Dataset]:
    name, source = task.split(", ")
    data = Dataset.named(NAMES[name], **({"source": "movielens"} if source == "MovieLens" else {}))
    if source in ("likes", "intervals"):
        data = _coarsened(data, source, seed)
    return data.split("ratings" if "rating" in data.interactions else "warm", seed=seed)


def _coarsened(data: Dataset, source: str, seed: int) -> Dataset:
    """60% of the ratings leave the target, before any split, and keep only whether they reach 4."""
    rows = data.interactions
    coarse = np.random.default_rng([seed, 9]).random(len(rows)) < 0.6
    pairs, liked = rows.loc[coarse, ["user_id", "item_id"]], rows.loc[coarse, "rating"] >= 4
    if source == "likes":
        return Dataset(rows[~coarse], feedback={"likes": pairs.assign(rating=1 * liked)})
    return Dataset(rows[~coarse], intervals=pairs.assign(low=1 + 3 * liked, high=3 + 2 * liked))


def row(task: str, name: str) -> str:
    recipe, figures, times = Recipe.load(name), [], []
    for seed in SEEDS:
        train, test = parts(task, seed)
        models = [Recommender(each, seed=seed).fit(train) for each in (recipe.plain(), recipe)]
        metrics = [model.evaluate(test, k=20) for model in models]
        figures.append([found.get("rmse", found["recall@20"]) for found in metrics])
        times.append(models[1].fit_seconds)
    without, with_it = np.transpose(figures)
    gains = without - with_it if "rmse" in metrics[0] else with_it - without
    verdict = "no clear effect"
    if abs(gains.mean()) >= 0.001 and abs(np.sign(gains).sum()) == len(SEEDS):
        verdict = "helps" if gains.mean() > 0 else "hurts"
    cells = [f"{values.mean():.3f} ± {values.std(ddof=1):.3f}" for values in (without, with_it)]
    metric = "RMSE" if "rmse" in metrics[0] else "Recall@20"
    cells = [f"`{name}`", task, metric, *cells, verdict, f"{np.mean(times):.1f} s"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    lines = [
        "| Method | Data, source | Metric | Without | With | Transfer | Fit |",
        "|---" * 7 + "|",
    ]
    for task, names in TASKS.items():
        for name in names:
            lines.append(row(task, name))
            print(lines[-1], flush=True)
    table = "\n".join(lines) + "\n"
    PAGE.write_text(
        re.sub(r"\| Method \| Data.*\n(\|.*\n)*", table, PAGE.read_text("utf-8")), "utf-8"
    )


if __name__ == "__main__":
    main()
