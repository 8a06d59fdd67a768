"""Adds up values along paths, cell by cell."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import OptionError
from geoengine.kernels import kernel
from geoengine.maps.grid import Grid
from geoengine.maps.paths import Paths

Band = NDArray[np.float32]
MOST_SUMS = 20_000_000  # on a large grid: cells visited, times values


@dataclass(frozen=True)
class CellSums:
    """Sums for the cells that a path passed through. Those of different tracks add up."""

    grid: Grid
    cell: Integers  # row * columns + column
    tracks: Integers
    track_means: Floats  # (cells, values): the sum over tracks of each track's mean
    integrals: Floats  # (cells, values): value times seconds

    @property
    def means(self) -> Floats:
        """The mean over tracks, so that one circling animal does not outweigh ten that pass."""
        return self.track_means / self.tracks[:, None]

    def __add__(self, other: "CellSums") -> "CellSums":
        cell, slot = np.unique(np.concatenate([self.cell, other.cell]), return_inverse=True)

        def added(one: NDArray[Any], another: NDArray[Any]) -> NDArray[Any]:
            total = np.zeros((len(cell), *one.shape[1:]), one.dtype)
            total[slot[: len(one)]] = one
            total[slot[len(one) :]] += another
            return total

        means, integrals = added(self.track_means, other.track_means), added(self.integrals, other.integrals)
        return CellSums(self.grid, cell, added(self.tracks, other.tracks), means, integrals)

    def columns(self, values: slice) -> "CellSums":
        """Return the sums of some of the values."""
        return replace(self, track_means=self.track_means[:, values], integrals=self.integrals[:, values])

    def band(self, values: NDArray[Any]) -> Band:
        """Lay out a value for each visited cell on the grid, with NaN elsewhere."""
        band = np.full(self.grid.shape, np.nan, dtype=np.float32)
        band.reshape(-1)[self.cell] = values
        return band


def sum_cells(grid: Grid, paths: Paths, values: Floats, among: Any = slice(None)) -> CellSums:
    """Share each fix's values, (fixes, values), among the cells on its path, by the time spent in each.

    `among` picks the fixes of `paths` that the values belong to.
    """
    fixes = np.arange(len(paths))[among] if isinstance(among, slice) else among
    most_visited = grid.rows * grid.columns
    if most_visited > 5 * len(fixes):
        at = paths.xy.take(fixes, axis=0)
        metres = sum(np.abs(ends(fixes) - at).sum() for ends in (paths.entries, paths.exits))
        most_visited = int(min(most_visited, 5 * len(fixes) + metres / grid.cell_size))
    halves = (paths.joined, paths.leads_on), (paths.seconds_before, paths.seconds_after)
    place = float(grid.west), float(grid.north), float(grid.cell_size)

    def walk(values: Floats, room: int) -> tuple[Integers, Floats, Floats]:
        sums = tuple(np.zeros((room + 1, values.shape[1] + 1)) for _ in range(3))
        cell = _walk(
            fixes,
            paths.xy,
            *halves,
            float(paths.ahead),
            paths.track,
            np.ascontiguousarray(values),
            place,
            grid.shape,
            sums,
        )
        return cell.copy(), sums[1][: len(cell)], sums[2][: len(cell)]

    if grid.is_large:  # count the cells first, since room for all that might be visited could take gigabytes
        most_visited = len(walk(values[:, :0], most_visited)[0])
        if most_visited * values.shape[1] > MOST_SUMS:
            raise OptionError(
                f"The tracks cross {most_visited:,} cells of {grid.cell_size:g} m, and the limit for this many "
                f"states is {MOST_SUMS // values.shape[1]:,}. Use a larger --cell-size, or a smaller --extent."
            )
    cell, track_means, integrals = walk(values, most_visited)
    return CellSums(
        grid, cell, np.rint(track_means[:, -1]).astype(int), track_means[:, :-1], integrals[:, :-1]
    )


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
    sums: tuple[Floats, ...],
) -> Integers:
    """Fill `sums`, whose last column is for the time itself, in the order that cells are met. Return those cells."""
    (west, north, size), (rows, columns) = place, shape
    this_track, track_means, integrals = sums[0], sums[1], sums[2]
    slot_of = np.zeros(rows * columns, dtype=np.int32)  # from 1
    cells, touched = np.empty(len(this_track), dtype=np.int64), np.empty(len(this_track), dtype=np.int64)
    visited = pending = 0
    for index, fix in enumerate(fixes):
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
                    if slot_of[cell] == 0:
                        cells[visited] = cell
                        visited += 1
                        slot_of[cell] = visited
                    slot = slot_of[cell] - 1
                    if this_track[slot, -1] == 0:
                        touched[pending] = slot
                        pending += 1
                    seconds = (until - done) * durations[half][fix]
                    for k in range(values.shape[1]):
                        this_track[slot, k] += seconds * values[index, k]
                    this_track[slot, -1] += seconds
                if to_column <= to_row:
                    column += 1 if dx > 0 else -1
                else:
                    row += 1 if dy > 0 else -1
                done = until
        if index + 1 == len(fixes) or track[fixes[index + 1]] != track[fix]:
            for slot in touched[:pending]:
                for k in range(this_track.shape[1]):
                    track_means[slot, k] += this_track[slot, k] / this_track[slot, -1]
                    integrals[slot, k] += this_track[slot, k]
                    this_track[slot, k] = 0.0
            pending = 0
    return cells[:visited]
