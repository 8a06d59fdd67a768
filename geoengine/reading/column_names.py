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

_DATE_WORD = r"date|datum|fecha|dato|data|day"
_TIME_WORD = (
    r"time|times|timestamp|t|ts|tsecs?|secs?|seconds|zeit|uhrzeit|zeitstempel|heure|hora|tijd|tid|ora"
)
_TIME_NAME = re.compile(
    rf"(utc|gmt|gps|local|fix|unix)?({_DATE_WORD}|{_TIME_WORD}|datetime|unix|epoch|posix)(utc|gmt)?"
)
# Words that leave a time that of the fix itself, unlike "received", "start" or "release".
_PLAIN_WORD = re.compile(
    r"utc|gmt|z|gps|gnss|fix|acquisition|local|lmt|stamp|and|of|dt|iso|elapsed|excel|serial|column|coord|"
    r"acquired|collect(ed|ing|ion)|record(ed|ing)?|observ(ed|ation)|measure(d|ment)|position(ing)?|location|at|"
    r"s|ms|millis|milliseconds|min|minutes|h|hours|d|days|dd|mm|yy|yyyy|hh|ss|hhmmss|yyyymmdd|\d+"
)
# Words for what happened to a fix after it was taken.
_RECEPTION = re.compile(
    r"transmi|recei[vp]|recep|upl(oad|ink)|download|deliver|server|\b(sent|send\w*|[rt]x|scts|msg|message|sms|gsm|"
    r"report\w*|(im|ex)port\w*|insert\w*|creat\w*|updat\w*|modif\w*|process\w*|sync\w*|empfang\w*)\b"
)
_PARTS = {
    "year": r"year|yr|yyyy|yy|jahr|annee|ano",
    "month": r"month|mon|mo|monat|mois|mes",
    "day": r"day|dd|dy|tag|jour|dia",
    "day of year": r"doy|yday|dayofyear|julianday|jday|julian|juliandate",
    "hour": r"hours?|hr|hh|h|stunde",
    "minute": r"minutes?|min|mins|mi|mn",
    "second": r"seconds?|secs?|ss|s|sekunde",
    "millisecond": r"ms|msecs?|millis|milliseconds?",
}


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


def part_of(name: str) -> str | None:
    """Return the part of a time that a column is named for.

    >>> part_of("GMT Hour"), part_of("Min speed")
    ('hour', None)
    """
    bare = re.sub(r"^(utc|gmt|gps)|(utc|gmt)$", "", squeezed(name))
    return next((part for part, pattern in _PARTS.items() if re.fullmatch(pattern, bare)), None)


def is_time_name(name: str) -> bool:
    """Say whether a name speaks of a date or a time."""
    return any(map(_TIME_NAME.fullmatch, words(name))) and squeezed(name) != "data"


def is_plain_time(*names: str) -> bool:
    """Say whether the names speak of a time and nothing else."""
    return all(
        _TIME_NAME.fullmatch(word) or _PLAIN_WORD.fullmatch(word) or part_of(word) or part_of(name)
        for name in names
        for word in words(name)
    )


def is_reception(*names: str) -> bool:
    """Say whether the names speak of when a fix was sent, received or stored."""
    return any(_RECEPTION.search(" ".join(words(name))) for name in names)


def says_date(name: str) -> bool:
    """Say whether a name speaks of a date."""
    return any(re.search(rf"^({_DATE_WORD})$|date", word) for word in words(name))


def time_qualifiers(name: str) -> set[str]:
    """Return what a name says besides that it is a date or a time."""
    return {word for word in words(name) if not (_TIME_NAME.fullmatch(word) or part_of(word))}
