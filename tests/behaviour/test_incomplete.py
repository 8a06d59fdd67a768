"""Earlier outputs that hold only part of the tracks."""

import geopandas
import numpy as np
import pandas as pd
import pytest

import geoengine
from tests.made_up import flight, table


def fixes(path):
    return geopandas.read_file(path, layer="fixes")


QUICK_DRIVERS = {"covariate": "release_distance", "max_terms": 2, "report": False}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("herd")
    paths = [np.vstack([np.zeros((60, 2)), flight(seed, 400)]) for seed in range(3)]
    herd = pd.concat([table(xy, track=f"t{seed}") for seed, xy in enumerate(paths)])
    geoengine.prepare(herd, folder / "whole.gpkg", input_crs="local")
    geoengine.states(herd, folder / "part.gpkg", states=1, input_crs="local", report=False)
    return folder


def has_neighbours(source, tmp_path):
    result = geoengine.covariates(source, tmp_path / "covariates.gpkg")
    measured = "neighbour_distance" in result.summary["covariates"]
    assert measured != any(warning.startswith("Neighbours cannot") for warning in result.warnings)
    return measured


@pytest.mark.parametrize(("name", "expected"), [("whole", True), ("part", False)])
def test_a_further_step_does_not_hide_that_fixes_are_missing(folder, tmp_path, name, expected):
    geoengine.entropy(folder / f"{name}.gpkg", tmp_path / "again.gpkg", window=20)
    assert has_neighbours(tmp_path / "again.gpkg", tmp_path) == expected


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ("track == 't0' and 100 < time < 300", False),
        ("100 < time < 300", True),
        ("track == 't0' and 9 < time < 16", True),
    ],
    ids=["a bout of one animal", "the same time of all", "a few bad fixes"],
)
def test_neighbours_after_a_filter(folder, tmp_path, cut, expected):
    kept = fixes(folder / "whole.gpkg").query(f"not ({cut})")
    kept.to_file(tmp_path / "kept.gpkg", layer="fixes")
    assert has_neighbours(tmp_path / "kept.gpkg", tmp_path) == expected


@pytest.mark.parametrize(("name", "partial"), [("whole", False), ("part", True)])
def test_shares_of_a_part_come_with_a_warning(folder, tmp_path, name, partial):
    result = geoengine.states(
        folder / f"{name}.gpkg", tmp_path / "s.gpkg", observe="step", states=1, report=False
    )
    assert any("whole time budget" in warning for warning in result.warnings) == partial


@pytest.mark.parametrize(("target", "warned"), [("speed", True), ("entropy", False)])
def test_drivers_of_what_resting_animals_also_have(folder, tmp_path, target, warned):
    result = geoengine.drivers(folder / "part.gpkg", tmp_path, target=target, **QUICK_DRIVERS)
    assert any("that part alone" in warning for warning in result.warnings) == warned


def test_cleaning_a_part_again_keeps_the_releases(folder, tmp_path):
    geoengine.covariates(folder / "part.gpkg", tmp_path / "c.gpkg", max_speed=100)
    written = fixes(tmp_path / "c.gpkg")
    assert written.time.min() > 0
    np.testing.assert_allclose(written.time_since_release, written.time)


def test_fitted_marks_the_output_of_drivers_and_not_a_column_of_the_user(tmp_path):
    herd = pd.concat([table(flight(seed, 400), track=f"t{seed}", fitted="May") for seed in range(3)])
    geoengine.prepare(herd, tmp_path / "whole.gpkg", input_crs="local")
    assert has_neighbours(tmp_path / "whole.gpkg", tmp_path)
    geoengine.drivers(tmp_path / "whole.gpkg", tmp_path, neighbours=0, **QUICK_DRIVERS)
    assert not has_neighbours(tmp_path / "drivers.gpkg", tmp_path)
