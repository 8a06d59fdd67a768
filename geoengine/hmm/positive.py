"""Gamma and log-normal emissions, for step lengths and other values that cannot be negative.

Where the data hold exact zeros, each state also has a mass at zero, as its third parameter.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import digamma, expit, gammainc, gammaln, log_expit, logit, ndtr, zeta

from geoengine.arrays import Floats, Integers
from geoengine.errors import InputError
from geoengine.hmm.matrices import LOG_TWO_PI
from geoengine.hmm.parts import FAINT, Family, Quantity

_NEARLY_ZERO = 1e-3  # of the lowest mean; stands in for a zero where the model was fitted without any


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
    """The features are: observed, above zero, log x, and one more that depends on the family."""

    unit: float = field(default=0.0, kw_only=True)  # to which the fitted values were rounded

    @classmethod
    def blank(cls, column: int, values: Floats) -> "Positive":
        """Return one state at the low end of these values, where a prior does the least harm."""
        mean = np.quantile(np.abs(values[np.abs(values) > 0]), [0.1])  # negative values are refused later
        part = cls.of(column, mean, mean, np.array([0.5]) if (values == 0).any() else None)
        made_up = part.features(np.tile(mean * np.array([[0.2], [1.0], [1.8]]), column + 1)).mean(axis=1)
        made_up[0] = 2 if part.has_zeros else 1
        return cls(part.parameters, part.columns, prior=FAINT * made_up)

    def for_steps(self, steps: Floats) -> "Positive":
        """Return the part with the rounding of these steps. The least of any other values need be no unit."""
        return replace(self, unit=_rounding_unit(steps))

    @classmethod
    def of(cls, column: int, mean: Floats, sd: Floats, zero_mass: Floats | None = None) -> "Positive":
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

    def over(self, log_factors: Floats) -> "Positive":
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
