"""Use: the share of some time that was spent in each cell."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import CellSums
from geoengine.maps.grid import OnDemand
from geoengine.maps.smoothing import smooth, smoothing_weights

_WIDEST = 8.0  # cells


def use_bands(canvas: Canvas, sums: CellSums) -> Sequence[Any]:
    """Return for each state the share of its time in each cell, and NaN where it has none.

    The smoothing is a sixtieth of the width of the ground that was used, so that single paths merge into areas.
    """
    radius = min(max(math.sqrt(len(sums.visited)) / 60, 1.0), _WIDEST)

    def shares(state: int) -> Any:
        band = np.nan_to_num(canvas.totals(sums, sums.integrals[:, state]), copy=False)
        band = smooth(band, smoothing_weights(radius, 1.0))
        band /= band.sum(dtype=float) or 1
        band[band <= 0] = np.nan
        return band

    return OnDemand(sums.integrals.shape[1], shares)


def heights_holding(band: Any, levels: Sequence[float]) -> list[float]:
    """Return the values above which the cells hold each share of the time.

    >>> heights_holding(np.array([0.5, 0.25, 0.125, 0.125]), [0.7, 0.5])
    [0.25, 0.5]
    """
    values = np.sort(band[band > 0])[::-1]
    if len(values) == 0:
        return [1.0] * len(levels)
    rank = np.searchsorted(np.cumsum(values, dtype=float), levels)
    return values[rank.clip(max=len(values) - 1)].tolist()
