"""Cells as seconds: dates and times of day, the order of day and month, plain numbers, and time zones.

A column of a million timestamps has few distinct dates and times of day, so each is read only once. Which part of
a date is the day is settled from the whole column, or not at all.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import compress, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.errors import InputError, OptionError
from geoengine.reading.column_names import says_date, words
from geoengine.reading.tables import (
    Sheet,
    captures,
    distinct,
    floats,
    is_text,
    matches,
    plain_numbers,
    spread,
    texts_at,
)

DAY = 86400.0
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_CLOCK = (
    r"^[T\s,_]*(?P<hour>\d{1,2}):(?P<minute>\d{1,2})(?::(?P<second>\d{1,2}(?:\.\d*)?))?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\b\.?)?\s*\(?(?P<utc>Z\b|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d{1,2}):?(?P<zone_minute>\d\d)?\b)?\)?"
    r"(?P<rest>$|[\s,\[(].*|[a-z].*|\d{1,4}[-/. ].+)"
)
# Other ways to write a time of day, and how each becomes the one with colons.
_RESPELLINGS = (
    (r"([A-Za-z]\d{4}):(\d)", r"\1 \2"),
    (r"^\s*(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 "),
    (r"^\s*(\d{8}|\d{4}-\d\d-\d\d)[T _-]?(\d\d)(\d\d)(\d\d)($|[^\d:])", r"\1 \2:\3:\4\5"),
    (r"(\d[T _])(\d{1,2})[.-](\d\d)[.-](\d\d)($|[.,]\d+$|Z$)", r"\1\2:\3:\4\5"),
    (r"(^|[T ])(\d{1,2})h ?(\d\d)(?:m|min) ?(\d\d)s?$", r"\1\2:\3:\4"),
    (r"(^|[T ])(\d{1,2})h(\d\d)$", r"\1\2:\3"),
    (r"(:\d\d:\d\d)[,:](\d+)($|[^\d/.-])", r"\1.\2\3"),
)
_ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = datetime(1970, 1, 1)
# The first letters of each month in English, and where they differ in German, French, Spanish, Italian,
# Portuguese, Dutch and the Nordic languages.
_MONTHS = (
    "jan|ene|gen",
    "feb|fev",
    "mar|mrz|mrt|maart",
    "apr|avr|abr",
    "may|mai|mag|mei|maj",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|aou|ago",
    "sep|set",
    "oct|okt|ott|out",
    "nov",
    "dec|dez|dic|des",
)
_MONTH = re.compile("|".join(f"({names})" for names in _MONTHS))
_EXCEL_1970 = 25569
_EXCEL_DAYS = (29221, 55153)  # 1980 to 2050
_UNIX_SECONDS = (3.2e8, 4.1e9)  # 1980 to 2100
_SECONDS_IN = {"s": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0, "d": DAY, "excel": DAY}
_UNIT_WORDS = {
    "ms": {"ms", "millis", "milliseconds"},
    "s": {"s", "sec", "secs", "second", "seconds", "tsec", "tsecs"},
    "min": {"min", "minutes"},
    "h": {"h", "hr", "hour", "hours"},
    "d": {"d", "day", "days"},
}
_QUARTER_HOUR = 900  # clocks change only on one


@dataclass(frozen=True)
class Timestamps:
    """The parts of a column of times. Which part of a date is the month is left open."""

    dates: list[str]  # distinct
    date_of_row: Integers  # -1 where there is none
    time_of_day: Floats  # seconds; NaN where there is none
    utc_offset: Floats | None = None  # seconds; NaN where none is stated


def respelled(text: str) -> str:
    """Return a time with colons between its hours, minutes and seconds.

    >>> respelled("20110515T141435Z"), respelled("15.5.2011 14.14.35")
    ('20110515 14:14:35Z', '15.5.2011 14:14:35')
    """
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text


def typed_seconds(column: pa.ChunkedArray) -> Floats:
    """Return a timestamp, date, time or duration column as seconds."""
    kind = column.type
    ticks = floats(column.cast(pa.int32() if kind.bit_width == 32 else pa.int64()))
    if pa.types.is_date(kind):
        return ticks * (DAY if kind == pa.date32() else 1e-3)
    ticks /= _TICKS[kind.unit]
    return ticks


def split_timestamps(column: pa.ChunkedArray) -> Timestamps:
    """Split each cell into a date, a time of day and an offset from UTC, any of which may be missing."""
    if not is_text(column):
        is_zoned = getattr(column.type, "tz", None)
        stamps = split_timestamps(
            (column.cast(pa.timestamp(column.type.unit)) if is_zoned else column).cast(pa.string())
        )
        offset = np.zeros(len(column)) if is_zoned else None
        return Timestamps(stamps.dates, stamps.date_of_row, stamps.time_of_day, offset)
    sample = texts_at(column, np.linspace(0, len(column) - 1, 50).astype(int).tolist())
    codes = None
    if pa.types.is_dictionary(column.type) or not any(
        re.search(r"\d\D+\d.*\D\d+:\d+:|[-/].*:", text) for text in sample
    ):
        texts, codes = distinct(column)
    else:
        texts = column.cast(pa.large_string()).combine_chunks()
    for pattern, replacement in _RESPELLINGS:
        if any(re.search(pattern, text) for text in sample):
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    stamps = _split(texts.cast(pa.large_string()))
    if codes is None:
        return stamps
    return Timestamps(
        stamps.dates,
        np.append(stamps.date_of_row, -1).astype(np.int32)[codes],
        spread(stamps.time_of_day, codes),
        None if stamps.utc_offset is None else spread(stamps.utc_offset, codes),
    )


def _split(texts: pa.Array) -> Timestamps:
    pieces, (head, tail) = _cut_before_hour(texts)
    parts = captures(pieces, _CLOCK)
    hour, minute, second = (plain_numbers(parts[unit]) for unit in ("hour", "minute", "second"))
    twelve = matches(parts["half"], ".") & (hour <= 12)
    hour = np.where(twelve, hour % 12 + 12 * matches(parts["half"], "p"), hour)
    time_of_day = 3600 * hour + 60 * minute + np.nan_to_num(second)
    time_of_day[(minute >= 60) | (second >= 61)] = np.nan
    offset = 3600 * plain_numbers(parts["zone_hour"]) + 60 * np.nan_to_num(
        plain_numbers(parts["zone_minute"])
    )
    offset[matches(parts["sign"], "-")] *= -1
    offset[np.isnan(offset) & matches(parts["utc"], ".")] = 0
    # A date may also follow the time of day, or stand on both sides of it.
    rests, rest_of_piece = distinct(pa.chunked_array([parts["rest"]]))
    dated = np.append(matches(rests, r"\d"), False)
    rest = np.where(dated[rest_of_piece], rest_of_piece, -1)[tail]
    key = head.astype(np.int64) * (len(rests) + 1) + rest + 1
    keys, date_of_row = distinct(pa.chunked_array([key]))
    heads, afters = np.divmod(keys.to_numpy(), len(rests) + 1)
    before = pieces.take(heads).to_pylist()
    after = ["", *rests.to_pylist()]
    dates = [f"{text} {after[at]}".strip() for text, at in zip(before, afters, strict=True)]
    # A date followed by an unreadable time of day must not pass for midnight.
    date_of_row = np.where((matches(pieces, ":") & np.isnan(time_of_day))[tail], -1, date_of_row)
    is_zoned = np.isfinite(offset)[tail].any()
    return Timestamps(dates, date_of_row, time_of_day[tail], offset[tail] if is_zoned else None)


def _cut_before_hour(texts: pa.Array) -> tuple[pa.Array, Integers]:
    """Cut each text two characters before its first colon. Return the distinct pieces, and (2, n) codes."""
    texts = texts.fill_null("")
    if len(texts) == 0:
        return pa.array([""]), np.zeros((2, 0), dtype=np.int32)
    colon = pc.find_substring(texts, ":").to_numpy()
    _, offsets, characters = texts.buffers()
    edges = np.repeat(np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset), 2)[:-1]
    cuts = np.where(colon < 0, edges[2::2], edges[:-1:2] + np.maximum(colon - 2, 0))
    if characters.size:
        bytes_ = np.frombuffer(characters, np.uint8)
        in_character = (colon >= 0) & (bytes_.take(cuts, mode="clip") >> 6 == 0b10)
        cuts[in_character] = (edges[:-1:2] + colon)[in_character]
        # Not inside a number either: an hour of three digits must fail to be read.
        digits = [bytes_.take(at, mode="clip") - np.uint8(ord("0")) < 10 for at in (cuts - 1, cuts)]
        cuts -= (colon >= 3) & digits[0] & digits[1]
    edges[1::2] = cuts
    halves = pa.Array.from_buffers(pa.large_string(), 2 * len(texts), [None, pa.py_buffer(edges), characters])
    pieces, codes = distinct(pa.chunked_array([halves]))
    return pieces.cast(pa.string()), codes.reshape(-1, 2).T


class AmbiguousDates(InputError):
    """Nothing shows whether the day or the month comes first."""


class DateOrder(NamedTuple):
    """The order of day, month and year, and how it was known. It stays "auto" where it makes no difference."""

    name: str = "auto"
    why: str = ""
    is_guess: bool = False


def day_number(text: str, order: str) -> float:
    """Return the days since 1970 of a date, or NaN. A full year or a month's name overrules the order.

    >>> day_number("2/1/70", "dmy"), day_number("Fri, Jan 2nd 1970", "dmy"), day_number("1/13/1970", "dmy")
    (1.0, 1.0, nan)
    """
    fields = re.findall(r"\d+", text)
    months = [int(found.lastindex or 0) for word in words(text) if (found := _MONTH.match(word))]
    if len(fields) == 1 and len(fields[0]) in (6, 8):
        digits = fields[0]
        year_first = len(digits) == 8 and (order == "ymd" or re.match(r"(19|20)\d\d(0[1-9]|1[0-2])", digits))
        cuts = (4, 6) if year_first else (2, 4)
        fields = [digits[: cuts[0]], digits[cuts[0] : cuts[1]], digits[cuts[1] :]]
    if len(fields) == 2 and months:
        fields.insert(1, str(months[-1]))
        order = order.replace("mdy", "dmy")
    if len(fields) != 3:
        return np.nan
    if len(fields[0]) == 4:
        order = "ymd"
    year, month, day = (fields[order.index(part)] for part in "ymd")
    if len(year) not in (2, 4) or max(len(month), len(day)) > 2:
        return np.nan
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return float((datetime(century + int(year), int(month), int(day)) - _EPOCH).days)
    except ValueError:
        return np.nan


def settle_dates(
    stamps: Timestamps, order: str, column: str, where: Callable[[int], str]
) -> tuple[Floats, DateOrder]:
    """Return the midnight that starts each row's date, in seconds since 1970, and the order that gave it."""
    hinted = "".join(part[0] for part in re.findall(r"\b(?:dd|mm|yy(?:yy)?)\b", column.lower()))[:3]
    orders = [order] if order != "auto" else [hinted] if hinted in _ORDERS else _ORDERS
    days = {name: np.array([day_number(text, name) for text in stamps.dates]) for name in orders}
    if order == "auto":
        _refuse_half_converted(stamps, column, where)
    settled = DateOrder(order)
    for why, narrowed in _RULES:
        if all(np.array_equal(one, next(iter(days.values())), equal_nan=True) for one in days.values()):
            break
        days = {name: days[name] for name in narrowed(days, stamps, column, where)}
        name, numbers = next(iter(days.items()))
        is_guess = narrowed is _year_in_place and len(np.unique(numbers[np.isfinite(numbers)])) == 1
        settled = DateOrder(name, why, is_guess)
    return spread(next(iter(days.values())) * DAY, stamps.date_of_row), settled


def _refuse_half_converted(stamps: Timestamps, column: str, where: Callable[[int], str]) -> None:
    """A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text."""
    fields = [[int(field) for field in re.findall(r"\d+", text)] for text in stamps.dates]
    converted = [at for at, parts in enumerate(fields) if len(parts) == 3 and parts[0] > 1900]
    left = [at for at, parts in enumerate(fields) if len(parts) == 3 and parts[0] <= 31]
    if (
        converted
        and left
        and all(fields[at][2] <= 12 for at in converted)
        and all(max(fields[at][:2]) > 12 for at in left)
    ):
        raise InputError(
            f"Column {column!r} mixes dates such as {_example(stamps, converted[0], where)} and "
            f"{_example(stamps, left[0], where)}. A spreadsheet has probably swapped the day and month of the "
            "first kind. Use the logger's own file, or if the dates are right, give --date-order."
        )


Readings = dict[str, Floats]


def _valid(days: Readings, stamps: Timestamps, column: str, where: Callable[[int], str]) -> list[str]:
    valid = {order: np.isfinite(numbers) for order, numbers in days.items()}
    only_dmy, only_mdy = valid["dmy"] & ~valid["mdy"], valid["mdy"] & ~valid["dmy"]
    most = max(map(np.sum, valid.values()))
    best = [order for order in days if valid[order].sum() == most]
    if only_dmy.any() and only_mdy.any() and best != ["ymd"]:
        first, second = (_example(stamps, int(only.argmax()), where) for only in (only_dmy, only_mdy))
        raise InputError(
            f"Column {column!r} mixes day-first and month-first dates: {first} and {second}. "
            "Write them all as year-month-day."
        )
    return best


def _past(days: Readings, *_: object) -> list[str]:
    next_year = (datetime.today() - _EPOCH).days + 366
    return [order for order in days if np.nanmax(days[order], initial=0) <= next_year] or list(days)


def _through_midnight(days: Readings, stamps: Timestamps, *_: object) -> list[str]:
    """Keep the orders under which fixes go on at their usual pace as the date changes."""
    steps = np.diff(stamps.time_of_day)
    changes = np.diff(spread(next(iter(days.values())), stamps.date_of_row)) != 0
    usual = np.abs(steps[~changes & (steps != 0) & np.isfinite(steps)])
    if len(usual) == 0:
        return list(days)
    seamless = {}
    for order, numbers in days.items():
        across = np.abs(np.diff(spread(numbers, stamps.date_of_row))[changes] * DAY + steps[changes])
        seamless[order] = bool(((across <= 3 * np.median(usual)) & (across < DAY)).any())
    return [order for order in days if seamless[order]] or list(days)


def _year_in_place(days: Readings, *_: object) -> list[str]:
    """A day taken for a year scatters a study over decades. Given a single date, the year comes last."""
    years = {
        order: len(np.unique(n[np.isfinite(n)].astype("M8[D]").astype("M8[Y]"))) for order, n in days.items()
    }
    fewest = [order for order in days if years[order] == min(years.values())]
    return [order for order in fewest if order != "ymd"] or fewest


def _dotted(days: Readings, stamps: Timestamps, *_: object) -> list[str]:
    """Where dates are written with dots, the day comes first. Days in a row the other way round cast doubt."""

    def are_daily(numbers: Floats) -> bool:
        gaps = np.diff(np.unique(numbers[np.isfinite(numbers)]))
        return len(gaps) > 1 and bool(np.median(gaps) == 1)

    if "dmy" not in days or (any(map(are_daily, days.values())) and not are_daily(days["dmy"])):
        return list(days)
    dates = compress(stamps.dates, np.isfinite(days["dmy"]))
    return ["dmy"] if all(re.search(r"\d\. ?\d+\. ?\d", text) for text in dates) else list(days)


def _refuse(days: Readings, stamps: Timestamps, column: str, where: Callable[[int], str]) -> list[str]:
    first, second = list(days.values())[:2]
    at = int((np.isfinite(first + second) & (first != second)).argmax())
    meanings = " or ".join(
        f"--date-order {order} if it is {np.datetime64(int(numbers[at]), 'D').item():%d %B %Y}"
        for order, numbers in days.items()
        if np.isfinite(numbers[at])
    )
    raise AmbiguousDates(
        f"The order of day and month in column {column!r} is ambiguous: no date tells it, such as "
        f"{_example(stamps, at, where)}. Give {meanings}."
    )


def _example(stamps: Timestamps, date_number: int, where: Callable[[int], str]) -> str:
    return f"{stamps.dates[date_number]!r} in {where(int((stamps.date_of_row == date_number).argmax()))}"


_RULES: tuple[tuple[str, Callable[..., list[str]]], ...] = (
    ("the only order that makes them all dates", _valid),
    ("the only order that keeps them out of the future", _past),
    ("the only order in which the fixes run on through midnight", _through_midnight),
    ("the likeliest place for a two-digit year", _year_in_place),
    ("as dates with dots are written", _dotted),
    ("", _refuse),
)


class NumericTime(NamedTuple):
    """A column of numbers as seconds, and how it was read."""

    seconds: Floats
    how: str
    is_dated: bool = True
    is_utc: bool = False
    is_assumed: bool = False  # to count seconds, for want of any sign


def number_as_time(values: Floats, name: str, unit: str, sheet: Sheet) -> NumericTime:
    """Read numbers by their size and the column's name, unless the unit is given."""
    if unit == "hhmm":
        raise InputError(
            f"Column {name!r} of {sheet} has no date to go with --time-unit hhmm. Name both with --time."
        )
    typical = _typical(values)
    stated = unit if unit != "auto" else _named_unit(name)
    for scale, label in ((1, "seconds"), (1e3, "milliseconds"), (1e6, "microseconds"), (1e9, "nanoseconds")):
        fits_unit = unit == "auto" or _SECONDS_IN[unit] * scale == 1
        if fits_unit and _UNIX_SECONDS[0] < typical / scale < _UNIX_SECONDS[1]:
            seconds = np.where(values > 0, values / scale, np.nan)
            if np.isfinite(seconds).sum() > 10 and (seconds[seconds > 0] % 1e4 == 0).all():
                break  # 1.30547E+09, as a spreadsheet shows it
            return NumericTime(seconds, f"Unix {label}", is_utc=True)
    for shift in (1e6, 1e4, 1):
        if unit == "auto" and 1.9e7 < typical / shift < 2.1e7 and (shift > 1 or says_date(name)):
            seconds = _packed_date(values // shift) + _packed_clock(values % shift * (1e6 / shift))
            return NumericTime(seconds, "digits from year to second")
    may_be_excel = stated in (None, "d") and _EXCEL_DAYS[0] < typical < _EXCEL_DAYS[1]
    if unit == "excel" or (may_be_excel and _are_days(values, name, sheet)):
        days = np.where(values > 0, values, np.nan) - _EXCEL_1970
        return NumericTime(_snapped(days * DAY), "spreadsheet day numbers")
    if unit == "auto" and (typical > _UNIX_SECONDS[0] or (stated is None and says_date(name))):
        raise InputError(
            f"Column {name!r} of {sheet} holds numbers such as {typical:.10g}, which are no known kind of "
            "time, or were rounded by a spreadsheet. Say what they count with --time-unit, or choose with --time."
        )
    how = f"a count, in {stated or 's'}, from any start"
    return NumericTime(values * _SECONDS_IN[stated or "s"], how, is_dated=False, is_assumed=stated is None)


def number_as_date(values: Floats) -> Floats | None:
    """Return the midnights of spreadsheet day numbers, or None for other numbers."""
    if _EXCEL_DAYS[0] < _typical(values) < _EXCEL_DAYS[1]:
        return (np.floor(values) - _EXCEL_1970) * DAY
    return None


def number_as_time_of_day(values: Floats, name: str, unit: str, sheet: Sheet) -> tuple[Floats, str]:
    """Return the seconds since midnight of a number that goes with a date, and how it was read."""
    highest = np.nanmax(values, initial=0)
    stated = unit if unit != "auto" else _named_unit(name)
    are_digits = np.isfinite(_packed_clock(values)[np.isfinite(values)]).all()
    if unit == "hhmm":
        return _packed_clock(values * 100), "the time of day as hhmm"
    if stated == "h" and unit == "auto" and highest > 24:
        stated = None
    if stated in ("d", "excel") or (stated is None and highest <= 1):
        return _snapped(values * DAY), "the fraction of the day"
    if stated is not None:
        return values * _SECONDS_IN[stated], f"{stated} since midnight"
    if are_digits and (highest > DAY or (highest > 2400 and np.nanmax(values) - np.nanmin(values) > 100)):
        return _packed_clock(values), "the time of day as hhmmss"
    if not are_digits and highest <= 2 * DAY:
        return values, "seconds since midnight"
    raise InputError(
        f"Column {name!r} of {sheet} holds numbers such as {_typical(values):.10g}, which may be hours, seconds "
        "or hhmm. Say what they count with --time-unit, or write them as in 14:05:09."
    )


def _named_unit(name: str) -> str | None:
    return next((unit for unit, said in _UNIT_WORDS.items() if said & set(words(name))), None)


def _typical(values: Floats) -> float:
    known = values[np.isfinite(values) & (values != 0)]
    return float(np.median(known[:: len(known) // 1000 + 1])) if len(known) else 0.0


def _are_days(values: Floats, name: str, sheet: Sheet) -> bool:
    """Tell spreadsheet days from the seconds of a day, whose range they share."""
    known = values[np.isfinite(values)]
    if says_date(name) or "excel" in words(name) or (np.abs(known - known.round(3)) > 1e-7).mean() > 0.5:
        return True
    if (known % 1 > 0).any() and (known * 8 % 1 == 0).all():
        raise InputError(
            f"The numbers in column {name!r} of {sheet}, such as {known[0]:g}, may be seconds or a "
            "spreadsheet's days. Give --time-unit s or --time-unit excel."
        )
    return False


def _snapped(seconds: Floats) -> Floats:
    """Undo the rounding of days to five or more decimals, where the fixes were on whole seconds."""
    whole, known = seconds.round(), np.isfinite(seconds)
    is_near = np.abs(seconds - whole)[known].max(initial=0) < 0.44
    stay_apart = ((np.diff(whole) == 0) == (np.diff(seconds) == 0)).all()
    return whole if is_near and stay_apart else seconds.round(3)


def _packed_clock(digits: Floats) -> Floats:
    hour, minute, second = digits // 10000, digits // 100 % 100, digits % 100
    return np.where((hour < 24) & (minute < 60) & (second < 60), 3600 * hour + 60 * minute + second, np.nan)


def _packed_date(digits: Floats) -> Floats:
    year, month, day = digits // 10000, digits // 100 % 100, digits % 100
    is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (year > 1900) & (year < 2100)
    first = np.where(is_date, (year - 1970) * 12 + month - 1, 0).astype("M8[M]").astype("M8[D]")
    return np.where(is_date, (first.astype(float) + day - 1) * DAY, np.nan)


def parse_zone(text: str) -> tzinfo:
    """Return the zone of a name such as Europe/London, or of an offset such as +02:00 or UTC-5."""
    offset = re.fullmatch(r"(?i)(?:utc|gmt|z)|(?:utc|gmt)?\s*([-+])(1[0-4]|0?\d):?([0-5]\d)?", text.strip())
    if offset:
        shift = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-shift if offset[1] == "-" else shift)
    try:
        return ZoneInfo(text.strip())
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise OptionError(
            f"--timezone {text} is not a known zone. Give a name such as Europe/London or America/Denver, "
            "or an offset such as +02:00."
        ) from None


def as_text(seconds: float) -> str:
    """Return seconds since 1970 in ISO 8601, to the millisecond.

    >>> as_text(86400.25), as_text(0)
    ('1970-01-02T00:00:00.250', '1970-01-01T00:00:00')
    """
    return str(np.datetime64(round(seconds * 1000), "ms")).removesuffix(".000")


def to_utc(wall: Floats, zone: tzinfo, where: Callable[[int], str]) -> Floats:
    """Convert one track's times, which are in the order recorded and hold no NaN."""
    quarters, quarter_of_fix = np.unique(wall // _QUARTER_HOUR, return_inverse=True)
    moments = [_EPOCH + timedelta(seconds=quarter * _QUARTER_HOUR) for quarter in quarters]
    early, late = (
        wall - np.array([_offset(zone, moment, fold) for moment in moments])[quarter_of_fix]
        for fold in (0, 1)
    )
    if (skipped := late < early).any():
        fix = int(skipped.argmax())
        raise InputError(
            f"The time {as_text(wall[fix])} in {where(fix)} does not exist in {zone}: the clocks went forward. "
            "The logger probably kept one offset all year. Give that as --timezone, such as +01:00."
        )
    runs = run_offsets(late > early)
    for start, end in pairwise(runs):
        if late[start] > early[start]:
            change = start + _second_pass(early, late, start, end)
            early[change:end] = late[change:end]
    return early


def has_clock_change(wall: Floats) -> bool:
    """Say whether one track's times fall back by nearly an hour in the night, in a month when clocks do."""
    steps = np.diff(wall)
    if np.count_nonzero(steps < 0) > 1 + len(steps) / 100:
        return False  # the rows are in no order
    after = wall[1:][(steps < 0) & (steps > -3600) & (steps + 3600 <= 3 * np.median(steps))]
    month = after.astype("M8[s]").astype("M8[M]").astype(int) % 12 + 1
    return bool((np.isin(month, (3, 4, 10, 11)) & (after % 86400 < 4 * 3600)).any())


def _offset(zone: tzinfo, moment: datetime, fold: int) -> float:
    return (zone.utcoffset(moment.replace(fold=fold)) or timedelta()).total_seconds()


def _second_pass(early: Floats, late: Floats, start: int, end: int) -> int:
    """Return how many fixes of a repeated hour come before the clocks go back."""
    steps = np.diff(early[start:end])
    if len(steps) and steps.min() < 0:
        return int(steps.argmin()) + 1
    # The clock is not seen to go back, so take the place that leaves the most even intervals.
    before, after = early[max(start - 1, 0) : start], early[end : end + 1]
    cuts = range(end, start - 1, -1) if end - start <= 10 else (end, start)

    def longest_interval(cut: int) -> float:
        return float(np.diff(np.concatenate([before, early[start:cut], late[cut:end], after])).max(initial=0))

    return min(cuts, key=longest_interval) - start
