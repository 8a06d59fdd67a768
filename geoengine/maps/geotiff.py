"""Writes bands as compressed, tiled GeoTIFFs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.errors import RasterioError

from geoengine import __version__
from geoengine.maps.grid import Grid

_SOFTWARE = "geoengine"


def write_geotiff(
    path: Path,
    grid: Grid,
    crs: CRS | None,
    bands: Sequence[tuple[str, NDArray[Any]]],
    unit: str = "",
    colours: Mapping[int, str] | None = None,
) -> None:
    """Write named bands. Nodata is NaN in float bands and 0 in integer ones."""
    dtype = bands[0][1].dtype
    floating = dtype.kind == "f"
    profile = {
        "driver": "GTiff",
        "height": grid.rows,
        "width": grid.columns,
        "count": len(bands),
        "dtype": dtype,
        "crs": None if crs is None else rasterio.CRS.from_user_input(crs.to_string()),
        "transform": rasterio.Affine(*grid.affine),
        "nodata": np.nan if floating else 0,
        "tiled": True,
        "compress": "deflate",
        "predictor": 3 if floating else 1,
        "interleave": "band",
        "bigtiff": "if_safer",
    }
    # GDAL reports a full disk on closing only as a log message, so the file is made in memory first.
    with rasterio.MemoryFile() as memory:
        with memory.open(**profile) as raster:
            if colours:
                raster.write_colormap(1, {value: tuple(bytes.fromhex(c[1:])) for value, c in colours.items()})
            for index, (name, band) in enumerate(bands, start=1):
                raster.write(band, index)
                raster.set_band_description(index, name)
                raster.set_band_unit(index, unit)
            raster.update_tags(TIFFTAG_SOFTWARE=f"{_SOFTWARE} {__version__}")
        path.write_bytes(memory.getbuffer())


def is_own_geotiff(path: Path) -> bool:
    """Whether geoengine wrote this file."""
    try:
        with rasterio.open(path) as raster:
            return bool(raster.tags().get("TIFFTAG_SOFTWARE", "").startswith(_SOFTWARE))
    except RasterioError:
        return False
