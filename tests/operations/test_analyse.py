import json
import tarfile

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from scipy import ndimage

import geoengine
from geoengine import AnalysisError
from tests.made_up import flight, seconds_of, table


def layer(path, name="fixes", **details):
    return geopandas.read_file(path, layer=name, use_arrow=True, **details)


def bands(path):
    with rasterio.open(path) as raster:
        return raster.read(masked=True)


@pytest.fixture(scope="module")
def results(sample, tmp_path_factory):
    out = tmp_path_factory.mktemp("analysis")
    geoengine.analyse(sample / "flights.csv.gz", out)
    return out


@pytest.fixture(scope="module")
def fixes(results):
    return layer(results / "analysis.gpkg")


def test_the_true_states_of_the_sample_are_recovered(results, fixes):
    assert json.loads((results / "summary.json").read_text())["n_states"] == 3
    assert (fixes.state == fixes.true_state).mean() > 0.8
    np.testing.assert_allclose(fixes[["p_state1", "p_state2", "p_state3"]].sum(axis=1), 1)


def test_every_input_row_is_accounted_for(results, fixes, sample):
    summary = json.loads((results / "summary.json").read_text())
    assert (
        sum(summary["rows"].values()) == summary["input_rows"] == len(pd.read_csv(sample / "flights.csv.gz"))
    )
    assert summary["rows"]["used"] == len(fixes) + summary["fixes_without_window"]
    assert summary["coordinate_operation"]["crs"] == "EPSG:27700"


def test_the_rasters_agree_with_each_other_and_with_the_fixes(results, fixes):
    states, seconds = bands(results / "states.tif"), bands(results / "time_in_state.tif")
    np.testing.assert_allclose(states.sum(axis=0).compressed(), 1, atol=1e-6)
    np.testing.assert_allclose(
        seconds.sum(axis=(1, 2)), seconds_of(fixes) @ fixes[["p_state1", "p_state2", "p_state3"]], rtol=1e-5
    )
    dominant = bands(results / "dominant_state.tif")[0]
    np.testing.assert_array_equal(dominant.mask, bands(results / "entropy.tif")[0].mask)
    around = ndimage.convolve(
        seconds.filled(0).astype(float), np.outer([1, 2, 1], [1, 2, 1])[None], mode="constant"
    )
    np.testing.assert_array_equal(dominant.compressed(), (around.argmax(axis=0) + 1)[~dominant.mask])
    with rasterio.open(results / "support.tif") as raster:
        cells = fixes.groupby(
            list(
                map(np.array, rasterio.transform.rowcol(raster.transform, fixes.geometry.x, fixes.geometry.y))
            )
        )
        with_a_fix = cells.track.nunique()
        assert (raster.read(1)[tuple(zip(*with_a_fix.index, strict=True))] >= with_a_fix).all()
    with rasterio.open(results / "states.tif") as raster:
        assert raster.descriptions == ("straight", "winding", "tortuous")
        assert (raster.profile["compress"], raster.profile["tiled"]) == ("deflate", True)


def test_the_layers_agree_with_the_fixes(results, fixes):
    bouts, changes, stops, tracks = (
        layer(results / "analysis.gpkg", name) for name in ("bouts", "transitions", "stops", "tracks")
    )
    assert (
        bouts.groupby("state").duration_s.sum().tolist()
        == seconds_of(fixes).groupby(fixes.state).sum().tolist()
    )
    np.testing.assert_allclose(bouts.length_m, bouts.length)
    assert len(changes) == (fixes.groupby("segment").state.diff().fillna(0) != 0).sum()
    assert sorted(stops.track) == tracks.track.tolist() == sorted(set(fixes.track))
    spent = (seconds_of(fixes) * fixes.p_state3).groupby(fixes.track).sum()
    np.testing.assert_allclose(tracks.share_state3 * tracks.duration_s, spent)
    np.testing.assert_allclose(tracks.resting_s, stops.groupby("track").duration_s.sum())
    np.testing.assert_allclose(tracks.filter(like="share_").sum(axis=1), 1)


def test_step_by_step_equals_all_at_once(sample, tmp_path):
    rows = pd.read_csv(sample / "flights.csv.gz").sample(frac=0.97, random_state=0).sort_index()
    geoengine.analyse(rows, tmp_path / "whole", states=3, window=40)
    geoengine.prepare(rows, tmp_path / "1.gpkg", window=40)
    geoengine.entropy(tmp_path / "1.gpkg", tmp_path / "2.gpkg")
    geoengine.states(tmp_path / "2.gpkg", tmp_path / "3.gpkg", states=3)
    geoengine.rasterise(tmp_path / "3.gpkg", column="p_state1", out=tmp_path / "4.tif")
    assert pyogrio.read_info(tmp_path / "1.gpkg", layer="fixes")["features"] == len(rows)
    whole, stepwise = layer(tmp_path / "whole/analysis.gpkg"), layer(tmp_path / "3.gpkg")
    pd.testing.assert_frame_equal(stepwise, whole, atol=1e-6, check_like=True)
    np.testing.assert_allclose(
        bands(tmp_path / "4.tif").data[0], bands(tmp_path / "whole/states.tif").data[0], atol=1e-6
    )


def test_refitting_an_output_replaces_its_states(results, fixes, tmp_path):
    geoengine.states(results / "analysis.gpkg", tmp_path / "two.gpkg", states=2)
    refitted = layer(tmp_path / "two.gpkg")
    assert [name for name in refitted if "state" in name] == [
        "state",
        "state_name",
        "p_state1",
        "p_state2",
        "true_state",
    ]
    np.testing.assert_allclose(refitted.entropy, fixes.entropy, atol=1e-9)


def test_own_columns_that_clash_with_ours_are_kept_under_another_name(tmp_path):
    rows = table(flight(), State="Ohio", entropy=9.0, fid=1, geom="g", segment="wing")
    geoengine.states(rows, tmp_path / "a.gpkg", input_crs="local", states=1)
    fixes = layer(tmp_path / "a.gpkg").iloc[0]
    own = fixes[["input_State", "input_entropy", "input_fid", "input_geom", "input_segment"]]
    assert own.tolist() == ["Ohio", 9, 1, "g", "wing"]
    assert fixes.state == 1


def test_altitude_counts_only_when_asked_for(tmp_path):
    xy, altitude = flight(), 100 + np.random.default_rng(0).normal(0, 10, 600)
    for use, positions in ((False, xy), (True, np.c_[xy, altitude])):
        geoengine.entropy(
            table(xy, altitude=altitude), tmp_path / "a.gpkg", input_crs="local", use_altitude=use
        )
        np.testing.assert_allclose(
            layer(tmp_path / "a.gpkg").entropy, geoengine.track_entropy(positions), atol=1e-9
        )


def test_unusable_tracks_among_many_are_named_and_skipped(tmp_path):
    good = [table(flight(seed), track=f"good{seed}") for seed in range(12)]
    bad = (
        table(flight(length=9), track="brief"),
        table(np.full((99, 2), 5.0), track="still"),
        table(flight(), track="sparse")[::5],
    )
    result = geoengine.analyse(pd.concat([*good, *bad]), tmp_path, input_crs="local", states=2)
    skipped = result.summary["skipped_tracks"]
    assert sorted(skipped) == ["brief", "sparse", "still"]
    assert all(name in str(result) for name in skipped)
    assert layer(tmp_path / "analysis.gpkg").track.nunique() == 12


def test_fixes_hours_apart_are_too_coarse_for_entropy(tmp_path):
    with pytest.raises(AnalysisError, match="6 h apart, which is too coarse for entropy"):
        geoengine.analyse(
            table(flight(), np.arange(600) * 21_600), tmp_path, input_crs="local", observe="entropy"
        )


@pytest.fixture(scope="module")
def pigeons(real_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("pigeons")
    result = geoengine.analyse(real_data / "pigeons/flack2014_all.csv.gz", out, states=3)
    return result.summary, layer(out / "analysis.gpkg", columns=["track", "time", "state"]), out


def test_the_loft_is_found(pigeons):
    assert pigeons[0]["home"] == pytest.approx([-1.31733, 51.78287], abs=3e-4)
    assert pigeons[0]["status"] == "converged"


def test_the_top_state_is_commonest_near_release(pigeons):
    _, fixes, out = pigeons
    lines = layer(out / "analysis.gpkg", "tracks").set_index("track")
    release = lines.get_coordinates().groupby("track").first().loc[fixes.track].to_numpy()
    distance = np.hypot(*(fixes.get_coordinates().to_numpy() - release).T)
    top = fixes.state == 3
    assert top[distance < 500].mean() >= 2 * top[distance > 2000].mean()


def test_the_raw_files_with_a_given_loft_give_the_same_states(pigeons, real_data, tmp_path):
    with tarfile.open(real_data / "pigeons/raw_igotu_csv.tar.gz") as archive:
        archive.extractall(tmp_path / "raw", filter="data")
    geoengine.states(tmp_path / "raw", tmp_path / "raw.gpkg", states=3, home=(-1.31733, 51.78287))
    raw = layer(tmp_path / "raw.gpkg", columns=["track", "time", "state"])
    both = pigeons[1].merge(raw, on=["track", "time"], how="outer")
    assert (both.state_x == both.state_y).mean() > 0.995


def test_goats_keep_their_walking(real_data, tmp_path):
    geoengine.entropy(real_data / "goats/goats16.csv.gz", tmp_path / "goats.gpkg")
    goats = layer(tmp_path / "goats.gpkg")
    xy = goats.get_coordinates().groupby(goats.segment)
    walking = np.hypot(*(xy.shift(-15) - xy.shift(15)).to_numpy().T) > 10
    assert walking.sum() > 10_000
    assert goats.entropy[walking].notna().mean() > 0.9
