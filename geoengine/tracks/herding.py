"""Whether the animals of a study moved as one herd, and so are not independent of one another."""

from typing import TYPE_CHECKING

import numpy as np

from geoengine.records import Clock

if TYPE_CHECKING:
    from geoengine.tracks.tracks import Tracks

_MOMENTS, _MOST_COMPANIONS = 200, 20
_CLOSER = 3  # times nearer to each other than their ranges alone would put them


def is_one_herd(tracks: "Tracks") -> bool:
    """Whether most fixes have company that is much nearer at that moment than at other times.

    Animals that merely share a range or a colony are as far apart at one time as at any two. Times without
    dates may each count from the track's own start, and so tell nothing.
    """
    if tracks.clock is Clock.ELAPSED or len(tracks.identities.animal_names) == 1:
        return False
    firsts, lasts = tracks.offsets[:-1], tracks.offsets[1:] - 1
    start, end = tracks.time[firsts], tracks.time[lasts]
    animal = tracks.identities.animal_of_track[tracks.segment_track]
    random = np.random.default_rng(0)
    now: list[float] = []
    otherwise: list[float] = []
    for fix in np.linspace(0, len(tracks) - 1, _MOMENTS).astype(int):
        moment = tracks.time[fix]
        others = np.flatnonzero((start <= moment) & (moment <= end) & (animal != animal[tracks.segment[fix]]))
        if len(others):
            others = others[:: len(others) // _MOST_COMPANIONS + 1]
            nearest = [
                first + np.searchsorted(tracks.time[first:last], moment - tracks.interval / 2)
                for first, last in zip(firsts[others], lasts[others], strict=True)
            ]
            track = tracks.segment_track[others]
            first, stop = (np.searchsorted(tracks.segment_track, track, side) for side in ("left", "right"))
            for distances, there in (
                (now, np.array(nearest)),
                (otherwise, random.integers(tracks.offsets[first], tracks.offsets[stop])),
            ):
                distances.append(np.hypot(*(tracks.xy[there] - tracks.xy[fix]).T).mean())
    return len(now) > _MOMENTS / 2 and bool(_CLOSER * np.median(now) < np.median(otherwise))
