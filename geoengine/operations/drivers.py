"""`drivers` and `find_drivers`: what in the landscape, and which other animals, go with a behaviour."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from geoengine.arrays import Flags, Integers
from geoengine.association.drivers import DriverFit, explain
from geoengine.association.predictions import PredictionMap, SavedDrivers, load_drivers
from geoengine.behaviour.diagnostics import may_be_descriptive
from geoengine.behaviour.observations import may_observe_entropy
from geoengine.behaviour.saved import adopt_saved_model, contradictions, load_model, refuse_contradictions
from geoengine.behaviour.states import States
from geoengine.covariate import Covariate
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.hmm import MOST_STATES
from geoengine.landscape import Covariates, MapLayer, RasterLayer, column_covariate
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import bounds_of
from geoengine.measures import measure, probability_of
from geoengine.operations.covariates import open_around
from geoengine.operations.pipeline import check_measures, load, provenance, write_report
from geoengine.operations.states import find_states, fit_account, fixes_of, observe_as_asked
from geoengine.options import MEASURES, OPERATIONS, DriversOptions, FindingOptions, parse_options
from geoengine.progress import Progress
from geoengine.report.cleaning import PART_ONLY, cleaning_account
from geoengine.report.landscape import describe_drivers, describe_landscape, describe_prediction
from geoengine.result import Result
from geoengine.store.rasters import write_map
from geoengine.store.staging import Stage, staged_folder
from geoengine.store.vectors import write_geopackage
from geoengine.tracks.cleaning import COARSEST_INTERVAL
from geoengine.tracks.tracks import Column, Tracks
from geoengine.wording import duration, listed

_TOWARDS_NEIGHBOUR = re.compile(r"(approach|speed_toward)(_.+)?")
_PROBABILITY = re.compile(r"p_state(\d+)")
_FASTEST = "p_state0"  # stands for the last state until they have been counted
_OF_ENTROPY = ("window", "dimension", "lag", "scaling", "use_altitude")
_OF_MEANING = ("radius", "neighbour_radius", *_OF_ENTROPY)  # other values would give other quantities
_OF_STATES = ("states", "state_names", "observe", "transition_covariate", "per_track", "known", "interaction")


def run(options: DriversOptions, progress: Progress) -> Result:
    source, fit = options.model, None
    saved = load_drivers(source) if isinstance(source, Path) else getattr(source, "saved", source)
    with staged_folder(options.out, options.overwrite, "drivers") as stage:
        tracks, options = _load(_adopt(saved, options) if saved else options, stage, progress)
        canvas = Canvas.around(tracks.xy, tracks.projection, options)
        available, result = measure_landscape(tracks, canvas, options, stage, progress, saved)
        if saved:
            prediction, found = _apply(saved, available, canvas, options, stage, progress)
        else:
            states, measured = _states_for(tracks, options, progress)
            result += measured
            fit, prediction, found = write_drivers(available, states, canvas, options, stage, progress)
        result = cleaning_account(tracks) + result + found
        if options.report:
            whole = provenance(options) + result
            write_report(
                stage,
                whole,
                progress,
                layers=available.layers,
                drivers=fit.document() if fit else None,
                prediction=prediction,
            )
    return result + Result(files=stage.files)


def find_drivers(options: FindingOptions, progress: Progress) -> DriverFit:
    tracks, options = _load(options, None, progress)
    available, opened = measure_landscape(tracks, None, options, None, progress)
    states, measured = _states_for(tracks, options, progress)
    fit, found = _fit(available, states, options, progress)
    return replace(
        fit, lines=found.lines, warnings=(cleaning_account(tracks) + opened + measured + found).warnings
    )


def _load[Options: FindingOptions](
    options: Options, stage: Stage | None, progress: Progress
) -> tuple[Tracks, Options]:
    options = replace(options, tracks=tuple(map(fixes_of, options.tracks)))
    of_states = _is_of_states(options) and may_observe_entropy(options.observe)
    tracks, options = load(
        options, stage, progress, for_entropy=options.target == "entropy" or bool(of_states)
    )
    if not options.state_names:
        options = replace(options, target=probability_of(tracks, options.target))
    too_coarse = "target" not in options.given and tracks.interval > COARSEST_INTERVAL
    return tracks, replace(options, target=_FASTEST) if too_coarse else options


def _is_of_states(options: FindingOptions, tracks: Tracks | None = None) -> bool:
    """Whether the target is a state of this run, by number or by name. Refuse a number that it cannot have."""
    name, names = options.target, options.state_names
    if not isinstance(options, DriversOptions) and getattr(options, "model", None):
        names = names or load_model(options.model).names
    if number := _PROBABILITY.fullmatch(name):
        count = len(names) or (MOST_STATES if options.states == "auto" else int(options.states))
        if int(number[1]) > count or (name == _FASTEST and "target" in options.given):
            raise OptionError(
                f"--target {name} does not exist: the states are numbered 1 to {count}. See --states."
            )
        return True
    if name.lower() in MEASURES or (tracks and name in tracks.columns.column_names):
        return False
    return name.casefold() in map(str.casefold, names) if names else may_be_descriptive(name)


def measure_landscape(
    tracks: Tracks,
    canvas: Canvas | None,
    options: FindingOptions,
    stage: Stage | None,
    progress: Progress,
    saved: SavedDrivers | None = None,
) -> tuple[Covariates, Result]:
    """Open the layers around the tracks and the map, and refuse the names in the options that mean nothing."""
    corners = np.reshape([bounds_of(tracks.xy), *([canvas.grid.bounds] if canvas else [])], (-1, 2))
    layers, opened = open_around(corners, tracks.projection, options, stage, progress)
    if _TOWARDS_NEIGHBOUR.fullmatch(options.target) and options.neighbours is None:
        options = replace(options, neighbours=1)
    available = Covariates.of(tracks, _as_fitted(layers, saved) if saved else layers, options, progress)
    if saved:
        drivers = saved.model.drivers
        own = [driver.name for driver in drivers if driver.name in (*tracks.columns.column_names, *MEASURES)]
        return available.with_columns(own, [each.name for each in drivers if each.levels is not None]), opened
    available = available.with_columns(options.covariate, options.categorical)
    available.offered(options.covariate, options.exclude)
    _focal(tracks, options)
    if not _is_of_states(options, tracks) and options.target.lower() not in MEASURES:
        _measured(options.target, available, progress)
    return available, opened


def _states_for(tracks: Tracks, options: FindingOptions, progress: Progress) -> tuple[States | None, Result]:
    """Return the states that the target is of, if any: the input's own, unless this run asks for them otherwise."""
    if not _is_of_states(options, tracks):
        return None, check_measures(tracks, [options.target.lower()], options)
    if not {*_OF_ENTROPY, *_OF_STATES, "model"} & set(options.given):
        if "p_state1" in tracks.measured:
            return None, Result()
        if options.target in tracks.columns.column_names or (
            options.target == _FASTEST and _last_state(tracks)
        ):
            return None, Result(lines=("The target is one of the input's own states.",))
    observed, options, measured = observe_as_asked(tracks, adopt_saved_model(options), progress)
    fit = find_states(observed, options, progress)
    return fit, measured + fit_account(fit, options)


def _last_state(tracks: Tracks) -> int:
    names = tracks.measured if "p_state1" in tracks.measured else tracks.columns.column_names
    return max((int(match[1]) for match in map(_PROBABILITY.fullmatch, names) if match), default=0)


def _target(
    available: Covariates, states: States | None, options: FindingOptions, progress: Progress
) -> tuple[Covariate, int]:
    """Return the behaviour to explain, for the animals of --focal, and the number of fixes behind each value."""
    tracks, name = states.with_states if states else available.tracks, options.target
    if name == _FASTEST or (
        name == "entropy" and "target" not in options.given and states and states.entropy is None
    ):
        name = f"p_state{_last_state(tracks)}"
    number, count = _PROBABILITY.fullmatch(name := probability_of(tracks, name)), _last_state(tracks)
    if not number and not (states and _is_of_states(options, tracks)):
        column = _measured(name, replace(available, tracks=tracks), progress)
    elif not number or not 1 <= int(number[1]) <= count:
        found = f"are {listed(states.names, MOST_STATES)}" if states else f"are numbered 1 to {count}"
        raise AnalysisError(f"--target {name} does not exist: the states {found}. See --states.")
    elif name not in tracks.measured and "entropy" in tracks.columns.column_names:
        column = measure(tracks, name)._replace(window=tracks.settings.window)
    else:
        column = measure(tracks, name)
    return Covariate(
        name, np.where(_focal(tracks, options), column.values, np.nan), column.unit
    ), column.window


def _measured(name: str, available: Covariates, progress: Progress) -> Column:
    """Return a measure, a column of the input or a covariate, at every fix."""
    tracks, approach = available.tracks, _TOWARDS_NEIGHBOUR.fullmatch(name)
    if name.lower() not in MEASURES and name not in (*tracks.columns.column_names, *tracks.measured):
        wanted = f"neighbour{approach[2] or ''}_{approach[1]}" if approach else name
        for found in available.at_fixes(np.arange(len(tracks)), wanted.__eq__, progress):
            if found.levels is None and found.period is None:
                return Column(found.values, found.unit)
        if approach:
            also = (
                f", and a --species column that holds {approach[2][1:]!r}."
                if approach[2]
                else ". Give --group."
            )
            raise InputError(f"--target {name} needs animals tracked together{also}")
    try:
        return measure(tracks, name, progress)
    except InputError as problem:
        raise InputError(
            f"{problem} --target may also be {', '.join(MEASURES)}, approach, p_stateN or a state's name."
        ) from None


def _focal(tracks: Tracks, options: FindingOptions) -> Flags:
    """Return which fixes are of the species to explain."""
    if options.focal is None:
        return np.ones(len(tracks), dtype=bool)
    if options.species is None:
        raise OptionError("--focal needs --species, the column that says which species each animal is.")
    species = column_covariate(tracks, options.species, as_category=True)
    if options.focal not in (levels := species.levels or ()):
        raise OptionError(
            f"--focal {options.focal} is not in column {options.species}, which holds {listed(levels)}."
        )
    return species.values == levels.index(options.focal)


def _fit(
    available: Covariates, states: States | None, options: FindingOptions, progress: Progress
) -> tuple[DriverFit, Result]:
    target, window = _target(available, states, options, progress)
    fit = explain(
        available,
        available.offered(options.covariate, options.exclude),
        target,
        window=window,
        max_terms=options.max_terms,
        settings={
            name: getattr(options, name) for name in ("neighbours", "species", "focal", "complete_layers")
        },
        seed=options.seed,
        progress=progress,
    )
    part_only = (
        available.tracks.provenance.incomplete and window == 1 and not _PROBABILITY.fullmatch(target.name)
    )
    described = describe_landscape(available, fit.missing) + describe_drivers(fit)
    return fit, described + Result(warnings=(PART_ONLY,) * part_only)


def write_drivers(
    available: Covariates,
    states: States | None,
    canvas: Canvas,
    options: FindingOptions,
    stage: Stage,
    progress: Progress,
) -> tuple[DriverFit, PredictionMap, Result]:
    """Fit a driver model, and write it with its tables, map and fitted values.

    An analysis has written every fix already, so it gets only those that the model was fitted to.
    """
    fit, found = _fit(available, states, options, progress)
    fix = None if isinstance(options, DriversOptions) else fit.fitted_fixes
    prediction, mapped = _write_predictions(fit.saved, available, fit.target, canvas, stage, progress, fix)
    found += mapped
    fit = replace(fit, lines=found.lines, warnings=found.warnings)
    fit.write(stage)
    return fit, prediction, found


def try_drivers(
    available: Covariates,
    states: States,
    canvas: Canvas,
    options: FindingOptions,
    stage: Stage,
    progress: Progress,
) -> tuple[dict[str, Any] | None, PredictionMap | None, Result]:
    """Like `write_drivers`, with the fit as a document. Data too thin for it do not cost the user the analysis."""
    try:
        fit, prediction, found = write_drivers(available, states, canvas, options, stage, progress)
    except AnalysisError as problem:
        return None, None, Result(warnings=(f"No driver model was fitted. {problem.args[0]}",))
    return fit.document(), prediction, found


def _write_predictions(
    saved: SavedDrivers,
    available: Covariates,
    target: Covariate | None,
    canvas: Canvas,
    stage: Stage,
    progress: Progress,
    fix: Integers | None = None,
) -> tuple[PredictionMap, Result]:
    if fix is None:
        fix = np.flatnonzero(np.isfinite(available.tracks.time if target is None else target.values))
    layer, r2 = saved.at_fixes(available, fix, target, progress)
    write_geopackage(stage.path("drivers.gpkg"), canvas.crs, [layer], progress)
    prediction = saved.on_map(available, canvas, progress)
    write_map(canvas, stage.path("prediction.tif"), [(prediction.label, prediction.band)], unit=saved.unit)
    described = describe_prediction(saved, prediction, bool(available.layers))
    return prediction, Result({} if r2 is None else {"r2_of_fitted": r2}) + described


def _adopt(saved: SavedDrivers, options: DriversOptions) -> DriversOptions:
    """Measure the covariates and the target as they were measured for the model."""
    declared = OPERATIONS["drivers"]
    names = saved.settings.keys() & {option.name for option in declared.options}
    checked = parse_options(
        declared, {name: saved.settings[name] for name in names} | {"tracks": "tracks", "out": "out"}
    )
    settings = {name: getattr(checked, name) for name in sorted(names)}
    fixed = {name: value for name, value in settings.items() if name in _OF_MEANING}
    refuse_contradictions(contradictions(options, fixed | {"target": saved.target}))
    unset = {name: value for name, value in settings.items() if name not in options.given}
    if not any(
        each.startswith("neighbour") for each in (saved.target, *(d.name for d in saved.model.drivers))
    ):
        unset |= {"neighbours": 0, "neighbour_radius": None}
    return replace(options, **unset, target=saved.target, given=(*options.given, *unset, "target"))


def _as_fitted(layers: list[MapLayer], saved: SavedDrivers) -> list[MapLayer]:
    """Take each raster for what its namesake held, whatever its values suggest."""
    drivers = {driver.name: driver for driver in saved.model.drivers}
    return [
        replace(
            layer,
            categorical=layer.name in drivers and drivers[layer.name].levels is not None,
            elevation=f"{layer.name}_slope" in drivers,
        )
        if isinstance(layer, RasterLayer) and drivers.keys() & {layer.name, f"{layer.name}_slope"}
        else layer
        for layer in layers
    ]


def _apply(
    saved: SavedDrivers,
    available: Covariates,
    canvas: Canvas,
    options: DriversOptions,
    stage: Stage,
    progress: Progress,
) -> tuple[PredictionMap, Result]:
    tracks, absent = available.tracks, {driver.name for driver in saved.model.drivers} - set(available.names)
    if absent := absent | {driver.name for driver in saved.surface.model.drivers} - available.of_places:
        raise InputError(
            f"The driver model needs {listed(sorted(absent))}. Give --landscape layers with the names that it was "
            "fitted on, and --home or --weather if it used them."
        )
    target, warnings = None, list[str]()
    # States that were fitted anew would be other states.
    if _last_state(tracks) or not _PROBABILITY.fullmatch(saved.target):
        try:
            warnings += check_measures(tracks, [saved.target.lower()], options).warnings
            target, _ = _target(available, None, options, progress)
        except (InputError, AnalysisError) as problem:
            warnings.append(f"The model cannot be tested on these tracks. {problem}")
    if not np.isclose(tracks.interval, saved.interval, rtol=0.05):
        warnings.append(
            f"The model was fitted at {duration(saved.interval)}, and these tracks are at "
            f"{duration(tracks.interval)}. Entropy, speed and turning depend on that; see --interval."
        )
    prediction, written = _write_predictions(saved, available, target, canvas, stage, progress)
    r2 = written.summary.get("r2_of_fitted")
    line = f"Applied the model of {saved.target}." + (
        "" if r2 is None else f" Its R² on these tracks is {r2:.3f}."
    )
    return prediction, describe_landscape(available, {}) + Result(
        lines=(line,), warnings=tuple(warnings)
    ) + written
