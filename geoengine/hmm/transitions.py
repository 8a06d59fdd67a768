"""Transition models, constant or with covariates, and the long-run shares that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import digamma, gammaln, log_softmax, softmax

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.em import FAINT, Same, TransitionModel
from geoengine.hmm.inference import LEAST_PROBABILITY, add_weighted, exponentiate, sum_products

# Normal priors, so wide that they matter only where a move is never, or always, seen.
_INTERCEPT_SD = 30.0
_SLOPE_SD = 10.0


@dataclass(frozen=True, eq=False)
class Markov(TransitionModel):
    """Point estimates of probabilities that stay the same at every step.

    The parameters are the logs of (states, 1 + states) counts: of starts in column 0, then of each state's moves.
    """

    prior_counts: Floats | float = FAINT

    @classmethod
    def of(cls, initial: Floats, transition: Floats) -> "Markov":
        """Return the part with these probabilities."""
        return cls(np.log(np.maximum(np.column_stack([initial, transition]), LEAST_PROBABILITY)))

    @cached_property
    def counts(self) -> Floats:
        return np.exp(self.parameters)

    @cached_property
    def log_terms(self) -> Floats:
        return self.parameters - np.log(_totals(self.counts))

    def as_fitted(self) -> tuple[Floats, Floats]:
        return np.exp(self.log_terms[:, 0]), np.exp(self.log_terms[:, 1:], order="C")

    def terms(self, covariates: Floats) -> tuple[Floats, Floats]:
        return self._terms

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        initial, transition = self.as_fitted()
        return initial, transition[:, :, None].copy()

    def statistics(self, starts: Floats, moves: Floats, covariates: Floats, transition: Floats) -> Floats:
        return np.column_stack([starts, moves[:, :, 0]])

    def updated(self, statistics: Floats) -> "Markov":
        return self.at(np.log(statistics + self.prior_counts))

    def score(self, statistics: Floats, prior_share: float) -> Floats:
        counts = statistics + prior_share * self.prior_counts
        return counts - _totals(counts) * np.exp(self.log_terms)

    def free(self) -> Flags:
        return _free_odds(self.parameters[:, 0], 1)

    def penalty(self) -> float:
        return -float((self.prior_counts * self.log_terms).sum())

    def reordered(self: Same, order: Integers) -> Same:
        return self.at(self.parameters[order][:, np.append(0, order + 1)])


@dataclass(frozen=True, eq=False)
class MarkovPosterior(Markov):
    """Dirichlet posteriors over the initial probabilities and each row of the transition matrix."""

    prior_counts: Floats | float = 1.0

    @cached_property
    def log_terms(self) -> Floats:
        return digamma(self.counts) - digamma(_totals(self.counts))

    def penalty(self) -> float:
        prior = self.prior_counts + np.zeros_like(self.counts)
        return (
            _log_beta(prior) - _log_beta(self.counts) + float(((self.counts - prior) * self.log_terms).sum())
        )

    def estimate(self) -> Markov:
        return Markov(self.parameters, window=self.window)


def _free_odds(starts: Floats, terms: int) -> Flags:
    """Mark all but the references: the likeliest start, and the `terms` parameters of staying in each state."""
    moves = np.repeat(~np.eye(len(starts), dtype=bool), terms, axis=1)
    return np.column_stack([np.arange(len(starts)) != starts.argmax(), moves])


def _totals(counts: Floats) -> Floats:
    """Return, for each entry, the total of the distribution that it belongs to."""
    totals = np.empty_like(counts)
    totals[:, 0] = counts[:, 0].sum()
    totals[:, 1:] = counts[:, 1:].sum(axis=1, keepdims=True)
    return totals


def _log_beta(counts: Floats) -> float:
    """Return the summed log normalisers of the Dirichlet distributions."""
    return float(
        gammaln(counts).sum() - gammaln(counts[:, 0].sum()) - gammaln(counts[:, 1:].sum(axis=1)).sum()
    )


@dataclass(frozen=True, eq=False)
class Logit(TransitionModel):
    """A multinomial logit: the log odds of moving from i to j, against staying, are linear in the covariates.

    After column 0, a state's parameters are its (to, 1 + covariates) coefficients; zero for staying.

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
    def without_effects(cls, constant: TransitionModel, covariates: Floats) -> "Logit":
        """Return the part that equals a constant one, on the scale of these (steps, covariates)."""
        initial, transition = constant.as_fitted()
        coefficients = np.zeros((*transition.shape, 1 + covariates.shape[1]))
        coefficients[:, :, 0] = np.log(transition / np.diag(transition)[:, None])
        summaries = (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
        ranges = (np.array([f(column) for column in covariates.T]) for f in summaries)
        return replace(cls.of(initial, coefficients, *ranges), window=constant.window)

    @cached_property
    def coefficients(self) -> Floats:
        states = len(self.parameters)
        return self.parameters[:, 1:].reshape(states, states, -1)

    @property
    def n_covariates(self) -> int:
        return len(self.centre)

    def matrices(self, covariates: Floats) -> Floats:
        odds = np.einsum("ijc,cp->pij", self.coefficients, self._design(covariates.T))
        return self.per_step(softmax(odds, axis=2))

    def as_fitted(self) -> tuple[Floats, Floats]:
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

    def statistics(self, starts: Floats, moves: Floats, covariates: Floats, transition: Floats) -> Floats:
        design = self._design(covariates)
        states, _, terms = self.coefficients.shape
        gradient = np.zeros((states, states, terms))
        information = np.zeros((states, states, terms, states, terms))
        for i, row in enumerate(transition):
            present = moves[i].sum(axis=0)
            gradient[i] = sum_products(moves[i] - row * present, design)
            for j, k in combinations_with_replacement([j for j in range(states) if j != i], 2):
                spread = present * row[j] * ((j == k) - row[k])
                information[i, j, :, k] = information[i, k, :, j] = sum_products(design * spread, design)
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
        return _free_odds(self.parameters[:, 0], self.coefficients.shape[2])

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


def long_run_shares(transition: Floats) -> Floats:
    """Return the stationary distribution of each (..., from, to) matrix.

    >>> long_run_shares(np.array([[0.9, 0.1], [0.3, 0.7]])).round(2)
    array([0.75, 0.25])
    """
    # State reduction (Grassmann, Taksar & Heyman 1985) never subtracts, so rare moves cost no accuracy.
    table = transition + 1e-100
    states = table.shape[-1]
    for last in range(states - 1, 0, -1):
        table[..., :last, last] /= table[..., last, :last].sum(axis=-1, keepdims=True)
        table[..., :last, :last] += table[..., :last, last, None] * table[..., last, None, :last]
    shares = np.ones(table.shape[:-1])
    for state in range(1, states):
        shares[..., state] = (shares[..., :state] * table[..., :state, state]).sum(axis=-1)
        shares[..., : state + 1] /= shares[..., : state + 1].sum(axis=-1, keepdims=True)
    return shares


def shares_through_cycle(transitions: Floats) -> Floats:
    """Return the long-run shares after each of (phases, ..., from, to) matrices that repeat in order.

    >>> night, day = [[1.0, 0], [1, 0]], [[0.5, 0.5], [0.5, 0.5]]
    >>> shares_through_cycle(np.array([night, day])).round(2).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """
    shares = [long_run_shares(reduce(np.matmul, transitions))[..., None, :]]
    for transition in transitions:
        shares.append(shares[-1] @ transition)
    return np.array(shares[1:])[..., 0, :]
