"""95% intervals for the parameters of a fitted model, for anything that follows from them, and their table.

Fixes of one animal are not independent, and sliding windows least of all, so the curvature of the likelihood
alone gives intervals that are too narrow. These use the sandwich estimator as well, which takes its spread from
how the gradient differs between independent units. The wider of the two intervals is given.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri, stdtr, stdtrit

from geoengine.arrays import Floats, Integers
from geoengine.hmm.em import Data, Hmm, Range
from geoengine.hmm.emissions import wrapped
from geoengine.hmm.series import Series
from geoengine.hmm.transitions import Logit, long_run_shares
from geoengine.parallel import thread_map
from geoengine.progress import Progress

_FEWEST_UNITS = 6
_MOST_UNITS = 50  # more are pooled, which keeps them independent
_TIME_BLOCKS = 20
_FEWEST_DEGREES = 4
_STAGE = "Measuring uncertainty"
_NUDGE = 1e-4
_AT_THE_EDGE = 0.1  # information, in observations
_NORMAL = float(ndtri(0.975))
COLUMNS = ("parameter", "variable", "state", "to_state", "estimate", "lower", "upper")
_Entry = tuple[str, str | None, Range, Callable[[Any], Floats]]


class Interval(NamedTuple):
    """Arrays of one shape. The limits are NaN where they are not known."""

    estimate: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Two covariance matrices of the free parameters. `by_owner` is false if the units were blocks of time."""

    hmm: Hmm
    curvature: Floats
    sandwich: Floats
    units: int
    degrees: float
    by_owner: bool

    @cached_property
    def _nudged(self) -> list[Hmm]:
        return _nudged(self.hmm)

    def interval(self, quantity: Callable[[Any], Floats], span: Range = "real") -> Interval:
        """Return the interval of a function of the model, by the delta method on a scale that suits its span."""
        estimate, slopes = self._slopes(quantity, span)
        reach = np.maximum(
            _NORMAL**2 * ((self.curvature @ slopes) * slopes).sum(axis=0),
            stdtrit(self.degrees, 0.975) ** 2 * ((self.sandwich @ slopes) * slopes).sum(axis=0),
        )
        with np.errstate(all="ignore"):
            return Interval(estimate, *_limits(estimate, np.sqrt(reach).reshape(estimate.shape), span))

    def p_value(self, covariates: Sequence[int]) -> float:
        """Test that some covariates, counted from 0, affect no transition: the larger p of two Wald tests."""
        moves = ~np.eye(self.hmm.n_states, dtype=bool)
        estimate, slopes = self._slopes(
            lambda h: h.transitions.coefficients[moves][:, np.add(covariates, 1)].ravel()
        )
        count, spare = len(estimate), self.degrees - len(estimate) + 1
        by_curvature, by_units = slopes.T @ self.curvature @ slopes, slopes.T @ self.sandwich @ slopes
        p = chdtrc(count, estimate @ np.linalg.solve(by_curvature, estimate))
        if spare >= _FEWEST_DEGREES:  # Hotelling's test
            square = estimate @ np.linalg.lstsq(by_units, estimate, rcond=None)[0]
            return float(max(p, fdtrc(count, spare, square * spare / (count * self.degrees))))
        # Too few units to tell how the coefficients vary together, so each is tested alone (Bonferroni).
        largest = np.max(np.abs(estimate) / np.sqrt(np.diag(by_units)))
        return float(max(p, min(2 * count * stdtr(self.degrees, -largest), 1)))

    def _slopes(self, quantity: Callable[[Any], Floats], span: Range = "real") -> tuple[Floats, Floats]:
        estimate = np.asarray(quantity(self.hmm), dtype=float)
        changes = (np.array([quantity(hmm) for hmm in self._nudged]) - estimate).reshape(
            len(self._nudged), -1
        )
        return estimate, (wrapped(changes) if span == "angle" else changes) / _NUDGE


def interval_of(
    hmm: Hmm, uncertainty: Uncertainty | None, quantity: Callable[[Any], Floats], span: Range
) -> Interval:
    """Return a quantity's interval or, if the uncertainty is not known, its estimate alone."""
    if uncertainty is not None:
        return uncertainty.interval(quantity, span)
    estimate = quantity(hmm)
    return Interval(estimate, estimate * np.nan, estimate * np.nan)


def _limits(estimate: Floats, reach: Floats, span: Range) -> tuple[Floats, Floats]:
    """Return the limits that stay within a quantity's range, given the half-width of the symmetric ones."""
    if span == "positive":
        return estimate * np.exp(-reach / estimate), estimate * np.exp(reach / estimate)
    if span == "correlation":
        middle, half = np.arctanh(estimate), reach / (1 - estimate**2)
        return np.tanh(middle - half), np.tanh(middle + half)
    if span == "probability":  # Wilson's, which still makes sense for a move that was never seen
        pull = reach**2 / np.maximum(estimate * (1 - estimate), 1e-300)
        middle, half = estimate + pull / 2, np.hypot(reach, pull / 2)
        return np.maximum((middle - half) / (1 + pull), 0), np.minimum((middle + half) / (1 + pull), 1)
    reach = np.minimum(reach, np.pi) if span == "angle" else reach
    return estimate - reach, estimate + reach


def measure_uncertainty(
    hmm: Hmm, series: Series, groups: Integers, times: Floats | None, progress: Progress
) -> Uncertainty:
    """`hmm` holds point estimates, `groups` numbers the animal or group of each chain, and steps have `times`."""
    whole, (series, rows) = series, series.separate_windows(hmm.transitions.window)
    unit, by_owner = _units(series, groups[whole.chain[rows]], rows if times is None else times[rows])
    data, free = Data.prepare(series, hmm), hmm.free()
    shares = np.bincount(unit, series.observed) / series.observations
    found = thread_map(
        lambda pair: pair[0].expect_by_group(hmm, pair[1]),
        data.with_blocks(unit),
        lambda stage, done: progress(_STAGE, 0.0),
    )
    totals = [
        reduce(add, (block[index] for block in found if index in block)) for index in range(len(shares))
    ]
    scores = np.array([hmm.score(total, share)[free] for total, share in zip(totals, shares, strict=True)])
    curvature = _inverse(_information(hmm, data, scores.sum(axis=0), progress))
    # A unit draws the estimate towards itself, and so understates its own pull.
    pulls = (
        (scores - shares[:, None] * scores.sum(axis=0))
        / np.sqrt(np.maximum(1 - shares, 1e-9))[:, None]
        @ curvature
    )
    return Uncertainty(
        hmm, curvature, pulls.T @ pulls, len(shares), max(1 / (shares**2).sum() - 1, 1), by_owner
    )


def _information(hmm: Hmm, data: Data, gradient: Floats, progress: Progress) -> Floats:
    """Return minus the Hessian, from differences of the gradient. Each parameter costs one iteration."""
    free, changes = hmm.free(), np.empty((len(gradient), len(gradient)))
    for index, nudged in enumerate(_nudged(hmm)):
        progress(_STAGE, index / len(gradient))
        changes[index] = gradient - nudged.score(data.expect(nudged), 1.0)[free]
    return changes / _NUDGE


def _nudged(hmm: Hmm) -> list[Hmm]:
    nudges = np.eye(hmm.parameters.size)[hmm.free().ravel()].reshape(-1, *hmm.parameters.shape)
    return [hmm.at(hmm.parameters + _NUDGE * nudge) for nudge in nudges]


def _units(series: Series, groups: Integers, times: Floats | Integers) -> tuple[Integers, bool]:
    """Return the unit of each step: its group if there are enough of like size, or else its block of time."""
    group = np.unique(groups, return_inverse=True)[1]
    shares = np.bincount(group, series.observed) / series.observed.sum()
    if 1 / (shares**2).sum() >= _FEWEST_UNITS - 0.5:
        if len(shares) <= _MOST_UNITS:
            return group, True
        pool = ((np.cumsum(shares) - shares / 2) * _MOST_UNITS).astype(int)
        return np.unique(pool, return_inverse=True)[1][group], True
    # What the members of a group do at one moment must fall in one block.
    order = np.lexsort((times, group))
    seen, block = np.maximum(np.cumsum(series.observed[order]) - 1, 0), np.empty_like(order)
    block[order] = seen * min(_TIME_BLOCKS, seen[-1] + 1) // (seen[-1] + 1)
    return block, False


def _inverse(information: Floats) -> Floats:
    """Invert it, giving a vast variance to any direction in which the likelihood does not curve downwards."""
    scale = np.sqrt(np.maximum(np.abs(np.diag(information)), 1e-6))
    # The odds of something never seen are too faintly known to measure how they tie in with the rest.
    known = np.diag(information) > _AT_THE_EDGE
    correlation = (information + information.T) * np.outer(known / scale, known / scale) / 2
    values, vectors = np.linalg.eigh(correlation + np.diag(~known))
    return (vectors / np.maximum(values, 1e-9)) @ vectors.T / np.outer(scale, scale)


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
    yield "initial", None, "probability", lambda h: h.transitions.typical()[0]
    yield "transition", None, "probability", lambda h: h.transitions.typical()[1]
    if not hmm.transitions.n_covariates:
        yield "long_run_share", None, "probability", lambda h: long_run_shares(h.transitions.typical()[1])
    leaving = 1 - np.eye(hmm.n_states)
    yield (
        "dwell_time",
        None,
        "positive",
        lambda h: interval / (h.transitions.typical()[1] * leaving).sum(axis=1),
    )
    if isinstance(hmm.transitions, Logit):
        yield "intercept", None, "real", partial(_coefficients, 0, 1.0)
        for term, (name, scale) in enumerate(zip(covariates, hmm.transitions.scale, strict=True), start=1):
            yield "slope_per_sd", name, "real", partial(_coefficients, term, 1.0)
            yield "slope_per_unit", name, "real", partial(_coefficients, term, scale)


def _emitted(part: int, index: int, hmm: Any) -> Any:
    return hmm.emissions[part].quantities()[index].values


def _coefficients(term: int, scale: float, hmm: Any) -> Floats:
    return hmm.transitions.coefficients[:, :, term] / scale
