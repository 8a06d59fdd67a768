"""Track entropy: the Shannon entropy of the singular values of a delay-embedded window.

Roberts, Guilford, Rezek and Biro (2004), equation 5. The squared singular values are taken as the eigenvalues
of the window's Gram matrix, which is far cheaper than an SVD.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from geoengine.arrays import Floats, Integers, window_starts, window_sums
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.kernels import vector_kernel
from geoengine.measures.spectrum import LANES, diagonalise, tridiagonalise
from geoengine.parallel import blocks, thread_map
from geoengine.progress import Progress, silent
from geoengine.reading import floats
from geoengine.tracks.schedule import EvenStretches
from geoengine.tracks.tracks import Tracks

SCALINGS = ("isotropic", "per-column")
_ROUNDING = 2e-15  # eigenvalues below this share of the trace are rounding error, and count as zero
_WINDOWS_PER_TASK = 256 * LANES
# Rest and interpolated fixes both distort entropy, so a window may hold only these shares of them.
_MOST_RESTING, _MOST_FILLED = 0.5, 0.25
_MATCHED_WINDOWS = 5000
_OTHERWISE_MEASURED = 0.02  # bits


def entropy(tracks: Tracks, progress: Progress) -> Floats:
    """Measure each evenly sampled stretch, and hand the values back to the real fixes."""
    settings, even, positions = tracks.settings, tracks.even, tracks.xy
    embedding = {name: getattr(settings, name) for name in ("window", "dimension", "lag", "scaling")}
    check_embedding(**embedding)
    if settings.use_altitude:
        if tracks.altitude is None:
            raise InputError("--use-altitude needs a column of altitudes, and none was found.")
        positions = np.column_stack([positions, tracks.altitude])
    measure: Callable[..., Floats] = partial(window_entropy, **embedding)
    positions = even.at_ticks(positions)
    values = measure(positions, usable_windows(tracks), progress=progress)
    _to_usual_spacing(values, positions, even, settings.window, measure)
    return _with_earlier_entropy(tracks, even.at_fixes(values))


def usable_windows(tracks: Tracks) -> Integers:
    """Return the first tick of each window of the even stretches that is mostly movement and real fixes."""
    even, window = tracks.even, tracks.settings.window
    starts, resting = window_starts(even.offsets, window), even.flagged(tracks.resting)
    starts = starts[
        ~resting[starts + window // 2] & (window_sums(resting, starts, window) <= _MOST_RESTING * window)
    ]
    if even.tick is None:
        return starts
    return starts[window_sums(even.filled, starts, window) <= _MOST_FILLED * window]


def _to_usual_spacing(
    entropy: Floats, positions: Floats, even: EvenStretches, window: int, measure: Callable[..., Floats]
) -> None:
    """Put the entropy of slower stretches on the scale of the others, by matching its quantiles in thinned ones.

    A path winds more in a longer window: at 3 s a pigeon scores 0.3 bits more than at 1 s, as much as a state.
    """
    for stride in np.unique(even.stride[even.stride > 1]).tolist():
        of_tick, span = np.repeat(even.stride, np.diff(even.offsets)), (window - 1) * stride + 1
        starts = window_starts(even.offsets, span)
        starts = starts[(of_tick[starts] == 1) & (window_sums(np.isnan(entropy), starts, span) <= window)]
        starts = starts[:: len(starts) // _MATCHED_WINDOWS + 1]
        thinned = positions[(starts[:, None] + stride * np.arange(window)).ravel()]
        pairs = np.array(
            [
                measure(thinned, window * np.arange(len(starts)))[window // 2 :: window],
                entropy[starts + span // 2],
            ]
        )
        coarse, fine = np.sort(pairs[:, np.isfinite(pairs).all(axis=0)])
        slower = of_tick == stride
        entropy[slower] = np.interp(entropy[slower], coarse, fine) if len(fine) >= 3 * window else np.nan


def _with_earlier_entropy(tracks: Tracks, entropy: Floats) -> Floats:
    """Keep the values in an earlier output whose windows it no longer holds, if they were measured alike."""
    if (
        tracks.provenance.findings
        or "entropy" not in tracks.columns.column_names
        or not pa.types.is_floating(tracks.columns["entropy"].type)
    ):
        return entropy
    earlier = floats(tracks.columns["entropy"])[tracks.row]
    difference = np.abs(earlier - entropy)
    if (
        not tracks.provenance.knows_settings
        and np.sum(difference > _OTHERWISE_MEASURED) > np.sum(difference >= 0) / 2
    ):
        raise AnalysisError(
            "The input's entropy was measured with other settings, which its export has lost. Give the --window, "
            "--dimension, --lag or --scaling that it was measured with, or those to measure it with again."
        )
    count = len(tracks.identities.track_names)
    agree, differ = (
        np.bincount(tracks.track, which, count) for which in (difference < 1e-6, difference >= 1e-6)
    )
    # A track too short to compare goes with the others, if they all agree.
    alike = (agree > differ) | ((agree + differ == 0) & agree.any() & (agree >= differ).all())
    return np.where(np.isnan(entropy) & alike[tracks.track], earlier, entropy)


def track_entropy(
    xy: ArrayLike, window: int = 30, dimension: int = 5, lag: int = 1, scaling: str = "isotropic"
) -> Floats:
    """Return the entropy, in bits, around each row of a regularly sampled track.

    `xy` is (n, 2) in metres, or (n, 3) with altitude. The window that starts at row i is stored at
    i + window // 2. The result is NaN where there is no window, and where the window holds a missing
    position or never moves. Each window compares `dimension` copies of the path, `lag` rows apart.

    The `scaling` "isotropic" centres each column of the delay matrix. "per-column" also scales it to unit
    variance, as the paper does, which makes the result depend on the heading.

    >>> angle = np.arange(32) * 2 * np.pi / 26
    >>> track_entropy(np.c_[np.cos(angle), np.sin(angle)])[13:19].round(6)
    array([nan, nan,  1.,  1.,  1., nan])
    >>> track_entropy(np.empty((0, 2)))
    array([], dtype=float64)
    """
    positions = np.asarray(xy, dtype=np.float64)
    if positions.ndim != 2 or not 1 <= positions.shape[1] <= 3:
        raise OptionError(f"xy needs a row for each fix and 2 or 3 columns, but has shape {positions.shape}.")
    check_embedding(window, dimension, lag, scaling)
    starts = window_starts(np.array([0, len(positions)]), window)
    return window_entropy(positions, starts, window, dimension, lag, scaling)


def check_embedding(window: int, dimension: int, lag: int, scaling: str) -> None:
    """Refuse settings that give no delay matrix."""
    if scaling not in SCALINGS:
        raise OptionError(f"scaling must be one of {', '.join(SCALINGS)}, not {scaling!r}.")
    if not all(isinstance(value, int | np.integer) and value >= 1 for value in (window, dimension, lag)):
        raise OptionError("window, dimension and lag must be whole numbers of at least 1.")
    if window < (shortest := (dimension - 1) * lag + 3):
        raise OptionError(
            f"A window of {window} fixes is too short for dimension {dimension} and lag {lag}: "
            f"it needs at least {shortest}."
        )


def window_entropy(
    positions: Floats,
    starts: Integers,
    window: int,
    dimension: int,
    lag: int,
    scaling: str,
    progress: Progress = silent,
) -> Floats:
    """Return a value for each row: the entropy of the windows at `starts`, at their middles, else NaN."""
    positions = np.require(positions, np.float64, ["C", "W"])
    if not np.isfinite(positions).all():
        starts = starts[window_sums(~np.isfinite(positions.sum(axis=1)), starts, window) == 0]
    entropy = np.full(len(positions), np.nan)
    settings = int(window), int(dimension), int(lag), scaling == "per-column"

    def measure(block: slice) -> None:
        _measure_windows(positions, starts[block], *settings, entropy)

    thread_map(measure, blocks(len(starts), _WINDOWS_PER_TASK), progress, "Measuring entropy")
    return entropy


@vector_kernel
def _measure_windows(
    positions: Floats,
    starts: Integers,
    window: int,
    dimension: int,
    lag: int,
    per_column: bool,
    entropy: Floats,
) -> None:
    axes = positions.shape[1]
    size = dimension * axes
    local = np.empty((axes, window, LANES))
    gram = np.empty((size, size, LANES))
    eigenvalues, squared_off = np.empty((size, LANES)), np.empty((size, LANES))
    scratch = np.empty((size + 2, LANES))
    rows = window - (dimension - 1) * lag
    floor = _ROUNDING * (window / rows) ** 2  # centring short columns cancels digits
    for first in range(0, len(starts), LANES):
        count = min(LANES, len(starts) - first)
        # Grid coordinates are huge beside a window's spread: squaring them would lose every digit.
        for lane in range(LANES):
            start = starts[first + min(lane, count - 1)]
            for axis in range(axes):
                origin = positions[start + window // 2, axis]
                for row in range(window):
                    local[axis, row, lane] = positions[np.uint64(start + row), axis] - origin
        _centred_gram(local, dimension, lag, gram, scratch)
        _normalise(gram, per_column, scratch)
        tridiagonalise(gram, eigenvalues, squared_off, scratch)
        diagonalise(eigenvalues, squared_off)
        for lane in range(count):
            for _ in range(size - rows + 1):  # so few centred rows cannot have more singular values
                least = 0
                for i in range(size):
                    if eigenvalues[i, lane] < eigenvalues[least, lane]:
                        least = i
                eigenvalues[least, lane] = np.inf
            total = weighted = 0.0
            for i in range(size):
                if floor < eigenvalues[i, lane] < np.inf:
                    singular = np.sqrt(eigenvalues[i, lane])
                    total += singular
                    weighted += singular * np.log2(singular)
            if total > 0:
                entropy[starts[first + lane] + window // 2] = max(np.log2(total) - weighted / total, 0.0)


@vector_kernel
def _centred_gram(local: Floats, dimension: int, lag: int, gram: Floats, sums: Floats) -> None:
    """Fill the lower triangle of X'X for the centred delay matrix X, whose column is delay * axes + axis."""
    axes, window = local.shape[0], local.shape[1]
    rows = window - (dimension - 1) * lag
    for i in range(dimension * axes):
        one = local[i % axes, i // axes * lag :]
        for lane in range(LANES):
            sums[i, lane] = 0.0
        for row in range(rows):
            for lane in range(LANES):
                sums[i, lane] += one[row, lane]
        for j in range(min(axes, i + 1)):
            product, other = gram[i, j], local[j]
            for lane in range(LANES):
                product[lane] = 0.0
            for row in range(rows):
                for lane in range(LANES):
                    product[lane] += one[row, lane] * other[row, lane]
        # Delaying both columns once more only moves `lag` rows from one end of the sum to the other.
        for j in range(axes, i + 1):
            one, other = local[i % axes, (i // axes - 1) * lag :], local[j % axes, (j // axes - 1) * lag :]
            product, earlier = gram[i, j], gram[i - axes, j - axes]
            for lane in range(LANES):
                product[lane] = earlier[lane]
            for row in range(lag):
                for lane in range(LANES):
                    product[lane] += (
                        one[rows + row, lane] * other[rows + row, lane] - one[row, lane] * other[row, lane]
                    )
    for i in range(dimension * axes):
        for j in range(i + 1):
            product = gram[i, j]
            for lane in range(LANES):
                product[lane] -= sums[i, lane] * sums[j, lane] / rows


@vector_kernel
def _normalise(gram: Floats, per_column: bool, scale: Floats) -> None:
    """Scale the columns, all alike or each to unit variance, so that the trace is at most 1."""
    size = len(gram)
    trace = scale[size]
    for lane in range(LANES):
        trace[lane] = 0.0
    for i in range(size):
        for lane in range(LANES):
            trace[lane] += gram[i, i, lane]
    for i in range(size):
        for lane in range(LANES):
            variance = size * gram[i, i, lane] if per_column else trace[lane]
            scale[i, lane] = 1.0 / np.sqrt(variance) if variance > 100 * _ROUNDING * abs(trace[lane]) else 0.0
        for j in range(i + 1):
            product = gram[i, j]
            for lane in range(LANES):
                product[lane] *= scale[i, lane] * scale[j, lane]
