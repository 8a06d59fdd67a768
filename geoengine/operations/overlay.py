"""`overlay`: the states of an earlier analysis against landscape features."""

from geoengine.association.reading_back import read_study
from geoengine.errors import InputError
from geoengine.landscape import MapLayer
from geoengine.maps.grid import bounds_of
from geoengine.options.overlay import OverlayOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.overlaying import overlay_states
from geoengine.steps.provenance import provenance
from geoengine.steps.reporting import write_report
from geoengine.steps.surroundings import open_landscape
from geoengine.steps.zonal import zonal_statistics
from geoengine.store.staging import staged_folder
from geoengine.wording import listed


def run(options: OverlayOptions, progress: Progress) -> Result:
    with staged_folder(options.out, options.overwrite, "overlay") as stage:
        study, earlier = None, Result()
        layers: list[MapLayer] = []
        if options.analysis.suffix.lower() in (".tif", ".tiff") and not options.analysis.is_dir():
            result = zonal_statistics(options, stage, progress)
        else:
            progress("Reading the analysis", 0.0)
            study, earlier = read_study(options.analysis)
            layers = open_landscape(options, study.projection, bounds_of(study.fixes.xy), progress)
            stage.protect([*earlier.files, *(layer.path for layer in layers)])
            result = overlay_states(study, layers, options, stage, progress)
            if layers and not any(result.summary["overlay"]["coverage"].values()):
                raise InputError(
                    f"No layer ({listed([layer.name for layer in layers])}) covers the tracks. Check the place and "
                    "the CRS of each. If their features are all there are, pass --complete-layers."
                )
        if options.report:  # the page describes the whole study, with the options of the analysis
            write_report(stage, provenance(options) + earlier + result, progress, study, layers)
        result = provenance(options) + result
        stage.write_json("overlay.json", result.summary | {"warnings": result.warnings})
    return result + Result(files=stage.files)
