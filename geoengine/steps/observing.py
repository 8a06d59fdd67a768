"""What a state model observes at each fix, and the chains of fixes that it runs along."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.hmm import FAMILIES, Series
from geoengine.measures.steps import steps_and_turns
from geoengine.options.modelling import ModellingOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.measuring import measure_entropy, usable_windows
from geoengine.tracks.cleaning import Cleaned
from geoengine.tracks.schedule import FAST_INTERVAL
from geoengine.tracks.tracks import Tracks
from geoengine.wording import duration

Options = TypeVar("Options", bound=ModellingOptions)

_ANGULAR, _POSITIVE = ("von-mises", "wrapped-cauchy"), ("gamma", "log-normal")
_SPELLINGS = {name.replace("-", ""): name for name in FAMILIES} | {"normal": "gaussian", "vm": "von-mises"}
_SKEWED = 1.0


@dataclass(frozen=True)
class Variable:
    """Something observed. The family of a column is empty until its values have been seen."""

    name: str
    family: str = ""
    unit: str = ""  # as it is read; angles in degrees are modelled in radians

    @property
    def is_angle(self) -> bool:
        return self.family in _ANGULAR

    @property
    def label(self) -> str:
        return f"{self.name}:{self.family}"


MEASURES = {
    "entropy": Variable("entropy", "gaussian", "bits"),
    "step": Variable("step", "gamma", "m"),
    "speed": Variable("speed", "gamma", "m/s"),
    "turn": Variable("turn", "von-mises", "rad"),
}


def parse_observe(texts: Sequence[str]) -> tuple[Variable, ...]:
    """Return the variables that `--observe` names; none while that is left to the tracks.

    >>> [variable.label for variable in parse_observe(["Step:lognormal", "turn", "depth"])]
    ['step:log-normal', 'turn:von-mises', 'depth:']
    """
    if is_automatic(texts):
        return ()
    variables = [_parse(text) for text in texts]
    names = [
        variable.name.replace("speed", "step") if variable.name in MEASURES else variable.name
        for variable in variables
    ]
    if len(set(names)) < len(names) or not all(names):
        raise OptionError(
            f"--observe must name each thing once, and step or speed but not both, not {','.join(texts)}."
        )
    return tuple(variables)


def _parse(text: str) -> Variable:
    name, colon, suffix = text.rpartition(":")
    family = _SPELLINGS.get(re.sub(r"[-_ ]", "", suffix.lower()), "") if colon else ""
    if not family and name.lower() not in MEASURES:
        name, colon = text, ""  # the colon, if any, is part of a column's name
    if (measure := MEASURES.get(name.lower())) is None:
        return Variable(name, family)
    suitable = _ANGULAR if measure.name == "turn" else (*_POSITIVE, "gaussian")
    if colon and family not in suitable:
        raise OptionError(
            f"--observe {text}: the family of {measure.name} must be one of {', '.join(suitable)}."
        )
    return Variable(measure.name, family or measure.family, measure.unit)


def step_column(names: Sequence[str]) -> int | None:
    """Return which of some variables holds the lengths of steps."""
    return next((column for column, name in enumerate(names) if name in ("step", "speed")), None)


def is_automatic(texts: Sequence[str]) -> bool:
    return [text.lower() for text in texts] in ([], ["auto"])


def observes_entropy(options: ModellingOptions) -> bool:
    """Whether entropy is observed or, until `choose_observed` has seen the tracks, may be."""
    return is_automatic(options.observe) or any(
        each.name == "entropy" for each in parse_observe(options.observe)
    )


def choose_observed(tracks: Tracks, options: Options) -> tuple[Options, Result]:
    """Settle `auto`: entropy if it can be measured over most of the movement, or else steps and turns."""
    if not is_automatic(options.observe):
        return options, Result()
    why = f"fixes {duration(tracks.interval)} apart are too coarse for entropy"
    if tracks.interval <= FAST_INTERVAL:
        middles = np.zeros(tracks.even.offsets[-1], dtype=bool)
        middles[usable_windows(tracks, options.window) + options.window // 2] = True
        covered = _nearest(tracks.even.at_fixes(middles), tracks.segment, options.window) >= 0
        moving = np.where(tracks.resting, 0, tracks.seconds)
        if moving[covered].sum() >= moving.sum() / 2:
            line = f"Observed entropy, which suits fixes {duration(tracks.interval)} apart."
            return replace(options, observe=("entropy",)), Result(lines=(line,))
        why = f"most of the movement has no even run of {options.window} fixes for entropy"
    return replace(options, observe=("step", "turn")), Result(
        lines=(f"Observed steps and turns, since {why}.",)
    )


def entropy_if_observed(
    cleaned: Cleaned, options: ModellingOptions, progress: Progress
) -> tuple[Floats, Result]:
    """Return the entropy of each fix, which is NaN throughout unless the states are to be told by it."""
    if not observes_entropy(options):
        return np.full(len(cleaned.tracks), np.nan), Result()
    entropy, measured = measure_entropy(cleaned, options, progress)
    # With more to go on, a track without entropy is not skipped.
    return entropy, measured if len(options.observe) <= 1 else Result(
        {"entropy_fixes": measured.summary["entropy_fixes"]}, measured.lines
    )


def mapped_fixes(tracks: Tracks, entropy: Floats, options: ModellingOptions) -> Floats:
    """Return the positions that may get a state, and so must be on the map."""
    only_entropy = observes_entropy(options) and len(options.observe) == 1
    return (
        tracks.xy.compress(
            ~tracks.resting & np.isin(tracks.segment, tracks.segment[np.isfinite(entropy)], kind="table"),
            axis=0,
        )
        if only_entropy
        else tracks.xy
    )


@dataclass(frozen=True)
class Observations:
    """The chains that a model is fitted to: `series` has a step for each of `rows`, which index the tracks."""

    variables: tuple[Variable, ...]
    rows: Integers
    series: Series
    source: Integers  # for each fix of the tracks, the step of the series whose state it takes; -1 for none

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def firsts(self) -> Integers:
        """The fix that starts each chain."""
        return self.rows[self.series.offsets[:-1]]

    @property
    def by_step(self) -> bool:
        """Whether a state describes the step that leaves its fix, rather than the path on both sides."""
        return "entropy" not in self.names and bool({"step", "speed"} & set(self.names))


def observe(tracks: Tracks, entropy: Floats, variables: Sequence[Variable], window: int) -> Observations:
    """Measure the variables. A chain ends with its segment, or after a window of fixes with nothing observed."""
    names = [variable.name for variable in variables]
    measures = {"entropy": entropy}
    if moves := {"step", "speed", "turn"} & set(names):
        step, turn = steps_and_turns(tracks.xy, tracks.offsets, tracks.projection.distance)
        # The model scales a step by its own duration, so a speed is divided by the usual one only.
        measures |= {"step": step, "speed": step / tracks.interval, "turn": turn}
    read = [
        (each, measures[each.name]) if each.name in MEASURES else _column(tracks, each) for each in variables
    ]
    seen = np.logical_or.reduce([~np.isnan(values) for _, values in read])
    if not seen.any():
        raise AnalysisError(
            f"No fix has a value of {' or '.join(names)}. Steps need two fixes within --max-gap."
        )
    if moves:  # the fix that ends the last step gets a state too
        seen[1:] |= ~np.isnan(step[:-1])
    rows, offsets = _chains(seen, tracks.segment, window)
    source = np.full(len(tracks), -1)
    source[rows] = np.arange(len(rows))
    if names == ["entropy"]:  # rest has no state, and a window speaks for the fixes at its ends too
        nearest = _nearest(seen, tracks.segment + np.cumsum(np.diff(tracks.resting, prepend=False)), window)
        source = np.where(nearest >= 0, source[nearest], -1)
    durations = tracks.durations[rows] if moves or "entropy" not in names else None
    series = Series(
        np.column_stack([values[rows] for _, values in read]),
        offsets,
        np.empty((len(rows), 0)),
        None if durations is None or (durations == 1).all() else durations,
    )
    return Observations(tuple(variable for variable, _ in read), rows, series, source)


def _nearest(flags: Flags, run: Integers, reach: int) -> Integers:
    """Return for each element the nearest flagged one of its run, or -1 if none is within reach."""
    flagged, others = np.flatnonzero(flags), np.flatnonzero(~flags)
    nearest = np.where(flags, np.arange(len(flags)), -1)
    if len(flagged):
        beside = flagged[(np.searchsorted(flagged, others) - np.array([[1], [0]])).clip(0, len(flagged) - 1)]
        distance = np.where(run[beside] == run[others], np.abs(beside - others), reach + 1)
        nearest[others] = np.where(distance.min(axis=0) > reach, -1, distance.argmin(axis=0).choose(beside))
    return nearest


def _column(tracks: Tracks, variable: Variable) -> tuple[Variable, Floats]:
    name, values = variable.name, tracks.numbers(variable.name)
    known = values[~np.isnan(values)]
    if np.isinf(known).any():
        raise InputError(f"Column {name!r} has an infinite value. Leave such cells empty.")
    family = variable.family or _fitting_family(known)
    if family in _POSITIVE and (known < 0).any():
        raise InputError(
            f"Column {name!r} goes down to {known.min():g}, but a {family} cannot be negative. Use {name}:gaussian."
        )
    unit = variable.unit
    if family in _ANGULAR:
        unit = unit or ("degrees" if (np.abs(known) > 2 * np.pi + 0.01).any() else "rad")
    return Variable(name, family, unit), np.radians(values) if unit == "degrees" else values


def _fitting_family(values: Floats) -> str:
    """Gamma for what is never negative and is skewed or often zero, such as depth; otherwise Gaussian."""
    if len(values) == 0 or values.min() < 0:
        return "gaussian"
    skewed = np.mean((values - values.mean()) ** 3) > _SKEWED * values.std() ** 3
    return "gamma" if skewed or np.mean(values == 0) > 0.01 else "gaussian"


def _chains(seen: Flags, segment: Integers, longest_gap: int) -> tuple[Integers, Integers]:
    """Return the fixes of runs that begin and end with an observation, and the offsets of those runs."""
    rows = np.flatnonzero(seen)
    edges = run_offsets(segment[rows], np.cumsum(np.diff(rows, prepend=rows[0]) > longest_gap + 1))
    firsts = rows[edges[:-1]]
    lengths = rows[edges[1:] - 1] + 1 - firsts
    offsets = np.append(0, np.cumsum(lengths))
    return np.arange(offsets[-1]) + np.repeat(firsts - offsets[:-1], lengths), offsets
