"""A step selection function: its effects, straight or curved, and which of them held-out animals confirm."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from geoengine.arrays import Flags, Floats, Integers
from geoengine.association.choices import ChoiceFit, Choices, Estimates, fit_choices
from geoengine.association.steps import PULL_TERMS, Offer, Steps
from geoengine.covariate import Encoding
from geoengine.rbf import Gaussian, spread_rows

FEWEST_UNITS = 3
"""With fewer, nothing can be said of a population, and stretches of time take the place of animals."""
LEVEL = 0.05

_TIME_BLOCKS, _STEPS_IN_A_BLOCK = 20, 5
_PLACE_SPLITS = 4  # so 16 places
_DIRECTED = 0.5  # the mean cosine of the turns
_LANDMARKS = (0.05, 0.275, 0.5, 0.725, 0.95)  # quantiles of what is on offer, between which a curve is tested
_CENTRES, _RADII = 7, (0.15, 0.3)  # of the Gaussians to choose from; radii are shares of the usual range
_MOST_GAUSSIANS = 4  # for one covariate
_SEARCH_STEPS = 20_000
_CURVE_POINTS = 41
_ALIKE = 0.75  # the share of a coefficient's variance that is owed to the pull
_IDLE = 13.8  # chi-squared with two degrees of freedom, at p = 0.001


@dataclass(frozen=True)
class Effect:
    """One covariate's part in the log of the relative selection strength."""

    encoding: Encoding
    sample: Floats  # of its values where it was on offer
    gaussians: tuple[Gaussian, ...]
    terms: Integers  # its places among the coefficients
    p: float = 1.0  # against no effect, allowing for its several classes or comparisons
    gain: float = 0.0  # in held-out log-likelihood for each step
    confirmed: tuple[bool, ...] = ()  # for each term

    @property
    def name(self) -> str:
        return self.encoding.name

    def basis(self, values: Floats) -> Floats:
        """Return (values, terms)."""
        bumps: list[Any] = [each(self.encoding.standardise(values)) for each in self.gaussians]
        return np.vstack([self.encoding.encode(values), *bumps]).T

    def contrasts(self, fit: ChoiceFit, values: Floats, against: Floats) -> Estimates:
        """Return the log-RSS of some values against others."""
        contrasts = np.zeros((len(values), len(fit.coefficients)))
        contrasts[:, self.terms] = self.basis(values) - self.basis(against)
        return fit.estimates(contrasts)


class Curve(NamedTuple):
    """The log-RSS of each value, or class, against the reference."""

    values: Sequence[float] | Sequence[str]
    reference: float | str
    estimates: Estimates


class Skill(NamedTuple):
    """How well habitat alone tells real steps from their alternatives, with weights fitted to the others."""

    concordance: float  # the chance that the real step outscores an alternative; 0.5 is no skill
    low: float
    high: float
    gain: float  # in log-likelihood for each step, over movement alone


@dataclass(frozen=True)
class SelectionFunction:
    linear: ChoiceFit
    fit: ChoiceFit  # with any Gaussians
    effects: Sequence[Effect]
    over_units: bool  # or else over stretches of time
    has_pull: bool
    skill: Skill  # of all effects
    map_skill: Skill  # of those that are confirmed

    @property
    def mapped(self) -> list[Effect]:
        return [effect for effect in self.effects if any(effect.confirmed)]

    def curve(self, effect: Effect) -> Curve:
        if levels := effect.encoding.labels:
            return Curve(
                levels,
                levels[0],
                effect.contrasts(self.fit, np.arange(len(levels), dtype=float), np.zeros(1)),
            )
        low, median, high = np.quantile(effect.sample, [0.01, 0.5, 0.99])
        values = np.union1d(np.linspace(low, high, _CURVE_POINTS), median)
        return Curve(values.tolist(), float(median), effect.contrasts(self.fit, values, np.array([median])))

    def log_rss(self, effect: Effect, values: Floats) -> Floats:
        """Return the confirmed part of an effect, against its mean where it was on offer; NaN beyond what was."""
        weights, encoding = self.fit.coefficients[effect.terms] * effect.confirmed, effect.encoding
        if encoding.levels is None:
            values = np.where((values >= encoding.low) & (values <= encoding.high), values, np.nan)
        usual = effect.basis(effect.sample[:: len(effect.sample) // 20_000 + 1]).mean(axis=0)
        return (effect.basis(values) - usual) @ weights


def fit_function(offered: Offer, unit: Integers, curved: bool, placed: Sequence[bool]) -> SelectionFunction:
    """Fit the population's function. Only covariates that are `placed`, as a heading is not, can be mapped."""
    choices, place = offered.choices, places(offered.steps.start)
    over_units = len(np.unique(unit)) >= FEWEST_UNITS
    group = unit if over_units else time_blocks(offered.steps, unit)
    fewest = _fewest_places(offered.steps, over_units)
    fitted = partial(fit_choices, group=group, place=place, mixed=over_units, fewest_places=fewest)
    linear = fit = fitted(choices)
    if is_centre := _is_the_pull(fit, int(choices.starts[len(offered.encodings)])):
        choices.values[:, :, -PULL_TERMS:] = 0
        linear = fit = fitted(choices)
    straight = effects = [
        Effect(encoding, sample, (), np.arange(*choices.starts[column : column + 2]))
        for column, (encoding, sample) in enumerate(zip(offered.encodings, offered.sample, strict=True))
    ]
    shapes = [_search(choices, linear, column, each) if curved else () for column, each in enumerate(effects)]
    while any(shapes):
        choices, effects = _with_gaussians(offered.choices, straight, shapes)
        fit = fitted(choices)
        held = _HeldOut(choices, fit)
        idle = [bool(each.gaussians) and held.gain_of(each.terms[1:]) <= 0 for each in effects]
        if not any(idle):
            break
        shapes = [() if is_idle else shape for shape, is_idle in zip(shapes, idle, strict=True)]
        choices, effects, fit = offered.choices, straight, linear
    held = _HeldOut(choices, fit)
    effects = _judged(effects, fit, held, placed, curved)
    habitat, confirmed = np.zeros((2, choices.width), dtype=bool)
    for effect in effects:
        habitat[effect.terms], confirmed[effect.terms] = True, effect.confirmed
    skill = held.skill(habitat, habitat)
    map_skill = skill if (confirmed == habitat).all() else held.skill(habitat, confirmed)
    return SelectionFunction(linear, fit, effects, over_units, not is_centre, skill, map_skill)


def _is_the_pull(fit: ChoiceFit, habitat: int) -> bool:
    """Whether a layer, such as the distance to a den, says much the same as the pull, and leaves it idle."""
    covariance, pull = fit.covariance * np.outer(fit.scale, fit.scale), slice(-PULL_TERMS, None)
    precision, strength = np.linalg.inv(covariance[pull, pull]), (fit.coefficients * fit.scale)[pull]
    shared = ((covariance[:habitat, pull] @ precision) * covariance[:habitat, pull]).sum(axis=1)
    is_alike = (shared > _ALIKE * covariance.diagonal()[:habitat]).any()
    return bool(is_alike and strength @ precision @ strength < _IDLE)


def fit_alone(choices: Choices, steps: Steps) -> ChoiceFit:
    """Fit the linear model to one animal."""
    group, fewest = time_blocks(steps, steps.animal), _fewest_places(steps, False)
    return fit_choices(choices, group, places(steps.start), fewest_places=fewest)


def _fewest_places(steps: Steps, is_population: bool) -> int:
    """The model's errors add up over larger areas if animals share them, and most if they hold their course."""
    return 2 if steps.persistence > _DIRECTED else 4 if is_population else 8


def time_blocks(steps: Steps, unit: Integers) -> Integers:
    """Label stretches of time with equally many steps. Animals that are not independent share theirs."""
    count = len(unit)
    rank = np.empty(count, dtype=np.int64)
    rank[np.lexsort((steps.time, unit))] = np.arange(count)
    return rank * min(_TIME_BLOCKS, count // _STEPS_IN_A_BLOCK) // count


def places(xy: Floats) -> Integers:
    """Label compact areas with equally many points, by halving each along its longer side."""
    label, parts = np.zeros(len(xy), dtype=np.int64), [np.arange(len(xy))]
    for _ in range(_PLACE_SPLITS):
        ordered = (part[np.argsort(xy[part, xy[part].std(axis=0).argmax()], kind="stable")] for part in parts)
        parts = [half for part in ordered for half in np.array_split(part, 2) if len(half)]
    for number, part in enumerate(parts):
        label[part] = number
    return label


class _HeldOut:
    """Judges each group's steps by the coefficients that the other groups give."""

    def __init__(self, choices: Choices, fit: ChoiceFit) -> None:
        self.choices, self.fit, self.steps = choices, fit, np.bincount(fit.group)
        # Well-tracked animals count about alike, and one with a few steps little.
        weights = self.steps / (self.steps + np.median(self.steps))
        self.weights = weights / weights.sum()
        self.coefficients = fit.held_out(np.ones(choices.width, dtype=bool))
        self.whole = self._means(self.coefficients)[0]

    def _means(self, coefficients: Floats) -> list[Floats]:
        outcomes = self.choices.outcomes(coefficients, self.fit.group)
        return [np.bincount(self.fit.group, each) / self.steps for each in outcomes.T]

    def _without(self, terms: Integers | Flags) -> Floats:
        kept = np.ones(self.choices.width, dtype=bool)
        kept[terms] = False
        return self.whole if kept.all() else self._means(self.fit.held_out(kept))[0]

    def gain_of(self, terms: Integers) -> float:
        return float(self.weights @ (self.whole - self._without(terms)))

    def skill(self, habitat: Flags, used: Flags) -> Skill:
        if not used.any():
            return Skill(0.5, 0.5, 0.5, 0.0)
        ranks, weights = self._means(self.coefficients * used)[1], self.weights
        mean, freedom = float(weights @ ranks), max(1 / (weights @ weights) - 1, 1)
        error = np.sqrt(((weights * (ranks - mean)) ** 2 / (1 - weights)).sum())
        margin = float(stdtrit(freedom, 0.975) * error)
        gain = weights @ (self._without(habitat & ~used) - self._without(habitat))
        return Skill(mean, max(mean - margin, 0), min(mean + margin, 1), float(gain))


def _judged(
    effects: Sequence[Effect], fit: ChoiceFit, held: _HeldOut, placed: Sequence[bool], curved: bool
) -> list[Effect]:
    """Confirm what is significant by Holm's rule over all effects, and also helps to predict held-out steps."""
    of_terms, tests = fit.estimates().p, []
    for effect in effects:
        if effect.gaussians:
            pairs = np.array(list(combinations(np.quantile(effect.sample, _LANDMARKS), 2))).T
            tests.append(np.array([effect.contrasts(fit, *pairs).p.min() * pairs.shape[1]]))
        else:
            tests.append(of_terms[effect.terms])
        if curved and effect.encoding.levels is None:
            tests[-1] = 2 * tests[-1]  # it had two chances, as a line and as a curve
    ordered = np.sort(np.concatenate(tests))
    passed = np.logical_and.accumulate(ordered * np.arange(len(ordered), 0, -1) < LEVEL)
    highest = ordered[passed].max(initial=-1)
    judged = []
    for effect, p, is_placed in zip(effects, tests, placed, strict=True):
        gain = held.gain_of(effect.terms)
        confirmed = np.broadcast_to((p <= highest) & (gain > 0) & is_placed, len(effect.terms))
        judged.append(
            replace(effect, p=min(float(p.min()) * len(p), 1), gain=gain, confirmed=tuple(confirmed.tolist()))
        )
    return judged


def _search(choices: Choices, fit: ChoiceFit, column: int, effect: Effect) -> tuple[Gaussian, ...]:
    """Add Gaussians of a covariate, the best first, while each shortens the description of the steps."""
    if effect.encoding.levels is not None:
        return ()
    inputs = effect.encoding.standardise(effect.sample)[0]
    centres = np.unique(np.quantile(inputs, np.linspace(0.05, 0.95, _CENTRES)))
    usual = float(np.ptp(centres)) or 1.0
    pool = tuple(
        Gaussian((0,), (centre,), (radius * usual,)) for centre in centres.tolist() for radius in _RADII
    )
    some = choices.take(spread_rows(len(choices), _SEARCH_STEPS))
    wide, _ = _with_gaussians(some, [effect], [pool], [column])
    everyone = np.zeros(len(wide), dtype=np.int64)
    _, (score,), (information,) = wide.sums(
        np.append(fit.coefficients, np.zeros(len(pool)))[None], everyone, everyone
    )
    size = np.sqrt(information.diagonal().clip(1e-30))
    score, information = score / size, information / np.outer(size, size) + 1e-6 * np.eye(len(size))

    def gain(terms: list[int]) -> float:
        return float(score[terms] @ np.linalg.solve(information[np.ix_(terms, terms)], score[terms]) / 2)

    terms, cost = list(range(choices.width)), np.log(len(wide)) / 2 + np.log(len(pool))
    for _ in range(min(_MOST_GAUSSIANS, len(pool))):
        best = max(sorted(set(range(wide.width)) - set(terms)), key=lambda term: gain([*terms, term]))
        if gain([*terms, best]) - gain(terms) < cost:
            break
        terms.append(best)
    return tuple(pool[term - choices.width] for term in terms[choices.width :])


def _with_gaussians(
    choices: Choices,
    effects: Sequence[Effect],
    shapes: Sequence[tuple[Gaussian, ...]],
    columns: Sequence[int] = (),
) -> tuple[Choices, list[Effect]]:
    """Return the choices with a further column for each Gaussian, and the effects that hold them."""
    count, added, curved = choices.values.shape[2], sum(map(len, shapes)), []
    values = np.empty((*choices.values.shape[:2], count + added), dtype=np.float32)
    values[:, :, :count], at = choices.values, 0
    for column, effect, shape in zip(columns or range(len(effects)), effects, shapes, strict=True):
        terms = np.append(effect.terms, choices.width + at + np.arange(len(shape)))
        curved.append(replace(effect, gaussians=shape, terms=terms))
        for gaussian in shape:
            inputs = effect.encoding.standardise(choices.values[:, :, column].astype(float).ravel())
            values[:, :, count + at] = gaussian(inputs).reshape(len(choices), -1)
            at += 1
    return Choices(values, np.append(choices.classes, np.zeros(added, dtype=np.int64))), curved
