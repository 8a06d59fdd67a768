"""Forward-backward and Viterbi, as pure functions, and the products that an iteration needs.

The terms need not be normalised, so the same code serves point estimates and variational expectations.

- `initial`: (states,).
- `transition`: (from, to, 1), or (from, to, places) with the move out of each step, over the usual interval.
- `log_emission`: (states, places), zero where nothing was observed.

Forward-backward cuts the steps into 16 stretches and runs them side by side; `Layout` gives each step its
place. A stretch starts from a guess, and is then run again from its neighbour's last message until its
messages no longer change. Chains forget quickly, so that takes few steps; one that never forgets is run 16
times. Either way the result is that of the plain recursion.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm.lanes import LANES, WHOLE, across, aligned, every, larger, load, power_of_two, store
from geoengine.hmm.series import DURATIONS, USUAL, bins_of
from geoengine.kernels import kernel

LEAST_PROBABILITY = 1e-30
# A state this far behind the best at one step is held there, which keeps every product a normal number.
# It shows in a result only if the transition terms favour that state by a like factor, 1e111.
_LOWEST_LOG_RATIO = -256.0
_TAYLOR_TERMS = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
_LN_2 = math.log(2)
_LEG = 16 * LANES  # the places between one comparison of messages and the next
_UNCHANGED = 1e-11
_TILE = 12 * LANES  # places whose rows all fit in the fastest cache


@dataclass(frozen=True, eq=False)
class Spacing:
    """The places whose duration is not the usual one, and their bins. Only these need slow, scalar code."""

    places: Integers
    bins: Integers

    @classmethod
    def of(cls, durations: Floats) -> Spacing:
        places = np.flatnonzero(durations != 1)
        bins = bins_of(durations[places])
        return cls(places[bins != USUAL], bins[bins != USUAL])

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def used(self) -> Integers:
        return np.flatnonzero(np.bincount(self.bins))

    def transitions(self, usual: Floats, places: int) -> Floats:
        """Turn (from, to, 1 or places) transition terms for the usual interval into those for each duration."""
        if not len(self):
            return usual
        terms = np.empty((*usual.shape[:2], places))
        terms[:] = usual
        if usual.shape[2] > 1:
            _over_durations(usual, self.places, DURATIONS[self.bins], terms, False)
        else:
            table = np.empty((*usual.shape[:2], len(DURATIONS)))
            _over_durations(usual, self.used, DURATIONS[self.used], table, False)
            _look_up(table, self.places, self.bins, terms)
        return terms

    def moves(self, usual: Floats, leaving: Floats, arriving: Floats) -> Floats:
        """Return the expected moves of one usual interval each, hidden ones too, in the shape of `usual`."""
        if usual.shape[2] > 1:
            pairs = leaving[:, None] * arriving
            if len(self):
                _over_durations(usual, self.places, DURATIONS[self.bins], pairs, True)
            return np.multiply(usual, pairs, out=pairs)
        if not len(self):
            return usual * sum_products(leaving, arriving)[:, :, None]
        pairs = np.maximum(sum_products(leaving, arriving, self), 0).transpose(0, 2, 1).copy()
        _over_durations(usual, self.used, DURATIONS[self.used], pairs, True)
        return usual * pairs.sum(axis=2, keepdims=True)


class Layout:
    """The places of steps: lane l holds the l-th stretch, so the step after place p is at p + LANES."""

    def __init__(self, offsets: Integers, durations: Floats | None = None) -> None:
        """Chain c is the steps `offsets[c]:offsets[c + 1]`. None is empty."""
        self.offsets, self.steps = offsets, int(offsets[-1])
        rows = -(-self.steps // LANES)
        self.places = rows * LANES
        lane, row = np.divmod(offsets[:-1], rows)
        self.firsts = row * LANES + lane
        goes_on = np.ones(self.steps)
        goes_on[offsets[1:] - 1] = 0
        self.goes_on = self.deal(goes_on, 0.0)
        self.spacing = Spacing.of(
            np.empty(0) if durations is None else self.deal(np.where(goes_on, durations, 1), 1.0)
        )

    def deal(self, by_step: Floats, fill: float) -> Floats:
        """Turn (..., steps) into (..., places), with `fill` in the few spare places."""
        padded = np.full((*by_step.shape[:-1], self.places), fill)
        padded[..., : self.steps] = by_step
        return _transposed(padded, LANES)

    def gather(self, by_place: Floats) -> Floats:
        """Undo `deal`."""
        return _transposed(by_place, self.places // LANES)[..., : self.steps]

    def zeros(self, rows: int) -> Floats:
        """Return a (rows, places) array that suits the kernels."""
        table: Floats = aligned(rows, self.places)
        table.fill(0)
        return table


def _transposed(array: Floats, rows: int) -> Floats:
    table = array.reshape(*array.shape[:-1], rows, array.shape[-1] // rows)
    return np.ascontiguousarray(table.swapaxes(-1, -2)).reshape(array.shape)


class Smoothed(NamedTuple):
    """What the observations say about the hidden states. The arrays are (states, places).

    The probability of state i at place p and state j at the next step (the paper's xi) is
    `leaving[i, p] * transition[i, j] * arriving[j, p]`, which is zero at the end of a chain. Where only its sum
    over places is wanted, those two are not kept, and `pairs` is `leaving @ arriving.T`.
    """

    log_likelihood: float
    probabilities: Floats
    filtered: Floats  # given only the observations up to each step
    leaving: Floats
    arriving: Floats
    pairs: Floats | None


def forward_backward(
    initial: Floats, transition: Floats, log_emission: Floats, layout: Layout, by_place: bool = False
) -> Smoothed:
    """Return the state probabilities given all observations. `log_emission` is used up.

    `by_place` keeps the probabilities of pairs of states apart, as transitions that vary always do.
    """
    states, places = log_emission.shape
    assert places == layout.places and transition.shape in ((states, states, 1), (states, states, places))
    transition = layout.spacing.transitions(transition, places)
    log_likelihood = exponentiate(log_emission)
    legs, goes_on = -(-places // _LEG), layout.goes_on
    filtered, totals, marks = aligned(states, places), np.empty(places), np.empty((legs + 1, states, LANES))

    marks[0], marks[1:] = initial[:, None], -1
    while _forward(initial, transition, log_emission, goes_on, marks, marks[0].copy(), filtered, totals):
        marks[0, :, 1:] = marks[-1, :, :-1]
    log_likelihood += _sum_logs(totals) - (places - layout.steps) * np.log(initial.sum())

    by_place = by_place or transition.shape[2] > 1
    probabilities, ends = aligned(states, places), aligned(2, states, places if by_place else _LEG)
    pairs = np.empty((0 if by_place else legs, states, states))
    marks[-1], marks[:-1] = 1, -1
    while _backward(
        transition, log_emission, goes_on, marks, marks[-1].copy(), filtered, probabilities, ends, pairs
    ):
        marks[-1, :, :-1] = marks[0, :, 1:]
    return Smoothed(
        log_likelihood, probabilities, filtered, ends[0], ends[1], None if by_place else pairs.sum(axis=0)
    )


def expected_counts(transition: Floats, smoothed: Smoothed, layout: Layout) -> tuple[Floats, Floats]:
    """Return the expected starts in each state, and the expected moves in the shape of `transition`."""
    starts = smoothed.probabilities[:, layout.firsts].sum(axis=1)
    if smoothed.pairs is None:
        return starts, layout.spacing.moves(transition, smoothed.leaving, smoothed.arriving)
    return starts, transition * smoothed.pairs[:, :, None]


def forecasts(initial: Floats, transition: Floats, log_emission: Floats, layout: Layout) -> Floats:
    """Return the (states, steps) probabilities, given the observations before each step."""
    filtered = forward_backward(initial, transition, log_emission, layout).filtered
    ahead = (filtered[:, None] * layout.spacing.transitions(transition, layout.places)).sum(axis=0)
    ahead = np.roll(layout.gather(ahead), 1, axis=1)
    ahead[:, layout.offsets[:-1]] = initial[:, None]
    return ahead


def viterbi(initial: Floats, transition: Floats, log_emission: Floats, layout: Layout) -> Integers:
    """Return the state, from 0, of each step on the likeliest path."""
    path = np.empty(layout.steps, dtype=np.int16)
    moves = layout.spacing.transitions(transition, layout.places)
    with np.errstate(divide="ignore"):
        log_initial, log_moves = (
            np.log(initial),
            np.log((layout.gather(moves) if moves.shape[2] > 1 else moves).T.copy()),
        )
    _best_path(log_initial, log_moves, layout.gather(log_emission).T.copy(), layout.offsets, path)
    return path


def add_weighted(weights: Floats, features: Floats, out: Floats, spacing: Spacing | None = None) -> None:
    """Add `weights @ features` to `out`. With a `spacing`, the weights are (rows, bins, features).

    This product and the next are thin and run inside our own threads, where a BLAS would start more threads and
    round differently from one machine to the next.
    """
    usual = weights if spacing is None else weights[:, USUAL]
    assert out.shape == (len(usual), features.shape[1]) and usual.shape[1] == len(features)
    assert out.shape[1] % LANES == 0
    _add_weighted(np.ascontiguousarray(usual), features, out)
    if spacing is not None:
        _add_by_bin(weights - usual[:, None], spacing.places, spacing.bins, features, out)


def sum_products(left: Floats, right: Floats, spacing: Spacing | None = None) -> Floats:
    """Return `left @ right.T` or, with a `spacing`, its parts as (rows of left, bins, rows of right).

    >>> sum_products(np.ones((1, 16)), np.arange(32.0).reshape(2, 16))
    array([[120., 376.]])
    """
    assert left.shape[1] == right.shape[1] and left.shape[1] % LANES == 0
    by_lane = np.zeros((len(left), len(right), LANES))
    _sum_products(left, right, by_lane)
    if spacing is None:
        return by_lane.sum(axis=2)
    sums = np.zeros((len(left), len(DURATIONS), len(right)))
    _sum_by_bin(left, right, spacing.places, spacing.bins, sums)
    sums[:, USUAL] = by_lane.sum(axis=2) - sums.sum(axis=1)
    return sums


def sum_by_group(left: Floats, right: Floats, groups: Integers, count: int) -> Floats:
    """Return the parts of `left @ right.T` as (rows of left, groups, rows of right)."""
    sums = np.zeros((len(left), count, len(right)))
    _sum_by_bin(left, right, np.arange(len(groups)), groups, sums)
    return sums


@kernel
def exponentiate(terms: Floats) -> float:
    """Turn log terms into ratios to each place's largest, and return the sum of the logs taken out."""
    states, places = terms.shape
    peak_total = every(0.0)
    for p in range(0, places, LANES):
        peak = load(terms, p)
        for k in range(1, states):
            peak = larger(peak, load(terms, k * places + p))
        peak_total += peak
        for k in range(states):
            # exp(x) = 2 ** n * exp(x - n ln 2), good to 1e-12
            x = larger(load(terms, k * places + p) - peak, every(_LOWEST_LOG_RATIO))
            n = x * every(1 / _LN_2) + every(WHOLE)
            x -= (n - every(WHOLE)) * every(_LN_2)
            series = every(0.0)
            for coefficient in _TAYLOR_TERMS:
                series = series * x + every(coefficient)
            store(terms, k * places + p, series * power_of_two(n))
    return across(peak_total)


@kernel
def _forward(
    initial: Floats,
    transition: Floats,
    emission: Floats,
    goes_on: Floats,
    marks: Floats,
    predicted: Floats,
    filtered: Floats,
    totals: Floats,
) -> bool:
    """Filter each stretch from the message `predicted`. Return whether the last messages changed."""
    states, places = emission.shape
    varying = transition.shape[2] > 1
    for leg in range(len(marks) - 1):
        stop = (leg + 1) * _LEG
        for p in range(leg * _LEG, stop if stop < places else places, LANES):
            total = every(0.0)
            for i in range(states):
                total += load(predicted, i * LANES) * load(emission, i * places + p)
            store(totals, p, total)
            scale = every(1.0) / total
            for i in range(states):
                joint = load(predicted, i * LANES) * load(emission, i * places + p)
                store(filtered, i * places + p, joint * scale)
            going = load(goes_on, p)
            for j in range(states):
                inflow = every(0.0)
                for i in range(states):
                    move = (
                        load(transition, (i * states + j) * places + p)
                        if varying
                        else every(transition[i, j, 0])
                    )
                    inflow += load(filtered, i * places + p) * move
                store(predicted, j * LANES, going * inflow + (every(1.0) - going) * every(initial[j]))
        if not _renew(marks, leg + 1, predicted):
            return False
    return True


@kernel
def _backward(
    transition: Floats,
    emission: Floats,
    goes_on: Floats,
    marks: Floats,
    ahead: Floats,
    filtered: Floats,
    probabilities: Floats,
    ends: Floats,
    pairs: Floats,
) -> bool:
    """Smooth each stretch from the message `ahead`. Return whether the first messages changed.

    `ends` takes `leaving` and `arriving`: for all places or, if there are `pairs` to sum them into, for one leg.
    """
    width = ends.shape[2]
    states, places = emission.shape
    varying = transition.shape[2] > 1
    for leg in range(len(marks) - 2, -1, -1):
        start, stop = leg * _LEG, (leg + 1) * _LEG if leg < len(marks) - 2 else places
        origin = start if len(pairs) else 0
        for p in range(stop - LANES, start - 1, -LANES):
            going = load(goes_on, p)
            total = ahead_total = every(0.0)
            for i in range(states):
                future = every(0.0)
                for j in range(states):
                    move = (
                        load(transition, (i * states + j) * places + p)
                        if varying
                        else every(transition[i, j, 0])
                    )
                    future += load(ahead, j * LANES) * move
                future = going * future + (every(1.0) - going)
                store(probabilities, i * places + p, future)  # kept there until the totals are known
                total += load(filtered, i * places + p) * future
                ahead_total += load(emission, i * places + p) * future
            scale, ahead_scale = every(1.0) / total, every(1.0) / ahead_total
            for i in range(states):
                at = i * places + p
                future, past = load(probabilities, at), load(filtered, at) * scale
                store(probabilities, at, past * future)
                store(ends, i * width + p - origin, past * going)
                store(ends, (states + i) * width + p - origin, load(ahead, i * LANES))
                store(ahead, i * LANES, load(emission, at) * future * ahead_scale)
        for i in range(states if len(pairs) else 0):
            for j in range(states):
                total = every(0.0)
                for p in range(0, stop - start, LANES):
                    total += load(ends, i * width + p) * load(ends, (states + j) * width + p)
                pairs[leg, i, j] = across(total)
        if not _renew(marks, leg, ahead):
            return False
    return True


@kernel
def _renew(marks: Floats, leg: int, message: Floats) -> bool:
    """Keep a message, and return whether it differs from the one kept on the pass before."""
    changed = False
    for k in range(len(message)):
        for lane in range(LANES):
            changed |= abs(message[k, lane] - marks[leg, k, lane]) > _UNCHANGED * message[k, lane]
            marks[leg, k, lane] = message[k, lane]
    return changed


@kernel
def _sum_logs(values: Floats) -> float:
    total, product = 0.0, 1.0
    for t in range(len(values)):
        product *= values[t]
        if product < 1e-100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _best_path(initial: Floats, moves: Floats, score: Floats, offsets: Integers, path: Integers) -> None:
    """All in logs, with `moves` as (1 or steps, to, from) and `score` as (steps, states)."""
    states = len(initial)
    varying = len(moves) > 1
    for chain in range(len(offsets) - 1):
        start, stop = offsets[chain], offsets[chain + 1]
        for j in range(states):
            score[start, j] += initial[j]
        for t in range(start, stop - 1):
            for j in range(states):
                best = -math.inf
                for i in range(states):
                    candidate = score[t, i] + moves[t if varying else 0, j, i]
                    best = candidate if candidate > best else best
                score[t + 1, j] += best
        for t in range(stop - 1, start - 1, -1):
            best = -math.inf
            path[t] = 0
            for i in range(states):
                candidate = score[t, i]
                if t + 1 < stop:
                    candidate += moves[t if varying else 0, path[t + 1], i]
                if candidate > best:
                    best, path[t] = candidate, i


@kernel
def _add_weighted(weights: Floats, features: Floats, out: Floats) -> None:
    places = out.shape[1]
    for p in range(0, places, LANES):
        for k in range(len(weights)):
            total = load(out, k * places + p)
            for f in range(len(features)):
                total += every(weights[k, f]) * load(features, f * places + p)
            store(out, k * places + p, total)


@kernel
def _sum_products(left: Floats, right: Floats, sums: Floats) -> None:
    places = left.shape[1]
    for start in range(0, places, _TILE):
        stop = start + _TILE if start + _TILE < places else places
        for i in range(len(left)):
            for j in range(len(right)):
                at = (i * len(right) + j) * LANES
                total = load(sums, at)
                for p in range(start, stop, LANES):
                    total += load(left, i * places + p) * load(right, j * places + p)
                store(sums, at, total)


@kernel
def _add_by_bin(weights: Floats, places: Integers, bins: Integers, features: Floats, out: Floats) -> None:
    for k in range(len(weights)):
        for f in range(len(features)):
            own, feature, row = weights[k, :, f], features[f], out[k]
            for n in range(len(places)):
                place = np.uint64(
                    places[n]
                )  # unsigned, so that numba does not test for counting from the end
                row[place] += own[np.uint64(bins[n])] * feature[place]


@kernel
def _sum_by_bin(left: Floats, right: Floats, places: Integers, bins: Integers, sums: Floats) -> None:
    for n in range(len(places)):
        place, own = np.uint64(places[n]), np.uint64(bins[n])
        for i in range(len(left)):
            weight = left[i, place]
            for j in range(len(right)):
                sums[i, own, j] += weight * right[j, place]


@kernel
def _look_up(table: Floats, places: Integers, bins: Integers, out: Floats) -> None:
    for i in range(len(table)):
        for j in range(len(table)):
            own, row = table[i, j], out[i, j]
            for n in range(len(places)):
                row[np.uint64(places[n])] = own[np.uint64(bins[n])]


@kernel
def _over_durations(usual: Floats, places: Integers, durations: Floats, out: Floats, back: bool) -> None:
    """Set `out[:, :, place]` to the transition matrix over n + f intervals, A^n (I + f (A - I)).

    That is exp(Q r) at every whole r and a straight line in between, and it needs no generator Q, which many
    matrices lack. With `back`, `out` holds gradients with respect to those matrices, and is turned into gradients
    with respect to A: the same polynomial of A', differentiated in their direction.
    """
    states = len(usual)
    shape = (2, states, states)  # a matrix and its derivative
    square, product, spare = np.empty(shape), np.empty(shape), np.empty(shape)
    for n in range(len(places)):
        place, whole = places[n], int(durations[n])
        part, source = durations[n] - whole, place if usual.shape[2] > 1 else 0
        for i in range(states):
            for j in range(states):
                square[0, i, j] = usual[j, i, source] if back else usual[i, j, source]
                square[1, i, j] = out[i, j, place] if back else 0.0
                product[0, i, j] = part * square[0, i, j] + (1 - part) * (i == j)
                product[1, i, j] = part * square[1, i, j]
        while whole:
            if whole % 2:
                _multiply(product, square, spare)
            if whole := whole // 2:
                _multiply(square, square, spare)
        for i in range(states):
            for j in range(states):
                out[i, j, place] = product[1, i, j] if back else product[0, i, j] + LEAST_PROBABILITY


@kernel
def _multiply(left: Floats, right: Floats, spare: Floats) -> None:
    """Multiply `left` by `right` in place, with the product rule for their derivatives."""
    states = left.shape[1]
    for i in range(states):
        for j in range(states):
            value = slope = 0.0
            for k in range(states):
                value += left[0, i, k] * right[0, k, j]
                slope += left[0, i, k] * right[1, k, j] + left[1, i, k] * right[0, k, j]
            spare[0, i, j], spare[1, i, j] = value, slope
    for i in range(states):
        for j in range(states):
            left[0, i, j], left[1, i, j] = spare[0, i, j], spare[1, i, j]
