"""A layer of a file as a GIS shows it: filtered, selected, edited, and with fields added."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geoengine.arrays import Integers
from geoengine.errors import InputError
from geoengine.own_files import read_settings
from geoengine.progress import silent
from geoengine.reading import declared_crs
from geoengine.store.vectors import Layer, write_geoparquet

Changes = tuple[list[int], list[Any]]
"""Feature ids, and the new value for each."""


@dataclass(frozen=True)
class View:
    """How a layer differs from its file. Features are named by id; new ones have negative ids."""

    path: str
    layer: str | None
    where: str | None
    crs: str | None
    chosen: list[int] | None  # None for all
    deleted: list[int]
    added: list[int]
    cells: dict[str, Changes]  # every column to keep, in order; dates and times are ISO text
    geometries: Changes  # well-known binary, in hexadecimal
    is_tracks: bool
    folder: str  # for the copy

    def write(self) -> str:
        """Write the layer as it is shown, under its own name and with its metadata, and return the path."""
        try:
            info = pyogrio.read_info(self.path, self.layer)
            crs = self.crs or info["crs"]
            # Parquet is far quicker, but landscapes and the settings of earlier steps are not read from it.
            if (
                self.is_tracks
                and "geom" not in self.cells
                and not read_settings(Path(self.path), info["layer_name"])
            ):
                return self._write_parquet(info, crs)
            return self._write_geopackage(info, crs)
        except (DataSourceError, DataLayerError, OSError, ValueError, pa.ArrowException) as problem:
            raise InputError(
                f"Cannot apply the layer's filter, selection or edits to {self.path}: {problem}. "
                "Export the layer to a new file, and use that."
            ) from None

    def _write_parquet(self, info: dict[str, Any], crs: str | None) -> str:
        copy, (columns, geometry) = Path(self.folder, f"{Path(self.path).stem}.parquet"), self._shown()
        layer = Layer(info["layer_name"], info["geometry_type"], geometry, columns)
        write_geoparquet(copy, declared_crs(crs), layer, silent)
        return str(copy)

    def _write_geopackage(self, info: dict[str, Any], crs: str | None) -> str:
        copy, (columns, geometry) = Path(self.folder, f"{Path(self.path).stem}.gpkg"), self._shown()
        pyogrio.write_arrow(
            pa.table(columns | {"view_geometry": geometry}),
            copy,
            layer=info["layer_name"],
            driver="GPKG",
            geometry_name="view_geometry",
            geometry_type="Unknown",
            crs=crs or 'LOCAL_CS["Undefined Cartesian SRS"]',
            layer_metadata=info["layer_metadata"],
            layer_options={"SPATIAL_INDEX": "NO", "FID": "view_row"},
        )
        return str(copy)

    def _shown(self) -> tuple[dict[str, Any], Any]:
        """Return the columns, and the geometry as well-known binary."""
        meta, stored = pyogrio.read_arrow(
            self.path, self.layer, where=self.where, return_fids=True, datetime_as_string=True
        )
        ids = np.append(stored.column(0).to_numpy(), np.array(self.added, dtype=np.int64))
        shown = ~np.isin(ids, self.deleted) & (self.chosen is None or np.isin(ids, self.chosen))
        rows, ids = np.flatnonzero(shown), ids[shown]
        stored = stored.take(pa.array(rows, mask=rows >= len(stored)))  # new features start empty
        columns = {
            name: _changed(stored[name] if name in meta["fields"] else None, ids, changes)
            for name, changes in self.cells.items()
        }
        wkb = stored[meta["geometry_name"] or "wkb_geometry"].combine_chunks()
        drawn = (self.geometries[0], [bytes.fromhex(text) or None for text in self.geometries[1]])
        return columns, _changed(getattr(wkb, "storage", wkb), ids, drawn)


def _changed(column: Any, ids: Integers, changes: Changes) -> Any:
    """Return a column, which has a row for each id or is new, with some of its values replaced."""
    changed_ids, values = np.array(changes[0], dtype=np.int64), pa.array(changes[1])
    if column is None:
        column = pa.nulls(len(ids), pa.string() if values.null_count == len(values) else values.type)
    if len(changed_ids) == 0:
        return column
    order = np.argsort(changed_ids)
    nearest = order[np.searchsorted(changed_ids, ids, sorter=order).clip(max=len(order) - 1)]
    rows = np.where(changed_ids[nearest] == ids, len(ids) + nearest, np.arange(len(ids)))
    return pa.chunked_array([*getattr(column, "chunks", [column]), values.cast(column.type)]).take(rows)
