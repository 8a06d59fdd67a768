"""Fixes with their states: what the overlay and the report are made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.maps.paths import Paths
from geoengine.records import Identities

_LONGEST_JOIN = 5.5  # intervals


@dataclass(frozen=True)
class StateFixes:
    """The fixes that have a state, ordered by track and time."""

    xy: Floats
    time: Floats
    track: Integers
    segment: Integers
    state: Integers  # from 1
    probabilities: Floats  # (fixes, states)
    entropy: Floats | None  # NaN where a fix has none
    names: tuple[str, ...]
    identities: Identities
    interval: float
    window: int  # the steps behind one fix's state
    one_herd: bool = False  # whether all the animals moved together

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def paths(self) -> Paths:
        return self.paths_through(slice(None))

    def paths_through(self, fix: Integers | slice) -> Paths:
        """Return the path through some of the fixes, joined across a few missed ones."""
        time = self.time[fix]
        soon = np.diff(time, prepend=-np.inf) < _LONGEST_JOIN * self.interval
        joined = soon & (np.diff(self.segment[fix], prepend=-1) == 0)
        xy = self.xy[fix] if isinstance(fix, slice) else self.xy.take(fix, axis=0)
        return Paths(np.arange(len(self))[fix], xy, time, self.track[fix], joined, self.interval)

    @cached_property
    def seconds(self) -> Floats:
        """The time that each fix stands for."""
        return self.paths.seconds

    @cached_property
    def changed(self) -> Flags:
        """Whether the state differs from that of the fix before."""
        return self.paths.joined & (np.diff(self.state, prepend=0) != 0)

    @cached_property
    def travel(self) -> Floats:
        """The metres east and north that each fix stands for."""
        every = np.arange(len(self.paths))
        return self.paths.exits(every) - self.paths.entries(every)

    @cached_property
    def speed(self) -> Floats:
        return np.hypot(*self.travel.T) / self.seconds

    @cached_property
    def resolution(self) -> float:
        """The length of path behind one fix's state, in metres. Nothing finer can be told apart."""
        return float(np.average(self.speed, weights=self.seconds)) * self.interval * self.window

    @cached_property
    def core(self) -> Floats:
        """The south-west and north-east corners of the study, without its few strays."""
        return np.quantile(self.xy[:: len(self) // 50_000 + 1], [0.025, 0.975], axis=0)

    @property
    def unit(self) -> Integers:
        """The independent unit behind each fix: its group if animals were tracked together, else its animal."""
        groups = self.identities.group_of_track
        return (self.identities.animal_of_track if groups is None else groups)[self.track]

    @cached_property
    def measures(self) -> list[Floats]:
        """The probability of each state, and then the entropy if there is any."""
        return [
            *np.ascontiguousarray(self.probabilities.T),
            *([] if self.entropy is None else [self.entropy]),
        ]

    @cached_property
    def direct_state(self) -> int:
        """The state of direct travel: that of the lowest entropy or, without entropy, the fastest."""
        values = -self.speed if self.entropy is None else self.entropy
        known = ~np.isnan(values)
        totals, counts = np.bincount(self.state[known], values[known]), np.bincount(self.state[known])
        return int(np.argmin(np.where(counts > 0, totals / np.maximum(counts, 1), np.inf)))
