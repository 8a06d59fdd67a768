"""Figures of the states and of their model: evidence, distributions, timelines, residuals and covariates."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import NDArray

from geoengine.arrays import Floats, run_offsets
from geoengine.behaviour.diagnostics import Distribution, ResidualCheck
from geoengine.behaviour.states import StateFixes
from geoengine.plot.drawing import DPI, GREY, INK, chart, plain, state_key, with_unit
from geoengine.report.schema import Evidence
from geoengine.store.styles import colours_of
from geoengine.wording import time_unit

_MOST_NAMED, _MOST_ROWS = 50, 1000
_COLUMNS = 800


def evidence_figure(evidence: Sequence[Evidence]) -> Figure:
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
        colour = colours_of(fixes.names)[number - 1]
        axes.stairs(shares, edges, fill=True, facecolor=f"{colour}66", edgecolor=colour, lw=1)
    axes.legend(handles=state_key(fixes.names), loc="upper right", ncols=1 + len(fixes.names) // 11)
    axes.set(xlabel=label, ylabel="Share of fixes (%)")
    axes.locator_params(nbins=5)
    return figure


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
    colours = to_rgba_array(["white", *colours_of(fixes.names)])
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


Entries = Sequence[Mapping[str, Any]]

MOST_PANELS = 6
_PANEL_WIDTH, _PANEL_HEIGHT = 3.7, 2.6  # inches


def fitted_figure(distributions: Sequence[Distribution], names: Sequence[str]) -> Figure:
    """Return a histogram of each variable, under each state's share of the fitted distribution."""
    figure, panels = _panels(len(distributions))
    for axes, entry in zip(panels, distributions, strict=False):
        edges, fitted = np.array(entry.edges), np.array(entry.fitted)
        middles = np.sqrt(edges[1:] * edges[:-1]) if entry.logarithmic else (edges[1:] + edges[:-1]) / 2
        axes.stairs(entry.observed, edges, fill=True, color="#d8dce1")
        for state, shares in enumerate(fitted, start=1):
            axes.plot(middles, shares, color=colours_of(names)[state - 1])
        axes.plot(middles, fitted.sum(axis=0), color=INK, lw=0.8, ls="--")
        axes.set(xlabel=with_unit(entry.variable, entry.unit), ylabel="Share of fixes")
        if entry.logarithmic:
            axes.set_xscale("log")
            axes.minorticks_off()
    _legend(figure, panels[0].lines, [*names, "all states"])
    return figure


def residual_figure(checks: Sequence[ResidualCheck]) -> Figure:
    """Return a normal QQ plot and the autocorrelation of each variable's pseudo-residuals."""
    figure, panels = _panels(2 * len(checks))
    for quantiles, lags, check in zip(panels[::2], panels[1::2], checks, strict=False):
        name = plain(check.variable, 16)
        quantiles.plot(check.expected, check.expected, color=GREY, lw=0.8)
        quantiles.plot(check.expected, check.observed, ".", color=INK, ms=3)
        quantiles.set(xlabel="Normal quantile", ylabel=f"Residual of {name}")
        correlations = np.array(check.autocorrelation, dtype=float)
        # Short chains leave few pairs at long lags.
        pairs = np.where(np.isnan(correlations), np.nan, check.pairs)
        chance, lag = 1.96 / np.sqrt(pairs), np.arange(1, len(correlations) + 1)
        lags.fill_between(lag, -chance, chance, color="#d8dce1", lw=0, step="mid")
        lags.vlines(lag, 0, correlations, color=INK, lw=2)
        lags.set(
            xlabel=f"Lag ({'fixes' if check.stride == 1 else 'windows'})",
            ylabel=f"Autocorrelation, {name}",
        )
        lags.locator_params(axis="x", integer=True)
        lags.set_ylim(min(-0.25, lags.get_ylim()[0]), max(0.5, lags.get_ylim()[1]))
    return figure


def long_run_figure(curves: Entries, names: Sequence[str]) -> Figure:
    """Return each state's long-run share against each covariate, with 95% intervals."""
    figure, panels = _panels(len(curves), 2 * MOST_PANELS)
    for axes, curve in zip(panels, curves, strict=False):
        classes = isinstance(curve["values"][0], str)
        for index, shares in enumerate(curve["estimate"]):
            colour = colours_of(names)[index]
            places = (
                np.arange(len(shares)) + 0.4 * ((index + 0.5) / len(names) - 0.5)
                if classes
                else curve["values"]
            )
            axes.plot(
                places,
                shares,
                "o" if classes else ".-" if len(shares) < 12 else "-",
                color=colour,
                clip_on=False,
            )
            if curve["lower"] and classes:
                axes.vlines(places, curve["lower"][index], curve["upper"][index], color=colour)
            elif curve["lower"]:
                axes.fill_between(
                    places, curve["lower"][index], curve["upper"][index], color=colour, alpha=0.2, lw=0
                )
        for index, own in enumerate(curve.get("animals", ())):
            axes.plot(curve["values"], np.transpose(own), color=colours_of(names)[index], lw=0.5, alpha=0.5)
        if classes:
            count = len(curve["values"])
            axes.set_xticks(range(count), [plain(level, max(40 // count, 3)) for level in curve["values"]])
            axes.set_xlim(-0.6, count - 0.4)
        axes.set(
            xlabel=with_unit(curve["covariate"], curve["unit"]), ylabel="Long-run share of time", ylim=(0, 1)
        )
    _legend(figure, panels[0].lines[: len(names)], names)
    return figure


def animals_figure(shares: Mapping[str, Any], names: Sequence[str]) -> Figure:
    """Return each animal's long-run share of each state, in order of the state in which they differ most."""
    estimate = np.array(shares["estimate"])
    order = np.argsort(estimate[np.ptp(estimate, axis=1).argmax()])
    is_named, places = len(order) <= _MOST_NAMED, np.arange(len(order))
    height = 0.9 + min(0.18 * len(order), 0.18 * _MOST_NAMED) + 0.3
    figure = Figure((2 * _PANEL_WIDTH, height), DPI)
    axes = figure.add_axes((0.2, 0.5 / height, 0.77, 1 - 0.85 / height))
    for state, colour in enumerate(colours_of(names)):
        level = places + 0.5 * ((state + 0.5) / len(names) - 0.5)
        axes.plot(estimate[state, order], level, "o", color=colour, ms=4 if is_named else 1.5)
        if "lower" in shares:
            lower, upper = (np.take(shares[side][state], order) for side in ("lower", "upper"))
            axes.hlines(level, lower, upper, color=colour, lw=1 if is_named else 0.3)
    axes.set_yticks(
        places[: len(order) * is_named], [plain(shares["animals"][k], 18) for k in order if is_named]
    )
    axes.set(xlabel="Long-run share of time", xlim=(0, 1), ylim=(-0.7, len(order) - 0.3))
    _legend(figure, axes.lines, names)
    return figure


def _panels(count: int, most: int = MOST_PANELS) -> tuple[Figure, list[Axes]]:
    count = min(count, most)
    columns, rows = min(count, 2), math.ceil(count / 2)
    width, height = columns * _PANEL_WIDTH, rows * _PANEL_HEIGHT + 0.3
    figure = Figure((width, height), DPI)
    size = (_PANEL_WIDTH - 0.9) / width, (_PANEL_HEIGHT - 0.65) / height
    corners = [
        ((column * _PANEL_WIDTH + 0.75) / width, ((rows - 1 - row) * _PANEL_HEIGHT + 0.5) / height)
        for row, column in (divmod(panel, 2) for panel in range(count))
    ]
    return figure, [figure.add_axes((*corner, *size)) for corner in corners]


def _legend(figure: Figure, lines: Sequence[Any], names: Sequence[str]) -> None:
    columns = 2 * round(figure.get_figwidth() / _PANEL_WIDTH) + 1
    letters = max(int(13 * figure.get_figwidth() / min(columns, len(names))) - 7, 14)
    figure.legend(
        lines,
        [f" {plain(name, letters)}" for name in names],
        loc="upper center",
        ncols=columns,
        handletextpad=0.3,
    )
