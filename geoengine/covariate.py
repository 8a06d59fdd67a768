"""A named column of values that may explain behaviour, and how it becomes the terms of a model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats
from geoengine.errors import InputError

_MOST_MARKED = 24
_LEAST_LEVEL_ROWS = 5


@dataclass(frozen=True)
class Covariate:
    """One value for each row, NaN where it is missing. The values of a category index its `levels`."""

    name: str
    values: Floats
    unit: str = ""
    source: str = ""  # the layer, or whatever else it was measured from
    levels: tuple[str, ...] | None = None
    period: float | None = None  # of a quantity that goes round, such as a bearing
    optional: bool = False  # as much a result of behaviour as a cause, so modelled only when asked for
    legend: Mapping[str, str] = field(
        default_factory=dict
    )  # the names of levels that are codes, such as "140"

    @classmethod
    def of_labels(cls, name: str, labels: NDArray[Any], source: str = "") -> Covariate:
        """Return a category with a level for each distinct label. None, NaN and empty text are missing.

        >>> cover = Covariate.of_labels("cover", np.array([10.0, np.nan, 2.0, 10.0]))
        >>> cover.levels, cover.values.tolist()
        (('2', '10'), [1.0, nan, 0.0, 1.0])
        """
        if labels.dtype.kind in "fiub":
            labels = labels.astype(float)
            present = np.isfinite(labels)
        else:
            labels = np.array([_text(label) for label in labels], dtype=str)
            present = labels != ""
        distinct, codes = np.unique(labels[present], return_inverse=True)
        values = np.full(len(labels), np.nan)
        values[present] = codes
        return cls(name, values, source=source, levels=tuple(map(_text, distinct)))

    def take(self, rows: Any) -> Covariate:
        """Return the covariate at some of its rows."""
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Encoding:
    """How a covariate becomes terms: a number itself, a cycle its cosine and sine, a category a 0 or 1 a level.

    >>> cover = Covariate.of_labels("cover", np.array(["wood", "field", "", "town"]))
    >>> encoding = Encoding.of(cover, reference=True)
    >>> encoding.terms, encoding.table(cover).tolist()
    (['cover = town', 'cover = wood'], [[0.0, 1.0], [0.0, 0.0], [nan, nan], [1.0, 0.0]])
    """

    name: str
    unit: str = ""
    mean: float = 0.0
    sd: float = 1.0
    low: float = -math.inf  # the range that the model has seen
    high: float = math.inf
    period: float | None = None
    levels: tuple[str, ...] | None = None  # all that the model has seen
    marked: tuple[str, ...] = ()  # the levels with a term of their own
    class_names: tuple[str, ...] = ()  # to show in place of the levels

    @classmethod
    def of(cls, covariate: Covariate, reference: bool = False) -> Encoding:
        """Return the encoding that suits a covariate's known values.

        With `reference`, every level but the first has a term, as a regression needs. Otherwise the common ones do.
        """
        name, values = covariate.name, covariate.values[np.isfinite(covariate.values)]
        if covariate.levels is None:
            values = values if len(values) else np.zeros(1)
            spread = float(values.mean()), float(values.std()), float(values.min()), float(values.max())
            return cls(name, covariate.unit, *spread, covariate.period)
        counts = np.bincount(values.astype(int), minlength=len(covariate.levels))
        seen = tuple(level for level, count in zip(covariate.levels, counts, strict=True) if count)
        common = np.argsort(-counts, kind="stable")[: 1 if len(seen) == 2 else _MOST_MARKED]
        marked = tuple(covariate.levels[code] for code in common if counts[code] >= _LEAST_LEVEL_ROWS)
        names = tuple(covariate.legend.get(level, level) for level in seen if covariate.legend)
        marked = seen[1:] if reference else marked
        return cls(name, low=0.0, high=0.0, levels=seen, marked=marked, class_names=names)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Encoding:
        """Return what `asdict` described. A state model of format 1 holds no range, and no `marked`."""
        numbers = {key: float(stored[key]) for key in ("mean", "sd", "low", "high") if key in stored}
        period, levels = stored["period"], stored["levels"] and tuple(map(str, stored["levels"]))
        marked = tuple(map(str, stored.get("marked", levels[1:] if levels else ())))
        name, unit = str(stored["name"]), str(stored["unit"])
        names = tuple(map(str, stored.get("class_names", ())))
        return cls(
            name,
            unit,
            **numbers,
            period=period and float(period),
            levels=levels,
            marked=marked,
            class_names=names,
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """The levels as they are shown."""
        return self.class_names or self.levels or ()

    @property
    def terms(self) -> list[str]:
        """The name of each term. A covariate that never varied has none."""
        if self.levels is not None:
            shown = dict(zip(self.levels, self.labels, strict=True))
            return [f"{self.name} = {shown[level]}" for level in self.marked] * (len(self.levels) > 1)
        names = [f"cos({self.name})", f"sin({self.name})"] if self.period else [self.name]
        return [] if math.isclose(self.low, self.high, rel_tol=1e-12) else names

    @property
    def width(self) -> int:
        return len(self.terms)

    def values_of(self, covariate: Covariate) -> Floats:
        """Return numbers, or indices into this encoding's levels; NaN if missing or of an unseen level."""
        if self.levels is None:
            if covariate.levels is not None:
                raise InputError(f"The covariate {self.name!r} must hold numbers, as it did for the model.")
            return np.where(np.isfinite(covariate.values), covariate.values, np.nan)
        if covariate.levels is None:
            covariate = Covariate.of_labels(self.name, covariate.values)
        known = {level: code for code, level in enumerate(self.levels)}
        codes = np.array([*(known.get(level, np.nan) for level in covariate.levels or ()), np.nan])
        return codes[np.nan_to_num(covariate.values, nan=-1).astype(int)]

    def encode(self, values: Floats) -> Floats:
        """Return (terms, rows) for the outcome of `values_of`."""
        if self.width == 0:
            return np.empty((0, len(values)))
        if self.levels is not None:
            codes = np.array([self.levels.index(level) for level in self.marked])
            return np.where(np.isnan(values), np.nan, values == codes[:, None])
        if self.period:
            phase = 2 * np.pi * values / self.period
            return np.array([np.cos(phase), np.sin(phase)]).round(12)  # so that sin(pi) is 0
        return values[None]

    def table(self, covariate: Covariate) -> Floats:
        """Return a covariate's terms as (rows, terms)."""
        return self.encode(self.values_of(covariate)).T

    def standardise(self, values: Floats) -> Floats:
        """Like `encode`, with a spread of about 1. The sine comes first, as stored driver models expect."""
        terms = self.encode(values)
        if self.levels is not None:
            return 2 * terms - 1
        return np.sqrt(2) * terms[::-1] if self.period else (terms - self.mean) / self.sd


def _text(label: Any) -> str:
    if isinstance(label, (float, np.floating, bool, np.bool_)):
        return "" if np.isnan(label) else f"{float(label):.15g}"
    return "" if label is None else str(label)
