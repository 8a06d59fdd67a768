"""Adds up values along paths, cell by cell, keeping apart what may be held out."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, run_index, run_offsets
from geoengine.errors import OptionError
from geoengine.kernels import kernel
from geoengine.maps.grid import Grid
from geoengine.maps.paths import Paths

FOLDS = 5
MOST_SUMS = 20_000_000  # on a large grid: rows times values
# Units are drawn into lots by name, and into fewer once the rows are many, so that a large study's sums stay small.
_LOTS, _FEWER_LOTS, _MANY_ROWS = 60, 12, 1_000_000
_FIXES_AT_ONCE = 250_000
_ROWS_OF_CELL = 2 * _LOTS * FOLDS
_RECENT = 12  # a return to one of the last so many cells goes on with that visit, as jitter and circling do
_SHORTEST_STAY, _VISITS_IN_STAY = 3600.0, 40  # seconds; and usual visits of the same track
_COLUMNS = ("key", "visits", "seconds", "tracks", "integrals", "track_means")


@dataclass(frozen=True)
class CellSums:
    """Sums with a row for each cell, lot of independent units and fold of time. Those of different tracks add up.

    A stay, which is a visit far longer than others, such as one to a den, has a row of its own.
    """

    grid: Grid
    key: Integers  # sorted
    visits: Floats
    seconds: Floats
    tracks: Floats  # a track is shared among its rows of a cell by time
    integrals: Floats  # (rows, values): value times seconds
    track_means: Floats  # (rows, values): each track's mean in the cell, summed and shared like `tracks`
    scatter: Floats  # (values,): the sum of squares of those means, about their own mean
    lots: int = _LOTS

    @property
    def cell(self) -> Integers:
        """Of each row: row * columns + column."""
        return self.key // _ROWS_OF_CELL

    @property
    def lot(self) -> Integers:
        return self.key // (2 * FOLDS) % _LOTS

    @property
    def time_fold(self) -> Integers:
        return self.key // 2 % FOLDS

    @property
    def is_stay(self) -> Flags:
        return self.key % 2 == 1

    @cached_property
    def _cell_starts(self) -> Integers:
        return run_offsets(self.cell)[:-1]

    @property
    def visited(self) -> Integers:
        """The cells that a path passed through, in order."""
        return self.key[self._cell_starts] // _ROWS_OF_CELL

    def by_cell(self, column: Floats) -> Floats:
        """Add up the rows of each visited cell."""
        return np.add.reduceat(column, self._cell_starts)

    def __add__(self, other: CellSums) -> CellSums:
        if len(self.key) == 0 or len(other.key) == 0:
            return self if len(self.key) else other
        one, another = self.tracks.sum(), other.tracks.sum()
        apart = self.track_means.sum(axis=0) / one - other.track_means.sum(axis=0) / another
        scatter = self.scatter + other.scatter + apart**2 * one * another / (one + another)
        columns = [np.concatenate([getattr(self, name), getattr(other, name)]) for name in _COLUMNS]
        return _gathered(self.grid, columns, scatter, min(self.lots, other.lots))

    def of_values(self, values: slice) -> CellSums:
        """Return the sums of some of the values."""
        integrals, means = self.integrals[:, values], self.track_means[:, values]
        return replace(self, integrals=integrals, track_means=means, scatter=self.scatter[values])

    def less(self, of_cell: Any, sign: float) -> CellSums:
        """Return the sums of what is left of each value after taking away those of its cell, times a sign."""
        taken = np.repeat(of_cell, np.diff(self._cell_starts, append=len(self.key)), axis=0)
        means = sign * (self.track_means - self.tracks[:, None] * taken)
        scatter = self.scatter + scatter_of(self.tracks, means) - scatter_of(self.tracks, self.track_means)
        integrals = sign * (self.integrals - self.seconds[:, None] * taken)
        return replace(self, integrals=integrals, track_means=means, scatter=scatter)


def _gathered(grid: Grid, columns: Sequence[Any], scatter: Floats, lots: int = _LOTS) -> CellSums:
    """Return the sums of rows that may share their keys."""
    key, *added = columns
    lot = key // (2 * FOLDS) % _LOTS
    columns = add_alike(key - (lot - lot % lots) * 2 * FOLDS, *added)
    if lots > _FEWER_LOTS and len(columns[0]) > _MANY_ROWS:
        return _gathered(grid, columns, scatter, _FEWER_LOTS)
    _check_size(grid, len(columns[0]), len(scatter))
    return CellSums(grid, **dict(zip(_COLUMNS, columns, strict=True)), scatter=scatter, lots=lots)


def _check_size(grid: Grid, rows: int, values: int) -> None:
    if grid.is_large and rows * values > MOST_SUMS:
        raise OptionError(
            f"The tracks make over {MOST_SUMS // values:,} visits to cells of {grid.cell_size:g} m, which is the "
            "limit for this many states. Use a larger --cell-size, or a smaller --extent."
        )


def scatter_of(counts: Floats, sums: Floats) -> Floats:
    """Return the sum of squares between rows, each of which sums so many values."""
    return counts @ (sums / counts[:, None] - sums.sum(axis=0) / counts.sum()) ** 2


def add_alike(key: Integers, *columns: Floats) -> list[Any]:
    """Return the distinct keys in order, and each column with the rows of one key added up."""
    distinct, slot = np.unique(key, return_inverse=True)
    return [distinct, *(_added(slot, len(distinct), column) for column in columns)]


def _added(slot: Integers, count: int, column: Floats) -> Floats:
    if column.ndim == 1:
        return np.bincount(slot, column, count).astype(float, copy=False)
    return np.column_stack([_added(slot, count, each) for each in column.T])


def block_length(tracked: Any) -> Any:
    """Return the length of the blocks of time in a track of so many seconds, which then has 5 to 10 of them."""
    return 2.0 ** np.floor(np.log2(tracked / FOLDS))


def sum_cells(
    grid: Grid,
    paths: Paths,
    values: Floats,
    unit_of_track: Sequence[str],
    among: Any = slice(None),
    longest_block: float = np.inf,
) -> CellSums:
    """Share each fix's values, (fixes, values), among the cells on its path, by the time spent in each.

    `unit_of_track` names the independent units. `among` picks the fixes of `paths` that the values belong to.
    """
    fixes = np.arange(len(paths))[among]
    starts = run_offsets(paths.track[fixes])[:-1]
    cuts = starts[1:][np.diff(starts // _FIXES_AT_ONCE) > 0]
    parts = zip(np.split(fixes, cuts), np.split(values, cuts), strict=True)
    return reduce(add, (_sum_tracks(grid, paths, *part, unit_of_track, longest_block) for part in parts))


def _sum_tracks(
    grid: Grid,
    paths: Paths,
    fixes: Integers,
    values: Floats,
    unit_of_track: Sequence[str],
    longest_block: float,
) -> CellSums:
    cell, first, sums = _visits(grid, paths, fixes, values)
    seconds, integrals = sums[:, -1], sums[:, :-1]
    offsets = run_offsets(paths.track[first])
    run, tracks = run_index(offsets), paths.track[first[offsets[:-1]]]

    lots = np.array([zlib.crc32(unit_of_track[track].encode()) % _LOTS for track in tracks], dtype=int)
    # Blocks lie at fixed times, so that animals which moved together share them.
    tracked = np.bincount(paths.track[fixes], paths.seconds_before[fixes] + paths.seconds_after[fixes])
    block = np.minimum(block_length(tracked[tracks]), longest_block)
    time_fold = (paths.time[first] // block[run]).astype(int) % FOLDS
    usual = np.exp(np.bincount(run, np.log(seconds)) / np.diff(offsets))
    is_stay = seconds >= np.maximum(_SHORTEST_STAY, _VISITS_IN_STAY * usual)[run]
    key = ((cell * _LOTS + lots[run]) * FOLDS + time_fold) * 2 + is_stay

    crossings, crossing = np.unique(cell * len(tracks) + run, return_inverse=True)
    totals = _added(crossing, len(crossings), sums)
    means, whole = totals[:, :-1] / totals[:, -1:], totals[crossing, -1]
    scatter = len(means) * means.var(axis=0) if len(means) else np.zeros(values.shape[1])
    columns = key, np.ones(len(key)), seconds, seconds / whole, integrals, integrals / whole[:, None]
    return _gathered(grid, columns, scatter)


def _visits(grid: Grid, paths: Paths, fixes: Integers, values: Floats) -> tuple[Integers, Integers, Floats]:
    """Return each visit's cell and first fix, and its integral of each value and then its seconds."""
    halves = (paths.joined, paths.leads_on), (paths.seconds_before, paths.seconds_after)
    place = float(grid.west), float(grid.north), float(grid.cell_size)
    route = fixes, paths.xy, *halves, float(paths.ahead), paths.track, np.ascontiguousarray(values)
    room = len(fixes) // 4 + 1000
    while True:  # twice at most, as the walk counts the visits that it has no room for
        places, sums = np.empty((2, room), dtype=np.int64), np.zeros((room, values.shape[1] + 1))
        count = _walk(*route, place, grid.shape, places, sums)
        if count <= room:
            return places[0, :count], places[1, :count], sums[:count]
        _check_size(grid, count, values.shape[1])
        room = count


@kernel
def _walk(
    fixes: Integers,
    xy: Floats,
    is_joined: tuple[Flags, Flags],
    durations: tuple[Floats, Floats],
    ahead: float,
    track: Integers,
    values: Floats,
    place: tuple[float, float, float],
    shape: tuple[int, int],
    places: Integers,
    sums: Floats,
) -> int:
    """Fill in the visits that there is room for, and return the number of all."""
    (west, north, size), (rows, columns) = place, shape
    recent = np.empty(_RECENT, dtype=np.int64)
    count = track_start = 0
    for index, fix in enumerate(fixes):
        if index and track[fixes[index - 1]] != track[fix]:
            track_start = count
        x, y = (xy[fix, 0] - west) / size, (north - xy[fix, 1]) / size
        for half in range(2):  # its share of the step before, and of the step after
            if durations[half][fix] == 0:
                continue
            other = fix + (2 * half - 1) * is_joined[half][fix]
            reach = (ahead if half else 1 - ahead) / size
            dx, dy = (xy[other, 0] - xy[fix, 0]) * reach, (xy[fix, 1] - xy[other, 1]) * reach
            column, row, done = np.floor(x), np.floor(y), 0.0
            while done < 1.0:
                to_column = (column + (dx > 0) - x) / dx if dx != 0 else np.inf
                to_row = (row + (dy > 0) - y) / dy if dy != 0 else np.inf
                until = min(to_column, to_row, 1.0)
                if until > done and 0 <= row < rows and 0 <= column < columns:
                    cell = int(row) * columns + int(column)
                    visit, oldest = count - 1, max(count - _RECENT, track_start)
                    while visit >= oldest and recent[visit % _RECENT] != cell:
                        visit -= 1
                    if visit < oldest:
                        visit, recent[count % _RECENT] = count, cell
                        count += 1
                        if visit < len(sums):
                            places[0, visit], places[1, visit] = cell, fix
                    if visit < len(sums):
                        seconds = (until - done) * durations[half][fix]
                        for k in range(values.shape[1]):
                            sums[visit, k] += seconds * values[index, k]
                        sums[visit, -1] += seconds
                if to_column <= to_row:
                    column += 1 if dx > 0 else -1
                else:
                    row += 1 if dy > 0 else -1
                done = until
    return count
