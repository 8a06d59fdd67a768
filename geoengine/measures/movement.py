"""Steps, speeds, headings and turns. Each belongs to the fix that its step leaves, and none crosses a segment's end."""

from itertools import pairwise

import numpy as np

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.measures import measure
from geoengine.progress import Progress
from geoengine.tracks.tracks import Tracks

_PACE_REACH = 15.001  # seconds, and a little for the rounding of sums
_MOST_PACES = 50_000
_WIND_RANGE, _CRAWL = (
    5 / 3,
    0.5,
)  # flight at one airspeed ranges up to 1.5 times, and hardly ever slows to half


def step(tracks: Tracks, progress: Progress) -> Floats:
    metres = np.append(tracks.projection.distance(tracks.xy[:-1], tracks.xy[1:]), np.nan)[: len(tracks)]
    metres[tracks.offsets[1:] - 1] = np.nan
    return metres


def speed(tracks: Tracks, progress: Progress) -> Floats:
    return measure(tracks, "step").values / tracks.seconds


def heading(tracks: Tracks, progress: Progress) -> Floats:
    return np.angle(_moves(tracks))


def turn(tracks: Tracks, progress: Progress) -> Floats:
    moves = _moves(tracks)
    return np.angle(moves * np.roll(moves, 1).conj())


def turning(tracks: Tracks, progress: Progress) -> Floats:
    """An animal at rest makes no turn."""
    return np.where(tracks.resting, np.nan, np.degrees(np.abs(measure(tracks, "turn").values)))


def straightness(tracks: Tracks, progress: Progress) -> Floats:
    first, last, travelled = window_paths(tracks)
    with np.errstate(invalid="ignore"):
        gained = tracks.projection.distance(tracks.xy.take(first, axis=0), tracks.xy.take(last, axis=0))
        return np.minimum(gained / travelled, 1)


def root_speed(tracks: Tracks, progress: Progress) -> Floats:
    """The root makes its spread much the same at any pace. Like entropy, it is not measured at rest."""
    first, last = _half_minute(tracks)
    gained = tracks.projection.distance(tracks.xy.take(first, axis=0), tracks.xy.take(last, axis=0))
    with np.errstate(invalid="ignore"):
        return np.where(tracks.resting, np.nan, np.sqrt(gained / (tracks.time[last] - tracks.time[first])))


def pace_varies(tracks: Tracks) -> bool:
    """Whether the animals, each against its own usual pace, change speed by more than wind would make them."""
    moving = np.flatnonzero(~tracks.resting & (tracks.seconds > 0))
    moving = moving[:: len(moving) // _MOST_PACES + 1]
    first, last = _half_minute(tracks, moving)
    travelled = np.append(0, np.nancumsum(measure(tracks, "step").values))
    pace = (travelled[last] - travelled[first]) / (tracks.time[last] - tracks.time[first])
    runs = run_offsets(tracks.track[moving])
    usual = np.repeat([np.median(pace[start:stop]) for start, stop in pairwise(runs)], np.diff(runs))
    slowest, slow, fast = (
        np.quantile(pace[usual > 0] / usual[usual > 0], [0.02, 0.1, 0.9]) if usual.any() else (1, 1, 1)
    )
    return bool(fast > _WIND_RANGE * slow or slowest < _CRAWL)


def pace_is_fleeting(tracks: Tracks) -> bool:
    """Whether spells of one speed stand out from step to step, but are mostly over within half a window."""
    pace, lag = np.sqrt(measure(tracks, "speed").values), tracks.settings.window // 2
    fix = np.arange(0, len(tracks) - lag, len(tracks) // _MOST_PACES + 1)
    fix = fix[(tracks.segment[fix] == tracks.segment[fix + lag]) & np.isfinite(pace[fix + lag])]
    if len(fix) < 10 * lag or not all(np.ptp(pace[fix + ahead]) for ahead in (0, 1, lag)):
        return False
    _, next_step, later = np.asarray(np.corrcoef([pace[fix], pace[fix + 1], pace[fix + lag]]))[0]
    return bool(next_step > 0.3 and later < next_step / 3)


def _half_minute(tracks: Tracks, fix: Integers | None = None) -> tuple[Integers, Integers]:
    """Return the first and the last fix of the segment within 15 s of each, and at least its neighbours."""
    fix = np.arange(len(tracks)) if fix is None else fix
    clock, segment = np.cumsum(tracks.seconds) - tracks.seconds, tracks.segment[fix]
    first = np.minimum(np.searchsorted(clock, clock[fix] - _PACE_REACH), fix - 1)
    last = np.maximum(np.searchsorted(clock, clock[fix] + _PACE_REACH, side="right") - 1, fix + 1)
    return np.maximum(first, tracks.offsets[segment]), np.minimum(last, tracks.offsets[segment + 1] - 1)


def window_paths(tracks: Tracks) -> tuple[Integers, Integers, Floats]:
    """Return the first and the last fix of the window around each, within its segment, and the metres between them."""
    window, lengths = tracks.settings.window, np.diff(tracks.offsets)
    first = np.arange(len(tracks)) - (window - 1) // 2
    last = np.minimum(first + window, np.repeat(tracks.offsets[1:], lengths)) - 1
    first = np.maximum(first, np.repeat(tracks.offsets[:-1], lengths))
    travelled = np.append(0, np.nancumsum(measure(tracks, "step").values))
    return first, last, travelled[last] - travelled[first]


def _moves(tracks: Tracks) -> Floats:
    """Return each step as a complex number. One of no length has no direction, and is NaN."""
    places = tracks.xy[:, 0] + 1j * tracks.xy[:, 1]
    return np.where(measure(tracks, "step").values > 0, np.roll(places, -1) - places, np.nan)


def walk(step: Floats, turn: Floats, heading: float = 0.0) -> Floats:
    """Undo `step` and `turn`: return the positions of a track that starts at the origin.

    >>> walk(np.array([3.0, 4, 9]), np.array([0, np.pi / 2, 0])).round(9).tolist()
    [[0.0, 0.0], [3.0, 0.0], [3.0, 4.0]]
    """
    places = np.append(0, np.cumsum(step * np.exp(1j * (heading + np.cumsum(turn))))[:-1])
    return np.column_stack([places.real, places.imag])
