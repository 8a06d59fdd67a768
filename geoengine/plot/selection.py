"""Figures of step selection: relative selection strength, and each animal's coefficients."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from geoengine.plot import axes_or_new
from geoengine.plot.drawing import GREY, INK, plain, with_unit
from geoengine.store.styles import colours_of

Rows = Sequence[Mapping[str, Any]]


def _by_state(rows: Rows, names: Sequence[str]) -> list[tuple[str, str, Rows]]:
    """Return the label, the colour and the rows of all states together, and of each."""
    looks = [("all states", INK), *zip(names, colours_of(names), strict=True)]
    parts = [(*look, [row for row in rows if (row["state"] or 0) == at]) for at, look in enumerate(looks)]
    return [(f" {plain(name, 20)}", colour, own) for name, colour, own in parts if own]


def plot_strength(rows: Rows, unit: str, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """Draw one covariate's curves, or its classes, with their 95% intervals on a log scale."""
    ax, parts = axes_or_new(ax), _by_state(rows, names)
    classes = list(dict.fromkeys(row["value"] for row in rows if isinstance(row["value"], str)))
    for at, (label, colour, own) in enumerate(parts):
        value, rss, low, high = ([row[key] for row in own] for key in ("value", "rss", "low", "high"))
        if classes:
            x = np.array([classes.index(each) for each in value]) + (at - (len(parts) - 1) / 2) * 0.6 / len(
                parts
            )
            ax.vlines(x, low, high, color=colour, lw=1)
            ax.plot(x, rss, "o", color=colour, ms=4, label=label)
        else:
            ax.fill_between(value, low, high, color=colour, alpha=0.12, lw=0)
            ax.plot(value, rss, color=colour, lw=1.4, label=label)
    if classes:
        slant: Any = {"rotation": 35, "ha": "right"} if sum(map(len, classes)) > 36 else {}
        ax.set_xticks(range(len(classes)), [plain(each, 16) for each in classes], **slant)
        ax.set_xlim(-0.5, len(classes) - 0.5)
    # An interval that says nothing must not squash the estimates.
    logs = np.log([[row[key] for key in ("low", "rss", "high")] for row in rows])
    reach = max(np.ptp(logs[:, 1]), 1.5)
    limits = max(logs.min(), logs[:, 1].min() - reach) - 0.1, min(logs.max(), logs[:, 1].max() + reach) + 0.1
    ax.axhline(1, color=GREY, lw=0.8, zorder=0)
    ax.set(yscale="log", ylim=np.exp(np.clip(limits, -50, 50)), ylabel="Relative selection strength")
    ax.set_xlabel(with_unit(rows[0]["covariate"], unit))
    if (width := limits[1] - limits[0]) < 7:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if width > 2 else (1, 1.2, 1.5, 2, 3, 5, 7, 8)))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    if len(parts) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def plot_animals(rows: Rows, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """Draw one coefficient: the population's with its 95% interval, over a dot for each animal."""
    ax, parts = axes_or_new(ax), _by_state(rows, names)
    for at, (_, colour, own) in enumerate(parts):
        animals = [row["estimate"] for row in own if row["animal"] is not None]
        heights = at + 0.25 + np.linspace(-0.08, 0.08, len(animals))
        ax.plot(animals, heights, "o", color=colour, ms=3, alpha=0.5, mew=0)
        for row in (row for row in own if row["animal"] is None):
            ax.plot([row["low"], row["high"]], [at, at], color=colour, lw=1.5)
            ax.plot(row["estimate"], at, "D", color=colour, ms=5)
    ax.axvline(0, color=GREY, lw=0.8, zorder=0)
    ax.set_yticks(range(len(parts)), [label for label, _, _ in parts])
    ax.locator_params(axis="x", nbins=5)
    ax.set(ylim=(len(parts) - 0.4, -0.4), xlabel=f"log-RSS of {plain(rows[0]['covariate'], 34)}")
    return ax
