"""Steps, speeds, headings and turns. Each belongs to the fix that its step leaves, and none crosses a segment's end."""

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.measures import measure
from geoengine.progress import Progress
from geoengine.tracks.tracks import Tracks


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
