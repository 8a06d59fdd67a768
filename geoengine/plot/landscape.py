"""Figures of the overlay and of the driver model."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from geoengine.effects import DriverFindings, OverlayFindings, ResponseCurve, Target, kind_name
from geoengine.plot import axes_or_new
from geoengine.plot.drawing import DPI, GREY, INK, chart, plain, state_key, with_unit
from geoengine.store.styles import colours_of

Row = dict[str, Any]

MOST_KINDS = 16
_PANELS = {
    "state": ("Time in each state", "percentage points", 3.0),
    "entropy": ("Entropy", "bits", 1.5),
    "changes": ("Changes of state", "per hour, near edges", 1.5),
    "alignment": ("Alignment", "across   |   along", 1.5),
}
_LEAST_ROWS = 10  # behind a plain mean
MOST_PANELS, MOST_BARS = 12, 30
_BLUE = "#0072b2"
_LONGEST_LABEL = 34


def shown_kinds(overlay: OverlayFindings) -> list[tuple[str, str]]:
    """Return the layers and classes to draw. Where there are too many, whole layers and findings come first."""
    kinds = list(dict.fromkeys((row["layer"], row["class"]) for row in overlay["time_by_zone"]))
    best: dict[tuple[str, str], float] = {}
    for test in overlay["tests"]:
        best[test["layer"], test["class"]] = min(
            test["p_adjusted"], best.get((test["layer"], test["class"]), 1)
        )
    kept = sorted(kinds, key=lambda kind: (kind[1] != "", best.get(kind, 2)))[:MOST_KINDS]
    return [kind for kind in kinds if kind in kept]


def plot_effects(overlay: OverlayFindings, names: Sequence[str], key: str, ax: Axes | None = None) -> Axes:
    """Draw the effects of one kind of test with their intervals, in a row for each kind of feature."""
    axes, kinds, (title, unit, inches) = axes_or_new(ax), shown_kinds(overlay), _PANELS[key]
    own = [row for row in overlay["tests"] if row["test"] == key and (row["layer"], row["class"]) in kinds]
    y = [
        kinds.index((test["layer"], test["class"]))
        + (0.8 * (test["state"] - 0.5) / len(names) + 0.1 if test["state"] else 0.5)
        for test in own
    ]
    ends = np.reshape([(test["effect"], test["low"], test["high"]) for test in own], (-1, 3))
    effect, low, high = ends.T * (100 if key == "state" else 1)
    colours = [colours_of(names)[test["state"] - 1] if test["state"] else INK for test in own]
    reach = 1.08 * np.abs([low, high]).max(initial=1e-9)
    axes.hlines(range(1, len(kinds)), -reach, reach, color="#e4e7eb", lw=0.8)
    axes.axvline(0, color=GREY, lw=0.8)
    axes.hlines(y, low, high, color=colours, lw=1.1)
    faces = [colour if test["significant"] else "white" for test, colour in zip(own, colours, strict=True)]
    axes.scatter(effect, y, 22, faces, edgecolors=colours, zorder=3)
    axes.set(xlim=(-reach, reach), ylim=(len(kinds), 0), title=title)
    axes.set_yticks(np.arange(len(kinds)) + 0.5, [plain(kind_name(*kind), 24) for kind in kinds], size=8.5)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel(unit, size=8)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=round(2 * inches), prune="both")
    if key == "state":
        axes.legend(handles=state_key(names))
    return axes


def effects_figure(overlay: OverlayFindings, names: Sequence[str]) -> Figure:
    """Return a panel for each kind of test."""
    kinds = shown_kinds(overlay)
    shown = {test["test"] for test in overlay["tests"] if (test["layer"], test["class"]) in kinds}
    widths = {key: panel[2] for key, panel in _PANELS.items() if key in shown}
    rows = min(max(0.34, 0.085 * len(names) + 0.14), 1.0) * len(kinds)
    width, height = (
        max(1.75 + sum(widths.values()) + 0.15 * len(widths), 6),
        rows + 1.05 + 0.19 * (len(names) // 7),
    )
    figure, left = Figure((width, height), DPI), 1.7
    for key, inches in widths.items():
        axes = plot_effects(
            overlay, names, key, figure.add_axes((left / width, 0.5 / height, inches / width, rows / height))
        )
        axes.tick_params(labelleft=len(figure.axes) == 1)
        left += inches + 0.15
        if legend := axes.get_legend():
            legend.remove()
            figure.legend(handles=state_key(names), loc="upper center", ncols=6)
    return figure


def states_by_distance_figure(overlay: OverlayFindings, names: Sequence[str]) -> Figure:
    """Return a row for each kind of feature, with a stacked bar of the states in each band of distance."""
    profiles = _profiles(overlay)
    starts = sorted({row["from_m"] for rows in profiles.values() for row in rows} - {None})
    top = 0.15 + 0.19 * -(-len(names) // 6)
    figure, axes = chart(7.0, 0.5 * len(profiles) + 0.55 + top, left=1.7, top=top)
    bars, colours = [], []
    for level, rows in enumerate(profiles.values(), start=1):
        for row in rows:
            left = -1.15 if row["from_m"] is None else starts.index(row["from_m"])
            ends = (
                level - 0.06 - 0.88 * np.cumsum([0, *(row[f"share_state{k + 1}"] for k in range(len(names)))])
            )
            for number, (low, high) in enumerate(pairwise(ends), start=1):
                bars.append([(left, low), (left + 0.96, low), (left + 0.96, high), (left, high)])
                colours.append(colours_of(names)[number - 1])
    axes.add_collection(PolyCollection(bars, facecolors=colours, lw=0), autolim=False)
    axes.set(xlim=(-1.2, len(starts)), ylim=(len(profiles), 0), xlabel="Distance from the nearest (m)")
    ticks = {float(place): f"{start:.6g}" for place, start in enumerate(starts)}
    if any(row["from_m"] is None for rows in profiles.values() for row in rows):
        ticks[-0.8] = "inside  "
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_yticks(np.arange(len(profiles)) + 0.5, [plain(kind_name(*kind), 24) for kind in profiles])
    axes.tick_params(axis="y", length=0, labelsize=8.5)
    axes.spines["left"].set_visible(False)
    figure.legend(handles=state_key(names), loc="upper center", ncols=6)
    return figure


def entropy_by_distance_figure(overlay: OverlayFindings) -> Figure:
    """Return a line for each kind of feature. A square marks the inside of areas."""
    figure, axes = chart(7.0, 3.3, right=2.0)
    for number, (kind, rows) in enumerate(_profiles(overlay).items()):
        look: Any = {"color": f"C{number % 10}", "ls": "--" if number >= 10 else "-"}
        points = [
            (
                -0.4 * overlay["near_m"] if row["from_m"] is None else (row["from_m"] + row["to_m"]) / 2,
                row["mean_entropy"],
            )
            for row in rows
            if row["to_m"] is not None
        ]
        x, y = np.array(points, dtype=float).reshape(-1, 2).T
        axes.plot(
            x,
            y,
            marker="s",
            ms=4,
            markevery=(x < 0).tolist(),
            label=" " + plain(kind_name(*kind), 24),
            **look,
        )
    axes.set(xlabel="Distance from the nearest (m); squares are inside", ylabel="Mean entropy (bits)")
    axes.locator_params(nbins=5)
    figure.legend(loc="center right")
    return figure


def _profiles(overlay: OverlayFindings) -> dict[tuple[str, str], list[Row]]:
    rows = [row for row in overlay["by_distance"] if row["fixes"] >= overlay["least_fixes"]]
    return {
        kind: [row for row in rows if (row["layer"], row["class"]) == kind] for kind in shown_kinds(overlay)
    }


def plot_importance(found: DriverFindings, ax: Axes | None = None) -> Axes:
    """Draw a bar for each covariate: the held-out R² that is lost when it is shuffled."""
    axes, rows = axes_or_new(ax), found["importance"][:MOST_BARS]
    used = [row for row in rows if row["in_model"]]
    colours = [_BLUE if row.get("confirmed", True) else "#d5dbe1" for row in used]
    axes.barh(range(len(used)), [row["importance"] for row in used], 0.65, color=colours)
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
    axes.set_xlabel("R² lost when shuffled, with 95% interval")
    return axes


def importance_figure(found: DriverFindings) -> Figure:
    height, skill = 1.5 + 0.24 * len(found["importance"][:MOST_BARS]), found["skill"]
    figure, axes = chart(7.5, height, left=2.85, right=0.3, top=0.75, bottom=0.75)
    plot_importance(found, axes)
    scores = f"R² on held-out {skill['held_out']} {skill['r2']:.3f}; linear model {skill['linear_r2']:.3f}"
    key = "Pale bar: not confirmed.  Grey name: not in the model.  *: too correlated with another to tell apart."
    _caption(figure, found, scores, key)
    return figure


def curves_figure(found: DriverFindings, curves: Sequence[ResponseCurve]) -> Figure:
    """Return a panel for each driver, the most important first, all on one scale."""
    names = [row["covariate"] for row in found["importance"] if row.get("confirmed", row["in_model"])][
        :MOST_PANELS
    ]
    columns = 2 if len(names) == 4 else min(len(names), 3)
    rows = math.ceil(len(names) / columns)
    width, height = 7.5 if columns < 3 else 9.5, 1.0 + 2.5 * rows
    figure = Figure((width, height), DPI)
    key = "Bands: 95% intervals.  Grey dots: plain means of the data, larger where there are more fixes."
    _caption(figure, found, "The effect of each driver, apart from that of the others", key)
    margins = {"left": 0.85 / width, "right": 0.98, "bottom": 0.8 / height, "top": 1 - 0.75 / height}
    grid = figure.add_gridspec(rows, columns, hspace=0.36, wspace=0.14, **margins)
    shown = [curve for curve in curves if curve["covariate"] in names]
    low, high = _limits(shown)
    target = found["target"]
    for at, name in enumerate(names):
        axes = figure.add_subplot(grid[divmod(at, columns)], ylim=(low, high))
        axes.axhline(0 if low < 0 < high else target["mean"], color=GREY, lw=0.6, ls=":")
        plot_response([curve for curve in shown if curve["covariate"] == name], target, axes)
        if at % columns:
            axes.tick_params(labelleft=False)
            axes.set_ylabel("")
    return figure


def plot_response(curves: Sequence[ResponseCurve], target: Target, ax: Axes | None = None) -> Axes:
    """Draw the curves of one driver, over the plain means of the data."""
    axes, whole = axes_or_new(ax), curves[0]
    places = np.array(whole["value"] or range(len(whole["rows"])))
    rows = np.array(whole["rows"])
    observed = np.where(rows >= _LEAST_ROWS, np.array(whole["observed"], dtype=float), np.nan)
    axes.scatter(places, observed, 1 + 22 * np.sqrt(rows / rows.max()), GREY, lw=0)
    axes.set(
        xlabel=with_unit(whole["covariate"], whole["unit"]), ylabel=with_unit(target["name"], target["unit"])
    )
    if whole["level"]:
        axes.vlines(places, whole["low"], whole["high"], color=_BLUE)
        axes.plot(places, whole["response"], "s", color=_BLUE, ms=5)
        axes.set_xticks(
            places, [plain(level, 9) for level in whole["level"]], rotation=30 * (len(places) > 4)
        )
        axes.set_xlim(-0.6, len(places) - 0.4)
        return axes
    # Split by one category at most, to stay readable; the table has the others.
    split = [
        curve for curve in curves[1:] if curve["given"].split(" = ")[0] == curves[1]["given"].split(" = ")[0]
    ]
    for number, curve in enumerate(split or [whole], start=1):
        colour, values = f"C{number - 1}", np.array(curve["value"])
        axes.fill_between(values, curve["low"], curve["high"], color=colour, alpha=0.2, lw=0)
        axes.plot(values, curve["response"], color=colour)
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
    return axes


def _limits(curves: Sequence[ResponseCurve]) -> tuple[float, float]:
    """Return a range for all the responses, and for their intervals as far as those are not wild."""
    low, response, high = np.hstack([(curve["low"], curve["response"], curve["high"]) for curve in curves])
    spread = np.ptp(response) or 1.0
    bottom, top = max(low.min(), response.min() - spread / 2), min(high.max(), response.max() + spread / 2)
    return bottom - 0.08 * spread, top + 0.08 * spread


def _caption(figure: Figure, found: DriverFindings, subtitle: str, key: str) -> None:
    name, height = plain(found["target"]["name"], _LONGEST_LABEL), figure.get_figheight()
    figure.text(0.02, 1 - 0.3 / height, f"Drivers of {name}", fontsize=12, weight="bold")
    figure.text(0.02, 1 - 0.53 / height, subtitle)
    figure.text(0.02, 0.1 / height, key, fontsize=8, color="#555555")
