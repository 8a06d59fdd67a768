"""Figures of ranges: outlines, shaded use, areas with their intervals, and representativeness."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from geoengine.maps.grid import Grid
from geoengine.plot import axes_or_new
from geoengine.plot.drawing import GREY, INK, plain
from geoengine.plot.maps import SMALL, Backdrop, bare_map, draw_map, outline
from geoengine.store.styles import USE_OPACITIES, animal_colour

Outlines = Mapping[str, Sequence[shapely.MultiPolygon]]
Row = Mapping[str, Any]

_MOST_NAMED = 12


def plot_ranges(outlines: Outlines, ax: Axes | None = None) -> Axes:
    """Draw each animal's polygons in a colour of its own, darker where they nest."""
    ax = axes_or_new(ax)
    west, south, east, north = shapely.total_bounds([own[-1] for own in outlines.values()]).tolist()
    _draw(ax, outlines, (west, south, east, north))
    ax.autoscale_view()
    ax.set(aspect="equal", xlabel="Easting (m)", ylabel="Northing (m)")
    if key := _key(outlines):
        ax.legend(handles=key, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def ranges_map(backdrop: Backdrop, outlines: Outlines) -> Figure:
    """Return the same over the landscape."""
    figure, axes = bare_map(backdrop, _key(outlines))
    _draw(axes, outlines, backdrop.view)
    return figure


def _draw(ax: Axes, outlines: Outlines, view: Any) -> None:
    faint = min(1.0, 8 / len(outlines)) ** 0.5
    for number, polygons in enumerate(outlines.values()):
        colour = animal_colour(number)
        for polygon, opacity in zip(polygons, np.linspace(0.4, 0.12, len(polygons)), strict=True):
            if len(path := outline([polygon], view)):
                look = {"facecolor": (colour, opacity * faint), "edgecolor": colour, "lw": 0.9 * faint}
                ax.add_artist(PathPatch(path, zorder=2.5, **look))
    ax.update_datalim(np.reshape(view, (2, 2)))


def _key(outlines: Outlines) -> list[Any]:
    names = list(outlines) if len(outlines) <= _MOST_NAMED else []
    return [
        Patch(color=animal_colour(k), alpha=0.6, label=f" {plain(name, 20)}") for k, name in enumerate(names)
    ]


def use_map(backdrop: Backdrop, grid: Grid, band: Any, heights: Sequence[float], colour: str) -> Figure:
    """Return a small map in shades of one colour, which change at the `heights` of `USE_OPACITIES`."""
    shades = to_rgba_array([colour] * (len(heights) + 1), [0, *USE_OPACITIES.values()])
    return draw_map(
        backdrop, grid, shades[np.searchsorted(heights, np.nan_to_num(band), "right")], SMALL, None
    )[0]


def plot_areas(rows: Sequence[Row], ax: Axes | None = None) -> Axes:
    """Draw the area of each row of ranges.csv with its interval, beside the plain estimates."""
    ax, place = axes_or_new(ax), np.arange(len(rows))
    ax.hlines(place, [row["low"] for row in rows], [row["high"] for row in rows], color=INK, lw=1)
    for key, label, look in (
        ("kernel_km2", "plain kernel", {"marker": "x", "color": GREY}),
        ("convex_km2", "convex polygon", {"marker": "D", "color": GREY, "mfc": "none", "ms": 4}),
        ("area_km2", "home range", {"marker": "o", "color": INK}),
        ("ground_used_km2", "ground used", {"marker": "s", "color": INK, "mfc": "none"}),
    ):
        if np.isfinite(areas := [row[key] for row in rows]).any():
            ax.plot(areas, place, lw=0, label=label, **look)
    ax.set_yticks(place, [plain(row["animal"], 16) for row in rows])
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), xlabel=f"{rows[0]['level']:.0%} area (km²)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    return ax


def plot_inclusion(rows: Sequence[Row], noun: str, ax: Axes | None = None) -> Axes:
    """Draw the rows of representativeness.csv for one state."""
    ax = axes_or_new(ax)
    for level in dict.fromkeys(row["level"] for row in rows):
        size, mean = (
            [row[key] for row in rows if row["level"] == level] for key in ("sample_size", "inclusion")
        )
        ax.plot(size, mean, "o-", color=INK, ms=3)
        ax.axhline(level, color=GREY, ls="--", lw=0.8)
        ax.annotate(f"  {level:.0%} range", (size[-1], mean[-1]), va="center", size=8, annotation_clip=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        ylim=(0, 1),
        xlabel=f"Number of {noun}s" + " and lone animals" * (noun == "herd"),
        ylabel="Use by the others that lies inside",
    )
    return ax
