"""Small simulated files, under the names that the manual gives to a reader's own."""

import shutil

import geopandas
import numpy as np
import pandas as pd
import rasterio
from pyproj import Transformer

from geoengine.measures.movement import walk
from tests.hmm.known import walking_model
from tests.made_up import flight, table


def write_stand_ins(folder, sample):
    shutil.copytree(sample, folder / "sample_layers")
    shutil.copytree(sample, folder / "other")
    shutil.copy(sample / "elevation.tif", folder)
    geopandas.read_file(sample / "landscape.gpkg", layer="roads").to_file(folder / "roads.gpkg")

    flights = pd.read_csv(sample / "flights.csv.gz").query("bird <= 'bird05' and site in ('north', 'east')")
    (folder / "data").mkdir()
    for name in ("my_tracks.csv", "next_year.csv", "data/flights.csv"):
        flights.to_csv(folder / name, index=False)
    x, y = Transformer.from_crs(4326, 27700, always_xy=True).transform(flights.lon, flights.lat)
    for name in ("eastings.csv", "arena.csv"):
        flights[["track", "time"]].assign(x=x, y=y).to_csv(folder / name, index=False)

    with rasterio.open(sample / "elevation.tif") as heights:
        with rasterio.open(folder / "forest.tif", "w", **heights.profile) as forest:
            forest.write((heights.read() > np.median(heights.read())).astype(heights.dtypes[0]))
        with rasterio.open(
            folder / "snow.tif", "w", **heights.profile | {"count": 9, "dtype": "float32"}
        ) as snow:
            snow.write(heights.read() / np.arange(1, 10)[:, None, None])
            snow.descriptions = [f"2024-05-0{day}" for day in range(1, 10)]
        collars(np.reshape(heights.bounds, (2, 2)).mean(axis=0)).to_csv(folder / "collars.csv", index=False)
    hours = pd.date_range("2024-06-03", periods=72, freq="h")
    pd.DataFrame({"time": hours, "wind_dir": 5 * np.arange(72)}).to_csv(folder / "weather.csv", index=False)
    flock().to_csv(folder / "flock.csv", index=False)


def collars(middle):
    """Three deer, with a fix an hour."""
    tables, hours = [], pd.date_range("2024-05-01", periods=200, freq="h")
    for deer in range(3):
        values, states = walking_model().simulate(len(hours), seed=deer)
        xy, seen = walk(*values.T), np.where(hours.hour < 3, np.array(["resting", "moving"])[states], "")
        x, y = (middle + 5000 * xy / np.abs(xy).max()).T
        lon, lat = Transformer.from_crs(27700, 4326, always_xy=True).transform(x, y)
        tables.append(
            pd.DataFrame({"animal": f"deer{deer}", "time": hours, "lon": lon, "lat": lat}).assign(
                sex="FMF"[deer], seen=seen
            )
        )
    return pd.concat(tables)


def flock():
    """Three sheep and a dog, in two trials."""
    random = np.random.default_rng(0)
    return pd.concat(
        table(
            flight(trial, 200) / 10 + random.normal(0, 0.2, (200, 2)).cumsum(axis=0),
            track=f"{trial}-{number}",
            trial=trial,
            role=role,
        )
        for trial in range(2)
        for number, role in enumerate(["sheep", "sheep", "sheep", "dog"])
    )
