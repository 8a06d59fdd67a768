"""Corridors: stretches of ground that many tracks cross in the state of direct travel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine

from geoengine.arrays import Floats, Integers
from geoengine.association.fixes import StateFixes
from geoengine.maps.cells import CellSums
from geoengine.maps.smoothing import smooth

_FEWEST_CELLS = 4
_FEWEST_TRACKS, _SHARE_OF_TRACKS = 3, 0.02


@dataclass(frozen=True)
class Corridors:
    """Polygons, the largest first."""

    polygons: Any
    of_fix: Integers  # the corridor that each fix lies in, or -1


def usual_support(fixes: StateFixes) -> int:
    """Return how many tracks count as many: more than one passage of the largest herd would leave."""
    tracks, who = np.unique(fixes.track), fixes.identities
    animal = who.animal_of_track[tracks]
    if who.group_of_track is not None:
        members = np.unique([who.group_of_track[tracks], animal], axis=1)
        together = int(np.bincount(members[0]).max())
    else:
        together = len(np.unique(animal)) if fixes.one_herd else 1
    return max(_FEWEST_TRACKS, round(_SHARE_OF_TRACKS * len(tracks)), together + 1)


def find_corridors(fixes: StateFixes, sums: CellSums, weights: Floats, fewest_tracks: int) -> Corridors:
    """Join up the cells where the direct state is the likeliest on the smoothed map, and enough tracks are in it.

    `sums` are those of the state probabilities. A track counts by the share of its time there in that state.
    """
    from scipy import ndimage

    grid, direct = sums.grid, fixes.direct_state - 1
    smoothed = np.array([smooth(sums.band(means), weights).ravel()[sums.cell] for means in sums.means.T])
    chosen = (smoothed.argmax(axis=0) == direct) & (np.rint(sums.track_means[:, direct]) >= fewest_tracks)
    corridor, _ = ndimage.label(sums.band(chosen) == 1, structure=np.ones((3, 3)))
    labels = corridor.ravel()[sums.cell]
    sizes = np.bincount(labels, minlength=1)
    sizes[0] = 0
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _FEWEST_CELLS)]
    rank = np.full(len(sizes), -1, dtype=np.int32)
    rank[kept] = np.arange(len(kept))
    corridor.fill(-1)  # in place, since the grid may be large
    corridor.ravel()[sums.cell] = rank[labels]

    parts: list[list[Any]] = [[] for _ in kept]
    transform = Affine(*grid.affine)
    for outline, number in shapes(corridor, corridor >= 0, transform=transform):
        parts[int(number)].append(shapely.geometry.shape(outline))
    column, row = (np.floor(grid.cell_coordinates(fixes.xy)).astype(int) + 1).T
    of_fix = np.pad(corridor, 1, constant_values=-1)[
        row.clip(0, grid.rows + 1), column.clip(0, grid.columns + 1)
    ]
    return Corridors(np.array([shapely.MultiPolygon(part) for part in parts], dtype=object), of_fix)
