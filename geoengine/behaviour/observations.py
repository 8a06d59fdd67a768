"""What a state model observes at each fix, and the chains of fixes that it runs along."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, nearest_flagged, run_offsets
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.hmm import FAMILIES, Series
from geoengine.measures import measure
from geoengine.measures.entropy import usable_windows
from geoengine.measures.movement import pace_is_fleeting, pace_varies
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress, silent
from geoengine.tracks.schedule import FAST_INTERVAL
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted, duration, listed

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
    if (declared := MEASURES.get(name.lower())) is None:
        return Variable(name, family)
    suitable = _ANGULAR if declared.family in _ANGULAR else (*_POSITIVE, "gaussian")
    if colon and family not in suitable:
        raise OptionError(
            f"--observe {text}: the family of {name.lower()} must be one of {', '.join(suitable)}."
        )
    return Variable(name.lower(), family or declared.family, declared.unit)


def step_column(names: Sequence[str]) -> int | None:
    """Return which of some variables holds the lengths of steps."""
    return next((column for column, name in enumerate(names) if name in ("step", "speed")), None)


def is_automatic(texts: Sequence[str]) -> bool:
    return [text.lower() for text in texts] in ([], ["auto"])


def may_observe_entropy(texts: Sequence[str]) -> bool:
    return is_automatic(texts) or any(each.name == "entropy" for each in parse_observe(texts))


def suitable_variables(tracks: Tracks) -> tuple[Variable, ...]:
    """Return entropy, with speed if that varies, where most of the movement has windows; else steps and turns."""
    if tracks.interval <= FAST_INTERVAL:
        window, middles = tracks.settings.window, np.zeros(tracks.even.offsets[-1], dtype=bool)
        middles[usable_windows(tracks) + window // 2] = True
        covered = nearest_flagged(tracks.even.at_fixes(middles), tracks.segment, window) >= 0
        moving = np.where(tracks.resting, 0, tracks.seconds)
        if moving[covered].sum() >= moving.sum() / 2 and not pace_is_fleeting(tracks):
            return parse_observe(["entropy", *["root_speed"] * pace_varies(tracks)])
    return parse_observe(["step", "turn"])


@dataclass(frozen=True)
class Observations:
    """The chains that a model is fitted to: `series` has a step for each of `rows`, which index the tracks."""

    tracks: Tracks
    variables: tuple[Variable, ...]
    rows: Integers
    series: Series
    source: Integers  # for each fix of the tracks, the step of the series whose state it takes; -1 for none
    window: int  # the fixes behind the observations of one step
    only_windows: bool  # every variable rests on a window, so that rest has no state
    is_automatic: bool = False  # the variables were left to the tracks

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def firsts(self) -> Integers:
        """The fix that starts each chain."""
        return self.rows[self.series.offsets[:-1]]

    @property
    def xy(self) -> Floats:
        """The positions that get a state."""
        return self.tracks.xy.compress(self.source >= 0, axis=0)


def observe(tracks: Tracks, variables: Sequence[Variable], progress: Progress = silent) -> Observations:
    """Measure the variables. A chain ends with its segment, at the colony, or after a window with nothing observed."""
    names, columns = (
        [each.name for each in variables],
        [measure(tracks, each.name, progress) for each in variables],
    )
    read = [_modelled(tracks, each, column.values) for each, column in zip(variables, columns, strict=True)]
    if (
        "entropy" in names and len(names) > 1
    ):  # that of a slower stretch is only an estimate, and is not needed
        slower = tracks.even.at_fixes(np.repeat(tracks.even.stride > 1, np.diff(tracks.even.offsets)))
        at = names.index("entropy")
        read[at] = read[at][0], np.where(slower, np.nan, read[at][1])
    seen = np.logical_or.reduce([~np.isnan(values) for _, values in read]) & ~tracks.at_colony
    if not seen.any():
        raise nothing_measured(tracks, names)
    if {"step", "speed", "turn"} & set(names):  # the fix that ends the last step gets a state too
        seen[1:] |= (tracks.seconds[:-1] > 0) & ~tracks.at_colony[1:]
    reach, windows = tracks.settings.window, [column.window for column in columns]
    rows, offsets = _chains(seen, tracks.segment + np.cumsum(tracks.at_colony), reach)
    source = np.full(len(tracks), -1)
    source[rows] = np.arange(len(rows))
    durations: Floats | None = tracks.durations[rows]
    if min(windows) > 1:  # a window speaks for the fixes at its ends too, but not for rest
        nearest = nearest_window(tracks, seen)
        source = np.where((nearest >= 0) & ~tracks.at_colony, source[nearest], -1)
    if min(windows) > 1 or np.all(durations == 1):
        durations = None
    series = Series(
        np.column_stack([values[rows] for _, values in read]), offsets, np.empty((len(rows), 0)), durations
    )
    return Observations(
        tracks, tuple(variable for variable, _ in read), rows, series, source, max(windows), min(windows) > 1
    )


def nearest_window(tracks: Tracks, measured: Flags) -> Integers:
    """Return for each fix the nearest measured one of its stretch of movement or of rest, within a window; else -1."""
    stretch = tracks.segment + np.cumsum(np.diff(tracks.resting, prepend=False))
    return nearest_flagged(measured, stretch, tracks.settings.window)


def nothing_measured(tracks: Tracks, names: Sequence[str]) -> AnalysisError:
    """Return the error for tracks of which no fix has any of some values."""
    reasons = by_reason(skipped_tracks(tracks, np.zeros(len(tracks), dtype=bool), names))
    return AnalysisError("\n".join([f"No track gives any {' or '.join(names)}.", *reasons]))


def skipped_tracks(tracks: Tracks, has_value: Flags, observed: Sequence[str]) -> dict[str, str]:
    """Return why each track that has no fix with a value has none."""
    names, settings = tracks.identities.track_names, tracks.settings
    fixes, moving, at_colony, valued = (
        np.bincount(tracks.track, each, len(names))
        for each in (None, ~tracks.resting, tracks.at_colony, has_value)
    )

    def reason(track: int) -> str:
        if fixes[track] == 0:
            return "no usable fix"
        if at_colony[track] == fixes[track]:
            return "the animal never leaves its colony"
        if list(observed) != ["entropy"]:
            return "nothing to observe"
        if fixes[track] < settings.window:
            return f"shorter than the window of {settings.window} fixes (--window)"
        if moving[track] < settings.window:
            return "the animal never moves farther than the position noise (--rest-radius)"
        if settings.use_altitude and np.isnan(np.asarray(tracks.altitude)[tracks.track == track]).any():
            return "altitudes are missing"
        return (
            f"no even run of {settings.window} moving fixes, about {duration(tracks.interval)} apart "
            "(a longer --interval takes in more sparsely sampled tracks)"
        )

    return {names[track]: reason(track) for track in np.flatnonzero(valued == 0).tolist()}


def by_reason(skipped: dict[str, str]) -> list[str]:
    """Return a sentence for each reason why tracks were skipped."""
    alike: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        alike.setdefault(reason, []).append(name)
    return [f"{counted(len(names), 'track')} ({listed(names)}): {reason}." for reason, names in alike.items()]


def _modelled(tracks: Tracks, variable: Variable, values: Floats) -> tuple[Variable, Floats]:
    """Return a variable with its family settled, and its values as the model takes them."""
    name = variable.name
    if name == "speed":  # the model scales a step by its own duration
        return variable, measure(tracks, "step").values / tracks.interval
    if name in MEASURES:
        return variable, values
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
