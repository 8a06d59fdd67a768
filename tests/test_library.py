"""Objects in, typed results out."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib.figure import Figure

import geoengine
from tests.made_up import flight, table

LOCAL = {"input_crs": "local"}


def fixes_of(path):
    return geopandas.read_file(path, layer="fixes")


@pytest.fixture(scope="module")
def rows():
    return pd.concat([table(flight(seed, 900, 3), track=f"t{seed}") for seed in range(5)], ignore_index=True)


@pytest.fixture(scope="module")
def fit(rows):
    return geoengine.fit_behaviour(geoengine.read_tracks(rows, **LOCAL), states=3)


def test_a_fit_holds_what_the_command_writes(rows, fit, tmp_path):
    geoengine.analyse(rows, tmp_path, states=3, report=False, **LOCAL)
    for found, name in ((fit.parameters, "parameters"), (fit.time_budgets, "time_budgets")):
        written = pd.read_csv(tmp_path / f"{name}.csv")
        pd.testing.assert_frame_equal(found.select_dtypes("number"), written.select_dtypes("number"))
    for layer in ("fixes", "bouts"):
        written = geopandas.read_file(tmp_path / "analysis.gpkg", layer=layer)
        assert fit.to_geodataframe(layer).state.tolist() == written.state.tolist()
        assert fit.to_geodataframe(layer).geometry.to_wkb().tolist() == written.geometry.to_wkb().tolist()
    assert repr(fit).startswith("BehaviourFit(3 states") and repr(fit.tracks).startswith("Tracks(4,500 fixes")


def test_a_fit_draws_each_state_on_the_axes_given(fit):
    ax = Figure().subplots()
    assert fit.plot(ax=ax) is ax
    assert [len(line.get_xdata()) // 4 for line in ax.lines] == np.bincount(fit.state)[1:].tolist()


@pytest.mark.parametrize("saved", [False, True])
def test_operations_take_tracks_and_fits(fit, tmp_path, saved):
    model = fit.save(tmp_path / "model.json") if saved else fit
    geoengine.analyse(fit.tracks, tmp_path / "out", model=model, report=False)
    assert fixes_of(tmp_path / "out/analysis.gpkg").state.tolist() == fit.to_geodataframe().state.tolist()
    geoengine.rasterise(fit, column="p_state1", out=tmp_path / "p.tif", paper_map=True)
    with rasterio.open(tmp_path / "p.tif") as raster:
        assert 0 <= np.nanmin(raster.read()) < 0.2 and 0.8 < np.nanmax(raster.read()) <= 1


def test_tracks_are_cleaned_again_only_for_an_option_of_cleaning(fit, tmp_path):
    assert geoengine.fit_behaviour(fit.tracks, states=2).tracks is fit.tracks
    assert geoengine.fit_behaviour(fit.tracks, states=2, interval=2).tracks.interval == 2
    assert geoengine.prepare(fit.tracks, tmp_path / "p.gpkg").summary["input_rows"] == 4500


def test_saving_keeps_a_file_of_the_users(fit, tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    with pytest.raises(geoengine.OutputError):
        fit.save(tmp_path / "notes.json")
    assert (tmp_path / "notes.json").read_text() == "{}"


def test_settings_come_through_geopandas_or_their_loss_is_named(rows, tmp_path):
    geoengine.entropy(rows, tmp_path / "e.gpkg", window=60, **LOCAL)
    exported = fixes_of(tmp_path / "e.gpkg")
    by_file, by_frame = (geoengine.fit_behaviour(each, states=3) for each in (tmp_path / "e.gpkg", exported))
    assert by_frame.tracks.settings.window == 60
    np.testing.assert_array_equal(by_frame.state, by_file.state)
    with pytest.raises(geoengine.AnalysisError, match="measured with other settings"):
        geoengine.fit_behaviour(exported.drop(columns="measured_with"), states=3)


def test_the_name_of_a_measure_means_the_measure_everywhere(rows, tmp_path):
    rows = rows.assign(speed=np.random.default_rng(0).uniform(1000, 2000, len(rows)))
    for name, is_own in (("speed", False), ("input_speed", True)):
        fit = geoengine.fit_behaviour(rows, observe=name, states=1, **LOCAL)
        mapped = geoengine.rasterise(rows, column=name, out=tmp_path / f"{name}.tif", **LOCAL)
        geoengine.drivers(rows, tmp_path / name, target=name, covariate="x", report=False, **LOCAL)
        with rasterio.open(tmp_path / f"{name}.tif") as raster:
            means = (
                fit.model.means[0, 0],
                np.nanmean(raster.read()),
                fixes_of(tmp_path / name / "drivers.gpkg").observed.mean(),
            )
        assert [mean > 1000 for mean in means] == [is_own] * 3
        assert any("input_speed" in warning for warning in mapped.warnings) != is_own
