"""Expectation-maximisation, variational or not: what a part must offer, a model as a set of parts, and the loop.

The loop is accelerated by SQUAREM (Varadhan & Roland 2008). Parts see steps in whatever order `Block` gives them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm.inference import (
    Layout,
    Smoothed,
    Spacing,
    add_weighted,
    expected_counts,
    forecasts,
    forward_backward,
    sum_products,
    viterbi,
)
from geoengine.hmm.series import Series, by_bin
from geoengine.parallel import thread_map

Range = Literal["real", "positive", "probability", "angle", "correlation"]
# The prior of a point estimate is this fraction of an observation, spread like all the data. It only keeps
# the estimate finite.
FAINT = 1e-3
_NUDGE = 1e-4
_RULED_OUT = 1e3  # nats, for any other state than the known one
Status = Literal["converged", "capped", "failed"]
Tick = Callable[[], None]
MAX_ITERATIONS = 1000


class Quantity(NamedTuple):
    """A parameter as users know it, with a value for each state."""

    name: str
    column: int
    range: Range
    values: Floats
    partner: int | None = None  # the other column of a correlation


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """A piece of a model: either a point estimate, or a variational posterior over one.

    `parameters` has a row for each state and no constraints, so that fitting can extrapolate it freely.
    """

    parameters: Floats

    def at(self, parameters: Floats) -> Self:
        """Return the same part with other parameters."""
        return replace(self, parameters=parameters)

    def reordered(self, order: Integers) -> Self:
        """Return the part with state `order[k]` as its state k."""
        return self.at(self.parameters[order])

    def estimate(self) -> Any:
        """Return the point estimate."""
        return self

    def free(self) -> Flags:
        """Return which parameters of a point estimate are needed to describe it."""
        return np.ones(self.parameters.shape, dtype=bool)

    @abstractmethod
    def updated(self, statistics: Floats) -> Self:
        """Return a part that suits the expected statistics better."""

    @abstractmethod
    def penalty(self) -> float:
        """Return a posterior's divergence from its prior, or minus the log prior of a point estimate."""


@dataclass(frozen=True, eq=False)
class TransitionModel(Part):
    """How states start and follow one another. Column 0 of the parameters is the log odds of starting."""

    window: int = field(default=1, kw_only=True)  # the steps that one fitted transition spans

    @property
    def n_covariates(self) -> int:
        return 0

    def spare_parameters(self) -> float:
        """Return how many more parameters are free than the data determine, under their penalties."""
        return 0.0

    def per_step(self, transition: Floats) -> Floats:
        """Spread the moves of (..., from, to) matrices evenly over the steps of a window."""
        return transition / self.window + (1 - 1 / self.window) * np.eye(len(self.parameters))

    def typical(self) -> tuple[Floats, Floats]:
        """Return the initial probabilities and the (from, to) matrix of one step, averaged over the data."""
        initial, transition = self.as_fitted()
        return initial, self.per_step(transition)

    def matrices(self, covariates: Floats) -> Floats:
        """Return (points, from, to) matrices of one step, for (points, covariates)."""
        return np.tile(self.typical()[1], (len(covariates), 1, 1))

    @abstractmethod
    def as_fitted(self) -> tuple[Floats, Floats]:
        """Like `typical`, but over a whole window."""

    @abstractmethod
    def terms(self, covariates: Floats) -> tuple[Floats, Floats]:
        """Return the initial terms and the transition terms over a window, given (covariates, steps)."""

    @abstractmethod
    def statistics(self, starts: Floats, moves: Floats, covariates: Floats, transition: Floats) -> Floats:
        """Return statistics that add up over blocks, given expected starts, and moves shaped like the terms."""

    @abstractmethod
    def score(self, statistics: Floats, prior_share: float) -> Floats:
        """Return the gradient of the log-likelihood, plus a share of that of the log prior."""


@dataclass(frozen=True, eq=False)
class Emission(Part):
    """The distribution of some of the variables in each state."""

    columns: tuple[int, ...]

    @property
    def family(self) -> Family:
        """The point estimate for steps of the usual interval."""
        family: Family = self.estimate()
        return family

    @abstractmethod
    def features(self, values: Floats, spans: Floats | None = None) -> Any:
        """Return whatever can be worked out once from (steps, all variables) values, and `Series.spans`."""

    @abstractmethod
    def add_log_density(self, features: Any, out: Floats) -> None:
        """Add the (states, steps) log terms to `out`."""

    @abstractmethod
    def statistics(self, features: Any, probabilities: Floats) -> Floats:
        """Return the expected statistics, which add up over blocks of steps."""

    def has_collapsed(self, statistics: Floats) -> bool:
        """Whether a state has closed in on a single value, where the likelihood grows without limit."""
        return False

    def coordinates(self, values: Floats) -> Floats:
        """Return the variables on a scale where plain distance tells states apart."""
        return np.take(values, self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Family(Emission):
    """Point estimates for a family whose log density is a weighted sum of features of the value.

    The expected statistics are then the sums of those features, the first of which counts the observations.
    `prior` holds the statistics of made-up observations.
    """

    name: ClassVar[str]
    prior: Floats | float = field(default=0.0, kw_only=True)

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """The weight of each statistic in the log-likelihood."""

    @abstractmethod
    def solve(self, statistics: Floats) -> Floats:
        """Return the parameters under which these statistics are likeliest."""

    @property
    @abstractmethod
    def means(self) -> Floats:
        """(states, columns)."""

    @property
    @abstractmethod
    def sds(self) -> Floats:
        """(states, columns)."""

    @abstractmethod
    def quantities(self) -> list[Quantity]:
        """Return the parameters as users know them."""

    @abstractmethod
    def cdf(self, values: Floats, column: int, random: np.random.Generator) -> Floats:
        """Return each state's probability of a lower value in one column. Ties are broken at random."""

    @abstractmethod
    def draw(self, states: Integers, random: np.random.Generator) -> Floats:
        """Return (steps, columns) values for a path of states."""

    def add_log_density(self, features: Any, out: Floats) -> None:
        self.add_terms(self.weights, features, out, None)

    def statistics(self, features: Any, probabilities: Floats) -> Floats:
        return self.sum_features(self.weights, features, probabilities, None)

    def add_terms(self, weights: Floats, features: Floats, out: Floats, spacing: Spacing | None) -> None:
        """Add the log density. With a `spacing`, there are weights for each bin of duration."""
        add_weighted(weights, features, out, spacing)

    def sum_features(
        self, weights: Floats, features: Floats, probabilities: Floats, spacing: Spacing | None
    ) -> Floats:
        """Return the statistics. With a `spacing`, they are apart for each bin of duration."""
        return sum_products(probabilities, features, spacing)

    def over(self, log_factors: Floats) -> Family:
        """Return the family over another duration, which scales each state by a factor."""
        return self

    def as_prior(self, statistics: Floats, weight: Floats) -> Family:
        """Return the part with a prior of `weight` observations in each state, spread like these statistics."""
        sums = (statistics + self.prior).reshape(len(weight), -1)
        return replace(self, prior=(sums * weight[:, None] / sums[:, :1]).reshape(statistics.shape))

    def updated(self, statistics: Floats) -> Any:
        return self.at(self.solve(statistics + self.prior))

    def has_collapsed(self, statistics: Floats) -> bool:
        steadied = self.at(self.solve(statistics + 10 * self.prior))
        pairs = zip(self.quantities(), steadied.quantities(), strict=True)
        return any(
            (np.abs(np.log(own.values / other.values)) > 1).any()
            for own, other in pairs
            if own.range == "positive"
        )

    def penalty(self) -> float:
        return -float((self.prior * self.weights).sum())

    def score(self, statistics: Floats, prior_share: float) -> Floats:
        """Return the gradient of the log-likelihood, plus a share of that of the log prior."""
        statistics = statistics + prior_share * self.prior
        nudges = _NUDGE * np.eye(self.parameters.shape[1])
        changes = [
            self.at(self.parameters + by).weights - self.at(self.parameters - by).weights for by in nudges
        ]
        return (np.array(changes) * statistics).reshape(len(nudges), len(statistics), -1).sum(axis=2).T / (
            2 * _NUDGE
        )


@dataclass(frozen=True, eq=False)
class Statistics:
    """The log-likelihood of some chains, and the expected statistics of each part. They add up."""

    log_likelihood: float
    observations: float
    parts: tuple[Floats, ...]

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(
            self.log_likelihood + other.log_likelihood,
            self.observations + other.observations,
            tuple(map(_added, self.parts, other.parts, strict=True)),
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

    transitions: TransitionModel
    emissions: tuple[Emission, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.transitions, *self.emissions)

    @property
    def families(self) -> list[Family]:
        """The emissions' point estimates, for steps of the usual interval."""
        return [emission.family for emission in self.emissions]

    @property
    def is_variational(self) -> bool:
        return self.emissions[0].estimate() is not self.emissions[0]

    @property
    def n_states(self) -> int:
        return len(self.transitions.parameters)

    @cached_property
    def parameters(self) -> Floats:
        """Those of all parts, side by side."""
        return np.concatenate([part.parameters for part in self.parts], axis=1)

    def at(self, parameters: Floats) -> Hmm:
        parts, start = [], 0
        for part in self.parts:
            stop = start + part.parameters.shape[1]
            parts.append(part.at(parameters[:, start:stop]))
            start = stop
        return _assemble(parts)

    def updated(self, statistics: Statistics) -> Hmm:
        return _assemble([part.updated(own) for part, own in zip(self.parts, statistics.parts, strict=True)])

    def reordered(self, order: Integers) -> Hmm:
        return _assemble([part.reordered(order) for part in self.parts])

    def estimate(self) -> Hmm:
        return _assemble([part.estimate() for part in self.parts])

    def penalty(self) -> float:
        return sum(part.penalty() for part in self.parts)

    def has_collapsed(self, statistics: Statistics) -> bool:
        return any(
            part.has_collapsed(own) for part, own in zip(self.emissions, statistics.parts[1:], strict=True)
        )

    def free(self) -> Flags:
        return np.hstack([part.free() for part in self.parts])

    @property
    def n_parameters(self) -> int:
        """Penalised ones count by their effective degrees of freedom."""
        return round(int(self.free().sum()) - self.transitions.spare_parameters())

    def score(self, statistics: Statistics, prior_share: float) -> Floats:
        """Return the gradient of the log-likelihood of point estimates, plus a share of that of the log prior."""
        parts: list[Any] = [self.transitions, *self.emissions]
        return np.hstack(
            [part.score(own, prior_share) for part, own in zip(parts, statistics.parts, strict=True)]
        )

    def by_variable(self, tables: list[Floats]) -> Floats:
        """Join a table for each emission into one, with the columns in the order of the variables."""
        return np.hstack(tables)[:, np.argsort([c for emission in self.emissions for c in emission.columns])]


def _assemble(parts: list[Any]) -> Hmm:
    return Hmm(parts[0], tuple(parts[1:]))


class Block:
    """Some whole chains, made ready for the emission families of one fit.

    Within, steps lie in the order that the kernels want. Whatever comes in or goes out is in the order of steps.
    """

    def __init__(self, series: Series, hmm: Hmm) -> None:
        self.steps, self._weight, self._evidence = len(series), series.weight, series.evidence
        layout = self._layout = Layout(series.offsets, series.durations)
        values = layout.deal(series.values.T, np.nan).T
        spans = None if series.spans is None else layout.deal(series.spans, 1.0)
        self._features = [emission.features(values, spans) for emission in hmm.emissions]
        covariates = series.covariates
        if series.owner is not None:
            covariates = np.column_stack([covariates, np.where(series.owner < 0, np.nan, series.owner)])
        # Those of the next step govern the move out of this one.
        self._covariates = layout.deal(np.roll(covariates, -1, axis=0).T, np.nan)
        known = np.empty(0) if series.known is None else layout.deal(series.known.astype(float), -1.0)
        self._labelled, self._label_weight = np.flatnonzero(known >= 0), series.label_weight
        self._labels = known[self._labelled].astype(int)

    def expect(self, hmm: Hmm) -> Statistics:
        """The expectation step."""
        with np.errstate(all="ignore"):  # an extrapolation may overflow, and is then turned down
            initial, transition, log_emission = self._terms(hmm)
            return self._statistics(
                hmm, transition, forward_backward(initial, transition, log_emission, self._layout)
            )

    def expect_by_group(self, hmm: Hmm, groups: Integers) -> dict[int, Statistics]:
        """Return the statistics of each group's steps apart."""
        initial, transition, log_emission = self._terms(hmm)
        whole = forward_backward(initial, transition, log_emission, self._layout, by_place=True)
        placed, found = self._layout.deal(groups.astype(float), -1.0), {}
        for group in np.flatnonzero(np.bincount(groups)):
            own = placed == group
            part = whole._replace(probabilities=whole.probabilities * own, leaving=whole.leaving * own)
            found[int(group)] = self._statistics(hmm, transition, part)
        return found

    def move_residuals(self, hmm: Hmm) -> Floats:
        """Return the changes of state into each step less those expected, and their variance: (2, moves, steps)."""
        initial, transition, log_emission = self._terms(hmm)
        smoothed = forward_backward(initial, transition, log_emission, self._layout)
        moves = self._weight * expected_counts(transition, smoothed, self._layout)[1]
        changes, expected = ~np.eye(hmm.n_states, dtype=bool), transition * moves.sum(axis=1, keepdims=True)
        found = np.array([(moves - expected)[changes], (expected * (1 - transition).clip(0))[changes]])
        return np.roll(self._layout.gather(found), 1, axis=-1)

    def emission_statistics(self, hmm: Hmm, probabilities: Floats) -> list[Floats]:
        """Return each emission's statistics, if the states had these (states, steps) probabilities."""
        return self._emission_statistics(hmm, self._layout.deal(probabilities, 0.0))

    def log_emission(self, hmm: Hmm) -> Floats:
        """Return the (states, steps) log densities."""
        return self._layout.gather(self._terms(hmm)[2])

    def probabilities(self, hmm: Hmm) -> Floats:
        """Return the (states, steps) probabilities, given all observations."""
        return self._layout.gather(forward_backward(*self._terms(hmm), self._layout).probabilities)

    def decode(self, hmm: Hmm, tempering: float) -> tuple[Floats, Integers]:
        """Return the (steps, states) probabilities and the likeliest path, with the likelihood to a power."""
        initial, transition, log_emission = self._terms(hmm, tempering)
        per_step = hmm.transitions.per_step(transition.T).T.copy()
        # A change could fall on any step of a window. The path stands for them all, or it would merge short bouts.
        per_bout = np.where(np.eye(hmm.n_states, dtype=bool)[:, :, None], per_step, transition)
        path = viterbi(initial, per_bout, log_emission, self._layout)
        smoothed = forward_backward(initial, per_step, log_emission, self._layout)
        return self._layout.gather(smoothed.probabilities).T, path

    def forecasts(self, hmm: Hmm) -> Floats:
        """Return the (states, steps) probabilities, given the observations before each step."""
        return forecasts(*self._terms(hmm), self._layout)

    def _terms(self, hmm: Hmm, tempering: float = 1.0) -> tuple[Floats, Floats, Floats]:
        log_emission = self._layout.zeros(hmm.n_states)
        for emission, features in zip(hmm.emissions, self._features, strict=True):
            emission.add_log_density(features, log_emission)
        if tempering != 1:
            log_emission *= tempering
        if len(self._labelled):
            own = self._label_weight * log_emission[self._labels, self._labelled]
            log_emission[:, self._labelled] = own - _RULED_OUT
            log_emission[self._labels, self._labelled] = own
        return (*hmm.transitions.terms(self._covariates), log_emission)

    def _statistics(self, hmm: Hmm, transition: Floats, smoothed: Smoothed) -> Statistics:
        counts = expected_counts(transition, smoothed, self._layout)
        moves = hmm.transitions.statistics(*counts, self._covariates, transition)
        smoothed.probabilities[:, self._labelled] *= self._label_weight
        emitted = self._emission_statistics(hmm, smoothed.probabilities)
        parts = tuple(self._weight * sums for sums in (moves, *emitted))
        return Statistics(self._weight * smoothed.log_likelihood, self._evidence, parts)

    def _emission_statistics(self, hmm: Hmm, probabilities: Floats) -> list[Floats]:
        pairs = zip(hmm.emissions, self._features, strict=True)
        return [emission.statistics(features, probabilities) for emission, features in pairs]


@dataclass(frozen=True, eq=False)
class Data:
    """A series as blocks, which threads work on side by side."""

    series: Series
    blocks: list[Block]

    @classmethod
    def prepare(cls, series: Series, hmm: Hmm) -> Data:
        return cls(series, thread_map(lambda part: Block(part, hmm), series.blocks()))

    def with_blocks(self, by_step: Any) -> list[tuple[Block, Any]]:
        """Pair each block with its piece of an array whose last axis is the steps."""
        pieces = np.split(by_step, np.cumsum([block.steps for block in self.blocks])[:-1], axis=-1)
        return list(zip(self.blocks, pieces, strict=True))

    def expect(self, hmm: Hmm) -> Statistics:
        """The expectation step. Blocks are added in the same order on any number of threads."""
        return reduce(add, self._map(lambda block: block.expect(hmm)))

    def probabilities(self, hmm: Hmm) -> Floats:
        """Return the (states, steps) probabilities."""
        return np.hstack(self._map(lambda block: block.probabilities(hmm)))

    def with_emissions_of(self, hmm: Hmm, membership: Floats) -> Hmm:
        """Return the model with emissions that suit these (states, steps) probabilities."""
        statistics = [block.emission_statistics(hmm, share) for block, share in self.with_blocks(membership)]
        totals = [np.sum(terms, axis=0) for terms in zip(*statistics, strict=True)]
        return replace(hmm, emissions=tuple(e.updated(s) for e, s in zip(hmm.emissions, totals, strict=True)))

    def _map(self, function: Callable[[Block], Any]) -> list[Any]:
        return thread_map(function, self.blocks) if len(self.blocks) > 2 else list(map(function, self.blocks))


def convergence_tolerance(observations: float, overlap: int) -> float:
    """Return the gain in free energy, in nats, below which a fit has converged. Overlap inflates every gain."""
    return overlap * (1e-4 + 1e-8 * observations)


class Fit(NamedTuple):
    """A fitted model. The history has the free energy of each accepted step, in nats."""

    hmm: Hmm
    history: list[float]
    iterations: int
    status: Status
    collapsed: bool = False  # a state has closed in on one repeated value

    @property
    def free_energy(self) -> float:
        return self.history[-1]


class _Point(NamedTuple):
    hmm: Hmm
    free_energy: float
    successor: Hmm
    statistics: Statistics | None = None


def run_em(
    start: Hmm,
    expect: Callable[[Hmm], Statistics],
    tolerance: float,
    max_iterations: int = MAX_ITERATIONS,
    tick: Tick = lambda: None,
) -> Fit:
    """Lower the free energy until a whole cycle gains less than `tolerance` nats.

    The free energy is the parts' penalties less the log normaliser of forward-backward. A cycle takes a plain
    step and then leaps along the path of plain steps; the leap is kept only if the free energy falls.
    """
    iterations = 0

    def evaluate(hmm: Hmm) -> _Point:
        nonlocal iterations
        tick()
        iterations += 1
        try:
            with np.errstate(all="ignore"):
                statistics = expect(hmm)
                point = _Point(
                    hmm, float(hmm.penalty() - statistics.log_likelihood), hmm.updated(statistics), statistics
                )
            if np.isfinite(point.free_energy) and np.isfinite(point.successor.parameters).all():
                return point
        except np.linalg.LinAlgError:
            pass
        return _Point(hmm, np.inf, hmm)

    def outcome(status: Status) -> Fit:
        collapsed = point.statistics is not None and point.hmm.has_collapsed(point.statistics)
        return Fit(point.hmm, history, iterations, status, collapsed)

    point = evaluate(start)
    history = [point.free_energy]
    reach = 4.0
    while iterations + 3 <= max_iterations:
        origin, plain = point, evaluate(point.successor)
        if plain.free_energy == np.inf:
            return outcome("failed")
        if plain.free_energy >= origin.free_energy:  # a plain step can only lose by rounding
            return outcome("converged")
        point = plain
        history.append(point.free_energy)

        step = plain.hmm.parameters - origin.hmm.parameters
        bend = plain.successor.parameters - plain.hmm.parameters - step
        length = min(max(np.sqrt((step**2).sum() / max((bend**2).sum(), 1e-300)), 1.0), reach)
        leap = evaluate(start.at(origin.hmm.parameters + 2 * length * step + length**2 * bend))
        if leap.free_energy < np.inf:
            leap = evaluate(leap.successor)
        if leap.free_energy <= plain.free_energy:
            point = leap
            history.append(point.free_energy)
            reach *= 4 if length == reach else 1
        else:
            reach = max(length / 4, 1.0)
        if origin.free_energy - point.free_energy < tolerance and (point is leap or length == 1):
            return outcome("converged")
    return outcome("capped")
