"""`entropy`: the entropy of the path around each fix."""

import numpy as np

from geoengine.behaviour.observations import nothing_measured, skipped_tracks
from geoengine.measures import measure
from geoengine.operations.pipeline import check_measures, load
from geoengine.options import EntropyOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.report.summary import describe_entropy, describe_skipped
from geoengine.result import Result
from geoengine.store.fixes import fix_layer
from geoengine.store.staging import staged_file
from geoengine.store.vectors import write_geopackage


def run(options: EntropyOptions, progress: Progress) -> Result:
    with staged_file(options.out, options.overwrite) as stage:
        tracks, options = load(options, stage, progress)
        check_measures(tracks, ["entropy"], options)
        entropy = measure(tracks, "entropy", progress).values
        if not (measured := np.isfinite(entropy)).any():
            raise nothing_measured(tracks, ["entropy"])
        layer = fix_layer(tracks, np.arange(len(tracks)), {"entropy": entropy})
        write_geopackage(stage.path(options.out.name), tracks.projection.crs, [layer], progress)
    counts = {
        "analysed_fixes": int(measured.sum()),
        "fixes_without_window": int(np.sum(~measured & ~tracks.resting)),
    }
    result = (
        cleaning_account(tracks)
        + describe_entropy(tracks, int(measured.sum()))
        + Result(counts, files=stage.files)
    )
    return result + describe_skipped(skipped_tracks(tracks, measured, ["entropy"]))
