"""`drivers`: what in the landscape, and which other animals, go with a behaviour."""

from dataclasses import replace

import numpy as np

from geoengine.behaviour.observations import may_observe_entropy
from geoengine.behaviour.saved import adopt_saved_model, contradictions, refuse_contradictions
from geoengine.behaviour.states import States
from geoengine.covariate import Covariate
from geoengine.errors import AnalysisError, InputError
from geoengine.landscape import MapLayer, RasterLayer
from geoengine.landscape.surroundings import Surroundings, open_landscape
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import bounds_of
from geoengine.operations._driver_models import SavedDrivers, load_drivers
from geoengine.operations._driver_study import offer_covariates
from geoengine.operations._explaining import explain, write_predictions
from geoengine.operations._targets import (
    TOWARDS_NEIGHBOUR,
    as_probability,
    measure_target,
    of_focal_species,
)
from geoengine.operations.pipeline import check_measures, load, provenance, write_report
from geoengine.operations.states import find_states, fit_account, observe_as_asked
from geoengine.options import OPERATIONS, DriversOptions, ExplainingOptions, parse_options
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.result import Result
from geoengine.store.staging import Stage, staged_folder
from geoengine.tracks.cleaning import COARSEST_INTERVAL
from geoengine.tracks.tracks import Tracks
from geoengine.wording import duration, listed

_FASTEST = "p_state0"  # stands for the last state until they have been counted
_OF_ENTROPY = ("window", "dimension", "lag", "scaling", "use_altitude")
_OF_MEANING = ("radius", "neighbour_radius", *_OF_ENTROPY)  # other values would give other quantities
_OF_STATES = ("states", "state_names", "observe", "transition_covariate", "per_track")


def run(options: DriversOptions, progress: Progress) -> Result:
    saved = load_drivers(options.model) if options.model else None
    options = _adopt(saved, options) if saved else options
    if TOWARDS_NEIGHBOUR.fullmatch(options.target) and options.neighbours is None:
        options = replace(options, neighbours=1)
    with staged_folder(options.out, options.overwrite, "drivers") as stage:
        tracks, options = load(options, stage, progress, for_entropy=_needs_entropy(options))
        if not saved and "target" not in options.given and tracks.interval > COARSEST_INTERVAL:
            options = replace(options, target=_FASTEST)
        canvas = Canvas.around(tracks.xy, tracks.projection, options)
        layers = open_landscape_of(tracks, canvas, options, stage, progress)
        surroundings = Surroundings.of(
            tracks, _as_fitted(layers, saved) if saved else layers, options, progress
        )
        if saved:
            found = _apply(saved, tracks, surroundings, canvas, options, stage, progress)
        else:
            target, measured = _target(tracks, surroundings, options, progress)
            found = measured + explain(tracks, surroundings, target, canvas, options, stage, progress)
        result = cleaning_account(tracks) + found
        if options.report:
            write_report(stage, provenance(options) + result, progress, layers=layers)
    return result + Result(files=stage.files)


def _needs_entropy(options: DriversOptions) -> bool:
    return options.target == "entropy" or (
        options.target.startswith("p_state") and may_observe_entropy(options.observe)
    )


def _target(
    tracks: Tracks, surroundings: Surroundings, options: DriversOptions, progress: Progress
) -> tuple[Covariate, Result]:
    name = options.target
    if not name.startswith("p_state"):
        checked = check_measures(tracks, [name.lower()], options)
        return measure_target(name, surroundings, progress), checked
    # An earlier step's states are fitted again if this run asks for them otherwise.
    renewing = set() if options.model else {*_OF_ENTROPY, *_OF_STATES} & set(options.given)
    if name in (*tracks.columns.column_names, *tracks.measured) and not renewing:
        return measure_target(name, surroundings, progress), Result(
            lines=(f"The target is the input's own column {name}.",)
        )
    observed, options, measured = observe_as_asked(tracks, adopt_saved_model(options), progress)
    fit = find_states(observed, options, progress)
    name = f"p_state{fit.n_states}" if name == _FASTEST else name
    return as_probability(name, fit.probabilities), measured + fit_account(fit, options)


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
    return replace(options, **unset, target=saved.target, given=(*options.given, *unset))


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
    tracks: Tracks,
    surroundings: Surroundings,
    canvas: Canvas,
    options: DriversOptions,
    stage: Stage,
    progress: Progress,
) -> Result:
    columns, drivers = tracks.columns.column_names, saved.model.drivers
    own = tuple(driver.name for driver in drivers if driver.name in columns)
    classes = tuple(driver.name for driver in drivers if driver.levels is not None)
    surroundings, _ = offer_covariates(
        tracks, surroundings, replace(options, covariate=own, categorical=classes)
    )
    known = {each.name for each in (*surroundings.of_layers, *surroundings.others)}
    absent = {driver.name for driver in drivers} - known
    if absent := absent | {driver.name for driver in saved.surface.model.drivers} - surroundings.of_places:
        raise InputError(
            f"{options.model} needs {listed(sorted(absent))}. Give --landscape layers with the names that it was "
            "fitted on, and --home or --weather if it used them."
        )
    target, warnings = None, []
    # States that were fitted anew would be other states.
    if saved.target in columns or not saved.target.startswith("p_state"):
        try:
            target = of_focal_species(_target(tracks, surroundings, options, progress)[0], tracks, options)
        except (InputError, AnalysisError) as problem:
            warnings.append(f"The model cannot be tested on these tracks. {problem}")
    if not np.isclose(tracks.interval, saved.interval, rtol=0.05):
        warnings.append(
            f"The model was fitted at {duration(saved.interval)}, and these tracks are at "
            f"{duration(tracks.interval)}. Entropy, speed and turning depend on that; see --interval."
        )
    written = write_predictions(tracks, surroundings, saved, target, canvas, stage, progress)
    r2 = written.summary.get("r2_of_fitted")
    line = f"Applied the model of {saved.target}." + (
        "" if r2 is None else f" Its R² on these tracks is {r2:.3f}."
    )
    return surroundings.account([]) + Result(lines=(line,), warnings=tuple(warnings)) + written


def open_landscape_of(
    tracks: Tracks, canvas: Canvas, options: ExplainingOptions, stage: Stage, progress: Progress
) -> list[MapLayer]:
    """Open the layers around the tracks and the map, and keep their files from being replaced."""

    corners = np.reshape([canvas.grid.bounds, bounds_of(tracks.xy)], (-1, 2))
    layers = open_landscape(options, tracks.projection, bounds_of(corners), progress)
    stage.protect([*(layer.path for layer in layers), options.weather])
    return layers


def explain_analysis(
    states: States,
    layers: list[MapLayer],
    canvas: Canvas,
    options: ExplainingOptions,
    stage: Stage,
    progress: Progress,
) -> Result:
    """Write the driver files. Data too thin for a driver model do not cost the user the rest of the analysis."""
    surroundings, name = Surroundings.of(states.tracks, layers, options, progress), options.target
    if name == "entropy" and states.entropy is None:
        name = f"p_state{states.n_states}"
    if name.startswith("p_state"):
        target = as_probability(name, states.probabilities)
    else:
        target = measure_target(name, surroundings, progress)
    try:
        return explain(states.tracks, surroundings, target, canvas, options, stage, progress)
    except AnalysisError as problem:
        return Result(warnings=(f"No driver model was fitted. {problem.args[0]}",))
