"""`states` and `fit_behaviour`: fit behavioural states, or apply a saved model. `analyse` and `drivers` do so too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoengine.behaviour.fit import BehaviourFit, apply_model, fit_model
from geoengine.behaviour.known import Labels
from geoengine.behaviour.maps import Study
from geoengine.behaviour.observations import (
    Observations,
    may_observe_entropy,
    observe,
    parse_observe,
    suitable_variables,
)
from geoengine.behaviour.saved import adopt_saved_model, load_model
from geoengine.behaviour.states import BUDGET_COLUMNS, States
from geoengine.errors import AnalysisError
from geoengine.hmm import COLUMNS
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import OnDemand
from geoengine.operations.pipeline import check_measures, load, provenance, write_report
from geoengine.options import MappingOptions, ModellingOptions, StatesOptions
from geoengine.own_files import STATELESS_FIXES, has_rows, read_seal, read_settings
from geoengine.progress import Progress
from geoengine.reading import split_layer
from geoengine.report.cleaning import cleaning_account
from geoengine.report.summary import Totals, describe_choice, describe_fit
from geoengine.result import Result
from geoengine.store.rasters import write_map
from geoengine.store.staging import Stage, staged_file
from geoengine.store.tables import write_table
from geoengine.store.vectors import write_geopackage
from geoengine.tracks.tracks import Tracks
from geoengine.wording import listed

if TYPE_CHECKING:
    from geoengine.landscape import MapLayer


_LARGE_STUDY = 250_000  # fixes; intervals take about as long as the fit
_BESIDE = ("report.html", "summary.json", "model.json", "parameters.csv", "time_budgets.csv")
_LONG_RUN = ("long_run_states.csv", "long_run_states.tif", "long_run_states.qml")
_OF_THE_FIT = ("observe", "states", "model", "transition_covariate", "per_track")
_OF_ENTROPY = ("dimension", "lag", "scaling", "use_altitude")
_OF_COVARIATES = ("weather", "neighbours", "species", "neighbour_radius", "radius", "categorical")
_OF_EFFECTS = ("effect_shape", "knots")
_OF_DRIVERS = ("target", "focal", "covariate", "exclude", "max_terms")
_OF_OVERLAY = ("class_field", "near", "permutations", "corridor_tracks")


def run(options: StatesOptions, progress: Progress) -> Result:
    prefix = f"{options.out.stem}."
    with staged_file(
        options.out, options.overwrite, [prefix + name for name in (*_BESIDE, *_LONG_RUN)]
    ) as stage:
        fit, options, result = _states(options, stage, progress)
        tracks = fit.tracks
        layers = [fit.fix_layer(), fit.stateless_layer()]
        write_geopackage(stage.path(options.out.name), tracks.projection.crs, layers, progress)
        canvas = Canvas.of(tracks, fit.paths.xy, MappingOptions())
        write_model_files(fit, result, canvas, stage, progress, prefix)
        whole = provenance(options) + result
        stage.write_json(f"{prefix}summary.json", whole.summary | {"warnings": result.warnings})
        if options.report:
            write_report(
                stage,
                whole,
                progress,
                Study(fit, canvas),
                alone_as=f"{prefix}report.html",
            )
    return result + Result(files=stage.files)


def fit_behaviour(options: ModellingOptions, progress: Progress) -> BehaviourFit:
    fit, _, result = _states(options, None, progress)
    vars(fit)["warnings"] = result.warnings  # in place, to keep what the fit has worked out
    return fit


def _states[Options: ModellingOptions](
    asked: Options, stage: Stage | None, progress: Progress
) -> tuple[BehaviourFit, Options, Result]:
    if asked.landscape and not asked.transition_covariate and not asked.model:
        asked = replace(asked, transition_covariate=asked.landscape)  # the only use for layers here
    options = adopt_saved_model(asked)
    tracks, options = load(options, stage, progress, for_entropy=may_observe_entropy(options.observe))
    observed, options, result = observe_as_asked(tracks, options, progress)
    fit = find_states(observed, options, progress)
    result = cleaning_account(tracks, fit.state > 0) + result + fit_account(fit, options)
    return fit, options, idle_options(options, asked.given) + result


def load_whole[Options: ModellingOptions](
    asked: Options, stage: Stage | None, progress: Progress
) -> tuple[Tracks, Options]:
    """Load tracks, or all the fixes of an analysis, whether they have a state or not."""
    sources = tuple(each for source in asked.tracks for each in _all_fixes_of(source))
    options = adopt_saved_model(replace(asked, tracks=sources))
    tracks, options = load(options, stage, progress, for_entropy=may_observe_entropy(options.observe))
    return tracks, replace(options, tracks=asked.tracks)


def fixes_of(source: Any) -> Any:
    """A results folder stands for its fixes."""
    if not isinstance(source, str | Path):
        return source
    files = (Path(source, name) for name in ("fixes.parquet", "analysis.gpkg"))
    return next((str(file) for file in files if file.is_file()), source)


def _all_fixes_of(source: Any) -> list[Any]:
    """Add the fixes without a state, but only while nothing has been edited."""
    if not isinstance(source := fixes_of(source), str | Path):
        return [source]
    path, layer = split_layer(source)
    package = path.with_name("analysis.gpkg") if path.name == "fixes.parquet" else path
    is_whole = (
        layer in ("", "fixes")
        and package.is_file()
        and read_seal(package)
        and read_settings(path)
        and has_rows(package, STATELESS_FIXES)
    )
    return [source, f"{package}:{STATELESS_FIXES}"] if is_whole else [source]


def lacking_fixes(tracks: Tracks, consequence: str) -> Result:
    """Warn if an export, an edit or an older version left out some of an analysis's fixes."""
    warning = (
        f"These fixes are only part of the tracks, and lack those at rest or at a colony. {consequence} "
        "For the whole, give the original tracks or an unedited results folder."
    )
    return Result(warnings=(warning,) * tracks.provenance.incomplete)


def states_of[Options: ModellingOptions](
    tracks: Tracks, options: Options, progress: Progress, wanted_for: str = ""
) -> tuple[States | None, Options, Result]:
    """Take the states of an analysis, unless others are asked for. One state is the same as none.

    Tracks without states get some unasked only if they are `wanted_for` a result, such as "ranges".
    """
    if options.states == 1:
        return None, options, Result()
    is_asked = any(getattr(options, name) != getattr(ModellingOptions, name) for name in _OF_THE_FIT)
    source, states, result = options.tracks[0], None, Result()
    if isinstance(source, States) and source.tracks.xy is tracks.xy:
        states = source
    elif "p_state1" in tracks.columns.column_names:
        states = States.read(tracks)
    if states and not is_asked and len(options.state_names) in (0, states.n_states):
        states = replace(states, names=options.state_names or states.names)
        result = Result(lines=(f"The states are those of the input: {listed(states.names)}.",))
    elif is_asked or options.state_names or wanted_for:
        try:
            observed, options, result = observe_as_asked(tracks, options, progress)
            states = find_states(observed, options, progress)
        except AnalysisError as problem:
            if is_asked or options.state_names:
                raise
            return None, options, Result(warnings=(f"There are no {wanted_for} by state. {problem}",))
        result += fit_account(replace(states, wants_intervals=False), options)
        result.summary.pop("intervals", None)  # of parameters, which are not given here
    return states if states and states.n_states > 1 else None, options, result


def observe_as_asked[Options: ModellingOptions](
    tracks: Tracks, options: Options, progress: Progress
) -> tuple[Observations, Options, Result]:
    """Measure the variables of a saved model, those asked for, or else those that suit the tracks."""
    result = Result()
    if options.model:
        saved = load_model(options.model)
        tracks, variables = saved.measuring(tracks), saved.variables
    elif not (variables := parse_observe(options.observe)):
        variables = suitable_variables(tracks)
        options = replace(options, observe=tuple(each.name for each in variables))
        result = Result(lines=(describe_choice(tracks, variables),))
    warnings = check_measures(tracks, [each.name for each in variables], options)
    observed = replace(observe(tracks, variables, progress), is_automatic=bool(result.lines))
    return observed, options, result + warnings


def find_states(
    observed: Observations, options: ModellingOptions, progress: Progress, layers: Sequence[MapLayer] = ()
) -> BehaviourFit:
    """Fit states, or apply the model that the options name. `layers` spares opening the landscape again."""
    saved, covariates = load_model(options.model) if options.model else None, None
    labels = Labels.read(observed, options.known) if options.known else None
    if saved.encodings if saved else options.transition_covariate or options.interaction:
        from geoengine.behaviour.covariates import measure_covariates  # most runs need no landscape

        covariates = measure_covariates(observed, options, saved.formula if saved else None, layers, progress)
    if saved:
        return apply_model(
            observed,
            saved,
            options.state_names,
            covariates,
            given=labels,
            seed=options.seed,
            progress=progress,
        )
    fit = fit_model(
        observed,
        options.states,
        options.state_names,
        covariates,
        per_track=options.per_track,
        random_effects=options.random_effects,
        labels=labels,
        seed=options.seed,
        progress=progress,
    )
    only_maps = not getattr(options, "report", True) and observed.only_windows and not covariates
    return replace(fit, wants_intervals=not (only_maps and len(observed.series) > _LARGE_STUDY))


def fit_account(fit: BehaviourFit, options: ModellingOptions, totals: Totals | None = None) -> Result:
    source = "" if fit.is_fitted else options.model.name if isinstance(options.model, Path) else "the model"
    return describe_fit(fit, totals or Totals.of(fit), options.states == "auto" and not options.known, source)


def write_model_files(
    fit: BehaviourFit, account: Result, canvas: Canvas, stage: Stage, progress: Progress, prefix: str = ""
) -> None:
    """Write the model and its tables and, if it has covariates, each state's long-run share as curves and a raster."""
    stage.write_json(f"{prefix}model.json", fit.saved.document)
    write_table(stage.path(f"{prefix}parameters.csv"), COLUMNS, fit.parameter_rows)
    write_table(stage.path(f"{prefix}time_budgets.csv"), BUDGET_COLUMNS, account.summary["time_budgets"])
    if fit.covariates is None:
        return
    stage.protect(fit.covariates.available.files)
    rows = [row for curve in fit.long_run_curves for row in _curve_rows(curve, fit.names)]
    write_table(stage.path(f"{prefix}long_run_states.csv"), list(rows[0]), rows)
    if (bands := fit.covariates.effects(fit.model).on_map(canvas.grid, progress)) is not None:
        when = fit.covariates.available.when([each.name for each in fit.saved.encodings])
        named = OnDemand(len(bands), lambda k: (fit.names[k] + when, bands[k]))
        write_map(canvas, stage.path(f"{prefix}long_run_states.tif"), named, fit.names)


def _curve_rows(curve: dict[str, Any], names: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for state, name in enumerate(names):
        for point, value in enumerate(curve["values"]):
            shares = {
                side: curve[side] and curve[side][state][point] for side in ("estimate", "lower", "upper")
            }
            yield {
                "covariate": curve["covariate"],
                "value": value,
                "state": state + 1,
                "state_name": name,
            } | shares


def idle_options(options: ModellingOptions, given: Sequence[str]) -> Result:
    """Warn of options that were given, and that nothing in the run uses."""
    has_covariates = bool(options.landscape or options.transition_covariate or options.model)
    uses = (
        (_OF_ENTROPY, may_observe_entropy(options.observe), "entropy is not observed"),
        (_OF_COVARIATES, has_covariates, "there is no --transition-covariate or --landscape"),
        (
            _OF_EFFECTS,
            options.transition_covariate and not options.model,
            "no --transition-covariate is fitted",
        ),
        (_OF_DRIVERS, options.landscape, "there is no --landscape. `drivers` can do without one"),
        (_OF_OVERLAY, options.landscape, "there is no --landscape"),
    )
    warnings = []
    for names, are_used, reason in uses:
        if not are_used and (idle := [name for name in names if name in given]):
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in idle)
            warnings.append(f"{flags} had no effect, because {reason}.")
    return Result(warnings=tuple(warnings))
