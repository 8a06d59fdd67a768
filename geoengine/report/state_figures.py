"""Figures of the states: the evidence for their number, their distributions, and when each track was in them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from geoengine.arrays import Floats, run_offsets
from geoengine.behaviour.states import StateFixes
from geoengine.report.drawing import GREY, INK, chart, plain
from geoengine.report.findings import time_unit
from geoengine.store.styles import state_colour

_MOST_NAMED, _MOST_ROWS = 50, 1000
_COLUMNS = 800


def evidence_figure(evidence: Sequence[Mapping[str, Any]]) -> Figure:
    """Return the log evidence for each number of states, against that of the best."""
    rows = [row for row in evidence if row["log_evidence"] is not None]
    counts, values = [row["states"] for row in rows], np.array([row["log_evidence"] for row in rows])
    values -= values.max()
    figure, axes = chart(left=0.8)
    axes.plot(counts, values, "o-", color=GREY, mfc="white")
    for row, value in zip(rows, values, strict=True):
        if row["chosen"]:
            axes.plot(row["states"], value, "o", color=INK, ms=8)
            axes.annotate("chosen", (row["states"], value), (6, -12), textcoords="offset points")
    axes.margins(0.12)
    axes.set(xticks=counts, xlabel="Number of states", ylabel="Log evidence, less the highest")
    axes.locator_params(axis="y", nbins=5)
    return figure


def distribution_figure(fixes: StateFixes, values: Floats, label: str) -> Figure:
    """Return how a value is distributed in each state. Each area is that state's share of the fixes."""
    known = np.isfinite(values)
    low, high = np.quantile(values[known][:: len(values) // 50_000 + 1], [0.001, 0.998])
    bins = int(np.clip(np.sqrt(known.sum()), 15, 80))
    edges = np.linspace(low, high if high > low else low + 1, bins + 1)
    column = np.floor((values[known] - low) / (edges[1] - low)).clip(-1, bins).astype(int) + 1
    figure, axes = chart()
    for number in range(1, len(fixes.names) + 1):
        shares = 100 * np.bincount(column, fixes.measures[number - 1][known], bins + 2)[1:-1] / known.sum()
        colour = state_colour(number)
        axes.stairs(shares, edges, fill=True, facecolor=f"{colour}66", edgecolor=colour, lw=1)
    axes.legend(handles=state_key(fixes.names), loc="upper right", ncols=1 + len(fixes.names) // 11)
    axes.set(xlabel=label, ylabel="Share of fixes (%)")
    axes.locator_params(nbins=5)
    return figure


def state_key(names: Sequence[str]) -> list[Patch]:
    return [
        Patch(color=state_colour(k), label=" " + plain(name, 16)) for k, name in enumerate(names, start=1)
    ]


def state_strips(fixes: StateFixes, columns: int, seconds: float | None = None) -> NDArray[np.uint8]:
    """Return a row of colours for each of the first tracks, over its own duration or so many seconds.

    It is white where the track has no state.
    """
    offsets = run_offsets(fixes.track)[: _MOST_ROWS + 1]
    states = np.zeros((len(offsets) - 1, columns), dtype=int)
    for row, first, end in zip(states, offsets, offsets[1:], strict=False):
        time = fixes.time[first:end] - fixes.time[first]
        column = (seconds or time[-1] + fixes.interval) / columns
        moments = (np.arange(columns) + 0.5) * column
        fix = np.searchsorted(time, moments, side="right") - 1
        recent = moments - time[fix] <= np.maximum(fixes.seconds[first + fix], column)
        row[:] = fixes.state[first + fix] * recent
    colours = to_rgba_array(["white", *map(state_colour, range(1, len(fixes.names) + 1))])
    return np.rint(255 * colours[:, :3]).astype(np.uint8)[states]


def timeline_figure(fixes: StateFixes) -> Figure:
    """Return a row for each track, on one scale of time that the longest few may overrun."""
    offsets = run_offsets(fixes.track)
    durations = fixes.time[offsets[1:] - 1] - fixes.time[offsets[:-1]] + fixes.interval
    longest = float(min(durations.max(), 1.25 * np.quantile(durations, 0.9)))
    size, unit = time_unit(longest)
    strips = state_strips(fixes, _COLUMNS, longest)
    count, top = len(strips), 0.15 + 0.19 * -(-len(fixes.names) // 6)
    named = count <= _MOST_NAMED
    height = float(np.clip(0.125 * count, 0.35, 6.25)) + 0.5 + top
    figure, axes = chart(7.0, height, left=1.4 if named else 0.35, top=top)
    axes.imshow(strips, extent=(0, longest / size, count, 0), aspect="auto", interpolation="none")
    axes.set(yticks=[], xlabel=f"Time since the track's first state ({unit})")
    axes.spines["left"].set_visible(False)
    if named:
        axes.hlines(range(count + 1), 0, longest / size, color="white", lw=1)
        for row, track in enumerate(fixes.track[offsets[:-1]]):
            name = plain(fixes.identities.track_names[track], 22)
            axes.text(-0.008 * longest / size, row + 0.5, name, ha="right", va="center", size=7)
    else:
        axes.set_ylabel(f"Tracks 1 to {count:,}, from the top")
    figure.legend(handles=state_key(fixes.names), loc="upper center", ncols=6)
    return figure
