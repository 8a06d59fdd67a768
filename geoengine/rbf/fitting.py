"""Fits a driver model to a table, whatever its units and gaps, or to the past of a series (eq. 2 of the paper)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from geoengine.arrays import Flags, Floats, Integers, hilbert_positions, run_offsets
from geoengine.covariate import Covariate, Encoding
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.progress import Progress, silent
from geoengine.rbf.description_length import Dependence, Runs
from geoengine.rbf.model import DriverModel, Inputs, as_covariates
from geoengine.rbf.search import Search
from geoengine.rbf.surrogates import beats_surrogates

LEAST_ROWS = 20
MOST_INPUTS = 500
MOST_TERMS = 200
_SEARCH_ROWS = 50_000
_PLACES = 150
_TESTED_ROWS = 8000
# The variogram is only an estimate, so more than this share passes by chance. Many layers share it out.
_CHANCE, _LAYERS = 0.01, 4
_LEAST_PRESENT = 0.5
_WORTH_A_REFIT = 1.1  # times as many rows
_BLAS = ThreadpoolController()


@dataclass(frozen=True)
class Tie:
    """A way in which the rows of different animals are alike: they share a label, and are near in position."""

    label: Integers  # such as the group
    position: Floats  # such as the time
    covariates: Collection[str]  # whose effects it could mimic


@dataclass(frozen=True)
class Observations:
    """A target and its covariates. The rows of one animal are in time order."""

    covariates: Sequence[Covariate]
    target: Floats
    animal: Integers
    ties: Sequence[Tie] = ()
    controls: Collection[str] = ()  # covariates whose effects only add to those of the others
    by_chance: Collection[str] = ()  # covariates that did no better than their surrogates, and are left out

    def take(self, rows: Integers) -> Observations:
        """Return some of the rows."""
        covariates = [covariate.take(rows) for covariate in self.covariates]
        ties = [Tie(tie.label[rows], tie.position[rows], tie.covariates) for tie in self.ties]
        return replace(
            self, covariates=covariates, target=self.target[rows], animal=self.animal[rows], ties=ties
        )

    def sparse(self) -> set[str]:
        """Return the covariates that are missing too often to be worth the rows they would cost."""
        known = np.isfinite(self.target)
        least = _LEAST_PRESENT * known.sum()
        return {each.name for each in self.covariates if (np.isfinite(each.values) & known).sum() < least}

    def complete(self, ignoring: Collection[str]) -> Flags:
        """Return which rows have the target and every covariate."""
        complete = np.isfinite(self.target)
        for covariate in self.covariates:
            if covariate.name not in ignoring:
                complete &= np.isfinite(covariate.values)
        return complete


def fit_drivers(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    places: Any = None,
    categorical: Collection[str | int] = (),
    max_terms: int = 40,
    max_width: int = 3,
    progress: Progress = silent,
) -> DriverModel:
    """Return the model of `y` with the shortest description. It has no terms if nothing in `X` predicts `y`.

    `X` is an array, a data frame or a mapping of columns. Columns of text are categories, as are those that
    `categorical` names or numbers. `groups` labels the animal of each row, and rows are in time order within
    an animal. Rows with missing values are left out. The model has at most `max_terms` terms, and each Gaussian
    spans at most `max_width` covariates. `progress` is told how far the search is.

    Animals share their ground, so an effect of the landscape must hold across places too. `places` gives the point of
    each row, as geometries or as two columns of coordinates. By default it is the geometry of a GeoDataFrame `X`.

    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> model = fit_drivers(X, np.exp(-2 * X[:, 1] ** 2) + np.random.default_rng(1).normal(0, 0.1, 500))
    >>> model.n_basis, [driver.name for driver in model.drivers]
    (1, ['x1'])
    """
    places = getattr(X, "geometry", None) if places is None and hasattr(X, "total_bounds") else places
    covariates, _ = as_covariates(X, categorical)
    rows = len(covariates[0].values)
    try:
        target = np.asarray(y, dtype=float)
    except TypeError, ValueError:
        raise InputError("y must hold numbers.") from None
    labels = np.zeros(rows) if groups is None else np.asarray(groups)
    for name, column in (("y", target), ("groups", labels)):
        if column.shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"{name} must have one value for each of the {rows} rows of X, not {column.shape}."
            )
    animal = np.nan_to_num(Covariate.of_labels("groups", labels.ravel()).values, nan=-1).astype(int)
    observations = Observations(covariates, target.ravel(), animal)
    with one_blas_thread():
        if places is None:
            return fit_observations(observations, max_terms, max_width, progress)
        xy, names = _coordinates(places, rows), [each.name for each in covariates]
        observations, position = (
            replace(observations, ties=[place_tie(xy, names)]),
            np.pad(xy, ((0, 0), (0, 1))),
        )
        return fit_beyond_chance(
            observations, position, [[name] for name in names], max_terms, max_width, progress
        )[0]


def _coordinates(places: Any, rows: int) -> Floats:
    xy = np.asarray(places.get_coordinates() if hasattr(places, "get_coordinates") else places)
    if xy.shape != (rows, 2) or xy.dtype.kind not in "fiu" or not np.isfinite(xy).all():
        raise InputError(f"places must have one point, or two coordinates, for each of the {rows} rows of X.")
    return xy.astype(float)


def place_tie(xy: Floats, covariates: Sequence[str]) -> Tie:
    """Cut the ground that the fixes cover into the largest patches of which there are enough.

    Animals that share a route share all that lies along it, so a layer can pass for whatever else is there.
    """
    position = hilbert_positions(xy)
    visited = np.unique(position)
    coarseness = next((bits for bits in range(30, 0, -1) if len(np.unique(visited >> bits)) >= _PLACES), 0)
    return Tie(position >> coarseness, position.astype(float), covariates)


def one_blas_thread() -> Any:
    """Return a context in which sums come out the same on any machine's number of cores."""
    return _BLAS.limit(limits=1, user_api="blas")


def fit_observations(
    observations: Observations, max_terms: int, max_width: int = 3, progress: Progress = silent
) -> DriverModel:
    """Fit the complete rows. If covariates of no use cost many rows, fit again without them."""
    if not (1 <= max_terms <= MOST_TERMS and 1 <= max_width <= 10):
        raise OptionError(f"max_terms must be from 1 to {MOST_TERMS}, and max_width from 1 to 10.")
    ignored = observations.sparse() | set(observations.by_chance)
    model = _fit_complete(observations, ignored, max_terms, max_width, progress)
    used = {driver.name for driver in model.drivers}
    reachable = observations.complete({each.name for each in observations.covariates} - used)
    enough = reachable.sum() / _WORTH_A_REFIT
    if model.rows >= enough:
        return model
    # The gappiest go first, so that one with a few gaps stays on offer.
    for covariate in sorted(
        observations.covariates, key=lambda each: np.isfinite(each.values[reachable]).sum()
    ):
        ignored.add(covariate.name)
        if observations.complete(ignored).sum() >= enough:
            break
    return _fit_complete(observations, ignored, max_terms, max_width, progress)


def fit_beyond_chance(
    observations: Observations,
    position: Floats,
    layers: Collection[Collection[str]],
    max_terms: int,
    max_width: int = 3,
    progress: Progress = silent,
) -> tuple[DriverModel, Observations]:
    """Fit, leave out any layer that does no better than its surrogates, and fit again.

    A layer is a set of covariates. `position` has each row's east, north and time.
    """
    untested, level = list(layers), _CHANCE * min(_LAYERS / max(len(layers), 1), 1)
    while True:
        model = fit_observations(observations, max_terms, max_width, progress)
        rows = np.flatnonzero(
            observations.complete({each.name for each in model.encodings if each not in model.drivers})
        )
        rows = rows[spread_rows(len(rows), _TESTED_ROWS)]
        inputs = model.inputs(*model.values_of([each.take(rows) for each in observations.covariates]))
        design = np.array([np.ones(len(rows)), *(term(inputs) for term in model.terms)])
        target, failed = observations.target[rows], []
        for names in [each for each in untested if any(driver.name in each for driver in model.drivers)]:
            others = design[[True, *(model.covariates_of(term).isdisjoint(names) for term in model.terms)]]
            errors = target - np.linalg.lstsq(others.T, target, rcond=None)[0] @ others
            own = sorted({at for term in model.terms for at in term.inputs if model.owners[at] in names})
            if any(
                beats_surrogates(inputs[at], errors, position[rows], level / len(own), others) for at in own
            ):
                untested.remove(names)
            else:
                failed.append((errors.var(), sorted(names)))
        if not failed:
            return model, observations
        # The weakest goes alone, since two layers that are alike each look weak beside the other.
        observations = replace(observations, by_chance={*observations.by_chance, *min(failed)[1]})


def spread_rows(count: int, most: int) -> Integers:
    """Return at most `most` rows, one from each equal stretch, so that no rhythm in the data is favoured."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _fit_complete(
    observations: Observations, ignored: Collection[str], max_terms: int, max_width: int, progress: Progress
) -> DriverModel:
    rows = np.flatnonzero(observations.complete(ignored))
    if len(rows) < LEAST_ROWS:
        raise AnalysisError(
            f"Only {len(rows)} rows have the target and every covariate, and a driver model needs "
            f"{LEAST_ROWS}. Give more data, or leave out the covariates that are often missing."
        )
    rows = rows[np.argsort(observations.animal[rows], kind="stable")]
    encodings = tuple(
        Encoding(each.name, low=0.0, high=0.0) if each.name in ignored else Encoding.of(each.take(rows))
        for each in observations.covariates
    )
    scale = Encoding.of(Covariate("target", observations.target[rows]))
    inputs = _standardise(observations.covariates, encodings, rows)
    if scale.width == 0 or len(inputs) == 0:
        return DriverModel(encodings, (), (), scale.mean, len(rows))
    target = _rounded(scale.standardise(observations.target[rows])[0])

    owners = [encoding.name for encoding in encodings for _ in range(encoding.width)]

    def inputs_of(names: Collection[str]) -> frozenset[int]:
        return frozenset(index for index, name in enumerate(owners) if name in names)

    def search_of(some: Integers | slice, stage: str) -> Search:
        ties = [
            Runs.along(tie.label[rows[some]], tie.position[rows[some]], inputs_of(tie.covariates))
            for tie in observations.ties
        ]
        dependence = Dependence(Runs(run_offsets(observations.animal[rows[some]])), ties)
        part = np.ascontiguousarray(inputs[:, some])
        return Search(part, target[some], dependence, max_terms, lambda done: progress(stage, done))

    search = search_of(spread_rows(len(rows), _SEARCH_ROWS), "Choosing drivers")
    fit = search.run(max_width, sorted(inputs_of(observations.controls)))
    if len(rows) > _SEARCH_ROWS:
        search = search_of(slice(None), "Weighing drivers")
        fit = search.prune(search.fit(fit.terms, fit.variance))
    weights, constant = search.shrink(fit)
    in_units = tuple((scale.sd * weights).tolist())
    return DriverModel(encodings, fit.terms, in_units, scale.mean + scale.sd * constant, len(rows))


def _standardise(covariates: Sequence[Covariate], encodings: Sequence[Encoding], rows: Integers) -> Inputs:
    ends = np.cumsum([encoding.width for encoding in encodings])
    if ends[-1] > MOST_INPUTS:
        raise InputError(
            f"There are {ends[-1]} covariates and levels of categories, and the limit is {MOST_INPUTS}. "
            "Choose fewer."
        )
    inputs = np.empty((ends[-1], len(rows)), dtype=np.float32)
    for covariate, encoding, end in zip(covariates, encodings, ends, strict=True):
        if encoding.width:
            values = encoding.values_of(covariate.take(rows))
            inputs[end - encoding.width : end] = _rounded(encoding.standardise(values))
    return inputs


def _rounded(standardised: Floats) -> Floats:
    """Remove the last bits, in which a change of units shows, so that the search takes the very same path."""
    return np.round(standardised * 2.0**18) / 2.0**18 + 0.0


@dataclass(frozen=True)
class SeriesModel:
    """A model of the next value, given those that lie `delays` steps before it."""

    model: DriverModel
    delays: tuple[int, ...]

    def predict(self, series: Any) -> Floats:
        """Return each value as predicted from the true ones before it; NaN where there are too few."""
        return self.model.predict(_delayed(_as_series(series), self.delays))

    def run(self, start: Any, steps: int) -> Floats:
        """Return the `steps` values that follow `start`, each predicted from earlier predictions."""
        memory, start = max(self.delays), _as_series(start)
        if len(start) < memory or not np.isfinite(start[-memory:]).all():
            raise InputError(f"start must end in {memory} known values.")
        series = np.concatenate([start[-memory:], np.empty(steps)])
        for now in range(memory, len(series)):
            past = {_name(delay): series[now - delay, None] for delay in self.delays}
            series[now] = self.model.evaluate(past, 1)[0]
        return series[memory:]


def fit_series(series: Any, dimension: int = 2, lag: int = 1, max_terms: int = 60) -> SeriesModel:
    """Model a series from `dimension` past values, `lag` steps apart. NaN marks a gap or a new segment.

    The model has at most `max_terms` terms.

    >>> wave = np.sin(np.arange(200) / 5)
    >>> bool(abs(fit_series(wave).run(wave, 1)[0] - np.sin(40)) < 0.01)
    True
    """
    values = _as_series(series)
    if not (1 <= dimension <= 100 and lag >= 1):
        raise OptionError("dimension must be from 1 to 100, and lag at least 1.")
    delays = tuple(range(1, dimension * lag + 1, lag))
    if len(values) < max(LEAST_ROWS + delays[-1], 2 * delays[-1]):
        raise InputError(f"A series of {len(values)} values is too short to look {delays[-1]} steps back.")
    model = fit_drivers(_delayed(values, delays), values, max_terms=max_terms, max_width=min(dimension, 10))
    return SeriesModel(model, delays)


def _as_series(series: Any) -> Floats:
    values = np.asarray(series, dtype=float)
    if values.ndim != 1:
        raise InputError(f"A series must have one dimension, not the shape {values.shape}.")
    return values


def _name(delay: int) -> str:
    return f"lag{delay}"


def _delayed(series: Floats, delays: tuple[int, ...]) -> dict[str, Floats]:
    return {_name(delay): np.append(np.full(delay, np.nan), series)[: len(series)] for delay in delays}
