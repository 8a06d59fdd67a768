import geopandas
import numpy as np
import pandas as pd
import pytest

import geoengine
from tests.made_up import flight, table


def fixes(path):
    return geopandas.read_file(path, layer="fixes")


def line(start, velocity, time):
    return np.add(start, np.outer(time, velocity))


def test_neighbours_are_matched_in_time_within_their_group(tmp_path):
    time = np.arange(60.0)
    rows = pd.concat(
        [
            table(line((0, 0), (2, 0), time), time, "ewe", trial=1, role="sheep"),
            table(line((500, 0), (-1, 0), time + 0.5), time + 0.5, "dog", trial=1, role="dog"),
            table(line((0, 1), (2, 0), time), time, "stranger", trial=2, role="sheep"),
        ]
    )
    options = {"input_crs": "local", "group": "trial", "species": "role", "neighbour_radius": 400}
    geoengine.covariates(rows, tmp_path / "c.gpkg", **options)
    written = fixes(tmp_path / "c.gpkg")
    ewe = written[written.track == "ewe"].iloc[[0, 10, 50]]
    expected = {
        "neighbour_distance": [np.nan, 470, 350],
        "neighbour_dog_bearing": [np.nan, 90, 90],
        "neighbour_speed_toward": [np.nan, 2, 2],
        "neighbour_approach": [np.nan, 3, 3],
        "neighbour_sheep_distance": [np.nan] * 3,
        "neighbour_density": [np.nan, 0, 1e4 / (np.pi * 400**2)],
        "release_distance": [0, 20, 100],
        "release_bearing": [np.nan, 90, 90],
        "time_since_release": [0, 10, 50],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(ewe[name].astype(float), values, err_msg=name)
    assert written[written.track == "stranger"].neighbour_distance.isna().all()
    assert set(ewe.role) == {"sheep"}


def test_the_sample_agrees_with_geopandas_and_feeds_drivers(tmp_path, sample):
    flights = pd.read_csv(sample / "flights.csv.gz").iloc[:6000]
    geoengine.covariates(flights, tmp_path / "c.gpkg", landscape=sample / "landscape.gpkg")
    written = fixes(tmp_path / "c.gpkg")
    for name in ("roads", "woods"):
        features = geopandas.read_file(sample / "landscape.gpkg", layer=name).union_all()
        np.testing.assert_allclose(written[f"{name}_distance"], written.distance(features), atol=1e-6)
    np.testing.assert_allclose(written.time_of_day // 1, written.time.dt.hour)
    result = geoengine.drivers(tmp_path / "c.gpkg", tmp_path / "d", target="turning", report=False)
    offered = {row["covariate"] for row in result.summary["drivers"]["importance"]}
    assert {"roads_distance", "woods_cover"} <= offered
    assert not {"roads_angle", "true_state"} & offered


def test_neighbours_that_were_asked_for_must_exist(tmp_path):
    time = np.arange(60.0)
    rows = pd.concat([table(line((0, 0), (2, 0), time), time + 100 * k, f"t{k}") for k in range(2)])
    with pytest.raises(geoengine.InputError, match="No two animals"):
        geoengine.covariates(rows, tmp_path / "c.gpkg", input_crs="local", neighbours=1)
    assert not list(tmp_path.iterdir())


def test_neighbours_are_not_measured_among_fixes_that_leave_out_the_resting_animals(tmp_path):
    herd = pd.concat([table(flight(seed, 200), track=f"t{seed}") for seed in range(3)])
    geoengine.states(herd, tmp_path / "s.gpkg", states=1, input_crs="local", report=False)
    result = geoengine.covariates(tmp_path / "s.gpkg", tmp_path / "c.gpkg")
    assert "neighbour_distance" not in result.summary["covariates"]
    assert any(warning.startswith("Neighbours cannot be measured") for warning in result.warnings)
    with pytest.raises(geoengine.InputError, match="Give the original tracks"):
        geoengine.covariates(tmp_path / "s.gpkg", tmp_path / "c.gpkg", neighbours=1)
