"""`analyse` for a study that fits in memory."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from itertools import chain

from geoengine.association.studies import Study
from geoengine.maps.canvas import Canvas
from geoengine.options.catalogue import AnalyseOptions
from geoengine.parallel import meanwhile
from geoengine.progress import Progress
from geoengine.reading import release_memory
from geoengine.result import Result
from geoengine.steps.analysis_layers import fix_layers, summary_layers, write_analysis_layers
from geoengine.steps.drivers_of_analysis import explain_analysis, open_landscape_of
from geoengine.steps.grouping import fit_groups, label_groups, sum_groups, sum_maps, write_groups
from geoengine.steps.idle_options import idle_options
from geoengine.steps.modelling import find_states
from geoengine.steps.observing import choose_observed, entropy_if_observed, mapped_fixes, observes_entropy
from geoengine.steps.preparing import cleaning_account
from geoengine.steps.provenance import provenance
from geoengine.steps.reporting import write_report
from geoengine.steps.state_files import write_long_run_states, write_model_files
from geoengine.store.staging import Stage
from geoengine.store.vectors import Layer
from geoengine.tracks.cleaning import Cleaned


def analyse_in_memory(cleaned: Cleaned, options: AnalyseOptions, stage: Stage, progress: Progress) -> Result:
    """Write all results but the summary, and return that."""
    tracks = cleaned.tracks
    stage.protect([*cleaned.records.files, options.model, options.deployments])
    options, chosen = choose_observed(tracks, options)
    grouping = label_groups(tracks, options)
    entropy, measured = entropy_if_observed(cleaned, options, progress)
    canvas = Canvas.around(mapped_fixes(tracks, entropy, options), tracks.projection, options)
    landscape = open_landscape_of(cleaned, canvas, options, stage, progress) if options.landscape else []
    noise = cleaned.findings.position_noise if cleaned.findings else None
    states = find_states(tracks, entropy, options, progress, layers=landscape, position_noise=noise)

    progress("Drawing maps", 0.0)
    write_long_run_states(states, canvas, stage, progress)
    if options.separate_models:
        groups = fit_groups(canvas, tracks, entropy, grouping, options, stage, progress)
    else:
        groups = sum_groups(canvas, tracks, entropy, states, *grouping)
    grouped = write_groups(groups, canvas, options, stage, progress)

    def draw() -> list[Layer]:
        sum_maps(canvas, entropy, states).write(canvas, stage)
        return summary_layers(tracks, entropy, states)

    fixes = fix_layers(cleaned, entropy, states, options)
    release_memory()
    # Writing the fixes is the longest step of all and takes one core, so the rest is made meanwhile.
    with meanwhile(draw) as drawn:
        layers = chain(fixes, _when_ready(drawn))
        write_analysis_layers(layers, tracks.projection, options, stage, progress)
    del fixes, layers, drawn
    release_memory()
    write_model_files(states, stage)

    found = Result(states.summary, states.lines, states.warnings)
    result = (
        provenance(options)
        + cleaning_account(cleaned.given_states(states.state > 0))
        + chosen
        + measured
        + found
        + canvas.account()
        + grouped
    )
    result += idle_options(options)
    study = Study.of(tracks, states, entropy, options) if landscape or options.report else None
    if study and landscape:
        from geoengine.steps.overlaying import overlay_states

        if options.target == "entropy" and not observes_entropy(options):
            options = replace(options, target=f"p_state{states.n_states}")
        result += overlay_states(study, landscape, options, stage, progress)
        result += explain_analysis(
            cleaned, landscape, entropy, states.probabilities, canvas, options, stage, progress
        )
    if options.report:
        write_report(stage, result, progress, study, landscape)
    return result


def _when_ready(layers: Future[list[Layer]]) -> Iterator[Layer]:
    yield from layers.result()
