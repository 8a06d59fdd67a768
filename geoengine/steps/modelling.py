"""The step that `analyse` and `states` share: from measured tracks to a state for each fix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers
from geoengine.hmm import StateModel, check_varies, fit_each, fit_states
from geoengine.maps.budgets import TimeBudget
from geoengine.maps.fix_layer import fix_layer
from geoengine.maps.paths import Paths
from geoengine.options.modelling import ModellingOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps import state_accounts as accounts
from geoengine.steps.observing import MEASURES, Observations, observe, parse_observe, step_column
from geoengine.steps.saved_models import SavedModel, adopt_saved_model, load_model
from geoengine.steps.state_checks import check_fit, distributions
from geoengine.steps.state_effects import Effects
from geoengine.store.vectors import Layer
from geoengine.tracks.cleaning import Cleaned
from geoengine.tracks.tracks import Tracks

if TYPE_CHECKING:
    from geoengine.landscape import MapLayer
    from geoengine.steps.state_covariates import SwitchingCovariates

# The evidence for step-and-turn states rises with every quirk of the data, so fewer of them are tried.
_MOST_GAUSSIAN_STATES, _MOST_OTHER_STATES = 10, 4
_LARGE_STUDY = 250_000  # fixes; intervals take about as long as the fit


@dataclass(frozen=True)
class States:
    """The states of the fixes of `Tracks`, and what is to be said about them."""

    state: NDArray[np.int16]  # on the likeliest path, from 1; 0 where there is none
    probabilities: Floats  # (fixes, states), NaN where there is none
    names: tuple[str, ...]
    paths: Paths  # through the fixes that have a state
    told_by: Integers  # for each of those, the fix whose observations gave it
    budget: TimeBudget  # of each track
    saved: SavedModel
    measures: dict[str, Floats]  # at each fix: steps, turns and pseudo-residuals, where the model has them
    covariates: "SwitchingCovariates | None"
    summary: dict[str, Any]
    lines: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def n_states(self) -> int:
        return len(self.names)

    @property
    def model_document(self) -> dict[str, Any]:
        return self.saved.document

    def layer(self, cleaned: Cleaned, entropy: Floats, settings: dict[str, Any]) -> Layer:
        """Return the fixes that have a state."""
        tracks, fix = cleaned.tracks, self.paths.fix
        state = self.state[fix]
        columns: dict[str, Any] = {"entropy": entropy[fix]} if "entropy" in self.observed else {}
        columns["state"] = state
        if self.names != tuple(f"state {k + 1}" for k in range(self.n_states)):
            columns["state_name"] = pa.array(self.names).take(state - 1)
        columns |= {f"p_state{k + 1}": self.probabilities[fix, k] for k in range(self.n_states)}
        columns |= {name: values[fix] for name, values in self.measures.items()}
        stateless = dict(
            zip(tracks.identities.track_names, self.budget.seconds[:, -2:].tolist(), strict=True)
        )
        return fix_layer(
            cleaned, fix, columns, settings | {"stateless_s": stateless, "ahead": self.paths.ahead}
        )

    def mapped_entropy(self, entropy: Floats) -> Floats:
        """Return the entropy behind the state of each fix of `paths`: its own, or that of the nearest window."""
        return entropy[self.told_by]

    @property
    def observed(self) -> list[str]:
        return [variable.name for variable in self.saved.variables]


def observe_for_states(
    tracks: Tracks,
    entropy: Floats,
    options: ModellingOptions,
    progress: Progress,
    saved: SavedModel | None = None,
    layers: "Sequence[MapLayer]" = (),
) -> tuple[Observations, "SwitchingCovariates | None"]:
    """Return what a model is fitted or applied to. Its `series` goes wherever sequences do, covariates and all."""
    observed = observe(
        tracks, entropy, saved.variables if saved else parse_observe(options.observe), options.window
    )
    if not (saved.encodings if saved else options.transition_covariate):
        return observed, None
    from geoengine.steps.state_covariates import measure_covariates  # most runs need no landscape

    covariates = measure_covariates(
        tracks, observed.rows, options, saved.encodings if saved else (), layers, progress
    )
    return replace(observed, series=replace(observed.series, covariates=covariates.table)), covariates


def find_states(
    tracks: Tracks,
    entropy: Floats,
    options: ModellingOptions,
    progress: Progress,
    *,
    saved: SavedModel | None = None,
    layers: "Sequence[MapLayer]" = (),
    position_noise: float | None = None,
) -> States:
    """Fit states, or apply a model: `saved`, or else the one that the options name.

    `layers` spares opening the landscape again. `position_noise` is only used to word a warning.
    """
    options = options if saved else adopt_saved_model(options)
    saved = saved or (load_model(options.model) if options.model else None)
    observed, covariates = observe_for_states(tracks, entropy, options, progress, saved, layers)
    series, uncertainty, found = observed.series, None, Result()
    if saved is None:
        model, own, decoded = _fit(tracks, observed, options, progress)
        settled = replace(
            options, interval=tracks.interval, radius=covariates.surroundings.radius if covariates else None
        )
        saved = SavedModel.of(model, observed.variables, covariates.encodings if covariates else (), settled)
        if own:
            saved.document["track_models"] = {track: fitted.to_dict() for track, fitted in own.items()}
        found = accounts.of_fit(model, own, observed, options, _most_states(observed))
        only_maps = not getattr(options, "report", True) and observed.names == ["entropy"] and not covariates
        if only_maps and len(series) > _LARGE_STUDY:
            found += Result(
                {"intervals": "Intervals are left out for a study of this size with --no-report."}
            )
        else:
            units, noun = accounts.independent_units(tracks, observed.firsts)
            uncertainty = model.uncertainty(
                series, owners=units, times=tracks.time[observed.rows], progress=progress
            )
            found += accounts.of_uncertainty(uncertainty, noun)
    else:
        decoded = saved.model.decode(series, progress=progress)
        found = accounts.of_saved(saved.model, options)
    model, names, fix = saved.model, options.state_names or saved.names, np.flatnonzero(observed.source >= 0)

    state = np.zeros(len(tracks), dtype=np.int16)
    probabilities = np.full((len(tracks), model.n_states), np.nan)
    probabilities[fix], state[fix] = (
        decoded[0].take(observed.source[fix], axis=0),
        decoded[1][observed.source[fix]] + 1,
    )
    paths = Paths.through(tracks, state > 0, ahead=1.0 if observed.by_step else 0.5)
    budget = TimeBudget.of_tracks(tracks, paths, probabilities)

    terms = [term for encoding in saved.encodings for term in encoding.terms]
    parameters = model.parameters(
        uncertainty, variables=observed.names, covariates=terms, interval=tracks.interval
    )
    found += accounts.of_states(
        tracks, observed, model, names, state[fix], budget, options.window, position_noise
    )
    found += Result({"parameters": parameters, "time_budgets": accounts.time_budgets(tracks, budget, names)})
    residuals, checked = check_fit(model, observed, options.seed, progress)
    if covariates:
        found += accounts.of_covariates(Effects(model, covariates).curves(uncertainty)) + replace(
            covariates.account, files=()
        )
    found += checked + Result({"distributions": distributions(model, observed, decoded[0])})

    by_step = {
        name: values
        for name, values in zip(observed.names, series.values.T, strict=True)
        if name in MEASURES and name != "entropy"
    }
    measures = {}
    for name, values in (by_step | residuals).items():
        measures[name] = np.full(len(tracks), np.nan)
        measures[name][observed.rows] = values
    if "speed" in measures:
        measures["speed"] /= tracks.durations
    return States(
        state,
        probabilities,
        names,
        paths,
        observed.rows[observed.source[fix]],
        budget,
        saved,
        measures,
        covariates,
        found.summary,
        found.lines,
        found.warnings,
    )


def _most_states(observed: Observations) -> int:
    gaussian = all(variable.family == "gaussian" for variable in observed.variables)
    return _MOST_GAUSSIAN_STATES if gaussian else _MOST_OTHER_STATES


def _fit(
    tracks: Tracks, observed: Observations, options: ModellingOptions, progress: Progress
) -> tuple[StateModel, dict[Any, StateModel], tuple[Floats, Integers]]:
    """Return the model of all tracks, each track's own if asked for, and the probabilities and path."""
    series = observed.series
    for name, values in zip(observed.names, series.values.T, strict=True):
        check_varies(values, f"The observed {name}")
    settings: dict[str, Any] = {
        "families": [variable.family for variable in observed.variables],
        "step_column": step_column(observed.names),
        "overlap": options.window if "entropy" in observed.names else None,
        "max_states": _most_states(observed),
        "seed": options.seed,
        "progress": progress,
    }
    if not options.per_track:
        model = fit_states(series, options.states, **settings)
        accounts.refuse_failure(model, "The fit")
        return model, {}, model.decode(series, progress=progress)
    owners = [tracks.identities.track_names[track] for track in tracks.track[observed.firsts]]
    each = fit_each(series, owners, options.states, **settings)
    for subject, model in {"all tracks": each.pooled, **each.models}.items():
        accounts.refuse_failure(model, f"The fit of {subject}")
    return each.pooled, each.models, each.decode(series, owners, progress=progress)
