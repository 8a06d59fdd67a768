"""`rasterise`: a measure or any numeric column as a map."""

import numpy as np

from geoengine.errors import InputError
from geoengine.maps.canvas import Canvas
from geoengine.maps.paths import Paths
from geoengine.measures import measure
from geoengine.operations.pipeline import check_measures, load
from geoengine.options import RasteriseOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.report.map_skill import skill_account
from geoengine.result import Result
from geoengine.store.rasters import mask_of, write_estimate, write_uncertainty
from geoengine.store.staging import staged_file


def run(options: RasteriseOptions, progress: Progress) -> Result:
    out = options.out
    errors = out.with_suffix(".uncertainty.tif")
    beside = [out.with_suffix(".qml"), mask_of(out), errors, errors.with_suffix(".qml")]
    with staged_file(out, options.overwrite, [path.name for path in beside]) as stage:
        tracks, options = load(options, stage, progress, for_entropy=options.column.lower() == "entropy")
        checked = check_measures(tracks, [options.column.lower()], options)
        values, unit, _, _ = measure(tracks, options.column, progress)
        paths = Paths.through(tracks, np.isfinite(values), alone=tracks.interval)
        if len(paths) == 0:
            raise InputError(f"Column {options.column!r} has no value at any usable fix.")
        canvas, names = Canvas.of(tracks, paths.xy, options), [options.column]
        estimate = canvas.estimate(canvas.sum_cells(paths, values[paths.fix, None], tracks.identities))
        write_estimate(canvas, stage.path(out.name), estimate, names, unit)
        write_uncertainty(canvas, stage.path(errors.name), [(names, estimate)])
        progress("Drawing maps", 1.0)
    mapped = canvas.account() + skill_account([(names, estimate.skill)], canvas)
    return cleaning_account(tracks) + checked + mapped + Result(files=stage.files)
