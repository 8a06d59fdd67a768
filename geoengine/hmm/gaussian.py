"""Multivariate Gaussian emissions.

Inside, values are standardised, and a state's log term is -z' Q z / 2 with z = (1, values). So the terms
are a weighted sum of the products z z', and the expected statistics are the sums of those products.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from geoengine.arrays import Floats, Integers
from geoengine.hmm.matrices import Matrices, inverse, pack, quadratic_form, scatter_about, triangle, unpack
from geoengine.hmm.parts import Emission, Family, Quantity
from geoengine.hmm.products import add_weighted, sum_products


class _Partial(NamedTuple):
    """The steps that lack the same few variables."""

    steps: Integers
    seen: Integers  # positions in z
    unseen: Integers
    z: Floats  # (steps, seen)


class _Features(NamedTuple):
    products: Floats  # (upper triangle of z z', steps), zero unless every variable was observed
    partial: list[_Partial]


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
        rows, columns = triangle(len(z))
        return _Features(np.ascontiguousarray(z[columns] * z[rows]), partial)

    @cached_property
    def _product_weights(self) -> Floats:
        rows, columns = triangle(1 + len(self.columns))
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
        rows, columns = triangle(size)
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
    def of(cls, columns: tuple[int, ...], means: Floats, covariances: Floats) -> "Gaussian":
        """Return the part with these (states, d) means and (states, d, d) covariances."""
        sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
        centre, scale = np.average(means, axis=0, weights=sds.min(axis=0) / sds), sds.min(axis=0)
        packed = pack(covariances / np.outer(scale, scale))
        return cls(np.hstack([(means - centre) / scale, packed]), columns, centre, scale)

    @cached_property
    def _covariance(self) -> Matrices:
        return unpack(self.parameters[:, len(self.columns) :], len(self.columns))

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
        return quadratic_form(means, inverse(self._covariance.matrix), self._covariance.log_determinant)

    @property
    def weights(self) -> Floats:
        return -self.form / 2

    def solve(self, statistics: Floats) -> Floats:
        count = statistics[:, :1, :1]
        means = statistics[:, 1:, :1] / count
        return np.hstack([means[:, :, 0], pack(scatter_about(statistics, means) / count)])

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
