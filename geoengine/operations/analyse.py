"""`analyse`: from tracks to maps of entropy and states, in one go."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from geoengine.batching.workers import Workers, local_workers
from geoengine.errors import OptionError
from geoengine.options.catalogue import AnalyseOptions
from geoengine.progress import Progress
from geoengine.reading import estimated_rows, read_records
from geoengine.result import Result
from geoengine.steps.provenance import provenance
from geoengine.store.staging import Stage, staged_folder
from geoengine.tracks.projection import Placed, choose_projection

MOST_ROWS_IN_MEMORY = 12_000_000
_NEED_ALL_TRACKS = ("landscape", "transition_covariate", "per_track", "separate_models")


def run(options: AnalyseOptions, progress: Progress, workers: Workers | None = None) -> Result:
    with staged_folder(options.out, options.overwrite, "analyse") as stage:
        if needs_partitions(options):
            result = _in_partitions(_settled(options), stage, workers, progress)
        else:
            result = _in_memory(options, stage, progress)
        stage.write_json("summary.json", result.summary | {"warnings": result.warnings})
    return result + Result(files=stage.files)


def needs_partitions(options: AnalyseOptions) -> bool:
    """Whether the study is to be worked through a partition at a time."""
    whole = [f"--{name.replace('_', '-')}" for name in _NEED_ALL_TRACKS if getattr(options, name)]
    if options.partition_size and whole:
        raise OptionError(
            f"{whole[0]} needs all tracks in memory at once, so leave out it or --partition-size."
        )
    return bool(options.partition_size) or (not whole and estimated_rows(options) > MOST_ROWS_IN_MEMORY)


def _in_memory(options: AnalyseOptions, stage: Stage, progress: Progress) -> Result:
    from geoengine.steps.in_memory import analyse_in_memory
    from geoengine.steps.observing import observes_entropy
    from geoengine.steps.preparing import clean_placed

    # A saved model's interval can decide how a file without times is read.
    reading = _settled(options) if options.model else options
    records = read_records(reading, progress)
    placed = Placed.on(records, choose_projection(records, options.crs))
    options = _settled(options)
    cleaned = clean_placed(placed, options, progress, for_entropy=observes_entropy(options))

    # The tracks now hold the positions and times that matter.
    gone = np.empty(0)
    cleaned = replace(cleaned, records=replace(records, x=gone, y=gone, time=gone))
    del records, placed
    return analyse_in_memory(cleaned, options, stage, progress)


def _in_partitions(
    options: AnalyseOptions, stage: Stage, workers: Workers | None, progress: Progress
) -> Result:
    from geoengine.steps.partitioned import analyse_in_partitions

    with nullcontext(workers) if workers else local_workers() as at_work:
        return analyse_in_partitions(options, stage, at_work, progress) + provenance(options)


def _settled(options: AnalyseOptions) -> AnalyseOptions:
    """Return the options with those of a saved model, or of the step that wrote the input."""
    from geoengine.steps.saved_models import settle_options  # slow to load

    return settle_options(options)
