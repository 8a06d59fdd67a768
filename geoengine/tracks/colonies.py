"""Finds the central places of foragers, and splits their tracks into trips.

A place is central when an animal's travel consists of trips that go out from it and come back. One den among
several, or a waterhole, is not: between two visits the animal wanders in and out many times.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import OptionError
from geoengine.options import CleaningOptions
from geoengine.tracks.fixes import Fixes
from geoengine.tracks.projection import Projection

_SPACING = 120.0  # seconds between the fixes that are looked at
_GPS_ERROR = 50.0  # metres; a shorter step is no travel
_SHORTEST_REACH = 1500.0  # metres; within that, a den and the ground around it are one home range
_RADIUS_OF_REACH, _RADII = 0.05, (100.0, 10_000.0)
_LONGEST_TRIP = 45 * 86_400.0  # a longer absence is a migration
_MOST_SWING = 2.0  # metres moved towards and away from the place, over those of going straight out and back
_TRAVEL_ON_TRIPS, _AGREEING = 0.8, 0.7
_STAY = 3.0  # times as long within the radius as in the next ring, which passing through does not give
_FEWEST_FIXES, _FEWEST_CLIPPED, _VOTERS = 10, 3, 60
_NEAR, _RETURN = (
    2.0,
    5.0,
)  # radii: the least range of a trip, and how near its ends must be for it to be whole
_CUSTOMARY_SHORTEST = 3600.0


class Colony(NamedTuple):
    """A central place, in a form that JSON keeps and that suits any grid."""

    lon: float  # or x and y, for tracks in local metres
    lat: float
    radius: float  # metres
    shortest_trip: float  # seconds


@dataclass(frozen=True)
class Colonies:
    """The central places of a study, and the one that each track belongs to."""

    places: tuple[Colony, ...]
    xy: Floats  # (colonies, 2)
    of_track: Integers  # -1 for none

    @property
    def radius(self) -> Floats:
        """The metres from each colony within which a fix is at it."""
        return np.array([place.radius for place in self.places])

    def distance(self, xy: Floats, track: Integers, projection: Projection) -> Floats:
        """Return the metres from some fixes to the colonies of their tracks; NaN for a track that has none."""
        colony = self.of_track[track]
        return np.where(colony < 0, np.nan, projection.distance(xy, self.xy.take(colony, axis=0)))

    def hold(self, fixes: Fixes, projection: Projection) -> Flags:
        """Flag the fixes that are at their colony."""
        return self.distance(fixes.xy, fixes.track, projection) <= self.radius[self.of_track[fixes.track]]


def find_colonies(
    fixes: Fixes,
    track_count: int,
    projection: Projection,
    options: CleaningOptions,
    known: list[Colony] | None = None,
) -> Colonies | None:
    """Return the colonies that the options give, or else those of a study where most tracks have a central place.

    `known` are those of other tracks of the study, which settle whether it has any.
    """
    if len(fixes) == 0 or known == [] or not (options.colony or options.find_colony):
        return None
    paths = _paths(fixes)
    if options.colony:
        return _given(paths, track_count, projection, options, known)
    if known is None and not _mostly_central(list(paths.values())[:: len(paths) // _VOTERS + 1]):
        return None
    colonies = attend(fixes, track_count, projection, known or [], paths)
    homes = [path.home for track, path in paths.items() if colonies.of_track[track] < 0]
    found = [_colony(together, projection, options.colony_radius) for together in _clusters(homes)]
    return attend(fixes, track_count, projection, [*(known or []), *found], paths)


def attend(
    fixes: Fixes,
    track_count: int,
    projection: Projection,
    places: list[Colony],
    paths: dict[int, _Path] | None = None,
) -> Colonies:
    """Give each track the colony where it stays longest, or else the one that it starts or ends near."""
    of_track = np.full(track_count, -1)
    if not places:
        return Colonies((), np.empty((0, 2)), of_track)
    lon, lat, radius, _ = np.array(places).T
    xy = projection.from_lonlat(lon, lat)
    for track, path in (paths or _paths(fixes)).items():
        radii = np.linalg.norm(path.anchors[:, None] - xy, axis=2) / radius
        for most in (1, _RETURN):
            if len(near := np.flatnonzero(radii.min(axis=1) <= most)):
                of_track[track] = radii[near[0]].argmin()
                break
    return Colonies(tuple(places), xy, of_track)


class TripBounds(NamedTuple):
    """Where each trip lies among the fixes: from the first away from the colony to the first back at it."""

    first: Integers
    last: Integers
    left: Flags  # it was seen to start at the colony, or near it
    returned: Flags

    def of_fixes(self, at_colony: Flags) -> Integers:
        """Return the trip that each fix away from the colony is on, or -1."""
        fix = np.arange(len(at_colony))
        if len(self.first) == 0:
            return np.full(len(fix), -1)
        trip = np.searchsorted(self.first, fix, "right") - 1
        return np.where(~at_colony & (fix <= self.last[trip]), trip, -1)


def split_trips(
    colonies: Colonies,
    fixes: Fixes,
    distance: Floats,
    at_colony: Flags,
    joined: Flags,
    visited: Flags,
    shortest: float | None = None,
    return_radius: float | None = None,
) -> TripBounds:
    """Return the absences that are long and far enough to be trips.

    `joined` fixes end a step. Between `visited` fixes and those before them, the animal is known to have been home.
    """
    colony = colonies.of_track[fixes.track]
    radius = colonies.radius[colony]
    near = distance <= _NEAR * radius
    visited = visited | (~joined & near & np.roll(near, 1))  # tags fall silent in a burrow
    runs = run_offsets(fixes.track, at_colony, np.cumsum(visited))
    away = ~at_colony[runs[:-1]] & (colony[runs[:-1]] >= 0)
    farthest = np.maximum.reduceat(distance, runs[:-1])[away]
    first, last = runs[:-1][away], runs[1:][away] - 1
    # After a silence, the first fix at the colony says little of when the animal came back.
    after = np.minimum(last + 1, len(fixes) - 1)
    left, returned = joined[first] & at_colony[first - 1], joined[after] & at_colony[after]
    last = last + returned
    least = np.array([place.shortest_trip for place in colonies.places])[colony[first]]
    is_trip = (farthest > _NEAR * radius[first]) & (
        fixes.time[last] - fixes.time[first] >= (least if shortest is None else shortest)
    )
    within = _RETURN * radius[first] if return_radius is None else return_radius
    left |= distance[first] <= within
    returned |= distance[last] <= within
    return TripBounds(first[is_trip], last[is_trip], left[is_trip], returned[is_trip])


class _Verdict(Enum):
    CENTRAL = "its travel is round trips"
    ONE_TRIP = "it is one trip, which ends where it began"
    CLIPPED = "it is one trip, which ends near its start, as when the fixes at the colony were cut off"
    UNTOLD = "it stayed, or its one trip has no end"
    ROAMING = "it wanders"


class _Home(NamedTuple):
    """How a track's travel relates to one place."""

    xy: Floats
    verdict: _Verdict
    reach: float = 0.0  # the distance beyond which half of its travel lies
    usual_trip: float = np.nan  # seconds; half of its travel is on longer trips

    @property
    def radius(self) -> float:
        return float(np.clip(_RADIUS_OF_REACH * self.reach, *_RADII))


class _Path:
    """Some fixes of one track, far enough apart that jitter adds little to its travel."""

    def __init__(self, xy: Floats, time: Floats) -> None:
        self.xy, self.time = xy, time
        self._step = np.append(np.hypot(*np.diff(xy, axis=0).T), 0)
        self._travel = np.where(self._step > _GPS_ERROR, self._step, 0)

    @cached_property
    def anchors(self) -> Floats:
        """Where it stays longest, and where it starts and ends, as tags are put on and taken off at the nest."""
        return np.array([self._longest_stay(), self.xy[0], self.xy[-1]])

    @cached_property
    def home(self) -> _Home:
        """Its central place or, without one, its start."""
        longest = self.around(self.anchors[0])
        return longest if longest.verdict is _Verdict.CENTRAL else self.around(self.xy[0])

    def _seconds(self, within: float) -> Floats:
        """Return the time at each fix. A silence counts only if it ends about where it began."""
        seconds = np.diff(self.time, append=self.time[-1])
        return np.where(self._step <= within, seconds, np.minimum(seconds, np.median(seconds))) + 1e-9

    def _longest_stay(self) -> Floats:
        side = max(float(np.ptp(self.xy, axis=0).max()) / 50, _GPS_ERROR)
        seconds, cell = self._seconds(side), ((self.xy - self.xy.min(axis=0)) // side).astype(int) @ [1, 64]
        inside = cell == np.bincount(cell, seconds).argmax()
        place = np.array([_median(axis, seconds[inside]) for axis in self.xy[inside].T])
        inside |= np.hypot(*(self.xy - place).T) <= side
        return np.array([_median(axis, seconds[inside]) for axis in self.xy[inside].T])

    def around(self, place: Floats) -> _Home:
        """Judge whether the track's travel is trips from a place."""
        distance = np.hypot(*(self.xy - place).T)
        home = _Home(place, _Verdict.UNTOLD, _median(distance, self._travel))
        if home.reach < _SHORTEST_REACH:
            return home
        inside = distance <= home.radius
        runs = run_offsets(inside)
        farthest = np.maximum.reduceat(distance, runs[:-1])
        far = (farthest > home.reach / 4) & ~inside[runs[:-1]]
        first, last, farthest = runs[:-1][far], runs[1:][far] - 1, farthest[far]
        before, after = np.maximum(first - 1, 0), np.minimum(last + 1, len(distance) - 1)

        def total(of_step: Floats) -> Floats:
            running = np.append(0, np.cumsum(of_step))
            return running[after] - running[before]

        travel, seconds = total(self._travel), self.time[after] - self.time[before]
        near = distance <= _RETURN * home.radius
        legs = np.maximum(near[before].astype(int) + near[after], 1)
        swing = total(np.abs(np.diff(distance))) / (legs * farthest)
        is_trip = (swing <= _MOST_SWING) & (seconds <= _LONGEST_TRIP)
        if travel[is_trip].sum() < _TRAVEL_ON_TRIPS * travel.sum():
            return home._replace(verdict=_Verdict.ROAMING)
        # A pigeon that was carried to its release, or a wild fix, has no way out.
        is_round = is_trip & near[before] & near[after] & (distance[first] < 0.8 * farthest)
        # One that left for good, with little of its travel on round trips, was only resting there.
        if not is_round.any() or travel[is_round].sum() < travel.sum() / 3:
            return home
        home = home._replace(usual_trip=_median(seconds[is_round], travel[is_round]))
        spent, ring = self._seconds(home.radius), ~inside & (distance <= 2 * home.radius)
        stays = inside.sum() >= _FEWEST_FIXES and spent[inside].sum() >= _STAY * spent[ring].sum()
        if stays and (is_round & inside[before] & inside[after]).any():
            return home._replace(verdict=_Verdict.CENTRAL)
        if len(first) > 1 or not near[[0, -1]].all() or len(distance) < _FEWEST_FIXES:
            return home
        is_closed = inside[[0, -1]].all() and len(distance) >= 3 * _FEWEST_FIXES
        return home._replace(verdict=_Verdict.ONE_TRIP if is_closed else _Verdict.CLIPPED)


def _paths(fixes: Fixes) -> dict[int, _Path]:
    looked_at = np.zeros(len(fixes), dtype=bool)
    looked_at[run_offsets((fixes.time / _SPACING).astype(np.int64))[:-1]] = True
    looked_at[fixes.offsets[:-1]] = looked_at[fixes.offsets[1:] - 1] = True
    some = fixes.where(looked_at)
    return {
        int(some.track[start]): _Path(some.xy[start:stop], some.time[start:stop])
        for start, stop in pairwise(some.offsets.tolist())
    }


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(running, running[-1] / 2)]])


def _mostly_central(paths: list[_Path]) -> bool:
    """Whether most tracks have a central place. Those that start at one and tell nothing have no vote."""
    homes = [path.home for path in paths]
    central = [home for together in _clusters(homes) for home in together]
    silent = sum(
        home.verdict is _Verdict.UNTOLD
        and any(np.hypot(*(home.xy - other.xy)) <= _RETURN * other.radius for other in central)
        for home in homes
    )
    return 2 * len(central) > len(homes) - silent and 5 * len(central) >= len(homes)


def _clusters(homes: list[_Home]) -> list[list[_Home]]:
    """Group the central places that are one colony, the largest first. Lone trips must agree on the place."""
    homes = sorted(
        (home for home in homes if home.verdict not in (_Verdict.UNTOLD, _Verdict.ROAMING)),
        key=lambda home: (home.verdict is not _Verdict.CENTRAL, -home.radius),
    )
    xy, radius = np.array([home.xy for home in homes]), np.array([home.radius for home in homes])
    # The start of a lone trip may be well away from the nest.
    slack = np.array([1 if home.verdict is _Verdict.CENTRAL else 2 * _RETURN for home in homes])
    free, clusters = np.ones(len(homes), dtype=bool), []
    for seed in range(len(homes)):
        if free[seed]:
            members = free & (np.hypot(*(xy - xy[seed]).T) <= slack * radius[seed])
            centre = np.median(xy[members], axis=0)
            members |= free & (np.hypot(*(xy - centre).T) <= slack * np.median(radius[members]))
            free &= ~members
            together = [homes[member] for member in np.flatnonzero(members)]
            verdicts = {home.verdict for home in together}
            agree = np.mean(np.hypot(*(xy[members] - centre).T) <= np.median(radius[members])) >= _AGREEING
            is_enough = _Verdict.ONE_TRIP in verdicts or len(together) >= _FEWEST_CLIPPED
            if _Verdict.CENTRAL in verdicts or (agree and is_enough):
                clusters.append(together)
    return sorted(clusters, key=len, reverse=True)


def _colony(homes: list[_Home], projection: Projection, radius: float | None) -> Colony:
    """Return a colony wide enough for all its nests. A trip lasts an hour, as is customary, or half as long as most."""
    nests = np.array([home.xy for home in homes if home.verdict is _Verdict.CENTRAL]).reshape(-1, 2)
    centre = np.median(nests if len(nests) else [home.xy for home in homes], axis=0)
    usual = float(np.median([home.radius for home in homes]))
    radius = radius or float(f"{max(usual, usual / 2 + np.hypot(*(nests - centre).T).max(initial=0)):.2g}")
    lasting = [home.usual_trip for home in homes if np.isfinite(home.usual_trip)] or [np.inf]
    shortest = min(_CUSTOMARY_SHORTEST, 60 * float(np.ceil(np.median(lasting) / 2 / 60)))
    lon, lat = projection.to_lonlat(centre).round(6).tolist()
    return Colony(lon, lat, radius, shortest)


def _given(
    paths: dict[int, _Path],
    track_count: int,
    projection: Projection,
    options: CleaningOptions,
    known: list[Colony] | None,
) -> Colonies:
    """Give each track that comes near a given colony the one that it is nearest to most often."""
    xy = projection.from_lonlat(*np.array(options.colony).T)
    of_track, homes = np.full(track_count, -1), [list[_Home]() for _ in xy]
    for track, path in paths.items():
        distance = np.nan_to_num(np.linalg.norm(path.xy[:, None] - xy, axis=2), nan=np.inf)
        least = max(options.colony_radius or 0, 2 * distance.min(), _RADII[0])
        colony = int((distance <= least).sum(axis=0).argmax())
        home = path.around(xy[colony]) if np.isfinite(least) else None
        if home and distance.min() <= max(options.colony_radius or 0, _RETURN * home.radius):
            of_track[track] = colony
            homes[colony].append(home)
    for (lon, lat), own in zip(options.colony, homes, strict=True):
        if not own and known is None:
            raise OptionError(
                f"No track comes near --colony {lon:g},{lat:g}. It is longitude,latitude in degrees."
            )
    places = known or [_colony(own, projection, options.colony_radius) for own in homes]
    return Colonies(tuple(places), xy, of_track)
