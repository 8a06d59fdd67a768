"""Inputs with a geometry (GIS layers, GPX and KML) as rows of coordinates, and their coordinate systems."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS
from pyproj.exceptions import CRSError

from geoengine.arrays import Floats
from geoengine.errors import InputError, OptionError
from geoengine.own_files import are_result_columns
from geoengine.progress import Progress
from geoengine.reading.sources import PART_ROWS, STAGE, Source, check_bytes, check_rows, reading
from geoengine.reading.tables import (
    PART,
    REPEATED_TEXT,
    NotTracks,
    Origin,
    Sheet,
    X,
    Y,
    Z,
    plain_numbers,
    sheet_of,
    unique_names,
    with_valid_text,
)
from geoengine.transforms import WGS84

WKB_POINT = np.dtype([("order", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
_Features = tuple[pa.Table, pa.ChunkedArray | None, CRS | None]  # attributes, WKB and its CRS
_KML_STYLING = ("tessellate", "extrude", "visibility", "drawOrder", "icon", "altitudeMode", "id")


def parse_crs(text: str, flag: str) -> CRS:
    """Return the horizontal CRS that an option names."""
    try:
        return _horizontal(CRS.from_user_input(text))
    except CRSError:
        raise OptionError(
            f"{flag} {text} is not a known coordinate system. Give a code such as EPSG:32630."
        ) from None


def declared_crs(declared: Any) -> CRS | None:
    """Return the CRS that a file declares, or None for the placeholders that stand for none."""
    crs = None if declared is None else CRS.from_user_input(declared)
    if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
        return None
    return WGS84 if crs.equals(WGS84, ignore_axis_order=True) else _horizontal(crs)


def _horizontal(crs: CRS) -> CRS:
    return crs.to_2d() if len(crs.axis_info) > 2 else crs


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
    columns = {name: column.take(rows) for name, column in _plain(attributes).items()} | per_vertex
    if is_lines and part[-1] > 0:
        columns.setdefault(PART, pa.array(part + 1))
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
    return pa.table(columns | dict(zip((X, Y, Z), map(pa.array, coordinates.T), strict=False)))


def _vertex_lists(attributes: pa.Table, counts: Any, kept: Any) -> dict[str, pa.ChunkedArray]:
    """Return the attributes that list a value for each vertex, as GeoJSON made from GPX does with times."""
    lists = {}
    for name, column in zip(attributes.column_names, attributes.columns, strict=True):
        if pa.types.is_list(column.type):
            column = column.take(kept)
            if np.array_equal(pc.list_value_length(column).fill_null(0), counts[kept]):
                lists[name] = pc.list_flatten(column)
    return lists


def _flat_points(wkb: pa.ChunkedArray) -> Floats | None:
    """Return plain 2-D points without making an object of each, or None if there is anything else."""
    lengths = pc.binary_length(wkb).fill_null(0).to_numpy()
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


def is_result(source: Source) -> bool:
    """Say whether a GeoPackage is an output of geoengine, without reading its rows."""
    if source.path.suffix.lower() != ".gpkg":
        return False
    with gdal(source) as pyogrio:
        if "fixes" not in pyogrio.list_layers(gdal_name(source.path))[:, 0]:
            return False
        fields = set(pyogrio.read_info(gdal_name(source.path), "fixes")["fields"])
    return are_result_columns(fields)


def read_layer(source: Source, progress: Progress) -> Iterator[Sheet]:
    """Yield the layer asked for, else `fixes`, else the only one that can hold tracks."""
    with gdal(source) as pyogrio:
        try:
            kinds = dict(pyogrio.list_layers(gdal_name(source.path)).tolist())
        except pyogrio.errors.DataSourceError:
            if source.path.suffix.lower() == ".json":
                raise NotTracks(f"{source.shown} is not GeoJSON.") from None
            raise
        if source.layer and source.layer not in kinds:
            raise InputError(f"{source.shown} has no layer {source.layer!r}. It has {', '.join(kinds)}.")
        spatial = [name for name, kind in kinds.items() if kind] or list(kinds)
        layers = [source.layer] if source.layer else ["fixes"] if "fixes" in kinds else spatial
        if len(layers) > 1:
            layers = [name for name in layers if "Point" in (kinds[name] or "")] or layers
        if len(layers) != 1:
            has_points = any("Point" in (kind or "") for kind in kinds.values())
            raise (InputError if has_points and not source.found else NotTracks)(
                f"{source.shown} has the layers {', '.join(kinds) or '(none)'}. "
                f"If one of them holds tracks, name it as {source.shown.name}:LAYER."
            )
        origin = Origin(source.shown, source.layer)
        if "Polygon" in (kinds[layers[0]] or ""):
            raise NotTracks(f"{origin} holds polygons, not points or lines.")
        # Whether lines or markers are the tracks can be told only from a whole layer.
        in_parts = source.in_parts and (kinds[layers[0]] or "Point").startswith("Point")
        rows = 0
        for table, wkb, crs in _parts(pyogrio, source, layers[0], progress, in_parts):
            yield replace(geometry_sheet(table, wkb, crs, origin), first_row=rows)
            rows += len(table)


def read_gpx(source: Source, progress: Progress) -> Iterator[Sheet]:
    """Yield the points of a GPX file's tracks; failing those, its waypoints or routes."""
    with gdal(source) as pyogrio:
        for layer in [source.layer] if source.layer else ["track_points", "waypoints", "route_points"]:
            table, wkb, _ = _read(pyogrio, source, layer, progress)
            if len(table):
                break
        number = next((name for name in ("track_fid", "route_fid") if name in table.schema.names), None)
        if number and len(table[number].unique()) > 1:
            titles = _read(pyogrio, source, number.replace("_fid", "s"), progress)[0]["name"].to_pylist()
            names = unique_names([title or str(at) for at, title in enumerate(titles, 1)])
            table = table.append_column(PART, pa.array(names).take(table[number]))
    bookkeeping = [name for name in table.column_names if name.startswith(("track_", "route_"))]
    yield geometry_sheet(_without_empty(table.drop_columns(bookkeeping)), wkb, WGS84, Origin(source.shown))


def read_kml(source: Source, progress: Progress) -> Iterator[Sheet | NotTracks]:
    """Yield a KML file's timed tracks; failing those, each folder of placemarks."""
    check_bytes(source.path.stat().st_size, str(source.shown), document=True)
    if (timed := _timed_kml_tracks(source, progress)) is not None:
        yield timed
        return
    with gdal(source) as pyogrio:
        layers = pyogrio.list_layers(gdal_name(source.path))[:, 0].tolist()
        read = [_read(pyogrio, source, number, progress) for number in range(len(layers))]
    for name, (table, wkb, _) in zip(unique_names(layers), read, strict=True):
        if len(table) and source.layer in ("", name):
            table = _without_empty(table.drop_columns([n for n in _KML_STYLING if n in table.schema.names]))
            try:
                yield geometry_sheet(table, wkb, WGS84, Origin(source.shown, name))
            except NotTracks as reason:
                yield reason


@contextmanager
def gdal(source: Source) -> Iterator[Any]:
    """Give pyogrio, with its complaints about a file turned into an error that names it."""
    import pyogrio

    errors = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, pa.ArrowException, UnicodeError)
    with reading(source, *errors), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL's remarks on conformance, and on M values that we do not use
        yield pyogrio


def gdal_name(path: Path) -> str:
    """Return the name under which pyogrio opens this very file, and all of it."""
    from pyogrio.util import vsi_path

    if path.suffix.lower() == ".geojsonl":  # else GDAL may take the first line for a whole GeoJSON file
        return f"GeoJSONSeq:{path}"
    if not vsi_path(str(path)).endswith(str(path)):  # pyogrio cuts it up as if it were a URL
        raise InputError(f"GIS layers cannot have ! or ; in their path, as {path} has. Rename it.")
    return str(path)


def _read(pyogrio: Any, source: Source, layer: str | int, progress: Progress) -> _Features:
    [whole] = _parts(pyogrio, source, layer, progress, in_parts=False)
    return whole


def _parts(
    pyogrio: Any, source: Source, layer: str | int, progress: Progress, in_parts: bool
) -> Iterator[_Features]:
    count = pyogrio.read_info(gdal_name(source.path), layer)["features"]
    batches, rows = [], 0
    with pyogrio.open_arrow(
        gdal_name(source.path), layer, batch_size=PART_ROWS, use_pyarrow=True, datetime_as_string=True
    ) as (meta, stream):
        for batch in stream:
            rows += len(batch)
            progress(STAGE, rows / max(count, rows, 1))
            if in_parts:
                yield _features(pa.table(batch), meta)
            else:
                check_rows(max(count, rows), str(source.shown))
                batches.append(batch)
        if not in_parts:
            yield _features(pa.Table.from_batches(batches, stream.schema), meta)


def _features(table: pa.Table, meta: dict[str, Any]) -> _Features:
    table = with_valid_text(table)
    # Read as text, since only that shows whether a date and time states its zone.
    for name, kind in zip(meta["fields"], meta["dtypes"], strict=True):
        if str(kind).startswith("datetime64") and table[name].type == pa.string():
            table = table.set_column(table.column_names.index(name), name, _timestamps(table[name]))
    if meta["geometry_type"] is None:
        return table, None, None
    name = meta["geometry_name"] or "wkb_geometry"
    return table.drop_columns([name]), table[name], declared_crs(meta["crs"])


def _timestamps(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    first = texts.slice(0, 1000).drop_null()[:1].to_pylist()
    has_zone = bool(first and re.search(r"Z|T.*[-+]", first[0]))
    try:
        return texts.cast(pa.timestamp("ms", "UTC" if has_zone else None))
    except pa.ArrowInvalid:  # some with a zone and some without
        return texts


def _without_empty(table: pa.Table) -> pa.Table:
    """GDAL gives GPX and KML every field that the format allows."""
    return table.select([name for name in table.column_names if table[name].null_count < len(table)])


def _timed_kml_tracks(source: Source, progress: Progress) -> Sheet | None:
    """GDAL reads a gx:Track as a plain line and drops the times of its vertices, so it is read as XML."""
    titles: list[str] = []
    lengths, times, places = [], [], []
    with reading(source, ElementTree.ParseError), source.path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag.rpartition("}")[2] != "Placemark":
                continue
            progress(STAGE, file.tell() / source.path.stat().st_size)
            when = [item.text or "" for item in element.iterfind(".//{*}Track/{*}when")]
            coords = [
                (item.text or "").replace(",", " ") for item in element.iterfind(".//{*}Track/{*}coord")
            ]
            if len(when) != len(coords):
                raise InputError(
                    f"A track in {source.shown} has {len(coords)} positions but {len(when)} times."
                )
            if when:
                titles.append(element.findtext("{*}name", "").strip() or str(len(titles) + 1))
                lengths.append(len(when))
                times += when
                places += [[*text.split(), "", "", ""][:3] for text in coords]
            element.clear()
    if not titles:
        return None
    axes = (plain_numbers(pa.array(axis)) for axis in zip(*places, strict=True))
    columns = {"time": pa.array(times), **dict(zip((X, Y, Z), axes, strict=True))}
    if len(titles) > 1:
        columns[PART] = pa.array(np.repeat(unique_names(titles), lengths))
    return sheet_of(pa.table(columns), Origin(source.shown), crs=WGS84)
