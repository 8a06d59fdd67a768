"""Every family of point estimates, against SciPy's."""

import numpy as np
import pytest
from scipy import optimize, stats

from geoengine import InputError, OptionError, fit_states
from geoengine.hmm.emissions import Gamma, LogNormal, VonMises, WrappedCauchy, wrapped
from geoengine.hmm.gaussian import Gaussian
from tests.hmm.known import STEP_AND_TURN, path, walking_model

ONE = np.ones(1)
CASES = {
    "gamma": (Gamma.of(0, 6 * ONE, 3 * ONE), stats.gamma(4, scale=1.5)),
    "steep gamma": (Gamma.of(0, ONE, 2 * ONE), stats.gamma(0.25, scale=4)),
    "log-normal": (
        LogNormal.of(0, *np.array([stats.lognorm.stats(0.7, scale=5)]).T ** [[1], [0.5]]),
        stats.lognorm(0.7, scale=5),
    ),
    "gaussian": (Gaussian.of((0,), np.array([[2.0]]), np.array([[[9.0]]])), stats.norm(2, 3)),
    "von mises": (VonMises.of(0, 3 * ONE, 0.8 * ONE), stats.vonmises(0.8, 3)),
    "tight von mises": (VonMises.of(0, -0.1 * ONE, 900 * ONE), stats.vonmises(900, -0.1)),
    "wrapped cauchy": (WrappedCauchy.of(0, 0 * ONE, 0.7 * ONE), stats.wrapcauchy(0.7)),
}


def log_density(family, values):
    out = np.zeros((len(family.parameters), len(values)))
    family.add_log_density(family.features(values[:, None]), out)
    return out[0]


def sample(family, count, seed=0):
    return family.draw(np.zeros(count, dtype=int), np.random.default_rng(seed))[:, 0]


@pytest.mark.parametrize("case", CASES)
def test_density_equals_scipys_and_ignores_missing_values(case):
    family, peer = CASES[case]
    values = np.append(sample(family, 63), np.nan)
    expected = peer.logpdf(values[:-1] % (2 * np.pi) if "cauchy" in case else values[:-1])
    np.testing.assert_allclose(log_density(family, values), [*expected, 0], atol=1e-6)


@pytest.mark.parametrize(
    "family",
    [
        *(case[0] for case in CASES.values()),
        Gamma.of(0, ONE, ONE, 0.3 * ONE),
        WrappedCauchy.of(0, 2.5 * ONE, 0.4 * ONE),
    ],
)
def test_draws_match_the_distribution_function_and_the_moments(family):
    values = sample(family, 20_000)
    assert stats.kstest(family.cdf(values, 0, np.random.default_rng(1))[0], "uniform").pvalue > 0.001
    circular = isinstance(family, VonMises | WrappedCauchy)
    mean, sd = (stats.circmean(values), stats.circstd(values)) if circular else (values.mean(), values.std())
    assert abs(wrapped(mean - family.means[0, 0])) < 0.04 * sd
    assert family.sds[0, 0] == pytest.approx(sd, rel=0.05)


@pytest.mark.parametrize(
    "family", [*(case[0] for case in CASES.values()), LogNormal.of(0, ONE, ONE, 0.3 * ONE)]
)
def test_updates_reach_the_maximum_that_an_optimiser_finds(family):
    values = sample(family, 320)
    features, everywhere = family.features(values[:, None]), np.ones((1, 320))
    fitted = family.at(family.parameters + 0.3)
    for _ in range(80):
        before = log_density(fitted, values).sum()
        fitted = fitted.updated(fitted.statistics(features, everywhere))
        assert log_density(fitted, values).sum() > before - 1e-7
    best = optimize.minimize(
        lambda at: -log_density(family.at(at[None]), values).sum(), family.parameters[0], method="Nelder-Mead"
    )
    assert log_density(fitted, values).sum() == pytest.approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("families", [STEP_AND_TURN, ("log-normal", "wrapped-cauchy")])
def test_a_mixed_model_is_recovered_with_no_starting_values(families):
    truth = walking_model(families=families, zero_mass=[0.2, 0.01])
    rng = np.random.default_rng(0)
    values, hidden = truth.simulate(6000, seed=rng)
    values = np.column_stack([values, rng.normal(5 - 2 * hidden)])
    values[rng.random(values.shape) < 0.1] = np.nan
    model = fit_states(values, families=[*families, "gaussian"])
    assert (model.n_states, model.status, model.families) == (2, "converged", (*families, "gaussian"))
    np.testing.assert_allclose(
        model.means[:, [0, 2]], np.column_stack([truth.means[:, 0], [5, 3]]), rtol=0.06
    )
    np.testing.assert_allclose(model.sds[:, :2], truth.sds, rtol=0.1)
    moves = np.bincount(2 * hidden[:-1] + hidden[1:]).reshape(2, 2)
    np.testing.assert_allclose(model.transition, moves / moves.sum(axis=1, keepdims=True), atol=0.015)
    restored = type(model).from_dict(model.to_dict())
    np.testing.assert_allclose(restored.probabilities(values), model.probabilities(values), atol=1e-9)


def test_units_do_not_matter_and_the_order_of_states_is_stable():
    values = walking_model().simulate(800)[0]
    metres = fit_states(values, 2, families=STEP_AND_TURN)
    kilometres = fit_states(values[:, ::-1] / [1, 1000], 2, families=STEP_AND_TURN[::-1], seed=5)
    np.testing.assert_allclose(kilometres.means[:, 1] * 1000, metres.means[:, 0], rtol=1e-3)
    assert kilometres.log_likelihood - metres.log_likelihood == pytest.approx(800 * np.log(1000), abs=0.01)


def test_a_repeated_value_is_not_taken_for_a_state():
    rng = np.random.default_rng(0)
    hidden = path(rng, 2000, 2, 0.95)
    turns = np.where(
        rng.random(2000) < 0.1, 0, rng.vonmises(0, np.array([0.5, 8])[hidden])
    )  # as rounding makes them
    model = fit_states(turns, families=["von-mises"], max_states=4)
    assert model.sds.min() > 0.01


def test_a_zero_counts_as_a_very_short_step_under_a_model_fitted_without_any():
    assert walking_model().probabilities([[0.0, np.nan]])[0, 0] > 0.99


def test_unsuitable_families_are_refused():
    with pytest.raises(InputError, match="goes down to -1, but a gamma"):
        fit_states([[-1, -3e-9, 2, 3]], families=["gamma"])
    with pytest.raises(InputError, match="goes down to -2"):
        fit_states([[-1, -2]], families=["gamma"])
    with pytest.raises(OptionError, match="families must name"):
        fit_states([[1, 2, 3]], families=["beta"])


@pytest.mark.parametrize("kind", [VonMises, WrappedCauchy])
@pytest.mark.parametrize("mean", [-3.0, -0.01, 0.0, 0.01, 3.0])
def test_the_distribution_of_angles_rises_all_round_the_circle(kind, mean):
    family = kind.of(0, mean * ONE, (40 if kind is VonMises else 0.9) * ONE)
    reversal, *below = family.cdf(np.append(np.pi, np.linspace(-3.1415, 3.1415, 200)), 0, None)[0]
    assert np.isnan(reversal)
    assert np.diff(below).min() >= 0 and below[0] < 0.001 and below[-1] > 0.999
