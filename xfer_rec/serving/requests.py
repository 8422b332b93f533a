"""The ids that a caller asks about."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from xfer_rec.data.ids import IdColumn, Ids
from xfer_rec.data.tables import read_tables
from xfer_rec.errors import InputError, sample


def distinct_ids(given: Any, side: str) -> IdColumn:
    """One id, any iterable of them or a frame with their column: each once, in the order given."""
    if isinstance(given, pd.DataFrame):
        column = read_tables(given, f"{side}s", [f"{side}_id"])[0].ids(f"{side}_id")
    elif hasattr(given, "tolist") and not isinstance(given, pd.Series | pd.Index):
        column = IdColumn.of(np.asarray(given).reshape(-1))
    else:
        column = IdColumn.of(
            [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
        )
    if (column.codes < 0).any():
        raise InputError(f"One of the {side}s that you asked for has an empty id.")
    return IdColumn(np.arange(len(column.distinct)), column.distinct, column.dtype)


def exclusions(given: Any) -> tuple[IdColumn | None, IdColumn | None]:
    """Users and items for a table or list of pairs, and only items for any other."""
    if isinstance(given, PathLike) or (
        isinstance(given, str) and given.lower().endswith((".csv", ".tsv", ".txt"))
    ):
        given = read_tables(given, "exclude", ["item_id"])[0].frame
    elif (
        isinstance(given, list | set | tuple)
        and given
        and all(isinstance(each, tuple) and len(each) == 2 for each in given)
    ):
        given = pd.DataFrame(list(given), columns=["user_id", "item_id"], dtype=object)
    if (
        isinstance(given, pd.DataFrame)
        and "user_id" in (table := read_tables(given, "exclude", ["item_id"])[0]).frame
    ):
        return table.ids("user_id"), table.ids("item_id")
    return None, None if given is None else distinct_ids(given, "item")


def unknown_ids(side: str, unknown: pd.Index, known: Ids) -> InputError:
    what = (
        f"{side} {sample(unknown)}"
        if len(unknown) == 1
        else f"{len(unknown)} {side}s: {sample(unknown)}"
    )
    advice = " recommend and predict take fallback for such users." * (side == "user")
    return InputError(
        f"Unknown {what}. The model's {side} ids look like {sample(known.text[:3])}.{advice}"
    )
