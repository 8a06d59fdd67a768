import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats

from geoengine.errors import InputError
from geoengine.hmm import StateModel, fit_each, fit_states, refine
from geoengine.hmm.series import as_series
from tests.hmm.known import STEP_AND_TURN, walking_model
from tests.hmm.test_inference import enumerated

STEPS = {"families": STEP_AND_TURN, "step_column": 0}
GROWTH, SPREAD = np.array([0.1, 0.85]), np.array([0.2, 0.8])
RATES = np.array([[-0.1, 0.1], [0.15, -0.15]])


def irregular_walk(rng, length, choices=(1, 1, 1, 1, 0.5, 2, 3, 6, 1.37, 64)):
    """Steps and turns of a chain in continuous time, with their durations and states."""
    durations = rng.choice(choices, length)
    moves = {r: linalg.expm(RATES * r) for r in choices}
    states = np.zeros(length, dtype=int)
    for t in range(1, length):
        states[t] = rng.random() < moves[durations[t - 1]][states[t - 1], 1]
    steps = rng.gamma(2, np.array([20, 300])[states] * durations ** GROWTH[states] / 2)
    around = (durations + np.append(durations[0], durations[:-1])) / 2
    turns = rng.vonmises(np.array([3, 0])[states], np.array([1, 4])[states] / around ** SPREAD[states])
    return np.column_stack([steps, turns]), durations, states


def timed(model):
    document = model.to_dict()
    for entry, exponents in zip(document["emissions"], (GROWTH, SPREAD), strict=True):
        entry["duration_exponent"] = exponents.tolist()
    return StateModel.from_dict(document)


def estimates(model, name, uncertainty=None):
    rows = [row for row in model.parameters(uncertainty) if row["parameter"] == name]
    return np.array([[row[key] for row in rows] for key in ("estimate", "lower", "upper")], dtype=float)


@pytest.mark.parametrize("slopes", [(), (0.8,)])
def test_equals_enumeration_of_every_path(slopes):
    rng, model = np.random.default_rng(0), timed(walking_model(slopes))
    values, durations = model.simulate(9, seed=1)[0], np.array([2, 2, 4, 7, 1, 3, 2, 0.5, 0.5])
    values[7, 1] = np.nan
    covariates = rng.normal(size=(9, len(slopes)))
    around = (durations + np.append(durations[0], durations[:-1]))[:, None] / 2
    means, shape = np.array([40, 300]) * durations[:, None] ** GROWTH, (np.array([40 / 35, 1.5])) ** 2
    terms = stats.gamma.logpdf(values[:, :1], shape, scale=means / shape) + np.nan_to_num(
        stats.vonmises.logpdf(values[:, 1:], np.array([0.4, 0.8]) / around**SPREAD, [3.0, 0.0])
    )
    moves = [
        np.linalg.matrix_power(usual, int(r)) @ (np.eye(2) + r % 1 * (usual - np.eye(2)))
        for usual, r in zip(
            model.hmm.transitions.matrices(np.roll(covariates, -1, 0)), durations, strict=True
        )
    ]
    total, single, _, path = enumerated(model.initial, np.array(moves), terms)

    given = ([values], [covariates] if slopes else None)
    assert model.statistics(*given, durations=[durations]).log_likelihood == pytest.approx(total, abs=1e-8)
    probabilities, found = model.decode(*given, durations=[durations])
    np.testing.assert_allclose(probabilities, single, atol=1e-9)
    np.testing.assert_array_equal(found, path)


@pytest.mark.parametrize("families", [STEP_AND_TURN, ("log-normal", "wrapped-cauchy")])
@pytest.mark.parametrize("slopes", [(), (0.8,)])
def test_the_score_is_the_slope_of_the_likelihood(slopes, families):
    rng, model = np.random.default_rng(1), timed(walking_model(slopes, families, zero_mass=[0.1, 0.01]))
    values, durations, _ = irregular_walk(rng, 300)
    values[::17, 0] = 0
    series = as_series([values], [rng.normal(size=300)] if slopes else None, [durations])
    hmm = model.hmm
    score = hmm.score(model.statistics(series), 0.0)
    for at in map(tuple, np.argwhere(hmm.free())):
        nudge = np.zeros(score.shape)
        nudge[at] = 1e-5
        up, down = (
            replace(model, fitted=hmm.at(hmm.parameters + by)).statistics(series) for by in (nudge, -nudge)
        )
        assert score[at] == pytest.approx((up.log_likelihood - down.log_likelihood) / 2e-5, abs=2e-3)


def test_recovers_a_chain_in_continuous_time():
    values, durations, states = irregular_walk(np.random.default_rng(2), 20_000)
    model = fit_states([values], durations=[durations], max_states=3, **STEPS)
    assert model.n_states == 2 and model.status == "converged"
    assert (np.diff(model.free_energy_history) <= 0).all()
    np.testing.assert_allclose(model.means[:, 0], [20, 300], rtol=0.03)
    np.testing.assert_allclose(model.transition, linalg.expm(RATES), atol=0.01)
    found, lower, upper = estimates(
        model, "duration_exponent", model.uncertainty([values], durations=[durations])
    )
    truth = np.append(GROWTH, SPREAD)
    assert (np.abs(found - truth) < upper - lower).all() and (upper - lower < 0.15).all()
    assert (model.viterbi(values, durations=durations) == states).mean() > 0.97
    residuals = model.residuals([values], durations=[durations])
    for rows in (durations == 1, durations > 5):
        np.testing.assert_allclose(residuals[rows].mean(axis=0), 0, atol=0.06)
        np.testing.assert_allclose(residuals[rows].std(axis=0), 1, atol=0.05)
    again = StateModel.from_dict(json.loads(json.dumps(model.to_dict())))
    np.testing.assert_allclose(
        again.probabilities(values, durations=durations),
        model.probabilities(values, durations=durations),
        atol=1e-9,
    )


def test_one_constant_interval_is_the_plain_model():
    values = walking_model().simulate(2000)[0]
    plain = fit_states([values], 2, **STEPS)
    assert fit_states([values], 2, durations=[np.ones(2000)], **STEPS).to_dict() == plain.to_dict()


def test_a_handful_of_irregular_steps_changes_little():
    values, durations = walking_model().simulate(2000)[0], np.ones(2000)
    durations[[100, 900, 1500]] = 1.2, 2, 0.6
    model = fit_states([values], 2, durations=[durations], **STEPS)
    np.testing.assert_allclose(model.means, fit_states([values], 2, **STEPS).means, rtol=0.01, atol=0.01)
    np.testing.assert_allclose(estimates(model, "duration_exponent")[0], 0.5, atol=0.3)


def test_a_model_of_regular_steps_applies_to_irregular_ones():
    rng = np.random.default_rng(3)
    document = fit_states([irregular_walk(rng, 3000, (1.0,))[0]], 2, **STEPS).to_dict() | {
        "format_version": 1
    }
    del document["step_column"]
    model = StateModel.from_dict(document, step_column=0)
    values, durations, states = irregular_walk(rng, 3000, (0.125, 8))
    errors = [(model.viterbi(values, durations=given) != states).mean() for given in (durations, None)]
    assert errors[0] < errors[1] / 2


def test_refining_a_model_of_a_regular_sample_learns_the_exponents():
    rng = np.random.default_rng(4)
    regular, irregular = irregular_walk(rng, 1000, (1.0,)), irregular_walk(rng, 3000)
    parts = [as_series([values], None, [durations]) for values, durations, _ in (regular, irregular)]
    refined = refine(
        fit_states(parts[0], 2, **STEPS), lambda m: m.statistics(parts[0]) + m.statistics(parts[1])
    )
    whole = fit_states([regular[0], irregular[0]], 2, durations=[regular[1], irregular[1]], **STEPS)
    assert refined.log_likelihood == pytest.approx(whole.log_likelihood, abs=0.02)


@pytest.mark.parametrize("families", [STEP_AND_TURN, ("gaussian", "von-mises")])
def test_each_track_is_fitted_with_its_durations(families):
    rng = np.random.default_rng(5)
    values, durations, states = zip(
        *(irregular_walk(rng, 800, choices) for choices in [(1.0,), (1, 4), (1, 1, 2)]), strict=True
    )
    series = as_series(values, None, durations)
    each = fit_each(series, "abc", 2, families=families, step_column=0)
    for model in each.models.values():
        assert model.means[1, 0] == pytest.approx(300, rel=0.1 if families[0] == "gamma" else 0.45)
    assert (each.decode(series, "abc")[1] == np.concatenate(states)).mean() > 0.95


def test_thinning_keeps_the_duration_of_each_step_and_turn():
    series = as_series([np.arange(5.0), np.arange(2.0)], None, [[1, 3, 2, 6, 1], [4, 1]]).thinned(2)
    assert series.durations.tolist() == [2, 4, 1, 1]
    assert series.spans.tolist() == [[1, 2, 1, 4], [1, 2.5, 3.5, 4]]
    assert series.chains(1, 2).spans.tolist() == [[4], [4]]


@pytest.mark.parametrize("durations", [[1, 0, 1], [1, np.nan, 1], [-1, 1, 1], [1, 1]])
def test_bad_durations_are_refused(durations):
    with pytest.raises(InputError, match="urations"):
        fit_states([[1.0, 2, 3]], 1, durations=[durations])
