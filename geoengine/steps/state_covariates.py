"""The covariates of switching state at the fixes: columns, landscape layers and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.covariate import Covariate
from geoengine.errors import AnalysisError, InputError
from geoengine.hmm import check_independent, check_varies
from geoengine.landscape import MapLayer
from geoengine.maps.grid import bounds_of
from geoengine.options.modelling import ModellingOptions
from geoengine.progress import Progress
from geoengine.reading import names_a_file, split_layer
from geoengine.result import Result
from geoengine.steps.saved_models import Encoding
from geoengine.steps.surroundings import Surroundings, column_covariate, open_landscape
from geoengine.tracks.tracks import Tracks
from geoengine.wording import listed

_MOST_LEVELS = 20


@dataclass(frozen=True)
class SwitchingCovariates:
    """Covariates at the steps of a series. `table` has a column for each term of each encoding."""

    encodings: tuple[Encoding, ...]
    table: Floats
    surroundings: Surroundings
    account: Result


def measure_covariates(
    tracks: Tracks,
    rows: Integers,
    options: ModellingOptions,
    saved: Sequence[Encoding],
    layers: Sequence[MapLayer],
    progress: Progress,
) -> SwitchingCovariates:
    """Measure the covariates that the options name, or those of a saved model. `layers` may be open already."""
    asked, columns = options.transition_covariate, tracks.columns.column_names
    files = [name for name in asked if names_a_file(name) and name not in columns]
    if files or not layers:
        landscape = replace(options, landscape=tuple(dict.fromkeys([*options.landscape, *files])))
        layers = (
            open_landscape(landscape, tracks.projection, bounds_of(tracks.xy), progress)
            if landscape.landscape
            else []
        )
    names = [each.name for each in saved] or list(asked)
    of_neighbours = any(name.startswith("neighbour") and name not in columns for name in names)
    options = replace(options, neighbours=(options.neighbours or 1) if of_neighbours else 0)
    surroundings = Surroundings.of(tracks, layers, options, progress)
    names = list(
        dict.fromkeys(
            found
            for name in names or [layer.name for layer in layers]
            for found in _resolve(name, surroundings)
        )
    )
    on_offer = {each.name for each in (*surroundings.of_layers, *surroundings.others)}
    measured = {each.name: each for each in surroundings.at_fixes(rows, set(names).__contains__, progress)}
    covariates = [
        measured[name]
        if name in on_offer
        else column_covariate(tracks, name, name in options.categorical or _has_levels(name, saved)).take(
            rows
        )
        for name in names
    ]
    encodings = tuple(saved) or tuple(_encoding(each, each.name not in on_offer) for each in covariates)
    tables = [encoding.encode(each) for encoding, each in zip(encodings, covariates, strict=True)]
    warnings = [
        warning
        for encoding, table in zip(encodings, tables, strict=True)
        for warning in _check_gaps(encoding, table)
    ]
    account = Result(
        warnings=(*surroundings.warnings, *warnings), files=tuple(layer.path for layer in layers)
    )
    table = np.hstack(tables)
    if not saved:
        terms = [f"The covariate {term!r}" for encoding in encodings for term in encoding.terms]
        for term, values in zip(terms, table.T, strict=True):
            check_varies(values, term)
        check_independent(table, terms)
    return SwitchingCovariates(encodings, table, surroundings, account)


def _has_levels(name: str, saved: Sequence[Encoding]) -> bool:
    return any(each.name == name and each.levels for each in saved)


def _resolve(name: str, surroundings: Surroundings) -> list[str]:
    """Return the covariates that a name stands for. A layer stands for its value, or the distance to it."""
    on_offer = [each.name for each in (*surroundings.of_layers, *surroundings.others)]
    columns = surroundings.tracks.columns.column_names
    if name in on_offer or name in columns:
        return [name]
    path, part = split_layer(name)
    layers = [
        layer.name
        for layer in surroundings.layers
        if name == layer.name or (layer.path.resolve() == path.resolve() and part in ("", layer.name))
    ]
    if not layers:
        raise InputError(
            f"The covariate {name!r} is not a column, a layer of --landscape or a file. "
            f"There are: {listed([*columns, *on_offer], 40)}."
        )
    return [layer if layer in on_offer else f"{layer}_distance" for layer in layers]


def _encoding(covariate: Covariate, is_column: bool) -> Encoding:
    if np.isinf(covariate.values).any():
        raise InputError(f"The covariate {covariate.name!r} has an infinite value. Leave such cells empty.")
    levels = None
    if covariate.levels is not None:
        levels = tuple(
            covariate.levels[int(code)] for code in np.unique(covariate.values) if not np.isnan(code)
        )
        if len(levels) == 1:
            raise AnalysisError(
                f"The covariate {covariate.name!r} is {levels[0]} at every fix, so it can explain nothing."
            )
        if len(levels) > _MOST_LEVELS:
            raise AnalysisError(
                f"The covariate {covariate.name!r} has {len(levels):,} classes, and the limit is "
                f"{_MOST_LEVELS}. Merge some."
            )
    check_varies(covariate.values, f"The covariate {covariate.name!r}")
    return Encoding(covariate.name, covariate.unit, levels, covariate.period, is_column)


def _check_gaps(encoding: Encoding, table: Floats) -> list[str]:
    missing = float(np.isnan(table[:, 0]).mean())
    lacking = f"The covariate {encoding.name!r} has no usable value at {100 * missing:.3g}% of the fixes"
    if missing > 0.5:
        raise AnalysisError(f"{lacking}. Check that it covers the tracks, or leave it out.")
    return [f"{lacking}; its mean stands in there, which weakens its effect."] * (missing > 0)
