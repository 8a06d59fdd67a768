"""The kinds of feature in map layers, how the fixes lie to each, and the states over each feature."""

import re
from collections.abc import Collection, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from geoengine.arrays import Flags, Floats, Integers
from geoengine.association.budgets import BAND_EDGES, Budget, Corridors, distinct_counts, points_in_polygons
from geoengine.association.permutation import Zones
from geoengine.behaviour.states import StateFixes
from geoengine.covariate import Covariate
from geoengine.errors import InputError
from geoengine.landscape import MapLayer, Nearest, RasterLayer, VectorLayer
from geoengine.maps.grid import Grid
from geoengine.progress import Progress
from geoengine.reading import plain_columns
from geoengine.store.vectors import RESERVED_COLUMNS, Layer

MOST_CLASSES = 64
_SCARCE = (
    0.02  # areas that cover less of the ground than this are tested with their surroundings, like points
)
_TYPE_NAMES = {
    0: "Point",
    1: "LineString",
    3: "Polygon",
    4: "MultiPoint",
    5: "MultiLineString",
    6: "MultiPolygon",
}


@dataclass(frozen=True)
class FeatureKind:
    """A whole layer, or one class of it."""

    layer: str
    label: str  # the class; empty for the whole layer
    areal: bool
    inside_only: bool  # whether the test compares inside with outside, rather than near with away
    zones: Zones


class Located(NamedTuple):
    """A kind of feature, and how the fixes lie to it."""

    kind: FeatureKind
    distance: Floats  # negative inside an area, NaN where unknown; right only as to its band
    feature: Integers | None = None  # of a whole vector layer: the one that holds each fix, else the nearest


def feature_kinds(
    layer: MapLayer, field: str | None, xy: Floats, grid: Grid, near: float, progress: Progress
) -> Iterator[Located]:
    """Yield the kinds in a layer, given the fixes; none if the layer covers no part of the grid."""
    centres = grid.centres()
    if isinstance(layer, RasterLayer):
        values = layer.sample(centres, progress)
    else:
        values = np.where(layer.covers(centres), 0.0, np.nan)
    known = np.isfinite(values).reshape(grid.shape)
    if not known.any():
        return
    # The landscape is mirrored at the edges of its grid, so that must end where the layer does.
    (top, bottom), (left, right) = (np.flatnonzero(known.any(axis=axis))[[0, -1]].tolist() for axis in (1, 0))
    window, size = np.s_[top : bottom + 1, left : right + 1], grid.cell_size
    own = Grid(grid.west + left * size, grid.north - top * size, size, bottom - top + 1, right - left + 1)
    if isinstance(layer, VectorLayer):
        yield from _vector_kinds(layer, field, xy, own, known[window].ravel(), near, progress)
    else:
        yield from _raster_kinds(layer, values.reshape(grid.shape)[window], xy, own, near, progress)


def _vector_kinds(
    layer: VectorLayer,
    field: str | None,
    xy: Floats,
    grid: Grid,
    known: Flags,
    near: float,
    progress: Progress,
) -> Iterator[Located]:
    parts = [("", layer)]
    if field is not None:
        classes = Covariate.of_labels(field, layer.attributes[field].to_numpy(zero_copy_only=False))
        for code, label in enumerate(classes.levels or ()):
            if not (members := classes.values == code).all():
                parts.append((label, replace(layer, geometries=layer.geometries[members])))
    centres, covered, bands = grid.centres(), layer.covers(xy), near * BAND_EDGES
    for label, part in parts:
        # Near a line or a point, it matters which one it is and how it runs.
        exact_within = near if (shapely.get_dimensions(part.geometries) < 2).any() else 0.0
        at_cells = part.nearest(centres, progress, np.unique([exact_within, near]))
        at_fixes = part.nearest(xy, progress, bands[bands >= exact_within])
        direction = at_cells.direction if part.dimension == 1 else None
        zones, inside_only = _zones(grid, _signed(at_cells, known), near, direction)
        kind = FeatureKind(layer.name, label, part.dimension == 2, inside_only, zones)
        yield Located(kind, _signed(at_fixes, covered), None if label else at_fixes.feature)


def _signed(nearest: Nearest, known: Flags) -> Floats:
    distance = np.nan_to_num(nearest.edge_distance, nan=np.inf)  # nothing in reach
    return np.where(known, np.where(nearest.inside, -np.maximum(distance, 1e-9), distance), np.nan)


def _raster_kinds(
    layer: RasterLayer, cells: Floats, xy: Floats, grid: Grid, near: float, progress: Progress
) -> Iterator[Located]:
    """Each class is a kind. A continuous raster has two: its lowest and its highest quarter."""
    from scipy.ndimage import distance_transform_edt

    values, known = layer.sample(xy, progress), np.isfinite(cells)
    members: Iterator[tuple[str, Flags, Flags]]
    if layer.categorical:
        levels = np.unique(cells[known]).tolist()
        check_classes(layer, levels)
        members = ((layer.class_name(level), cells == level, values == level) for level in levels)
    else:
        low, high = _round_quartiles(cells[known])
        members = iter(
            [
                (f"below {low:.15g} {layer.unit}".strip(), cells < low, values < low),
                (f"above {high:.15g} {layer.unit}".strip(), cells > high, values > high),
            ]
        )
    position = grid.cell_coordinates(xy)
    clamped = position.clip(0, np.array([grid.columns, grid.rows]) - 1e-6)
    (column, row), beyond = clamped.astype(int).T, np.hypot(*(position - clamped).T) * grid.cell_size
    for label, within, fix_within in members:
        progress("Measuring the landscape", 1.0)
        # Distances run between cell centres, and the edge is half a cell nearer. The edge of nodata is no edge.
        inward, outward = (
            (distance_transform_edt(~other) - 0.5) * grid.cell_size
            if other.any()
            else np.full(grid.shape, np.inf)
            for other in (known & ~within, within)
        )
        signed = np.where(known, np.where(within, -inward, outward), np.nan)
        zones, inside_only = _zones(grid, signed.ravel(), near, None)
        distance = np.where(fix_within, -1.0, np.abs(outward[row, column]) + beyond)
        kind = FeatureKind(layer.name, label, True, inside_only, zones)
        yield Located(kind, np.where(np.isnan(values), np.nan, distance))


def _round_quartiles(values: Floats) -> tuple[float, float]:
    """Return the outer quartiles, to as few digits as tell them well apart."""
    low, high = np.quantile(values, [0.25, 0.75]).tolist()
    digits = 1 - int(np.floor(np.log10(high - low))) if high > low else 15
    return round(low, digits), round(high, digits)


def _zones(grid: Grid, distance: Floats, near: float, direction: Floats | None) -> tuple[Zones, bool]:
    known, inside = ~np.isnan(distance), distance < 0
    inside_only = bool(inside.sum() >= _SCARCE * known.sum())
    at = inside if inside_only else distance < near
    return Zones.of(grid, known, at, np.abs(distance) < near, direction), inside_only


def check_classes(layer: MapLayer, labels: Sized, field: str | None = None) -> None:
    if len(labels) > MOST_CLASSES:
        subject = f"Field {field!r} of layer {layer.name}" if field else f"Raster {layer.name}"
        remedy = "Name a field of kinds, not of names" if field else "Merge some of them"
        raise InputError(f"{subject} has {len(labels):,} classes, and the limit is {MOST_CLASSES}. {remedy}.")


def corridor_layer(fixes: StateFixes, corridors: Corridors) -> Layer:
    """A polygon for each corridor. Its tracks and animals are those that were in the direct state there."""
    count, rows = len(corridors.polygons), np.flatnonzero(corridors.of_fix >= 0)
    direct = rows[fixes.state[rows] == fixes.direct_state]
    columns = {
        "corridor": np.arange(1, count + 1),
        "area_m2": shapely.area(corridors.polygons),
        **_visitors(fixes, direct, corridors.of_fix[direct], count),
        **Budget.of(fixes, corridors.of_fix[rows], count, rows).columns(),
    }
    return Layer("corridors", "MultiPolygon", _wkb(corridors.polygons), columns, {"state_names": fixes.names})


def feature_layer(
    layer: VectorLayer,
    fixes: StateFixes,
    feature: Integers,
    distance: Floats,
    near: float,
    taken: Collection[str],
) -> Layer:
    """Each feature's states. A polygon has the fixes inside it; a line or point the near ones it is nearest to."""
    count = len(layer.geometries)
    rows, owner = points_in_polygons(fixes.xy, layer.geometries, np.where(distance < 0, feature, -1))
    beside = np.flatnonzero((distance >= 0) & (distance < near))
    beside = beside[shapely.get_dimensions(layer.geometries)[feature[beside]] < 2]
    rows, owner = np.append(rows, beside), np.append(owner, feature[beside])
    budget = Budget.of(fixes, owner, count, rows)
    state = np.where(budget.state_seconds.any(axis=1), budget.state_seconds.argmax(axis=1) + 1, 0)
    columns = {
        "state": state,
        "state_name": pa.array(["not visited", *fixes.names]).take(state),
        **_visitors(fixes, rows, owner, count),
        **budget.columns(),
    }
    return with_statistics(layer, columns, taken)


def feature_layer_name(name: str) -> str:
    return "features_" + re.sub(r"\W+", "_", name).strip("_")


def with_statistics(layer: VectorLayer, statistics: Mapping[str, Any], taken: Collection[str]) -> Layer:
    """Return the features with these columns and then their own, under a name that is not taken."""
    columns = dict(statistics)
    own = plain_columns(layer.attributes)
    for name, column in zip(own.column_names, own.columns, strict=True):
        while name.lower() in (*RESERVED_COLUMNS, *map(str.lower, columns)):
            name = f"input_{name}"
        columns[name] = column
    name = feature_layer_name(layer.name)
    while name.lower() in map(str.lower, taken):
        name += "_"
    geometries = shapely.force_2d(layer.geometries)
    types = np.unique(shapely.get_type_id(geometries)).tolist()
    if types in ([0, 4], [1, 5], [3, 6]):
        parts, owner = shapely.get_parts(geometries, return_index=True)
        gather = {4: shapely.multipoints, 5: shapely.multilinestrings, 6: shapely.multipolygons}[types[1]]
        geometries, types = gather(parts, indices=owner), types[1:]
    kind = _TYPE_NAMES.get(types[0], "Unknown") if len(types) == 1 else "Unknown"
    return Layer(name, kind, _wkb(geometries), columns)


def _visitors(fixes: StateFixes, rows: Integers, owner: Integers, count: int) -> dict[str, Integers]:
    track = fixes.track[rows]
    animal = fixes.identities.animal_of_track[track]
    return {"tracks": distinct_counts(owner, track, count), "animals": distinct_counts(owner, animal, count)}


def _wkb(geometries: Any) -> pa.Array:
    return pa.array(shapely.to_wkb(geometries), pa.large_binary())
