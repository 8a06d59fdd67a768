import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio

import geoengine
from geoengine.measures import measure
from tests.made_up import cleaned, table
from tests.operations.test_schedules import LOCAL, walker


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_count_along_a_finely_cut_path(seed):
    rng = np.random.default_rng(seed)
    time = np.cumsum(rng.choice([100, 200], 60))
    xy = np.cumsum(rng.normal(0, 30, (60, 2)) * (rng.random((60, 1)) < 0.8), axis=0)
    tracks = cleaned(table(xy, time), window=12, interval=100)
    found, radius = measure(tracks, "residence_time").values, tracks.scales["residence_radius"]
    moments = np.arange(time[0], time[-1], 0.1) + 0.05
    path = np.column_stack([np.interp(moments, time, axis) for axis in xy.T])
    for fix in range(60):
        inside = moments[np.hypot(*(path - xy[fix]).T) <= radius]
        stays = np.split(inside, np.flatnonzero(np.diff(inside) > 200) + 1)
        own = min(stays, key=lambda stay: np.abs(stay - time[fix]).min())
        assert found[fix] == pytest.approx(0.1 * len(own), abs=1)


def test_every_operation_takes_it_and_a_saved_model_keeps_its_radius(tmp_path):
    rows = pd.concat([walker(np.random.default_rng(k), 600, 200, track=f"t{k}") for k in range(5)])
    fit = geoengine.fit_behaviour(rows, input_crs="local", observe="residence_time", states=2)
    fixes = fit.to_geodataframe()
    assert (fixes.state != fixes.truth).mean() > 0.75  # the slow stay longest

    geoengine.states(
        rows.query("track == 't0'"), tmp_path / "s.gpkg", model=fit.save(tmp_path / "m.json"), **LOCAL
    )
    alone = geopandas.read_file(tmp_path / "s.gpkg", layer="fixes")
    np.testing.assert_allclose(alone.residence_time, fixes.residence_time[fixes.track == "t0"])

    geoengine.rasterise(rows, column="residence_time", out=tmp_path / "r.tif", input_crs="local")
    with rasterio.open(tmp_path / "r.tif") as raster:
        assert raster.units == ("s",) and np.nanmin(raster.read()) >= fixes.residence_time.min() - 1
    found = geoengine.drivers(rows, tmp_path / "d", target="residence_time", covariate="truth", **LOCAL)
    assert found.summary["drivers"]["importance"][0]["covariate"] == "truth"
