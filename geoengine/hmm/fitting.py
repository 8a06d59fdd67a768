"""Fits one model to all sequences, or one to each track."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.hmm.em import Data, Fit, Hmm, Statistics, Tick, convergence_tolerance, run_em
from geoengine.hmm.emissions import FAMILIES, Circular, Positive
from geoengine.hmm.gaussian import GaussianPosterior
from geoengine.hmm.labels import fit_labelled
from geoengine.hmm.logit import Logit
from geoengine.hmm.model import (
    StateModel,
    checked_labels,
    checked_owners,
    gaussian_steps_scaled,
    numbered_owners,
)
from geoengine.hmm.selection import Search, compare_counts, evidence_row, initial_model, is_walk
from geoengine.hmm.series import Series, as_series, estimate_overlap
from geoengine.hmm.smoothing import fit_penalised
from geoengine.hmm.transitions import Markov, MarkovPosterior
from geoengine.progress import Progress, silent

MOST_STATES = 20
MOST_VARIABLES = 30
MOST_COEFFICIENTS = 500
# The mean of a window's worth of sliding means varies 2/3 as much as one of them, so they count as 3/2.
_WORTH_OF_A_WINDOW = 1.5
# In independent observations:
_PRIOR_WEIGHT = 10.0  # what the pooled model counts for in each state
_LEAST_VISIT = 3.0  # what a track must have of a state to move it
_HELD_WEIGHT = 1e6


def fit_states(
    sequences: Any,
    states: int | str = "auto",
    *,
    families: Sequence[str] = (),
    step_column: int | None = None,
    covariates: Any = None,
    smooths: Sequence[range] = (),
    owners: Sequence[Hashable] | None = None,
    known: Any = None,
    durations: Any = None,
    overlap: int | None = None,
    max_states: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> StateModel:
    """Fit a hidden Markov model. No starting values are needed.

    A Gaussian model without covariates is variational Bayes, and any other maximum likelihood.

    - `sequences`: a list of (n,) or (n, d) arrays, with NaN for missing values. Each starts its own chain.
    - `states`: their number, or "auto" to choose among 1 to `max_states`.
    - `families`: the distribution of each column: "gaussian" (the default), "gamma", "log-normal", "von-mises" or
      "wrapped-cauchy".
    - `step_column`: the index of the step lengths, if any. Rounded positions are then kept from passing for states.
    - `covariates`: an (n, c) array for each sequence. Row t governs the transition into step t.
    - `smooths`: a range of columns of the covariates for each `Spline.table` among them. How far each bends is
      chosen from the data.
    - `owners`: the animal of each sequence. Each animal then has a random intercept in every transition.
    - `known`: an (n,) array for each sequence, of states counted from 0, with NaN where the state is not known.
      The model's `label_order` says which state each became, and `held_out` how well it predicts them.
    - `durations`: an (n,) array for each sequence, of the time from each row to the next in usual intervals. Steps
      grow, and turns spread, as a fitted power of it. The `step_column` must then hold lengths, not speeds.
    - `overlap`: the length of the sliding windows that the values come from: 30 for `track_entropy`, and 1 for a
      plain series. The fit is then to separate windows, and each row counts as its share of one when it is given a
      state. If not given it is judged from the values, but steps with turns are fitted one by one, as in moveHMM.
    - `seed`: of the starting points. `progress(stage, done)` is called along the way.

    >>> noise = np.random.default_rng(0).normal(size=400)
    >>> model = fit_states([np.repeat([1, 8, 1, 8], 100) + noise])
    >>> model.n_states, model.means.round().tolist()
    (2, [[1.0], [8.0]])
    """
    if states != "auto":
        _check_whole("states", states, 1, MOST_STATES)
    _check_whole("max_states", max_states, 1, MOST_STATES)
    if overlap is not None:
        _check_whole("overlap", overlap, 1)
    _check_whole("seed", seed, 0)
    series = as_series(sequences, covariates, durations)
    families = [families] if isinstance(families, str) else list(families)
    if step_column is not None:
        _check_whole("step_column", step_column, 0, series.values.shape[1] - 1)
    names: list[str] = []
    if owners is not None:
        names, owner = numbered_owners(sequences, owners)
        series = replace(series, owner=owner[series.chain])
    if known is not None:
        series = replace(series, known=checked_labels(known, series, MOST_STATES))
    if series.known is not None:
        labels = int(series.known.max()) + 1
        states = max(labels, 2) if states == "auto" else states
        _check_whole("states", states, labels, MOST_STATES)
    _check_fittable(series, 1 if states == "auto" else int(states), families, smooths, names)
    series = gaussian_steps_scaled(series, families, step_column)
    # Steps with turns are modelled one by one, as in moveHMM, even where they drift.
    given, overlap = overlap, int(overlap or estimate_overlap(series))
    initial = initial_model(series, overlap, families, step_column)
    window = 1 if given is None and is_walk(initial) else overlap
    initial = replace(initial, transitions=replace(initial.transitions, window=window))
    meter = _Meter(progress)
    bare = replace(series, known=None)
    search = Search(bare.separate_windows(window)[0], initial, seed, meter.tick)
    tolerance = convergence_tolerance(search.data.series.evidence, overlap // window)

    evidence: list[dict[str, Any]] = []
    if states == "auto":
        apart = (
            search
            if window == overlap
            else Search(series.separate_windows(overlap)[0], initial, seed, meter.tick)
        )
        fit, evidence = compare_counts(
            apart, max_states, lambda done: meter.begin("Choosing the number of states", done, max_states)
        )
        states = fit.hmm.n_states
    meter.begin("Fitting states")
    fit = (
        search.finish(fit.hmm, tolerance)
        if evidence and window == overlap
        else search.best(int(states), tolerance)
    )
    data, tempering, labelled = search.data, min(_WORTH_OF_A_WINDOW / window, 1.0), {}
    if series.known is not None and fit.status != "failed":
        meter.begin("Fitting known states")
        fit, data, held_out = fit_labelled(fit.hmm, series, tempering, tolerance, meter.tick)
        labelled = {
            "held_out": held_out,
            "label_order": tuple(range(fit.hmm.n_states)),
            "label_weight": data.series.label_weight,
        }
    if (series.covariates.size or names) and fit.status != "failed":
        meter.begin("Fitting covariates")
        start = _with_covariates(fit.hmm.estimate(), series, smooths, names)
        fit = run_em(start, data.expect, tolerance, tick=meter.tick)
        if (smooths or names) and start.n_states > 1 and fit.status != "failed":
            fit = fit_penalised(fit, data, tolerance, meter.tick)
    if data.series.label_weight != 1:  # the log-likelihood counts each step once
        data = Data.prepare(replace(data.series, label_weight=1.0), fit.hmm)
    progress(meter.stage, 1.0)
    settings = {"overlap": overlap, "step_column": step_column, "tempering": tempering} | labelled
    return _model_of(_averaged(fit, data.expect), data, evidence, **settings).in_order()


def _averaged(fit: Fit, expect: Callable[[Hmm], Statistics]) -> Fit:
    if not isinstance(logit := fit.hmm.transitions, Logit) or fit.status == "failed":
        return fit
    return fit._replace(hmm=replace(fit.hmm, transitions=logit.averaged(expect(fit.hmm).parts[0])))


def _model_of(fit: Fit, data: Data, evidence: list[dict[str, Any]], **settings: Any) -> StateModel:
    """Without rivals, a fit's own row is all the evidence."""
    row, observations = evidence_row(fit, data), math.ceil(data.series.evidence - 1e-6)
    record = (fit.status, fit.iterations, tuple(fit.history), row["log_likelihood"], observations)
    return StateModel(fit.hmm, *record, evidence=evidence or [row], **settings)


def refine(
    model: StateModel, gather: Callable[[StateModel], Statistics], progress: Progress = silent
) -> StateModel:
    """Carry a model of a sample to convergence on data that are held elsewhere.

    `gather(model)` returns the sum of `model.statistics` over all of those data.

    >>> parts = np.repeat([1, 8, 1, 8], 100) + np.random.default_rng(0).normal(size=(2, 400))
    >>> refine(fit_states(parts[0], 2), lambda m: m.statistics(parts[0]) + m.statistics(parts[1])).observations
    800
    """
    meter = _Meter(progress)
    meter.begin("Fitting states")

    def expect(hmm: Hmm) -> Statistics:
        return gather(replace(model, fitted=hmm))

    first = expect(model.fitted)
    own = zip(model.fitted.emissions, first.parts[1:], strict=True)
    if any(isinstance(part, Positive | Circular) and sums.ndim > 2 for part, sums in own):
        model = model.for_any_duration()  # the sample was regular, but the rest is not
    tolerance = convergence_tolerance(first.observations, model.overlap // model.window)
    fit = _averaged(run_em(model.fitted.updated(first), expect, tolerance, tick=meter.tick), expect)
    return replace(
        model,
        fitted=fit.hmm,
        status=fit.status,
        iterations=fit.iterations + 1,
        free_energy_history=tuple(fit.history),
        log_likelihood=float(expect(fit.hmm.estimate()).log_likelihood),
        observations=round(first.observations),
    ).in_order()


def _with_covariates(hmm: Hmm, series: Series, smooths: Sequence[range], owners: Sequence[str]) -> Hmm:
    states, terms = hmm.n_states, 1 + series.covariates.shape[1]
    if states * (states - 1) * terms > MOST_COEFFICIENTS:
        raise AnalysisError(
            f"{states} states and {terms - 1} terms of covariates need {states * (states - 1) * terms} "
            f"coefficients, and the limit is {MOST_COEFFICIENTS}. Use fewer of either, or fewer knots in the smooths."
        )
    owners = owners if states > 1 else ()
    return replace(
        hmm, transitions=Logit.without_effects(hmm.transitions, series.covariates, smooths, owners)
    )


class _Meter:
    """Reports work of unknown length as a share that creeps towards the end of the current piece."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.stage, self.done, self.pieces, self.ticks = "", 0, 1, 0

    def begin(self, stage: str, done: int = 0, pieces: int = 1) -> None:
        self.stage, self.done, self.pieces, self.ticks = stage, done, pieces, 0

    def tick(self) -> None:
        self.progress(self.stage, (self.done + self.ticks / (self.ticks + 60)) / self.pieces)
        self.ticks += 1


def _check_whole(name: str, value: Any, lowest: int, highest: float = np.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        span = f"from {lowest} to {highest}" if highest < np.inf else f"of at least {lowest}"
        either = "'auto' or " if name == "states" else ""
        raise OptionError(f"{name} must be {either}a whole number {span}, not {value!r}.")


def _check_fittable(
    series: Series, states: int, families: Sequence[str], smooths: Sequence[range], owners: Sequence[str]
) -> None:
    variables = series.values.shape[1]
    if variables > MOST_VARIABLES:
        raise InputError(
            f"The sequences have {variables} variables, and the limit is {MOST_VARIABLES}. "
            "Rows are steps in time; pass several sequences as a list."
        )
    if families and (len(families) != variables or not set(families) <= FAMILIES.keys()):
        raise OptionError(
            f"families must name one of {', '.join(FAMILIES)} for each of {variables} column(s), not {families}."
        )
    for index, column in enumerate(series.values.T):
        check_varies(column, "The series" if variables == 1 else f"Column {index}")
    columns, bends = range(series.covariates.shape[1]), [column for smooth in smooths for column in smooth]
    if not all(isinstance(smooth, range) and smooth.step == 1 and smooth for smooth in smooths) or len(
        set(bends).intersection(columns)
    ) < len(bends):
        raise OptionError(
            f"smooths must be separate ranges of the {len(columns)} covariate(s), not {smooths}."
        )
    straight = [column for column in columns if column not in bends]
    for column in straight:
        check_varies(series.covariates[:, column], f"Covariate {column}")
    check_independent(series.covariates[:, straight], [f"Covariate {column}" for column in straight])
    if len(owners) == 1:
        raise AnalysisError("Random intercepts need at least two animals, and there is one.")
    if series.observations < states:
        raise AnalysisError(
            f"{series.observations} values are too few for {states} states. Ask for fewer states."
        )


def check_independent(covariates: Floats, names: Sequence[str]) -> None:
    """Refuse covariates whose effects could not be told apart. Each must vary."""
    if len(names) > 1:
        standardised = np.nan_to_num(
            (covariates - np.nanmean(covariates, axis=0)) / np.nanstd(covariates, axis=0)
        )
        products = standardised.T @ standardised / len(standardised)
        for count, name in enumerate(names, start=1):
            if np.linalg.eigvalsh(products[:count, :count])[0] < 1e-9:
                raise AnalysisError(
                    f"{name} follows from the covariates before it, so its effect cannot be told apart. Leave it out."
                )


def check_varies(values: Any, name: str) -> None:
    """Refuse values that could not tell states apart."""
    lowest, highest = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if lowest > highest:
        raise AnalysisError(f"{name} holds no values, so there is nothing to fit.")
    if highest - lowest <= 1e-13 * max(abs(lowest), abs(highest)):
        raise AnalysisError(f"{name} holds one constant value, {lowest:g}, which cannot tell states apart.")


@dataclass(frozen=True, eq=False)
class TrackModels:
    """The model of all tracks together, and each track's own."""

    pooled: StateModel
    models: dict[Hashable, StateModel]

    @property
    def n_states(self) -> int:
        return self.pooled.n_states

    def decode(
        self,
        sequences: Any,
        owners: Sequence[Hashable],
        *,
        durations: Any = None,
        progress: Progress = silent,
    ) -> tuple[Floats, Integers]:
        """Like `StateModel.decode`, with each track's own model; an unknown track gets the pooled one."""
        series, owners = _owned(sequences, owners, durations)
        decoded = [self.pooled.decode([[]])]
        for chain, owner in enumerate(owners):
            progress("Assigning states", chain / len(owners))
            decoded.append(self.models.get(owner, self.pooled).decode(series.chains(chain, chain + 1)))
        probabilities, paths = zip(*decoded, strict=True)
        return np.concatenate(probabilities), np.concatenate(paths)


def _owned(sequences: Any, owners: Sequence[Hashable], durations: Any) -> tuple[Series, list[Hashable]]:
    """Return the series, and the owner of each of its chains."""
    lengths = np.diff(sequences.offsets) if isinstance(sequences, Series) else [len(s) for s in sequences]
    kept = [owner for owner, length in zip(checked_owners(owners, lengths), lengths, strict=True) if length]
    return as_series(sequences, None, durations), kept


def fit_each(
    sequences: Any,
    owners: Sequence[Hashable],
    states: int | str = "auto",
    *,
    families: Sequence[str] = (),
    step_column: int | None = None,
    durations: Any = None,
    overlap: int | None = None,
    max_states: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> TrackModels:
    """Fit a model to each track. `owners[i]` is the track of sequence i; the rest is as for `fit_states`.

    The pooled model sets the number of states, and is each track's starting point and weak prior. So a short
    track stays close to it, and a state that a track never visits is left unused.

    >>> noise = np.random.default_rng(0).normal(size=400)
    >>> each = fit_each([np.repeat([1, high, 1, high], 100) + noise for high in (8, 10)], ["ann", "bo"], 2)
    >>> each.models["bo"].means.round().tolist()
    [[1.0], [10.0]]
    """
    whole, owners = _owned(sequences, owners, durations)
    owned: dict[Hashable, list[Integers]] = {}
    for chain, owner in enumerate(owners):
        owned.setdefault(owner, []).append(np.arange(*whole.offsets[chain : chain + 2]))
    pooled = fit_states(
        whole,
        states,
        families=families,
        step_column=step_column,
        overlap=overlap,
        max_states=max_states,
        seed=seed,
        progress=progress,
    )
    totals = pooled.statistics(whole)
    whole = gaussian_steps_scaled(whole, pooled.families, step_column)
    models = {}
    for done, (owner, own) in enumerate(owned.items()):
        rows = np.concatenate(own)
        series = whole.take(rows, whole.chain[rows])
        if series.observations:
            models[owner] = _adapt(
                pooled, totals, series, partial(progress, "Fitting each track", done / len(owned))
            )
    return TrackModels(pooled, models)


def _adapt(pooled: StateModel, totals: Statistics, series: Series, tick: Tick) -> StateModel:
    """Fit one track. A state that it barely visits, or that strays into another's range, is held in place."""
    series, redundancy = series.separate_windows(pooled.window)[0], pooled.overlap // pooled.window
    data = Data.prepare(series, pooled.hmm)
    pooled_terms = np.hstack([block.log_emission(pooled.hmm) for block in data.blocks])
    held = (
        data.probabilities(pooled.hmm)[:, series.observed].sum(axis=1) * series.weight
        < _LEAST_VISIT * redundancy
    )
    tolerance = 10 * convergence_tolerance(series.evidence, redundancy)
    while True:
        start = _at_prior(pooled, totals, np.where(held, _HELD_WEIGHT, _PRIOR_WEIGHT * redundancy))
        fit = run_em(start, data.expect, tolerance, tick=tick)
        likeliest = np.einsum("kt,jt->kj", data.probabilities(fit.hmm), pooled_terms).argmax(axis=1)
        strayed = (likeliest != np.arange(pooled.n_states)) & ~held
        if not strayed.any():
            return _model_of(
                fit,
                data,
                [],
                overlap=pooled.overlap,
                step_column=pooled.step_column,
                tempering=pooled.tempering,
            )
        held |= strayed


def _at_prior(pooled: StateModel, totals: Statistics, weight: Floats) -> Hmm:
    # The pooled transitions count for as long as it takes to leave each state once.
    initial, transition = pooled.hmm.transitions.as_fitted()
    counts = np.column_stack([initial, transition / np.maximum(1 - np.diag(transition)[:, None], 1e-4)])
    if pooled.fitted.is_variational:
        posterior = GaussianPosterior.around(pooled.hmm.emissions[0], weight)
        return Hmm(MarkovPosterior(np.log(counts + 0.5), counts + 0.5, window=pooled.window), (posterior,))
    parts: Any = zip(pooled.hmm.emissions, totals.parts[1:], strict=True)
    return Hmm(
        Markov(np.log(counts), counts, window=pooled.window),
        tuple(part.as_prior(sums, weight) for part, sums in parts),
    )
