"""A generated shop of hobby books. No user, title or save in it is real."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from xfer_rec.settings import Count, Seed

THEMES = {
    "Astronomy": "telescope galaxy nebula comet orbit eclipse planet starlight lunar meteor",
    "Baking": "sourdough flour oven pastry yeast crust dough butter brioche knead",
    "Birding": "warbler plumage nest heron migration falcon birdsong wetland finch owl",
    "Chess": "gambit endgame bishop rook checkmate pawn opening knight tactics castling",
    "Cycling": "saddle pedal gravel peloton derailleur climb spoke tyre sprint cadence",
    "Gardening": "compost seedling pruning orchard mulch perennial greenhouse soil bloom trellis",
    "Jazz": "saxophone swing bebop chord improvisation trumpet rhythm blues quartet groove",
    "Knitting": "yarn stitch wool needle cardigan cable purl lace mitten scarf",
    "Photography": "aperture lens shutter portrait exposure tripod darkroom focus zoom flash",
    "Pottery": "clay glaze kiln wheel porcelain stoneware teapot slip raku vase",
    "Sailing": "harbour keel mast anchor regatta tide rigging rudder spinnaker compass",
    "Woodwork": "chisel dovetail walnut lathe joinery sawdust plane oak mortise veneer",
}
BOILERPLATE = "book edition guide paperback pages illustrated chapter readers shipping publisher"
FORMATS = ("Handbook", "Primer", "Companion", "Workshop", "Almanac", "Notebook")

_THEME_WORDS, _BOILERPLATE_WORDS, _CODE_REPEATS = 24, 7, 3
_SAVES_PER_USER = 25
_NEW_ITEM_SHARE = 0.1


def generate_catalogue(
    users: Count = 1000, items: Annotated[int, Field(ge=50)] = 1200, seed: Seed = 0
) -> dict[str, pd.DataFrame]:
    """``Dataset`` keywords for a shop whose texts hold themes, boilerplate and product codes.

    Each user saves from two themes, and more often the popular books. The last tenth of the books
    are new: they have text and no saves.
    """
    rng = np.random.default_rng(seed)
    words = np.array([text.split() for text in THEMES.values()])
    themes, per_theme = words.shape
    theme = np.arange(items) % themes
    item_ids = "book-" + pd.Series(np.arange(items)).astype(str).str.zfill(len(str(items)))

    # A fifth of a book's theme words come from a second theme.
    second = rng.integers(themes, size=(items, 1))
    word_theme = np.where(rng.random((items, _THEME_WORDS)) < 0.2, second, theme[:, None])
    tokens = np.hstack(
        [
            words[word_theme, rng.integers(per_theme, size=word_theme.shape)],
            rng.choice(BOILERPLATE.split(), (items, _BOILERPLATE_WORDS)),
            np.char.add("zx", np.arange(items).astype(str))[:, None].repeat(_CODE_REPEATS, axis=1),
        ]
    )
    first = rng.integers(per_theme, size=items)
    other = (first + rng.integers(1, per_theme, size=items)) % per_theme
    title = _join(
        np.char.capitalize(words[theme, first]),
        np.full(items, "and"),
        np.char.capitalize(words[theme, other]),
        rng.choice(FORMATS, items),
    )

    tastes = rng.integers(themes, size=(users, 2))
    user = np.repeat(np.arange(users), 3 + rng.geometric(1 / _SAVES_PER_USER, users))
    saved_theme = tastes[user, (rng.random(len(user)) < 0.35).astype(int)]
    stray = rng.random(len(user)) < 0.05
    saved_theme[stray] = rng.integers(themes, size=stray.sum())
    shelf = int(items * (1 - _NEW_ITEM_SHARE)) // themes
    saved = saved_theme + themes * (shelf * rng.random(len(user)) ** 2).astype(int)
    user_ids = "user-" + pd.Series(np.arange(users)).astype(str).str.zfill(len(str(users)))
    saves = pd.DataFrame({"user": user, "item": saved}).drop_duplicates()

    return {
        "interactions": pd.DataFrame(
            {"user_id": user_ids.array[saves["user"]], "item_id": item_ids.array[saves["item"]]}
        ),
        "item_text": pd.DataFrame(
            {"item_id": item_ids, "title": title, "text": _join(*rng.permuted(tokens, axis=1).T)}
        ),
        "item_features": pd.DataFrame(
            {"item_id": item_ids, "genres": np.array(list(THEMES))[theme]}
        ),
    }


def _join(*columns: np.ndarray) -> pd.Series:
    return pd.Series(columns[0]).str.cat([pd.Series(column) for column in columns[1:]], sep=" ")
