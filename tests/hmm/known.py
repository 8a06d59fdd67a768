"""Series whose true states are known, for the tests and benchmarks of state models."""

import numpy as np
import pandas as pd
from scipy import signal, stats
from scipy.signal import lfilter

from geoengine import track_entropy
from geoengine.hmm import StateModel, wrapped
from geoengine.measures.movement import walk
from geoengine.simulation.flight import Behaviours, fly

STEP_AND_TURN = ("gamma", "von-mises")


def sticky(states, stay):
    """A transition matrix that leaves each state for any other alike."""
    if states == 1:
        return np.ones((1, 1))
    return np.where(np.eye(states, dtype=bool), stay, (1 - stay) / (states - 1))


def path(rng, length, states, stay):
    """A path of the chain `sticky(states, stay)`."""
    jumps = (rng.random(length) > stay) * rng.integers(1, max(states, 2), length)
    return (rng.integers(states) + np.cumsum(jumps)) % states


def gaussian_series(rng, length, states, stay=0.95, separation=5.0):
    """Unit noise about evenly spaced means, and the path behind it."""
    hidden = path(rng, length, states, stay)
    return separation * hidden + rng.normal(size=length), hidden


def walking_model(slopes=(), families=STEP_AND_TURN, zero_mass=None):
    """An encamped and a travelling state. Each slope favours travel: it eases the way in, and bars the way out."""
    step = {"family": families[0], "columns": [0], "mean": [40, 300], "sd": [35, 200]}
    turn = {"family": families[1], "columns": [1], "mean": [3.0, 0.0], "concentration": [0.4, 0.8]}
    document = {
        "format_version": 1,
        "n_states": 2,
        "initial": [0.6, 0.4],
        "transition": [[0.9, 0.1], [0.15, 0.85]],
        "emissions": [step | ({"zero_mass": zero_mass} if zero_mass else {}), turn],
        "status": "converged",
        "iterations": 1,
        "free_energy_history": [0],
        "log_likelihood": 0,
        "observations": 1,
        "overlap": 1,
        "evidence": [],
    }
    if count := len(slopes):
        stay = [0] * (1 + count)
        document["logit"] = {
            "coefficients": [[stay, [-2.2, *slopes]], [[-1.7, *np.negative(slopes)], stay]],
            **{
                key: [value] * count
                for key, value in {"centre": 0, "scale": 1, "lowest": -4, "highest": 4}.items()
            },
        }
    return StateModel.from_dict(document)


def drift(rng, length, memory):
    """Unit noise whose neighbours correlate by `memory`."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=length + 2000))[2000:]


def winding_flights(rng, turns, count, bout=200, length=1500, smooth=True):
    """The entropy and true states of flights with these s.d. of turns, which are `smooth` or else independent."""
    states = len(turns)
    behaviours = Behaviours(
        np.full(states, 17.0), np.array(turns), np.full(states, 0.5), sticky(states, 1 - 1 / bout)
    )
    flights = []
    for _ in range(count):
        if smooth:
            xy, hidden = fly(behaviours, length, rng)
        else:
            hidden = path(rng, length, states, 1 - 1 / bout)
            xy = walk(behaviours.step[hidden], rng.normal(0, behaviours.turn[hidden]), 0) + rng.normal(
                0, 0.5, (length, 2)
            )
        flights.append((track_entropy(xy)[15:-14], hidden[15:-14]))
    return [entropy for entropy, _ in flights], np.concatenate([hidden for _, hidden in flights])


def continuum(rng, count, length=1200):
    """The entropy of flights whose winding waxes and wanes, with no states."""
    turns = (0.1 * drift(rng, length, 0.8) * np.exp(0.8 * drift(rng, length, 0.995)) for _ in range(count))
    return [
        track_entropy(walk(np.full(length, 17.0), own, 0) + rng.normal(0, 0.5, (length, 2))) for own in turns
    ]


def ragged_walks(rng, states, count, stay=0.9, length=500):
    """Steps and turns with heavier tails than the usual families have, from animals that differ a little."""
    walks = []
    for _ in range(count):
        hidden = path(rng, length, states, stay)
        steps = np.array([15, 500, 100])[hidden] * rng.lognormal(rng.normal(0, 0.1), 0.9, length)
        turns = np.array([np.pi, 0, 0])[hidden] + np.array([1.4, 0.25, 1.4])[hidden] * rng.standard_cauchy(
            length
        )
        walks.append(np.column_stack([steps, wrapped(turns)]))
    return walks


def drifting_walks(rng, carry_over, stay=0.9, count=8, length=3000):
    """Seabirds that drift, forage and commute, a fix a minute. A step's rank within its state follows the last."""
    tables = []
    for track in range(count):
        state = path(rng, length, 3, stay)
        drift = signal.lfilter([np.sqrt(1 - carry_over**2)], [1, -carry_over], rng.normal(size=length))
        shape, mean, concentration = np.array([[2, 20, 1], [1.5, 380, 0.5], [10, 880, 8]])[state].T
        steps = stats.gamma.ppf(stats.norm.cdf(drift), shape) * mean / shape
        x, y = walk(steps, rng.vonmises(0, concentration)).T
        tables.append(
            pd.DataFrame(
                {"track": track, "x": x, "y": y, "time": 60.0 * np.arange(length), "truth": state + 1}
            )
        )
    return pd.concat(tables)


def calibration(model, sequences, hidden):
    """How the states that a model gives compare with the true ones."""
    probabilities, found = model.decode(sequences)
    sure = probabilities.max(axis=1) >= 0.95
    within = np.diff(np.repeat(np.arange(len(sequences)), list(map(len, sequences)))) == 0
    return {
        "accuracy": np.mean(found == hidden),
        "log loss": -np.log(probabilities[np.arange(len(hidden)), hidden] + 1e-12).mean(),
        "95% sure": sure.mean(),
        "of those, right": np.mean(found[sure] == hidden[sure]),
        "changes to truth": np.count_nonzero(np.diff(found)[within])
        / np.count_nonzero(np.diff(hidden)[within]),
    }


def smooth_noise(rng, coordinates):
    """A random function of (points, axes), which changes over about one unit. It has mean 0 and spread 1."""
    waves = (coordinates - coordinates.mean(axis=0)) @ rng.normal(size=(coordinates.shape[1], 64))
    values = np.cos(waves.astype(np.float32) + rng.uniform(0, 2 * np.pi, 64).astype(np.float32)) @ rng.normal(
        size=64
    )
    return (values - values.mean()) / values.std()


def shared_noise(rng, truth, animals, length):
    """Hourly walkers in one place and period. The two covariates of `truth` are the weather and the ground."""
    times = np.tile(3600.0 * np.arange(length), animals)
    places = lfilter([400], [1, -0.98], rng.normal(size=(animals, length, 2)), axis=1).reshape(-1, 2)
    hidden = np.column_stack([smooth_noise(rng, times[:, None] / 43_200), smooth_noise(rng, places / 1000)])
    return [truth.simulate(length, own, seed=rng)[0] for own in np.split(hidden, animals)], times, places
