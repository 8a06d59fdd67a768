"""The length of each step along a track, and the turn before it."""

from collections.abc import Callable

import numpy as np

from geoengine.arrays import Floats, Integers


def straight_distance(start: Floats, end: Floats) -> Floats:
    return np.hypot(*(end - start).T)


def steps_and_turns(
    xy: Floats,
    offsets: Integers,
    distance: Callable[[Floats, Floats], Floats] = straight_distance,
) -> tuple[Floats, Floats]:
    """Return the step that leaves each fix, and the turn onto it in radians, positive to the left.

    Both are NaN where they would need a fix of another segment. A step of no length
    has no direction, so the turns at its two ends are NaN too.

    >>> corner = np.array([[0.0, 0], [3, 0], [3, 4], [3, 4]])
    >>> steps_and_turns(corner, np.array([0, 4]))
    (array([ 3.,  4.,  0., nan]), array([       nan, 1.57079633,        nan,        nan]))
    """
    step, turn = np.full((2, len(xy)), np.nan)
    step[:-1] = distance(xy[:-1], xy[1:])
    step[offsets[1:] - 1] = np.nan
    moves = np.where(step[:-1] > 0, np.diff(xy[:, 0]) + 1j * np.diff(xy[:, 1]), np.nan)
    turn[1:-1] = np.angle(moves[1:] * moves[:-1].conj())
    return step, turn


def walk(step: Floats, turn: Floats, heading: float = 0.0) -> Floats:
    """Undo `steps_and_turns`: return the positions of a track that starts at the origin.

    >>> walk(np.array([3.0, 4, 9]), np.array([0, np.pi / 2, 0])).round(9).tolist()
    [[0.0, 0.0], [3.0, 0.0], [3.0, 4.0]]
    """
    places = np.append(0, np.cumsum(step * np.exp(1j * (heading + np.cumsum(turn))))[:-1])
    return np.column_stack([places.real, places.imag])
