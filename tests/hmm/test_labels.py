from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from geoengine import InputError, OptionError, fit_states
from tests.hmm.known import gaussian_series, path


def test_known_states_condition_the_probabilities_exactly():
    model = fit_states(gaussian_series(np.random.default_rng(0), 500, 2, 0.8, 2)[0], 2)
    values, known = np.array([0.3, 2.5, 1.0, 0.2, 1.9]), np.array([np.nan, 0, np.nan, 1, np.nan])
    expected = np.zeros((5, 2))
    for states in map(np.array, product((0, 1), repeat=5)):
        if (states[1], states[3]) == (0, 1):
            emitted = norm.pdf(values, model.means[states, 0], model.sds[states, 0]).prod()
            expected[range(5), states] += (
                model.initial[states[0]] * model.transition[states[:-1], states[1:]].prod() * emitted
            )
    probabilities, states = model.decode([values], known=[known])
    np.testing.assert_allclose(probabilities, expected / expected.sum(axis=1, keepdims=True), atol=1e-9)
    assert states[[1, 3]].tolist() == [0, 1]


def test_labels_find_the_division_that_was_meant():
    """Of three clusters the upper two are close, but the labels join the lower two."""
    rng = np.random.default_rng(1)
    hidden = path(rng, 6000, 3, 0.95)
    values, meant = np.array([0, 8, 12.0])[hidden] + rng.normal(size=6000), (hidden < 2).astype(float)
    known = np.where(np.arange(6000) % 500 < 50, meant, np.nan)
    model, rest = fit_states([values], known=[known], overlap=1), np.isnan(known)
    assert model.label_order == (1, 0) and model.label_weight > 1
    assert np.mean(fit_states([values], 2).viterbi(values)[rest] == 1 - meant[rest]) < 0.75
    accuracy = np.mean(model.viterbi(values)[rest] == 1 - meant[rest])
    assert accuracy > 0.93
    assert np.mean(model.held_out[~rest] == 1 - meant[~rest]) == pytest.approx(accuracy, abs=0.05)
    assert (model.held_out[rest] == -1).all()


def test_labels_that_mean_nothing_score_no_better_than_chance():
    rng = np.random.default_rng(2)
    values, known = gaussian_series(rng, 4000, 2)[0], path(rng, 4000, 2, 0.8)
    model = fit_states([values], known=[known], overlap=1)
    assert np.mean(model.held_out == np.array(model.label_order)[known]) < 0.56


def test_brief_labels_of_one_state_anchor_it_among_overlapping_windows():
    rng = np.random.default_rng(3)
    hidden = path(rng, 30_000, 3, 0.997)
    values = np.convolve(3.0 * hidden + 4 * rng.normal(size=len(hidden)), np.full(30, 1 / 30), "same")
    known = np.where((hidden == 1) & (np.arange(len(hidden)) % 300 == 7), 0, np.nan)
    model = fit_states([values], 3, known=[known], overlap=30)
    assert model.label_order[0] == 1 and model.label_weight == 1
    assert (model.decode([values], known=[known])[1][known == 0] == 1).all()


def test_bad_labels_are_refused():
    values = np.arange(6.0)
    with pytest.raises(InputError, match="a value for each"):
        fit_states([values], known=[[0, 1]])
    with pytest.raises(InputError, match="whole numbers"):
        fit_states([values], known=[values / 2])
    with pytest.raises(OptionError, match="from 3 to"):
        fit_states([values], 2, known=[values % 3])
