"""The settings of LDA and SWB. ``conf/model/topics`` holds their defaults and meanings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from xfer_rec.settings import Count, Fraction, Portion, Positive, Rank, call_checked, read_defaults


@dataclass(frozen=True)
class LdaSettings:
    topics: Rank
    sweeps: Count
    folds: Annotated[Count, Field(ge=2, le=64)]
    alpha: Positive | Literal["auto"]
    word_prior: Positive


@dataclass(frozen=True)
class SwbSettings(LdaSettings):
    special_prior: Positive
    background_prior: Positive
    switch_prior: Positive
    background_share: Fraction
    background_pull: Portion


def topic_settings(kind: str, changes: Mapping[str, Any]) -> LdaSettings:
    defaults = read_defaults("model/topics", kind)
    del defaults["knowledge"], defaults["needs"]
    return call_checked(SwbSettings if kind == "swb" else LdaSettings, {**defaults, **changes})
