"""Which part of a date is the day, and which the month: settled from the whole column, or not at all."""

import re
from collections.abc import Callable
from datetime import date
from itertools import compress
from typing import NamedTuple

import numpy as np

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.reading.arrow import spread
from geoengine.reading.column_names import words
from geoengine.reading.stamps import DAY, Stamps

_ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = date(1970, 1, 1)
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
        return float((date(century + int(year), int(month), int(day)) - _EPOCH).days)
    except ValueError:
        return np.nan


def settle_dates(
    stamps: Stamps, order: str, column: str, where: Callable[[int], str]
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


def _refuse_half_converted(stamps: Stamps, column: str, where: Callable[[int], str]) -> None:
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


def _valid(days: Readings, stamps: Stamps, column: str, where: Callable[[int], str]) -> list[str]:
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
    next_year = (date.today() - _EPOCH).days + 366
    return [order for order in days if np.nanmax(days[order], initial=0) <= next_year] or list(days)


def _through_midnight(days: Readings, stamps: Stamps, *_: object) -> list[str]:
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


def _dotted(days: Readings, stamps: Stamps, *_: object) -> list[str]:
    """Where dates are written with dots, the day comes first. Days in a row the other way round cast doubt."""

    def are_daily(numbers: Floats) -> bool:
        gaps = np.diff(np.unique(numbers[np.isfinite(numbers)]))
        return len(gaps) > 1 and bool(np.median(gaps) == 1)

    if "dmy" not in days or (any(map(are_daily, days.values())) and not are_daily(days["dmy"])):
        return list(days)
    dates = compress(stamps.dates, np.isfinite(days["dmy"]))
    return ["dmy"] if all(re.search(r"\d\. ?\d+\. ?\d", text) for text in dates) else list(days)


def _refuse(days: Readings, stamps: Stamps, column: str, where: Callable[[int], str]) -> list[str]:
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


def _example(stamps: Stamps, date_number: int, where: Callable[[int], str]) -> str:
    return f"{stamps.dates[date_number]!r} in {where(int((stamps.date_of_row == date_number).argmax()))}"


_RULES: tuple[tuple[str, Callable[..., list[str]]], ...] = (
    ("the only order that makes them all dates", _valid),
    ("the only order that keeps them out of the future", _past),
    ("the only order in which the fixes run on through midnight", _through_midnight),
    ("the likeliest place for a two-digit year", _year_in_place),
    ("as dates with dots are written", _dotted),
    ("", _refuse),
)
