"""Every parameter of a model as a row, in the terms that users report."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.hmm.checks import long_run_shares
from geoengine.hmm.covariates import Logit
from geoengine.hmm.intervals import Uncertainty, interval_of
from geoengine.hmm.parts import Range
from geoengine.hmm.structure import Hmm

COLUMNS = ("parameter", "variable", "state", "to_state", "estimate", "lower", "upper")

_Entry = tuple[str, str | None, Range, Callable[[Any], Floats]]


def parameter_rows(
    hmm: Hmm,
    uncertainty: Uncertainty | None,
    variables: Sequence[str],
    covariates: Sequence[str],
    interval: float,
) -> list[dict[str, Any]]:
    """Return the rows, with states numbered from 1. `interval` is the time that one step takes."""
    rows = []
    for parameter, variable, span, quantity in _entries(hmm, variables, covariates, interval):
        found = interval_of(hmm, uncertainty, quantity, span)
        for at in np.ndindex(found.estimate.shape):
            if len(at) == 2 and at[0] == at[1] and span == "real":  # staying is the reference of the log odds
                continue
            numbers = [float(side[at]) if np.isfinite(side[at]) else None for side in found]
            states = (at[0] + 1, at[1] + 1 if len(at) == 2 else None)
            rows.append(dict(zip(COLUMNS, (parameter, variable, *states, *numbers), strict=True)))
    return rows


def _entries(
    hmm: Hmm, variables: Sequence[str], covariates: Sequence[str], interval: float
) -> Iterator[_Entry]:
    emissions: Any = hmm.emissions
    for part, emission in enumerate(emissions):
        for index, quantity in enumerate(emission.quantities()):
            name = " and ".join(
                variables[column] for column in (quantity.column, quantity.partner) if column is not None
            )
            yield quantity.name, name, quantity.range, partial(_emitted, part, index)
    if hmm.n_states == 1:
        return
    yield "initial", None, "probability", lambda h: h.switching.typical()[0]
    yield "transition", None, "probability", lambda h: h.switching.typical()[1]
    if not hmm.switching.n_covariates:
        yield "long_run_share", None, "probability", lambda h: long_run_shares(h.switching.typical()[1])
    leaving = 1 - np.eye(hmm.n_states)
    yield (
        "dwell_time",
        None,
        "positive",
        lambda h: interval / (h.switching.typical()[1] * leaving).sum(axis=1),
    )
    if isinstance(hmm.switching, Logit):
        yield "intercept", None, "real", partial(_coefficients, 0, 1.0)
        for term, (name, scale) in enumerate(zip(covariates, hmm.switching.scale, strict=True), start=1):
            yield "slope_per_sd", name, "real", partial(_coefficients, term, 1.0)
            yield "slope_per_unit", name, "real", partial(_coefficients, term, scale)


def _emitted(part: int, index: int, hmm: Any) -> Any:
    return hmm.emissions[part].quantities()[index].values


def _coefficients(term: int, scale: float, hmm: Any) -> Floats:
    return hmm.switching.coefficients[:, :, term] / scale
