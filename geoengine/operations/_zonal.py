"""Plain statistics of a raster in each polygon, with no test."""

from typing import Any

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geoengine.arrays import Floats
from geoengine.association.budgets import points_in_polygons
from geoengine.association.features import with_statistics
from geoengine.errors import InputError, OptionError
from geoengine.landscape import VectorLayer, open_raster
from geoengine.landscape.surroundings import open_landscape
from geoengine.maps.grid import MOST_CELLS, bounds_of
from geoengine.options import OverlayOptions
from geoengine.progress import Progress
from geoengine.reading import declared_crs
from geoengine.records import Clock, Identities, Records
from geoengine.result import Result
from geoengine.store.staging import Stage
from geoengine.store.tables import write_table
from geoengine.store.vectors import Layer, write_geopackage
from geoengine.tracks.projection import Projection, choose_projection
from geoengine.wording import counted

_COLUMNS = ("layer", "feature", "band", "cells", "mean", "min", "max", "sum")


def zonal_statistics(options: OverlayOptions, stage: Stage, progress: Progress) -> Result:
    """Write zonal.csv and overlay.gpkg. A cell belongs to every polygon that holds its centre."""
    if not options.landscape:
        raise OptionError("Statistics of a raster need polygons. Give them with --landscape.")
    with open_raster(options.analysis) as raster:
        centres, bands = _cells(raster)
        projection = projection_of(centres, declared_crs(raster.crs.to_wkt() if raster.crs else None))
    xy = projection.forward(*centres.T)
    layers = open_landscape(options, projection, bounds_of(xy), progress)
    stage.protect([options.analysis, *(layer.path for layer in layers)])
    areas = [layer for layer in layers if isinstance(layer, VectorLayer) and layer.dimension == 2]
    if not areas:
        raise InputError(
            "No landscape layer has polygons near the raster. For lines, points and rasters, and for tests, give "
            "the folder of the analysis instead of a raster."
        )
    written: list[Layer] = []
    rows, overall = [], []
    for layer in areas:
        count, nearest = len(layer.geometries), layer.shapes.nearest(xy, progress)
        cell, polygon = points_in_polygons(
            xy, layer.geometries, np.where(nearest.inside, nearest.feature, -1)
        )
        columns: dict[str, Any] = {
            "feature": np.arange(1, count + 1),
            "cells": np.bincount(polygon, minlength=count),
        }
        for name, values in bands.items():
            found = _statistics(values[cell], polygon, count)
            columns[f"mean_{name}"] = found["mean"]
            rows += [
                {"layer": layer.name, "feature": at + 1, "band": name}
                | {key: found[key][at] for key in found}
                for at in np.flatnonzero(found["cells"])
            ]
            means = _statistics(values, nearest.inside.astype(int), 2)["mean"].tolist()
            outside, inside = (None if np.isnan(mean) else mean for mean in means)
            overall.append({"layer": layer.name, "band": name, "inside": inside, "outside": outside})
        written.append(with_statistics(layer, columns, [one.name for one in written]))
    write_table(stage.path("zonal.csv"), _COLUMNS, rows)
    write_geopackage(stage.path("overlay.gpkg"), projection.crs, written, progress)
    polygons = sum(int(np.count_nonzero(layer.columns["cells"])) for layer in written)
    line = f"Summed up {options.analysis.name} in the {counted(polygons, 'polygon')} with any of its cells."
    others = {layer.name for layer in layers} - {layer.name for layer in areas}
    warnings = tuple(f"Layer {name} has no polygons, and was left out." for name in sorted(others))
    return Result({"zonal": overall}, (line,), warnings)


def _cells(raster: Any) -> tuple[Floats, dict[str, Floats]]:
    """Return the centres of the cells that have a value, and the bands there. A palette gives a band for each class."""
    if raster.width * raster.height > MOST_CELLS:
        raise InputError(f"{raster.name} has over {MOST_CELLS:,} cells. Clip it, or make its cells larger.")
    row, column = np.nonzero(raster.dataset_mask())
    if len(row) == 0:
        raise InputError(f"{raster.name} has no cell with a value.")
    bands: dict[str, Floats] = {}
    for band, title in zip(raster.indexes, raster.descriptions, strict=True):
        values = raster.read(band, masked=True)[row, column].astype(float).filled(np.nan)
        name = title if title and title.lower() not in map(str.lower, bands) else f"band {band}"
        if raster.colorinterp[band - 1].name == "palette":
            bands |= {f"{name} is {level:g}": (values == level) * 1.0 for level in np.unique(values)}
        else:
            bands[name] = values * raster.scales[band - 1] + raster.offsets[band - 1]
    return np.column_stack(raster.xy(row, column)), bands


def _statistics(values: Floats, label: Any, count: int) -> dict[str, Any]:
    known = np.isfinite(values)
    values, label = values[known], label[known]
    cells, total = np.bincount(label, minlength=count), np.bincount(label, values, count)
    low, high = np.full((2, count), np.nan)
    np.fmin.at(low, label, values)
    np.fmax.at(high, label, values)
    return {
        "cells": cells,
        "mean": total / np.where(cells, cells, np.nan),
        "min": low,
        "max": high,
        "sum": total,
    }


def projection_of(xy: Floats, crs: CRS | None) -> Projection:
    """Return the grid to measure on for positions in a CRS, which is that CRS if it is fit."""
    zeros = np.zeros(len(xy), dtype=np.uint8)
    nobody = Identities(("",), ("",), zeros[:1])
    records = Records(
        xy[:, 0], xy[:, 1], xy[:, 0], None, zeros, zeros, pa.table({}), nobody, crs, Clock.ELAPSED
    )
    return choose_projection(records)
