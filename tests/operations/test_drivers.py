import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio

import geoengine
from geoengine.plot.landscape import curves_figure, importance_figure
from tests.made_up import flight, table
from tests.made_up_drivers import drifting, herd_rule, two_species_herd


def drivers(*arguments, **options):
    return geoengine.drivers(*arguments, report=False, **options)


def in_model(result):
    return {row["layer"] for row in result.summary["drivers"]["importance"] if row["in_model"]}


def sampled(path, points):
    with rasterio.open(path) as raster:
        return np.ravel(list(raster.sample(zip(points.x, points.y, strict=True))))


@pytest.fixture(scope="module")
def layers(sample):
    return [sample / "landscape.gpkg", sample / "elevation.tif"]


@pytest.fixture(scope="module")
def analysed(tmp_path_factory, sample, layers):
    out = tmp_path_factory.mktemp("analysed")
    return out, geoengine.analyse(
        sample / "flights.csv.gz", out, landscape=layers, target="p_state1", report=False
    )


def walkers(count=6, **columns):
    return pd.concat([table(flight(seed, 300), track=f"t{seed}") for seed in range(count)]).assign(**columns)


def test_the_samples_true_drivers_are_found_and_its_decoy_is_not(analysed):
    out, result = analysed
    assert in_model(result) - {"release", "home"} - {"elevation"} == {"roads", "woods"}
    ranked = pd.read_csv(out / "importance.csv").layer.drop_duplicates().tolist()
    assert ranked.index("ponds") >= 3
    assert result.summary["drivers"]["skill"]["held_out"] == "animals"
    roads = pd.read_csv(out / "curves.csv").query("covariate == 'roads_distance' and given.isna()")
    assert roads.low.iloc[0] > roads.high[roads.value > 600].iloc[0]


def test_the_map_and_the_fitted_values_show_them(analysed, sample):
    out, _ = analysed
    roads, woods = (geopandas.read_file(sample / "landscape.gpkg", layer=name) for name in ("roads", "woods"))
    fixes = geopandas.read_file(out / "drivers.gpkg", layer="fixes").iloc[::20]
    mapped = sampled(out / "prediction.tif", fixes.geometry)
    on_road, in_wood = fixes.distance(roads.union_all()) < 100, fixes.within(woods.union_all())
    assert np.nanmean(mapped[on_road]) > np.nanmean(mapped[in_wood]) + 0.2
    np.testing.assert_allclose(fixes.fitted + fixes.residual, fixes.observed, atol=1e-9)
    np.testing.assert_allclose(geoengine.load_drivers(out / "drivers.json").predict(fixes), fixes.fitted)


def test_a_saved_model_applies_to_another_landscape(analysed, sample, layers, tmp_path):
    out, _ = analysed
    few = pd.read_csv(sample / "flights.csv.gz").iloc[:4000]
    for name in ("roads", "woods"):
        features = geopandas.read_file(sample / "landscape.gpkg", layer=name)
        features.translate(600 * (name == "roads")).to_file(tmp_path / "moved.gpkg", layer=name)
    model = out / "drivers.json"
    drivers(few, tmp_path / "same", model=model, landscape=layers)
    drivers(few, tmp_path / "moved", model=model, landscape=[tmp_path / "moved.gpkg", layers[1]])
    points = geopandas.read_file(tmp_path / "same" / "drivers.gpkg", layer="fixes").geometry[::50]
    first, same, moved = (
        sampled(each / "prediction.tif", points) for each in (out, tmp_path / "same", tmp_path / "moved")
    )
    np.testing.assert_allclose(same, first, atol=1e-6)
    assert np.nanmean(np.abs(moved - first)) > 0.03
    with pytest.raises(geoengine.InputError, match="needs roads"):
        drivers(few, tmp_path / "short", model=model, landscape=layers[1])
    with pytest.raises(geoengine.OptionError, match=r"(?s)`radius` is 900.*`target` is entropy"):
        drivers(few, tmp_path / "other", model=model, landscape=layers, radius=900, target="entropy")


def test_a_wrong_or_later_model_is_refused(analysed, tmp_path):
    out, _ = analysed
    stored = json.loads((out / "drivers.json").read_bytes())
    for change, message in (({"format_version": 2}, "later release"), ({"surface": {}}, "damaged")):
        (tmp_path / "m.json").write_text(json.dumps(stored | change))
        with pytest.raises(geoengine.InputError, match=message):
            geoengine.load_drivers(tmp_path / "m.json")
    with pytest.raises(geoengine.InputError, match="not a driver model"):
        geoengine.load_drivers(out / "model.json")


def test_the_rule_of_a_two_species_herd_is_recovered(tmp_path):
    herd = two_species_herd(np.random.default_rng(0))
    options = {"input_crs": "local", "group": "trial", "species": "species", "interval": 1, "trim": False}
    result = drivers(herd, tmp_path, target="speed_toward", **options)
    assert result.summary["drivers"]["skill"]["held_out"] == "groups"
    curves = pd.read_csv(tmp_path / "curves.csv").query("covariate == 'neighbour_distance' and 2 < value < 8")
    for same in (0, 1):
        curve = curves[curves.given == f"neighbour_same_species = {same}"]
        assert len(curve) > 10
        np.testing.assert_allclose(curve.response, herd_rule(curve.value, same), atol=0.1)


def test_animals_that_ignore_each_other_show_no_repulsion(tmp_path):
    rng = np.random.default_rng(0)
    walks = [table(rng.normal(size=(60, 2)).cumsum(axis=0), track=f"t{k}", trial=k // 8) for k in range(160)]
    result = drivers(
        pd.concat(walks), tmp_path, target="approach", input_crs="local", group="trial", interval=1
    )
    assert "Nothing predicts" in str(result)


def test_it_says_so_when_nothing_predicts_the_target(tmp_path):
    rng = np.random.default_rng(0)
    rows = walkers(mood=drifting(rng, 1800, 0.95), wind=drifting(rng, 1800, 0.95))
    result = drivers(rows, tmp_path, target="mood", covariate="wind", input_crs="local")
    assert "Nothing predicts mood" in str(result)
    with rasterio.open(tmp_path / "prediction.tif") as raster:
        assert np.ptp(raster.read(1)) < 1e-6


def test_own_columns_twins_odd_names_and_a_single_animal(tmp_path):
    rng = np.random.default_rng(0)
    wind = rng.normal(size=300)
    columns = {
        "=1+1": wind,
        "$twin^$": wind + rng.normal(0, 0.2, 300),
        "sky": rng.choice(["=sun", "rain"], 300),
    }
    rows = walkers(1, **columns, mood=2 * wind + (columns["sky"] == "rain") + rng.normal(0, 0.2, 300))
    result = drivers(rows, tmp_path, target="mood", covariate=list(columns), exclude="*", input_crs="local")
    assert "tell apart: =1+1 and $twin^$" in str(result)
    assert "blocks of time" in str(result)
    assert pd.read_csv(tmp_path / "importance.csv").covariate.tolist() == ["'=1+1", "sky", "$twin^$"]
    sky = pd.read_csv(tmp_path / "curves.csv").dropna(subset="level").set_index("level").response
    assert sky["rain"] - sky["'=sun"] == pytest.approx(1, abs=0.1)
    found = json.loads((tmp_path / "drivers.json").read_bytes())
    for figure in (importance_figure(found), curves_figure(found, found["curves"])):
        figure.savefig(tmp_path / "figure.png")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sped"}, "no column 'sped'"),
        ({"target": "still"}, "never changes"),
        ({"target": "speed", "covariate": "wnd"}, "`covariate` wnd is unknown"),
        ({"target": "speed", "exclude": "roads"}, "matches no covariate"),
        ({"target": "speed", "exclude": "*"}, "No covariate is left"),
        ({"target": "speed", "focal": "deer"}, "needs `species`"),
        ({"target": "approach_dog"}, "`species` column that holds 'dog'"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, options, message):
    with pytest.raises(geoengine.GeoengineError, match=message):
        drivers(walkers(2, still=1.0), tmp_path / "out", input_crs="local", **options)
    assert not list(tmp_path.iterdir())


def test_real_sheep_keep_their_distance(real_data, tmp_path):
    options = {"input_crs": "local", "group": "trial", "species": "role", "focal": "sheep"}
    drivers(real_data / "sheep" / "sheep_drives.csv.gz", tmp_path, target="approach_sheep", **options)
    curve = pd.read_csv(tmp_path / "curves.csv").query("covariate == 'neighbour_sheep_distance'")
    assert (
        curve[curve.value.between(0.2, 0.35)].high.max()
        < 0
        < curve[curve.value.between(0.75, 1.25)].low.min()
    )


def test_a_resident_animal_has_no_release_and_shared_noise_is_no_driver(tmp_path):
    fixes = walkers()
    rng = np.random.default_rng(0)
    fixes["mood"] = np.sin(fixes.time / 25) + rng.normal(
        0, 0.3, len(fixes)
    )  # shared by all, for no given reason
    fixes["wind"] = np.sin(fixes.time / 31 + 1) + np.sin(fixes.time / 19)
    result = drivers(fixes, tmp_path, target="mood", covariate="wind", trim=False, input_crs="local")
    table = pd.read_csv(tmp_path / "importance.csv")
    assert table.covariate[~table.covariate.str.startswith("neighbour")].tolist() == ["wind"]
    assert not table.in_model[table.covariate == "wind"].item()
    assert "wind (" not in str(result)


def test_a_results_folder_stands_for_its_fixes_and_the_hour_is_solar(sample, tmp_path):
    woods, results = f"{sample / 'landscape.gpkg'}:woods", tmp_path / "results"
    geoengine.analyse(sample / "collars.csv.gz", results, landscape=woods, permutations=99, report=False)

    def clocks(**options):
        found = drivers(results, tmp_path / "drivers", landscape=woods, **options).summary["drivers"]
        return {row["covariate"] for row in found["importance"]} & {"solar_time", "time_of_day"}

    assert clocks() == {"solar_time"}
    assert clocks(covariate="time_of_day") == {"time_of_day"}
    assert clocks(exclude="time_of_day") == set()
