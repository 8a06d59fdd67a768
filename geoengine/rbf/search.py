"""Grows a model term by term, then prunes it to the size with the shortest description.

Candidates are the Gaussians that lie where the errors are largest. Summing the errors into bins, once for each input
and pair of inputs, scores every centre and radius on a lattice for the price of a few small matrix products.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers
from geoengine.kernels import kernel
from geoengine.rbf.description_length import Dependence, naming_cost, saving, weigh
from geoengine.rbf.least_squares import LEAST_VARIANCE, Design, Fit, Refiner
from geoengine.rbf.model import Gaussian, Inputs, Linear, Term

_PATIENCE = 8  # terms that may fail to pay before growth stops: some only pay together
_STRIDE = 0.9  # a term that leaves less of the variance than this is never counted as failing
_REFINE_EVERY = 3
_FINALISTS = 5
_REPLACEABLE = 2
_DRAW = 3.0  # nats within which the plainer of two shapes wins
_SELECTION_BIAS = 5.0  # about what the best of many idle candidates scores, as a squared t
_NEAR_PERFECT = 0.1  # the share of the target's variance that is left
_LEAST_COST = 4.0  # nats, of any term
_BINS = 32
_REACHES = (1, 2, 4, 8, 16)  # in bins
_SHAPES = sum(_BINS // max(reach, 2) + 1 for reach in _REACHES)
_LEAST_ROWS = 5.0
_MOST_PAIRED = 24
_LINEAR, _SINGLES, _PAIRS = 2, 2, 4
MOST_PARENTS = 2
SHORTLIST = _LINEAR + _SINGLES + _PAIRS + 2 + MOST_PARENTS


class Search:
    """The choice of terms for one standardised table. `report` is told the share of the work that is done."""

    def __init__(
        self,
        inputs: Inputs,
        target: Floats,
        dependence: Dependence,
        most_terms: int,
        report: Callable[[float], None],
    ) -> None:
        self._inputs, self._dependence, self._most_terms = inputs, dependence, most_terms
        self._report, self._done = report, 0.0
        self._design = Design(inputs, target, most_terms + SHORTLIST)
        self._refiner = Refiner(inputs)
        self._nat = 2 / len(target)  # the share of the squared errors that is worth one nat at most

    def run(self, width: int, apart: Sequence[int] = ()) -> Fit:
        """Return the best model whose Gaussians each span at most `width` inputs, and join none of those `apart`."""
        fit = self._grow(Lattice(self._inputs, width, apart))
        while True:
            fit = self._refined(fit, steps=8)
            pruned = self.prune(self._simplify(fit))
            if pruned.terms == fit.terms and (pruned := self._drop_replaceable(pruned)).terms == fit.terms:
                return pruned
            fit = pruned

    def fit(self, terms: Sequence[Term], variance: float) -> Fit:
        """Return the best weights for some terms."""
        self._report(self._done)
        self._design.hold(terms)
        return self._design.fit(terms, variance)

    def prune(self, fit: Fit) -> Fit:
        """Drop the least useful term again and again, and return the shortest description on the way."""
        self._design.hold(fit.terms)
        inflation = {term: self._discount(self._without(fit, term), fit) for term in fit.terms}
        best, length, least, rivals = fit, 0.0, 0.0, []
        while fit.terms:
            worth = self._worth(fit, fit.terms, fit.losses(), [inflation[term] for term in fit.terms])
            smaller = self._without(fit, fit.terms[int(worth.argmin())])
            saved = self._saving(smaller, fit)
            if saved > 0 or fit.variance < _NEAR_PERFECT:
                rivals.append((fit.terms, fit.variance))
            fit, length = smaller, length + saved
            if length <= least:
                best, least = fit, length
        # In a small model the effects that it lacks pass for slow noise, and count against those that it has.
        # So a larger model whose weakest term pays is also judged as a whole.
        for terms, variance in reversed(rivals):
            if len(terms) > len(best.terms):
                rival = self._design.fit(terms, variance)
                best = rival if self._saving(best, rival) > 0 else best
        return best

    def shrink(self, fit: Fit) -> tuple[Floats, float]:
        """Return weights and a constant, with the weakly supported terms drawn towards zero.

        A term is chosen partly for its luck, so least squares overstates it.
        """
        self._design.hold(fit.terms)
        discounts = np.array([self._discount(self._without(fit, term), fit) for term in fit.terms])
        penalty = _SELECTION_BIAS * discounts * fit.variance / fit.weights**2
        weights = np.linalg.solve(fit.gram + np.diag(penalty), fit.gram @ fit.weights)
        means = [term(self._inputs).mean(dtype=float) for term in fit.terms]
        return weights, fit.constant + float((fit.weights - weights) @ means)

    def _grow(self, lattice: Lattice) -> Fit:
        fit = self.fit((), 1.0)
        length, least, failures = 0.0, 0.0, 0
        for step in range(2 * self._most_terms):
            self._done = step / (step + 10)
            if step % _REFINE_EVERY == 0:
                inflation = np.array(
                    [
                        self._dependence.inflation(values.astype(float), fit.errors, [index])
                        for index, values in enumerate(self._inputs)
                    ]
                )
            grown = self._add_best(fit, lattice, inflation, step)
            if step < _REFINE_EVERY or (step + 1) % _REFINE_EVERY == 0:
                grown = self._drop_idle(self._refined(grown, steps=2))
            length -= self._saving(fit, grown)
            # A term that would not pay even among independent rows is no step towards one that does.
            hopeless = math.log(fit.variance / grown.variance) / self._nat < 2 * _LEAST_COST
            if length < least and not hopeless:
                failures = 0
            elif grown.variance > _STRIDE * fit.variance or hopeless:
                failures += 1 + 2 * hopeless
            fit, least = grown, min(least, length)
            if failures >= _PATIENCE or len(fit.terms) == self._most_terms or fit.variance <= LEAST_VARIANCE:
                break
        return fit

    def _add_best(self, fit: Fit, lattice: Lattice, inflation: Floats, step: int) -> Fit:
        gaussians = [term for term in fit.terms if isinstance(term, Gaussian)]
        turns = range(step * MOST_PARENTS, step * MOST_PARENTS + min(MOST_PARENTS, len(gaussians)))
        parents = [gaussians[turn % len(gaussians)] for turn in turns]
        candidates = [
            term for term in lattice.shortlist(fit.errors, inflation, parents) if term not in fit.terms
        ]
        if not candidates:
            return fit
        self._design.hold([*fit.terms, *candidates])
        typical = [math.prod(inflation[list(term.inputs)]) ** (1 / len(term.inputs)) for term in candidates]
        widths = np.array([len(term.inputs) for term in candidates])
        gains = self._design.gains(fit, candidates)
        worth = self._worth(fit, candidates, gains, typical)
        finalists = np.argsort(-_handicapped(worth, widths), kind="stable")[:_FINALISTS]
        fits = [self._design.fit([*fit.terms, candidates[at]], fit.variance) for at in finalists]
        discounts = [self._discount(fit, grown) for grown in fits]
        worth = self._worth(fit, [grown.terms[-1] for grown in fits], gains[finalists], discounts)
        grown = fits[int(_handicapped(worth, widths[finalists]).argmax())]
        return self._refined(grown, steps=4, first=len(fit.terms))

    def _discount(self, simple: Fit, rich: Fit) -> float:
        """Return the factor by which the gain of the richer fit overstates the evidence for it."""
        inflation, shared = weigh(simple, rich, self._dependence)
        return inflation / max(shared, 1e-3)

    def _refined(self, fit: Fit, steps: int, first: int = 0) -> Fit:
        return self.fit(self._refiner.refine(fit, steps, self._nat, first), fit.variance)

    def _drop_idle(self, fit: Fit) -> Fit:
        """Drop the terms whose work the others have taken over."""
        while len(fit.terms) > 1 and (losses := fit.losses()).min() < 2 * _LEAST_COST * fit.variance:
            fit = self._without(fit, fit.terms[int(losses.argmin())])
        return fit

    def _drop_replaceable(self, fit: Fit) -> Fit:
        """Drop a term whose work the others can take over once they are moved."""
        for weakest in np.argsort(fit.losses(), kind="stable")[: _REPLACEABLE * (len(fit.terms) > 1)]:
            rest = self.fit([term for at, term in enumerate(fit.terms) if at != weakest], fit.variance)
            if self._saving(rest := self._refined(rest, steps=6), fit) <= 0:
                return rest
        return fit

    def _simplify(self, fit: Fit) -> Fit:
        """Make each Gaussian flat along the inputs that do not pay, and straight if its curve does not."""
        for term in [term for term in fit.terms if isinstance(term, Gaussian)]:
            plainer: list[Term] = [term.without(index) for index in term.inputs]
            if len(term.inputs) == 1:
                plainer = [Linear(term.inputs[0])]
            plainer = [other for other in plainer if other not in fit.terms]
            self._design.hold([*fit.terms, *plainer])
            fits = [
                self._design.fit([other if held == term else held for held in fit.terms], fit.variance)
                for other in plainer
            ]
            if not fits or self._saving(best := min(fits, key=lambda fit: fit.variance), fit) > _DRAW:
                continue
            # A plainer term may gain as much, but from a few far-flung rows.
            rest = self._without(fit, term)
            if self._discount(rest, best) < 1.25 * self._discount(rest, fit):
                fit = best
        return fit

    def _without(self, fit: Fit, term: Term) -> Fit:
        self._report(self._done)
        return self._design.fit([other for other in fit.terms if other != term], fit.variance)

    def _saving(self, simple: Fit, rich: Fit) -> float:
        return saving(simple, rich, len(self._inputs), self._dependence)

    def _worth(self, fit: Fit, terms: Sequence[Term], gains: Floats, inflation: Sequence[float]) -> Floats:
        """Rank terms by a quick estimate of their saving, and those with none by how near they come."""
        nats = gains / (2 * fit.variance * np.array(inflation))
        precision = 0.5 * np.log(np.maximum(0.1 * len(fit.errors) / (fit.variance * np.array(inflation)), 1))
        costs = np.array([naming_cost(term, len(self._inputs)) for term in terms]) + 0.5 + precision
        return np.where(nats > costs, nats - costs, nats / costs - 1)


def _handicapped(worth: Floats, widths: Integers) -> Floats:
    """Two separate effects can pass for one interaction, so a wider term has to be far better."""
    return np.minimum(worth, worth / widths**2)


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
            one, other = map(
                self._gaussian, pairs[pair], divmod(int(scores[pair].argmax()), _SHAPES), strict=True
            )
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
    last = len(pairs) - 1
    spare = np.zeros((_BINS, _BINS), dtype=np.float32)
    # Neighbouring rows share a cell, so each sum waits for the last. Three tables at once fill that wait.
    for pair in range(0, len(pairs), 3):
        second, third = min(pair + 1, last), min(pair + 2, last)
        a, b, one = bins[pairs[pair, 0]], bins[pairs[pair, 1]], sums[pair]
        c, d, two = bins[pairs[second, 0]], bins[pairs[second, 1]], sums[second] if pair < last else spare
        e, f, three = bins[pairs[third, 0]], bins[pairs[third, 1]], sums[third] if pair + 1 < last else spare
        for row in range(len(values)):
            value = values[row]
            one[a[row], b[row]] += value
            two[c[row], d[row]] += value
            three[e[row], f[row]] += value
    return sums
