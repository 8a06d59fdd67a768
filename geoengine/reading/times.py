"""The time of each fix: which columns hold it, their values, and what follows from the order of a track's rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, partial
from itertools import compress, pairwise, takewhile

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.reading.column_names import (
    is_plain_time,
    is_reception,
    is_time_name,
    part_of,
    says_date,
    squeezed,
    time_qualifiers,
    words,
)
from geoengine.reading.tables import NoTimes, Sheet, column_numbers, distinct, rows_matching, texts_at
from geoengine.reading.timestamps import (
    DAY,
    DateOrder,
    Timestamps,
    day_number,
    has_clock_change,
    number_as_date,
    number_as_time,
    number_as_time_of_day,
    parse_zone,
    respelled,
    settle_dates,
    split_timestamps,
    to_utc,
    typed_seconds,
)
from geoengine.records import Clock

_LONGEST_SEARCH = 1000  # seconds that a receiver may take to get a fix
_SAMPLE = 60
_MOVEBANK_COLUMNS = {"timestamp", "locationlong", "locationlat"}
_LATEST = 4.2e9  # seconds either side of 1970; a date beyond is a placeholder or a slip
_COMPARED = 20_000  # rows
_TYPED_CLOCKS = (pa.time32("s").id, pa.time64("us").id, pa.duration("s").id)
_MANY_TRACKS = 1000


class CellType(Enum):
    """What the cells of a column look like."""

    TIMESTAMP = auto()  # a date and a time of day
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
            other = max(filter(self._may_time_fixes, candidates), key=self._merit, default=best)
            return other if is_plain_time(*other) or all(self._merit(other)[:2]) else best
        return best

    def rivals(self, best: tuple[str, ...]) -> list[tuple[str, ...]]:
        """Return the other full times whose names are no worse, the likeliest first."""
        rivals = [
            columns
            for columns in self._candidates()
            if columns[-1] not in best
            and self._may_time_fixes(columns)
            and is_plain_time(*columns) >= is_plain_time(*best)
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
        if part_of(name) or self.holds[name] not in (CellType.NUMBER, CellType.CLOCK):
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

    def _holds(self, name: str) -> CellType:
        kind = self.sheet.table[name].type
        if pa.types.is_duration(kind):
            return CellType.CLOCK
        kinds = list(map(cache(_cell_holds), self.cells[name]))
        # Midnight is often written as the date alone, and a date alone as its midnight.
        if (
            CellType.TIMESTAMP in kinds
            and kinds.count(CellType.TIMESTAMP) + kinds.count(CellType.DATE) > len(kinds) / 2
        ):
            return CellType.TIMESTAMP
        if pa.types.is_timestamp(kind) and CellType.CLOCK not in kinds:
            return CellType.DATE if kinds else CellType.OTHER
        return max(CellType, key=kinds.count) if kinds else CellType.OTHER

    def _holding(self, kind: CellType) -> list[str]:
        return [name for name, holds in self.holds.items() if holds is kind]

    def _parts(self, *wanted: str) -> tuple[str, ...]:
        """Return the columns for these parts of a time, up to the first that has none."""
        return tuple(map(str, takewhile(bool, map(self.part, wanted))))

    def _candidates(self) -> Iterator[tuple[str, ...]]:
        numbers = [
            name for name in self._holding(CellType.NUMBER) if is_time_name(name) and is_plain_time(name)
        ]
        dates: list[tuple[str, ...]] = [(name,) for name in self._holding(CellType.DATE)]
        dates += [(name,) for name in numbers if says_date(name) and not part_of(name)]
        for wanted in (("year", "month", "day"), ("year", "day of year")):
            dates += [parts] if len(parts := self._parts(*wanted)) == len(wanted) else []
        clock_parts = self._parts("hour", "minute", "second")
        clocks = self._holding(CellType.CLOCK) + [name for name in numbers if not says_date(name)]
        clocks = [name for name in clocks if name not in clock_parts[1:]]

        yield from ((name,) for name in self._holding(CellType.TIMESTAMP))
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
        unlike = {
            clock: len(time_qualifiers(date) ^ time_qualifiers(clock)) if time_qualifiers(date) else 0
            for clock in clocks
        }
        after = self.sheet.names.index(date) + 1
        partners = [clock for clock in clocks if unlike[clock] == min(unlike.values())]
        following = {name: before for before, name in pairwise(self.sheet.names) if name in partners}
        if date in following.values():  # then a time that follows another date belongs to that one
            others = set(self._holding(CellType.DATE)) - {date}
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
            is_plain_time(*columns),
            has_date,
            has_seconds,
            states_zone or bool(said & {"utc", "gmt"}),
            not said & {"local", "lmt"},
            bool(said & {"gps", "fix"}),
            self.holds[columns[-1]] is not CellType.NUMBER,
            -len(columns),
        )

    def _detail(self, columns: tuple[str, ...]) -> tuple[bool, bool, bool]:
        """Say whether a candidate gives a date, a time of day, and seconds."""
        name = columns[-1]
        holds, cells = self.holds[name], self.cells[name]
        if holds is not CellType.NUMBER:
            has_seconds = any(re.search(r":\d\d:(?!00(\.0*)?(?![.\d]))\d", respelled(cell)) for cell in cells)
            return len(columns) > 1 or holds is not CellType.CLOCK, holds is not CellType.DATE, has_seconds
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


def _is_date(text: str) -> bool:
    return any(np.isfinite(day_number(text, order)) for order in ("dmy", "mdy", "ymd"))


def _cell_holds(cell: str) -> CellType:
    if re.fullmatch(r"[-+]?(\d+[.,]?\d*|\d{1,3}([ ,.]\d{3})+([.,]\d+)?)([eE][-+]?\d+)?", cell):
        return CellType.NUMBER
    cell = respelled(cell)
    clock = re.search(
        r"\d{1,2}:\d{1,2}(:\d{1,2}(\.\d*)?)?\s*([aApP]\.?\s?[mM]\b)?\s*(Z|UTC|GMT)?([-+][\d:]+)?", cell
    )
    if clock is None:
        return CellType.DATE if re.search(r"\d\D+\d", cell) and _is_date(cell) else CellType.OTHER
    rest = f"{cell[: clock.start()]} {cell[clock.end() :]}"
    # A spreadsheet keeps a time of day as a time on its day zero.
    if not re.search(r"\d", rest) or re.search(r"1899|190[04]", rest):
        return CellType.CLOCK
    if not _is_date(rest):
        return CellType.OTHER
    return (
        CellType.DATE
        if re.fullmatch(r"[0:.]+\s*(Z|UTC|GMT)?|12:00(:00)? ?AM", clock[0])
        else CellType.TIMESTAMP
    )


@dataclass(frozen=True)
class Times:
    """Seconds for each row, NaN where there is no time: since 1970 if dated, and in UTC where zoned."""

    seconds: Floats
    how: str
    is_dated: bool = True
    zoned: Flags | bool = False
    is_time_of_day: bool = False  # so that it starts again at midnight
    unit_is_assumed: bool = False
    order: DateOrder = DateOrder()  # noqa: RUF009
    columns: tuple[str, ...] = ()
    chosen_by: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def reading(self) -> dict[str, object]:
        """Which columns were taken, and why."""
        order = f"; {self.order.name}, {self.order.why}" if self.order.why else ""
        return {"columns": list(self.columns), "why": f"{self.chosen_by}: {self.how}{order}"}


def find_times(
    sheet: Sheet, options: ReadingOptions, has_position: Flags, x: Floats | None = None
) -> Times | None:
    """Return the times, or None if the rows are to be taken as one interval apart. `x` helps to choose among them."""
    survey = TimeColumns(sheet, has_position)
    columns = _columns(sheet, survey, options)
    if not columns:
        if options.interval is not None:
            return None
        raise NoTimes(
            f"{sheet} has no times{' for its vertices' if sheet.is_lines else ''}. Give the time between "
            "its fixes with --interval, such as 5s, 15min or 1d"
            + ("." if sheet.is_lines else f", or name the column with --time: {sheet.listing()}.")
        )
    times = _read(survey, columns, options)
    if x is not None and not (options.time or sheet.is_ours):
        times = _before_reception(times, survey, options, x)
        columns = times.columns
    if times.is_time_of_day and not options.time:
        _refuse_unread_dates(sheet, survey)
    if times.is_dated:
        times.seconds[np.abs(times.seconds) > _LATEST] = np.nan
    else:
        times.seconds[np.isinf(times.seconds)] = np.nan
    warnings = [*times.warnings, *_unreadable(sheet, columns, times.seconds, has_position)]
    if not options.time and is_reception(*columns):
        warnings.append(
            f"The time in {sheet} was taken from {_quoted(columns)}, which seems to say when each fix was sent or "
            "received. Speeds and states need the time of the fix: if a column holds it, give --time."
        )
    elif not (options.time or is_plain_time(*columns)):
        warnings.append(
            f"The time in {sheet} was taken from {_quoted(columns)}. If that is wrong, give --time."
        )
    if times.order.is_guess:
        warnings.append(
            f"The dates in {sheet} have two-digit years, which were taken to come last. If they come first, "
            "give --date-order ymd."
        )
    chosen_by = "--time" if options.time else "names and values" if sheet.has_header else "values"
    return replace(times, chosen_by=chosen_by, warnings=tuple(warnings))


def _read(survey: TimeColumns, columns: tuple[str, ...], options: ReadingOptions) -> Times:
    times = replace(_TimeReader(survey, options).read(columns), columns=columns)
    return _with_stated_zone(_with_milliseconds(times, survey), survey.sheet, options)


def _before_reception(times: Times, survey: TimeColumns, options: ReadingOptions, x: Floats) -> Times:
    """Of two times that the names do not tell apart, the fix's is the one that the other follows by a varying delay."""
    for columns in survey.rivals(times.columns) if times.is_dated else ():
        try:
            rival = _read(survey, columns, options)
        except InputError:
            continue
        known = np.flatnonzero(np.isfinite(times.seconds + rival.seconds + x))[:_COMPARED]
        ours, theirs = times.seconds[known], rival.seconds[known]
        # A zone gives one or two delays, and a time without its seconds or a search for satellites short ones.
        if len(np.unique(np.rint((ours - theirs) / 60))) < 5 or np.ptp(ours - theirs) < 300:
            continue
        least, most = np.quantile(ours - theirs, [0.02, 0.98])
        is_rounded = part_of(columns[-1]) == "hour" or (
            max(most, -least) < 3600 and len(np.unique(theirs)) < 0.9 * len(np.unique(ours))
        )
        # Many places share the start of a trip, but each has its own time of fix.
        if is_rounded or len(np.unique(theirs)) < len(np.unique(x[known])) / 2:
            continue
        taken, other = (rival, times) if least > -60 else (times, rival)
        why = ", which comes later, as a time of reception does" if least > -60 or most < 60 else ""
        warning = (
            f"{survey.sheet} has two times. {_quoted(taken.columns)} was taken for that of the fix, not "
            f"{_quoted(other.columns)}{why}. If that is wrong, give --time."
        )
        return replace(taken, warnings=(*taken.warnings, warning))
    return times


def _columns(sheet: Sheet, survey: TimeColumns, options: ReadingOptions) -> tuple[str, ...]:
    if [name.lower() for name in options.time] == ["none"]:
        return ()
    if options.time:
        columns = tuple(sheet.named(name, "--time") for name in options.time)
        return columns[::-1] if len(columns) == 2 and survey.holds[columns[0]] is CellType.CLOCK else columns
    if sheet.is_ours and survey.holds["time"] is not CellType.CLOCK:
        return ("time",)
    if sheet.is_lines:
        return ()
    # A column that says it is the time, and cannot be read, must be refused rather than passed over.
    claims = [name for name in sheet.names if squeezed(name) in ("time", "timestamp", "datetime")]
    return survey.best() or tuple(name for name in claims if survey.cells[name])[:1]


def _refuse_unread_dates(sheet: Sheet, survey: TimeColumns) -> None:
    """Times of day from several days, without their dates, would be shuffled together."""
    for name, cells in survey.cells.items():
        if (
            says_date(name)
            and is_plain_time(name)
            and survey.holds[name] is not CellType.CLOCK
            and len(set(cells)) > 1
        ):
            raise InputError(
                f"Column {name!r} of {sheet} holds no whole dates, but values such as {cells[0][:40]!r}. Write "
                f'them as in 2021-05-31, or make each day a track, with --track "{name}" and --time.'
            )


class _TimeReader:
    """Reads one column, or the columns of a date followed by those of a time of day."""

    def __init__(self, survey: TimeColumns, options: ReadingOptions) -> None:
        self._survey, self._sheet, self._options = survey, survey.sheet, options

    def read(self, columns: tuple[str, ...]) -> Times:
        first, holds = columns[0], self._survey.holds[columns[0]]
        if holds is CellType.CLOCK or (part_of(first) == "hour" and len(columns) > 1):
            seconds, _, how = self._time_of_day(columns)
            is_duration = pa.types.is_duration(self._sheet.table[first].type)
            return Times(seconds, f"{how}, without a date", is_dated=False, is_time_of_day=not is_duration)
        if len(columns) == 1:
            return self._whole(first)
        is_split = len(columns) > 4 or (
            holds is CellType.NUMBER and part_of(first) in ("year", "month", "day")
        )
        width = 1 if not is_split else 2 if part_of(columns[1]) == "day of year" else 3
        time_of_day, offset, how = self._time_of_day(columns[width:])
        midnight, order = self._midnights(columns[:width], time_of_day)
        return _dated(midnight, time_of_day, offset, f"date, and {how}", order)

    def _numbers(self, name: str) -> Floats:
        return column_numbers(self._sheet.table[name], self._sheet.decimal_mark)

    def _whole(self, name: str) -> Times:
        sheet, column = self._sheet, self._sheet.table[name]
        if self._survey.holds[name] is CellType.NUMBER:
            unit = "s" if sheet.is_ours and self._options.time_unit == "auto" else self._options.time_unit
            found = number_as_time(self._numbers(name), name, unit, sheet)
            return Times(
                found.seconds, found.how, found.is_dated, found.is_utc, unit_is_assumed=found.is_assumed
            )
        if pa.types.is_timestamp(column.type):
            return Times(typed_seconds(column), "date and time", zoned=column.type.tz is not None)
        stamps = split_timestamps(column)
        stamps = replace(stamps, time_of_day=self._with_half_of_day(np.nan_to_num(stamps.time_of_day)))
        midnight, order = settle_dates(stamps, self._options.date_order, name, sheet.where)
        return _dated(midnight, stamps.time_of_day, stamps.utc_offset, "date and time", order)

    def _time_of_day(self, columns: tuple[str, ...]) -> tuple[Floats, Floats | None, str]:
        """Return the seconds since midnight, any offsets from UTC, and how they were read."""
        offset, how = None, "time of day"
        if len(columns) != 1:
            seconds, how = np.zeros(len(self._sheet)), "time of day in parts"
            for name, unit in zip(columns, (3600, 60, 1, 1e-3), strict=False):
                seconds += self._numbers(name) * unit
        elif (column := self._sheet.table[columns[0]]).type.id in _TYPED_CLOCKS:
            seconds = typed_seconds(column)
        elif self._survey.holds[columns[0]] is CellType.NUMBER:
            seconds, how = number_as_time_of_day(
                self._numbers(columns[0]), columns[0], self._options.time_unit, self._sheet
            )
        else:
            stamps = split_timestamps(column)
            seconds, offset = stamps.time_of_day, stamps.utc_offset
        return self._with_half_of_day(seconds), offset, how

    def _midnights(self, columns: tuple[str, ...], time_of_day: Floats) -> tuple[Floats, DateOrder]:
        first, column = columns[0], self._sheet.table[columns[0]]
        if len(columns) == 2:
            year, day = map(self._numbers, columns)
            new_year = (
                np.nan_to_num(np.where(year < 100, year + 30, year - 1970)).astype("M8[Y]").astype("M8[D]")
            )
            return np.where(np.isnan(year), np.nan, new_year.astype(float) + day - 1) * DAY, DateOrder()
        if len(columns) == 1 and pa.types.is_temporal(column.type) and not getattr(column.type, "tz", None):
            return typed_seconds(column) // DAY * DAY, DateOrder()
        is_number = len(columns) == 1 and self._survey.holds[first] is CellType.NUMBER
        if is_number and (midnight := number_as_date(self._numbers(first))) is not None:
            return midnight, DateOrder()
        dates = split_timestamps(column) if len(columns) == 1 else self._joined_parts(columns)
        named_order = "".join((part_of(name) or "?")[0] for name in columns)
        order = named_order if named_order in ("dmy", "mdy", "ymd") else self._options.date_order
        return settle_dates(replace(dates, time_of_day=time_of_day), order, first, self._sheet.where)

    def _joined_parts(self, columns: tuple[str, ...]) -> Timestamps:
        key, values = np.zeros(len(self._sheet), dtype=np.int64), []
        for name in columns:
            texts, codes = distinct(self._sheet.table[name])
            values.append([re.sub(r"\.0$", "", str(text)).zfill(2) for text in texts.to_pylist()] + [""])
            key = key * len(values[-1]) + codes % len(values[-1])
        keys, date_of_row = distinct(pa.chunked_array([key]))
        parts = np.transpose(np.unravel_index(keys.to_numpy(), [len(texts) for texts in values]))
        dates = ["-".join(texts[at] for texts, at in zip(values, row, strict=True)) for row in parts]
        return Timestamps(dates, date_of_row, np.zeros(0))

    def _with_half_of_day(self, time_of_day: Floats) -> Floats:
        """Apply a column of AM and PM."""
        for name, cells in self._survey.cells.items():
            if cells and set(map(str.upper, cells)) <= {"AM", "PM"} and not (time_of_day >= 13 * 3600).any():
                is_afternoon = rows_matching(*distinct(self._sheet.table[name]), "pm")
                return time_of_day % (DAY / 2) + is_afternoon * DAY / 2
        return time_of_day


def _dated(midnight: Floats, time_of_day: Floats, offset: Floats | None, how: str, order: DateOrder) -> Times:
    seconds = midnight + time_of_day
    # Seconds may run on past the midnight of a track's date, but a clock cannot.
    seconds[time_of_day > (2 * DAY if "since midnight" in how else DAY)] = np.nan
    if offset is None:
        return Times(seconds, how, order=order)
    return Times(seconds - np.nan_to_num(offset), how, zoned=np.isfinite(offset), order=order)


def _with_milliseconds(times: Times, survey: TimeColumns) -> Times:
    name = survey.part("millisecond")
    if name is None or name in times.columns or survey.sheet.is_ours or (times.seconds % 1 > 0).any():
        return times
    milliseconds = np.nan_to_num(column_numbers(survey.sheet.table[name], survey.sheet.decimal_mark))
    if not (milliseconds.min() >= 0 and milliseconds.max() < 1000 and (milliseconds % 1 == 0).all()):
        return times
    return replace(times, seconds=times.seconds + milliseconds / 1000, how=f"{times.how}, with {name!r}")


def _with_stated_zone(times: Times, sheet: Sheet, options: ReadingOptions) -> Times:
    """Apply the zone that the column's name states, or that Movebank's format fixes."""
    if not times.is_dated or np.all(times.zoned):
        return times
    columns = times.columns
    title = " ".join(columns)
    shift = re.search(r"(?i)(?:utc|gmt)\s*([-+])\s*(\d{1,2}):?(\d\d)?", title)
    is_movebank = squeezed(title) == "timestamp" and set(map(squeezed, sheet.names)) >= _MOVEBANK_COLUMNS
    if not (is_movebank or re.search(r"\b(utc|gmt)|(utc|gmt)\b", " ".join(words(title)))):
        return times
    offset = int(f"{shift[1]}1") * (3600 * int(shift[2]) + 60 * int(shift[3] or 0)) if shift else 0
    reason = "as Movebank writes it" if is_movebank else "as its name says"
    zone = shift[0] if shift else "UTC"
    warnings = [f"--timezone was not applied to {_quoted(columns)} in {sheet}, which is in {zone}, {reason}."]
    return replace(
        times,
        seconds=times.seconds - np.where(times.zoned, 0, offset),
        zoned=True,
        how=f"{times.how}; {zone}, {reason}",
        warnings=tuple(warnings if options.timezone else ()),
    )


def _unreadable(sheet: Sheet, columns: tuple[str, ...], seconds: Floats, has_position: Flags) -> list[str]:
    """Report the fixes whose time is written but was not understood, and refuse if they are many."""
    lost = np.isnan(seconds) & has_position
    if not lost.any():
        return []
    if lost.sum() < has_position.sum():
        for name in columns:
            lost &= sheet.table[name].is_valid().to_numpy()
    if not lost.any():
        return []
    row = int(lost.argmax())
    written = " ".join(texts_at(sheet.table[name], [row])[0] for name in columns)
    message = (
        f"{lost.sum():,} times in {_quoted(columns)} cannot be read, "
        f"first {written[:60]!r} in {sheet.where(row)}."
    )
    if lost.sum() > max(0.1 * has_position.sum(), 2) or lost.sum() == has_position.sum():
        raise InputError(f"{message} Write them as in 2021-05-31 14:05:09, or choose the column with --time.")
    return [message]


def _quoted(columns: tuple[str, ...]) -> str:
    return " + ".join(map(repr, columns))


def put_in_sequence(
    sheet: Sheet, times: Times, tracks: list[Integers], zone_name: str | None, warnings: list[str]
) -> tuple[Clock, list[Integers]]:
    """Mend the times in place. Return their clock, and the tracks that are written newest first."""
    time = times.seconds
    zone = parse_zone(zone_name) if zone_name else None
    unzoned = ~np.isnan(time) & ~np.asarray(times.zoned)
    if times.is_time_of_day and sheet.first_row:
        raise InputError(f"The times in {sheet} have no date. A file this long needs them.")
    newest_first = []
    for track in tracks if zone else unsteady(time, tracks):
        rows = track[~np.isnan(time[track])]
        steps = np.diff(time[rows])
        backwards = np.count_nonzero(steps < 0)
        if backwards > 4 * np.count_nonzero(steps > 0):
            newest_first.append(track)
            rows, steps = rows[::-1], -steps[::-1]
        if times.is_time_of_day:
            time[rows[1:]] += DAY * np.cumsum(steps < -DAY / 2)
        elif times.is_dated and zone is not None:
            local = rows[unzoned[rows]]
            time[local] = to_utc(time[local], zone, partial(_where, sheet, local))
        elif times.is_dated and backwards and unzoned[rows[0]] and has_clock_change(time[rows]):
            raise InputError(
                f"The times in {sheet.origin_of(rows[0])} fall back by an hour in the night, as a local clock does "
                "in autumn, so two hours of fixes would be shuffled together. Give the zone with --timezone, "
                "such as Europe/London, or --timezone UTC to take them as they are."
            )
    if not times.is_dated:
        return Clock.ELAPSED, newest_first
    if zone is not None or not unzoned.any():
        return Clock.UTC, newest_first
    if np.any(times.zoned):
        warnings.append(
            f"Some times in {sheet} state their zone and some do not, first {sheet.where(int(unzoned.argmax()))}. "
            "Those were left as written. Give their zone with --timezone."
        )
    return Clock.UNZONED, newest_first


def unsteady(time: Floats, tracks: list[Integers]) -> list[Integers]:
    """Return the tracks whose times may not rise from row to row. It spares many short ones a closer look."""
    if len(tracks) < _MANY_TRACKS:
        return tracks
    starts = np.cumsum([0, *map(len, tracks[:-1])])
    rises = np.diff(time[np.concatenate(tracks)], prepend=0) > 0
    rises[starts] = True
    return list(compress(tracks, ~np.logical_and.reduceat(rises, starts)))


def _where(sheet: Sheet, rows: Integers, fix: int) -> str:
    return sheet.where(int(rows[fix]))
