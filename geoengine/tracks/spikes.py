"""Tells position errors from fast movement.

An error goes out and comes straight back, at a speed that nothing else in the study reaches. A fast step that
recurs, or after which the animal stays, is flight.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import InputError
from geoengine.tracks.fixes import Fixes
from geoengine.tracks.projection import Projection

FASTEST_TRAVEL = 45.0  # m/s that a bird in a tailwind, or a lorry, keeps up from fix to fix
_BEYOND_ANY_ANIMAL = 150.0  # m/s
_WALKING_PACE = 2.0  # m/s
_LONGEST_SPIKE = 10  # fixes
_NEIGHBOURS = 5  # steps on either side that show how fast the animal really was
_ERROR_MEMORY = 60.0  # seconds; fixes further apart than this do not share one gross error
_RECURRENCES = 3
_SAMPLE = 200_000


@dataclass(frozen=True)
class Steps:
    """The step that reaches each fix, on the ground."""

    fixes: Fixes
    projection: Projection
    usual_interval: float  # 0 to take speeds as they are

    @cached_property
    def scale(self) -> Floats | None:
        return self.projection.scale_along(self.fixes.xy)

    @cached_property
    def length(self) -> Floats:
        step, scale = self.fixes.step, self.scale
        return step if scale is None else step / np.sqrt(scale * np.roll(scale, 1))

    @cached_property
    def speed(self) -> Floats:
        """Metres a second, discounted over unusually short steps, where noise or a dash would pass for an error."""
        elapsed = self.fixes.elapsed
        speed, short = self.length / elapsed, np.flatnonzero(elapsed < self.usual_interval)
        speed[short] *= np.sqrt(elapsed[short] / self.usual_interval)
        return speed

    def where(self, keep: Flags) -> Steps:
        """Return the steps between the fixes that are flagged."""
        return self if keep.all() else Steps(self.fixes.where(keep), self.projection, self.usual_interval)

    def jumps(self, limit: float, strict: bool) -> Integers:
        """Return the fixes reached faster than the limit and, unless `strict`, than those around them."""
        fast = np.flatnonzero(self.speed > limit)
        if strict or len(fast) == 0:
            return fast
        # Speed that is kept up is real, however rare it is in the study.
        reach = np.arange(1, _NEIGHBOURS + 1)
        near = np.clip(fast[:, None, None] + np.array([-reach, reach]), 0, len(self.fixes) - 1)
        sustained, speed = np.median(self.speed[near], axis=2).max(axis=1), self.speed[fast]
        return fast[(speed > 2.5 * sustained) | (speed > _BEYOND_ANY_ANIMAL)]


def usual_interval(fixes: Fixes) -> float:
    """Return the median time between fixes."""
    elapsed = fixes.elapsed[:: len(fixes) // _SAMPLE + 1]
    return float(np.median(elapsed[np.isfinite(elapsed)])) if np.isfinite(elapsed).any() else 0.0


def everyday_limit(steps: Steps) -> float:
    """Return a speed well above the 95th percentile of the speeds at which the animals moved."""
    speeds = steps.speed[:: len(steps.speed) // _SAMPLE + 1]
    if not speeds.any():
        return _BEYOND_ANY_ANIMAL
    brisk, fast = np.quantile(speeds[speeds > 0], [0.8, 0.95]).tolist()
    limit = max(2.5 * fast, fast + 6 * (fast - brisk))  # the second is 1 in 100,000 of an exponential tail
    # Hours apart, one real foray can be many times the usual step and still be slower than a walk.
    return min(max(limit, min(20 * fast, _WALKING_PACE)), _BEYOND_ANY_ANIMAL)


def flight_limit(steps: Steps, everyday: float, fast: Integers, excursions: int) -> float:
    """Return the everyday limit, raised clear of any speed that recurs among these fast steps."""
    sudden = np.isin(fast, steps.jumps(everyday, strict=False)) & ~may_be_flight(steps, fast)
    speeds = np.sort(steps.speed[fast[~sudden]])
    speeds = speeds[speeds <= FASTEST_TRAVEL]
    needed = _RECURRENCES + excursions // 20  # of many errors, a few pass for flights
    return max(everyday, 1.5 * float(speeds[-needed])) if len(speeds) >= needed else everyday


def may_be_flight(steps: Steps, fast: Integers) -> Flags:
    """Say which fast steps an animal could have made, and took too long for a receiver's correction."""
    return (steps.speed[fast] <= FASTEST_TRAVEL) & (steps.fixes.elapsed[fast] >= _ERROR_MEMORY)


def excursion_speeds(steps: Steps, limit: float, strict: bool) -> Floats:
    """Return the speed of the jump for fixes that jump away and back, or to a track's end or a gap; else 0."""
    fixes, jumps = steps.fixes, steps.jumps(limit, strict)
    if len(jumps) > np.count_nonzero(fixes.step) / 2 + 1 and (strict or limit > FASTEST_TRAVEL):
        raise InputError(
            f"Most steps are faster than {limit:g} m/s. Check the times and the unit of the positions, "
            "or raise --max-speed."
        )
    speeds, explained, lone = np.zeros(len(fixes)), -1, []
    for jump, may_be_real in zip(jumps.tolist(), may_be_flight(steps, jumps) & (not strict), strict=True):
        if jump > explained and (away := _excursion_at(steps, jump, limit)):
            explained = away.stop
            if may_be_real and _stays(fixes, away, jump):
                continue
            speeds[away] = steps.speed[jump]
            lone += [away.start] * bool(may_be_real and away.stop - away.start == 1)
    speeds[_revisited(fixes, np.array(lone, dtype=int))] = 0
    return speeds


def _excursion_at(steps: Steps, jump: int, limit: float) -> slice | None:
    """Return the few fixes beside a jump whose removal leaves a believable path."""
    fixes = steps.fixes
    xy, time, elapsed, step = fixes.xy, fixes.time, fixes.elapsed, fixes.step
    gap = 10 * max(elapsed[jump], steps.usual_interval)
    scale = 1.0 if steps.scale is None else steps.scale[jump - 1]
    # The way out need not look fast, if the tag was long silent before it.
    if elapsed[jump - 1] < np.inf and np.hypot(*(xy[jump] - xy[jump - 2])) < 0.25 * step[jump]:
        return slice(jump - 1, jump)
    for after in range(jump + 1, min(jump + _LONGEST_SPIKE, len(fixes)) + 1):
        if after == len(fixes) or elapsed[after] == np.inf:
            return slice(jump, after)
        bypass = np.hypot(*(xy[after] - xy[jump - 1]))
        believable = bypass <= scale * limit * max(time[after] - time[jump - 1], steps.usual_interval)
        came_back = step[after] > 0.5 * step[jump] and bypass < 0.75 * step[jump : after + 1].sum()
        if (believable and came_back) or elapsed[after] > gap:
            return slice(jump, after)
    for first in range(jump - 1, max(jump - _LONGEST_SPIKE, 0) - 1, -1):
        if elapsed[first] > gap:
            return slice(first, jump)
    return None


def _stays(fixes: Fixes, away: slice, jump: int) -> bool:
    """Whether two fixes of an excursion, taken well apart, agree on where the animal was."""
    agree = fixes.step[away][1:] < 0.25 * fixes.step[jump]
    return bool(fixes.elapsed[away][1:][agree].sum() >= _ERROR_MEMORY)


def _revisited(fixes: Fixes, apexes: Integers) -> Integers:
    """Return the lone far fixes that gather in one place, such as a feeding site. Errors scatter."""
    if len(apexes) < _RECURRENCES:
        return apexes[:0]
    from scipy.spatial import KDTree

    xy = fixes.xy[apexes]
    nearest = KDTree(xy).query(xy, k=_RECURRENCES)[0][:, -1]
    gathered = nearest < 0.05 * fixes.step[apexes]
    return apexes[gathered & (gathered.mean() > 0.5)]  # among many errors, a few meet by chance
