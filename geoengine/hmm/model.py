"""A fitted model: its parameters, what it says about sequences, and its serialisation as plain JSON values."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from geoengine.arrays import Floats, Integers
from geoengine.errors import InputError
from geoengine.hmm.em import Block, Data, Emission, Family, Hmm, Statistics, Status, TransitionModel
from geoengine.hmm.emissions import FAMILIES, Circular, Timed, with_exponents
from geoengine.hmm.gaussian import Gaussian
from geoengine.hmm.logit import RANGES, Logit
from geoengine.hmm.series import Series, as_series
from geoengine.hmm.transitions import Markov, long_run_shares
from geoengine.hmm.uncertainty import Uncertainty, measure_uncertainty, parameter_rows
from geoengine.kernels import kernel
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent

_FARTHEST = 1e-15  # the least probability that a residual can show: about 8 standard deviations
FORMAT_VERSION = 2
_MOST_UPDATES, _SETTLED = 200, 1e-4  # of the log odds of new owners


@dataclass(frozen=True, eq=False, repr=False)
class StateModel:
    """A hidden Markov model. States are numbered from 0, by rising mean of the first variable.

    `status` is "converged", "capped" (stopped at the limit of iterations) or "failed" (the arithmetic broke
    down). `evidence` has a row for each number of states that was tried, on every `overlap`-th value.

    Methods take `sequences`, `covariates` and `durations` as `fit_states` does, or one of each for a `sequence`.

    >>> from geoengine import fit_states
    >>> model = fit_states([np.repeat([1, 8, 1, 8], 100) + np.random.default_rng(0).normal(size=400)])
    >>> StateModel.from_dict(model.to_dict()).viterbi([0.5, 1.2, 7.7]).tolist()
    [0, 0, 1]
    """

    fitted: Hmm  # posteriors, if the fit was variational
    status: Status
    iterations: int
    free_energy_history: tuple[float, ...]
    log_likelihood: float
    observations: int
    overlap: int
    evidence: list[dict[str, Any]]
    step_column: int | None = None  # the variable whose values grow with the duration of a step
    tempering: float = 1.0  # the power of each row's likelihood when it is given a state
    held_out: Integers | None = (
        None  # each labelled row's state, by a fit without that label; -1 for the others
    )
    label_order: tuple[int, ...] = ()  # the state that each number in `known` became
    label_weight: float = 1.0  # how many times the values of a labelled row counted in the fit

    def in_order(self) -> StateModel:
        """Number the states by the first variable that is not an angle or, if all are, by concentration."""
        linear = [
            column
            for family in self.hmm.families
            if not isinstance(family, Circular)
            for column in family.columns
        ]
        key = self.means[:, min(linear)] if linear else -self.sds[:, 0]
        order = np.argsort(key, kind="stable")
        became = np.append(np.argsort(order), -1)
        return replace(
            self,
            fitted=self.fitted.reordered(order),
            held_out=None if self.held_out is None else became[self.held_out],
            label_order=tuple(became[list(self.label_order)].tolist()),
        )

    def __repr__(self) -> str:
        return f"StateModel({self.n_states} states, {self.status}, means={self.means.round(4).tolist()})"

    @cached_property
    def hmm(self) -> Hmm:
        """The point estimates, which give sequences their states."""
        return self.fitted.estimate()

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.fitted.n_states

    @property
    def window(self) -> int:
        """How many rows apart the fitted values were: `overlap`, or 1 if each row counted in full."""
        return self.fitted.transitions.window

    @property
    def is_continuum(self) -> bool:
        """Whether one more state would last too, but only slice the data more finely. Known if the count was chosen."""
        return any(row.get("verdict") == "finer slices" for row in self.evidence[self.n_states :][:1])

    @property
    def families(self) -> tuple[str, ...]:
        """The family of each variable."""
        named = sorted((column, family.name) for family in self.hmm.families for column in family.columns)
        return tuple(name for _, name in named)

    @property
    def free_energy(self) -> float:
        """What the fit lowered, in nats. If variational, its negative is a lower bound on the log evidence."""
        return self.free_energy_history[-1]

    @property
    def n_parameters(self) -> int:
        return self.hmm.n_parameters

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.observations) - 2 * self.log_likelihood

    @property
    def means(self) -> Floats:
        """The mean of each variable in each state, as (states, variables)."""
        return self.hmm.by_variable([family.means for family in self.hmm.families])

    @property
    def sds(self) -> Floats:
        """The standard deviations, as (states, variables)."""
        return self.hmm.by_variable([family.sds for family in self.hmm.families])

    @property
    def initial(self) -> Floats:
        """The probability of starting in each state."""
        return self.hmm.transitions.typical()[0]

    @property
    def transition(self) -> Floats:
        """The probability of moving from the row's state to the column's in one step, averaged over the data."""
        return self.hmm.transitions.typical()[1]

    @property
    def owners(self) -> tuple[str, ...]:
        """Those who have a random intercept of their own."""
        logit = self.hmm.transitions
        return logit.owners if isinstance(logit, Logit) else ()

    def transitions_at(self, covariates: Any = None, owner: Hashable | None = None) -> Floats:
        """Return a (from, to) matrix for each row of covariates, in the population or for one of the `owners`."""
        table = (
            np.full((1, self.n_covariates), np.nan) if covariates is None else as_series([covariates]).values
        )
        self._check_covariates(table)
        if owner is not None:
            if str(owner) not in self.owners:
                raise InputError(f"The model has no intercept for {owner!r}. See `for_owners`.")
            table = np.column_stack([table, np.full(len(table), self.owners.index(str(owner)))])
        return self.hmm.transitions.matrices(table)

    def long_run_shares(self, covariates: Any = None) -> Floats:
        """Return the share of time in each state, over the data or if the covariates stayed at each row given."""
        return long_run_shares(self.transition if covariates is None else self.transitions_at(covariates))

    def for_owners(
        self, sequences: Any, owners: Sequence[Hashable], covariates: Any = None, *, durations: Any = None
    ) -> StateModel:
        """Return the model with random intercepts for other owners, from their own sequences. The rest is held."""
        series = self._series(sequences, covariates, durations)
        if not self.owners or not len(series):
            return self
        names, owner = numbered_owners(sequences, owners)
        series = replace(series, owner=owner[series.chain]).separate_windows(self.window)[0]
        hmm: Any = self._suited(series).hmm
        data, logit = Data.prepare(series, hmm), hmm.transitions.with_owners(names)
        for _ in range(_MOST_UPDATES):
            before, logit = (
                logit,
                logit.with_owners_updated(data.expect(replace(hmm, transitions=logit)).parts[0]),
            )
            if np.abs(logit.own - before.own).max() < _SETTLED:
                break
        return replace(self, fitted=replace(self.fitted, transitions=logit))

    def with_average(self, series: Series) -> StateModel:
        """Return the model with `transition` averaged over a series, unless it has that of its own data."""
        logit = self.hmm.transitions
        if not isinstance(logit, Logit) or logit.average is not None or not len(series):
            return self
        averaged = logit.averaged(self.statistics(series).parts[0])
        return replace(self, fitted=replace(self.fitted, transitions=averaged))

    def probabilities(self, sequence: Any, covariates: Any = None, *, durations: Any = None) -> Floats:
        """Return the (n, states) probability of each state at each step, given the whole sequence."""
        return self.decode([sequence], _listed(covariates), durations=_listed(durations))[0]

    def viterbi(self, sequence: Any, covariates: Any = None, *, durations: Any = None) -> Integers:
        """Return the likeliest path of states through one sequence."""
        return self.decode([sequence], _listed(covariates), durations=_listed(durations))[1]

    def decode(
        self,
        sequences: Any,
        covariates: Any = None,
        *,
        durations: Any = None,
        owners: Sequence[Hashable] | None = None,
        known: Any = None,
        progress: Progress = silent,
    ) -> tuple[Floats, Integers]:
        """Return the probabilities and the likeliest path for all sequences, laid end to end.

        Sequences take the random intercepts of their `owners`, where the model has them. `known` is as it was fitted.
        """
        series = self._anchored(
            self.owned(self._series(sequences, covariates, durations), owners, sequences), known
        )
        if not len(series):
            return np.empty((0, self.n_states)), np.empty(0, dtype=np.int16)
        hmm = self._suited(series).hmm
        probabilities, paths = zip(
            *thread_map(
                lambda part: Block(part, hmm).decode(hmm, self.tempering),
                series.blocks(),
                progress,
                "Assigning states",
            ),
            strict=True,
        )
        return np.concatenate(probabilities), np.concatenate(paths)

    def residuals(
        self,
        sequences: Any,
        covariates: Any = None,
        *,
        durations: Any = None,
        seed: int = 0,
        progress: Progress = silent,
    ) -> Floats:
        """Return pseudo-residuals, which are independent and standard normal if the model is right.

        Each value is forecast from those a whole number of windows before it, and is independent only of them.
        """
        series = self._series(sequences, covariates, durations)
        series, rows = series.separate_windows(self.window, every_phase=True)

        hmm = self._suited(series).hmm

        def of(numbered: tuple[int, Series]) -> Floats:
            return _pseudo_residuals(hmm, numbered[1], np.random.default_rng([seed, numbered[0]]))

        residuals = np.empty(series.values.shape)
        if len(series):
            residuals[rows] = np.vstack(
                thread_map(of, list(enumerate(series.blocks())), progress, "Checking the fit")
            )
        return residuals

    def uncertainty(
        self,
        sequences: Any,
        covariates: Any = None,
        *,
        durations: Any = None,
        owners: Sequence[Hashable] | Integers | None = None,
        times: Floats | None = None,
        places: Floats | None = None,
        animals: Integers | None = None,
        known: Any = None,
        progress: Progress = silent,
    ) -> Uncertainty:
        """Return the 95% intervals, given the data that were fitted.

        `owners[i]` is the animal or group of sequence i; with groups, `animals[i]` may say which member. Give the
        `times` and the (steps, 2) `places` of all steps, laid end to end, where sequences share weather or ground.
        """
        series = self._anchored(
            self.owned(self._series(sequences, covariates, durations), owners, sequences), known
        )
        if self.owners and (series.owner is None or series.owner.min() < 0):
            raise InputError("The model has random intercepts. Give the `owners` that it was fitted with.")
        groupings = [numbered_owners(sequences, each)[1] for each in (owners, animals) if each is not None]
        groupings = groupings or [np.arange(len(series.offsets) - 1)]
        return measure_uncertainty(self.hmm, series, groupings, times, places, progress)

    def parameters(
        self,
        uncertainty: Uncertainty | None = None,
        *,
        variables: Sequence[str] = (),
        covariates: Sequence[str] = (),
        interval: float = 1.0,
    ) -> list[dict[str, Any]]:
        """Return a row for each parameter, with its interval if the `uncertainty` is given. States count from 1 here.

        `variables` and `covariates` are their names, and `interval` is the time that a usual step takes.
        """
        variables = variables or [f"column {index}" for index in range(len(self.families))]
        covariates = covariates or [f"covariate {index}" for index in range(self.n_covariates)]
        return parameter_rows(self.hmm, uncertainty, variables, covariates, interval)

    def statistics(self, sequences: Any, covariates: Any = None, *, durations: Any = None) -> Statistics:
        """Return what one iteration of `refine` needs to know about some sequences."""
        series = self._series(sequences, covariates, durations).separate_windows(self.window)[0]
        fitted = self._suited(series).fitted
        return Data.prepare(series, fitted).expect(fitted)

    def simulate(self, length: int, covariates: Any = None, *, seed: Any = 0) -> tuple[Floats, Integers]:
        """Return (length, variables) values and their states. Covariates stay at their means if not given."""
        table = (
            np.full((length, self.n_covariates), np.nan)
            if covariates is None
            else as_series([covariates]).values
        )
        self._check_covariates(table)
        if not 0 < length == len(table):
            raise InputError(
                f"The length must be at least 1, with a row of covariates for each step, not {length}."
            )
        return _simulate(self.hmm, table, np.random.default_rng(seed))

    @property
    def n_covariates(self) -> int:
        return self.hmm.transitions.n_covariates

    def to_dict(self) -> dict[str, Any]:
        """Return the model as plain JSON values."""
        return _describe(self.hmm) | {
            "status": self.status,
            "iterations": self.iterations,
            "free_energy_history": list(self.free_energy_history),
            "log_likelihood": self.log_likelihood,
            "observations": self.observations,
            "overlap": self.overlap,
            "evidence": self.evidence,
            "step_column": self.step_column,
            "tempering": self.tempering,
        }

    @classmethod
    def from_dict(cls, document: Any, step_column: int | None = None) -> StateModel:
        """Return the model that `to_dict` described, or raise `InputError`. Format 1 lacks its `step_column`."""
        with reading_model():
            hmm = _restore(document)
            if document["status"] not in ("converged", "capped", "failed"):
                raise ValueError(f"its status is {document['status']!r}")
            history = tuple(map(float, document["free_energy_history"]))
            iterations, observations, overlap = (
                int(document[key]) for key in ("iterations", "observations", "overlap")
            )
            if not history or min(observations, overlap) < 1:
                raise ValueError("it has no record of its fit")
            evidence = [dict(row) for row in document["evidence"]]
            step_column = document.get("step_column", step_column)
            if step_column is not None and step_column not in range(
                sum(len(e.columns) for e in hmm.emissions)
            ):
                raise ValueError("its step_column is not one of its columns")
            tempering = float(document.get("tempering", 1))
            if not 0 < tempering <= 1:
                raise ValueError("its tempering must be above 0, and at most 1")
            return cls(
                hmm,
                document["status"],
                iterations,
                history,
                float(document["log_likelihood"]),
                observations,
                overlap,
                evidence,
                None if step_column is None else int(step_column),
                tempering,
            )

    def for_any_duration(self) -> StateModel:
        """Return the model with duration exponents: those fitted, or else those that its turns imply."""
        emissions = with_exponents(self.fitted.emissions, self.step_column)
        return replace(self, fitted=replace(self.fitted, emissions=emissions))

    def _suited(self, series: Series) -> StateModel:
        return self if series.is_regular else self.for_any_duration()

    def _series(self, sequences: Any, covariates: Any, durations: Any) -> Series:
        series = as_series(sequences, covariates, durations)
        if len(series):
            if series.values.shape[1] != len(self.families):
                raise InputError(
                    f"The model takes {len(self.families)} column(s), but was given {series.values.shape[1]}."
                )
            self._check_covariates(series.covariates)
        return gaussian_steps_scaled(series, self.families, self.step_column)

    def owned(self, series: Series, owners: Any, sequences: Any = None) -> Series:
        """Return a series whose chains, or the `sequences` that it was made of, have these owners."""
        if not self.owners or owners is None or series.owner is not None or not len(series):
            return series
        names, owner = numbered_owners(series if sequences is None else sequences, owners)
        numbers = {name: number for number, name in enumerate(self.owners)}
        return replace(series, owner=np.array([numbers.get(name, -1) for name in names])[owner[series.chain]])

    def _anchored(self, series: Series, known: Any) -> Series:
        if known is not None:
            became = np.append(self.label_order or range(self.n_states), -1)
            series = replace(series, known=became[checked_labels(known, series, self.n_states)])
        return series if series.known is None else replace(series, label_weight=self.label_weight)

    def _check_covariates(self, table: Floats) -> None:
        if table.shape[1] != self.n_covariates:
            raise InputError(
                f"The model takes {self.n_covariates} covariate(s), but was given {table.shape[1]}."
            )


def gaussian_steps_scaled(series: Series, families: Sequence[str], step_column: int | None) -> Series:
    """Gaussian steps share a covariance matrix with other variables, so their exponent is fixed at 1/2."""
    is_gaussian = step_column is not None and (not families or families[step_column] == "gaussian")
    return series.as_if_regular(step_column) if is_gaussian else series


def checked_owners(owners: Any, sequences: Any) -> Any:
    """Return the owners, if there is one for each sequence."""
    if len(owners) != len(sequences):
        raise InputError(f"There are {len(sequences)} sequences but {len(owners)} owners. Give one for each.")
    return owners


def checked_labels(known: Any, series: Series, states: int) -> Integers:
    """Return the known state of each step, or -1."""
    given = as_series(known)
    if given.values.shape != (len(series), 1) or not np.array_equal(given.offsets, series.offsets):
        raise InputError(
            "Give one array of known states for each sequence, with a value for each of its rows."
        )
    if not given.observations or not np.isin(given.values[given.observed], np.arange(states)).all():
        raise InputError(f"Known states must be whole numbers from 0 to {states - 1}, and not all NaN.")
    return np.nan_to_num(given.values[:, 0], nan=-1).astype(int)


def numbered_owners(sequences: Any, owners: Any) -> tuple[list[str], Integers]:
    """Return the owners' names in the order that they come, and the number of the owner of each chain."""
    lengths = np.diff(sequences.offsets) if isinstance(sequences, Series) else [len(s) for s in sequences]
    kept = [
        str(owner) for owner, length in zip(checked_owners(owners, lengths), lengths, strict=True) if length
    ]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(kept))}
    return list(numbers), np.array([numbers[name] for name in kept], dtype=int)


def _listed(covariates: Any) -> Any:
    return None if covariates is None else [covariates]


def _pseudo_residuals(hmm: Hmm, series: Series, random: np.random.Generator) -> Floats:
    """Return where each value falls in its forecast from the steps before it, as a standard normal deviate."""
    forecast = Block(series, hmm).forecasts(hmm)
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


def _simulate(hmm: Hmm, covariates: Floats, random: np.random.Generator) -> tuple[Floats, Integers]:
    """Return the values and states of one chain, with a step for each row of covariates."""
    initial = hmm.transitions.typical()[0]
    states = np.empty(len(covariates), dtype=np.int16)
    states[0] = random.choice(hmm.n_states, p=initial / initial.sum())
    moves = hmm.transitions.matrices(covariates if covariates.size else covariates[:1])
    _walk(np.ascontiguousarray(moves), random.random(len(states)), states)
    return emit(hmm, states, random), states


def emit(hmm: Hmm, states: Integers, random: np.random.Generator) -> Floats:
    """Return (steps, variables) values for a path of states."""
    return hmm.by_variable([family.draw(states, random) for family in hmm.families])


@kernel
def _walk(moves: Floats, uniforms: Floats, states: Integers) -> None:
    for t in range(1, len(states)):
        state, left = 0, uniforms[t]
        while state < moves.shape[1] - 1:
            left -= moves[t if len(moves) > 1 else 0, states[t - 1], state]
            if left < 0:
                break
            state += 1
        states[t] = state


def _describe(hmm: Hmm) -> dict[str, Any]:
    """Return the parameters of a model of point estimates."""
    initial, transition = hmm.transitions.typical()
    document = {
        "format_version": FORMAT_VERSION,
        "n_states": hmm.n_states,
        "initial": initial.tolist(),
        "transition": transition.tolist(),
        "fitted_window": hmm.transitions.window,  # model.json has the "window" of entropy beside it
        "emissions": [_describe_emission(part) for part in hmm.emissions],
    }
    if isinstance(logit := hmm.transitions, Logit):
        tables = {key: getattr(logit, key) for key in ("coefficients", *RANGES, "average")}
        document["logit"] = {key: table.tolist() for key, table in tables.items() if table is not None}
        if logit.sds is not None and logit.degrees is not None:
            document["logit"] |= {
                "smooths": [[smooth.start, smooth.stop] for smooth in logit.smooths],
                "owners": list(logit.owners),
                "sds": logit.sds.tolist(),
                "degrees": logit.degrees.tolist(),
            }
    return document


def _restore(document: Any) -> Hmm:
    """Undo `_describe`. Call it within `reading_model`."""
    if document["format_version"] not in (1, FORMAT_VERSION):
        raise ValueError(
            f"its format_version is {document['format_version']!r}, which needs a later geoengine"
        )
    states = document["n_states"]
    transitions = _restore_transitions(document, states)
    with np.errstate(all="ignore"):
        emissions = tuple(_restore_emission(entry, states) for entry in document["emissions"])
    columns = sorted(column for emission in emissions for column in emission.columns)
    if not columns or columns != list(range(len(columns))):
        raise ValueError("its emissions must cover each column once")
    return Hmm(transitions, emissions)


@contextmanager
def reading_model(name: str = "This") -> Iterator[None]:
    """Turn whatever is wrong with a document into one error."""
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as problem:
        cause = problem.__cause__ if isinstance(problem, InputError) and problem.__cause__ else problem
        reason = f"it has no {cause}" if isinstance(cause, KeyError) else str(cause).rstrip(".")
        raise InputError(
            f"{name} is not a usable state model: {reason}. Use the model.json of a run."
        ) from cause


def _describe_emission(part: Any) -> dict[str, Any]:
    family = part.family
    entry = {"family": family.name, "columns": list(family.columns)}
    if isinstance(family, Gaussian):
        return entry | {"mean": family.means.tolist(), "covariance": family.covariances.tolist()}
    return entry | {quantity.name: quantity.values.tolist() for quantity in part.quantities()}


def _restore_transitions(document: Any, states: int) -> TransitionModel:
    initial = _probabilities(document, "initial", (states,))
    if (window := int(document.get("fitted_window", 1))) < 1:
        raise ValueError("its fitted_window must be at least 1")
    if "logit" not in document:
        fitted = window * _probabilities(document, "transition", (states, states)) - (window - 1) * np.eye(
            states
        )
        if fitted.min() < -1e-9:
            raise ValueError("its states change more than once in its fitted_window")
        return replace(Markov.of(initial, fitted), window=window)
    entry = document["logit"]
    covariates = len(entry["centre"])
    ranges = [_numbers(entry, key, (covariates,)) for key in RANGES]
    if (ranges[1] <= 0).any():
        raise ValueError("'scale' must be positive")
    owners = tuple(map(str, entry.get("owners", ())))
    smooths = tuple(range(start, stop) for start, stop in entry.get("smooths", ()))
    if not all(0 <= smooth.start < smooth.stop <= covariates for smooth in smooths):
        raise ValueError("'smooths' must lie among its covariates")
    coefficients = _numbers(entry, "coefficients", (states, states, 1 + covariates + len(owners)))
    logit = replace(Logit.of(initial, coefficients, *ranges), window=window, smooths=smooths, owners=owners)
    if logit.penalised:
        sds, degrees = (
            _numbers(entry, key, (states, states, len(logit.penalised))) for key in ("sds", "degrees")
        )
        if (sds <= 0).any():
            raise ValueError("'sds' must be positive")
        logit = replace(logit, sds=sds, degrees=degrees)
    average = _probabilities(entry, "average", (states, states)) if "average" in entry else None
    return replace(logit, average=average)


def _restore_emission(entry: Any, states: int) -> Emission:
    if entry["family"] not in FAMILIES:
        raise ValueError(f"the family {entry['family']!r} is unknown")
    columns = tuple(int(column) for column in entry["columns"])
    if entry["family"] == Gaussian.name:
        d = len(columns)
        covariances = _numbers(entry, "covariance", (states, d, d))
        if (
            not np.allclose(covariances, covariances.transpose(0, 2, 1))
            or (np.diagonal(covariances, 0, 1, 2) <= 0).any()
        ):
            raise ValueError("'covariance' must be symmetric and positive definite")
        return Gaussian.of(columns, _numbers(entry, "mean", (states, d)), covariances)
    given = {
        key: _numbers(entry, key, (states,))
        for key in ("mean", "sd", "zero_mass", "concentration")
        if key in entry
    }
    family: Family = FAMILIES[entry["family"]].of(*columns, **given)
    negative = any((numbers < 0).any() for key, numbers in given.items() if key != "mean")
    if negative or np.any(given.get("zero_mass", 0) > 1) or not np.isfinite(family.weights).all():
        raise ValueError(f"a parameter of its {family.name} is out of range")
    if "duration_exponent" not in entry:
        return family
    exponents = _numbers(entry, "duration_exponent", (states,))
    if (np.abs(exponents - 0.5) > 0.5).any():
        raise ValueError("'duration_exponent' must be from 0 to 1")
    return Timed.of(family, exponents)


def _numbers(entry: Any, key: str, shape: tuple[int, ...]) -> Floats:
    numbers = np.array(entry[key], dtype=np.float64)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise ValueError(f"{key!r} must be finite numbers of shape {shape}")
    return numbers


def _probabilities(entry: Any, key: str, shape: tuple[int, ...]) -> Floats:
    numbers = _numbers(entry, key, shape)
    if (numbers < 0).any() or not np.allclose(numbers.sum(axis=-1), 1, atol=1e-3):
        raise ValueError(f"{key!r} must be probabilities that sum to 1")
    return numbers
