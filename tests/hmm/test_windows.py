"""Values from sliding windows, or that drift, must not count as so many independent observations."""

import json

import numpy as np
import pytest

from geoengine.errors import InputError
from geoengine.hmm import StateModel, fit_each, fit_states, refine
from geoengine.hmm.series import as_series
from tests.hmm.known import STEP_AND_TURN, calibration, drift, path, winding_flights
from tests.hmm.test_inference import plain


@pytest.fixture(scope="module")
def flights():
    sequences, hidden = winding_flights(np.random.default_rng(0), [0.05, 0.1, 0.2], 96)
    return fit_states(sequences, 3, overlap=30), sequences, hidden


def sliding_means(rng, hidden, window=10):
    return np.convolve(
        4 * hidden + window**0.5 * rng.normal(size=len(hidden)), np.ones(window) / window, "same"
    )


def rows(model, uncertainty, parameter):
    found = [row for row in model.parameters(uncertainty) if row["parameter"] == parameter]
    return np.array([[row[key] for row in found] for key in ("lower", "estimate", "upper")])


def test_close_behaviours_get_honest_probabilities_and_bouts(flights):
    found = calibration(*flights)
    assert found["accuracy"] > 0.87 and found["95% sure"] > 0.3 and found["of those, right"] > 0.95
    assert 0.5 < found["changes to truth"] < 1.5
    model, sequences, _ = flights
    lower, dwell, upper = rows(model, model.uncertainty(sequences), "dwell_time")
    np.testing.assert_allclose(dwell, 200, rtol=0.25)
    assert (upper / lower < 1.7).all()


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_a_variable_that_merely_drifts_is_tempered_too(family):
    rng = np.random.default_rng(1)
    hidden = path(rng, 40_000, 2, 0.995)
    values = np.exp((2 * hidden + drift(rng, len(hidden), 0.9)) / 10)
    found = calibration(fit_states([values], 2, families=[family]), [values], hidden)
    assert found["of those, right"] > 0.95 and 0.5 < found["changes to truth"] < 1.5


def test_steps_with_turns_count_one_by_one_unless_told_otherwise():
    rng = np.random.default_rng(2)
    walk = np.column_stack([np.exp(drift(rng, 5000, 0.95)), rng.vonmises(0, 2, 5000)])
    model = fit_states([walk], 2, families=STEP_AND_TURN)
    assert model.overlap > 1 and (model.window, model.tempering, model.observations) == (1, 1, 5000)
    assert fit_states([walk], 2, families=STEP_AND_TURN, overlap=20).window == 20


def test_decoding_equals_the_plain_recursion_and_format_1_is_not_tempered(flights):
    model, values = flights[0], flights[1][0][:300]
    terms = -(((values[:, None] - model.means.T) / model.sds.T) ** 2) / 2 - np.log(model.sds.T)
    document = json.loads(json.dumps(model.to_dict()))
    old = {
        key: value
        for key, value in document.items()
        if key not in ("fitted_window", "tempering", "step_column")
    }
    for stored, power in ((document, 1.5 / 30), (old | {"format_version": 1}, 1)):
        expected = plain(model.initial, model.transition, power * terms)[1]
        np.testing.assert_allclose(StateModel.from_dict(stored).probabilities(values), expected, atol=1e-7)
    np.testing.assert_array_equal(StateModel.from_dict(document).viterbi(values), model.viterbi(values))
    for damage in ({"fitted_window": 0}, {"fitted_window": 3000}, {"tempering": 0}):
        with pytest.raises(InputError, match=next(iter(damage))):
            StateModel.from_dict(document | damage)


def test_each_value_has_a_residual_that_is_independent_a_window_away():
    rng = np.random.default_rng(3)
    values = sliding_means(rng, path(rng, 30_000, 2, 0.999))
    residuals = fit_states([values], 2, overlap=10).residuals([values])[:, 0]
    assert residuals.std() == pytest.approx(1, abs=0.04)
    assert abs(np.corrcoef(residuals[10:], residuals[:-10])[0, 1]) < 0.06


def test_covariates_govern_the_rate_of_each_step():
    rng, sequences, covariates = np.random.default_rng(4), [], []
    for _ in range(20):
        own = np.column_stack([drift(rng, 5000, 0.99) for _ in range(2)])
        hidden = np.cumsum(rng.random(5000) < 0.004 * np.exp(0.7 * own[:, 0])) % 2
        sequences.append(sliding_means(rng, hidden))
        covariates.append(own)
    model = fit_states(sequences, 2, covariates=covariates, overlap=10)
    lower, _, upper = rows(model, model.uncertainty(sequences, covariates), "slope_per_unit")
    assert ((lower < [0.7, 0.7, 0, 0]) & (upper > [0.7, 0.7, 0, 0]) & (upper - lower < 0.6)).all()
    again = StateModel.from_dict(model.to_dict())
    assert again.hmm.transitions.matrices(np.zeros((1, 2)))[0, 0, 1] == pytest.approx(0.004, rel=0.25)
    np.testing.assert_allclose(
        again.decode(sequences, covariates)[0], model.decode(sequences, covariates)[0], atol=1e-8
    )


def test_a_sample_is_refined_on_separate_windows(flights):
    whole, sequences, _ = flights
    refined = refine(
        fit_states(sequences[:20], 3, overlap=30),
        lambda m: m.statistics(sequences[:48]) + m.statistics(sequences[48:]),
    )
    assert (refined.window, refined.tempering, refined.observations) == (
        30,
        whole.tempering,
        whole.observations,
    )
    np.testing.assert_allclose(refined.means, whole.means, atol=2e-3)
    np.testing.assert_allclose(refined.transition, whole.transition, atol=1e-4)


def test_each_track_is_tempered_like_the_pool(flights):
    _, sequences, hidden = flights
    each = fit_each(sequences[:24], range(24), 3, overlap=30)
    probabilities, found = each.decode(sequences[:24], range(24))
    right, sure = found == hidden[: len(found)], probabilities.max(axis=1) > 0.95
    assert right.mean() > 0.8 and right[sure].mean() > 0.94


def test_windows_share_one_weight_and_average_the_covariates():
    series = as_series([np.arange(5.0), [9.0]], [[1, 2, np.nan, 4, 8], [3]])
    apart, taken = series.separate_windows(2)
    assert (taken.tolist(), apart.offsets.tolist(), apart.evidence) == ([0, 2, 4, 1, 3, 5], [0, 3, 5, 6], 3)
    assert apart.covariates[[1, 2, 4], 0].tolist() == [2, 6, 4]
