import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio

import geoengine
from geoengine import OptionError, OutputError
from tests.made_up import flight, table

LOCAL = {"input_crs": "local"}


def fixes(path):
    return geopandas.read_file(path, layer="fixes")


def test_releases_and_the_destination_are_handed_on(sample, tmp_path):
    rows = pd.read_csv(sample / "flights.csv.gz").query("bird <= 'bird02'")
    geoengine.analyse(rows, tmp_path, states=2, report=False)
    direct, resumed = (
        geoengine.Tracks.from_geodataframe(source) for source in (rows, tmp_path / "analysis.gpkg")
    )
    np.testing.assert_allclose(resumed.release, direct.release, atol=0.01, rtol=0)
    np.testing.assert_allclose(resumed.home, direct.home, atol=0.01, rtol=0)
    np.testing.assert_array_equal(resumed.release_time, direct.release_time)


def test_a_given_setting_outranks_an_earlier_one_even_if_it_is_the_default(tmp_path):
    geoengine.entropy(table(flight()), tmp_path / "90.gpkg", window=90, **LOCAL)
    for given, window in (({}, 90), ({"window": 30}, 30)):
        geoengine.entropy(tmp_path / "90.gpkg", tmp_path / "next.gpkg", **given)
        np.testing.assert_allclose(
            fixes(tmp_path / "next.gpkg").entropy, geoengine.track_entropy(flight(), window)
        )


def test_inputs_that_were_measured_differently_are_not_mixed(tmp_path):
    inputs = [tmp_path / "30.gpkg", tmp_path / "90.gpkg"]
    for path, length in zip(inputs, (2000, 600), strict=True):
        rows = table(flight(length=length), track=f"t{path.stem}")
        geoengine.states(rows, path, window=int(path.stem), states=1, report=False, **LOCAL)
    with pytest.raises(OptionError, match="different values of `window`"):
        geoengine.entropy(inputs, tmp_path / "both.gpkg")
    geoengine.entropy(inputs, tmp_path / "both.gpkg", window=30)
    measured = fixes(tmp_path / "both.gpkg").query("track == 't90'")
    np.testing.assert_allclose(measured.entropy, geoengine.track_entropy(measured.get_coordinates()))


def test_a_longer_gap_can_be_bridged_in_prepared_fixes(tmp_path):
    geoengine.prepare(table(flight()).drop(index=range(300, 305)), tmp_path / "a.gpkg", **LOCAL)
    assert geoengine.entropy(tmp_path / "a.gpkg", tmp_path / "b.gpkg", max_gap=10).summary["segments"] == 1


def test_time_budgets_agree_with_the_map_where_fixes_were_missed(tmp_path):
    geoengine.analyse(
        table(flight()).drop(index=range(50, 550, 20)), tmp_path, states=2, report=False, **LOCAL
    )
    with rasterio.open(tmp_path / "time_in_state.tif") as raster:
        mapped = np.nansum(raster.read(), axis=(1, 2))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "time_budgets.csv").dropna().seconds, mapped, rtol=1e-5)


def test_a_column_that_the_user_added_is_not_lost(tmp_path):
    geoengine.prepare(table(flight()), tmp_path / "a.gpkg", **LOCAL)
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as package:
        package.execute("ALTER TABLE fixes ADD COLUMN notes TEXT")
    with pytest.raises(OutputError, match="overwrite=True"):
        geoengine.prepare(table(flight()), tmp_path / "a.gpkg", **LOCAL)


@pytest.fixture(scope="module")
def two_birds(sample):
    return pd.read_csv(sample / "flights.csv.gz").query("bird <= 'bird02'")


@pytest.mark.parametrize(
    ("fixes_format", "source"),
    [("gpkg", "first"), ("gpkg", "first/*.gpkg"), ("parquet", "first/fixes.parquet")],
)
def test_the_window_is_handed_on_however_the_result_is_named(two_birds, tmp_path, fixes_format, source):
    geoengine.analyse(
        two_birds, tmp_path / "first", states=2, window=20, report=False, fixes_format=fixes_format
    )
    assert "windows of 20 s" in str(geoengine.entropy(tmp_path / source, tmp_path / "again.gpkg"))


def test_a_result_among_raw_files_hands_nothing_on(two_birds, tmp_path):
    geoengine.entropy(two_birds, tmp_path / "study/entropy.gpkg", window=20)
    two_birds.to_csv(tmp_path / "study/raw.csv", index=False)
    assert "windows of 30 s" in str(geoengine.entropy(tmp_path / "study", tmp_path / "again.gpkg"))


def test_covariates_reach_drivers_through_a_step_between(two_birds, sample, tmp_path):
    geoengine.covariates(two_birds, tmp_path / "first.gpkg", landscape=sample / "elevation.tif")
    geoengine.entropy(tmp_path / "first.gpkg", tmp_path / "second.gpkg")
    geoengine.drivers(tmp_path / "second.gpkg", tmp_path / "drivers", report=False)
    assert "elevation" in set(pd.read_csv(tmp_path / "drivers/importance.csv").iloc[:, 0])


def test_a_result_among_raw_geopackages_hands_nothing_on(tmp_path):
    geoengine.entropy(table(flight()), tmp_path / "study/entropy.gpkg", window=20, **LOCAL)
    raw = fixes(tmp_path / "study/entropy.gpkg")[["time", "geometry"]]
    raw.to_file(tmp_path / "study/raw.gpkg")
    assert "windows of 30 s" in str(geoengine.entropy(tmp_path / "study", tmp_path / "again.gpkg", **LOCAL))
