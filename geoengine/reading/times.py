"""The time of each row, from whichever columns hold it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags, Floats
from geoengine.errors import InputError
from geoengine.options.reading import ReadingOptions
from geoengine.reading.arrow import distinct, from_numpy, rows_matching, texts_at, to_numpy
from geoengine.reading.column_names import squeezed, words
from geoengine.reading.dates import DateOrder, settle_dates
from geoengine.reading.numbers import column_numbers
from geoengine.reading.numeric_times import number_as_date, number_as_time, number_as_time_of_day
from geoengine.reading.sheet import NoTimes, Sheet
from geoengine.reading.stamps import DAY, Stamps, split_stamps, typed_seconds
from geoengine.reading.time_columns import Holds, TimeColumns, is_plain, is_reception, part_of, says_date

_MOVEBANK_COLUMNS = {"timestamp", "locationlong", "locationlat"}
_LATEST = 4.2e9  # seconds either side of 1970; a date beyond is a placeholder or a slip
_COMPARED = 20_000  # rows
_TYPED_CLOCKS = (pa.time32("s").id, pa.time64("us").id, pa.duration("s").id)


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


def find_times(sheet: Sheet, options: ReadingOptions, has_position: Flags) -> Times | None:
    """Return the times, or None if the rows are to be taken as one interval apart."""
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
    if not (options.time or sheet.is_ours):
        times = _before_reception(times, survey, options)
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
    elif not (options.time or is_plain(*columns)):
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


def _before_reception(times: Times, survey: TimeColumns, options: ReadingOptions) -> Times:
    """Of two times that the names do not tell apart, the fix's is the one that the other follows by a varying delay."""
    for columns in survey.rivals(times.columns) if times.is_dated else ():
        try:
            rival = _read(survey, columns, options)
        except InputError:
            continue
        known = np.flatnonzero(np.isfinite(times.seconds + rival.seconds))[:_COMPARED]
        ours, theirs = times.seconds[known], rival.seconds[known]
        # A zone gives one or two delays, and a time without its seconds or a search for satellites short ones.
        if len(np.unique(np.rint((ours - theirs) / 60))) < 5 or np.ptp(ours - theirs) < 300:
            continue
        least, most = np.quantile(ours - theirs, [0.02, 0.98])
        is_rounded = part_of(columns[-1]) == "hour" or (
            max(most, -least) < 3600 and len(np.unique(theirs)) < 0.9 * len(np.unique(ours))
        )
        if is_rounded:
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
        return columns[::-1] if len(columns) == 2 and survey.holds[columns[0]] is Holds.CLOCK else columns
    if sheet.is_ours and survey.holds["time"] is not Holds.CLOCK:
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
            and is_plain(name)
            and survey.holds[name] is not Holds.CLOCK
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
        if holds is Holds.CLOCK or (part_of(first) == "hour" and len(columns) > 1):
            seconds, _, how = self._time_of_day(columns)
            is_duration = pa.types.is_duration(self._sheet.table[first].type)
            return Times(seconds, f"{how}, without a date", is_dated=False, is_time_of_day=not is_duration)
        if len(columns) == 1:
            return self._whole(first)
        is_split = len(columns) > 4 or (holds is Holds.NUMBER and part_of(first) in ("year", "month", "day"))
        width = 1 if not is_split else 2 if part_of(columns[1]) == "day of year" else 3
        time_of_day, offset, how = self._time_of_day(columns[width:])
        midnight, order = self._midnights(columns[:width], time_of_day)
        return _dated(midnight, time_of_day, offset, f"date, and {how}", order)

    def _numbers(self, name: str) -> Floats:
        return column_numbers(self._sheet.table[name], self._sheet.decimal_mark)

    def _whole(self, name: str) -> Times:
        sheet, column = self._sheet, self._sheet.table[name]
        if self._survey.holds[name] is Holds.NUMBER:
            unit = "s" if sheet.is_ours and self._options.time_unit == "auto" else self._options.time_unit
            found = number_as_time(self._numbers(name), name, unit, sheet)
            return Times(
                found.seconds, found.how, found.is_dated, found.is_utc, unit_is_assumed=found.is_assumed
            )
        if pa.types.is_timestamp(column.type):
            return Times(typed_seconds(column), "date and time", zoned=column.type.tz is not None)
        stamps = split_stamps(column)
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
        elif self._survey.holds[columns[0]] is Holds.NUMBER:
            seconds, how = number_as_time_of_day(
                self._numbers(columns[0]), columns[0], self._options.time_unit, self._sheet
            )
        else:
            stamps = split_stamps(column)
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
        is_number = len(columns) == 1 and self._survey.holds[first] is Holds.NUMBER
        if is_number and (midnight := number_as_date(self._numbers(first))) is not None:
            return midnight, DateOrder()
        dates = split_stamps(column) if len(columns) == 1 else self._joined_parts(columns)
        named_order = "".join((part_of(name) or "?")[0] for name in columns)
        order = named_order if named_order in ("dmy", "mdy", "ymd") else self._options.date_order
        return settle_dates(replace(dates, time_of_day=time_of_day), order, first, self._sheet.where)

    def _joined_parts(self, columns: tuple[str, ...]) -> Stamps:
        key, values = np.zeros(len(self._sheet), dtype=np.int64), []
        for name in columns:
            texts, codes = distinct(self._sheet.table[name])
            values.append([re.sub(r"\.0$", "", str(text)).zfill(2) for text in texts.to_pylist()] + [""])
            key = key * len(values[-1]) + codes % len(values[-1])
        keys, date_of_row = distinct(pa.chunked_array([from_numpy(key)]))
        parts = np.transpose(np.unravel_index(to_numpy(keys, np.int64, 0), [len(texts) for texts in values]))
        dates = ["-".join(texts[at] for texts, at in zip(values, row, strict=True)) for row in parts]
        return Stamps(dates, date_of_row, np.zeros(0))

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
            column = sheet.table[name]
            lost &= to_numpy(column.is_valid(), np.uint8, 0).view(bool)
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
