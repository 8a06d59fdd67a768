"""95% intervals for the parameters of a fitted model, for anything that follows from them, and their table.

Fixes of one animal are not independent, and sliding windows least of all, so the curvature of the likelihood
alone gives intervals that are too narrow. These use the sandwich estimator as well, which takes its spread from
how the gradient differs between independent units, and for covariates from their contrasts in time and space.
The widest interval is given.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.contrasts import Cells, Residuals, Verdict, layouts, score_spread, score_test
from geoengine.hmm.em import Data, Hmm, Range, convergence_tolerance, run_em
from geoengine.hmm.emissions import wrapped
from geoengine.hmm.logit import Logit
from geoengine.hmm.series import Series
from geoengine.hmm.smoothing import NUDGE, coefficient_places, for_gradients, nudged, observed_information
from geoengine.hmm.transitions import long_run_shares
from geoengine.parallel import thread_map
from geoengine.progress import Progress

_FEWEST_UNITS = 6
_MOST_UNITS = 50  # more are pooled, which keeps them independent
_TIME_BLOCKS = 20
_TESTED_BENDS = 2  # of each smooth; sharper ones would only dilute the test
_STAGE = "Measuring uncertainty"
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
    """Covariance matrices of the free parameters. `by_owner` is false if the units were blocks of time."""

    hmm: Hmm
    curvature: Floats
    sandwich: Floats
    units: int
    degrees: float
    by_owner: bool
    series: Series  # as it was fitted
    layouts: list[Cells]
    by_contrasts: list[Floats]  # one for each layout, widened to suit its degrees of freedom
    of_owners: Floats  # (owners, moves, moves), of the random intercepts given the rest
    average_slopes: Floats | None

    @cached_property
    def _nudged(self) -> list[Hmm]:
        logit: Any = self.hmm.transitions
        if self.average_slopes is None or logit.average is None:
            return nudged(self.hmm)
        found = []
        for hmm in nudged(self.hmm):
            other: Any = hmm.transitions
            change = np.einsum("ijkc,ikc->ij", self.average_slopes, other.shared - logit.shared)
            found.append(replace(hmm, transitions=replace(other, average=logit.average + change)))
        return found

    def interval(self, quantity: Callable[[Any], Floats], span: Range = "real") -> Interval:
        """Return the interval of a function of the model, by the delta method on a scale that suits its span."""
        estimate = np.asarray(quantity(self.hmm), dtype=float)
        changes = (np.array([quantity(hmm) for hmm in self._nudged]) - estimate).reshape(
            len(self._nudged), -1
        )
        slopes = (wrapped(changes) if span == "angle" else changes) / NUDGE
        spreads = (
            _NORMAL**2 * self.curvature,
            stdtrit(self.degrees, 0.975) ** 2 * self.sandwich,
            *self.by_contrasts,
        )
        reach = np.max([((spread @ slopes) * slopes).sum(axis=0) for spread in spreads], axis=0)
        with np.errstate(all="ignore"):
            return Interval(estimate, *_limits(estimate, np.sqrt(reach).reshape(estimate.shape), span))

    def interval_of_owners(self, quantity: Callable[[Any], Floats], span: Range) -> Interval:
        """Return the interval of an (owners, ...) function of the model, from each owner's intercepts alone."""
        estimate, intercepts = quantity(self.hmm), coefficient_places(self.hmm)[0][:, 0]
        slopes = np.array([quantity(self._nudged[place]) - estimate for place in intercepts]) / NUDGE
        variance = np.einsum("ma...,amn,na...->a...", slopes, self.of_owners, slopes)
        with np.errstate(all="ignore"):
            return Interval(estimate, *_limits(estimate, _NORMAL * np.sqrt(variance), span))

    def owner_sd_limits(self) -> Floats:
        """Return (2, moves) limits of the standard deviation between owners, from its restricted likelihood."""
        logit: Any = self.hmm.transitions
        moves, variance = ~np.eye(self.hmm.n_states, dtype=bool), np.einsum("amm->ma", self.of_owners)
        fitted = logit.sds[moves][:, -1]
        # What each owner's own steps say, before the population draws it in.
        information, pull = (1 / variance - fitted[:, None] ** -2).clip(1e-9), logit.own[moves] / variance
        sds = np.append(0, np.geomspace(1e-3, 30, 300))[:, None, None]
        kept = 1 / (1 + information * sds**2)
        weight = (kept * information).sum(axis=2)
        deviance = (-np.log(kept) - kept * (pull * sds) ** 2).sum(axis=2) + np.log(weight)
        deviance -= (kept * pull).sum(axis=2) ** 2 / weight
        likely = np.where(deviance - deviance.min(axis=0) < _NORMAL**2, sds[:, 0], fitted)
        return np.array([likely.min(axis=0), likely.max(axis=0)])

    def p_value(self, covariates: Sequence[int]) -> float:
        """Test that some covariates, counted from 0, affect no transition."""
        return self.test(covariates).p_value

    def test(self, covariates: Sequence[int], between_owners: bool = False) -> Verdict:
        """Like `p_value`. A claim about a class of owners, such as a sex, rests on whole ones: `between_owners`."""
        logit: Any = self.hmm.transitions
        tested = np.isin(np.arange(logit.n_covariates), covariates)
        design = logit.design(self.series.covariates.T)
        others, residuals = design[np.append(True, ~tested)], self.residuals_without(tested)
        for smooth in logit.smooths:
            tested[smooth[_TESTED_BENDS:]] = False
        ways = [way.whole() if between_owners else way for way in self.layouts]
        return score_test(design[1:][tested], others, residuals, ways)

    def residuals_without(self, covariates: Flags) -> Residuals:
        """Refit without some covariates. Owners go too, or they would take up a part of the effect."""
        logit: Any = self.hmm.transitions
        hmm = replace(self.hmm, transitions=logit.only(~covariates))
        series = replace(self.series, covariates=self.series.covariates[:, ~covariates], owner=None)
        data = Data.prepare(series, hmm)
        return _residuals(run_em(hmm, data.expect, 10 * convergence_tolerance(series.evidence, 1)).hmm, data)


def _residuals(hmm: Hmm, data: Data) -> Residuals:
    return Residuals(*np.concatenate([block.move_residuals(hmm) for block in data.blocks], axis=-1))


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
    hmm: Hmm,
    series: Series,
    groupings: Sequence[Integers],
    times: Floats | None,
    places: Floats | None,
    progress: Progress,
) -> Uncertainty:
    """`hmm` holds point estimates, and steps have `times` and `places`.

    Each of the `groupings` numbers the chains: first by independent unit, and then by any finer one.
    """
    whole, (series, rows) = series, series.separate_windows(hmm.transitions.window)
    when, groups = (
        rows.astype(float) if times is None else times[rows],
        [each[whole.chain[rows]] for each in groupings],
    )
    unit, by_owner = _units(series, groups[0], when)
    data, free, light = Data.prepare(series, hmm), hmm.free(), for_gradients(hmm)
    shares = np.bincount(unit, series.observed) / series.observations
    found = thread_map(
        lambda pair: pair[0].expect_by_group(light, pair[1]),
        data.with_blocks(unit),
        lambda stage, done: progress(_STAGE, 0.0),
    )
    totals = [
        reduce(add, (block[index] for block in found if index in block)) for index in range(len(shares))
    ]
    information = observed_information(hmm, data, partial(progress, _STAGE))
    give, left = information.eliminated()
    curvature, of_owners = _inverse(left), np.linalg.inv(information.own).astype(float)
    scores = np.array([hmm.score(total, share)[free] for total, share in zip(totals, shares, strict=True)])
    if len(give) and not by_owner:  # an owner's intercept takes up some of what a block of its time says
        own = coefficient_places(hmm)[1]
        scores -= np.tensordot([hmm.score(total, 0.0).ravel()[own] for total in totals], give, 2)
    # A unit draws the estimate towards itself, and so understates its own pull.
    pulls = (
        (scores - shares[:, None] * scores.sum(axis=0))
        / np.sqrt(np.maximum(1 - shares, 1e-9))[:, None]
        @ curvature
    )
    logit, ways, by_contrasts, slopes = hmm.transitions, [], [], None
    if isinstance(logit, Logit) and hmm.n_states > 1:
        ways = layouts(when, None if places is None else places[rows], groups)
        by_contrasts = _by_contrasts(hmm, data, curvature, of_owners, ways)
        slopes = logit.average_slopes(data.expect(hmm).parts[0])
    units = (len(shares), max(1 / (shares**2).sum() - 1, 1), by_owner)
    return Uncertainty(hmm, curvature, pulls.T @ pulls, *units, series, ways, by_contrasts, of_owners, slopes)


def _by_contrasts(
    hmm: Any, data: Data, curvature: Floats, of_owners: Floats, ways: list[Cells]
) -> list[Floats]:
    """Return for each layout the covariance that the contrasts of the covariates imply, times t squared."""
    logit, owner, moves = hmm.transitions, data.series.owner, ~np.eye(hmm.n_states, dtype=bool)
    if not logit.n_covariates:
        return []
    design, residuals = logit.design(data.series.covariates.T)[1:], _residuals(hmm, data)
    precision, slopes = logit.precision[moves], coefficient_places(hmm)[0][:, 1:]

    def centred(move: int) -> Floats:
        variance = residuals.variance[move]
        terms = design - (design @ variance / (variance.sum() + 1e-12))[:, None]
        if (
            owner is not None and logit.owners
        ):  # whose intercepts take up some of the differences between them
            taken = 1 - of_owners[:, move, move] * precision[move, -1]
            sums = np.array([np.bincount(owner, row * variance, len(taken)) for row in terms])
            terms -= (sums * taken / (np.bincount(owner, variance, len(taken)) + 1e-12))[:, owner]
        return np.asarray(terms)

    found = []
    for way in ways:
        terms = map(centred, range(len(slopes)))
        scores, degrees = score_spread(terms, residuals, way, precision[:, 1 : 1 + logit.n_covariates])
        pulls = np.tensordot(scores, curvature[slopes], 2)
        pulls[:, slopes] *= stdtrit(degrees, 0.975) / _NORMAL
        found.append(_NORMAL**2 * pulls.T @ pulls)
    return found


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
    found_by_name = [
        (parameter, variable, span, interval_of(hmm, uncertainty, quantity, span))
        for parameter, variable, span, quantity in _entries(hmm, variables, covariates, interval)
    ]
    rows = []
    for parameter, variable, span, found in (
        *found_by_name,
        *_penalised_entries(hmm, uncertainty, covariates),
    ):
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
            if not any(term - 1 in smooth for smooth in hmm.transitions.smooths):
                yield "slope_per_sd", name, "real", partial(_coefficients, term, 1.0)
                yield "slope_per_unit", name, "real", partial(_coefficients, term, scale)


def _penalised_entries(
    hmm: Hmm, uncertainty: Uncertainty | None, covariates: Sequence[str]
) -> Iterator[tuple[str, str | None, Range, Interval]]:
    logit, moves = hmm.transitions, ~np.eye(hmm.n_states, dtype=bool)
    if not isinstance(logit, Logit) or logit.sds is None or logit.degrees is None:
        return
    unknown = np.full((2, *moves.shape), np.nan)
    for number, smooth in enumerate(logit.smooths):
        yield "smooth_edf", covariates[smooth.start], "real", Interval(logit.degrees[:, :, number], *unknown)
    if logit.owners:
        limits = unknown.copy()
        if uncertainty is not None:
            limits[:, moves] = uncertainty.owner_sd_limits()
        yield "animal_sd", None, "real", Interval(logit.sds[:, :, -1], *limits)
    for number, owner in enumerate(logit.owners):
        own, reach = logit.own[:, :, number], unknown[0].copy()
        if uncertainty is not None:
            reach[moves] = _NORMAL * np.sqrt(np.diag(uncertainty.of_owners[number]))
        yield "animal_intercept", owner, "real", Interval(own, own - reach, own + reach)


def _emitted(part: int, index: int, hmm: Any) -> Any:
    return hmm.emissions[part].quantities()[index].values


def _coefficients(term: int, scale: float, hmm: Any) -> Floats:
    return hmm.transitions.coefficients[:, :, term] / scale
