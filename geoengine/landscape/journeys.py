"""Covariates of where each fix lies in its own journey, and in the day."""

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Covariate
from geoengine.records import Clock
from geoengine.tracks.tracks import Tracks

HOME = "home"
_DAY, _HOUR = 86_400, 3600
_SHORTEST_STEP = 1.0  # seconds


def journey_covariates(tracks: Tracks) -> list[Covariate]:
    """Return the distance and bearing from release and to home, and the time since release and of day."""
    release = tracks.release.take(tracks.track, axis=0)
    elapsed = tracks.time - tracks.release_time[tracks.track]
    covariates = [
        Covariate("release_distance", tracks.projection.distance(release, tracks.xy), "m", "release"),
        bearing("release_bearing", tracks.xy - release, "release"),
        # Optional, since an animal that has wound about is thereby late for its distance.
        Covariate("time_since_release", elapsed, "s", "release", optional=True),
    ]
    if tracks.home is not None:
        covariates += [
            Covariate("home_distance", tracks.projection.distance(tracks.xy, tracks.home), "m", HOME),
            bearing("home_bearing", tracks.home - tracks.xy, HOME),
        ]
    if tracks.clock is not Clock.ELAPSED:
        covariates.append(Covariate("time_of_day", tracks.time % _DAY / _HOUR, "h", "time of day", period=24))
    return covariates


def bearing(name: str, offsets: Floats, source: str) -> Covariate:
    """Return the direction of some offsets in degrees clockwise from grid north; missing for none.

    >>> bearing("b", np.array([[0.0, 2], [-1, 0], [0, 0]]), "").values.tolist()
    [0.0, 270.0, nan]
    """
    degrees = np.degrees(np.arctan2(offsets[:, 0], offsets[:, 1])) % 360
    degrees[(offsets[:, 0] == 0) & (offsets[:, 1] == 0)] = np.nan
    return Covariate(name, degrees, "degrees", source, period=360, optional=True)


def stride(tracks: Tracks) -> int:
    """Return the number of fixes over which movement is measured. Steps under a second are mostly gait and jitter."""
    return max(round(_SHORTEST_STEP / tracks.interval), 1)


def velocities(tracks: Tracks) -> Floats:
    """Return metres a second east and north over the step from each fix; NaN at the end of a segment."""
    start = np.arange(len(tracks))
    end = np.minimum(start + stride(tracks), len(tracks) - 1)
    real = (end - start == stride(tracks)) & (tracks.segment[end] == tracks.segment)
    ends = tracks.xy.take(end, axis=0)
    speed = tracks.projection.distance(tracks.xy, ends) / np.where(
        real, tracks.time[end] - tracks.time, np.nan
    )
    steps = ends - tracks.xy
    return steps * (speed / np.maximum(np.hypot(*steps.T), 1e-300))[:, None]


def earlier(values: Floats, tracks: Tracks) -> Floats:
    """Return the values of one step before, from an array that is NaN where a step would leave its segment."""
    return np.roll(values, stride(tracks), axis=0)


def headings(tracks: Tracks) -> Floats:
    """Return the direction of the next step, or failing that the last, in radians anticlockwise from east."""
    velocity = velocities(tracks)
    east, north = np.where(np.isnan(velocity), earlier(velocity, tracks), velocity).T
    return np.where(((east == 0) & (north == 0)) | tracks.resting, np.nan, np.arctan2(north, east))
