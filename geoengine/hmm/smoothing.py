"""Penalised splines, the observed information, and how smooth each spline is and how much owners differ.

Both are standard deviations of coefficients. They maximise the restricted likelihood, by the fixed-point update of
Wood & Fasiolo (2017) that Koslik (2024) brought to hidden Markov models.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm.em import Data, Fit, Hmm, Tick, run_em
from geoengine.hmm.logit import Information, Logit

NUDGE = 1e-4
_KNOTS, _CYCLIC_KNOTS = 10, 17  # with 10, a day of two peaks depends on where the knots fall
_LEAST_SD, _GREATEST_SD = 1e-3, 10.0
_FARTHEST_MOVE = 8.0  # the factor by which a standard deviation may change on one reading of the curvature
_MOST_ROUNDS, _UPDATES = 8, 30
_SETTLED = 0.1  # degrees of freedom


@dataclass(frozen=True)
class Spline:
    """The bends of a cubic spline: what it adds to a straight line or, with a period, to a cosine and a sine.

    They are scaled so that the integral of the squared second derivative is the sum of the squared coefficients,
    times a constant. The gentlest comes first.

    >>> day = Spline.of(np.arange(24.0), period=24)
    >>> np.allclose(day.table(np.array([1.0])), day.table(np.array([25.0]))), day.width
    (True, 13)
    """

    knots: tuple[float, ...]
    heights: tuple[tuple[float, ...], ...]  # (knots, bends)
    period: float | None = None

    @classmethod
    def of(
        cls, values: Floats, period: float | None = None, knots: int | None = None, start: float = 0.0
    ) -> Spline:
        """Return the spline for some values, with knots at their quantiles or through the period from `start`."""
        from scipy.linalg import eigh

        knots = knots or (_CYCLIC_KNOTS if period else _KNOTS)
        if period:
            places = start + np.linspace(0, period, knots)
            each = np.eye(knots - 1)[np.arange(knots) % (knots - 1)]
        else:
            distinct = np.unique(values[~np.isnan(values)])
            places = np.quantile(distinct, np.linspace(0, 1, min(knots, len(distinct))))
            each = np.eye(len(places))
        bend, width = _cubic(places, each, period)(places, 2), np.diff(places)[:, None]
        middle, rise = (bend[1:] + bend[:-1]) / 2, np.diff(bend, axis=0)
        penalty = (width * middle).T @ middle + (width * rise).T @ rise / 12
        roughness, shapes = eigh(penalty)
        plain = 3 if period else 2
        heights = each @ shapes[:, plain:] / np.sqrt(roughness[plain:])
        heights /= np.sqrt((heights**2).sum() / len(places)) or 1
        return cls(tuple(places.tolist()), tuple(map(tuple, heights.tolist())), period)

    @classmethod
    def from_json(cls, stored: Any) -> Spline:
        """Return what `asdict` described, or raise `ValueError`."""
        knots, heights = (np.array(stored[key], dtype=float) for key in ("knots", "heights"))
        period = stored["period"] and float(stored["period"])
        _cubic(knots, heights, period)
        return cls(tuple(knots.tolist()), tuple(map(tuple, heights.tolist())), period)

    @property
    def width(self) -> int:
        return len(self.heights[0])

    def table(self, values: Floats) -> Floats:
        """Return (values, bends). Beyond its knots a spline bends no further."""
        within = values if self.period else np.clip(values, self.knots[0], self.knots[-1])
        return np.asarray(self._curve(within))

    @cached_property
    def _curve(self) -> Any:
        return _cubic(np.array(self.knots), np.array(self.heights), self.period)


def _cubic(knots: Floats, heights: Floats, period: float | None) -> Any:
    from scipy.interpolate import CubicSpline  # slow to import, and few runs need it

    return CubicSpline(knots, heights, bc_type="periodic" if period else "natural")


def nudged(hmm: Hmm) -> list[Hmm]:
    """Return the model with each of its free parameters a little higher."""
    found = []
    for place in np.flatnonzero(hmm.free()):
        parameters = hmm.parameters.copy()
        parameters.flat[place] += NUDGE
        found.append(hmm.at(parameters))
    return found


def for_gradients(hmm: Hmm) -> Hmm:
    """Return the model, less the work that only an update needs."""
    logit = hmm.transitions
    return (
        replace(hmm, transitions=replace(logit, with_information=False)) if isinstance(logit, Logit) else hmm
    )


def coefficient_places(hmm: Any) -> tuple[Integers, Integers]:
    """Return where a logit's (moves, terms) lie among the free parameters, and its (owners, moves) among all."""
    logit, moves = hmm.transitions, ~np.eye(hmm.n_states, dtype=bool)
    if not isinstance(logit, Logit):
        return np.empty((0, 1), dtype=int), np.empty((0, 0), dtype=int)
    places = np.arange(hmm.parameters.size).reshape(hmm.parameters.shape)[:, 1 : logit.parameters.shape[1]]
    shared, own = np.split(places.reshape(logit.coefficients.shape)[moves], [1 + logit.n_covariates], axis=1)
    return (np.cumsum(hmm.free()) - 1)[shared], own.T


def observed_information(hmm: Hmm, data: Data, report: Callable[[float], None]) -> Information:
    """Return minus the Hessian of the log posterior, from differences of the gradient.

    Each free parameter costs one iteration. Owners cost none: an intercept moves each as its own would.
    """
    hmm = for_gradients(hmm)
    gradient, (shared, own) = hmm.score(data.expect(hmm), 1.0), coefficient_places(hmm)
    others = nudged(hmm)
    changes = np.empty((len(others), gradient.size))
    for index, other in enumerate(others):
        report(index / len(others))
        changes[index] = (gradient - other.score(data.expect(other), 1.0)).ravel() / NUDGE
    among_free, cross = changes[:, hmm.free().ravel()], changes.T[own]
    among_own = cross[:, :, shared[:, 0]]
    values, vectors = np.linalg.eigh((among_own + among_own.transpose(0, 2, 1)) / 2)
    # Few moves may leave an owner's likelihood flat, or curving upwards, where the prior must decide.
    among_own = (vectors * np.maximum(values, 0)[:, None]) @ vectors.transpose(0, 2, 1)
    return Information((among_free + among_free.T) / 2, cross, among_own + _precisions(hmm.transitions)[1])


def _precisions(logit: Any) -> tuple[Floats, Floats]:
    """Return the prior precision of (moves, terms), and that of the owners as (owners, moves, moves)."""
    if not isinstance(logit, Logit):
        return np.empty((0, 1)), np.empty((0, 0, 0))
    by_move = logit.precision[~np.eye(len(logit.parameters), dtype=bool)]
    shared, own = np.split(by_move, [1 + logit.n_covariates], axis=1)
    return shared, own.T[:, :, None] * np.eye(len(own))


def fit_penalised(fit: Fit, data: Data, tolerance: float, tick: Tick) -> Fit:
    """Estimate the standard deviations of a fit's smooths and owners, and refit under them, until they settle."""
    iterations = fit.iterations
    for _ in range(_MOST_ROUNDS):
        logit, change = _restricted(fit.hmm, observed_information(fit.hmm, data, lambda done: tick()))
        fit = run_em(replace(fit.hmm, transitions=logit), data.expect, tolerance, tick=tick)
        iterations += fit.iterations
        if change < _SETTLED or fit.status == "failed":
            break
    return fit._replace(iterations=iterations)


def _restricted(hmm: Hmm, information: Information) -> tuple[Logit, float]:
    """Return the logit with better standard deviations, and the most that any degrees of freedom changed.

    The log-likelihood is taken as quadratic about the fit, so that no update needs the data.
    """
    start: Any = hmm.transitions
    moves, (places, _) = ~np.eye(hmm.n_states, dtype=bool), coefficient_places(hmm)
    (prior, own_prior), fitted = _precisions(start), start.coefficients[moves]
    logit, history = start, []
    for _ in range(_UPDATES):
        precision, own_precision = _precisions(logit)
        own = information.own - own_prior + own_precision
        give, left = information._replace(own=own).eliminated()
        left[places, places] -= prior
        covariance = _positive_inverse(left, places, precision)
        pulls = (start.precision - logit.precision)[moves] * fitted
        pull, own_pull = np.zeros(len(left)), pulls[:, prior.shape[1] :].T
        pull[places] = pulls[:, : prior.shape[1]]
        step, own_covariance = covariance @ (pull - np.tensordot(own_pull, give, 2)), np.linalg.inv(own)
        own_step = np.einsum("amn,an->am", own_covariance, own_pull) - give @ step
        coefficients = fitted + np.hstack([step[places], own_step.T])
        own_variance = np.einsum("amm->am", own_covariance) + ((give @ covariance) * give).sum(axis=2)
        learnt = 1 - logit.precision[moves] * np.hstack([np.diag(covariance)[places], own_variance.T])

        degrees, sds = np.zeros(start.sds.shape), logit.sds.copy()
        degrees[moves], squares = (
            np.column_stack([each[:, terms].sum(axis=1) for terms in logit.penalised])
            for each in (learnt, coefficients**2)
        )
        sds[moves] = np.where(degrees[moves] > 0, np.sqrt(squares / degrees[moves].clip(1e-12)), sds[moves])
        sds = sds.clip(start.sds / _FARTHEST_MOVE, start.sds * _FARTHEST_MOVE).clip(_LEAST_SD, _GREATEST_SD)
        logit = replace(logit, sds=sds, degrees=degrees.clip(0))
        history.append(degrees.clip(0))
    return logit, float(np.abs(history[-1] - history[0]).max())


def _positive_inverse(likelihood: Floats, places: Integers, precision: Floats) -> Floats:
    """Return the covariance under a prior, counting as flat any direction in which the likelihood curves upwards."""
    scale = np.sqrt(np.maximum(np.abs(np.diag(likelihood)), 1.0))
    values, vectors = np.linalg.eigh(likelihood / np.outer(scale, scale))
    posterior = (vectors * np.maximum(values, 1e-9)) @ vectors.T * np.outer(scale, scale)
    posterior[places, places] += precision
    return np.linalg.inv(posterior)
