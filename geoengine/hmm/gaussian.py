"""Multivariate Gaussian emissions: point estimates, and variational posteriors.

Inside, values are standardised, and a state's log term is -z' Q z / 2 with z = (1, values). So the terms
are a weighted sum of the products z z', and the expected statistics are the sums of those products.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, ndtr

from geoengine.arrays import Floats, Integers
from geoengine.hmm.em import FAINT, Emission, Family, Quantity
from geoengine.hmm.inference import add_weighted, sum_products

LOG_TWO_PI = math.log(2 * math.pi)
# The priors are on the scale of the data, so that units do not matter.
_MEAN_SD = 3.0  # in standard deviations of all the data
_STATE_SD = 1 / 3  # in typical changes from one independent value to the next


class _Partial(NamedTuple):
    """The steps that lack the same few variables."""

    steps: Integers
    seen: Integers  # positions in z
    unseen: Integers
    z: Floats  # (steps, seen)


class _Features(NamedTuple):
    products: Floats  # (upper _triangle of z z', steps), zero unless every variable was observed
    partial: list[_Partial]


class Matrices(NamedTuple):
    matrix: Floats
    log_determinant: Floats


@dataclass(frozen=True, eq=False)
class Quadratic(Emission):
    """What point estimates and variational posteriors share."""

    centre: Floats
    scale: Floats

    @property
    @abstractmethod
    def form(self) -> Floats:
        """Q, as (states, 1 + variables, 1 + variables)."""

    def features(self, values: Floats, spans: Floats | None = None) -> _Features:
        z = np.ones((1 + len(self.columns), len(values)))
        z[1:] = ((self.coordinates(values) - self.centre) / self.scale).T
        missing = np.isnan(z)
        incomplete = missing.any(axis=0)
        steps = np.flatnonzero(incomplete & ~missing[1:].all(axis=0))
        partial = []
        if len(steps):
            patterns, pattern = np.unique(missing[:, steps], axis=1, return_inverse=True)
            for index, unseen in enumerate(patterns.T):
                alike = steps[pattern.ravel() == index]
                partial.append(
                    _Partial(alike, np.flatnonzero(~unseen), np.flatnonzero(unseen), z[~unseen][:, alike].T)
                )
        z[:, incomplete] = 0
        rows, columns = _triangle(len(z))
        return _Features(np.ascontiguousarray(z[columns] * z[rows]), partial)

    @cached_property
    def _product_weights(self) -> Floats:
        rows, columns = _triangle(1 + len(self.columns))
        weights = np.ascontiguousarray(self.form[:, rows, columns] * np.where(rows == columns, -0.5, -1.0))
        weights[:, 0] -= np.log(self.scale).sum()
        return weights

    def add_log_density(self, features: _Features, out: Floats) -> None:
        add_weighted(self._product_weights, features.products, out)
        for part in features.partial:
            fill, spread = self._completion(part)
            form = fill.transpose(0, 2, 1) @ self.form @ fill
            constant = (
                np.linalg.slogdet(2 * np.pi * spread)[1] / 2 - np.log(self.scale[part.seen[1:] - 1]).sum()
            )
            out[:, part.steps] += constant[:, None] - ((part.z @ form) * part.z).sum(axis=2) / 2

    def statistics(self, features: _Features, probabilities: Floats) -> Floats:
        size = 1 + len(self.columns)
        rows, columns = _triangle(size)
        moments = np.empty((len(probabilities), size, size))
        moments[:, rows, columns] = moments[:, columns, rows] = sum_products(probabilities, features.products)
        for part in features.partial:
            fill, spread = self._completion(part)
            seen = np.einsum("kt,ti,tj->kij", probabilities[:, part.steps], part.z, part.z)
            moments += fill @ seen @ fill.transpose(0, 2, 1)
            moments[:, part.unseen[:, None], part.unseen] += seen[:, :1, :1] * spread
        return moments

    def _completion(self, part: _Partial) -> tuple[Floats, Floats]:
        """Return each state's map from the seen part of z to all of z, and the covariance of the unseen."""
        unseen_rows = self.form[:, part.unseen]
        spread = inverse(unseen_rows[:, :, part.unseen])
        fill = np.zeros((*self.form.shape[:2], len(part.seen)))
        fill[:, part.seen] = np.eye(len(part.seen))
        fill[:, part.unseen] = -spread @ unseen_rows[:, :, part.seen]
        return fill, spread


@dataclass(frozen=True, eq=False)
class Gaussian(Quadratic, Family):
    """A mean and a covariance matrix for each state."""

    name = "gaussian"

    @classmethod
    def of(cls, columns: tuple[int, ...], means: Floats, covariances: Floats) -> Gaussian:
        """Return the part with these (states, d) means and (states, d, d) covariances."""
        sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
        centre, scale = np.average(means, axis=0, weights=sds.min(axis=0) / sds), sds.min(axis=0)
        packed = _pack(covariances / np.outer(scale, scale))
        return cls(np.hstack([(means - centre) / scale, packed]), columns, centre, scale)

    @cached_property
    def _covariance(self) -> Matrices:
        return _unpack(self.parameters[:, len(self.columns) :], len(self.columns))

    @property
    def means(self) -> Floats:
        return self.centre + self.scale * self.parameters[:, : len(self.columns)]

    @property
    def covariances(self) -> Floats:
        return self._covariance.matrix * np.outer(self.scale, self.scale)

    @property
    def sds(self) -> Floats:
        return np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))

    @cached_property
    def form(self) -> Floats:
        means = self.parameters[:, : len(self.columns)]
        return _quadratic_form(means, inverse(self._covariance.matrix), self._covariance.log_determinant)

    @property
    def weights(self) -> Floats:
        return -self.form / 2

    def solve(self, statistics: Floats) -> Floats:
        count = statistics[:, :1, :1]
        means = statistics[:, 1:, :1] / count
        return np.hstack([means[:, :, 0], _pack(_scatter_about(statistics, means) / count)])

    def quantities(self) -> list[Quantity]:
        quantities = []
        for column, means, sds in zip(self.columns, self.means.T, self.sds.T, strict=True):
            quantities += [Quantity("mean", column, "real", means), Quantity("sd", column, "positive", sds)]
        for a, b in combinations(range(len(self.columns)), 2):
            correlation = self.covariances[:, a, b] / (self.sds[:, a] * self.sds[:, b])
            quantities.append(
                Quantity("correlation", self.columns[a], "correlation", correlation, self.columns[b])
            )
        return quantities

    def cdf(self, values: Floats, column: int, random: np.random.Generator) -> Floats:
        own = [self.columns.index(column)]
        return ndtr((values - self.means[:, own]) / self.sds[:, own])

    def draw(self, states: Integers, random: np.random.Generator) -> Floats:
        noise = random.normal(size=(len(states), len(self.columns), 1))
        return self.means[states] + (np.linalg.cholesky(self.covariances)[states] @ noise)[:, :, 0]


class GaussianPrior(NamedTuple):
    """Independent priors on each state's mean (Normal) and precision (Wishart), in standardised units."""

    mean: Floats  # (1 or states, d)
    mean_precision: Floats  # (1 or states, d, d)
    degrees: Floats  # (1 or states,)
    scatter: Floats  # (1 or states, d, d), the inverse of the Wishart's scale matrix


@dataclass(frozen=True, eq=False)
class GaussianPosterior(Quadratic):
    """Normal and Wishart posteriors, as in Roberts et al. (2004), appendix A.2.

    A state's parameters are its expected mean, the log of the Wishart's degrees of freedom beyond d - 1, the
    covariance of the mean, and the inverse of the expected precision.
    """

    prior: GaussianPrior

    @classmethod
    def at_prior(
        cls, columns: tuple[int, ...], centre: Floats, scale: Floats, prior: GaussianPrior
    ) -> GaussianPosterior:
        """Return the posterior before any data."""
        covariance = prior.scatter / prior.degrees[:, None, None]
        parameters = _posterior_row(prior.mean, prior.degrees, inverse(prior.mean_precision), covariance)
        return cls(parameters, columns, centre, scale, prior)

    @classmethod
    def around(cls, pooled: Any, weight: Floats) -> GaussianPosterior:
        """Return the prior that a `Gaussian` gives, if each of its states counts as `weight` observations."""
        covariances = pooled.covariances / np.outer(pooled.scale, pooled.scale)
        degrees = weight + len(pooled.columns) - 1
        means = (pooled.means - pooled.centre) / pooled.scale
        prior = GaussianPrior(
            means, weight[:, None, None] * inverse(covariances), degrees, degrees[:, None, None] * covariances
        )
        return cls.at_prior(pooled.columns, pooled.centre, pooled.scale, prior)

    @cached_property
    def _unpacked(self) -> tuple[Floats, Floats, Matrices, Matrices]:
        d = len(self.columns)
        middle = d + 1 + d * (d + 1) // 2
        return (
            self.parameters[:, :d],
            np.exp(self.parameters[:, d]) + (d - 1),
            _unpack(self.parameters[:, d + 1 : middle], d),
            _unpack(self.parameters[:, middle:], d),
        )

    @cached_property
    def _precision(self) -> tuple[Floats, Floats]:
        """The expected precision, and the expected log of its determinant."""
        means, degrees, _, covariance = self._unpacked
        d = means.shape[1]
        shortfall = digamma(_halves(degrees, d)).sum(axis=1) - d * np.log(degrees / 2)
        return inverse(covariance.matrix), shortfall - covariance.log_determinant

    @cached_property
    def form(self) -> Floats:
        means, _, uncertainty, _ = self._unpacked
        precision, log_determinant = self._precision
        return _quadratic_form(means, precision, _trace(precision, uncertainty.matrix) - log_determinant)

    def updated(self, statistics: Floats) -> GaussianPosterior:
        prior, precision = self.prior, self._precision[0]
        count, total = statistics[:, :1, :1], statistics[:, 1:, :1]
        uncertainty = inverse(prior.mean_precision + count * precision)
        means = uncertainty @ (prior.mean_precision @ prior.mean[:, :, None] + precision @ total)
        degrees = prior.degrees + count[:, 0, 0]
        scatter = prior.scatter + _scatter_about(statistics, means) + count * uncertainty
        return self.at(_posterior_row(means[:, :, 0], degrees, uncertainty, scatter / degrees[:, None, None]))

    def penalty(self) -> float:
        means, degrees, uncertainty, covariance = self._unpacked
        prior, (precision, log_determinant) = self.prior, self._precision
        d = means.shape[1]
        shift = means - prior.mean
        normal = (
            _trace(prior.mean_precision, uncertainty.matrix + shift[:, :, None] * shift[:, None, :])
            - np.linalg.slogdet(prior.mean_precision)[1]
            - uncertainty.log_determinant
            - d
        )
        wishart = (
            (degrees - prior.degrees) * log_determinant
            + _trace(prior.scatter, precision)
            + degrees * (covariance.log_determinant + d * np.log(degrees / 2) - d)
            - prior.degrees * np.linalg.slogdet(prior.scatter / 2)[1]
        )
        gammas = gammaln(_halves(prior.degrees, d)) - gammaln(_halves(degrees, d))
        return float((normal + wishart).sum() / 2 + gammas.sum())

    def estimate(self) -> Gaussian:
        """Return the expected means. Doubt about a mean widens its state, so an unused one stays unused."""
        means, _, uncertainty, covariance = self._unpacked
        parameters = np.hstack([means, _pack(covariance.matrix + uncertainty.matrix)])
        return Gaussian(
            parameters, self.columns, self.centre, self.scale, prior=FAINT * np.eye(1 + means.shape[1])
        )


def _trace(left: Floats, right: Floats) -> Floats:
    """Return the traces of the products of symmetric matrices."""
    return (left * right).sum(axis=(1, 2))


def _halves(degrees: Floats, size: int) -> Floats:
    return (degrees[:, None] - np.arange(size)) / 2


def _posterior_row(means: Floats, degrees: Floats, uncertainty: Floats, covariance: Floats) -> Floats:
    spare = np.log(degrees - (means.shape[1] - 1))
    return np.concatenate([means, spare[:, None], _pack(uncertainty), _pack(covariance)], axis=1)


def vague_gaussian(values: Floats, columns: tuple[int, ...], overlap: int) -> GaussianPosterior:
    d = len(columns)
    centre, spread, change = np.array([_scales(values[:, column], overlap) for column in columns]).T
    scale = np.minimum(spread, 10 * change)
    prior = GaussianPrior(
        mean=np.zeros((1, d)),
        mean_precision=np.diag((scale / (_MEAN_SD * spread)) ** 2)[None],
        degrees=np.full(1, float(d)),
        scatter=np.diag((_STATE_SD * change / scale) ** 2)[None],
    )
    return GaussianPosterior.at_prior(columns, centre, scale, prior)


def _scales(column: Floats, overlap: int) -> tuple[float, float, float]:
    """Return the median, the spread, and the typical change, which outliers do not inflate."""
    column = column[~np.isnan(column)]
    apart = column[::overlap]
    spread = float(column.std())
    changes = np.abs(np.diff(apart))
    changes = changes[changes > 0]
    change = float(np.median(changes)) if len(changes) else spread
    return float(np.median(apart)), spread, max(change, 1e-5 * spread)


@cache
def _triangle(size: int) -> tuple[Integers, ...]:
    return np.triu_indices(size)


def _pack(matrices: Floats) -> Floats:
    """Return positive definite matrices as free numbers: Cholesky factors with the log of their diagonal."""
    if matrices.shape[1] == 1:
        return np.log(matrices[:, 0]) / 2
    rows, columns = _triangle(matrices.shape[1])
    packed: Floats = np.asarray(np.linalg.cholesky(matrices), dtype=float)[:, columns, rows]
    packed[:, rows == columns] = np.log(packed[:, rows == columns])
    return packed


def _unpack(packed: Floats, size: int) -> Matrices:
    if size == 1:
        return Matrices(np.exp(2 * packed[:, :, None]), 2 * packed[:, 0])
    rows, columns = _triangle(size)
    factor = np.zeros((len(packed), size, size))
    factor[:, columns, rows] = packed
    log_diagonal = packed[:, rows == columns]
    factor[:, range(size), range(size)] = np.exp(log_diagonal)
    return Matrices(factor @ factor.transpose(0, 2, 1), 2 * log_diagonal.sum(axis=1))


def inverse(matrices: Floats) -> Floats:
    return 1 / matrices if matrices.shape[1] == 1 else np.asarray(np.linalg.inv(matrices), dtype=float)


def _scatter_about(moments: Floats, means: Floats) -> Floats:
    """Return the sums of squares and products about (states, d, 1) means."""
    cross = (moments[:, 1:, :1] - moments[:, :1, :1] * means / 2) * means.transpose(0, 2, 1)
    return moments[:, 1:, 1:] - cross - cross.transpose(0, 2, 1)


def _quadratic_form(means: Floats, precision: Floats, constant: Floats) -> Floats:
    """Return Q such that -z' Q z / 2 is a Gaussian log density, with z = (1, x). `constant` is ln |covariance|."""
    states, d = means.shape
    pull = (precision * means[:, None, :]).sum(axis=2)
    form = np.empty((states, 1 + d, 1 + d))
    form[:, 0, 0] = (pull * means).sum(axis=1) + constant + d * LOG_TWO_PI
    form[:, 0, 1:] = form[:, 1:, 0] = -pull
    form[:, 1:, 1:] = precision
    return form
