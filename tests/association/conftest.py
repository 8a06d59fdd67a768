import numpy as np
import pytest

from geoengine.behaviour.states import StateFixes
from geoengine.maps.paths import Paths
from geoengine.records import Identities
from geoengine.tracks.tracks import Units


@pytest.fixture(scope="session")
def make_fixes():
    """Makes fixes, one a second, from a path for each track and a function from positions to states."""

    def make(paths, state_at, states=2, entropy=None):
        xy = np.concatenate(paths).astype(float)
        track = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
        state = np.asarray(state_at(xy), dtype=int)
        names = tuple(map(str, range(len(paths))))
        who = Identities(names, names, np.arange(len(paths)))
        labels = tuple(f"state {k + 1}" for k in range(states))
        time = np.arange(len(xy), dtype=float)
        path = Paths(np.arange(len(xy)), xy, time, track, np.diff(track, prepend=-1) == 0)
        speed, units = np.hypot(*np.diff(xy, axis=0, append=xy[-1:]).T), Units(who.animal_of_track, "animal")
        return StateFixes(path, state, np.eye(states)[state - 1], entropy, speed, labels, who, units, 1.0, 10)

    return make


@pytest.fixture(scope="session")
def wander():
    """Makes smooth paths of 10 m steps, which start all over a square of 4 km."""

    def make(rng, count=12, length=400):
        heading = rng.uniform(0, 7, (count, 1)) + np.cumsum(rng.normal(0, 0.15, (count, length)), axis=1)
        steps = 10 * np.stack([np.cos(heading), np.sin(heading)], axis=-1)
        return list(rng.uniform(0, 4000, (count, 1, 2)) + np.cumsum(steps, axis=1))

    return make
