"""`overlay` and `associate`: the states of an earlier analysis against landscape features."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio

from geoengine.association.overlay import Overlay, overlay_states
from geoengine.association.zonal import ZONAL_COLUMNS, raster_cells, zonal_statistics
from geoengine.behaviour.maps import Study
from geoengine.behaviour.states import States
from geoengine.errors import InputError, OptionError
from geoengine.landscape import MapLayer, RasterLayer, VectorLayer, open_raster
from geoengine.maps.canvas import Canvas
from geoengine.operations.covariates import open_around
from geoengine.operations.pipeline import provenance, write_report
from geoengine.options import (
    AssociateOptions,
    AssociationOptions,
    MappingOptions,
    MeasuringOptions,
    OverlayOptions,
)
from geoengine.own_files import read_settings
from geoengine.progress import Progress
from geoengine.reading import gdal_name
from geoengine.report.landscape import describe_overlay
from geoengine.result import Result
from geoengine.store.staging import Stage, staged_folder
from geoengine.store.styles import StateNames
from geoengine.store.tables import write_table
from geoengine.store.vectors import write_geopackage
from geoengine.tracks.loading import load_tracks
from geoengine.wording import counted, listed

_RASTERS = (".tif", ".tiff")
_STANDS_STILL = (
    "The overlay cannot test what changes in time: {}. Drivers, selection and transition covariates can."
)


def run(options: OverlayOptions, progress: Progress) -> Result:
    with staged_folder(options.out, options.overwrite, "overlay") as stage:
        study, earlier = None, Result()
        layers: list[MapLayer] = []
        if (
            isinstance(source := options.analysis, Path)
            and source.suffix.lower() in _RASTERS
            and not source.is_dir()
        ):
            result = _zonal(options, stage, progress)
        else:
            study, earlier = read_study(source, progress)
            stage.protect(earlier.files)
            _, layers, result = _open_and_overlay(study, options, stage, progress)
        if options.report:  # the page describes the whole study, with the options of the analysis
            write_report(stage, provenance(options) + earlier + result, progress, study, layers)
        result = provenance(options) + result
        stage.write_json("overlay.json", result.summary | {"warnings": result.warnings})
    return result + Result(files=stage.files)


def associate(options: AssociateOptions, progress: Progress) -> Overlay:
    overlay, _, result = _open_and_overlay(read_study(options.analysis, progress)[0], options, None, progress)
    return replace(overlay, warnings=result.warnings)


def _open_and_overlay(
    study: Study, options: AssociationOptions, stage: Stage | None, progress: Progress
) -> tuple[Overlay, list[MapLayer], Result]:
    layers, opened = open_around(study.fixes.xy, study.projection, options, stage, progress)
    if changing := _changing(layers):
        raise InputError(_STANDS_STILL.format(listed(changing)) + " Leave it out.")
    overlay, result = overlay_as_asked(study, layers, options, stage, progress)
    if layers and not any(overlay.findings["coverage"].values()):
        raise InputError(
            f"No layer ({listed([layer.name for layer in layers])}) covers the tracks. Check the place and "
            "the CRS of each. If their features are all there are, pass --complete-layers."
        )
    return overlay, layers, opened + result


def overlay_as_asked(
    study: Study,
    layers: Sequence[MapLayer],
    options: AssociationOptions,
    stage: Stage | None,
    progress: Progress,
) -> tuple[Overlay, Result]:
    """Lay the states over the layers, write that if there is a stage, and say what was found."""
    changing = _changing(layers)
    overlay = overlay_states(
        study,
        [layer for layer in layers if layer.name not in changing],
        class_field=options.class_field,
        near=options.near,
        corridor_tracks=options.corridor_tracks,
        permutations=options.permutations,
        seed=options.seed,
        progress=progress,
    )
    if stage:
        overlay.write(stage, progress)
    left_out = Result(warnings=(_STANDS_STILL.format(listed(changing)),) * bool(changing))
    return overlay, describe_overlay(overlay.findings, study.states.names) + left_out


def _changing(layers: Sequence[MapLayer]) -> list[str]:
    return [layer.name for layer in layers if isinstance(layer, RasterLayer) and layer.timeline]


def _zonal(options: OverlayOptions, stage: Stage, progress: Progress) -> Result:
    if not options.landscape:
        raise OptionError("Statistics of a raster need polygons. Give them with --landscape.")
    stage.protect([options.analysis])
    with open_raster(options.analysis) as raster:
        projection, xy, bands = raster_cells(raster)
    layers, opened = open_around(xy, projection, options, stage, progress)
    if not (areas := [layer for layer in layers if isinstance(layer, VectorLayer) and layer.dimension == 2]):
        raise InputError(
            "No landscape layer has polygons near the raster. For lines, points and rasters, and for tests, give "
            "the folder of the analysis instead of a raster."
        )
    written, rows, overall = zonal_statistics(xy, bands, areas, progress)
    write_table(stage.path("zonal.csv"), ZONAL_COLUMNS, rows)
    write_geopackage(stage.path("overlay.gpkg"), projection.crs, written, progress)
    polygons = sum(int(np.count_nonzero(layer.columns["cells"])) for layer in written)
    line = f"Summed up {options.analysis.name} in the {counted(polygons, 'polygon')} with any of its cells."
    others = {layer.name for layer in layers} - {layer.name for layer in areas}
    warnings = tuple(f"Layer {name} has no polygons, and was left out." for name in sorted(others))
    return opened + Result({"zonal": overall}, (line,), warnings)


def read_study(source: Path | States, progress: Progress) -> tuple[Study, Result]:
    """Take a fit, or read the folder of `analyse` or the GeoPackage of `states` with what it records."""
    if isinstance(source, States):
        return Study(source, Canvas.of(source.tracks, source.paths.xy, MappingOptions())), Result()
    path = source / "analysis.gpkg" if source.is_dir() else source
    settings = read_settings(fixes := fixes_of(path), "fixes") if path.is_file() else None
    if settings is None and source.is_dir() and path.is_file():
        raise InputError(
            f"{path} holds no fixes, which the overlay needs. Run analyse without --fixes-format none."
        )
    if settings is None:
        what = "is not an analysis" if source.exists() else "does not exist"
        raise InputError(
            f"{source} {what}. Give the results folder of analyse, or the GeoPackage from states."
        )
    states, summary = (
        States.read(load_tracks(MeasuringOptions(tracks=(str(fixes),)), progress)),
        read_summary(path),
    )
    options = summary.get("options", {})
    extent = options.get("extent")
    mapping = MappingOptions(
        summary.get("cell_size"),
        options.get("smoothing"),
        extent and tuple(extent),
        options.get("paper_map", False),
    )
    if len(names := tuple(row["name"] for row in summary.get("states", ()))) == states.n_states:
        states = replace(states, names=StateNames.of(names, getattr(states.names, "colours", ())))
    study = Study(states, Canvas.of(states.tracks, states.paths.xy, mapping), bool(extent))
    if "trips" in summary and "trips" in pyogrio.list_layers(gdal_name(path))[:, 0]:
        study = replace(study, trip_table=pyogrio.read_arrow(gdal_name(path), layer="trips")[1])
    return study, Result(summary, warnings=tuple(summary.get("warnings", ())), files=(path,))


def fixes_of(geopackage: Path) -> Path:
    """Return the file with the fixes of an analysis."""
    is_apart = geopackage.name == "analysis.gpkg" and read_settings(geopackage) is None
    return geopackage.with_name("fixes.parquet") if is_apart else geopackage


def read_summary(geopackage: Path) -> dict[str, Any]:
    path = geopackage.with_suffix(".summary.json")
    if geopackage.name == "analysis.gpkg" and not path.exists():
        path = geopackage.with_name("summary.json")
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError, TypeError:
        raise InputError(f"{path} is damaged. Remove it, or run analyse again.") from None
