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
from geoengine.behaviour.activity import Activity
from geoengine.behaviour.formula import Formula
from geoengine.behaviour.groups import label_groups, without_daylight
from geoengine.behaviour.known import Labels, Validation
from geoengine.behaviour.observations import Observations, step_column
from geoengine.behaviour.saved import SavedModel
from geoengine.behaviour.states import States
from geoengine.errors import AnalysisError, InputError
from geoengine.hmm import (
    COLUMNS,
    StateModel,
    Uncertainty,
    check_varies,
    estimate_overlap,
    fit_each,
    fit_states,
    long_run_shares,
)
from geoengine.measures import measure
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress, silent
from geoengine.store.staging import staged_file
from geoengine.store.tables import as_frame
from geoengine.tracks.schedule import FAST_INTERVAL
from geoengine.wording import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from geoengine.behaviour.covariates import TransitionCovariates  # most runs need no landscape

_ENOUGH_ANIMALS = 5  # to tell how much they differ


@dataclass(frozen=True, repr=False, eq=False)
class BehaviourFit(States):
    """Tracks with their states, and the model that gave them. Checks and intervals are worked out on first use."""

    saved: SavedModel
    observations: Observations
    covariates: TransitionCovariates | None
    is_fitted: bool  # to these tracks, rather than applied to them
    seed: int
    track_models: dict[Any, StateModel] = field(default_factory=dict)
    validation: Validation | None = None  # against known states that the model was not given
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
    def parameters(self) -> pd.DataFrame:
        """Every parameter with its 95% interval, as in parameters.csv."""
        import pandas as pd

        return pd.DataFrame(self.parameter_rows, columns=COLUMNS)

    @property
    def activity(self) -> pd.DataFrame:
        """The shares of time by solar hour and by day, twilight and night, with intervals, as in activity.csv."""
        return self.activity_by()

    def activity_by(self, *columns: str, season: str | Sequence[str] = ()) -> pd.DataFrame:
        """Return the same for the whole study and then for each group.

        columns: What the groups differ in, such as "animal" or a column of the input.
        season: Seasons of your own, which recur each year, such as ["wet=Nov-Apr", "dry=May-Oct"].
        """
        seasons = season.split(",") if isinstance(season, str) else season
        groups = label_groups(self.tracks, without_daylight(self.tracks, columns), "none", seasons)
        activity = Activity.of(self, *groups)
        return as_frame(activity.columns, activity.rows(self))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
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
        return self.model.uncertainty(
            observed.series,
            owners=tracks.units.of_track[tracks.track[observed.firsts]],
            animals=None if tracks.units.noun == "animal" else tracks.animal[observed.firsts],
            times=tracks.time[observed.rows],
            places=tracks.xy[observed.rows] if self.covariates else None,
            progress=self.progress,
        )

    @cached_property
    def parameter_rows(self) -> list[dict[str, Any]]:
        return self.model.parameters(
            self.uncertainty,
            variables=self.observations.names,
            covariates=[term.name for term in self.saved.formula.terms],
            interval=self.tracks.interval,
        )

    @cached_property
    def long_run_curves(self) -> list[dict[str, Any]]:
        return self.covariates.effects(self.model).curves(self.uncertainty) if self.covariates else []

    @cached_property
    def animal_shares(self) -> dict[str, Any]:
        """With random intercepts: each state's long-run share for each animal, under the same covariates."""
        if not self.model.owners:
            return {}
        shares = self.covariates.effects(self.model).of_animals if self.covariates else _shares_of_animals
        found = (
            self.uncertainty.interval_of_owners(shares, "probability")._asdict()
            if self.uncertainty
            else {"estimate": shares(self.model.hmm)}
        )
        return {"animals": self.model.owners} | {side: each.T.tolist() for side, each in found.items()}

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
        for name, values in () if self.observations.only_windows else self._residuals[0].items():
            columns[name] = np.full(len(self.tracks), np.nan)
            columns[name][self.observations.rows] = values
        return columns


def fit_model(
    observed: Observations,
    states: int | str = "auto",
    names: Sequence[str] = (),
    covariates: TransitionCovariates | None = None,
    *,
    per_track: bool = False,
    random_effects: str = "none",
    labels: Labels | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> BehaviourFit:
    """Fit one model to all the tracks and, with `per_track`, refine it for each."""
    observed, tracks = _with_covariates(observed, covariates), observed.tracks
    series, own = observed.series, {}
    formula, radius = (covariates.formula, covariates.available.radius) if covariates else (Formula(), None)
    if labels:
        series, states = replace(series, known=labels.of_step), labels.count_states(states)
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
        animals = _animals(observed)
        is_usual = bool(covariates) and len(set(animals)) >= _ENOUGH_ANIMALS
        is_mixed = random_effects == "animal" or (random_effects == "auto" and is_usual)
        model = fit_states(
            series, states, smooths=formula.smooths, owners=animals if is_mixed else None, **settings
        )
    for subject, fitted in {"all tracks": model, **own}.items():
        refuse_failure(fitted, f"The fit of {subject}" if own else "The fit")
    validation = None
    if labels and model.held_out is not None:
        named = dict(zip(model.label_order, labels.names, strict=False))
        labels = labels.among([named.get(state) for state in range(model.n_states)])
        validation = Validation.of(labels, model.held_out)
    observed = _with_owners(observed, model, labels)
    decoded = (
        each.decode(series, owners, progress=progress)
        if own
        else model.decode(observed.series, progress=progress)
    )
    state = np.where(observed.source >= 0, decoded[1][observed.source] + 1, 0)
    names = tuple(names) or _labelled_names(
        diagnostics.descriptive_names(diagnostics.profiles(model, observed, state), tracks.interval), labels
    )
    saved = SavedModel.of(model, names, observed.variables, formula, tracks, radius)
    if validation:
        saved.document["labels"] = validation.labels
    if own:
        saved.document["track_models"] = {track: fitted.to_dict() for track, fitted in own.items()}
    return _at_fixes(
        observed,
        decoded,
        names,
        saved,
        covariates,
        True,
        seed,
        track_models=own,
        validation=validation,
        progress=progress,
    )


def apply_model(
    observed: Observations,
    saved: SavedModel,
    names: Sequence[str] = (),
    covariates: TransitionCovariates | None = None,
    *,
    given: Labels | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> BehaviourFit:
    """Give other tracks the states of a model. An animal's random intercepts come from its own fixes."""
    observed, validation = _with_covariates(observed, covariates), None
    model = saved.model.with_average(observed.series)
    if model.owners:
        model = model.for_owners(observed.series, _animals(observed))
    observed, saved = _with_owners(observed, model), replace(saved, model=model)
    decoded = model.decode(observed.series, progress=progress)
    if given:
        labels = given.among(saved.labels)
        if labels.of_step.max() < 0:
            raise InputError(
                f"--known {given.column} holds {listed(given.names)}, but the states of the saved model are "
                f"{listed([name for name in saved.labels if name])}. Use the same names, or fit afresh."
            )
        unmatched = [given.names[code] for code in np.unique(given.of_step[labels.of_step < 0]) if code >= 0]
        validation, observed = (
            Validation.of(labels, decoded[1], unmatched),
            _with_owners(observed, model, labels),
        )
        decoded = model.decode(observed.series, progress=progress)
    names = tuple(names) or saved.names
    return _at_fixes(
        observed, decoded, names, saved, covariates, False, seed, validation=validation, progress=progress
    )


def _animals(observed: Observations) -> list[str]:
    """Return the animal of each chain."""
    tracks = observed.tracks
    return [tracks.identities.animal_names[animal] for animal in tracks.animal[observed.firsts]]


def _with_owners(observed: Observations, model: StateModel, labels: Labels | None = None) -> Observations:
    """Return the observations with their animals and known states, as the model numbers them."""
    series = model.owned(observed.series, _animals(observed)) if model.owners else observed.series
    return replace(observed, series=replace(series, known=labels.of_step) if labels else series)


def _shares_of_animals(hmm: Any) -> Floats:
    return long_run_shares(hmm.transitions.of_each_owner(np.empty((1, 0))))


def _labelled_names(described: Sequence[str], labels: Labels | None) -> tuple[str, ...]:
    """A state without a label keeps its description."""
    if labels is None:
        return tuple(described)
    taken = {label.casefold() for label in labels.names}
    return tuple(
        label or (f"other {name}" if name.casefold() in taken else name)
        for label, name in zip(labels.names, described, strict=True)
    )


def most_states(observed: Observations) -> int:
    """Steps, turns and speeds have quirks that extra states would only patch, so fewer are tried."""
    return (
        10
        if all(each.family == "gaussian" and each.name != "root_speed" for each in observed.variables)
        else 4
    )


def _overlap(observed: Observations) -> int | None:
    """Fast steps that drift are fitted like windows, unless they were asked for, as in moveHMM.

    Coarser steps always count one by one: a bout has so few that tempering would blur it into the next.
    """
    if observed.window > 1:
        return observed.window
    may_drift = observed.is_automatic and observed.tracks.interval <= FAST_INTERVAL
    return overlap if may_drift and (overlap := estimate_overlap(observed.series)) > 1 else None


def refuse_failure(model: StateModel, subject: str) -> None:
    if model.status == "failed":
        raise AnalysisError(f"{subject} broke down numerically. Try fewer --states or another --seed.")


def _with_covariates(observed: Observations, covariates: TransitionCovariates | None) -> Observations:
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
