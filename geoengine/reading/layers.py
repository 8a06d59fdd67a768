"""Inputs with a geometry: GIS layers, GPX and KML."""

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
from pyproj import CRS

from geoengine.errors import InputError
from geoengine.progress import Progress
from geoengine.reading.arrow import from_texts
from geoengine.reading.crs import declared_crs
from geoengine.reading.geometry import geometry_sheet
from geoengine.reading.limits import check_bytes, check_rows
from geoengine.reading.numbers import plain_numbers
from geoengine.reading.sheet import PART, NotTracks, Origin, Sheet, X, Y, Z, sheet_of, unique_names
from geoengine.reading.sources import PART_ROWS, STAGE, Source, reading
from geoengine.reading.text import with_valid_text
from geoengine.transforms import WGS84

_RESULT_COLUMNS = ({"track", "animal", "time", "fix_status"}, {"track", "animal", "time", "segment"})
_Features = tuple[pa.Table, pa.ChunkedArray | None, CRS | None]  # attributes, WKB and its CRS
_KML_STYLING = ("tessellate", "extrude", "visibility", "drawOrder", "icon", "altitudeMode", "id")


def is_result(source: Source) -> bool:
    """Say whether a GeoPackage is an output of geoengine, without reading its rows."""
    if source.path.suffix.lower() != ".gpkg":
        return False
    with gdal(source) as pyogrio:
        if "fixes" not in pyogrio.list_layers(gdal_name(source.path))[:, 0]:
            return False
        fields = set(pyogrio.read_info(gdal_name(source.path), "fixes")["fields"])
    return any(columns <= fields for columns in _RESULT_COLUMNS)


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
            table = table.append_column(PART, from_texts(names).take(table[number]))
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
    axes = (plain_numbers(from_texts(axis)) for axis in zip(*places, strict=True))
    columns = {"time": from_texts(times), **dict(zip((X, Y, Z), axes, strict=True))}
    if len(titles) > 1:
        columns[PART] = from_texts(np.repeat(unique_names(titles), lengths).tolist())
    return sheet_of(pa.table(columns), Origin(source.shown), crs=WGS84)
