"""Array types, and the offsets that cut one long array into runs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def run_offsets(*labels: NDArray[Any]) -> Integers:
    """Return where each run of unchanging labels starts, and then the end of the last.

    >>> run_offsets(np.array([7, 7, 2, 2, 2, 7]))
    array([0, 2, 5, 6])
    >>> run_offsets(np.array([]))
    array([0])
    """
    edge = np.zeros(len(labels[0]) + 1, dtype=bool)
    edge[[0, -1]] = True
    for label in labels:
        edge[1:-1] |= label[1:] != label[:-1]
    return np.flatnonzero(edge)


def run_index(offsets: Integers) -> Integers:
    """Return the run that each element belongs to.

    >>> run_index(np.array([0, 2, 5])).tolist()
    [0, 0, 1, 1, 1]
    """
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def latest_flagged(flags: Flags) -> Integers:
    """Return, for each element, the index of the last flagged one up to it; 0 before the first.

    >>> latest_flagged(np.array([True, False, False, True, False])).tolist()
    [0, 0, 0, 3, 3]
    """
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), 0))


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


def nearest_flagged(flags: Flags, run: Integers, reach: int) -> Integers:
    """Return for each element the nearest flagged one of its run, or -1 if none is within reach."""
    flagged, others = np.flatnonzero(flags), np.flatnonzero(~flags)
    nearest = np.where(flags, np.arange(len(flags)), -1)
    if len(flagged):
        beside = flagged[(np.searchsorted(flagged, others) - np.array([[1], [0]])).clip(0, len(flagged) - 1)]
        distance = np.where(run[beside] == run[others], np.abs(beside - others), reach + 1)
        nearest[others] = np.where(distance.min(axis=0) > reach, -1, distance.argmin(axis=0).choose(beside))
    return nearest


def hilbert_positions(xy: Floats) -> Integers:
    """Return how far along a Hilbert curve each point lies. What is close on the curve is close on the ground.

    >>> hilbert_positions(np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])).argsort().tolist()
    [0, 3, 2, 1]
    """
    xy = xy - xy.min(axis=0)
    x, y = (xy * (65535 / max(xy.max(), 1e-9))).astype(np.int64).T
    position = np.zeros(len(xy), dtype=np.int64)
    for bit in range(15, -1, -1):
        right, up = (x >> bit) & 1, (y >> bit) & 1
        position = 4 * position + ((3 * right) ^ up)
        flip = -(right & (1 - up))
        x, y = np.where(up, x, y ^ flip), np.where(up, y, x ^ flip)
    return position
