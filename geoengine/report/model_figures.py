"""Figures of a fitted state model, drawn from the summary: its distributions, residuals and covariates."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geoengine.report.drawing import DPI, GREY, INK, plain, with_unit
from geoengine.store.styles import state_colour

Entries = Sequence[Mapping[str, Any]]

MOST_PANELS = 6
_PANEL_WIDTH, _PANEL_HEIGHT = 3.7, 2.6  # inches


def fitted_figure(distributions: Entries, names: Sequence[str]) -> Figure:
    """Return a histogram of each variable, under each state's share of the fitted distribution."""
    figure, panels = _panels(len(distributions))
    for axes, entry in zip(panels, distributions, strict=False):
        edges, fitted = np.array(entry["edges"]), np.array(entry["fitted"])
        middles = np.sqrt(edges[1:] * edges[:-1]) if entry["logarithmic"] else (edges[1:] + edges[:-1]) / 2
        axes.stairs(entry["observed"], edges, fill=True, color="#d8dce1")
        for state, shares in enumerate(fitted, start=1):
            axes.plot(middles, shares, color=state_colour(state))
        axes.plot(middles, fitted.sum(axis=0), color=INK, lw=0.8, ls="--")
        axes.set(xlabel=with_unit(entry["variable"], entry["unit"]), ylabel="Share of fixes")
        if entry["logarithmic"]:
            axes.set_xscale("log")
            axes.minorticks_off()
    _legend(figure, panels[0].lines, [*names, "all states"])
    return figure


def residual_figure(checks: Entries) -> Figure:
    """Return a normal QQ plot and the autocorrelation of each variable's pseudo-residuals."""
    figure, panels = _panels(2 * len(checks))
    for quantiles, lags, check in zip(panels[::2], panels[1::2], checks, strict=False):
        name = plain(check["variable"], 16)
        quantiles.plot(check["expected"], check["expected"], color=GREY, lw=0.8)
        quantiles.plot(check["expected"], check["observed"], ".", color=INK, ms=3)
        quantiles.set(xlabel="Normal quantile", ylabel=f"Residual of {name}")
        correlations = np.array(check["autocorrelation"], dtype=float)
        # Short chains leave few pairs at long lags. The first summaries did not count them.
        pairs = np.where(np.isnan(correlations), np.nan, check.get("pairs", check["count"]))
        chance, lag = 1.96 / np.sqrt(pairs), np.arange(1, len(correlations) + 1)
        lags.fill_between(lag, -chance, chance, color="#d8dce1", lw=0, step="mid")
        lags.vlines(lag, 0, correlations, color=INK, lw=2)
        lags.set(
            xlabel=f"Lag ({'fixes' if check['stride'] == 1 else 'windows'})",
            ylabel=f"Autocorrelation, {name}",
        )
        lags.locator_params(axis="x", integer=True)
        lags.set_ylim(min(-0.25, lags.get_ylim()[0]), max(0.5, lags.get_ylim()[1]))
    return figure


def long_run_figure(curves: Entries, names: Sequence[str]) -> Figure:
    """Return each state's long-run share against each covariate, with 95% intervals."""
    figure, panels = _panels(len(curves))
    for axes, curve in zip(panels, curves, strict=False):
        classes = isinstance(curve["values"][0], str)
        for index, shares in enumerate(curve["estimate"]):
            colour = state_colour(index + 1)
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
        if classes:
            count = len(curve["values"])
            axes.set_xticks(range(count), [plain(level, max(40 // count, 3)) for level in curve["values"]])
            axes.set_xlim(-0.6, count - 0.4)
        axes.set(
            xlabel=with_unit(curve["covariate"], curve["unit"]), ylabel="Long-run share of time", ylim=(0, 1)
        )
    _legend(figure, panels[0].lines, names)
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    count = min(count, MOST_PANELS)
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
    figure.legend(
        lines, [f" {plain(name, 14)}" for name in names], loc="upper center", ncols=columns, handletextpad=0.3
    )
