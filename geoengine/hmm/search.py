"""Finds a good fit for a given number of states, with no starting values from the user."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm.learning import Fit, Tick, learn
from geoengine.hmm.positive import Positive
from geoengine.hmm.series import Series
from geoengine.hmm.structure import Data, Hmm
from geoengine.hmm.timed import Timed

_SCOUTING_ITERATIONS = 7
_FINAL_ITERATIONS = 100
_MOST_FINALISTS = 5
_SAMPLE_STEPS = 40_000
_STRETCH_STEPS = 200


class Search:
    """Starts from many labellings of the steps, follows each a little way, and the best to the end."""

    def __init__(self, series: Series, blank: Hmm, seed: int, tick: Tick) -> None:
        """`blank` is a one-state model, which brings the families and priors."""
        self.blank, self.seed, self.tick = blank, seed, tick
        self.data = Data.prepare(series, blank)
        sample = _sample(series)
        self.sample = self.data if sample is series else Data.prepare(sample, blank)
        self.finalists = 1 if blank.is_variational and series.values.shape[1] == 1 else 3
        steps = (
            e.columns[0] for e in blank.emissions if isinstance(e, Timed) and isinstance(e.kind, Positive)
        )
        values = sample.as_if_regular(next(steps, None)).values
        self.points = _standardised(np.hstack([part.coordinates(values) for part in blank.emissions]))

    def best(self, states: int, tolerance: float, smaller: Hmm | None = None) -> Fit:
        """Return the best fit found. `smaller`, with one state fewer, offers its states for splitting."""
        starts = (self.start(labels, states) for labels in self._labellings(states, smaller))
        scouts = sorted((self._follow(start, tolerance, _SCOUTING_ITERATIONS) for start in starts), key=_rank)
        finalists: list[Fit] = []
        for scout in scouts[:_MOST_FINALISTS]:
            finalists.append(self._follow(scout.hmm, tolerance, _FINAL_ITERATIONS))
            if sum(not fit.collapsed for fit in finalists) >= self.finalists:
                break
        fit = self.finish(min(finalists, key=_rank).hmm, tolerance)
        if fit.collapsed and smaller is None and states > 1:  # splitting a sound model may avoid the trap
            fewer = self.best(states - 1, tolerance)
            if fewer.status != "failed":
                return min(fit, self.best(states, tolerance, fewer.hmm), key=_rank)
        return fit

    def _follow(self, hmm: Hmm, tolerance: float, iterations: int) -> Fit:
        return learn(hmm, self.sample.expect, tolerance, iterations, self.tick)

    def finish(self, hmm: Hmm, tolerance: float) -> Fit:
        """Carry a model on to convergence on the whole series."""
        return learn(hmm, self.data.expect, tolerance, tick=self.tick)

    def start(self, labels: Integers, states: int) -> Hmm:
        """Return the model that suits a labelling of the sample's observed steps."""
        series = self.sample.series
        steps = np.flatnonzero(series.observed)
        membership = np.zeros((states, len(series)))
        membership[labels, steps] = 1
        counts = np.ones((states, 1 + states))
        moves = np.bincount(labels[:-1] * states + labels[1:], minlength=states**2)
        counts[:, 1:] += moves.reshape(states, states)

        copies = np.zeros(states, dtype=int)
        hmm = Hmm(
            self.blank.switching.at(np.log(counts)), tuple(e.reordered(copies) for e in self.blank.emissions)
        )
        statistics = [
            hmm.emission_statistics(block, block.layout.deal(share, 0.0))
            for block, share in zip(self.sample.blocks, self.sample.split(membership), strict=True)
        ]
        totals = [np.sum(terms, axis=0) for terms in zip(*statistics, strict=True)]
        return replace(hmm, emissions=tuple(e.updated(s) for e, s in zip(hmm.emissions, totals, strict=True)))

    def _labellings(self, states: int, smaller: Hmm | None) -> Iterator[Integers]:
        yield _equal_shares(self.points[:, 0], states)
        if states == 1:
            return
        random = np.random.default_rng([self.seed, states])
        for _ in range(2 if smaller else 5):
            yield _k_means(self.points, states, random)
        if smaller is None:
            yield _equal_shares((self.points**2).sum(axis=1), states)  # states that differ only in spread
            return
        labels = self.sample.probabilities(smaller).argmax(axis=0)[self.sample.series.observed]
        scatter = [_scatter(self.points[labels == state]) for state in range(states - 1)]
        for rank, state in enumerate(np.argsort(scatter)[::-1][:3]):
            members = np.flatnonzero(labels == state)
            if len(members) > 1:
                own = self.points[members]
                halves = [_k_means(own, 2, random)]
                if rank == 0:
                    halves.append(_equal_shares(((own - own.mean(axis=0)) ** 2).sum(axis=1), 2))
                for half in halves:
                    split = labels.copy()
                    split[members[half == 1]] = states - 1
                    yield split


def _rank(fit: Fit) -> tuple[bool, bool, float]:
    return fit.status == "failed", fit.collapsed, fit.free_energy


def _sample(series: Series) -> Series:
    """Return stretches spread evenly over a long series, and those that hold its extremes."""
    if series.observed.sum() <= 1.5 * _SAMPLE_STEPS:
        return series
    stretch = np.cumsum(series.place % _STRETCH_STEPS == 0) - 1
    filled = np.bincount(stretch, weights=series.observed)
    spacing = _STRETCH_STEPS * filled.sum() / _SAMPLE_STEPS
    chosen = np.diff(np.cumsum(filled) // spacing, prepend=-1) > 0
    for extreme in (np.nanargmin, np.nanargmax):
        chosen[stretch[extreme(series.values, axis=0)]] = True
    rows = np.flatnonzero(chosen[stretch])
    return series.take(rows, stretch[rows])


def _standardised(points: Floats) -> Floats:
    """Return the rows that hold anything, with unit spread and the mean in place of what is missing."""
    points = points[~np.isnan(points).all(axis=1)]
    spread = np.nanstd(points, axis=0)
    return np.nan_to_num((points - np.nanmean(points, axis=0)) / np.where(spread > 0, spread, 1))


def _scatter(points: Floats) -> float:
    return float(points.var(axis=0).sum() * len(points)) if len(points) else 0.0


def _equal_shares(values: Floats, states: int) -> Integers:
    return np.searchsorted(np.quantile(values, np.arange(1, states) / states), values)


def _k_means(points: Floats, states: int, random: np.random.Generator) -> Integers:
    """Return labels from k-means++ seeds and a few rounds on at most 2,000 of the points."""
    few = points[random.permutation(len(points))[:2000]]
    centres = few[:1]
    distance = np.full(len(few), np.inf)
    for _ in range(states - 1):
        distance = np.minimum(distance, ((few - centres[-1]) ** 2).sum(axis=1))
        reach = np.cumsum(distance)
        centres = np.vstack([centres, few[np.searchsorted(reach, random.random() * reach[-1])]])
    for _ in range(4):
        members = _nearest(few, centres) == np.arange(states)[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ few / np.maximum(sizes, 1), centres)
    return _nearest(points, centres)


def _nearest(points: Floats, centres: Floats) -> Integers:
    return ((centres**2).sum(axis=1) / 2 - np.einsum("td,kd->tk", points, centres)).argmin(axis=1)
