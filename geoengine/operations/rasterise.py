"""`rasterise`: a measure or any numeric column as a smoothed GeoTIFF."""

import numpy as np

from geoengine.errors import InputError
from geoengine.maps.canvas import Canvas
from geoengine.maps.paths import Paths
from geoengine.measures import measure
from geoengine.operations.pipeline import check_measures, load
from geoengine.options import RasteriseOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.result import Result
from geoengine.store.rasters import write_map
from geoengine.store.staging import staged_file


def run(options: RasteriseOptions, progress: Progress) -> Result:
    style = [options.out.with_suffix(".qml").name]
    with staged_file(options.out, options.overwrite, style) as stage:
        tracks, options = load(options, stage, progress, for_entropy=options.column.lower() == "entropy")
        checked = check_measures(tracks, [options.column.lower()], options)
        values, unit, _, _ = measure(tracks, options.column, progress)
        paths = Paths.through(tracks, np.isfinite(values), alone=tracks.interval)
        if len(paths) == 0:
            raise InputError(f"Column {options.column!r} has no value at any usable fix.")
        canvas = Canvas.around(paths.xy, tracks.projection, options)
        (band,) = canvas.smoothed_means(canvas.sum_cells(paths, values[paths.fix, None]))
        write_map(canvas, stage.path(options.out.name), [(options.column, band)], unit=unit)
        progress("Drawing maps", 1.0)
    return cleaning_account(tracks) + checked + canvas.account() + Result(files=stage.files)
