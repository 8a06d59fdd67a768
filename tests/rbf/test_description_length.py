import numpy as np
import pytest

from geoengine.rbf.description_length import Runs, _split_by_scale, precisions
from tests.made_up_drivers import drifting


def test_the_split_keeps_all_the_power_for_runs_of_any_length():
    offsets = np.cumsum([0, 1, 2, 3, 7, 64, 101])
    effect, errors = np.random.default_rng(0).normal(size=(2, offsets[-1]))
    count, effect_power, error_power, _, effect_sums, error_sums = _split_by_scale(effect, errors, offsets)
    assert count.sum() + len(effect_sums) == offsets[-1]
    assert effect_power.sum() + effect_sums @ effect_sums == pytest.approx(effect @ effect)
    assert error_power.sum() + error_sums @ error_sums == pytest.approx(errors @ errors)


@pytest.mark.parametrize(("of_effect", "of_errors"), [(0, 0), (0, 0.95), (0.95, 0), (0.9, 0.8), (0.97, 0.97)])
def test_inflation_agrees_with_bartletts_formula(of_effect, of_errors):
    rng, both = np.random.default_rng(0), of_effect * of_errors
    found = Runs(np.array([0, 50_000])).inflation(
        drifting(rng, 50_000, of_effect), drifting(rng, 50_000, of_errors)
    )
    assert found == pytest.approx((1 + both) / (1 - both), rel=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_precisions_solve_their_equation(seed):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(12, 40)) + 5 * rng.normal(size=40) * rng.choice([-1, 1], (12, 1))
    terms *= np.logspace(-3, 3, 12)[:, None]
    delta = precisions(terms @ terms.T)
    assert (delta > 0).all()
    np.testing.assert_allclose(terms @ terms.T @ delta * delta, 1, rtol=1e-3)
