"""A table of when each animal wore its tag."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.options.reading import ReadingOptions
from geoengine.progress import silent
from geoengine.reading.column_names import squeezed, words
from geoengine.reading.delimited import TextReader
from geoengine.reading.labels import Labels
from geoengine.reading.sheet import Sheet, join_sheets
from geoengine.reading.sources import Format, Source
from geoengine.reading.stamps import DAY
from geoengine.reading.times import find_times
from geoengine.reading.zones import parse_zone, to_utc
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
    sheet = _read_sheet(path)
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


def _read_sheet(path: Path) -> Sheet:
    def is_header(row: list[str]) -> bool:
        return _animal_column(row) is not None and bool(_columns(row, _START | _END))

    if not path.is_file():
        raise InputError(f"--deployments {path} is not a file.")
    source, reader = Source(path, path, path), TextReader(is_header, lambda name: True)
    found = list((reader.read_workbook if source.format is Format.WORKBOOK else reader.read)(source, silent))
    sheets = [sheet for sheet in found if isinstance(sheet, Sheet)]
    if not sheets:
        raise InputError(f"{path} holds no table with the columns animal, start and end.")
    first = next((sheet for sheet in sheets if is_header(sheet.names)), sheets[0])
    return join_sheets([piece for piece in sheets if piece.origins == first.origins])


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
