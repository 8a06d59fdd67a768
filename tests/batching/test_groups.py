import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from pyproj import CRS

import geoengine
from geoengine import GeoengineError
from tests.batching.results import assert_same_rasters, rasters
from tests.made_up import flight, table

QUICK = {"states": 3, "report": False}


@pytest.fixture(scope="module")
def by_site(sample, tmp_path_factory):
    out = tmp_path_factory.mktemp("by_site")
    geoengine.analyse(sample / "flights.csv.gz", out, by="site", compare="pairs", **QUICK)
    return out


def test_a_group_equals_a_single_run_with_that_model(by_site, sample, tmp_path):
    geoengine.prepare(sample / "flights.csv.gz", tmp_path / "all.gpkg")
    east = geopandas.read_file(tmp_path / "all.gpkg", layer="fixes").query("site == 'east'")
    geoengine.analyse(east, tmp_path / "east", model=by_site / "model.json", cell_size=150, report=False)
    alone, grouped = rasters(tmp_path / "east"), rasters(by_site / "groups/site=east")
    assert alone.keys() == grouped.keys()
    for name, (transform, bands) in alone.items():
        left, top = (
            round((transform.c - grouped[name][0].c) / 150),
            round((grouped[name][0].f - transform.f) / 150),
        )
        window = grouped[name][1][:, top : top + bands.shape[1], left : left + bands.shape[2]]
        if name == "use.tif":  # its smoothing is cut off at the edge of the grid, which is nearer when alone
            assert np.nansum(np.abs(window - bands), axis=(1, 2)).max() < 0.05
            continue
        np.testing.assert_allclose(window, bands, rtol=1e-6, atol=1e-9)
        assert np.nansum(window, dtype=float) == pytest.approx(np.nansum(grouped[name][1], dtype=float))


def test_groups_share_the_grid_add_up_and_subtract(by_site):
    found = rasters(by_site)
    assert len({transform for transform, _ in found.values()}) == 1
    times = [bands for name, (_, bands) in found.items() if name.startswith("groups") and "time_in" in name]
    np.testing.assert_allclose(
        np.nansum(times, axis=0), np.nan_to_num(found["time_in_state.tif"][1]), rtol=1e-5, atol=1e-6
    )
    difference = found["differences/site=west_minus_site=north/states.tif"][1]
    whole = found["groups/site=west/states.tif"][1] - found["groups/site=north/states.tif"][1]
    holds = np.isfinite(difference)
    np.testing.assert_array_equal(difference[holds], whole[holds])
    assert holds.sum() < np.isfinite(whole).sum()
    assert len(list((by_site / "differences").iterdir())) == 6


@pytest.mark.parametrize(
    ("period", "labels"),
    [
        ("day", ["2024-12-31", "2025-01-01"]),
        ("week", ["2025-W01"]),
        ("month", ["2024-12", "2025-01"]),
        ("season", ["2025-DJF"]),
        ("year", ["2024", "2025"]),
    ],
)
def test_a_track_over_new_year_is_shared_among_its_periods(tmp_path, period, labels):
    rows = table(flight()).assign(time=pd.date_range("2024-12-31 23:55", periods=600, freq="s"))
    summary = geoengine.analyse(rows, tmp_path, input_crs="local", period=period, **QUICK).summary
    assert [group["group"] for group in summary["groups"]] == [f"{period}={label}" for label in labels]
    assert sum(group["analysed_fixes"] for group in summary["groups"]) == summary["analysed_fixes"]


def test_any_value_gets_a_folder_of_its_own_inside_the_results(tmp_path):
    values = ["../../x", "a/b", "a_b", "A_B", "CON", "ü" * 300, None]
    rows = pd.concat(table(flight(k, 200), track=f"t{k}", kind=value) for k, value in enumerate(values))
    summary = geoengine.analyse(
        rows, tmp_path / "out", input_crs="local", by="kind", compare="missing", **QUICK
    ).summary
    assert len({path.name.lower() for path in (tmp_path / "out/groups").iterdir()}) == 7
    assert [group["tracks"] for group in summary["groups"]] == [1] * 7
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_separate_models_equal_separate_runs(tmp_path):
    slow, wild = (table(flight(k, 3000, behaviours), track=f"t{k}") for k, behaviours in enumerate((2, 3)))
    common = {
        "input_crs": "local",
        "states": 2,
        "report": False,
        "extent": (-5e4, -5e4, 5e4, 5e4),
        "cell_size": 500,
    }
    geoengine.analyse(pd.concat([slow, wild]), tmp_path / "both", by="track", separate_models=True, **common)
    geoengine.analyse(wild, tmp_path / "wild", **common)
    assert_same_rasters(tmp_path / "both/groups/track=t1", tmp_path / "wild", 1e-6)
    models = [json.loads((tmp_path / f"both/groups/track=t{k}/model.json").read_text()) for k in (0, 1)]
    assert models[0] != models[1]


def test_a_rerun_without_groups_removes_them(tmp_path):
    for by in ("track", None):
        geoengine.analyse(table(flight()), tmp_path, input_crs="local", by=by, **QUICK)
        assert (tmp_path / "groups").exists() == bool(by)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "colour"}, "no column 'colour'"),
        ({"compare": "pairs"}, "give `by`"),
        ({"by": "track", "compare": "b"}, r"one of the groups \(track=a\)"),
        ({"period": "day"}, "needs dates"),
        ({"by": "x"}, "limit is 5,000"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    with pytest.raises(GeoengineError, match=message):
        geoengine.analyse(table(flight(length=6000)), tmp_path, input_crs="local", **options, **QUICK)


@pytest.mark.parametrize("options", [{}, {"partition_size": 1000}])
def test_files_and_folders_can_stand_for_a_column(options, sample, tmp_path):
    rows = pd.read_csv(sample / "flights.csv.gz", nrows=2500)
    (tmp_path / "tracks").mkdir()
    for name, part in rows.groupby(rows["site"] == "north"):
        part.to_csv(tmp_path / "tracks" / f"{'north' if name else 'rest'}.csv", index=False)
    result = geoengine.analyse(
        tmp_path / "tracks", tmp_path / "out", by="folder,file", states=1, report=False, **options
    )
    found = {row["group"]: row["tracks"] for row in result.summary["groups"]}
    assert found.keys() == {"folder=tracks,file=north", "folder=tracks,file=rest"}
    assert found["folder=tracks,file=north"] == rows.query("site == 'north'")["track"].nunique()


def test_a_grid_without_a_code_is_looked_up_once_and_written_to_every_file(tmp_path, monkeypatch):
    """One search of PROJ's database takes longer than all the maps of a small group."""
    searches, search = [], CRS.to_authority
    monkeypatch.setattr(CRS, "to_authority", lambda crs, **how: searches.append(crs) or search(crs, **how))
    rows = pd.concat(
        table(flight(seed) / 1e5 + [lon, -41.0], track=f"bird{seed}")
        for seed, lon in enumerate([-131.0, -125.0, -119.0, -113.0])
    ).rename(columns={"x": "lon", "y": "lat"})
    summary = geoengine.analyse(rows, tmp_path, by="track", **QUICK).summary
    grid = CRS(summary["coordinate_operation"]["crs"])
    assert grid.name.startswith("Stereographic")
    assert searches.count(grid) == 1
    assert geopandas.read_file(tmp_path / "analysis.gpkg", layer="bouts").crs == grid
    with rasterio.open(tmp_path / "groups/track=bird2/states.tif") as raster:
        assert CRS(raster.crs.to_wkt()).equals(grid)
