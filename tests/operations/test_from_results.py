"""Trips, ranges and selection give the same from the results of an analysis as from its tracks."""

import sqlite3
from contextlib import closing

import geopandas
import pandas as pd
import pytest

import geoengine
from tests.foragers import colony, forager


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    """One of them makes only outings, too short to be trips, and one never leaves."""
    file = tmp_path_factory.mktemp("birds") / "birds.csv"
    brief, sitting = forager("brief", 8, reach=6000, hours=(0.5, 0.7)), forager("sitting", 9, trips=0)
    fixes = pd.concat([colony(4), brief, sitting])
    fixes.assign(pair=fixes.animal.str[-1]).to_csv(file, index=False)
    geoengine.analyse(file, file.with_name("results"), states=2, report=False)
    return file


def same(found, expected, **tolerance):
    pd.testing.assert_frame_equal(found.table, expected.table, **tolerance)
    assert not any("only part" in warning for warning in found.warnings)


@pytest.mark.parametrize("asked", [{}, {"min_duration": "10min", "return_radius": 0}, {"group": "pair"}])
def test_trips(birds, asked):
    expected = geoengine.find_trips(birds, states=1, **asked)
    assert ("brief" in set(expected.table.animal)) == ("min_duration" in asked)
    same(geoengine.find_trips(birds.with_name("results"), states=1, **asked), expected)


def test_every_form_of_results(birds, tmp_path):
    geoengine.analyse(birds, tmp_path / "parts", states=2, partition_size=2000, report=False)
    geoengine.analyse(birds, tmp_path / "parquet", states=2, fixes_format="parquet", report=False)
    geoengine.rename(tmp_path / "parquet", state_names=["searching", "commuting"])
    geoengine.states(birds, tmp_path / "states.gpkg", states=2, report=False)
    expected, layer = (
        geoengine.find_trips(birds, states=2),
        f"{birds.with_name('results')}/analysis.gpkg:fixes",
    )
    for source in (tmp_path / "parts", tmp_path / "parquet", tmp_path / "states.gpkg", layer):
        same(geoengine.find_trips(source), expected, atol=2e-3)


def test_an_export_or_an_edit_is_taken_as_it_is_with_a_warning(birds, tmp_path):
    geoengine.states(birds, edited := tmp_path / "states.gpkg", states=2, report=False)
    exported = geopandas.read_file(edited, layer="fixes").query("animal != 'bird0'")
    with closing(sqlite3.connect(edited)) as package, package:
        package.execute("DELETE FROM fixes WHERE animal = 'bird0'")
    for source in (edited, exported):
        ranges = geoengine.estimate_ranges(source)
        assert "bird0" not in set(ranges.models.animal)
        assert any("only part" in warning for warning in ranges.warnings)
    assert any("ends a fix early" in warning for warning in geoengine.find_trips(edited).warnings)


def test_ranges_and_selection_count_the_rest_that_has_no_state(sample, tmp_path):
    flights, woods = sample / "flights.csv.gz", f"{sample / 'landscape.gpkg'}:woods"
    geoengine.states(flights, results := tmp_path / "states.gpkg", states=2, report=False)
    fit = geoengine.fit_behaviour(flights, states=2)
    assert fit.tracks.resting.any()
    same(geoengine.estimate_ranges(results), geoengine.estimate_ranges(fit), rtol=1e-3)
    same(*(geoengine.fit_selection(each, woods) for each in (results, fit)), atol=1e-3)
