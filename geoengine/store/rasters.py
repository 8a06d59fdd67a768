"""Writes maps as compressed, tiled GeoTIFFs, a band at a time."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS

from geoengine import __version__
from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import CellSums
from geoengine.maps.grid import Grid, OnDemand
from geoengine.own_files import MARK
from geoengine.parallel import blocks
from geoengine.store.styles import RAMP_SAMPLE, colours_of, save_difference_style, save_raster_style

_TILE = 256
_ONE_AT_A_TIME = threading.Lock()  # for large rasters

Bands = Sequence[tuple[str, NDArray[Any]]]


def write_map(
    canvas: Canvas, path: Path, bands: Bands, states: Sequence[str] = (), unit: str = "", **details: Any
) -> None:
    """Write named bands on a canvas, with their style. Name the `states` if it maps them."""
    save_raster_style(
        path, write_geotiff(path, canvas.grid, canvas.crs, bands, unit, **details), unit, states
    )


def write_difference(
    canvas: Canvas, path: Path, one: CellSums, other: CellSums, names: Sequence[str], unit: str = ""
) -> None:
    """Write one smoothed mean less another, where both have a value."""
    first, second = canvas.smoothed_means(one), canvas.smoothed_means(other)
    bands = OnDemand(len(names), lambda k: (names[k], first[k] - second[k]))
    save_difference_style(path, write_geotiff(path, canvas.grid, canvas.crs, bands, unit))


def write_state_maps(canvas: Canvas, sums: CellSums, names: Sequence[str], folder: Path) -> None:
    """Write the probability of each state, the likeliest one, the time in each, and the number of tracks."""
    means, count = canvas.smoothed_means(sums), len(names)

    def likeliest(_: int) -> tuple[str, Any]:
        highest = means[0]
        state = np.isfinite(highest).astype(np.uint8)
        for k in range(1, count):
            state[(band := means[k]) > highest] = k + 1
            np.maximum(highest, band, out=highest)
            del band
        return "likeliest state", state

    def support(_: int) -> tuple[str, Any]:
        return "tracks", np.fmax(canvas.cropped(sums.band(sums.tracks)), 0).astype(np.uint32)

    colours = dict(enumerate(colours_of(names), start=1))
    seconds = OnDemand(count, lambda k: (names[k], canvas.cropped(sums.band(sums.integrals[:, k]))))
    write_map(canvas, folder / "states.tif", OnDemand(count, lambda k: (names[k], means[k])), names)
    write_map(canvas, folder / "dominant_state.tif", OnDemand(1, likeliest), names, colours=colours)
    write_map(canvas, folder / "time_in_state.tif", seconds, names, unit="s")
    write_map(canvas, folder / "support.tif", OnDemand(1, support))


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
    turn = _ONE_AT_A_TIME if grid.is_large else nullcontext()
    with turn, rasterio.MemoryFile() as memory:
        with ExitStack() as stack:
            for index in range(1, len(bands) + 1):
                name, band = bands[index - 1]
                if index == 1:
                    raster = stack.enter_context(
                        memory.open(**_profile(grid, crs, band.dtype), count=len(bands))
                    )
                    raster.update_tags(TIFFTAG_SOFTWARE=f"{MARK} {__version__}")
                if colours:
                    raster.write_colormap(
                        1, {value: tuple(bytes.fromhex(c[1:])) for value, c in colours.items()}
                    )
                for rows in blocks(grid.rows, _TILE):
                    raster.write(band[rows], index, window=((rows.start, rows.stop), (0, grid.columns)))
                raster.set_band_description(index, name)
                raster.set_band_unit(index, unit)
                band = band[np.isfinite(band) if band.dtype.kind == "f" else band > 0]
                samples.append((name, band[:: len(band) // RAMP_SAMPLE + 1].copy()))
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
