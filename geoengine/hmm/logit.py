"""Transitions that depend on covariates, on smooths of them, and on whose track it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.em import FAINT, TransitionModel
from geoengine.hmm.inference import LEAST_PROBABILITY, add_weighted, exponentiate, sum_by_group, sum_products
from geoengine.hmm.transitions import free_odds

# Normal priors, so wide that they matter only where a move is never, or always, seen.
_INTERCEPT_SD = 30.0
_SLOPE_SD = 10.0
_FIRST_SD = 0.5  # of a smooth or of the owners, until it is estimated


class Information(NamedTuple):
    """A symmetric matrix over shared parameters and each owner's own. No owner's are tied to another's."""

    shared: Floats  # (shared, shared)
    cross: Floats  # (owners, own, shared)
    own: Floats  # (owners, own, own)

    def eliminated(self) -> tuple[Floats, Floats]:
        """Return how far the owners' parameters give way to the shared ones, and the information left to those."""
        give = np.asarray(np.linalg.solve(self.own, self.cross), dtype=float)
        return give, self.shared - np.tensordot(self.cross, give, ([0, 1], [0, 1]))

    def solve(self, shared: Floats, own: Floats) -> tuple[Floats, Floats]:
        give, left = self.eliminated()
        step = np.linalg.solve(left, shared - np.tensordot(own, give, 2))
        return np.asarray(step, dtype=float), np.linalg.solve(self.own, own[:, :, None])[
            :, :, 0
        ] - give @ step


@dataclass(frozen=True, eq=False)
class Logit(TransitionModel):
    """A multinomial logit: the log odds of moving from i to j, against staying, are linear in the covariates.

    After column 0, a state's parameters are its (to, 1 + covariates + owners) coefficients; zero for staying.
    Those of one smooth, like the owners' random intercepts, are normal with a standard deviation of their own.

    Its statistics are the count of starts, the gradient, and then the information of those coefficients.
    Tables of covariates may have one more at the end: the number of the owner, or NaN for the population.
    """

    centre: Floats
    scale: Floats
    lowest: Floats  # of the covariates that the model was fitted to
    highest: Floats
    smooths: tuple[range, ...] = field(default=(), kw_only=True)  # of covariates
    owners: tuple[str, ...] = field(default=(), kw_only=True)
    sds: Floats | None = field(default=None, kw_only=True)  # (from, to, penalised)
    degrees: Floats | None = field(default=None, kw_only=True)  # the effective degrees of freedom of each
    average: Floats | None = field(default=None, kw_only=True)  # the (from, to) matrix, over the fitted data
    with_information: bool = field(default=True, kw_only=True)  # which only `updated` needs

    @classmethod
    def of(cls, initial: Floats, coefficients: Floats, *ranges: Floats) -> Logit:
        """Return the part with these (from, to, 1 + covariates) coefficients."""
        starts = np.log(np.maximum(initial, LEAST_PROBABILITY))
        return cls(np.column_stack([starts, coefficients.reshape(len(initial), -1)]), *ranges)

    @classmethod
    def without_effects(
        cls,
        constant: TransitionModel,
        covariates: Floats,
        smooths: Sequence[range] = (),
        owners: Sequence[str] = (),
    ) -> Logit:
        """Return the part that equals a constant one, on the scale of these (steps, covariates)."""
        initial, transition = constant.as_fitted()
        coefficients = np.zeros((*transition.shape, 1 + covariates.shape[1] + len(owners)))
        coefficients[:, :, 0] = np.log(transition / np.diag(transition)[:, None])
        summaries = (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
        centre, scale, *limits = (np.array([f(column) for column in covariates.T]) for f in summaries)
        for smooth in smooths:
            scale[smooth] = 1  # their sizes are the penalty
        return replace(
            cls.of(initial, coefficients, centre, scale, *limits),
            window=constant.window,
            smooths=tuple(smooths),
            owners=tuple(owners),
            sds=np.full((*transition.shape, len(smooths) + bool(owners)), _FIRST_SD),
        )

    def with_coefficients(self, coefficients: Floats) -> Logit:
        return self.at(np.column_stack([self.parameters[:, 0], coefficients.reshape(len(coefficients), -1)]))

    def with_owners(self, owners: Sequence[str]) -> Logit:
        """Return the part with other owners, each of whom starts as the population."""
        unknown = np.zeros((*self.shared.shape[:2], len(owners)))
        return replace(self.with_coefficients(np.dstack([self.shared, unknown])), owners=tuple(owners))

    def only(self, covariates: Flags) -> Logit:
        """Return the part without its owners, and with only some covariates. A smooth stays or goes whole."""
        kept = [number for number, smooth in enumerate(self.smooths) if covariates[smooth.start]]
        place = np.append(0, np.cumsum(covariates))
        return replace(
            self.with_coefficients(self.shared[:, :, np.append(True, covariates)]),
            **{key: getattr(self, key)[covariates] for key in RANGES},
            smooths=tuple(range(*place[[self.smooths[k].start, self.smooths[k].stop]]) for k in kept),
            owners=(),
            sds=None if self.sds is None else self.sds[:, :, kept],
            degrees=None,
        )

    @cached_property
    def coefficients(self) -> Floats:
        states = len(self.parameters)
        return self.parameters[:, 1:].reshape(states, states, -1)

    @property
    def shared(self) -> Floats:
        """The (from, to, 1 + covariates) coefficients of the population."""
        return self.coefficients[:, :, : 1 + self.n_covariates]

    @property
    def own(self) -> Floats:
        """The (from, to, owners) random intercepts."""
        return self.coefficients[:, :, 1 + self.n_covariates :]

    @property
    def n_covariates(self) -> int:
        return len(self.centre)

    @property
    def penalised(self) -> list[slice]:
        """The coefficients of each smooth, and then those of the owners."""
        smooths = [slice(smooth.start + 1, smooth.stop + 1) for smooth in self.smooths]
        return smooths + [slice(1 + self.n_covariates, None)] * bool(self.owners)

    @cached_property
    def precision(self) -> Floats:
        """That of each coefficient's prior."""
        sds = np.full(self.coefficients.shape, _SLOPE_SD)
        sds[:, :, 0] = _INTERCEPT_SD
        if self.sds is not None:
            for number, terms in enumerate(self.penalised):
                sds[:, :, terms] = self.sds[:, :, number, None]
        return sds**-2

    def matrices(self, covariates: Floats) -> Floats:
        return self.per_step(softmax(self._add_odds(covariates.T, plain=True), axis=1).transpose(2, 0, 1))

    def of_each_owner(self, covariates: Floats) -> Floats:
        """Return (owners, from, to) matrices of one step, at one row of covariates."""
        count = len(self.owners)
        return self.matrices(np.column_stack([np.tile(covariates, (count, 1)), np.arange(count)]))

    def as_fitted(self) -> tuple[Floats, Floats]:
        at_means = softmax(self.coefficients[:, :, 0], axis=1)
        return softmax(self.parameters[:, 0]), at_means if self.average is None else self.average

    def averaged(self, statistics: Floats) -> Logit:
        """Return the part with its mean matrix, in which each step counts as far as it is in the row's state."""
        states = len(self.parameters)
        moves = statistics[:, -states:] + FAINT * softmax(self.coefficients[:, :, 0], axis=1)
        return replace(self, average=moves / moves.sum(axis=1, keepdims=True))

    def average_slopes(self, statistics: Floats) -> Floats:
        """Return how that matrix changes with the shared coefficients of its row, as (from, to, to, terms)."""
        states, _, terms = self.shared.shape
        slopes = np.array(
            [each.shared.reshape(states, terms, -1)[:, 0] for each in self._information(statistics)]
        )
        slopes[np.diag_indices(states)] = -slopes.sum(axis=1)
        present = statistics[:, -states:].sum(axis=1) + FAINT
        return (slopes / present[:, None, None]).reshape(states, states, states, terms)

    def terms(self, covariates: Floats) -> tuple[Floats, Floats]:
        transition = self._add_odds(covariates)
        for moves in transition:
            exponentiate(moves)
            moves /= moves.sum(axis=0)
            moves += LEAST_PROBABILITY
        return softmax(self.parameters[:, 0]), transition

    def statistics(self, starts: Floats, moves: Floats, covariates: Floats, transition: Floats) -> Floats:
        design, owner, owners = self.design(covariates), self._owner(covariates), len(self.owners)
        states, terms = len(starts), len(design)
        gradient, expected = np.zeros(self.coefficients.shape), np.empty((states, states))
        information = np.zeros((states, states, terms, states, terms))
        by_owner = np.zeros((states, states, states, owners, terms))
        for i, row in enumerate(transition):
            present = moves[i].sum(axis=0)
            expected[i], surplus = sum_products(row, present[None])[:, 0], moves[i] - row * present
            gradient[i, :, :terms] = sum_products(surplus, design)
            if owners:
                gradient[i, :, terms:] = sum_by_group(surplus, design[:1], owner, owners + 1)[:, :-1, 0]
            others = [j for j in range(states) if j != i and self.with_information]
            for j, k in combinations_with_replacement(others, 2):
                spread = present * row[j] * ((j == k) - row[k])
                information[i, j, :, k] = information[i, k, :, j] = sum_products(design * spread, design)
                if owners:
                    sums = sum_by_group(spread[None], design, owner, owners + 1)[0, :-1]
                    by_owner[i, j, k] = by_owner[i, k, j] = sums
        tables = (gradient, information, by_owner) if self.with_information else (gradient,)
        return np.column_stack([starts, *(table.reshape(states, -1) for table in tables), expected])

    def score(self, statistics: Floats, prior_share: float) -> Floats:
        starts = statistics[:, 0] + prior_share * FAINT
        pull = (self.precision * self.coefficients).reshape(len(starts), -1)
        slopes = statistics[:, 1 : self.parameters.shape[1]] - prior_share * pull
        return np.column_stack([starts - starts.sum() * softmax(self.parameters[:, 0]), slopes])

    def updated(self, statistics: Floats) -> Logit:
        """Take one Newton step, damped so that it cannot overshoot (Sun & Tran-Dinh 2019)."""
        (states, _, terms), gradient = self.shared.shape, self._gradient(statistics)
        step = np.empty(gradient.shape)
        for i, information in enumerate(self._information(statistics, with_prior=True)):
            shared, own = information.solve(gradient[i, :, :terms].ravel(), gradient[i, :, terms:].T)
            step[i] = np.column_stack([shared.reshape(states, terms), own.T])
        ends = step[:, :, None, :terms] * self.design(np.column_stack([self.lowest, self.highest])).T
        highest = ends.max(axis=2).sum(axis=2) + step[:, :, terms:].max(axis=2, initial=0)
        lowest = ends.min(axis=2).sum(axis=2) + step[:, :, terms:].min(axis=2, initial=0)
        step *= _damping(highest.max(axis=1) - lowest.min(axis=1))[:, None, None]
        moved = (self.coefficients + step).reshape(states, -1)
        return self.at(np.column_stack([np.log(statistics[:, 0] + FAINT), moved]))

    def with_owners_updated(self, statistics: Floats) -> Logit:
        """Like `updated`, but hold what the owners share."""
        gradient = self._gradient(statistics)[:, :, 1 + self.n_covariates :].transpose(0, 2, 1)
        own = np.array([each.own for each in self._information(statistics, with_prior=True)])
        step = np.linalg.solve(own, gradient[..., None])[..., 0]
        step *= _damping(np.ptp(step, axis=2))[..., None]
        return self.with_coefficients(np.dstack([self.shared, self.own + step.transpose(0, 2, 1)]))

    def penalty(self) -> float:
        squares = (self.precision * self.coefficients**2).sum()
        return float(squares / 2 - FAINT * log_softmax(self.parameters[:, 0]).sum())

    def reordered(self, order: Integers) -> Logit:
        moved = self.coefficients[order][:, order].reshape(len(order), -1)
        tables = {
            key: table for key in ("sds", "degrees", "average") if (table := getattr(self, key)) is not None
        }
        return replace(
            self,
            parameters=np.column_stack([self.parameters[order, 0], moved]),
            **{key: table[order][:, order] for key, table in tables.items()},
        )

    def free(self) -> Flags:
        """The owners' intercepts are not among them: they are integrated out."""
        states, _, terms = self.coefficients.shape
        is_shared = np.tile(np.arange(terms) <= self.n_covariates, states)
        return free_odds(self.parameters[:, 0], terms) & np.append(True, is_shared)

    def spare_parameters(self) -> float:
        if self.degrees is None:
            return 0.0
        moves = ~np.eye(len(self.parameters), dtype=bool)
        return float(moves.sum() * sum(map(len, self.smooths)) - self.degrees[moves].sum())

    def design(self, covariates: Floats) -> Floats:
        """Return a row of ones, and the standardised covariates with their mean in place of what is missing."""
        design = np.ones((1 + self.n_covariates, covariates.shape[1]))
        np.subtract(covariates[: self.n_covariates], self.centre[:, None], out=design[1:])
        design[1:] *= 1 / self.scale[:, None]
        design[np.isnan(design)] = 0
        return design

    def _owner(self, covariates: Floats) -> Integers:
        """The population comes after the last owner."""
        if not self.owners or len(covariates) == self.n_covariates:
            return np.full(covariates.shape[1] if self.owners else 0, len(self.owners))
        return np.fmin(covariates[-1], len(self.owners)).astype(np.int64)

    def _add_odds(self, covariates: Floats, plain: bool = False) -> Floats:
        """Return (from, to, steps) log odds. Unless `plain`, the steps are those of a block."""
        design, shape = self.design(covariates), self.shared.shape[:2]
        if self.owners:
            odds = np.dstack([self.own, np.zeros(shape)]).take(self._owner(covariates), axis=2)
        else:
            odds = np.zeros((*shape, design.shape[1]))
        if plain:
            return odds + self.shared @ design
        for coefficients, moves in zip(self.shared, odds, strict=True):
            add_weighted(coefficients, design, moves)
        return odds

    def _gradient(self, statistics: Floats) -> Floats:
        gradient = self.score(statistics, 1.0)[:, 1:].reshape(self.coefficients.shape)
        gradient[np.diag_indices(len(gradient))] = 0
        return gradient

    def _information(self, statistics: Floats, with_prior: bool = False) -> list[Information]:
        """Return that of each state's coefficients, were the states known."""
        (states, _, terms), found = self.shared.shape, []
        size = states * terms
        for sums, precision in zip(statistics, with_prior * self.precision, strict=True):
            shared, by_owner = np.split(sums[self.parameters.shape[1] : -states], [size**2])
            cross = by_owner.reshape(states, states, -1, terms).transpose(2, 0, 1, 3)
            found.append(
                Information(
                    shared.reshape(size, size) + np.diag(precision[:, :terms].ravel()),
                    cross.reshape(-1, states, size),
                    cross[..., 0] + precision[:, terms:].T[:, :, None] * np.eye(states),
                )
            )
        return found


RANGES = ("centre", "scale", "lowest", "highest")


def _damping(swing: Floats) -> Floats:
    return np.log1p(swing + 1e-12) / (swing + 1e-12)
