"""The overlay and the drivers as functions: objects in, typed results out."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib.figure import Figure

import geoengine
from geoengine.plot.landscape import states_by_distance_figure
from geoengine.rbf import Validation


@pytest.fixture(scope="module")
def fit(sample):
    return geoengine.fit_behaviour(sample / "flights.csv.gz", states=3)


@pytest.fixture(scope="module")
def woods(sample):
    return geopandas.read_file(sample / "landscape.gpkg", layer="woods")


def test_layers_in_memory_give_the_tests_that_their_files_give(fit, woods, sample, tmp_path):
    with rasterio.open(sample / "elevation.tif") as raster:
        overlay = geoengine.associate(fit, {"woods": woods, "elevation": raster}, permutations=99)
    files = [f"{sample}/landscape.gpkg:woods", sample / "elevation.tif"]
    geoengine.overlay(fit, tmp_path / "command", landscape=files, permutations=99, report=False)
    saved = overlay.save(tmp_path / "saved") / "overlay.csv"
    assert saved.read_text() == (tmp_path / "command/overlay.csv").read_text()
    np.testing.assert_allclose(overlay.table.effect, pd.read_csv(saved).effect, rtol=1e-6)
    assert "significant: woods" in repr(overlay)
    assert overlay.to_geodataframe("woods").name.tolist() == woods.name.tolist()
    assert overlay.plot(Figure().add_subplot()).get_yticklabels()[0].get_text() == "woods"


def test_a_frame_in_any_crs_or_a_list_of_shapes_is_a_landscape(fit, woods, tmp_path):
    mixed = woods.to_crs(4326).assign(note=[1, *["a"] * (len(woods) - 1)])
    geoengine.covariates(
        fit.tracks, tmp_path / "c.gpkg", landscape=[mixed, woods.geometry], complete_layers=True
    )
    fixes = geopandas.read_file(tmp_path / "c.gpkg", layer="fixes")[::100]
    np.testing.assert_allclose(fixes.layer_2_distance, fixes.distance(woods.union_all()), atol=1)
    np.testing.assert_allclose(fixes.layer_distance, fixes.layer_2_distance, atol=3)
    with pytest.raises(geoengine.OptionError, match="not a DataFrame"):
        geoengine.associate(fit, pd.DataFrame({"x": [1]}))


def test_a_frame_can_be_a_transition_covariate(fit, woods):
    again = geoengine.fit_behaviour(fit.tracks, states=2, landscape={"woods": woods})
    assert [each.name for each in again.saved.encodings] == ["woods_distance"]


def test_found_drivers_are_applied_as_an_object_and_as_a_file(fit, woods, tmp_path):
    found = geoengine.find_drivers(fit, {"woods": woods}, target="p_state3")
    driver = found.table.covariate[0]
    assert driver.startswith("woods") and driver in repr(found) and driver in set(found.curves.covariate)
    assert found.plot(Figure().add_subplot(), driver).get_ylabel() == "p_state3"
    own = found.to_geodataframe()
    np.testing.assert_allclose(own.observed, fit.to_geodataframe().p_state3)
    for model in (found, found.save(tmp_path / "model.json")):
        geoengine.drivers(fit, tmp_path / "applied", landscape={"woods": woods}, model=model, report=False)
        np.testing.assert_allclose(
            geopandas.read_file(tmp_path / "applied/drivers.gpkg", layer="fixes").fitted, own.fitted
        )


def test_a_path_stands_for_the_name_of_its_layer(fit, sample):
    path = f"{sample}/landscape.gpkg:roads"
    assert (
        geoengine.associate(fit, path, class_field=f"{path}:name", permutations=19)
        .time_by_zone["class"]
        .any()
    )
    assert "roads" not in set(geoengine.find_drivers(fit, path, exclude=path, max_terms=1).table.layer)


@pytest.mark.parametrize("name", ["target", "covariate", "exclude", "class_field", "categorical"])
def test_analyse_refuses_an_unknown_name_before_it_fits(fit, woods, tmp_path, monkeypatch, name):
    monkeypatch.setattr("geoengine.operations.analyse.find_states", None)
    with pytest.raises(geoengine.GeoengineError, match="nonesuch"):
        geoengine.analyse(fit.tracks, tmp_path, landscape=woods, **{name: "nonesuch"})


def test_fit_drivers_drops_a_decoy_along_shared_routes(fit, sample, tmp_path):
    geoengine.covariates(fit.to_geodataframe(), tmp_path / "c.gpkg", landscape=sample / "landscape.gpkg")
    table = geopandas.read_file(tmp_path / "c.gpkg", layer="fixes")[::10]
    X = table[["woods_distance", "ponds_distance", "geometry"]]
    by_geometry = geoengine.fit_drivers(X, table.entropy, table.animal)
    plain = X.drop(columns="geometry")
    assert by_geometry == geoengine.fit_drivers(
        plain, table.entropy, table.animal, places=X.get_coordinates()
    )
    assert [driver.name for driver in by_geometry.drivers] == ["woods_distance"]
    with pytest.raises(geoengine.InputError, match="places must"):
        geoengine.fit_drivers(plain, table.entropy, places=np.zeros((3, 2)))


def test_a_patch_with_two_fixes_is_given_no_shares_in_the_report(fit, tmp_path):
    speck = geopandas.GeoSeries.from_xy(*fit.fixes.xy[5000:5001].T, crs=fit.tracks.projection.crs).buffer(15)
    result = geoengine.overlay(fit, tmp_path, landscape={"speck": speck}, permutations=19)
    found = result.summary["overlay"]
    assert 0 < found["time_by_zone"][0]["fixes"] < 10
    assert "too few fixes" in (tmp_path / "report.html").read_text(encoding="utf-8")
    labels = states_by_distance_figure(found, fit.names).axes[0].get_xticklabels()
    assert not any("inside" in label.get_text() for label in labels)


def test_the_map_leaves_out_a_layer_that_held_out_animals_do_not_confirm(fit, woods, monkeypatch):
    predictions = Validation.predictions
    # Held-out predictions that are no worse with the woods shuffled.
    monkeypatch.setattr(
        Validation,
        "predictions",
        lambda self, shuffled=(): predictions(self, [n for n in shuffled if "woods" not in n]),
    )
    found = geoengine.find_drivers(fit, {"woods": woods}, target="entropy")
    own = found.table.query("layer == 'woods'")
    assert own.in_model.any() and not own.confirmed.any()
    assert not found.saved.surface.model.terms and "woods" not in found.lines[1]
