"""Choosing a recipe's settings and its sources' weights inside the training data."""

import logging
import math
from functools import partial
from typing import Any, Literal

import numpy as np

from xfer_rec.checkpoint import Checkpoint
from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import TARGET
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
from xfer_rec.training.rehearsal import Rehearsal
from xfer_rec.training.screening import surprise
from xfer_rec.training.search import STARTING_WEIGHT, WEIGHTS, Search, Stage, Values, flat, listed

log = logging.getLogger(__name__)

LEAST_PAIRS = 1000  # a validation part of fewer would choose by chance
# The lists of one small validation part are too noisy to rank near settings, so several are drawn.
_STEADY_PAIRS, _MOST_DRAWS = 200_000, 3

_TYPES = {
    "penalty": Positive,
    "unobserved_weight": Weight,
    "new_item_lift": Weight,
    "idle_item_lift": Weight,
    "new_item_evenness": Portion,
    "new_user_contrast": Weight,
}
# A source below the first is dropped. One below the second must first help in validation.
_LEAST_SURPRISE, _SURE_SURPRISE = 4.0, 10.0
_LEAST_ROWS, _FEW_ROWS = 30, 100  # too few for that test, and for that validation
_MOST_GROWTH = 2
_SCREENING_FACTORS = 16


class Tuner:
    """Reads a recipe's ``tune`` section. ``start`` has a value for each setting in it."""

    def __init__(
        self, recipe: Recipe, data: TransferData, seed: int, cache: KnowledgeCache
    ) -> None:
        self.recipe, self.data, self.seed, self.cache = recipe, data, seed, cache
        self.rounds = 0
        self.trial: Values = {}
        self.fixed: Values = {}
        self.start: Values = {}
        if section := recipe.config.get("tune"):
            with recipe.naming_settings(), inside("tune"):
                weights = call_checked(Tuner._read, section, self)
            module = self._module(data, self.start, {})
            offered, rated = _offered(module), module.objective.served.response is not None
            self._pairs = len(data.data) if rated else len(data.data.target.positives())
            self._draws = 1 if rated else min(max(_STEADY_PAIRS // self._pairs, 1), _MOST_DRAWS)
            for name in weights.keys() - offered.keys():
                raise SettingError(
                    f"model.{WEIGHTS}",
                    f"the data gives no source {name!r}. {suggest(name, offered)}",
                )
            self.start[WEIGHTS] = dict.fromkeys(offered, STARTING_WEIGHT) | weights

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

    def carried(self, earlier: Checkpoint, resumed: bool) -> Values | None:
        """An earlier fit's values, if it chose them on such data. The user's own still stand."""
        values, pairs = earlier.hyper_parameters.get("tuned"), len(earlier.domains[TARGET].seen)
        if not values or flat(values).keys() != flat(self.start).keys():
            return None
        chose = earlier.hyper_parameters["model"]["tune"]["rounds"] and pairs >= LEAST_PAIRS
        if not resumed and not (chose and len(self.data.data) <= _MOST_GROWTH * pairs):
            return None
        chosen = flat(values) | self.fixed
        weights = {name: chosen.pop(name) for name in self.start[WEIGHTS]}
        return chosen | {WEIGHTS: weights}

    def run(self) -> Values:
        values, data = self.start, self.data.data
        if self.rounds and self._pairs >= LEAST_PAIRS:
            with progress(None, "Tuning", unit=" trials") as self._bar:
                values, sources = self._screened()
                sides = _described(sources)
                stages = [self._stage(sides, draw) for draw in range(self._draws)]
                values = Search(stages, values, self.fixed).run(list(sources), self.rounds)
        if "idle_item_lift" in values:
            lift, share = values.get("new_item_lift", 1.0), _share_of_new(data)
            idle = self.fixed.get("idle_item_lift", lift**share * min(lift, 1) ** (1 - share))
            values = values | {"idle_item_lift": idle}
        log.info("Fitting with %s", listed(values) or "nothing to tune")
        return values

    def _stage(self, sides: dict[str, np.ndarray], draw: int) -> Stage:
        rehearsal = Rehearsal(self.data.data, sides, self.data.device, self.seed, draw)
        data = TransferData(rehearsal.train, self.data.device, self.data.processes)
        return Stage(partial(self._fitted, data), rehearsal)

    def _screened(self) -> tuple[Values, dict[str, Sources]]:
        """The start, less the sources that chance might equal; and those that are worth a trial."""
        weights, worth_trying = dict(self.start[WEIGHTS]), {}
        without = self.start | {WEIGHTS: dict.fromkeys(weights, 0.0)}
        plain = self._fitted(self.data, without, factors=_SCREENING_FACTORS)
        users, items, _ = plain.average.served(plain.objective.served.rule)
        for name, sources in _offered(plain).items():
            if not weights[name]:
                continue
            known, found = (sources.counts > 0).nonzero()[:, 0], math.inf
            if name not in self.fixed and len(known) >= _LEAST_ROWS:
                features = sources.source(name).features[known.numpy(force=True)]
                found = surprise(
                    features, (users if sources.side == "users" else items)[known], self.seed
                )
                found = self.data.processes.first(found)
                log.debug("%s is %.1f deviations above chance", name, found)
            if found >= _LEAST_SURPRISE:
                worth_trying[name] = sources
            if found < (_LEAST_SURPRISE if len(known) < _FEW_ROWS else _SURE_SURPRISE):
                weights[name] = 0.0
        return self.start | {WEIGHTS: weights}, worth_trying

    def _fitted(self, data: TransferData, values: Values, **changes: Any) -> TransferModule:
        module = self._module(data, values, self.trial | changes)
        module.setup("fit")
        module.run(range(module.epochs))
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


def _described(sources: dict[str, Sources]) -> dict[str, np.ndarray]:
    """For each side, the rows that have features apart from their own feedback."""
    rows: dict[str, np.ndarray] = {}
    for name, part in sources.items():
        if (source := part.source(name)).input != OWN_FEEDBACK:
            own = np.flatnonzero(np.diff(source.features.indptr))
            rows[part.side] = np.union1d(rows.get(part.side, own), own)
    return rows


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
