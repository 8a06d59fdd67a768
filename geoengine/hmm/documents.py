"""A model's parameters as plain JSON values, in the units of the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.hmm.covariates import Logit
from geoengine.hmm.families import FAMILIES
from geoengine.hmm.gaussian import Gaussian
from geoengine.hmm.parts import Emission, Family, Switching
from geoengine.hmm.structure import Hmm
from geoengine.hmm.switching import Markov
from geoengine.hmm.timed import Timed

FORMAT_VERSION = 2
_RANGES = ("centre", "scale", "lowest", "highest")


def describe(hmm: Hmm) -> dict[str, Any]:
    """Return the parameters of a model of point estimates."""
    initial, transition = hmm.switching.typical()
    document = {
        "format_version": FORMAT_VERSION,
        "n_states": hmm.n_states,
        "initial": initial.tolist(),
        "transition": transition.tolist(),
        "emissions": [_describe_emission(part) for part in hmm.emissions],
    }
    if isinstance(hmm.switching, Logit):
        document["logit"] = {key: getattr(hmm.switching, key).tolist() for key in ("coefficients", *_RANGES)}
    return document


def restore(document: Any) -> Hmm:
    """Undo `describe`. Call it within `reading_model`."""
    if document["format_version"] not in (1, FORMAT_VERSION):
        raise ValueError(
            f"its format_version is {document['format_version']!r}, which needs a later geoengine"
        )
    states = document["n_states"]
    switching = _restore_switching(document, states)
    with np.errstate(all="ignore"):
        emissions = tuple(_restore_emission(entry, states) for entry in document["emissions"])
    columns = sorted(column for emission in emissions for column in emission.columns)
    if not columns or columns != list(range(len(columns))):
        raise ValueError("its emissions must cover each column once")
    return Hmm(switching, emissions)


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


def _restore_switching(document: Any, states: int) -> Switching:
    initial = _probabilities(document, "initial", (states,))
    if "logit" not in document:
        return Markov.of(initial, _probabilities(document, "transition", (states, states)))
    entry = document["logit"]
    covariates = len(entry["centre"])
    ranges = [_numbers(entry, key, (covariates,)) for key in _RANGES]
    if (ranges[1] <= 0).any():
        raise ValueError("'scale' must be positive")
    return Logit.of(initial, _numbers(entry, "coefficients", (states, states, 1 + covariates)), *ranges)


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
