"""The inputs of the wide benchmark: real flights, and simulated tracks of awkward shapes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from pyproj import Transformer

from benchmarks.harness import real_data
from benchmarks.peer_script import LOFT
from geoengine.simulation.collars import simulate_collars
from geoengine.simulation.flight import Behaviours, fly

STUDIES = {
    "flight": "one short flight",
    "collars": "200 irregular collars",
    "pigeons": "468 flights",
    "tenfold": "ten times those flights",
    "many": "10,000 short tracks",
    "long": "one track of 5 million fixes",
}
WITHOUT_PEER = (
    "collars",
    "tenfold",
)  # the script has no steps and turns, and needs too much memory for the other
_SOUTH_WEST, _SIDE = np.array([442_000, 203_000]), 12_000  # metres, within the Oxford layers


@dataclass(frozen=True)
class Study:
    """A table of fixes, and the layers around them."""

    tracks: Path
    count: int
    fixes: int
    loft: tuple[float, float] | None
    roads: Path
    elevation: Path


def write_study(name: str, folder: Path, share: float = 1.0) -> Study:
    """Write a study, or a share of it, as a CSV file."""
    if name == "many":
        table = _simulated(round(10_000 * share), 100)
    elif name == "long":
        table = _simulated(1, round(5_000_000 * share))
    elif name == "collars":
        table = _collars(round(200 * share))
    elif name == "tenfold":
        flights = pd.read_csv(real_data() / "pigeons/flack2014_all.csv.gz", dtype={"time": "category"})
        table = pd.concat([_another(flights, copy) for copy in range(round(10 * share))])
    else:
        table = pd.read_csv(real_data() / "pigeons/flack2014_all.csv.gz")
        sizes = table.groupby("track").size().sort_values()
        short = sizes.index[[len(sizes) // 10]]
        table = table[table.track.isin(short if name == "flight" else sizes.index[:: round(1 / share)])]
    folder.mkdir(parents=True)
    csv.write_csv(
        pa.Table.from_pandas(table, preserve_index=False),
        folder / "tracks.csv",
        csv.WriteOptions(quoting_style="none"),
    )
    oxford = real_data() / "oxford"
    return Study(
        tracks=folder / "tracks.csv",
        count=table.track.nunique(),
        fixes=len(table),
        loft=None if name in ("many", "long", "collars") else LOFT,
        roads=oxford / "oxford_osm2021.gpkg",
        elevation=next(oxford.glob("*50*.tif")),
    )


def _another(flights: pd.DataFrame, copy: int) -> pd.DataFrame:
    """The same flights by other birds, a little further east."""
    names = {column: flights[column] + f"_{copy}" for column in ("track", "bird")}
    return flights.assign(**names, lon=(flights.lon + copy * 1e-4).round(6))


def _collars(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    centres = _SOUTH_WEST + rng.uniform(0.3, 0.7, (count, 2)) * _SIDE
    columns, xy = simulate_collars(centres, lambda xy: np.sin(xy / 200).prod(axis=-1) > 0.4, rng)
    lon, lat = Transformer.from_crs(27700, 4326, always_xy=True).transform(*xy.T)
    return pd.DataFrame(
        {
            "track": columns["animal"],
            "time": columns["time"].astype("datetime64[s]"),
            "lon": lon.round(7),
            "lat": lat.round(7),
            "alt": (100 + rng.normal(size=len(xy)) * 10).round(1),
        }
    )


def _simulated(count: int, length: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    flights = [
        fly(Behaviours.built_in(), length, rng, start=rng.uniform(0, _SIDE, 2))[0] for _ in range(count)
    ]
    folded = np.abs(np.concatenate(flights) % (2 * _SIDE) - _SIDE)  # they turn back at the square's sides
    lon, lat = Transformer.from_crs(27700, 4326, always_xy=True).transform(*(_SOUTH_WEST + folded).T)
    track = np.repeat(np.arange(count), length)
    seconds = np.tile(np.arange(length), count) + track // 100 * 86_400
    return pd.DataFrame(
        {
            "track": np.array([f"T{number:05}" for number in range(count)])[track],
            "bird": np.array([f"B{number:02}" for number in range(100)])[track % 100],
            "time": np.datetime64("2024-06-01T08:00:00") + seconds,
            "lon": lon.round(7),
            "lat": lat.round(7),
            "alt": (100 + rng.normal(size=len(track)) * 10).round(1),
        }
    )
