"""From a sheet to fixes: positions, times and tracks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyproj import CRS

from geoengine.arrays import Flags, Floats, Integers
from geoengine.options.reading import ReadingOptions
from geoengine.reading.arrow import distinct, rows_matching
from geoengine.reading.column_names import squeezed
from geoengine.reading.evidence import Evidence
from geoengine.reading.identity import Piece, Roles, TrackFinder
from geoengine.reading.plausibility import check_clashes, check_pace
from geoengine.reading.positions import find_altitude, find_positions
from geoengine.reading.sequence import put_in_sequence
from geoengine.reading.sheet import Sheet
from geoengine.reading.times import find_times
from geoengine.records import Clock, Status

# Movebank's `visible` already takes in its other flags, and the owner's overruling of them.
_OUTLIER_FLAGS = (
    ("visible", r"^(false|f|0|no|falsch|faux|falso)$"),
    ("manuallymarkedoutlier", r"^(true|t|1|yes|wahr|vrai)$"),
    ("fixstatus", f"^{Status.MARKED_OUTLIER.label}$"),
)


@dataclass(frozen=True)
class Precedent:
    """The choices made for one chunk of a long input, which the other chunks follow."""

    roles: Roles
    time_columns: tuple[str, ...]
    date_order: str
    reading: dict[str, Any]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Batch:
    """The fixes of one sheet, in the order of its rows."""

    sheet: Sheet
    x: Floats
    y: Floats
    time: Floats
    altitude: Floats | None
    status: NDArray[np.uint8]
    crs: CRS | None
    clock: Clock
    roles: Roles
    pieces: list[Piece]
    newest_first: list[Integers]  # the rows of each track that is written backwards
    reading: dict[str, Any]
    manner: tuple[object, ...]  # equal for batches whose values were read in the same way
    precedent: Precedent
    warnings: tuple[str, ...]

    @property
    def has_times(self) -> bool:
        """Whether the times were read, rather than counted from the rows."""
        return bool(self.precedent.time_columns)


def interpret(
    sheet: Sheet, options: ReadingOptions, pulse: Callable[[], None], precedent: Precedent | None = None
) -> Batch:
    """Find what a sheet's columns mean, and read them. `pulse` is called between the steps, to allow a cancel."""
    if precedent is not None and precedent.time_columns:
        options = replace(options, time=precedent.time_columns, date_order=precedent.date_order)
    positions = find_positions(sheet, options)
    has_position = positions.present
    altitude, altitude_reading = find_altitude(sheet, options)
    pulse()
    times = find_times(sheet, options, has_position)
    pulse()

    finder = TrackFinder(sheet, has_position)
    evidence = Evidence(sheet, positions.x, positions.y, times.seconds if times else None)
    roles = finder.find_roles(options, evidence, [*positions.columns, *(times.columns if times else ())])
    if precedent is not None and set(roles.columns) <= set(precedent.roles.columns):
        roles = precedent.roles
    pieces = finder.pieces(roles, has_position if times is None else ~np.isnan(times.seconds))
    pulse()

    warnings = [*sheet.warnings, *positions.warnings, *(times.warnings if times else ()), *finder.warnings]
    outliers, outlier_reading = _marked_outliers(sheet)
    row_numbers = np.arange(len(sheet), dtype=np.int32)
    tracks: list[Integers] = [row_numbers[piece.rows] for piece in pieces]
    newest_first: list[Integers] = []
    if times is None:
        time, clock = np.empty(len(sheet)), Clock.ELAPSED
        for rows in tracks:
            time[rows] = np.arange(len(rows)) * (options.interval or 1.0)
    else:
        time = times.seconds
        clock, newest_first = put_in_sequence(sheet, times, tracks, options.timezone, warnings)
        pulse()
        check_clashes(sheet, positions, time, has_position & ~outliers, tracks, warnings)
    check_pace(sheet, positions, times, time, max(tracks, key=len), warnings)

    status = np.zeros(len(sheet), dtype=np.uint8)
    status[outliers] = Status.MARKED_OUTLIER
    status[np.isnan(time)] = Status.NO_TIME
    status[~has_position] = Status.NO_POSITION
    reading = {
        "crs": positions.crs.name if positions.crs else "local metres",
        "position": {"columns": list(positions.columns), "why": positions.why},
        "time": times.reading if times else {"columns": [], "why": "rows one --interval apart"},
        "altitude": altitude_reading,
        **outlier_reading,
        "newest_first": bool(newest_first),
    }
    if precedent is None:
        order = times.order.name if times else "auto"
        precedent = Precedent(roles, times.columns if times else (), order, reading, tuple(warnings))
    manner = (
        sheet.layout,
        roles,
        positions.crs,
        positions.columns,
        clock,
        times and (times.columns, times.how),
    )
    return Batch(
        sheet=sheet,
        x=positions.x,
        y=positions.y,
        time=time,
        altitude=altitude,
        status=status,
        crs=positions.crs,
        clock=clock,
        roles=roles,
        pieces=pieces,
        newest_first=newest_first,
        reading=precedent.reading,
        manner=manner,
        precedent=precedent,
        warnings=tuple(dict.fromkeys([*precedent.warnings, *warnings])),
    )


def _marked_outliers(sheet: Sheet) -> tuple[Flags, dict[str, object]]:
    """Return the rows that Movebank, or an earlier run, marks as outliers, and the column that does."""
    is_movebank = "individuallocalidentifier" in map(squeezed, sheet.names)
    for wanted, pattern in _OUTLIER_FLAGS:
        for name in sheet.names:
            if squeezed(name) == wanted and not sheet.is_empty(name):
                values, codes = distinct(sheet.table[name])
                marked = rows_matching(values.cast(pa.string()), codes, pattern)
                if marked.any() or (is_movebank and wanted == "visible"):
                    return marked, {"outliers": {"columns": [name], "why": "its name"}}
    return np.zeros(len(sheet), dtype=bool), {}
