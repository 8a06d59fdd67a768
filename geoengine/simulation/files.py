"""Writes simulated tracks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from geoengine.arrays import Floats
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.store.vectors import Layer, points, write_geopackage
from geoengine.transforms import WGS84


def write_tracks(path: Path, columns: Mapping[str, Any], lonlat: Floats, progress: Progress = silent) -> None:
    """Write fixes to a GeoPackage or a CSV file, as precisely as a good logger does."""
    lonlat = lonlat.round(7)
    if path.suffix.lower() == ".gpkg":
        write_geopackage(path, WGS84, [Layer("fixes", "Point", points(lonlat), columns)], progress)
        return
    table = pa.table({**columns, "lon": lonlat[:, 0], "lat": lonlat[:, 1]})
    unquoted = csv.WriteOptions(quoting_style="none")
    with (
        pa.output_stream(path) as stream,
        csv.CSVWriter(stream, _with_spelled_times(table[:0]).schema, write_options=unquoted) as writer,
    ):
        for rows in blocks(len(table), 100_000):
            writer.write(_with_spelled_times(table[rows]))
            progress("Writing fixes", rows.stop / len(table))


def _with_spelled_times(table: pa.Table) -> pa.Table:
    """Arrow takes thirty times as long to spell a time that has a zone, even UTC."""
    spelled = pc.binary_join_element_wise(table["time"].cast(pa.timestamp("ms")).cast(pa.string()), "Z", "")
    return table.set_column(table.column_names.index("time"), "time", spelled)
