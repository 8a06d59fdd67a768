"""Maps of a whole study and of groups within it, as sums that add up over partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.behaviour.budgets import TimeBudget
from geoengine.behaviour.states import StateFixes, States
from geoengine.errors import OptionError
from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import CellSums
from geoengine.reading import distinct, named_after
from geoengine.records import Clock
from geoengine.tracks.projection import Projection
from geoengine.tracks.tracks import Tracks

MOST_GROUPS = 5000
_SEASONS = ("DJF", "MAM", "JJA", "SON")


@dataclass(frozen=True)
class MapSums:
    """All that the maps of some fixes are drawn from."""

    names: tuple[str, ...]
    states: CellSums
    entropy: CellSums | None
    tracks: int
    fixes: int
    seconds: Floats  # in each state, and then without one

    def __add__(self, other: "MapSums") -> "MapSums":
        entropy = (
            self.entropy + other.entropy if self.entropy and other.entropy else self.entropy or other.entropy
        )
        return MapSums(
            self.names,
            self.states + other.states,
            entropy,
            self.tracks + other.tracks,
            self.fixes + other.fixes,
            self.seconds + other.seconds,
        )


Groups = dict[str, MapSums | str]
"""The sums of each group, or why it has none."""


@dataclass(frozen=True)
class Study:
    """States on a map: what the overlay and the report start from."""

    states: States
    canvas: Canvas
    has_extent: bool = False  # the user chose the frame
    summed: MapSums | None = None
    groups: dict[str, MapSums] = field(default_factory=dict)

    @property
    def fixes(self) -> StateFixes:
        return self.states.fixes

    @property
    def projection(self) -> Projection:
        return self.states.tracks.projection

    @cached_property
    def sums(self) -> MapSums:
        return self.summed or sum_maps(self.canvas, self.states)


def sum_maps(
    canvas: Canvas, states: States, among: Any = slice(None), seconds: Floats | None = None
) -> MapSums:
    """Sum the states, and any entropy, of all fixes that have a state, or of some that spent these `seconds`."""
    paths = states.paths
    fix = paths.fix[among]
    entropy = states.mapped_entropy[fix]
    probabilities, measured = states.probabilities.take(fix, axis=0), np.isfinite(entropy)
    of_entropy: CellSums | None
    if measured.all():
        both = canvas.sum_cells(paths, np.column_stack([probabilities, entropy]), among)
        of_states, of_entropy = both.columns(slice(-1)), both.columns(slice(-1, None))
    else:
        of_states, with_entropy = (
            canvas.sum_cells(paths, probabilities, among),
            np.arange(len(paths))[among][measured],
        )
        of_entropy = (
            canvas.sum_cells(paths, entropy[measured, None], with_entropy) if measured.any() else None
        )
    spent = states.budget.seconds.sum(axis=0) if seconds is None else seconds
    return MapSums(
        states.names, of_states, of_entropy, len(run_offsets(paths.track[among])) - 1, len(fix), spent
    )


def label_groups(tracks: Tracks, by: Sequence[str], period: str) -> tuple[list[str], Integers]:
    """Return labels such as site=R1,month=2011-05, and each fix's index among them. No labels if none is asked for."""
    keys = [(name, *_column_values(tracks, name, tracks.row)) for name in by]
    if period != "none":
        keys.append((period, *_periods(tracks, period)))
    if not keys:
        return [], np.empty(0, dtype=int)
    runs = run_offsets(*(codes for _, _, codes in keys))
    found, group = np.unique(
        np.column_stack([codes[runs[:-1]] for _, _, codes in keys]), axis=0, return_inverse=True
    )
    _check_count(len(found))
    labels = [
        ",".join(f"{name}={values[code]}" for (name, values, _), code in zip(keys, row, strict=True))
        for row in found
    ]
    # Different values can be written alike, as an empty cell and the word "missing" are.
    names, same = np.unique(labels, return_inverse=True)
    return names.tolist(), np.repeat(same[group.ravel()], np.diff(runs))


def sum_groups(canvas: Canvas, states: States, labels: Sequence[str], group: Integers) -> Groups:
    """Share out the states of the whole study among its groups."""
    if not labels:
        return {}
    paths = states.paths
    budget = TimeBudget.of_fixes(states.tracks, paths, states.probabilities, group, len(labels))
    order = np.argsort(group[paths.fix], kind="stable")
    members = np.split(order, np.searchsorted(group[paths.fix][order], np.arange(1, len(labels))))
    return {
        label: sum_maps(canvas, states, among, seconds) if len(among) else "It has no analysed fix."
        for label, among, seconds in zip(labels, members, budget.seconds, strict=True)
    }


def add_groups(total: Groups, more: Groups) -> None:
    """Add the groups of one more partition."""
    for label, sums in more.items():
        so_far = total.get(label, "")
        total[label] = sums if isinstance(so_far, str) else so_far if isinstance(sums, str) else so_far + sums
    _check_count(len(total))


def _check_count(groups: int) -> None:
    if groups > MOST_GROUPS:
        raise OptionError(f"--by and --period make {groups:,} groups, and the limit is {MOST_GROUPS:,}.")


def _column_values(tracks: Tracks, name: str, row: Integers) -> tuple[Sequence[str], Integers]:
    if name.lower() == "track":
        return tracks.identities.track_names, tracks.track
    if name.lower() == "animal":
        return tracks.identities.animal_names, tracks.animal
    if name in ("file", "folder") and name not in map(str.lower, tracks.columns.column_names):
        labels = {path: named_after(path, name) for path in set(tracks.identities.file_of_track)}
        names, of_track = np.unique(
            [labels[path] for path in tracks.identities.file_of_track], return_inverse=True
        )
        return names.tolist(), of_track[tracks.track]
    values, codes = distinct(tracks.column(name))
    return [*values.cast(pa.string()).to_pylist(), "missing"], codes[row]


def _periods(tracks: Tracks, period: str) -> tuple[Sequence[str], Integers]:
    if tracks.clock is Clock.ELAPSED:
        raise OptionError("--period needs dates, and the times of these tracks are plain seconds.")
    days, codes = np.unique(tracks.time // 86_400, return_inverse=True)
    dates = days.astype(int).astype("datetime64[D]").tolist()
    if period == "season":  # December belongs to the next year's
        of_day = [f"{date.year + (date.month == 12)}-{_SEASONS[date.month % 12 // 3]}" for date in dates]
    else:
        layout = {"year": "%Y", "month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}[period]
        of_day = [date.strftime(layout) for date in dates]
    periods, period_of_day = np.unique(of_day, return_inverse=True)
    return periods.tolist(), period_of_day[codes]
