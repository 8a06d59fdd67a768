"""From a sheet to fixes: positions, times and tracks, checked against what an animal could do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.reading.column_names import is_identity
from geoengine.reading.identities import Evidence, Piece, Roles, TrackFinder
from geoengine.reading.marks import Marks, find_marks
from geoengine.reading.positions import CRS_REMEDY, Positions, find_altitude, find_positions
from geoengine.reading.tables import Sheet
from geoengine.reading.times import Times, find_times, put_in_sequence, unsteady
from geoengine.reading.timestamps import DAY
from geoengine.records import Clock, Status

_METRES_IN_DEGREE = 111_000
_FASTEST_ANIMAL = 100.0  # m/s, kept up
_LONGEST_STEP_IN_DEGREES = 0.05  # a longer one would be as likely in metres
_CLASH_SHARE = 0.4  # two animals in one track give 0.5; a rounded clock gives under 0.1
_BY_ROWS = "take the rows as evenly spaced, with --time none --interval SECONDS"


@dataclass(frozen=True)
class Schema:
    """What was inferred from one chunk of a long input, which the other chunks follow."""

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
    signature: tuple[object, ...]  # equal for batches whose values were read in the same way
    schema: Schema
    warnings: tuple[str, ...]

    @property
    def has_times(self) -> bool:
        """Whether the times were read, rather than counted from the rows."""
        return bool(self.schema.time_columns)


def interpret(
    sheet: Sheet, options: ReadingOptions, heartbeat: Callable[[], None], schema: Schema | None = None
) -> Batch:
    """Find what a sheet's columns mean, and read them. `heartbeat` is called between the steps, to allow a cancel."""
    if schema is not None and schema.time_columns:
        options = replace(options, time=schema.time_columns, date_order=schema.date_order)
    positions = find_positions(sheet, options)
    has_position = positions.present
    altitude, altitude_reading = find_altitude(sheet, options)
    heartbeat()
    times = find_times(sheet, options, has_position, positions.x)
    heartbeat()

    marks = find_marks(sheet, positions.columns, options.max_dop)
    finder = TrackFinder(sheet, has_position, marks.undeployed)
    evidence = Evidence(sheet, positions.x, positions.y, times.seconds if times else None)
    marking = [name for names in marks.columns.values() for name in names if not is_identity(name)]
    roles = finder.find_roles(
        options, evidence, [*positions.columns, *(times.columns if times else ()), *marking]
    )
    if schema is not None and set(roles.columns) <= set(schema.roles.columns):
        roles = schema.roles
    pieces = finder.pieces(roles, has_position if times is None else ~np.isnan(times.seconds))
    heartbeat()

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
        heartbeat()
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
    if schema is None:
        order = times.order.name if times else "auto"
        schema = Schema(roles, times.columns if times else (), order, reading, tuple(warnings))
    signature = (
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
        reading=schema.reading,
        signature=signature,
        schema=schema,
        warnings=tuple(dict.fromkeys([*schema.warnings, *warnings])),
    )


def check_clashes(
    sheet: Sheet,
    positions: Positions,
    time: Floats,
    usable: Flags,
    tracks: list[Integers],
    warnings: list[str],
) -> None:
    """Refuse tracks that are often in two places at once. If they are a small part, blank their times."""
    usable, suspects = usable & ~np.isnan(time), unsteady(time, tracks)
    flawed = [
        (rows, flaw) for rows in suspects if (flaw := _clash(sheet, positions, time, rows[usable[rows]]))
    ]
    if not flawed:
        return
    message = f"{flawed[0][1]} If there are several animals, name their column or columns with --track."
    if sum(len(rows) for rows, _ in flawed) > len(sheet) / 4:
        raise InputError(message)
    for rows, _ in flawed:
        time[rows] = np.nan
    warnings.append(f"Set aside {len(flawed)} of {len(tracks)} tracks as having no usable times. {message}")


def _clash(sheet: Sheet, positions: Positions, time: Floats, rows: Integers) -> str | None:
    """Say how one track is in two places at once, if it is."""

    def lengths(rows: Integers) -> Floats:
        return np.hypot(np.diff(positions.x[rows]), np.diff(positions.y[rows]))

    intervals = np.diff(time[rows])
    is_in_order = intervals.min(initial=0) >= 0 or intervals.max(initial=0) <= 0
    if not is_in_order:
        restarts, leap = rows[1:][intervals < 0], 5 * np.quantile(lengths(rows), 0.9)
        rows = rows[np.argsort(time[rows], kind="stable")]
        intervals = np.diff(time[rows])
        if len(restarts) <= len(rows) / 10 and leap > 0 and np.mean(lengths(rows) > leap) > 0.3:
            return f"The times of one track start again in {sheet.where(int(restarts[0]))}, at another place."
    at_once = intervals == 0
    if np.count_nonzero(at_once) <= max(_CLASH_SHARE * len(intervals), 3):
        return None
    # A logger that is faster than its clock, such as 5 Hz in whole seconds, is left to cleaning.
    if is_in_order and not at_once.all() and np.median(np.abs(intervals[~at_once])) == 1:
        return None
    moved = lengths(rows) > 0
    if np.count_nonzero(at_once & moved) <= max(_CLASH_SHARE * np.count_nonzero(moved), 3):
        return None
    lack = (
        "time of day" if (time[rows] % DAY == 0).all() else "seconds" if (time[rows] % 60 == 0).all() else ""
    )
    cause = (
        f"The times have no {lack}, which a spreadsheet may have dropped. If they" if lack else "If the times"
    )
    where = sheet.where(int(rows[1:][at_once & moved][0]))
    return (
        f"Many fixes of one track share a time but not a place, such as {where}. {cause} are too coarse, "
        f"export them in full, or {_BY_ROWS}."
    )


def check_pace(
    sheet: Sheet, positions: Positions, times: Times | None, time: Floats, rows: Integers, warnings: list[str]
) -> None:
    """Test an assumed unit, of position or of time, against the speed that it gives one track."""
    counts_seconds = times is not None and times.unit_is_assumed
    if not (positions.may_be_metres or counts_seconds):
        return
    rows = rows[np.isfinite(positions.x[rows] + time[rows])]
    rows = rows[np.argsort(time[rows], kind="stable")]
    steps, seconds = np.hypot(np.diff(positions.x[rows]), np.diff(positions.y[rows])), np.diff(time[rows])
    moved = (steps > 0) & (seconds > 0)
    if not moved.any():
        return
    metres = _METRES_IN_DEGREE if positions.crs is not None and positions.crs.is_geographic else 1
    speed = np.median(steps[moved] / seconds[moved]) * metres
    if positions.may_be_metres:
        position = f"The position in {' and '.join(map(repr, positions.columns))} of {sheet}"
        if speed > _FASTEST_ANIMAL or np.median(steps[moved]) > _LONGEST_STEP_IN_DEGREES:
            raise InputError(
                f"{position} has no coordinate system (CRS), and its values may be metres or degrees: as degrees, "
                f"the usual speed would be {speed:,.0f} m/s. {CRS_REMEDY} For longitude and latitude it is EPSG:4326."
            )
        if sheet.has_header:
            warnings.append(
                f"{position} names no CRS, and was read as WGS 84 longitude and latitude, which its values fit. "
                "If that is wrong, give --input-crs."
            )
    if times is not None and counts_seconds:
        count = f"The time in {times.columns[0]!r} of {sheet} is a plain number"
        if speed > _FASTEST_ANIMAL:
            raise InputError(
                f"{count}, and as seconds it gives a usual speed of {speed:,.0f} m/s. Say what it counts with "
                f"--time-unit, or {_BY_ROWS}."
            )
        if np.median(seconds[moved]) >= 20:
            warnings.append(
                f"{count}, and was read as seconds. If it counts milliseconds, give --time-unit ms."
            )
