"""Conditional logistic regression: which of a few alternatives was chosen. Numerics on arrays.

Groups, such as animals, may each have their own coefficients, scattered normally about the population's. That
model is fitted by penalised quasi-likelihood (Breslow and Clayton 1993), which a group with few choices, or with a
class that it never chose, does not upset.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from geoengine.arrays import Flags, Floats, Integers
from geoengine.kernels import kernel
from geoengine.parallel import blocks, thread_map

PRIOR_SD = 2.5
"""Of a coefficient, for a class or for the usual difference between alternatives. It only keeps estimates finite."""

_BLOCK = 50_000
_FREEDOM_OF_HALVES = 2  # their own 1 would allow no finding
_TINY = 1e-100
_MOST_ITERATIONS = 60
_SETTLED = 1e-3  # of a standard error. Newton's last step leaves about the square of it
_LONGEST_MOVE = 1.5  # of a scaled coefficient, in one iteration


class Sums(NamedTuple):
    """The log-likelihood and its derivatives, for each of some sets of choices."""

    log_likelihood: Floats
    score: Floats  # (sets, terms)
    information: Floats  # (sets, terms, terms)


@dataclass(frozen=True)
class Choices:
    """Sets of alternatives, of which the first was chosen. One with a NaN in any column was not on offer.

    A column is one numeric term or, if it has `classes`, that many terms of 0 or 1: it then holds the number of the
    term that is 1, or -1 for the reference class.
    """

    values: NDArray[np.float32]  # (choices, alternatives, columns)
    classes: Integers  # for each column; 0 if it is numeric

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def starts(self) -> Integers:
        """The first term of each column, and then the number of terms."""
        return np.append(0, np.cumsum(np.maximum(self.classes, 1)))

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    def take(self, rows: Any) -> Choices:
        return replace(self, values=np.ascontiguousarray(self.values[rows]))

    def sums(self, coefficients: Floats, row: Integers, into: Integers) -> Sums:
        """Add up each choice under its `row` of coefficients, `into` one of some sets."""
        count, coefficients = int(into.max()) + 1, np.ascontiguousarray(coefficients)

        def of_block(block: slice) -> tuple[Integers, Sums]:
            sets, local = np.unique(into[block], return_inverse=True)
            sums = _empty_sums(len(sets), self.width)
            _add_up(self.values[block], self.classes, self.starts, coefficients, row[block], local, *sums)
            return sets, sums

        total = _empty_sums(count, self.width)
        for sets, sums in _on_blocks(of_block, len(self)):
            for whole, part in zip(total, sums, strict=True):
                whole[sets] += part
        return total

    def outcomes(self, coefficients: Floats, row: Integers) -> Floats:
        """Return (choices, 2): each choice's log-probability, and the share of its alternatives that it outscores."""
        outcomes, coefficients = np.empty((len(self), 2)), np.ascontiguousarray(coefficients)
        _on_blocks(
            lambda at: _judge(
                self.values[at], self.classes, self.starts, coefficients, row[at], outcomes[at]
            ),
            len(self),
        )
        return outcomes


def _on_blocks(work: Any, length: int) -> list[Any]:
    return [work(slice(None))] if length <= _BLOCK else thread_map(work, blocks(length, _BLOCK))


def _empty_sums(sets: int, width: int) -> Sums:
    return Sums(np.zeros(sets), np.zeros((sets, width)), np.zeros((sets, width, width)))


@kernel
def _predictors(values: Any, classes: Integers, starts: Integers, coefficients: Floats, out: Floats) -> float:
    """Fill in the linear predictor of each alternative, -inf if it is not on offer, and return the highest."""
    highest = -np.inf
    for other in range(values.shape[0]):
        total = 0.0
        for column in range(values.shape[1]):
            value = np.float64(values[other, column])
            if classes[column] == 0 or np.isnan(value):
                total += coefficients[starts[column]] * (value - values[0, column])
            elif value >= 0:
                total += coefficients[starts[column] + int(value)]
        out[other] = -np.inf if np.isnan(total) else total
        highest = max(highest, out[other])
    return highest


@kernel
def _judge(
    values: Any, classes: Integers, starts: Integers, coefficients: Floats, row: Integers, outcomes: Floats
) -> None:
    predictors = np.empty(values.shape[1])
    for choice in range(len(values)):
        highest = _predictors(values[choice], classes, starts, coefficients[row[choice]], predictors)
        total = beaten = offered = 0.0
        for predictor in predictors:
            if predictor > -np.inf:
                total += np.exp(predictor - highest)
                beaten += (predictor < predictors[0]) + 0.5 * (predictor == predictors[0])
                offered += 1
        outcomes[choice, 0] = predictors[0] - highest - np.log(total)
        outcomes[choice, 1] = (beaten - 0.5) / (offered - 1) if offered > 1 else 0.5


@kernel
def _add_up(
    values: Any,
    classes: Integers,
    starts: Integers,
    coefficients: Floats,
    row: Integers,
    into: Integers,
    log_likelihood: Floats,
    score: Floats,
    information: Floats,
) -> None:
    alternatives, columns = values.shape[1:]
    weights, mean = np.empty(alternatives), np.empty(starts[-1])
    term, size = np.empty(columns, np.int64), np.empty(columns)
    for choice in range(len(values)):
        own, here = values[choice], into[choice]
        highest = _predictors(own, classes, starts, coefficients[row[choice]], weights)
        chosen, total = weights[0] - highest, 0.0
        for other in range(alternatives):
            weights[other] = np.exp(weights[other] - highest)
            total += weights[other]
        log_likelihood[here] += chosen - np.log(total)
        mean[:] = 0
        for other in range(alternatives):
            if other and weights[other] == 0:
                continue
            for a in range(columns):
                if classes[a] == 0:
                    term[a], size[a] = starts[a], np.float64(own[other, a]) - own[0, a]
                else:
                    term[a], size[a] = starts[a] + max(int(own[other, a]), 0), own[other, a] >= 0
                weighted = weights[other] / total * size[a]
                mean[term[a]] += weighted
                if other == 0:
                    score[here, term[a]] += size[a]
                for b in range(a + 1):
                    information[here, term[a], term[b]] += weighted * size[b]
        for a in range(len(mean)):
            if mean[a] != 0:
                score[here, a] -= mean[a]
                for b in range(a + 1):
                    information[here, a, b] -= mean[a] * mean[b]
    for here in range(len(information)):
        for a in range(len(mean)):
            for b in range(a):
                information[here, b, a] = information[here, a, b]


class Estimates(NamedTuple):
    """Some values with their 95% intervals, and the two-sided p of each against zero."""

    estimate: Floats
    low: Floats
    high: Floats
    p: Floats


class Clusters(NamedTuple):
    """What each of some independent parts of the data adds to the estimating equation, and to its slope."""

    score: Floats  # (parts, terms)
    information: Floats  # (parts, terms, terms)

    def along(self, influence: Floats) -> tuple[Floats, Floats]:
        """Return each part's pull on some estimates, and the variance of that pull if the model is true."""
        return self.score @ influence.T, np.maximum(
            ((influence @ self.information) * influence).sum(axis=2), _TINY
        )


def _sandwich(scores: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Return the variance of a sum over parts, and its degrees of freedom. One part alone tells nothing.

    A part that weighs much pulls the estimate towards itself, which is allowed for (Bell and McCaffrey 2002).
    """
    share = expected / expected.sum(axis=0)
    variance = (scores**2 / np.maximum(1 - share, 1e-6)).sum(axis=0) * (len(scores) > 1)
    return variance + _TINY, np.maximum(1 / (share**2).sum(axis=0) - 1, 1)


@dataclass(frozen=True)
class ChoiceFit:
    """The coefficients of the population. Those of terms that never differ between alternatives are 0."""

    coefficients: Floats
    covariance: Floats  # if the model is true
    varies: Flags
    spread: Floats  # the standard deviation of each coefficient between groups
    log_likelihood: float
    group: Integers  # of each choice
    by_group: Clusters
    by_place: Clusters
    fewest_places: int
    scale: Floats  # the usual size of each term
    precision: Floats  # of the prior

    def estimates(self, contrasts: Floats | None = None) -> Estimates:
        """Return each coefficient, or each row of `contrasts` times them, with the wider of two intervals.

        One takes only the groups to be independent. The other allows for animals that share a den, a path or a colony,
        and so all meet whatever a layer happens to hold there: to the model's variance it adds any excess of that
        between places. Neighbouring places may err alike, so the excess has the degrees of freedom of the largest.
        """
        contrasts = np.eye(len(self.coefficients)) if contrasts is None else contrasts
        estimate, influence = contrasts @ self.coefficients, contrasts @ self.covariance
        modelled = np.maximum((influence * contrasts).sum(axis=1), _TINY)
        scores, expected = self.by_place.along(influence)
        between, freedom = _sandwich(scores, expected)
        while len(scores) > self.fewest_places:
            scores, expected = (
                np.add.reduceat(each, np.arange(0, len(each), 2)) for each in (scores, expected)
            )
            coarser, fewer = _sandwich(scores, expected)
            freedom = fewer if len(scores) > 2 else np.minimum(freedom, _FREEDOM_OF_HALVES)
            between = np.maximum(between, coarser)
        excess = np.maximum(between - expected.sum(axis=0), 1e-6 * modelled)
        margin, p = np.zeros((2, len(estimate)))
        for variance, degrees in (
            (modelled + excess, freedom * (1 + modelled / excess) ** 2),  # Satterthwaite's
            _sandwich(*self.by_group.along(influence)),
        ):
            margin = np.maximum(margin, stdtrit(degrees, 0.975) * np.sqrt(variance))
            p = np.maximum(p, 2 * stdtr(degrees, -np.abs(estimate) / np.sqrt(variance)))
        return Estimates(estimate, estimate - margin, estimate + margin, p)

    def held_out(self, kept: Flags) -> Floats:
        """Return for each group the coefficients that the others give, in a model of the `kept` terms alone.

        They are one step of Newton's method from the full fit, on the estimating equation of the others.
        """
        score, information = self.by_group
        others = information.sum(axis=0) - information
        pull = score.sum(axis=0) - score + others @ self.coefficients
        at, scale = np.flatnonzero(kept), self.scale[kept]
        matrix = (others + np.diag(self.precision))[:, at[:, None], at] / np.outer(scale, scale)
        coefficients = np.zeros_like(score)
        coefficients[:, at] = np.linalg.solve(matrix, (pull[:, at] / scale)[:, :, None])[:, :, 0] / scale
        return coefficients


def fit_choices(
    choices: Choices,
    group: Integers | None = None,
    place: Integers | None = None,
    *,
    mixed: bool = False,
    fewest_places: int = 4,
    prior_sd: float = PRIOR_SD,
) -> ChoiceFit:
    """Fit one set of coefficients or, if `mixed`, a population of them. `group` and `place` label each choice.

    Places are numbered so that each pair of them, and each pair of pairs, are neighbours. Intervals merge them
    down to the `fewest_places`.

    >>> offered = np.array([[1, 0], [1, 0], [1, 0], [0, 1]], dtype=np.float32)[:, :, None]
    >>> np.exp(fit_choices(Choices(offered, np.array([0])), prior_sd=np.inf).coefficients).round(3)
    array([3.])
    """
    nowhere = np.zeros(len(choices), dtype=np.int64)
    group, place = (nowhere if each is None else _numbered(each) for each in (group, place))
    width, groups, identity = choices.width, int(group.max()) + 1, np.eye(choices.width)
    own = np.zeros((groups, width))
    sums = choices.sums(own, group, group)
    usual = np.sqrt(np.maximum(sums.information.sum(axis=0).diagonal(), 0) / len(choices))
    is_class = np.repeat(choices.classes > 0, np.diff(choices.starts))
    varies = usual > np.where(is_class, 1e-6, 0)
    scale = np.where(varies & ~is_class, usual, 1.0)
    prior = np.diag(np.where(varies, prior_sd**-2.0, 1.0))

    # From here on coefficients are scaled, so that all matrices are well conditioned.
    mean, variance, square = np.zeros(width), np.zeros(width), np.outer(scale, scale)
    for iteration in range(_MOST_ITERATIONS):
        information = sums.information / square
        pull = sums.score / scale + (information @ own[:, :, None])[:, :, 0]
        for _ in range(3 if mixed and iteration else 0):
            variance = _better_variance(information, pull, variance, prior) * varies
        weights, residuals, mean, covariance = _pooled(information, pull, variance, prior)
        move = mean + variance * residuals - own
        if (np.abs(move) <= _SETTLED * np.sqrt(covariance.diagonal() + variance)).all() and iteration:
            own += move
            break
        own += move / np.maximum(np.abs(move).max(axis=1, keepdims=True) / _LONGEST_MOVE, 1)
        before, sums = sums, choices.sums(own / scale, group, group)
        for _ in range(0 if variance.any() else 20):
            if sums.log_likelihood.sum() > before.log_likelihood.sum() - 1:
                break
            own -= (move := move / np.maximum(np.abs(move).max() / _LONGEST_MOVE, 1) / 2)
            sums = choices.sums(own / scale, group, group)

    places = int(place.max()) + 1
    cells, cell = np.unique(group * places + place, return_inverse=True)
    final = choices.sums(own / scale, group, cell)
    passed = np.linalg.inv(identity + information * variance)[cells // places] * np.outer(scale, 1 / scale)
    by_place = Clusters(np.zeros((places, width)), np.zeros((places, width, width)))
    np.add.at(by_place.score, cells % places, (passed @ final.score[:, :, None])[:, :, 0])
    np.add.at(by_place.information, cells % places, passed @ final.information @ passed.transpose(0, 2, 1))
    return ChoiceFit(
        mean / scale,
        covariance / square,
        varies,
        np.sqrt(variance) / scale,
        float(final.log_likelihood.sum()),
        group,
        Clusters(residuals * scale, weights * square),
        by_place,
        fewest_places,
        scale,
        prior.diagonal() * scale**2,
    )


def _pooled(information: Floats, pull: Floats, variance: Floats, prior: Floats) -> tuple[Floats, ...]:
    """Return each group's weight and weighted residual, and the generalised least squares mean and its covariance."""
    passed = np.linalg.inv(np.eye(len(variance)) + information * variance)
    weights, pull = passed @ information, (passed @ pull[:, :, None])[:, :, 0]
    covariance = np.linalg.inv(weights.sum(axis=0) + prior)
    mean = covariance @ pull.sum(axis=0)
    return weights, pull - weights @ mean, mean, covariance


def _better_variance(information: Floats, pull: Floats, variance: Floats, prior: Floats) -> Floats:
    """Take a damped step of Fisher scoring on the restricted likelihood of the variances between groups."""
    weights, residuals, _, covariance = _pooled(information, pull, variance, prior)
    expected = np.diagonal(weights - weights @ covariance @ weights, axis1=1, axis2=2)
    slope = (residuals**2 - expected).sum(axis=0)
    curvature = (np.diagonal(weights, axis1=1, axis2=2) * expected).sum(axis=0) + 1e-12
    return np.clip(variance + 0.7 * slope / curvature, 0, PRIOR_SD**2)


def _numbered(labels: Integers) -> Integers:
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)
