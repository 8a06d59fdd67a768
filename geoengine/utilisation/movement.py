"""Continuous-time models of an animal that keeps to a range, and the test of whether it does.

Positions are a Gaussian process with covariance `covariance * correlation(lag)`. The mean and the covariance
have closed forms for given time scales, so only those, and the position error, are searched for.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # which loads its parts when they are first used

from geoengine.arrays import Floats, Integers
from geoengine.kernels import kernel

_MOST_FIXES = 8000  # closer fixes than this many give say nothing more about a range
_FEWEST_THINNED = 100
_SPREADS = 0.6, 1.3  # times the variance of the fixes, between which that of a model that suits them lies
_WORST_ERROR = 30.0  # metres along an axis; a rougher path than this is the animal's doing
_NOISY_STEP = 100.0  # metres; against longer steps, position error is negligible
_NUDGE = 0.02  # of a logarithm, for curvature

_FEWEST_CROSSINGS = 3
_FEWEST_IN_A_DAY = 8  # one outing often looks like a few crossings, and seldom like this many
_SEPARATE = 0.9  # of the variance lies between two places; 0.64 for a normal range, 0.75 for an even one
_DRIFT = 0.75  # of the variance follows the clock
_DAY = 86_400.0
_SEASON = 20 * _DAY

# From a model's free logarithms to those of its two time scales. A row of zeros leaves that scale out.
_FAMILIES = {
    "IID": np.zeros((2, 0)),
    "OU": np.array([[1.0], [0.0]]),
    "OUf": np.array([[1.0], [1.0]]),
    "OUF": np.eye(2),
}


@dataclass(frozen=True)
class Movement:
    """A fitted model. Times are in seconds, lengths in metres."""

    family: str  # IID: independent fixes; OU: positions persist; OUF: velocities too; OUf: both equally long
    isotropic: bool
    mean: Floats
    covariance: Floats
    position_time: float
    velocity_time: float
    time_errors: tuple[float, float]  # standard errors of the logarithms of those two
    position_error: float
    area_dof: float  # the number of independent fixes that would give the area as precisely

    @property
    def name(self) -> str:
        return self.family + ("" if self.isotropic else " anisotropic")

    def correlation(self, lags: Floats) -> Floats:
        """Return the correlation of positions that lie these times apart."""
        return _correlations(lags, self.position_time, self.velocity_time)


def fit_movement(time: Floats, xy: Floats) -> Movement:
    """Choose a model by AICc, and estimate it by perturbative hybrid REML (Fleming et al. 2019)."""
    centre, most = xy.mean(axis=0), _MOST_FIXES
    while True:
        kept = _spread_out(time, most)
        path = _Path(np.diff(time[kept], prepend=-np.inf), np.ascontiguousarray(xy[kept] - centre))
        best = min(_candidates(path), key=lambda fit: fit.aicc)
        round_one = _Likelihood(path, best.likelihood.family, best.likelihood.noisy, True).maximise(
            best.point
        )
        best = min(best, round_one, key=lambda fit: fit.aicc)
        # The likelihood heeds the shortest steps most. If they imply another spread than is seen, look at longer ones.
        profile = best.likelihood.at(best.point[None])[0]
        implied = (profile[_XX] + profile[_YY]) / path.xy.var(axis=0).sum()
        most = len(kept) // 3
        if most < _FEWEST_THINNED or _SPREADS[0] < implied < _SPREADS[1]:
            return _debiased(best, centre)


def _spread_out(time: Floats, most: int) -> Integers:
    """Choose at most about so many fixes, by dropping those that are closest in time."""
    if len(time) <= most:
        return np.arange(len(time))
    gaps, spacing = np.diff(time), (time[-1] - time[0]) / most
    for _ in range(20):  # long gaps hold no fixes, so their share goes to the rest
        spacing = np.minimum(gaps, spacing).sum() / most
    return np.flatnonzero(np.diff((time - time[0]) // spacing, prepend=-1))


class _Path(NamedTuple):
    elapsed: Floats  # infinite at the first fix
    xy: Floats


class _Fit(NamedTuple):
    likelihood: _Likelihood
    point: Floats
    aicc: float


class _Likelihood:
    """The profile likelihood of one model, over the logarithms of its time scales and of its position error."""

    def __init__(self, path: _Path, family: str, noisy: bool = False, isotropic: bool = False) -> None:
        self.path, self.family, self.noisy, self.isotropic = path, family, noisy, isotropic
        scales = _FAMILIES[family]
        self.design = np.zeros((3, scales.shape[1] + noisy))
        self.design[:2, : scales.shape[1]] = scales
        self.design[2, scales.shape[1] :] = 1
        gaps, spread = path.elapsed[1:], path.xy.var(axis=0).mean()
        self.bounds = [(math.log(np.median(gaps) / 50), math.log(100 * gaps.sum()))] * scales.shape[1]
        if noisy:  # as a share of the range's variance
            most = math.log(min(_WORST_ERROR**2 / spread, 1.0))
            self.bounds.append((most - 16, most))

    def at(self, points: Floats) -> Floats:
        """Return a row of `_profiles` for each point."""
        parameters = np.exp(points @ self.design.T) * self.design.any(axis=1)
        return _profiles(*self.path, parameters, self.isotropic)

    def maximise(self, starts: Floats) -> _Fit:
        """Climb from the best of some points."""
        size, count = self.design.shape[1], len(self.path.xy)
        starts = np.atleast_2d(starts)
        if size:
            starts = starts.clip(np.min(self.bounds, axis=1), np.max(self.bounds, axis=1))
        costs = self.at(starts)[:, _COST]
        point, cost = starts[costs.argmin()], costs.min()
        if size:
            stencil = 1e-3 * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
            origin, unit = cost, math.sqrt(count)

            def cost_and_slope(point: Floats) -> tuple[float, Floats]:
                near = (self.at(point + stencil)[:, _COST] - origin) / unit
                return near[0], (near[1 : size + 1] - near[size + 1 :]) / 2e-3

            options = {"ftol": 1e-8, "gtol": 1e-2 / unit, "maxfun": 80}
            found = scipy.optimize.minimize(
                cost_and_slope, point, jac=True, method="L-BFGS-B", bounds=self.bounds, options=options
            )
            point, cost = found.x, origin + found.fun * unit
        free = size + (3 if self.isotropic else 5)
        return _Fit(self, point, 2 * cost + 2 * free * 2 * count / max(2 * count - free - 1, 1))


def _candidates(path: _Path) -> list[_Fit]:
    gaps = path.elapsed[1:]
    ladder = np.linspace(math.log(np.median(gaps) / 3), math.log(gaps.sum()), 6)
    independent = _Likelihood(path, "IID").maximise(np.zeros((1, 0)))
    rough = _Likelihood(path, "OU").maximise(ladder[:, None])
    even = _Likelihood(path, "OUf").maximise(ladder[:, None])
    starts = [(rough.point[0] - shorter, scale) for scale in ladder[:3] for shorter in (0, 1.5)]
    smooth = _Likelihood(path, "OUF").maximise(np.array([*starts, even.point[0] + np.array([0.7, -0.7])]))
    fits = [independent, rough, even, smooth]
    if np.median(np.hypot(*np.diff(path.xy, axis=0).T)) < _NOISY_STEP:
        # Error that is not allowed for passes for quick movement, and shortens both time scales.
        for family, points in (
            ("OU", np.array([rough.point, rough.point + 2])),
            ("OUF", np.array([smooth.point, *([ladder[4], scale] for scale in ladder[:4])])),
        ):
            likelihood = _Likelihood(path, family, noisy=True)
            errors = likelihood.bounds[-1][1] - np.array([1, 4, 7, 10])
            fits.append(likelihood.maximise(np.array([np.append(p, e) for p in points for e in errors])))
    return fits


def _debiased(fit: _Fit, centre: Floats) -> Movement:
    """Take one Newton step towards the restricted likelihood, which allows for the mean being estimated."""
    likelihood, point, count = fit.likelihood, fit.point, len(fit.likelihood.path.xy)
    curvature, slopes = _derivatives(likelihood, point)
    # A flat direction is given the variance of a scale that is known to a factor of 20 or so.
    values, vectors = np.linalg.eigh(curvature)
    uncertainty = (vectors / np.maximum(values, 0.1)) @ vectors.T
    area_slope = slopes[:, _LOG_AREA]
    step = (uncertainty @ (area_slope - slopes[:, _LOG_WEIGHT])).clip(-0.5, 2)
    better = point + np.log1p(step)
    uncertainty *= np.outer(1 + step, 1 + step)  # a longer time scale leaves fewer crossings to go by
    profile = likelihood.at(better[None])[0]
    covariance = profile[[_XX, _XY, _XY, _YY]].reshape(2, 2) * count / (count - 1)
    *times, error = np.exp(likelihood.design @ better) * likelihood.design.any(axis=1)
    errors = np.sqrt(np.diag(likelihood.design @ uncertainty @ likelihood.design.T))
    slow, quick = (0, 1) if times[0] >= times[1] else (1, 0)
    return Movement(
        likelihood.family,
        likelihood.isotropic,
        centre + profile[[_X, _Y]],
        covariance,
        float(times[slow]),
        float(times[quick]),
        (float(errors[slow]), float(errors[quick])),
        math.sqrt(error * np.trace(covariance) / 2),
        1 / float(area_slope @ uncertainty @ area_slope + 1 / (count - 1)),
    )


def _derivatives(likelihood: _Likelihood, point: Floats) -> tuple[Floats, Floats]:
    """Return the curvature of the cost, and the slopes of every column of the profile."""
    size = len(point)
    nudges = _NUDGE * np.eye(size)
    corners = [a * one + b * other for one in nudges for other in nudges for a in (1, -1) for b in (1, -1)]
    near = likelihood.at(point + np.reshape(corners, (4 * size**2, size))).reshape(size, size, 4, _COLUMNS)
    own = near[np.arange(size), np.arange(size)]
    return near[..., _COST] @ [1, -1, -1, 1] / (4 * _NUDGE**2), (own[:, 0] - own[:, 3]) / (4 * _NUDGE)


_COLUMNS = 8
_COST, _LOG_AREA, _LOG_WEIGHT, _X, _Y, _XX, _XY, _YY = range(_COLUMNS)


@kernel
def _profiles(elapsed: Floats, xy: Floats, parameters: Floats, isotropic: bool) -> Floats:
    """For each row of two time scales and an error, return the best mean and covariance, and their cost.

    The cost is the negative log likelihood. The weight is the number of independent fixes behind the mean.
    """
    count = len(xy)
    profiles = np.empty((len(parameters), _COLUMNS))
    for row in range(len(parameters)):
        log_variances, weight, x, y, xx, cross, yy = _filter(
            elapsed, xy, parameters[row, 0], parameters[row, 1], parameters[row, 2]
        )
        x, y = x / weight, y / weight
        xx, cross, yy = xx - weight * x * x, cross - weight * x * y, yy - weight * y * y
        if isotropic:
            xx, cross, yy = (xx + yy) / 2, 0.0, (xx + yy) / 2
        width = 1e-8 * (xx + yy)  # of a path along one straight line
        xx, cross, yy = (xx + width) / count, cross / count, (yy + width) / count
        log_area = 0.5 * math.log(xx * yy - cross * cross)
        cost = log_variances + count * (log_area + 1 + math.log(2 * math.pi))
        for column, value in enumerate((cost, log_area, math.log(weight), x, y, xx, cross, yy)):
            profiles[row, column] = value
    return profiles


@kernel
def _filter(elapsed: Floats, xy: Floats, one: float, other: float, error: float) -> tuple[float, ...]:
    """Run one Kalman filter of unit variance over x, y and a constant, and sum the products of their innovations."""
    speed_variance = 1 / (one * other) if other > 0 else 0.0
    error += 1e-13  # rounding
    x = vx = y = vy = u = vu = 0.0
    pp = pv = vv = 0.0  # by how much the state's covariance falls short of the stationary one
    a = b = c = d = 0.0
    log_variances = uu = ux = uy = xx = cross = yy = 0.0
    last, product = np.inf, 1.0
    for fix in range(len(elapsed)):
        if elapsed[fix] != last:
            last = elapsed[fix]
            a, b, c, d = _transition(last, one, other)
        x, vx = a * x + b * vx, c * x + d * vx
        y, vy = a * y + b * vy, c * y + d * vy
        u, vu = a * u + b * vu, c * u + d * vu
        pp, pv, vv = (
            a * a * pp + 2 * a * b * pv + b * b * vv,
            a * c * pp + (a * d + b * c) * pv + b * d * vv,
            c * c * pp + 2 * c * d * pv + d * d * vv,
        )
        own = max(1 - pp, 0.0)
        precision = 1 / (own + error)
        ex, ey, eu = xy[fix, 0] - x, xy[fix, 1] - y, 1 - u
        gain, speed_gain = own * precision, -pv * precision
        x, y, u = x + gain * ex, y + gain * ey, u + gain * eu
        vx, vy, vu = vx + speed_gain * ex, vy + speed_gain * ey, vu + speed_gain * eu
        pp, pv, vv = pp + gain * own, pv - gain * pv, min(vv - speed_gain * pv, speed_variance)
        uu, ux, uy = uu + precision * eu * eu, ux + precision * eu * ex, uy + precision * eu * ey
        xx, cross, yy = xx + precision * ex * ex, cross + precision * ex * ey, yy + precision * ey * ey
        product *= precision
        if fix % 16 == 0:
            log_variances, product = log_variances - math.log(product), 1.0
    return log_variances - math.log(product), uu, ux, uy, xx, cross, yy


@kernel
def _transition(lag: float, one: float, other: float) -> tuple[float, float, float, float]:
    """Return, row by row, the matrix that carries position and velocity over a lag."""
    slow, quick = max(one, other), min(one, other)
    if slow == 0:
        return (1.0 if lag == 0 else 0.0), 0.0, 0.0, 0.0
    decay = math.exp(-lag / slow)
    if quick == 0:
        return decay, 0.0, 0.0, 0.0
    apart = 1 / quick - 1 / slow
    carried = decay * (-math.expm1(-lag * apart) / apart if apart > 0 else lag)
    return decay + carried / slow, carried, -carried / (slow * quick), decay - carried / quick


@kernel
def _correlations(lags: Floats, one: float, other: float) -> Floats:
    correlations = np.empty(len(lags))
    for k in range(len(lags)):
        correlations[k] = _transition(lags[k], one, other)[0]
    return correlations


def why_not_resident(time: Floats, xy: Floats, weights: Floats, model: Movement) -> str | None:
    """Return what shows that an animal had no settled range while it was tracked, if anything does.

    The model alone would take a migrant's year for a few crossings of one vast range, so the path is asked too.
    """
    offset = xy - weights @ xy
    along = offset @ np.linalg.eigh((offset.T * weights) @ offset)[1][:, 1]
    order = np.argsort(along)
    share, moment = np.cumsum(weights[order]), np.cumsum((weights * along)[order])
    between = moment[:-1] ** 2 / np.maximum(share * (1 - share), 1e-9)[:-1]
    cut = between.argmax()
    if between[cut] > _SEPARATE * (weights @ along**2):
        moves = _passages(along, moment[cut] / share[cut] / 2, -moment[cut] / (1 - share[cut]) / 2)
        if moves < _FEWEST_CROSSINGS or (time[-1] - time[0]) / moves > _SEASON:
            return "moved between separate areas"
    clock = time - weights @ time
    if (weights @ (clock * along)) ** 2 > _DRIFT * (weights @ clock**2) * (weights @ along**2):
        return "moved steadily in one direction"
    if model.area_dof < (_FEWEST_CROSSINGS if time[-1] - time[0] >= _DAY else _FEWEST_IN_A_DAY):
        return "crossed its ground too few times to show a range"
    return None


def _passages(along: Floats, low: float, high: float) -> int:
    """Count the journeys from one side of a strip to the other."""
    return int(np.count_nonzero(np.diff(along[(along <= low) | (along >= high)] >= high)))
