"""The dominant state: the one that took the most time at each place."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import CellSums
from geoengine.maps.estimates import Estimate, Opacity, opacity_of
from geoengine.maps.smoothing import sum_around

_TRACE = 1e-6  # of a stay, which colours the cells around it only where nothing else does


class Dominant(NamedTuple):
    """A state for each cell, from 1; 0 where there is none."""

    state: NDArray[np.uint8]
    opacity: Opacity
    note: str  # what the map must say on its face


def dominant_state(canvas: Canvas, sums: CellSums, shares: Estimate) -> Dominant:
    """Return the state with the most time in and beside each cell, faint where little time was spent.

    Estimated `shares` cannot say that: they are of visits, and nearly every visit to a cell is a passage at speed.
    With fixed smoothing they are what was asked for, and the highest is taken.
    """
    if canvas.method != "estimated" or len(sums.key) == 0:
        return Dominant(shares.likeliest(), shares.opacity(), shares.skill.note)
    grid, visited = sums.grid, sums.visited
    cells = grid.beside(visited)
    own = np.searchsorted(cells, visited)
    spread = sums.by_cell(sums.integrals * np.where(sums.is_stay, _TRACE, 1)[:, None])
    seconds = sum_around(grid, visited, spread, canvas.weights, cells)
    usual = seconds[own].sum() / len(own)
    seconds[own] += sums.by_cell(sums.integrals * sums.is_stay[:, None])  # a den would drown its neighbours
    state, opacity = (
        canvas.cropped(grid.band(cells, values, np.uint8(0)))
        for values in (seconds.argmax(axis=1) + 1, opacity_of(seconds.sum(axis=1), usual))
    )
    return Dominant(state, opacity, shares.skill.note)
