"""What a state model observes at each fix, and the chains of fixes that it runs along."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.hmm import FAMILIES, Series
from geoengine.measures.steps import steps_and_turns
from geoengine.options.modelling import ModellingOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.measuring import measure_entropy
from geoengine.tracks.cleaning import Cleaned
from geoengine.tracks.tracks import Tracks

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
    """Return the variables that `--observe` names.

    >>> [variable.label for variable in parse_observe(["Step:lognormal", "turn", "depth"])]
    ['step:log-normal', 'turn:von-mises', 'depth:']
    """
    variables = [_parse(text) for text in texts or ["entropy"]]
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


def observes_entropy(options: ModellingOptions) -> bool:
    return any(variable.name == "entropy" for variable in parse_observe(options.observe))


def entropy_if_observed(
    cleaned: Cleaned, options: ModellingOptions, progress: Progress
) -> tuple[Floats, Result]:
    """Return the entropy of each fix, which is NaN throughout unless the states are to be told by it."""
    if not observes_entropy(options):
        return np.full(len(cleaned.tracks), np.nan), Result()
    entropy, measured = measure_entropy(cleaned, options, progress)
    # With more to go on, a track without entropy is not skipped.
    return entropy, measured if len(options.observe) <= 1 else Result(lines=measured.lines)


def mapped_fixes(tracks: Tracks, entropy: Floats, options: ModellingOptions) -> Floats:
    """Return the positions that may get a state, and so must be on the map."""
    only_entropy = observes_entropy(options) and len(options.observe) <= 1
    return tracks.xy.compress(np.isfinite(entropy) if only_entropy else tracks.row >= 0, axis=0)


@dataclass(frozen=True)
class Observations:
    """The chains that a model is fitted to: `series` has a step for each of `rows`, which index the tracks."""

    variables: tuple[Variable, ...]
    rows: Integers
    series: Series
    analysed: Flags  # the steps that are given a state

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def firsts(self) -> Integers:
        """The fix that starts each chain."""
        return self.rows[self.series.offsets[:-1]]

    @cached_property
    def fix(self) -> Integers:
        """The fixes that are given a state."""
        return self.rows[self.analysed]


def observe(tracks: Tracks, entropy: Floats, variables: Sequence[Variable], longest_gap: int) -> Observations:
    """Measure the variables. A chain ends with its segment, or after `longest_gap` fixes with nothing observed."""
    real, names = tracks.row >= 0, [variable.name for variable in variables]
    measures = {"entropy": entropy}
    if moves := {"step", "speed", "turn"} & set(names):
        step, turn = steps_and_turns(tracks.xy, real, tracks.offsets, tracks.projection.distance)
        measures |= {"step": step, "speed": step / tracks.interval, "turn": turn}
    read = [
        (each, measures[each.name]) if each.name in MEASURES else _column(tracks, each) for each in variables
    ]
    seen = np.logical_or.reduce([~np.isnan(values) for _, values in read])
    if not seen.any():
        raise AnalysisError(
            f"No fix has a value of {' or '.join(names)}. Steps need fixes that follow one another at the --interval."
        )
    if moves:  # the fix that ends the last step gets a state too
        seen[1:] |= ~np.isnan(step[:-1])
    rows, offsets = _chains(seen, tracks.segment, longest_gap)
    series = Series(np.column_stack([values[rows] for _, values in read]), offsets, np.empty((len(rows), 0)))
    analysed = (seen if names == ["entropy"] else real)[rows]
    return Observations(tuple(variable for variable, _ in read), rows, series, analysed)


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
