"""`drivers`: what in the landscape, and which other animals, go with a behaviour."""

from dataclasses import replace

import numpy as np

from geoengine.covariate import Covariate
from geoengine.errors import AnalysisError, InputError
from geoengine.landscape import MapLayer, RasterLayer
from geoengine.maps.canvas import Canvas
from geoengine.options import OPERATIONS
from geoengine.options.catalogue import DriversOptions
from geoengine.options.parsing import parse_options
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.driver_models import SavedDrivers, load_drivers
from geoengine.steps.driver_study import offer_covariates
from geoengine.steps.drivers_of_analysis import open_landscape_of
from geoengine.steps.explaining import explain, write_predictions
from geoengine.steps.measuring import adopt_earlier_settings, measure_entropy
from geoengine.steps.modelling import find_states
from geoengine.steps.observing import choose_observed, entropy_if_observed, observes_entropy
from geoengine.steps.preparing import cleaning_account, prepare_tracks
from geoengine.steps.provenance import provenance
from geoengine.steps.reporting import write_report
from geoengine.steps.saved_models import contradictions, refuse_contradictions
from geoengine.steps.surroundings import Surroundings
from geoengine.steps.targets import (
    TOWARDS_NEIGHBOUR,
    as_probability,
    is_windowed,
    measure_target,
    of_focal_species,
)
from geoengine.store.staging import Stage, staged_folder
from geoengine.tracks.cleaning import COARSEST_INTERVAL, Cleaned
from geoengine.wording import duration, listed

_FASTEST = "p_state0"  # stands for the last state until they have been counted
_OF_ENTROPY = ("window", "dimension", "lag", "scaling", "use_altitude")
_OF_MEANING = ("radius", "neighbour_radius", *_OF_ENTROPY)  # other values would give other quantities
_OF_STATES = ("states", "state_names", "observe", "transition_covariate", "per_track")


def run(options: DriversOptions, progress: Progress) -> Result:
    saved = load_drivers(options.model) if options.model else None
    options = _adopt(saved, options) if saved else adopt_earlier_settings(options)
    if TOWARDS_NEIGHBOUR.fullmatch(options.target) and options.neighbours is None:
        options = replace(options, neighbours=1)
    with staged_folder(options.out, options.overwrite, "drivers") as stage:
        cleaned = prepare_tracks(options, progress, for_entropy=_needs_entropy(options))
        tracks = cleaned.tracks
        if not saved and "target" not in options.given and tracks.interval > COARSEST_INTERVAL:
            options = replace(options, target=_FASTEST)
        canvas = Canvas.around(tracks.xy, tracks.projection, options)
        layers = open_landscape_of(cleaned, canvas, options, stage, progress)
        surroundings = Surroundings.of(
            tracks, _as_fitted(layers, saved) if saved else layers, options, progress
        )
        stage.protect([*cleaned.records.files, options.model])
        if saved:
            found = _apply(saved, cleaned, surroundings, canvas, options, stage, progress)
        else:
            target, measured = _target(cleaned, surroundings, options, progress)
            found = measured + explain(cleaned, surroundings, target, canvas, options, stage, progress)
        result = cleaning_account(cleaned) + found
        if options.report:
            write_report(stage, provenance(options) + result, progress, layers=layers)
    return result + Result(files=stage.files)


def _needs_entropy(options: DriversOptions) -> bool:
    return options.target == "entropy" or (is_windowed(options.target) and observes_entropy(options))


def _target(
    cleaned: Cleaned, surroundings: Surroundings, options: DriversOptions, progress: Progress
) -> tuple[Covariate, Result]:
    name = options.target
    # An earlier step's entropy or states are measured again if this run asks for them otherwise.
    renewing: tuple[str, ...] = _OF_ENTROPY if name == "entropy" else ()
    if name.startswith("p_state") and options.model is None:
        renewing = (*_OF_ENTROPY, *_OF_STATES)
    if name in cleaned.tracks.columns.column_names and not set(renewing) & set(options.given):
        return measure_target(name, surroundings, progress), Result(
            lines=(f"The target is the input's own column {name}.",)
        )
    if not is_windowed(name):
        return measure_target(name, surroundings, progress), Result()
    options, chosen = choose_observed(cleaned.tracks, options)
    if _needs_entropy(options) and cleaned.tracks.interval > COARSEST_INTERVAL and options.interval is None:
        raise AnalysisError(
            f"The fixes are {duration(cleaned.tracks.interval)} apart, which is too coarse for entropy. Use --target "
            "speed or turning, or a state's probability such as p_state2."
        )
    if name == "entropy":
        entropy, measured = measure_entropy(cleaned, options, progress)
        return Covariate(name, entropy, "bits"), measured
    entropy, measured = entropy_if_observed(cleaned, options, progress)
    states = find_states(cleaned.tracks, entropy, options, progress)
    name = f"p_state{states.n_states}" if name == _FASTEST else name
    return as_probability(name, states.probabilities), chosen + measured + Result(
        states.summary, states.lines, states.warnings
    )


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
    return replace(options, **unset, target=saved.target)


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
    cleaned: Cleaned,
    surroundings: Surroundings,
    canvas: Canvas,
    options: DriversOptions,
    stage: Stage,
    progress: Progress,
) -> Result:
    columns, drivers = cleaned.tracks.columns.column_names, saved.model.drivers
    own = tuple(driver.name for driver in drivers if driver.name in columns)
    classes = tuple(driver.name for driver in drivers if driver.levels is not None)
    surroundings, _ = offer_covariates(
        cleaned, surroundings, replace(options, covariate=own, categorical=classes)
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
            target = of_focal_species(
                _target(cleaned, surroundings, options, progress)[0], cleaned.tracks, options
            )
        except (InputError, AnalysisError) as problem:
            warnings.append(f"The model cannot be tested on these tracks. {problem}")
    if not np.isclose(cleaned.tracks.interval, saved.interval, rtol=0.05):
        warnings.append(
            f"The model was fitted at {duration(saved.interval)}, and these tracks are at "
            f"{duration(cleaned.tracks.interval)}. Entropy, speed and turning depend on that; see --interval."
        )
    written = write_predictions(cleaned, surroundings, saved, target, canvas, stage, progress)
    r2 = written.summary.get("r2_of_fitted")
    line = f"Applied the model of {saved.target}." + (
        "" if r2 is None else f" Its R² on these tracks is {r2:.3f}."
    )
    return surroundings.account([]) + Result(lines=(line,), warnings=tuple(warnings)) + written
