import numpy as np

from geoengine.measures import measure
from geoengine.measures.movement import walk
from tests.made_up import cleaned, table


def measured(xy, *names, time=None):
    tracks = cleaned(table(xy, time), max_speed=1e6)
    return [measure(tracks, name).values for name in names]


def test_a_square_walked_anticlockwise_turns_left():
    square = np.array([[0.0, 0], [2, 0], [2, 2], [0, 2], [0, 0]])
    step, speed, heading, turn, turning = measured(
        square, "step", "speed", "heading", "turn", "turning", time=[0, 100, 200, 400, 500]
    )
    np.testing.assert_allclose(step, [2, 2, 2, 2, np.nan])
    np.testing.assert_allclose(speed, [0.02, 0.02, 0.01, 0.02, np.nan])
    np.testing.assert_allclose(np.degrees(heading), [0, 90, 180, -90, np.nan])
    np.testing.assert_allclose(turn, [np.nan, *[np.pi / 2] * 3, np.nan])
    np.testing.assert_allclose(turning, [np.nan, 90, 90, 90, np.nan])


def test_nothing_spans_a_segment_end():
    xy = np.random.default_rng(0).normal(size=(10, 2))
    step, turn = measured(xy, "step", "turn", time=[0, 1, 2, 3, 4, 5, 50, 200, 201, 202])
    assert np.flatnonzero(~np.isnan(step)).tolist() == [0, 1, 2, 3, 4, 7, 8]
    assert np.flatnonzero(~np.isnan(turn)).tolist() == [1, 2, 3, 4, 8]


def test_walking_and_measuring_undo_each_other():
    rng = np.random.default_rng(1)
    step, turn = rng.exponential(size=50), rng.uniform(-3, 3, 50)
    found = measured(walk(step, turn, heading=1.0), "step", "turn")
    np.testing.assert_allclose(np.array(found)[:, 1:-1], [step[1:-1], turn[1:-1]], atol=1e-9)


def test_straightness_is_distance_gained_over_distance_travelled():
    xy = np.cumsum(np.random.default_rng(2).normal(1, 1, (80, 2)), axis=0)
    windows = [xy[max(fix - 14, 0) : fix + 16] for fix in range(80)]
    expected = [np.hypot(*(w[-1] - w[0])) / np.hypot(*np.diff(w, axis=0).T).sum() for w in windows]
    np.testing.assert_allclose(measured(xy, "straightness")[0], expected)
