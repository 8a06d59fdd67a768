"""`selection` and `fit_selection`: what animals choose to step into, from what was within their reach."""

from dataclasses import replace

from geoengine.association.selection import SelectionFit, select
from geoengine.errors import OptionError
from geoengine.landscape import Covariates, VectorLayer
from geoengine.operations.covariates import open_around
from geoengine.operations.pipeline import provenance, write_report
from geoengine.operations.states import load_whole, states_of
from geoengine.options import FitSelectionOptions, SelectionOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.report.landscape import describe_landscape, describe_selection
from geoengine.result import Result
from geoengine.store.staging import Stage, staged_folder
from geoengine.wording import listed


def run(options: SelectionOptions, progress: Progress) -> Result:
    with staged_folder(options.out, options.overwrite, "selection") as stage:
        fit, result = _fit(options, stage, progress)
        grid, warnings = fit.grid(options.cell_size, options.extent)
        fit.write(stage, grid, progress)
        result += Result(warnings=warnings)
        if options.report:
            from geoengine.report.selection_sections import add_selection  # which draws

            write_report(
                stage,
                replace(result, lines=fit.lines),
                progress,
                title="Habitat selection",
                sections=lambda page: add_selection(page, fit, grid),
            )
        stage.write_json("selection.json", result.summary | {"warnings": result.warnings})
    return result + Result(files=stage.files)


def fit_selection(options: FitSelectionOptions, progress: Progress) -> SelectionFit:
    return _fit(options, None, progress)[0]


def _fit(asked: FitSelectionOptions, stage: Stage | None, progress: Progress) -> tuple[SelectionFit, Result]:
    """Without a stage this serves the library, which fits states only when it is asked to."""
    tracks, options = load_whole(asked, stage, progress)
    layers, opened = open_around(tracks.xy, tracks.projection, options, stage, progress)
    available = Covariates.of(tracks, layers, replace(options, neighbours=0, weather=None), progress)
    names = _names(available, options)
    states, options, of_states = states_of(tracks, options, progress, "coefficients" if stage else "")
    fit = select(
        available,
        names,
        states,
        curved=options.effects == "curved",
        alternatives=options.alternatives,
        seed=options.seed,
        progress=progress,
    )
    found = describe_selection(fit)
    result = provenance(options) + cleaning_account(tracks) + opened
    result += describe_landscape(available, fit.parts[0].uncovered) + of_states + found
    return replace(fit, lines=found.lines, warnings=result.warnings), result


def _names(available: Covariates, options: FitSelectionOptions) -> list[str]:
    """Return one covariate for each layer, since its others would mostly say the same, and those that are asked for."""
    usual = [
        layer.name + ("_inside" if layer.dimension == 2 else "_distance")
        if isinstance(layer, VectorLayer)
        else layer.name
        for layer in available.layers
    ]
    known = [
        each.name for each in available.of_layers if not each.name.endswith(("_airspeed", "_waterspeed"))
    ]
    if unknown := [name for name in options.covariate if name not in known]:
        raise OptionError(
            f"--covariate {unknown[0]} is not known at the places where an animal might have gone. "
            f"There are: {listed(known, 60)}."
        )
    offered = available.offered(options.covariate, options.exclude)
    if not (names := [name for name in known if name in offered and name in (*usual, *options.covariate)]):
        raise OptionError("No covariate is left to select. Give more with --landscape, or exclude fewer.")
    return names
