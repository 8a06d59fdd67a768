import numpy as np
import pytest
from scipy import stats

from geoengine import fit_states
from geoengine.hmm.model import autocorrelation
from geoengine.hmm.transitions import long_run_shares, shares_through_cycle
from tests.hmm.known import STEP_AND_TURN, walking_model


def test_long_run_shares_are_those_of_a_high_power():
    transitions = np.random.default_rng(0).dirichlet(np.full(4, 0.5), (6, 4))
    np.testing.assert_allclose(
        long_run_shares(transitions), np.linalg.matrix_power(transitions, 2000)[:, 0], atol=1e-9
    )
    np.testing.assert_allclose(long_run_shares(np.array([[1, 3e-25], [1e-25, 1]])), [0.25, 0.75])


def test_shares_through_a_cycle_are_those_of_a_long_walk():
    model, phases = walking_model([1.5]), np.array([[1.0], [2], [-1], [-2]])
    states = model.simulate(80_000, np.tile(phases, (20_000, 1)))[1]
    expected = shares_through_cycle(model.hmm.transitions.matrices(phases))[:, 1]
    np.testing.assert_allclose(states.reshape(-1, 4).mean(axis=0), expected, atol=0.012)


@pytest.mark.parametrize("families", [STEP_AND_TURN, ("log-normal", "wrapped-cauchy")])
def test_residuals_of_the_true_model_are_independent_and_normal(families):
    model = walking_model([1.0], families, zero_mass=[0.2, 0.0])
    covariates = np.random.default_rng(1).normal(size=10_000)
    values = model.simulate(10_000, covariates, seed=2)[0]
    values[::50] = np.nan
    residuals = model.residuals(np.split(values, 10), np.split(covariates, 10))
    np.testing.assert_array_equal(np.isnan(residuals), np.isnan(values))
    for column in residuals.T:
        assert stats.kstest(column, "norm", nan_policy="omit").pvalue > 0.001
        assert np.abs(autocorrelation(column, np.zeros(10_000), 5)[0]).max() < 0.035


def test_residuals_show_a_state_too_few():
    values = walking_model().simulate(3000)[0]
    residuals = fit_states(values, 1, families=STEP_AND_TURN).residuals(values)
    assert autocorrelation(residuals[:, 0], np.zeros(3000), 1)[0][0] > 0.25


def test_autocorrelation_stays_within_chains():
    found = autocorrelation(np.array([1.0, 1, -1, -1]), np.array([0, 0, 1, 1]), 2)
    np.testing.assert_array_equal(found, [[1, np.nan], [2, 0]])
