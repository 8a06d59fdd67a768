"""Writes layers of Arrow columns as GeoPackage and GeoParquet.

Coordinates go straight to well-known binary: geometry objects on the way would cost more than all the rest.
"""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import OutputError
from geoengine.own_files import MARK
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.reading import WKB_POINT, gdal_name
from geoengine.store.styles import style_table
from geoengine.tracks.projection import crs_text

FORMAT_VERSION = 1
MANY_POINTS = 10_000  # from which they are written in bulk
RESERVED_COLUMNS = ("fid", "geom")
_LOCAL_METRES = (
    'LOCAL_CS["Undefined Cartesian SRS",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
)
_GDAL_SETTINGS = threading.Lock()  # they belong to the whole process

_POINT, _LINE, _MULTI_LINE = 1, 2, 5
_WKB_HEAD = np.dtype([("order", "u1"), ("kind", "<u4"), ("count", "<u4")])


@dataclass(frozen=True)
class Layer:
    """A layer to write. `settings` are kept in its metadata, for later steps to read."""

    name: str
    geometry_type: str
    geometry: pa.Array  # well-known binary
    columns: Mapping[str, Any]  # Arrow or numpy arrays; NaN becomes null
    settings: Mapping[str, Any] = field(default_factory=dict)
    stream: tuple[int, Callable[[], Iterator[pa.Table]]] | None = (
        None  # a row count and tables, to write instead
    )

    @cached_property
    def table(self) -> pa.Table:
        columns = {
            name: pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
            for name, values in self.columns.items()
        }
        return pa.table(columns | {"geom": self.geometry})

    @property
    def rows(self) -> int:
        return self.stream[0] if self.stream else len(self.geometry)

    def to_geodataframe(self, crs: CRS | None) -> Any:
        import geopandas

        geometry = geopandas.GeoSeries.from_wkb(self.geometry.to_numpy(zero_copy_only=False), crs=crs)
        return geopandas.GeoDataFrame(self.table.drop_columns("geom").to_pandas(), geometry=geometry)

    def with_rows(self, table: pa.Table) -> Layer:
        """Return the same layer with other rows."""
        columns = {name: table[name] for name in table.column_names if name != "geom"}
        return replace(self, geometry=table["geom"], columns=columns)

    def batches(self, progress: Progress, rows: int) -> Iterator[pa.RecordBatch]:
        """Yield the rows to write, and report after each batch."""
        done = 0
        for table in self.stream[1]() if self.stream else [self.table]:
            for block in blocks(len(table), rows):
                yield from table[block].combine_chunks().to_batches()
                progress(f"Writing {self.name}", (done + block.stop) / self.rows)
            done += len(table)


def write_geopackage(
    path: Path, crs: CRS | None, layers: Iterable[Layer], progress: Progress = silent
) -> None:
    """Write layers, and their styles, to a new GeoPackage."""
    written = []
    try:
        for layer in layers:
            in_bulk = layer.geometry_type == "Point" and layer.rows >= MANY_POINTS
            with _as_scratch(large=in_bulk):
                _write_layer(path, crs, layer, () if in_bulk else layer.batches(progress, rows=2000))
            if in_bulk:
                from geoengine.store.bulk_points import fill_points

                fill_points(path, layer.name, layer.batches(progress, rows=50_000))
            written.append(layer)
        with _as_scratch(large=False):
            pyogrio.write_arrow(
                style_table(written), gdal_name(path), "layer_styles", "GPKG", layer_options={"FID": "id"}
            )
    except (DataSourceError, DataLayerError, RuntimeError) as problem:
        raise OutputError(f"Cannot write {path.name}; is the disk full? {problem}") from None


@contextmanager
def _as_scratch(large: bool) -> Iterator[None]:
    """Spare SQLite its waits for the disk. The file is new, and is thrown away if writing fails."""
    settings = {
        "OGR_SQLITE_SYNCHRONOUS": "OFF",
        "OGR_SQLITE_JOURNAL": "MEMORY",
        "OGR_SQLITE_PRAGMA": "page_size=16384" if large else None,
    }
    with _GDAL_SETTINGS:
        usual = {name: pyogrio.get_gdal_config_option(name) for name in settings}
        pyogrio.set_gdal_config_options(settings)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(usual)


def _write_layer(path: Path, crs: CRS | None, layer: Layer, rows: Iterable[pa.RecordBatch]) -> None:
    """Give it small batches: GDAL holds the interpreter lock during each."""
    metadata = {"format_version": FORMAT_VERSION, "columns": len(layer.columns), **layer.settings}
    stopped: list[BaseException] = []

    def batches() -> Any:
        # GDAL would turn an exception from here into its own error, so it is kept and raised afterwards.
        try:
            yield from rows
        except BaseException as stop:
            stopped.append(stop)

    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(layer.table.schema, batches()),
        gdal_name(path),
        layer=layer.name,
        driver="GPKG",
        geometry_name="geom",
        geometry_type=layer.geometry_type,
        crs=crs_text(crs) if crs else _LOCAL_METRES,
        layer_metadata={MARK.upper(): json.dumps(metadata)},
        dataset_options={"VERSION": "1.2"},  # older GDAL, as in QGIS 3.22, warns of later versions
    )
    if stopped:
        raise stopped[0]


def write_geoparquet(path: Path, crs: CRS | None, layer: Layer, progress: Progress) -> None:
    """Write the layer a batch at a time, which GeoPandas cannot."""
    from pyarrow import parquet

    column = {
        "encoding": "WKB",
        "geometry_types": [layer.geometry_type],
        "crs": crs.to_json_dict() if crs else None,
    }
    metadata = {
        "geo": json.dumps({"version": "1.0.0", "primary_column": "geom", "columns": {"geom": column}}),
        MARK: json.dumps({"format_version": FORMAT_VERSION, **layer.settings}),
    }
    schema = layer.table.schema.with_metadata(metadata)
    texts = [field.name for field in schema if field.type == "string"]
    with parquet.ParquetWriter(path, schema, use_dictionary=texts) as writer:
        for batch in layer.batches(progress, rows=500_000):
            writer.write_batch(batch)


def points(xy: Floats) -> pa.Array:
    """Return points as well-known binary, null where the position is NaN."""
    wkb = np.empty(len(xy), dtype=WKB_POINT)
    wkb["order"], wkb["kind"], wkb["xy"] = 1, _POINT, xy
    return _cut(wkb, np.arange(len(xy) + 1) * wkb.itemsize, np.isfinite(xy[:, 0]))


def lines(xy: Floats, offsets: Integers, owner: Integers | None = None) -> pa.Array:
    """Return a line for each run of vertices or, given the owner of each run, a multi-line for each owner."""
    each = _prefixed(_LINE, np.diff(offsets), _cut(xy, offsets * 2 * xy.itemsize))
    if owner is None:
        return each
    parts = run_offsets(owner)
    bytes_before = np.append(0, np.cumsum(pc.binary_length(each).to_numpy()))
    return _prefixed(
        _MULTI_LINE, np.diff(parts), _cut(np.frombuffer(each.buffers()[2], np.uint8), bytes_before[parts])
    )


def _prefixed(kind: int, counts: Integers, bodies: pa.Array) -> pa.Array:
    heads = np.empty(len(counts), dtype=_WKB_HEAD)
    heads["order"], heads["kind"], heads["count"] = 1, kind, counts
    cuts = np.arange(len(heads) + 1) * heads.itemsize
    return pc.binary_join_element_wise(_cut(heads, cuts), bodies, pa.scalar(b"", pa.large_binary()))


def _cut(values: NDArray[Any], offsets: Integers, valid: Flags | None = None) -> pa.Array:
    """Return the bytes of an array as binary values, without a copy."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [pa.py_buffer(np.ascontiguousarray(part)) for part in (offsets.astype(np.int64), values)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [validity, *buffers])
