"""Maps as estimates: smoothed as far as predicts held-out animals best, with their skill and uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, run_index, run_offsets
from geoengine.kernels import vector_kernel
from geoengine.maps.cells import FOLDS, CellSums, add_alike, scatter_of
from geoengine.maps.grid import NO_VALUE, Band, Grid, OnDemand
from geoengine.maps.smoothing import pool, sum_around
from geoengine.parallel import blocks

# The weight of the coarser estimate, in visits, at the rung that matters most; and its growth with each rung away.
_STRENGTHS, _GROWTHS = np.array([256, 64, 32, 16, 8, 4, 1, 0.25]), np.array([6, 2])
_SPACINGS = (3000, 1200, 480, 190, 75, 30, 12, 5, 2)  # cells
_FLAT = 1e12  # a weight that no evidence moves
_UNTESTED = 16.0  # the weight where there is too little to hold any out
_MOST_SCORED_CELLS, _MOST_CHOOSING_ROWS = 12_000, 5000
_FEWEST_FOLDS, _FEWEST_UNITS, _FEWEST_FOR_LEVEL = 3, 8, 4
_LEAST_REVISITED = 0.25
_LEAST_SKILL, _SKILL_IN_ERRORS = 0.01, 2
_FAINT_SKILL_IN_ERRORS = 3  # a small patch adds little to R², and is drawn if that little is sure
_SOLID_VISITS, _FAINTEST = 6.0, 0.15
_FALSE_DISCOVERIES = 0.01
_STRIP = 1_000_000  # cells

NO_SKILL, UNTESTED = "no skill", "too few visits to test"

Opacity = NDArray[np.uint8]


@dataclass(frozen=True)
class Skill:
    """How well each band predicts what was held out: R² against a flat map, NaN if it could not be measured."""

    r2: Floats
    error: Floats  # its standard error, from the folds
    is_even: Flags  # the value is the same at every fix, so that there is nothing to predict
    held_out: Literal["units", "time"]

    @property
    def notes(self) -> list[str]:
        """What each band must say on its face, if anything."""
        notes = np.where(np.isnan(self.r2), UNTESTED, NO_SKILL)
        return [str(note) for note in np.where(self.is_shown | self.is_even, "", notes)]

    @property
    def note(self) -> str:
        """The same for a map that is drawn from all bands."""
        return self.notes[0] if all(self.notes) else ""

    @property
    def is_shown(self) -> Flags:
        """Whether each band beats a flat map by more than chance would."""
        return self.r2 >= np.maximum(_LEAST_SKILL, _SKILL_IN_ERRORS * self.error)


@dataclass(frozen=True)
class Estimate:
    """A band for each value that was summed, made on demand."""

    values: Sequence[Band]
    errors: Sequence[Band]  # standard errors
    opacity: Callable[[], Opacity]  # up to 255 where the evidence is ample; 0 only where there is no value
    skill: Skill

    def likeliest(self) -> NDArray[np.uint8]:
        """Return the number of the highest band in each cell, from 1; 0 where there is no value."""
        highest = self.values[0]
        number = np.isfinite(highest).astype(np.uint8)
        for k in range(1, len(self.values)):
            number[(band := self.values[k]) > highest] = k + 1
            np.maximum(highest, band, out=highest)
            del band
        return number

    def changed(self, change: Callable[[Any], Any]) -> Estimate:
        """Return the estimate with a change, such as cropping, made to every band."""
        return Estimate(
            OnDemand(len(self.values), lambda k: change(self.values[k])),
            OnDemand(len(self.errors), lambda k: change(self.errors[k])),
            lambda: change(self.opacity()),
            self.skill,
        )


class _Scored(NamedTuple):
    """The cells where a map is scored, and their rows of `_Evidence`."""

    cells: Integers
    place: Integers  # of each row among those cells
    fold: Integers
    cases: Floats
    seen: Floats  # (rows, values): the mean of the cases


@dataclass(frozen=True)
class _Evidence:
    """The sums as a row for each cell and fold. Values are less their mean."""

    grid: Grid
    cell: Integers
    fold: Integers
    lent: Floats  # (rows, values + 1): visits times the mean over their time; and visits
    cases: Floats  # what a map is scored on: tracks, or with blocks of time 1
    case_sums: Floats  # (rows, values)
    within: Floats  # (values,): the sum of squares of cases about the means of their rows
    centre: Floats
    held_out: Literal["units", "time"]
    can_confirm: bool  # a pattern, since the folds hold separate passes over the same ground

    @classmethod
    def of(cls, sums: CellSums) -> _Evidence:
        of_units = _folds_of_units(sums)
        centre = sums.track_means.sum(axis=0) / sums.tracks.sum()
        means = sums.integrals / sums.seconds[:, None] - centre
        lent = sums.visits[:, None] * np.column_stack([means, np.ones(len(means))])
        if of_units is None:
            key = sums.cell * FOLDS + sums.time_fold
            key, lent, seconds, totals = add_alike(key, lent, sums.seconds, means * sums.seconds[:, None])
            cases, totals, within = np.ones(len(key)), totals / seconds[:, None], np.zeros(len(centre))
        else:
            totals = sums.track_means - sums.tracks[:, None] * centre
            key, lent, cases, totals = add_alike(sums.cell * FOLDS + of_units, lent, sums.tracks, totals)
            within = (sums.scatter - scatter_of(cases, totals)).clip(0)
        held_out: Any = "time" if of_units is None else "units"
        can_confirm = of_units is not None or _is_revisited(sums)
        return cls(
            sums.grid, key // FOLDS, key % FOLDS, lent, cases, totals, within, centre, held_out, can_confirm
        )

    @cached_property
    def spacings(self) -> list[int]:
        """The rungs of the ladder, from about the size of the study down to 1; and then 0 for the cell alone."""
        span = max(np.ptp(along) for along in np.divmod(self.cell, self.grid.columns))
        return [*(spacing for spacing in _SPACINGS if 3 * spacing < span), 1, 0]

    def around(self, spacing: int, targets: Integers, rows: Any = slice(None)) -> Any:
        """Return `lent`, summed around some cells at one rung."""
        if spacing:
            return pool(self.grid, self.cell[rows], self.lent[rows], spacing, targets)
        return sum_around(self.grid, self.cell[rows], self.lent[rows], np.ones(1), targets)

    @cached_property
    def fold_cases(self) -> tuple[Any, Floats]:
        """The number of cases in each fold, and their sums."""
        sums = [np.bincount(self.fold, column, FOLDS) for column in self.case_sums.T]
        return np.bincount(self.fold, self.cases, FOLDS), np.column_stack(sums)

    @cached_property
    def flat_without(self) -> Floats:
        """The flat map, (folds, folds, values), from all folds but those two, or that one."""
        counts, sums = self.fold_cases
        kept = 1 - np.maximum(np.eye(FOLDS)[:, None], np.eye(FOLDS)[None])
        return kept @ sums / np.maximum(kept @ counts, 1e-9)[..., None]

    @cached_property
    def scored(self) -> _Scored:
        """All rows or, of a large map, those of the busy cells and of an even sample of the others."""
        offsets = run_offsets(self.cell)
        cases, of_row = np.add.reduceat(self.cases, offsets[:-1]).round(), run_index(offsets)
        chance = np.minimum(cases * _MOST_SCORED_CELLS / len(cases), 1)
        is_picked = np.diff(np.floor(np.cumsum(chance)), prepend=0) > 0
        rows = np.flatnonzero(is_picked[of_row])
        return _Scored(
            self.cell[offsets[:-1][is_picked]],
            (np.cumsum(is_picked) - 1)[of_row[rows]],
            self.fold[rows],
            self.cases[rows] / chance[of_row[rows]],
            self.case_sums[rows] / self.cases[rows, None],
        )

    def losses(self, predicted: Floats) -> Floats:
        """Return the squared errors, (folds, values), of a prediction for each scored row."""
        _, _, fold, cases, seen = self.scored
        return np.column_stack(
            [np.bincount(fold, cases * column, FOLDS) for column in (seen - predicted).T ** 2]
        )

    @cached_property
    def flat_losses(self) -> Floats:
        return self.losses(self.flat_without[self.scored.fold, self.scored.fold])

    def judge(self, losses: Floats) -> tuple[Skill, Floats]:
        """Return the skill of a map with these held-out losses, and the variance of one case about it."""
        cases, within, used = self.cases.sum(), self.within, self.fold_cases[0] > 0
        flat, gains = self.flat_losses[used] + within / used.sum(), (self.flat_losses - losses)[used]
        total = flat.sum(axis=0)
        is_even = total <= cases * (1e-7 * self.centre) ** 2
        total = np.where(~is_even & (used.sum() >= _FEWEST_FOLDS), total, np.nan)
        r2 = gains.sum(axis=0) / total
        error = np.sqrt(((gains - r2 * flat) ** 2).sum(axis=0) * FOLDS / (FOLDS - 1)) / total
        if (
            not self.can_confirm and (r2 > _SKILL_IN_ERRORS * error).any()
        ):  # behaviour lasts, and no more is known
            r2 = error = np.full(len(r2), np.nan)
        return Skill(r2, error, is_even, self.held_out), (losses.sum(axis=0) + within) / cases


def _folds_of_units(sums: CellSums) -> Integers | None:
    """Deal the units into folds of like size; None if they are few, or mostly live in ranges of their own."""
    lot = sums.lot
    sizes = np.bincount(lot, sums.visits)
    if np.count_nonzero(sizes) < _FEWEST_UNITS:
        return None
    fold_of_lot, filled = np.zeros(len(sizes), dtype=int), np.zeros(FOLDS)
    for each in np.argsort(-sizes, kind="stable"):
        fold_of_lot[each] = emptiest = filled.argmin()
        filled[emptiest] += sizes[each]
    visits = _visits_to_squares(sums, fold_of_lot[lot], 1 / 2)
    alone = visits[np.count_nonzero(visits, axis=1) == 1].sum()
    return None if alone > visits.sum() / 2 and _is_revisited(sums) else fold_of_lot[lot]


def _is_revisited(sums: CellSums) -> bool:
    """Whether much of the ground is crossed again at another time. If not, a block only predicts the next one."""
    visits = _visits_to_squares(sums, sums.time_fold, 1 / 10)
    again = ((visits > 0) & (np.roll(visits, 2, axis=1) > 0)).any(axis=1)
    return bool(visits[again].sum() > _LEAST_REVISITED * visits.sum())


def _visits_to_squares(sums: CellSums, fold: Integers, share: float) -> NDArray[Any]:
    """Count visits as (squares, folds). A square's side is a share of the radius of a unit's usual range."""
    lot, sizes = sums.lot, np.bincount(sums.lot, sums.visits)
    places = [along - along.min() for along in np.divmod(sums.cell, sums.grid.columns)]
    spread = np.zeros(len(sizes))
    for along in places:
        middle = np.bincount(lot, sums.visits * along) / sizes.clip(1)
        spread += np.bincount(lot, sums.visits * (along - middle[lot]) ** 2) / sizes.clip(1)
    side = int(share * np.sqrt(np.median(spread[sizes > 0]))) + 1
    squares, square = np.unique(
        places[0] // side * sums.grid.columns + places[1] // side, return_inverse=True
    )
    return np.bincount(square * FOLDS + fold, sums.visits, len(squares) * FOLDS).reshape(-1, FOLDS)


@dataclass(frozen=True)
class _Ladder:
    """Ever finer local means, each shrunk towards the estimate of the rung above."""

    evidence: _Evidence
    weights: Floats  # of the coarser estimate at each rung, in visits
    skill: Skill
    noise: Floats

    @classmethod
    def fit(cls, sums: CellSums) -> _Ladder:
        """Choose the weights by cross-validation, and score that choice by a second one around it."""
        evidence = _Evidence.of(sums)
        tried = _weights_to_try(len(evidence.spacings))
        losses = _held_out_losses(evidence, tried)
        flat = evidence.flat_losses.sum(axis=0) + evidence.within
        overall = (losses / np.where(flat > 0, flat, np.inf)[:, None]).sum(
            axis=2
        )  # (left out, scored, tried)
        each = np.arange(FOLDS)
        outer = overall[each, each]
        chosen_without = (overall.sum(axis=1) - outer).argmin(axis=1)
        skill, noise = evidence.judge(losses[each, each, :, chosen_without])
        if np.count_nonzero(evidence.fold_cases[0]) < _FEWEST_FOLDS:
            return cls(evidence, np.full(len(tried), _UNTESTED), skill, noise)
        return cls(evidence, tried[:, outer.sum(axis=0).argmin()], skill, noise)

    def flat_unless(self, is_sure: Flags) -> _Ladder:
        """Drop the pattern if it was tested, and is sure for no value."""
        if (is_sure | np.isnan(self.skill.r2).all()).any():
            return self
        return replace(self, weights=np.full(len(self.weights), _FLAT))

    def at(self, cells: Integers, if_flat: bool = False) -> tuple[Band, Band, Band]:
        """Return the estimate in some cells, its variance in units of `noise`, and the visits close by.

        The variance includes the detail that shrinkage may have lost, unless it is wanted `if_flat`.
        """
        evidence = self.evidence
        counts, sums = evidence.fold_cases
        means = np.tile((sums.sum(axis=0) / counts.sum()).astype(np.float32), (len(cells), 1))
        variance = np.zeros(len(cells), dtype=np.float32)
        for spacing, weight in zip(evidence.spacings, self.weights.tolist(), strict=True):
            if weight == _FLAT and spacing != 1:
                continue
            near = evidence.around(spacing, cells)
            if spacing == 1:
                visits = near[:, -1].copy()
            whole = near[:, -1] + weight
            means *= (weight / whole)[:, None]
            means += near[:, :-1] / whole[:, None]
            variance = (weight / whole) ** 2 * variance + (near[:, -1] / whole if if_flat else 1) / whole
        return means + evidence.centre.astype(np.float32), variance, visits


def _weights_to_try(rungs: int) -> Floats:
    """Return (rungs, choices): a flat map, patterns of one main scale, and patterns at all scales alike."""
    away = np.abs(np.arange(rungs)[:, None] - np.arange(rungs))
    shapes = np.column_stack([*(growth**away for growth in _GROWTHS), np.ones(rungs)])
    return np.column_stack([np.full(rungs, _FLAT), *(strength * shapes for strength in _STRENGTHS)])


def _held_out_losses(evidence: _Evidence, tried: Floats) -> Floats:
    """Return squared errors as (fold left out, fold scored, values, weights tried). A scored fold is left out too."""
    cells, place, folds, cases, seen = evidence.scored
    count = len(evidence.centre)
    near = np.empty((len(cells), len(tried), FOLDS, count + 1), dtype=np.float32)
    for fold in range(FOLDS):
        own = np.flatnonzero(evidence.fold == fold)
        for rung, spacing in enumerate(evidence.spacings):
            near[:, rung, fold] = evidence.around(spacing, cells, own)
    losses = np.zeros((FOLDS, FOLDS, count, tried.shape[1]))
    every = len(folds) // _MOST_CHOOSING_ROWS + 1
    _add_losses(near, place, folds, cases, seen, evidence.flat_without, tried, every, losses)
    return losses


@vector_kernel
def _add_losses(
    near: Any,
    place: Integers,
    fold: Integers,
    cases: Floats,
    seen: Floats,
    flat_without: Floats,
    tried: Floats,
    every: int,
    losses: Floats,
) -> None:
    """Climb down the ladder with all weights at once. Only one row in `every` has a second fold left out."""
    count, options = seen.shape[1], tried.shape[1]
    means, sums, inverse = np.empty((count, options)), np.empty(count + 1), np.empty(options)
    for row in range(len(place)):
        scored = fold[row]
        for left_out in range(FOLDS):
            if left_out != scored and row % every:
                continue
            for k in range(count):
                for option in range(options):
                    means[k, option] = flat_without[left_out, scored, k]
            for rung in range(len(tried)):
                for k in range(count + 1):
                    sums[k] = 0.0
                    for other in range(FOLDS):
                        if other not in (scored, left_out):
                            sums[k] += near[place[row], rung, other, k]
                visits = sums[count]
                for option in range(options):
                    inverse[option] = 1 / (visits + tried[rung, option])
                for k in range(count):
                    total = sums[k]
                    for option in range(options):
                        means[k, option] += (total - visits * means[k, option]) * inverse[option]
            for k in range(count):
                value, weight = seen[row, k], cases[row]
                for option in range(options):
                    losses[left_out, scored, k, option] += weight * (value - means[k, option]) ** 2


def _level_variance(sums: CellSums) -> tuple[Floats, int]:
    """Return the variance of the overall mean, and how many units it is from; or blocks of time, for a few units."""
    part = sums.lot if len(np.unique(sums.lot)) >= _FEWEST_FOR_LEVEL else sums.time_fold
    _, tracks, totals = add_alike(part, sums.tracks, sums.track_means)
    apart = (totals - tracks[:, None] * totals.sum(axis=0) / tracks.sum()) / tracks.sum()
    return (apart**2).sum(axis=0) * len(tracks) / max(len(tracks) - 1, 1), len(tracks)


def estimate(sums: CellSums, are_shares: bool = False) -> Estimate:
    """Estimate each value in and beside the visited cells. With `are_shares`, they lie between 0 and 1."""
    if len(sums.key) == 0:
        return _nowhere(sums)
    grid, ladder = sums.grid, _Ladder.fit(sums)
    skill = ladder.skill
    ladder = ladder.flat_unless(skill.is_shown | (skill.r2 > _FAINT_SKILL_IN_ERRORS * skill.error))
    cells = grid.beside(sums.visited)
    means, variance, visits = ladder.at(cells)
    if are_shares:
        means.clip(0, 1, out=means)  # of rounding
    level, usual, noise = _level_variance(sums)[0], ladder.evidence.centre, ladder.noise

    def errors(k: int) -> Band:
        local = noise[k] * (_spread(means[:, k]) / _spread(usual[k]) if are_shares else 1)
        # A pattern as weak as the error of R² would have gone unseen.
        unseen = 0 if skill.is_shown[k] else np.nan_to_num(skill.error[k])
        return grid.band(cells, np.sqrt(local * (variance + unseen) + level[k]))

    # Time in a stay was seen, not inferred: it takes its whole share of its own cell.
    stays = sums.by_cell(np.column_stack([sums.integrals, sums.seconds]) * sums.is_stay[:, None])
    has_stay = stays[:, -1] > 0
    stays = stays[has_stay] / sums.by_cell(sums.seconds)[has_stay, None]
    dens = np.searchsorted(cells, sums.visited[has_stay])
    means[dens] = stays[:, :-1] + (1 - stays[:, -1:]).clip(0) * means[dens]
    visits[dens] = _SOLID_VISITS
    return Estimate(
        OnDemand(means.shape[1], lambda k: grid.band(cells, means[:, k])),
        OnDemand(means.shape[1], errors),
        lambda: grid.band(cells, opacity_of(visits), np.uint8(0)),
        skill,
    )


def _nowhere(sums: CellSums) -> Estimate:
    """The map of tracks that never come onto the grid."""
    unknown, no_values = np.full(len(sums.scatter), np.nan), np.empty(0)
    bands = OnDemand(len(unknown), lambda _: sums.grid.band(sums.key, no_values))
    skill = Skill(unknown, unknown, np.zeros(len(unknown), dtype=bool), "time")
    return Estimate(bands, bands, lambda: sums.grid.band(sums.key, no_values, np.uint8(0)), skill)


def _spread(share: Any) -> Any:
    """A share near 0 or 1 varies less than one near a half."""
    return 0.01 + share * (1 - share)


def opacity_of(evidence: NDArray[Any], solid: float = _SOLID_VISITS) -> Opacity:
    return np.rint(255 * np.sqrt(evidence / solid).clip(_FAINTEST, 1)).astype(np.uint8)


def smoothed(sums: CellSums, weights: Floats, by_track: bool = False) -> Estimate:
    """Smooth with fixed weights and no shrinkage: by time or, as in the paper, each cell's mean over tracks."""
    if len(sums.key) == 0:
        return _nowhere(sums)
    grid, evidence = sums.grid, _Evidence.of(sums)
    totals = np.column_stack([sums.track_means, sums.tracks] if by_track else [sums.integrals, sums.seconds])

    def of_cells(rows: Any) -> tuple[Integers, Floats]:
        cells, added = add_alike(sums.cell[rows], totals[rows])
        return cells, added / added[:, -1:] if by_track else added

    scored = evidence.scored
    predicted = np.empty_like(scored.seen)
    fold_of_row = sums.time_fold if evidence.held_out == "time" else _folds_of_units(sums)
    for fold in range(FOLDS):
        own = scored.fold == fold
        near = sum_around(grid, *of_cells(fold_of_row != fold), weights, scored.cells[scored.place[own]])
        means = near[:, :-1] / near[:, -1:].clip(1e-300) - evidence.centre
        predicted[own] = np.where(near[:, -1:] > 0, means, evidence.flat_without[fold, fold])
    skill, noise = evidence.judge(evidence.losses(predicted))
    (cells, added), visits = of_cells(slice(None)), sums.by_cell(sums.visits)[:, None]

    def band(columns: Floats, finish: Callable[[Floats], Any], empty: Any = NO_VALUE) -> Any:
        laid = np.full(grid.rows * grid.columns, empty)
        for strip in blocks(len(laid), _STRIP):
            near = sum_around(grid, cells, columns, weights, np.arange(strip.start, strip.stop))
            reached = near[:, -1] > 0
            laid[strip][reached] = finish(near[reached])
        return laid.reshape(grid.shape)

    return Estimate(
        OnDemand(len(noise), lambda k: band(added[:, [k, -1]], lambda near: near[:, 0] / near[:, 1])),
        OnDemand(len(noise), lambda k: band(visits, lambda near: np.sqrt(noise[k] / near[:, 0].clip(1)))),
        lambda: band(visits, lambda near: opacity_of(near[:, 0]), np.uint8(0)),
        skill,
    )


def where_they_differ(one: CellSums, other: CellSums) -> tuple[Integers, Integers]:
    """Return the cells where both groups have been, and for each value the sign of any difference that holds.

    Take the map of both from each, and turn the other's sign. What is left is noise about zero unless they
    differ, and is estimated like any other map.
    """
    from scipy.special import ndtr, ndtri, stdtrit

    both, grid = one + other, one.grid
    cells = np.intersect1d(grid.beside(one.visited), grid.beside(other.visited), assume_unique=True)
    signs = np.zeros((len(cells), len(one.scatter)), dtype=np.int8)
    if len(cells) == 0:
        return cells, signs
    shared = _Ladder.fit(both).at(both.visited)[0]
    left = [
        sums.less(shared[np.searchsorted(both.visited, sums.visited)], sign)
        for sums, sign in ((one, 1.0), (other, -1.0))
    ]
    signed = left[0] + left[1]
    ladder = _Ladder.fit(signed)
    ladder = ladder.flat_unless(ladder.skill.r2 > ladder.skill.error)
    level, parts = _level_variance(signed)
    tail = _FALSE_DISCOVERIES / 2
    level *= (stdtrit(max(parts - 2, 1), tail) / ndtri(tail)) ** 2  # few units tell their variance poorly
    means, variance, _ = ladder.at(cells, if_flat=True)
    for k in np.flatnonzero(np.isfinite(ladder.skill.r2)):
        error = np.sqrt(ladder.noise[k] * variance + level[k])
        p = 2 * ndtr(-np.abs(means[:, k]) / error)
        ranked = np.sort(p)  # Benjamini and Hochberg's rule
        passed = ranked[ranked <= _FALSE_DISCOVERIES * np.arange(1, len(p) + 1) / len(p)]
        signs[:, k] = np.sign(means[:, k]) * (p <= passed.max(initial=-1))
    return cells, signs
