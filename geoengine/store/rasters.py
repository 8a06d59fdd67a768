"""Writes maps as compressed, tiled GeoTIFFs, a band at a time."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, Literal

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS

from geoengine import __version__
from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import CellSums
from geoengine.maps.dominant import Dominant
from geoengine.maps.estimates import Estimate, Opacity, Skill
from geoengine.maps.grid import Band, Grid, OnDemand
from geoengine.maps.use import heights_holding
from geoengine.own_files import MARK
from geoengine.parallel import blocks
from geoengine.store.styles import (
    RAMP_SAMPLE,
    USE_OPACITIES,
    colours_of,
    save_difference_style,
    save_raster_style,
    save_use_style,
)
from geoengine.tracks.projection import crs_text

_TILE = 256
_MASK_OF_ALL_BANDS = 2  # GDAL's GMF_PER_DATASET
_ONE_AT_A_TIME = threading.Lock()  # for large rasters

Bands = Sequence[tuple[str, NDArray[Any]]]


def write_map(
    canvas: Canvas, path: Path, bands: Bands, states: Sequence[str] = (), unit: str = "", **details: Any
) -> None:
    """Write named bands on a canvas, with their style. Name the `states` if it maps them."""
    save_raster_style(
        path, write_geotiff(path, canvas.grid, canvas.crs, bands, unit, **details), unit, states
    )


def mask_of(raster: Path) -> Path:
    """Return the file from which GDAL reads a raster's mask."""
    return raster.with_name(f"{raster.name}.msk")


def write_estimate(
    canvas: Canvas,
    path: Path,
    estimate: Estimate,
    names: Sequence[str],
    unit: str = "",
    of_states: bool = False,
) -> None:
    """Write a band for each name, with a style that fades thin evidence and tells of any lack of skill."""
    bands, notes = _named(names, estimate.values), estimate.skill.notes
    tags = [
        {"HELD_OUT_R2": f"{r2:.4f}", "NOTE": note} for r2, note in zip(estimate.skill.r2, notes, strict=True)
    ]
    sample = write_geotiff(path, canvas.grid, canvas.crs, bands, unit, tags=tags)
    _write_mask(canvas, path, estimate.opacity(), len(names))
    save_raster_style(path, sample, unit, names if of_states else (), notes)


def _write_mask(canvas: Canvas, raster: Path, opacity: Opacity, bands: int) -> None:
    """A mask is the one alpha that leaves the bands as they are. Inside a GeoTIFF, GDAL would keep only one bit."""
    flags = {f"INTERNAL_MASK_FLAGS_{band + 1}": str(_MASK_OF_ALL_BANDS) for band in range(bands)}
    write_geotiff(mask_of(raster), canvas.grid, canvas.crs, [("opacity", opacity)], file_tags=flags)


def write_uncertainty(
    canvas: Canvas, path: Path, estimates: Sequence[tuple[Sequence[str], Estimate]]
) -> None:
    """Write the standard errors of some estimates, each with the names of its bands."""
    rows = [(name, estimate, k) for names, estimate in estimates for k, name in enumerate(names)]
    errors = OnDemand(len(rows), lambda row: rows[row][1].errors[rows[row][2]])
    write_map(canvas, path, _named([f"standard error of {name}" for name, _, _ in rows], errors))


def write_difference(
    canvas: Canvas, path: Path, bands: Sequence[Band], names: Sequence[str], unit: str = ""
) -> None:
    """Write one map less another."""
    save_difference_style(path, write_geotiff(path, canvas.grid, canvas.crs, _named(names, bands), unit))


def write_dominant(canvas: Canvas, path: Path, dominant: Dominant, names: Sequence[str]) -> None:
    """Write the dominant state, with its colours and its fading."""
    colours = dict(enumerate(colours_of(names), start=1))
    band, note = [("dominant state", dominant.state)], dominant.note
    sample = write_geotiff(path, canvas.grid, canvas.crs, band, colours=colours, tags=[{"NOTE": note}])
    _write_mask(canvas, path, dominant.opacity, 1)
    save_raster_style(path, sample, states=names, notes=[note])


def write_totals(
    canvas: Canvas, folder: Path, time: CellSums, tracks: CellSums, names: Sequence[str]
) -> None:
    """Write the time in each state, and the number of tracks."""

    def support(_: int) -> tuple[str, Any]:
        band = canvas.totals(tracks, tracks.tracks)
        return "tracks", np.rint(np.fmax(band, 0, out=band), out=band).astype(np.uint32)

    seconds = OnDemand(len(names), lambda k: canvas.totals(time, time.integrals[:, k]))
    write_map(canvas, folder / "time_in_state.tif", _named(names, seconds), names, unit="s")
    write_map(canvas, folder / "support.tif", OnDemand(1, support))


def _named(names: Sequence[str], bands: Sequence[NDArray[Any]]) -> Bands:
    return OnDemand(len(names), lambda k: (names[k], bands[k]))


def write_use(
    path: Path,
    grid: Grid,
    crs: CRS | None,
    names: Sequence[str],
    bands: Sequence[Band],
    colours: Sequence[str],
) -> None:
    """Write bands that each share out some time among the cells, styled by the ground that holds parts of it."""
    heights = {}

    def noted(index: int) -> tuple[str, Any]:
        name, band = names[index], bands[index]
        heights[f"{index + 1}: {name}"] = heights_holding(band, list(USE_OPACITIES))
        return name, band

    write_geotiff(path, grid, crs, OnDemand(len(bands), noted), "share of the time")
    save_use_style(path, heights, colours)


def read_map(path: Path, held_out: Literal["units", "time"] = "units") -> tuple[Grid, Estimate, str, str]:
    """Return a raster's grid, its bands with their fading and notes, and the title and unit of the first."""

    def read(band: int | None) -> Any:
        with rasterio.open(path) as raster:
            return raster.read_masks(1) if band is None else raster.read(band + 1)

    with rasterio.open(path) as raster:
        grid = Grid(raster.bounds.left, raster.bounds.top, raster.res[0], *raster.shape)
        tags, title, unit = list(map(raster.tags, raster.indexes)), raster.descriptions[0], raster.units[0]
    r2 = np.array([float(each.get("HELD_OUT_R2", "nan")) for each in tags])
    skill = Skill(r2, np.full(len(r2), np.inf), np.array([not each.get("NOTE") for each in tags]), held_out)
    return grid, Estimate(OnDemand(len(tags), read), (), lambda: read(None), skill), title or "", unit or ""


def read_dominant(path: Path) -> Dominant:
    with rasterio.open(path) as raster:
        return Dominant(raster.read(1), raster.read_masks(1), raster.tags(1).get("NOTE", ""))


def write_geotiff(
    path: Path,
    grid: Grid,
    crs: CRS | None,
    bands: Bands,
    unit: str = "",
    colours: Mapping[int, str] | None = None,
    tags: Sequence[Mapping[str, str]] = (),
    file_tags: Mapping[str, str] | None = None,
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
                    raster.update_tags(TIFFTAG_SOFTWARE=f"{MARK} {__version__}", **file_tags or {})
                if colours:
                    raster.write_colormap(
                        1, {value: tuple(bytes.fromhex(c[1:])) for value, c in colours.items()}
                    )
                for rows in blocks(grid.rows, _TILE):
                    raster.write(band[rows], index, window=((rows.start, rows.stop), (0, grid.columns)))
                raster.set_band_description(index, name)
                raster.set_band_unit(index, unit)
                raster.update_tags(index, **tags[index - 1] if tags else {})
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
        "crs": None if crs is None else rasterio.CRS.from_user_input(crs_text(crs)),
        "transform": rasterio.Affine(*grid.affine),
        "nodata": np.nan if floating else 0,
        "tiled": True,
        "compress": "deflate",
        "predictor": 3 if floating else 1,
        "interleave": "band",
        "bigtiff": "if_safer",
    }
