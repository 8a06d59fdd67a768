"""Times that are plain numbers: Unix time, spreadsheet days, packed digits, or counts from a start."""

from typing import NamedTuple

import numpy as np

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.reading.column_names import words
from geoengine.reading.sheet import Sheet
from geoengine.reading.stamps import DAY
from geoengine.reading.time_columns import says_date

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
