"""What depends on the order of a track's rows: its direction, its midnights, and changes of the clocks."""

from functools import partial
from itertools import compress

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.errors import InputError
from geoengine.reading.sheet import Sheet
from geoengine.reading.stamps import DAY
from geoengine.reading.times import Times
from geoengine.reading.zones import has_clock_change, parse_zone, to_utc
from geoengine.records import Clock

_MANY_TRACKS = 1000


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
