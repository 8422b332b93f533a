"""The data sets that are known by name."""

from collections.abc import Callable, Mapping
from typing import Any

from xfer_rec.data import public
from xfer_rec.data.dataset import DEFAULTS, Dataset
from xfer_rec.data.generated import generate_catalogue
from xfer_rec.errors import SettingError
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


_READERS: dict[str, Callable[..., dict[str, Any]]] = {
    "files": lambda: {},
    "generated": generate_catalogue,
    "amazon": public.amazon,
    "book_crossing": public.book_crossing,
    "citeulike_a": public.citeulike_a,
    "depaulmovie": public.depaulmovie,
    "douban": public.douban,
    "filmtrust": public.filmtrust,
    "lastfm": public.lastfm,
    "movielens_100k": public.movielens_100k,
    "movielens_1m": public.movielens_1m,
    "movielens_small": public.movielens_small,
}
