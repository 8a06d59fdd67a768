"""Fits a state model to what was observed, or applies a saved one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.behaviour import diagnostics
from geoengine.behaviour.observations import Observations, step_column
from geoengine.behaviour.saved import SavedModel
from geoengine.behaviour.states import States
from geoengine.errors import AnalysisError
from geoengine.hmm import (
    COLUMNS,
    StateModel,
    Uncertainty,
    check_varies,
    estimate_overlap,
    fit_each,
    fit_states,
)
from geoengine.measures import measure
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress, silent
from geoengine.store.staging import staged_file
from geoengine.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from geoengine.behaviour.covariates import TransitionCovariates  # most runs need no landscape


@dataclass(frozen=True, repr=False, eq=False)
class BehaviourFit(States):
    """Tracks with their states, and the model that gave them. Checks and intervals are worked out on first use."""

    saved: SavedModel
    observations: Observations
    covariates: "TransitionCovariates | None"
    is_fitted: bool  # to these tracks, rather than applied to them
    seed: int
    track_models: dict[Any, StateModel] = field(default_factory=dict)
    wants_intervals: bool = True
    progress: Progress = silent
    warnings: tuple[str, ...] = ()  # what to weigh, for users of the library

    def __repr__(self) -> str:
        seconds = self.budget.seconds.sum(axis=0)
        shares = ", ".join(
            f"{name} {spent / seconds.sum():.0%}" for name, spent in zip(self.names, seconds, strict=False)
        )
        head = f"BehaviourFit({counted(self.n_states, 'state')} of {', '.join(self.observations.names)}: {shares})"
        return "\nWarning: ".join([head, *self.warnings])

    @property
    def model(self) -> StateModel:
        """The hidden Markov model, whose states count from 0."""
        return self.saved.model

    @property
    def parameters(self) -> "pd.DataFrame":
        """Every parameter with its 95% interval, as in parameters.csv."""
        import pandas as pd

        return pd.DataFrame(self.parameter_rows, columns=COLUMNS)

    def save(self, path: "str | os.PathLike[str]", overwrite: bool = False) -> Path:
        """Write the model as a model.json, which `model=` and --model apply to other tracks, and return its path.

        path: The file to write.
        overwrite: Whether to replace a file that geoengine did not write, or that was changed since.
        """
        with staged_file(file := Path(path), overwrite) as stage:
            stage.write_json(file.name, self.saved.document)
        return file

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        if not (self.is_fitted and self.wants_intervals):
            return None
        tracks, observed = self.tracks, self.observations
        owners, times = tracks.units.of_track[tracks.track[observed.firsts]], tracks.time[observed.rows]
        return self.model.uncertainty(observed.series, owners=owners, times=times, progress=self.progress)

    @cached_property
    def parameter_rows(self) -> list[dict[str, Any]]:
        terms = [term for encoding in self.saved.encodings for term in encoding.terms]
        return self.model.parameters(
            self.uncertainty,
            variables=self.observations.names,
            covariates=terms,
            interval=self.tracks.interval,
        )

    @cached_property
    def long_run_curves(self) -> list[dict[str, Any]]:
        return self.covariates.effects(self.model).curves(self.uncertainty) if self.covariates else []

    @cached_property
    def profiles(self) -> list[diagnostics.StateProfile]:
        return diagnostics.profiles(self.model, self.observations, self.state)

    @cached_property
    def distributions(self) -> list[diagnostics.Distribution]:
        return diagnostics.distributions(
            self.model, self.observations, self.probabilities[self.observations.rows]
        )

    @property
    def residual_checks(self) -> list[diagnostics.ResidualCheck]:
        return self._residuals[1]

    @cached_property
    def _residuals(self) -> tuple[dict[str, Floats], list[diagnostics.ResidualCheck]]:
        return diagnostics.check_fit(self.model, self.observations, self.seed, self.progress)

    def measured(self) -> dict[str, Floats]:
        columns = {
            name: measure(self.tracks, name).values for name in self.observations.names if name in MEASURES
        }
        for name, values in self._residuals[0].items():
            columns[name] = np.full(len(self.tracks), np.nan)
            columns[name][self.observations.rows] = values
        return columns


def fit_model(
    observed: Observations,
    states: int | str = "auto",
    names: Sequence[str] = (),
    covariates: "TransitionCovariates | None" = None,
    *,
    per_track: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> BehaviourFit:
    """Fit one model to all the tracks and, with `per_track`, refine it for each."""
    observed, tracks = _with_covariates(observed, covariates), observed.tracks
    series, own = observed.series, {}
    for name, values in zip(observed.names, series.values.T, strict=True):
        check_varies(values, f"The observed {name}")
    settings: dict[str, Any] = {
        "families": [variable.family for variable in observed.variables],
        "step_column": step_column(observed.names),
        "overlap": _overlap(observed),
        "max_states": most_states(observed),
        "seed": seed,
        "progress": progress,
    }
    if per_track:
        owners = [tracks.identities.track_names[track] for track in tracks.track[observed.firsts]]
        each = fit_each(series, owners, states, **settings)
        model, own = each.pooled, each.models
    else:
        model = fit_states(series, states, **settings)
    for subject, fitted in {"all tracks": model, **own}.items():
        refuse_failure(fitted, f"The fit of {subject}" if own else "The fit")
    decoded = (
        each.decode(series, owners, progress=progress) if own else model.decode(series, progress=progress)
    )
    encodings, radius = (covariates.encodings, covariates.available.radius) if covariates else ((), None)
    state = np.where(observed.source >= 0, decoded[1][observed.source] + 1, 0)
    names = tuple(names) or diagnostics.descriptive_names(diagnostics.profiles(model, observed, state))
    saved = SavedModel.of(model, names, observed.variables, encodings, tracks, radius)
    if own:
        saved.document["track_models"] = {track: fitted.to_dict() for track, fitted in own.items()}
    return _at_fixes(
        observed, decoded, names, saved, covariates, True, seed, track_models=own, progress=progress
    )


def apply_model(
    observed: Observations,
    saved: SavedModel,
    names: Sequence[str] = (),
    covariates: "TransitionCovariates | None" = None,
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> BehaviourFit:
    """Give other tracks the states of a model."""
    observed = _with_covariates(observed, covariates)
    decoded = saved.model.decode(observed.series, progress=progress)
    return _at_fixes(
        observed, decoded, tuple(names) or saved.names, saved, covariates, False, seed, progress=progress
    )


def most_states(observed: Observations) -> int:
    """Steps, turns and speeds have quirks that extra states would only patch, so fewer are tried."""
    return (
        10
        if all(each.family == "gaussian" and each.name != "root_speed" for each in observed.variables)
        else 4
    )


def _overlap(observed: Observations) -> int | None:
    """Steps and turns that were asked for count one by one, as in moveHMM, even where they drift."""
    if observed.window > 1:
        return observed.window
    return overlap if observed.is_automatic and (overlap := estimate_overlap(observed.series)) > 1 else None


def refuse_failure(model: StateModel, subject: str) -> None:
    if model.status == "failed":
        raise AnalysisError(f"{subject} broke down numerically. Try fewer --states or another --seed.")


def _with_covariates(observed: Observations, covariates: "TransitionCovariates | None") -> Observations:
    return (
        replace(observed, series=replace(observed.series, covariates=covariates.table))
        if covariates
        else observed
    )


def _at_fixes(
    observed: Observations,
    decoded: tuple[Floats, Integers],
    names: tuple[str, ...],
    saved: SavedModel,
    *rest: Any,
    **more: Any,
) -> BehaviourFit:
    """Hand the probabilities and the path of the steps to the fixes."""
    tracks, source, lacks = observed.tracks, observed.source, observed.source < 0
    probabilities, state = decoded[0].take(source, axis=0), (decoded[1][source] + 1).astype(np.int16)
    probabilities[lacks], state[lacks] = np.nan, 0
    entropy = measure(tracks, "entropy").values if "entropy" in observed.names else None
    # A step's state is that of the fix that it leaves, but a window lies on both sides of its fix.
    ahead = 1.0 if observed.window == 1 and step_column(observed.names) is not None else 0.5
    return BehaviourFit(
        tracks, state, probabilities, names, entropy, ahead, None, saved, observed, *rest, **more
    )
