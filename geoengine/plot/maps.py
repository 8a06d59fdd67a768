"""Maps of states and other values over the landscape layers, with a scale bar and a legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path

from geoengine.arrays import Floats
from geoengine.landscape import Bounds, MapLayer, RasterLayer, VectorLayer, single_parts, span
from geoengine.maps.dominant import Dominant
from geoengine.maps.estimates import NO_SKILL, UNTESTED, Estimate, Opacity
from geoengine.maps.grid import Band, Grid, OnDemand, cover, round_length
from geoengine.plot.bearings import COLONY_MARK, Bearings
from geoengine.plot.drawing import INK, chart, plain
from geoengine.store.styles import DIFFERENCE_RAMP, ENTROPY_RAMP, colours_of
from geoengine.wording import metres

# Muted, so that the states stand out. Words in a layer's name only choose its colour.
_CUSTOMARY = {
    "#3d8fc4": ("water", "river", "lake", "pond", "stream"),
    "#2f7d3b": ("wood", "forest", "tree"),
    "#3a3a3a": ("road", "street", "highway"),
}
_OTHER_COLOURS = ("#7b3294", "#a1665e", "#a6a65a", "#5f9ea0", "#c51b7d", "#666699", "#8c6d31")
_MOST_LAYERS = 12
_MOST_VERTICES = 400_000  # in one layer, beyond which an SVG holds it as a picture
_DENSE = 4000  # vertices, beyond which a layer is thinned so as not to hide the cells
WIDE, SMALL = 7.0, 3.3  # inches
_DETAIL = 70  # points that can be told apart in an inch
_MOST_CELLS_ACROSS = 1000
_OPACITY = 0.9
_WARNING = "#a32015"
_STAMPS = {
    NO_SKILL: "No skill: no better than a flat map",
    UNTESTED: "Too few visits to test this map",
}


class Trust(NamedTuple):
    """How far a map is to be believed: each cell's opacity from 0 to 1, and what to print on its face."""

    opacity: Any = 1.0
    note: str = ""


_WHOLLY = Trust()


@dataclass(frozen=True)
class _Drawn:
    name: str
    colour: str
    dimension: int
    path: Path


@dataclass(frozen=True)
class Backdrop:
    """The landscape within a view, prepared once for all its maps. Of the rasters, large maps show the first."""

    view: Bounds
    vectors: Sequence[_Drawn]
    raster: tuple[str, Grid, Any] | None
    bearings: Bearings
    land: Path | None  # where a coast is in view

    @classmethod
    def of(
        cls, layers: Sequence[MapLayer], view: Bounds, bearings: Bearings, small: bool = False
    ) -> Backdrop:
        spare, used, vectors = cycle(_OTHER_COLOURS), set(), []
        for layer in [layer for layer in layers if isinstance(layer, VectorLayer)][:_MOST_LAYERS]:
            name = layer.name.lower()
            fitting = (colour for colour, words in _CUSTOMARY.items() if any(word in name for word in words))
            colour = next((one for one in fitting if (one, layer.dimension) not in used), None) or next(spare)
            used.add((colour, layer.dimension))
            vectors.append(
                _Drawn(layer.name, colour, layer.dimension, outline(layer.geometries, view, small))
            )
        rasters = (layer for layer in layers if isinstance(layer, RasterLayer) and not small)
        raster = next((_shaded(layer, view) for layer in rasters), None)
        land = outline(shores, view, small) if (shores := bearings.land(view)) else None
        return cls(view, [drawn for drawn in vectors if len(drawn.path)], raster, bearings, land)


def outline(geometries: Any, view: Bounds, small: bool = False) -> Path:
    """Return what can be seen of some geometries as one path, which draws far faster than many."""
    parts, _ = single_parts(geometries)
    box, detail = shapely.bounds(parts), span(view) / (_DETAIL * (SMALL if small else WIDE))
    visible = (box[:, :2] <= view[2:]).all(axis=1) & (box[:, 2:] >= view[:2]).all(axis=1)
    if shapely.get_num_coordinates(parts[visible]).sum() > _DENSE:
        size = (box[:, 2:] - box[:, :2]).max(axis=1)
        visible &= size >= detail * shapely.get_dimensions(parts)
    parts = shapely.simplify(parts[visible], detail / 2, preserve_topology=False)
    areas = shapely.get_dimensions(parts) == 2
    lines = np.append(
        parts[~areas], shapely.get_rings(shapely.normalize(parts[areas]))
    )  # holes run the other way
    vertices, line = shapely.get_coordinates(lines, return_index=True)
    return Path(vertices, np.where(np.diff(line, prepend=-1) != 0, Path.MOVETO, Path.LINETO))


def within_view(grid: Grid, bands: Sequence[Band], view: Bounds) -> tuple[Grid, list[Band]]:
    """Return the cells that can be seen, merged into their means where they are finer than a figure can show."""
    corners = grid.cell_coordinates(np.array([[view[0], view[3]], [view[2], view[1]]]))
    (left, top), (right, bottom) = (
        (np.floor(corners).astype(int) + np.array([[0], [1]])).clip(0, grid.shape[::-1]).tolist()
    )
    step = math.ceil(max(right - left, bottom - top) / _MOST_CELLS_ACROSS)
    rows, columns = np.arange(0, bottom - top, step), np.arange(0, right - left, step)

    def summed(cells: Any) -> Any:
        return np.add.reduceat(np.add.reduceat(cells, columns, axis=1, dtype=np.float32), rows)

    def merged(band: Band) -> Any:
        known = np.isfinite(seen := band[top:bottom, left:right])
        with np.errstate(invalid="ignore"):
            return summed(np.where(known, seen, np.float32(0))) / summed(known)

    means = list(map(merged, bands))
    size = grid.cell_size
    return Grid(grid.west + left * size, grid.north - top * size, step * size, len(rows), len(columns)), means


def estimate_in_view(grid: Grid, estimate: Estimate, view: Bounds) -> tuple[Grid, list[Band], Trust]:
    """Return the bands of an estimate `within_view`, and the trust in a map that is drawn from them all."""
    trust = _trust_in_view(grid, estimate.opacity(), estimate.skill.note, view)
    return *within_view(grid, estimate.values, view), trust


def _trust_in_view(grid: Grid, opacity: Opacity, note: str, view: Bounds) -> Trust:
    (seen,) = within_view(grid, [np.where(opacity > 0, opacity, np.float32("nan"))], view)[1]
    return Trust(np.nan_to_num(seen) / 255, note)


def dominant_map(
    backdrop: Backdrop,
    grid: Grid,
    dominant: Dominant,
    names: Sequence[str],
    corridors: Any = (),
    small: bool = False,
) -> Figure:
    """Return the dominant state in each cell, and the outlines of any corridors. A small map has no legend."""
    state, opacity, note = dominant
    trust = _trust_in_view(grid, opacity, note, backdrop.view)
    # Where cells are merged, the solid ones have more say.
    votes = OnDemand(len(names), lambda k: opacity * (state == k + 1))
    grid, bands = within_view(grid, votes, backdrop.view)
    colours = to_rgba_array(list(colours_of(names)), _OPACITY)
    key: list[Any] = [
        Patch(color=colour, label=f" {plain(name, 20)}") for colour, name in zip(colours, names, strict=True)
    ]
    key += [Patch(fill=False, color="black", lw=1.3, label=" corridors")] * bool(len(corridors))
    cells = colours[np.argmax(bands, axis=0)]
    figure, axes = draw_map(
        backdrop, grid, cells, SMALL if small else WIDE, None if small else key, trust=trust
    )
    if len(corridors):
        _add(axes, outline(corridors, backdrop.view), facecolor="none", edgecolor="black", lw=1.3, zorder=4)
    return figure


def value_map(backdrop: Backdrop, grid: Grid, band: Band, label: str, trust: Trust = _WHOLLY) -> Figure:
    """Return a band on a colour ramp that leaves out its extremes."""
    ramp = LinearSegmentedColormap.from_list("values", ENTROPY_RAMP)
    low, high = _usual_range(band, trust, (0.01, 0.99))
    if high <= low:  # a flat map takes the middle colour
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    return _ramped_map(backdrop, grid, band, trust, label, ramp, (low, high), WIDE)


def difference_map(backdrop: Backdrop, grid: Grid, band: Band, label: str) -> Figure:
    """Return a band on a ramp whose middle is zero."""
    reach = _usual_range(np.abs(band), _WHOLLY, (0, 0.98))[1] or 1
    ramp = LinearSegmentedColormap.from_list("difference", DIFFERENCE_RAMP)
    return _ramped_map(backdrop, grid, band, _WHOLLY, label, ramp, (-reach, reach), WIDE)


def _usual_range(band: Band, trust: Trust, shares: tuple[float, float]) -> tuple[float, float]:
    """Return two quantiles of a band, in which faint cells count for less."""
    known = np.isfinite(band)
    if not known.any():
        return 0.0, 1.0
    order = np.argsort(band[known])
    weights = np.cumsum(np.broadcast_to(trust.opacity, band.shape)[known][order] ** 2, dtype=float)
    low, high = band[known][order[np.searchsorted(weights, np.multiply(shares, weights[-1]))]].tolist()
    return low, high


def state_map(
    backdrop: Backdrop, grid: Grid, band: Band, trust: Trust, number: int, names: Sequence[str]
) -> Figure:
    """Return a small map of one state's probability."""
    ramp = LinearSegmentedColormap.from_list("state", ["#dcdcdc", colours_of(names)[number - 1]])
    high = math.ceil(5 * _usual_range(band, trust, (0, 0.99))[1] - 1e-6) / 5 or 1
    return _ramped_map(
        backdrop, grid, band, trust, f"Probability of {names[number - 1]}", ramp, (0, high), SMALL
    )


def _ramped_map(
    backdrop: Backdrop,
    grid: Grid,
    band: Band,
    trust: Trust,
    label: str,
    ramp: Any,
    limits: tuple[float, float],
    width: float,
) -> Figure:
    (low, high), small = limits, width == SMALL
    cells = ramp((band - low) / (high - low), alpha=_OPACITY)
    cells[np.isnan(band)] = 0
    figure, _ = draw_map(backdrop, grid, cells, width, None if small else [], 0.55, trust)
    height = figure.get_figheight()
    bar = figure.add_axes((0.2, 0.22 / height, 0.6, 0.1 / height))
    bar.set_axis_off()
    bar.imshow(ramp(np.linspace(0, 1, 64)[None], alpha=_OPACITY), aspect="auto", interpolation="none")
    for share in (0, 0.5, 1):
        value = f"{low + share * (high - low):.3g}" + "+" * bool(share == 1 and (band > 1.001 * high).any())
        figure.text(0.2 + 0.6 * share, 0.07 / height, value, ha="center", size=9)
    figure.text(0.5, 0.38 / height, plain(label, 48 if small else 90), ha="center")
    return figure


def draw_map(
    backdrop: Backdrop,
    grid: Grid,
    cells: Floats,
    width: float,
    key: list[Any] | None,
    foot: float = 0.0,
    trust: Trust = _WHOLLY,
) -> tuple[Figure, Axes]:
    """Areas lie under the cells, and their outlines and all lines over them. `key` is None for no legend."""
    west, south, east, north = backdrop.view
    if key is not None:
        key = key + [Line2D([], [], label=" colony", **COLONY_MARK)] * bool(len(backdrop.bearings.colonies))
        key = key + [_key_of(drawn) for drawn in backdrop.vectors]
        key += [Patch(color="#c8c8c8", label=backdrop.raster[0])] if backdrop.raster else []
    columns = 4 if all(len(handle.get_label()) < 15 for handle in key or ()) else 3
    below = foot + (0.12 + 0.22 * math.ceil(len(key) / columns) if key else 0.05)
    above = 0.28 if trust.note else 0.05
    height = (width - 0.1) * (north - south) / (east - west) + below + above
    figure, axes = chart(width, height, left=0.05, right=0.05, top=above, bottom=below)
    axes.set_axis_off()
    if backdrop.raster:
        _show(axes, *backdrop.raster[1:], zorder=0)
    if backdrop.land:
        _add(axes, backdrop.land, facecolor="#efebe0", lw=0, zorder=-1)
        _add(axes, backdrop.land, facecolor="none", edgecolor="#7d7566", lw=0.6, zorder=3)
    cells[..., 3] *= trust.opacity
    _show(axes, grid, (255 * cells).astype(np.uint8), zorder=2)
    weight = width / WIDE
    for drawn in backdrop.vectors:
        if drawn.dimension == 0:
            axes.plot(
                *np.transpose(drawn.path.vertices), "o", color=drawn.colour, ms=3 * weight, mew=0, zorder=3
            )
            continue
        dense = len(drawn.path) > _DENSE * weight
        if drawn.dimension == 2:
            _add(axes, drawn.path, facecolor=drawn.colour, alpha=0.25, lw=0, zorder=1)
        if drawn.dimension == 1 or not dense:
            line = {"lw": (0.4 if dense else 0.9) * weight, "alpha": 0.7}
            _add(axes, drawn.path, facecolor="none", edgecolor=drawn.colour, zorder=3, **line)
    axes.set(xlim=(west, east), ylim=(south, north))
    _frame_and_scale(axes, east - west, height - below, backdrop.bearings.projection.crs is not None)
    backdrop.bearings.draw(axes, backdrop.view, small=width == SMALL)
    if trust.note:
        figure.text(
            0.5, 1 - 0.2 / height, _STAMPS[trust.note], color=_WARNING, size=10, ha="center", weight="bold"
        )
    if key:
        figure.legend(
            handles=key, loc="upper center", bbox_to_anchor=(0.5, below / height), ncols=columns, fontsize=10
        )
    return figure, axes


def bare_map(backdrop: Backdrop, key: list[Any]) -> tuple[Figure, Axes]:
    """Return a large map without cells, to draw on."""
    return draw_map(backdrop, Grid(*backdrop.view[::3], 1.0, 1, 1), np.zeros((1, 1, 4)), WIDE, key)


def _frame_and_scale(axes: Axes, across: float, inches: float, north: bool) -> None:
    length, line = round_length(across / 6), 0.12 / inches
    common: Any = {"transform": axes.transAxes, "zorder": 5}
    axes.plot([0, 1, 1, 0, 0], [0, 0, 1, 1, 0], color="#b0b6bd", lw=0.8, clip_on=False, **common)
    axes.plot(
        [0.03, 0.03 + length / across], [line, line], color=INK, lw=2.5, solid_capstyle="butt", **common
    )
    paper = {"facecolor": "white", "alpha": 0.75, "lw": 0, "pad": 1}
    axes.text(0.033, 1.6 * line, metres(length), size=9, bbox=paper, **common)
    axes.text(0.98, 1 - line, "↑ N" if north else "↑ y", ha="right", va="top", size=9, bbox=paper, **common)


def _show(axes: Axes, grid: Grid, pixels: Any, zorder: int) -> None:
    west, south, east, north = grid.bounds
    axes.imshow(
        pixels,
        extent=(west, east, south, north),
        interpolation="none",
        aspect="auto",
        zorder=zorder,
    )


def _add(axes: Axes, path: Path, **look: Any) -> None:
    collection = PathCollection([path], rasterized=len(path) > _MOST_VERTICES, **look)
    collection.set_snap(False)
    axes.add_collection(collection, autolim=False)


def _key_of(drawn: _Drawn) -> Any:
    label = " " + plain(drawn.name, 20)  # a legend drops labels that begin with an underscore
    if drawn.dimension == 2:
        return Patch(facecolor=f"{drawn.colour}40", edgecolor=drawn.colour, label=label)
    look: Any = {"lw": 1} if drawn.dimension else {"marker": "o", "ms": 3, "lw": 0}
    return Line2D([], [], color=drawn.colour, label=label, **look)


def _shaded(layer: RasterLayer, view: Bounds) -> tuple[str, Grid, Any]:
    """Return a raster in greys, darker for higher values."""
    grid = cover(view, span(view) / 300)
    values = layer.sample(grid.centres()).reshape(grid.shape)
    known = np.isfinite(values)
    pixels = np.full((*grid.shape, 4), 255, dtype=np.uint8)
    if known.any():
        shade = np.unique(values[known], return_inverse=True)[1] if layer.categorical else values[known]
        pixels[known, :3] = (252 - 62 * (shade - shade.min()) / (np.ptp(shade) or 1))[:, None]
    return f" high {plain(layer.name, 15)} {layer.when}".rstrip(), grid, pixels
