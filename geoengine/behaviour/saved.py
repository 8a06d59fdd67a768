"""model.json: a state model together with what it observes, and how that was measured."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from geoengine.behaviour.formula import Formula
from geoengine.behaviour.observations import Variable, parse_observe, step_column
from geoengine.covariate import Encoding
from geoengine.errors import InputError, OptionError
from geoengine.hmm import MOST_STATES, StateModel, reading_model
from geoengine.options import ModellingOptions, Operation, parse_options
from geoengine.store.styles import StateNames
from geoengine.tracks.tracks import Tracks

# What the observed values mean depends on these, so a model applies only under the same ones.
_SETTINGS = ("interval", "window", "dimension", "lag", "scaling", "use_altitude", "radius")
_LARGEST_FILE = 200_000_000


@dataclass(frozen=True)
class SavedModel:
    """A model, with all that is needed to apply it to other tracks. `document` is what model.json holds."""

    model: StateModel
    names: tuple[str, ...]
    variables: tuple[Variable, ...]
    formula: Formula
    settings: dict[str, Any]
    document: dict[str, Any]

    @classmethod
    def of(
        cls,
        model: StateModel,
        names: tuple[str, ...],
        variables: tuple[Variable, ...],
        formula: Formula,
        tracks: Tracks,
        radius: float | None,
    ) -> SavedModel:
        """Describe a model that was fitted to these tracks."""
        measured = asdict(tracks.settings) | {"interval": tracks.interval, "radius": radius}
        settings = {name: measured[name] for name in _SETTINGS}
        described = {
            "names": names,
            "observed": list(map(asdict, variables)),
            **formula.to_json(),
            **({"scales": dict(tracks.scales)} if tracks.scales else {}),
        }
        return cls(model, names, variables, formula, settings, model.to_dict() | described | settings)

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return self.formula.encodings

    @property
    def labels(self) -> list[str | None]:
        """The label that anchored each state, or else its name."""
        return list(self.document.get("labels", self.names))

    def measuring(self, tracks: Tracks) -> Tracks:
        """Return the tracks, to be measured on the scales of those that the model was fitted to."""
        scales = {str(name): float(value) for name, value in self.document.get("scales", {}).items()}
        return (
            tracks if scales.items() <= tracks.scales.items() else replace(tracks, scales=scales, measured={})
        )

    def with_model(self, model: StateModel) -> SavedModel:
        """Return the same, with a model that was refined from this one's."""
        return replace(self, model=model, document=self.document | model.to_dict())


def load_model(path: Any) -> SavedModel:
    """Read and check a model.json, or take the model of a fit."""
    if isinstance(saved := getattr(path, "saved", path), SavedModel):
        return saved
    if not isinstance(path, Path):
        raise OptionError(
            f"--model must be a model.json or the result of fit_behaviour, not {type(path).__name__}."
        )
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path} is too large to be a state model. Use the model.json of a run.")
        content = path.read_bytes()
    except OSError as problem:
        raise InputError(f"Cannot read the saved model {path}: {problem.strerror}.") from None
    return _parse_model(content, str(path))


@lru_cache(maxsize=1)  # a run asks for its model at several steps
def _parse_model(content: bytes, source: str) -> SavedModel:
    with reading_model(source):
        document = json.loads(content)
        json.dumps(document, allow_nan=False)  # it will be written out again
        model = StateModel.from_dict(
            document, step_column=step_column([entry["name"] for entry in document["observed"]])
        )
        given = {name: document[name] for name in _SETTINGS} | {"tracks": "saved"}
        checked = parse_options(Operation("", "", "", "", "", ModellingOptions), given)
        if checked.interval is None:
            raise KeyError("interval")
        names = StateNames.of(list(map(str, document["names"])), document.get("state_colours"))
        variables = tuple(
            Variable(str(entry["name"]), entry["family"], str(entry["unit"]))
            for entry in document["observed"]
        )
        formula, labels = Formula.from_json(document), document.get("labels", names)
        if len(labels) != len(names) or not all(isinstance(label, str | None) for label in labels):
            raise ValueError("it must have a label, or null, for each state")
        terms = len(formula.terms)
        if (len(names), tuple(each.family for each in variables), terms) != (
            model.n_states,
            model.families,
            model.n_covariates,
        ):
            raise ValueError("its names, observed variables and covariates do not match its parameters")
    return SavedModel(
        model, names, variables, formula, {name: getattr(checked, name) for name in _SETTINGS}, document
    )


def adopt_saved_model[Options: ModellingOptions](options: Options) -> Options:
    """Return the options with those of the saved model, if any. Refuse options that contradict one another."""
    variables = parse_observe(options.observe)
    if options.model is not None:
        options = _adopt(load_model(options.model), variables, options)
    pooled = (options.model, options.transition_covariate, options.known, options.interaction)
    if options.per_track and (any(pooled) or options.random_effects == "animal"):
        raise OptionError(
            "--per-track cannot go with --model or --transition-covariate, nor with --known, --interaction or "
            "--random-effects animal. Leave one of them out."
        )
    if names := options.state_names:
        if len(set(names)) < len(names) or not all(names) or len(names) > MOST_STATES:
            raise OptionError(
                f"--state-names must be at most {MOST_STATES} different names, not {','.join(names)}."
            )
        if options.states not in ("auto", len(names)):
            raise OptionError(
                f"--state-names gives {len(names)} name(s), but there are {options.states} states."
            )
        return replace(options, states=len(names))
    return options


def _adopt[Options: ModellingOptions](
    saved: SavedModel, variables: tuple[Variable, ...], options: Options
) -> Options:
    settings: dict[str, Any] = saved.settings | {"states": saved.model.n_states}
    problems = contradictions(options, settings)
    observed = tuple(variable.label for variable in saved.variables)
    alike = [variable.name for variable in variables] == [variable.name for variable in saved.variables]
    if variables and not (
        alike
        and all(
            ":" not in text or given.label in observed
            for text, given in zip(options.observe, variables, strict=True)
        )
    ):
        problems.append(
            f"--observe is {','.join(options.observe)}, but the model observes {','.join(observed)}."
        )
    if options.transition_covariate and not saved.encodings:
        problems.append("--transition-covariate is given, but the model has no covariates.")
    formula = saved.formula
    fitted_with = {
        "random_effects": "animal" if saved.model.owners else "none",
        "interaction": formula.interaction or "none",
    }
    problems += contradictions(options, fitted_with)
    refuse_contradictions(problems)
    fixed = {name: value for name, value in settings.items() if value is not None}
    return replace(options, observe=observed, given=(*options.given, *fixed), **fixed)


def contradictions(options: ModellingOptions, fitted_with: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each option that was given another value than a model was fitted with."""
    return [
        f"--{name.replace('_', '-')} is {getattr(options, name)}, but the model was fitted with {value}."
        for name, value in fitted_with.items()
        if name in options.given and value is not None and not _agrees(getattr(options, name), value)
    ]


def refuse_contradictions(problems: list[str]) -> None:
    if problems:
        raise OptionError("\n".join([*problems, "Leave that out, or leave out --model to fit afresh."]))


def _agrees(given: Any, saved: Any) -> bool:
    return math.isclose(given, saved, rel_tol=1e-6) if isinstance(saved, float) else given in (saved, "auto")
