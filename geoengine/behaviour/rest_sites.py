"""Stops, and the rest sites that they gather at: dens, roosts and beds that are used again."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.kernels import kernel
from geoengine.store.fixes import identity_columns, time_column
from geoengine.store.vectors import Layer, points
from geoengine.tracks.cleaning import COARSEST_INTERVAL
from geoengine.tracks.fixes import Fixes
from geoengine.tracks.schedule import Stillness
from geoengine.tracks.tracks import Tracks

SHORTEST_REST = 1800.0  # seconds, of a stop between coarse fixes and of all the stops at a site
_LONG_STAY = 86_400.0  # seconds, from which one visit makes a site
GPS_SCATTER = 50.0  # metres, under cover


class Stops(NamedTuple):
    """Spells of rest away from any colony. Those of a study's partitions can be joined."""

    animal: Any  # names
    xy: Floats
    start: Floats
    end: Floats
    strayed: Floats  # the farthest from here that the animal was since its last stop


def stop_radius(tracks: Tracks) -> float:
    """Return the metres within which an animal has not moved: the scatter of fixes, or less in a tiny range."""
    if findings := tracks.provenance.findings:
        return max(min(GPS_SCATTER, findings.silence_radius), findings.rest_radius or 0)
    fixes = Fixes(tracks.xy, tracks.time, tracks.track, tracks.row)
    return min(GPS_SCATTER, Stillness.of(fixes, tracks.interval).radius)


def find_stops(tracks: Tracks) -> tuple[Stops, Layer]:
    """Return each spell of rest, also as the layer `stops`.

    Cleaning finds rest in fast fixes and in silences. Coarser fixes rest where they stay in one place for a while.
    """
    still = tracks.rested.copy()
    if tracks.interval > COARSEST_INTERVAL:
        still |= _stays(np.ascontiguousarray(tracks.xy), tracks.time, tracks.offsets, stop_radius(tracks))
    still &= ~(tracks.at_colony | np.roll(tracks.at_colony, 1))
    fix = np.flatnonzero(still | np.roll(still, -1))
    offsets = np.append(np.flatnonzero(~still[fix]), len(fix))
    firsts, lasts = fix[offsets[:-1]], fix[offsets[1:] - 1]
    centres = np.add.reduceat(tracks.xy[fix], offsets[:-1]) / np.diff(offsets)[:, None]
    start, end, track = tracks.time[firsts], tracks.time[lasts], tracks.track[firsts]
    is_fast = tracks.interval <= COARSEST_INTERVAL
    columns = identity_columns(tracks.identities, track) | {
        "start": time_column(start, tracks.clock),
        "end": time_column(end, tracks.clock),
        "duration_s": np.round(end - start, 4),
        "fixes": np.add.reduceat(tracks.resting[fix].astype(int), offsets[:-1])
        if is_fast
        else np.diff(offsets),
    }
    strayed = _strayed(np.ascontiguousarray(tracks.xy), firsts, lasts, centres)
    strayed[np.diff(track, prepend=-1) != 0] = np.inf
    names = np.array(tracks.identities.animal_names)[tracks.identities.animal_of_track[track]]
    return Stops(names, centres, start, end, strayed), Layer("stops", "Point", points(centres), columns)


@kernel
def _stays(xy: Floats, time: Floats, offsets: Integers, radius: float) -> Flags:
    """Flag the fixes that end a step of a long run, in which each is near the mean of those before it."""
    still = np.zeros(len(time), dtype=np.bool_)
    for segment in range(len(offsets) - 1):
        first, stop = offsets[segment], offsets[segment + 1]
        while first < stop:
            x, y, fix = xy[first, 0], xy[first, 1], first + 1
            while fix < stop and np.hypot(xy[fix, 0] - x, xy[fix, 1] - y) <= radius:
                x += (xy[fix, 0] - x) / (fix - first + 1)
                y += (xy[fix, 1] - y) / (fix - first + 1)
                fix += 1
            if time[fix - 1] - time[first] >= SHORTEST_REST:
                still[first + 1 : fix] = True
                first = fix
            else:
                first += 1
    return still


@kernel
def _strayed(xy: Floats, firsts: Integers, lasts: Integers, centres: Floats) -> Floats:
    farthest = np.zeros(len(firsts))
    for stop in range(1, len(firsts)):
        for fix in range(lasts[stop - 1] + 1, firsts[stop]):
            squared = (xy[fix, 0] - centres[stop, 0]) ** 2 + (xy[fix, 1] - centres[stop, 1]) ** 2
            farthest[stop] = max(farthest[stop], squared)
    return np.sqrt(farthest)


def site_layer(stops: Stops, tracks: Tracks) -> Layer:
    """Return each animal's rest sites, the most used first. `tracks` are of the same study as the stops."""
    order = np.lexsort((stops.start, stops.animal))
    animal, xy, start, end, strayed = (np.ascontiguousarray(each[order]) for each in stops)
    radius, seconds, offsets = 2 * stop_radius(tracks), end - start, run_offsets(animal)
    seed = np.empty(len(xy), dtype=np.int64)
    for first, stop in pairwise(offsets.tolist()):
        own = xy[first:stop]
        by_length, by_east = np.argsort(-seconds[first:stop], kind="stable"), np.argsort(own[:, 0])
        seed[first:stop] = first + _gather(own, by_length, by_east, radius)
    seeds, site = np.unique(seed, return_inverse=True)
    # A stray fix, or a stretch of the legs, does not end a visit.
    arrives = (np.diff(site, prepend=-1) != 0) | (strayed > 2 * radius)
    spent, visits = np.bincount(site, seconds, len(seeds)), np.bincount(site[arrives], minlength=len(seeds))
    first_use, last_use = np.full(len(seeds), np.inf), np.full(len(seeds), -np.inf)
    np.minimum.at(first_use, site, start)
    np.maximum.at(last_use, site, end)

    kept = np.lexsort((-spent, animal[seeds]))
    # A grazer lies down somewhere new several times a day. Those beds are stops, and would bury the sites.
    kept = kept[(spent >= np.where(visits > 1, SHORTEST_REST, _LONG_STAY))[kept]]
    centres = np.column_stack(
        [np.bincount(site, seconds * axis, len(seeds))[kept] / spent[kept] for axis in xy.T]
    )
    ranks = run_offsets(animal[seeds[kept]])
    columns = {
        "animal": pa.array(animal[seeds[kept]], pa.string()),
        "site": np.arange(len(kept)) + 1 - np.repeat(ranks[:-1], np.diff(ranks)),
        **place_columns(tracks, centres),
        "visits": visits[kept],
        "hours": (spent[kept] / 3600).round(3),
        "first_use": time_column(first_use[kept], tracks.clock),
        "last_use": time_column(last_use[kept], tracks.clock),
    }
    return Layer("rest_sites", "Point", points(centres), columns)


def place_columns(tracks: Tracks, xy: Floats, prefix: str = "") -> dict[str, Floats]:
    """Return some positions as longitude and latitude or, for tracks in local metres, as x and y."""
    names = ("lon", "lat") if tracks.projection.crs else ("x", "y")
    places = tracks.projection.to_lonlat(xy).round(6) if len(xy) else xy
    return {prefix + name: np.ascontiguousarray(axis) for name, axis in zip(names, places.T, strict=True)}


@kernel
def _gather(xy: Floats, by_length: Integers, by_east: Integers, radius: float) -> Integers:
    """Give each stop the longest one within the radius, so that sites never grow into chains."""
    seed, east = np.full(len(xy), -1), xy[by_east, 0]
    for stop in by_length:
        if seed[stop] < 0:
            seed[stop] = stop
            for at in range(np.searchsorted(east, xy[stop, 0] - radius), len(xy)):
                other = by_east[at]
                if east[at] > xy[stop, 0] + radius:
                    break
                if seed[other] < 0 and np.hypot(east[at] - xy[stop, 0], xy[other, 1] - xy[stop, 1]) <= radius:
                    seed[other] = stop
    return seed
