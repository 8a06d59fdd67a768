"""The path that joins the fixes which have a value, and each fix's share of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.tracks.tracks import Tracks


@dataclass(frozen=True)
class Paths:
    """Some fixes of `Tracks`. A fix stands for the time and the path halfway to each fix that it is joined to."""

    fix: Integers  # index in `Tracks`
    xy: Floats
    time: Floats
    track: Integers
    joined: Flags  # to the previous fix
    interval: float

    @classmethod
    def through(cls, tracks: Tracks, wanted: Flags) -> "Paths":
        """Join the wanted fixes across missed ones, but not across a gap or a fix that is not wanted."""
        real = tracks.row >= 0
        fix = np.flatnonzero(wanted & real)
        place = np.cumsum(real)[fix]
        joined = (np.diff(place, prepend=-1) == 1) & (np.diff(tracks.segment[fix], prepend=-1) == 0)
        return cls(
            fix, tracks.xy.take(fix, axis=0), tracks.time[fix], tracks.track[fix], joined, tracks.interval
        )

    def __len__(self) -> int:
        return len(self.fix)

    @cached_property
    def seconds_before(self) -> Floats:
        """The time that each fix stands for before its own."""
        intervals = np.rint(np.diff(self.time, prepend=self.time[:1]) / self.interval)
        return np.where(self.joined, intervals, 1) * self.interval / 2

    @cached_property
    def seconds_after(self) -> Floats:
        """The time that each fix stands for after its own."""
        return np.append(self.seconds_before[1:], self.interval / 2)

    @property
    def seconds(self) -> Floats:
        """The time that each fix stands for."""
        return self.seconds_before + self.seconds_after

    @cached_property
    def leads_on(self) -> Flags:
        """Whether each fix is joined to the next."""
        return np.append(self.joined[1:], False)

    def entries(self, fix: Integers) -> Floats:
        """Return where the shares of some fixes begin."""
        return (self.xy.take(fix, axis=0) + self.xy.take(fix - self.joined[fix], axis=0)) / 2

    def exits(self, fix: Integers) -> Floats:
        """Return where the shares of some fixes end."""
        return (self.xy.take(fix, axis=0) + self.xy.take(fix + self.leads_on[fix], axis=0)) / 2
