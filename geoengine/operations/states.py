"""`states`: fit behavioural states, or apply a saved model."""

from dataclasses import replace

from geoengine.association.studies import Study
from geoengine.maps.canvas import Canvas
from geoengine.options.catalogue import StatesOptions
from geoengine.options.writing import MappingOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.idle_options import idle_options
from geoengine.steps.measuring import carried_settings
from geoengine.steps.modelling import find_states
from geoengine.steps.observing import choose_observed, entropy_if_observed, observes_entropy
from geoengine.steps.preparing import cleaning_account, prepare_tracks
from geoengine.steps.provenance import provenance
from geoengine.steps.reporting import write_report
from geoengine.steps.saved_models import settle_options
from geoengine.steps.state_files import MODEL_FILES, write_long_run_states, write_model_files
from geoengine.store.staging import staged_file
from geoengine.store.vectors import write_geopackage


def run(options: StatesOptions, progress: Progress) -> Result:
    if options.landscape and not options.transition_covariate and not options.model:
        options = replace(options, transition_covariate=options.landscape)  # the only use for layers here
    options = settle_options(options)
    prefix = f"{options.out.stem}."
    page = f"{prefix}report.html"
    companions = [page, *(prefix + name for name in MODEL_FILES)]
    with staged_file(options.out, options.overwrite, companions) as stage:
        cleaned = prepare_tracks(options, progress, for_entropy=observes_entropy(options))
        stage.protect([*cleaned.records.files, options.model, options.weather, options.deployments])
        options, chosen = choose_observed(cleaned.tracks, options)
        entropy, measured = entropy_if_observed(cleaned, options, progress)
        noise = cleaned.findings.position_noise if cleaned.findings else None
        states = find_states(cleaned.tracks, entropy, options, progress, position_noise=noise)
        layer = states.layer(cleaned, entropy, carried_settings(options))
        write_geopackage(stage.path(options.out.name), cleaned.tracks.projection.crs, [layer], progress)
        write_model_files(states, stage, prefix)
        if states.covariates:
            canvas = Canvas.around(cleaned.tracks.xy, cleaned.tracks.projection, MappingOptions())
            write_long_run_states(states, canvas, stage, progress, prefix)
        found = Result(states.summary, states.lines, states.warnings)
        result = (
            idle_options(options)
            + cleaning_account(cleaned.given_states(states.state > 0))
            + chosen
            + measured
            + found
        )
        if options.report:
            study = Study.of(cleaned.tracks, states, entropy, options)
            write_report(stage, provenance(options) + result, progress, study, alone_as=page)
    return result + Result(files=stage.files)
