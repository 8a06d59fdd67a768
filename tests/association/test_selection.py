"""Step selection, against plain twins, a peer's fit, and walkers whose preferences are known."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import logsumexp

import geoengine
from geoengine.association.choices import Choices, fit_choices
from geoengine.simulation.collars import WOODS_SELECTION
from geoengine.simulation.sample import GRID_CRS
from tests.walkers import CRS, SOUTH, WEST, Field, collared, walkers, wanderers


def tracks_of(random, preference, **how):
    return geoengine.read_tracks(walkers(random, preference, **how), input_crs=CRS)


def population(fit, state=None):
    table = fit.table if hasattr(fit, "table") else fit
    chosen = table["state"].isna() if state is None else table["state"] == state
    return table[table["animal"].isna() & chosen.fillna(False)].set_index("covariate")


def test_the_fit_is_the_maximum_of_the_plain_likelihood():
    random = np.random.default_rng(0)
    values = np.dstack([random.normal(500, 30, (300, 6)), random.integers(-1, 3, (300, 6))]).astype(
        np.float32
    )
    values[:, 1:][random.random((300, 5, 2)) < 0.1] = np.nan
    dense = np.dstack([values[:, :, :1] / 30, values[:, :, 1:] == np.arange(3)]).astype(float)
    missing = np.isnan(values).any(axis=2)

    def loss(coefficients):
        scores = np.where(missing, -np.inf, dense @ coefficients)
        return (logsumexp(scores, axis=1) - scores[:, 0]).sum()

    plain, fit = minimize(loss, np.zeros(4)), fit_choices(Choices(values, np.array([0, 3])), prior_sd=np.inf)
    np.testing.assert_allclose(fit.coefficients * [30, 1, 1, 1], plain.x, atol=1e-4)
    assert fit.log_likelihood == pytest.approx(-plain.fun, abs=1e-4)


def test_the_table_of_amt_gives_its_fit(real_data):
    if not (folder := real_data.parent / "reference" / "amt_step_selection").is_dir():
        pytest.skip("the values of amt are not beside the real data")
    expected = json.loads((folder / "reference.json").read_text())["deer"]
    table = pd.read_csv(folder / "deer_design.csv.gz")[list(expected["coef"])]
    fit = fit_choices(
        Choices(table.to_numpy(np.float32).reshape(-1, 16, 4), np.zeros(4, int)), prior_sd=np.inf
    )
    np.testing.assert_allclose(fit.coefficients, list(expected["coef"].values()), rtol=1e-4)
    np.testing.assert_allclose(np.sqrt(fit.covariance.diagonal()), list(expected["se"].values()), rtol=1e-3)
    assert fit.log_likelihood == pytest.approx(expected["loglik"], abs=1e-4)


def test_the_deer_selects_forest(real_data):
    deer = real_data / "deer"
    fit = geoengine.fit_selection(deer / "deer.csv.gz", deer / "sh_forest.tif", input_crs="EPSG:3035")
    assert population(fit).loc["sh_forest = 1", "estimate"] == pytest.approx(0.52, abs=0.1)
    assert any("rest on 1 animal" in warning for warning in fit.warnings)


def test_a_population_has_its_mean_and_spread():
    random = np.random.default_rng(1)
    slopes, group = random.normal(0.5, 0.4, 60), np.repeat(np.arange(60), 150)
    values = random.normal(size=(len(group), 8))
    order = np.argsort(-slopes[group, None] * values - random.gumbel(size=values.shape), axis=1)
    chosen = np.take_along_axis(values, order, axis=1).astype(np.float32)[:, :, None]
    fit = fit_choices(Choices(chosen, np.array([0])), group, mixed=True)
    (estimate,), (low,), (high,), _ = fit.estimates()
    assert (estimate, fit.spread[0]) == pytest.approx((slopes.mean(), slopes.std()), rel=0.1)
    assert (high - low) / 2 == pytest.approx(2 * slopes.std() / np.sqrt(60), rel=0.2)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Walkers that miss fixes, with a log-RSS of 1 for food and none for a decoy."""
    random, folder = np.random.default_rng(2), tmp_path_factory.mktemp("planted")
    food, decoy = Field.smooth(random, 120), Field.smooth(random, 120)
    tracks = tracks_of(random, lambda places, *_: food.at(places), animals=10, missed=0.25)
    return tracks, [food.write(folder / "food.tif"), decoy.write(folder / "decoy.tif")], food


def test_a_planted_effect_is_recovered_and_mapped_and_a_decoy_is_not(planted, tmp_path):
    tracks, layers, food = planted
    result = geoengine.selection(tracks, tmp_path, landscape=layers, states=1)
    table = pd.read_csv(tmp_path / "selection.csv")
    found = population(table)
    assert list(table)[:7] == ["covariate", "state", "animal", "estimate", "low", "high", "p"]
    assert found.loc["food", "estimate"] == pytest.approx(1, rel=0.15)
    assert found.loc["decoy", "low"] < 0 < found.loc["decoy", "high"]
    own = table.query("covariate == 'food' and animal.notna()")
    assert len(own) == 10 and ((own["low"] < 1) & (own["high"] > 1)).sum() >= 8
    (overall,) = result.summary["selection"]["parts"]
    assert overall["mapped"] == ["food"] and overall["map_skill"]["low"] > 0.55
    with rasterio.open(tmp_path / "selection.tif") as raster:
        band = raster.read(1)
        rows, columns = np.nonzero(np.isfinite(band))
        x, y = np.array(raster.xy(rows, columns))
    assert np.corrcoef(band[rows, columns], food.at(x + 1j * y))[0, 1] > 0.999
    assert "Avgar et al. 2016" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_result_has_tables_steps_a_plot_and_files(planted, tmp_path):
    fit = geoengine.fit_selection(*planted[:2], effects="curved")
    assert "food confirmed" in repr(fit) and fit.skill["shape"].tolist() == ["linear", "linear"]
    assert fit.movement["step_shape"].median() == pytest.approx(2, rel=0.15)
    assert fit.movement["step_mean_m"].median() == pytest.approx(120, rel=0.1)
    assert fit.movement["turn_concentration"].median() == pytest.approx(0.8, rel=0.15)
    steps = fit.to_geodataframe()
    assert len(steps) == fit.parts[0].steps and steps["log_rss"].mean() > 0.1
    assert fit.plot(Figure().add_subplot()).get_xlabel() == "food"
    saved = pd.read_csv(fit.save(tmp_path / "saved") / "selection.csv")
    np.testing.assert_allclose(saved["estimate"], fit.table["estimate"], rtol=1e-6)
    assert geoengine.fit_selection(*planted[:2]).table.equals(fit.table)


def test_a_best_value_needs_a_curve(tmp_path):
    random = np.random.default_rng(3)
    height = Field.smooth(random, 150)
    tracks = tracks_of(random, lambda places, *_: -((height.at(places) - 0.3) ** 2))
    curve = geoengine.fit_selection(tracks, height.write(tmp_path / "h.tif"), effects="curved").curves
    curve = curve[curve["value"].between(-0.8, 1.4)]
    truth = (curve["reference"] - 0.3) ** 2 - (curve["value"] - 0.3) ** 2
    np.testing.assert_allclose(np.log(curve["rss"]), truth, atol=0.25)


def test_each_state_has_its_own_selection(tmp_path):
    random, slow = np.random.default_rng(4), np.arange(500) // 25 % 2 == 0
    food = Field.smooth(random, 50, size=25, across=800)
    frame = walkers(
        random,
        lambda places, _, step: slow[step] * food.at(places),
        steps=500,
        mean_step=np.where(slow, 40, 400),
    )
    fit = geoengine.fit_selection(frame, food.write(tmp_path / "food.tif"), input_crs=CRS, states=2)
    assert population(fit, 1).loc["food", "estimate"] == pytest.approx(1, rel=0.2)
    assert abs(population(fit, 2).loc["food", "estimate"]) < 0.1
    assert fit.skill["mapped"].tolist()[1:] == [True, False]


def test_animals_that_slow_down_in_woods_give_the_selection_that_was_planted(sample):
    """Without errors of position, which weaken any estimate, and with animals enough for a standard error of 0.02."""
    fixes = collared(np.random.default_rng(0), landscape := sample / "landscape.gpkg", animals=60, error=0.0)
    fit = geoengine.fit_selection(fixes, f"{landscape}:woods", input_crs=GRID_CRS)
    assert population(fit).loc["woods_inside = 1", "estimate"] == pytest.approx(WOODS_SELECTION, abs=0.1)


def test_a_state_of_rest_makes_no_choices(sample):
    fit = geoengine.fit_selection(sample / "collars.csv.gz", f"{sample / 'landscape.gpkg'}:woods", states=3)
    assert (fit.jittering, [part.state for part in fit.parts]) == (("nearly stationary",), [None, 2, 3])
    assert any("not fitted within nearly stationary" in line for line in fit.lines)


@pytest.mark.parametrize("selection", [0, 0.5])
def test_a_pace_that_changes_with_habitat_is_not_selection(tmp_path, selection):
    random = np.random.default_rng(8)
    food = Field.smooth(random, 150, across=800, west=WEST - 10_000, south=SOUTH - 10_000)
    frame = wanderers(random, food, selection, animals=24, steps=300)
    fit = geoengine.fit_selection(frame, food.write(tmp_path / "food.tif"), input_crs=CRS, alternatives=10)
    assert population(fit).loc["food", "estimate"] == pytest.approx(selection, abs=0.1)


def test_classes_and_polygons(tmp_path):
    random = np.random.default_rng(5)
    cover = Field(np.digitize(Field.smooth(random, 100).cells, [-0.8, 0.8]) * 10.0 + 10, 50)
    corners = random.uniform(4000, 16_000, (400, 2)) + np.array([WEST, SOUTH])
    woods = shapely.union_all(shapely.box(*corners.T, *(corners + 300).T))

    def preference(places, *_):
        return (cover.at(places, order=0) == 30) - 0.8 * shapely.contains_xy(woods, places.real, places.imag)

    layers = {"cover": cover.write(tmp_path / "c.tif"), "woods": geopandas.GeoSeries([woods], crs=CRS)}
    names = {"cover": {10: "field", 20: "scrub", 30: "marsh"}}
    found = population(geoengine.fit_selection(tracks_of(random, preference), layers, class_names=names))
    expected = {"cover = field": 0, "cover = marsh": 1, "woods_inside = 1": -0.8}
    assert found["estimate"].to_dict() == pytest.approx(expected, abs=0.2)
    assert found.loc["cover = marsh", "per"] == "against scrub"


def test_a_layer_that_peaks_near_a_shared_den_is_not_selected_but_the_den_itself_is(tmp_path):
    random = np.random.default_rng(6)
    tracks = tracks_of(random, lambda places, *_: np.zeros(places.shape), steps=300, homing=0.4, spread=100)
    x, y = np.meshgrid(*[np.arange(400) * 50.0 - 9975] * 2)
    hill = Field(np.exp(-((x - 150) ** 2 + y**2) / 2 / 400**2), 50).write(tmp_path / "hill.tif")
    fit = geoengine.fit_selection(tracks, hill)
    assert population(fit).loc["hill", "p"] > 0.05 and not fit.skill["mapped"].any()
    den = geopandas.GeoSeries([shapely.Point(WEST + 10_000, SOUTH + 10_000)], crs=CRS)
    found = population(geoengine.fit_selection(tracks, {"den": den}))
    assert found.loc["den_distance", "estimate"] == pytest.approx(-0.4 / 120, rel=0.15)


def test_a_layer_that_changes_is_taken_at_the_time_of_each_step(tmp_path):
    random = np.random.default_rng(7)
    days = [Field.smooth(random, 120) for _ in range(9)]
    (folder := tmp_path / "prey").mkdir()
    for number, day in enumerate(days, start=1):
        day.write(folder / f"2021-05-0{number}.tif")
    tracks = tracks_of(random, lambda places, _, step: days[(step + 1) // 24].at(places), steps=200)
    fit = geoengine.fit_selection(tracks, folder, map_time="2021-05-03")
    assert population(fit).loc["prey", "estimate"] == pytest.approx(1, rel=0.15)
    with rasterio.open(fit.save(tmp_path / "out") / "selection.tif") as raster:
        assert raster.descriptions == ("log-RSS, all states (2021-05-03)",)


def test_what_cannot_be_fitted_is_named(planted, tmp_path):
    tracks, layers, _ = planted
    flat = Field(np.full((400, 400), 2.5), 50).write(tmp_path / "flat.tif")
    far = Field(np.random.default_rng(0).random((9, 9)), 50, west=300_000).write(tmp_path / "far.tif")
    for layer, message in ((flat, "a choice of flat"), (far, r"no value: far \(100%\)")):
        with pytest.raises(geoengine.AnalysisError, match=message):
            geoengine.fit_selection(tracks, layer)
    assert any(
        "Left out flat" in each for each in geoengine.fit_selection(tracks, [flat, layers[0]]).warnings
    )
    with pytest.raises(geoengine.OptionError, match=r"time_of_day.* is not known at the places"):
        geoengine.fit_selection(tracks, layers, covariate="time_of_day")
