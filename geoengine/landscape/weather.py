"""Matches a time-stamped table, such as that of a weather station, to the fixes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers
from geoengine.covariate import Covariate
from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.reading import DAY, TimedTable, column_numbers, read_timed_table
from geoengine.records import Clock

SOURCE = "weather"

_DIRECTION = re.compile(r"direction|bearing|richtung|(?<![a-z])w?dir(?![a-z])|winddir", re.IGNORECASE)
_MISSING = (-999, -999.9, -9999, -9999.9)  # as weather services write it
_LONGEST_GAP = 2.5  # in the table's usual intervals
_LONGEST_DAY = 25 * 3600  # when the clocks go back


def weather_covariates(
    path: Path, time: Floats, clock: Clock, options: ReadingOptions
) -> tuple[list[Covariate], list[str]]:
    """Return each column of a table at some times, and warnings. None has a value beyond the table or in its gaps.

    Numbers are interpolated, directions the short way round. Text is that of the nearest row. A table of dates
    gives each day its own row.
    """
    table = read_timed_table(path, options)
    warnings = [*table.warnings, *_check_clocks(table, clock)]
    rows = np.flatnonzero(~np.isnan(table.seconds))
    rows = rows[np.argsort(table.seconds[rows], kind="stable")]
    seconds = table.seconds[rows]
    if len(rows) < 2 or not table.columns:
        raise InputError(f"{path} needs at least two rows, and a column beside its times.")
    if (repeated := np.diff(seconds) == 0).any():
        raise InputError(
            f"The time in {table.sheet.where(rows[np.argmax(repeated) + 1])} occurs twice. "
            "Keep one row for each time, from one station."
        )
    columns = [_column(table, name, rows) for name in table.columns]
    if table.is_daily:
        return [_on_days(column, seconds, time) for column in columns], warnings
    longest = _LONGEST_GAP * float(np.median(np.diff(seconds)))
    return [_at_times(column, seconds, time, longest) for column in columns], warnings


def _check_clocks(table: TimedTable, clock: Clock) -> list[str]:
    if (table.clock is Clock.ELAPSED) != (clock is Clock.ELAPSED):
        form = "seconds, as the tracks' are" if clock is Clock.ELAPSED else "dates, as in 2021-05-31 14:05"
        raise InputError(f"The times in {table.sheet} must be {form}.")
    if not (clock is Clock.UNZONED and table.clock is Clock.UTC):
        return []
    if table.states_offset:
        raise InputError(
            f"{table.sheet} gives time zones, but the tracks do not. Give theirs with --timezone."
        )
    return [f"{table.sheet} is in UTC, so the tracks were taken to be too. If they are not, give --timezone."]


def _column(table: TimedTable, name: str, rows: Integers) -> Covariate:
    sheet = table.sheet
    numbers = column_numbers(sheet.table[name], sheet.decimal_mark)[rows]
    cells = np.array(sheet.table[name].cast(pa.string()).fill_null("").to_pylist(), dtype=str)[rows]
    cells = np.char.strip(cells)
    unread = np.isnan(numbers) & (cells != "")
    if unread.sum() > np.isfinite(numbers).sum():
        return Covariate.of_labels(name, cells, SOURCE)
    if unread.any():
        raise InputError(
            f"{str(cells[unread][0])!r} in column {name!r}, {sheet.where(rows[unread][0])}, is not a number. "
            "Correct it or leave it empty."
        )
    numbers[np.isin(numbers, _MISSING)] = np.nan
    period = 360 if _DIRECTION.search(name) else None
    return Covariate(name, numbers, "degrees" if period else "", SOURCE, period=period)


def _on_days(column: Covariate, midnights: Floats, time: Floats) -> Covariate:
    lengths = np.diff(midnights, append=np.inf)
    ends = midnights + np.where(lengths <= _LONGEST_DAY, lengths, DAY)
    day = np.searchsorted(midnights, time, side="right") - 1
    return replace(column, values=np.where((day >= 0) & (time < ends[day]), column.values[day], np.nan))


def _at_times(column: Covariate, seconds: Floats, time: Floats, longest: float) -> Covariate:
    known = np.flatnonzero(np.isfinite(column.values))
    if len(known) == 0:
        return Covariate(column.name, np.full(len(time), np.nan), source=SOURCE)
    seconds, values = seconds[known], column.values[known]
    position = np.interp(time, seconds, np.arange(len(known)))
    if column.levels is not None:
        matched = values[np.rint(position).astype(int)]
    elif column.period:
        matched = np.interp(time, seconds, np.unwrap(values, period=column.period)) % column.period
    else:
        matched = np.interp(time, seconds, values)
    gap = seconds[np.ceil(position).astype(int)] - seconds[position.astype(int)]
    matched[(time < seconds[0]) | (time > seconds[-1]) | (gap > longest)] = np.nan
    return replace(column, values=matched)
