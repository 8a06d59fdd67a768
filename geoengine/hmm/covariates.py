"""Transition probabilities that depend on covariates, by a multinomial logit for each state.

The log odds of moving from i to j, against staying in i, are linear in the standardised covariates.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import log_softmax, softmax

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.durations import LEAST_PROBABILITY
from geoengine.hmm.inference import Layout, Smoothed, exponentiate
from geoengine.hmm.parts import FAINT, Switching
from geoengine.hmm.products import add_weighted, sum_products
from geoengine.hmm.switching import free_odds

# Normal priors, so wide that they matter only where a move is never, or always, seen.
_INTERCEPT_SD = 30.0
_SLOPE_SD = 10.0


@dataclass(frozen=True, eq=False)
class Logit(Switching):
    """After column 0, a state's parameters are its (to, 1 + covariates) coefficients; zero for staying.

    Its statistics are the count of starts, then the gradient and the information of those coefficients.
    """

    centre: Floats
    scale: Floats
    lowest: Floats  # of the covariates that the model was fitted to
    highest: Floats

    @classmethod
    def of(cls, initial: Floats, coefficients: Floats, *ranges: Floats) -> "Logit":
        """Return the part with these (from, to, 1 + covariates) coefficients."""
        starts = np.log(np.maximum(initial, LEAST_PROBABILITY))
        return cls(np.column_stack([starts, coefficients.reshape(len(initial), -1)]), *ranges)

    @classmethod
    def without_effects(cls, constant: Switching, covariates: Floats) -> "Logit":
        """Return the part that equals a constant one, on the scale of these (steps, covariates)."""
        initial, transition = constant.typical()
        coefficients = np.zeros((*transition.shape, 1 + covariates.shape[1]))
        coefficients[:, :, 0] = np.log(transition / np.diag(transition)[:, None])
        summaries = (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
        return cls.of(
            initial, coefficients, *(np.array([f(column) for column in covariates.T]) for f in summaries)
        )

    @cached_property
    def coefficients(self) -> Floats:
        states = len(self.parameters)
        return self.parameters[:, 1:].reshape(states, states, -1)

    @property
    def n_covariates(self) -> int:
        return len(self.centre)

    def matrices(self, covariates: Floats) -> Floats:
        return softmax(np.einsum("ijc,cp->pij", self.coefficients, self._design(covariates.T)), axis=2)

    def typical(self) -> tuple[Floats, Floats]:
        return softmax(self.parameters[:, 0]), softmax(self.coefficients[:, :, 0], axis=1)

    def terms(self, covariates: Floats) -> tuple[Floats, Floats]:
        design = self._design(covariates)
        transition = np.zeros((*self.coefficients.shape[:2], design.shape[1]))
        for own, moves in zip(self.coefficients, transition, strict=True):
            add_weighted(own, design, moves)
            exponentiate(moves)
            moves /= moves.sum(axis=0)
            moves += LEAST_PROBABILITY
        return softmax(self.parameters[:, 0]), transition

    def statistics(
        self, layout: Layout, covariates: Floats, transition: Floats, smoothed: Smoothed
    ) -> Floats:
        design = self._design(covariates)
        states, _, terms = self.coefficients.shape
        gradient = np.zeros((states, states, terms))
        information = np.zeros((states, states, terms, states, terms))
        counts = layout.spacing.moves(transition, smoothed.leaving, smoothed.arriving)
        for i, moves in enumerate(transition):
            present = counts[i].sum(axis=0)
            gradient[i] = sum_products(counts[i] - moves * present, design)
            for j, k in combinations_with_replacement([j for j in range(states) if j != i], 2):
                spread = present * moves[j] * ((j == k) - moves[k])
                information[i, j, :, k] = information[i, k, :, j] = sum_products(design * spread, design)
        starts = smoothed.probabilities[:, layout.firsts].sum(axis=1)
        return np.column_stack([starts, gradient.reshape(states, -1), information.reshape(states, -1)])

    def score(self, statistics: Floats, prior_share: float) -> Floats:
        starts = statistics[:, 0] + prior_share * FAINT
        slopes = (
            statistics[:, 1 : self.parameters.shape[1]]
            - prior_share * self._precision * self.parameters[:, 1:]
        )
        return np.column_stack([starts - starts.sum() * softmax(self.parameters[:, 0]), slopes])

    def updated(self, statistics: Floats) -> "Logit":
        """Take one Newton step, damped so that it cannot overshoot (Sun & Tran-Dinh 2019)."""
        states, width = self.parameters.shape
        information = statistics[:, width:].reshape(states, width - 1, width - 1) + np.diag(self._precision)
        gradient = self.score(statistics, 1.0)[:, 1:] * self.free()[:, 1:]
        step = np.linalg.solve(information, gradient[:, :, None]).reshape(self.coefficients.shape)
        ends = step[:, :, None] * self._design(np.column_stack([self.lowest, self.highest])).T
        swing = ends.max(axis=2).sum(axis=2).max(axis=1) - ends.min(axis=2).sum(axis=2).min(axis=1) + 1e-12
        step *= (np.log1p(swing) / swing)[:, None, None]
        moved = (self.coefficients + step).reshape(states, -1)
        return self.at(np.column_stack([np.log(statistics[:, 0] + FAINT), moved]))

    def penalty(self) -> float:
        squares = (self._precision * self.parameters[:, 1:] ** 2).sum()
        return float(squares / 2 - FAINT * log_softmax(self.parameters[:, 0]).sum())

    def reordered(self, order: Integers) -> "Logit":
        moved = self.coefficients[order][:, order].reshape(len(order), -1)
        return self.at(np.column_stack([self.parameters[order, 0], moved]))

    def free(self) -> Flags:
        return free_odds(self.parameters[:, 0], self.coefficients.shape[2])

    @cached_property
    def _precision(self) -> Floats:
        return np.tile(np.array([_INTERCEPT_SD] + [_SLOPE_SD] * len(self.centre)) ** -2, len(self.parameters))

    def _design(self, covariates: Floats) -> Floats:
        """Return a row of ones, and the standardised covariates with their mean in place of what is missing."""
        design = np.ones((1 + len(covariates), covariates.shape[1]))
        np.subtract(covariates, self.centre[:, None], out=design[1:])
        design[1:] *= 1 / self.scale[:, None]
        design[np.isnan(design)] = 0
        return design
