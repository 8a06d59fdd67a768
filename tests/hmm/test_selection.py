import numpy as np
import pytest

from geoengine import fit_states, track_entropy
from geoengine.simulation.flight import Behaviours, fly
from tests.hmm.known import STEP_AND_TURN, continuum, gaussian_series, path, ragged_walks, winding_flights


def flights(behaviours, count, seed=0):
    rng = np.random.default_rng(seed)
    return [track_entropy(fly(Behaviours.built_in(behaviours), 1000, rng)[0]) for _ in range(count)]


@pytest.mark.parametrize("stay", [0.3, 0.95])
@pytest.mark.parametrize("states", [1, 2, 3, 4, 5])
def test_finds_the_true_count_however_fast_states_switch(states, stay):
    model = fit_states(gaussian_series(np.random.default_rng(states), 1500, states, stay)[0])
    assert model.n_states == states
    assert [row["states"] for row in model.evidence if row["chosen"]] == [states]
    assert max(model.evidence, key=lambda row: row["log_evidence"])["states"] == states


def test_offered_ten_states_a_two_state_series_leaves_eight_unused():
    values = gaussian_series(np.random.default_rng(0), 1000, 2)[0]
    occupancy = fit_states(values, 10).probabilities(values).mean(axis=0)
    assert np.sort(occupancy)[-2:].sum() > 0.99


def test_finds_states_that_differ_only_in_spread():
    rng = np.random.default_rng(1)
    model = fit_states(rng.normal(size=3000) * np.array([1, 4])[path(rng, 3000, 2, 0.98)])
    np.testing.assert_allclose(np.sort(model.sds[:, 0]), [1, 4], rtol=0.07)


def test_max_states_limits_the_search():
    assert fit_states(gaussian_series(np.random.default_rng(2), 1000, 5)[0], max_states=3).n_states == 3


@pytest.mark.parametrize("overlap", [30, None])
@pytest.mark.parametrize("behaviours", [1, 2, 3])
def test_flights_give_a_state_for_each_behaviour(behaviours, overlap):
    assert fit_states(flights(behaviours, 48), overlap=overlap).n_states == behaviours


def test_a_large_study_does_not_turn_skew_into_states():
    model = fit_states(flights(3, 300), overlap=30)
    assert model.n_states == 3
    assert model.evidence[3]["log_evidence"] > model.evidence[2]["log_evidence"]
    assert model.evidence[3]["persistence"] < 0.3


def test_a_chosen_count_gives_the_same_model_as_asking_for_it():
    sequences = flights(3, 24)
    np.testing.assert_allclose(
        fit_states(sequences, overlap=30).means, fit_states(sequences, 3, overlap=30).means, rtol=1e-4
    )


def test_one_short_flight_gives_one_state():
    assert fit_states(flights(1, 1)[0][:200], overlap=30).n_states == 1


@pytest.mark.parametrize("count", [48, 300])
def test_a_continuum_is_named_and_gets_no_more_slices_in_a_larger_study(count):
    model = fit_states(continuum(np.random.default_rng(0), count), overlap=30)
    assert (model.n_states, model.is_continuum) == (3, True)


def test_close_behaviours_are_no_continuum():
    model = fit_states(winding_flights(np.random.default_rng(0), [0.05, 0.1, 0.2], 48)[0], overlap=30)
    assert (model.n_states, model.is_continuum) == (3, False)


def test_short_but_distinct_behaviours_count():
    model = fit_states(winding_flights(np.random.default_rng(0), [0.02, 0.3], 24, bout=40)[0], overlap=30)
    assert model.n_states == 2 and model.evidence[1]["persistence"] < 0.5


@pytest.mark.parametrize("count", [4, 40])
@pytest.mark.parametrize("states", [1, 2, 3])
def test_heavy_tails_add_no_states_to_steps_and_turns(states, count):
    walks = ragged_walks(np.random.default_rng(states), states, count)
    assert fit_states(walks, families=STEP_AND_TURN, step_column=0).n_states == states


@pytest.mark.parametrize(("first_step", "states"), [(1000, 2), (6000, 3)])
def test_setting_off_in_a_new_direction_is_no_state_but_a_dash_is(first_step, states):
    rng = np.random.default_rng(0)
    travels = path(rng, 4000, 2, 0.9) == 1
    sets_off = travels & ~np.roll(travels, 1)
    steps = np.where(sets_off, first_step, np.where(travels, 1000, 50)) * rng.gamma(10, 0.1, 4000)
    turns = rng.vonmises(0, np.where(travels & ~sets_off, 40, 0))
    model = fit_states(np.column_stack([steps, turns]), families=STEP_AND_TURN, step_column=0)
    assert model.n_states == states
    assert model.evidence[2]["verdict"] == ("better" if states == 3 else "turning points")
