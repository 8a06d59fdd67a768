"""The permutation test: scores the tracks against a landscape, as it lies and as it would lie if shifted and turned.

The tracks move as one rigid body, so every route that they share stays shared. Beyond its edges the landscape
continues as its own mirror image. No track ever leaves it, and no seam cuts a feature: wrapping around instead would
break up large features, make chance look smaller than it is, and so find too much.

The innermost loop of every kernel runs over displacements (lanes), so that it vectorises.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, run_index
from geoengine.association.patches import Patches
from geoengine.kernels import vector_kernel
from geoengine.maps.grid import Grid
from geoengine.parallel import blocks, thread_map
from geoengine.progress import Progress, silent

KNOWN, AT, EDGE = 1, 2, 4
DIRECTION_SHIFT, DIRECTIONS = 3, 32  # the other five bits hold the direction of the nearest line
Codes = NDArray[np.uint8]

PRODUCT, SPREAD, PRODUCT_SQUARES, CROSS, SPREAD_SQUARES = range(5)
"""A place's product is its sum of exposure times response, and its spread that of exposure squared times seconds.
These are their sums over places, and the sums of their squares and of their product."""

_DOUBLED = (np.arange(256) >> DIRECTION_SHIFT) * (2 * np.pi / DIRECTIONS)
_AXES = np.array([np.cos(_DOUBLED), np.sin(_DOUBLED)])  # of the nearest line, for each code
LEVEL = 0.05
FEWEST_PLACES = 3
FEWEST_UNITS = 5  # for an interval across animals
_LANES = 256
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Zones:
    """For each cell: whether the layer covers it, and whether it is at a feature or by an edge of one."""

    grid: Grid
    codes: NDArray[np.uint8]
    linear: bool

    @classmethod
    def of(cls, grid: Grid, known: Flags, at: Flags, edge: Flags, direction: Floats | None = None) -> Zones:
        """Pack values for each cell, row by row. Directions are radians anticlockwise from east."""
        codes = KNOWN + AT * at + EDGE * edge
        if direction is not None:
            steps = np.rint(np.nan_to_num(direction) * DIRECTIONS / np.pi).astype(int) % DIRECTIONS
            codes += steps << DIRECTION_SHIFT
        return cls(grid, (codes * known).astype(np.uint8).reshape(grid.shape), direction is not None)


def draw_displacements(count: int, seed: int) -> Floats:
    """Return rows of a turn in radians and two shifts as shares of the mirrored landscape. The first is none."""
    displacements = np.random.default_rng(seed).random((count + 1, 3)) * (2 * np.pi, 1, 1)
    displacements[0] = 0
    return displacements


@dataclass(frozen=True)
class Pairing:
    """Patches on the grid of one kind of feature. The tests are each measure, changes of state, and alignment."""

    patches: Patches
    zones: Zones
    cells: Floats  # the column and row of each patch
    codes: Codes  # under each patch as the landscape lies; where that is unknown, the patch never takes part

    @classmethod
    def of(cls, patches: Patches, zones: Zones) -> Pairing:
        cells = zones.grid.cell_coordinates(patches.xy)
        within = ((cells >= 0) & (cells < zones.codes.shape[::-1])).all(axis=1)
        column, row = np.where(within, cells.T, 0).astype(int)
        return cls(patches, zones, cells, zones.codes[row, column] * within)

    def displaced_sums(self, displacements: Floats) -> Floats:
        """Return the five sums, as (5, tests, displacements)."""
        patches = self.patches
        turn, east, south = displacements.T.copy()
        codes = _look_up(self.cells, self.codes, self.zones.codes, np.cos(turn), np.sin(turn), east, south)
        layout = patches.seconds, patches.place_offsets, patches.stratum_places
        measures = patches.responses.shape[1] - 3
        sums = np.zeros((measures + 2, 5, len(turn)))
        _contrast(codes, AT, patches.responses, 0, *layout, sums[:-2])
        _contrast(codes, EDGE, patches.responses, measures, *layout, sums[-2:-1])
        if self.zones.linear:
            _align(
                codes, _AXES, np.cos(2 * turn), np.sin(2 * turn), patches.responses, *layout[:2], sums[-1:]
            )
        return sums.swapaxes(0, 1)

    def unit_sums(self) -> tuple[Floats, Floats, Floats]:
        """Return each unit's part, (units, tests), in the PRODUCT and the SPREAD of the landscape as it lies.

        Then the sign of its own effect, against its own mean: NaN if it never met the feature, or never left it.
        """
        patches, known = self.patches, self.codes > 0
        stratum = run_index(patches.place_offsets[patches.stratum_places])

        def exposure(zone: int) -> Floats:
            within = self.codes & zone > 0
            inside, total = (np.bincount(stratum, patches.seconds * flags) for flags in (within, known))
            share = np.divide(inside, total, out=np.zeros(len(total)), where=total > 0)
            return (within - share[stratum] * known)[patches.visit_patch]

        *measures, changes, cosine, sine = patches.visit_responses.T
        at, codes = exposure(AT), self.codes[patches.visit_patch]
        tests: list[tuple[Any, Floats]] = [
            *((at, measure) for measure in measures),
            (exposure(EDGE), changes),
            ((codes & AT > 0) & self.zones.linear, cosine * _AXES[0, codes] + sine * _AXES[1, codes]),
        ]
        unit, seconds = patches.visit_unit, patches.visit_seconds
        product: Any = np.column_stack([np.bincount(unit, exposed * response) for exposed, response in tests])
        spread: Any = np.column_stack(
            [np.bincount(unit, exposed * exposed * seconds) for exposed, _ in tests]
        )
        signs, covered = np.sign(product), np.maximum(np.bincount(unit, seconds * (codes > 0)), 1e-300)
        for test, (exposed, response) in enumerate(tests):
            within = np.bincount(unit, seconds * (codes & (EDGE if response is changes else AT) > 0))
            if test < len(tests) - 1:  # alignment is against 0, and not against elsewhere
                offset = (
                    np.bincount(unit, exposed * seconds) * np.bincount(unit, response * (codes > 0)) / covered
                )
                signs[:, test] = np.where(within < covered, np.sign(product[:, test] - offset), np.nan)
            signs[within == 0, test] = np.nan
        return product, spread, signs


@vector_kernel
def _look_up(
    cells: Floats, own: Codes, grid: Codes, cos: Floats, sin: Floats, east: Floats, south: Floats
) -> Codes:
    """Return the code under each patch in each lane. On a mirror image, directions are mirrored too."""
    rows, columns = grid.shape
    lanes, flat = len(cos), grid.ravel()
    codes = np.zeros((len(cells), lanes), dtype=np.uint8)
    cell, mirrored = np.empty(lanes, dtype=np.uint32), np.empty(lanes, dtype=np.uint8)
    for patch in range(len(cells)):
        if own[patch] == 0:
            continue
        x, y = cells[patch, 0], cells[patch, 1]
        for lane in range(lanes):  # y runs south, so this turns anticlockwise on the map
            across = (cos[lane] * x + sin[lane] * y) / (2 * columns) + east[lane]
            down = (cos[lane] * y - sin[lane] * x) / (2 * rows) + south[lane]
            across, down = across - np.floor(across + 0.5), down - np.floor(down + 0.5)
            mirrored[lane] = (across < 0) != (down < 0)
            column = min(np.floor(abs(across) * 2 * columns), columns - 1.0)
            cell[lane] = np.int32(min(np.floor(abs(down) * 2 * rows), rows - 1.0) * columns + column)
        for lane in range(lanes):
            codes[patch, lane] = flat[cell[lane]]
        for lane in range(lanes):
            code = codes[patch, lane]
            codes[patch, lane] = code - 2 * mirrored[lane] * (code >> DIRECTION_SHIFT << DIRECTION_SHIFT)
    return codes


@vector_kernel
def _contrast(
    codes: Codes,
    zone: int,
    responses: Floats,
    first: int,
    seconds: Floats,
    places: Integers,
    strata: Integers,
    sums: Floats,
) -> None:
    """Sum for the responses from `first` on. Exposure is 1 within the zone and 0 outside, less the stratum's mean."""
    tests, _, lanes = sums.shape
    product, spread = np.zeros((tests, lanes)), np.zeros(lanes)
    plain, exposure = np.zeros(lanes), np.zeros(lanes)
    for stratum in range(len(strata) - 1):
        within, known = np.zeros(lanes), np.zeros(lanes)
        for patch in range(places[strata[stratum]], places[strata[stratum + 1]]):
            time = seconds[patch]
            for lane in range(lanes):
                within[lane] += time if codes[patch, lane] & zone else 0.0
                known[lane] += time if codes[patch, lane] & KNOWN else 0.0
        for lane in range(lanes):
            plain[lane] = -within[lane] / max(known[lane], 1e-300)
        for place in range(strata[stratum], strata[stratum + 1]):
            for patch in range(places[place], places[place + 1]):
                time = seconds[patch]
                for lane in range(lanes):
                    code = codes[patch, lane]
                    value = (plain[lane] if code & KNOWN else 0.0) + (1.0 if code & zone else 0.0)
                    exposure[lane] = value
                    spread[lane] += value * value * time
                for test in range(tests):
                    response = responses[patch, first + test]
                    for lane in range(lanes):
                        product[test, lane] += exposure[lane] * response
            _close_place(product, spread, sums)


@vector_kernel
def _align(
    codes: Codes,
    axes: Floats,
    cos: Floats,
    sin: Floats,
    responses: Floats,
    seconds: Floats,
    places: Integers,
    sums: Floats,
) -> None:
    """Sum the cosine of twice the angle between the turned heading and the nearest line, over patches near one."""
    lanes = len(cos)
    product, spread = np.zeros((1, lanes)), np.zeros(lanes)
    ahead, aside = np.zeros(lanes), np.zeros(lanes)
    cosines, sines = np.empty(lanes), np.empty(lanes)
    for place in range(len(places) - 1):
        for patch in range(places[place], places[place + 1]):
            x, y, time = responses[patch, -2], responses[patch, -1], seconds[patch]
            for lane in range(lanes):  # apart, since a look-up would keep the next loop from vectorising
                cosines[lane], sines[lane] = axes[0, codes[patch, lane]], axes[1, codes[patch, lane]]
            for lane in range(lanes):
                near = 1.0 if codes[patch, lane] & AT else 0.0
                ahead[lane] += near * (x * cosines[lane] + y * sines[lane])
                aside[lane] += near * (x * sines[lane] - y * cosines[lane])
                spread[lane] += near * time
        for lane in range(lanes):
            product[0, lane] = ahead[lane] * cos[lane] + aside[lane] * sin[lane]
            ahead[lane] = aside[lane] = 0.0
        _close_place(product, spread, sums)


@vector_kernel
def _close_place(product: Floats, spread: Floats, sums: Floats) -> None:
    """Add one place to the sums, and clear it for the next."""
    for test in range(len(product)):
        for lane in range(len(spread)):
            sums[test, PRODUCT, lane] += product[test, lane]
            sums[test, PRODUCT_SQUARES, lane] += product[test, lane] ** 2
            sums[test, CROSS, lane] += product[test, lane] * spread[lane]
        for lane in range(len(spread)):
            sums[test, SPREAD, lane] += spread[lane]
            sums[test, SPREAD_SQUARES, lane] += spread[lane] ** 2
            product[test, lane] = 0.0
    spread[:] = 0.0


@dataclass(frozen=True)
class Associations:
    """Arrays of (kinds of feature, tests). `p` is NaN where there was too little to test."""

    effect: Floats
    low: Floats
    high: Floats
    p: Floats
    p_adjusted: Floats
    places: Floats  # how many places of equal weight the comparison is worth
    units: Integers  # that were both at the feature and away from it
    agreeing: Integers  # of those, the ones whose own effect has the same sign


def permutation_test(
    patches: Patches, kinds: Sequence[Zones], permutations: int, seed: int, progress: Progress = silent
) -> Associations:
    """Test every kind of feature against the same displacements."""
    displacements = draw_displacements(permutations, seed)
    lanes = blocks(len(displacements), _LANES)
    pairings = [Pairing.of(patches, zones) for zones in kinds]
    parts = thread_map(
        lambda task: task[0].displaced_sums(displacements[task[1]]),
        list(itertools.product(pairings, lanes)),
        progress,
        "Displacing the landscape",
    )
    sums = np.stack([np.concatenate(parts[own], axis=-1) for own in blocks(len(parts), len(lanes))], axis=1)
    product, spread, signs = np.array(thread_map(Pairing.unit_sums, pairings)).transpose(1, 2, 0, 3)

    with np.errstate(invalid="ignore", divide="ignore"):
        effects = sums[PRODUCT] / sums[SPREAD]
        errors, places = _standard_errors(sums, patches.seconds.sum())
        scores = np.abs(effects / errors).reshape(-1, len(displacements))
        p, p_adjusted, critical = np.reshape(permutation_p(scores.T), (3, len(kinds), -1))
        effect = np.where(np.isnan(p), np.nan, effects[..., 0])
        margin = np.fmax(critical * errors[..., 0], _margin_across_units(product, spread))
    met, agreeing = ~np.isnan(signs), (signs * effect > 0).sum(axis=0)
    return Associations(
        effect, effect - margin, effect + margin, p, p_adjusted, places[..., 0], met.sum(axis=0), agreeing
    )


def _standard_errors(sums: Floats, seconds: float) -> tuple[Floats, Floats]:
    """Return a scale for each effect, NaN where it rests on too little, and the places that it rests on.

    With it, a score is as large by chance on a busy route as off it. It averages the scatter between the places that
    this landscape touches, which alone is erratic for a few places, with that over all the displacements.
    """
    product, spread, product_squares, cross, spread_squares = sums
    effect, places = product / spread, spread**2 / spread_squares
    enough = (places >= FEWEST_PLACES) & (spread > _NEGLIGIBLE * seconds)
    own = product_squares - 2 * effect * cross + effect**2 * spread_squares
    usual = np.sum(own, axis=-1, where=enough) / np.sum(spread_squares, axis=-1, where=enough)
    error = np.sqrt((own + usual[..., None] * spread_squares) / 2) / spread
    return np.where(enough & (error > _NEGLIGIBLE), error, np.nan), places


def permutation_p(scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each test's p-value, that value corrected for all the tests, and the score it takes to reach LEVEL.

    `scores` is (1 + permutations, tests), the real ones first. The correction is Westfall and Young's step-down
    maximum: it asks how often the best of all tests does as well by chance, so alike tests cost little.

    >>> scores = np.array([[9.0, 1.0], [1, 2], [2, 3], [3, 1]])
    >>> [values.tolist() for values in permutation_p(scores)[:2]]
    [[0.25, 1.0], [0.25, 1.0]]
    """
    p, adjusted, critical = np.full((3, scores.shape[1]), np.nan)
    scaled = np.zeros_like(scores)
    for test, column in enumerate(scores.T):
        # A displacement that misses a rare feature says nothing: counted, it would make any meeting look special.
        met = column[~np.isnan(column)]
        if np.isnan(column[0]) or len(met) < 2:
            continue
        p[test] = np.mean(met >= met[0] * (1 - 1e-9))
        critical[test] = np.quantile(met, 1 - LEVEL, method="higher")
        filled = column.copy()
        filled[np.isnan(column)] = np.resize(met[1:], len(column) - len(met))
        scaled[:, test] = filled / max(np.sqrt(np.mean(met**2)), 1e-300)
    order = np.argsort(scaled[0], kind="stable")
    best_of_weaker = np.maximum.accumulate(scaled[:, order], axis=1)
    stepwise = np.fmax(np.mean(best_of_weaker >= scaled[0, order] * (1 - 1e-9), axis=0), p[order])
    adjusted[order] = np.maximum.accumulate(stepwise[::-1])[::-1]
    return p, np.where(np.isnan(p), np.nan, adjusted), critical


def _margin_across_units(product: Floats, spread: Floats) -> Floats:
    """Return half the jackknife interval from leaving out each unit, along axis 0; NaN with too few units."""
    from scipy.special import stdtrit

    met = spread > 0
    count = met.sum(axis=0)
    without = (product.sum(axis=0) - product) / (spread.sum(axis=0) - spread)
    deviation = np.where(met, without - np.sum(without, axis=0, where=met) / count, 0)
    error = np.sqrt((count - 1) / count * np.sum(deviation**2, axis=0))
    return np.where(count >= FEWEST_UNITS, stdtrit(count - 1, 1 - LEVEL / 2) * error, np.nan)
