"""Fixes with their states: what the overlay and the report are made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.maps.budgets import TimeBudget
from geoengine.maps.paths import Paths
from geoengine.records import Identities


@dataclass(frozen=True)
class StateFixes:
    """The fixes that have a state, ordered by track and time."""

    xy: Floats
    time: Floats
    track: Integers
    joined: Flags  # to the previous fix
    state: Integers  # from 1
    probabilities: Floats  # (fixes, states)
    entropy: Floats | None  # NaN where a fix has none
    names: tuple[str, ...]
    identities: Identities
    interval: float
    window: int  # the steps behind one fix's state
    ahead: float  # the share of a step that has the state of the fix that it leaves
    stateless: Floats  # (tracks, 2): seconds at rest, and unobserved
    one_herd: bool = False  # whether all the animals moved together

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def paths(self) -> Paths:
        return Paths(np.arange(len(self)), self.xy, self.time, self.track, self.joined, self.ahead)

    @cached_property
    def budget(self) -> TimeBudget:
        """The time budget of each track."""
        count = len(self.stateless)
        spent = [np.bincount(self.track, self.seconds * each, count) for each in self.probabilities.T]
        return TimeBudget(np.column_stack([*spent, self.stateless]))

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
        """Metres a second; NaN at a fix that stands for no time."""
        return np.hypot(*self.travel.T) / np.where(self.seconds > 0, self.seconds, np.nan)

    @cached_property
    def resolution(self) -> float:
        """The length of path behind one fix's state, in metres. Nothing finer can be told apart."""
        return float(np.hypot(*self.travel.T).sum() / self.seconds.sum()) * self.interval * self.window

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
