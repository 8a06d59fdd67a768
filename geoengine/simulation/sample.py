"""The simulated sample study: 12 birds fly home to one loft from 4 sites, over an invented landscape.

The true drivers are: direct flight (state 1) near roads, which the birds also follow; meandering (state 2) over
high ground; circling (state 3) over woods, and after release. The ponds have no effect, and are there as a decoy.
"""

import shutil
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from geoengine.arrays import Floats, Integers
from geoengine.maps.grid import Grid, cover
from geoengine.progress import Progress, silent
from geoengine.records import Clock
from geoengine.simulation.collars import ANIMALS, simulate_collars
from geoengine.simulation.files import write_tracks
from geoengine.simulation.flight import Behaviours, Terrain, fly
from geoengine.store.fixes import time_column
from geoengine.store.rasters import write_geotiff
from geoengine.store.vectors import Layer, write_geopackage
from geoengine.transforms import WGS84, choose_transform

GRID_CRS = "EPSG:27700"
LOFT = (447_200.0, 209_600.0)
_SITES = {"north": (1500, 9500), "east": (9000, -1500), "south": (-2500, -8500), "west": (-10000, 2000)}
_BIRDS = 12
_COLONY, _SEABIRDS, _SEABIRD_DAYS, _FIXES_A_DAY = (365_500.0, 699_300.0), 6, 4, 288
_HALF_WIDTH, _CELL_SIZE = 13_000.0, 50.0
_ROAD_REACH, _HIGH_GROUND = 200.0, 130.0  # metres
_FIRST_RELEASE = np.datetime64("2024-06-03T09:00:00", "s").astype(int)


@dataclass(frozen=True)
class Landscape:
    """Invented features on the British grid."""

    roads: Any  # arrays of shapely geometries
    woods: Any
    ponds: Any
    grid: Grid
    elevation: Floats


@dataclass(frozen=True)
class Flight:
    """One logger's record. The true state is from 1, and 0 before release and after arrival."""

    bird: str
    site: str
    time: Integers
    xy: Floats
    true_state: Integers


def simulate_study(seed: int = 0) -> tuple[Landscape, list[Flight]]:
    """Return a landscape and the 48 flights over it."""
    rng = np.random.default_rng(seed)
    landscape = _invent_landscape(rng)
    terrain = _terrain(landscape)
    flights = [
        _record_flight(bird, day, site, terrain, rng)
        for bird in range(_BIRDS)
        for day, site in enumerate(_SITES)
    ]
    return landscape, flights


def _invent_landscape(rng: np.random.Generator) -> Landscape:
    def scatter(count: int) -> Floats:
        return LOFT + rng.uniform(-1, 1, (count, 2)) * (_HALF_WIDTH - 1500)

    def blob(centre: Floats, radius: float) -> Any:
        angle = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        reach = radius * (1 + sum(0.15 * np.cos(k * angle + rng.uniform(0, 7)) for k in (2, 3, 4)))
        return shapely.Polygon(centre + (reach * np.array([np.cos(angle), np.sin(angle)])).T)

    def road(middle: Floats) -> Any:
        heading = rng.uniform(0, np.pi) + np.cumsum(rng.normal(0, 0.06, 60))
        line = np.cumsum(400 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        line += middle - line[30]
        return shapely.LineString(line[np.abs(line - LOFT).max(axis=1) < _HALF_WIDTH])

    grid = cover((*np.subtract(LOFT, _HALF_WIDTH), *np.add(LOFT, _HALF_WIDTH)), _CELL_SIZE)
    centres = grid.centres()
    elevation = 60 + sum(
        rng.uniform(30, 70)
        * np.exp(-0.5 * np.sum((centres - top) ** 2, axis=1) / rng.uniform(700, 1300) ** 2)
        for top in scatter(90)
    )
    return Landscape(
        roads=np.array([road(middle) for middle in scatter(14)]),
        woods=np.array([blob(centre, rng.uniform(300, 600)) for centre in scatter(70)]),
        ponds=np.array([blob(centre, rng.uniform(80, 200)) for centre in scatter(70)]),
        grid=grid,
        elevation=np.round(elevation).reshape(grid.shape),
    )


def _terrain(landscape: Landscape) -> Terrain:
    grid = landscape.grid
    centres = grid.centres()
    ends = np.concatenate(
        [np.stack([line[:-1], line[1:]], axis=1) for line in map(shapely.get_coordinates, landscape.roads)]
    )
    cell, stretch = shapely.STRtree(shapely.linestrings(ends)).query_nearest(
        shapely.points(centres), max_distance=_ROAD_REACH, all_matches=False
    )
    guide = np.full(len(centres), np.nan)
    guide[cell] = np.arctan2(*(ends[stretch, 1] - ends[stretch, 0]).T[::-1])
    wooded = shapely.contains_xy(shapely.union_all(landscape.woods), *centres.T)
    high = landscape.elevation.ravel() > _HIGH_GROUND
    pull = np.column_stack(
        [np.where(np.isnan(guide), 2.0, 40), np.where(high, 20, 1.5), np.where(wooded, 40, 0.3)]
    )
    return Terrain(
        np.flipud(pull.reshape(*grid.shape, 3)).copy(),
        np.flipud(guide.reshape(grid.shape)).copy(),
        grid.west,
        grid.north - grid.rows * grid.cell_size,
        grid.cell_size,
    )


def _record_flight(bird: int, day: int, site: str, terrain: Terrain, rng: np.random.Generator) -> Flight:
    """Like a real logger, it runs before release, and on while the bird circles the loft and lands."""
    start = tuple(np.add(LOFT, _SITES[site]))
    xy, state = fly(Behaviours.built_in(), 6000, rng, start=start, state=2, goal=LOFT, terrain=terrain)
    arrival = int(np.flatnonzero(np.hypot(*(xy - LOFT).T) < 100)[0])
    spiral = np.linspace(1, 0, 60) * np.exp(0.3j * np.arange(60)) * complex(*(xy[arrival] - LOFT))
    waiting = start + rng.normal(0, 0.5, (int(rng.integers(40, 80)), 2))
    landing = np.append(spiral, np.zeros(60)).view(float).reshape(-1, 2) + LOFT + rng.normal(0, 0.5, (120, 2))
    recorded = np.concatenate([waiting, xy[:arrival], landing])
    time = _FIRST_RELEASE + day * 86_400 + bird * 1200 + np.arange(len(recorded))
    true_state = np.pad(state[:arrival] + 1, (len(waiting), len(landing)))
    return Flight(f"bird{bird + 1:02}", site, time, recorded, true_state)


def simulate_seabirds(rng: np.random.Generator) -> tuple[dict[str, Any], Floats]:
    """Return the columns and positions of birds that feed at sea by day, and spend the night at their nests."""
    names, seconds, paths = [], [], []
    for bird in range(_SEABIRDS):
        path = np.zeros(_SEABIRD_DAYS * _FIXES_A_DAY, dtype=complex)
        for day, hour in product(range(_SEABIRD_DAYS), (4, 12)):
            leg, stay = rng.integers(6, 16), rng.integers(12, 30)
            out = np.cumsum(
                rng.normal(3300, 400, leg) * np.exp(1j * rng.normal(rng.normal(0.1, 0.3), 0.2, leg))
            )
            feeding = out[-1] + np.cumsum(rng.gamma(2, 200, stay) * np.exp(2j * np.pi * rng.random(stay)))
            back = np.linspace(feeding[-1], 0, leg + 1)[1:-1] + rng.normal(0, 300, 2 * leg - 2).view(complex)
            start = day * _FIXES_A_DAY + int((hour + rng.uniform(0, 2.5)) * _FIXES_A_DAY / 24)
            path[start : start + 2 * leg + stay - 1] = np.concatenate([out, feeding, back])
        paths.append(
            path.view(float).reshape(-1, 2) + rng.normal(_COLONY, 40) + rng.normal(0, 5, (len(path), 2))
        )
        names += [f"seabird{bird + 1}"] * len(path)
        seconds.append(_FIRST_RELEASE // 86_400 * 86_400 + np.arange(len(path)) * 86_400 / _FIXES_A_DAY)
    return {"bird": names, "time": time_column(np.concatenate(seconds), Clock.UTC)}, np.concatenate(paths)


def write_sample_study(folder: Path, seed: int = 0, progress: Progress = silent) -> list[Flight]:
    """Write the sample's tracks, landscape, README and QGIS project to a folder, and return the flights."""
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
    columns, xy = simulate_seabirds(np.random.default_rng(seed))
    write_tracks(folder / "seabirds.csv.gz", columns, choose_transform(crs, WGS84).apply(*xy.T).round(5))

    woods, rng = shapely.union_all(landscape.woods), np.random.default_rng([seed, 1])
    shapely.prepare(woods)
    centres = LOFT + rng.uniform(-6000, 6000, (ANIMALS, 2))
    columns, xy = simulate_collars(
        centres, lambda ends: shapely.contains_xy(woods, ends[..., 0], ends[..., 1]), rng
    )
    columns["time"] = time_column(columns["time"], Clock.UTC)
    write_tracks(folder / "collars.csv.gz", columns, choose_transform(crs, WGS84).apply(*xy.T), progress)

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
