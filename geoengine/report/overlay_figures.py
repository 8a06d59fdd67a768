"""Figures of the overlay, drawn from its part of the summary."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from geoengine.plot.drawing import DPI, GREY, INK, chart, plain
from geoengine.report.findings import kind_name
from geoengine.report.state_figures import state_key
from geoengine.store.styles import colours_of

Row = Mapping[str, Any]

MOST_KINDS = 16
_PANELS = {
    "state": ("Time in each state", "percentage points", 3.0),
    "entropy": ("Entropy", "bits", 1.5),
    "changes": ("Changes of state", "per hour, near edges", 1.5),
    "alignment": ("Alignment", "across   |   along", 1.5),
}
_LEAST_SHARE = 0.002  # of a layer's time, for a band of distance to be drawn


def shown_kinds(overlay: Row) -> list[tuple[str, str]]:
    """Return the layers and classes to draw. Where there are too many, whole layers and findings come first."""
    kinds = list(dict.fromkeys((row["layer"], row["class"]) for row in overlay["time_by_zone"]))
    best: dict[tuple[str, str], float] = {}
    for test in overlay["tests"]:
        best[test["layer"], test["class"]] = min(
            test["p_adjusted"], best.get((test["layer"], test["class"]), 1)
        )
    kept = sorted(kinds, key=lambda kind: (kind[1] != "", best.get(kind, 2)))[:MOST_KINDS]
    return [kind for kind in kinds if kind in kept]


def effects_figure(overlay: Row, names: Sequence[str]) -> Figure:
    """Return each effect with its interval: a row for each kind of feature, and a panel for each kind of test."""
    kinds = shown_kinds(overlay)
    tests = [test for test in overlay["tests"] if (test["layer"], test["class"]) in kinds]
    panels = {key: panel for key, panel in _PANELS.items() if any(test["test"] == key for test in tests)}
    rows = min(max(0.34, 0.085 * len(names) + 0.14), 1.0) * len(kinds)
    width, height = (
        1.75 + sum(panel[2] + 0.15 for panel in panels.values()),
        rows + 1.05 + 0.19 * (len(names) // 7),
    )
    figure, left = Figure((max(width, 6), height), DPI), 1.7
    width = figure.get_figwidth()
    for row, kind in enumerate(kinds):
        middle = (0.5 + rows * (1 - (row + 0.5) / len(kinds))) / height
        figure.text(1.62 / width, middle, plain(kind_name(*kind), 24), ha="right", va="center", size=8.5)
    for key, (title, unit, inches) in panels.items():
        axes = figure.add_axes((left / width, 0.5 / height, inches / width, rows / height))
        left += inches + 0.15
        own = [test for test in tests if test["test"] == key]
        y = [
            kinds.index((test["layer"], test["class"]))
            + (0.8 * (test["state"] - 0.5) / len(names) + 0.1 if key == "state" else 0.5)
            for test in own
        ]
        effect, low, high = (
            np.array([test[part] for test in own]) * (100 if key == "state" else 1)
            for part in ("effect", "low", "high")
        )
        colours = [colours_of(names)[test["state"] - 1] if key == "state" else INK for test in own]
        reach = 1.08 * np.abs([low, high]).max()
        axes.hlines(range(1, len(kinds)), -reach, reach, color="#e4e7eb", lw=0.8)
        axes.axvline(0, color=GREY, lw=0.8)
        axes.hlines(y, low, high, color=colours, lw=1.1)
        faces = [
            colour if test["significant"] else "white" for test, colour in zip(own, colours, strict=True)
        ]
        axes.scatter(effect, y, 22, faces, edgecolors=colours, zorder=3)
        axes.set(xlim=(-reach, reach), ylim=(len(kinds), 0), yticks=[], title=title)
        axes.set_xlabel(unit, size=8)
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=round(2 * inches), prune="both")
    if "state" in panels:
        figure.legend(handles=state_key(names), loc="upper center", ncols=6)
    return figure


def states_by_distance_figure(overlay: Row, names: Sequence[str]) -> Figure:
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


def entropy_by_distance_figure(overlay: Row) -> Figure:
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


def _profiles(overlay: Row) -> dict[tuple[str, str], list[Row]]:
    kinds, profiles = shown_kinds(overlay), {}
    for kind, group in groupby(overlay["by_distance"], lambda row: (row["layer"], row["class"])):
        rows = list(group)
        least = _LEAST_SHARE * sum(row["seconds"] for row in rows)
        if kind in kinds:
            profiles[kind] = [row for row in rows if row["seconds"] > least]
    return profiles
