"""The animals' distributions together, and what resampling the animals says about the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import special

from geoengine.arrays import Floats, Integers
from geoengine.utilisation.surfaces import Lattice, Surface

FEWEST_UNITS = 3
_MOST_ACROSS = 1500  # cells
_MOST_FOLDS = 50
_POINTS = 12_000
_DRAWS = 50


def pool(surfaces: Sequence[Surface], weights: Floats) -> list[Surface]:
    """Return the weighted mean of distributions. Far-apart sites get a lattice each, so that none is blurred."""
    bounds = np.array([surface.bounds() for surface in surfaces])
    boxes = shapely.box(*bounds.T)
    sites = shapely.get_parts(shapely.union_all(boxes))
    animal, site_of = shapely.STRtree(sites).query(shapely.centroid(boxes), "intersects")
    parts = []
    for site in range(len(sites)):
        members = animal[site_of == site]
        corners = bounds[members].reshape(-1, 2)
        usual = np.median([surfaces[member].lattice.detail for member in members])
        cell = max(float(usual), np.ptp(corners, axis=0).max() / _MOST_ACROSS)
        lattice = Lattice.around(corners, cell * np.eye(2), 2)
        shares = np.zeros(lattice.shape, dtype=np.float32)
        for member in members:
            surfaces[member].add_to(shares, lattice, weights[member] / weights.sum())
        parts.append(Surface.of(lattice, shares))
    return parts


@dataclass(frozen=True)
class Resampling:
    """Each fold's density at points drawn from the pooled distribution, so that any subset is quick to contour.

    A fold is one independent unit, or several where there are very many.
    """

    density: Floats  # (folds, points), each row times its weight
    area: Floats  # that each point stands for
    units: Integers  # in each fold

    @classmethod
    def of(
        cls, surfaces: Sequence[Surface], weights: Floats, unit: Integers, pooled: Sequence[Surface]
    ) -> Resampling:
        """`unit` names the independent unit of each surface."""
        unit = np.unique(unit, return_inverse=True)[1]
        fold = np.random.default_rng(0).permutation(unit.max() + 1) % _MOST_FOLDS
        running = np.cumsum(np.concatenate([part.shares for part in pooled]), dtype=float)
        drawn = np.searchsorted(running, (np.arange(_POINTS) + 0.5) / _POINTS * running[-1])
        points = np.concatenate([part.lattice.centres(part.cells) for part in pooled])[drawn]
        chance = np.concatenate([part.shares / part.lattice.cell_area for part in pooled])[drawn]
        density = np.zeros((fold.max() + 1, _POINTS))
        for surface, weight, row in zip(surfaces, weights, fold[unit], strict=True):
            density[row] += weight * surface.at(points)
        return cls(density, 1 / (_POINTS * chance.astype(float)), np.bincount(fold))

    def area_interval(self, levels: Sequence[float]) -> Floats:
        """Return 95% intervals of the pooled areas, as multiples of them, by the jackknife: (levels, 2)."""
        folds, total = len(self.density), self.density.sum(axis=0)
        areas = np.log([self._within(total - row, levels) @ self.area for row in self.density])
        error = np.sqrt((folds - 1) * areas.var(axis=0))
        return np.exp(special.stdtrit(folds - 1, 0.975) * error[:, None] * [-1, 1])

    def inclusion(self, levels: Sequence[float]) -> tuple[Floats, Floats]:
        """Return some numbers of units, and the share of the others' use that the pooled range of so many holds.

        The shares are means over draws, as (numbers, levels). The last number leaves out one fold, and each in turn.
        """
        folds, random = len(self.density), np.random.default_rng(0)
        sizes = np.unique(np.rint(np.geomspace(1, folds - 1, 8)).astype(int))
        use = self.density * self.area
        use /= np.maximum(use.sum(axis=1, keepdims=True), 1e-300)
        draws = folds * max(_DRAWS // 2 // folds, 1)
        shares = np.empty((draws, len(sizes), len(levels)))
        for draw in range(draws):
            rank = np.insert(random.permutation(folds - 1), draw % folds, folds - 1)
            chosen = 1.0 * (rank < sizes[:, None])
            others = (1 - chosen) @ use / (folds - sizes)[:, None]
            for k, density in enumerate(chosen @ self.density):
                shares[draw, k] = self._within(density, levels) @ others[k]
        return sizes * self.units.mean(), shares.mean(axis=0)

    def _within(self, density: Floats, levels: Sequence[float]) -> Floats:
        """Return whether each point lies in each contour: (levels, points)."""
        order = np.flatnonzero(density > 0)
        if len(order) == 0:
            return np.zeros((len(levels), len(density)))
        order = order[np.argsort(-density[order])]
        running = np.cumsum((density * self.area)[order])
        heights = density[order[np.searchsorted(running, np.multiply(levels, running[-1]))]]
        return 1.0 * (density >= heights[:, None])


def share_interval(inside: Floats, total: Floats) -> tuple[float, float]:
    """Return the 95% interval of sum(inside) / sum(total) over independent units; NaN for too few.

    It is the binomial interval for as many trials as would give the variance seen (Korn & Graubard 1998), which
    stays honest where most units have none.
    """
    inside, total = inside[total > 0], total[total > 0]
    count = len(total)
    if count < FEWEST_UNITS:
        return math.nan, math.nan
    share = min(inside.sum() / total.sum(), 1.0)
    variance = count / (count - 1) * np.sum((inside - share * total) ** 2) / total.sum() ** 2
    trials = float(count)
    if variance > 1e-18:
        trials = max(share * (1 - share) / variance * (1.96 / special.stdtrit(count - 1, 0.975)) ** 2, 1)
    hits, misses = share * trials, (1 - share) * trials
    return (
        float(special.betaincinv(hits, misses + 1, 0.025)) if hits > 0 else 0.0,
        float(special.betaincinv(hits + 1, misses, 0.975)) if misses > 0 else 1.0,
    )


def shares_inside(polygon: shapely.Geometry, start: Floats, end: Floats) -> Floats:
    """Return the share of each straight line that lies in a polygon. A line of no length is in or out."""
    west, south, east, north = polygon.bounds
    low, high = np.minimum(start, end), np.maximum(start, end)
    near = np.flatnonzero(
        (high[:, 0] >= west) & (low[:, 0] <= east) & (high[:, 1] >= south) & (low[:, 1] <= north)
    )
    shares, edge = np.zeros(len(start)), polygon.boundary
    shapely.prepare([polygon, edge])
    shares[near] = shapely.contains_xy(polygon, *start[near].T)
    near = near[(start[near] != end[near]).any(axis=1)]
    for first in range(0, len(near), 100_000):
        some = near[first : first + 100_000]
        lines = shapely.linestrings(np.stack([start[some], end[some]], axis=1))
        cut = shapely.intersects(edge, lines)
        shares[some[cut]] = shapely.length(shapely.intersection(lines[cut], polygon)) / shapely.length(
            lines[cut]
        )
    return shares
