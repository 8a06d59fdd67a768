"""Fits one model to all sequences."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.hmm.circular import Circular
from geoengine.hmm.counting import compare_counts, evidence_row
from geoengine.hmm.covariates import Logit
from geoengine.hmm.families import FAMILIES, blank_model
from geoengine.hmm.learning import convergence_tolerance, learn
from geoengine.hmm.model import StateModel, gaussian_steps_scaled
from geoengine.hmm.overlap import estimate_overlap
from geoengine.hmm.positive import Positive
from geoengine.hmm.search import Search
from geoengine.hmm.series import Series, as_series
from geoengine.hmm.structure import Hmm, Statistics
from geoengine.progress import Progress, silent

MOST_STATES = 20
MOST_VARIABLES = 30
MOST_COEFFICIENTS = 500


def fit_states(
    sequences: Any,
    states: int | str = "auto",
    *,
    families: Sequence[str] = (),
    step_column: int | None = None,
    covariates: Any = None,
    durations: Any = None,
    overlap: int | None = None,
    max_states: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> StateModel:
    """Fit a hidden Markov model. No starting values are needed.

    `sequences` is a list of (n,) or (n, d) arrays, with NaN for missing values; each starts its own chain.
    With `states="auto"` the evidence chooses among 1 to `max_states`.

    `families` names the distribution of each column: "gaussian" (the default), "gamma", "log-normal",
    "von-mises" or "wrapped-cauchy". `covariates` has an (n, c) array for each sequence; row t governs the move
    into step t. A Gaussian model without covariates is variational Bayes, and any other maximum likelihood.

    `step_column` is the index of the step lengths or speeds, if any. The rounding of positions is then kept from
    passing for states.

    `durations` has an (n,) array for each sequence: the time from each row to the next, in usual intervals. The
    `step_column` must then hold lengths, not speeds. Steps grow and turns spread as a fitted power of the duration.

    `overlap` is the length of the sliding windows that the values come from: 30 for `track_entropy`. The
    count is then chosen on windows that do not overlap, and every state must outlast a window. It is 1 for a
    plain series, and is judged from the values if not given.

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
    _check_fittable(series, 1 if states == "auto" else int(states), families)
    series = gaussian_steps_scaled(series, families, step_column)
    given, overlap = overlap, int(overlap or estimate_overlap(series))
    blank = blank_model(series, overlap, families, step_column)
    # Steps that merely drift are thinned like windows, but there is no window for their states to outlast.
    windowed = overlap > 1 and (given is not None or blank.is_variational)
    meter = _Meter(progress)
    tolerance = convergence_tolerance(series.observations, overlap)

    evidence: list[dict[str, Any]] = []
    if states == "auto":
        apart = series.thinned(overlap)
        states = 1
        if (~np.isnan(apart.values)).any(axis=0).all():
            search = Search(apart, blank, seed, meter.tick)
            fit, evidence = compare_counts(
                search,
                max_states,
                windowed or (overlap == 1 and _is_rounded_walk(blank)),
                lambda done: meter.begin("Choosing the number of states", done, max_states),
            )
            states = fit.hmm.n_states
    meter.begin("Fitting states")
    if evidence and overlap == 1:
        fit = search.finish(fit.hmm, tolerance)
    else:
        search = Search(series, blank, seed, meter.tick)
        fit = search.best(int(states), tolerance)
    if series.covariates.size and fit.status != "failed":
        meter.begin("Fitting covariates")
        fit = search.finish(_with_covariates(fit.hmm.estimate(), series), tolerance)
    progress(meter.stage, 1.0)
    model = StateModel.of(fit, evidence_row(fit, search.data), series.observations, overlap, evidence)
    return replace(model, step_column=step_column).in_order()


def _is_rounded_walk(blank: Hmm) -> bool:
    """Whether steps and turns come from coarsely rounded positions, whose zigzags pass for brief states."""
    is_rounded = any(isinstance(part, Positive) and part.unit for part in blank.families)
    return is_rounded and any(isinstance(part, Circular) for part in blank.families)


def refine(
    model: StateModel, gather: Callable[[StateModel], Statistics], progress: Progress = silent
) -> StateModel:
    """Carry a model of a sample to convergence on data that are held elsewhere.

    `gather(model)` returns the sum of `model.statistics` over all of those data.
    """
    meter = _Meter(progress)
    meter.begin("Fitting states")

    def expect(hmm: Hmm) -> Statistics:
        return gather(replace(model, fitted=hmm))

    first = expect(model.fitted)
    own = zip(model.fitted.emissions, first.parts[1:], strict=True)
    if any(isinstance(part, Positive | Circular) and sums.ndim > 2 for part, sums in own):
        model = model.for_any_duration()  # the sample was regular, but the rest is not
    tolerance = convergence_tolerance(first.observations, model.overlap)
    fit = learn(model.fitted.updated(first), expect, tolerance, tick=meter.tick)
    return replace(
        model,
        fitted=fit.hmm,
        status=fit.status,
        iterations=fit.iterations + 1,
        free_energy_history=tuple(fit.history),
        log_likelihood=float(expect(fit.hmm.estimate()).log_likelihood),
        observations=first.observations,
    ).in_order()


def _with_covariates(hmm: Hmm, series: Series) -> Hmm:
    states, terms = hmm.n_states, 1 + series.covariates.shape[1]
    if states * (states - 1) * terms > MOST_COEFFICIENTS:
        raise AnalysisError(
            f"{states} states and {terms - 1} covariates need {states * (states - 1) * terms} coefficients, and the "
            f"limit is {MOST_COEFFICIENTS}. Use fewer of either."
        )
    return replace(hmm, switching=Logit.without_effects(hmm.switching, series.covariates))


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


def _check_fittable(series: Series, states: int, families: Sequence[str]) -> None:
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
    for index, column in enumerate(series.covariates.T):
        check_varies(column, f"Covariate {index}")
    check_independent(
        series.covariates, [f"Covariate {index}" for index in range(series.covariates.shape[1])]
    )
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
