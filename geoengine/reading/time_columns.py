"""Which columns hold the time of the fix, judged by their names and by a sample of their cells."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from itertools import pairwise, takewhile

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags
from geoengine.reading.arrow import texts_at
from geoengine.reading.column_names import squeezed, words
from geoengine.reading.dates import day_number
from geoengine.reading.sheet import Sheet
from geoengine.reading.stamps import respelled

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
_LONGEST_SEARCH = 1000  # seconds that a receiver may take to get a fix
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
_SAMPLE = 60


class Holds(Enum):
    """What the cells of a column look like."""

    STAMP = auto()  # a date and a time of day
    DATE = auto()
    CLOCK = auto()
    NUMBER = auto()
    OTHER = auto()


class TimeColumns:
    """A sample of the rows that have a position, and what it shows of the columns."""

    def __init__(self, sheet: Sheet, has_position: Flags) -> None:
        rows = np.flatnonzero(has_position)
        # Not evenly spaced, or the sample could fall in step with the clock.
        spaced = (np.arange(_SAMPLE) * 0.618034 % 1 * len(rows)).astype(int)
        sample = rows[np.unique(spaced)].tolist()
        self.sheet = sheet
        self.cells = {
            name: [cell for cell in texts_at(sheet.table[name], sample) if cell] for name in sheet.names
        }
        self.holds = {name: self._holds(name) for name in sheet.names}
        self._sampled = len(sample)

    def best(self) -> tuple[str, ...]:
        """Return the columns likeliest to give the time of the fix; none if there is no candidate."""
        candidates = list(self._candidates())
        best = max(candidates, key=self._merit, default=())
        if is_reception(*best):
            return max(filter(self._may_time_fixes, candidates), key=self._merit, default=best)
        return best

    def rivals(self, best: tuple[str, ...]) -> list[tuple[str, ...]]:
        """Return the other full times whose names are no worse, the likeliest first."""
        rivals = [
            columns
            for columns in self._candidates()
            if columns[-1] not in best
            and self._may_time_fixes(columns)
            and is_plain(*columns) >= is_plain(*best)
            and not {"local", "lmt"} & set(words(" ".join(columns)))
        ]
        return sorted(rivals, key=self._merit, reverse=True)[:3]

    def _may_time_fixes(self, columns: tuple[str, ...]) -> bool:
        values = list(zip(*(self.cells[name] for name in columns), strict=False))
        return (
            all(self._detail(columns)[:2])
            and len(values) > self._sampled / 2
            and len(set(values)) > max(self._sampled / 10, 1)
            and not (is_reception(*columns) or self._is_duration(columns[-1]))
        )

    def _is_duration(self, name: str) -> bool:
        """Say whether a column holds a few minutes at most, in no order, as the time taken to get a fix does."""
        if part_of(name) or self.holds[name] not in (Holds.NUMBER, Holds.CLOCK):
            return False
        found = [re.fullmatch(r"(?:0?0:(\d\d):)?(\d+(?:\.\d*)?)", cell) for cell in self.cells[name]]
        seconds = np.array([60 * int(cell[1] or 0) + float(cell[2]) for cell in found if cell])
        if len(seconds) < 0.9 * len(found) or not 1 < seconds.max(initial=0) < _LONGEST_SEARCH:
            return False
        steps = np.diff(seconds)
        return bool(min((steps < 0).sum(), (steps > 0).sum()) >= np.count_nonzero(steps) / 4)

    def part(self, part: str) -> str | None:
        """Return the column named for one part of a time, such as the hour."""
        return next((name for name in self.holds if part_of(name) == part and self.cells[name]), None)

    def _holds(self, name: str) -> Holds:
        kind = self.sheet.table[name].type
        if pa.types.is_duration(kind):
            return Holds.CLOCK
        kinds = list(map(cache(_cell_holds), self.cells[name]))
        # Midnight is often written as the date alone, and a date alone as its midnight.
        if Holds.STAMP in kinds and kinds.count(Holds.STAMP) + kinds.count(Holds.DATE) > len(kinds) / 2:
            return Holds.STAMP
        if pa.types.is_timestamp(kind) and Holds.CLOCK not in kinds:
            return Holds.DATE if kinds else Holds.OTHER
        return max(Holds, key=kinds.count) if kinds else Holds.OTHER

    def _holding(self, kind: Holds) -> list[str]:
        return [name for name, holds in self.holds.items() if holds is kind]

    def _parts(self, *wanted: str) -> tuple[str, ...]:
        """Return the columns for these parts of a time, up to the first that has none."""
        return tuple(map(str, takewhile(bool, map(self.part, wanted))))

    def _candidates(self) -> Iterator[tuple[str, ...]]:
        numbers = [name for name in self._holding(Holds.NUMBER) if is_time_name(name) and is_plain(name)]
        dates: list[tuple[str, ...]] = [(name,) for name in self._holding(Holds.DATE)]
        dates += [(name,) for name in numbers if says_date(name) and not part_of(name)]
        for wanted in (("year", "month", "day"), ("year", "day of year")):
            dates += [parts] if len(parts := self._parts(*wanted)) == len(wanted) else []
        clock_parts = self._parts("hour", "minute", "second")
        clocks = self._holding(Holds.CLOCK) + [name for name in numbers if not says_date(name)]
        clocks = [name for name in clocks if name not in clock_parts[1:]]

        yield from ((name,) for name in self._holding(Holds.STAMP))
        for day in dates:
            yield from ((*day, clock) for clock in self._partners(day[-1], clocks))
            yield from [(*day, *clock_parts), day] if clock_parts else [day]
        yield from ((name,) for name in clocks)
        if len(clock_parts) > 1:
            yield clock_parts
        if not self.sheet.has_header:
            yield from self._unnamed_parts()

    def _partners(self, date: str, clocks: list[str]) -> list[str]:
        """Return the times that may belong to a date, nearest first. UTC_Date goes with UTC_Time alone."""
        unlike = {clock: len(_others(date) ^ _others(clock)) if _others(date) else 0 for clock in clocks}
        after = self.sheet.names.index(date) + 1
        partners = [clock for clock in clocks if unlike[clock] == min(unlike.values())]
        following = {name: before for before, name in pairwise(self.sheet.names) if name in partners}
        if date in following.values():  # then a time that follows another date belongs to that one
            others = set(self._holding(Holds.DATE)) - {date}
            partners = [clock for clock in partners if following.get(clock) not in others]
        return sorted(partners, key=lambda clock: abs(self.sheet.names.index(clock) - after))

    def _unnamed_parts(self) -> Iterator[tuple[str, ...]]:
        """Yield six neighbouring columns in the ranges of a date, an hour, a minute and a second."""
        for at in range(len(self.sheet.names) - 5):
            names = tuple(self.sheet.names[at : at + 6])
            rows = list(zip(*(self.cells[name] for name in names), strict=False))
            if rows and all(
                re.fullmatch(r"([01]?\d|2[0-3]) [0-5]?\d [0-5]?\d(\.\d*)?", " ".join(row[3:]))
                and _is_date("-".join(cell.zfill(2) for cell in row[:3]))
                for row in rows
            ):
                yield names

    def _merit(self, columns: tuple[str, ...]) -> tuple[object, ...]:
        """Rank a candidate. Earlier entries outweigh later ones."""
        said = {word for name in columns for word in words(name)}
        has_date, has_clock, has_seconds = self._detail(columns)
        values = set(zip(*(self.cells[name] for name in columns), strict=False))
        states_zone = any(
            re.search(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d)", cell) for cell in self.cells[columns[-1]]
        )
        return (
            min(len(self.cells[name]) for name in columns) > self._sampled / 2,
            len(values) > self._sampled / 2,
            has_clock,
            not self._is_duration(columns[-1]),
            is_plain(*columns),
            has_date,
            has_seconds,
            states_zone or bool(said & {"utc", "gmt"}),
            not said & {"local", "lmt"},
            bool(said & {"gps", "fix"}),
            self.holds[columns[-1]] is not Holds.NUMBER,
            -len(columns),
        )

    def _detail(self, columns: tuple[str, ...]) -> tuple[bool, bool, bool]:
        """Say whether a candidate gives a date, a time of day, and seconds."""
        name = columns[-1]
        holds, cells = self.holds[name], self.cells[name]
        if holds is not Holds.NUMBER:
            has_seconds = any(re.search(r":\d\d:(?!00(\.0*)?(?![.\d]))\d", respelled(cell)) for cell in cells)
            return len(columns) > 1 or holds is not Holds.CLOCK, holds is not Holds.DATE, has_seconds
        if len(columns) > 1:
            has_clock = part_of(name) not in ("day", "day of year")
            return (
                part_of(columns[0]) != "hour",
                has_clock,
                has_clock and part_of(name) not in ("hour", "minute"),
            )
        if says_date(name):
            return True, not all(re.fullmatch(r"\d{1,8}(\.0*)?", cell) for cell in cells), False
        return any(re.match(r"\d{9}|.*e\+", cell) for cell in cells), True, False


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


def is_plain(*names: str) -> bool:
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


def _others(name: str) -> set[str]:
    return {word for word in words(name) if not (_TIME_NAME.fullmatch(word) or part_of(word))}


def _is_date(text: str) -> bool:
    return any(np.isfinite(day_number(text, order)) for order in ("dmy", "mdy", "ymd"))


def _cell_holds(cell: str) -> Holds:
    if re.fullmatch(r"[-+]?(\d+[.,]?\d*|\d{1,3}([ ,.]\d{3})+([.,]\d+)?)([eE][-+]?\d+)?", cell):
        return Holds.NUMBER
    cell = respelled(cell)
    clock = re.search(
        r"\d{1,2}:\d{1,2}(:\d{1,2}(\.\d*)?)?\s*([aApP]\.?\s?[mM]\b)?\s*(Z|UTC|GMT)?([-+][\d:]+)?", cell
    )
    if clock is None:
        return Holds.DATE if re.search(r"\d\D+\d", cell) and _is_date(cell) else Holds.OTHER
    rest = f"{cell[: clock.start()]} {cell[clock.end() :]}"
    # A spreadsheet keeps a time of day as a time on its day zero.
    if not re.search(r"\d", rest) or re.search(r"1899|190[04]", rest):
        return Holds.CLOCK
    if not _is_date(rest):
        return Holds.OTHER
    return Holds.DATE if re.fullmatch(r"[0:.]+\s*(Z|UTC|GMT)?|12:00(:00)? ?AM", clock[0]) else Holds.STAMP
