"""Smoothing that knows which cells were visited."""

import numpy as np

from geoengine.arrays import Floats
from geoengine.errors import OptionError
from geoengine.kernels import vector_kernel
from geoengine.maps.cells import Band

_WIDEST_RADIUS = 200  # cells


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
