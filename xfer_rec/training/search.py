"""A walk over settings and sources' weights, judged on a rehearsal."""

import logging
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xfer_rec.checkpoint import Checkpoint
from xfer_rec.training.module import TransferModule
from xfer_rec.training.rehearsal import Outcome, Rehearsal, gain

log = logging.getLogger(__name__)

type Values = dict[str, Any]

WEIGHTS = "source_weights"
STARTING_WEIGHT, _LEAST_WEIGHT = 0.5, 0.1

_LONGEST_WALK = 5
_SHAPES = {
    "new_item_evenness": ("items", (0.0, 0.5, 1.0)),
    "new_user_contrast": ("users", (1.0, 1.4, 1.8)),
}
_LIFTED = ["new_item_lift", "idle_item_lift"]
_LIFTS = (0.6, 0.8, 1.0, 1.2, 1.45, 1.75, 2.1, 2.6)
_AS_GOOD, _MOST_EXCESS = 0.98, 1.1


class Stage(NamedTuple):
    """``fit`` trains a small model with given values on the rehearsal's training part."""

    fit: Callable[[Values], TransferModule]
    rehearsal: Rehearsal


class Search:
    """A step is judged on all ``stages`` together, and the scale of new rows on the first."""

    def __init__(self, stages: list[Stage], start: Values, fixed: Collection[str]) -> None:
        (self.fit, self.rehearsal), *self.others = stages
        self.fixed, self.best = fixed, self.fit(start)
        self._shape_new_rows()
        self.outcome = self._outcome(self.best)
        self.tried = {listed(self.values)}

    @property
    def values(self) -> Values:
        return self.best.objective.tuned

    def run(self, sources: list[str], rounds: int) -> Values:
        """Later rounds leave the sources' weights alone."""
        settings = [key for key in ("penalty", "unobserved_weight") if self.values.get(key)]
        for key in settings + sources + settings * (rounds - 1):
            if key not in self.fixed and not self._walked(key, upwards=False):
                self._walked(key, upwards=True)
        self._shape_new_rows()
        self._lift()
        return self.values

    def _walked(self, key: str, upwards: bool) -> bool:
        """Whether a step in this direction helped by more than its standard error."""
        before = self.best
        for candidate in self._steps(self.values, key, upwards):
            if listed(candidate) in self.tried:
                break
            self.tried.add(listed(candidate))
            trial = self.fit(candidate)
            outcome = self._outcome(trial)
            gained, error = trial.data.processes.first(gain(outcome, self.outcome))
            error *= (
                1 + len(self.others)
            ) ** 0.5  # the stages share their pairs, and so their luck
            log.debug("%s: gains %.4f ± %.4f", listed(candidate), gained, error)
            if gained <= error:
                break
            self.best, self.outcome = trial, outcome
        return self.best is not before

    def _outcome(self, trial: TransferModule) -> Outcome:
        outcome = self.rehearsal.outcome(trial.checkpoint())
        for fit, rehearsal in self.others:
            outcome += rehearsal.outcome(fit(trial.objective.tuned).checkpoint())
        return outcome

    def _steps(self, values: Values, key: str, upwards: bool) -> Iterator[Values]:
        for distance in range(1, _LONGEST_WALK + 1):
            step = distance if upwards else -distance
            if key in values[WEIGHTS]:
                weight = (values[WEIGHTS][key] or upwards * STARTING_WEIGHT / 2) * 2.0**step
                yield values | {
                    WEIGHTS: values[WEIGHTS] | {key: weight * (weight >= _LEAST_WEIGHT)}
                }
                continue
            moved = {key: values[key] * 2.25**step}
            if self._is_open("penalty"):  # its best value grows with the unobserved weight
                moved["penalty"] = values["penalty"] * 1.5**step
            yield values | moved

    def _shape_new_rows(self) -> None:
        for key, (side, options) in _SHAPES.items():
            if self._is_open(key) and side in self.rehearsal.sides:
                found = self._rescaled([key], options, partial(self.rehearsal.figures, side))
                now = [(1.0, found[self.values[key]])]
                gains = {option: gain([(1.0, found[option])], now) for option in options}
                best = max(options, key=lambda option: gains[option][0] - gains[option][1])
                if gains[best][0] > gains[best][1]:
                    self.values[key] = best

    def _lift(self) -> None:
        """The best lift that does not flood the lists, or up to a quarter more if as good."""
        if not self._is_open("new_item_lift") or "items" not in self.rehearsal.sides:
            return
        found: dict[float, tuple[float, float]] = {}
        for lift in _LIFTS:
            found |= self._rescaled(_LIFTED, (lift,), self.rehearsal.among_old)
            if found[lift][1] > _MOST_EXCESS:  # a higher lift would only flood them more
                break
        lifts = np.arange(20 * _LIFTS[0], 20 * max(found) + 1) / 20
        quality, excess = (
            np.interp(lifts, list(found), each) for each in zip(*found.values(), strict=True)
        )
        quality[1:][excess[1:] > _MOST_EXCESS] = -np.inf
        best = min(lifts[quality == quality.max()], key=lambda lift: abs(lift - 1))
        near = lifts[(lifts <= 1.25 * best) & (quality >= _AS_GOOD * quality.max())]
        self.values["new_item_lift"] = float(near.max())

    def _is_open(self, key: str) -> bool:
        return key in self.values and key not in self.fixed

    def _rescaled(
        self, keys: list[str], options: tuple[float, ...], score: Callable[[Checkpoint], Any]
    ) -> dict[float, Any]:
        """Each option's score. What only rescales new rows needs no new fit."""
        before, found = dict(self.values), {}
        for option in options:
            self.values.update(dict.fromkeys(keys, option))
            found[option] = score(self.best.checkpoint())
        self.values.update(before)
        return self.best.data.processes.first(found)


def flat(values: Values) -> dict[str, float]:
    return {key: value for key, value in values.items() if key != WEIGHTS} | values[WEIGHTS]


def listed(values: Values) -> str:
    return ", ".join(f"{key} {value:.3g}" for key, value in flat(values).items())
