"""Finds the fixes of a tag that was not on a live, free animal: not yet fitted, in a vehicle, or lying still.

Stillness alone proves little, since animals rest, den and incubate. It counts at the end of a record, and only if
it outlasts by far every rest that the study shows.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.kernels import kernel
from geoengine.tracks.spikes import FASTEST_TRAVEL, Steps, flight_limit

_HOUR, _DAY = 3600.0, 86400.0
_PLACE = 100.0  # metres from its middle within which a tag is in one place, whatever its noise
_HALT = 600.0  # seconds; a shorter halt does not end a journey, nor a shorter absence a stay
_ROAMING = 5  # moves from place to place, at an everyday speed, that show a free animal
_LONGEST_RIDE, _SHORTEST_RIDE, _SLOWEST_RIDE = 8 * _HOUR, 3000.0, 4.0  # s, m, m/s
_FEW_FIXES = 10
_SHORTEST_DEATH = 2 * _DAY


class Cause(Enum):
    """Why a stretch of fixes is named."""

    BEFORE = "before_deployment"
    AFTER = "after_retrieval"
    TRANSPORT = "transport"
    STILL = "death_or_loss"
    TABLE = "outside_deployments"
    REST = "long_rest"  # still to the end of the record, but kept


class Stretch(NamedTuple):
    """Consecutive fixes of one track."""

    start: int
    stop: int
    cause: Cause


class Undeployed(NamedTuple):
    """The stretches that were found, and the study-wide thresholds behind them."""

    stretches: list[Stretch]
    carried_to: Integers  # the fixes at which rides end
    speed_limit: float
    longest_rest: float


@dataclass(frozen=True)
class _Journeys:
    """Runs of steps above the everyday speed limit, each from the fix `first` to the fix `last`."""

    first: Integers
    last: Integers
    distance: Floats
    peak: Floats
    fast: Integers  # the fixes that those steps reach
    journey_of_fast: Integers
    everyday: float

    @classmethod
    def of(cls, steps: Steps, everyday: float) -> _Journeys:
        time, track = steps.fixes.time, steps.fixes.track
        fast = np.flatnonzero(steps.speed > everyday)
        begins = np.ones(len(fast), dtype=bool)
        begins[1:] = (time[fast[1:] - 1] - time[fast[:-1]] > _HALT) | (np.diff(track[fast]) != 0)
        starts = np.flatnonzero(begins)
        first, last = fast[starts] - 1, np.maximum.reduceat(fast, starts)
        # The steps in which a journey begins and ends are only partly fast.
        first -= steps.speed[first] > everyday / 3
        last += (last + 1 < len(time)) & (steps.speed[(last + 1) % len(time)] > everyday / 3)
        distance = np.add.reduceat(steps.length[fast], starts)
        peak = np.maximum.reduceat(steps.speed[fast], starts)
        return cls(first, last, distance, peak, fast, np.cumsum(begins) - 1, everyday)


def find_undeployed(
    steps: Steps,
    everyday: float,
    excursions: int,
    judged: Flags,
    speed_limit: float | None = None,
    longest_rest: float | None = None,
) -> Undeployed:
    """Search the tracks that are `judged`. Thresholds that are not given are worked out from all tracks.

    The steps are those that remain when `excursions` fixes, which may be errors, have been left out.
    """
    fixes, journeys = steps.fixes, _Journeys.of(steps, everyday)
    time, track = fixes.time, fixes.track
    # Loggers that run for hours are started and stopped by hand, at the animal.
    lasting = [
        _Track(steps, journeys, start, stop)
        for start, stop in pairwise(fixes.offsets.tolist())
        if time[stop - 1] - time[start] >= _DAY
    ]
    searched = [each for each in lasting if judged[track[each.start]]]
    brief = time[journeys.last] - time[journeys.first] <= _LONGEST_RIDE + 2 * steps.usual_interval
    at_an_end, roams = np.zeros((2, len(brief)), dtype=bool)
    for each in searched:
        roams[each.own] = each.roams  # if not, its journeys are its only way to move
        at_an_end[each.own] = each.ends_in_doubt()
    may_be_ride = brief & roams & (journeys.distance >= _SHORTEST_RIDE)
    may_be_ride &= (journeys.peak >= max(_SLOWEST_RIDE, 2 * everyday)) & (journeys.peak <= FASTEST_TRAVEL)

    if speed_limit is None:
        flown = ~(at_an_end & brief)
        # A herd is moved together, there and perhaps back. What happens more often is the animals' own doing.
        departures = np.sort(time[journeys.first[flown & may_be_ride]])
        if np.count_nonzero(np.diff(departures) > _HOUR + steps.usual_interval) < 2:
            flown &= ~may_be_ride
        speed_limit = flight_limit(
            steps, everyday, journeys.fast[flown[journeys.journey_of_fast]], excursions
        )

    # Among animals that fly, a vehicle must be far faster still.
    flies = speed_limit > max(everyday, _SLOWEST_RIDE)
    carried = brief & (journeys.peak > speed_limit * (2 if flies else 1))
    stretches, carried_to, endings = [], [], {}
    for each in searched:
        start, stop = each.deployment(carried & at_an_end)
        stretches += [Stretch(each.start, start, Cause.BEFORE), Stretch(stop, each.stop, Cause.AFTER)]
        for ride in each.own.start + np.flatnonzero(carried[each.own] & may_be_ride[each.own]):
            first, last = int(journeys.first[ride]), int(journeys.last[ride])
            if start <= first and last < stop:
                stretches.append(Stretch(first + 1, last, Cause.TRANSPORT))
                carried_to.append(last)
        if ending := each.still_ending(start, stop):
            endings[each] = ending

    if longest_rest is None:
        rests = [each.longest_rest(endings[each].start if each in endings else each.stop) for each in lasting]
        rests += [ending.settling for ending in endings.values()]
        if len(endings) >= 3 and len(endings) > len(searched) / 2:  # a season of dens or nests
            rests += [ending.duration for ending in endings.values()]
        longest_rest = max(rests, default=0.0)
    for ending in endings.values():
        is_dead = not ending.has_signs_of_life and ending.duration > 2 * longest_rest
        stretches.append(Stretch(ending.start, ending.stop, Cause.STILL if is_dead else Cause.REST))
    found = sorted((each for each in stretches if each.stop > each.start), key=lambda each: each.start)
    return Undeployed(found, np.array(carried_to, dtype=int), speed_limit, longest_rest)


class _Ending(NamedTuple):
    """The fixes from which on a tag shows nothing but position noise."""

    start: int
    stop: int
    duration: float
    settling: float  # seconds spent close by beforehand
    has_signs_of_life: bool


class _Track:
    """One track, as stays in one place and the moves between them. Indices count from the study's first fix."""

    def __init__(self, steps: Steps, journeys: _Journeys, start: int, stop: int) -> None:
        self.steps, self.journeys, self.start, self.stop = steps, journeys, start, stop
        self.xy, self.time = steps.fixes.xy, steps.fixes.time
        self.own = slice(*np.searchsorted(journeys.last, [start, stop]).tolist())
        self.scale = np.ones(stop - start) if steps.scale is None else steps.scale[start:stop]
        self.arrivals = start + _arrivals(self.xy[start:stop], self.time[start:stop], self.scale)

    @cached_property
    def roaming(self) -> Integers:
        """The arrivals at new places that are no part of a fast journey."""
        moves, journeys = self.arrivals[1:], self.journeys
        latest = np.searchsorted(journeys.first[self.own], moves) - 1
        return moves[moves > np.append(journeys.last[self.own], -1)[latest]]

    @property
    def roams(self) -> bool:
        return len(self.roaming) >= 3 * _ROAMING

    @cached_property
    def surely_free(self) -> tuple[int, int]:
        """The first and last fix of the part that cannot be a tag's way to or from the animal."""
        if self.roams:
            return int(self.roaming[_ROAMING - 1]), int(self.roaming[-_ROAMING]) - 1
        few = min(_FEW_FIXES, (self.stop - self.start) // 10)
        return self.start + few, self.stop - 1 - few

    def longest_rest(self, before: int) -> float:
        """Return the seconds of the longest stay that the animal both came to and left by itself."""
        stays = self.time[self.arrivals[1:] - 1] - self.time[self.arrivals[:-1]]
        roamed = np.isin(self.arrivals, self.roaming)
        first, last = self.surely_free
        within = (self.arrivals[:-1] >= first) & (self.arrivals[1:] <= last)
        rested = (within | (roamed[:-1] & roamed[1:])) & (self.arrivals[1:] <= before)
        return float(stays[rested].max(initial=0))

    def ends_in_doubt(self) -> Flags:
        """Say which of its journeys come before the animal roams, or after."""
        first, last = self.surely_free
        return (self.journeys.last[self.own] <= first) | (self.journeys.first[self.own] >= last)

    def deployment(self, carried: Flags) -> tuple[int, int]:
        """Return the start and stop of what is left without the tag's way to the animal and back."""
        first, last = self.surely_free
        if last <= first:
            return self.start, self.stop
        journeys, length = self.journeys, self.steps.length
        rides = self.own.start + np.flatnonzero(
            carried[self.own] & (journeys.distance[self.own] >= 10 * _PLACE)
        )
        # A tag that was off on its way shows one leap, out of all proportion to the animal's steps and range.
        free = self.xy[first : last + 1]
        reach = np.hypot(np.ptp(free[:, 0]), np.ptp(free[:, 1])) / self.scale[first - self.start]
        longest = length[first + 1 : last + 1].max()
        is_silence = self.steps.fixes.elapsed[self.start : self.stop] > 3 * self.steps.usual_interval
        least = np.maximum(np.where(is_silence, 2 * reach, 0), max(5 * longest, 10 * _PLACE))
        leaps = self.start + np.flatnonzero(length[self.start : self.stop] > least)
        leaps = leaps[self.steps.speed[leaps] <= journeys.everyday]
        set_down = np.concatenate([journeys.last[rides], leaps])
        picked_up = np.concatenate([journeys.first[rides], leaps - 1])
        start = int(set_down[set_down <= first].max(initial=self.start))
        stop = int(picked_up[picked_up >= last].min(initial=self.stop - 1)) + 1
        # A place that the animal itself visits is its nest or roost, and no office.
        return (
            self.start if start == self.start or self._is_among(self.start, free) else start,
            self.stop if stop == self.stop or self._is_among(self.stop - 1, free) else stop,
        )

    def _is_among(self, fix: int, xy: Floats) -> bool:
        return bool(np.count_nonzero(np.hypot(*(xy - self.xy[fix]).T) < _PLACE) >= _FEW_FIXES)

    def still_ending(self, start: int, stop: int) -> _Ending | None:
        """Return the days of stillness with which a deployment ends, if it does."""
        time = self.time
        recent = min(
            int(np.searchsorted(time[start:stop], time[stop - 1] - _SHORTEST_DEATH)),
            stop - start - _FEW_FIXES,
        )
        if recent <= 0:
            return None
        offset = self.xy[start:stop] - np.median(self.xy[start + recent : stop], axis=0)
        offset /= self.scale[stop - 1 - self.start]
        distance = np.hypot(*offset.T)
        if (noise := float(np.median(distance[recent:]))) > _PLACE / 2:
            return None
        away = distance > max(_PLACE, 6 * noise)
        arrival = start + int(np.flatnonzero(away[:-2] & away[1:-1] & away[2:]).max(initial=-3)) + 3
        # From where on nearly all fixes are within the noise of the spot.
        beyond = distance[arrival - start :] > 3 * noise + 1
        onset = arrival + int(np.argmax(np.append(0, np.cumsum(beyond - 0.25))))
        duration = float(time[stop - 1] - time[min(onset, stop - 1)])
        if duration < _SHORTEST_DEATH or stop - onset < 2 * _FEW_FIXES:
            return None
        # Noise forgets itself within hours, whereas an animal that shifts about drifts.
        spaced = offset[onset - start :][np.unique(time[onset:stop] // (2 * _HOUR), return_index=True)[1]]
        next_to, far_apart = (
            np.median(np.hypot(*(spaced[lag:] - spaced[:-lag]).T)) for lag in (1, len(spaced) // 2 or 1)
        )
        if far_apart > 1.5 * next_to + 1:
            return None
        takes_recesses = away[onset - start :].mean() > 0.025
        before = distance[: onset - start]
        there = before < 3 * noise + 1
        whereabouts = there[there | (before > 3 * _PLACE)]
        has_left_it = (whereabouts[:-1] & ~whereabouts[1:]).any()
        is_its_base = has_left_it and (there.mean() > 0.1 or there[:3].any())  # birds are tagged at the nest
        never_roamed = arrival == start
        is_under_cover = not never_roamed and (
            (stop - onset) / duration < 0.6 * (onset - start) / (time[onset] - time[start])
            and np.mean(np.diff(time[onset:stop]) > 1.5 * np.quantile(np.diff(time[onset:stop]), 0.1)) > 0.25
        )
        alive = bool(takes_recesses or is_its_base or never_roamed or is_under_cover)
        return _Ending(onset, stop, duration, float(time[onset] - time[arrival]), alive)


@kernel
def _arrivals(xy: Floats, time: Floats, scale: Floats) -> Integers:
    """Return the first fix of each stay. A stay ends when the tag is elsewhere for three fixes and some minutes."""
    arrivals, count = np.zeros(len(time), dtype=np.int64), 1
    east, north, members, left = xy[0, 0], xy[0, 1], 1, 0
    fix = 1
    while fix < len(time):
        if (xy[fix, 0] - east) ** 2 + (xy[fix, 1] - north) ** 2 <= (_PLACE * scale[fix]) ** 2:
            members, left = members + 1, 0
            east += (xy[fix, 0] - east) / members
            north += (xy[fix, 1] - north) / members
        elif left == 0:
            left = fix
        elif fix - left >= 2 and time[fix] - time[left] >= _HALT:
            # Going back to where it left finds the very start of a stay; the bound keeps that linear.
            fix = max(left, fix - _FEW_FIXES)
            arrivals[count], count = fix, count + 1
            east, north, members, left = xy[fix, 0], xy[fix, 1], 1, 0
        fix += 1
    return arrivals[:count]
