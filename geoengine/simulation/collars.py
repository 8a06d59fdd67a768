"""The sample's collar study: eight nocturnal animals that forage in woods, recorded as collars really record."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geoengine.arrays import Flags, Floats

ANIMALS, WOODS_SELECTION = 8, 1.0  # the log of how much likelier a step is to end in a wood
_DAYS, _TICK = 30, 1800
_START = np.datetime64("2024-03-01T00:00:00", "s").astype(int)
_RANGE, _CHOICES = 1500.0, 30  # metres; steps that an animal chooses among

# Resting, foraging and travelling: mean step (m), concentration of turns, and the chance of each state next.
_STEP, _CONCENTRATION = np.array([8.0, 120, 550]), np.array([0.0, 0.5, 3])
_BY_DAY = np.array([[0.95, 0.04, 0.01], [0.4, 0.55, 0.05], [0.3, 0.2, 0.5]])
_BY_NIGHT = np.array([[0.6, 0.25, 0.15], [0.05, 0.8, 0.15], [0.02, 0.23, 0.75]])
_IN_WOODS = np.array([0.5, 4, 0.3])  # factors on those chances


def simulate_collars(
    centres: Floats, in_wood: Callable[[Floats], Flags], rng: np.random.Generator, error: float = 5.0
) -> tuple[dict[str, Any], Floats]:
    """Return the columns and the positions of the fixes of animals that range around some centres.

    `error` is that of a position along each axis, in metres.
    """
    ticks, animals = np.arange(_DAYS * 86_400 // _TICK), np.arange(len(centres))
    night = (ticks * _TICK // 3600 - 6) % 24 >= 12
    xy, state = np.empty((len(ticks), len(centres), 2)), np.zeros((len(ticks), len(centres)), dtype=int)
    here, heading, now = centres, rng.uniform(-np.pi, np.pi, len(centres)), state[0]
    for tick in ticks:
        chances = (_BY_NIGHT if night[tick] else _BY_DAY)[now] * np.where(
            in_wood(here)[:, None], _IN_WOODS, 1
        )
        now = (np.log(chances) + rng.gumbel(size=chances.shape)).argmax(axis=1)
        xy[tick], state[tick] = here, now
        headings = heading + rng.vonmises(0, _CONCENTRATION[now], (_CHOICES, len(now)))
        lengths = rng.gamma(3, _STEP[now] / 3, headings.shape)
        ends = here + lengths[..., None] * np.stack([np.cos(headings), np.sin(headings)], axis=-1)
        appeal = WOODS_SELECTION * in_wood(ends) - ((ends - centres) ** 2).sum(axis=-1) / (2 * _RANGE**2)
        chosen = (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=0)
        here, heading = ends[chosen, animals], headings[chosen, animals]
    # A fix every half hour by night and every hour by day, a tenth of them missed, and each a little late.
    animal, slot = np.nonzero((night | (ticks % 2 == 0)) & (rng.random((len(centres), len(ticks))) > 0.1))
    columns = {
        "animal": np.char.add("collar", (animal + 1).astype(str)),
        "sex": np.where(animal % 2, "male", "female"),
        "time": (_START + slot * _TICK + rng.integers(5, 90, len(slot))).astype(float),
        "true_state": state[slot, animal] + 1,
    }
    return columns, xy[slot, animal] + rng.normal(0, error, (len(slot), 2))
