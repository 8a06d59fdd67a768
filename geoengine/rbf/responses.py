"""What a model says: response curves along each driver, and the surface of those that can be mapped.

A number's curve accumulates local effects (Apley and Zhu 2020): each stretch of it is the mean change among
the rows that really lie there. Unlike a plain average over all rows, it never asks the model about combinations
that do not occur, such as near release and also near home.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from geoengine.arrays import Floats, Integers
from geoengine.covariate import Encoding
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent
from geoengine.rbf.fitting import LEAST_ROWS, Observations, spread_rows
from geoengine.rbf.least_squares import Design, Refiner
from geoengine.rbf.model import DriverModel, Gaussian, Inputs, Term, Values, weighted_sum
from geoengine.rbf.validation import margin

RESAMPLES = 60
_POINTS = 25
_CONTEXTS = 60  # rows behind each point of a curve
_LEVEL_ROWS = 2000
_REFIT_ROWS = 30_000
_TAIL = 0.005
_MOST_SPLIT_LEVELS = 4
_EXAMPLES = 1500
_FAMILIAR_SHARE = 0.99
_LEAST_TOLERANCE = 0.75  # standard deviations


@dataclass(frozen=True)
class Curve:
    """The response along one driver, among all rows or those of one level of a category (`given`)."""

    driver: Encoding
    given: str
    values: Floats  # for a category, indices of its levels
    response: Floats
    low: Floats
    high: Floats
    observed: Floats  # the plain mean of the target at the rows nearest each value
    rows: Integers  # how many those are


@dataclass(frozen=True)
class _Probe:
    """The inputs at which a model must be asked for one curve, and how its answers make the curve."""

    driver: Encoding
    given: str
    values: Floats
    observed: Floats
    rows: Integers
    inputs: Inputs
    combine: Callable[[Floats], Floats]

    def curve(self, terms: Sequence[Term], weights: Sequence[float], constant: float) -> Floats:
        return constant + self.combine(weighted_sum(terms, weights, self.inputs).astype(float))


def response_curves(
    model: DriverModel, observations: Observations, unit: Integers, seed: int = 0, progress: Progress = silent
) -> list[Curve]:
    """Return a curve for each driver, and one for each level of the categories that it interacts with.

    Each resample of the units refits the weights, centres and radii, but keeps the choice of terms.
    """
    if not model.terms:
        return []
    values, count = model.values_of(observations.covariates)
    probes = [
        _probe(
            model,
            driver,
            given,
            {name: part[rows] for name, part in values.items()},
            observations.target[rows],
        )
        for driver in model.drivers
        for given, rows in _subsets(model, driver, values, count)
    ]
    kept = spread_rows(count, _REFIT_ROWS)
    inputs = model.inputs({name: part[kept] for name, part in values.items()}, len(kept)).astype(np.float32)
    scale, units = float(observations.target.std()), int(unit.max()) + 1
    target = observations.target[kept] / scale
    variance = float((target - weighted_sum(model.terms, model.weights, inputs) / scale).var())

    def resample(number: int) -> list[Floats]:
        times = np.bincount(
            np.random.default_rng([seed, number]).integers(units, size=units), minlength=units
        )
        rows = np.repeat(np.arange(len(kept)), times[unit[kept]])
        terms, weights, constant = _refit(model.terms, inputs.take(rows, axis=1), target[rows], variance)
        return [scale * probe.curve(terms, weights, constant) for probe in probes]

    resampled = thread_map(resample, range(RESAMPLES), progress, "Resampling")
    curves = []
    for probe, draws in zip(probes, zip(*resampled, strict=True), strict=True):
        response = probe.curve(model.terms, model.weights, model.constant)
        reach = margin(units) * np.std(draws, axis=0, ddof=1)
        band = response, response - reach, response + reach
        curves.append(Curve(probe.driver, probe.given, probe.values, *band, probe.observed, probe.rows))
    return curves


def _refit(
    terms: Sequence[Term], inputs: Inputs, target: Floats, variance: float
) -> tuple[Sequence[Term], list[float], float]:
    design = Design(inputs, target, len(terms))
    design.hold(terms)
    terms = list(dict.fromkeys(Refiner(inputs).refine(design.fit(terms, variance), 3, 2 / len(target))))
    design.hold(terms)
    fit = design.fit(terms, variance)
    return terms, fit.weights.tolist(), fit.constant


def _subsets(
    model: DriverModel, driver: Encoding, values: Values, count: int
) -> Iterator[tuple[str, Integers]]:
    yield "", np.arange(count)
    partners = {
        name for term in model.terms if driver.name in (names := model.covariates_of(term)) for name in names
    }
    for other in model.drivers if driver.levels is None else ():
        if other.name in partners and len(other.levels or ()) <= _MOST_SPLIT_LEVELS:
            for code, level in enumerate(other.labels):
                rows = np.flatnonzero(values[other.name] == code)
                if len(rows) >= LEAST_ROWS and np.ptp(values[driver.name][rows]) > 0:
                    yield f"{other.name} = {level}", rows


def _probe(model: DriverModel, driver: Encoding, given: str, values: Values, target: Floats) -> _Probe:
    own = values[driver.name]
    grid = _grid(driver, own)
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, own)
    shown = slice(None) if driver.levels is None else grid[nearest] == own
    counts = np.bincount(nearest[shown], minlength=len(grid))
    observed = np.bincount(nearest[shown], target[shown], len(grid)) / np.where(counts, counts, np.nan)
    sample = spread_rows(len(own), _LEVEL_ROWS)
    if driver.levels is not None:  # classes have no order to accumulate along
        rows, placed = np.tile(sample, len(grid)), np.repeat(grid, len(sample))

        def combine(predicted: Floats) -> Floats:
            return predicted.reshape(len(grid), -1).mean(axis=1)
    else:
        contexts = _contexts(own, grid).ravel()
        rows = np.concatenate([contexts, contexts, sample])
        placed = np.concatenate(
            [np.repeat(grid[:-1], _CONTEXTS), np.repeat(grid[1:], _CONTEXTS), own[sample]]
        )

        def combine(predicted: Floats) -> Floats:
            before, after = predicted[: -len(sample)].reshape(2, -1, _CONTEXTS).mean(axis=2)
            curve = np.append(0, np.cumsum(after - before))
            return curve - np.interp(own[sample], grid, curve).mean() + predicted[-len(sample) :].mean()

    inputs = model.inputs(
        {name: part[rows] for name, part in values.items()} | {driver.name: placed}, len(rows)
    )
    return _Probe(driver, given, grid, observed, counts, inputs, combine)


def _grid(driver: Encoding, own: Floats) -> Floats:
    """Return the levels that are not rare, or values that span the range and are close where rows are dense."""
    distinct, counts = np.unique(own, return_counts=True)
    if driver.levels is not None:
        return distinct[counts >= min(LEAST_ROWS, int(counts.max()))]
    if len(distinct) <= _POINTS:
        return distinct
    dense = np.quantile(own, np.linspace(_TAIL, 1 - _TAIL, 4 * _POINTS), method="nearest")
    dense = np.unique(dense) if dense[-1] > dense[0] else distinct
    position = np.linspace(0, 1, len(dense)) + (dense - dense[0]) / np.ptp(dense)
    return np.interp(np.linspace(0, 2, 2 * _POINTS), position, dense)


def _contexts(own: Floats, grid: Floats) -> Integers:
    """Return rows from each stretch of the grid, or from as near it as there are any."""
    order = np.argsort(own, kind="stable")
    first, last = (
        np.searchsorted(own[order], grid[:-1]),
        np.searchsorted(own[order], grid[1:], side="right") - 1,
    )
    spare = np.maximum(_CONTEXTS - (last - first), 0) // 2
    ranks = np.linspace(first - spare, last + spare, _CONTEXTS, axis=1)
    return order[np.clip(np.rint(ranks), 0, len(own) - 1).astype(int)]


@dataclass(frozen=True)
class Surface:
    """A model of the drivers that belong to a place, with examples of the conditions that it has seen."""

    model: DriverModel
    examples: Values
    tolerance: float  # how far from every example, in standard deviations, conditions count as new

    @classmethod
    def of(cls, model: DriverModel, values: Values, count: int, mapped: Collection[str]) -> Surface:
        """Average a model over the observed `values` of all drivers but the `mapped` ones."""
        rows = spread_rows(count, 10 * _EXAMPLES)
        values = {name: part[rows] for name, part in values.items()}
        model = _averaged(model, model.inputs(values, len(rows)), mapped)
        if not model.terms:
            return cls(model, {}, 0.0)
        examples = {each.name: values[each.name][spread_rows(len(rows), _EXAMPLES)] for each in model.drivers}
        novelty = cls(model, examples, 0.0)._novelty(values, np.inf)
        return cls(model, examples, max(float(np.quantile(novelty, _FAMILIAR_SHARE)), _LEAST_TOLERANCE))

    def predict(self, table: Any) -> Floats:
        """Return the prediction for each row; NaN where a driver is missing or the model would extrapolate."""
        values, count = self.model.values_of(table)
        predicted = self.model.evaluate(values, count)
        familiar = np.isfinite(predicted)
        for driver in self.model.drivers:
            if driver.levels is None:
                familiar &= (values[driver.name] >= driver.low) & (values[driver.name] <= driver.high)
        if self.model.terms:
            novelty = self._novelty({name: part[familiar] for name, part in values.items()}, self.tolerance)
            familiar[familiar] = np.isfinite(novelty)
        return np.where(familiar, predicted, np.nan)

    def to_json(self) -> dict[str, Any]:
        examples = {name: [float(f"{value:.6g}") for value in part] for name, part in self.examples.items()}
        return {"model": self.model.to_json(), "tolerance": self.tolerance, "examples": examples}

    @classmethod
    def from_json(cls, stored: Any) -> Surface:
        model = DriverModel.from_json(stored["model"])
        examples = {each.name: np.array(stored["examples"][each.name], dtype=float) for each in model.drivers}
        surface = cls(model, examples, float(stored["tolerance"]))
        if model.terms:
            surface._novelty(
                examples, np.inf
            )  # fails here, and not halfway through a map, if they are damaged
        return surface

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._points(self.examples))

    def _points(self, values: Values) -> Floats:
        return np.vstack([driver.standardise(values[driver.name]) for driver in self.model.drivers]).T

    def _novelty(self, values: Values, most: float) -> Floats:
        """Return each row's distance from the nearest example; infinite beyond `most`."""
        return np.asarray(self._tree.query(self._points(values), distance_upper_bound=most)[0])


def _averaged(model: DriverModel, inputs: Floats, mapped: Collection[str]) -> DriverModel:
    """A Gaussian is a product, so averaging over some of its inputs leaves a lower Gaussian over the rest."""
    terms: list[Term] = []
    weights, constant = [], model.constant
    for term, weight in zip(model.terms, model.weights, strict=True):
        kept = [index for index in term.inputs if model.owners[index] in mapped]
        if not kept:
            constant += weight * float(term(inputs).mean())
            continue
        if isinstance(term, Gaussian):
            weight *= float(term.without(*kept)(inputs).mean())
            term = term.without(*(index for index in term.inputs if index not in kept))
        terms.append(term)
        weights.append(weight)
    return replace(model, terms=tuple(terms), weights=tuple(weights), constant=constant)
