"""Options for the hidden Markov model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .drivers import CovariateOptions
from .measuring import MeasuringOptions
from .schema import Kind, option


@dataclass(frozen=True)
class SeedOptions:
    seed: int = option(
        Kind.INTEGER,
        "Random seed",
        "The same input, options and seed always give the same result.",
        default=0,
        minimum=0,
        advanced=True,
    )


@dataclass(frozen=True)
class ModellingOptions(SeedOptions, CovariateOptions, MeasuringOptions):
    observe: tuple[str, ...] = option(
        Kind.TEXT,
        "Observed variables",
        "What tells the states apart: any of entropy, step, speed, turn and your own columns. With 'auto' it is "
        "entropy where most fixes are seconds apart, and otherwise steps and turns. To choose a family, write "
        "step:log-normal or turn:wrapped-cauchy; the others are gaussian, gamma and von-mises.",
        default=("auto",),
        many=True,
    )
    states: int | str = option(
        Kind.COUNT_OR_AUTO,
        "Number of states",
        "How many behavioural states to fit. With 'auto' the evidence decides.",
        default="auto",
        minimum=1,
        maximum=20,
    )
    state_names: tuple[str, ...] = option(
        Kind.TEXT,
        "Names of the states",
        "Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest "
        "step up. They also set the number of states.",
        many=True,
    )
    transition_covariate: tuple[str, ...] = option(
        Kind.TEXT,
        "Covariates of switching",
        "What the chance of changing state depends on: columns, landscape layers by name or path, time_of_day, "
        "or any other covariate that the covariates tool measures.",
        many=True,
    )
    per_track: bool = option(
        Kind.SWITCH,
        "One model for each track",
        "Fit each track on its own, with states matched across tracks, instead of one model for all.",
        default=False,
        advanced=True,
    )
    model: Any = option(
        Kind.FILE,
        "Saved model",
        "Apply the model.json of an earlier run instead of fitting a new one.",
        suffixes=(".json",),
        accepts=("BehaviourFit",),
        advanced=True,
    )
