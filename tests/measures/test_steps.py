import numpy as np

from geoengine.measures.steps import steps_and_turns, walk


def test_a_square_walked_anticlockwise_turns_left():
    square = np.array([[0.0, 0], [2, 0], [2, 2], [0, 2], [0, 0]])
    step, turn = steps_and_turns(square, np.array([0, 5]))
    np.testing.assert_allclose(step, [2, 2, 2, 2, np.nan])
    np.testing.assert_allclose(turn, [np.nan, *[np.pi / 2] * 3, np.nan])


def test_nothing_spans_a_segment_end():
    xy = np.random.default_rng(0).normal(size=(10, 2))
    step, turn = steps_and_turns(xy, np.array([0, 6, 7, 10]))
    assert np.flatnonzero(~np.isnan(step)).tolist() == [0, 1, 2, 3, 4, 7, 8]
    assert np.flatnonzero(~np.isnan(turn)).tolist() == [1, 2, 3, 4, 8]


def test_walking_and_measuring_undo_each_other():
    rng = np.random.default_rng(1)
    step, turn = rng.exponential(size=50), rng.uniform(-3, 3, 50)
    measured = steps_and_turns(walk(step, turn, heading=1.0), np.array([0, 50]))
    np.testing.assert_allclose(np.array(measured)[:, 1:-1], [step[1:-1], turn[1:-1]], atol=1e-9)
