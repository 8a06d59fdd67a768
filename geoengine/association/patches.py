"""What the permutation test compares: fixes summed into small patches, so that its cost follows the area.

Animals behave differently just after release and just before arrival, whatever stands there. So like is compared
with like, within strata that are rings around release sites and destinations.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from geoengine.arrays import Floats, Integers, run_index, run_offsets
from geoengine.behaviour.states import StateFixes, core_of
from geoengine.errors import OptionError
from geoengine.maps.grid import Grid, cover, round_length

_ARENA = 1.75  # the side of the ground that the tracks are displaced over, in spans of the study
_MOST_CELLS_ACROSS = 1500
_FEWEST_SHARING = 3  # tracks that make a place a site
_MOST_SITES = 100
_RINGS_PER_DOUBLING = 2
Axes = NDArray[np.complex128]


@dataclass(frozen=True)
class Scales:
    """Lengths in metres, and the ground that the test uses."""

    near: float
    place: float  # the side of a square that counts as one piece of evidence, and the radius left out at the ends
    arena: Grid

    @property
    def patch(self) -> float:
        return 2 * self.arena.cell_size


def check_near(xy: Floats, near: float | None) -> tuple[float, float]:
    """Return the span of a study and the finest cell for it, and refuse a distance that is not between them."""
    span = max(float(np.ptp(core_of(xy), axis=0).max()), 1.0)
    finest = _ARENA * span / _MOST_CELLS_ACROSS
    if near is not None and not finest <= near <= span:
        raise OptionError(
            f"--near {near:g} does not suit a study {span:,.0f} m across. Give between {finest:.3g} and {span:.0f} m."
        )
    return span, finest


def choose_scales(fixes: StateFixes, near: float | None = None) -> Scales:
    """By default near is half the resolution, kept between a hundredth and a twentieth of the study's span."""
    span, finest = check_near(fixes.xy, near)
    if near is None:
        near = round_length(float(np.clip(fixes.resolution / 2, span / 100, span / 20)))
    middle = fixes.core.mean(axis=0)
    (west, south), (east, north) = middle - _ARENA * span / 2, middle + _ARENA * span / 2
    arena = cover((west, south, east, north), max(near / 5, finest))
    return Scales(near, max(2 * near, round_length(min(max(fixes.resolution, near), span / 10))), arena)


@dataclass(frozen=True)
class Strata:
    """Where each fix stands in relation to its track's start and destination."""

    stratum: Integers  # -1 for a fix too near either to be used
    beeline: Floats  # (fixes, 2): towards a shared destination, else away from the start
    sites: Floats  # (sites, 2): where several tracks start or end


def stratify(xy: Floats, track: Integers, radius: float, homing: bool = True) -> Strata:
    """Put each fix in a ring around the nearer of its start and its destination. Rings begin at `radius`.

    Each shared site has rings of its own; `homing` tracks that start alone share one set. Any other start or end
    that is not shared is only where the tag happened to be, and has no rings.
    """
    offsets = run_offsets(track)
    run = run_index(offsets)
    starts, ends = xy[offsets[:-1]], xy[offsets[1:] - 1]
    start_site, start_places = _shared_sites(starts, radius)
    end_site, end_places = _shared_sites(ends, radius)
    sites = np.concatenate([start_places, end_places])
    starts[start_site >= 0] = start_places[start_site[start_site >= 0]]
    ends[end_site >= 0] = end_places[end_site[end_site >= 0]]
    ends[end_site < 0] = np.inf
    ringless = ((start_site < 0) & (not homing))[run]

    outward, homeward = xy - starts.take(run, axis=0), ends.take(run, axis=0) - xy
    from_start, to_end = np.where(ringless, np.inf, np.hypot(*outward.T)), np.hypot(*homeward.T)
    site = np.where(to_end < from_start, len(start_places) + end_site[run], start_site[run]) + 1
    distance = np.nan_to_num(np.minimum(from_start, to_end), posinf=radius)
    ring = (_RINGS_PER_DOUBLING * np.log2(np.maximum(distance / radius, 1))).astype(int)
    stratum = np.where(distance < radius, -1, site * (ring.max() + 1) + ring)
    return Strata(
        stratum, np.where(np.isfinite(to_end)[:, None], homeward, outward * ~ringless[:, None]), sites
    )


def _shared_sites(places: Floats, radius: float) -> tuple[Integers, Floats]:
    """Return the site of each place, or -1, and where the sites are. The busiest are found first."""
    site = np.full(len(places), -1)
    centres: list[Floats] = []
    candidates = places[:: len(places) // 500 + 1]
    within = cdist(candidates, places) < 2 * radius
    while len(centres) < _MOST_SITES:
        members = within[within.sum(axis=1).argmax()].copy()
        if members.sum() < _FEWEST_SHARING:
            break
        site[members] = len(centres)
        centres.append(np.median(places[members], axis=0))
        within[:, members] = False
    return site, np.reshape(centres, (-1, 2))


@dataclass(frozen=True)
class Patches:
    """Patches, ordered by stratum and then by place. A place is a square that counts as one piece of evidence.

    The responses are what is left of each fix's value once its stratum's mean is taken away, times its seconds.
    Their columns are the fixes' measures, the changes of state in an hour, and the heading's doubled angle as a
    cosine and a sine.
    """

    xy: Floats
    seconds: Floats
    responses: Floats  # (patches, columns)
    place_offsets: Integers
    stratum_places: Integers  # the place at which each stratum starts, and then their number
    # The same for each visit, which is one unit's time in one patch.
    visit_patch: Integers
    visit_unit: Integers
    visit_seconds: Floats
    visit_responses: Floats

    def __len__(self) -> int:
        return len(self.seconds)


def gather_patches(fixes: StateFixes, strata: Strata, patch_size: float, place_size: float) -> Patches:
    """Sum the fixes that have a stratum. There must be some."""
    used = np.flatnonzero((strata.stratum >= 0) & (fixes.seconds > 0))
    xy, seconds, stratum = fixes.xy.take(used, axis=0), fixes.seconds[used], strata.stratum[used]
    across = round(place_size / patch_size)
    keys, patch = _numbered(_patch_keys(xy, stratum, patch_size, across))
    stratum_of_patch = np.empty(len(keys), dtype=int)
    stratum_of_patch[patch] = stratum

    unit = fixes.unit[used]
    visits, visit = _numbered(patch * (int(unit.max()) + 1) + unit)
    visit_patch, visit_unit = np.divmod(visits, int(unit.max()) + 1)

    def responses() -> Iterator[Floats]:  # one at a time, as each is as long as the fixes
        for measure in fixes.measures:
            yield _off_mean(measure[used], stratum, seconds)
        yield _off_mean(3600 * fixes.changed[used] / seconds, stratum, seconds)
        heading = _heading_off_beeline(_axis(fixes.travel, used), _axis(strata.beeline, used), seconds)
        yield from (heading.real, heading.imag)

    visit_responses = np.column_stack([np.bincount(visit, seconds * column) for column in responses()])
    patch_seconds = np.bincount(patch, seconds).astype(float)
    place_offsets = run_offsets(keys // across**2)
    return Patches(
        np.column_stack([np.bincount(patch, seconds * axis) / patch_seconds for axis in xy.T]),
        patch_seconds,
        np.add.reduceat(visit_responses, run_offsets(visit_patch)[:-1]),
        place_offsets,
        run_offsets(stratum_of_patch[place_offsets[:-1]]),
        visit_patch,
        visit_unit,
        np.bincount(visit, seconds).astype(float),
        visit_responses.astype(float),
    )


def _patch_keys(xy: Floats, stratum: Integers, patch_size: float, across: int) -> Integers:
    """Return numbers that sort by stratum, then by place, and then by the `across` ** 2 patches of a place."""
    (east, column), (north, row) = (
        np.divmod(((axis - axis.min()) / patch_size).astype(np.int64), across) for axis in xy.T
    )
    place = (stratum * (east.max() + 1) + east) * (north.max() + 1) + north
    return (place * across + column) * across + row


def _numbered(keys: Integers) -> tuple[Integers, Integers]:
    """Return the distinct keys in order, and the index of each. Only one of each run need be sorted."""
    runs = run_offsets(keys)
    distinct, index = np.unique(keys[runs[:-1]], return_inverse=True)
    return distinct, np.repeat(index, np.diff(runs))


def _off_mean(values: Floats, stratum: Integers, seconds: Floats) -> Floats:
    """Return values less their stratum's mean; 0 where there is none."""
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    means = np.bincount(stratum, seconds * values) / np.maximum(np.bincount(stratum, seconds * known), 1e-300)
    return (values - means[stratum]) * known


def _heading_off_beeline(heading: Axes, beeline: Axes, seconds: Floats) -> Axes:
    """Take from each heading what flying the beeline explains: a road home is not thereby followed."""
    beeline *= np.average(heading.real * beeline.real + heading.imag * beeline.imag, weights=seconds)
    heading -= beeline
    return heading


def _axis(vectors: Floats, rows: Integers) -> Axes:
    """Return exp(2i angle), which is the same for a direction and its opposite; 0 for no direction."""
    squared = vectors.take(rows, axis=0).view(np.complex128)[:, 0]
    squared *= squared
    squared /= np.maximum(np.abs(squared), 1e-300)
    return squared
