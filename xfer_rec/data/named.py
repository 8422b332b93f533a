"""The data sets that are known by name. Real ones are read from ``$XFER_REC_DATA/<folder>``."""

import csv
import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from xfer_rec.data.dataset import DEFAULTS, Dataset
from xfer_rec.data.generated import generate_catalogue
from xfer_rec.errors import InputError, SettingError
from xfer_rec.settings import call_checked, inside, read_defaults, refuse_unknown


def load_named(name: str, changes: Mapping[str, Any]) -> Dataset:
    """Settings that are ``Dataset`` keywords go to it, and the rest to the set's own reader."""
    defaults = read_defaults("data", name)
    with inside("data"):
        refuse_unknown(changes, {**DEFAULTS, **defaults})
        if name != "files" and changes.get("interactions") is not None:
            raise SettingError(
                "interactions", f"{name} has its own. For your files, add data=files."
            )
        settings = {**defaults, **changes}
        del settings["name"]
        own = {key: settings.pop(key) for key in defaults if key not in DEFAULTS}
        inputs = call_checked(_READERS[name], own)
        inputs |= {key: value for key, value in settings.items() if value or key not in inputs}
        if inputs.get("interactions") is None:
            raise SettingError("interactions", "name a file with the columns user_id and item_id.")
        return Dataset(**inputs)


def _citeulike_a(text: Literal["abstracts", "titles"]) -> dict[str, pd.DataFrame]:
    users, items = _ragged(_file("citeulike-a", "users.dat"))
    saves = pd.DataFrame({"user_id": _as_text(users), "item_id": _as_text(items)})
    if text == "titles":
        titles = _file("citeulike-a", "titles.tsv")
        return {"interactions": saves, "item_text": _columns(titles, "\t", None)}
    documents, numbers = _ragged(_file("citeulike-a", "mult.dat"))
    vocabulary = _file("citeulike-a", "vocabulary.dat").read_text("utf-8").split()
    counts = {
        "item_id": _as_text(documents[::2]),
        "word": pd.Categorical.from_codes(numbers[::2], vocabulary),
        "count": numbers[1::2],
    }
    return {"interactions": saves, "item_text": pd.DataFrame(counts)}


def _movielens_1m() -> dict[str, pd.DataFrame]:
    ratings, movies, plots = (
        _columns(_file("ml-1m", name), "::", columns)
        for name, columns in (
            ("ratings.dat", ["user_id", "item_id", "rating", "timestamp"]),
            ("movies.dat", ["item_id", "title", "genres"]),
            ("ml_plot.dat", ["item_id", "text"]),
        )
    )
    plots = plots[plots["item_id"].isin(movies["item_id"])]  # it also holds other films
    return {"interactions": ratings, "item_text": plots, "item_features": movies}


def _file(folder: str, name: str) -> Path:
    root = os.environ.get("XFER_REC_DATA")
    if not root:
        raise InputError(f"Set XFER_REC_DATA to the folder that holds {folder}/{name}.")
    if not (path := Path(root) / folder / name).is_file():
        raise InputError(
            f"There is no file {path}. Check XFER_REC_DATA; docs/data.md lists the files."
        )
    return path


def _columns(path: Path, separator: str, names: list[str] | None) -> pd.DataFrame:
    """An unquoted file. MovieLens is Latin-1 and has no header, so it comes with ``names``."""
    content = path.read_bytes().replace(separator.encode(), b"\x1f")
    return pd.read_csv(
        io.BytesIO(content),
        sep="\x1f",
        names=names,
        usecols=names and names[:3],
        dtype={"user_id": "category", "item_id": "category"},
        quoting=csv.QUOTE_NONE,
        keep_default_na=False,
        encoding="latin-1" if names else "utf-8",
    )


def _ragged(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Lines of a length and then numbers: each of those numbers, after the index of its line."""
    lines = pa.array(path.read_text("ascii").replace(":", " ").splitlines())
    rows = pc.list_slice(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), 1)
    return pc.list_parent_indices(rows).to_numpy(), rows.flatten().cast(pa.int64()).to_numpy()


def _as_text(numbers: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(numbers, np.arange(numbers.max() + 1).astype(str))


_READERS: dict[str, Callable[..., dict[str, pd.DataFrame]]] = {
    "files": lambda: {},
    "generated": generate_catalogue,
    "citeulike_a": _citeulike_a,
    "movielens_1m": _movielens_1m,
}
