import numpy as np
import pytest

from geoengine import fit_states
from tests.hmm.known import STEP_AND_TURN, gaussian_series, walking_model


def rows(model, uncertainty, parameter):
    found = [row for row in model.parameters(uncertainty) if row["parameter"] == parameter]
    return np.array([[row["lower"], row["estimate"], row["upper"]] for row in found])


def test_curvature_gives_textbook_errors_when_the_states_are_plain_to_see():
    values, hidden = gaussian_series(np.random.default_rng(0), 5000, 2, 0.9, separation=30)
    model = fit_states(values, 2)
    uncertainty = model.uncertainty(values)
    by_curvature = type(uncertainty)(**{**vars(uncertainty), "sandwich": 0 * uncertainty.sandwich})
    counts = np.bincount(hidden)
    np.testing.assert_allclose(
        np.ptp(rows(model, by_curvature, "mean"), axis=1), 3.92 / np.sqrt(counts), rtol=0.04
    )
    leave = model.transition[0, 1]
    expected = 3.92 * np.sqrt(leave * (1 - leave) / counts[0])
    assert np.ptp(rows(model, by_curvature, "transition")[1]) == pytest.approx(expected, rel=0.02)


def test_differences_between_animals_widen_the_interval_as_a_t_test_would():
    rng = np.random.default_rng(1)
    sequences = [rng.normal(own, 1, 200) for own in rng.normal(size=10) for _ in range(2)]
    model = fit_states(sequences, 1)
    uncertainty = model.uncertainty(sequences, owners=np.repeat(list("abcdefghij"), 2))
    means = np.reshape(sequences, (10, -1)).mean(axis=1)
    assert (uncertainty.by_owner, uncertainty.units) == (True, 10)
    assert np.ptp(rows(model, uncertainty, "mean")) == pytest.approx(
        2 * 2.262 * means.std(ddof=1) / 10**0.5, rel=0.01
    )


def test_few_animals_give_way_to_blocks_of_time_that_see_overlapping_windows():
    values = np.convolve(np.random.default_rng(2).normal(size=20_000), np.full(25, 0.2), "valid")
    model = fit_states(values, 1)
    uncertainty = model.uncertainty(values)
    assert not uncertainty.by_owner
    assert np.ptp(rows(model, uncertainty, "mean")) == pytest.approx(4.19 * 5 / 20_000**0.5, rel=0.35)


def test_a_move_never_seen_gets_the_rule_of_three_and_spoils_nothing_else():
    rng = np.random.default_rng(3)
    values = 10 * np.repeat(np.tile([0, 1, 2, 1], 25), 20) + rng.normal(size=2000)
    model = fit_states(values, 3)
    uncertainty = model.uncertainty(values)
    assert 2 / 500 < rows(model, uncertainty, "transition")[2, 2] < 8 / 500
    assert np.ptp(rows(model, uncertainty, "mean"), axis=1).max() < 0.3


def test_an_angle_at_pi_has_a_short_interval():
    angles = np.random.default_rng(4).vonmises(np.pi, 3, 500)
    angles = np.append(angles, -angles)
    model = fit_states(angles, 1, families=["von-mises"])
    assert np.ptp(rows(model, model.uncertainty(angles), "mean")) < 0.2


def test_slopes_are_covered_and_only_the_real_effect_is_flagged():
    truth, covered, flagged = walking_model([0.8, 0.0]), [], []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        covariates = list(rng.normal(size=(12, 150, 2)))
        sequences = [truth.simulate(150, own, seed=rng)[0] for own in covariates]
        model = fit_states(sequences, 2, families=STEP_AND_TURN, covariates=covariates)
        uncertainty = model.uncertainty(sequences, covariates)
        lower, _, upper = rows(model, uncertainty, "slope_per_unit").T
        covered.append((lower < [0.8, -0.8, 0, 0]) & (upper > [0.8, -0.8, 0, 0]))
        flagged.append([uncertainty.p_value([term]) < 0.05 for term in (0, 1)])
        assert (upper - lower).max() < 1.2
    assert np.mean(covered) >= 0.9
    assert np.mean(flagged, axis=0)[0] == 1 and np.sum(flagged, axis=0)[1] <= 3


def test_blocks_of_time_cut_across_a_herd():
    rng = np.random.default_rng(5)
    shared = rng.normal(size=400)
    herd = [shared + 0.1 * rng.normal(size=400) for _ in range(20)]
    model = fit_states(herd, 1)
    uncertainty = model.uncertainty(herd, owners=[0] * 20, times=np.tile(np.arange(400.0), 20))
    assert np.ptp(rows(model, uncertainty, "mean")) == pytest.approx(4.19 / 400**0.5, rel=0.35)
