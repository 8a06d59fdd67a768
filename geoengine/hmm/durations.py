"""Steps that last longer or shorter than the usual interval.

Durations, in usual intervals, are rounded to one fixed scale, by 2.2% at most. So whatever depends on a duration
is worked out once for each bin, and statistics by bin add up over blocks and partitions.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm.products import add_weighted, sum_products
from geoengine.kernels import kernel

_PER_DOUBLING = 16
USUAL = 6 * _PER_DOUBLING  # the bin of duration 1
DURATIONS = 2.0 ** (np.arange(-USUAL, 12 * _PER_DOUBLING + 1) / _PER_DOUBLING)
LEAST_PROBABILITY = 1e-30


def bins_of(durations: Floats) -> Integers:
    """Return the place of each duration in `DURATIONS`.

    >>> DURATIONS[bins_of(np.array([1.01, 3, 1e9]))].tolist()
    [1.0, 3.0, 4096.0]
    """
    return (np.rint(_PER_DOUBLING * np.log2(durations)) + USUAL).clip(0, len(DURATIONS) - 1).astype(np.int16)


_MISSED_FIXES = np.arange(1.5, 11, 0.5)  # which are common, and so are kept exact
DURATIONS[bins_of(_MISSED_FIXES)] = _MISSED_FIXES


@dataclass(frozen=True, eq=False)
class Spacing:
    """The places whose duration is not the usual one, and their bins.

    Its products treat every place as usual, which is fast, and then correct these.
    """

    places: Integers
    bins: Integers

    @classmethod
    def of(cls, durations: Floats) -> "Spacing":
        places = np.flatnonzero(durations != 1)
        bins = bins_of(durations[places])
        return cls(places[bins != USUAL], bins[bins != USUAL])

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def used(self) -> Integers:
        return np.flatnonzero(np.bincount(self.bins))

    def add_weighted(self, weights: Floats, features: Floats, out: Floats) -> None:
        """Add `weights @ features` to `out`, with (rows, bins, features) weights."""
        add_weighted(weights[:, USUAL], features, out)
        _add_by_bin(weights - weights[:, USUAL, None], self.places, self.bins, features, out)

    def sum_products(self, left: Floats, right: Floats) -> Floats:
        """Return `left @ right.T` apart for each bin, as (rows of left, bins, rows of right)."""
        sums = np.zeros((len(left), len(DURATIONS), len(right)))
        _sum_by_bin(left, right, self.places, self.bins, sums)
        sums[:, USUAL] = sum_products(left, right) - sums.sum(axis=1)
        return sums

    def transitions(self, usual: Floats, places: int) -> Floats:
        """Turn (from, to, 1 or places) transition terms for the usual interval into those for each duration."""
        if not len(self):
            return usual
        terms = np.empty((*usual.shape[:2], places))
        terms[:] = usual
        if usual.shape[2] > 1:
            _over_durations(usual, self.places, DURATIONS[self.bins], terms, False)
        else:
            table = np.empty((*usual.shape[:2], len(DURATIONS)))
            _over_durations(usual, self.used, DURATIONS[self.used], table, False)
            _look_up(table, self.places, self.bins, terms)
        return terms

    def moves(self, usual: Floats, leaving: Floats, arriving: Floats) -> Floats:
        """Return the expected moves of one usual interval each, hidden ones too, in the shape of `usual`."""
        if usual.shape[2] > 1:
            pairs = leaving[:, None] * arriving
            if len(self):
                _over_durations(usual, self.places, DURATIONS[self.bins], pairs, True)
            return np.multiply(usual, pairs, out=pairs)
        if not len(self):
            return usual * sum_products(leaving, arriving)[:, :, None]
        pairs = np.maximum(self.sum_products(leaving, arriving), 0).transpose(0, 2, 1).copy()
        _over_durations(usual, self.used, DURATIONS[self.used], pairs, True)
        return usual * pairs.sum(axis=2, keepdims=True)


EVEN = Spacing.of(np.empty(0))


@kernel
def _add_by_bin(weights: Floats, places: Integers, bins: Integers, features: Floats, out: Floats) -> None:
    for k in range(len(weights)):
        for f in range(len(features)):
            own, feature, row = weights[k, :, f], features[f], out[k]
            for n in range(len(places)):
                place = np.uint64(
                    places[n]
                )  # unsigned, so that numba does not test for counting from the end
                row[place] += own[np.uint64(bins[n])] * feature[place]


@kernel
def _sum_by_bin(left: Floats, right: Floats, places: Integers, bins: Integers, sums: Floats) -> None:
    for n in range(len(places)):
        place, own = np.uint64(places[n]), np.uint64(bins[n])
        for i in range(len(left)):
            weight = left[i, place]
            for j in range(len(right)):
                sums[i, own, j] += weight * right[j, place]


@kernel
def _look_up(table: Floats, places: Integers, bins: Integers, out: Floats) -> None:
    for i in range(len(table)):
        for j in range(len(table)):
            own, row = table[i, j], out[i, j]
            for n in range(len(places)):
                row[np.uint64(places[n])] = own[np.uint64(bins[n])]


@kernel
def _over_durations(usual: Floats, places: Integers, durations: Floats, out: Floats, back: bool) -> None:
    """Set `out[:, :, place]` to the transition matrix over n + f intervals, A^n (I + f (A - I)).

    That is exp(Q r) at every whole r and a straight line in between, and it needs no generator Q, which many
    matrices lack. With `back`, `out` holds gradients with respect to those matrices, and is turned into gradients
    with respect to A: the same polynomial of A', differentiated in their direction.
    """
    states = len(usual)
    shape = (2, states, states)  # a matrix and its derivative
    square, product, spare = np.empty(shape), np.empty(shape), np.empty(shape)
    for n in range(len(places)):
        place, whole = places[n], int(durations[n])
        part, source = durations[n] - whole, place if usual.shape[2] > 1 else 0
        for i in range(states):
            for j in range(states):
                square[0, i, j] = usual[j, i, source] if back else usual[i, j, source]
                square[1, i, j] = out[i, j, place] if back else 0.0
                product[0, i, j] = part * square[0, i, j] + (1 - part) * (i == j)
                product[1, i, j] = part * square[1, i, j]
        while whole:
            if whole % 2:
                _multiply(product, square, spare)
            if whole := whole // 2:
                _multiply(square, square, spare)
        for i in range(states):
            for j in range(states):
                out[i, j, place] = product[1, i, j] if back else product[0, i, j] + LEAST_PROBABILITY


@kernel
def _multiply(left: Floats, right: Floats, spare: Floats) -> None:
    """Multiply `left` by `right` in place, with the product rule for their derivatives."""
    states = left.shape[1]
    for i in range(states):
        for j in range(states):
            value = slope = 0.0
            for k in range(states):
                value += left[0, i, k] * right[0, k, j]
                slope += left[0, i, k] * right[1, k, j] + left[1, i, k] * right[0, k, j]
            spare[0, i, j], spare[1, i, j] = value, slope
    for i in range(states):
        for j in range(states):
            left[0, i, j], left[1, i, j] = spare[0, i, j], spare[1, i, j]
