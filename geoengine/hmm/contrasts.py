"""Tests and intervals for transition covariates that allow for what neighbouring steps have in common.

Animals share the weather, and come back to the same places, so a covariate meets far fewer independent stretches
of behaviour than there are steps. Its score, the sum of covariate times residual, is therefore cut into contrasts
between parts of the study, from the widest to the finest. They are the principal components of a random field as
smooth as the covariate is, so that if it has no effect, they are uncorrelated, whatever the
animals did. A slow covariate puts its weight on a few of them, and a fast one on many. No block size need be chosen.

This is done in time, in space, and animal by animal. The least favourable of these decides.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from geoengine.arrays import Floats, Integers

_MOST_CELLS = 128
_LEAST_STEPS = 8  # in a cell, on average
_MANY_GROUPS = 12  # which alone can give a p below 0.001
_DRAWS = 9999
_RANGES = 2.0 ** np.arange(-8, 3)  # of the fields that are tried, against the spread of the cells
_NUGGETS = 10.0 ** np.arange(-5, 1)[:, None]


class Residuals(NamedTuple):
    """For each change of state and each step into which it might have come, as (moves, steps)."""

    surplus: Floats  # the changes that were seen, less those expected
    variance: Floats


@dataclass(frozen=True, eq=False)
class Cells:
    """Steps gathered into cells of like coordinates. Cells of different groups have nothing in common."""

    of_step: Integers
    centres: Floats  # (cells, axes)
    group: Integers  # of each cell

    @classmethod
    def of(cls, coordinates: Floats, group: Integers | None = None) -> Cells:
        """Halve (axes, steps) coordinates again and again, at their mean, where each cell is widest."""
        steps = np.arange(coordinates.shape[1])
        cell = np.zeros_like(steps) if group is None else np.unique(group, return_inverse=True)[1]
        sizes = np.bincount(cell)
        each = min(_MOST_CELLS, len(steps) // _LEAST_STEPS) / len(sizes)
        depth = 0 if len(steps) ** 2 / (sizes**2).sum() >= _MANY_GROUPS else int(np.log2(max(each, 1)))
        for _ in range(depth):
            offsets = coordinates - _means(coordinates, cell).T[:, cell]
            widest = _means(offsets**2, cell).argmax(axis=1)
            cell = 2 * cell + (offsets[widest[cell], steps] > 0)
        used, cell = np.unique(cell, return_inverse=True)
        return cls(cell, _means(coordinates, cell), used >> depth)

    def whole(self) -> Cells:
        """Return each group as one cell, if there are several."""
        groups = np.arange(self.group[-1] + 1)
        return Cells(self.group[self.of_step], groups[:, None] * 1.0, groups) if len(groups) > 1 else self

    def contrasts(self, terms: Iterable[Floats], residuals: Residuals) -> tuple[Floats, Floats]:
        """Cut the scores of each move's centred (terms, steps) into (contrasts, moves, terms) that sum to them.

        Return too each contrast's part of the terms' information.
        """
        cell, by_move = self.of_step, []
        for own, surplus, variance in zip(terms, *residuals, strict=True):
            weighted, level = own * variance, _means(own, cell)
            sums = (own * surplus, own * weighted, np.broadcast_to(_sums(surplus[None], cell), level.shape))
            by_move.append(
                [level, _sums(sums[0], cell), _sums(sums[1], cell), sums[2], _sums(weighted, cell)]
            )
        level, scores, squares, surplus, weighted = np.array(by_move).transpose(1, 2, 0, 3)
        if len(self.group) == self.group[-1] + 1:
            return scores, squares
        components = self._components(level.reshape(len(level), -1)).T
        sizes = np.tensordot(components, level, 1)
        return (
            np.vstack([sizes * np.tensordot(components, surplus, 1), scores - level * surplus]),
            np.vstack([sizes * np.tensordot(components, weighted, 1), squares - level * weighted]),
        )

    def _components(self, levels: Floats) -> Floats:
        """Return those of the field under which (cells, terms) levels are likeliest."""

        def deviance(field: tuple[Floats, Floats]) -> float:
            variances = field[0] + _NUGGETS
            sizes = (1 / variances) @ (field[1].T @ levels) ** 2
            return float(
                (len(field[0]) * np.log(sizes + 1e-300).mean(axis=1) + np.log(variances).sum(axis=1)).min()
            )

        return min(self._fields, key=deviance)[1]

    @cached_property
    def _fields(self) -> list[tuple[Floats, Floats]]:
        """The variances and principal components of smooth and of rough fields, at each range."""
        distance = np.linalg.norm(self.centres[:, None] - self.centres, axis=2)
        together = self.group[:, None] == self.group
        distance /= np.sqrt(np.mean(distance[together] ** 2))
        # In one group the level of a field says nothing, since the residuals sum to zero.
        span = np.linalg.svd(np.ones((1, len(distance))))[2][1:] if together.all() else np.eye(len(distance))
        fields = []
        for reach, power in product(_RANGES, (1, 2)):
            covariance = together * np.exp(-((distance / reach) ** power))
            variances, components = np.linalg.eigh(span @ covariance @ span.T)
            fields.append((variances.clip(0) / variances.mean(), span.T @ components))
        return fields


def _sums(rows: Floats, cell: Integers) -> Floats:
    return np.array([np.bincount(cell, row) for row in rows], dtype=float).T


def _means(rows: Floats, cell: Integers) -> Floats:
    return _sums(rows, cell) / np.maximum(np.bincount(cell), 1)[:, None]


def layouts(times: Floats, places: Floats | None, groupings: Sequence[Integers]) -> list[Cells]:
    """Return the ways to lay out steps at these times and (steps, 2) places, given their animals and groups."""
    found = [Cells.of(times[None])] + ([] if places is None else [Cells.of(places.T)])
    found += [Cells.of(times[None], group) for group in groupings if np.ptp(group)]
    return [cells for cells in found if len(cells.group) > 1] or found


class Verdict(NamedTuple):
    """A test's outcome, with the number of independent contrasts behind it, counted by their weight."""

    p_value: float
    contrasts: float


def score_test(tested: Floats, others: Floats, residuals: Residuals, ways: Sequence[Cells]) -> Verdict:
    """Test that (terms, steps) affect no move, given the residuals of a model of `others`, which hold a constant.

    The squared score is set against those with each contrast times a standard normal number (Kline & Santos 2012).
    """
    by_move = [_standardised(tested, others, variance) for variance in residuals.variance]
    p_value, fewest = 0.0, np.inf
    for way in ways:
        scores, squares = (each.reshape(len(each), -1) for each in way.contrasts(by_move, residuals))
        variances = np.linalg.svd(scores, compute_uv=False) ** 2
        reached = _chi_squares(len(variances)) @ variances >= (scores.sum(axis=0) ** 2).sum()
        p_value = max(p_value, (1 + int(reached.sum())) / (1 + _DRAWS))
        fewest = min(fewest, _effective_count(squares.sum(axis=1, keepdims=True))[0])
    return Verdict(p_value, float(fewest))


def _standardised(tested: Floats, others: Floats, variance: Floats) -> Floats:
    """Return what the other terms leave of the tested ones, with unit information; less for a move seldom seen."""
    weighted = others * variance
    left = (
        tested
        - np.linalg.solve(weighted @ others.T + 1e-6 * np.eye(len(others)), weighted @ tested.T).T @ others
    )
    return np.linalg.solve(np.linalg.cholesky((left * variance) @ left.T + np.eye(len(left))), left)


@lru_cache(maxsize=4)
def _chi_squares(count: int) -> Floats:
    return np.random.default_rng(0).normal(size=(_DRAWS, count)) ** 2


def _effective_count(squares: Floats) -> Floats:
    return np.maximum(np.abs(squares).sum(axis=0) ** 2 / np.maximum((squares**2).sum(axis=0), 1e-300), 1)


def score_spread(
    terms: Iterable[Floats], residuals: Residuals, way: Cells, prior: Floats
) -> tuple[Floats, Floats]:
    """Return the contrasts of a fit's own scores, as (contrasts, moves, terms), and their degrees of freedom.

    The fit draws each contrast towards zero, as far as it rests on it. That is undone, as a jackknife would.
    """
    scores, squares = way.contrasts(terms, residuals)
    leverage = squares / (squares.sum(axis=0) + prior)
    return scores / (1 - leverage.clip(0, 0.99)), np.maximum(_effective_count(squares) - 1, 1)
