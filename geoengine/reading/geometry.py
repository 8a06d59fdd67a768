"""Points and lines as rows of coordinates."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS

from geoengine.arrays import Floats
from geoengine.reading.arrow import REPEATED_TEXT, from_numpy, to_numpy
from geoengine.reading.limits import check_rows
from geoengine.reading.sheet import PART, NotTracks, Origin, Sheet, X, Y, Z, sheet_of, unique_names

WKB_POINT = np.dtype([("order", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])


def geometry_sheet(attributes: pa.Table, geometry: Any, crs: CRS | None, origin: Origin) -> Sheet:
    """Return a row for each point, or for each vertex of a line. `geometry` is WKB, shapely objects or None."""
    if geometry is None:
        return sheet_of(plain_columns(attributes), origin)
    if isinstance(geometry, pa.ChunkedArray):
        chunks = [getattr(chunk, "storage", chunk).cast(pa.binary()) for chunk in geometry.chunks]
        geometry = pa.chunked_array(chunks, pa.binary())
        if (xy := _flat_points(geometry)) is not None:
            return sheet_of(_with_coordinates(_plain(attributes), xy), origin, crs=crs)
    import shapely

    if isinstance(geometry, pa.ChunkedArray):
        try:
            geometry = shapely.from_wkb(geometry.to_numpy(), on_invalid="ignore")
        except NotImplementedError:
            raise NotTracks(f"{origin} holds curves, not points or lines through fixes.") from None
    dimensions = np.where(shapely.is_empty(geometry), -1, shapely.get_dimensions(geometry))
    counts = shapely.get_num_coordinates(geometry)
    check_rows(counts.sum(), str(origin))
    # A few markers beside lines, or a line drawn through the fixes, must not pass for fixes.
    is_lines = (dimensions == 1).any() and counts[dimensions == 0].sum() < counts[dimensions == 1].sum() / 2
    if (dimensions == 2).sum() > np.isin(dimensions, (0, 1)).sum():
        raise NotTracks(f"{origin} holds polygons, not points or lines.")
    kept = np.flatnonzero(dimensions == 1 if is_lines else dimensions <= 0)
    left_out = len(geometry) - len(kept)
    warnings = (
        f"Left out {left_out} features of {origin} that are not {'lines' if is_lines else 'points'}.",
    )
    has_z = bool(shapely.has_z(geometry[kept]).any())
    if is_lines or counts[kept].max(initial=0) > 1:
        parts, feature = shapely.get_parts(geometry[kept], return_index=True)
        coordinates, part = shapely.get_coordinates(parts, include_z=has_z, return_index=True)
        rows = kept[feature[part]]
    else:
        coordinates, rows = np.full((len(kept), 2 + has_z), np.nan), kept
        coordinates[counts[kept] == 1] = shapely.get_coordinates(geometry[kept], include_z=has_z)
    per_vertex = _vertex_lists(attributes, counts, kept) if is_lines else {}
    columns = {
        name: column.take(from_numpy(rows)) for name, column in _plain(attributes).items()
    } | per_vertex
    if is_lines and part[-1] > 0:
        columns.setdefault(PART, from_numpy(part + 1))
    return sheet_of(
        _with_coordinates(columns, coordinates),
        origin,
        crs=crs,
        is_lines=bool(is_lines and not per_vertex),
        warnings=warnings if left_out else (),
    )


def plain_columns(table: pa.Table) -> pa.Table:
    """Return the columns that hold one plain value a row, with text and decimals in one type each."""
    return pa.table(_plain(table))


def _plain(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    columns = {}
    for name, column in zip(unique_names(table.column_names), table.columns, strict=True):
        if isinstance(column.type, pa.BaseExtensionType):  # GDAL calls a field of numbers and text JSON
            column = column.cast(column.type.storage_type)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_null(kind):
            kind = pa.string()
        elif pa.types.is_decimal(kind):
            kind = pa.float64()
        if kind == pa.string() or pa.types.is_primitive(kind):
            columns[name] = column if column.type in (kind, REPEATED_TEXT) else column.cast(kind)
    return columns


def _with_coordinates(columns: dict[str, Any], coordinates: Floats) -> pa.Table:
    return pa.table(columns | dict(zip((X, Y, Z), map(from_numpy, coordinates.T), strict=False)))


def _vertex_lists(attributes: pa.Table, counts: Any, kept: Any) -> dict[str, pa.ChunkedArray]:
    """Return the attributes that list a value for each vertex, as GeoJSON made from GPX does with times."""
    lists = {}
    for name, column in zip(attributes.column_names, attributes.columns, strict=True):
        if pa.types.is_list(column.type):
            column = column.take(from_numpy(kept))
            if np.array_equal(to_numpy(pc.list_value_length(column), np.int64, 0), counts[kept]):
                lists[name] = pc.list_flatten(column)
    return lists


def _flat_points(wkb: pa.ChunkedArray) -> Floats | None:
    """Return plain 2-D points without making an object of each, or None if there is anything else."""
    lengths = to_numpy(pc.binary_length(wkb), np.int64, 0)
    if not np.isin(lengths, (0, WKB_POINT.itemsize)).all():
        return None
    xy = np.full((len(wkb), 2), np.nan)
    if lengths.any():
        packed = wkb.drop_null().cast(pa.binary(WKB_POINT.itemsize)).combine_chunks()
        points = np.frombuffer(packed.buffers()[1], WKB_POINT, len(packed))
        if (points["kind"] != 1).any():
            return None
        xy[lengths > 0] = points["xy"]
    return xy
