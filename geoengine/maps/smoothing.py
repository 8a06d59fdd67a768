"""Weighted sums of the visited cells around a place, at a cost that does not grow with the empty ones."""

from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.errors import OptionError
from geoengine.kernels import vector_kernel
from geoengine.maps.grid import Band, Grid

_WIDEST_RADIUS = 200  # cells
_SPLINE_PEAK = 0.55  # of a quadratic B-spline convolved with itself


def smoothing_weights(radius: float | None, cell_size: float) -> Floats:
    """Return the weights along one axis: the paper's 1 2 1, or a Gaussian cut at three times the radius.

    >>> smoothing_weights(None, 150), smoothing_weights(0, 150)
    (array([1., 2., 1.]), array([1.]))
    """
    if radius is None:
        return np.array([1.0, 2.0, 1.0])
    if radius > _WIDEST_RADIUS * cell_size:
        raise OptionError(
            f"--smoothing {radius:g} is more than {_WIDEST_RADIUS} cells of {cell_size:g} m. "
            "Use a smaller radius or a larger --cell-size."
        )
    reach = int(3 * radius / cell_size + 0.5)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) * cell_size / radius) ** 2) if reach else np.ones(1)


def smooth(band: Band, weights: Floats) -> Band:
    """Return the weighted mean of the cells in reach that have a value; NaN where there are none.

    A plain convolution would count unvisited cells as zero, and draw a false low fringe along every route.
    """
    smoothed = np.empty_like(band)
    _smooth(band, weights, smoothed)
    return smoothed


@vector_kernel
def _smooth(band: Band, weights: Floats, smoothed: Band) -> None:
    """Work a row at a time, first down and then across, so that a large map needs no copies."""
    rows, columns = band.shape
    reach = len(weights) // 2
    values, known = np.zeros(columns + 2 * reach), np.zeros(columns + 2 * reach)
    for row in range(rows):
        values[:], known[:] = 0.0, 0.0
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            weight = weights[other - row + reach]
            for column in range(columns):
                value = band[other, column]
                if np.isfinite(value):
                    values[np.uint64(reach + column)] += weight * value
                    known[np.uint64(reach + column)] += weight
        for column in range(columns):
            total = share = 0.0
            for k in range(len(weights)):
                total += weights[k] * values[np.uint64(column + k)]
                share += weights[k] * known[np.uint64(column + k)]
            smoothed[row, column] = np.float32(total) / np.float32(share) if share > 0 else np.nan


def sum_around(grid: Grid, cells: Integers, values: Floats, weights: Floats, targets: Integers) -> Floats:
    """Convolve the values of some cells, (cells, values), with `weights` down and across. All cells are in order.

    The weights are scaled so that a straight line of ones sums to 1 on the line.
    """
    sums = np.zeros((len(targets), values.shape[1]))
    scaled = weights / np.sqrt(weights.max() * weights.sum())
    _sum_around(grid.columns, cells, np.ascontiguousarray(values), scaled, targets, sums)
    return sums


@vector_kernel
def _sum_around(
    columns: int, cells: Integers, values: Floats, weights: Floats, targets: Integers, sums: Floats
) -> None:
    reach, count = len(weights) // 2, values.shape[1]
    down, row, first = np.zeros((count, columns + 2 * reach)), -1, 0
    for index, target in enumerate(targets):
        if target // columns != row:
            row, down[:] = target // columns, 0.0
            while first < len(cells) and cells[first] < (row - reach) * columns:
                first += 1
            for source in range(first, len(cells)):
                other, column = divmod(cells[source], columns)
                if other > row + reach:
                    break
                for k in range(count):
                    down[k, column + reach] += weights[other - row + reach] * values[source, k]
        for k in range(count):
            total = 0.0
            for step in range(len(weights)):
                total += weights[step] * down[k, np.uint64(target - row * columns + step)]
            sums[index, k] = total


def pool(grid: Grid, cells: Integers, values: Floats, spacing: int, targets: Integers) -> Any:
    """Like `sum_around` with a Gaussian of 0.7 `spacing` cells, but as quick at any width.

    Values are spread onto knots `spacing` apart by quadratic B-splines, and read off them in the same way.
    The knots lie at fixed places on the ground, whatever the grid's extent.
    """
    along = (np.arange(spacing) + 0.5) / spacing
    splines = np.column_stack([(1 - along) ** 2 / 2, 0.5 + along * (1 - along), along**2 / 2])
    splines /= (_SPLINE_PEAK * spacing) ** 0.25
    top, left = (round(edge / grid.cell_size) % spacing for edge in (-grid.north, grid.west))
    down, across = (
        np.divmod(top + np.arange(grid.rows), spacing),
        np.divmod(left + np.arange(grid.columns), spacing),
    )
    slots = np.zeros((down[0][-1] + 3, across[0][-1] + 3), dtype=np.int32)
    sums = np.zeros((len(targets), values.shape[1]), dtype=np.float32)
    _pool(down, across, splines, slots, cells, np.ascontiguousarray(values), targets, sums)
    return sums


@vector_kernel
def _pool(
    down: tuple[Integers, Integers],
    across: tuple[Integers, Integers],
    splines: Floats,
    slots: Integers,
    cells: Integers,
    values: Floats,
    targets: Integers,
    sums: Any,
) -> None:
    """`down` and `across` give the first knot of each row and column, and its row of `splines`."""
    columns, used = len(across[0]), 0
    for cell in cells:
        row, column = divmod(cell, columns)
        for i in range(down[0][row], down[0][row] + 3):
            for j in range(across[0][column], across[0][column] + 3):
                if slots[i, j] == 0:
                    used += 1
                    slots[i, j] = used
    knots = np.zeros((used + 1, values.shape[1]))
    for is_reading, places in enumerate((cells, targets)):
        for index, cell in enumerate(places):
            row, column = divmod(cell, columns)
            for i in range(3):
                for j in range(3):
                    slot = slots[down[0][row] + i, across[0][column] + j]
                    weight = splines[down[1][row], i] * splines[across[1][column], j]
                    if not is_reading:
                        for k in range(values.shape[1]):
                            knots[slot, k] += weight * values[index, k]
                    elif slot:
                        for k in range(values.shape[1]):
                            sums[index, k] += weight * knots[slot, k]
