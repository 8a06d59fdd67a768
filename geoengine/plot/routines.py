"""Figures of the daily rhythm, of trips and of rest sites."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from geoengine.arrays import Floats
from geoengine.plot import axes_or_new
from geoengine.plot.bearings import COLONY_MARK, MOST_LABELS
from geoengine.plot.drawing import DPI, GREY, INK, chart, plain
from geoengine.plot.maps import Backdrop, bare_map
from geoengine.store.styles import animal_colour, colours_of

Row = Mapping[str, Any]
Lines = Mapping[str, Sequence[Floats]]

_STATELESS_COLOURS = {"rest": "#6f7780", "at colony": "#2a9d8f", "unobserved": "#c4c9cf"}
_MOST_VERTICES = 60_000


def plot_rhythm(
    rows: Sequence[Row], column: str, clock: str, names: Sequence[str], ax: Axes | None = None
) -> Axes:
    """Draw each state's share of each hour, with its interval. `column` holds the hours, which `clock` names."""
    ax = axes_or_new(ax)
    for state, name in dict.fromkeys((row["state"], row["state_name"]) for row in rows):
        own = [row for row in rows if row["state"] == state and row["state_name"] == name]
        share, low, high = (
            np.array([row.get(key) for row in own], dtype=float) for key in ("share", "low", "high")
        )
        if not state and np.nanmax(share) < 0.01:
            continue
        hours = np.array([row[column] for row in own]) + 0.5
        colour, label = (
            (colours_of(names)[state - 1], names[state - 1]) if state else (_STATELESS_COLOURS[name], name)
        )
        ax.plot(hours, share, ".-" if state else ".--", color=colour, ms=4, label=f" {plain(label, 20)}")
        if name != "unobserved":
            ax.fill_between(hours, low, high, color=colour, alpha=0.13, lw=0)
    ax.set(xlim=(0, 24), xticks=range(0, 25, 3), xlabel=f"Hour ({clock})", ylabel="Share of tracked time")
    ax.set_ylim(bottom=0, top=min(ax.get_ylim()[1], 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def rhythm_figure(rows: Sequence[Row], column: str, clock: str, names: Sequence[str]) -> Figure:
    figure, axes = chart(7.0, 3.1, right=1.7)
    plot_rhythm(rows, column, clock, names, axes)
    return figure


def plot_trips(lines: Lines, colonies: Floats, ax: Axes | None = None) -> Axes:
    """Draw each animal's trips in a colour of its own, and the colonies."""
    ax = axes_or_new(ax)
    _draw_trips(ax, lines)
    ax.plot(*colonies.T, **COLONY_MARK)
    ax.autoscale_view()
    ax.set(aspect="equal", xlabel="Easting (m)", ylabel="Northing (m)")
    if key := _key(list(lines)):
        ax.legend(handles=key, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def trips_map(backdrop: Backdrop, lines: Lines) -> Figure:
    figure, axes = bare_map(backdrop, _key(list(lines)))
    _draw_trips(axes, lines)
    return figure


def _draw_trips(ax: Axes, lines: Lines) -> None:
    every = sum(len(line) for own in lines.values() for line in own) // _MOST_VERTICES + 1
    paths = [np.vstack([line[::every], line[-1:]]) for own in lines.values() for line in own]
    colours = [animal_colour(number) for number, own in enumerate(lines.values()) for _ in own]
    width = 1.0 if len(paths) < 30 else 0.5
    ax.add_collection(LineCollection(paths, colors=colours, linewidths=width, alpha=0.8, zorder=2.5))


def _key(names: Sequence[str], **look: Any) -> list[Any]:
    named = names if len(names) <= MOST_LABELS else ()
    return [
        Line2D([], [], color=animal_colour(k), label=f" {plain(name, 20)}", **look)
        for k, name in enumerate(named)
    ]


def trips_figure(hours: Floats, kilometres: Floats, bearings: Floats) -> Figure:
    """Return histograms of duration and range, and a rose of bearings."""
    figure = Figure((7.0, 2.4), DPI)
    for left, values, label in ((0.08, hours, "Duration (h)"), (0.4, kilometres, "Range (km)")):
        axes = figure.add_axes((left, 0.2, 0.26, 0.74))
        axes.hist(values, min(len(values), 24), range=(0, values.max()), color=GREY)
        axes.set(xlabel=label, ylabel="Trips" * (values is hours))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    rose: Any = figure.add_axes((0.7, 0.12, 0.28, 0.76), projection="polar")
    counts = np.bincount(np.rint(bearings / 22.5).astype(int) % 16, minlength=16)
    rose.bar(np.arange(16) * np.pi / 8, np.sqrt(counts), np.pi / 8, color=GREY, zorder=2)
    rose.set(theta_zero_location="N", theta_direction=-1, yticks=[])
    rose.set_xticks(np.arange(4) * np.pi / 2, list("NESW"))
    rose.tick_params(pad=-2)
    return figure


def sites_map(backdrop: Backdrop, visited: Floats, xy: Floats, sites: Sequence[Row]) -> Figure:
    """Return rest sites as circles whose area is their hours, over the fixes."""
    animals = sorted({site["animal"] for site in sites})
    figure, axes = bare_map(backdrop, _key(animals, marker="o", lw=0))
    axes.plot(*visited[:: len(visited) // 20_000 + 1].T, ".", color="#c4c9cf", ms=1.5, mew=0, rasterized=True)
    hours = np.array([site["hours"] for site in sites])
    colours = [animal_colour(animals.index(site["animal"])) for site in sites]
    axes.scatter(
        xy[:, 0],
        xy[:, 1],
        s=np.maximum(220 * hours / hours.max(), 4),
        c=colours,
        alpha=0.75,
        ec=INK,
        lw=0.4,
        zorder=4,
    )
    return figure
