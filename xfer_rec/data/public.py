"""Readers of the public data sets, from ``$XFER_REC_DATA/<folder>`` to ``Dataset`` keywords."""

import csv
import io
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from xfer_rec.errors import InputError

_RATINGS = ["user_id", "item_id", "rating", "timestamp"]
_EDGES = ["source", "target"]


def citeulike_a(text: Literal["abstracts", "titles"]) -> dict[str, Any]:
    """Its tags are left out: those who saved an article wrote them, so they leak its saves."""
    saves, citations = (_lists("citeulike-a", name) for name in ("users.dat", "citations.dat"))
    if text == "titles":
        documents = _columns("citeulike-a", "titles.tsv", "\t")
    else:
        lines, numbers = _ragged(_file("citeulike-a", "mult.dat").read_text("ascii"))
        vocabulary = _file("citeulike-a", "vocabulary.dat").read_text("utf-8").split()
        words = pd.Categorical.from_codes(numbers[::2], vocabulary)
        documents = pd.DataFrame(
            {"item_id": _as_text(lines[::2]), "word": words, "count": numbers[1::2]}
        )
    return {
        "interactions": saves,
        "item_text": documents,
        "item_graph": citations.set_axis(_EDGES, axis=1),
    }


def movielens_1m() -> dict[str, Any]:
    movies = _columns("ml-1m", "movies.dat", "::", ["item_id", "title", "genres"])
    plots = _columns("ml-1m", "ml_plot.dat", "::", ["item_id", "text"])
    users = _columns("ml-1m", "users.dat", "::", ["user_id", "gender", "age", "occupation", "zip"])
    return {
        "interactions": _columns("ml-1m", "ratings.dat", "::", _RATINGS),
        "item_text": plots[plots["item_id"].isin(movies["item_id"])],  # it also holds other films
        "item_features": _films(movies),
        "user_features": _people(users, users["age"]),
    }


def movielens_100k() -> dict[str, Any]:
    genres = _columns("ml-100k", "u.genre", "|", ["name", "number"])["name"].tolist()
    movies = _columns(
        "ml-100k", "u.item", "|", ["item_id", "title", "date", "video", "url", *genres]
    )
    movies["genres"] = movies[genres].astype(object).dot(pd.Index(genres) + "|").str.rstrip("|")
    users = _columns("ml-100k", "u.user", "|", ["user_id", "age", "gender", "occupation", "zip"])
    return {
        "interactions": _columns("ml-100k", "u.data", "\t", _RATINGS),
        "item_features": _films(movies),
        "user_features": _people(users, users["age"] // 5 * 5),
    }


def movielens_small() -> dict[str, Any]:
    ratings, movies, tags = (
        _file("ml-latest-small", f"{name}.csv") for name in ("ratings", "movies", "tags")
    )
    films = pd.read_csv(movies, dtype=str).rename(columns={"movieId": "item_id"})
    return {"interactions": ratings, "item_features": _films(films), "tags": tags}


def filmtrust() -> dict[str, Any]:
    return {
        "interactions": _columns("filmtrust", "ratings.txt", " ", _RATINGS[:3]),
        "user_graph": _columns("filmtrust", "trust.txt", " ", [*_EDGES, "weight"]),
    }


def lastfm() -> dict[str, Any]:
    """Each artist that a user played is one event."""
    plays, friends, tags = (
        _columns("hetrec2011-lastfm-2k", f"user_{name}.dat", "\t").astype(str)
        for name in ("artists", "friends", "taggedartists")
    )
    return {
        "interactions": plays.iloc[:, :2].set_axis(_RATINGS[:2], axis=1),
        "user_graph": friends.set_axis(_EDGES, axis=1),
        "tags": tags.iloc[:, :3].set_axis([*_RATINGS[:2], "tag"], axis=1),
    }


def douban(target: Literal["music", "books"]) -> dict[str, Any]:
    ratings = {
        name: _columns("douban-book-music", f"douban_{folder}/ratings.dat", "\t", _RATINGS[:3])
        for name, folder in (("music", "music"), ("books", "book"))
    }
    return {"interactions": ratings.pop(target), "domains": ratings}


def amazon(target: Literal["food", "kitchen"]) -> dict[str, Any]:
    """Each line of each file is a user of its own."""
    folder, frames = "amazon-food-kitchen", []
    for name in ("train_overlap", "valid", "test", "train_A", "train_B"):
        lines, items = _ragged(_file(folder, f"{name}.txt").read_text("ascii"))
        users = f"{name}-" + pd.Series(lines).astype(str)
        frames.append(pd.DataFrame({"user_id": users, "item_id": items.astype(str)}))
    purchases, domains = pd.concat(frames), {}
    for name, letter in (("food", "A"), ("kitchen", "B")):
        titles = _columns(folder, f"items_{letter}.tsv", "\t")[["item", "title"]].astype(str)
        own = purchases[purchases["item_id"].isin(titles["item"])]
        domains[name] = {"interactions": own, "item_text": titles}
    return {**domains.pop(target), "domains": domains}


def book_crossing(source: Literal["views", "movielens"]) -> dict[str, Any]:
    ratings = _file("book-crossing-subset", "book_ratings.dat")
    if source == "views":
        return {
            "interactions": ratings,
            "feedback": {"views": ratings.with_name("book_history.dat")},
        }
    films = {"interactions": _columns("ml-100k", "u.data", "\t", _RATINGS), "shared": "none"}
    return {"interactions": ratings, "domains": {"films": films}}


def depaulmovie() -> dict[str, Any]:
    return {"interactions": pd.read_csv(_file("depaulmovie", "ratings.txt"), dtype={"userid": str})}


def _films(movies: pd.DataFrame) -> pd.DataFrame:
    decade = movies["title"].str.extract(r"\((\d{3})\d\)\s*$")[0] + "0s"
    return movies[["item_id", "genres"]].assign(decade=decade)


def _people(users: pd.DataFrame, age: pd.Series) -> pd.DataFrame:
    """Codes and bands get a label, so that they are read as categories and not as amounts."""
    return users[["user_id", "gender"]].assign(
        age="from " + age.astype(str),
        occupation="job " + users["occupation"].astype(str),
        region="zip " + users["zip"].astype(str).str[0],
    )


def _file(folder: str, name: str) -> Path:
    root = os.environ.get("XFER_REC_DATA")
    if not root:
        raise InputError(f"Set XFER_REC_DATA to the folder that holds {folder}/{name}.")
    if not (path := Path(root) / folder / name).is_file():
        raise InputError(
            f"There is no file {path}. Check XFER_REC_DATA; docs/data.md lists the files."
        )
    return path


def _columns(
    folder: str, name: str, separator: str, names: list[str] | None = None
) -> pd.DataFrame:
    """An unquoted file. Those that have no header, and so come with ``names``, are Latin-1."""
    content = _file(folder, name).read_bytes().replace(separator.encode(), b"\x1f")
    return pd.read_csv(
        io.BytesIO(content),
        sep="\x1f",
        names=names,
        dtype=dict.fromkeys(["user_id", "item_id", *_EDGES, "zip"], "category"),
        quoting=csv.QUOTE_NONE,
        keep_default_na=False,
        encoding="latin-1" if names else "utf-8",
    )


def _lists(folder: str, name: str) -> pd.DataFrame:
    lines, numbers = _ragged(_file(folder, name).read_text("ascii"))
    return pd.DataFrame({"user_id": _as_text(lines), "item_id": _as_text(numbers)})


def _ragged(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Lines of numbers: each but a line's first, after the index of its line."""
    lines = pa.array(text.replace(":", " ").replace(",", " ").splitlines())
    rows = pc.list_slice(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), 1)
    return pc.list_parent_indices(rows).to_numpy(), rows.flatten().cast(pa.int64()).to_numpy()


def _as_text(numbers: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(numbers, np.arange(numbers.max() + 1).astype(str))
