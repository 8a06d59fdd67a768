"""Recognises the files that geoengine wrote, reads the settings kept in them, and tells whether they were changed.

A hidden manifest lists the files that each operation last wrote, with their fingerprints. For most files that is
a checksum. QGIS rewrites bytes of a GeoPackage that it merely opens, and a checksum of millions of rows would be
slow, so a GeoPackage carries a seal instead: a digest of its structure, which triggers void at any edit of a row.
"""

import gzip
import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

MARK = "geoengine"
"""The key of a Parquet file's settings and, in capitals, a GeoPackage layer's; the software of a GeoTIFF; and an
attribute of a style, which QGIS drops when a user saves their own."""
MANIFEST = ".geoengine.json"
STATELESS_FIXES = "fixes_without_state"
"""The layer that holds the rest of the tracks, beside the `fixes` that have a state."""
Fingerprints = dict[str, str | None]
"""By file name. Version 0.2.0 recorded none."""

_TEXT_MARKS = {
    ".qml": f' {MARK}="1"',
    ".html": f'<meta name="generator" content="{MARK}">',
    ".json": r'^\{\s*"format_version":',
    ".csv": r'^(parameter,variable,state,|animal,state,|covariate,value,state,|.*"true_state","lon","lat"\r?\n)',
}
_SEAL, _VOID = "urn:geoengine:seal", "edited"
_BOOKKEEPING = ("sqlite_", "rtree_", "gpkg_ogr_contents", "gpkg_extensions")  # indexes and statistics


def is_own(path: Path) -> bool:
    """Whether a file bears our mark, and shows no sign of anyone else's work."""
    name = path.name.lower()
    if (suffix := PurePath(name.removesuffix(".gz")).suffix) in _TEXT_MARKS:
        with (
            suppress(OSError, EOFError, zlib.error),
            (gzip.open if name.endswith(".gz") else open)(path, "rb") as file,
        ):
            return bool(re.search(_TEXT_MARKS[suffix].encode(), file.read(10_000)))
    if suffix in (".tif", ".tiff", ".msk"):
        import rasterio  # like the other libraries here, slow to load and seldom needed

        with suppress(rasterio.errors.RasterioError), rasterio.open(path) as raster:
            return bool(raster.tags().get("TIFFTAG_SOFTWARE", "").startswith(MARK))
    if (sealed := read_seal(path)) is not None:
        return bool(sealed)
    tables = _unedited_tables(path)
    return bool(tables) and all(
        settings is not None and width <= settings.get("columns", 0)
        for settings, width in (_settings_and_width(path, name) for name in tables - {"layer_styles"})
    )


def are_result_columns(names: Iterable[str]) -> bool:
    """Whether columns are those of our fixes. They still tell after an export, which loses every other mark."""
    names = set(names)
    return names >= {"track", "animal", "time"} and bool(names & {"fix_status", "segment"})


def is_part_of_results(path: Path) -> bool:
    """Whether a file belongs to a results folder, or is an analysis that was copied out of one."""
    path = path.resolve()
    listed = any(path in written_in(folder) for folder in path.parents[:3])
    return listed or {"bouts", "tracks"} <= _unedited_tables(path)


def is_geopackage(path: str | Path) -> bool:
    return PurePath(path).suffix.lower() == ".gpkg"


def read_settings(file: Path, layer: str = "fixes") -> dict[str, Any] | None:
    """Return the settings kept with a layer of a GeoPackage or a Parquet file, or None if we did not write it."""
    if file.suffix.lower() == ".parquet":
        from pyarrow import parquet

        with suppress(OSError, KeyError, TypeError, ValueError), file.open("rb") as opened:
            return dict(json.loads(parquet.read_schema(opened).metadata[MARK.encode()]))
    return _settings_and_width(file, layer)[0] if is_geopackage(file) else None


def earlier_settings(files: Iterable[Path]) -> list[dict[str, Any]]:
    """Return what geoengine kept with the fixes of each of these files that it wrote."""
    return [settings for file in files if (settings := read_settings(file))]


def _settings_and_width(path: Path, layer: str) -> tuple[dict[str, Any] | None, int]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        info = pyogrio.read_info(path, layer=layer)
        return dict(json.loads(info["layer_metadata"][MARK.upper()])), len(info["fields"])
    except DataSourceError, DataLayerError, KeyError, TypeError, ValueError:
        return None, 0


def read_manifest(path: Path) -> dict[str, Fingerprints]:
    """Return the files of each operation. A manifest that is absent or damaged is empty."""
    try:
        return {
            operation: {
                name: files[name] if isinstance(files, dict) else None for name in files if stays_inside(name)
            }
            for operation, files in json.loads(path.read_bytes()).items()
        }
    except OSError, ValueError, TypeError, AttributeError:
        return {}


def written_in(folder: Path) -> set[Path]:
    """Return the files that a folder's manifest names."""
    return {folder / name for files in read_manifest(folder / MANIFEST).values() for name in files}


def stays_inside(name: str) -> bool:
    """Whether a name leads to something within its folder."""
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def fingerprint(path: Path) -> str:
    """Return text that changes when a file is edited, but not when it is opened, copied or moved."""
    if sealed := read_seal(path):
        return sealed
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return f"{file.tell()}-{checksum:08x}"


def seal(path: Path) -> None:
    """Make a finished GeoPackage record its first edit, by whatever program."""
    with closing(sqlite3.connect(path)) as package, package:
        package.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN")
        package.execute("DELETE FROM gpkg_metadata WHERE md_standard_uri = ?", [_SEAL])
        written = dict(package.execute("SELECT table_name, last_change FROM gpkg_contents").fetchall())
        for table in written:
            for edit in ("insert", "update", "delete"):
                package.execute(
                    f"CREATE TRIGGER IF NOT EXISTS {quoted(f'geoengine_{edit}_{table}')} AFTER {edit} "  # nosec B608
                    f"ON {quoted(table)} BEGIN UPDATE gpkg_metadata SET metadata = '{_VOID}' "
                    f"WHERE md_standard_uri = '{_SEAL}' AND metadata != '{_VOID}'; END"
                )
        package.execute(
            "INSERT INTO gpkg_metadata (md_standard_uri, mime_type, metadata) VALUES (?, 'text/plain', ?)",
            [_SEAL, f"{_structure(package)} {max(written.values())}"],  # the time tells one run from another
        )


def read_seal(path: Path) -> str | None:
    """Return the seal of an unchanged GeoPackage, an empty text for a changed one, and None if there is no seal."""
    if is_geopackage(path):
        with suppress(sqlite3.DatabaseError), reading_geopackage(path) as package:
            query = "SELECT metadata FROM gpkg_metadata WHERE md_standard_uri = ?"
            if found := package.execute(query, [_SEAL]).fetchone():
                return found[0] if found[0].startswith(f"{_structure(package)} ") else ""
    return None


def has_rows(path: Path, layer: str) -> bool:
    """Whether a GeoPackage has a layer, with anything in it."""
    with suppress(sqlite3.DatabaseError), reading_geopackage(path) as package:
        return bool(package.execute(f"SELECT 1 FROM {quoted(layer)} LIMIT 1").fetchone())  # nosec B608
    return False


def _unedited_tables(path: Path) -> set[str]:
    """Return the tables of a GeoPackage, but none if GDAL has changed any since we wrote the last, the styles."""
    with suppress(sqlite3.DatabaseError), reading_geopackage(path) as package:
        changed = dict(package.execute("SELECT table_name, last_change FROM gpkg_contents").fetchall())
        if max(changed.values(), default="") == changed.get("layer_styles"):
            return {name for name in _definitions(package) if not name.startswith(("gpkg_", "geoengine_"))}
    return set()


def reading_geopackage(path: Path) -> closing[sqlite3.Connection]:
    """Open a GeoPackage without leaving a trace. Edits saved in a running QGIS may be only in its log."""
    logs = (path.with_name(path.name + suffix) for suffix in ("-wal", "-journal"))
    mode = "mode=ro" if any(log.exists() and log.stat().st_size for log in logs) else "immutable=1"
    return closing(sqlite3.connect(f"file:{quote(os.fsencode(path.resolve()), safe='')}?{mode}", uri=True))


def _definitions(package: sqlite3.Connection) -> dict[str, str]:
    query = "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') OR name GLOB 'geoengine_*'"
    return {name: sql for name, sql in sorted(package.execute(query)) if not name.startswith(_BOOKKEEPING)}


def _structure(package: sqlite3.Connection) -> str:
    """Return a digest of the tables, columns, our triggers, and what the GeoPackage's own tables say of them."""
    facts: list[object] = []
    for name, definition in _definitions(package).items():
        if name == "gpkg_contents":  # less the extents, which are statistics
            facts += package.execute("SELECT table_name, identifier, description, srs_id FROM gpkg_contents")
        elif name.startswith("gpkg_"):
            rows = package.execute(f"SELECT * FROM {quoted(name)}")  # nosec B608
            facts += (row for row in rows if _SEAL not in row)
        else:
            facts.append(definition)
    return f"{zlib.crc32(json.dumps(facts, default=bytes.hex).encode()):08x}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
