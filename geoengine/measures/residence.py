"""Residence time (Barraquand and Benhamou 2008, Ecology 89:3336-3348): the time spent in a circle around each fix.

It counts the passage through the fix, and every earlier and later one until the animal has been out of the circle
for too long. That is a sixth of a window, and the radius is the distance that the study's animals cover in it.
"""

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.kernels import kernel
from geoengine.measures import measure
from geoengine.progress import Progress
from geoengine.tracks.tracks import Tracks

_REACH = (
    10  # windows on either side; a longer stay counts as that long, so that a nest takes no quadratic time
)


def residence_time(tracks: Tracks, progress: Progress) -> Floats:
    window = tracks.settings.window
    absence = window * tracks.interval / 6
    speed = np.nansum(measure(tracks, "step").values) / (tracks.seconds.sum() or 1)
    radius = tracks.scales.setdefault("residence_radius", float(speed * absence))
    xy = np.ascontiguousarray(tracks.xy)
    seconds = _time_within(xy, tracks.time, tracks.offsets, radius, absence, _REACH * window)
    return np.where(seconds > 0, seconds, np.nan)


@kernel
def _time_within(
    xy: Floats, time: Floats, offsets: Integers, radius: float, absence: float, reach: int
) -> Floats:
    total = np.zeros(len(time))
    for segment in range(len(offsets) - 1):
        first, last = offsets[segment], offsets[segment + 1] - 1
        for centre in range(first, last + 1):
            for way, end in ((-1, max(centre - reach, first)), (1, min(centre + reach, last))):
                away = 0.0
                for fix in range(centre, end, way):
                    seconds = abs(time[fix + way] - time[fix])
                    enters, leaves = _crossing(xy, fix, fix + way, centre, radius)
                    away += enters * seconds
                    if away > absence:
                        break
                    if leaves > enters:
                        total[centre] += (leaves - enters) * seconds
                        away = (1 - leaves) * seconds
    return total


@kernel
def _crossing(xy: Floats, start: int, end: int, centre: int, radius: float) -> tuple[float, float]:
    """Return the shares of a straight step at which it enters and leaves a circle; both 1 if it stays outside."""
    x, y = xy[start, 0] - xy[centre, 0], xy[start, 1] - xy[centre, 1]
    dx, dy = xy[end, 0] - xy[start, 0], xy[end, 1] - xy[start, 1]
    squared, along, beyond = dx * dx + dy * dy, x * dx + y * dy, x * x + y * y - radius * radius
    if squared == 0:
        return (0.0 if beyond <= 0 else 1.0), 1.0
    root = np.sqrt(max(along * along - squared * beyond, 0.0))
    enters, leaves = max((-along - root) / squared, 0.0), min((-along + root) / squared, 1.0)
    return (enters, leaves) if leaves > enters else (1.0, 1.0)
