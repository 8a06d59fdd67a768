"""Random intercepts, smooths, averages over the data, and tests that allow for shared noise."""

from dataclasses import replace

import numpy as np
import pytest

from geoengine import AnalysisError, InputError, OptionError, fit_states
from geoengine.hmm import Spline, StateModel
from geoengine.hmm.contrasts import Cells, Residuals, score_test
from geoengine.hmm.em import Data
from geoengine.hmm.logit import Information
from geoengine.hmm.series import as_series
from geoengine.hmm.smoothing import coefficient_places, observed_information
from tests.hmm.known import STEP_AND_TURN, shared_noise, smooth_noise, walking_model

MOVES = ([0, 1], [1, 0])


def individuals(rng, count, length, sd):
    """Walkers who each favour travel by their own amount."""
    own = sd * rng.normal(size=count)
    return [walking_model([1.0]).simulate(length, np.full(length, each), seed=rng)[0] for each in own], own


def rows(model, parameter, uncertainty=None):
    found = [row for row in model.parameters(uncertainty) if row["parameter"] == parameter]
    return np.array([[row["lower"], row["estimate"], row["upper"]] for row in found], dtype=float)


@pytest.fixture(scope="module")
def mixed():
    sequences, own = individuals(np.random.default_rng(0), 40, 500, 0.6)
    return fit_states(sequences, 2, families=STEP_AND_TURN, owners=range(40)), sequences, own


def test_recovers_how_much_animals_differ(mixed):
    model, sequences, own = mixed
    uncertainty = model.uncertainty(sequences, owners=range(40))
    lower, estimate, upper = rows(model, "animal_sd", uncertainty).T
    np.testing.assert_allclose(estimate, own.std(ddof=1), rtol=0.2)
    assert (lower < own.std(ddof=1)).all() and (upper > own.std(ddof=1)).all() and (upper < 2 * lower).all()
    lower, estimate, upper = rows(model, "animal_intercept", uncertainty)[::2].T
    assert np.corrcoef(estimate, own)[0, 1] > 0.85
    assert np.mean((lower < own - own.mean()) & (upper > own - own.mean())) >= 0.85
    assert model.n_parameters > fit_states(sequences, 2, families=STEP_AND_TURN).n_parameters + 40


def test_like_animals_are_not_said_to_differ():
    sequences, _ = individuals(np.random.default_rng(1), 12, 500, 0.0)
    model = fit_states(sequences, 2, families=STEP_AND_TURN, owners=range(12))
    lower, estimate, upper = rows(model, "animal_sd", model.uncertainty(sequences, owners=range(12))).T
    assert (lower == 0).all() and (estimate < 0.2).all() and (upper > 0.1).all()


def test_a_saved_model_learns_a_new_animal_and_remembers_no_name(mixed):
    model, sequences, _ = mixed
    restored = StateModel.from_dict(model.to_dict())
    again = restored.for_owners(sequences[::-1], range(40))  # the same names, on other animals
    np.testing.assert_allclose(again.hmm.transitions.own[..., ::-1], model.hmm.transitions.own, atol=0.02)
    np.testing.assert_array_equal(again.hmm.transitions.shared, restored.hmm.transitions.shared)
    np.testing.assert_array_equal(
        restored.decode(sequences[:1], owners=["stranger"])[1], model.decode(sequences[:1])[1]
    )
    assert not np.allclose(model.decode(sequences[:1], owners=[0])[0], model.decode(sequences[:1])[0])


def test_the_information_is_the_hessian_with_irregular_steps_too():
    rng = np.random.default_rng(2)
    sequences, _ = individuals(rng, 4, 300, 0.8)
    given = {
        "covariates": list(rng.normal(size=(4, 300))),
        "durations": list(rng.choice([1, 1, 2.5], (4, 300))),
    }
    model = fit_states(sequences, 2, families=STEP_AND_TURN, step_column=0, owners="abcd", **given)
    hmm = model.hmm
    data = Data.prepare(model.owned(as_series(sequences, **given), "abcd"), hmm)
    information, own = observed_information(hmm, data, lambda done: None), coefficient_places(hmm)[1]

    def objective(*nudges):
        parameters = hmm.parameters.copy()
        for place, by in nudges:
            parameters.flat[place] += by
        return data.expect(hmm.at(parameters)).log_likelihood - hmm.at(parameters).penalty()

    def curvature(one, other, by=1e-2):
        corners = [a * b * objective((one, a * by), (other, b * by)) for a in (1, -1) for b in (1, -1)]
        return -sum(corners) / (4 * by**2)

    assert abs(objective((own[2, 1], 1e-3)) - objective((own[2, 1], -1e-3))) < 1e-4
    expected = [[curvature(one, other) for other in own[2]] for one in own[2]]
    np.testing.assert_allclose(information.own[2], expected, atol=0.02)
    expected = [curvature(own[1, 0], other) for other in np.flatnonzero(hmm.free())]
    np.testing.assert_allclose(information.cross[1, 0], expected, atol=0.02)


def test_solving_by_owner_equals_a_dense_solve():
    rng = np.random.default_rng(3)
    shared, cross, own = (
        30 * np.eye(3),
        rng.normal(size=(4, 2, 3)),
        rng.uniform(3, 5, (4, 2, 1)) * np.eye(2) + 1,
    )
    dense = np.block([[shared, cross.reshape(8, 3).T], [cross.reshape(8, 3), np.zeros((8, 8))]])
    for owner, block in enumerate(own):
        dense[3 + 2 * owner : 5 + 2 * owner, 3 + 2 * owner : 5 + 2 * owner] = block
    right = rng.normal(size=11)
    found = Information(shared, cross, own).solve(right[:3], right[3:].reshape(4, 2))
    np.testing.assert_allclose(np.append(*found), np.linalg.solve(dense, right))


@pytest.mark.parametrize("period", [None, 24])
def test_the_squared_coefficients_of_a_spline_measure_its_bending(period):
    rng = np.random.default_rng(4)
    spline = Spline.of(rng.gamma(2, 3, 500), period)
    grid = np.linspace(spline.knots[0], spline.knots[-1], 20_001)
    bends = np.diff(spline.table(grid), 2, axis=0)
    products = bends.T @ bends
    np.testing.assert_allclose(products / products[0, 0], np.eye(spline.width), atol=2e-3)


@pytest.mark.parametrize(("effect", "degrees"), [(np.sin, (3, 8)), (lambda x: 0.3 * x, (0, 1.5))])
def test_a_smooth_bends_only_as_far_as_the_data_do(effect, degrees):
    x = np.random.default_rng(5).uniform(-5, 5, 12_000)
    values, spline = walking_model([1.0]).simulate(len(x), effect(x))[0], Spline.of(x)

    def table(x):
        return np.column_stack([x, spline.table(x)])

    model = fit_states([values], 2, families=STEP_AND_TURN, covariates=[table(x)], smooths=[range(1, 9)])
    grid = np.linspace(-4.5, 4.5, 30)
    expected = walking_model([1.0]).long_run_shares(effect(grid))
    np.testing.assert_allclose(
        StateModel.from_dict(model.to_dict()).long_run_shares(table(grid)), expected, atol=0.07
    )
    assert (degrees[0] <= rows(model, "smooth_edf")[:, 1]).all() and (
        rows(model, "smooth_edf")[:, 1] < degrees[1]
    ).all()


def test_transitions_and_dwell_times_are_those_of_the_data_not_of_a_mean_hour():
    phase = 2 * np.pi * np.arange(12_000) / 24
    covariates = np.column_stack([np.cos(phase), np.sin(phase)])
    values, states = walking_model([4.0, 0.0]).simulate(len(phase), covariates)
    model = fit_states([values], 2, families=STEP_AND_TURN, covariates=[covariates])
    leaving = np.array([np.mean(states[1:][states[:-1] == state] != state) for state in (0, 1)])
    uncertainty = model.uncertainty([values], [covariates])
    lower, estimate, upper = rows(model, "transition", uncertainty)[1:3].T
    np.testing.assert_allclose(estimate, leaving, rtol=0.05)
    assert (lower < leaving).all() and (leaving < upper).all() and (upper < 1.5 * lower).all()
    np.testing.assert_allclose(rows(model, "dwell_time")[:, 1], 1 / leaving, rtol=0.05)
    np.testing.assert_allclose(
        rows(model, "long_run_share")[:, 1], np.bincount(states) / len(states), atol=0.01
    )
    assert abs(model.transitions_at()[0, 1, 0] / leaving[1] - 1) > 0.5
    # A model of format 1 has no average of its own.
    stored = walking_model([4.0, 0.0]).with_average(as_series([values], [covariates]))
    np.testing.assert_allclose(stored.transition[MOVES], leaving, rtol=0.05)


@pytest.mark.parametrize("groups", [None, 3, 40])
def test_contrasts_sum_to_the_score(groups):
    rng = np.random.default_rng(6)
    terms, surplus, variance = rng.normal(size=(2, 900)), rng.normal(size=(3, 900)), rng.random((3, 900))
    surplus -= surplus.mean(axis=1, keepdims=True)
    cells = Cells.of(rng.normal(size=(2, 900)), groups and rng.integers(groups, size=900))
    scores, _ = cells.contrasts([terms] * 3, Residuals(surplus, variance))
    np.testing.assert_allclose(scores.sum(axis=0), surplus @ terms.T, atol=1e-8)


@pytest.fixture(scope="module")
def under_hidden_weather():
    rng = np.random.default_rng(7)
    sequences, times, places = shared_noise(rng, walking_model([0.7, 0.7]), 14, 400)
    covariates = list(rng.normal(size=(14, 400)))
    model = fit_states(sequences, 2, families=STEP_AND_TURN, covariates=covariates)
    return (
        model.uncertainty(sequences, covariates, owners=range(14), times=times, places=places),
        times,
        places,
    )


@pytest.mark.parametrize("shared", ["weather", "ground"])
def test_noise_that_animals_share_is_not_significant(under_hidden_weather, shared):
    (uncertainty, times, places), rng = under_hidden_weather, np.random.default_rng(8)
    residuals, ones = uncertainty.residuals_without(np.array([True])), np.ones((1, len(times)))
    noises = [
        smooth_noise(rng, times[:, None] / 43_200 if shared == "weather" else places / 1000)
        for _ in range(60)
    ]
    alarms = [
        np.mean([score_test(noise[None], ones, residuals, ways).p_value < 0.05 for noise in noises])
        for ways in (uncertainty.layouts, uncertainty.layouts[-1:])
    ]
    assert alarms[0] <= 0.1 and alarms[1] > 0.25  # the second takes the animals as independent


def test_shared_weather_with_an_effect_is_found_and_noise_gets_a_wide_interval():
    rng = np.random.default_rng(9)
    times = np.tile(3600.0 * np.arange(500), 14)
    weather, noise = (smooth_noise(rng, times[:, None] / 21_600) for _ in range(2))
    sequences = [walking_model([0.7]).simulate(500, own, seed=rng)[0] for own in np.split(weather, 14)]
    found = {}
    for name, covariate in {"weather": weather, "noise": noise}.items():
        model = fit_states(sequences, 2, families=STEP_AND_TURN, covariates=np.split(covariate, 14))
        found[name] = model.uncertainty(sequences, np.split(covariate, 14), owners=range(14), times=times)
    assert found["weather"].p_value([0]) < 0.01 < found["noise"].p_value([0])
    widths = [
        np.ptp(rows(model, "slope_per_sd", each), axis=1)
        for each in (found["noise"], replace(found["noise"], by_contrasts=[]))
    ]
    assert (widths[0] > 1.3 * widths[1]).all()


def test_bad_effects_are_refused(mixed):
    values = np.random.default_rng(0).normal(size=(2, 50))
    with pytest.raises(AnalysisError, match="at least two animals"):
        fit_states(list(values), 2, owners="aa")
    with pytest.raises(OptionError, match="separate ranges"):
        fit_states([values[0]], 2, covariates=[values[1]], smooths=[range(2)])
    with pytest.raises(InputError, match="Give the `owners`"):
        mixed[0].uncertainty(mixed[1])
    document = mixed[0].to_dict()
    document["logit"]["smooths"] = [[0, 3]]
    with pytest.raises(InputError, match="among its covariates"):
        StateModel.from_dict(document)
