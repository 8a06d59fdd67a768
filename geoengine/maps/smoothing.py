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
    known = np.isfinite(band)
    total, weight = (
        _convolve(field, weights) for field in (np.where(known, band, 0), known.astype(np.float32))
    )
    return np.divide(total, weight, out=np.full_like(band, np.nan), where=weight > 0)


@vector_kernel
def _convolve(field: Band, weights: Floats) -> Band:
    rows, columns = field.shape
    reach = len(weights) // 2
    smoothed = np.empty_like(field)
    down = np.zeros(columns + 2 * reach)
    for row in range(rows):
        down[:] = 0.0
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            weight = weights[other - row + reach]
            for column in range(columns):
                down[np.uint64(reach + column)] += weight * field[other, column]
        for column in range(columns):
            total = 0.0
            for k in range(len(weights)):
                total += weights[k] * down[np.uint64(column + k)]
            smoothed[row, column] = total
    return smoothed
