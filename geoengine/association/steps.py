"""The steps that animals took, each beside some that they could have taken (Avgar et al. 2016).

An alternative is as long as the real step. How far an animal goes depends on what it is doing, and that on where it
is: no one distribution of lengths holds for all steps, and one that is assumed turns a change of pace into selection.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.association.choices import Choices
from geoengine.behaviour.rest_sites import GPS_SCATTER
from geoengine.covariate import Covariate, Encoding
from geoengine.errors import InputError
from geoengine.landscape import Covariates
from geoengine.measures import measure
from geoengine.parallel import blocks
from geoengine.progress import Progress
from geoengine.tracks.tracks import Tracks

FEWEST_STEPS = 30
PULL_TERMS = 2
_FEWEST_OF_A_CLASS = 10  # steps that have it on offer
_MOST_CLASSES = 100
_POINTS_AT_ONCE = 1_000_000
_SAMPLE = 200_000  # alternatives, which stand for all in ranges and means
_IRREGULAR = 0.05  # the share of steps off schedule beyond which their durations enter the model
_JITTER_COSINE = -0.05  # of the turns, on average, when error of position is about a quarter of a step
_ROUNDING = 1e-5  # of a covariate's size: what interpolation and single precision leave of a constant


class Steps(NamedTuple):
    """Moves from one real fix to the next, ordered by animal."""

    fix: Integers  # that each leaves
    animal: Integers
    start: Floats
    end: Floats
    time: Floats  # of arrival
    duration: Floats  # in usual intervals
    heading_before: Floats  # NaN if no step leads up to this one
    length_before: Floats
    from_centre: NDArray[np.complex128]  # to its start, from the animal's colony, home or median position

    @staticmethod
    def of(tracks: Tracks) -> Steps:
        """Return all steps but those of rest, which are errors of position rather than choices."""
        heading = np.where(np.roll(tracks.rested, -1), np.nan, measure(tracks, "heading").values)
        fix = np.flatnonzero(np.isfinite(heading))
        fix = fix[np.argsort(tracks.animal[fix], kind="stable")]
        start, end, durations = tracks.xy[fix], tracks.xy[fix + 1], tracks.durations[fix]
        animal, away = tracks.animal[fix], (start - _centres(tracks, fix)) @ np.array([1, 1j])
        before = heading[fix - 1], np.hypot(*(start - tracks.xy[fix - 1]).T)
        return Steps(fix, animal, start, end, tracks.time[fix + 1], durations, *before, away)

    def take(self, rows: Any) -> Steps:
        return Steps._make(each[rows] for each in self)

    @property
    def moves(self) -> NDArray[np.complex128]:
        east, north = (self.end - self.start).T
        return east + 1j * north

    @property
    def persistence(self) -> float:
        """The mean cosine of the turns."""
        cosines = np.cos(np.angle(self.moves) - self.heading_before)
        return float(np.nansum(cosines) / max(np.isfinite(cosines).sum(), 1))

    @property
    def are_jitter(self) -> bool:
        """Whether they are short and tend to turn back, as errors of position about one spot do."""
        return bool(np.median(np.abs(self.moves)) < GPS_SCATTER and self.persistence < _JITTER_COSINE)


def _centres(tracks: Tracks, fix: Integers) -> Floats:
    """Return the place that the animal of each fix may be drawn to. The fixes are ordered by animal."""
    xy, shared = tracks.xy[fix], np.median(tracks.xy, axis=0) if tracks.home is None else tracks.home
    centres = np.tile(shared, (len(fix), 1))
    for start, end in pairwise(run_offsets(tracks.animal[fix])) if tracks.home is None and len(fix) else ():
        own = np.median(xy[start:end], axis=0)
        # Animals that share a centre show better where it is than each does alone.
        if np.hypot(*(own - shared)) > np.hypot(*(xy[start:end] - own).T).mean():
            centres[start:end] = own
    if tracks.colonies is not None:
        colony = tracks.colonies.of_track[tracks.track[fix]]
        centres[colony >= 0] = tracks.colonies.xy[colony[colony >= 0]]
    return centres


class Movement(NamedTuple):
    """Each animal's gamma distribution of step lengths and von Mises distribution of turns."""

    shape: Floats
    mean: Floats  # metres, in the usual interval
    concentration: Floats  # negative if it tends to turn back
    reach: Floats  # its mean distance from its centre
    exponent: float  # a step of d usual intervals is d ** exponent times as long

    @staticmethod
    def of(steps: Steps) -> Movement:
        """Estimate them as if nothing were selected. An animal with few steps borrows from the others."""
        moves, animal, log_duration = steps.moves, steps.animal, np.log(steps.duration)
        count = np.bincount(animal)

        def means(values: Floats) -> Floats:
            known = np.isfinite(values)
            overall = values[known].mean() if known.any() else 0.0
            totals = np.bincount(animal, np.where(known, values, overall))
            return np.where(count >= FEWEST_STEPS, totals / np.maximum(count, 1), overall)

        off = log_duration - means(log_duration)[animal]
        log_length = np.log(np.abs(moves))
        # Diffusion, at one half, is the guess until there are enough odd durations to tell.
        exponent = float(
            np.clip((off @ (log_length - means(log_length)[animal]) + 0.5) / (off @ off + 1), 0, 1)
        )
        log_length -= exponent * log_duration
        mean = means(np.exp(log_length))
        gap = np.maximum(np.log(mean) - means(log_length), 1e-6)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)  # within 1.5% of the likeliest
        cosine = np.clip(means(np.cos(np.angle(moves) - steps.heading_before)), -0.9999, 0.9999)
        reach = means(np.abs(steps.from_centre)) + mean
        return Movement(shape, mean, cosine * (2 - cosine**2) / (1 - cosine**2), reach, exponent)

    def usual_length(self, steps: Steps) -> Floats:
        return self.mean[steps.animal] * steps.duration**self.exponent

    def draw(
        self, steps: Steps, count: int, random: np.random.Generator, any_length: bool
    ) -> NDArray[np.complex128]:
        """Return (steps, 1 + count) moves: the real one, and then random ones."""
        size, shape = (len(steps.fix), count), self.shape[steps.animal, None]
        length = (
            np.maximum(random.standard_gamma(shape, size) / shape, 1e-9) * self.usual_length(steps)[:, None]
            if any_length
            else np.abs(steps.moves)[:, None]
        )
        concentration = np.where(np.isnan(steps.heading_before), 0, self.concentration[steps.animal])
        ahead = np.nan_to_num(steps.heading_before) + np.pi * (concentration < 0)
        heading = random.vonmises(ahead[:, None], np.abs(concentration)[:, None], size)
        return np.column_stack([steps.moves, length * np.exp(1j * heading)])

    def terms(
        self, steps: Steps, moves: NDArray[np.complex128], by_duration: bool, any_length: bool
    ) -> list[Floats]:
        """Return the terms that correct these distributions, and then the pull.

        For moves of any length they are the length, its log and the turn's cosine. Otherwise the cosine varies with the
        lengths on either side of the turn, since a fast animal holds its course and a slow one does not.
        Without a pull towards its centre, any layer that happens to peak at an animal's den would seem to be selected.
        """
        before, usual = np.abs(steps.from_centre)[:, None], self.usual_length(steps)[:, None]
        length = np.abs(moves) / usual
        cosine = np.nan_to_num(np.cos(np.angle(moves) - steps.heading_before[:, None]))
        terms = [length, np.log(length), cosine] if any_length else [cosine]
        terms += [term * np.log(steps.duration)[:, None] for term in terms if by_duration]
        if not any_length:
            lengths = length, (steps.length_before / self.mean[steps.animal])[:, None]
            pace, pace_before = ((each - 1) / (each + 1) for each in lengths)
            terms += [cosine * pace, cosine * pace_before, cosine * pace * pace_before]
        after = np.abs(steps.from_centre[:, None] + moves)
        outward = (after - before) / usual
        return [*terms, outward, outward * (after + before) / self.reach[steps.animal, None] / 2]

    def corrected(self, animal: int, coefficients: Floats) -> dict[str, float]:
        """Return how an animal would move if nothing were selected, given the coefficients of moves of any length."""
        shape, rate = self.shape[animal] + coefficients[1], self.shape[animal] - coefficients[0]
        return {
            "step_mean_m": float(self.mean[animal] * shape / rate) if min(shape, rate) > 0 else np.nan,
            "step_shape": float(shape) if shape > 0 else np.nan,
            "turn_concentration": float(self.concentration[animal] + coefficients[2]),
        }


@dataclass(frozen=True)
class Offer:
    """Steps with their alternatives. The first columns of `choices` are covariates, and the rest movement terms."""

    steps: Steps
    choices: Choices
    encodings: Sequence[Encoding]
    sample: Sequence[Floats]  # of each covariate where it was on offer, as `Encoding.values_of` gives them
    movement: Movement
    uncovered: Mapping[str, float]  # by covariate, the share of real steps that end where it has no value
    constant: Sequence[str]  # the covariates that were left out, since no step had a choice of them


def offer(
    steps: Steps,
    available: Covariates,
    names: Sequence[str],
    alternatives: int,
    references: Mapping[str, str],
    random: np.random.Generator,
    progress: Progress,
    any_length: bool = False,
) -> Offer:
    """Draw alternatives, and measure covariates where and when each step ends.

    Ground without a value, such as land in a layer of the sea, was not on offer. `references` gives the class that
    others are compared with; by default it is 0 of 0 and 1, or else the one most on offer.
    """
    movement, by_duration = Movement.of(steps), bool(np.mean(steps.duration != 1) > _IRREGULAR)
    count, size = len(steps.fix), alternatives + 1
    first = steps.take(slice(1))
    width = len(names) + len(movement.terms(first, first.moves[:, None], by_duration, any_length))
    values = np.empty((count, size, width), dtype=np.float32)
    kinds = {each.name: each for each in available.of_layers}
    labels: dict[str, dict[str, int]] = {name: {} for name in names}
    for block in blocks(count, _POINTS_AT_ONCE // size):

        def report(stage: str, share: float, done: float = block.start / count) -> None:
            progress("Measuring the alternatives", done)

        part = steps.take(block)
        moves = movement.draw(part, alternatives, random, any_length)
        ends = (part.start[:, None] + np.stack([moves.real, moves.imag], axis=2)).reshape(-1, 2)
        heading = np.angle(moves).ravel() if any(kinds[name].optional for name in names) else None
        for each in available.at_places(ends, names, report, np.repeat(part.time, size), heading):
            values[block, :, names.index(each.name)] = _numbered(each, labels[each.name]).reshape(-1, size)
        for column, term in enumerate(movement.terms(part, moves, by_duration, any_length), start=len(names)):
            values[block, :, column] = term

    uncovered = {name: float(np.isnan(values[:, 0, at]).mean()) for at, name in enumerate(names)}
    encodings, kept = [], []
    for column, name in enumerate(names):
        own = values[:, :, column]
        if kinds[name].levels is not None:
            encoding = _classes(kinds[name], own, list(labels[name]), references.get(name))
        else:
            encoding = Encoding.of(replace(kinds[name], values=_sample(own).astype(float)))
        if encoding.width and _differs(own, encoding.levels is None).sum() >= _FEWEST_OF_A_CLASS:
            encodings.append(encoding)
            kept.append(column)
    columns = [*kept, *range(len(names), values.shape[2])]
    usable = np.ones(count, dtype=bool)
    for column in kept:
        usable &= np.isfinite(values[:, 0, column])
    values = _compacted(values, np.flatnonzero(usable), columns)
    classes = [each.width * (each.levels is not None) for each in encodings] + [0] * (
        len(columns) - len(kept)
    )
    return Offer(
        steps if usable.all() else steps.take(usable),
        Choices(values, np.array(classes)),
        encodings,
        [
            _sample(values[:, :, at]) + np.float64(each.levels is not None)
            for at, each in enumerate(encodings)
        ],
        movement,
        uncovered,
        [name for column, name in enumerate(names) if column not in kept],
    )


def _numbered(covariate: Covariate, labels: dict[str, int]) -> Floats:
    """Return numbers as they are, and classes by their place among the `labels`, which it adds to."""
    if covariate.levels is None:
        return covariate.values
    codes = [labels.setdefault(level, len(labels)) for level in covariate.levels]
    if len(labels) > _MOST_CLASSES:
        raise InputError(
            f"{covariate.name} has over {_MOST_CLASSES} classes. Merge them, or give it as --continuous."
        )
    return np.array([*codes, np.nan])[np.nan_to_num(covariate.values, nan=-1).astype(int)]


def _classes(
    kind: Covariate, codes: NDArray[np.float32], labels: list[str], reference: str | None
) -> Encoding:
    """Return the encoding of a layer's classes, and renumber `codes` for it. A very rare class counts as missing."""
    masks = ((label, codes == code) for code, label in enumerate(labels))
    counts = {label: (where.any(axis=1).sum(), where[:, 1:].sum()) for label, where in masks}
    common = sorted((label for label in labels if counts[label][0] >= _FEWEST_OF_A_CLASS), key=float)
    if reference not in common:
        reference = (
            "0" if common == ["0", "1"] else max(common, key=lambda label: counts[label][1], default="")
        )
    marked = tuple(label for label in common if label != reference)
    terms = {reference: -1} | {label: term for term, label in enumerate(marked)}
    renumbered = np.array([*(terms.get(label, np.nan) for label in labels), np.nan], dtype=np.float32)
    codes[:] = renumbered[np.nan_to_num(codes, nan=-1).astype(np.int8)]
    levels = (str(reference), *marked)
    shown = tuple(kind.legend.get(level, level) for level in levels)
    return Encoding(kind.name, low=0.0, high=0.0, levels=levels, marked=marked, class_names=shown)


def _sample(values: NDArray[np.float32]) -> NDArray[np.float32]:
    some = values[:: values.size // _SAMPLE + 1, 1:]
    return some[np.isfinite(some)]


def _differs(values: NDArray[np.float32], is_numeric: bool) -> Flags:
    """Return which steps had an alternative with another value."""
    return (np.abs(values - values[:, :1]) > is_numeric * _ROUNDING * np.abs(values[:, :1])).any(axis=1)


def _compacted(values: NDArray[np.float32], rows: Integers, columns: list[int]) -> NDArray[np.float32]:
    """Return some rows and columns in the same memory, of which there may be too little for a copy."""
    if (len(rows), len(columns)) == values.shape[::2]:
        return values
    shape = len(rows), values.shape[1], len(columns)
    fewer = values.reshape(-1)[: np.prod(shape)].reshape(shape)
    for block in blocks(len(rows), 10_000):
        fewer[block] = values[rows[block]][:, :, columns]
    return fewer
