"""How tracked time is spent: budgets of each state, rest and unobserved time, and the layers of bouts and tracks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.maps.paths import Paths
from geoengine.store.fixes import identity_columns, time_column
from geoengine.store.vectors import Layer, lines, points
from geoengine.tracks.tracks import Tracks

STATELESS = ("rest", "at colony", "unobserved")


@dataclass(frozen=True)
class TimeBudget:
    """Seconds, with a row for each track, animal or group, and a column for each state and then each of `STATELESS`."""

    seconds: Floats

    @classmethod
    def of_tracks(cls, tracks: Tracks, paths: Paths, probabilities: Floats) -> TimeBudget:
        """Count time in a state by its probability at each fix of the tracks. `paths` joins those that have one."""
        tracked = tracks.tracked_seconds
        seconds = cls.of_fixes(tracks, paths, probabilities, tracks.track, len(tracked)).seconds
        seconds[:, -1] = (tracked - seconds[:, :-1].sum(axis=1)).round(4).clip(0)
        return cls(seconds)

    @classmethod
    def of_fixes(
        cls,
        tracks: Tracks,
        paths: Paths,
        probabilities: Floats,
        label: Integers,
        count: int,
        within: Flags | None = None,
    ) -> TimeBudget:
        """The same for any labels of the fixes. Time without a state goes to the label of the fix before it.

        `within` flags the fixes that end such time, which by default are all but the first of a track.
        """
        stands_for, own = paths.seconds, label[paths.fix]
        columns = [np.bincount(own, stands_for * each[paths.fix], count) for each in probabilities.T]
        stateless = np.diff(tracks.track, prepend=-1) == 0 if within is None else within.copy()
        stateless[paths.fix[paths.joined]] = False
        for ends in (np.flatnonzero(stateless & kind) for kind in stateless_kinds(tracks)):
            columns.append(np.bincount(label[ends - 1], tracks.time[ends] - tracks.time[ends - 1], count))
        return cls(np.column_stack(columns).astype(float))

    def merged(self, label: Integers, count: int) -> TimeBudget:
        """Add up the rows that have the same label."""
        return TimeBudget(np.column_stack([np.bincount(label, column, count) for column in self.seconds.T]))

    @property
    def tracked(self) -> Floats:
        return self.seconds.sum(axis=1)

    @property
    def shares(self) -> Floats:
        """The shares of each row's tracked time; NaN if it has none."""
        with np.errstate(invalid="ignore"):
            return self.seconds / self.tracked[:, None]

    def columns(self) -> dict[str, Floats]:
        """Return the shares as columns of a table."""
        names = [*(f"state{k + 1}" for k in range(self.seconds.shape[1] - len(STATELESS))), *STATELESS]
        return {
            f"share_{name}".replace(" ", "_"): shares
            for name, shares in zip(names, self.shares.T, strict=True)
        }


def stateless_kinds(tracks: Tracks) -> tuple[Flags, Flags, Flags]:
    """Return, for each of `STATELESS`, the fixes that end time of that kind unless the step has a state."""
    return tracks.rested & ~tracks.attended, tracks.attended, ~tracks.rested


def bout_layer(tracks: Tracks, paths: Paths, state: Integers, names: Sequence[str], entropy: Floats) -> Layer:
    """A line for each run of one state. `state` and `entropy` have a value for each fix of `paths`."""
    offsets = run_offsets(np.cumsum(~paths.joined), state)
    firsts, lasts = offsets[:-1], offsets[1:] - 1
    # Bouts meet where the shares of their fixes do, so that their lines join up and their durations add up.
    at = np.column_stack([firsts, lasts + 1]).ravel()
    ends = np.stack([paths.entries(firsts), paths.exits(lasts)], axis=1).reshape(-1, 2)
    vertices, vertex_offsets = np.insert(paths.xy, at, ends, axis=0), offsets + 2 * np.arange(len(offsets))
    columns = identity_columns(tracks.identities, paths.track[firsts]) | {
        "state": state[firsts],
        "state_name": pa.array(names).take(state[firsts] - 1),
        **_period(
            tracks,
            paths.time[firsts] - paths.seconds_before[firsts],
            paths.time[lasts] + paths.seconds_after[lasts],
        ),
        "fixes": np.diff(offsets),
        "length_m": _lengths(tracks, vertices, vertex_offsets),
        **_mean_entropy(entropy, lambda values: np.add.reduceat(values, firsts)),
    }
    return Layer("bouts", "LineString", lines(vertices, vertex_offsets), columns)


def transition_layer(tracks: Tracks, paths: Paths, state: Integers) -> Layer:
    """A point where the shares of two joined fixes of different states meet."""
    after = np.flatnonzero(paths.joined & (np.diff(state, prepend=state[0]) != 0))
    columns = identity_columns(tracks.identities, paths.track[after]) | {
        "time": time_column(paths.time[after] - paths.seconds_before[after], tracks.clock),
        "from_state": state[after - 1],
        "to_state": state[after],
    }
    return Layer("transitions", "Point", points(paths.entries(after)), columns)


def track_layer(tracks: Tracks, paths: Paths, budget: TimeBudget, entropy: Floats) -> Layer:
    """A line for each track, broken at silences, with its time budget."""
    lone = np.diff(tracks.offsets) == 1  # a line needs two vertices
    vertices = np.repeat(tracks.xy, 1 + lone[tracks.segment], axis=0) if lone.any() else tracks.xy
    vertex_offsets = tracks.offsets + np.append(0, np.cumsum(lone))
    offsets = run_offsets(tracks.track)
    firsts, lasts = offsets[:-1], offsets[1:] - 1
    present = tracks.track[firsts]

    def total(owner: Integers, values: Any) -> Floats:
        starts, totals = run_offsets(owner)[:-1], np.zeros(len(tracks.identities.track_names))
        totals[owner[starts]] = np.add.reduceat(values, starts, dtype=float)
        return totals[present]

    seconds, spent, start = paths.seconds, budget.seconds[present], tracks.time[firsts]
    if len(tracks.thinned.step):
        np.minimum.at(start, np.searchsorted(present, tracks.track[tracks.thinned.step]), tracks.thinned.time)
    columns = identity_columns(tracks.identities, present) | {
        **_period(tracks, start, start + spent.sum(axis=1)),
        "analysed_s": spent[:, : -len(STATELESS)].sum(axis=1),
        "resting_s": spent[:, -3],
        "at_colony_s": spent[:, -2],
        "unobserved_s": spent[:, -1],
        "length_m": total(tracks.segment_track, _lengths(tracks, vertices, vertex_offsets)),
        "displacement_m": tracks.projection.distance(tracks.xy[firsts], tracks.xy[lasts]),
        **_mean_entropy(entropy, lambda values: total(paths.track, seconds * values)),
        **TimeBudget(spent).columns(),
    }
    return Layer("tracks", "MultiLineString", lines(vertices, vertex_offsets, tracks.segment_track), columns)


def _mean_entropy(entropy: Floats, total: Callable[[Floats], Floats]) -> dict[str, Floats]:
    """Return the column of means over the fixes that have an entropy, unless none has."""
    measured = np.isfinite(entropy)
    with np.errstate(invalid="ignore"):
        means = total(np.where(measured, entropy, 0)) / total(measured.astype(float))
    return {"mean_entropy": means} if measured.any() else {}


def _period(tracks: Tracks, start: Floats, end: Floats) -> dict[str, Any]:
    return {
        "start": time_column(start, tracks.clock),
        "end": time_column(end, tracks.clock),
        "duration_s": np.round(end - start, 4),
    }


def _lengths(tracks: Tracks, vertices: Floats, offsets: Integers) -> Floats:
    steps = np.append(tracks.projection.distance(vertices[:-1], vertices[1:]), 0)
    steps[offsets[1:] - 1] = 0  # from the end of one line to the start of the next
    return np.add.reduceat(steps, offsets[:-1])
