"""Writes the sample study."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from geoengine.progress import Progress, silent
from geoengine.records import Clock
from geoengine.simulation.files import write_tracks
from geoengine.simulation.study import GRID_CRS, Flight, simulate_study
from geoengine.store.fixes import time_column
from geoengine.store.rasters import write_geotiff
from geoengine.store.vectors import Layer, write_geopackage
from geoengine.transforms import WGS84, choose_transform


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
