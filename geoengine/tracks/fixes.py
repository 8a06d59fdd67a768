"""Fixes part of the way through cleaning: projected and in order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, run_offsets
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

    def where(self, keep: Flags) -> "Fixes":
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
