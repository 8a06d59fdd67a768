"""Flights that switch between behaviours, each of which winds by a different amount."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.kernels import kernel

Draw = Callable[[int, np.random.Generator], tuple[Floats, Integers, Floats]]
"""Takes a length, and returns positions from the origin, states from 0, and the model's variables."""

_MEMORY = np.array([0.8, 0.99])  # the correlation of the turn, and of the pace, from one step to the next
_PACE_SPREAD = 0.1


@dataclass(frozen=True)
class Behaviours:
    """What each state does in one interval, and the chance of each state in the next."""

    step: Floats  # metres
    turn: Floats  # standard deviation, radians
    noise: Floats  # position error along each axis, metres
    transition: Floats

    @classmethod
    def built_in(cls, count: int = 3) -> Behaviours:
        """Direct, meandering and circling flight at 1 Hz, in bouts of a few minutes. Two are the extremes."""
        chosen = {1: [1], 2: [0, 2], 3: [0, 1, 2]}[count]
        transition = np.full((count, count), 1 / 400)
        np.fill_diagonal(transition, 1 - (count - 1) / 400)
        step, turn = np.array([18.0, 17.0, 16.0]), np.radians([0.5, 6.0, 25.0])
        return cls(step[chosen], turn[chosen], np.full(count, 0.5), transition)

    @cached_property
    def shares(self) -> Floats:
        """The share of time in each state, in the long run."""
        shares = np.linalg.matrix_power(self.transition, 2**20).mean(axis=0)
        return shares / shares.sum()


@dataclass(frozen=True)
class Terrain:
    """What the ground does to a flight, in cells whose row 0 is southernmost. Beyond it, the edge goes on."""

    pull: (
        Floats  # (rows, columns, states): multiplies the chance of entering a state, and lengthens its bouts
    )
    guide: Floats  # (rows, columns): the direction of a line that the first state follows; NaN for none
    west: float = 0.0
    south: float = 0.0
    cell_size: float = 1.0

    @staticmethod
    @cache
    def featureless(states: int) -> Terrain:
        return Terrain(np.ones((1, 1, states)), np.full((1, 1), np.nan))


def fly(
    behaviours: Behaviours,
    length: int,
    rng: np.random.Generator,
    *,
    start: tuple[float, float] = (0.0, 0.0),
    state: int | None = None,
    goal: tuple[float, float] | None = None,
    terrain: Terrain | None = None,
) -> tuple[Floats, Integers]:
    """Return the recorded positions of one flight and its true states, numbered from 0.

    Without a goal it wanders. Without a first state, that is drawn from the long-run shares of the states.
    """
    count = len(behaviours.step)
    terrain = terrain or Terrain.featureless(count)
    if state is None:
        state = int(rng.choice(count, p=behaviours.shares))
    xy, states = np.empty((length, 2)), np.empty(length, dtype=np.int16)
    xy[0], states[0] = start, state
    _advance(
        xy,
        states,
        rng.uniform(-np.pi, np.pi),
        rng.normal(size=(length, 2)),
        rng.random(length),
        (behaviours.step, behaviours.turn, behaviours.transition),
        (terrain.pull, terrain.guide, float(terrain.west), float(terrain.south), float(terrain.cell_size)),
        np.array(goal or (np.nan, np.nan), dtype=float),
    )
    return xy + rng.normal(size=(length, 2)) * behaviours.noise[states, None], states


@kernel
def _advance(
    xy: Floats,
    states: Integers,
    heading: float,
    shocks: Floats,
    chances: Floats,
    behaviours: tuple[Floats, Floats, Floats],
    terrain: tuple[Floats, Floats, float, float, float],
    goal: Floats,
) -> None:
    step, turn, transition = behaviours
    pull, guide, west, south, cell_size = terrain
    turning, pace = shocks[0, 0], shocks[0, 1]
    for fix in range(1, len(xy)):
        x, y, state = xy[fix - 1, 0], xy[fix - 1, 1], int(states[fix - 1])
        row = min(max(int((y - south) / cell_size), 0), guide.shape[0] - 1)
        column = min(max(int((x - west) / cell_size), 0), guide.shape[1] - 1)
        chance = chances[fix]
        for other in range(len(step)):
            if other != state:
                chance -= (
                    transition[state, other] * pull[row, column, other] / pull[row, column, state] ** 0.5
                )
                if chance < 0:
                    state = other
                    break
        turning = _MEMORY[0] * turning + (1 - _MEMORY[0] ** 2) ** 0.5 * shocks[fix, 0]
        pace = _MEMORY[1] * pace + (1 - _MEMORY[1] ** 2) ** 0.5 * shocks[fix, 1]
        heading += turn[state] * turning
        if not np.isnan(goal[0]):
            wanted = np.arctan2(goal[1] - y, goal[0] - x)
            along = np.cos(guide[row, column] - wanted)
            if state == 0 and abs(along) > 0.7:
                wanted = guide[row, column] + (0.0 if along > 0 else np.pi)
            heading += 0.1 * np.sin(wanted - heading)
        distance = step[state] * np.exp(_PACE_SPREAD * pace)
        xy[fix, 0], xy[fix, 1] = x + distance * np.cos(heading), y + distance * np.sin(heading)
        states[fix] = state
