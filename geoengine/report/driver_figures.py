"""Figures of a driver model, drawn from the content of drivers.json."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from geoengine.plot.drawing import DPI, GREY, plain, with_unit

MOST_PANELS, MOST_BARS = 12, 30
_BLUE = "#0072b2"
_LONGEST_LABEL = 34


def importance_figure(found: Mapping[str, Any]) -> Figure:
    """Return a bar for each covariate: the held-out R² that is lost when it is shuffled."""
    rows, skill = found["importance"][:MOST_BARS], found["skill"]
    height = 1.5 + 0.24 * len(rows)
    figure = Figure((7.5, height), DPI)
    axes = figure.add_axes((0.38, 0.75 / height, 0.58, 0.24 * len(rows) / height))
    used = [row for row in rows if row["in_model"]]
    axes.barh(range(len(used)), [row["importance"] for row in used], 0.65, color=_BLUE)
    axes.hlines(
        range(len(used)), [row["low"] for row in used], [row["high"] for row in used], color="black", lw=1
    )
    labels = [
        plain(row["covariate"], _LONGEST_LABEL) + " *" * bool(row["in_model"] and row["correlated_with"])
        for row in rows
    ]
    axes.set_yticks(range(len(rows)), labels)
    for label, row in zip(axes.get_yticklabels(), rows, strict=True):
        label.set_color("black" if row["in_model"] else GREY)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    if not used:
        axes.set_xlim(0, 1)
    axes.set_xlabel("R² lost when shuffled, with 95% interval")
    scores = f"R² on held-out {skill['held_out']} {skill['r2']:.3f}; linear model {skill['linear_r2']:.3f}"
    _caption(
        figure,
        found,
        scores,
        "Grey: not in the model.  *: too correlated with another covariate to tell apart.",
    )
    return figure


def curves_figure(found: Mapping[str, Any]) -> Figure:
    """Return a panel for each driver, the most important first, all on one scale."""
    names = [row["covariate"] for row in found["importance"] if row["in_model"]][:MOST_PANELS]
    columns = 2 if len(names) == 4 else min(max(len(names), 1), 3)
    rows = math.ceil(len(names) / columns)
    width, height = 7.5 if columns < 3 else 9.5, 1.0 + 2.5 * rows
    figure = Figure((width, height), DPI)
    _caption(
        figure,
        found,
        "The effect of each driver, apart from that of the others"
        if names
        else "There are no curves to draw.",
        "Bands: 95% intervals.  Grey dots: plain means of the data, larger where there are more fixes."
        * bool(names),
    )
    if not names:
        return figure
    margins = {"left": 0.85 / width, "right": 0.98, "bottom": 0.8 / height, "top": 1 - 0.75 / height}
    grid = figure.add_gridspec(rows, columns, hspace=0.36, wspace=0.14, **margins)
    shown = [curve for curve in found["curves"] if curve["covariate"] in names]
    low, high = _limits(shown)
    target = found["target"]
    for at, name in enumerate(names):
        axes = figure.add_subplot(grid[divmod(at, columns)], ylim=(low, high))
        axes.axhline(0 if low < 0 < high else target["mean"], color=GREY, lw=0.6, ls=":")
        _draw_driver(axes, [curve for curve in shown if curve["covariate"] == name])
        if at % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel(with_unit(target["name"], target["unit"]))
    return figure


def _draw_driver(axes: Any, curves: Sequence[Mapping[str, Any]]) -> None:
    whole = curves[0]
    places = whole["value"] or list(range(len(whole["level"])))
    rows = np.array(whole["rows"])
    axes.scatter(
        places, np.array(whole["observed"], dtype=float), 1 + 22 * np.sqrt(rows / rows.max()), GREY, lw=0
    )
    axes.set_xlabel(with_unit(whole["covariate"], whole["unit"]))
    if whole["level"]:
        axes.vlines(places, whole["low"], whole["high"], color=_BLUE)
        axes.plot(places, whole["response"], "s", color=_BLUE, ms=5)
        axes.set_xticks(
            places, [plain(level, 9) for level in whole["level"]], rotation=30 * (len(places) > 4)
        )
        axes.set_xlim(-0.6, len(places) - 0.4)
        return
    # Split by one category at most, to stay readable; the table has the others.
    split = [
        curve for curve in curves[1:] if curve["given"].split(" = ")[0] == curves[1]["given"].split(" = ")[0]
    ]
    for number, curve in enumerate(split or [whole], start=1):
        colour = f"C{number - 1}"
        axes.fill_between(curve["value"], curve["low"], curve["high"], color=colour, alpha=0.2, lw=0)
        axes.plot(curve["value"], curve["response"], color=colour)
    if split:
        axes.legend(
            axes.lines[-len(split) :], [plain(curve["given"], _LONGEST_LABEL) for curve in split], fontsize=7
        )
    usual = places[int(np.searchsorted(np.cumsum(rows), rows.sum() / 2))]
    if (
        places[0] >= 0 and 0 < usual < places[-1] / 15
    ):  # a long tail would squeeze most fixes against the axis
        axes.set_xscale("symlog", linthresh=10 ** round(math.log10(usual)), linscale=1)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlim(0, 1.1 * places[-1])
    else:
        axes.locator_params(axis="x", nbins=5)


def _limits(curves: Sequence[Mapping[str, Any]]) -> tuple[float, float]:
    """Return a range for all the responses, and for their intervals as far as those are not wild."""
    low, response, high = (
        np.concatenate([curve[part] for curve in curves]) for part in ("low", "response", "high")
    )
    spread = np.ptp(response) or 1.0
    bottom, top = max(low.min(), response.min() - spread / 2), min(high.max(), response.max() + spread / 2)
    return bottom - 0.08 * spread, top + 0.08 * spread


def _caption(figure: Figure, found: Mapping[str, Any], subtitle: str, key: str) -> None:
    name, height = plain(found["target"]["name"], _LONGEST_LABEL), figure.get_figheight()
    title = f"Drivers of {name}" if found["predicts"] else f"Nothing predicts {name}"
    figure.text(0.02, 1 - 0.3 / height, title, fontsize=12, weight="bold")
    figure.text(0.02, 1 - 0.53 / height, subtitle)
    figure.text(0.02, 0.1 / height, key, fontsize=8, color="#555555")
