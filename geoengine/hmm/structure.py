"""A hidden Markov model as a set of parts, and the expectation step over data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.inference import Layout, Smoothed, forward_backward
from geoengine.hmm.lanes import aligned
from geoengine.hmm.parts import Emission, Family, Part, Switching
from geoengine.hmm.series import Series
from geoengine.hmm.timed import by_bin
from geoengine.hmm.variational import GaussianPosterior
from geoengine.parallel import thread_map


class Block(NamedTuple):
    """Some whole chains, with each emission's features and the covariates in the places of the layout."""

    layout: Layout
    covariates: Floats  # those of the next step, which govern the move out of this one
    features: tuple[Any, ...]
    observations: int


@dataclass(frozen=True, eq=False)
class Statistics:
    """The log-likelihood of some chains, and the expected statistics of each part. They add up."""

    log_likelihood: float
    observations: int
    parts: tuple[Floats, ...]

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.log_likelihood + other.log_likelihood,
            self.observations + other.observations,
            tuple(map(_added, self.parts, other.parts)),
        )


def _added(one: Floats, other: Floats) -> Floats:
    """Add statistics, of which one may be of regular steps and the other by duration."""
    return (
        one + other
        if one.ndim == other.ndim
        else by_bin(one) + other
        if one.ndim == 2
        else one + by_bin(other)
    )


@dataclass(frozen=True, eq=False)
class Hmm:
    """How states switch, and what each emits. Given the state, the emissions are independent."""

    switching: Switching
    emissions: tuple[Emission, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.switching, *self.emissions)

    @property
    def families(self) -> list[Family]:
        """The emissions' point estimates, for steps of the usual interval."""
        return [emission.family for emission in self.emissions]

    @property
    def is_variational(self) -> bool:
        return isinstance(self.emissions[0], GaussianPosterior)

    @property
    def n_states(self) -> int:
        return len(self.switching.parameters)

    @cached_property
    def parameters(self) -> Floats:
        """Those of all parts, side by side."""
        return np.concatenate([part.parameters for part in self.parts], axis=1)

    def at(self, parameters: Floats) -> "Hmm":
        parts, start = [], 0
        for part in self.parts:
            stop = start + part.parameters.shape[1]
            parts.append(part.at(parameters[:, start:stop]))
            start = stop
        return _assemble(parts)

    def updated(self, statistics: Statistics) -> "Hmm":
        return _assemble([part.updated(own) for part, own in zip(self.parts, statistics.parts, strict=True)])

    def reordered(self, order: Integers) -> "Hmm":
        return _assemble([part.reordered(order) for part in self.parts])

    def estimate(self) -> "Hmm":
        return _assemble([part.estimate() for part in self.parts])

    def penalty(self) -> float:
        return sum(part.penalty() for part in self.parts)

    def has_collapsed(self, statistics: Statistics) -> bool:
        return any(
            part.has_collapsed(own) for part, own in zip(self.emissions, statistics.parts[1:], strict=True)
        )

    def free(self) -> Flags:
        return np.hstack([part.free() for part in self.parts])

    def score(self, statistics: Statistics, prior_share: float) -> Floats:
        """Return the gradient of the log-likelihood of point estimates, plus a share of that of the log prior."""
        parts: list[Any] = [self.switching, *self.emissions]
        return np.hstack(
            [part.score(own, prior_share) for part, own in zip(parts, statistics.parts, strict=True)]
        )

    def by_variable(self, tables: list[Floats]) -> Floats:
        """Join a table for each emission into one, with the columns in the order of the variables."""
        return np.hstack(tables)[:, np.argsort([c for emission in self.emissions for c in emission.columns])]

    def prepare(self, series: Series) -> Block:
        layout = Layout(series.offsets, series.durations)
        values = layout.deal(series.values.T, np.nan).T
        spans = None if series.spans is None else layout.deal(series.spans, 1.0)
        features = tuple(emission.features(values, spans) for emission in self.emissions)
        return Block(
            layout,
            layout.deal(np.roll(series.covariates, -1, axis=0).T, np.nan),
            features,
            series.observations,
        )

    def log_emission(self, block: Block) -> Floats:
        terms = aligned(self.n_states, block.layout.places)
        terms.fill(0)
        for emission, features in zip(self.emissions, block.features, strict=True):
            emission.add_log_density(features, terms)
        return terms

    def smooth(self, block: Block, by_place: bool = False) -> tuple[Floats, Smoothed]:
        """Return the transition terms of the usual interval, and the outcome of forward-backward."""
        initial, transition = self.switching.terms(block.covariates)
        actual = block.layout.spacing.transitions(transition, block.layout.places)
        return transition, forward_backward(initial, actual, self.log_emission(block), block.layout, by_place)

    def statistics(self, block: Block, transition: Floats, smoothed: Smoothed) -> Statistics:
        switching = self.switching.statistics(block.layout, block.covariates, transition, smoothed)
        return Statistics(
            smoothed.log_likelihood,
            block.observations,
            (switching, *self.emission_statistics(block, smoothed.probabilities)),
        )

    def emission_statistics(self, block: Block, probabilities: Floats) -> list[Floats]:
        pairs = zip(self.emissions, block.features, strict=True)
        return [emission.statistics(features, probabilities) for emission, features in pairs]


def _assemble(parts: list[Any]) -> Hmm:
    return Hmm(parts[0], tuple(parts[1:]))


@dataclass(frozen=True, eq=False)
class Data:
    """A series made ready for the emission families of one fit."""

    series: Series
    blocks: list[Block]

    @classmethod
    def prepare(cls, series: Series, hmm: Hmm) -> "Data":
        return cls(series, thread_map(hmm.prepare, series.blocks()))

    def split(self, by_step: Any) -> list[Any]:
        """Cut an array whose last axis is the steps into a piece for each block."""
        return np.split(by_step, np.cumsum([block.layout.steps for block in self.blocks])[:-1], axis=-1)

    def expect(self, hmm: Hmm) -> Statistics:
        """The expectation step. Blocks are added in the same order on any number of threads."""

        def of(block: Block) -> Statistics:
            with np.errstate(all="ignore"):  # an extrapolation may overflow, and is then turned down
                return hmm.statistics(block, *hmm.smooth(block))

        return reduce(add, self._map(of))

    def probabilities(self, hmm: Hmm) -> Floats:
        """Return the (states, steps) probabilities."""
        return np.hstack(self._map(lambda block: block.layout.gather(hmm.smooth(block)[1].probabilities)))

    def _map(self, function: Callable[[Block], Any]) -> list[Any]:
        return thread_map(function, self.blocks) if len(self.blocks) > 2 else list(map(function, self.blocks))
