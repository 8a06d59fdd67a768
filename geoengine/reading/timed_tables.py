"""A table of times without positions, such as a weather station's, read by the same rules as tracks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.options.reading import ReadingOptions
from geoengine.progress import silent
from geoengine.reading.arrow import is_text
from geoengine.reading.column_names import squeezed
from geoengine.reading.delimited import TextReader
from geoengine.reading.sequence import put_in_sequence
from geoengine.reading.sheet import NoTimes, NotTracks, Sheet, join_sheets
from geoengine.reading.sources import Format, Source
from geoengine.reading.stamps import DAY, split_stamps
from geoengine.reading.time_columns import is_plain, is_time_name, part_of
from geoengine.reading.times import Times, find_times
from geoengine.records import Clock


@dataclass(frozen=True)
class TimedTable:
    """The rows of a table, and the time of each: NaN for a footer or a note."""

    sheet: Sheet
    columns: list[str]  # those that hold anything, and no time
    seconds: Floats
    clock: Clock
    is_daily: bool  # a row for each date, with no time of day
    states_offset: bool  # from UTC, other than 0
    warnings: tuple[str, ...]


def read_timed_table(path: Path, options: ReadingOptions) -> TimedTable:
    """Read a text file or a workbook. Of the options, only the zone and the order of dates apply."""
    sheet = _read_sheet(path)
    # Among the readings of a station, T is a temperature and H a humidity.
    named = [
        name for name in sheet.names if len(squeezed(name)) > 1 and (_names_a_time(name) or part_of(name))
    ]
    if not any(map(_names_a_time, named)):
        named += [name for name in sheet.names if squeezed(name) == "t"][: not named]
    times = _find_times(replace(sheet, table=sheet.table.select(named)) if named else sheet, options)
    days = np.unique(times.seconds[~np.isnan(times.seconds)]) / DAY
    is_daily = times.is_dated and len(days) > 1 and not (days % 1).any() and np.median(np.diff(days)) == 1
    warnings = [*sheet.warnings, *times.warnings]
    clock, _ = put_in_sequence(sheet, times, [np.arange(len(sheet))], options.timezone, warnings)
    timing = {*times.columns, *(name for name in named if _names_a_time(name))}
    columns = [name for name in sheet.names if name not in timing and not sheet.is_empty(name)]
    return TimedTable(
        sheet, columns, times.seconds, clock, bool(is_daily), _states_offset(sheet, times), tuple(warnings)
    )


def _names_a_time(name: str) -> bool:
    return is_time_name(name) and is_plain(name)


def _read_sheet(path: Path) -> Sheet:
    def is_header(row: list[str]) -> bool:
        return any(_names_a_time(cell) or part_of(cell) == "year" for cell in row if len(cell) > 1)

    source, reader = Source(path, path, path), TextReader(is_header, is_time_name)
    found = list((reader.read_workbook if source.format is Format.WORKBOOK else reader.read)(source, silent))
    sheets = [sheet for sheet in found if isinstance(sheet, Sheet)]
    if not sheets:
        raise NotTracks(f"{path} holds no table.")
    return join_sheets([sheet for sheet in sheets if sheet.origins == sheets[0].origins])


def _find_times(sheet: Sheet, options: ReadingOptions) -> Times:
    applying = ReadingOptions(timezone=options.timezone, date_order=options.date_order)
    try:
        times = find_times(sheet, applying, np.ones(len(sheet), dtype=bool))
    except NoTimes:
        raise InputError(f"{sheet} has no column named time or date. It has {sheet.listing()}.") from None
    except InputError as problem:
        if "--time" not in str(problem):
            raise
        cause = str(problem).rpartition(". ")[0]  # the remedy names options of the tracks
        raise InputError(f"{cause}. Write them as in 2021-05-31 14:05, in a column named time.") from None
    assert times is not None
    return times


def _states_offset(sheet: Sheet, times: Times) -> bool:
    if not np.any(times.zoned):
        return False
    last = sheet.table[times.columns[-1]]
    offsets = split_stamps(last).utc_offset if is_text(last) else None
    is_in_cells = offsets is not None and np.nan_to_num(offsets).any()
    return bool(is_in_cells or re.search(r"[-+]\s*0?[1-9]", " ".join(times.columns)))
