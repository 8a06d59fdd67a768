"""Steps and turns whose distribution depends on how long they took.

Over r usual intervals a state's steps are r^g times as long: g is 0 for jitter at rest, 1/2 for diffusion and 1
for straight travel. Its turns are r^g times less concentrated, with a g of their own.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from geoengine.arrays import Floats, Integers
from geoengine.hmm.circular import Circular
from geoengine.hmm.durations import DURATIONS, USUAL, Spacing, bins_of
from geoengine.hmm.parts import Emission, Family, Quantity
from geoengine.hmm.positive import Positive

_LOG_DURATIONS = np.log(DURATIONS)
_NUDGE = 1e-3
_STRIDES = np.array([1, 0.5, 0.2, 0.03, 0])[:, None, None]
_LONGEST_STRIDE = 2.0
_HELD_EXPONENT = (
    10.0  # what a pooled exponent counts for in one track's fit, for each observation of the prior
)


@dataclass(frozen=True, eq=False)
class Timed(Emission):
    """The parameters are those of a family at the usual interval, and then the log odds of g.

    The statistics are the family's, for each bin of duration: (states, bins, features).
    """

    kind: Family
    prior: Floats
    exponent_prior: Floats  # the powers of g and 1 - g, which keep g near 1/2 while few steps are irregular

    @classmethod
    def of(cls, family: Any, exponents: Any = 0.5) -> "Timed":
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

    def updated(self, statistics: Floats) -> "Timed":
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

    def as_prior(self, statistics: Floats, weight: Floats) -> "Timed":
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
        found = objective(self.parameters + _NUDGE * nudges[:, None]).T
        gains = found[:, 1:] - found[:, :1]
        up, down, both = gains[:, :size], gains[:, size : 2 * size], gains[:, 2 * size :]
        hessian = (up + down)[:, :, None] * np.eye(size)
        hessian[:, rows, columns] = hessian[:, columns, rows] = both - up[:, rows] - up[:, columns]
        return (up - down) / (2 * _NUDGE), hessian / _NUDGE**2


@cache
def _stencil(size: int) -> tuple[Floats, Integers, Integers]:
    rows, columns = np.array(list(combinations(range(size), 2))).T
    each = np.eye(size)
    return np.vstack([np.zeros(size), each, -each, each[rows] + each[columns]]), rows, columns


def by_bin(statistics: Floats) -> Floats:
    """Return (states, features) statistics of usual steps in the shape of those by bin."""
    table = np.zeros((len(statistics), len(DURATIONS), statistics.shape[1]))
    table[:, USUAL] = statistics
    return table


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
