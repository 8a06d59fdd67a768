"""Rasters in any CRS, which may change in time, read only where and when they are sampled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.windows import Window

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.errors import InputError
from geoengine.kernels import kernel
from geoengine.landscape.class_names import Legend, own_legend
from geoengine.landscape.placement import Bounds, Placement
from geoengine.landscape.stacks import Frame, Timeline, declared_wkt, find_series, open_raster
from geoengine.progress import Progress, silent
from geoengine.tracks.projection import Projection
from geoengine.wording import listed

MOST_BANDS = 50
_TILE = 512
_SMALL_TILE, _BANDS_AT_ONCE = 128, 256  # where a file keeps all bands of a cell together
_FEW_CLASSES, _MOST_CLASSES = 12, 64
_ELEVATION = re.compile(
    r"elev|altitude|terrain|srtm|bathy|gebco|(?<![a-z])(dem|dtm|dsm)(?![a-z])", re.IGNORECASE
)
_ASPECT = re.compile("aspect", re.IGNORECASE)
_USUAL_NODATA = (-9999, -32768, float(np.finfo(np.float32).min))
_METRES_IN = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937}


@dataclass(frozen=True)
class RasterLayer:
    """One band, or one for each of some times."""

    name: str
    frames: Sequence[Frame]
    unit: str
    categorical: bool
    elevation: bool  # so that it has a slope
    cell_size: float  # in metres on the study's grid; the longer side
    extent: Bounds  # in its own coordinates
    placement: Placement
    legend: Legend = field(default_factory=dict)
    meaning: str = ""  # as the file describes it
    timeline: Timeline | None = None  # if it changes
    shown: float = np.nan  # the time at which maps show it

    def class_name(self, value: float) -> str:
        return self.legend.get(value, f"{value:.15g}")

    @property
    def path(self) -> Path:
        return self.frames[0].file

    @cached_property
    def files(self) -> set[Path]:
        return {frame.file for frame in self.frames}

    @property
    def when(self) -> str:
        """The time that maps show, if it changes."""
        return self.timeline.label(self.shown) if self.timeline else ""

    def sample(self, xy: Floats, progress: Progress = silent, time: Floats | None = None) -> Floats:
        """Return the value at each of (n, 2) points on the grid: NaN outside the raster or its times, and on nodata.

        Classes and aspects are those of the cell. Other values are interpolated between the cells that have one,
        and between moments that are less than a day apart.
        """
        placed = self.placement.to_layer(xy)
        if self.timeline is None:
            return self._sample_frames(placed, np.zeros(len(xy), dtype=np.int64), progress)
        frame, weight = self.timeline.find(np.full(len(xy), self.shown) if time is None else time)
        weight = weight.round() if self._is_discrete else weight
        between = np.flatnonzero((weight > 0) & (weight < 1))
        frames = np.append(frame + (weight == 1), frame[between] + 1)
        values, later = np.split(
            self._sample_frames(np.vstack([placed, placed[between]]), frames, progress), [len(xy)]
        )
        values[between] += weight[between] * (later - values[between])
        return values

    def slope(self, xy: Floats, progress: Progress = silent, time: Floats | None = None) -> Floats:
        """Return the steepness in degrees, from the heights one cell to each side."""
        rises = [
            self.sample(xy + step, progress, time) - self.sample(xy - step, progress, time)
            for step in self.cell_size * np.eye(2)
        ]
        gradient = np.hypot(*rises) * _METRES_IN.get(self.unit.lower(), 1.0) / (2 * self.cell_size)
        return np.degrees(np.arctan(gradient))

    @property
    def _is_discrete(self) -> bool:
        return self.categorical or bool(
            _ASPECT.search(self.name)
        )  # halfway from 359 to 1 degree is not south

    def _sample_frames(self, placed: Floats, frame: Integers, progress: Progress) -> Floats:
        """Open each file once, and read a window for each band and tile that has points."""
        sources: dict[Any, int] = {}
        source = np.array([sources.setdefault(each.source, len(sources)) for each in self.frames])[frame]
        band, values = np.array([each.band for each in self.frames])[frame], np.full(len(frame), np.nan)
        done = 0
        for own in _grouped(np.flatnonzero(frame >= 0), source):
            with open_raster(self.frames[frame[own[0]]].source) as raster:
                together = raster.interleaving is Interleaving.pixel and self.timeline is not None
                side, bands = (_SMALL_TILE, _BANDS_AT_ONCE) if together else (_TILE, 1)
                column, row = _cells(raster, placed[own])
                inside = (column >= 0) & (column < raster.width) & (row >= 0) & (row < raster.height)
                own, column, row = own[inside], column[inside], row[inside]
                tile = (band[own] // bands * raster.height + row.astype(int) // side) * raster.width
                for here in _grouped(np.arange(len(own)), tile + column.astype(int) // side):
                    progress("Measuring the landscape", done / len(frame))
                    values[own[here]] = self._sample_tile(raster, band[own[here]], column[here], row[here])
                    done += len(here)
        return values

    def _sample_tile(self, raster: Any, band: Integers, column: Floats, row: Floats) -> Floats:
        left, top = max(int(column.min()) - 1, 0), max(int(row.min()) - 1, 0)
        right, bottom = min(int(column.max()) + 2, raster.width), min(int(row.max()) + 2, raster.height)
        bands = [int(band[0])] if band.min() == band.max() else np.unique(band).tolist()
        cells = np.full((len(bands), bottom - top + 2, right - left + 2), np.nan)
        cells[:, 1:-1, 1:-1] = _read(raster, bands, Window(left, top, right - left, bottom - top))
        # The bands lie one under another, each in a border without values.
        first = np.searchsorted(bands, band) * cells.shape[1]
        column, row, cells = column - left + 1, row - top + 1, cells.reshape(-1, cells.shape[2])
        if self._is_discrete:
            return cells[first + row.astype(int), column.astype(int)]
        return _interpolated(cells, column, row, first)


@kernel
def _interpolated(cells: Floats, column: Floats, row: Floats, first: Integers) -> Floats:
    """Interpolate bilinearly between those of the four nearest centres that have a value. Rows count from `first`."""
    values = np.empty(len(row))
    for point in range(len(row)):
        own = cells[first[point] + int(row[point]), int(column[point])]
        west, north = int(column[point] - 0.5), int(row[point] - 0.5)
        across, down = column[point] - 0.5 - west, row[point] - 0.5 - north
        change = weights = 0.0
        for below in range(2):
            for beside in range(2):
                difference = cells[first[point] + north + below, west + beside] - own
                if not np.isnan(difference):
                    weight = (down if below else 1 - down) * (across if beside else 1 - across)
                    change, weights = change + weight * difference, weights + weight
        values[point] = own + change / max(weights, 0.25)
    return values


def holds_heights(name: str) -> bool:
    return bool(_ELEVATION.search(name)) and not re.search("slope|aspect", name, re.IGNORECASE)


def read_bands(
    sources: Sequence[Any], title: str, projection: Projection, study: Bounds, wanted: str = ""
) -> list[RasterLayer]:
    """Return the layers of some files, or the `wanted` one. `title` names what changes in time."""
    series = find_series(sources, title)
    names = [name for name, _ in series]
    if wanted and not (series := [each for each in series if wanted in (each[0], each[1][0].variable)]):
        raise InputError(f"{sources[0]} has no layer {wanted!r}. It has {listed(names, 60)}.")
    if not 0 < len(series) <= MOST_BANDS:
        raise InputError(
            f"{sources[0]} has {len(series)} bands, and 1 to {MOST_BANDS} can be used. Save those that matter as a "
            "GeoTIFF, or name one as FILE:LAYER. If they are times, give each its date, such as 2014-01-05."
        )
    placements: dict[Any, Placement] = {}
    return [_layer(name, frames, projection, study, placements) for name, frames in series]


def _layer(
    name: str,
    frames: Sequence[Frame],
    projection: Projection,
    study: Bounds,
    placements: dict[Any, Placement],
) -> RasterLayer:
    """Return a layer with a guess at what it holds."""
    middle, timeline = frames[len(frames) // 2], Timeline.of(frames) if len(frames) > 1 else None
    if other := next((frame for frame in frames if frame.crs != middle.crs), None):
        raise InputError(f"{other.file} and {middle.file} are in different CRSs. Save them in the same one.")
    with open_raster(middle.source) as raster:
        band, extent = middle.band, tuple(np.sort(np.reshape(raster.bounds, (2, 2)), axis=0).ravel().tolist())
        if (key := (wkt := declared_wkt(raster), extent)) not in placements:
            placements[key] = Placement.of(str(middle.file), wkt, extent, projection, study)
        placement, centre = placements[key], np.reshape(study, (2, 2)).mean(axis=0, keepdims=True)
        corners = placement.to_grid(placement.to_layer(centre) + np.diag(raster.res))
        cell_size, tags = float(np.hypot(*(corners - centre).T).max()), raster.tags(band)
        elevation = holds_heights(f"{name} {raster.descriptions[band - 1] or ''}")
        legend = {} if elevation or middle.is_moment else own_legend(raster, band)
        unit = raster.units[band - 1] or tags.get("GRIB_UNIT", "").strip("[]")
        # One day's rain or ice may be all zeros, so a frame's few values do not make it classes.
        may_be_classes = timeline is None or np.dtype(raster.dtypes[band - 1]).kind != "f"
        categorical = not elevation and (
            bool(legend)
            or "flag_meanings" in tags
            or (may_be_classes and _holds_classes(raster, band, placement.window(study), 1 + bool(timeline)))
        )
    meaning = " ".join(tags.get(key, "") for key in ("standard_name", "long_name", "GRIB_COMMENT"))
    shown = timeline.starts[len(frames) // 2] if timeline else np.nan
    return RasterLayer(
        name,
        frames,
        unit,
        categorical,
        elevation,
        cell_size,
        extent,
        placement,
        legend,
        meaning,
        timeline,
        shown,
    )


def _grouped(items: Integers, label: Integers) -> list[Integers]:
    """Return the items of each label, which they index."""
    items = items[np.argsort(label[items], kind="stable")]
    return [items[start:end] for start, end in pairwise(run_offsets(label[items]))] if len(items) else []


def _cells(raster: Any, xy: Floats) -> tuple[Floats, Floats]:
    """Return the fractional column and row of points in the raster's own coordinates."""
    (x, y), inverse = xy.T, ~raster.transform
    return inverse.a * x + inverse.b * y + inverse.c, inverse.d * x + inverse.e * y + inverse.f


def _read(raster: Any, bands: list[int], window: Window) -> Floats:
    stored = raster.read(bands, window=window)
    cells = stored.astype(float)
    if MaskFlags.per_dataset in raster.mask_flag_enums[bands[0] - 1]:
        cells[:, raster.read_masks(bands[0], window=window) == 0] = np.nan
    for own, raw, band in zip(cells, stored, bands, strict=True):
        nodata = raster.nodatavals[band - 1]  # conversions often lose the declaration
        own[
            ~np.isfinite(own) | (np.isin(own, _USUAL_NODATA) if nodata is None else _is_nodata(raw, nodata))
        ] = np.nan
        own *= raster.scales[band - 1]
        own += raster.offsets[band - 1]
    return cells


def _is_nodata(stored: Any, nodata: float) -> Any:
    """A declaration is often rounded, as in -3.40282e+38."""
    return np.abs(stored.astype(float) - nodata) <= 2e-6 * abs(nodata) * (stored.dtype.kind == "f")


def _holds_classes(raster: Any, band: int, study: Bounds | None, fewest: int) -> bool:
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
        raster, [band], Window(left, top, min(2 * _TILE, raster.width), min(2 * _TILE, raster.height))
    )[0]
    changes = np.append(cells[:, 0], cells[:, 1:][cells[:, 1:] != cells[:, :-1]])
    distinct = np.unique(changes[np.isfinite(changes)])
    if not fewest <= len(distinct) <= _MOST_CLASSES or (distinct != np.round(distinct)).any():
        return False
    if len(distinct) <= _FEW_CLASSES:
        return True
    rank = np.where(np.isnan(cells), np.nan, np.searchsorted(distinct, cells))
    steps = np.abs(np.append(np.diff(rank, axis=0), np.diff(rank, axis=1)))
    return bool((steps == 1).sum() < 0.6 * (steps >= 1).sum())
