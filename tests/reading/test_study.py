import gzip

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.reading import Rows, estimated_rows, read_in_chunks, read_records, records_of, sources, stack


@pytest.fixture
def study():
    """Three birds with two trips each, on the 3rd and the 13th of a month."""
    rng = np.random.default_rng(0)
    trips = [
        pd.DataFrame(
            {
                "bird": bird,
                "trip": trip,
                "time": pd.date_range(f"2021-04-{day} 10:00", periods=300, freq="s"),
                "lon": (place + np.cumsum(rng.normal(1e-4, 3e-5, 300))).round(6),
                "lat": (51 + np.cumsum(rng.normal(1e-4, 3e-5, 300))).round(6),
            }
        )
        for trip, day in ((1, "03"), (2, "13"))
        for place, bird in enumerate(("007", "12", "Zoë"), 1)
    ]
    return pd.concat(trips, ignore_index=True)


def in_chunks(options, rows):
    """Return the records of each chunk."""
    study, batches = read_in_chunks(options, rows, lambda batch: batch)
    return [records_of([Rows.of(batch)], [study.tracks(batch)], study) for batch in batches]


def assert_chunks_equal_the_whole(path, rows=250, **options):
    options = ReadingOptions(tracks=(str(path),), **options)
    whole, chunks = read_records(options), in_chunks(options, rows)
    assert len(chunks) > 1
    assert max(len(chunk.x) for chunk in chunks) <= rows
    for field in ("x", "y", "time", "track", "status"):
        np.testing.assert_array_equal(
            np.concatenate([getattr(chunk, field) for chunk in chunks]), getattr(whole, field)
        )
    assert len(stack([chunk.columns for chunk in chunks])) == len(whole.x)
    for chunk in chunks:
        assert (chunk.crs, chunk.clock, chunk.warnings) == (whole.crs, whole.clock, whole.warnings)
        assert chunk.identities.track_names == whole.identities.track_names
        assert chunk.identities.animal_names == whole.identities.animal_names


@pytest.mark.parametrize("order", [["trip", "bird", "time"], ["time", "bird"]])
def test_chunks_of_one_file_are_named_and_dated_as_the_whole_is(order, study, write):
    text = study.sort_values(order).to_csv(index=False, date_format="%d/%m/%Y %T")
    assert_chunks_equal_the_whole(write(gzip.compress(text.encode()), "a.csv.gz"))


def test_chunks_of_untimed_rows_count_on(study, write):
    assert_chunks_equal_the_whole(write(study.drop(columns="time")), interval=2)


def test_chunks_of_layers(study, tmp_path):
    points = gpd.GeoDataFrame(
        study, geometry=gpd.points_from_xy(study["lon"], study["lat"]), crs=4326
    ).to_crs(32631)
    points.to_file(tmp_path / "a.gpkg")
    points.to_parquet(tmp_path / "a.parquet")
    for name in ("a.gpkg", "a.parquet"):
        assert_chunks_equal_the_whole(tmp_path / name)


def test_chunks_of_many_files_join_the_same_tracks(study, write, tmp_path):
    for start in range(0, len(study), 200):
        write(study[start : start + 210].drop(columns="trip"), f"{start:04}.csv")
    assert_chunks_equal_the_whole(tmp_path, rows=500)


def test_chunks_are_not_bound_by_the_limits(study, write, monkeypatch):
    monkeypatch.setattr(sources, "MAX_ROWS", 1000)
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 1000)
    chunks = in_chunks(ReadingOptions(tracks=(str(write(study)),)), 500)
    assert sum(len(chunk.x) for chunk in chunks) == len(study)


def test_chunks_that_would_be_read_differently_are_refused(study, write, seconds):
    first, second = study[:900], study[900:]
    unsettled = first.to_csv(index=False, date_format="%d/%m/%Y %T")
    mixed = study.assign(time=np.concatenate([seconds(first["time"]), seconds(second["time"]) * 1000]))
    for content, cause in ((unsettled, "--date-order"), (mixed, "different ways")):
        with pytest.raises(InputError, match=cause):
            in_chunks(ReadingOptions(tracks=(str(write(content)),)), 300)


def test_estimated_rows(study, write, tmp_path):
    for number in range(30):
        write(study[: 60 * (number + 1)], f"many/{number}.csv")
    write(gzip.compress(study.to_csv().encode()), "one.csv.gz")
    for given, rows in (
        (str(tmp_path / "many"), 60 * 465),
        (str(tmp_path / "one.csv.gz"), 1800),
        (study, 1800),
    ):
        assert estimated_rows(ReadingOptions(tracks=(given,))) == pytest.approx(rows, rel=0.1)
