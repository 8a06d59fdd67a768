"""Where the other animals were at the moment of each fix, and the covariates that they give."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from geoengine.arrays import Floats, Integers, run_index
from geoengine.covariate import Covariate
from geoengine.errors import InputError
from geoengine.kernels import kernel
from geoengine.parallel import blocks, thread_map
from geoengine.progress import Progress, silent
from geoengine.tracks.tracks import Tracks

_BLOCK = 5000
_STRETCH, _MOST_STRETCHES = 100, 1000
_SHORTEST_STEP = 1.0  # seconds
MOST_SPECIES = 12
SOURCE = "neighbours"
_SLACK = 0.05  # of the interval: loggers on one schedule do not fix at the very same moment


@dataclass(frozen=True)
class Neighbourhoods:
    """The neighbours of each fix: first the nearest few in order, then the nearest of each kind."""

    way: Floats  # (fixes, neighbours + kinds, 2); NaN where there is no such neighbour
    fix: Floats  # (fixes, neighbours + kinds): where it was, as a fractional index of the fixes; likewise
    within: Integers  # how many lie within the radius


@dataclass(frozen=True)
class Herd:
    """Fixes cut into segments, with each segment's animal, group and kind (from 0, or -1 for none)."""

    xy: Floats
    time: Floats
    offsets: Integers
    animal: Integers
    group: Integers
    kind: Integers
    slack: float  # seconds by which a segment's first and last position may be stretched

    def neighbourhoods(self, neighbours: int, radius: float, progress: Progress = silent) -> Neighbourhoods:
        """Find the other animals of the same group. Their positions are interpolated, but never over a gap."""
        return self._search(blocks(len(self.time), _BLOCK), neighbours, radius, progress)

    def sampled_gaps(self) -> Floats:
        """Return the distance to the nearest animal, or NaN, at evenly spread fixes: all, unless they are many."""
        stretches = blocks(len(self.time), _STRETCH)
        stretches = stretches[:: len(stretches) // _MOST_STRETCHES + 1]
        way = self._search(stretches, 1, 0.0, silent).way
        return np.hypot(*way[:, 0].T)

    def _search(
        self, stretches: list[slice], neighbours: int, radius: float, progress: Progress
    ) -> Neighbourhoods:
        """Return the neighbours of the fixes in some stretches, laid end to end."""
        starts = np.cumsum([0, *(rows.stop - rows.start for rows in stretches)])
        shape = int(starts[-1]), neighbours + int(self.kind.max(initial=-1)) + 1
        found = Neighbourhoods(
            np.full((*shape, 2), np.nan), np.full(shape, np.nan), np.zeros(shape[0], dtype=np.int64)
        )
        order, first, last = self._overlaps()
        segment, offsets = run_index(self.offsets), self.offsets.astype(np.int64)
        slot = np.where(self.kind >= 0, neighbours + self.kind, -1)

        def search(number: int) -> None:
            rows = stretches[number]
            for own in range(segment[rows.start], segment[rows.stop - 1] + 1):
                part = slice(max(rows.start, int(offsets[own])), min(rows.stop, int(offsets[own + 1])))
                into = slice(*(starts[number] + at - rows.start for at in (part.start, part.stop)))
                others = order[first[own] : last[own]]
                others = others[self.animal[others] != self.animal[own]]
                _meet(
                    (self.xy, self.time, offsets, slot),
                    others,
                    part.start,
                    self.slack,
                    neighbours,
                    float(radius),
                    (found.way[into], found.fix[into], found.within[into]),
                )

        thread_map(search, range(len(stretches)), progress, "Finding neighbours")
        return found

    def _overlaps(self) -> tuple[Integers, Integers, Integers]:
        """Return an order of the segments, and for each the stretch of it that holds all that it may meet."""
        start, end = self.time[self.offsets[:-1]], self.time[self.offsets[1:] - 1]
        margin = self.slack + 1
        apart = self.group * (end.max() - start.min() + 3 * margin)  # lays the groups end to end in time
        start, end = start + apart, end + apart
        order = np.argsort(start, kind="stable")
        first = np.searchsorted(np.maximum.accumulate(end[order]), start - margin)
        return order, first, np.searchsorted(start[order], end + margin)


@kernel
def _meet(
    herd: tuple[Floats, Floats, Integers, Integers],
    others: Integers,
    start: int,
    slack: float,
    neighbours: int,
    radius: float,
    found: tuple[Floats, Floats, Integers],
) -> None:
    """Fill in the neighbours of consecutive fixes of one segment, from `start` on, among some other segments."""
    (xy, time, offsets, slot_of_segment), (way, fix, within) = herd, found
    gaps = np.full(fix.shape, np.inf)
    for other in others:
        at, last, slot = offsets[other], offsets[other + 1] - 1, slot_of_segment[other]
        begins, ends = time[at] - slack, time[last] + slack
        for row in range(len(within)):
            now = time[start + row]
            if now > ends:
                break
            if now < begins:
                continue
            stride = 1
            while at < last and time[at + 1] <= now:  # gallops, since the other may have begun long before
                stride = 2 * stride if at + 2 * stride <= last and time[at + 2 * stride] <= now else 1
                at += stride
            after = min(at + 1, last)
            share = max(now - time[at], 0.0) / (time[after] - time[at]) if after > at else 0.0
            east = xy[at, 0] + share * (xy[after, 0] - xy[at, 0]) - xy[start + row, 0]
            north = xy[at, 1] + share * (xy[after, 1] - xy[at, 1]) - xy[start + row, 1]
            gap = east * east + north * north
            within[row] += gap <= radius * radius
            rank = neighbours
            while rank and gap < gaps[row, rank - 1]:
                rank -= 1
            for moved in range(neighbours - 1, rank, -1):
                gaps[row, moved], fix[row, moved] = gaps[row, moved - 1], fix[row, moved - 1]
                way[row, moved, 0], way[row, moved, 1] = way[row, moved - 1, 0], way[row, moved - 1, 1]
            for place in (rank if rank < neighbours else -1, slot):
                if place >= 0 and gap < gaps[row, place]:
                    gaps[row, place], fix[row, place] = gap, at + share
                    way[row, place, 0], way[row, place, 1] = east, north


def measure_neighbours(
    tracks: Tracks,
    count: int = 1,
    radius: float | None = None,
    species: Covariate | None = None,
    progress: Progress = silent,
    least_accompanied: float = 0.0,
) -> tuple[list[Covariate], float | None]:
    """Measure the `count` nearest animals of the same group, the nearest of each species, and the density.

    Return them, and the radius of the density; nothing unless the share `least_accompanied` of fixes have company.
    """
    herd = _herd(tracks, species)
    if np.isfinite(gaps := herd.sampled_gaps()).mean() < least_accompanied:
        return [], None
    if radius is None:
        if np.isnan(gaps).all():  # the sample may have missed a brief meeting
            gaps = np.hypot(*herd.neighbourhoods(1, 0.0, progress).way[:, 0].T)
        radius = 0.0 if np.isnan(gaps).all() else float(f"{3 * np.nanmedian(gaps):.1g}") or 1.0
    found = herd.neighbourhoods(count, radius, progress)
    if not (accompanied := np.isfinite(found.fix[:, 0])).any():
        return [], None
    velocity = _velocities(tracks)
    names = [f"neighbour{rank + 1 if rank else ''}" for rank in range(count)]
    names += [f"neighbour_{level}" for level in (species and species.levels) or ()]
    covariates = [
        covariate
        for slot, name in enumerate(names[: found.fix.shape[1]])
        for covariate in _towards(name, found.way[:, slot], found.fix[:, slot], velocity, tracks)
    ]
    density = np.where(accompanied, found.within / (np.pi * radius**2) * 10_000, np.nan)
    covariates.append(Covariate("neighbour_density", density, "animals/ha", SOURCE))
    if species is not None:
        own = np.where(herd.kind >= 0, herd.kind, np.nan)[tracks.segment]
        other = np.where(accompanied, own[np.nan_to_num(found.fix[:, 0]).astype(int)], np.nan)
        same = np.where(np.isnan(own + other), np.nan, own == other)
        covariates.append(replace(species, values=own))
        covariates.append(Covariate("neighbour_same_species", same, "", SOURCE, ("0", "1")))
    return covariates, radius


def bearing(name: str, offsets: Floats, source: str) -> Covariate:
    """Return the direction of some offsets in degrees clockwise from grid north; missing for none.

    >>> bearing("b", np.array([[0.0, 2], [-1, 0], [0, 0]]), "").values.tolist()
    [0.0, 270.0, nan]
    """
    degrees = np.degrees(np.arctan2(offsets[:, 0], offsets[:, 1])) % 360
    degrees[(offsets[:, 0] == 0) & (offsets[:, 1] == 0)] = np.nan
    return Covariate(name, degrees, "degrees", source, period=360, optional=True)


def stride(tracks: Tracks) -> int:
    """Return the number of fixes over which movement is measured. Steps under a second are mostly gait and jitter."""
    return max(round(_SHORTEST_STEP / tracks.interval), 1)


def _velocities(tracks: Tracks) -> Floats:
    """Return metres a second east and north over the step from each fix; NaN at the end of a segment."""
    start = np.arange(len(tracks))
    end = np.minimum(start + stride(tracks), len(tracks) - 1)
    real = (end - start == stride(tracks)) & (tracks.segment[end] == tracks.segment)
    ends = tracks.xy.take(end, axis=0)
    speed = tracks.projection.distance(tracks.xy, ends) / np.where(
        real, tracks.time[end] - tracks.time, np.nan
    )
    steps = ends - tracks.xy
    return steps * (speed / np.maximum(np.hypot(*steps.T), 1e-300))[:, None]


def _towards(name: str, way: Floats, fix: Floats, velocity: Floats, tracks: Tracks) -> Iterator[Covariate]:
    """Speeds are taken along the line between the two. The change in their distance would not do: sideways
    steps always widen a gap, and so pass for repulsion."""
    yield Covariate(f"{name}_distance", tracks.projection.distance(tracks.xy, tracks.xy + way), "m", SOURCE)
    yield bearing(f"{name}_bearing", way, SOURCE)
    theirs = np.column_stack([np.interp(fix, np.arange(len(fix)), part) for part in velocity.T])
    with np.errstate(invalid="ignore"):
        line = way / np.hypot(*way.T)[:, None]
    for measure, moving in (("speed_toward", velocity), ("approach", velocity - theirs)):
        yield Covariate(f"{name}_{measure}", (moving * line).sum(axis=1), "m/s", SOURCE, optional=True)


def _herd(tracks: Tracks, species: Covariate | None) -> Herd:
    identities, track = tracks.identities, tracks.segment_track
    group = (
        np.zeros(len(track), dtype=int)
        if identities.group_of_track is None
        else identities.group_of_track[track]
    )
    kind = np.full(len(track), -1)
    if species is not None:
        if len(species.levels or ()) > MOST_SPECIES:
            raise InputError(
                f"--species {species.name} has {len(species.levels or ())} values, and the limit is {MOST_SPECIES}. "
                "Name a column of species, sexes or roles."
            )
        least, greatest = (
            extreme.reduceat(species.values, tracks.offsets[:-1]) for extreme in (np.fmin, np.fmax)
        )
        if (least < greatest).any():
            name = identities.track_names[track[np.argmax(least < greatest)]]
            raise InputError(
                f"--species {species.name} changes within track {name}. Name a column that does not."
            )
        kind = np.nan_to_num(least, nan=-1).astype(int)
    animal = identities.animal_of_track[track]
    return Herd(
        np.ascontiguousarray(tracks.xy),
        tracks.time,
        tracks.offsets,
        animal,
        group,
        kind,
        _SLACK * tracks.interval,
    )
