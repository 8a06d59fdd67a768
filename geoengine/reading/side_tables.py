"""Tables without positions, read by the same rules as tracks: time series such as weather, deployments, legends."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.progress import silent
from geoengine.reading.column_names import is_plain_time, is_time_name, part_of, squeezed, words
from geoengine.reading.delimited import IsHeader, TextReader
from geoengine.reading.sources import Format, Source
from geoengine.reading.tables import KeepsText, Labels, NoTimes, NotTracks, Sheet, is_text, join_sheets
from geoengine.reading.times import Times, find_times, put_in_sequence
from geoengine.reading.timestamps import DAY, parse_zone, split_timestamps, to_utc
from geoengine.records import Clock

_ANIMAL = (
    "(animal|individual)(id|name|localidentifier)?",
    "(bird|track)?(id|name)?",
    "(tag|collar|device)(id)?",
)
_START = {"start", "begin", "from", "on", "deployed", "release", "released", "capture", "captured", "fitted"}
_END = {"end", "stop", "to", "until", "off", "retrieved", "retrieval", "removed", "recovered", "death"}
_FILLERS = {
    "date",
    "time",
    "timestamp",
    "datetime",
    "deploy",
    "deployment",
    "utc",
    "gmt",
    "local",
    "at",
    "of",
}
_OPEN = {"", "na", "n/a", "nan", "nat", "null", "none", "-", "open", "ongoing", "active", "present"}
_CODE, _CLASS_NAME = "value|code|^(class|id|dn)$", "name|label|class|descr|cover|type|habitat|categ|legend"
_WHOLE = r"(?i)-?\d+([.,]0*|[.,]\d*e\+?\d+)?$"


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

    def is_header(row: list[str]) -> bool:
        return any(_names_a_time(cell) or part_of(cell) == "year" for cell in row if len(cell) > 1)

    sheet = _read_sheet(path, is_header, is_time_name, "a column of times")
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


def _read_sheet(path: Path, is_header: IsHeader, keeps_text: KeepsText, wanted: str) -> Sheet:
    """Return the table in a text file, or the first worksheet with such a header, or else the first of all."""
    source, reader = Source(path, path, path), TextReader(is_header, keeps_text)
    found = (reader.read_workbook if source.format is Format.WORKBOOK else reader.read)(source, silent)
    sheets = [sheet for sheet in found if isinstance(sheet, Sheet)]
    if not sheets:
        raise NotTracks(f"{path} holds no table with {wanted}.")
    first = next((sheet for sheet in sheets if is_header(sheet.names)), sheets[0])
    return join_sheets([sheet for sheet in sheets if sheet.origins == first.origins])


def _names_a_time(name: str) -> bool:
    return is_time_name(name) and is_plain_time(name)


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
    offsets = split_timestamps(last).utc_offset if is_text(last) else None
    is_in_cells = offsets is not None and np.nan_to_num(offsets).any()
    return bool(is_in_cells or re.search(r"[-+]\s*0?[1-9]", " ".join(times.columns)))


def name_key(name: str) -> str:
    """Return what is left of a name after the changes that a spreadsheet or a typist makes.

    >>> name_key(" Cilla") == name_key("CILLA"), name_key("007") == name_key("7")
    (True, True)
    """
    return re.sub(r"^0+(?=\d+$)", "", unicodedata.normalize("NFKC", name).strip().casefold())


def read_deployments(
    path: Path, options: ReadingOptions, clock: Clock
) -> dict[str, list[tuple[float, float]]]:
    """Return each animal's periods, on the clock of the tracks. An open end is infinite."""

    def is_header(row: list[str]) -> bool:
        return _animal_column(row) is not None and bool(_columns(row, _START | _END))

    if not path.is_file():
        raise InputError(f"--deployments {path} is not a file.")
    sheet = _read_sheet(path, is_header, lambda name: True, "the columns animal, start and end")
    animal, starts, ends = (
        _animal_column(sheet.names),
        _columns(sheet.names, _START),
        _columns(sheet.names, _END),
    )
    if animal is None or not (starts or ends):
        raise InputError(f"{sheet} needs the columns animal, start and end. It has {sheet.listing()}.")
    names = _texts(sheet, [animal])
    cells = [cell for pair in zip(_texts(sheet, starts), _texts(sheet, ends), strict=True) for cell in pair]
    times = _seconds(sheet, cells, options, clock, " ".join(starts + ends)).reshape(-1, 2)
    periods: dict[str, list[tuple[float, float]]] = {}
    for row, (name, (start, end)) in enumerate(zip(names, times.tolist(), strict=True)):
        if not name and (cells[2 * row] or cells[2 * row + 1]):
            raise InputError(f"The deployment in {sheet.where(row)} names no animal.")
        if end < start:
            raise InputError(f"The deployment of {name} in {sheet.where(row)} ends before it starts.")
        if name:
            periods.setdefault(name, []).append((start, end))
    return periods


def _animal_column(names: list[str]) -> str | None:
    matches = (name for form in _ANIMAL for name in names if re.fullmatch(form, squeezed(name) or "?"))
    return next(matches, None)


def _columns(names: list[str], meanings: set[str]) -> list[str]:
    """Return the column of a start or an end, followed by that of its time of day if it has one."""
    sense = {name: frozenset(words(name)) - _FILLERS for name in names}
    found = [
        name for name in names if sense[name] and sense[name] <= meanings | {"on"} and sense[name] & meanings
    ]
    return sorted(
        (name for name in found if sense[name] == sense[found[0]]), key=lambda name: "time" in words(name)
    )


def _texts(sheet: Sheet, columns: list[str]) -> list[str]:
    """Return the cells of some columns, joined. A spreadsheet keeps a plain date as a midnight."""
    parts = [[""] * len(sheet)]
    for column in columns:
        labels = Labels.of(sheet, column)
        texts = [text.strip() for text in labels.names[:-1]] + [""]
        if pa.types.is_timestamp(sheet.table[column].type):
            texts = [re.sub(r" 00:00:00(\.0+)?$", "", text) for text in texts]
        parts.append(["" if texts[code].lower() in _OPEN else texts[code] for code in labels.codes])
    return [" ".join(cells).strip() for cells in zip(*parts, strict=True)]


def _seconds(sheet: Sheet, cells: list[str], options: ReadingOptions, clock: Clock, titles: str) -> Floats:
    """Read starts and ends, which alternate, as one column, so that they share an order of day and month."""
    seconds = np.tile([-np.inf, np.inf], len(sheet))
    filled = np.flatnonzero([bool(cell) for cell in cells])
    if len(filled) == 0:
        return seconds
    texts = [cells[cell] for cell in filled]
    # Unlike fixes, these dates do not follow each other closely, so only a day after the 12th shows their order.
    pairs = [
        (int(found[1]), int(found[2]))
        for text in texts
        if (found := re.match(r"(\d\d?)[/-](\d\d?)[/-]", text))
    ]
    if options.date_order == "auto" and any(a != b for a, b in pairs) and max(map(max, pairs)) <= 12:
        raise InputError(
            f"The dates in {sheet} may have the day or the month first. Write them as in 2021-05-31, "
            "or give --date-order."
        )
    title = "start and end" + " (UTC)" * bool({"utc", "gmt"} & set(words(titles)))
    asked = ReadingOptions(time=(title,), date_order=options.date_order, time_unit=options.time_unit)
    # Only one cell is offered as a fix: those that cannot be read are named below, by their own rows.
    times = find_times(replace(sheet, table=pa.table({title: texts})), asked, np.arange(len(texts)) == 0)
    assert times is not None
    if len(unread := np.flatnonzero(np.isnan(times.seconds))):
        raise InputError(
            f"{texts[unread[0]]!r} in {sheet.where(int(filled[unread[0]]) // 2)} is not a time. "
            "Write it as in 2021-05-31 14:05, or leave it empty."
        )
    if times.is_dated == (clock is Clock.ELAPSED):
        has, lacks = (str(sheet), "the tracks") if times.is_dated else ("the tracks", str(sheet))
        raise InputError(f"The times of {has} have dates, and those of {lacks} have none.")
    seconds[filled] = times.seconds
    if times.is_dated:
        is_whole_day = np.array([":" not in text for text in texts]) & (times.seconds % DAY == 0)
        seconds[filled[is_whole_day & (filled % 2 == 1)]] += DAY - 1e-3
        if options.timezone:
            zone = parse_zone(options.timezone)
            for cell in filled[~np.broadcast_to(times.zoned, len(filled))].tolist():
                seconds[cell] = to_utc(seconds[cell : cell + 1], zone, lambda _: str(sheet))[0]
    return seconds


def read_legend(path: Path) -> dict[str, dict[float, str]]:
    """Return the name of each class by its value: for each raster that the table names, or under "" for all."""

    def is_header(row: list[str]) -> bool:
        return any(re.search(f"{_CODE}|{_CLASS_NAME}", squeezed(cell)) for cell in row if len(cell) < 25)

    if not path.is_file():
        raise InputError(f"--class-names {path} is not a file.")
    sheet = _read_sheet(path, is_header, lambda name: True, "the columns value and name")
    columns = {name: _texts(sheet, [name]) for name in sheet.names}
    raster = next((name for name in columns if squeezed(name) in ("layer", "raster")), "")
    rasters = columns.pop(raster, None) or [""] * len(sheet)
    legend: dict[str, dict[float, str]] = {}
    for owner, (value, name) in zip(rasters, classes_in(columns), strict=False):
        if value is not None and name and legend.setdefault(owner, {}).setdefault(value, name) != name:
            raise InputError(f"{sheet} gives the class {value:g} two names. Keep one, or add a column layer.")
    if not legend:
        raise InputError(f"{sheet} needs the columns value and name. It has {sheet.listing()}.")
    return legend


def classes_in(columns: Mapping[str, Sequence[str]]) -> list[tuple[float | None, str]]:
    """Return the value and the name in each row of a legend or an attribute table, or nothing if it has no names.

    >>> classes_in({"OID": ["0"], "Value": ["41"], "Colour": ["#00ff00"], "NLCD_Land": ["Forest"]})
    [(41.0, 'Forest')]
    """

    def best(names: list[str], *patterns: str) -> list[str]:
        return sorted(names, key=lambda name: [not re.search(one, squeezed(name)) for one in patterns])

    def most(pattern: str) -> list[str]:
        """The columns in which over half of the filled cells have this form."""
        fits = {
            name: [re.match(pattern, c) is not None for c in cells if c] for name, cells in columns.items()
        }
        return [name for name, found in fits.items() if 2 * sum(found) > len(found)]

    values = best(most(_WHOLE), "^value$", "value|code", _CODE)
    names = best(most(r"(?!#[\dA-Fa-f]{6}).*[^\W\d_]"), "label3", "name|label", _CLASS_NAME)
    if not (values and names):
        return []
    rows = zip(columns[values[0]], columns[names[0]], strict=True)
    return [
        (float(v.replace(",", ".")) if re.match(_WHOLE, v) else None, " ".join(name.split()))
        for v, name in rows
    ]
