"""From a sheet to fixes: positions, times and tracks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS

from geoengine.arrays import Floats, Integers
from geoengine.options.reading import ReadingOptions
from geoengine.reading.column_names import is_identity
from geoengine.reading.evidence import Evidence
from geoengine.reading.identity import Piece, Roles, TrackFinder
from geoengine.reading.marks import Marks, find_marks
from geoengine.reading.plausibility import check_clashes, check_pace
from geoengine.reading.positions import find_altitude, find_positions
from geoengine.reading.sequence import put_in_sequence
from geoengine.reading.sheet import Sheet
from geoengine.reading.times import find_times
from geoengine.records import Clock, Status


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
    marks: Marks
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

    marks = find_marks(sheet, positions.columns, options.max_dop)
    finder = TrackFinder(sheet, has_position, marks.undeployed)
    evidence = Evidence(sheet, positions.x, positions.y, times.seconds if times else None)
    marking = [name for names in marks.columns.values() for name in names if not is_identity(name)]
    roles = finder.find_roles(
        options, evidence, [*positions.columns, *(times.columns if times else ()), *marking]
    )
    if precedent is not None and set(roles.columns) <= set(precedent.roles.columns):
        roles = precedent.roles
    pieces = finder.pieces(roles, has_position if times is None else ~np.isnan(times.seconds))
    pulse()

    warnings = [*sheet.warnings, *positions.warnings, *(times.warnings if times else ()), *finder.warnings]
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
        check_clashes(sheet, positions, time, has_position & marks.alike, tracks, warnings)
    check_pace(sheet, positions, times, time, max(tracks, key=len), warnings)

    status = np.zeros(len(sheet), dtype=np.uint8)
    status[marks.outlier] = Status.MARKED_OUTLIER
    if marks.undeployed is not None:
        status[marks.undeployed] = Status.NOT_DEPLOYED
    status[np.isnan(time)] = Status.NO_TIME
    status[~has_position] = Status.NO_POSITION
    reading = {
        "crs": positions.crs.name if positions.crs else "local metres",
        "position": {"columns": list(positions.columns), "why": positions.why},
        "time": times.reading if times else {"columns": [], "why": "rows one --interval apart"},
        "altitude": altitude_reading,
        **{role: {"columns": names, "why": "its name"} for role, names in marks.columns.items()},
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
        marks=marks,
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
