"""Von Mises and wrapped Cauchy emissions, for turns and other angles in radians.

A state's parameters are a vector that points to its mean and lengthens with its concentration, so nothing
breaks where the mean passes from pi to -pi.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import i0e, i1e

from geoengine.arrays import Floats, Integers
from geoengine.hmm.matrices import LOG_TWO_PI
from geoengine.hmm.parts import FAINT, Family, Quantity, Range

# Angles count as blurred by about a tenth of a milliradian. Without that, a wrapped Cauchy state would gain
# without limit by closing in on one repeated value.
_BLUR = 1 - 1e-8
_ON_THE_CUT = 1e-5  # radians; projecting rounded positions leaves a reversal about this inexact


def wrapped(angles: Floats) -> Floats:
    """Return angles from -pi to pi."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


@dataclass(frozen=True, eq=False)
class Circular(Family):
    """The features are: observed, cosine and sine."""

    concentration_range: ClassVar[Range]

    @classmethod
    def blank(cls, column: int, values: Floats) -> "Circular":
        """Return one state with no preferred direction."""
        return cls(np.zeros((1, 2)), (column,), prior=np.array([FAINT, 0, 0]))

    @classmethod
    def of(cls, column: int, mean: Floats, concentration: Floats) -> "Circular":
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

    def over(self, log_factors: Floats) -> "Circular":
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

    def add_terms(self, weights: Floats, features: Floats, out: Floats, by: Any) -> None:
        by.add_weighted(weights[..., :1], features[:1], out)
        out -= np.log(self._denominator(weights, features, by))

    def sum_features(self, weights: Floats, features: Floats, probabilities: Floats, by: Any) -> Any:
        pulls = by.sum_products(
            _BLUR * probabilities / self._denominator(weights, features, by), features[1:]
        )
        return np.concatenate([by.sum_products(probabilities, features[:1]), pulls], axis=-1)

    def has_collapsed(self, statistics: Floats) -> bool:
        return bool((np.tanh(self.length) > 1 - 30 * (1 - _BLUR)).any())

    def _denominator(self, weights: Floats, features: Floats, by: Any) -> Floats:
        denominator = np.ones((len(weights), features.shape[1]))
        by.add_weighted(-_BLUR * weights[..., 1:], features[1:], denominator)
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
