"""How a tag spaced its fixes: the usual interval, bursts, silences and evenly sampled stretches.

No fix is ever moved. Arrays of durations hold the seconds from the previous fix, and are infinite where a track starts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, latest_flagged
from geoengine.kernels import kernel
from geoengine.tracks.fixes import Fixes

FAST_INTERVAL = 15.0
"""Seconds. Up to this, a window of fixes is short against a behaviour, and entropy tells behaviours apart."""

LONGEST_STEP = 6.5  # intervals: five missed fixes, and some slack
_ROUND_INTERVALS = np.array(
    [0.01, 0.02, 0.04, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 4, 5, 6, 10, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 45, 90)]
    + [3600 * hours for hours in range(1, 49)]
)
_DAY = 86_400.0
_LONGEST_BURST = 300.0  # seconds; a briefer run of fixes is one look at the animal
_FEWEST_BURSTS = 10
_BURST_RATE = 20  # times that of the commonest schedule
_STEPS_PER_VOTE = 9
_SAMPLE = 200_000  # steps
_ON_TIME = 0.02  # of an interval
_FILLED_GAP = 3.5  # spacings of an even stretch: two missed fixes, and some slack
_SLOWEST_STRETCH = 4  # intervals
_DEN_ERROR = 100.0  # metres by which fixes from a den or a thicket can miss it


def choose_interval(fixes: Fixes) -> float:
    """Return the usual interval: the shortest that covers a fifth as much time as the commonest does.

    Slower steps stay as they are, so a short interval loses nothing. Bursts, seconds apart, do not set it.
    """
    covered = _covered_seconds(fixes.elapsed)
    sample = np.flatnonzero(covered)
    if len(sample) == 0:
        return 1.0
    if len(sample) > _SAMPLE:  # at random, since a stride could fall in step with a cycle of bursts
        sample = np.random.default_rng(0).choice(sample, _SAMPLE)
    sample = sample[np.argsort(fixes.elapsed[sample])]
    seconds, total = fixes.elapsed[sample], np.append(0, np.cumsum(covered[sample]))
    about = total[np.searchsorted(seconds, 1.15 * seconds)] - total[np.searchsorted(seconds, seconds / 1.15)]
    common = (about >= about.max() / 5) & (seconds >= min(seconds[about.argmax()] / _BURST_RATE, 60))
    interval = _schedule_around(float(seconds[common.argmax()]), seconds)
    return max(interval, _interval_of_travel(fixes)) if interval <= FAST_INTERVAL else interval


def _covered_seconds(elapsed: Floats) -> Floats:
    """Return the time that each step samples. A silence samples none, but the wait between two bursts does."""
    covered = np.where(_stands_out(elapsed), 0.0, elapsed)
    gaps = np.flatnonzero(covered == 0)
    run_before = np.diff(np.cumsum(covered)[gaps], prepend=0)
    waits = gaps[(run_before > 0) & (run_before <= _LONGEST_BURST) & np.isfinite(elapsed[gaps])]
    if len(waits) >= max(_FEWEST_BURSTS, len(gaps) / 2):
        covered[waits] = np.minimum(elapsed[waits], 3 * np.median(elapsed[waits]))
    return covered


@kernel
def _stands_out(elapsed: Floats) -> Flags:
    """Flag the starts of tracks, and the steps that are far longer than most of the eight around them."""
    flags = np.empty(len(elapsed), dtype=np.bool_)
    for step in range(len(elapsed)):
        balance = 0
        for other in range(max(step - 4, 0), min(step + 5, len(elapsed))):
            if other != step and elapsed[other] < np.inf:
                balance += 1 if LONGEST_STEP * elapsed[other] < elapsed[step] else -1
        flags[step] = balance > 0 or elapsed[step] == np.inf
    return flags


def _interval_of_travel(fixes: Fixes) -> float:
    """Return the interval at which, or faster, nine tenths of the distance on fast fixes was sampled.

    Entropy compares only at one spacing, so fast tags are thinned to the slowest that recorded much travel.
    """
    whole = len(fixes) // _STEPS_PER_VOTE * _STEPS_PER_VOTE
    every = whole // _SAMPLE + 1
    elapsed, step = (
        each[:whole].reshape(-1, _STEPS_PER_VOTE)[::every] for each in (fixes.elapsed, fixes.step)
    )
    pace, distance = np.median(elapsed, axis=1), np.median(step, axis=1)
    fast = (pace <= FAST_INTERVAL) & (distance > 0)
    if np.count_nonzero(fast) < 10:
        return 0.0
    order = np.flatnonzero(fast)[np.argsort(pace[fast])]
    total = np.cumsum(distance[order])
    return _schedule_around(float(pace[order[np.searchsorted(total, 0.9 * total[-1])]]), pace[fast])


def _schedule_around(around: float, seconds: Floats) -> float:
    """Return the middle of the durations near one of them, as a round number if it is close to one."""
    for _ in range(8):  # from the tail of a jittery schedule, this climbs to its middle
        around = float(np.quantile(seconds[np.abs(seconds - around) <= 0.25 * around], 0.5, method="lower"))
    nearest = float(_ROUND_INTERVALS[np.argmin(np.abs(_ROUND_INTERVALS - around))])
    if abs(nearest - around) <= (0.05 if around > FAST_INTERVAL else _ON_TIME) * around:
        return nearest
    return float(round(around)) if around >= 10 else max(round(around, 3), 0.001)


def thin(fixes: Fixes, breaks: Flags, interval: float) -> Flags:
    """Choose real fixes about an interval apart, and never under half of one. Choosing starts afresh at `breaks`."""
    if (fixes.elapsed > 2 / 3 * interval).all():
        return np.ones(len(fixes), dtype=bool)
    return _choose(fixes.time, np.append(np.flatnonzero(breaks), len(fixes)), float(interval))


@kernel
def _choose(time: Floats, offsets: Integers, interval: float) -> Flags:
    chosen = np.zeros(len(time), dtype=np.bool_)
    for run in range(len(offsets) - 1):
        fix, stop = offsets[run], offsets[run + 1]
        # Round times, where the tag has them, keep animals that are tracked together in step.
        is_round = False
        for early in range(fix, stop):
            if time[early] - time[offsets[run]] >= interval * (1 - _ON_TIME):
                break
            if abs(time[early] - np.rint(time[early] / interval) * interval) < min(1e-3, _ON_TIME * interval):
                fix, is_round = early, True
                break
        while fix < stop:
            chosen[fix] = True
            soonest, aim = time[fix] + interval / 2, time[fix] + interval
            if is_round and abs(np.rint(aim / interval) * interval - aim) < interval / 4:
                aim = np.rint(aim / interval) * interval
            while fix < stop and time[fix] < soonest:
                fix += 1
            while fix + 1 < stop and abs(time[fix + 1] - aim) <= abs(time[fix] - aim):
                fix += 1
    return chosen


def find_silences(elapsed: Floats, interval: float, max_gap: float | None = None) -> Flags:
    """Flag the fixes that follow too long a wait to end a step. A wait that repeats is a slower schedule."""
    silent = elapsed > (max_gap or LONGEST_STEP * interval)
    if max_gap is None and len(long := np.flatnonzero(silent & np.isfinite(elapsed))):
        near = np.pad(elapsed, 2, constant_values=np.inf)[long[:, None] + np.arange(5)]
        near[near > 1.05 * _DAY] = np.nan
        alike = np.abs(np.diff(near, axis=1)) <= 0.05 * near[:, 1:]
        silent[long] = elapsed[long] > LONGEST_STEP * np.where(alike, near[:, 1:], 0).max(axis=1)
    return silent


@dataclass(frozen=True)
class Stillness:
    """How near to its start a long wait must end to count as rest."""

    radius: float  # metres
    speed: float  # m/s; far less than that of travel

    @classmethod
    def of(cls, fixes: Fixes, interval: float) -> Stillness:
        """Allow one ordinary step, or the error of a fix in a den, but not what would be chance in a small range."""
        steps = np.flatnonzero((fixes.elapsed <= LONGEST_STEP * interval) & (fixes.step > 0))
        if len(steps) == 0:
            return cls(0.0, 0.0)
        steps = steps[:: len(steps) // 20_000 + 1]
        speed = fixes.step[steps] / fixes.elapsed[steps]
        ordinary, brisk = np.quantile(speed, [0.75, 0.9]).tolist()
        random = np.random.default_rng(0)
        one, other = (np.sort(random.choice(steps, 2000, p=speed / speed.sum())) for _ in range(2))
        other = other[np.lexsort((random.random(len(other)), fixes.track[other]))]
        pairs = (fixes.track[one] == fixes.track[other]) & (one != other)
        apart = np.hypot(*(fixes.xy[one[pairs]] - fixes.xy[other[pairs]]).T)
        by_chance = float(np.quantile(apart, 0.05)) if len(apart) else 0.0
        return cls(min(max(ordinary * interval, _DEN_ERROR), by_chance), brisk / 10)

    def find(self, fixes: Fixes, interval: float) -> Flags:
        """Flag the fixes that end a long wait where it began. After days on end, the animal may have been and gone."""
        waits = np.flatnonzero(fixes.elapsed > LONGEST_STEP * interval)
        waits = waits[fixes.elapsed[waits] <= max(3 * _DAY, 100 * interval)]
        still = np.zeros(len(fixes), dtype=bool)
        still[waits] = fixes.step[waits] <= np.minimum(self.radius, self.speed * fixes.elapsed[waits])
        return still


@dataclass(frozen=True)
class EvenStretches:
    """The evenly sampled stretches of some fixes as ticks of a clock, for measures that need even spacing.

    A tick without a fix is interpolated, to keep windows whole. What is measured goes back to the real fixes.
    """

    offsets: Integers  # of the stretches among the ticks
    stride: Integers  # of each stretch: about how many usual intervals lie between its ticks
    place: Floats | None  # of each tick, as a fractional index of the fixes; None if the ticks are the fixes
    tick: Integers | None  # of each fix

    @classmethod
    def of(cls, time: Floats, offsets: Integers, interval: float, max_gap: float | None) -> EvenStretches:
        """Find them within the segments that `offsets` bound."""
        elapsed = np.diff(time, prepend=0.0)
        elapsed[offsets[:-1]] = interval
        if np.abs(elapsed - interval).max(initial=0) <= _ON_TIME * interval:
            return cls(offsets, np.ones(len(offsets) - 1, dtype=int), None, None)
        spacing = _spacings(elapsed, interval)
        starts = (elapsed > (max_gap or _FILLED_GAP * spacing)) | (np.diff(spacing, prepend=0) != 0)
        starts[offsets[:-1]] = True
        advance = elapsed / spacing
        whole = np.rint(advance)
        advance = np.where(np.abs(advance - whole) <= _ON_TIME, whole, advance)
        # Beyond a few missed fixes no window is usable, so that a long gap need not be filled in whole.
        advance = np.where(starts, 0, np.minimum(advance, 30))
        firsts = np.flatnonzero(starts)
        stretch, clock = np.cumsum(starts) - 1, np.cumsum(advance)
        clock -= clock[firsts][stretch]
        lengths = np.floor(clock[np.append(firsts[1:], len(time)) - 1] + 1e-6).astype(int) + 1
        ticks = np.append(0, np.cumsum(lengths))
        tick = np.minimum(np.rint(clock).astype(int), lengths[stretch] - 1) + ticks[stretch]
        place = np.interp(np.arange(ticks[-1]), clock + ticks[stretch], np.arange(len(time)))
        return cls(ticks, np.rint(spacing[firsts] / interval).astype(int), place, tick)

    def at_ticks(self, values: Floats) -> Floats:
        """Return (fixes, columns) values at each tick."""
        if self.place is None:
            return values
        before = self.place.astype(int)
        ticks = values.take(before, axis=0)
        between = np.flatnonzero(self.place != before)
        share = (self.place[between] - before[between])[:, None]
        ticks[between] += share * (values[before[between] + 1] - ticks[between])
        return ticks

    def flagged(self, flags: Flags) -> Flags:
        """Return at each tick the flag of the fix before it."""
        return flags if self.place is None else flags[self.place.astype(int)]

    def at_fixes(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return at each fix the value of its tick."""
        return values if self.tick is None else values[self.tick]

    @property
    def filled(self) -> Flags:
        """Whether each tick lacks a fix."""
        filled = np.full(self.offsets[-1], self.tick is not None)
        if self.tick is not None:
            filled[self.tick] = False
        return filled


def _spacings(elapsed: Floats, interval: float) -> Floats:
    """Return the interval, or a slower spacing where most of the 31 steps around keep to one."""
    spacing = np.full(len(elapsed), interval)
    level = interval
    while np.count_nonzero(slower := elapsed > 1.5 * level) > 15:
        running = np.cumsum(np.pad(slower, (16, 15)), dtype=np.int32)
        slow = running[31:] - running[:-31] > 15
        if not (slow & slower).any():
            break
        level = float(np.quantile(elapsed[slow & slower], 0.25, method="lower"))
        level = float(np.median(elapsed[slow & slower & (elapsed <= 1.5 * level)]))
        if level > _SLOWEST_STRETCH * interval:
            break
        spacing[slow] = level
    return spacing


def steps_holding(chosen: Flags, breaks: Flags) -> Integers:
    """Return, for each fix, the chosen one that starts its step, counted among the chosen.

    The fixes that follow a break, before any is chosen, go with the first that is.

    >>> steps_holding(np.array([0, 1, 0, 0, 1], dtype=bool), np.array([1, 0, 0, 1, 0], dtype=bool)).tolist()
    [0, 0, 0, 1, 1]
    """
    return np.cumsum(chosen) - chosen[latest_flagged(chosen | breaks)]
