"""Bands of rasters in any CRS, read only where they are sampled."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import BufferedDatasetWriter, DatasetReader, DatasetWriter
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from geoengine.arrays import Floats, run_offsets
from geoengine.errors import InputError
from geoengine.landscape.class_names import Legend, own_legend
from geoengine.landscape.placement import Bounds, Placement
from geoengine.progress import Progress, silent
from geoengine.tracks.projection import Projection

OpenRaster = DatasetReader | DatasetWriter | BufferedDatasetWriter | WarpedVRT

MOST_BANDS = 50
_TILE = 512
_FEW_CLASSES, _MOST_CLASSES = 12, 64
_ELEVATION = re.compile(
    r"elev|altitude|terrain|srtm|bathy|gebco|(?<![a-z])(dem|dtm|dsm)(?![a-z])", re.IGNORECASE
)
_ASPECT = re.compile("aspect", re.IGNORECASE)
_USUAL_NODATA = (-9999, -32768, float(np.finfo(np.float32).min))
_METRES_IN = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937}


@dataclass(frozen=True)
class RasterLayer:
    """One band."""

    name: str
    source: Any  # a path, or a raster that the user has opened
    band: int
    unit: str
    categorical: bool
    elevation: bool  # so that it has a slope
    cell_size: float  # in metres on the study's grid; the longer side
    extent: Bounds  # in its own coordinates
    placement: Placement
    legend: Legend = field(default_factory=dict)

    def class_name(self, value: float) -> str:
        return self.legend.get(value, f"{value:.15g}")

    @property
    def path(self) -> Path:
        return Path(self.source.name if isinstance(self.source, OpenRaster) else self.source)

    def sample(self, xy: Floats, progress: Progress = silent) -> Floats:
        """Return the value at each of (n, 2) points on the grid: NaN outside the raster and on nodata.

        Classes and aspects are those of the cell. Other values are interpolated between the cells that have one.
        """
        values = np.full(len(xy), np.nan)
        with open_raster(self.source) as raster:
            column, row = _cells(raster, self.placement.to_layer(xy))
            points = np.flatnonzero(
                (column >= 0) & (column < raster.width) & (row >= 0) & (row < raster.height)
            )
            tile = row[points].astype(int) // _TILE * raster.width + column[points].astype(int) // _TILE
            order = np.argsort(tile, kind="stable")
            points, offsets = points[order], run_offsets(tile[order])
            for start, end in pairwise(offsets):
                progress("Measuring the landscape", start / len(points))
                here = points[start:end]
                values[here] = self._sample_tile(raster, column[here], row[here])
        return values

    def slope(self, xy: Floats, progress: Progress = silent) -> Floats:
        """Return the steepness in degrees, from the heights one cell to each side."""
        rises = [
            self.sample(xy + step, progress) - self.sample(xy - step, progress)
            for step in self.cell_size * np.eye(2)
        ]
        gradient = np.hypot(*rises) * _METRES_IN.get(self.unit.lower(), 1.0) / (2 * self.cell_size)
        return np.degrees(np.arctan(gradient))

    def _sample_tile(self, raster: Any, column: Floats, row: Floats) -> Floats:
        left, top = max(int(column.min()) - 1, 0), max(int(row.min()) - 1, 0)
        right, bottom = min(int(column.max()) + 2, raster.width), min(int(row.max()) + 2, raster.height)
        cells = _read(raster, self.band, Window(left, top, right - left, bottom - top))
        cells = np.pad(cells, 1, constant_values=np.nan)
        column, row = column - left + 1, row - top + 1
        own = cells[row.astype(int), column.astype(int)]
        if self.categorical or _ASPECT.search(self.name):  # halfway from 359 to 1 degree is not south
            return own
        (west, across), (north, down) = np.divmod(column - 0.5, 1), np.divmod(row - 0.5, 1)
        corner = north.astype(int) * cells.shape[1] + west.astype(int)
        change, weights = np.zeros(len(own)), np.zeros(len(own))
        for shift, tall in ((0, 1 - down), (cells.shape[1], down)):
            for step, wide in ((0, 1 - across), (1, across)):
                difference = cells.take(corner + shift + step) - own
                weight = np.where(np.isnan(difference), 0, tall * wide)
                change += weight * np.nan_to_num(difference)
                weights += weight
        return own + change / np.maximum(weights, 0.25)


@contextmanager
def open_raster(path: Any) -> Iterator[Any]:
    """Open a raster unless it is open, and turn GDAL's complaints into an error that names it."""
    if isinstance(path, OpenRaster):
        if not path.closed:
            yield path
            return
        path = path.name
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            raster = rasterio.open(path)
        with raster:
            yield raster
    except RasterioError as problem:
        raise InputError(
            f"{path} cannot be read as a raster or a vector layer: {str(problem.__cause__ or problem).rstrip('.')}. "
            "Check that it is whole."
        ) from None


def is_raster(path: Path) -> bool:
    """Say whether GDAL opens a file as a raster."""
    with suppress(InputError), open_raster(path):
        return True
    return False


def holds_heights(name: str) -> bool:
    return bool(_ELEVATION.search(name)) and not re.search("slope|aspect", name, re.IGNORECASE)


def read_bands(source: Any, projection: Projection, study: Bounds) -> list[RasterLayer]:
    """Return a layer for each band, with a guess at what it holds."""
    with open_raster(source) as raster:
        path = Path(raster.name)
        if not 0 < raster.count <= MOST_BANDS:
            raise InputError(
                f"{path} has {raster.count} bands, and 1 to {MOST_BANDS} can be used. "
                "Save those that matter as a GeoTIFF."
            )
        if raster.transform.is_identity:
            raise InputError(f"{path} does not say where it lies. Georeference it first.")
        extent = tuple(np.sort(np.reshape(raster.bounds, (2, 2)), axis=0).ravel().tolist())
        placement = Placement.of(str(path), raster.crs and raster.crs.to_wkt(), extent, projection, study)
        middle = np.reshape(study, (2, 2)).mean(axis=0, keepdims=True)
        corners = placement.to_grid(placement.to_layer(middle) + np.diag(raster.res))
        cell_size = float(np.hypot(*(corners - middle).T).max())
        bands = [band for band in raster.indexes if raster.colorinterp[band - 1] is not ColorInterp.alpha]
        layers = []
        for band in bands:
            title = raster.descriptions[band - 1] or ""
            name = path.stem if len(bands) == 1 else f"{path.stem}_{title or band}"
            elevation = holds_heights(f"{name} {title}")
            legend = {} if elevation else own_legend(raster, band)
            categorical = not elevation and (
                bool(legend) or _holds_classes(raster, band, placement.window(study))
            )
            unit = raster.units[band - 1] or ""
            layers.append(
                RasterLayer(
                    name, source, band, unit, categorical, elevation, cell_size, extent, placement, legend
                )
            )
    return layers


def _cells(raster: Any, xy: Floats) -> tuple[Floats, Floats]:
    """Return the fractional column and row of points in the raster's own coordinates."""
    (x, y), inverse = xy.T, ~raster.transform
    return inverse.a * x + inverse.b * y + inverse.c, inverse.d * x + inverse.e * y + inverse.f


def _read(raster: Any, band: int, window: Window) -> Floats:
    cells = raster.read(band, window=window, masked=True).astype(float).filled(np.nan)
    if raster.nodatavals[band - 1] is None:  # conversions often lose the declaration
        cells[np.isin(cells, _USUAL_NODATA)] = np.nan
    return np.where(np.isfinite(cells), cells * raster.scales[band - 1] + raster.offsets[band - 1], np.nan)


def _holds_classes(raster: Any, band: int, study: Bounds | None) -> bool:
    """Classes are a few whole numbers. Unlike a rounded quantity, they do not change one step at a time."""
    if raster.colorinterp[band - 1] is ColorInterp.palette:
        return True
    corners = np.reshape(study or raster.bounds, (2, 2))
    column, row = np.mean(_cells(raster, corners), axis=1)
    left, top = (
        int(np.clip(middle - _TILE, 0, max(size - 2 * _TILE, 0)))
        for middle, size in ((column, raster.width), (row, raster.height))
    )
    cells = _read(
        raster, band, Window(left, top, min(2 * _TILE, raster.width), min(2 * _TILE, raster.height))
    )
    distinct = np.unique(cells[np.isfinite(cells)])
    if not 0 < len(distinct) <= _MOST_CLASSES or (distinct != np.round(distinct)).any():
        return False
    rank = np.where(np.isnan(cells), np.nan, np.searchsorted(distinct, cells))
    steps = np.abs(np.append(np.diff(rank, axis=0), np.diff(rank, axis=1)))
    return len(distinct) <= _FEW_CLASSES or bool((steps == 1).sum() < 0.6 * (steps >= 1).sum())
