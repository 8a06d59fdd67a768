"""Sliding windows that stay within segments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers
from geoengine.kernels import vector_kernel


def window_starts(offsets: Integers, window: int, every: int = 1) -> Integers:
    """Return the first row of each window that fits within a segment, `every` rows apart.

    >>> window_starts(np.array([0, 4, 6, 9]), 3).tolist()
    [0, 1, 6]
    """
    counts = np.maximum((np.diff(offsets) - window) // every + 1, 0)
    before = np.cumsum(counts) - counts
    return np.arange(counts.sum()) * every + np.repeat(offsets[:-1] - before * every, counts)


def window_sums(values: NDArray[Any], starts: Integers, window: int) -> NDArray[Any]:
    """Return the sum of the values in each window.

    >>> window_sums(np.array([True, False, True, True]), np.array([0, 2]), 2).tolist()
    [1, 2]
    """
    running = np.concatenate([[0], np.cumsum(values)])
    return running[starts + window] - running[starts]


@vector_kernel
def window_spread(xy: Floats, starts: Integers, window: int, stride: int) -> Floats:
    """Return the root mean square distance from their centre of `window` fixes that are `stride` apart."""
    spread = np.empty(len(starts))
    for k in range(len(starts)):
        start = starts[k]
        east = north = square = 0.0
        for row in range(window):
            fix = np.uint64(start + row * stride)
            dx, dy = xy[fix, 0] - xy[start, 0], xy[fix, 1] - xy[start, 1]
            east += dx
            north += dy
            square += dx * dx + dy * dy
        spread[k] = np.sqrt(max(square - (east * east + north * north) / window, 0.0) / window)
    return spread
