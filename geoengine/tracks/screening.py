"""Sets aside the rows that are not fixes of a live, free animal."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import InputError, OptionError
from geoengine.options.measuring import CleaningOptions
from geoengine.progress import Progress
from geoengine.records import Status
from geoengine.tracks.clock import restore_clock
from geoengine.tracks.destination import Destination, arrive_at, find_destination
from geoengine.tracks.fixes import Fixes, time_order
from geoengine.tracks.projection import Placed, Projection
from geoengine.tracks.spikes import SpeedLimit, find_spikes, usual_speed_limit

STAGE = "Cleaning tracks"


@dataclass(frozen=True)
class Screening:
    """What screening worked out from the data: its thresholds, and then its counts."""

    speed_limit: float
    home: Floats | None
    arrival_radius: float | None  # None if nothing is trimmed
    restored_times: int
    jumps: int
    arrivals: int
    possible_home: list[float] | None  # longitude and latitude, where a lone track ends with a long stay


class Screened(NamedTuple):
    """The live fixes, and why each other row was set aside."""

    fixes: Fixes
    status: NDArray[np.uint8]  # of each input row; THINNED for the live fixes, until some are chosen
    breaks: Integers  # the fixes that the animal did not reach by itself from the one before
    screening: Screening


def screen(placed: Placed, options: CleaningOptions, progress: Progress, like: Screening | None) -> Screened:
    """Set aside duplicates, spikes and what follows arrival. `like` gives the thresholds of other tracks."""
    records, projection = placed.records, placed.projection
    status = records.status.copy()

    def without(fixes: Fixes, unwanted: Flags, reason: Status, done: float) -> Fixes:
        status[fixes.row[unwanted]] = reason
        progress(STAGE, done)
        return fixes.where(~unwanted)

    progress(STAGE, 0.0)
    fixes = ordered_fixes(placed, status == Status.USED)
    status[status == Status.USED] = Status.NO_POSITION  # stays so where the projection failed
    status[fixes.row] = Status.THINNED

    time, duplicate = restore_clock(fixes, records.identities.track_names)
    restored_times = int(np.count_nonzero((time != fixes.time) & ~duplicate))
    fixes = without(replace(fixes, time=time), duplicate, Status.DUPLICATE, 0.5)

    speed = like.speed_limit if like else options.max_speed or usual_speed_limit(fixes)
    limit = SpeedLimit(speed, strict=options.max_speed is not None)
    fixes = without(fixes, find_spikes(fixes, limit), Status.SPIKE, 0.6)

    destination = _destination(fixes, projection, options, like)
    trimmed = destination if options.trim else None
    if trimmed is not None:
        fixes = without(fixes, trimmed.after_arrival, Status.AFTER_ARRIVAL, 0.7)

    jumps = limit.jumps(fixes)
    screening = Screening(
        speed_limit=speed,
        home=destination.xy if destination else None,
        arrival_radius=trimmed.radius if trimmed else None,
        restored_times=restored_times,
        jumps=len(jumps),
        arrivals=trimmed.arrivals if trimmed else 0,
        possible_home=None if destination else _possible_home(fixes, projection),
    )
    return Screened(fixes, status, jumps, screening)


def _destination(
    fixes: Fixes, projection: Projection, options: CleaningOptions, like: Screening | None
) -> Destination | None:
    if like is not None:
        return None if like.home is None else arrive_at(fixes, like.home, like.arrival_radius)
    if options.home is None:
        return find_destination(fixes)
    home = projection.from_lonlat(*options.home)
    if not np.isfinite(home).all():
        raise OptionError(
            f"--home is longitude,latitude in degrees, not {options.home[0]:g},{options.home[1]:g}."
        )
    return arrive_at(fixes, home)


def _possible_home(fixes: Fixes, projection: Projection) -> list[float] | None:
    if len(fixes.offsets) > 2 or arrive_at(fixes, fixes.xy[-1]).after_arrival.mean() <= 0.2:
        return None
    return list(projection.to_lonlat(fixes.xy[-1]).round(6).tolist())


def ordered_fixes(placed: Placed, usable: Flags) -> Fixes:
    """Order the usable rows by track and time. Rows of equal time keep their order."""
    records, row = placed.records, np.flatnonzero(usable)
    rows = slice(None) if usable.all() else row  # no copies for a clean, ordered file
    track, time = records.track[rows], records.time[rows]
    if (order := time_order(track, time)) is not None:
        rows = row = row[order]
        track, time = track[order], time[order]
    xy = placed.xy if isinstance(rows, slice) else placed.xy.take(rows, axis=0)
    fixes = Fixes(xy, time, track, row).where(np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1]))
    if len(fixes) == 0:
        raise InputError("No row has both a time and a position that can be put on the grid.")
    return fixes
