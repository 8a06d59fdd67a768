"""Simulated animals whose ranges are known."""

import numpy as np
import pandas as pd
from scipy.linalg import expm

HOUR, DAY = 3600.0, 86_400.0


def wander(random, time, position_time, velocity_time=0.0, spread=1000.0):
    """Draw an OU or OUF path exactly, at any times."""
    if velocity_time:
        product = position_time * velocity_time
        drift = np.array([[0, 1], [-1 / product, -(position_time + velocity_time) / product]])
        stationary = np.diag([1, 1 / product])
    else:
        drift, stationary = np.array([[-1 / position_time]]), np.eye(1)
    steps = {}
    for lag in np.unique(np.diff(time)):
        carry = expm(drift * lag)
        steps[lag] = carry, np.linalg.cholesky(stationary - carry @ stationary @ carry.T)
    kicks = random.normal(size=(len(time), len(drift), 2))
    states = [np.sqrt(stationary) @ kicks[0]]
    for lag, kick in zip(np.diff(time), kicks[1:], strict=True):
        states.append(steps[lag][0] @ states[-1] + steps[lag][1] @ kick)
    return np.array(states)[:, 0] * spread


def normal_area(level, spread=1000.0):
    """The square metres that hold a share of a round normal range."""
    return -2 * np.log(1 - level) * np.pi * spread**2


def even(count):
    return np.full(count, 1 / count)


def table(paths, lon=31.0, lat=-24.0):
    """Put paths, {animal: (seconds, metres east and north)}, on the globe without distorting their areas."""
    from pyproj import Proj

    place = Proj(proj="laea", lon_0=lon, lat_0=lat, ellps="WGS84")
    frames = []
    for animal, (time, xy) in paths.items():
        x, y = place(*xy.T, inverse=True)
        stamps = pd.Timestamp("2021-03-01", tz="UTC") + pd.to_timedelta(time, unit="s")
        frames.append(pd.DataFrame({"animal": animal, "timestamp": stamps, "longitude": x, "latitude": y}))
    return pd.concat(frames, ignore_index=True)
