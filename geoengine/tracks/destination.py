"""Finds a destination that tracks share, and when each arrives there.

Loggers run on for hours after a homing flight. Circling the loft is the most winding movement in such a study,
and would otherwise make a state of its own.
"""

from dataclasses import dataclass

import numpy as np

from geoengine.arrays import Flags, Floats
from geoengine.tracks.fixes import Fixes

_RADIUS_OF_TRIP = 0.025  # arrival is within this share of the usual distance from start to destination
_SHORTEST_TRIP = 500.0  # metres; on shorter ones, position error alone can bring tracks' ends together
_MOST_CANDIDATES = 500
_LONGEST_HOMING, _LONGEST_RUN_ON = 48 * 3600.0, 24 * 3600.0  # seconds before arrival, and after it


@dataclass(frozen=True)
class Destination:
    """Where tracks end, and what follows their arrival."""

    xy: Floats
    radius: float
    arrivals: int
    settled: int  # arrivals that never go far again, as a forager on a round of trips would
    after_arrival: Flags


def find_destination(fixes: Fixes) -> Destination | None:
    """Return the place where most tracks end, if they came to it from far away, each in its own time."""
    firsts, lasts = fixes.offsets[:-1], fixes.offsets[1:] - 1
    starts, ends = fixes.xy[firsts], fixes.xy[lasts]
    candidates = ends[:: len(ends) // _MOST_CANDIDATES + 1]
    middle = np.median(ends, axis=0)  # which is never far from a place where most tracks end
    candidates = candidates[_within(candidates, middle, 2 * _radius(starts, middle))]
    if len(candidates) == 0:
        return None
    together = max(
        (_within(ends, place, _radius(starts, place)) for place in candidates), key=np.count_nonzero
    )
    enough = max(2, len(ends) // 2 + 1)
    if np.count_nonzero(together) < enough:
        return None
    destination = arrive_at(fixes, np.median(ends[together], axis=0))
    if destination.settled < enough or destination.radius < _RADIUS_OF_TRIP * _SHORTEST_TRIP:
        return None
    # A herd that is still on the move when recording stops has ended together, but has not arrived.
    duration = np.median(fixes.time[lasts] - fixes.time[firsts])
    stopped_together = np.ptp(fixes.time[lasts[together]]) < 0.02 * duration
    return None if stopped_together and destination.after_arrival.mean() < 0.1 else destination


def arrive_at(
    fixes: Fixes, place: Floats, radius: float | None = None, is_given: bool = False
) -> Destination:
    """Flag what follows each track's first arrival at a place. Round trips from there stay whole.

    Unless the user gave the place, only a homing flight arrives: a migrant's winter is no logger running on.
    """
    radius = radius or _radius(fixes.xy[fixes.offsets[:-1]], place)
    after_arrival = np.zeros(len(fixes), dtype=bool)
    arrivals = settled = 0
    for start, end in zip(fixes.offsets[:-1], fixes.offsets[1:], strict=True):
        distance = _distance(fixes.xy[start:end], place)
        arrival = int(np.argmax(distance <= radius))
        started_away = distance[0] > max(0.25 * distance.max(), 2 * radius)
        # One that passes by and spends most of its later time far away has not arrived; one that takes an outing has.
        stays = np.mean(distance[arrival:] < 0.25 * distance[0]) > 0.5
        left, arrived, ended = fixes.time[[start, start + arrival, end - 1]]
        is_homing = is_given or (arrived - left <= _LONGEST_HOMING and ended - arrived <= _LONGEST_RUN_ON)
        if distance[arrival] <= radius and started_away and stays and is_homing:
            after_arrival[start + arrival + 1 : end] = True
            arrivals += 1
            settled += distance[arrival:].max() < 0.5 * distance[0]
    return Destination(place, radius, arrivals, settled, after_arrival)


def _distance(xy: Floats, place: Floats) -> Floats:
    east, north = xy[:, 0] - place[0], xy[:, 1] - place[1]
    return np.sqrt(east * east + north * north)


def _within(xy: Floats, place: Floats, radius: float) -> Flags:
    return _distance(xy, place) <= radius


def _radius(starts: Floats, place: Floats) -> float:
    """Two significant figures, so that a found and a typed destination give the same radius."""
    return float(f"{_RADIUS_OF_TRIP * np.median(_distance(starts, place)):.2g}")
