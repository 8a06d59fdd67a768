"""Least squares: weights from one Gram matrix, and centres and radii by Levenberg-Marquardt steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Floats
from geoengine.rbf.model import Gaussian, Inputs, Term

LEAST_VARIANCE = 1e-9  # of the errors, against the target's: anything smaller is rounding
_WEIGHT_VARIANCE = 1.0
_LEAST_RADIUS = 1e-3  # in standard deviations
_LONGEST_MOVE = 1.0  # of a centre in radii, and of the logarithm of a radius
_TRIES = 4


def ridge(variance: float) -> float:
    """Return the penalty on squared weights, which stops two terms from cancelling at great height."""
    return max(variance, 1e-6) / _WEIGHT_VARIANCE


@dataclass(frozen=True)
class Fit:
    """Terms with their best weights."""

    terms: tuple[Term, ...]
    weights: Floats
    constant: float
    errors: Floats
    gram: Floats  # of the centred terms, with the ridge

    @cached_property
    def variance(self) -> float:
        return max(float(self.errors @ self.errors) / len(self.errors), LEAST_VARIANCE)

    def losses(self) -> Floats:
        """Return how much the sum of squared errors would rise without each term."""
        return self.weights**2 / np.diag(np.linalg.inv(self.gram))


class Design:
    """A pool of terms evaluated at every row: the paper's matrix V, transposed and centred."""

    def __init__(self, inputs: Inputs, target: Floats, capacity: int) -> None:
        self.inputs = inputs
        self._level = float(target.mean())
        self._target = target - self._level
        self._slot: dict[Term, int] = {}
        self._values = np.empty((capacity, len(target)))
        self._means = np.empty(capacity)
        self._moments = np.empty(capacity)
        self._gram = np.empty((capacity, capacity))

    def hold(self, terms: Sequence[Term]) -> None:
        """Make these terms the pool. Those that it already starts with are not evaluated again."""
        terms = list(dict.fromkeys(terms))
        start, end = 0, len(terms)
        while start < end and self._slot.get(terms[start]) == start:
            start += 1
        self._slot = {term: slot for slot, term in enumerate(terms)}
        for slot in range(start, end):
            values = self._values[slot]
            values[:] = terms[slot](self.inputs)
            self._means[slot] = values.mean()
            values -= self._means[slot]
        new = self._values[start:end]
        self._gram[start:end, :end] = new @ self._values[:end].T
        self._gram[:start, start:end] = self._gram[start:end, :start].T
        self._moments[start:end] = new @ self._target

    def fit(self, terms: Sequence[Term], variance: float) -> Fit:
        """Return the fit of some terms of the pool. `variance` is a guess at that of the errors."""
        slots = [self._slot[term] for term in terms]
        gram = self._gram[np.ix_(slots, slots)] + ridge(variance) * np.eye(len(slots))
        weights = np.linalg.solve(gram, self._moments[slots]).astype(float)
        spread = np.zeros(max(slots, default=-1) + 1)
        spread[slots] = weights
        errors = self._target - spread @ self._values[: len(spread)]
        return Fit(tuple(terms), weights, self._level - float(weights @ self._means[slots]), errors, gram)

    def gains(self, fit: Fit, candidates: Sequence[Term]) -> Floats:
        """Return how much each candidate alone would lower a fit's sum of squared errors."""
        held, new = ([self._slot[term] for term in terms] for terms in (fit.terms, candidates))
        overlap = self._gram[np.ix_(held, new)]
        unexplained = self._gram[new, new] - (overlap * np.linalg.solve(fit.gram, overlap)).sum(axis=0)
        pull = self._moments[new] - fit.weights @ overlap
        return pull**2 / (np.maximum(unexplained, 0) + ridge(fit.variance))


class Refiner:
    """Refines fits to one table. Centres stay within the data, so no term grows beyond them."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._low, self._high = inputs.min(axis=1).astype(float), inputs.max(axis=1).astype(float)

    def refine(self, fit: Fit, steps: int, tolerance: float, first: int = 0) -> tuple[Term, ...]:
        """Return the terms with the Gaussians from `first` on moved, and the earlier terms held as they are.

        It stops once a step lowers the squared errors by less than the share `tolerance`.
        """
        terms, weights = fit.terms[first:], np.append(fit.weights[first:], fit.constant)
        shapes = 2 * sum(len(term.inputs) for term in terms if isinstance(term, Gaussian))
        if shapes == 0:
            return fit.terms
        # A row for each weight, the constant and each centre and radius, and then the errors.
        jacobian = np.empty((len(weights) + shapes + 1, len(fit.errors)), dtype=np.float32)
        values, errors = jacobian[: len(weights)], jacobian[-1]
        values[-1] = 1
        penalty = np.zeros(len(jacobian) - 1)
        penalty[: len(terms)] = ridge(fit.variance)
        self._evaluate(terms, values)
        target = (fit.errors + weights.astype(np.float32) @ values).astype(np.float32)

        def loss_at(weights: Floats) -> float:
            np.subtract(target, weights.astype(np.float32) @ values, out=errors)
            return float(errors @ errors) + float(penalty[: len(weights)] @ weights**2)

        loss, damping = loss_at(weights), 1e-3
        for _ in range(steps):
            self._differentiate(terms, weights, values, jacobian[len(weights) : -1])
            products = (jacobian @ jacobian.T).astype(float)
            curvature = products[:-1, :-1] + np.diag(penalty)
            slope = products[-1, :-1] - penalty * np.append(weights, np.zeros(shapes))
            # The floor holds still those shapes that the data say next to nothing about.
            stiffness = np.diag(np.diag(curvature) + 0.05 * np.diag(curvature)[len(weights) :].mean() + 1e-9)
            for _ in range(_TRIES):
                step = self._step(terms, curvature + damping * stiffness, slope)
                moved, reweighted = self._move(terms, step[len(weights) :]), weights + step[: len(weights)]
                self._evaluate(moved, values)
                if (new_loss := loss_at(reweighted)) < loss:
                    break
                damping *= 8
            else:
                break
            settled = loss - new_loss < tolerance * loss
            terms, weights, loss, damping = moved, reweighted, new_loss, max(damping / 5, 2e-6)
            if settled:
                break
        return fit.terms[:first] + terms

    def _evaluate(self, terms: Sequence[Term], values: Inputs) -> None:
        for row, term in enumerate(terms):
            values[row] = term(self._inputs)

    def _differentiate(self, terms: Sequence[Term], weights: Floats, values: Inputs, out: Inputs) -> None:
        """Fill in the slopes of the fit along each centre (in radii) and each log radius."""
        rows = iter(out)
        for term, weight, value in zip(terms, weights.tolist(), values, strict=False):
            if isinstance(term, Gaussian):
                height = weight * value
                for index, centre, radius in zip(term.inputs, term.centres, term.radii, strict=True):
                    offset = self._inputs[index] - centre
                    offset *= 1 / radius
                    np.multiply(np.multiply(height, offset, out=next(rows)), offset, out=next(rows))

    def _step(self, terms: Sequence[Term], curvature: Floats, slope: Floats) -> Floats:
        """Return the Newton step, holding still the centres that it would push out of the data."""
        step = np.linalg.solve(curvature, slope).astype(float)
        at_edge = [
            (centre >= self._high[index]) * 1 - (centre <= self._low[index])
            for term in terms
            if isinstance(term, Gaussian)
            for index, centre in zip(term.inputs, term.centres, strict=True)
        ]
        free = np.ones(len(step), dtype=bool)
        free[len(terms) + 1 :: 2] = step[len(terms) + 1 :: 2] * at_edge <= 0
        if not free.all():
            step[:] = 0
            step[free] = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        return step

    def _move(self, terms: Sequence[Term], step: Floats) -> tuple[Term, ...]:
        moves = iter(np.clip(step, -_LONGEST_MOVE, _LONGEST_MOVE).reshape(-1, 2).tolist())
        moved = list(terms)
        for at, term in enumerate(terms):
            if isinstance(term, Gaussian):
                centres, radii = [], []
                for index, centre, radius in zip(term.inputs, term.centres, term.radii, strict=True):
                    (shift, growth), low, high = next(moves), self._low[index], self._high[index]
                    centres.append(float(min(max(centre + shift * radius, low), high)))
                    radii.append(float(max(min(radius * np.exp(growth), 4 * (high - low)), _LEAST_RADIUS)))
                moved[at] = Gaussian(term.inputs, tuple(centres), tuple(radii))
        return tuple(moved)
