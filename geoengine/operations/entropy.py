"""`entropy`: the entropy of the path around each fix."""

import numpy as np

from geoengine.maps.fix_layer import fix_layer
from geoengine.options.catalogue import EntropyOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.measuring import adopt_earlier_settings, carried_settings, measure_entropy
from geoengine.steps.preparing import cleaning_account, prepare_tracks
from geoengine.store.staging import staged_file
from geoengine.store.vectors import write_geopackage


def run(options: EntropyOptions, progress: Progress) -> Result:
    options = adopt_earlier_settings(options)
    with staged_file(options.out, options.overwrite) as stage:
        cleaned = prepare_tracks(options, progress)
        stage.protect(cleaned.records.files)
        entropy, measured = measure_entropy(cleaned, options, progress)
        layer = fix_layer(cleaned, np.arange(len(entropy)), {"entropy": entropy}, carried_settings(options))
        write_geopackage(stage.path(options.out.name), cleaned.tracks.projection.crs, [layer], progress)
    return cleaning_account(cleaned) + measured + Result(files=stage.files)
