import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

from geoengine import AnalysisError, Cancelled, InputError, fit_drivers, fit_series
from geoengine.covariate import Covariate
from geoengine.rbf import DriverModel
from geoengine.rbf.surrogates import beats_surrogates
from tests.made_up_drivers import NOISES, bump, drifting


def names(model):
    return {driver.name for driver in model.drivers}


def boosted(X, y, unseen):
    with threadpool_limits(1):
        return HistGradientBoostingRegressor(random_state=0).fit(X, y).predict(unseen)


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (3000, 6))
    truth = 2 * bump(X[:, :2], (1, -1), 0.6) - 1.5 * bump(X[:, :2], (-1.5, 1), 0.4) + 0.3 * X[:, 2]
    y = truth + rng.normal(0, 0.3, len(X))
    return X, y, truth, fit_drivers(X, y)


@pytest.mark.parametrize("noise", NOISES)
def test_noise_has_no_drivers(noise):
    models = [fit_drivers(*NOISES[noise](np.random.default_rng(seed), 1500)) for seed in range(10)]
    assert sum(bool(model.terms) for model in models) <= 1


def test_planted_bumps_are_found_where_they_are(planted):
    X, _, truth, model = planted
    assert (model.n_linear, names(model)) == (1, {"x0", "x1", "x2"})
    assert np.sort(model.weights)[[0, -1]] == pytest.approx([-1.5, 2], abs=0.1)
    assert model.n_basis in (2, 3)  # once its covariates are in, a slight extra term comes cheap
    assert r2_score(truth, model.predict(X)) > 0.995
    highest = model.terms[int(np.argmax(model.weights))]
    for index, centre, radius in zip(highest.inputs, highest.centres, highest.radii, strict=True):
        scale = model.encodings[index]
        assert scale.mean + scale.sd * centre == pytest.approx((1, -1)[index], abs=0.05)
        assert scale.sd * radius == pytest.approx(0.6, abs=0.05)


def test_an_effect_is_found_through_autocorrelated_noise():
    rng = np.random.default_rng(1)
    X = drifting(rng, 4000, 0.97, 5)
    truth = 1.5 * bump(X[:, :2], (0.5, 0), 0.7)
    model = fit_drivers(X, truth + 0.4 * drifting(rng, 4000, 0.9))
    assert names(model) == {"x0", "x1"}
    assert r2_score(truth, model.predict(X)) > 0.9


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_curve_is_found_when_the_rows_are_sorted_along_it(noise):
    x = np.linspace(0, 10, 500)
    model = fit_drivers(x, np.sin(x) + np.random.default_rng(0).normal(0, noise, 500))
    assert r2_score(np.sin(x), model.predict(x)) > 0.99


def test_what_one_animal_alone_does_is_not_a_driver():
    rng = np.random.default_rng(0)
    X, animal = rng.uniform(-3, 3, (2000, 2)), np.arange(2000) // 200
    y = rng.normal(0, 0.3, 2000)
    effect = 3 * bump(X, 0, 0.7)
    assert fit_drivers(X, y + effect * (animal == 3), animal).terms == ()
    assert fit_drivers(X, y + effect * (animal < 5), animal).n_basis == 1


def test_units_change_nothing(planted):
    X, y, _, model = planted
    scales = np.logspace(-6, 6, 6)
    other = fit_drivers((X + 273.15) * scales, 1e-7 * (y + 32))
    assert other.terms == model.terms
    np.testing.assert_allclose(other.predict((X + 273.15) * scales) * 1e7 - 32, model.predict(X), atol=1e-9)


def test_animals_may_be_interleaved():
    rng = np.random.default_rng(0)
    X, animal = drifting(rng, 1200, 0.9, 2), np.arange(1200) // 200
    y = np.sin(2 * X[:, 0]) + 0.3 * drifting(rng, 1200, 0.8)
    mixed = np.arange(1200).reshape(6, 200).T.ravel()
    assert fit_drivers(X[mixed], y[mixed], animal[mixed]) == fit_drivers(X, y, animal)


def test_categories_and_their_interactions():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"cover": rng.choice(["wood", "field", "town"], 2000), "x": rng.normal(size=2000)})
    table["decoy"] = rng.choice([10, 20, 30], 2000)
    truth = (table.cover == "town") + 2 * (table.cover == "wood") * np.exp(-(table.x**2))
    model = fit_drivers(table, truth + rng.normal(0, 0.3, 2000), categorical=["decoy"])
    assert names(model) == {"cover", "x"}
    assert r2_score(truth, model.predict(table[["x", "cover"]])) > 0.99
    predicted = model.predict({"cover": ["town", "marsh", None], "x": [0, 0, 0]})
    np.testing.assert_allclose(predicted, [1, np.nan, np.nan], atol=0.1)


def test_a_cycle_joins_up():
    rng = np.random.default_rng(0)
    hour = rng.uniform(0, 24, 1500)
    y = np.exp(4 * (np.cos(hour * np.pi / 12) - 1)) + rng.normal(0, 0.1, 1500)
    model = fit_drivers([Covariate("hour", hour, period=24)], y)
    np.testing.assert_allclose(model.predict({"hour": [0.01, 23.99, 12]}), [1, 1, 0], atol=0.05)


def test_missing_values_cost_only_the_rows_that_they_must(planted):
    X, y, truth, _ = planted
    X, y = X.copy(), y.copy()
    X[:100, 0], y[100:200], X[1000:2000, 4], X[:, 5] = np.nan, np.inf, np.nan, np.nan
    model = fit_drivers(X, y)
    assert model.rows == 2800
    assert np.isnan(model.predict(X)).nonzero()[0].tolist() == list(range(100))
    assert r2_score(truth[100:], model.predict(X[100:])) > 0.99


def test_a_covariate_with_few_gaps_outlasts_one_with_many(planted):
    X, y = planted[0].copy(), planted[1]
    X[1000:2000, 4], X[:120, 5] = np.nan, np.nan
    model = fit_drivers(X, y)
    assert (model.rows, [encoding.width for encoding in model.encodings[4:6]]) == (2880, [0, 1])


def test_constants_give_a_constant():
    rng = np.random.default_rng(0)
    assert fit_drivers(rng.normal(size=(50, 2)), np.full(50, 0.1)).predict([[9, 9]]) == pytest.approx(0.1)
    assert fit_drivers(np.ones((50, 2)), np.arange(50)).predict([[9, 9]]) == pytest.approx(24.5)


def test_rows_beyond_those_searched_still_set_the_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120_000, 2))
    y = 0.1 * X[:, 0] + rng.normal(size=len(X))
    model = fit_drivers(X, y)
    slope = np.diff(model.predict([[0, 0], [1, 0]]))[0]
    assert slope == pytest.approx(np.polyfit(X[:, 0], y, 1)[0], rel=0.01)


def test_it_beats_boosting_on_friedmans_function():
    (X, y), (unseen, truth) = (make_friedman1(5000, noise=1, random_state=seed) for seed in (0, 1))
    model = fit_drivers(X, y)
    assert r2_score(truth, model.predict(unseen)) > r2_score(truth, boosted(X, y, unseen))
    assert names(model) == {"x0", "x1", "x2", "x3", "x4"}


def test_it_matches_boosting_on_held_out_pigeons(real_data):
    table = pd.read_csv(real_data / "pigeons" / "driver_table.csv.gz")
    X, y, bird = table.iloc[:, 2:].to_numpy(), table.entropy.to_numpy(), table.bird.to_numpy()
    ours, theirs = np.empty(len(y)), np.empty(len(y))
    for seen, unseen in GroupKFold(5).split(X, y, bird):
        ours[unseen] = fit_drivers(X[seen], y[seen], bird[seen]).predict(X[unseen])
        theirs[unseen] = boosted(X[seen], y[seen], X[unseen])
    assert r2_score(y, ours) >= r2_score(y, theirs) - 0.005


def test_a_model_survives_json_and_damage_is_noticed(planted):
    model = planted[-1]
    stored = json.loads(json.dumps(model.to_json()))
    assert DriverModel.from_json(stored) == model
    stored["covariates"] = stored["covariates"][:1]
    with pytest.raises(InputError, match="damaged"):
        DriverModel.from_json(stored)


def test_mistakes_are_named(planted):
    X, y, _, model = planted
    with pytest.raises(InputError, match="one value for each of the 3000 rows"):
        fit_drivers(X, y[1:])
    with pytest.raises(AnalysisError, match="Only 5 rows"):
        fit_drivers(X[:5], y[:5])
    with pytest.raises(InputError, match="2 columns, but the model was given 6"):
        model.predict(X[:, :2])
    with pytest.raises(InputError, match="limit is 500"):
        fit_drivers(np.tile(X[:30], 90), y[:30])


def test_it_can_be_cancelled(planted):
    def cancel(stage, done):
        raise Cancelled

    with pytest.raises(Cancelled):
        fit_drivers(*planted[:2], progress=cancel)


def henon(length):
    x = [0.1, 0.1]
    for _ in range(length + 100):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-length:])


def ikeda(length):
    z = [0.1 + 0.1j]
    for _ in range(length + 100):
        z.append(1 + 0.7 * z[-1] * np.exp(0.4j - 6j / (1 + abs(z[-1]) ** 2)))
    return np.real(z[-length:])


@pytest.mark.parametrize(("system", "dimension", "noise"), [(henon, 2, 0.01), (ikeda, 4, 0)])
def test_a_free_run_stays_on_the_attractor_and_fills_it(system, dimension, noise):
    truth = system(20_000)
    seen = truth[:2000] + np.random.default_rng(0).normal(0, noise, 2000)
    run = fit_series(seen, dimension).run(seen, 2000)
    attractor, orbit = (np.column_stack([x[1:], x[:-1]]) for x in (truth, run))
    assert KDTree(attractor).query(orbit)[0].max() < 0.05
    assert np.quantile(KDTree(orbit).query(attractor)[0], 0.95) < 0.05


def test_no_prediction_looks_across_a_gap():
    series = henon(400)
    series[200] = np.nan
    predicted = fit_series(series, max_terms=10).predict(series)
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [0, 1, 201, 202]
    assert np.nanmax(np.abs(predicted - series)) < 0.1


def test_a_short_series_is_refused():
    with pytest.raises(InputError, match="too short"):
        fit_series(henon(30), dimension=3, lag=10)


@pytest.mark.parametrize("axes", [[0, 1], [2]], ids=["layer", "weather"])
def test_a_smooth_random_covariate_rarely_beats_its_surrogates_and_a_true_one_does(axes):
    rng = np.random.default_rng(0)
    position = np.column_stack([rng.random((1500, 2)), np.linspace(0, 1, 1500)])

    def field(length):
        return np.cos(
            position[:, axes] @ rng.normal(0, 1 / length, (len(axes), 50)) + 7 * rng.random(50)
        ).sum(axis=1)

    length = 0.08 if len(axes) == 2 else 0.01
    errors, constant = field(length), np.ones((1, 1500))
    errors -= errors.mean()
    unrelated = [field(length) for _ in range(20)]
    assert sum(abs(np.corrcoef(each, errors)[0, 1]) > 2 / np.sqrt(1500) for each in unrelated) > 8
    assert sum(beats_surrogates(each, errors, position, 0.01, constant) for each in unrelated) <= 2
    assert beats_surrogates(
        unrelated[0], errors + 2 * (unrelated[0] - unrelated[0].mean()), position, 0.01, constant
    )
