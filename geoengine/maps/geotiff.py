"""Writes bands as compressed, tiled GeoTIFFs."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.errors import RasterioError

from geoengine import __version__
from geoengine.maps.grid import Grid
from geoengine.parallel import blocks

_SOFTWARE = "geoengine"
_SAMPLE = 20_000  # values that are enough to set the ends of a ramp
_TILE = 256
_MOST_SIDE_BY_SIDE = 5_000_000  # cells; threads take turns at larger rasters
_ONE_AT_A_TIME = threading.Lock()

Bands = Sequence[tuple[str, NDArray[Any]]]


def write_geotiff(
    path: Path,
    grid: Grid,
    crs: CRS | None,
    bands: Bands,
    unit: str = "",
    colours: Mapping[int, str] | None = None,
) -> Bands:
    """Write named bands, and return a sample of the values of each. Nodata is NaN, or 0 in integer bands."""
    # GDAL reports a full disk on closing only as a log message, so the file is made in memory first.
    samples: list[tuple[str, NDArray[Any]]] = []
    turn = _ONE_AT_A_TIME if grid.rows * grid.columns > _MOST_SIDE_BY_SIDE else nullcontext()
    with turn, rasterio.MemoryFile() as memory:
        with ExitStack() as stack:
            for index in range(1, len(bands) + 1):
                name, band = bands[index - 1]
                if index == 1:
                    raster = stack.enter_context(
                        memory.open(**_profile(grid, crs, band.dtype), count=len(bands))
                    )
                    raster.update_tags(TIFFTAG_SOFTWARE=f"{_SOFTWARE} {__version__}")
                if colours:
                    raster.write_colormap(
                        1, {value: tuple(bytes.fromhex(c[1:])) for value, c in colours.items()}
                    )
                for rows in blocks(grid.rows, _TILE):
                    raster.write(band[rows], index, window=((rows.start, rows.stop), (0, grid.columns)))
                raster.set_band_description(index, name)
                raster.set_band_unit(index, unit)
                band = band[np.isfinite(band) if band.dtype.kind == "f" else band > 0]
                samples.append((name, band[:: len(band) // _SAMPLE + 1].copy()))
        path.write_bytes(memory.getbuffer())
    return samples


def _profile(grid: Grid, crs: CRS | None, dtype: np.dtype[Any]) -> dict[str, Any]:
    floating = dtype.kind == "f"
    return {
        "driver": "GTiff",
        "height": grid.rows,
        "width": grid.columns,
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


def is_own_geotiff(path: Path) -> bool:
    """Whether geoengine wrote this file."""
    try:
        with rasterio.open(path) as raster:
            return bool(raster.tags().get("TIFFTAG_SOFTWARE", "").startswith(_SOFTWARE))
    except RasterioError:
        return False
