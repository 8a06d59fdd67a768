"""Reading the 468 pigeon flights with no options, beside pandas told their exact format; and cleaning some."""

import tarfile
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import movingpandas
import numpy as np
import pandas as pd
from pyproj import Transformer

import geoengine
from benchmarks import peer_script
from benchmarks.harness import best_time, compare, real_data
from benchmarks.studies import write_study
from geoengine.options import ReadingOptions
from geoengine.reading import read_records
from geoengine.records import Records
from geoengine.tracks.projection import choose_projection


def read(path: Path) -> Records:
    return read_records(ReadingOptions(tracks=(str(path),)))


def pandas_loop(folder: Path) -> pd.DataFrame:
    flights = []
    for path in sorted(folder.rglob("*.csv")):
        flight = pd.read_csv(path, skipinitialspace=True)
        flight["time"] = pd.to_datetime(flight["Date"] + " " + flight["Time"], format="%Y/%m/%d %H:%M:%S")
        flights.append(flight.assign(track=path.stem))
    return pd.concat(flights, ignore_index=True)


def pandas_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, parse_dates=["time"], date_format="%Y-%m-%d %H:%M:%S")


def movingpandas_cleaning(path: Path) -> None:
    tracks = movingpandas.TrajectoryCollection(peer_script.read(path), "track", t="time")
    tracks = movingpandas.OutlierCleaner(tracks).clean(v_max=50, units=("m", "s"))
    tracks = movingpandas.ObservationGapSplitter(tracks).split(gap=timedelta(seconds=10))
    movingpandas.TrajectoryStopDetector(tracks).get_stop_time_ranges(
        2 * peer_script.REST_RADIUS, timedelta(seconds=30)
    )


def check_same(records: Records, frame: pd.DataFrame, longitude: str) -> None:
    np.testing.assert_allclose(records.x, frame[longitude], rtol=1e-12)
    np.testing.assert_array_equal(records.time, frame["time"].to_numpy().astype("M8[s]").astype(float))
    np.testing.assert_array_equal(records.track, pd.factorize(frame["track"], sort=True)[0])


def main() -> None:
    pigeons = real_data() / "pigeons"
    with TemporaryDirectory() as scratch, tarfile.open(pigeons / "raw_igotu_csv.tar.gz") as archive:
        folder = Path(scratch)
        archive.extractall(folder, filter="data")
        check_same(read(folder), pandas_loop(folder), "Longitude")
        ours, theirs = best_time(lambda: read(folder)), best_time(lambda: pandas_loop(folder))
        compare("468 raw logger files", ours, "pandas loop, told the format", theirs)

    table = pigeons / "flack2014_all.csv.gz"
    records = read(table)
    check_same(records, pandas_table(table), "lon")
    ours, theirs = best_time(lambda: read(table)), best_time(lambda: pandas_table(table))
    compare("One gzipped table, 2.07 million rows", ours, "pandas, told the format", theirs)

    ours = best_time(lambda: choose_projection(records).forward(records.x, records.y))
    theirs = best_time(
        lambda: Transformer.from_crs(4326, 27700, always_xy=True).transform(records.x, records.y)
    )
    compare("Choosing the grid and projecting", ours, "pyproj, told the grid", theirs)

    for name, share in (("flight", 1), ("pigeons", 0.01)):
        with TemporaryDirectory() as scratch:
            study = write_study(name, Path(scratch) / name, share)
            ours = best_time(partial(geoengine.inspect, study.tracks))
            theirs = best_time(partial(movingpandas_cleaning, study.tracks), 1)
        compare(f"Finding spikes, gaps and rest in {study.fixes:,} fixes", ours, "MovingPandas", theirs)


if __name__ == "__main__":
    main()
