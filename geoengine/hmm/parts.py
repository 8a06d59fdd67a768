"""What a transition model or an emission family must offer in order to be fitted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.hmm import products
from geoengine.hmm.inference import Layout, Smoothed

Same = TypeVar("Same", bound="Part")
Range = Literal["real", "positive", "probability", "angle", "correlation"]

# The prior of a point estimate is this fraction of an observation, spread like all the data. It only keeps
# the estimate finite.
FAINT = 1e-3
_NUDGE = 1e-4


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

    def at(self: Same, parameters: Floats) -> Same:
        """Return the same part with other parameters."""
        return replace(self, parameters=parameters)

    def reordered(self: Same, order: Integers) -> Same:
        """Return the part with state `order[k]` as its state k."""
        return self.at(self.parameters[order])

    def estimate(self) -> Any:
        """Return the point estimate."""
        return self

    def free(self) -> Flags:
        """Return which parameters of a point estimate are needed to describe it."""
        return np.ones(self.parameters.shape, dtype=bool)

    @abstractmethod
    def updated(self: Same, statistics: Floats) -> Same:
        """Return a part that suits the expected statistics better."""

    @abstractmethod
    def penalty(self) -> float:
        """Return a posterior's divergence from its prior, or minus the log prior of a point estimate."""


@dataclass(frozen=True, eq=False)
class Switching(Part):
    """How states start and follow one another. Column 0 of the parameters is the log odds of starting."""

    @property
    def n_covariates(self) -> int:
        return 0

    def matrices(self, covariates: Floats) -> Floats:
        """Return (points, from, to) transition matrices for (points, covariates)."""
        return np.tile(self.typical()[1], (len(covariates), 1, 1))

    @abstractmethod
    def terms(self, covariates: Floats) -> tuple[Floats, Floats]:
        """Return the initial and transition terms, given (covariates, places)."""

    @abstractmethod
    def typical(self) -> tuple[Floats, Floats]:
        """Return the initial probabilities and the (from, to) transition matrix, at average covariates."""

    @abstractmethod
    def statistics(
        self, layout: Layout, covariates: Floats, transition: Floats, smoothed: Smoothed
    ) -> Floats:
        """Return the expected statistics, which add up over blocks of steps."""

    @abstractmethod
    def score(self, statistics: Floats, prior_share: float) -> Floats:
        """Return the gradient of the log-likelihood, plus a share of that of the log prior."""


@dataclass(frozen=True, eq=False)
class Emission(Part):
    """The distribution of some of the variables in each state."""

    columns: tuple[int, ...]

    @property
    def family(self) -> "Family":
        """The point estimate for steps of the usual interval."""
        family: Family = self.estimate()
        return family

    @abstractmethod
    def features(self, values: Floats, spans: Floats | None = None) -> Any:
        """Return whatever can be worked out once from (places, all variables) values, and `Series.spans`."""

    @abstractmethod
    def add_log_density(self, features: Any, out: Floats) -> None:
        """Add the (states, places) log terms to `out`."""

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
        self.add_terms(self.weights, features, out, products)

    def statistics(self, features: Any, probabilities: Floats) -> Floats:
        return self.sum_features(self.weights, features, probabilities, products)

    def add_terms(self, weights: Floats, features: Floats, out: Floats, by: Any) -> None:
        """Add the log density, by plain products or by those of a `Spacing`, with weights for each bin."""
        by.add_weighted(weights, features, out)

    def sum_features(self, weights: Floats, features: Floats, probabilities: Floats, by: Any) -> Any:
        """Return the statistics, likewise."""
        return by.sum_products(probabilities, features)

    def over(self, log_factors: Floats) -> "Family":
        """Return the family over another duration, which scales each state by a factor."""
        return self

    def as_prior(self, statistics: Floats, weight: Floats) -> "Family":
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
