"""`prepare` and `read_tracks`: clean, projected fixes."""

from dataclasses import replace

from geoengine.operations.pipeline import protect
from geoengine.options import MeasuringOptions, PrepareOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.result import Result
from geoengine.store.fixes import every_row_layer
from geoengine.store.staging import staged_file
from geoengine.store.vectors import write_geopackage
from geoengine.tracks.loading import load_tracks, place, tracks_of
from geoengine.tracks.tracks import Tracks


def run(options: PrepareOptions, progress: Progress) -> Result:
    with staged_file(options.out, options.overwrite) as stage:
        placed = place(options, progress)
        tracks = tracks_of(placed, options, progress)
        protect(stage, options, tracks.provenance.files)
        write_geopackage(
            stage.path(options.out.name), tracks.projection.crs, [every_row_layer(tracks, placed)], progress
        )
    return cleaning_account(tracks) + Result(files=stage.files)


def read_tracks(options: MeasuringOptions, progress: Progress) -> Tracks:
    tracks = load_tracks(options, progress)
    return replace(tracks, warnings=cleaning_account(tracks).warnings)
