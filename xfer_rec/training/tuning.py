"""Choosing a recipe's settings and its sources' weights inside the training data."""

import logging
import math
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from xfer_rec.data.dataset import Dataset
from xfer_rec.errors import SettingError, suggest
from xfer_rec.knowledge import KnowledgeCache
from xfer_rec.knowledge.sources import OWN_FEEDBACK, Sources
from xfer_rec.progress import progress
from xfer_rec.recipe import Recipe
from xfer_rec.settings import (
    Portion,
    Positive,
    Seed,
    Weight,
    call_checked,
    checked,
    inside,
    refuse_unknown,
)
from xfer_rec.training.data import TransferData
from xfer_rec.training.module import TransferModule
from xfer_rec.training.rehearsal import Rehearsal, gain
from xfer_rec.training.screening import surprise

log = logging.getLogger(__name__)

Values: TypeAlias = dict[str, Any]

WEIGHTS = "source_weights"
LEAST_PAIRS = 1000  # a validation part of fewer would choose by chance

_TYPES = {
    "penalty": Positive,
    "unobserved_weight": Weight,
    "new_item_lift": Weight,
    "idle_item_lift": Weight,
    "new_item_evenness": Portion,
    "new_user_contrast": Weight,
}
_STARTING_WEIGHT, _LEAST_WEIGHT = 0.5, 0.1
# A source below the first is dropped. One below the second must first help in validation.
_LEAST_SURPRISE, _SURE_SURPRISE = 4.0, 10.0
_SCREENING_FACTORS = 16
_LONGEST_WALK = 5
_SHAPES = {
    "new_item_evenness": ("items", (0.0, 0.5, 1.0)),
    "new_user_contrast": ("users", (1.0, 1.4, 1.8)),
}
_LIFTS = (1.0, 0.8, 1.2, 0.6, 1.45, 1.75, 2.1, 2.6)  # of equally good ones, the first stands
_AS_GOOD = 0.98


class Tuner:
    """Reads a recipe's ``tune`` section. ``start`` has a value for each setting in it."""

    def __init__(
        self, recipe: Recipe, data: TransferData, seed: int, cache: KnowledgeCache
    ) -> None:
        self.recipe, self.data, self.seed, self.cache = recipe, data, seed, cache
        self.rounds, self.trial, self.fixed, self.start = (
            0,
            dict[str, Any](),
            dict[str, Any](),
            dict[str, Any](),
        )
        if section := recipe.config.get("tune"):
            with recipe.naming_settings(), inside("tune"):
                weights = call_checked(self._read, section)
            offered = _offered(self._module(data, self.start, {}))
            for name in weights.keys() - offered.keys():
                raise SettingError(
                    f"model.{WEIGHTS}",
                    f"the data gives no source {name!r}. {suggest(name, offered)}",
                )
            self.start[WEIGHTS] = dict.fromkeys(offered, _STARTING_WEIGHT) | weights

    def _read(
        self, rounds: Seed, values: dict[str, Any], trial: dict[str, Any] | None = None
    ) -> dict[str, float]:
        starts = _starting_values(self.data.data)
        with inside("values"):
            refuse_unknown(values, [*_TYPES, WEIGHTS])
            given = {
                key: checked(key, value, _TYPES[key] | Literal["auto"])
                for key, value in values.items()
                if key != WEIGHTS
            }
            weights = checked(WEIGHTS, values.get(WEIGHTS, {}), dict[str, Weight])
        self.rounds, self.trial = rounds, trial or {}
        self.fixed = {key: value for key, value in given.items() if value != "auto"} | weights
        self.start = {key: self.fixed.get(key, starts[key]) for key in given} | {WEIGHTS: weights}
        return weights

    def carried(self, earlier: Values) -> Values | None:
        """An earlier fit's values, if it chose the same settings. The user's own still stand."""
        if not earlier or _flat(earlier).keys() != _flat(self.start).keys():
            return None
        chosen = _flat(earlier) | self.fixed
        weights = {name: chosen.pop(name) for name in self.start[WEIGHTS]}
        return chosen | {WEIGHTS: weights}

    def run(self) -> Values:
        values, data = self.start, self.data.data
        if self.rounds and len(data.target.positives()) >= LEAST_PAIRS:
            with progress(None, "Tuning", unit=" trials") as self._bar:
                values, sides = self._screened()
                self._rehearsal = Rehearsal(data, sides, self.seed)
                self._inner = TransferData(self._rehearsal.train, self.data.device)
                values = self._searched(values)
        if "idle_item_lift" in values:
            lift, share = values.get("new_item_lift", 1.0), _share_of_new(data)
            idle = self.fixed.get("idle_item_lift", lift**share * min(lift, 1) ** (1 - share))
            values = values | {"idle_item_lift": idle}
        log.info("Chose %s", _listed(values) or "nothing")
        return values

    def _screened(self) -> tuple[Values, set[str]]:
        """Without the sources that chance would equal, and the sides that can serve new rows."""
        weights = dict(self.start[WEIGHTS])
        plain = self._fitted(
            self.data,
            self.start | {WEIGHTS: dict.fromkeys(weights, 0.0)},
            factors=_SCREENING_FACTORS,
        )
        vectors = dict(
            zip(("users", "items"), plain.average.served(plain.objective.served.rule), strict=False)
        )
        sides, self._open_sources = set[str](), list[str]()
        for name, sources in _offered(plain).items():
            if not weights[name]:
                continue
            source, known = sources.source(name), (sources.counts > 0).nonzero()[:, 0]
            table: Any = vectors[sources.side]
            found = surprise(source.features[known.numpy(force=True)], table[known], self.seed)
            log.debug("%s is %.1f deviations above chance", name, found)
            if name in self.fixed or found >= _LEAST_SURPRISE:
                self._open_sources.append(name)
                sides |= set() if source.input == OWN_FEEDBACK else {sources.side}
            if name not in self.fixed and found < _SURE_SURPRISE:
                weights[name] = 0.0
        return self.start | {WEIGHTS: weights}, sides

    def _searched(self, values: Values) -> Values:
        """A walk along each setting in turn. Later rounds leave the sources' weights alone."""
        self._best = self._fitted(self._inner, values)
        self._shape_new_rows()
        self._outcome, self._tried = (
            self._rehearsal.outcome(self._best.checkpoint()),
            {_listed(self._best.tuned)},
        )
        settings = [key for key in ("penalty", "unobserved_weight") if values.get(key)]
        for key in settings + self._open_sources + settings * (self.rounds - 1):
            if key not in self.fixed and not self._walked(key, upwards=False):
                self._walked(key, upwards=True)
        self._shape_new_rows()
        self._lift()
        return self._best.tuned

    def _walked(self, key: str, upwards: bool) -> bool:
        """Whether a step in this direction helped by more than its standard error."""
        before = self._best
        for candidate in _walk(before.tuned, key, upwards, self.fixed):
            if _listed(candidate) in self._tried:
                break
            self._tried.add(_listed(candidate))
            trial = self._fitted(self._inner, candidate)
            outcome = self._rehearsal.outcome(trial.checkpoint())
            gained, error = gain(outcome, self._outcome)
            log.debug("%s: gains %.4f ± %.4f", _listed(candidate), gained, error)
            if gained <= error:
                break
            self._best, self._outcome = trial, outcome
        return self._best is not before

    def _shape_new_rows(self) -> None:
        for key, (side, options) in _SHAPES.items():
            if self._is_open(key, side):
                found = self._rescaled([key], options, side)
                gains = {
                    option: gain([(1, found[option])], [(1, found[self._best.tuned[key]])])
                    for option in options
                }
                best = max(options, key=lambda option: gains[option][0] - gains[option][1])
                if gains[best][0] > gains[best][1]:
                    self._best.tuned = self._best.tuned | {key: best}

    def _lift(self) -> None:
        """The best lift, or the next if that is as good: a full fit sharpens the old items."""
        if self._is_open("new_item_lift", "items"):
            figures = self._rescaled(["new_item_lift", "idle_item_lift"], _LIFTS, "mixed")
            found = {lift: each.mean() for lift, each in figures.items()}
            best = max(found, key=found.__getitem__)
            near = [
                lift
                for lift in _LIFTS
                if lift <= 1.25 * best and found[lift] >= _AS_GOOD * found[best]
            ]
            self._best.tuned = self._best.tuned | {"new_item_lift": max(near)}

    def _is_open(self, key: str, side: str) -> bool:
        return key in self.start and key not in self.fixed and side in self._rehearsal.sides

    def _rescaled(
        self, keys: list[str], options: tuple[float, ...], part: str
    ) -> dict[float, np.ndarray]:
        """Each option's figures on one part. What only rescales new rows needs no new fit."""
        values, found = self._best.tuned, {}
        for option in options:
            self._best.tuned = values | dict.fromkeys(keys, option)
            found[option] = self._rehearsal.figures(self._best.checkpoint(), part)
        self._best.tuned = values
        return found

    def _fitted(self, data: TransferData, values: Values, **changes: Any) -> TransferModule:
        module = self._module(data, values, self.trial | changes)
        module.setup("fit")
        for _ in range(module.epochs):
            module.run_epoch()
        self._bar.update()
        return module

    def _module(self, data: TransferData, values: Values, changes: Values) -> TransferModule:
        config = self.recipe.config
        smaller = {
            key: min(value, config[key])
            for key, value in changes.items()
            if key in ("factors", "epochs")
        }
        return TransferModule(
            Recipe(config | changes | smaller, self.recipe.source),
            data,
            self.seed,
            self.cache,
            tuned=values,
        )


def _starting_values(data: Dataset) -> Values:
    """Both follow the density of the feedback, which puts them near their best on most data."""
    pairs = data.target.positives()
    cells = pairs["user"].nunique() * pairs["item"].nunique()
    odds = 5 * len(pairs) / cells
    return {
        "penalty": 0.5 * math.sqrt(len(pairs) / math.sqrt(cells)),
        "unobserved_weight": odds / (1 + odds),
        "new_item_lift": 1.0,
        "idle_item_lift": 1.0,
        "new_item_evenness": 0.5,
        "new_user_contrast": 1.4,
    }


def _share_of_new(data: Dataset) -> float:
    """Of the items without feedback, the share that a long tail of rare items does not explain.

    Chao's estimate of the unseen gives that tail from the items seen once and twice.
    """
    counts = np.bincount(data.target.positives()["item"], minlength=data.shape[1])
    none, once, twice = np.bincount(counts[data.target.candidates], minlength=3)[:3]
    return float(max(1 - once * (once - 1) / (2 * (twice + 1)) / max(none, 1), 0))


def _offered(module: TransferModule) -> dict[str, Sources]:
    parts = [part for part in module.objective.knowledge.values() if isinstance(part, Sources)]
    return {name: part for part in parts for name in part.offers}


def _flat(values: Values) -> dict[str, float]:
    return {key: value for key, value in values.items() if key != WEIGHTS} | values[WEIGHTS]


def _listed(values: Values) -> str:
    return ", ".join(f"{key} {value:.3g}" for key, value in _flat(values).items())


def _walk(values: Values, key: str, upwards: bool, fixed: Values) -> Iterator[Values]:
    for step in range(1, _LONGEST_WALK + 1):
        step = step if upwards else -step
        if key in values[WEIGHTS]:
            weight = (values[WEIGHTS][key] or upwards * _STARTING_WEIGHT / 2) * 2.0**step
            yield values | {WEIGHTS: values[WEIGHTS] | {key: weight * (weight >= _LEAST_WEIGHT)}}
        elif key == "penalty":
            yield values | {key: values[key] * 1.5**step}
        else:  # the best penalty grows with the weight of the unobserved pairs
            follows = (
                {"penalty": values["penalty"] * 1.5**step}
                if "penalty" in values.keys() - fixed.keys()
                else {}
            )
            yield values | follows | {key: values[key] * 2.25**step}
