"""What follows from a model, and how well it matches the data: long-run shares, residuals and simulation."""

from functools import reduce

import numpy as np
from scipy.special import ndtri

from geoengine.arrays import Floats, Integers
from geoengine.hmm.inference import Layout
from geoengine.hmm.series import Series
from geoengine.hmm.structure import Hmm
from geoengine.hmm.timed import Timed
from geoengine.kernels import kernel

_FARTHEST = 1e-15  # the least probability that a residual can show: about 8 standard deviations


def long_run_shares(transition: Floats) -> Floats:
    """Return the stationary distribution of each (..., from, to) matrix.

    >>> long_run_shares(np.array([[0.9, 0.1], [0.3, 0.7]])).round(2)
    array([0.75, 0.25])
    """
    # State reduction (Grassmann, Taksar & Heyman 1985) never subtracts, so rare moves cost no accuracy.
    table = transition + 1e-100
    states = table.shape[-1]
    for last in range(states - 1, 0, -1):
        table[..., :last, last] /= table[..., last, :last].sum(axis=-1, keepdims=True)
        table[..., :last, :last] += table[..., :last, last, None] * table[..., last, None, :last]
    shares = np.ones(table.shape[:-1])
    for state in range(1, states):
        shares[..., state] = (shares[..., :state] * table[..., :state, state]).sum(axis=-1)
        shares[..., : state + 1] /= shares[..., : state + 1].sum(axis=-1, keepdims=True)
    return shares


def shares_through_cycle(transitions: Floats) -> Floats:
    """Return the long-run shares after each of (phases, ..., from, to) matrices that repeat in order.

    >>> night, day = [[1.0, 0], [1, 0]], [[0.5, 0.5], [0.5, 0.5]]
    >>> shares_through_cycle(np.array([night, day])).round(2).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """
    shares = [long_run_shares(reduce(np.matmul, transitions))[..., None, :]]
    for transition in transitions:
        shares.append(shares[-1] @ transition)
    return np.array(shares[1:])[..., 0, :]


def pseudo_residuals(hmm: Hmm, series: Series, random: np.random.Generator) -> Floats:
    """Return where each value falls in its forecast from the steps before it, as a standard normal deviate."""
    block = hmm.prepare(series)
    layout = block.layout
    transition, smoothed = hmm.smooth(block)
    transition = layout.spacing.transitions(transition, layout.places)
    forecast = np.roll(layout.gather((smoothed.filtered[:, None] * transition).sum(axis=0)), 1, axis=1)
    forecast[:, series.offsets[:-1]] = hmm.switching.typical()[0][:, None]
    residuals = np.full(series.values.shape, np.nan)
    for part in hmm.emissions:
        for column in part.columns:
            seen = ~np.isnan(series.values[:, column])
            if isinstance(part, Timed) and series.spans is not None:
                each = part.cdf(series.values[seen, column], part.own_durations(series.spans)[seen], random)
            else:
                each = part.family.cdf(series.values[seen, column], column, random)
            below = (forecast[:, seen] * each).sum(axis=0)
            residuals[seen, column] = ndtri(np.clip(below, _FARTHEST, 1 - _FARTHEST))
    return residuals


def autocorrelation(values: Floats, chain: Integers, lags: int) -> tuple[Floats, Integers]:
    """Return the correlation of values 1 to `lags` steps apart in one chain, or NaN, and the pairs behind it."""
    seen = ~np.isnan(values)
    centred = np.where(seen, values - values[seen].mean(), 0)
    correlations, counts = np.full(lags, np.nan), np.zeros(lags, dtype=int)
    for lag in range(1, min(lags + 1, len(values))):
        pairs = seen[lag:] & seen[:-lag] & (chain[lag:] == chain[:-lag])
        now, then = centred[lag:][pairs], centred[:-lag][pairs]
        counts[lag - 1] = len(now)
        if now.any() and then.any():
            correlations[lag - 1] = (now * then).sum() / np.sqrt((now**2).sum() * (then**2).sum())
    return correlations, counts


def simulate(hmm: Hmm, covariates: Floats, random: np.random.Generator) -> tuple[Floats, Integers]:
    """Return the values and states of one chain, with a step for each row of covariates."""
    steps = len(covariates)
    layout = Layout(np.array([0, steps]))
    initial, transition = hmm.switching.terms(layout.deal(np.roll(covariates, -1, axis=0).T, 0.0))
    states = np.empty(steps, dtype=np.int16)
    states[0] = random.choice(hmm.n_states, p=initial / initial.sum())
    _walk(layout.moves_by_step(transition), random.random(steps), states)
    return emit(hmm, states, random), states


def emit(hmm: Hmm, states: Integers, random: np.random.Generator) -> Floats:
    """Return (steps, variables) values for a path of states."""
    return hmm.by_variable([family.draw(states, random) for family in hmm.families])


@kernel
def _walk(moves: Floats, chances: Floats, states: Integers) -> None:
    for t in range(1, len(states)):
        state, chance = 0, chances[t]
        while state < moves.shape[1] - 1:
            chance -= moves[t - 1 if len(moves) > 1 else 0, state, states[t - 1]]
            if chance < 0:
                break
            state += 1
        states[t] = state
