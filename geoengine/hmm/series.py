"""Observed sequences, checked and laid end to end; their durations, and how far their values overlap."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, nearest_flagged, run_index, run_offsets
from geoengine.errors import InputError

# Durations, in usual intervals, are rounded to one fixed scale, by 2.2% at most. So whatever depends on a duration
# is worked out once for each bin, and statistics by bin add up over blocks and partitions.
_PER_DOUBLING = 16
USUAL = 6 * _PER_DOUBLING  # the bin of duration 1
DURATIONS = 2.0 ** (np.arange(-USUAL, 12 * _PER_DOUBLING + 1) / _PER_DOUBLING)
_BLOCK_STEPS = 24_576  # enough to hide the cost of a call, few enough to stay in the processor's cache
_FEWEST_PHASES = 3
_ENOUGH_WINDOWS = 2000
_SPARSE = 0.9  # a variable that is missing this often could be missed altogether
_SMOOTH = 0.7  # correlation of neighbouring values
_ZIGZAG = -0.15
_BEYOND_DRIFT = 1.75
_FEWEST_PAIRS = 100
_MOST_PAIRS = 50_000


def bins_of(durations: Floats) -> Integers:
    """Return the place of each duration in `DURATIONS`.

    >>> DURATIONS[bins_of(np.array([1.01, 3, 1e9]))].tolist()
    [1.0, 3.0, 4096.0]
    """
    return (np.rint(_PER_DOUBLING * np.log2(durations)) + USUAL).clip(0, len(DURATIONS) - 1).astype(np.int16)


_MISSED_FIXES = np.arange(1.5, 11, 0.5)  # which are common, and so are kept exact


DURATIONS[bins_of(_MISSED_FIXES)] = _MISSED_FIXES


def by_bin(statistics: Floats) -> Floats:
    """Return (states, features) statistics of usual steps in the shape of those by bin."""
    table = np.zeros((len(statistics), len(DURATIONS), statistics.shape[1]))
    table[:, USUAL] = statistics
    return table


@dataclass(frozen=True)
class Series:
    """Chains of observations: chain c is the rows `offsets[c]:offsets[c + 1]`, and none is empty."""

    values: Floats  # (steps, variables), NaN where missing
    offsets: Integers
    covariates: Floats  # (steps, covariates); those at step t govern the move into it
    durations: Floats | None = None  # from each step to the next, in usual intervals; None if all are 1
    own_spans: Floats | None = None  # `spans`, where rows were left out and `durations` differ
    weight: float = 1.0  # what each step counts for
    owner: Integers | None = None  # of each step, among those of the model; -1 for the population
    known: Integers | None = None  # the state of each step; -1 where it is not known
    label_weight: float = 1.0  # how many times the emission of a known state counts

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def observed(self) -> Flags:
        """Whether anything was observed at each step."""
        return np.asarray(~np.isnan(self.values).all(axis=1))

    @cached_property
    def observations(self) -> int:
        return int(np.count_nonzero(self.observed))

    @property
    def evidence(self) -> float:
        """What the observations count for together."""
        return self.weight * self.observations

    @cached_property
    def chain(self) -> Integers:
        """The chain of each step."""
        return run_index(self.offsets)

    @cached_property
    def place(self) -> Integers:
        """The position of each step in its chain."""
        return np.arange(len(self)) - self.offsets[self.chain]

    @cached_property
    def spans(self) -> Floats | None:
        """The (2, steps) durations of each row's step and of its turn, which lies between two steps."""
        if self.durations is None or self.own_spans is not None:
            return self.own_spans
        before = np.roll(self.durations, 1)
        before[self.offsets[:-1]] = self.durations[self.offsets[:-1]]
        return np.array([self.durations, (before + self.durations) / 2])

    @cached_property
    def is_regular(self) -> bool:
        return self.spans is None or bool((bins_of(self.spans[0][self.spans[0] != 1]) == USUAL).all())

    def as_if_regular(self, step_column: int | None) -> Series:
        """Return the series with steps of about the length that the usual interval would give, as in diffusion."""
        if self.spans is None or step_column is None:
            return self
        values = self.values.copy()
        values[:, step_column] /= np.sqrt(self.spans[0])
        return replace(self, values=values)

    def take(self, rows: Integers, chain: Integers, stride: int = 1) -> Series:
        """Return some rows, with a new chain wherever `chain` changes. The usual interval grows by `stride`."""
        taken = self._rows(rows, run_offsets(chain))
        if self.durations is None or self.spans is None or not len(rows):
            return taken
        durations = np.diff(np.append(0, np.cumsum(self.durations))[rows], append=0) / stride
        durations[taken.offsets[1:] - 1] = 1
        return replace(taken, durations=durations, own_spans=self.spans[:, rows])

    def thinned(self, stride: int) -> Series:
        """Return every `stride`-th step of each chain."""
        if stride == 1:
            return self
        rows = np.concatenate([np.arange(start, stop, stride) for start, stop in pairwise(self.offsets)])
        return self.take(rows, self.chain[rows], stride)

    def separate_windows(self, window: int, every_phase: bool = False) -> tuple[Series, Integers]:
        """Return chains of values that are a window apart, and their rows.

        So that little depends on where they start, there are chains for several phases, which share one weight.
        The covariates of a transition are their means since the window before.
        """
        if window == 1 or not len(self):
            return self, np.arange(len(self))
        phases = min(max(_FEWEST_PHASES, _ENOUGH_WINDOWS * window // max(self.observations, 1)), window)
        if every_phase or np.isnan(self.values).mean(axis=0).max() > _SPARSE:
            phases = window
        firsts = (self.offsets[:-1, None] + np.arange(phases) * window // phases).ravel()
        lengths = np.maximum(-((firsts - np.repeat(self.offsets[1:], phases)) // window), 0)
        offsets = np.append(0, np.cumsum(lengths))
        chain = run_index(offsets)
        rows = firsts[chain] + (np.arange(len(chain)) - offsets[chain]) * window
        apart = replace(self.take(rows, chain, window), weight=1 / phases)
        if self.known is not None:  # a brief label must not fall between two windows
            nearest = nearest_flagged(self.known >= 0, self.chain, window // (2 * phases))[rows]
            apart = replace(apart, known=np.where(nearest >= 0, self.known[nearest], -1))
        if self.covariates.size:
            known = ~np.isnan(self.covariates)
            sums, counts = (
                np.cumsum(table, axis=0) for table in (np.where(known, self.covariates, 0), known)
            )
            before = np.maximum(rows - window, 0)
            with np.errstate(invalid="ignore", divide="ignore"):
                apart = replace(
                    apart, covariates=(sums[rows] - sums[before]) / (counts[rows] - counts[before])
                )
        return apart, rows

    def blocks(self) -> list[Series]:
        """Cut into runs of whole chains, each a fair piece of work for one thread."""
        edges = run_offsets(self.offsets[:-1] // _BLOCK_STEPS)
        return [self.chains(first, last) for first, last in pairwise(edges)]

    def chains(self, first: int, last: int) -> Series:
        """Return the chains from `first` up to but not including `last`."""
        rows = slice(self.offsets[first], self.offsets[last])
        return replace(
            self._rows(rows, self.offsets[first : last + 1] - rows.start),
            durations=None if self.durations is None else self.durations[rows],
            own_spans=None if self.own_spans is None else self.own_spans[:, rows],
        )

    def _rows(self, rows: Integers | slice, offsets: Integers) -> Series:
        """Return some rows, without their durations."""
        owner, known = (None if each is None else each[rows] for each in (self.owner, self.known))
        values, covariates = self.values[rows], self.covariates[rows]
        return Series(values, offsets, covariates, None, None, self.weight, owner, known, self.label_weight)


def as_series(sequences: Any, covariates: Any = None, durations: Any = None) -> Series:
    """Check and join a list of (n,) or (n, d) arrays. A bare array is one sequence."""
    if isinstance(sequences, Series):
        return sequences
    values, lengths = _joined(sequences, "Sequence")
    series = Series(values, np.unique(np.cumsum([0, *lengths])), np.empty((len(values), 0)))
    if covariates is not None:
        table, covariate_lengths = _joined(covariates, "Covariate array")
        if covariate_lengths != lengths:
            raise InputError(
                "Give one array of covariates for each sequence, with a row for each of its rows."
            )
        series = replace(series, covariates=table)
    if durations is not None:
        table, duration_lengths = _joined(durations, "Duration array")
        if duration_lengths != lengths or table.shape[1] != 1:
            raise InputError(
                "Give one array of durations for each sequence, with a value for each of its rows."
            )
        lasts = series.offsets[1:] - 1
        table[lasts] = np.where(table[lasts] > 0, table[lasts], 1)  # the last row leads nowhere
        if not (table > 0).all():
            raise InputError(f"Durations must be above zero, but one is {table[~(table > 0)][0]:g}.")
        series = replace(series, durations=table[:, 0])
    return series


def _joined(arrays: Any, noun: str) -> tuple[Floats, list[int]]:
    if hasattr(arrays, "shape") or not np.iterable(arrays):
        arrays = [arrays]
    arrays = list(arrays)
    if not arrays:
        raise InputError("There are no sequences. Pass a list with an array of values for each.")
    if all(np.isscalar(item) for item in arrays):
        arrays = [arrays]
    tables = [_table(array, f"{noun} {index}") for index, array in enumerate(arrays)]
    filled = [table for table in tables if len(table)] or tables[:1]
    widths = sorted({table.shape[1] for table in filled})
    if len(widths) > 1:
        raise InputError(f"{noun}s must all have the same number of columns, but have {widths}.")
    return np.concatenate(filled), [len(table) for table in tables]


def _table(array: Any, name: str) -> Floats:
    try:
        table = np.asarray(array, dtype=np.float64)
        if hasattr(array, "filled"):  # a masked array
            table = array.astype(np.float64).filled(np.nan)
    except TypeError, ValueError:
        raise InputError(f"{name} is not an array of numbers.") from None
    if table.ndim not in (1, 2) or 0 in table.shape[1:]:
        raise InputError(f"{name} has shape {table.shape}, but must have shape (n,) or (n, variables).")
    if np.isinf(table).any():
        row = np.argwhere(np.isinf(table))[0, 0]
        raise InputError(f"{name} has an infinite value in row {row}. Write NaN for a missing value.")
    return table[:, None] if table.ndim == 1 else table


def estimate_overlap(series: Series) -> int:
    """Return about how many steps apart two values must be to say different things; 1 for a plain series.

    Independent values zigzag: whether one step goes up correlates -1/3 with whether the next does. Values from
    sliding windows drift instead, until they are taken more than half a window apart. So do steps that are
    recorded faster than the animal changes its pace.
    """
    return max(_overlap(column, series) for column in series.values.T)


def _overlap(column: Floats, series: Series) -> int:
    # Noise or rounding can hide the drift of close neighbours, so look a little farther too.
    stride = next((stride for stride in (1, 2, 4, 8) if _drifts(column, series, stride, clearly=True)), 0)
    while stride and _drifts(column, series, stride, clearly=False):
        stride += 1 + stride // 8
    return max(round(_BEYOND_DRIFT * stride), 1)


def _drifts(column: Floats, series: Series, stride: int, clearly: bool) -> bool:
    first, second, third = _triples(column, series, stride)
    changing = (first != second) & (second != third)
    independent = min(changing.sum(), series.observations / stride**0.5)
    if independent < _FEWEST_PAIRS or 20 * stride > len(series):
        return False
    zigzag = _correlation((second > first)[changing], (third > second)[changing])
    if clearly:
        return _correlation(first, second) > _SMOOTH and zigzag > _ZIGZAG + 3 / np.sqrt(independent)
    return zigzag > _ZIGZAG


def _triples(column: Floats, series: Series, stride: int) -> Floats:
    """Return (3, n) observed values of one chain that are `stride` steps apart."""
    starts = np.arange(0, len(series) - 2 * stride, len(series) // _MOST_PAIRS + 1)
    starts = starts[series.chain[starts] == series.chain[starts + 2 * stride]]
    triples = column[starts + stride * np.arange(3)[:, None]]
    return triples[:, ~np.isnan(triples).any(axis=0)]


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if first.std() > 0 and second.std() > 0 else -1.0
