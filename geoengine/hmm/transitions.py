"""Constant transitions, and the long-run shares that follow from any."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.em import FAINT, TransitionModel
from geoengine.hmm.inference import LEAST_PROBABILITY


@dataclass(frozen=True, eq=False)
class Markov(TransitionModel):
    """Point estimates of probabilities that stay the same at every step.

    The parameters are the logs of (states, 1 + states) counts: of starts in column 0, then of each state's moves.
    """

    prior_counts: Floats | float = FAINT

    @classmethod
    def of(cls, initial: Floats, transition: Floats) -> Markov:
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

    def updated(self, statistics: Floats) -> Markov:
        return self.at(np.log(statistics + self.prior_counts))

    def score(self, statistics: Floats, prior_share: float) -> Floats:
        counts = statistics + prior_share * self.prior_counts
        return counts - _totals(counts) * np.exp(self.log_terms)

    def free(self) -> Flags:
        return free_odds(self.parameters[:, 0], 1)

    def penalty(self) -> float:
        return -float((self.prior_counts * self.log_terms).sum())

    def reordered(self, order: Integers) -> Self:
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


def free_odds(starts: Floats, terms: int) -> Flags:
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
