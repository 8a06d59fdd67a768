"""The layers of overlay.gpkg: corridors, and landscape features with the states over each."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geoengine.arrays import Floats, Integers
from geoengine.association.budgets import Budget, distinct_counts, points_in_polygons
from geoengine.association.corridors import Corridors
from geoengine.association.fixes import StateFixes
from geoengine.landscape import VectorLayer
from geoengine.reading import plain_columns
from geoengine.store.vectors import RESERVED_COLUMNS, Layer

_TYPE_NAMES = {
    0: "Point",
    1: "LineString",
    3: "Polygon",
    4: "MultiPoint",
    5: "MultiLineString",
    6: "MultiPolygon",
}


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
    return Layer("corridors", "MultiPolygon", _wkb(corridors.polygons), columns)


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


def with_statistics(layer: VectorLayer, statistics: Mapping[str, Any], taken: Collection[str]) -> Layer:
    """Return the features with these columns and then their own, under a name that is not taken."""
    columns = dict(statistics)
    own = plain_columns(layer.attributes)
    for name, column in zip(own.column_names, own.columns, strict=True):
        while name.lower() in (*RESERVED_COLUMNS, *map(str.lower, columns)):
            name = f"input_{name}"
        columns[name] = column
    name = "features_" + re.sub(r"\W+", "_", layer.name).strip("_")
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
