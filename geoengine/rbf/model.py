"""A radial basis model: its terms, its predictions and its stored form.

Terms act on standardised inputs, held as (inputs, rows).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats
from geoengine.covariate import Covariate, Encoding
from geoengine.errors import InputError
from geoengine.parallel import blocks

Inputs = NDArray[np.floating[Any]]

_LEAST_EXPONENT = -30.0  # keeps products clear of subnormal numbers, which are very slow
_BLOCK = 16_384

Values = Mapping[str, Floats]
"""Covariates by name, as `Encoding.values_of` gives them."""


@dataclass(frozen=True)
class Linear:
    """One input, as it is."""

    input: int

    @property
    def inputs(self) -> tuple[int, ...]:
        return (self.input,)

    def __call__(self, inputs: Inputs) -> Inputs:
        return inputs[self.input]


@dataclass(frozen=True)
class Gaussian:
    """A bump of height 1 over a few inputs, with a centre and a radius along each.

    >>> Gaussian((1,), (2.0,), (0.5,))(np.array([[9.0, 9.0], [2.0, 2.5]])).round(3)
    array([1.   , 0.607])
    """

    inputs: tuple[int, ...]
    centres: tuple[float, ...]
    radii: tuple[float, ...]

    def __call__(self, inputs: Inputs) -> Inputs:
        exponent = np.zeros(inputs.shape[1], dtype=inputs.dtype)
        for index, centre, radius in zip(self.inputs, self.centres, self.radii, strict=True):
            offset = inputs[index] - centre
            offset *= offset
            offset *= 0.5 / radius**2
            exponent -= offset
        return np.exp(np.maximum(exponent, _LEAST_EXPONENT, out=exponent), out=exponent)

    def times(self, other: Gaussian) -> Gaussian:
        """Return the product with a Gaussian over other inputs."""
        return Gaussian(self.inputs + other.inputs, self.centres + other.centres, self.radii + other.radii)

    def without(self, *flat: int) -> Gaussian:
        """Return the Gaussian made flat along some of its inputs."""
        kept = [at for at, index in enumerate(self.inputs) if index not in flat]
        parts: list[Any] = [
            tuple(part[at] for at in kept) for part in (self.inputs, self.centres, self.radii)
        ]
        return Gaussian(*parts)


Term = Linear | Gaussian


def weighted_sum(terms: Sequence[Term], weights: Sequence[float], inputs: Inputs) -> Inputs:
    """Return the sum of the terms at each row, without holding them all at once."""
    total = np.zeros(inputs.shape[1], dtype=inputs.dtype)
    for term, weight in zip(terms, weights, strict=True):
        total += weight * term(inputs)
    return total


@dataclass(frozen=True)
class DriverModel:
    """A constant, plus linear terms and Gaussians of standardised covariates (eq. 3 of the paper)."""

    encodings: tuple[Encoding, ...]  # one for each column offered, in order
    terms: tuple[Term, ...]
    weights: tuple[float, ...]  # in the target's units
    constant: float
    rows: int  # how many it was fitted on

    @property
    def n_basis(self) -> int:
        """The number of Gaussians."""
        return sum(isinstance(term, Gaussian) for term in self.terms)

    @property
    def n_linear(self) -> int:
        """The number of linear terms."""
        return len(self.terms) - self.n_basis

    @cached_property
    def owners(self) -> list[str]:
        """The covariate behind each input."""
        return [encoding.name for encoding in self.encodings for _ in range(encoding.width)]

    def covariates_of(self, term: Term) -> set[str]:
        """Return the names of the covariates that a term depends on."""
        return {self.owners[index] for index in term.inputs}

    @cached_property
    def drivers(self) -> tuple[Encoding, ...]:
        """The covariates that the model uses."""
        used = {name for term in self.terms for name in self.covariates_of(term)}
        return tuple(encoding for encoding in self.encodings if encoding.name in used)

    def predict(self, X: Any) -> Floats:
        """Return the prediction for each row: NaN where a driver is missing or of a level never seen.

        Named columns are matched by name, and only the drivers are needed. Others are matched by position.
        """
        return self.evaluate(*self.values_of(X))

    def values_of(self, table: Any) -> tuple[dict[str, Floats], int]:
        """Return the drivers' values in a table, and its number of rows."""
        needed = [driver.name for driver in self.drivers]
        if needed and hasattr(table, "keys") and set(needed) <= set(table.keys()):
            table = {name: table[name] for name in needed}  # the rest may be times or geometries
        covariates, named = as_covariates(table)
        names = [encoding.name for encoding in self.encodings]
        columns = {covariate.name: covariate for covariate in covariates}
        if not named or (names[0] == "x0" and not columns.keys() & names):
            if len(covariates) != len(names):
                raise InputError(f"X has {len(covariates)} columns, but the model was given {len(names)}.")
            columns = dict(zip(names, covariates, strict=True))
        if absent := [driver.name for driver in self.drivers if driver.name not in columns]:
            raise InputError(f"The model needs {', '.join(absent)}, but was given {', '.join(columns)}.")
        values = {driver.name: driver.values_of(columns[driver.name]) for driver in self.drivers}
        return values, len(covariates[0].values)

    def inputs(self, values: Values, rows: int) -> Floats:
        """Return the standardised inputs, with zeros for those that no term uses."""
        inputs = np.zeros((len(self.owners), rows))
        for driver in self.drivers:
            start = self.owners.index(driver.name)
            inputs[start : start + driver.width] = driver.standardise(values[driver.name])
        return inputs

    def evaluate(self, values: Values, rows: int) -> Floats:
        """Return the prediction for each row of the drivers' values."""
        predicted = np.empty(rows)
        for block in blocks(rows, _BLOCK):
            inputs = self.inputs({name: part[block] for name, part in values.items()}, len(predicted[block]))
            predicted[block] = self.constant + weighted_sum(self.terms, self.weights, inputs)
        return predicted

    def to_json(self) -> dict[str, Any]:
        """Return the model as plain JSON values."""
        terms = [
            {"kind": type(term).__name__.lower(), "weight": weight, **asdict(term)}
            for term, weight in zip(self.terms, self.weights, strict=True)
        ]
        covariates = [asdict(encoding) for encoding in self.encodings]
        return {"covariates": covariates, "constant": self.constant, "terms": terms, "rows": self.rows}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> DriverModel:
        """Return the model that `to_json` described."""
        kinds = {"linear": Linear, "gaussian": Gaussian}
        try:
            model = cls(
                tuple(map(Encoding.from_json, stored["covariates"])),
                tuple(kinds[term["kind"]](**_shape(term)) for term in stored["terms"]),
                tuple(float(term["weight"]) for term in stored["terms"]),
                float(stored["constant"]),
                int(stored["rows"]),
            )
            trial = model.evaluate({driver.name: np.zeros(1) for driver in model.drivers}, 1)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as problem:
            raise InputError(f"The driver model is damaged ({problem!r}). Fit it again.") from None
        if not np.isfinite(trial).all():
            raise InputError(
                "The driver model is damaged (it holds a number that is not finite). Fit it again."
            )
        return model


def _shape(term: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in term.items() if key not in ("kind", "weight")}
    return {key: tuple(value) if isinstance(value, list) else value for key, value in kept.items()}


def as_covariates(table: Any, categorical: Collection[str | int] = ()) -> tuple[list[Covariate], bool]:
    """Return the columns of an array, data frame, mapping or list of covariates, and whether they have names."""
    if isinstance(table, Sequence) and table and all(isinstance(column, Covariate) for column in table):
        covariates, named = list(table), True
    else:
        table = table.select_dtypes(exclude="geometry") if hasattr(table, "total_bounds") else table
        named = isinstance(table, Mapping) or (hasattr(table, "items") and hasattr(table, "columns"))
        columns = [(str(name), column) for name, column in table.items()] if named else _unnamed(table)
        if unknown := set(categorical) - {name for name, _ in columns} - set(range(len(columns))):
            raise InputError(f"categorical names {unknown.pop()!r}, which is not a column of X.")
        covariates = [
            _covariate(name, column, name in categorical or index in categorical)
            for index, (name, column) in enumerate(columns)
        ]
    if len({covariate.values.shape for covariate in covariates}) != 1 or covariates[0].values.ndim != 1:
        raise InputError("X must have one or more columns, all of the same length.")
    if len({covariate.name for covariate in covariates}) < len(covariates):
        raise InputError("Two columns of X have the same name. Rename one.")
    return covariates, named


def _unnamed(table: Any) -> list[tuple[str, Any]]:
    array = np.asarray(table, dtype=object if isinstance(table, Sequence) else None)
    if array.ndim not in (1, 2):
        raise InputError(f"X must have a row for each observation, not the shape {array.shape}.")
    return [(f"x{index}", column) for index, column in enumerate(np.atleast_2d(array.T))]


def _covariate(name: str, column: Any, is_category: bool) -> Covariate:
    is_category |= str(getattr(column, "dtype", "")) == "category"
    values = np.asarray(column)
    if values.dtype.kind in "mM":
        raise InputError(f"The column {name!r} holds times. Give it as a number, such as hours.")
    if values.dtype.kind == "O" and hasattr(column, "isna"):
        values = np.asarray(column.astype(object).where(column.notna(), None))
    if not is_category and values.dtype.kind not in "SUT":
        try:
            return Covariate(name, values.astype(float, copy=False))
        except ValueError:
            pass  # it holds text
        except TypeError:
            raise InputError(f"The column {name!r} holds neither numbers nor text. Leave it out.") from None
    return Covariate.of_labels(name, values)
