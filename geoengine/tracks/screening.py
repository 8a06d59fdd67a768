"""Sets aside the rows that are not fixes of a live, free animal, and what follows arrival at a shared destination."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import InputError, OptionError
from geoengine.options import CleaningOptions
from geoengine.progress import Progress
from geoengine.reading import as_text, name_key, read_deployments
from geoengine.records import Clock, Records, Status
from geoengine.tracks import spikes
from geoengine.tracks.fixes import Fixes, restore_clock, time_order
from geoengine.tracks.projection import Placed, Projection
from geoengine.tracks.undeployed import Cause, Stretch, find_undeployed

MOST_LISTED = 1000  # jumps; the rest are only counted
STAGE = "Cleaning tracks"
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


@dataclass(frozen=True)
class Screening:
    """What screening worked out from the data: its thresholds, and then its counts."""

    median_interval: float
    everyday_speed_limit: float
    speed_limit: float  # the same, or clear of the speed of rare flights
    longest_rest: float  # seconds
    home: Floats | None
    arrival_radius: float | None  # None if nothing is trimmed
    restored_times: int
    jumps: int
    arrivals: int
    possible_home: list[float] | None  # longitude and latitude, where a lone track ends with a long stay
    jump_list: list[dict[str, Any]]
    not_deployed: list[dict[str, Any]]
    still_at_end: list[dict[str, Any]]  # kept, as a den or a nest
    unknown_animals: list[str]  # in the table of deployments, but not in the tracks
    unlisted_animals: list[str]  # the other way round


class Screened(NamedTuple):
    """The live fixes, and why each other row was set aside."""

    fixes: Fixes
    status: NDArray[np.uint8]  # of each input row; THINNED for the live fixes, until some are chosen
    breaks: Integers  # the fixes that the animal did not reach by itself from the one before
    screening: Screening


def screen(placed: Placed, options: CleaningOptions, progress: Progress, like: Screening | None) -> Screened:
    """Set aside duplicates, undeployed fixes, spikes and what follows arrival. `like` gives the thresholds."""
    records, projection = placed.records, placed.projection
    status = records.status.copy()

    progress(STAGE, 0.0)
    fixes = ordered_fixes(placed, status == Status.USED)
    status[status == Status.USED] = Status.NO_POSITION  # stays so where the projection failed
    status[fixes.row] = Status.THINNED

    time, duplicate = restore_clock(fixes, records.identities.track_names)
    restored_times = int(np.count_nonzero((time != fixes.time) & ~duplicate))
    status[fixes.row[duplicate]] = Status.DUPLICATE
    fixes = (replace(fixes, time=time) if restored_times else fixes).where(~duplicate)
    progress(STAGE, 0.4)

    table = _Table.of(fixes, records, options)
    not_deployed = [_named(fixes, stretch, records) for stretch in table.outside]
    status[fixes.row[outside := _flagged(table.outside, len(fixes))]] = Status.NOT_DEPLOYED
    if outside.all() and like is None:
        raise InputError(f"No fix lies within the deployments of {options.deployments}. Check their dates.")
    fixes = fixes.where(~outside)

    strict = options.max_speed is not None
    interval = like.median_interval if like else spikes.usual_interval(fixes)
    steps = spikes.Steps(fixes, projection, 0.0 if strict else interval)
    everyday = like.everyday_speed_limit if like else options.max_speed or spikes.everyday_limit(steps)
    excursion = spikes.excursion_speeds(steps, everyday, strict)
    # What is left without any doubtful excursion shows where the tag went, and how fast the animals can be.
    path = steps.where(excursion == 0)
    found = find_undeployed(
        path,
        everyday,
        len(fixes) - len(path.fixes),
        ~table.listed & options.find_undeployed,
        like.speed_limit if like else options.max_speed,
        like.longest_rest if like else None,
    )
    stretches = _among_all(found.stretches, path.fixes, fixes, excursion == 0)
    aside = [stretch for stretch in stretches if stretch.cause is not Cause.REST]
    not_deployed += [_named(fixes, stretch, records) for stretch in aside]
    still_at_end = [_named(fixes, stretch, records) for stretch in stretches if stretch.cause is Cause.REST]
    undeployed, spike = _flagged(aside, len(fixes)), excursion > found.speed_limit
    status[fixes.row[spike]] = Status.SPIKE
    status[fixes.row[undeployed]] = Status.NOT_DEPLOYED
    live = ~(spike | undeployed)
    steps = path if np.array_equal(live, excursion == 0) else steps.where(live)
    progress(STAGE, 0.6)

    destination = _destination(steps.fixes, projection, options, like)
    trimmed = destination if options.trim else None
    if trimmed is not None:
        status[steps.fixes.row[trimmed.after_arrival]] = Status.AFTER_ARRIVAL
        steps = steps.where(~trimmed.after_arrival)
    progress(STAGE, 0.7)

    fixes, resumptions = steps.fixes, _resumptions(steps.fixes, records, status)
    jumps = steps.jumps(found.speed_limit, strict)
    is_ride = np.isin(fixes.row[jumps], path.fixes.row[found.carried_to])
    jumps = np.setdiff1d(jumps[strict | is_ride | ~spikes.may_be_flight(steps, jumps)], resumptions)
    screening = Screening(
        median_interval=interval,
        everyday_speed_limit=everyday,
        speed_limit=found.speed_limit,
        longest_rest=found.longest_rest,
        home=destination.xy if destination else None,
        arrival_radius=trimmed.radius if trimmed else None,
        restored_times=restored_times,
        jumps=len(jumps),
        arrivals=trimmed.arrivals if trimmed else 0,
        possible_home=None if destination else _possible_home(fixes, projection),
        jump_list=[
            _whose(fixes, jump, records)
            | {"time": _when(fixes.time[jump], records), "metres": round(float(steps.length[jump]), 1)}
            for jump in jumps[:MOST_LISTED]
        ],
        not_deployed=not_deployed,
        still_at_end=still_at_end,
        unknown_animals=table.unknown,
        unlisted_animals=table.unlisted,
    )
    return Screened(fixes, status, np.union1d(jumps, resumptions), screening)


class _Table(NamedTuple):
    """What the user's table of deployments says of the fixes."""

    listed: Flags  # of each track
    outside: list[Stretch]
    unknown: list[str]
    unlisted: list[str]

    @classmethod
    def of(cls, fixes: Fixes, records: Records, options: CleaningOptions) -> _Table:
        identities = records.identities
        listed = np.zeros(len(identities.track_names), dtype=bool)
        if options.deployments is None:
            return cls(listed, [], [], [])
        periods = read_deployments(options.deployments, options, records.clock)
        exact = {*identities.animal_names, *identities.track_names}
        spellings: dict[str, list[str]] = {}
        for name in periods:
            spellings.setdefault(name if name in exact else name_key(name), []).append(name)
        outside, unknown, unlisted = [], set(periods) - exact, set()
        for start, stop in pairwise(fixes.offsets.tolist()):
            whose = _whose(fixes, start, records)
            keys = {key for name in whose.values() for key in (name, name_key(name))}
            names = [name for key in keys for name in spellings.get(key, ())]
            if not names:
                unlisted.add(whose["animal"])
                continue
            listed[fixes.track[start]] = True
            unknown.difference_update(names)
            time, worn = fixes.time[start:stop], np.zeros(stop - start, dtype=bool)
            for on, off in (period for name in names for period in periods[name]):
                worn |= (time >= on) & (time <= off)
            runs = pairwise(run_offsets(worn).tolist())
            outside += [Stretch(start + a, start + b, Cause.TABLE) for a, b in runs if not worn[a]]
        return cls(listed, outside, sorted(unknown), sorted(unlisted))


def _among_all(stretches: list[Stretch], path: Fixes, fixes: Fixes, on_path: Flags) -> list[Stretch]:
    """Renumber stretches of the path, so that they take in the excursions within and beside them."""
    if not stretches:
        return []
    index, widened = np.append(np.flatnonzero(on_path), [len(fixes), -1]), []
    for start, stop, cause in stretches:
        first, last = np.searchsorted(fixes.track, [path.track[start], path.track[start] + 1]).tolist()
        widened.append(Stretch(max(first, int(index[start - 1]) + 1), min(last, int(index[stop])), cause))
    return widened


def _flagged(stretches: list[Stretch], count: int) -> Flags:
    flags = np.zeros(count, dtype=bool)
    for start, stop, _ in stretches:
        flags[start:stop] = True
    return flags


def _resumptions(fixes: Fixes, records: Records, status: NDArray[np.uint8]) -> Integers:
    """Return the fixes that follow undeployed rows in the midst of their track."""
    rows = np.flatnonzero(status == Status.NOT_DEPLOYED)
    if len(rows) == 0:
        return rows
    # Complex numbers sort by their real part, and then by the imaginary.
    after = np.unique(
        np.searchsorted(fixes.track + 1j * fixes.time, records.track[rows] + 1j * records.time[rows])
    )
    after = after[after < len(fixes)]
    return after[np.isfinite(fixes.elapsed[after])]


def _whose(fixes: Fixes, fix: int, records: Records) -> dict[str, Any]:
    identities, track = records.identities, fixes.track[fix]
    animal = identities.animal_names[identities.animal_of_track[track]]
    return {"animal": animal, "track": identities.track_names[track]}


def _when(time: float, records: Records) -> str:
    return f"{time:.10g} s" if records.clock is Clock.ELAPSED else as_text(float(time))


def _named(fixes: Fixes, stretch: Stretch, records: Records) -> dict[str, Any]:
    start, stop, cause = stretch
    return _whose(fixes, start, records) | {
        "cause": cause.value,
        "start": _when(fixes.time[start], records),
        "end": _when(fixes.time[stop - 1], records),
        "fixes": stop - start,
    }


def _destination(
    fixes: Fixes, projection: Projection, options: CleaningOptions, like: Screening | None
) -> Destination | None:
    if like is not None:
        is_given = options.home is not None
        return None if like.home is None else arrive_at(fixes, like.home, like.arrival_radius, is_given)
    if options.home is None:
        return find_destination(fixes)
    home = projection.from_lonlat(*options.home)
    if not np.isfinite(home).all():
        raise OptionError(
            f"--home is longitude,latitude in degrees, not {options.home[0]:g},{options.home[1]:g}."
        )
    return arrive_at(fixes, home, is_given=True)


def _possible_home(fixes: Fixes, projection: Projection) -> list[float] | None:
    if len(fixes.offsets) != 2 or arrive_at(fixes, fixes.xy[-1]).after_arrival.mean() <= 0.2:
        return None
    return list(projection.to_lonlat(fixes.xy[-1]).round(6).tolist())


def ordered_fixes(placed: Placed, usable: Flags) -> Fixes:
    """Order the usable rows by track and time. Rows of equal time keep their order."""
    records, row = placed.records, np.flatnonzero(usable)
    rows = slice(None) if usable.all() else row  # no copies for a clean, ordered file
    track, time = records.track[rows], records.time[rows]
    if (order := time_order(track, time)) is not None:
        rows = row = row[order]
        track, time = track[order], time[order]
    xy = placed.xy if isinstance(rows, slice) else placed.xy.take(rows, axis=0)
    fixes = Fixes(xy, time, track, row).where(np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1]))
    if len(fixes) == 0:
        raise InputError("No row has both a time and a position that can be put on the grid.")
    return fixes


def find_destination(fixes: Fixes) -> Destination | None:
    """Return the place where most tracks end, if they came to it from far away, each in its own time.

    Loggers run on for hours after a homing flight. Circling the loft is the most winding movement in such a study,
    and would otherwise make a state of its own.
    """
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
