"""Emission families for steps and turns: gamma, log-normal, von Mises and wrapped Cauchy, over any duration."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from scipy.special import digamma, expit, gammainc, gammaln, i0e, i1e, log_expit, logit, ndtr, zeta

from geoengine.arrays import Floats, Integers
from geoengine.errors import InputError
from geoengine.hmm.em import FAINT, Emission, Family, Quantity, Range
from geoengine.hmm.gaussian import LOG_TWO_PI, Gaussian
from geoengine.hmm.inference import Spacing, add_weighted, sum_products
from geoengine.hmm.series import DURATIONS, bins_of, by_bin

_NEARLY_ZERO = 1e-3  # of the lowest mean; stands in for a zero where the model was fitted without any
# Angles count as blurred by about a tenth of a milliradian. Without that, a wrapped Cauchy state would gain
# without limit by closing in on one repeated value.
_BLUR = 1 - 1e-8
_ON_THE_CUT = 1e-5  # radians; projecting rounded positions leaves a reversal about this inexact
_LOG_DURATIONS = np.log(DURATIONS)
_STENCIL_STEP = 1e-3
_STRIDES = np.array([1, 0.5, 0.2, 0.03, 0])[:, None, None]
_LONGEST_STRIDE = 2.0
_HELD_EXPONENT = 10.0  # the weight of a pooled exponent in one track, per observation of the prior


def _rounding_unit(values: Floats) -> float:
    """Return the least value above zero if the values come in such units, as steps between rounded positions do."""
    above = values[values > 0]
    if not len(above) or not (values == 0).any():
        return 0.0
    least = float(np.quantile(above, 0.005, method="lower"))  # a few interpolated fixes lie between units
    repeats = np.count_nonzero(np.abs(above / least - 1) < 0.002)  # projection leaves them a little unequal
    return least if repeats >= max(10, 0.005 * len(above)) else 0.0


@dataclass(frozen=True, eq=False)
class Positive(Family):
    """Step lengths and other values that cannot be negative. Where some are zero, a third parameter is that mass.

    The features are: observed, above zero, log x, and one more that depends on the family.
    """

    unit: float = field(default=0.0, kw_only=True)  # to which the fitted values were rounded

    @classmethod
    def vague(cls, column: int, values: Floats) -> Positive:
        """Return one state at the low end of these values, where a prior does the least harm."""
        mean = np.quantile(np.abs(values[np.abs(values) > 0]), [0.1])  # negative values are refused later
        part = cls.of(column, mean, mean, np.array([0.5]) if (values == 0).any() else None)
        made_up = part.features(np.tile(mean * np.array([[0.2], [1.0], [1.8]]), column + 1)).mean(axis=1)
        made_up[0] = 2 if part.has_zeros else 1
        return cls(part.parameters, part.columns, prior=FAINT * made_up)

    def for_steps(self, steps: Floats) -> Positive:
        """Return the part with the rounding of these steps. The least of any other values need be no unit."""
        return replace(self, unit=_rounding_unit(steps))

    @classmethod
    def of(cls, column: int, mean: Floats, sd: Floats, zero_mass: Floats | None = None) -> Positive:
        """Return the part with this mean and standard deviation of the values above zero."""
        zeros = [] if zero_mass is None else [logit(np.clip(zero_mass, 1e-30, 1 - 1e-15))]
        return cls(np.column_stack([*cls._from_moments(mean, sd), *zeros]), (column,))

    @property
    def has_zeros(self) -> bool:
        return self.parameters.shape[1] == 3

    @property
    def zero_mass(self) -> Floats:
        return expit(self.parameters[:, 2]) if self.has_zeros else np.zeros(len(self.parameters))

    @property
    def means(self) -> Floats:
        return ((1 - self.zero_mass) * self._moments()[0])[:, None]

    @property
    def sds(self) -> Floats:
        mean, sd = self._moments()
        return (np.sqrt(1 - self.zero_mass) * np.hypot(sd, np.sqrt(self.zero_mass) * mean))[:, None]

    def quantities(self) -> list[Quantity]:
        (column,), (mean, sd) = self.columns, self._moments()
        zeros = [Quantity("zero_mass", column, "probability", self.zero_mass)] * self.has_zeros
        return [Quantity("mean", column, "positive", mean), Quantity("sd", column, "positive", sd), *zeros]

    def has_collapsed(self, statistics: Floats) -> bool:
        # One unit east and one north differ a little, so a state can close in on them at a finite likelihood.
        narrower_than_rounding = self._moments()[1] < self.unit / np.sqrt(12)
        return bool(narrower_than_rounding.any()) or super().has_collapsed(statistics)

    def over(self, log_factors: Floats) -> Positive:
        parameters = self.parameters.copy()
        parameters[:, 0] += log_factors
        return self.at(parameters)

    def coordinates(self, values: Floats) -> Floats:
        return np.log(super().coordinates(values) + 0.1 * self._moments()[0].min())

    def features(self, values: Floats, spans: Floats | None = None) -> Floats:
        x = self._checked(values[:, self.columns[0]])
        above = x > 0
        safe = np.where(above, x, 1.0)
        log = np.log(safe)
        return np.array([~np.isnan(x), above, log, above * self._last_feature(safe, log)])

    @cached_property
    def weights(self) -> Floats:
        weights = np.zeros((len(self.parameters), 4))
        weights[:, 1], weights[:, 2], weights[:, 3] = self._weights_above_zero()
        if self.has_zeros:
            weights[:, 0] = log_expit(self.parameters[:, 2])
            weights[:, 1] -= self.parameters[:, 2]
        return weights

    def solve(self, statistics: Floats) -> Floats:
        count, above, log, last = statistics.T
        parameters = np.empty(self.parameters.shape)
        parameters[:, 0], parameters[:, 1] = self._solve_above_zero(log / above, last / above)
        if self.has_zeros:
            parameters[:, 2] = np.log(np.maximum(count - above, 1e-12 * count) / above)
        return parameters

    def cdf(self, values: Floats, column: int, random: np.random.Generator) -> Floats:
        x, zero_mass = self._checked(values), self.zero_mass[:, None]
        above = zero_mass + (1 - zero_mass) * self._cdf_above_zero(np.where(x > 0, x, 1.0))
        return np.where(x > 0, above, zero_mass * random.random(len(x)))

    def draw(self, states: Integers, random: np.random.Generator) -> Floats:
        above = random.random(len(states)) >= self.zero_mass[states]
        first, second = self.parameters[states, :2].T
        return (above * self._draw_above_zero(first, second, random))[:, None]

    def _checked(self, x: Floats) -> Floats:
        if (x < 0).any():
            raise InputError(
                f"Column {self.columns[0]} goes down to {np.nanmin(x):g}, but a {self.name} cannot be negative."
            )
        if self.has_zeros or not (x == 0).any():
            return x
        return np.where(x == 0, _NEARLY_ZERO * self._moments()[0].min(), x)

    @staticmethod
    @abstractmethod
    def _from_moments(mean: Floats, sd: Floats) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _moments(self) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _last_feature(self, x: Floats, log: Floats) -> Floats: ...

    @abstractmethod
    def _weights_above_zero(self) -> tuple[Floats, Floats, Floats]: ...

    @abstractmethod
    def _solve_above_zero(self, mean_log: Floats, mean_last: Floats) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _cdf_above_zero(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _draw_above_zero(self, first: Floats, second: Floats, random: np.random.Generator) -> Any: ...


class Gamma(Positive):
    """The parameters are the logs of the mean and the shape."""

    name = "gamma"

    @staticmethod
    def _from_moments(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        return np.log(mean), 2 * np.log(mean / sd)

    def _moments(self) -> tuple[Floats, Floats]:
        log_mean, log_shape = self.parameters[:, :2].T
        return np.exp(log_mean), np.exp(log_mean - log_shape / 2)

    def _last_feature(self, x: Floats, log: Floats) -> Floats:
        return x

    def _weights_above_zero(self) -> tuple[Floats, Floats, Floats]:
        shape, log_rate = np.exp(self.parameters[:, 1]), self.parameters[:, 1] - self.parameters[:, 0]
        return shape * log_rate - gammaln(shape), shape - 1, -np.exp(log_rate)

    def _solve_above_zero(self, mean_log: Floats, mean_last: Floats) -> tuple[Floats, Floats]:
        """Solve ln(shape) - digamma(shape) = gap, by Newton steps in 1 / shape from a close approximation."""
        log_mean = np.log(mean_last)
        gap = np.maximum(log_mean - mean_log, 1e-9)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(3):
            shape /= 1 + (np.log(shape) - digamma(shape) - gap) / (1 - shape * zeta(2, shape))
        return log_mean, np.log(shape)

    def _cdf_above_zero(self, x: Floats) -> Floats:
        mean, shape = np.exp(self.parameters[:, :2].T[:, :, None])
        return gammainc(shape, x * (shape / mean))

    def _draw_above_zero(self, first: Floats, second: Floats, random: np.random.Generator) -> Any:
        return random.gamma(np.exp(second), np.exp(first - second))


class LogNormal(Positive):
    """The parameters are the mean of log x, and the log of its standard deviation."""

    name = "log-normal"

    @staticmethod
    def _from_moments(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        variance = np.log1p((sd / mean) ** 2)
        return np.log(mean) - variance / 2, np.log(variance) / 2

    def _moments(self) -> tuple[Floats, Floats]:
        variance = np.exp(2 * self.parameters[:, 1])
        mean = np.exp(self.parameters[:, 0] + variance / 2)
        return mean, mean * np.sqrt(np.expm1(variance))

    def _last_feature(self, x: Floats, log: Floats) -> Floats:
        return log**2

    def _weights_above_zero(self) -> tuple[Floats, Floats, Floats]:
        location, log_scale = self.parameters[:, :2].T
        precision = np.exp(-2 * log_scale)
        return (
            -log_scale - (LOG_TWO_PI + precision * location**2) / 2,
            precision * location - 1,
            -precision / 2,
        )

    def _solve_above_zero(self, mean_log: Floats, mean_last: Floats) -> tuple[Floats, Floats]:
        return mean_log, np.log(np.maximum(mean_last - mean_log**2, 1e-9)) / 2

    def _cdf_above_zero(self, x: Floats) -> Floats:
        return ndtr((np.log(x) - self.parameters[:, :1]) / np.exp(self.parameters[:, 1:2]))

    def _draw_above_zero(self, first: Floats, second: Floats, random: np.random.Generator) -> Any:
        return random.lognormal(first, np.exp(second))


def wrapped(angles: Floats) -> Floats:
    """Return angles from -pi to pi."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


@dataclass(frozen=True, eq=False)
class Circular(Family):
    """Turns and other angles in radians. The features are: observed, cosine and sine.

    A state's parameters are a vector that points to its mean and lengthens with its concentration, so nothing
    breaks where the mean passes from pi to -pi.
    """

    concentration_range: ClassVar[Range]

    @classmethod
    def vague(cls, column: int, values: Floats) -> Circular:
        """Return one state with no preferred direction."""
        return cls(np.zeros((1, 2)), (column,), prior=np.array([FAINT, 0, 0]))

    @classmethod
    def of(cls, column: int, mean: Floats, concentration: Floats) -> Circular:
        return cls(
            cls._length_of(concentration)[:, None] * np.column_stack([np.cos(mean), np.sin(mean)]), (column,)
        )

    @cached_property
    def length(self) -> Floats:
        return np.maximum(np.hypot(*self.parameters.T), 1e-150)

    @property
    def means(self) -> Floats:
        return np.arctan2(self.parameters[:, 1:], self.parameters[:, :1])

    @property
    def sds(self) -> Floats:
        return np.sqrt(-2 * np.log(self._resultant()))[:, None]

    def quantities(self) -> list[Quantity]:
        return [
            Quantity("mean", self.columns[0], "angle", self.means[:, 0]),
            Quantity("concentration", self.columns[0], self.concentration_range, self.concentration),
        ]

    def over(self, log_factors: Floats) -> Circular:
        """Divide kappa, or its like for a wrapped Cauchy, 2 rho / (1 - rho^2)."""
        length = np.arcsinh(np.sinh(self.length) * np.exp(-log_factors))
        return self.at(self.parameters * (length / self.length)[:, None])

    def coordinates(self, values: Floats) -> Floats:
        angles = super().coordinates(values)
        return np.hstack([np.log(1.001 - np.cos(angles)), np.sin(angles)])

    def features(self, values: Floats, spans: Floats | None = None) -> Floats:
        angles = values[:, self.columns[0]]
        return np.nan_to_num(np.array([~np.isnan(angles), np.cos(angles), np.sin(angles)]), copy=False)

    def cdf(self, values: Floats, column: int, random: np.random.Generator) -> Floats:
        """The circle is cut at pi, as moveHMM cuts it. An exact reversal lies on the cut, and gets NaN."""
        angles = wrapped(values)
        from_mean = np.append(-np.pi, angles) - self.means
        below = self._cdf_about_mean(wrapped(from_mean)) + (from_mean + np.pi) // (2 * np.pi)
        return np.where(np.abs(angles) < np.pi - _ON_THE_CUT, below[:, 1:] - below[:, :1], np.nan)

    def _weights(self, constant: Floats, pull: Floats) -> Floats:
        return np.column_stack([constant - LOG_TWO_PI, self.parameters * (pull / self.length)[:, None]])

    def solve(self, statistics: Floats) -> Floats:
        total = np.maximum(np.hypot(statistics[:, 1], statistics[:, 2]), 1e-150)
        return statistics[:, 1:] * (self._solve_length(total / statistics[:, 0]) / total)[:, None]

    @property
    @abstractmethod
    def concentration(self) -> Floats: ...

    @staticmethod
    @abstractmethod
    def _length_of(concentration: Floats) -> Floats: ...

    @abstractmethod
    def _resultant(self) -> Floats: ...

    @abstractmethod
    def _solve_length(self, resultant: Floats) -> Floats: ...

    @abstractmethod
    def _cdf_about_mean(self, angles: Floats) -> Floats: ...


class VonMises(Circular):
    """The concentration is kappa, from 0 up."""

    name = "von-mises"
    concentration_range = "positive"

    @property
    def concentration(self) -> Floats:
        return np.sinh(self.length)

    @staticmethod
    def _length_of(concentration: Floats) -> Floats:
        return np.arcsinh(concentration)

    @cached_property
    def weights(self) -> Floats:
        kappa = self.concentration
        return self._weights(-np.log(i0e(kappa)) - kappa, kappa)

    def _resultant(self) -> Floats:
        return i1e(self.concentration) / i0e(self.concentration)

    def _solve_length(self, resultant: Floats) -> Floats:
        """Solve I1(kappa) / I0(kappa) = resultant, by Newton steps from a close approximation."""
        resultant = np.minimum(resultant, 1 - 1e-7)
        kappa = resultant * (2 - resultant**2) / (1 - resultant**2)
        for _ in range(3):
            ratio = i1e(kappa) / i0e(kappa)
            kappa -= (ratio - resultant) / np.maximum(1 - ratio / kappa - ratio**2, 1e-14)
        return np.arcsinh(kappa)

    def _cdf_about_mean(self, angles: Floats) -> Floats:
        rows = []
        for kappa, own in zip(self.concentration, angles, strict=True):
            edges = np.linspace(-1, 1, 4001) * min(np.pi, 10 / math.sqrt(kappa))
            mass = np.cumsum(np.exp(kappa * (np.cos((edges[1:] + edges[:-1]) / 2) - 1)))
            rows.append(np.interp(own, edges, np.append(0, mass / mass[-1]) * (1 - 1e-15)))
        return np.array(rows)

    def draw(self, states: Integers, random: np.random.Generator) -> Floats:
        return random.vonmises(self.means[states], self.concentration[states, None])


class WrappedCauchy(Circular):
    """The concentration is rho, from 0 to 1.

    The density is sqrt(1 - |m|^2) / (2 pi (1 - m . z)) for the unit vector z, with |m| = 2 rho / (1 + rho^2).
    Its log is not linear in z, but has a tangent that is, and which it never falls below. The statistics and
    weights are that tangent's, so each update still raises the likelihood.
    """

    name = "wrapped-cauchy"
    concentration_range = "probability"

    @property
    def concentration(self) -> Floats:
        return np.tanh(self.length / 2)

    @staticmethod
    def _length_of(concentration: Floats) -> Floats:
        return 2 * np.arctanh(concentration)

    @cached_property
    def weights(self) -> Floats:
        return self._weights(-np.log(np.cosh(self.length)), np.tanh(self.length))

    def add_terms(self, weights: Floats, features: Floats, out: Floats, spacing: Spacing | None) -> None:
        add_weighted(weights[..., :1], features[:1], out, spacing)
        out -= np.log(self._denominator(weights, features, spacing))

    def sum_features(
        self, weights: Floats, features: Floats, probabilities: Floats, spacing: Spacing | None
    ) -> Floats:
        pulls = _BLUR * probabilities / self._denominator(weights, features, spacing)
        counts = sum_products(probabilities, features[:1], spacing)
        return np.concatenate([counts, sum_products(pulls, features[1:], spacing)], axis=-1)

    def has_collapsed(self, statistics: Floats) -> bool:
        return bool((np.tanh(self.length) > 1 - 30 * (1 - _BLUR)).any())

    def _denominator(self, weights: Floats, features: Floats, spacing: Spacing | None) -> Floats:
        denominator = np.ones((len(weights), features.shape[1]))
        add_weighted(-_BLUR * weights[..., 1:], features[1:], denominator, spacing)
        return denominator

    def _resultant(self) -> Floats:
        return self.concentration

    def _solve_length(self, resultant: Floats) -> Floats:
        return np.arcsinh(2 * resultant) / 2

    def _cdf_about_mean(self, angles: Floats) -> Floats:
        return 0.5 + np.arctan(np.exp(self.length)[:, None] * np.tan(angles / 2)) / np.pi

    def draw(self, states: Integers, random: np.random.Generator) -> Floats:
        spread = -np.log(self.concentration[states, None])
        return wrapped(self.means[states] + spread * random.standard_cauchy((len(states), 1)))


FAMILIES: dict[str, Any] = {
    family.name: family for family in (Gaussian, Gamma, LogNormal, VonMises, WrappedCauchy)
}


@dataclass(frozen=True, eq=False)
class Timed(Emission):
    """Steps or turns whose distribution depends on how long they took.

    Over r usual intervals a state's steps are r^g times as long: g is 0 for jitter at rest, 1/2 for diffusion and 1
    for straight travel. Its turns are r^g times less concentrated, with a g of their own.

    The parameters are those of a family at the usual interval, and then the log odds of g.

    The statistics are the family's, for each bin of duration: (states, bins, features).
    """

    kind: Family
    prior: Floats
    exponent_prior: Floats  # the powers of g and 1 - g, which keep g near 1/2 while few steps are irregular

    @classmethod
    def of(cls, family: Any, exponents: Any = 0.5) -> Timed:
        odds = logit(np.clip(exponents, 1e-9, 1 - 1e-9)) + np.zeros(len(family.parameters))
        prior = by_bin(family.prior + np.zeros_like(family.weights[:1]))
        return cls(np.column_stack([family.parameters, odds]), family.columns, family, prior, np.ones(2))

    @cached_property
    def family(self) -> Family:
        return self.kind.at(self.parameters[:, :-1])

    @property
    def exponents(self) -> Floats:
        return expit(self.parameters[:, -1])

    def quantities(self) -> list[Quantity]:
        exponents = Quantity("duration_exponent", self.columns[0], "probability", self.exponents)
        return [*self.family.quantities(), exponents]

    def coordinates(self, values: Floats) -> Floats:
        return self.family.coordinates(values)

    def own_durations(self, spans: Floats) -> Floats:
        """Pick from the (2, steps) durations of steps and of turns."""
        return np.asarray(spans[int(isinstance(self.kind, Circular))])

    def features(self, values: Floats, spans: Floats | None = None) -> tuple[Floats, Spacing]:
        durations = np.empty(0) if spans is None else self.own_durations(spans)
        return self.family.features(values), Spacing.of(durations)

    @cached_property
    def weights(self) -> Floats:
        return self._weights(self.parameters, _LOG_DURATIONS)

    def add_log_density(self, features: tuple[Floats, Spacing], out: Floats) -> None:
        self.kind.add_terms(self.weights, features[0], out, features[1])

    def statistics(self, features: tuple[Floats, Spacing], probabilities: Floats) -> Floats:
        return self.kind.sum_features(self.weights, features[0], probabilities, features[1])

    def penalty(self) -> float:
        return -float((self.prior * self.weights).sum() + self._exponent_log_prior(self.parameters).sum())

    def score(self, statistics: Floats, prior_share: float) -> Floats:
        return self._slopes(self._objective(statistics, prior_share))[0]

    def updated(self, statistics: Floats) -> Timed:
        """Take the best of some strides towards Newton's step, and of the estimate that ignores durations."""
        objective = self._objective(statistics, 1.0)
        gradient, hessian = self._slopes(objective)
        curvatures, axes = np.linalg.eigh(hessian)
        along = np.einsum("kpa,kp->ka", axes, gradient) / np.maximum(np.abs(curvatures), 1e-9)
        step = np.einsum("kpa,ka->kp", axes, along.clip(-_LONGEST_STRIDE, _LONGEST_STRIDE))
        plain = self.parameters.copy()
        plain[:, :-1] = self.family.solve((statistics + self.prior).sum(axis=1))
        candidates = np.concatenate([self.parameters + _STRIDES * step, plain[None]])
        best = np.fmax(objective(candidates), -np.inf).argmax(axis=0)
        return self.at(candidates[best, np.arange(len(best))])

    def has_collapsed(self, statistics: Floats) -> bool:
        pooled = statistics.sum(axis=1)
        return bool(self.family.updated(pooled).has_collapsed(pooled))

    def as_prior(self, statistics: Floats, weight: Floats) -> Timed:
        sums = statistics + self.prior
        powers = _HELD_EXPONENT * weight * np.array([self.exponents, 1 - self.exponents])
        return replace(
            self, prior=sums * (weight / sums[:, :, 0].sum(axis=1))[:, None, None], exponent_prior=powers
        )

    def cdf(self, values: Floats, durations: Floats, random: np.random.Generator) -> Floats:
        """Return each state's probability of a lower value over the same duration."""
        bins, below = bins_of(durations), np.empty((len(self.parameters), len(values)))
        for own in np.unique(bins):
            family = self.family.over(self.exponents * _LOG_DURATIONS[own])
            below[:, bins == own] = family.cdf(values[bins == own], self.columns[0], random)
        return below

    def _weights(self, parameters: Floats, log_durations: Floats) -> Floats:
        """Return (..., bins, features) weights for (..., parameters)."""
        rows = np.repeat(parameters.reshape(-1, parameters.shape[-1])[:, :-1], len(log_durations), axis=0)
        family = self.kind.at(rows).over((expit(parameters[..., -1:]) * log_durations).ravel())
        return family.weights.reshape(*parameters.shape[:-1], len(log_durations), -1)

    def _exponent_log_prior(self, parameters: Floats) -> Floats:
        odds = parameters[..., -1]
        return np.asarray(
            self.exponent_prior[0] * log_expit(odds) + self.exponent_prior[1] * log_expit(-odds)
        )

    def _objective(self, statistics: Floats, prior_share: float) -> Any:
        """Return the expected log-likelihood of each state, as a function of (trials, states, parameters)."""
        sums = statistics + prior_share * self.prior
        used = sums[:, :, 0].any(axis=0)
        sums, log_durations = sums[:, used], _LOG_DURATIONS[used]
        return lambda trials: (
            np.einsum("tkbf,kbf->tk", self._weights(trials, log_durations), sums)
            + prior_share * self._exponent_log_prior(trials)
        )

    def _slopes(self, objective: Any) -> tuple[Floats, Floats]:
        """Return each state's gradient and Hessian, from differences."""
        size = self.parameters.shape[1]
        nudges, rows, columns = _stencil(size)
        found = objective(self.parameters + _STENCIL_STEP * nudges[:, None]).T
        gains = found[:, 1:] - found[:, :1]
        up, down, both = gains[:, :size], gains[:, size : 2 * size], gains[:, 2 * size :]
        hessian = (up + down)[:, :, None] * np.eye(size)
        hessian[:, rows, columns] = hessian[:, columns, rows] = both - up[:, rows] - up[:, columns]
        return (up - down) / (2 * _STENCIL_STEP), hessian / _STENCIL_STEP**2


@cache
def _stencil(size: int) -> tuple[Floats, Integers, Integers]:
    rows, columns = np.array(list(combinations(range(size), 2))).T
    each = np.eye(size)
    return np.vstack([np.zeros(size), each, -each, each[rows] + each[columns]]), rows, columns


def with_exponents(emissions: tuple[Emission, ...], step_column: int | None) -> tuple[Emission, ...]:
    """Give the step and the turn, which is the first angle, the exponents that the turns imply, if they have none.

    Two steps with a mean cosine c between them span sqrt(2 + 2c) of one, which is 2^g.
    """
    turn = next((part for part in emissions if isinstance(part.family, Circular)), None)
    cosine = 0.0 if turn is None else (np.cos(turn.family.means) * np.exp(-(turn.family.sds**2) / 2))[:, 0]
    exponents = np.clip(np.log2(np.maximum(2 + 2 * cosine, 1)) / 2, 0.02, 0.98)
    return tuple(
        Timed.of(part, exponents)
        if (isinstance(part, Positive) and part.columns == (step_column,))
        or (isinstance(part, Circular) and part is turn)
        else part
        for part in emissions
    )
