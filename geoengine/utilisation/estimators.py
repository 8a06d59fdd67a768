"""From one animal's weighted fixes to its distribution. Weights are shares of its time, and sum to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads its parts when they are first used
import shapely

from geoengine.arrays import Flags, Floats
from geoengine.kernels import kernel
from geoengine.utilisation.movement import Movement
from geoengine.utilisation.surfaces import Lattice, Surface

_CELLS_PER_BANDWIDTH = 4
_MOST_ACROSS = 600  # cells, as the geometric mean of a grid's sides
_REACH = 4.0  # standard deviations of a kernel
_MOST_LAGS = 16_384
_WIDEST_BRIDGE = 25.0  # cells


@dataclass(frozen=True)
class Dependence:
    """The correlations between all pairs of fixes, and the share of pairs that has each."""

    correlations: Floats
    pairs: Floats

    @classmethod
    def of(cls, time: Floats, weights: Floats, model: Movement) -> Dependence:
        """Count the pairs at each lag by a Fourier transform, in place of visiting them all."""
        same = float(weights @ weights)
        if model.position_time == 0:
            return cls(np.array([1.0, 0.0]), np.array([same, 1 - same]))
        # Beyond a dozen time scales, all gaps are alike.
        clock = np.append(0, np.cumsum(np.minimum(np.diff(time), 12 * model.position_time)))
        count = int(np.clip(100 * clock[-1] / model.position_time, 512, _MOST_LAGS))
        width = clock[-1] / (count - 1)
        binned = np.bincount(np.rint(clock / width).astype(int), weights, count)
        size = scipy.fft.next_fast_len(2 * count, real=True)
        pairs = 2 * scipy.fft.irfft(np.abs(scipy.fft.rfft(binned, size)) ** 2, size)[:count]
        lags = width * np.arange(count)
        pairs[0], lags[0] = pairs[0] / 2 - same, width / 3
        near = lags < 12 * model.position_time
        return cls(
            np.concatenate([[1.0, 0.0], model.correlation(lags[near])]),
            np.concatenate([[same, pairs[~near].sum()], pairs[near]]),
        )

    @property
    def mean(self) -> float:
        """The share of the range's variance that goes into the error of its centre, unseen by the sample."""
        return float(self.pairs @ self.correlations)

    @property
    def sample_size(self) -> float:
        """The number of independent fixes that would show a variance as well."""
        return 1 / float(self.pairs @ self.correlations**2)

    def bandwidth(self) -> float:
        """Return the kernel's variance, over the range's, with least integrated squared error (Fleming et al. 2015)."""

        def error(logarithm: float) -> float:
            variance = math.exp(logarithm)
            return float(self.pairs @ (0.5 / (1 - self.correlations + variance))) - 2 / (2 + variance)

        return math.exp(scipy.optimize.minimize_scalar(error, bounds=(-7, 1.5), options={"xatol": 1e-3}).x)


@dataclass(frozen=True)
class Estimate:
    """A distribution, the standard deviation of its kernel in metres, and the degrees of freedom of its area."""

    surface: Surface
    bandwidth: float
    dof: float = math.nan

    def interval(self) -> Floats:
        """Return the 95% interval of any contour's area, as multiples of it; NaN if there is none.

        An estimate is the true area times chi-squared over its degrees of freedom, so the limits divide by that.
        """
        return self.dof / scipy.special.gammaincinv(self.dof, [0.975, 0.025])


def autocorrelated_density(
    time: Floats, xy: Floats, weights: Floats, model: Movement, part: Floats | None = None
) -> Estimate:
    """Estimate the range, with the correction of area of Fleming & Calabrese (2017).

    `part` weights some of the time, such as that in one state. Its kernel takes the size and shape of that part.
    """
    dependence, covariance, dof = Dependence.of(time, weights, model), model.covariance, model.area_dof
    if part is not None:
        whole, dependence = dependence, Dependence.of(time, part, model)
        stretch = _root(_spread(xy, part)) @ np.linalg.inv(_root(_spread(xy, weights)))
        unseen = (1 - whole.mean) / max(1 - dependence.mean, 0.25)
        covariance = unseen * stretch @ covariance @ stretch.T
        dof *= min(dependence.sample_size / whole.sample_size, 1)
        weights = part
    variance = dependence.bandwidth()
    plain = _kernel_density(xy, weights, variance * covariance)
    return Estimate(plain.surface.shrunk(max(1 + variance - dependence.mean, 1)), plain.bandwidth, dof)


def reference_density(xy: Floats, weights: Floats) -> Estimate:
    """Estimate the range as if fixes were independent, with a round kernel of the reference bandwidth."""
    variance = (
        np.trace(_spread(xy, weights)) / 2 * np.count_nonzero(weights > 0.01 / len(weights)) ** (-1 / 3)
    )
    return _kernel_density(xy, weights, variance * np.eye(2))


def smoothed(surface: Surface, bandwidth: float) -> Surface:
    """Spread a distribution by a round kernel."""
    centres = surface.lattice.centres(surface.cells)
    return _kernel_density(centres, surface.shares.astype(float), bandwidth**2 * np.eye(2)).surface


def convex_polygons(xy: Floats, weights: Floats, levels: Sequence[float]) -> list[shapely.MultiPolygon]:
    """Return the hulls of the fixes nearest to the centre that hold each share of the time."""
    order = np.argsort(np.hypot(*(xy - weights @ xy).T))
    order = order[weights[order] > 0]
    counts = np.searchsorted(np.cumsum(weights[order]), levels) + 1
    hulls = [shapely.linestrings(xy[np.append(order[:count], order[0])]).convex_hull for count in counts]
    return [shapely.MultiPolygon([hull] if hull.area > 0 else []) for hull in hulls]


def _spread(xy: Floats, weights: Floats) -> Floats:
    offset = xy - weights @ xy
    covariance = (offset.T * weights) @ offset
    return covariance + (1e-4 * np.trace(covariance) + 1e-4) * np.eye(2)  # a line or a point has some width


def _root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(values)) @ vectors.T


def _kernel_density(xy: Floats, weights: Floats, covariance: Floats) -> Estimate:
    """Smooth on a lattice along the kernel's own axes, on which it is round."""
    counted = weights > 1e-5 / len(weights)
    xy, weights = xy[counted], weights[counted]
    values, vectors = np.linalg.eigh(covariance)
    axes = vectors * np.sqrt(values)
    across = math.sqrt(np.prod(Lattice.around(xy, axes, _REACH).shape, dtype=float))
    cells = min(_CELLS_PER_BANDWIDTH, _MOST_ACROSS / across)
    lattice = Lattice.around(xy, axes / cells, _REACH * cells + 2)
    shares = np.zeros(lattice.shape)
    _bin(lattice.cell_coordinates(xy), weights, shares)
    # Sharing a fix among four cells has already spread it by a sixth of a cell squared.
    shares = scipy.ndimage.gaussian_filter(shares, math.sqrt(max(cells**2 - 1 / 6, 0.25)), mode="constant")
    return Estimate(Surface.of(lattice, shares), float(np.prod(values) ** 0.25))


@kernel
def _bin(coordinates: Floats, weights: Floats, shares: Floats) -> None:
    for fix in range(len(weights)):
        j, i = int(coordinates[fix, 0]), int(coordinates[fix, 1])
        across, down = coordinates[fix, 0] - j, coordinates[fix, 1] - i
        shares[i, j] += weights[fix] * (1 - down) * (1 - across)
        shares[i, j + 1] += weights[fix] * (1 - down) * across
        shares[i + 1, j] += weights[fix] * down * (1 - across)
        shares[i + 1, j + 1] += weights[fix] * down * across


@dataclass(frozen=True)
class Bridges:
    """Where an animal can have been between its fixes: Brownian bridges whose variance follows its behaviour."""

    lattice: Lattice
    coordinates: Floats
    joined: Flags  # to the previous fix
    middle: Floats  # the variance, in cells, halfway through the step that ends at each fix
    blur: float  # that at a fix

    @classmethod
    def of(cls, time: Floats, xy: Floats, joined: Flags, error: float) -> Bridges:
        """Judge each step's variance by how far the fixes around it lie from the line between their neighbours."""
        elapsed = np.diff(time, prepend=time[0])
        before, after, known = elapsed[1:-1], elapsed[2:], joined[1:-1] & joined[2:]
        share = before / (before + after)
        miss = xy[1:-1] - xy[:-2] - share[:, None] * (xy[2:] - xy[:-2])
        rate = np.where(known, np.einsum("ij,ij->i", miss, miss) / (2 * share * after), 0)
        total, count = (np.convolve(np.pad(each, 5), np.ones(9), "valid") for each in (rate, 1.0 * known))
        middle = joined * total / np.maximum(count, 1) * elapsed / 4
        usual = np.median(middle[joined]) if joined.any() else 0.0
        axes = np.linalg.eigh(_spread(xy, np.full(len(xy), 1 / len(xy))))[1]
        sides = np.ptp(axes.T @ xy.T, axis=1) + 2 * _REACH * math.sqrt(np.quantile(middle, 0.9))
        finest = max(math.sqrt(sides.prod()), sides.max() / 8) / _MOST_ACROSS
        cell = max(finest, math.sqrt(usual) / 3, error / 2)
        middle, blur = np.minimum(middle / cell**2, _WIDEST_BRIDGE**2), max(error / cell, 1.0) ** 2
        lattice = Lattice.around(xy, axes * cell, _REACH * math.sqrt(middle.max() + blur) + 2)
        return cls(lattice, lattice.cell_coordinates(xy), joined, middle, blur)

    def density(self, before: Floats, after: Floats, still: Floats) -> Estimate:
        """Spread each fix's time over the halves of its two steps, but for that which it spent in place."""
        shares = np.zeros(self.lattice.shape)
        _bridge(self.coordinates, self.middle, self.blur, before, after, still, shares)
        variance = self.blur + np.median(self.middle) * 2 / 3
        return Estimate(
            Surface.of(self.lattice, shares / shares.sum()), math.sqrt(variance * self.lattice.cell_area)
        )


@kernel
def _bridge(
    at: Floats, middle: Floats, blur: float, before: Floats, after: Floats, still: Floats, shares: Floats
) -> None:
    scratch = np.empty(shares.shape[1])
    x = y = held = spread = 0.0  # close points are gathered, and drawn as one
    for fix in range(len(at)):
        for other, weight in ((fix - 1, before[fix]), (fix, still[fix]), (fix + 1, after[fix])):
            if weight <= 0:
                continue
            variance = middle[max(fix, other)] if other != fix else 0.0
            east, north = at[other, 0] - at[fix, 0], at[other, 1] - at[fix, 1]
            pieces = int(math.hypot(east, north) / 2 / math.sqrt(blur + variance / 4)) + 1 + (variance > blur)
            for piece in range(pieces):
                along = (piece + 0.5) / (2 * pieces)
                column, row = at[fix, 0] + along * east, at[fix, 1] + along * north
                own = blur + 4 * along * (1 - along) * variance
                if held > 0 and (column - x) ** 2 + (row - y) ** 2 + abs(own - spread) > 0.1 * own:
                    _stamp(x, y, spread, held, shares, scratch)
                    held = 0.0
                held += weight / pieces
                pull = weight / pieces / held
                x, y, spread = x + pull * (column - x), y + pull * (row - y), spread + pull * (own - spread)
    if held > 0:
        _stamp(x, y, spread, held, shares, scratch)


@kernel
def _stamp(x: float, y: float, variance: float, weight: float, shares: Floats, across: Floats) -> None:
    reach = _REACH * math.sqrt(variance)
    left, right = int(x - reach) + 1, int(x + reach) + 1
    for j in range(left, right):
        across[j] = math.exp(-0.5 * (j - x) ** 2 / variance)
    for i in range(int(y - reach) + 1, int(y + reach) + 1):
        down = weight / variance * math.exp(-0.5 * (i - y) ** 2 / variance)
        for j in range(np.uint64(left), np.uint64(right)):
            shares[i, j] += down * across[j]
