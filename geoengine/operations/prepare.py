"""`prepare`: clean, projected fixes, with every input row kept."""

from geoengine.maps.fix_layer import every_row_layer
from geoengine.options.catalogue import PrepareOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.measuring import adopt_earlier_settings, carried_settings
from geoengine.steps.preparing import clean_placed, cleaning_account, place_records
from geoengine.store.staging import staged_file
from geoengine.store.vectors import write_geopackage


def run(options: PrepareOptions, progress: Progress) -> Result:
    options = adopt_earlier_settings(options)
    with staged_file(options.out, options.overwrite) as stage:
        placed = place_records(options, progress)
        cleaned = clean_placed(placed, options, progress, for_entropy=True)
        stage.protect(cleaned.records.files)
        layer = every_row_layer(cleaned, placed.xy, carried_settings(options))
        write_geopackage(stage.path(options.out.name), cleaned.tracks.projection.crs, [layer], progress)
    return cleaning_account(cleaned) + Result(files=stage.files)
