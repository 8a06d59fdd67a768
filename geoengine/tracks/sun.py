"""Where the sun stands at each fix. ERFA gives its place every few days, which is enough to interpolate to 0.02°."""

from dataclasses import dataclass
from functools import cached_property

import erfa
import numpy as np

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.records import Clock
from geoengine.tracks.tracks import Tracks

DAY, HOUR = 86_400.0, 3600.0
DAYLIGHT = ("day", "twilight", "night")
HORIZONS = (-0.833, -6.0)  # degrees of the sun's centre at sunrise, and at the start of civil twilight

_EPOCH = 2_440_587.5  # 1970 as a Julian date
_KNOT, _MOST_KNOTS = 4 * DAY, 20_000
_SAME_PLACE = 500.0  # metres, over which the sun's height changes by 0.005°


def why_no_sun(tracks: Tracks) -> str:
    """Say what keeps the sun's position from being known; nothing if it is."""
    if tracks.clock is Clock.ELAPSED:
        return "the times have no date"
    reasons = {
        "the tracks have no place on Earth (give --input-crs)": tracks.projection.crs is None,
        "the times state no zone (give --timezone; most GPS tags record UTC)": tracks.clock is Clock.UNZONED,
    }
    return " and ".join(reason for reason, holds in reasons.items() if holds)


@dataclass(frozen=True)
class Almanac:
    """The sun over a span of UTC times."""

    time: Floats
    declination: Floats  # radians
    ahead: Floats  # seconds by which a sundial at Greenwich is ahead of UTC

    @classmethod
    def over(cls, first: float, last: float) -> Almanac:
        spacing = max(_KNOT, (last - first) / _MOST_KNOTS)
        time = np.arange(first // spacing, last // spacing + 2) * spacing
        earth = erfa.ufunc.epv00(_EPOCH, time / DAY)[0]["p"]  # the bare function does not warn of far years
        to_earth_fixed = erfa.c2t00b(_EPOCH, time / DAY, _EPOCH, time / DAY, 0, 0)
        longitude, declination = erfa.c2s(erfa.rxp(to_earth_fixed, -earth))
        return cls(time, declination, (-longitude * DAY / (2 * np.pi) - time) % DAY - DAY / 2)


@dataclass(frozen=True)
class Sun:
    """The sun as seen from some fixes."""

    time: Floats
    lon: Floats
    lat: Floats
    almanac: Almanac

    @classmethod
    def at(cls, tracks: Tracks) -> Sun:
        """For tracks of which `why_no_sun` says nothing."""
        runs = run_offsets(*(tracks.xy * (1 / _SAME_PLACE)).astype(np.int32).T)
        lon, lat = (
            np.repeat(each, np.diff(runs)) for each in tracks.projection.to_lonlat(tracks.xy[runs[:-1]]).T
        )
        return cls(tracks.time, lon, lat, Almanac.over(tracks.time.min(), tracks.time.max()))

    @cached_property
    def solar_time(self) -> Floats:
        """The hours that a sundial shows: 12 when the sun is highest."""
        ahead = np.interp(self.time, self.almanac.time, self.almanac.ahead)
        return (self.time + ahead + self.lon * (DAY / 360)) % DAY / HOUR

    @cached_property
    def elevation(self) -> Floats:
        """The degrees of the sun's centre above the horizon, without refraction."""
        declination, lat = (
            np.interp(self.time, self.almanac.time, self.almanac.declination),
            np.radians(self.lat),
        )
        swing = np.cos(lat) * np.cos(declination) * np.cos(self.solar_time * (np.pi / 12))
        return np.degrees(np.arcsin((np.sin(lat) * np.sin(declination) - swing).clip(-1, 1)))

    @property
    def daylight(self) -> Integers:
        """The index in `DAYLIGHT`."""
        return np.digitize(self.elevation, HORIZONS)
