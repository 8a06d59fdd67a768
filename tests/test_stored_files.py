"""Files that an earlier version stored give today what they gave then. See stored/README.md."""

import json
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from geopandas.testing import assert_geodataframe_equal

import geoengine


@pytest.fixture(autouse=True, params=["0.1.0", "0.2.0"])
def among_the_stored_files(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "stored" / f"{request.param}.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


def fixes(path):
    return geopandas.read_file(path, layer="fixes")


def assert_holds(table, earlier):
    """Every earlier row and column is there. Later versions may add columns."""
    pd.testing.assert_frame_equal(table[earlier.columns], earlier, check_dtype=False, atol=1e-4)


def assert_same_fixes(path, earlier_path):
    now, earlier = fixes(path), fixes(earlier_path)
    now = now[now.entropy.notna()].reset_index(drop=True)  # the ends of a track have a state too
    assert_holds(now, earlier.drop(columns="geometry"))
    assert_geodataframe_equal(now[["geometry"]], earlier[["geometry"]], check_less_precise=True)


def assert_same_raster(path, earlier_path):
    with rasterio.open(path) as now, rasterio.open(earlier_path) as earlier:
        assert (now.crs, now.transform) == (earlier.crs, earlier.transform)
        np.testing.assert_allclose(now.read(), earlier.read(), atol=1e-4)


def assert_like_raster(path, earlier_path):
    """Maps now reach the ends of the tracks, which can widen them. Most cells keep their values."""
    with rasterio.open(path) as now, rasterio.open(earlier_path) as earlier:
        then = earlier.read(1)
        cells = np.nonzero(np.isfinite(then))
        values = np.array([value[0] for value in now.sample(zip(*earlier.xy(*cells), strict=True))])
        assert now.crs == earlier.crs and np.median(np.abs(values - then[cells])) < 0.01


def test_prepared_fixes_and_a_gaussian_model_give_the_same_analysis():
    geoengine.analyse("prepared.gpkg", "again", model="entropy.model.json", paper_map=True, report=False)
    assert_same_fixes("again/analysis.gpkg", "analysis/analysis.gpkg")
    assert_like_raster("again/states.tif", "analysis/states.tif")
    saved_again, saved = (
        json.loads(Path(name).read_bytes()) for name in ("again/model.json", "entropy.model.json")
    )
    assert {key: saved_again[key] for key in saved} == saved


def test_analysed_fixes_are_read_with_their_settings():
    geoengine.states("analysis/analysis.gpkg", "again.gpkg", model="analysis/model.json", report=False)
    now, earlier = fixes("again.gpkg"), fixes("analysis/analysis.gpkg")
    assert_holds(now, earlier.drop(columns="geometry"))


def test_a_results_folder_is_overlaid_like_a_new_one():
    geoengine.analyse("analysis/analysis.gpkg", "again", model="entropy.model.json", report=False)
    for name in ("analysis", "again"):
        geoengine.overlay(name, f"over_{name}", landscape="landscape.gpkg", permutations=19, report=False)
    tables = [path.relative_to("over_again") for path in Path("over_again").rglob("*.csv")]
    assert len(tables) > 1
    for table in tables:
        assert_holds(pd.read_csv("over_analysis" / table), pd.read_csv("over_again" / table))


def test_a_results_folder_is_still_known_as_our_own():
    geoengine.analyse("prepared.gpkg", "analysis", states=2, report=False)
    assert set(fixes("analysis/analysis.gpkg").state) == {1, 2}


def test_a_model_of_steps_and_turns_with_covariates_gives_the_same_states():
    geoengine.states(
        "flights.csv", "s.gpkg", model="steps.model.json", landscape="elevation.tif", trim=False, report=False
    )
    # A track's last fix now ends a shorter step, which the one before it had lacked.
    now, earlier = fixes("s.gpkg").query("fix_status != 'thinned'"), pd.read_csv("steps.expected.csv")
    now, earlier = (
        each[each.groupby("track").cumcount() < 55].reset_index(drop=True) for each in (now, earlier)
    )
    assert_holds(now, earlier)


def test_a_driver_model_predicts_the_same():
    geoengine.drivers(
        "flights.csv",
        "applied",
        model="drivers.json",
        landscape=["landscape.gpkg:woods", "elevation.tif"],
        home="-1.31718,51.78308",
        trim=False,
        report=False,
    )
    assert_holds(fixes("applied/drivers.gpkg"), pd.read_csv("drivers.expected.csv"))
    assert_same_raster("applied/prediction.tif", "drivers.expected.tif")


def test_a_study_file_runs_the_same_jobs():
    assert geoengine.batch("study.toml", workers=1).failures == 0
    index = pd.read_csv("batch/index.csv")
    analysed = dict(zip(index.folder, index.analysed_fixes, strict=True))
    birds = [analysed.pop(f"birds/groups/bird=bird0{number}") for number in (1, 2, 3)]
    assert analysed == dict.fromkeys(["birds", "cells/cell_size=100", "cells/cell_size=200"], sum(birds))
    assert sum(birds) == len(fixes("batch/birds/analysis.gpkg")) >= len(fixes("analysis/analysis.gpkg"))
    assert_same_fixes("batch/birds/analysis.gpkg", "analysis/analysis.gpkg")
    assert Path("batch/birds/differences/bird=bird02_minus_bird=bird01/entropy.tif").exists()
