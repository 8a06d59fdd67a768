import numpy as np
import pytest

from geoengine import InputError
from geoengine.hmm import fit_each
from tests.hmm.known import STEP_AND_TURN, gaussian_series, walking_model
from tests.hmm.test_selection import flights


def test_each_track_gets_its_own_means_under_shared_numbers():
    rng = np.random.default_rng(0)
    shifts = {"a": -0.8, "b": 0.0, "c": 0.8}
    owners = ["a", "b", "c", "a"]
    values, hidden = zip(*(gaussian_series(rng, 1500, 3, separation=8) for _ in owners), strict=True)
    sequences = [own + shifts[owner] for own, owner in zip(values, owners, strict=True)]
    each = fit_each(sequences, owners, 3)
    for owner, shift in shifts.items():
        np.testing.assert_allclose(each.models[owner].means[:, 0], np.array([0, 8, 16]) + shift, atol=0.2)
    assert np.mean(each.decode(sequences, owners)[1] == np.concatenate(hidden)) > 0.999


def test_a_track_of_one_behaviour_is_not_cut_into_three():
    sequences = flights(3, 12) + flights(1, 6, seed=1)  # the last six only meander, which is state 1
    each = fit_each(sequences, range(18), 3, overlap=30)
    for track in range(12, 18):
        values = sequences[track][15:-14]
        own, pooled = (np.mean(model.viterbi(values) == 1) for model in (each.models[track], each.pooled))
        assert own > max(0.8, pooled - 0.06)


def test_short_empty_and_unknown_tracks_lean_on_the_pooled_model():
    sequences = [gaussian_series(np.random.default_rng(1), 1000, 2)[0], [5.1], [np.nan, np.nan], []]
    each = fit_each(sequences, ["long", "short", "blank", "empty"])
    assert set(each.models) == {"long", "short"}
    np.testing.assert_allclose(each.models["short"].means, each.pooled.means, atol=0.2)
    assert each.decode([[5.1], [0.0], []], ["short", "new", "empty"])[1].tolist() == [1, 0]


def test_owners_must_match_the_sequences():
    with pytest.raises(InputError, match="2 sequences but 1 owners"):
        fit_each([[1, 2], [3, 4]], ["a"])


def test_steps_and_turns_can_be_fitted_track_by_track():
    paces = [0.7, 1.0, 1.4]
    sequences = [walking_model().simulate(3000, seed=seed)[0] * [pace, 1] for seed, pace in enumerate(paces)]
    each = fit_each(sequences, paces, 2, families=STEP_AND_TURN)
    for pace in paces:
        np.testing.assert_allclose(each.models[pace].means[:, 0], [40 * pace, 300 * pace], rtol=0.08)
