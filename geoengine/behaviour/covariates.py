"""Transition covariates: their values at the fixes, and what they do to the long-run share of each state.

Covariates that are not being varied stay at their means. The time of day has no mean, and cannot stand still, so
the chain is run through the day instead.
"""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.behaviour.observations import Observations
from geoengine.behaviour.saved import is_clock, terms_of
from geoengine.covariate import Covariate, Encoding
from geoengine.errors import AnalysisError, InputError
from geoengine.hmm import (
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
from geoengine.options import CovariateOptions
from geoengine.options.measures import MEASURES
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.reading import names_a_file
from geoengine.wording import listed

_MOST_LEVELS = 20


@dataclass(frozen=True)
class TransitionCovariates:
    """Covariates at the steps of a series. `table` has a column for each term of each encoding."""

    encodings: tuple[Encoding, ...]
    table: Floats
    available: Covariates
    missing: dict[str, float]  # the share of the steps at which each lacks a value

    def effects(self, model: StateModel) -> "Effects":
        return Effects(model, self)


def measure_covariates(
    observations: Observations,
    asked: Sequence[str],
    options: CovariateOptions,
    saved: Sequence[Encoding],
    layers: Sequence[MapLayer],
    progress: Progress,
) -> TransitionCovariates:
    """Measure the covariates asked for, or those of a saved model. `layers` may be open already."""
    tracks, rows, columns = observations.tracks, observations.rows, observations.tracks.columns.column_names
    asked = asked if all(isinstance(name, str) for name in asked) else ()  # layers in memory stand for all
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
    names = list(
        dict.fromkeys(
            found for name in names or [layer.name for layer in layers] for found in _resolve(name, available)
        )
    )
    measured = {each.name: each for each in available.at_fixes(rows, set(names).__contains__, progress)}
    covariates = [
        measured[name]
        if name in measured
        else column_covariate(tracks, name, name in options.categorical or _has_levels(name, saved)).take(
            rows
        )
        for name in names
    ]
    encodings = tuple(saved) or tuple(map(_encoding, covariates))
    for encoding, each in zip(encodings, covariates, strict=True):
        if (encoding.levels is None) != (each.levels is None):
            kind, flag = ("classes", "--categorical") if encoding.levels else ("a quantity", "--continuous")
            raise InputError(f"The model takes {each.name!r} as {kind}, but here it is not. See {flag}.")
    tables = [encoding.table(each) for encoding, each in zip(encodings, covariates, strict=True)]
    missing = {each.name: _share_missing(each, table) for each, table in zip(encodings, tables, strict=True)}
    table = np.hstack(tables)
    if not saved:
        terms = [f"The covariate {term!r}" for encoding in encodings for term in encoding.terms]
        for term, values in zip(terms, table.T, strict=True):
            check_varies(values, term)
        check_independent(table, terms)
    return TransitionCovariates(encodings, table, available, missing)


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


def _encoding(covariate: Covariate) -> Encoding:
    if np.isinf(covariate.values).any():
        raise InputError(f"The covariate {covariate.name!r} has an infinite value. Leave such cells empty.")
    encoding = Encoding.of(covariate, reference=True)
    if len(levels := encoding.labels) == 1:
        raise AnalysisError(
            f"The covariate {covariate.name!r} is {levels[0]} at every fix, so it can explain nothing."
        )
    if len(levels) > _MOST_LEVELS:
        raise AnalysisError(
            f"The covariate {covariate.name!r} has {len(levels):,} classes, and the limit is "
            f"{_MOST_LEVELS}. Merge some."
        )
    check_varies(covariate.values, f"The covariate {covariate.name!r}")
    return encoding


def _share_missing(encoding: Encoding, table: Floats) -> float:
    missing = float(np.isnan(table[:, 0]).mean())
    lacking = f"The covariate {encoding.name!r} has no usable value at {100 * missing:.3g}% of the fixes"
    if missing > 0.5:
        raise AnalysisError(f"{lacking}. Check that it covers the tracks, or leave it out.")
    return missing


_CURVE_POINTS = 49
_MOST_PHASES = 24
_CELLS_AT_ONCE = 20_000
_BEYOND_RANGE = 0.1  # of a covariate's fitted range; the map is left empty farther out


@dataclass(frozen=True)
class Effects:
    """A model with the covariates that it was given."""

    model: StateModel
    covariates: TransitionCovariates

    def curves(self, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
        """Return each state's long-run share against each covariate, and the test of its effect."""
        curves = []
        for encoding in self.covariates.encodings:
            terms, values = self._terms(encoding), self._range(encoding)
            table = np.full((len(values), self.model.n_covariates), np.nan)
            table[:, terms] = encoding.encode(values).T
            quantity = (
                partial(self._by_phase, table[:1]) if is_clock(encoding) else partial(self._shares, table)
            )
            shares = interval_of(self.model.hmm, uncertainty, quantity, "probability")
            curve = {
                "covariate": encoding.name,
                "unit": encoding.unit,
                "p_value": uncertainty.p_value(terms) if uncertainty and self.model.n_states > 1 else None,
                "values": list(encoding.labels or values.tolist()),
            }
            sides = {key: side.reshape(len(values), -1).T for key, side in shares._asdict().items()}
            curves.append(
                curve
                | {key: side.tolist() if np.isfinite(side).all() else None for key, side in sides.items()}
            )
        return curves

    def on_map(self, grid: Grid, progress: Progress) -> Sequence[Any] | None:
        """Return a band of long-run shares for each state, or None if no covariate belongs to a place."""
        available, logit = self.covariates.available, self._logit
        mapped = {each.name: each for each in self.covariates.encodings if each.name in available.of_places}
        if not mapped:
            return None
        margin = _BEYOND_RANGE * (logit.highest - logit.lowest)
        spilled, starts = TemporaryFile(), []  # noqa: SIM115  # all states at once may not fit in memory
        for rows in blocks(grid.rows, _CELLS_AT_ONCE // grid.columns + 1):
            progress("Mapping long-run states", rows.start / grid.rows)
            strip = replace(grid, north=grid.north - rows.start * grid.cell_size, rows=rows.stop - rows.start)
            table = np.tile(logit.centre, (strip.rows * strip.columns, 1))
            for found in available.at_places(strip.centres(), mapped.keys(), silent):
                table[:, self._terms(mapped[found.name])] = mapped[found.name].table(found)
            known = ((table >= logit.lowest - margin) & (table <= logit.highest + margin)).all(axis=1)
            starts.append((rows, spilled.tell()))
            spilled.write(
                np.where(known, self._shares(table, self.model.hmm).T, np.nan).astype(np.float32).tobytes()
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

    def _terms(self, encoding: Encoding) -> range:
        return terms_of(encoding, self.covariates.encodings)

    def _range(self, encoding: Encoding) -> Floats:
        if encoding.levels:
            return np.arange(len(encoding.levels), dtype=float)
        if is_clock(encoding):
            return self._day[0]
        first = self._terms(encoding)[0]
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

    def _shares(self, table: Floats, hmm: Any) -> Floats:
        if any(is_clock(each) for each in self.covariates.encodings):
            return self._by_phase(table, hmm).mean(axis=0)
        return long_run_shares(hmm.transitions.matrices(table))

    def _by_phase(self, table: Floats, hmm: Any) -> Floats:
        clock = next(each for each in self.covariates.encodings if is_clock(each))
        hours, steps = self._day
        tables = np.tile(table, (len(hours), 1, 1))
        tables[:, :, self._terms(clock)] = clock.encode(hours).T[:, None]
        matrices = np.array([hmm.transitions.matrices(each) for each in tables])
        return shares_through_cycle(np.linalg.matrix_power(matrices, steps))
