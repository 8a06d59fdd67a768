"""`overlay`: the states of an earlier analysis against landscape features."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from geoengine.behaviour.maps import Study
from geoengine.behaviour.states import States
from geoengine.errors import InputError
from geoengine.landscape import MapLayer
from geoengine.landscape.surroundings import open_landscape
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import bounds_of
from geoengine.operations._overlaying import overlay_states
from geoengine.operations._zonal import zonal_statistics
from geoengine.operations.pipeline import provenance, write_report
from geoengine.options import MappingOptions, MeasuringOptions, OverlayOptions
from geoengine.own_files import read_settings
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.store.staging import staged_folder
from geoengine.tracks.loading import load_tracks
from geoengine.wording import listed


def run(options: OverlayOptions, progress: Progress) -> Result:
    with staged_folder(options.out, options.overwrite, "overlay") as stage:
        study, earlier = None, Result()
        layers: list[MapLayer] = []
        if options.analysis.suffix.lower() in (".tif", ".tiff") and not options.analysis.is_dir():
            result = zonal_statistics(options, stage, progress)
        else:
            study, earlier = read_study(options.analysis, progress)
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


def read_study(source: Path, progress: Progress) -> tuple[Study, Result]:
    """Read the folder of `analyse` or the GeoPackage of `states`, and what is recorded of how it was made."""
    path = source / "analysis.gpkg" if source.is_dir() else source
    settings = read_settings(path, "fixes") if path.is_file() else None
    if settings is None and source.is_dir() and path.is_file():
        raise InputError(
            f"{path} holds no fixes, which the overlay needs. Run analyse with --fixes-format gpkg."
        )
    if settings is None:
        what = "is not an analysis" if source.exists() else "does not exist"
        raise InputError(
            f"{source} {what}. Give the results folder of analyse, or the GeoPackage from states."
        )
    states, summary = (
        States.read(load_tracks(MeasuringOptions(tracks=(str(path),)), progress)),
        _read_summary(path),
    )
    options = summary.get("options", {})
    extent = options.get("extent")
    mapping = MappingOptions(summary.get("cell_size"), options.get("smoothing"), extent and tuple(extent))
    if len(names := tuple(row["name"] for row in summary.get("states", ()))) == states.n_states:
        states = replace(states, names=names)
    study = Study(states, Canvas.around(states.paths.xy, states.tracks.projection, mapping), bool(extent))
    return study, Result(summary, warnings=tuple(summary.get("warnings", ())), files=(path,))


def _read_summary(geopackage: Path) -> dict[str, Any]:
    path = geopackage.with_name("summary.json")
    if geopackage.name != "analysis.gpkg" or not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged. Remove it, or run analyse again.") from None
