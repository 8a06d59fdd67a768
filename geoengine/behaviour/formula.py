"""The terms of the transitions: covariates, the bends of those that are smooth, and their interactions with a class."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Encoding
from geoengine.hmm import Spline


class Term(NamedTuple):
    """A column of the model's covariates."""

    name: str
    covariate: str
    is_bend: bool = False
    level: str | None = None  # of the class in which alone it applies


def is_clock(encoding: Encoding) -> bool:
    return encoding.name in ("time_of_day", "solar_time") and encoding.period is not None


@dataclass(frozen=True)
class Formula:
    """Each covariate's own terms come first. Then all but the class's come again for each of its levels but one."""

    encodings: tuple[Encoding, ...] = ()
    splines: Mapping[str, Spline] = field(default_factory=dict)
    interaction: str | None = None  # the name of the class

    @classmethod
    def from_json(cls, document: Any) -> Formula:
        splines = {str(name): Spline.from_json(each) for name, each in document.get("splines", {}).items()}
        formula = cls(
            tuple(map(Encoding.from_json, document["covariates"])), splines, document.get("interaction")
        )
        if formula.interaction is not None and not formula.levels:
            raise ValueError("its interaction is not one of its classes")
        return formula

    def to_json(self) -> dict[str, Any]:
        extras = {
            "splines": {name: asdict(each) for name, each in self.splines.items()},
            "interaction": self.interaction,
        }
        return {"covariates": list(map(asdict, self.encodings))} | {
            key: each for key, each in extras.items() if each
        }

    @property
    def levels(self) -> tuple[str, ...]:
        """Those of the class, as they are shown."""
        return next((each.labels for each in self.encodings if each.name == self.interaction), ())

    @cached_property
    def terms(self) -> list[Term]:
        own = []
        for each in self.encodings:
            bends = self.splines[each.name].width if each.name in self.splines else 0
            own += [Term(name, each.name) for name in each.terms] + [Term(each.name, each.name, True)] * bends
        return own + [
            term._replace(name=f"{term.name} * ({self.interaction} = {level})", level=level)
            for level in self.levels[1:]
            for term in own
            if term.covariate != self.interaction
        ]

    @property
    def smooths(self) -> list[range]:
        runs = [
            list(run) for term, run in groupby(range(len(self.terms)), self.terms.__getitem__) if term.is_bend
        ]
        return [range(run[0], run[-1] + 1) for run in runs]

    def columns(self, covariate: str | None, crossed: bool = False) -> list[int]:
        """Return a covariate's own terms, or else its interactions."""
        return [
            column
            for column, term in enumerate(self.terms)
            if term.covariate == covariate and crossed == (term.level is not None)
        ]

    def table(self, values: Mapping[str, Floats], means: Floats | None = None) -> Floats:
        """Return (rows, terms) for the `Encoding.values_of` some covariates; NaN where one is missing or not given.

        In an interaction, the `means` of the terms stand in for those, or else their means in this table.
        """
        rows = np.broadcast_shapes((1,), *(each.shape for each in values.values()))[0]
        table = np.full((rows, len(self.terms)), np.nan)
        for encoding in self.encodings:
            if (own := values.get(encoding.name)) is not None:
                bends = [self.splines[encoding.name].table(own)] if encoding.name in self.splines else []
                table[:, self.columns(encoding.name)] = np.hstack([encoding.encode(own).T, *bends])
        if self.interaction is not None:
            count = sum(term.level is None for term in self.terms)
            main, classes = table[:, :count], self.columns(self.interaction)
            main = np.where(
                np.isnan(main), np.nanmean(main, axis=0) if means is None else means[:count], main
            )
            crossed = main[:, classes, None] * np.delete(main, classes, axis=1)[:, None]
            table[:, count:] = crossed.reshape(rows, -1)
        return table
