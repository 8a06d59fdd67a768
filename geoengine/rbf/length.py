"""The description length of Pérez-Barbería and Small (2015), in nats, for a standardised target.

Beyond the printed formula it charges for each weight's magnitude and for naming each term, and counts
effective rows. docs/driver-model.md gives the reasons.
"""

import math
from collections import Counter

import numpy as np

from geoengine.arrays import Floats
from geoengine.rbf.dependence import Dependence
from geoengine.rbf.design import Fit
from geoengine.rbf.terms import Gaussian, Term

_RANGE_COST = math.log(32)  # of the weights, stated once for a model that has any
_EXACT = 1e-3  # errors this small are those of approximation: smooth, but not slow noise
_WIDE_COST = 2.0  # for each input past two, where a search has far more room to find luck


def precisions(curvature: Floats) -> Floats:
    """Return the precision δ to which each weight is worth stating: the root of (Qδ)_j = 1/δ_j (eq. 5).

    >>> precisions(np.diag([4.0, 100.0]))
    array([0.5, 0.1])
    """
    scale = 1 / np.sqrt(np.diag(curvature))
    unit = curvature * scale * scale[:, None]
    delta = 1 / np.sqrt(np.abs(unit).sum(axis=1))
    for _ in range(100):
        slope = unit @ delta - 1 / delta
        step = np.linalg.solve(unit + np.diag(delta**-2), slope)
        decrement = math.sqrt(max(slope @ step, 0))
        # Newton's method on a self-concordant function: steps damped like this keep δ positive.
        delta -= step / (1 + decrement) if decrement > 0.5 else step
        if decrement < 1e-3:
            break
    return delta * scale


def naming_cost(term: Term, driver_count: int) -> float:
    """Return the logarithm of the number of candidates like this term, once the drivers are known.

    A narrow Gaussian can stand in more places than a broad one, so it costs more to say where.
    """
    width = len(term.inputs)
    radii = term.radii if isinstance(term, Gaussian) else ()
    places = sum(math.log(1 + 2 / radius) for radius in radii)
    return math.log(math.comb(max(driver_count, width), width)) + places + _WIDE_COST * max(width - 2, 0)


def model_length(fit: Fit, input_count: int, inflation: float) -> float:
    """Return the nats that it takes to state a model, when `inflation` rows are worth one."""
    if not fit.terms:
        return 0.0
    drivers = len({index for term in fit.terms for index in term.inputs})
    names = _RANGE_COST + drivers * (1 + math.log(input_count))
    names += sum(naming_cost(term, drivers) for term in fit.terms)
    delta = np.minimum(precisions(fit.gram / (fit.variance * inflation)), 1)
    return names + float((0.5 - np.log(delta)).sum())


def weigh(simple: Fit, rich: Fit, dependence: Dependence) -> tuple[float, float]:
    """Return the inflation of what the richer model adds, and the share of its gain that counts."""
    if rich.variance < _EXACT <= simple.variance:
        squares = simple.errors**2
        if squares.sum() ** 2 > 3 * len(rich.terms) * (squares @ squares):  # not a few rows learnt by heart
            return 1.0, 1.0
    before, after = (Counter(index for term in fit.terms for index in term.inputs) for fit in (simple, rich))
    added = set(rich.terms) - set(simple.terms)
    changed = set(after - before) or {index for term in added for index in term.inputs}
    return dependence.weigh(simple.errors, rich.errors, changed, all(len(term.inputs) > 1 for term in added))


def saving(simple: Fit, rich: Fit, input_count: int, dependence: Dependence) -> float:
    """Return how many nats shorter the description is with the richer of two models."""
    inflation, shared = weigh(simple, rich, dependence)
    effective_rows = len(rich.errors) / inflation
    on_errors = shared * max(effective_rows / 2 - 1, 0) * math.log(simple.variance / rich.variance)
    lengths = [model_length(fit, input_count, inflation) for fit in (simple, rich)]
    return on_errors - (lengths[1] - lengths[0])
