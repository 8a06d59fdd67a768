"""A wrong value is refused before any state is fitted, and a state goes by its name."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio

import geoengine
from geoengine.options import OPERATIONS, Kind

# A wrong value for each option whose worth only the data or the files can show.
NAMING = (
    "track animal group time x y altitude species by timezone input_crs crs observe transition_covariate target "
    "covariate exclude categorical continuous elevation class_field compare focal landscape known interaction"
)
WRONG = dict.fromkeys(NAMING.split(), "nonesuch") | {
    "weather": "nonesuch.csv",
    "deployments": "nonesuch.csv",
    "class_names": "nonesuch.csv",
    "model": "nonesuch.json",
    "state_names": "a,a",
    "season": "wet=Nov-Apx",
    "map_time": "nonesuch",
}
OUT_OF_REACH = [
    {"near": 1e7},
    {"cell_size": 1e7},
    {"cell_size": 0.001},
    {"smoothing": 1e7},
    {"extent": (10, 10, 11, 11)},
    {"categorical": "elevation"},
    {"target": "p_state3", "states": 2},
    {"target": "p_state0"},
    {"target": "straight", "state_names": "a,b"},
    {"by": "site", "compare": "nonesuch"},
    {"species": "site", "focal": "nonesuch"},
]


@pytest.fixture(scope="module")
def flights(sample):
    return pd.read_csv(sample / "flights.csv.gz").query("bird < 'bird03'")


def test_every_option_that_names_something_is_tried():
    naming = (Kind.TEXT, Kind.COLUMN, Kind.FILE, Kind.LAYER, Kind.CRS)
    assert {option.name for option in OPERATIONS["analyse"].options if option.kind in naming} == WRONG.keys()


@pytest.mark.parametrize("wrong", [*({name: value} for name, value in WRONG.items()), *OUT_OF_REACH], ids=str)
def test_a_wrong_value_is_refused_before_the_fit(flights, sample, tmp_path, monkeypatch, wrong):
    monkeypatch.setattr("geoengine.operations.states.fit_model", lambda *_, **__: pytest.fail("fitted first"))
    landscape = [sample / "elevation.tif", f"{sample}/landscape.gpkg:roads"]
    with pytest.raises(geoengine.GeoengineError):
        geoengine.analyse(flights, tmp_path / "out", **{"landscape": landscape} | wrong)
    assert list(tmp_path.iterdir()) == []


def test_a_state_goes_by_its_name(flights, sample, tmp_path):
    quick = {"landscape": sample / "elevation.tif", "permutations": 19, "report": False, "max_terms": 1}
    result = geoengine.analyse(flights, tmp_path, state_names="direct,Circling", target="circling", **quick)
    assert result.summary["drivers"]["target"]["name"] == "p_state2"

    fit = geoengine.fit_behaviour(flights, states=2)
    for tracks in (fit, fit.to_geodataframe(), flights):
        options = {"states": 2} if tracks is flights else {}
        found = geoengine.find_drivers(
            tracks, landscape=quick["landscape"], target=fit.names[0], max_terms=1, **options
        )
        assert found.saved.target == "p_state1"

    bands = []
    for column in ("Circling", "p_state2"):
        geoengine.rasterise(tmp_path / "analysis.gpkg", column=column, out=tmp_path / f"{column}.tif")
        with rasterio.open(tmp_path / f"{column}.tif") as raster:
            bands.append(raster.read(1))
    np.testing.assert_array_equal(*bands)


def test_a_state_that_the_fit_does_not_find_costs_only_the_drivers(flights, sample, tmp_path):
    quick = {"landscape": sample / "elevation.tif", "permutations": 19, "report": False}
    result = geoengine.analyse(flights, tmp_path, target="p_state9", **quick)
    names = json.loads((tmp_path / "model.json").read_bytes())["names"]
    assert any(f"does not exist: the states are {', '.join(names)}" in warning for warning in result.warnings)
