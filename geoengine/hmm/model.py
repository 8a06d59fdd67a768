"""A fitted model: its parameters, how the fit went, and what it says about sequences."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.errors import InputError
from geoengine.hmm import checks, documents
from geoengine.hmm.circular import Circular
from geoengine.hmm.inference import forward_backward, viterbi
from geoengine.hmm.intervals import Uncertainty, measure_uncertainty
from geoengine.hmm.learning import Fit, Status
from geoengine.hmm.series import Series, as_series
from geoengine.hmm.structure import Data, Hmm, Statistics
from geoengine.hmm.tables import parameter_rows
from geoengine.hmm.timed import with_exponents
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent


@dataclass(frozen=True, eq=False, repr=False)
class StateModel:
    """A hidden Markov model. States are numbered from 0, by rising mean of the first variable.

    `status` is "converged", "capped" (stopped at the limit of iterations) or "failed" (the arithmetic broke
    down). `evidence` has a row for each number of states that was tried, on every `overlap`-th value.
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

    @classmethod
    def of(
        cls, fit: Fit, row: dict[str, Any], observations: int, overlap: int, evidence: Sequence[Any] = ()
    ) -> "StateModel":
        """Return the model of a fit. Without rivals, its own row is all the evidence."""
        history, rows = tuple(fit.history), list(evidence or [row])
        return cls(
            fit.hmm, fit.status, fit.iterations, history, row["log_likelihood"], observations, overlap, rows
        )

    def in_order(self) -> "StateModel":
        """Number the states by the first variable that is not an angle or, if all are, by concentration."""
        linear = [
            column
            for family in self.hmm.families
            if not isinstance(family, Circular)
            for column in family.columns
        ]
        key = self.means[:, min(linear)] if linear else -self.sds[:, 0]
        return replace(self, fitted=self.fitted.reordered(np.argsort(key, kind="stable")))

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
        return int(self.hmm.free().sum())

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
        return self.hmm.switching.typical()[0]

    @property
    def transition(self) -> Floats:
        """The probability of moving from the row's state to the column's in one step, at average covariates."""
        return self.hmm.switching.typical()[1]

    def long_run_shares(self, covariates: Any = None) -> Floats:
        """Return the share of time in each state if covariates stayed at their means, or at each row given."""
        if covariates is None:
            return checks.long_run_shares(self.transition)
        table = as_series([covariates]).values
        self._check_covariates(table)
        return checks.long_run_shares(self.hmm.switching.matrices(table))

    def probabilities(self, sequence: Any, covariates: Any = None, *, durations: Any = None) -> Floats:
        """Return the (n, states) probability of each state at each step, given the whole sequence."""
        return self.decode([sequence], _listed(covariates), durations=_listed(durations))[0]

    def viterbi(self, sequence: Any, covariates: Any = None, *, durations: Any = None) -> Integers:
        """Return the likeliest path of states through one sequence."""
        return self.decode([sequence], _listed(covariates), durations=_listed(durations))[1]

    def decode(
        self, sequences: Any, covariates: Any = None, *, durations: Any = None, progress: Progress = silent
    ) -> tuple[Floats, Integers]:
        """Return the probabilities and the likeliest path for all sequences, laid end to end."""
        series = self._series(sequences, covariates, durations)
        if not len(series):
            return np.empty((0, self.n_states)), np.empty(0, dtype=np.int16)
        probabilities, paths = zip(
            *thread_map(
                partial(_decode, self._suited(series).hmm), series.blocks(), progress, "Assigning states"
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
        """Return pseudo-residuals, which are independent and standard normal if the model is right."""
        series = self._series(sequences, covariates, durations)

        hmm = self._suited(series).hmm

        def of(numbered: tuple[int, Series]) -> Floats:
            return checks.pseudo_residuals(hmm, numbered[1], np.random.default_rng([seed, numbered[0]]))

        return np.vstack(
            [
                series.values[:0],
                *thread_map(of, list(enumerate(series.blocks())), progress, "Checking the fit"),
            ]
        )

    def uncertainty(
        self,
        sequences: Any,
        covariates: Any = None,
        *,
        durations: Any = None,
        owners: Sequence[Hashable] | Integers | None = None,
        times: Floats | None = None,
        progress: Progress = silent,
    ) -> Uncertainty:
        """Return the 95% intervals, given the data that were fitted.

        `owners[i]` is the animal or group of sequence i. Where a group's sequences run side by side, give the
        `times` of all steps, laid end to end.
        """
        series = self._series(sequences, covariates, durations)
        if owners is None:
            return measure_uncertainty(self.hmm, series, np.arange(len(series.offsets) - 1), times, progress)
        lengths = (
            np.diff(series.offsets)
            if isinstance(sequences, Series)
            else [len(sequence) for sequence in sequences]
        )
        numbers = {
            owner: number for number, owner in enumerate(dict.fromkeys(checked_owners(owners, lengths)))
        }
        owned = [numbers[owner] for owner, length in zip(owners, lengths, strict=True) if length]
        return measure_uncertainty(self.hmm, series, np.array(owned), times, progress)

    def parameters(
        self,
        uncertainty: Uncertainty | None = None,
        *,
        variables: Sequence[str] = (),
        covariates: Sequence[str] = (),
        interval: float = 1.0,
    ) -> list[dict[str, Any]]:
        """Return a row for each parameter, with its interval if the uncertainty is given. States count from 1 here."""
        variables = variables or [f"column {index}" for index in range(len(self.families))]
        covariates = covariates or [f"covariate {index}" for index in range(self.n_covariates)]
        return parameter_rows(self.hmm, uncertainty, variables, covariates, interval)

    def statistics(self, sequences: Any, covariates: Any = None, *, durations: Any = None) -> Statistics:
        """Return what one iteration of `refine` needs to know about some sequences."""
        series = self._series(sequences, covariates, durations)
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
        return checks.simulate(self.hmm, table, np.random.default_rng(seed))

    @property
    def n_covariates(self) -> int:
        return self.hmm.switching.n_covariates

    def to_dict(self) -> dict[str, Any]:
        """Return the model as plain JSON values."""
        return documents.describe(self.hmm) | {
            "status": self.status,
            "iterations": self.iterations,
            "free_energy_history": list(self.free_energy_history),
            "log_likelihood": self.log_likelihood,
            "observations": self.observations,
            "overlap": self.overlap,
            "evidence": self.evidence,
            "step_column": self.step_column,
        }

    @classmethod
    def from_dict(cls, document: Any, step_column: int | None = None) -> "StateModel":
        """Return the model that `to_dict` described, or raise `InputError`. Format 1 lacks its `step_column`."""
        with documents.reading_model():
            hmm = documents.restore(document)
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
            )

    def for_any_duration(self) -> "StateModel":
        """Return the model with duration exponents: those fitted, or else those that its turns imply."""
        emissions = with_exponents(self.fitted.emissions, self.step_column)
        return replace(self, fitted=replace(self.fitted, emissions=emissions))

    def _suited(self, series: Series) -> "StateModel":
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

    def _check_covariates(self, table: Floats) -> None:
        if table.shape[1] != self.n_covariates:
            raise InputError(
                f"The model takes {self.n_covariates} covariate(s), but was given {table.shape[1]}."
            )


def _decode(hmm: Hmm, series: Series) -> tuple[Floats, Integers]:
    block = hmm.prepare(series)
    layout, (initial, transition) = block.layout, hmm.switching.terms(block.covariates)
    terms = (initial, layout.spacing.transitions(transition, layout.places), hmm.log_emission(block), layout)
    path = viterbi(*terms)
    return layout.gather(forward_backward(*terms).probabilities).T, path


def gaussian_steps_scaled(series: Series, families: Sequence[str], step_column: int | None) -> Series:
    """Gaussian steps share a covariance matrix with other variables, so their exponent is fixed at 1/2."""
    is_gaussian = step_column is not None and (not families or families[step_column] == "gaussian")
    return series.as_if_regular(step_column) if is_gaussian else series


def checked_owners(owners: Any, sequences: Any) -> Any:
    """Return the owners, if there is one for each sequence."""
    if len(owners) != len(sequences):
        raise InputError(f"There are {len(sequences)} sequences but {len(owners)} owners. Give one for each.")
    return owners


def _listed(covariates: Any) -> Any:
    return None if covariates is None else [covariates]
