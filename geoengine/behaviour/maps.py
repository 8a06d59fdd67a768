"""Maps of a whole study and of groups within it, from sums that add up over partitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.behaviour.budgets import TimeBudget
from geoengine.behaviour.fit import BehaviourFit
from geoengine.behaviour.groups import check_count
from geoengine.behaviour.observations import step_column
from geoengine.behaviour.states import StateFixes, States
from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import CellSums
from geoengine.maps.dominant import Dominant, dominant_state
from geoengine.maps.estimates import Estimate, Skill
from geoengine.maps.grid import Band
from geoengine.maps.paths import Paths
from geoengine.tracks.projection import Projection


@dataclass(frozen=True)
class MapSums:
    """All that the maps of some fixes are drawn from."""

    names: tuple[str, ...]
    states: CellSums  # with any rest that counts as the slowest state
    without_rest: CellSums | None  # if there is such rest
    entropy: CellSums | None
    tracks: int
    fixes: int
    seconds: Floats  # in each state, and then without one

    @property
    def time_in_states(self) -> CellSums:
        return self.without_rest or self.states

    def __add__(self, other: MapSums) -> MapSums:
        entropy = (
            self.entropy + other.entropy if self.entropy and other.entropy else self.entropy or other.entropy
        )
        return MapSums(
            self.names,
            self.states + other.states,
            self.time_in_states + other.time_in_states if self.without_rest or other.without_rest else None,
            entropy,
            self.tracks + other.tracks,
            self.fixes + other.fixes,
            self.seconds + other.seconds,
        )


@dataclass(frozen=True)
class Maps:
    """The maps of a study, or of a group."""

    sums: MapSums
    states: Estimate
    dominant: Dominant
    entropy: Estimate | None
    use: Sequence[Band] | None = None  # if it was read back

    @classmethod
    def of(cls, sums: MapSums, canvas: Canvas) -> Maps:
        entropy = canvas.estimate(sums.entropy) if sums.entropy else None
        states = canvas.estimate(sums.states, are_shares=True)
        return cls(sums, states, dominant_state(canvas, sums.states, states), entropy)

    @property
    def skills(self) -> list[tuple[list[str], Skill]]:
        """The skill of each raster, with the names that summary.json gives its bands."""
        of_states = [f"state{k + 1}" for k in range(len(self.sums.names))], self.states.skill
        return [(["entropy"], self.entropy.skill), of_states] if self.entropy else [of_states]


Groups = dict[str, MapSums | str]
"""The sums of each group, or why it has none."""


@dataclass(frozen=True)
class Study:
    """States on a map: what the overlay and the report start from."""

    states: States
    canvas: Canvas
    has_extent: bool = False  # the user chose the frame
    drawn: Maps | None = None
    groups: Mapping[str, MapSums | Dominant] = field(default_factory=dict)  # the map, if read back
    trip_table: Any = None  # as written, since fixes that are read back lack each trip's last step

    @property
    def fixes(self) -> StateFixes:
        return self.states.fixes

    @property
    def projection(self) -> Projection:
        return self.states.tracks.projection

    @cached_property
    def maps(self) -> Maps:
        return self.drawn or Maps.of(sum_maps(self.canvas, self.states), self.canvas)


def sum_maps(canvas: Canvas, states: States) -> MapSums:
    """Sum the states, and any entropy, of all fixes that have a state."""
    rest = _with_rest(canvas, states)
    return _sum_maps(canvas, states, rest, slice(None), slice(None), states.budget.seconds.sum(axis=0))


def _sum_maps(
    canvas: Canvas,
    states: States,
    rest: tuple[Paths, Floats] | None,
    among: Any,
    among_rest: Any,
    seconds: Floats,
) -> MapSums:
    """Sum some fixes, which spent these `seconds`. They are picked from the states' paths, and from those of `rest`."""
    paths, who = states.paths, states.tracks.identities
    fix = paths.fix[among]
    entropy = states.mapped_entropy[fix]
    probabilities, measured = states.probabilities.take(fix, axis=0), np.isfinite(entropy)
    of_entropy: CellSums | None
    if measured.all():
        both = canvas.sum_cells(paths, np.column_stack([probabilities, entropy]), who, among)
        of_states, of_entropy = both.of_values(slice(-1)), both.of_values(slice(-1, None))
    else:
        of_states = canvas.sum_cells(paths, probabilities, who, among)
        known = np.arange(len(paths))[among][measured]
        of_entropy = canvas.sum_cells(paths, entropy[measured, None], who, known) if len(known) else None
    sums = MapSums(
        states.names, of_states, None, of_entropy, len(run_offsets(paths.track[among])) - 1, len(fix), seconds
    )
    if rest is None:
        return sums
    return replace(
        sums, states=canvas.sum_cells(rest[0], rest[1][among_rest], who, among_rest), without_rest=of_states
    )


def _with_rest(canvas: Canvas, states: States) -> tuple[Paths, Floats] | None:
    """Return paths that also run through rest without a state, and the probabilities with that as the slowest.

    None if there is no such rest, or if the states are not those of steps, of which the slowest is rest.
    """
    tracks, paths = states.tracks, states.paths
    if states.ahead < 1 or canvas.method == "paper":
        return None
    joined = np.zeros(len(tracks), dtype=bool)
    joined[paths.fix] = paths.joined
    rest_ends = np.flatnonzero(tracks.rested & ~tracks.attended & ~joined)
    if len(rest_ends) == 0:
        return None
    joined[rest_ends] = True
    fix = np.flatnonzero(joined | np.roll(joined, -1))
    probabilities = states.probabilities.take(fix, axis=0)
    probabilities[np.searchsorted(fix, rest_ends - 1)] = np.eye(states.n_states)[_slowest(states)]
    return Paths(fix, tracks.xy[fix], tracks.time[fix], tracks.track[fix], joined[fix], 1.0), probabilities


def _slowest(states: States) -> int:
    """Return the slowest state, from 0: by the model if there is one, so that all partitions agree."""
    if isinstance(states, BehaviourFit):
        return int(states.model.means[:, step_column(states.observations.names)].argmin())
    fixes = states.fixes
    known = fixes.probabilities * np.isfinite(fixes.speed)[:, None] + 1e-12
    return int((np.nan_to_num(fixes.speed) @ known / known.sum(axis=0)).argmin())


def sum_groups(canvas: Canvas, states: States, labels: Sequence[str], group: Integers) -> Groups:
    """Share out the states of the whole study among its groups."""
    if not labels:
        return {}
    paths = states.paths
    budget = TimeBudget.of_fixes(states.tracks, paths, states.probabilities, group, len(labels))
    rest = _with_rest(canvas, states)

    def members(paths: Paths) -> list[Integers]:
        order = np.argsort(group[paths.fix], kind="stable")
        return np.split(order, np.searchsorted(group[paths.fix][order], np.arange(1, len(labels))))

    with_states = members(paths)
    rows = zip(labels, with_states, members(rest[0]) if rest else with_states, budget.seconds, strict=True)
    return {
        label: _sum_maps(canvas, states, rest, among, resting, seconds)
        if len(among)
        else "It has no analysed fix."
        for label, among, resting, seconds in rows
    }


def add_groups(total: Groups, more: Groups) -> None:
    """Add the groups of one more partition."""
    for label, sums in more.items():
        so_far = total.get(label, "")
        total[label] = sums if isinstance(so_far, str) else so_far if isinstance(sums, str) else so_far + sums
    check_count(len(total))
