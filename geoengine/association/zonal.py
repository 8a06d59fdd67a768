"""Plain statistics of a raster in each polygon, with no test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats
from geoengine.association.budgets import points_in_polygons
from geoengine.association.features import with_statistics
from geoengine.errors import InputError
from geoengine.landscape import VectorLayer
from geoengine.maps.grid import MOST_CELLS
from geoengine.progress import Progress
from geoengine.reading import declared_crs
from geoengine.records import Clock, Identities, Records
from geoengine.store.vectors import Layer
from geoengine.tracks.projection import Projection, choose_projection

ZONAL_COLUMNS = ("layer", "feature", "band", "cells", "mean", "min", "max", "sum")


def zonal_statistics(
    xy: Floats, bands: dict[str, Floats], areas: Sequence[VectorLayer], progress: Progress
) -> tuple[list[Layer], list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the polygons with their means, the rows of zonal.csv, and the means inside and outside each layer.

    `xy` are the centres of cells, each of which belongs to every polygon that holds it.
    """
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
    return written, rows, overall


def raster_cells(raster: Any) -> tuple[Projection, Floats, dict[str, Floats]]:
    """Return a grid to measure on, the cells that have a value, and each band or class of a palette there."""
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
    (x, y), zeros = np.array(raster.xy(row, column)), np.zeros(len(row), dtype=np.uint8)
    crs, nobody = (
        declared_crs(raster.crs.to_wkt() if raster.crs else None),
        Identities(("",), ("",), zeros[:1]),
    )
    projection = choose_projection(
        Records(x, y, x, None, zeros, zeros, pa.table({}), nobody, crs, Clock.ELAPSED)
    )
    return projection, projection.forward(x, y), bands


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
