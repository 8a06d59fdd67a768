"""Time budgets by distance from features, feature by feature, and in the corridors that many tracks share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.behaviour.states import StateFixes
from geoengine.maps.cells import CellSums

ZONES = ("on", "near", "away", "not covered")
BAND_EDGES = np.array([0, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 4, 6, 8])
"""Where the bands of distance begin, as multiples of the distance that counts as near."""
_FEWEST_CELLS = 4
_FEWEST_TRACKS, _SHARE_OF_TRACKS = 3, 0.02


@dataclass(frozen=True)
class Budget:
    """The totals of several sets of fixes, such as the bands of distance."""

    state_seconds: Floats  # (sets, states), by probability
    entropy_seconds: Floats  # the time that has an entropy
    entropy_integral: Floats
    changes: Floats
    fixes: Floats

    @classmethod
    def of(cls, fixes: StateFixes, label: Integers, count: int, rows: Any = slice(None)) -> Budget:
        """Sum the fixes `rows` by their labels, which are below `count`."""
        seconds, states = fixes.seconds[rows], len(fixes.names)

        def total(values: Any) -> Floats:
            return np.bincount(label, values, count).astype(float)

        entropy = np.full(len(seconds), np.nan) if fixes.entropy is None else fixes.entropy[rows]
        known = ~np.isnan(entropy)
        return cls(
            np.column_stack([total(seconds * measure[rows]) for measure in fixes.measures[:states]]),
            total(seconds * known),
            total(seconds * np.where(known, entropy, 0)),
            total(fixes.changed[rows]),
            total(None),
        )

    def merged(self, label: Integers, count: int) -> Budget:
        """Add up the sets that have the same label."""
        members = (label == np.arange(count)[:, None]).astype(float)
        return Budget(*(members @ totals for totals in vars(self).values()))

    def columns(self) -> dict[str, Floats]:
        """Return the time, its share in each state, the mean entropy and the rate of change; NaN without time."""
        seconds = self.state_seconds.sum(axis=1)
        columns = {"seconds": seconds}
        with np.errstate(invalid="ignore", divide="ignore"):
            columns |= {f"seconds_state{k}": time for k, time in enumerate(self.state_seconds.T, start=1)}
            columns |= {
                f"share_state{k}": time / seconds for k, time in enumerate(self.state_seconds.T, start=1)
            }
            columns["mean_entropy"] = self.entropy_integral / self.entropy_seconds
            columns["changes_per_hour"] = 3600 * self.changes / seconds
        return columns


def by_distance(fixes: StateFixes, distance: Floats, near: float, areal: bool) -> tuple[Budget, Budget]:
    """Return budgets for the inside and each band of `BAND_EDGES`, and for each of `ZONES`.

    `distance` is negative inside a polygon and NaN where unknown. The first band counts as on a line or point.
    """
    unknown = len(BAND_EDGES) + 1
    band = np.where(np.isnan(distance), unknown, np.searchsorted(near * BAND_EDGES, distance, side="right"))
    bands = Budget.of(fixes, band, unknown + 1)
    zone = np.array([0, int(areal), *np.where(BAND_EDGES[1:] < 1, 1, 2), 3])
    return bands.merged(np.arange(unknown + 1), unknown), bands.merged(zone, len(ZONES))


def points_in_polygons(xy: Floats, polygons: Any, holder: Integers) -> tuple[Integers, Integers]:
    """Return every pair of a point and a polygon that holds it, given one holder of each point, or -1.

    >>> boxes = np.array([shapely.box(0, 0, 4, 4), shapely.box(1, 1, 2, 2)])
    >>> [pairs.tolist() for pairs in points_in_polygons(np.array([[1.5, 1.5], [3, 3]]), boxes, np.array([1, 0]))]
    [[0, 1, 0], [0, 0, 1]]
    """
    held = np.flatnonzero(holder >= 0)
    held = held[np.argsort(xy[held, 0], kind="stable")]
    x, y = xy[held, 0], xy[held, 1]
    candidates = np.unique(shapely.STRtree(polygons).query(polygons[np.unique(holder[held])])[1])
    found = []
    for polygon in candidates:
        west, south, east, north = polygons[polygon].bounds
        first, last = np.searchsorted(x, west), np.searchsorted(x, east, side="right")
        boxed = first + np.flatnonzero((y[first:last] >= south) & (y[first:last] <= north))
        inside = holder[held[boxed]] == polygon
        if len(others := boxed[~inside]):
            shapely.prepare(polygons[polygon])
            inside[~inside] = shapely.contains_xy(polygons[polygon], x[others], y[others])
        found.append(held[boxed[inside]])
    return np.concatenate([held[:0], *found]), np.repeat(candidates, [len(points) for points in found])


def distinct_counts(label: Integers, member: Integers, count: int) -> Integers:
    """Return how many different members each label has.

    >>> distinct_counts(np.array([0, 0, 0, 2]), np.array([5, 5, 6, 5]), 3).tolist()
    [2, 0, 1]
    """
    members = int(member.max(initial=0)) + 1
    pairs = label.astype(np.int64) * members + member
    return np.bincount(np.unique(pairs[run_offsets(pairs)[:-1]]) // members, minlength=count)


@dataclass(frozen=True)
class Corridors:
    """Polygons, the largest first."""

    polygons: Any
    of_fix: Integers  # the corridor that each fix lies in, or -1


def corridor_support(fixes: StateFixes, asked: int | None = None) -> int:
    """Return how many tracks count as many: by default, more than one passage of the largest herd would leave."""
    tracks, who = np.unique(fixes.track), fixes.identities
    animal = who.animal_of_track[tracks]
    together = int(np.bincount(np.unique([fixes.units.of_track[tracks], animal], axis=1)[0]).max())
    return asked or max(_FEWEST_TRACKS, round(_SHARE_OF_TRACKS * len(tracks)), together + 1)


def find_corridors(fixes: StateFixes, sums: CellSums, dominant: Integers, fewest_tracks: int) -> Corridors:
    """Join up the cells where the direct state is `dominant` on the map, and enough tracks are in it.

    `sums` are those of the state probabilities. A track counts by the share of its time there in that state.
    """
    from scipy import ndimage

    grid, visited, direct = sums.grid, sums.visited, fixes.direct_state
    is_direct = np.pad(dominant == direct, (grid.rows - len(dominant)) // 2, "edge").ravel()[visited]
    chosen = is_direct & (np.rint(sums.by_cell(sums.track_means[:, direct - 1])) >= fewest_tracks)
    corridor, _ = ndimage.label(grid.band(visited, chosen, False), structure=np.ones((3, 3)))
    labels = corridor.ravel()[visited]
    sizes = np.bincount(labels, minlength=1)
    sizes[0] = 0
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _FEWEST_CELLS)]
    rank = np.full(len(sizes), -1, dtype=np.int32)
    rank[kept] = np.arange(len(kept))
    corridor.fill(-1)  # in place, since the grid may be large
    corridor.ravel()[visited] = rank[labels]

    parts: list[list[Any]] = [[] for _ in kept]
    transform = Affine(*grid.affine)
    for outline, number in shapes(corridor, corridor >= 0, transform=transform):
        parts[int(number)].append(shapely.geometry.shape(outline))
    column, row = (np.floor(grid.cell_coordinates(fixes.xy)).astype(int) + 1).T
    of_fix = np.pad(corridor, 1, constant_values=-1)[
        row.clip(0, grid.rows + 1), column.clip(0, grid.columns + 1)
    ]
    return Corridors(np.array([shapely.MultiPolygon(part) for part in parts], dtype=object), of_fix)
