import numpy as np
import pandas as pd
import pytest

import geoengine
from geoengine.behaviour.diagnostics import StateProfile, descriptive_names
from geoengine.measures.movement import walk
from tests.hmm.known import drifting_walks
from tests.made_up import flight, table
from tests.operations.test_schedules import walker


def named(speeds, straightness):
    pairs = zip(speeds, straightness, strict=True)
    return descriptive_names([StateProfile(k, 1, {}, {}, *pair, None) for k, pair in enumerate(pairs)], 1.0)


def test_names_follow_speed_where_it_differs_and_else_straightness():
    assert named([18, 17, 16], [0.99, 0.9, 0.5]) == ("straight", "winding", "tortuous")
    assert named([18, 17], [0.95, 0.85]) == ("straighter", "more winding")
    assert named([12, 6, 0.2], [0.99, 0.8, 0.3]) == ("fast straight", "moderate winding", "nearly stationary")


def of_steps(interval, steps, cosines):
    pairs = enumerate(zip(steps, cosines, strict=True))
    return descriptive_names(
        [StateProfile(k, 1, {}, {}, step / interval, None, c) for k, (step, c) in pairs], interval
    )


def test_only_steps_as_short_as_position_error_are_stationary():
    assert of_steps(3600, [15, 600], [-0.1, 0.8]) == ("nearly stationary", "fast directed")
    assert of_steps(3600, [300, 3000], [-0.1, 0.8]) == ("slow winding", "fast directed")
    assert of_steps(20, [30, 300], [0.1, 0.8]) == ("slow winding", "fast directed")


def test_turns_that_are_much_alike_get_no_opposite_names():
    assert of_steps(3600, [180, 600], [0.42, 0.35]) == ("slow", "fast")
    assert of_steps(3600, [500, 600], [0.45, 0.9]) == ("more winding", "straighter")


@pytest.mark.parametrize("seed", range(30))
def test_no_two_states_share_a_name(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 12)
    assert len(set(named(rng.choice([0, 1, 1.05, 9], count), rng.choice([0.5, 0.98, 0.99], count)))) == count


def observed(rows):
    return geoengine.fit_behaviour(rows, states=2, input_crs="local")


def test_speed_joins_entropy_only_where_it_varies():
    assert observed(table(flight(0, 2000, 3))).observations.names == ["entropy"]
    rng, fast = np.random.default_rng(0), np.arange(6000) // 300 % 2
    fit = observed(table(walk(np.where(fast, 14, 5) + rng.normal(0, 0.3, 6000), rng.normal(0, 0.1, 6000))))
    assert fit.observations.names == ["entropy", "root_speed"]
    assert abs(np.corrcoef(fit.state, fast)[0, 1]) > 0.9


def test_spells_briefer_than_a_window_are_told_by_steps():
    fit = observed(pd.concat([walker(np.random.default_rng(k), 5, 15, track=f"t{k}") for k in range(4)]))
    fixes = fit.to_geodataframe()
    assert fit.observations.names == ["step", "turn"]
    assert (fixes.state == fixes.truth).mean() > 0.97


def test_coarse_steps_that_follow_each_other_keep_their_time_budget():
    rows = drifting_walks(np.random.default_rng(0), 0.8, count=3)
    fit = geoengine.fit_behaviour(rows, input_crs="local")
    truth = rows.truth.value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(fit.probabilities.mean(axis=0), truth, atol=0.03)
    assert "Do not choose the number of states by AIC" in " ".join(fit.warnings)
