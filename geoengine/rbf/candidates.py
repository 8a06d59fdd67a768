"""Finds the Gaussians that lie where the errors are largest.

Summing the errors into bins, once for each input and pair of inputs, scores every centre and radius on a
lattice for the price of a few small matrix products.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers
from geoengine.kernels import kernel
from geoengine.rbf.terms import Gaussian, Inputs, Linear, Term

_BINS = 32
_REACHES = (1, 2, 4, 8, 16)  # in bins
_SHAPES = sum(_BINS // max(reach, 2) + 1 for reach in _REACHES)
_LEAST_ROWS = 5.0
_MOST_PAIRED = 24
_LINEAR, _SINGLES, _PAIRS = 2, 2, 4
MOST_PARENTS = 2
SHORTLIST = _LINEAR + _SINGLES + _PAIRS + 2 + MOST_PARENTS


class Lattice:
    """The candidate Gaussians for one table."""

    def __init__(self, inputs: Inputs, width: int, apart: Sequence[int] = ()) -> None:
        self._inputs, self._apart = inputs, list(apart)
        self._width = min(width, len(inputs) - len(apart))
        count, self._rows = inputs.shape
        self._bins = np.empty(inputs.shape, dtype=np.uint8)
        self._centres, self._radii = np.zeros((count, _SHAPES)), np.ones((count, _SHAPES))
        self._profiles = np.zeros((count, _SHAPES, _BINS), dtype=np.float32)
        for index, values in enumerate(inputs):
            self._bins[index], places = _bin(values)
            centres, radii = _shapes(places)
            self._centres[index, : len(radii)], self._radii[index, : len(radii)] = centres, radii
            exponent = -0.5 * ((places - centres[:, None]) / radii[:, None]) ** 2
            self._profiles[index, : len(radii), : len(places)] = np.exp(exponent) * (exponent > -10)
        self._single_norms = self._norms_under(np.ones(self._rows))
        self._pairs = np.empty((0, 2), dtype=np.int64)
        self._pair_norms = np.empty((0, _SHAPES, _SHAPES), dtype=np.float32)

    def shortlist(self, errors: Floats, inflation: Floats, parents: Sequence[Gaussian]) -> list[Term]:
        """Return promising terms of each kind, among them `parents` narrowed along one more input.

        `inflation` discounts the inputs that drift as slowly as the errors do.
        """
        slopes = (self._inputs @ errors.astype(np.float32)) ** 2 / inflation
        scores = self._sums(errors) ** 2 * self._single_norms / inflation[:, None]
        leading = np.argsort(-scores.max(axis=1), kind="stable")
        singles = [self._gaussian(index, scores[index].argmax()) for index in leading[:_SINGLES]]
        pairs = self._best_pairs(
            errors, inflation, np.sort(leading[~np.isin(leading, self._apart)][:_MOST_PAIRED])
        )
        narrowed = [
            self._narrow(parent, errors, inflation)
            for parent in [*pairs[:2], *parents]
            if len(parent.inputs) < self._width and parent.inputs[0] not in self._apart
        ]
        linear = [Linear(int(index)) for index in np.argsort(-slopes, kind="stable")[:_LINEAR]]
        return [*linear, *singles, *pairs, *narrowed]

    def _gaussian(self, index: int, shape: int | np.integer) -> Gaussian:
        centre, radius = self._centres[index, shape], self._radii[index, shape]
        return Gaussian((int(index),), (float(centre),), (float(radius),))

    def _sums(self, values: Floats, power: int = 1) -> Inputs:
        """Return the sum of the values under each shape of each input."""
        return (self._profiles**power @ _bin_sums(self._bins, values)[:, :, None])[:, :, 0]

    def _norms_under(self, parent: Floats) -> Inputs:
        return self._norms(self._sums(parent), self._sums(parent * parent, power=2))

    def _norms(self, total: Inputs, squares: Inputs) -> Inputs:
        """Return 1 over each candidate's centred sum of squares, or 0 if it covers too few rows."""
        return (total >= _LEAST_ROWS) / (np.maximum(squares - total**2 / self._rows, 0) + 1)

    def _narrow(self, parent: Gaussian, errors: Floats, inflation: Floats) -> Gaussian:
        height = parent(self._inputs).astype(float)
        scores = self._sums(height * errors) ** 2 * self._norms_under(height) / np.sqrt(inflation)[:, None]
        scores[[*parent.inputs, *self._apart]] = -1
        return parent.times(self._gaussian(*divmod(int(scores.argmax()), _SHAPES)))

    def _best_pairs(self, errors: Floats, inflation: Floats, paired: Integers) -> list[Gaussian]:
        if self._width < 2 or len(paired) < 2:
            return []
        pairs = np.array(list(combinations(paired, 2)))
        first, second = self._profiles[pairs[:, 0]], self._profiles[pairs[:, 1]].transpose(0, 2, 1)
        if not np.array_equal(pairs, self._pairs):
            counts = _pair_sums(self._bins, pairs, np.ones(self._rows, dtype=np.float32))
            self._pairs = pairs
            self._pair_norms = self._norms(first @ counts @ second, first**2 @ counts @ second**2)
        sums = first @ _pair_sums(self._bins, pairs, errors.astype(np.float32)) @ second
        scores = (sums * sums * self._pair_norms).reshape(len(pairs), -1)
        best = scores.max(axis=1) / np.sqrt(inflation[pairs].prod(axis=1))
        chosen = []
        for pair in np.argsort(-best, kind="stable")[:_PAIRS]:
            one, other = map(self._gaussian, pairs[pair], divmod(int(scores[pair].argmax()), _SHAPES))
            chosen.append(one.times(other))
        return chosen


def _bin(values: Inputs) -> tuple[Integers, Floats]:
    """Return each row's bin and each bin's mean. Bins are narrow where rows are dense, but span the tails."""
    ordered = np.sort(values).astype(float)
    evenly = (ordered - ordered[0]) / max(ordered[-1] - ordered[0], 1e-12)
    position = 0.65 * np.linspace(0, 1, len(ordered)) + 0.35 * evenly
    edges = np.unique(ordered[np.searchsorted(position, np.arange(1, _BINS) / _BINS)])
    bins = np.searchsorted(edges[edges > ordered[0]], values, side="right")
    return bins, np.bincount(bins, values) / np.bincount(bins)


def _shapes(places: Floats) -> tuple[Floats, Floats]:
    """Return centres and radii, from one bin wide to half of the range."""
    last = len(places) - 1
    if last < 2:
        return places, np.full(len(places), max(np.ptp(places), 1e-3) / 3)
    centres, radii = [], []
    for reach in (reach for reach in _REACHES if reach <= last):
        count = last + 1 if reach == 1 and last <= _BINS // 2 else last // max(reach, 2) + 2
        at = np.unique(np.linspace(0, last, count).round().astype(int))
        low, high = np.maximum(at - reach, 0), np.minimum(at + reach, last)
        centres.append(places[at])
        radii.append(0.75 * reach * (places[high] - places[low]) / (high - low))
    return np.concatenate(centres), np.concatenate(radii)


@kernel
def _bin_sums(bins: NDArray[np.uint8], values: Floats) -> Floats:
    sums = np.zeros((len(bins), _BINS))
    for row in range(len(values)):
        for index in range(len(bins)):
            sums[index, bins[index, row]] += values[row]
    return sums


@kernel
def _pair_sums(bins: NDArray[np.uint8], pairs: Integers, values: Inputs) -> Inputs:
    sums = np.zeros((len(pairs), _BINS, _BINS), dtype=np.float32)
    for pair in range(len(pairs)):
        first, second, cells = bins[pairs[pair, 0]], bins[pairs[pair, 1]], sums[pair]
        for row in range(len(values)):
            cells[first[row], second[row]] += values[row]
    return sums
