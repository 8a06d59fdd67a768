"""Fixes on their way through cleaning: projected, in order, and with the times of a rounded clock restored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import InputError
from geoengine.kernels import kernel


@dataclass(frozen=True)
class Fixes:
    """Fixes ordered by track and time. `row` is the input row of each."""

    xy: Floats
    time: Floats
    track: Integers
    row: Integers

    def __len__(self) -> int:
        return len(self.time)

    def where(self, keep: Flags) -> Fixes:
        """Return the fixes that are flagged."""
        if keep.all():
            return self
        return Fixes(self.xy.compress(keep, axis=0), self.time[keep], self.track[keep], self.row[keep])

    @cached_property
    def offsets(self) -> Integers:
        """Where each track that has a fix starts, and then the end of the last."""
        return run_offsets(self.track)

    @cached_property
    def elapsed(self) -> Floats:
        """The seconds since the previous fix; infinite at the start of a track."""
        elapsed = np.empty(len(self))
        np.subtract(self.time[1:], self.time[:-1], out=elapsed[1:])
        elapsed[self.offsets[:-1]] = np.inf
        return elapsed

    @cached_property
    def step(self) -> Floats:
        """The grid distance from the previous fix; 0 at the start of a track."""
        step = step_lengths(self.xy)
        step[self.offsets[:-1]] = 0.0
        return step


def time_order(track: Integers, time: Floats) -> Integers | None:
    """Return the order by track and then time, in which equal times keep their places; None if they are in it."""
    same = track[1:] == track[:-1]
    if not np.any(same & (time[1:] < time[:-1])):
        if not np.any(track[1:] < track[:-1]):
            return None
        runs = run_offsets(track)[:-1]
        if len(np.unique(track[runs])) == len(runs):  # whole tracks, as most files hold them
            return np.argsort(track, kind="stable")
    return np.lexsort((time, track))


@kernel
def step_lengths(xy: Floats) -> Floats:
    """Return the grid distance from the previous row; 0 for the first."""
    step = np.zeros(len(xy))
    for fix in range(1, len(xy)):
        step[fix] = np.sqrt((xy[fix, 0] - xy[fix - 1, 0]) ** 2 + (xy[fix, 1] - xy[fix - 1, 1]) ** 2)
    return step


_MOST_DRIFT = 3  # intervals by which a restored time may differ from the written one
_LOOK_BACK = 200  # fixes that share a time stamp, searched for an identical position


def restore_clock(fixes: Fixes, track_names: tuple[str, ...]) -> tuple[Floats, Flags]:
    """Return the restored time of each fix, and which fixes are duplicates.

    Many loggers write whole seconds from a clock that is not in step with their fixes, so that intervals of 0 s
    and 2 s appear in a true 1 Hz track. Dropping those fixes, or believing their times, puts kinks in the path.
    """
    time, duplicate = fixes.time.copy(), np.zeros(len(fixes), dtype=bool)
    for start, end in zip(fixes.offsets[:-1], fixes.offsets[1:], strict=True):
        if not fixes.elapsed[start:end].all():
            part = slice(start, end)
            name = track_names[fixes.track[start]]
            duplicate[part] = _restore_track(
                name, fixes.xy[part], time[part], fixes.elapsed[part], fixes.step[part]
            )
    return time, duplicate


def _restore_track(name: str, xy: Floats, time: Floats, elapsed: Floats, step: Floats) -> Flags:
    shared_stamp = elapsed == 0
    repeated = _repeated_positions(xy, time)
    clashes = np.count_nonzero(shared_stamp & ~repeated)
    if clashes == 0:
        return shared_stamp
    crowded = clashes > 0.25 * np.count_nonzero((step > 0) & ~repeated) and clashes >= 10
    if crowded and _alternates(xy[~repeated]):
        raise InputError(
            f"Track {name!r} is in several places at once, so it seems to hold more than one animal. "
            "Name the column that tells them apart with --track."
        )
    stamp_steps = elapsed[1:][~shared_stamp[1:]]
    if len(stamp_steps) == 0 or np.median(stamp_steps) != 1:
        return shared_stamp  # fixes this far apart do not meet by rounding
    if crowded:
        _spread_within_seconds(time, shared_stamp)
        return np.zeros(len(time), dtype=bool)
    _recount_seconds(time, step, repeated)
    return repeated


def _alternates(xy: Floats) -> bool:
    """Whether fixes lie much nearer to an earlier fix than to the previous one, as when animals take turns."""
    xy = xy[:5000]
    gaps = [np.median(np.hypot(*(xy[lag:] - xy[:-lag]).T)) for lag in range(1, min(_LOOK_BACK, len(xy) // 2))]
    return len(gaps) > 1 and bool(min(gaps[1:]) < 0.5 * gaps[0])


def _spread_within_seconds(time: Floats, shared_stamp: Flags) -> None:
    """Space out the fixes of a logger that is faster than its clock, such as 5 Hz in whole seconds."""
    firsts = np.flatnonzero(~shared_stamp)
    counts = np.diff(firsts, append=len(time))
    stamps = time[firsts]
    opens = np.diff(stamps, prepend=-np.inf) > 1
    closes = np.diff(stamps, append=np.inf) > 1
    whole = ~opens & ~closes
    rate = float(np.median(counts[whole])) if whole.any() else float(counts.max())
    spacing = 1 / np.where(whole, counts, np.maximum(counts, rate))
    # A run of fixes starts late in its first second, and ends early in its last.
    begins = stamps + np.where(opens, 1 - counts * spacing, 0.0)
    place = np.arange(len(time)) - np.repeat(firsts, counts)
    time[:] = np.repeat(begins, counts) + place * np.repeat(spacing, counts)


@kernel
def _repeated_positions(xy: Floats, time: Floats) -> Flags:
    repeated = np.zeros(len(time), dtype=np.bool_)
    for fix in range(1, len(time)):
        earlier = fix - 1
        while earlier >= max(0, fix - _LOOK_BACK) and time[earlier] == time[fix] and not repeated[fix]:
            repeated[fix] = xy[earlier, 0] == xy[fix, 0] and xy[earlier, 1] == xy[fix, 1]
            earlier -= 1
    return repeated


@kernel
def _recount_seconds(time: Floats, step: Floats, duplicate: Flags) -> None:
    """Count each 0 s interval as 1 s, and so each 2 s interval that pairs with one or covers only one step."""
    drift = 0.0  # restored time less written time
    written, usual_step = time[0], 0.0
    for fix in range(1, len(time)):
        if duplicate[fix]:
            continue
        elapsed, written = time[fix] - written, time[fix]
        if elapsed == 0:
            # A second solution for the same instant lies much nearer than a step.
            duplicate[fix] = drift >= _MOST_DRIFT or step[fix] < 0.25 * usual_step
            drift += 0 if duplicate[fix] else 1
        elif elapsed == 1:
            usual_step = step[fix]
        elif elapsed == 2:
            drift -= 1 if drift > 0 or (drift > -_MOST_DRIFT and step[fix] < 1.5 * usual_step) else 0
        elif elapsed > 2 * _MOST_DRIFT:
            drift = 0.0
        if step[fix] == 0 and elapsed >= 1:  # standing still, time can be put right without bending the path
            duplicate[fix] = drift > 0
            drift -= np.sign(drift)
        time[fix] = written + drift
