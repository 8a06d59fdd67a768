"""Fits to steps of which some have a known state, and judges them on labels that they were not given.

A few labels among many steps would hardly move the estimates. So their emissions may count for more than the
others' (Sidrow et al. 2025), by a weight that held-out labels choose.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm.em import Block, Data, Fit, Hmm, Tick, run_em
from geoengine.hmm.series import Series

_FOLDS, _RUNS = 5, 20
_BALANCES = (1.0, 10.0)  # of the labelled steps together against the others, besides no weighting at all
_SCOUTING = 30  # iterations


class Anchored(NamedTuple):
    """A fit to labelled steps, and the state of each under a fit that was not given its label; -1 if it has none."""

    fit: Fit
    data: Data
    held_out: Integers


def fit_labelled(free: Hmm, series: Series, tempering: float, tolerance: float, tick: Tick) -> Anchored:
    """Refit a model that was fitted without the series' labels. Its states are then numbered as they are."""
    assert series.known is not None
    known, window = series.known, free.transitions.window
    labelled = np.flatnonzero(known >= 0)
    # Only labels of every state can tell whether one of them has grown at the others' expense.
    weights = [1.0]
    if len(np.unique(known[labelled])) == free.n_states:
        others = series.observations / len(labelled) - 1
        weights += [balance * others for balance in _BALANCES if balance * others > 1]
    bare = Data.prepare(replace(series, known=None), free)
    apart = Data.prepare(replace(series, known=None).separate_windows(window)[0], free)
    posterior = apart.probabilities(free)

    def fitted(given: Integers, weights: list[float], tolerance: float) -> list[tuple[Fit, Data]]:
        windows, found = replace(series, known=given).separate_windows(window)[0], []
        starts = _starts(free, apart, posterior, windows.known)
        for weight in weights:
            data = Data.prepare(replace(windows, label_weight=weight), free)
            scouts = [run_em(start, data.expect, tolerance, _SCOUTING, tick) for start in starts]
            best = min(scouts, key=lambda fit: (fit.collapsed, fit.free_energy))
            found.append((run_em(best.hmm, data.expect, tolerance, tick=tick), data))
            starts = [best.hmm]
        return found

    fold = _folds(series, labelled)
    guesses = np.full((len(weights), len(labelled)), -1)
    for held in np.unique(fold) if len(labelled) > 1 else ():
        given = known.copy()
        given[labelled[fold == held]] = -1
        for guess, (fit, _) in zip(guesses, fitted(given, weights, 100 * tolerance), strict=True):
            path = np.concatenate([_path(block, fit.hmm, tempering) for block in bare.blocks])
            guess[fold == held] = path[labelled[fold == held]]

    def best(judges: Floats) -> int:
        worth = judges / np.maximum(np.bincount(known[labelled], judges), 1)[known[labelled]]
        return int(((guesses == known[labelled]) @ worth).argmax())

    held_out = np.full(len(series), -1)
    for held in np.unique(fold):  # nor may a label choose the weight under which it is judged
        held_out[labelled[fold == held]] = guesses[best(1.0 * (fold != held)), fold == held]
    return Anchored(*fitted(known, weights[: best(np.ones(len(fold))) + 1], tolerance)[-1], held_out)


def _path(block: Block, hmm: Hmm, tempering: float) -> Integers:
    return block.decode(hmm.estimate(), tempering)[1]


def _folds(series: Series, labelled: Integers) -> Integers:
    """Deal out long runs of the labelled steps, since neighbours give each other away."""
    return np.arange(len(labelled)) * min(_RUNS, len(labelled)) // len(labelled) % _FOLDS


def _starts(free: Hmm, data: Data, posterior: Floats, known: Integers | None) -> list[Hmm]:
    """Return the free model with its states matched to the labels, and then with the labels' own emissions."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    marked = np.arange(free.n_states)[:, None] == known
    agreement = marked @ posterior.T / np.maximum(marked.sum(axis=1, keepdims=True), 1)
    order = linear_sum_assignment(agreement, maximize=True)[1]
    matched = free.reordered(order)
    # A trace of the free model's state stands in for labels that are few or absent.
    membership = marked + posterior[order] / np.maximum(posterior[order].sum(axis=1, keepdims=True), 1)
    membership = np.where(marked.any(axis=1, keepdims=True), membership, posterior[order])
    return [matched, data.with_emissions_of(matched, membership)]
