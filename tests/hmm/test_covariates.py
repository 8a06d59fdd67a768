import numpy as np
import pytest

from geoengine import AnalysisError, InputError, fit_states
from geoengine.hmm import StateModel
from geoengine.hmm.em import Data, Hmm
from geoengine.hmm.logit import Logit
from geoengine.hmm.series import as_series
from tests.hmm.known import STEP_AND_TURN, gaussian_series, walking_model


def test_recovers_coefficients_in_the_covariates_own_units():
    covariates = np.random.default_rng(0).normal(size=(8000, 2))
    values = walking_model([0.8, 0.0]).simulate(8000, covariates)[0]
    covariates = covariates * [100, 1] + [500, 0]
    model = fit_states([values], 2, families=STEP_AND_TURN, covariates=[covariates])
    slopes = [row["estimate"] for row in model.parameters() if row["parameter"] == "slope_per_unit"]
    np.testing.assert_allclose(slopes[:2], [0.008, -0.008], atol=0.0015)
    np.testing.assert_allclose(slopes[2:], 0, atol=0.15)
    restored = StateModel.from_dict(model.to_dict())
    np.testing.assert_allclose(
        restored.probabilities(values, covariates), model.probabilities(values, covariates), atol=1e-9
    )


def test_a_covariate_governs_the_move_into_its_own_step():
    model, nothing = walking_model([10.0]), np.full((4, 2), np.nan)
    travelling = model.probabilities(nothing, [0.0, -3.0, 3.0, -3.0])[:, 1]
    np.testing.assert_allclose(travelling, [0.4, 0, 1, 0], atol=1e-6)
    assert model.simulate(4, [0.0, -3.0, 3.0, -3.0])[1][1:].tolist() == [0, 1, 0]


def test_a_missing_covariate_counts_as_its_mean():
    model, values = walking_model([1.0]), walking_model().simulate(5)[0]
    np.testing.assert_allclose(
        model.probabilities(values, np.full(5, np.nan)), model.probabilities(values, np.zeros(5))
    )


@pytest.fixture
def far_from_the_answer():
    """Three states, a covariate with wild values, and coefficients drawn at random."""
    rng = np.random.default_rng(1)
    values, covariates = gaussian_series(rng, 400, 3, 0.8, 2)[0], rng.standard_cauchy((400, 2))
    constant = fit_states(values, 3).hmm
    logit = Logit.without_effects(constant.transitions, covariates)
    hmm = Hmm(
        logit.at(logit.parameters + 2 * rng.normal(size=logit.parameters.shape) * logit.free()),
        constant.emissions,
    )
    return hmm, Data.prepare(as_series(np.split(values, 4), np.split(covariates, 4)), hmm)


def test_no_step_overshoots(far_from_the_answer):
    hmm, data = far_from_the_answer
    energies = []
    for _ in range(40):
        statistics = data.expect(hmm)
        energies.append(hmm.penalty() - statistics.log_likelihood)
        hmm = hmm.updated(statistics)
    assert np.diff(energies).max() < 0


def test_the_score_is_the_gradient_of_the_objective(far_from_the_answer):
    hmm, data = far_from_the_answer
    score = hmm.score(data.expect(hmm), 1.0)
    for at in map(tuple, np.argwhere(hmm.free())):
        nudge = np.zeros(hmm.parameters.shape)
        nudge[at] = 1e-5
        up, down = (
            data.expect(h).log_likelihood - h.penalty()
            for h in map(hmm.at, hmm.parameters + np.array([nudge, -nudge]))
        )
        assert score[at] == pytest.approx((up - down) / 2e-5, abs=1e-3)


def test_a_covariate_that_gives_the_state_away_still_converges():
    values, hidden = gaussian_series(np.random.default_rng(2), 500, 2)
    model = fit_states([values], 2, covariates=[hidden])
    assert model.status == "converged"
    np.testing.assert_allclose(model.long_run_shares([0, 1]), np.eye(2), atol=0.01)


def test_bad_covariates_are_refused():
    values = np.arange(20.0)
    with pytest.raises(InputError, match="a row for each"):
        fit_states([values], 2, covariates=[values[1:]])
    with pytest.raises(AnalysisError, match="Covariate 0 holds one constant"):
        fit_states([values], 2, covariates=[np.ones(20)])
    with pytest.raises(InputError, match="takes 1 covariate"):
        walking_model([1.0]).probabilities(np.ones((3, 2)))
