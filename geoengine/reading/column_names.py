"""What the names of columns say about their meaning."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_LONGITUDE = r"longitude?|longitudine|long|lon|lng|laengengrad|langengrad|laenge|lange|lengtegraad|lengdegrad"
_LATITUDE = r"latitude?|latitudine|lat|breitengrad|breite|breedtegraad|breddegrad"
_EASTING = r"x|eastings?|east|rechtswert|utm e"
_NORTHING = r"y|northings?|north|hochwert|utm n"
# Words that leave a position that of the fix itself, unlike "release", "error" or "raw".
_PLAIN_POSITION = re.compile(
    r"gps|gnss|location|loc|position|pos|fix|decimal|dec|dd|d|deg|degrees?|wgs|84|coords?|coordinates?|point|"
    r"utm|m|metres|meters|[nsew]|north|south|east|west"
)

_NUMBERED = r"(id|ids|identifier|name|no|nr|num|number|code)"
_INDIVIDUAL = r"animal|individual|indiv|subject|bird|pigeon|ring|band|tier|individu|individuo"
# Alone, these may be a battery, a category, a bearing or the number of fish caught.
_CREATURE = (
    rf"{_INDIVIDUAL}|ind|bat|fish|seal|whale|shark|turtle|deer|elk|moose|bear|wolf|fox|cat|dog|cow|sheep|goat|"
    r"horse|elephant"
)
_DEVICE = r"tag|collar|device|logger|transmitter|tracker|ptt|unit|platform|serial|imei"
# Best first. Each is matched against the whole name, without separators.
ANIMAL_NAMES = (
    re.compile(r"animal|individuallocalidentifier"),
    re.compile(rf"{_INDIVIDUAL}|({_CREATURE}){_NUMBERED}|{_NUMBERED}({_CREATURE})|organismid|indident"),
)
BARE_ID_NAMES = (re.compile(r"id|identifier"), re.compile(r"name"))
DEVICE_NAMES = (
    re.compile(
        rf"(gps)?(?!unit$)({_DEVICE})(local|serial)?{_NUMBERED}?|{_NUMBERED}({_DEVICE})|gpsid|tagident"
    ),
)
TRACK_NAMES = (re.compile(r"track"), re.compile(rf"(track|traj|trajectory){_NUMBERED}?"))
TRIP_NAMES = (re.compile(rf"(trip|flight|trial|release|session|journey){_NUMBERED}?"),)
ALTITUDE_NAMES = (
    re.compile(r"altitude"),
    re.compile(
        r"(gps)?(altitude|alt|height)(above)?(msl|asl|ellipsoid|sealevel|raw)?(m|metres|meters|ft|feet)?"
    ),
    re.compile(r"(ele|elev|elevation|z|hohe|hoehe)(m|ft|feet)?"),
)
_IDENTITY_NAMES = (*ANIMAL_NAMES, *BARE_ID_NAMES, *DEVICE_NAMES, *TRACK_NAMES, *TRIP_NAMES)


class PositionPair(NamedTuple):
    """Two columns whose names make them the axes of a position."""

    x: str
    y: str
    is_lonlat: bool
    is_plain: bool


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Return the words of a name, in lower case and without accents.

    >>> words("decimalLatitude"), words("UTC_Date [Höhe2]")
    (('decimal', 'latitude'), ('utc', 'date', 'hohe', '2'))
    """
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", plain))


def squeezed(name: str) -> str:
    """Return a name's words with nothing between them."""
    return "".join(words(name))


def ranked(names: Sequence[str], patterns: Sequence[re.Pattern[str]]) -> list[str]:
    """Return the names that match, in the order of the patterns."""
    return list(
        dict.fromkeys(name for pattern in patterns for name in names if pattern.fullmatch(squeezed(name)))
    )


def is_identity(name: str) -> bool:
    """Say whether a column may name an animal or a track, so that 1.10 and 1.1 must stay apart."""
    return bool(ranked([name], _IDENTITY_NAMES)) or words(name)[-1:] == ("id",)


def position_pairs(names: Sequence[str]) -> list[PositionPair]:
    """Return the pairs of columns that differ only in their axis: degrees first, plain names first.

    >>> [pair[:2] for pair in position_pairs(["Raw lat", "Raw lon", "x_", "y_", "GPS Lat", "GPS Lon"])]
    [('GPS Lon', 'GPS Lat'), ('Raw lon', 'Raw lat'), ('x_', 'y_')]
    """
    pairs = []
    for east, north, is_lonlat in ((_LONGITUDE, _LATITUDE, True), (_EASTING, _NORTHING, False)):
        norths = _qualifiers(names, north)
        for qualifier, x in _qualifiers(names, east).items():
            if qualifier in norths and norths[qualifier] != x:
                pairs.append(PositionPair(x, norths[qualifier], is_lonlat, not qualifier[0]))
    return sorted(pairs, key=lambda pair: (not pair.is_lonlat, not pair.is_plain))


def lone_axis(names: Sequence[str]) -> str:
    """Say which half of a position is missing, if the other is there."""
    axes = (
        ("longitude", _LONGITUDE),
        ("latitude", _LATITUDE),
        ("easting", _EASTING),
        ("northing", _NORTHING),
    )
    for at, (_, pattern) in enumerate(axes):
        if found := _qualifiers(names, pattern):
            return f"has no {axes[at ^ 1][0]} column to go with {next(iter(found.values()))!r}"
    return ""


def _qualifiers(names: Sequence[str], axis: str) -> dict[tuple[str, int], str]:
    """Return the names that hold an axis, by what else they say and by how many before them said the same."""
    found: dict[tuple[str, int], str] = {}
    for name in names:
        # R's sp calls the axes coords.x1 and coords.x2.
        said = " ".join(words(name)).replace("coords x 1", "x").replace("coords x 2", "y")
        rest, count = re.subn(rf"\b(gps|utm|bng|coord)?({axis})(dd|deg|coord)?\b", "", said)
        if count:
            qualifier = " ".join(word for word in rest.split() if not _PLAIN_POSITION.fullmatch(word))
            found[qualifier, sum(earlier == qualifier for earlier, _ in found)] = name
    return found
