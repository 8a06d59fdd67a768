"""Utilisation distributions on grids of their own, and their contours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import contourpy
import numpy as np
import shapely
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers
from geoengine.kernels import kernel

_KEPT = 0.9995  # of a distribution; the rest is a fringe that would take most of its memory


@dataclass(frozen=True)
class Lattice:
    """Cells that may be turned and stretched. The centre of cell (row, column) is origin + axes @ (column, row)."""

    origin: Floats
    axes: Floats
    shape: tuple[int, int]

    @classmethod
    def around(cls, xy: Floats, axes: Floats, margin: float) -> Lattice:
        """Cover some positions, and a margin of cells."""
        along = np.linalg.inv(axes) @ xy.T
        low = along.min(axis=1) - margin
        columns, rows = np.ceil(along.max(axis=1) + margin - low).astype(int) + 1
        return cls(axes @ low, axes, (int(rows), int(columns)))

    @property
    def cell_area(self) -> float:
        (a, b), (c, d) = self.axes
        return float(abs(a * d - b * c))

    @property
    def detail(self) -> float:
        """The side of a square cell that loses little of these, which may be long and narrow."""
        return max(float(np.hypot(*self.axes).min()), math.sqrt(self.cell_area) / 3)

    def cell_coordinates(self, xy: Floats) -> Floats:
        """Return positions as a fractional column and row."""
        return (xy - self.origin) @ np.linalg.inv(self.axes).T

    def positions(self, coordinates: Floats) -> Floats:
        """The inverse of `cell_coordinates`."""
        return self.origin + coordinates @ self.axes.T

    def centres(self, cells: Integers) -> Floats:
        """Return the centres of cells that are numbered row by row."""
        return self.positions(np.column_stack(np.divmod(cells, self.shape[1])[::-1]))


@dataclass(frozen=True)
class Surface:
    """Shares of time in the cells that have any, the most used first."""

    lattice: Lattice
    cells: NDArray[np.int32]
    shares: NDArray[np.float32]

    @classmethod
    def of(cls, lattice: Lattice, shares: NDArray[Any]) -> Surface:
        """Rank the cells of a whole grid, and drop the faintest."""
        flat = shares.ravel()
        cells = np.flatnonzero(flat > 1e-9 * flat.max())
        cells = cells[np.argsort(-flat[cells])]
        running = np.cumsum(flat[cells], dtype=float)
        last = np.searchsorted(running, _KEPT * running[-1])
        cells = cells[: last + 1]
        return cls(
            lattice, cells.astype(np.int32), (flat[cells] * (running[-1] / running[last])).astype("f4")
        )

    def shrunk(self, factor: float) -> Surface:
        """Divide the area of every contour by a factor, keeping the order of the cells."""
        ranks = np.arange(len(self.cells) + 1)
        running = np.append(0, np.cumsum(self.shares, dtype=float))
        kept = math.ceil(len(self.cells) / factor)
        shares = np.diff(np.interp(factor * ranks[: kept + 1], ranks, running))
        return replace(self, cells=self.cells[:kept], shares=shares.astype(np.float32))

    def densities(self) -> NDArray[np.float32]:
        """Return the share of time for each square metre, in every cell."""
        grid = np.zeros(self.lattice.shape, dtype=np.float32)
        grid.ravel()[self.cells] = self.shares / self.lattice.cell_area
        return grid

    def bounds(self) -> Floats:
        """Return the west, south, east and north edges of the cells in use."""
        x, y = self.lattice.centres(self.cells).T
        reach = np.abs(self.lattice.axes).sum(axis=1)
        return np.array([x.min(), y.min(), x.max(), y.max()]) + np.append(-reach, reach)

    def at(self, xy: Floats) -> Floats:
        """Return the density at some positions."""
        return _sample(self.densities(), self.lattice.cell_coordinates(xy))

    def add_to(self, shares: NDArray[np.float32], lattice: Lattice, weight: float) -> None:
        """Add this distribution, times a weight, to the shares of another lattice that covers it."""
        west, south, east, north = self.bounds()
        corners = lattice.cell_coordinates(np.array([[x, y] for x in (west, east) for y in (south, north)]))
        axes = np.linalg.solve(self.lattice.axes, lattice.axes)
        origin = self.lattice.cell_coordinates(lattice.origin)
        samples = np.ceil(np.abs(axes).max(axis=0)).astype(np.int64)
        weight *= float(self.shares.sum(dtype=float))
        _resample(self.densities(), origin, axes, corners.min(0), corners.max(0), samples, weight, shares)


def contours(parts: Sequence[Surface], levels: Sequence[float]) -> list[shapely.MultiPolygon]:
    """Return the least ground that holds each share of a distribution, which may lie on several lattices."""
    density = np.concatenate([part.shares / part.lattice.cell_area for part in parts])
    shares = np.concatenate([part.shares for part in parts])
    if len(parts) > 1:
        order = np.argsort(-density)
        density, shares = density[order], shares[order]
    running = np.cumsum(shares, dtype=float)
    heights = np.interp(np.multiply(levels, running[-1]), running - shares / 2, density)
    polygons: list[list[shapely.Polygon]] = [[] for _ in levels]
    for part in parts:
        tracer = contourpy.contour_generator(
            z=np.pad(part.densities(), 1), fill_type="ChunkCombinedOffsetOffset"
        )
        for found, height in zip(polygons, heights, strict=True):
            filled: Any = tracer.filled(height * (1 - 1e-6), np.inf)
            (points,), (rings,), (shells,) = filled
            if points is not None:
                offsets = rings.astype(np.int64), shells.astype(np.int64)
                found.extend(
                    shapely.from_ragged_array(
                        shapely.GeometryType.POLYGON, part.lattice.positions(points - 1), offsets
                    )
                )
    return [shapely.multipolygons(found) if found else shapely.MultiPolygon() for found in polygons]


@kernel
def _between(grid: NDArray[np.float32], column: float, row: float) -> float:
    if not (0 <= column < grid.shape[1] - 1 and 0 <= row < grid.shape[0] - 1):
        return 0.0
    j, i = int(column), int(row)
    across, down = column - j, row - i
    upper = (1 - across) * grid[i, j] + across * grid[i, j + 1]
    return (1 - down) * upper + down * ((1 - across) * grid[i + 1, j] + across * grid[i + 1, j + 1])


@kernel
def _sample(grid: NDArray[np.float32], coordinates: Floats) -> Floats:
    values = np.empty(len(coordinates))
    for k in range(len(values)):
        values[k] = _between(grid, coordinates[k, 0], coordinates[k, 1])
    return values


@kernel
def _resample(
    grid: NDArray[np.float32],
    origin: Floats,
    axes: NDArray[Any],
    low: Floats,
    high: Floats,
    samples: Integers,
    weight: float,
    shares: NDArray[np.float32],
) -> None:
    """Read the grid at so many points along each side of a cell of `shares`, between `low` and `high`."""
    first_column, first_row = max(int(low[0] + 0.5), 0), max(int(low[1] + 0.5), 0)
    columns, rows = min(int(high[0] + 1.5), shares.shape[1]), min(int(high[1] + 1.5), shares.shape[0])
    patch, total = np.zeros((max(rows - first_row, 0), max(columns - first_column, 0))), 0.0
    for i in range(max(int((low[1] + 0.5) * samples[1]), 0), int((high[1] + 0.5) * samples[1]) + 1):
        v, row = (i + 0.5) / samples[1] - 0.5, i // samples[1]
        for j in range(max(int((low[0] + 0.5) * samples[0]), 0), int((high[0] + 0.5) * samples[0]) + 1):
            u = (j + 0.5) / samples[0] - 0.5
            value = _between(
                grid, origin[0] + axes[0, 0] * u + axes[0, 1] * v, origin[1] + axes[1, 0] * u + axes[1, 1] * v
            )
            total += value
            if value > 0 and row < rows and j // samples[0] < columns:
                patch[row - first_row, j // samples[0] - first_column] += value
    for i in range(patch.shape[0]):
        for j in range(patch.shape[1]):
            if patch[i, j] > 0:
                shares[first_row + i, first_column + j] += patch[i, j] * (weight / total)
