"""`rasterise`: any numeric column as a smoothed GeoTIFF."""

import numpy as np

from geoengine.errors import InputError
from geoengine.maps.canvas import Canvas
from geoengine.maps.paths import Paths
from geoengine.options.catalogue import RasteriseOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.measuring import adopt_earlier_settings
from geoengine.steps.preparing import cleaning_account, prepare_tracks
from geoengine.store.rasters import write_map
from geoengine.store.staging import staged_file


def run(options: RasteriseOptions, progress: Progress) -> Result:
    options = adopt_earlier_settings(options)
    style = [options.out.with_suffix(".qml").name]
    with staged_file(options.out, options.overwrite, style) as stage:
        cleaned = prepare_tracks(options, progress, for_entropy=False)
        stage.protect(cleaned.records.files)
        values = cleaned.tracks.numbers(options.column)
        paths = Paths.through(cleaned.tracks, np.isfinite(values), alone=cleaned.tracks.interval)
        if len(paths) == 0:
            raise InputError(f"Column {options.column!r} has no value at any usable fix.")
        canvas = Canvas.around(paths.xy, cleaned.tracks.projection, options)
        (band,) = canvas.smoothed_means(canvas.sum_cells(paths, values[paths.fix, None]))
        write_map(canvas, stage.path(options.out.name), [(options.column, band)])
        progress("Drawing maps", 1.0)
    return cleaning_account(cleaned) + canvas.account() + Result(files=stage.files)
