"""Transition probabilities that stay the same at every step.

Both parts hold a (states, 1 + states) table: the start of a chain in column 0, then the moves from each
state. Either way the parameters are the logs of counts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.durations import LEAST_PROBABILITY
from geoengine.hmm.inference import Layout, Smoothed
from geoengine.hmm.parts import FAINT, Same, Switching


@dataclass(frozen=True, eq=False)
class Markov(Switching):
    """Point estimates of the initial and transition probabilities."""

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

    def typical(self) -> tuple[Floats, Floats]:
        return np.exp(self.log_terms[:, 0]), np.exp(self.log_terms[:, 1:], order="C")

    def terms(self, covariates: Floats) -> tuple[Floats, Floats]:
        return self._terms

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        initial, transition = self.typical()
        return initial, transition[:, :, None].copy()

    def statistics(
        self, layout: Layout, covariates: Floats, transition: Floats, smoothed: Smoothed
    ) -> Floats:
        counts = np.empty(self.parameters.shape)
        counts[:, 0] = smoothed.probabilities[:, layout.firsts].sum(axis=1)
        if smoothed.pairs is None:
            counts[:, 1:] = layout.spacing.moves(transition, smoothed.leaving, smoothed.arriving)[:, :, 0]
        else:
            counts[:, 1:] = transition[:, :, 0] * smoothed.pairs
        return counts

    def updated(self, statistics: Floats) -> "Markov":
        return self.at(np.log(statistics + self.prior_counts))

    def score(self, statistics: Floats, prior_share: float) -> Floats:
        counts = statistics + prior_share * self.prior_counts
        return counts - _totals(counts) * np.exp(self.log_terms)

    def free(self) -> Flags:
        return free_odds(self.parameters[:, 0], 1)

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
        return Markov(self.parameters)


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
