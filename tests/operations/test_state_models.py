"""State models as users reach them: observing, covariates, saved models and simulation."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio

import geoengine
from geoengine import AnalysisError, InputError, OptionError, OutputError
from geoengine.measures.movement import walk
from tests.hmm.known import walking_model
from tests.made_up import flight, table

WALKING = {"input_crs": "local", "observe": "step,turn", "report": False}
FLYING = {"input_crs": "local", "report": False}


def walkers(count=8, length=400, first_seed=0):
    """Hourly tracks that travel more where `wet` is high. `depth` follows the state, and `noise` nothing."""
    tables = []
    for seed in range(first_seed, first_seed + count):
        rng = np.random.default_rng(seed)
        wet = rng.choice([-1.0, 1.0], length)
        values, hidden = walking_model([1.0], zero_mass=[0.1, 0]).simulate(length, wet, seed=rng)
        columns = {
            "wet": wet,
            "noise": rng.normal(size=length),
            "truth": hidden + 1,
            "soil": np.where(wet > 0, "peat", "chalk"),
        }
        columns["depth"] = rng.exponential(1 + 9 * hidden) * (rng.random(length) > 0.2)
        tables.append(table(walk(*values.T), 3600 * np.arange(length), f"deer{seed}", **columns))
    return pd.concat(tables, ignore_index=True)


def flights(count=6, behaviours=3):
    return pd.concat([table(flight(seed, 900, behaviours), track=f"bird{seed}") for seed in range(count)])


def estimates(result, parameter, variable=None):
    rows = result.summary["parameters"]
    return [row["estimate"] for row in rows if (row["parameter"], row["variable"]) == (parameter, variable)]


def fixes_of(path):
    return geopandas.read_file(path, layer="fixes")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    options = {"state_names": "resting,=travelling", "transition_covariate": "soil,noise"}
    return folder, geoengine.analyse(walkers(), folder, **WALKING, **options)


def test_a_steps_state_belongs_to_the_fix_that_it_leaves(fitted):
    fixes = fixes_of(fitted[0] / "analysis.gpkg")
    assert len(fixes) >= 3195
    assert (
        np.mean(fixes["state"] == fixes["truth"]) > 0.92 > np.mean(fixes["state"] == fixes["truth"].shift())
    )
    assert fixes["step"].iloc[0] == pytest.approx(fixes.geometry.iloc[0].distance(fixes.geometry.iloc[1]))
    assert fixes["residual_step"].std() == pytest.approx(1, abs=0.05)
    assert "entropy" not in fixes and not (fitted[0] / "entropy.tif").exists()


def test_names_reach_layers_bands_and_tables_as_text(fitted):
    folder, names = fitted[0], ("resting", "=travelling")
    fixes = fixes_of(folder / "analysis.gpkg")
    assert (fixes["state_name"] == np.array(names)[fixes["state"] - 1]).all()
    with rasterio.open(folder / "states.tif") as raster:
        assert raster.descriptions == names
    budgets = pd.read_csv(folder / "time_budgets.csv")
    assert set(budgets["state_name"]) == {"resting", "'=travelling"}
    np.testing.assert_allclose(budgets.groupby("animal")["seconds"].sum(), 400 * 3600, rtol=0.01)
    assert budgets["share"][1] == pytest.approx(np.mean(fixes["truth"][:400] == 2), abs=0.04)


def test_only_the_real_covariate_is_flagged_and_its_curve_is_right(fitted):
    folder, result = fitted
    soil, noise = result.summary["long_run_curves"]
    assert soil["p_value"] < 0.001 and noise["p_value"] > 0.05
    assert soil["values"] == ["chalk", "peat"]
    np.testing.assert_allclose(
        np.transpose(soil["estimate"]), walking_model([1.0]).long_run_shares([-1, 1]), atol=0.05
    )
    np.testing.assert_allclose(estimates(result, "slope_per_unit", "soil = peat"), [2, -2], atol=0.5)
    table = pd.read_csv(folder / "parameters.csv")
    assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()
    assert "between animals" in result.summary["intervals"]


def test_a_saved_model_brings_all_its_settings(fitted, tmp_path):
    folder = fitted[0]
    geoengine.states(walkers(2), tmp_path / "same.gpkg", model=folder / "model.json", **FLYING)
    strange = walkers(1).assign(soil=lambda own: own["soil"].mask(own.index < 40, "basalt"))
    result = geoengine.states(strange, tmp_path / "other.gpkg", model=folder / "model.json", **FLYING)
    again, before = fixes_of(tmp_path / "same.gpkg"), fixes_of(folder / "analysis.gpkg")
    np.testing.assert_allclose(again["p_state2"], before["p_state2"][: len(again)], atol=1e-6)
    assert "'soil' has no usable value at 10%" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": "2h"}, "`interval` is 7200"),
        ({"states": 3}, "`states` is 3"),
        ({"observe": "entropy"}, "the model observes step:gamma,turn:von-mises"),
        ({"observe": "step:log-normal,turn"}, "the model observes"),
        ({"per_track": True}, "`per_track` cannot go with"),
        ({"state_names": "a,b,c"}, "3 name"),
    ],
)
def test_options_that_contradict_a_saved_model_are_refused(fitted, tmp_path, options, message):
    with pytest.raises(OptionError, match=message):
        geoengine.states(walkers(1), tmp_path / "a.gpkg", model=fitted[0] / "model.json", **FLYING, **options)


@pytest.mark.parametrize(
    "change", ["not json", "[]", {"window": 1}, {"interval": None}, {"names": ["one"]}, {"observed": 3}]
)
def test_a_damaged_model_is_named(fitted, tmp_path, change):
    document = json.loads((fitted[0] / "model.json").read_text())
    (tmp_path / "bad.json").write_text(change if isinstance(change, str) else json.dumps(document | change))
    with pytest.raises(InputError, match=r"bad\.json is not a usable state model"):
        geoengine.states(walkers(1), tmp_path / "a.gpkg", model=tmp_path / "bad.json", **FLYING)


def test_tracks_simulated_from_a_model_give_it_back(tmp_path):
    options = WALKING | {"observe": "speed,turn:wrapped-cauchy,depth"}
    first = geoengine.states(walkers(), tmp_path / "a.gpkg", states=2, **options)
    assert [each["family"] for each in first.summary["observed"]] == ["gamma", "wrapped-cauchy", "gamma"]
    geoengine.simulate(tmp_path / "drawn.csv", model=tmp_path / "a.model.json", count=10, length=800)
    second = geoengine.states(tmp_path / "drawn.csv", tmp_path / "b.gpkg", **options | {"input_crs": None})
    assert second.summary["n_states"] == 2
    for variable in ("speed", "depth"):
        np.testing.assert_allclose(
            estimates(second, "mean", variable), estimates(first, "mean", variable), rtol=0.07
        )
    np.testing.assert_allclose(estimates(second, "dwell_time"), estimates(first, "dwell_time"), rtol=0.15)


def test_missed_fixes_lengthen_a_step_and_long_gaps_split(tmp_path):
    tracks = walkers(1).drop([50, 51, *range(200, 230)])
    geoengine.states(tracks, tmp_path / "a.gpkg", states=2, **WALKING)
    fixes = fixes_of(tmp_path / "a.gpkg")
    assert len(fixes) == 368 and fixes["segment"].nunique() == 2
    assert (fixes["time"][fixes["step"].isna()] / 3600).tolist() == [199, 399]


def test_rest_is_a_state_when_steps_are_observed(tmp_path):
    rng = np.random.default_rng(0)
    moving = np.arange(1800) // 300 % 2 == 1
    xy = walk(np.where(moving, rng.gamma(50, 0.3, 1800), 0), rng.normal(0, 0.1, 1800))
    geoengine.states(table(xy), tmp_path / "a.gpkg", states=2, **WALKING)
    assert np.mean((fixes_of(tmp_path / "a.gpkg")["state"] == 2) == moving) > 0.995


def test_a_raster_covariate_is_mapped_where_it_lies(tmp_path):
    def wet(x):
        return np.where(x // 1000 % 2 == 0, 1.0, -1.0)

    rng, truth, tables = np.random.default_rng(0), walking_model([1.2]), []
    for track in range(6):
        drawn = [family.draw(np.repeat([0, 1], 500), rng).reshape(2, 500) for family in truth.hmm.families]
        place, heading, state, xy = 500_000 + 200_000j, 0, 0, []
        for fix in range(500):
            xy.append((place.real, place.imag))
            state = int(
                rng.random() < truth.hmm.transitions.matrices(wet(np.array([[place.real]])))[0, state, 1]
            )
            heading += drawn[1][state, fix]
            place += drawn[0][state, fix] * np.exp(1j * heading)
        tables.append(table(np.array(xy), 3600 * np.arange(500), f"deer{track}"))
    profile = {
        "crs": "EPSG:27700",
        "transform": rasterio.Affine(1000, 0, 470_000, 0, -1000, 230_000),
        "dtype": "uint8",
    }
    with rasterio.open(tmp_path / "marsh.tif", "w", width=60, height=60, count=1, **profile) as raster:
        raster.write(np.tile([2, 1], (1, 60, 30)).astype("uint8"))

    options = WALKING | {"input_crs": "EPSG:27700", "states": 2}
    geoengine.states(pd.concat(tables), tmp_path / "a.gpkg", landscape=tmp_path / "marsh.tif", **options)
    with rasterio.open(tmp_path / "a.long_run_states.tif") as raster:
        mapped = np.array(list(raster.sample([(500_500, 200_000), (499_500, 200_000)])))
    np.testing.assert_allclose(mapped, truth.long_run_shares([1, -1]), atol=0.08)

    geoengine.states(pd.concat(tables), tmp_path / "a.gpkg", **options)
    assert not list(tmp_path.glob("a.long_run_states.*"))


def test_the_time_of_day_gives_the_share_of_each_hour(tmp_path):
    hours = np.arange(3000) * 3
    values, hidden = walking_model([1.5]).simulate(3000, np.cos(2 * np.pi * hours / 24))
    tracks = table(walk(*values.T)).assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"))
    result = geoengine.states(
        tracks, tmp_path / "a.gpkg", states=2, transition_covariate="time_of_day", **WALKING
    )
    (curve,) = result.summary["long_run_curves"]
    assert curve["values"] == list(range(0, 24, 3))
    np.testing.assert_allclose(curve["estimate"][1], hidden.reshape(-1, 8).mean(axis=0), atol=0.05)
    assert "blocks of time" in result.summary["intervals"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"observe": "entropy"}, AnalysisError, "told by steps and turns"),
        ({"observe": "step,speed"}, OptionError, "each thing once"),
        ({"observe": "turn:gamma"}, OptionError, "von-mises, wrapped-cauchy"),
        ({"observe": "height"}, InputError, "no column 'height'"),
        ({"observe": "soil"}, InputError, "does not hold numbers"),
        ({"observe": "noise:gamma"}, InputError, "noise:gaussian"),
        ({"observe": "step,flat"}, AnalysisError, "flat holds one constant value"),
        ({"transition_covariate": "rain"}, InputError, "'rain' is not a column.*wet"),
        ({"transition_covariate": "flat"}, AnalysisError, "'flat' holds one constant"),
        ({"transition_covariate": "wet,twin"}, AnalysisError, "twin.*follows from"),
        ({"transition_covariate": "wet", "per_track": True}, OptionError, "per_track"),
        ({"state_names": "a,a"}, OptionError, "different names"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, options, error, message):
    tracks = walkers(1, 100).assign(flat=1.0, twin=lambda own: 2 * own["wet"] + 1)
    with pytest.raises(error, match=message):
        geoengine.states(tracks, tmp_path / "a.gpkg", **WALKING | options)
    assert not list(tmp_path.iterdir())


def test_someone_elses_table_is_not_replaced(tmp_path):
    (tmp_path / "a.parameters.csv").write_text("mine")
    with pytest.raises(OutputError, match="in the way"):
        geoengine.states(walkers(1), tmp_path / "a.gpkg", states=2, **WALKING)


@pytest.mark.parametrize(
    "options",
    [{}, {"per_track": True}, {"observe": "entropy,step"}, {"transition_covariate": "time_since_release"}],
)
def test_states_reach_the_ends_of_a_track_where_entropy_does_not(tmp_path, options):
    result = geoengine.analyse(flights(), tmp_path, states=3, **FLYING, **options)
    fixes = fixes_of(tmp_path / "analysis.gpkg")
    assert (fixes.state.count(), fixes.entropy.count()) == (6 * 900, 6 * 871)
    np.testing.assert_allclose([row["mean"] for row in result.summary["states"]], [0.27, 0.9, 1.75], atol=0.2)
    straightness = [row["median_straightness"] for row in result.summary["states"]]
    assert straightness == sorted(straightness, reverse=True)
    assert ("track_models" in json.loads((tmp_path / "model.json").read_text())) == ("per_track" in options)


def test_states_that_only_follow_speed_are_called_out(tmp_path):
    rng = np.random.default_rng(0)
    xy = walk(np.where(np.arange(4000) // 400 % 2, 20, 3.0), np.zeros(4000)) + rng.normal(size=(4000, 2))
    result = geoengine.states(
        table(xy), tmp_path / "a.gpkg", observe="entropy", interval=1, states=2, **FLYING
    )
    assert any("follow speed" in warning and "Position noise" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("covariates", "log_likelihood", "slopes"),
    [((), -1892.974, []), (("dist_water",), -1884.747, [-0.366, 1.059])],
)
def test_the_elk_match_movehmm(real_data, tmp_path, covariates, log_likelihood, slopes):
    options = {"interval": "1d", "states": 2, "transition_covariate": covariates}
    result = geoengine.states(real_data / "elk" / "elk.csv", tmp_path / "a.gpkg", **WALKING, **options)
    fixes = fixes_of(tmp_path / "a.gpkg")
    in_kilometres = result.summary["log_likelihood"] + np.sum(fixes["step"] > 0) * np.log(1000)
    assert in_kilometres == pytest.approx(log_likelihood, abs=0.01)
    np.testing.assert_allclose(estimates(result, "slope_per_sd", "dist_water"), slopes, atol=0.01)
    if not covariates:
        np.testing.assert_allclose(estimates(result, "mean", "step"), [374, 3247], rtol=0.002)
        assert np.bincount(fixes["state"]).tolist() == [0, 520, 215]


def test_the_deer_runs_from_file_to_maps_with_its_forest(real_data, tmp_path):
    folder = real_data / "deer"
    options = WALKING | {
        "input_crs": "EPSG:3035",
        "states": 2,
        "transition_covariate": str(folder / "sh_forest.tif"),
    }
    geoengine.analyse(folder / "deer.csv.gz", tmp_path, **options)
    with rasterio.open(tmp_path / "long_run_states.tif") as raster:
        bands = raster.read(masked=True)
    np.testing.assert_allclose(bands.sum(axis=0).compressed(), 1, atol=1e-6)
    assert len(np.unique(bands[0].compressed())) == 2


def test_an_option_given_at_its_default_is_not_taken_as_left_out(tmp_path):
    geoengine.states(flights(2), tmp_path / "a.gpkg", window=90, states=2, **FLYING)
    saved = {"model": tmp_path / "a.model.json", **FLYING}
    with pytest.raises(OptionError, match="`window` is 30, but the model was fitted with 90"):
        geoengine.states(flights(1), tmp_path / "b.gpkg", window=30, **saved)
    result = geoengine.states(flights(1), tmp_path / "b.gpkg", window=90, states="auto", **saved)
    assert result.summary["n_states"] == 2


def test_options_that_nothing_uses_are_named(tmp_path):
    options = {"observe": "step,turn", "states": 1, "use_altitude": True, "weather": "w.csv"}
    first, second = geoengine.states(walkers(1), tmp_path / "a.gpkg", **options, **FLYING).warnings[:2]
    assert first.startswith("`use_altitude` had no effect")
    assert second.startswith("`weather` had no effect")


def test_the_drivers_of_a_state_of_coarse_tracks_are_found_in_one_run(tmp_path):
    options = {"observe": "step,turn", "states": 2, "target": "p_state2", "covariate": "wet,noise"}
    result = geoengine.drivers(walkers(5, 300), tmp_path, neighbours=0, **options, **FLYING)
    assert result.summary["drivers"]["importance"][0]["covariate"] == "wet"
