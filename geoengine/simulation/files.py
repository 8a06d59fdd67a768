"""Writes simulated tracks, and the sample study."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyarrow import csv
from pyproj import CRS

from geoengine.arrays import Floats
from geoengine.maps.fix_layer import time_column
from geoengine.maps.geopackage import Layer, is_own_geopackage, write_geopackage
from geoengine.maps.geotiff import write_geotiff
from geoengine.maps.wkb import points
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.records import Clock
from geoengine.simulation.study import GRID_CRS, Flight, simulate_study
from geoengine.transforms import WGS84, choose_transform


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


def is_simulated(path: Path) -> bool:
    """Whether a file holds simulated tracks, and so may be replaced by others."""
    if path.suffix.lower() == ".gpkg":
        return is_own_geopackage(path)
    try:
        return csv.open_csv(path).schema.names[-3:] == ["true_state", "lon", "lat"]
    except (pa.ArrowException, OSError):
        return False


def write_sample_study(folder: Path, seed: int = 0, progress: Progress = silent) -> list[Flight]:
    """Write the sample's flights, landscape, README and QGIS project to a folder, and return the flights."""
    progress("Simulating", 0.0)
    landscape, flights = simulate_study(seed)
    crs = CRS(GRID_CRS)
    lengths = [len(flight.time) for flight in flights]
    columns = {
        "track": np.repeat([f"{flight.bird}_{flight.site}" for flight in flights], lengths),
        "bird": np.repeat([flight.bird for flight in flights], lengths),
        "site": np.repeat([flight.site for flight in flights], lengths),
        "time": time_column(np.concatenate([flight.time for flight in flights]).astype(float), Clock.UTC),
        "true_state": np.concatenate([flight.true_state for flight in flights]),
    }
    xy = np.concatenate([flight.xy for flight in flights])
    write_tracks(folder / "flights.csv.gz", columns, choose_transform(crs, WGS84).apply(*xy.T), progress)

    layers = [
        Layer(
            name,
            shapes[0].geom_type,
            pa.array(shapely.to_wkb(shapes), pa.large_binary()),
            {"name": pa.array([f"simulated {name[:-1]} {number + 1}" for number in range(len(shapes))])},
        )
        for name, shapes in (
            ("roads", landscape.roads),
            ("woods", landscape.woods),
            ("ponds", landscape.ponds),
        )
    ]
    (folder / "landscape.gpkg").unlink(missing_ok=True)
    write_geopackage(folder / "landscape.gpkg", crs, layers)
    elevation = [("simulated elevation", landscape.elevation.astype(np.float32))]
    write_geotiff(folder / "elevation.tif", landscape.grid, crs, elevation, unit="m")
    for companion in Path(__file__).with_name("companions").iterdir():
        shutil.copyfile(companion, folder / companion.name)
    return flights
