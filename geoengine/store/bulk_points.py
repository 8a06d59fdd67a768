"""Fills a GeoPackage layer of many points straight from Arrow, and packs its spatial index.

GDAL makes the empty layer. It would take three times as long over the rows, and hold the interpreter lock meanwhile.
The index is SQLite's R-tree, whose three tables are laid out at the head of SQLite's rtree.c.
"""

import math
import os
import struct
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from adbc_driver_sqlite import dbapi
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers
from geoengine.own_files import quoted
from geoengine.reading import WKB_POINT

_ENTRY = np.dtype([("id", ">i8"), ("box", ">f4", 4)])  # west, east, south, north
_ROOT = 1
_PACKED_AT_ONCE = 1_000_000
Entries = NDArray[np.void]


def fill_points(path: Path, layer: str, batches: Iterable[pa.RecordBatch]) -> None:
    """Add rows, whose last column is the point, to an empty layer that has a spatial index."""
    address = f"file:{quote(os.fsencode(path.resolve()), safe='')}"
    try:
        with dbapi.connect(address, autocommit=True) as package, package.cursor() as cursor:
            _fill(cursor, layer, batches)
    except dbapi.Error as problem:
        raise RuntimeError(problem) from None


def _fill(cursor: Any, layer: str, batches: Iterable[pa.RecordBatch]) -> None:
    for statement in ("PRAGMA synchronous = OFF", "PRAGMA journal_mode = MEMORY", "BEGIN"):
        _run(cursor, statement)
    triggers = _run(
        cursor, "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", layer
    )
    for name, _ in triggers:  # they would count and index the rows one by one
        _run(cursor, f"DROP TRIGGER {quoted(name)}")
    [(srs,)] = _run(cursor, "SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = ?", layer)
    header = pa.scalar(
        struct.pack("<2sBBi", b"GP", 0, 1, srs), pa.large_binary()
    )  # little-endian, no envelope
    tree, count, low, high = _Tree(cursor, f"rtree_{layer}_geom"), 0, np.full(2, np.inf), np.full(2, -np.inf)
    with ThreadPoolExecutor(1) as pool:  # the next batch is made ready while SQLite takes this one
        for columns, placed, x, y in pool.map(partial(_made_ready, header), batches, buffersize=2):
            fid = np.arange(count, count := count + len(placed)) + 1
            _insert(cursor, layer, [fid, *columns])
            if len(x):
                low, high = np.minimum(low, (x.min(), y.min())), np.maximum(high, (x.max(), y.max()))
                tree.add(fid[placed], x, y)
    tree.finish()
    if np.isfinite(low).all():
        extent = "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ? WHERE table_name = ?"
        _run(cursor, extent, *low.tolist(), *high.tolist(), layer)
    _run(cursor, "UPDATE gpkg_ogr_contents SET feature_count = ? WHERE table_name = ?", count, layer)
    for statement in (*(definition for _, definition in triggers), "COMMIT"):
        _run(cursor, statement)


def _made_ready(header: pa.Scalar, batch: pa.RecordBatch) -> tuple[list[pa.Array], Flags, Floats, Floats]:
    """Return the columns as they are stored, which rows have a point, and where those are."""
    *columns, wkb = batch.columns
    wkb = wkb.cast(pa.large_binary())
    blobs = pc.binary_join_element_wise(header, wkb, pa.scalar(b"", pa.large_binary()))
    known = wkb.drop_null().cast(pa.binary(WKB_POINT.itemsize))
    points = np.frombuffer(
        known.buffers()[1] or b"", WKB_POINT, len(known), known.offset * WKB_POINT.itemsize
    )
    x, y = points["xy"].T.copy()
    return [blobs, *map(_storable, columns)], wkb.is_valid().to_numpy(zero_copy_only=False), x, y


def _run(cursor: Any, statement: str, *values: Any) -> Any:
    cursor.execute(statement, values or None)
    return cursor.fetchall()


def _insert(cursor: Any, table: str, columns: list[Any]) -> None:
    statement = f"INSERT OR REPLACE INTO {quoted(table)} VALUES ({', '.join('?' * len(columns))})"  # nosec B608
    cursor.executemany(statement, pa.record_batch(columns, names=list(map(str, range(len(columns))))))


def _storable(column: pa.Array) -> pa.Array:
    """Return a column in one of SQLite's own types, as GDAL would store it."""
    kind = column.type
    if pa.types.is_timestamp(kind):
        text = column.cast(pa.timestamp("ms"), safe=False).cast(pa.string())
        return pc.binary_join_element_wise(
            pc.binary_replace_slice(text, 10, 11, "T"), "Z" * bool(kind.tz), ""
        )
    if pa.types.is_date(kind):
        return column.cast(pa.date32()).cast(pa.string())
    if pa.types.is_decimal(kind) or pa.types.is_floating(kind) or kind == pa.uint64():
        return column.cast(pa.float64(), safe=False)
    return column.cast(pa.int8()) if pa.types.is_boolean(kind) else column


class _Tree:
    """An empty R-tree, packed from the leaves up by sort-tile-recursive (Leutenegger, Lopez and Edgington 1997)."""

    def __init__(self, cursor: Any, name: str) -> None:
        self._cursor, self._name, self._last_node = cursor, name, _ROOT
        [(size,)] = _run(cursor, f"SELECT length(data) FROM {quoted(f'{name}_node')}")  # nosec B608
        self._room = (size - 4) // _ENTRY.itemsize
        self._node = np.dtype([("depth", ">u2"), ("count", ">u2"), ("entries", _ENTRY, self._room)])
        self._points: list[Entries] = []
        self._leaves: list[Entries] = []

    def add(self, fid: Integers, x: Floats, y: Floats) -> None:
        if sum(map(len, self._points)) >= _PACKED_AT_ONCE:
            self._pack_points()
        entries = np.empty(len(fid), _ENTRY)
        entries["id"] = fid
        for side, (exact, outward) in enumerate(zip((x, x, y, y), (-np.inf, np.inf) * 2, strict=True)):
            entries["box"][:, side] = np.nextafter(exact.astype(np.float32), np.float32(outward))
        self._points.append(entries)

    def finish(self) -> None:
        depth = int(bool(self._leaves))
        if self._leaves:
            self._pack_points()
        if parts := self._leaves or self._points:
            entries = np.concatenate(parts, dtype=_ENTRY)
            while len(entries) > self._room:
                entries, depth = self._pack(entries, depth), depth + 1
            self._pack(entries, depth, is_root=True)

    def _pack_points(self) -> None:
        self._leaves.append(self._pack(np.concatenate(self._points, dtype=_ENTRY), 0))
        self._points = []

    def _pack(self, entries: Entries, depth: int, is_root: bool = False) -> Entries:
        """Write nodes that hold the entries, and return an entry for each of those nodes."""
        room, count = self._room, math.ceil(len(entries) / self._room)
        x, y = (entries["box"][:, side].astype(np.float32) for side in (0, 2))
        order, per_strip = np.argsort(x), room * math.ceil(math.sqrt(count))
        for strip in np.split(order, range(per_strip, len(order), per_strip)):
            strip[:] = strip[np.argsort(y[strip])]
        nodes, parents = np.zeros(count, self._node), np.empty(count, _ENTRY)
        nodes["entries"] = entries.take(np.pad(order, (0, spare := -len(order) % room), "edge")).reshape(
            count, room
        )
        nodes["depth"], nodes["count"], nodes["count"][-1] = depth * is_root, room, room - spare
        numbers = np.arange(count) + (_ROOT if is_root else self._last_node + 1)
        parents["id"], self._last_node = numbers, self._last_node + count
        for side, extreme in enumerate((np.min, np.max) * 2):
            parents["box"][:, side] = extreme(nodes["entries"]["box"][..., side].astype(np.float32), axis=1)
        holder = np.empty(len(entries), dtype=np.int64)
        holder[order] = np.repeat(numbers, nodes["count"])
        blobs = pa.Array.from_buffers(pa.binary(nodes.itemsize), count, [None, pa.py_buffer(nodes)])
        _insert(self._cursor, f"{self._name}_node", [numbers, blobs.cast(pa.large_binary())])
        links = f"{self._name}_{'parent' if depth else 'rowid'}"
        _insert(self._cursor, links, [entries["id"].astype(np.int64), holder])
        return parents
