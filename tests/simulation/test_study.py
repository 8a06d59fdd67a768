import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from geopandas.testing import assert_geodataframe_equal

import geoengine


def test_the_sample_is_small_and_is_what_its_command_writes(sample, tmp_path):
    result = geoengine.sample(tmp_path)
    assert "None of it is real" in str(result)
    assert {path.name for path in tmp_path.iterdir()} <= {path.name for path in sample.iterdir()}
    for name in ("README.md", "sample.qgz"):
        assert (tmp_path / name).read_bytes() == (sample / name).read_bytes()
    for layer in ("roads", "woods", "ponds"):
        assert_geodataframe_equal(
            *(geopandas.read_file(folder / "landscape.gpkg", layer=layer) for folder in (sample, tmp_path)),
            check_less_precise=True,
        )
    with rasterio.open(sample / "elevation.tif") as kept, rasterio.open(tmp_path / "elevation.tif") as new:
        np.testing.assert_array_equal(kept.read(), new.read())
    pd.testing.assert_frame_equal(
        *(pd.read_csv(folder / "flights.csv.gz") for folder in (sample, tmp_path)), atol=1e-4
    )
    assert sum(path.stat().st_size for path in sample.iterdir()) < 2_000_000


def test_the_collars_are_irregular_nocturnal_and_have_three_states(sample):
    fit = geoengine.fit_behaviour(sample / "collars.csv.gz")
    fixes = fit.to_geodataframe()
    assert (fit.n_states, fit.tracks.interval) == (3, 1800)
    assert (fixes.state == fixes.true_state).mean() > 0.85
    by_day = fixes.time.dt.hour.between(8, 16)
    assert (fixes.state[by_day] == 1).mean() > 0.7 > 0.3 > (fixes.state[~by_day] == 1).mean()


def test_the_command_also_runs_in_a_checkout(sample, tmp_path):
    folder = shutil.copytree(sample, tmp_path / "sample_layers")
    (folder / "elevation.tif").unlink()
    assert folder / "elevation.tif" in geoengine.sample(folder).files


def test_the_sample_spares_a_readme_that_is_not_its_own(tmp_path):
    (tmp_path / "README.md").write_text("My study")
    with pytest.raises(geoengine.OutputError, match=r"README\.md is in the way"):
        geoengine.sample(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("README.md", "My study")]


def test_its_true_states_follow_its_landscape(sample):
    rows = pd.read_csv(sample / "flights.csv.gz").query("true_state > 0")[::5]
    places = geopandas.GeoSeries.from_xy(rows.lon, rows.lat, crs=4326).to_crs(27700)
    roads, woods = (
        geopandas.read_file(sample / "landscape.gpkg", layer=name).union_all() for name in ("roads", "woods")
    )
    with rasterio.open(sample / "elevation.tif") as raster:
        elevation = raster.read(1)[rasterio.transform.rowcol(raster.transform, places.x, places.y)]
    for state, place in ((1, places.distance(roads) < 200), (2, elevation > 130), (3, places.within(woods))):
        assert np.mean(rows.true_state[place] == state) > 1.5 * np.mean(rows.true_state[~place] == state)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.gpkg"])
def test_simulated_files_can_be_written_again_and_analysed(tmp_path, name):
    for seed in (1, 2):
        geoengine.simulate(tmp_path / name, count=8, behaviours=2, seed=seed)
    geoengine.states(tmp_path / name, tmp_path / "states.gpkg", states=2)
    fixes = geopandas.read_file(tmp_path / "states.gpkg", layer="fixes")
    assert (fixes.state == fixes.true_state).mean() > 0.9
