"""Writes layers to GeoPackages, from Arrow columns."""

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
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from geoengine.errors import OutputError
from geoengine.maps.styles import style_table
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.reading import gdal_name
from geoengine.reading.manifest import read_seal, unedited_tables

FORMAT_VERSION = 1
MOST_INDEXED = 200_000  # features; the spatial index of a larger layer would add a third to its writing
RESERVED_COLUMNS = ("fid", "geom")
_GDAL_SETTINGS = threading.Lock()  # they belong to the whole process
_METADATA_KEY = "GEOENGINE"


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

    def with_rows(self, table: pa.Table) -> "Layer":
        """Return the same layer with other rows."""
        columns = {name: table[name] for name in table.column_names if name != "geom"}
        return replace(self, geometry=table["geom"], columns=columns)

    def batches(self, progress: Progress, rows: int = 2000) -> Iterator[pa.RecordBatch]:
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
            with _as_scratch(large=layer.rows > MOST_INDEXED):
                _write_layer(path, crs, layer, progress)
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


def _write_layer(path: Path, crs: CRS | None, layer: Layer, progress: Progress) -> None:
    metadata = {"format_version": FORMAT_VERSION, "columns": len(layer.columns), **layer.settings}
    stopped: list[BaseException] = []

    def batches() -> Any:
        # GDAL would turn an exception from here into its own error, so it is kept and raised afterwards.
        try:
            yield from layer.batches(progress)  # small ones: GDAL holds the interpreter lock during each
        except BaseException as stop:
            stopped.append(stop)

    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(layer.table.schema, batches()),
        gdal_name(path),
        layer=layer.name,
        driver="GPKG",
        geometry_name="geom",
        geometry_type=layer.geometry_type,
        crs=crs.to_string() if crs else _LOCAL_METRES,
        layer_metadata={_METADATA_KEY: json.dumps(metadata)},
        dataset_options={"VERSION": "1.2"},  # older GDAL, as in QGIS 3.22, warns of later versions
        layer_options={"SPATIAL_INDEX": layer.rows <= MOST_INDEXED},
    )
    if stopped:
        raise stopped[0]


_LOCAL_METRES = (
    'LOCAL_CS["Undefined Cartesian SRS",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
)


def read_settings(path: Path, layer: str) -> dict[str, Any] | None:
    """Return the settings that geoengine kept with a layer, or None if it did not write that layer."""
    return _settings_and_width(path, layer)[0]


def is_own_geopackage(path: Path) -> bool:
    """Whether geoengine wrote every layer and column of this file, so that replacing it loses nobody's work."""
    if (sealed := read_seal(path)) is not None:
        return bool(sealed)
    try:
        names = [name for name, _ in pyogrio.list_layers(path) if name != "layer_styles"]
    except DataSourceError:
        return False
    return unedited_tables(path) == {*names, "layer_styles"} and all(
        settings is not None and width <= settings.get("columns", 0)
        for settings, width in (_settings_and_width(path, name) for name in names)
    )


def _settings_and_width(path: Path, layer: str) -> tuple[dict[str, Any] | None, int]:
    try:
        info = pyogrio.read_info(path, layer=layer)
        return dict(json.loads(info["layer_metadata"][_METADATA_KEY])), len(info["fields"])
    except (DataSourceError, DataLayerError, KeyError, TypeError, ValueError):
        return None, 0
