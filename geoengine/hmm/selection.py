"""Model selection: the best fit for a number of states, with no starting values from the user, and the best number."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm.em import Data, Fit, Hmm, Tick, run_em
from geoengine.hmm.emissions import FAMILIES, Circular, Positive, Timed, with_exponents
from geoengine.hmm.gaussian import Gaussian, vague_gaussian
from geoengine.hmm.series import Series
from geoengine.hmm.transitions import Markov, MarkovPosterior

_SCOUTING_ITERATIONS = 7
_FINAL_ITERATIONS = 100
_MOST_FINALISTS = 5
_SAMPLE_STEPS = 40_000
_STRETCH_STEPS = 200
# None of these depends on the size of a study. They part true from spurious states in benchmarks/state_counts.py.
_DISTINCT = 0.8  # certainty, with credit for persistence; splitting one skewed behaviour gives up to 0.78
_PERSISTENCE_CREDIT = 0.4
_LASTING = 0.5  # persistence
_LEAST_GAIN = 0.025  # nats for each value
_LEAST_SHARE = 1 / 8  # of the gain so far; the fourth slice of a continuum adds a tenth
_SHARP, _AMPLE_GAIN = 0.9, 0.05  # with this certainty, which slices do not reach, this gain is enough
_COARSE = 20  # units of rounding in the median step
_FLEETING = 0.2  # the chance of staying, in a state that is seldom more than one step
_PATIENCE = 2  # counts tried beyond the last that was any use


def initial_model(
    series: Series, overlap: int, families: Sequence[str] = (), step_column: int | None = None
) -> Hmm:
    """Return a one-state model that brings the families and the priors.

    Gaussian columns share one covariance matrix. If there are no others, the model is variational.
    """
    columns = range(series.values.shape[1])
    gaussian = tuple(column for column in columns if not families or families[column] == Gaussian.name)
    emissions = [FAMILIES[families[c]].vague(c, series.values[:, c]) for c in columns if c not in gaussian]
    for index, part in enumerate(emissions):
        if isinstance(part, Positive) and part.columns == (step_column,):
            emissions[index] = part.for_steps(series.values[:, step_column])
    if not series.is_regular:
        emissions = list(with_exponents(tuple(emissions), step_column))
    if not gaussian:
        return Hmm(Markov(np.zeros((1, 2))), tuple(emissions))
    posterior = vague_gaussian(series.values, gaussian, overlap)
    if not emissions:
        return Hmm(MarkovPosterior(np.zeros((1, 2))), (posterior,))
    return Hmm(Markov(np.zeros((1, 2))), (posterior.estimate(), *emissions))


def is_walk(hmm: Hmm) -> bool:
    """Whether a model has both step lengths and turns."""
    return all(any(isinstance(part, kind) for part in hmm.families) for kind in (Positive, Circular))


class Search:
    """Starts from many labellings of the steps, follows each a little way, and the best to the end."""

    def __init__(self, series: Series, initial: Hmm, seed: int, tick: Tick) -> None:
        """`initial` is a one-state model, which brings the families and priors."""
        self.initial, self.seed, self.tick = initial, seed, tick
        self.data = Data.prepare(series, initial)
        sample = _sample(series)
        self.sample = self.data if sample is series else Data.prepare(sample, initial)
        self.finalists = 1 if initial.is_variational and series.values.shape[1] == 1 else 3
        steps = (
            e.columns[0] for e in initial.emissions if isinstance(e, Timed) and isinstance(e.kind, Positive)
        )
        values = sample.as_if_regular(next(steps, None)).values
        self.points = _standardised(np.hstack([part.coordinates(values) for part in initial.emissions]))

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
        return run_em(hmm, self.sample.expect, tolerance, iterations, self.tick)

    def finish(self, hmm: Hmm, tolerance: float) -> Fit:
        """Carry a model on to convergence on the whole series."""
        return run_em(hmm, self.data.expect, tolerance, tick=self.tick)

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
            self.initial.transitions.at(np.log(counts)),
            tuple(e.reordered(copies) for e in self.initial.emissions),
        )
        return self.sample.with_emissions_of(hmm, membership)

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


def compare_counts(
    search: Search, max_states: int, begin: Callable[[int], None]
) -> tuple[Fit, list[dict[str, Any]]]:
    """Fit 1, 2, ... states until more stop helping. Return the chosen fit, and a row for each count."""
    series = search.data.series
    tolerance = 0.01 + 1e-5 * series.evidence
    # The zigzags of coarsely rounded positions are distinct too, but never last.
    must_last = (
        series.weight == 1
        and is_walk(search.initial)
        and any(
            isinstance(part, Positive) and _COARSE * part.unit > np.nanmedian(series.values[:, part.columns])
            for part in search.initial.families
        )
    )
    fits: list[Fit] = []
    rows: list[dict[str, Any]] = []
    chosen = 0
    for index in range(min(max_states, series.observations)):
        begin(index)
        fit = search.best(index + 1, tolerance, fits[-1].hmm if fits else None)
        if fit.status == "failed" and fits:
            break
        row = evidence_row(fit, search.data)
        if index:
            row |= _distinctness(fit.hmm.estimate(), search.data)
            row["gain"] = (row["log_likelihood"] - rows[-1]["log_likelihood"]) / series.evidence
            row["verdict"] = _verdict(row, rows, chosen, must_last)
            if row["verdict"] == "better" and _has_turning_points(fit.hmm.estimate()):
                row["verdict"] = "turning points"
        fits.append(fit)
        rows.append(row)
        if row["verdict"] == "better":
            chosen = index
        if index - chosen >= _PATIENCE and (row["gain"] < _AMPLE_GAIN or fit.collapsed):
            break
    return fits[chosen], [row | {"chosen": index == chosen} for index, row in enumerate(rows)]


def _verdict(row: dict[str, Any], fewer: list[dict[str, Any]], chosen: int, must_last: bool) -> str:
    """Judge a count against the one chosen so far. Evidence grows with the study, so it can only refuse."""
    gains = [each["gain"] for each in (*fewer[1:], row)]
    gain, so_far = np.mean(gains[chosen:]), sum(gains[:chosen])
    lasts = row["persistence"] > _LASTING
    if row["collapsed"]:
        return "collapsed"
    if row["certainty"] + _PERSISTENCE_CREDIT * max(row["persistence"], 0) < _DISTINCT or (
        must_last and not lasts
    ):
        return "indistinct"
    needed = max(_LEAST_GAIN, _LEAST_SHARE * so_far)
    if gain < (min(needed, _AMPLE_GAIN) if row["certainty"] >= _SHARP else needed):
        return "finer slices" if lasts else "slight gain"
    return "better" if row["log_evidence"] > fewer[chosen]["log_evidence"] else "weak evidence"


def _has_turning_points(hmm: Hmm) -> bool:
    """Whether a state is only the first step of another's bouts: as long as the rest, but after any turn.

    An animal may set off in any direction. That is distinct from how it goes on, but is no behaviour of its own.
    """
    if not is_walk(hmm):
        return False
    is_fleeting = np.diag(hmm.transitions.as_fitted()[1]) < _FLEETING
    others = [part for part in hmm.families if not isinstance(part, Circular)]
    means, sds = np.hstack([part.means for part in others]), np.hstack([part.sds for part in others])
    apart = np.abs(means[is_fleeting, None] - means[~is_fleeting])
    return bool((apart < sds[~is_fleeting]).all(axis=2).any())


def evidence_row(fit: Fit, data: Data) -> dict[str, Any]:
    """Return how well a fit explains the data. The evidence of point estimates is approximated by -BIC / 2."""
    estimate = fit.hmm.estimate()
    log_likelihood, parameters = float(data.expect(estimate).log_likelihood), estimate.n_parameters
    bic = parameters * math.log(max(data.series.evidence, 1)) - 2 * log_likelihood
    return {
        "states": estimate.n_states,
        "log_evidence": -fit.free_energy if fit.hmm.is_variational else -bic / 2,
        "log_likelihood": log_likelihood,
        "parameters": parameters,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": bic,
        **dict.fromkeys(("persistence", "certainty", "gain", "verdict")),
        "status": fit.status,
        "collapsed": fit.collapsed,
        "chosen": True,
    }


def _distinctness(hmm: Hmm, data: Data) -> dict[str, float]:
    """Return how well the worst state is known (its mean probability while the animal is in it) and how it lasts.

    Persistence is the least that any state, or the difference between any two, carries over to the next step.
    """
    probabilities = data.probabilities(hmm)
    seen = probabilities[:, data.series.observed]
    lasting = min(
        _least_correlation(probabilities, data.series), _least_contrast(hmm.transitions.as_fitted()[1])
    )
    return {
        "persistence": lasting,
        "certainty": float(((seen**2).sum(axis=1) / (seen.sum(axis=1) + 1e-9)).min()),
    }


def _least_contrast(transition: Floats) -> float:
    """Return the lowest lag-1 correlation of the chain that any two states would form on their own.

    Two halves of one behaviour last as long as it does, so each seems to persist. But within it they alternate
    at random, and score zero here.

    >>> round(_least_contrast(np.array([[0.9, 0.1], [0.2, 0.8]])), 2)
    0.7
    """
    stay = np.diag(transition)[:, None]
    kept = stay / (stay + transition)
    return float((kept + kept.T - 1)[np.triu_indices(len(transition), 1)].min())


def _least_correlation(probabilities: Floats, series: Series) -> float:
    """Return the lowest correlation of any state's probability from one observed step to the next."""
    pairs = np.flatnonzero(series.observed[1:] & series.observed[:-1] & (series.place[1:] > 0))
    if len(pairs) < 2:
        return 0.0
    now, then = (
        side - side.mean(axis=1, keepdims=True)
        for side in (probabilities[:, pairs], probabilities[:, pairs + 1])
    )
    spread = np.sqrt((now**2).mean(axis=1) * (then**2).mean(axis=1))
    if spread.min() < 0.01 / len(pairs):  # a state that is never visited
        return 0.0
    return float(((now * then).mean(axis=1) / spread).min())
