"""The description length of Pérez-Barbería and Small (2015), in nats, for a standardised target.

Beyond the printed formula it charges for each weight's magnitude and for naming each term, and counts effective rows
(see docs/drivers.md). Slow errors say little against a covariate that changes at every fix, and much against one
that drifts as slowly. So errors and effect are both split by time scale with the Haar transform, whose coefficients
are close to uncorrelated, and compared scale by scale. The coarsest scale holds the differences between animals.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.kernels import kernel
from geoengine.rbf.least_squares import Fit
from geoengine.rbf.model import Gaussian, Term

ENOUGH_RUNS = 5
_SCALES = 40
_PARAMETERS = 3  # that a term fits: a weight, a centre and a radius
_WELL_MEASURED = 24  # coefficients
_RANDOM_WALK_GROWTH = 4.0  # from one scale to the next
_EPISODE = 8  # in rows that are worth one observation
_RANGE_COST = math.log(32)  # of the weights, stated once for a model that has any
_EXACT = 1e-3  # errors this small are those of approximation: smooth, but not slow noise
_WIDE_COST = 2.0  # for each input past two, where a search has far more room to find luck


@dataclass(frozen=True)
class Runs:
    """Rows cut into independent runs, in each of which near rows are alike."""

    offsets: Integers
    order: Integers | None = None  # None if the rows already stand in that order
    inputs: frozenset[int] = frozenset()  # whose effects they bear on, unless they are the animals

    @classmethod
    def along(cls, run: Integers, position: Floats, inputs: frozenset[int]) -> Runs:
        """Return the runs of rows that share a label, each in the order of a position."""
        order = np.lexsort((position, run))
        return cls(run_offsets(run[order]), order, inputs)

    def inflation(self, effect: Floats, errors: Floats) -> float:
        """Return the variance of `effect @ errors`, over what it would be with independent, even errors."""
        if self.order is not None:
            effect, errors = effect[self.order], errors[self.order]
        count, effect_power, error_power, joint_power, effect_sums, error_sums = _split_by_scale(
            effect, errors, self.offsets
        )
        noise = _noise_by_scale(count, error_power)
        between_power = float(effect_sums @ effect_sums)
        between_noise = max(noise[-1], _noise_between(effect_sums, error_sums))
        even = effect_power @ noise + between_power * between_noise
        uneven = joint_power.sum() + effect_sums**2 @ error_sums**2
        independent = (effect_power.sum() + between_power) * (errors @ errors) / len(errors)
        return max(1.0, float(max(even, uneven) / independent)) if independent > 0 else 1.0

    @property
    def are_many(self) -> bool:
        return len(self.offsets) > ENOUGH_RUNS

    def largest(self, gains: Floats) -> float:
        """Return the greatest sum of the gains of one run."""
        return float(
            np.add.reduceat(gains if self.order is None else gains[self.order], self.offsets[:-1]).max()
        )


@dataclass(frozen=True)
class Dependence:
    """The ways in which rows hang together: by animal, and perhaps also by group or by place."""

    animals: Runs
    others: Sequence[Runs] = ()

    def inflation(self, effect: Floats, errors: Floats, inputs: Collection[int]) -> float:
        """Return how many rows are worth one independent observation of an effect of some inputs, at the worst."""
        return max(runs.inflation(effect, errors) for runs in self._concerning(inputs))

    def weigh(
        self, before: Floats, after: Floats, inputs: Collection[int], joint: bool
    ) -> tuple[float, float]:
        """Return the inflation of a change in the errors, and the share of its gain that counts.

        No animal, group or place counts for more than all the others together. With few animals the same goes
        for any one episode, a stretch over which the errors persist.
        """
        effect = before - after
        inflation = max(self.inflation(effect, after, inputs), _inflation_by_leverage(effect, after))
        gains = effect * (before + after)
        if joint:
            # Some interaction of layers fits any one place, and leaves no errors there to speak against it.
            # So it is judged against the errors that were there before.
            places = [runs.inflation(effect, before) for runs in self._concerning(inputs)[1:]]
            inflation = max([inflation, *places])
        largest = [runs.largest(gains) for runs in self._concerning(inputs) if runs.are_many]
        if not self.animals.are_many:
            episode = min(1 + int(_EPISODE * (inflation - 1)), len(gains) // ENOUGH_RUNS)
            running = np.append(0, np.cumsum(gains))
            largest.append((running[episode:] - running[:-episode]).max())
        total = gains.sum()
        return inflation, float(np.clip(2 * (1 - max(largest) / total), 0, 1)) if total > 0 else 1.0

    def _concerning(self, inputs: Collection[int]) -> list[Runs]:
        return [self.animals, *(runs for runs in self.others if not runs.inputs.isdisjoint(inputs))]


def _inflation_by_leverage(effect: Floats, errors: Floats) -> float:
    """Return the inflation from uneven errors, restoring what a narrow term absorbs of those beneath it."""
    squares = effect * effect
    if (total := squares.sum()) == 0:
        return 1.0
    restored = errors / np.maximum(1 - _PARAMETERS / total * squares, 0.25)
    return float(squares @ restored**2 / total / max(float(errors @ errors) / len(errors), 1e-300))


def _noise_by_scale(count: Floats, power: Floats) -> Floats:
    """Return the variance of the errors at each scale.

    Coarse scales have few coefficients, which the fit has partly absorbed. So none counts as quieter than a
    finer one, and errors that still grow where they are last well measured are taken to go on growing.
    """
    noise = np.maximum.accumulate(power / np.maximum(count, 1))
    last = int((count >= _WELL_MEASURED).sum()) - 1
    if last >= 2 and noise[last - 2] > 0:
        growth = min(np.sqrt(noise[last] / noise[last - 2]), _RANDOM_WALK_GROWTH)
        noise[last:] = np.maximum(noise[last:], noise[last] * growth ** (np.cumsum(count[last:] > 0) - 1))
    return noise


def _noise_between(effect_sums: Floats, error_sums: Floats) -> float:
    """Return the variance between runs, such that an effect on whole runs scores its likelihood ratio.

    That is the logarithmic mean of the variances with and without the effect. The first alone would be zero
    whenever there are as many terms as animals.
    """
    with_effect = float(error_sums @ error_sums)
    without = float(((error_sums + effect_sums) ** 2).sum())
    if without > 1.001 * with_effect > 0:
        with_effect = (without - with_effect) / np.log(without / with_effect)
    return with_effect / max(len(error_sums) - 1, 1)


@kernel
def _split_by_scale(
    effect: Floats, errors: Floats, offsets: Integers
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """Return, for each scale, the number of Haar coefficients and the sums of their squares and of the
    products of their squares; then each run's sums, scaled like coefficients."""
    count, joint_power = np.zeros(_SCALES), np.zeros(_SCALES)
    effect_power, error_power = np.zeros(_SCALES), np.zeros(_SCALES)
    effect_sums, error_sums = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1)
    effect, errors = effect.copy(), errors.copy()
    for run in range(len(offsets) - 1):
        a, b = effect[offsets[run] : offsets[run + 1]], errors[offsets[run] : offsets[run + 1]]
        rows = blocks = len(a)
        scale, size = 0, 1
        while blocks > 1:
            pairs = blocks // 2
            a_power = b_power = both = 0.0
            ratio, norm = 1.0, 0.5 / size
            for pair in range(pairs):
                left, right = 2 * pair, 2 * pair + 1
                if right == blocks - 1:  # the last block may be short
                    last = rows - right * size
                    ratio, norm = size / last, last / (size * (size + last))
                a_square = (a[left] - ratio * a[right]) ** 2 * norm
                b_square = (b[left] - ratio * b[right]) ** 2 * norm
                a_power += a_square
                b_power += b_square
                both += a_square * b_square
                a[pair], b[pair] = a[left] + a[right], b[left] + b[right]
            if blocks % 2:
                a[pairs], b[pairs] = a[blocks - 1], b[blocks - 1]
            count[scale] += pairs
            effect_power[scale] += a_power
            error_power[scale] += b_power
            joint_power[scale] += both
            blocks, scale, size = blocks - pairs, scale + 1, 2 * size
        effect_sums[run], error_sums[run] = a[0] / np.sqrt(rows), b[0] / np.sqrt(rows)
    return count, effect_power, error_power, joint_power, effect_sums, error_sums


def precisions(curvature: Floats) -> Floats:
    """Return the precision δ to which each weight is worth stating: the root of (Qδ)_j = 1/δ_j (eq. 5).

    >>> precisions(np.diag([4.0, 100.0]))
    array([0.5, 0.1])
    """
    scale = 1 / np.sqrt(np.diag(curvature))
    unit = curvature * scale * scale[:, None]
    delta = 1 / np.sqrt(np.abs(unit).sum(axis=1))
    for _ in range(100):
        slope = unit @ delta - 1 / delta
        step = np.linalg.solve(unit + np.diag(delta**-2), slope)
        decrement = math.sqrt(max(float(slope @ step), 0))
        # Newton's method on a self-concordant function: steps damped like this keep δ positive.
        delta -= step / (1 + decrement) if decrement > 0.5 else step
        if decrement < 1e-3:
            break
    return delta * scale


def naming_cost(term: Term, driver_count: int) -> float:
    """Return the logarithm of the number of candidates like this term, once the drivers are known.

    A narrow Gaussian can stand in more places than a broad one, so it costs more to say where.
    """
    width = len(term.inputs)
    radii = term.radii if isinstance(term, Gaussian) else ()
    places = sum(math.log(1 + 2 / radius) for radius in radii)
    return math.log(math.comb(max(driver_count, width), width)) + places + _WIDE_COST * max(width - 2, 0)


def model_length(fit: Fit, input_count: int, inflation: float) -> float:
    """Return the nats that it takes to state a model, when `inflation` rows are worth one."""
    if not fit.terms:
        return 0.0
    drivers = len({index for term in fit.terms for index in term.inputs})
    names = _RANGE_COST + drivers * (1 + math.log(input_count))
    names += sum(naming_cost(term, drivers) for term in fit.terms)
    delta = np.minimum(precisions(fit.gram / (fit.variance * inflation)), 1)
    return names + float((0.5 - np.log(delta)).sum())


def weigh(simple: Fit, rich: Fit, dependence: Dependence) -> tuple[float, float]:
    """Return the inflation of what the richer model adds, and the share of its gain that counts."""
    if rich.variance < _EXACT <= simple.variance:
        squares = simple.errors**2
        if squares.sum() ** 2 > 3 * len(rich.terms) * (squares @ squares):  # not a few rows learnt by heart
            return 1.0, 1.0
    before, after = (Counter(index for term in fit.terms for index in term.inputs) for fit in (simple, rich))
    added = set(rich.terms) - set(simple.terms)
    changed = set(after - before) or {index for term in added for index in term.inputs}
    return dependence.weigh(simple.errors, rich.errors, changed, all(len(term.inputs) > 1 for term in added))


def saving(simple: Fit, rich: Fit, input_count: int, dependence: Dependence) -> float:
    """Return how many nats shorter the description is with the richer of two models."""
    inflation, shared = weigh(simple, rich, dependence)
    effective_rows = len(rich.errors) / inflation
    on_errors = shared * max(effective_rows / 2 - 1, 0) * math.log(simple.variance / rich.variance)
    lengths = [model_length(fit, input_count, inflation) for fit in (simple, rich)]
    return on_errors - (lengths[1] - lengths[0])
