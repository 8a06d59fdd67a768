"""Figures. They take arrays, and draw on the axes that they are given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from geoengine.arrays import Integers
from geoengine.maps.paths import Paths
from geoengine.store.styles import colours_of


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only for a user's own session: it chooses a backend

    return pyplot.subplots()[1]


def plot_states(paths: Paths, state: Integers, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """Draw each fix's share of the path in the colour of its state."""
    ax = axes_or_new(ax)
    for number, name in enumerate(names, start=1):
        fix = np.flatnonzero(state == number)
        gaps = np.full((len(fix), 2), np.nan)
        line = np.stack([paths.entries(fix), paths.xy[fix], paths.exits(fix), gaps], axis=1).reshape(-1, 2)
        ax.plot(*line.T, color=colours_of(names)[number - 1], lw=0.8, label=" " + name.replace("$", r"\$"))
    ax.set(aspect="equal", xlabel="Easting (m)", ylabel="Northing (m)")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
