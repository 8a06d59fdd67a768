import numpy as np
import pytest

from geoengine import fit_drivers
from geoengine.covariate import Covariate
from geoengine.rbf.fitting import Observations
from geoengine.rbf.responses import Surface, response_curves


def curves_of(seed, slope_spread):
    rng = np.random.default_rng(seed)
    animal = np.arange(1500) // 100
    a = rng.normal(size=1500)
    b = 0.7 * a + 0.7 * rng.normal(size=1500)
    y = rng.normal(1, slope_spread, 15)[animal] * a + 2 * np.exp(-(b**2)) + rng.normal(0, 0.3, 1500)
    covariates = [Covariate("a", a), Covariate("b", b)]
    model = fit_drivers(covariates, y, animal)
    return response_curves(model, Observations(covariates, y, animal), animal)


def test_each_curve_is_the_drivers_own_effect_although_they_are_correlated():
    a, b = curves_of(0, 0)
    assert np.ptp(a.response - a.values) < 0.1
    assert np.ptp(b.response - 2 * np.exp(-(b.values**2))) < 0.15
    assert np.nanstd(b.observed - 2 * np.exp(-(b.values**2))) > 0.5
    assert b.rows.sum() == 1500


def test_intervals_reflect_how_animals_differ():
    curve = curves_of(1, 0.5)[0]
    expected = (
        2.14 * 0.5 / np.sqrt(15) * abs(curve.values[-1])
    )  # t times the standard error of the mean slope
    assert 0.6 < (curve.high - curve.response)[-1] / expected < 1.6


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    a, hour = rng.uniform(-3, 3, (2, 2000))
    table = {"a": a, "b": a + rng.uniform(-1, 1, 2000), "hour": hour}
    model = fit_drivers(table, 3 * np.exp(-(a**2) - hour**2) + table["b"] + hour + rng.normal(0, 0.1, 2000))
    return table, model, Surface.of(model, table, 2000, {"a", "b"})


def test_what_cannot_be_mapped_is_averaged_out(fitted):
    table, model, surface = fitted
    brute = model.predict({"a": np.full(2000, 0.2), "b": np.full(2000, 0.5), "hour": table["hour"]}).mean()
    assert surface.predict({"a": [0.2], "b": [0.5]}) == pytest.approx(brute)


def test_unseen_values_and_unseen_combinations_are_masked(fitted):
    surface = Surface.from_json(fitted[2].to_json())
    predicted = surface.predict({"a": [2, 3.1, 2, np.nan], "b": [2, 3, -2, 0]})
    assert np.isnan(predicted).tolist() == [False, True, True, True]
