"""What geoengine wrote, and whether anyone has changed it since.

A hidden manifest lists the files that each operation last wrote, with their fingerprints. For most files that is
a checksum. QGIS rewrites bytes of a GeoPackage that it merely opens, and a checksum of millions of rows would be
slow, so a GeoPackage carries a seal instead: a digest of its structure, which triggers void at any edit of a row.
"""

import json
import os
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

MANIFEST = ".geoengine.json"
Fingerprints = dict[str, str | None]
"""By file name. Version 0.2.0 recorded none."""

_SEAL, _VOID = "urn:geoengine:seal", "edited"
_BOOKKEEPING = ("sqlite_", "rtree_", "gpkg_ogr_contents", "gpkg_extensions")  # indexes and statistics


def read_manifest(path: Path) -> dict[str, Fingerprints]:
    """Return the files of each operation. A manifest that is absent or damaged is empty."""
    try:
        return {
            operation: {
                name: files[name] if isinstance(files, dict) else None for name in files if stays_inside(name)
            }
            for operation, files in json.loads(path.read_bytes()).items()
        }
    except (OSError, ValueError, TypeError, AttributeError):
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
                    f"CREATE TRIGGER IF NOT EXISTS {_quoted(f'geoengine_{edit}_{table}')} AFTER {edit} "
                    f"ON {_quoted(table)} BEGIN UPDATE gpkg_metadata SET metadata = '{_VOID}' "
                    f"WHERE md_standard_uri = '{_SEAL}' AND metadata != '{_VOID}'; END"
                )
        package.execute(
            "INSERT INTO gpkg_metadata (md_standard_uri, mime_type, metadata) VALUES (?, 'text/plain', ?)",
            [_SEAL, f"{_structure(package)} {max(written.values())}"],  # the time tells one run from another
        )


def read_seal(path: Path) -> str | None:
    """Return the seal of an unchanged GeoPackage, an empty text for a changed one, and None if there is no seal."""
    if path.suffix.lower() == ".gpkg":
        with suppress(sqlite3.DatabaseError), _reading(path) as package:
            query = "SELECT metadata FROM gpkg_metadata WHERE md_standard_uri = ?"
            if found := package.execute(query, [_SEAL]).fetchone():
                return found[0] if found[0].startswith(f"{_structure(package)} ") else ""
    return None


def unedited_tables(path: Path) -> set[str] | None:
    """Return the tables of a GeoPackage without a seal, or None if GDAL changed any after we wrote the styles."""
    with suppress(sqlite3.DatabaseError), _reading(path) as package:
        changed = dict(package.execute("SELECT table_name, last_change FROM gpkg_contents").fetchall())
        if max(changed.values(), default="") == changed.get("layer_styles"):
            return {name for name in _definitions(package) if not name.startswith(("gpkg_", "geoengine_"))}
    return None


def _reading(path: Path) -> closing[sqlite3.Connection]:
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
            facts += package.execute(f"SELECT table_name, identifier, description, srs_id FROM {name}")
        elif name.startswith("gpkg_"):
            facts += (row for row in package.execute(f"SELECT * FROM {_quoted(name)}") if _SEAL not in row)
        else:
            facts.append(definition)
    return f"{zlib.crc32(json.dumps(facts, default=bytes.hex).encode()):08x}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
