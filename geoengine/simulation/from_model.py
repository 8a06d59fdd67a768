"""Tracks drawn from a fitted state model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm import StateModel, emit
from geoengine.measures.entropy import track_entropy
from geoengine.measures.movement import walk
from geoengine.simulation.flight import Behaviours, Draw, fly

_SPEED = 1.0  # m/s, for a model that holds none


def is_flown(names: Sequence[str]) -> bool:
    """Whether entropy is all that a model of these variables knows of the path."""
    return "entropy" in names and not {"step", "speed", "turn"} & set(names)


def track_drawer(
    model: StateModel,
    names: Sequence[str],
    interval: float,
    embedding: Mapping[str, Any],
    covariates: Floats | None,
) -> Draw:
    """Return a function that draws one track: by its steps and turns if the model has them, else its entropy.

    A walk follows `covariates`, which has a row for each fix. Otherwise they stay at their means.
    """
    if is_flown(names):
        behaviours = matching_behaviours(
            model.means[:, names.index("entropy")], model.transition, interval, **embedding
        )

        def draw_flight(length: int, random: np.random.Generator) -> tuple[Floats, Integers, Floats]:
            xy, states = fly(behaviours, length, random)
            return xy, states, emit(model.hmm, states, random)

        return draw_flight

    def draw_walk(length: int, random: np.random.Generator) -> tuple[Floats, Integers, Floats]:
        values, states = model.simulate(length, covariates, seed=random)
        drawn = dict(zip(names, values.T, strict=True))
        step = drawn["step"] if "step" in drawn else drawn.get("speed", np.full(length, _SPEED)) * interval
        turn = drawn["turn"] if "turn" in drawn else random.uniform(-np.pi, np.pi, length)
        return walk(np.maximum(step, 0), turn, random.uniform(-np.pi, np.pi)), states, values

    return draw_walk


_FLIGHT_SPEED = 15.0  # m/s; entropy does not depend on scale, so a model of it holds no speed
_TRIAL_WINDOWS = 100


def matching_behaviours(means: Floats, transition: Floats, interval: float, **embedding: Any) -> Behaviours:
    """Return behaviours with these mean entropies, by trying a range from straight flight to pure jitter."""
    levels = np.linspace(0, 1, 25)
    entropies = []
    for level in levels:
        trial = _winding(np.array([level]), np.ones((1, 1)), interval)
        xy, _ = fly(trial, _TRIAL_WINDOWS * embedding["window"], np.random.default_rng(0))
        entropies.append(np.nanmean(track_entropy(xy, **embedding)))
    return _winding(np.interp(means, np.maximum.accumulate(entropies), levels), transition, interval)


def _winding(level: Floats, transition: Floats, interval: float) -> Behaviours:
    step = np.full(len(level), _FLIGHT_SPEED * interval)
    return Behaviours(step, 1.5 * level**2.5, step * (0.002 + 2 * level**12), transition)
