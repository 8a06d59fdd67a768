"""The two matrix products of an iteration, on C-ordered arrays with a column for each place of a `Layout`.

They are thin and run inside our own threads, where a BLAS would start more threads and round differently
from one machine to the next.
"""

import numpy as np

from geoengine.arrays import Floats
from geoengine.hmm.lanes import LANES, every, load, store
from geoengine.kernels import kernel

_TILE = 12 * LANES  # places whose rows all fit in the fastest cache


def add_weighted(weights: Floats, features: Floats, out: Floats) -> None:
    """Add `weights @ features` to `out`."""
    assert out.shape == (len(weights), features.shape[1]) and weights.shape[1] == len(features)
    assert out.shape[1] % LANES == 0
    _add_weighted(np.ascontiguousarray(weights), features, out)


def sum_products(left: Floats, right: Floats) -> Floats:
    """Return `left @ right.T`.

    >>> sum_products(np.ones((1, 16)), np.arange(32.0).reshape(2, 16))
    array([[120., 376.]])
    """
    assert left.shape[1] == right.shape[1] and left.shape[1] % LANES == 0
    sums = np.zeros((len(left), len(right), LANES))
    _sum_products(left, right, sums)
    return sums.sum(axis=2)


@kernel
def _add_weighted(weights: Floats, features: Floats, out: Floats) -> None:
    places = out.shape[1]
    for p in range(0, places, LANES):
        for k in range(len(weights)):
            total = load(out, k * places + p)
            for f in range(len(features)):
                total += every(weights[k, f]) * load(features, f * places + p)
            store(out, k * places + p, total)


@kernel
def _sum_products(left: Floats, right: Floats, sums: Floats) -> None:
    places = left.shape[1]
    for start in range(0, places, _TILE):
        stop = start + _TILE if start + _TILE < places else places
        for i in range(len(left)):
            for j in range(len(right)):
                at = (i * len(right) + j) * LANES
                total = load(sums, at)
                for p in range(start, stop, LANES):
                    total += load(left, i * places + p) * load(right, j * places + p)
                store(sums, at, total)
