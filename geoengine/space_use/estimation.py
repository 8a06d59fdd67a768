"""Estimates the ranges of each animal, and of the population, over all states and in each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely
from pyproj import Proj

from geoengine.arrays import Floats, Integers
from geoengine.space_use.stays import Stays
from geoengine.tracks.projection import Projection
from geoengine.tracks.tracks import Tracks
from geoengine.utilisation import (
    FEWEST_UNITS,
    Bridges,
    Movement,
    Resampling,
    Surface,
    autocorrelated_density,
    contours,
    convex_polygons,
    fit_movement,
    pool,
    reference_density,
    smoothed,
    why_not_resident,
)

FEWEST_FIXES = 20
FEWEST_IN_STATE = 10
_FEWEST_TRIPS = 3
_GPS_ERROR = 5.0  # metres
_MOST_FILLED = 8000

Polygons = Sequence[shapely.MultiPolygon]


@dataclass(frozen=True)
class Distribution:
    """Where some time was spent. The polygons and intervals have an entry for each level."""

    parts: Sequence[Surface]
    polygons: Polygons
    interval: Floats  # (levels, 2), as multiples of the area; NaN if there is none
    share: float = 1.0  # of the animal's time
    bandwidth: float = math.nan
    dof: float = math.nan
    kernels: Polygons = ()
    hulls: Polygons = ()
    inclusion: list[dict[str, Any]] = field(default_factory=list)  # of a population, by the number of units


@dataclass(frozen=True)
class Animal:
    """One animal's distributions, by state; 0 is all states together. Without any, `reason` says why."""

    name: str
    unit: int
    fixes: int
    seconds: float
    reason: str | None  # why it has no home range
    model: Movement | None = None
    distributions: dict[int, Distribution] = field(default_factory=dict)


def estimate_animal(stays: Stays, fix: Integers, unit: int, levels: Sequence[float]) -> Animal:
    """Estimate the home range of a resident, and for any other animal the ground that it used."""
    tracks = stays.tracks
    name = tracks.identities.animal_names[tracks.identities.animal_of_track[tracks.track[fix[0]]]]
    fix = fix[~tracks.at_colony[fix]]
    xy, seconds = tracks.xy[fix], stays.seconds[:, fix]
    facts = name, unit, len(fix), float(seconds[0].sum())
    if np.count_nonzero(seconds[0]) < FEWEST_FIXES:
        return Animal(
            *facts,
            f"has fewer than {FEWEST_FIXES} fixes" + " away from the colony" * (tracks.colonies is not None),
        )
    if not np.ptp(xy, axis=0).any():
        return Animal(*facts, "never moved")
    time, weights = _one_clock(tracks.time[fix]), seconds[0] / seconds[0].sum()
    model, reason = _movement(tracks, fix, time, weights)
    if reason:
        error = _GPS_ERROR if tracks.projection.crs else 0.0
        bridges = Bridges.of(time, xy, stays.joined[fix], max(error, model.position_error if model else 0))

    distributions = {}
    for state, own in enumerate(seconds):
        if np.divide(own, seconds[0], where=own > 0, out=np.zeros(len(own))).sum() < FEWEST_IN_STATE:
            continue
        part = own / own.sum()
        if reason or model is None:
            estimate = bridges.density(
                *(each[state, fix] for each in (stays.before, stays.after, stays.still))
            )
        else:
            estimate = autocorrelated_density(time, xy, weights, model, part if state else None)
        likely = part * (own >= seconds[0] / len(seconds))
        distributions[state] = Distribution(
            [estimate.surface],
            contours([estimate.surface], levels),
            np.tile(estimate.interval(), (len(levels), 1)),
            own.sum() / seconds[0].sum(),
            estimate.bandwidth,
            estimate.dof,
            contours([reference_density(xy, part).surface], levels),
            convex_polygons(xy, likely / likely.sum() if likely.any() else part, levels),
        )
    return Animal(*facts, reason, None if reason else model, distributions)


def _one_clock(time: Floats) -> Floats:
    """Put an animal's tracks one after another. Those that overlap, as times without dates do, are set far apart."""
    gaps = np.diff(time)
    return np.append(0, np.cumsum(np.where(gaps > 0, gaps, np.ptp(time))))


def _movement(
    tracks: Tracks, fix: Integers, time: Floats, weights: Floats
) -> tuple[Movement | None, str | None]:
    """Return an animal's model, if one suits its kind of movement, and why it is not resident, if it is not."""
    trips = math.inf
    if tracks.colonies is not None and (tracks.colonies.of_track[tracks.track[fix]] >= 0).any():
        trips = int(np.count_nonzero(np.unique(tracks.trip[fix]) >= 0))
        if trips < _FEWEST_TRIPS:
            return None, f"made fewer than {_FEWEST_TRIPS} trips"
    elif _is_homing(tracks, fix):
        return None, "travelled one way, to a shared destination"
    model = fit_movement(*_whole_path(tracks, fix, time))
    # The way out and the way back are one choice of where to go, however many crossings the model sees in them.
    model = replace(model, area_dof=min(model.area_dof, trips))
    return model, why_not_resident(time, tracks.xy[fix], weights, model)


def _is_homing(tracks: Tracks, fix: Integers) -> bool:
    if tracks.home is None:
        return False
    starts = tracks.release[np.unique(tracks.track[fix])]
    return bool(
        np.median(np.hypot(*(starts - tracks.home).T)) > np.hypot(*(tracks.xy[fix] - tracks.home).T).max() / 4
    )


def _whole_path(tracks: Tracks, fix: Integers, clock: Floats) -> tuple[Floats, Floats]:
    """Return the times and places to fit a model to: the fixes, those of their bursts, and those not taken at rest.

    A tag that sleeps with its animal would otherwise show one that never stops.
    """
    elapsed, waited = np.diff(clock), (tracks.waited[fix] & ~tracks.at_colony[fix - 1])[1:]
    spacing = max(np.median(elapsed), clock[-1] / _MOST_FILLED)
    steps = np.append(0, np.cumsum(np.where(waited, elapsed // spacing, 1).clip(1)))
    time = np.interp(np.arange(steps[-1] + 1), steps, clock)
    xy = np.column_stack([np.interp(time, clock, values) for values in tracks.xy[fix].T])
    # Thinned fixes are ordered by their steps.
    first, last = (np.searchsorted(tracks.thinned.step, fix, side) for side in ("left", "right"))
    step = np.repeat(np.arange(len(fix)), last - first)
    burst = tracks.thinned.take(first[step] + np.arange(len(step)) - np.searchsorted(step, step))
    time, order = np.unique(np.append(time, burst.time + (clock - tracks.time[fix])[step]), return_index=True)
    return time, np.concatenate([xy, burst.xy])[order]


def estimate_population(
    animals: Sequence[Animal], state: int, levels: Sequence[float]
) -> Distribution | None:
    """Average the animals, each counting once. In a state, each counts by the share of its time spent in it."""
    animals = [animal for animal in animals if state in animal.distributions]
    if not animals:
        return None
    surfaces = [animal.distributions[state].parts[0] for animal in animals]
    if bandwidths := [animal.distributions[state].bandwidth for animal in animals if animal.model]:
        # Beside home ranges, one traveller's narrow path would pass for the population's core.
        usual = float(np.median(bandwidths))
        surfaces = [
            own if each.model else smoothed(own, usual) for each, own in zip(animals, surfaces, strict=True)
        ]
    weights = np.array([animal.distributions[state].share for animal in animals])
    units = np.array([animal.unit for animal in animals])
    parts = pool(surfaces, weights)
    if len(set(units)) < FEWEST_UNITS:
        return Distribution(parts, contours(parts, levels), np.full((len(levels), 2), np.nan))
    resampling = Resampling.of(surfaces, weights, units, parts)
    sizes, means = resampling.inclusion(levels)
    inclusion = [
        {
            "level": level,
            "sample_size": round(size),
            "inclusion": float(means[k, at]),
            "representativeness": min(float(means[k, at]) / level, 1.0),
        }
        for at, level in enumerate(levels)
        for k, size in enumerate(sizes)
    ]
    return Distribution(parts, contours(parts, levels), resampling.area_interval(levels), inclusion=inclusion)


def ground_areas(projection: Projection, centre: Floats) -> Callable[[Any], Floats]:
    """Return what measures polygons of the grid in square kilometres on the ellipsoid."""
    if projection.crs is None:
        return lambda polygons: shapely.area(polygons) / 1e6
    lon, lat = projection.to_lonlat(centre)
    equal_area = Proj(proj="laea", lon_0=lon, lat_0=lat, ellps="WGS84")

    def placed(xy: Floats) -> Floats:
        return np.column_stack(equal_area(*projection.to_lonlat(xy).T)) if len(xy) else xy

    return lambda polygons: (
        shapely.area(shapely.transform(shapely.segmentize(polygons, 50_000), placed)) / 1e6
    )
