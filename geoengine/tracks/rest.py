"""Tells movement from position noise.

Jitter at a perch has the highest entropy there is, so rest must be found and left out. No fixed distance
serves both a pigeon and a goat: everything here is a multiple of the noise that the data themselves show.
"""

import numpy as np

from geoengine.arrays import Flags, Floats, Integers, run_index, window_starts
from geoengine.kernels import vector_kernel

# Spreads of a window, in units of the noise from fix to fix.
_ALWAYS_REST = 5  # independent errors alone give 1.4
_ALWAYS_MOVEMENT = 20  # receivers smooth their errors into a slow drift, which stays below this
_NEVER_LEFT = 30  # the same for a whole track

_WORST_NOISE = 5.0  # metres; rougher paths than this are the animal's doing
_GPS_DRIFT = 10.0  # metres by which a receiver that stands still wanders over hours
_LONGEST_AUTOMATIC_INTERVAL = 10.0  # seconds
_MOST_WINDOWS = 20_000


def position_noise(xy: Floats, offsets: Integers, window: int) -> float:
    """Estimate the error along each axis from third differences, which smooth movement hardly enters."""
    windows = xy[_sampled_starts(offsets, window)[:, None] + np.arange(window)]
    # The third difference of independent errors has 1 + 9 + 9 + 1 times their variance.
    noise = np.sqrt(np.mean(np.diff(windows, 3, axis=1) ** 2, axis=(1, 2)) / 20)
    return min(float(np.median(noise[noise > 0])), _WORST_NOISE) if noise.any() else 0.0


def choose_stride(xy: Floats, offsets: Integers, window: int, noise: float, interval: float) -> int:
    """Return by how much to thin the fixes so that movement stands clear of the noise; usually 1."""
    shares = {}
    for stride in (1, 2, 5, 10, 20, 50, 100):
        span = (window - 1) * stride + 1
        if stride > 1 and (
            stride * interval > _LONGEST_AUTOMATIC_INTERVAL or 3 * span > np.diff(offsets).max()
        ):
            break
        spread = window_spread(xy, _sampled_starts(offsets, span), window, stride)
        if not spread.any():
            return 1
        # Windows that are plainly rest say nothing about the pace of movement.
        shares[stride] = np.count_nonzero(spread > _ALWAYS_MOVEMENT * noise) / len(spread)
    return next(stride for stride, share in shares.items() if share >= 0.25 * max(shares.values()))


def choose_rest_radius(xy: Floats, offsets: Integers, window: int, noise: float) -> float:
    """Return the spread up to which a window is rest: the reach of drift, but well below that of movement."""
    spread = window_spread(xy, _sampled_starts(offsets, window), window, 1)
    moving = spread[spread > _ALWAYS_MOVEMENT * noise]
    usual = float(np.median(moving)) if len(moving) else np.inf
    return float(np.clip(usual / 8, _ALWAYS_REST * noise, _ALWAYS_MOVEMENT * noise))


def find_rest(xy: Floats, offsets: Integers, window: int, radius: float) -> Flags:
    """Flag the fixes of every window that spreads no more than the radius."""
    starts = window_starts(offsets, window)
    still = starts[window_spread(xy, starts, window, 1) <= radius]
    edges = np.zeros(len(xy) + 1, dtype=np.int32)
    edges[still] += 1
    edges[still + window] -= 1
    return np.cumsum(edges[:-1]) > 0


def never_left(xy: Floats, track_offsets: Integers, window: int, noise: float, from_gps: bool) -> Flags:
    """Flag the fixes of tracks that stay within the drift of a logger that lies still."""
    counts = np.diff(track_offsets)
    centres = np.add.reduceat(xy, track_offsets[:-1]) / counts[:, None]
    track = run_index(track_offsets)
    offset = xy - centres.take(track, axis=0)
    spread = np.sqrt(np.bincount(track, np.einsum("ij,ij->i", offset, offset)) / counts)
    reach = max(_NEVER_LEFT * noise, _GPS_DRIFT if from_gps else 0.0)
    return ((spread <= reach) & (counts >= 3 * window))[track]


def _sampled_starts(offsets: Integers, window: int) -> Integers:
    return window_starts(offsets, window, every=int(offsets[-1]) // _MOST_WINDOWS + 1)


@vector_kernel
def window_spread(xy: Floats, starts: Integers, window: int, stride: int) -> Floats:
    """Return the root mean square distance from their centre of `window` fixes that are `stride` apart."""
    spread = np.empty(len(starts))
    for k in range(len(starts)):
        start = starts[k]
        east = north = square = 0.0
        for row in range(window):
            fix = np.uint64(start + row * stride)
            dx, dy = xy[fix, 0] - xy[start, 0], xy[fix, 1] - xy[start, 1]
            east += dx
            north += dy
            square += dx * dx + dy * dy
        spread[k] = np.sqrt(max(square - (east * east + north * north) / window, 0.0) / window)
    return spread
