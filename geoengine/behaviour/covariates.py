"""Transition covariates: their values at the fixes, and what they do to the long-run share of each state.

Covariates that are not being varied stay at their means. The time of day has no mean, and cannot stand still, so
the chain is run through the day instead.
"""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.behaviour.formula import Formula, is_clock
from geoengine.behaviour.observations import Observations
from geoengine.covariate import Covariate, Encoding
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.hmm import (
    Spline,
    StateModel,
    Uncertainty,
    check_independent,
    check_varies,
    interval_of,
    long_run_shares,
    shares_through_cycle,
)
from geoengine.landscape import Covariates, MapLayer, column_covariate, is_called, open_landscape
from geoengine.maps.grid import Grid, OnDemand, bounds_of
from geoengine.measures import column_name
from geoengine.options import ModellingOptions
from geoengine.options.measures import MEASURES
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.reading import names_a_file
from geoengine.records import Clock
from geoengine.tracks.tracks import Tracks
from geoengine.wording import listed

_MOST_LEVELS = 20
_FEWEST_STEPS, _FEWEST_WINDOWS = 30, 5  # of a class; fewer would give it shares of 0 or 100%


@dataclass(frozen=True)
class TransitionCovariates:
    """Covariates at the steps of a series. `table` has a column for each term of the formula."""

    formula: Formula
    table: Floats
    available: Covariates
    missing: dict[str, float]  # the share of the steps at which each lacks a value
    unfitted: dict[
        str, tuple[str, ...]
    ]  # classes that count as missing, since the model met too little of them
    is_class_of_animals: bool  # the class of the interaction, as a sex is and a season is not

    def effects(self, model: StateModel) -> Effects:
        return Effects(model, self)


def measure_covariates(
    observations: Observations,
    options: ModellingOptions,
    formula: Formula | None,
    layers: Sequence[MapLayer],
    progress: Progress,
) -> TransitionCovariates:
    """Measure the covariates asked for, or those of a saved model's formula. `layers` may be open already."""
    tracks, rows, columns = observations.tracks, observations.rows, observations.tracks.columns.column_names
    asked, saved = options.transition_covariate, formula.encodings if formula else ()
    asked = asked if all(isinstance(name, str) for name in asked) else ()  # layers in memory stand for all
    crossed = [options.interaction] if options.interaction and not saved else []
    files = [name for name in asked if names_a_file(name) and name not in columns]
    if files or not layers:
        landscape = replace(options, landscape=(*options.landscape, *files))
        layers = (
            open_landscape(landscape, tracks.projection, bounds_of(tracks.xy), progress)
            if landscape.landscape
            else []
        )
    names = [each.name for each in saved] or list(asked)
    of_neighbours = any(name.startswith("neighbour") and name not in columns for name in names)
    options = replace(options, neighbours=(options.neighbours or 1) if of_neighbours else 0)
    available = Covariates.of(tracks, layers, options, progress)
    names = [
        found for name in names or [layer.name for layer in layers] for found in _resolve(name, available)
    ]
    crossed = [found for name in crossed for found in _resolve(name, available)]
    names, classes = list(dict.fromkeys(names + crossed)), (*options.categorical, *crossed)
    measured = {each.name: each for each in available.at_fixes(rows, set(names).__contains__, progress)}
    covariates = [
        measured[name]
        if name in measured
        else column_covariate(tracks, name, name in classes or _has_levels(name, saved)).take(rows)
        for name in names
    ]
    fewest = max(_FEWEST_STEPS, _FEWEST_WINDOWS * observations.window)
    encodings = tuple(saved) or tuple(_encoding(each, fewest) for each in covariates)
    for encoding, each in zip(encodings, covariates, strict=True):
        if (encoding.levels is None) != (each.levels is None):
            kind, flag = ("classes", "--categorical") if encoding.levels else ("a quantity", "--continuous")
            raise InputError(f"The model takes {each.name!r} as {kind}, but here it is not. See {flag}.")
    values = {
        encoding.name: encoding.values_of(each) for encoding, each in zip(encodings, covariates, strict=True)
    }
    missing = {name: _share_missing(name, each) for name, each in values.items()}
    formula = formula or _formula(encodings, values, crossed, tracks, options)
    table = formula.table(values)
    if not saved:
        straight = [column for column, term in enumerate(formula.terms) if not term.is_bend]
        terms = [f"The covariate {formula.terms[column].name!r}" for column in straight]
        for term, column in zip(terms, straight, strict=True):
            check_varies(table[:, column], term)
        check_independent(table[:, straight], terms)
    level, animal = values.get(formula.interaction or "", np.full(len(rows), np.nan)), tracks.animal[rows]
    seen = ~np.isnan(level)
    is_fixed = len(np.unique(animal[seen] * _MOST_LEVELS + level[seen])) == len(np.unique(animal[seen]))
    unfitted = {
        each.name: Encoding.of(each.take(np.isnan(values[each.name]))).labels
        for each in covariates
        if each.levels
    }
    return TransitionCovariates(formula, table, available, missing, unfitted, is_fixed)


def _formula(
    encodings: tuple[Encoding, ...],
    values: Mapping[str, Floats],
    crossed: Sequence[str],
    tracks: Tracks,
    options: ModellingOptions,
) -> Formula:
    splines = {
        each.name: Spline.of(
            values[each.name], each.period, options.knots, _midnight(tracks, each.name) * is_clock(each)
        )
        for each in encodings
        if each.levels is None
        and (options.effect_shape == "smooth" or (options.effect_shape == "auto" and is_clock(each)))
    }
    formula = Formula(encodings, {name: each for name, each in splines.items() if each.width}, *crossed[:1])
    if crossed and (len(crossed) > 1 or not formula.levels):
        raise OptionError(
            f"--interaction {options.interaction} must hold classes. For a raster, see --categorical."
        )
    if crossed and len(encodings) == 1:
        raise OptionError(
            f"--interaction {options.interaction} needs another --transition-covariate, whose effect may differ by it."
        )
    return formula


def _midnight(tracks: Tracks, clock: str) -> float:
    """Return the hour that ends a step from solar midnight. Knots start there, so that no time zone is favoured."""
    is_placed = clock == "time_of_day" and tracks.clock is Clock.UTC and tracks.projection.crs is not None
    longitude = tracks.projection.to_lonlat(np.median(tracks.xy, axis=0))[0] if is_placed else 0.0
    return float(tracks.interval / 3600 - longitude / 15)


def _has_levels(name: str, saved: Sequence[Encoding]) -> bool:
    return any(each.name == name and each.levels for each in saved)


def _resolve(name: str, available: Covariates) -> list[str]:
    """Return the covariates that a name stands for. A layer stands for its value, or the distance to it."""
    on_offer = available.names
    columns = available.tracks.columns.column_names
    if name in on_offer or name in MEASURES or column_name(available.tracks, name) in columns:
        return [name]
    layers = [layer.name for layer in available.layers if is_called(layer, name)]
    if not layers:
        raise InputError(
            f"The covariate {name!r} is not a column, a layer of --landscape or a file. "
            f"There are: {listed([*columns, *on_offer], 40)}."
        )
    return [layer if layer in on_offer else f"{layer}_distance" for layer in layers]


def _encoding(covariate: Covariate, fewest: int) -> Encoding:
    if np.isinf(covariate.values).any():
        raise InputError(f"The covariate {covariate.name!r} has an infinite value. Leave such cells empty.")
    levels = Encoding.of(covariate).levels or ()
    if len(levels) > _MOST_LEVELS:
        raise AnalysisError(
            f"The covariate {covariate.name!r} has {len(levels):,} classes, and the limit is "
            f"{_MOST_LEVELS}. Merge some."
        )
    if levels:
        codes, counts = np.unique(covariate.values, return_counts=True)
        if len(common := codes[(counts >= fewest) & ~np.isnan(codes)]) < 2:
            found = (
                f"is {levels[0]} at every fix"
                if len(levels) == 1
                else f"has no two classes of {fewest} fixes"
            )
            raise AnalysisError(f"The covariate {covariate.name!r} {found}, so it can explain nothing.")
        covariate = replace(
            covariate, values=np.where(np.isin(covariate.values, common), covariate.values, np.nan)
        )
    check_varies(covariate.values, f"The covariate {covariate.name!r}")
    return Encoding.of(covariate, reference=True)


def _share_missing(name: str, values: Floats) -> float:
    missing = float(np.isnan(values).mean())
    lacking = f"The covariate {name!r} has no usable value at {100 * missing:.3g}% of the fixes"
    if missing > 0.5:
        raise AnalysisError(f"{lacking}. Check that it covers the tracks, or leave it out.")
    return missing


_CURVE_POINTS = 49
_MOST_PHASES = 24
_MOST_DRAWN = 50  # animals with a daily cycle of their own
_CELLS_AT_ONCE = 20_000
_BEYOND_RANGE = 0.1  # of a covariate's fitted range; the map is left empty farther out


@dataclass(frozen=True)
class Effects:
    """A model with the covariates that it was given."""

    model: StateModel
    covariates: TransitionCovariates

    def curves(self, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
        """Return each state's long-run share against each covariate, and the test of its effect."""
        formula, curves = self._formula, []
        for encoding in formula.encodings:
            name, is_class = encoding.name, encoding.name == formula.interaction
            own, crossed = formula.columns(name), formula.columns(name, crossed=True)
            curve = self._curve(encoding, uncertainty, {}) | {"p_value": None}
            if uncertainty and self.model.n_states > 1:
                all_crossed = [column for column, term in enumerate(formula.terms) if term.level is not None]
                by_animal = self.covariates.is_class_of_animals
                tested = own + (all_crossed if is_class else crossed)
                curve |= uncertainty.test(tested, is_class and by_animal)._asdict()
                if crossed:
                    curve["interaction"] = {"class": formula.interaction} | uncertainty.test(
                        crossed, by_animal
                    )._asdict()
            if is_clock(encoding) and not crossed and 0 < len(self.model.owners) <= _MOST_DRAWN:
                curve["animals"] = self._through_day({}, self.model.hmm, of_animals=True).T.round(4).tolist()
            curves.append(curve)
            for code, level in enumerate(formula.levels if crossed else ()):
                within = self._curve(
                    encoding, uncertainty, {str(formula.interaction): np.array([float(code)])}
                )
                curves.append(
                    within | {"covariate": f"{name} ({formula.interaction} = {level})", "p_value": None}
                )
        return curves

    def of_animals(self, hmm: Any) -> Floats:
        """Return the (animals, states) long-run shares that the animals would have under the same covariates."""
        return self._shares({}, hmm, of_animals=True)

    def _curve(
        self, encoding: Encoding, uncertainty: Uncertainty | None, held: Mapping[str, Floats]
    ) -> dict[str, Any]:
        values = self._range(encoding)
        quantity = (
            partial(self._through_day, held)
            if is_clock(encoding)
            else partial(self._shares, {**held, encoding.name: values})
        )
        shares = interval_of(self.model.hmm, uncertainty, quantity, "probability")
        sides = {key: side.reshape(len(values), -1).T for key, side in shares._asdict().items()}
        return {
            "covariate": encoding.name,
            "unit": encoding.unit,
            "values": list(encoding.labels or values.tolist()),
        } | {key: side.tolist() if np.isfinite(side).all() else None for key, side in sides.items()}

    def on_map(self, grid: Grid, progress: Progress) -> Sequence[Any] | None:
        """Return a band of long-run shares for each state, or None if no covariate belongs to a place."""
        available, logit = self.covariates.available, self._logit
        mapped = {each.name: each for each in self._formula.encodings if each.name in available.of_places}
        if not mapped:
            return None
        terms = [
            k for name in mapped for k in self._formula.columns(name) if not self._formula.terms[k].is_bend
        ]
        margin = _BEYOND_RANGE * (logit.highest - logit.lowest)
        lowest, highest = (logit.lowest - margin)[terms], (logit.highest + margin)[terms]
        spilled, starts = TemporaryFile(), []  # noqa: SIM115  # all states at once may not fit in memory
        for rows in blocks(grid.rows, _CELLS_AT_ONCE // grid.columns + 1):
            progress("Mapping long-run states", rows.start / grid.rows)
            strip = replace(grid, north=grid.north - rows.start * grid.cell_size, rows=rows.stop - rows.start)
            found = available.at_places(strip.centres(), mapped.keys(), silent)
            values = {each.name: mapped[each.name].values_of(each) for each in found}
            table = self._formula.table(values, logit.centre)[:, terms]
            known = ((table >= lowest) & (table <= highest)).all(axis=1)
            starts.append((rows, spilled.tell()))
            spilled.write(
                np.where(known, self._shares(values, self.model.hmm).T, np.nan).astype(np.float32).tobytes()
            )

        def band(state: int) -> Any:
            shares = np.empty(grid.shape, np.float32)
            for rows, start in starts:
                spilled.seek(start + state * shares[rows].nbytes)
                spilled.readinto(shares[rows].data)
            return shares

        weakref.finalize(band, spilled.close)
        return OnDemand(self.model.n_states, band)

    @property
    def _logit(self) -> Any:
        return self.model.hmm.transitions

    @property
    def _formula(self) -> Formula:
        return self.covariates.formula

    def _range(self, encoding: Encoding) -> Floats:
        if encoding.levels:
            return np.arange(len(encoding.levels), dtype=float)
        if is_clock(encoding):
            return self._day[0]
        first = self._formula.columns(encoding.name)[0]
        low, high = (
            (0, encoding.period)
            if encoding.period
            else (self._logit.lowest[first], self._logit.highest[first])
        )
        return np.linspace(low, high, _CURVE_POINTS)

    @cached_property
    def _day(self) -> tuple[Floats, int]:
        """Some hours of the day at which fixes were taken, and the number of steps from one to the next."""
        tracks = self.covariates.available.tracks
        steps = max(round(86_400 / tracks.interval), 1)
        phases = min(steps, _MOST_PHASES)
        return np.sort((tracks.time[0] / 3600 + np.arange(phases) * 24 / phases) % 24), round(steps / phases)

    def _shares(self, values: Mapping[str, Floats], hmm: Any, of_animals: bool = False) -> Floats:
        if any(map(is_clock, self._formula.encodings)):
            return self._through_day(values, hmm, of_animals).mean(axis=0)
        return long_run_shares(self._matrices(values, hmm, of_animals))

    def _through_day(self, values: Mapping[str, Floats], hmm: Any, of_animals: bool = False) -> Floats:
        hours, steps = self._day
        matrices = [
            self._matrices({**values, **dict.fromkeys(("time_of_day", "solar_time"), hour)}, hmm, of_animals)
            for hour in hours[:, None]
        ]
        return shares_through_cycle(np.linalg.matrix_power(np.array(matrices), steps))

    def _matrices(self, values: Mapping[str, Floats], hmm: Any, of_animals: bool) -> Floats:
        table = self._formula.table(values, self._logit.centre)
        return np.asarray(
            hmm.transitions.of_each_owner(table) if of_animals else hmm.transitions.matrices(table)
        )
