"""The path that joins the fixes which have a value, and each fix's share of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.tracks.tracks import Tracks


@dataclass(frozen=True)
class Paths:
    """Some fixes of `Tracks`. Each step between two of them is shared out, as time and as path, between its ends."""

    fix: Integers  # index in `Tracks`
    xy: Floats
    time: Floats
    track: Integers
    joined: Flags  # to the previous fix
    ahead: float = 0.5  # the share of a step that goes to the fix that it leaves
    alone: float = 0.0  # the seconds that a fix stands for if it is joined to none

    @classmethod
    def through(cls, tracks: Tracks, wanted: Flags, ahead: float = 0.5, alone: float = 0.0) -> Paths:
        """Join the wanted fixes, but not across a silence or a fix that is not wanted."""
        fix = np.flatnonzero(wanted)
        joined = (np.diff(fix, prepend=-2) == 1) & (np.diff(tracks.segment[fix], prepend=-1) == 0)
        return cls(
            fix, tracks.xy.take(fix, axis=0), tracks.time[fix], tracks.track[fix], joined, ahead, alone
        )

    def __len__(self) -> int:
        return len(self.fix)

    @cached_property
    def seconds_before(self) -> Floats:
        """The time that each fix stands for before its own."""
        return np.where(self.joined, (1 - self.ahead) * np.diff(self.time, prepend=0.0), 0)

    @cached_property
    def seconds_after(self) -> Floats:
        """The time that each fix stands for after its own."""
        return np.where(self.leads_on, self.ahead * np.diff(self.time, append=0.0), self.alone * ~self.joined)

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
        return self._towards(fix, fix - self.joined[fix], 1 - self.ahead)

    def exits(self, fix: Integers) -> Floats:
        """Return where the shares of some fixes end."""
        return self._towards(fix, fix + self.leads_on[fix], self.ahead)

    def _towards(self, fix: Integers, other: Integers, share: float) -> Floats:
        return (1 - share) * self.xy.take(fix, axis=0) + share * self.xy.take(other, axis=0)
