"""Groups of fixes: by columns, calendar periods, the user's own seasons, and daylight."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa

from geoengine.arrays import Integers, run_offsets
from geoengine.errors import OptionError
from geoengine.reading import distinct, named_after
from geoengine.records import Clock
from geoengine.tracks.sun import DAY, DAYLIGHT, Sun, why_no_sun
from geoengine.tracks.tracks import Tracks

BY_DAYLIGHT = "daylight"
MOST_GROUPS = 5000
_SEASONS = ("DJF", "MAM", "JJA", "SON")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LEAP_YEAR = 2000


def label_groups(
    tracks: Tracks, by: Sequence[str], period: str, seasons: Sequence[str] = ()
) -> tuple[list[str], Integers]:
    """Return labels such as site=R1,month=2011-05, and each fix's index among them. No labels if none is asked for."""
    keys = [(name, *_column_values(tracks, name, tracks.row)) for name in without_daylight(tracks, by)]
    by_sun = len(keys) < len(by)
    if period != "none":
        keys.append((period, *_periods(tracks, period)))
    if seasons and period == "season":
        raise OptionError("Give either --season, for seasons of your own, or --period season.")
    if seasons:
        keys.append(("season", *_seasons(tracks, seasons)))
    if by_sun:
        if reason := why_no_sun(tracks):
            raise OptionError(f"--by {BY_DAYLIGHT} needs the position of the sun, but {reason}.")
        keys.append((BY_DAYLIGHT, DAYLIGHT, Sun.at(tracks).daylight))
    if not keys:
        return [], np.empty(0, dtype=int)
    runs = run_offsets(*(codes for _, _, codes in keys))
    found, group = np.unique(
        np.column_stack([codes[runs[:-1]] for _, _, codes in keys]), axis=0, return_inverse=True
    )
    check_count(len(found))
    labels = [
        ",".join(f"{name}={values[code]}" for (name, values, _), code in zip(keys, row, strict=True))
        for row in found
    ]
    # Different values can be written alike, as an empty cell and the word "missing" are.
    names, same = np.unique(labels, return_inverse=True)
    return names.tolist(), np.repeat(same[group.ravel()], np.diff(runs))


def without_daylight(tracks: Tracks, by: Sequence[str]) -> list[str]:
    """Return what groups are made by, but for the sun. A column of the input that has its name is not the sun."""
    has_column = BY_DAYLIGHT in map(str.lower, tracks.columns.column_names)
    return [name for name in by if has_column or name.lower() != BY_DAYLIGHT]


def check_count(groups: int) -> None:
    if groups > MOST_GROUPS:
        raise OptionError(f"--by and --period make {groups:,} groups, and the limit is {MOST_GROUPS:,}.")


def _column_values(tracks: Tracks, name: str, row: Integers) -> tuple[Sequence[str], Integers]:
    if name.lower() == "track":
        return tracks.identities.track_names, tracks.track
    if name.lower() == "animal":
        return tracks.identities.animal_names, tracks.animal
    if name in ("file", "folder") and name not in map(str.lower, tracks.columns.column_names):
        labels = {path: named_after(path, name) for path in set(tracks.identities.file_of_track)}
        names, of_track = np.unique(
            [labels[path] for path in tracks.identities.file_of_track], return_inverse=True
        )
        return names.tolist(), of_track[tracks.track]
    values, codes = distinct(tracks.column(name))
    return [*values.cast(pa.string()).to_pylist(), "missing"], codes[row]


def _periods(tracks: Tracks, period: str) -> tuple[Sequence[str], Integers]:
    if tracks.clock is Clock.ELAPSED:
        raise OptionError("--period needs dates, and the times of these tracks are plain seconds.")
    days, codes = np.unique(tracks.time // 86_400, return_inverse=True)
    dates = days.astype(int).astype("datetime64[D]").tolist()
    if period == "season":  # December belongs to the next year's
        of_day = [f"{date.year + (date.month == 12)}-{_SEASONS[date.month % 12 // 3]}" for date in dates]
    else:
        layout = {"year": "%Y", "month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}[period]
        of_day = [date.strftime(layout) for date in dates]
    periods, period_of_day = np.unique(of_day, return_inverse=True)
    return periods.tolist(), period_of_day[codes]


def _seasons(tracks: Tracks, seasons: Sequence[str]) -> tuple[list[str], Integers]:
    """Return the names of the user's seasons, such as wet=Nov-Apr, then "other", and the index of each fix."""
    if tracks.clock is Clock.ELAPSED:
        raise OptionError("--season needs dates, and the times of these tracks are plain seconds.")
    names: list[str] = []
    of_day = np.full(366, -1)
    for text in seasons:
        name, first, last = _parse_season(text)
        names += [name] * (name not in names)
        days = np.arange(first, last + 1 + 366 * (last < first)) % 366
        if (taken := of_day[days].max()) >= 0:
            raise OptionError(f"--season {text} overlaps {names[taken]}. A day can be in only one season.")
        of_day[days] = names.index(name)
    runs = run_offsets(day := tracks.time // DAY)
    dates = day[runs[:-1]].astype(int).astype("datetime64[D]").tolist()
    own = of_day[[_day_of_year(each.month, each.day) for each in dates]]
    return [*names, "other"], np.repeat(np.where(own < 0, len(names), own), np.diff(runs))


def _parse_season(text: str) -> tuple[str, int, int]:
    """Return the name, and the first and last day of a leap year, from 0.

    >>> _parse_season("wet=Nov-Feb"), _parse_season("rut = 15 September to Oct 3"), _parse_season("dry=5-10")
    (('wet', 305, 59), ('rut', 258, 276), ('dry', 121, 304))
    """
    name, _, span = (part.strip() for part in text.partition("="))
    ends = re.split(r"\s*(?:[-:\N{EN DASH}]|\bto\b)\s*", span.lower())
    try:
        if name and len(ends) <= 2:
            return name, _day(ends[0], is_last=False), _day(ends[-1], is_last=True)
    except ValueError, IndexError:
        pass
    raise OptionError(f"--season is written as wet=Nov-Apr or rut=15Sep-20Oct, not {text!r}.")


def _day(text: str, is_last: bool) -> int:
    words, numbers = re.findall(r"[a-z]{3,}", text), [int(each) for each in re.findall(r"\d+", text)]
    month = _MONTHS.index(words.pop()[:3]) + 1 if words else numbers.pop()
    if len(numbers) > bool(re.search("[a-z]", text)) or words or not 1 <= month <= 12:
        raise ValueError(text)
    if numbers:
        return _day_of_year(month, numbers[0])
    return (_day_of_year(month % 12 + 1, 1) - 1) % 366 if is_last else _day_of_year(month, 1)


def _day_of_year(month: int, day: int) -> int:
    return (date(_LEAP_YEAR, month, day) - date(_LEAP_YEAR, 1, 1)).days
