"""From input rows to regular tracks, with an account of every row."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import InputError, OptionError
from geoengine.options.measuring import CleaningOptions
from geoengine.progress import Progress, silent
from geoengine.records import Records, Status
from geoengine.tracks import rest
from geoengine.tracks.clock import restore_clock
from geoengine.tracks.destination import Destination, arrive_at, find_destination
from geoengine.tracks.fixes import Fixes, time_order
from geoengine.tracks.projection import Placed, Projection
from geoengine.tracks.regular import choose_interval, fill_missed, resample
from geoengine.tracks.spikes import SpeedLimit, find_spikes, usual_speed_limit
from geoengine.tracks.tracks import Tracks

COARSEST_INTERVAL = 60.0
"""Seconds. Beyond this a window spans many behaviours, so that neither entropy nor rest means anything."""

BRIDGED_INTERVALS = 3.5  # two missed fixes, and some slack
_STAGE = "Cleaning tracks"


@dataclass(frozen=True)
class Findings:
    """What cleaning worked out from the data: its thresholds, and then its counts."""

    speed_limit: float
    home: Floats | None
    arrival_radius: float | None  # None if nothing is trimmed
    recorded_interval: float
    interval: float
    lengthened: bool  # the interval, so that steps stand clear of the noise
    position_noise: float | None
    rest_radius: float | None
    restored_times: int
    jumps: int
    arrivals: int
    filled_fixes: int


@dataclass(frozen=True)
class Cleaned:
    """Tracks, and what became of each input row. `findings` is None for fixes that were already clean."""

    tracks: Tracks
    records: Records
    status: NDArray[np.uint8]
    findings: Findings | None


def clean(
    placed: Placed,
    options: CleaningOptions,
    progress: Progress = silent,
    *,
    for_entropy: bool = True,
    like: Findings | None = None,
) -> Cleaned:
    """Set aside duplicates, spikes and what follows arrival; bring the rest to one interval; find rest.

    `for_entropy` allows a longer interval than the recorded one, where steps are small against the noise.
    With `like`, the thresholds are those found for other tracks of the study, so that all are treated alike.
    """
    records, projection = placed.records, placed.projection
    status = records.status.copy()

    def without(fixes: Fixes, unwanted: Flags, reason: Status, done: float) -> Fixes:
        status[fixes.row[unwanted]] = reason
        progress(_STAGE, done)
        return fixes.where(~unwanted)

    progress(_STAGE, 0.0)
    fixes = ordered_fixes(placed, status == Status.USED)
    status[status == Status.USED] = Status.NO_POSITION  # stays so where the projection failed
    status[fixes.row] = Status.THINNED  # stays so unless the fix reaches the tracks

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
    recorded = like.recorded_interval if like else choose_interval(fixes)
    interval = like.interval if like else options.interval or recorded
    regular, offsets = _regularise(fixes, jumps, interval, options.max_gap)
    noise, radius = (like.position_noise, like.rest_radius) if like else (None, options.rest_radius)
    stride = 1
    if like is None and interval <= COARSEST_INTERVAL:
        noise = rest.position_noise(regular.xy, offsets, options.window)
        if for_entropy and options.interval is None and radius is None:
            stride = rest.choose_stride(regular.xy, offsets, options.window, noise, interval)
        if stride > 1:
            interval = round(interval * stride, 3)
            regular, offsets = _regularise(fixes, jumps, interval, options.max_gap)
        if radius is None:
            radius = rest.choose_rest_radius(regular.xy, offsets, options.window, noise)

    resting = np.zeros(len(regular), dtype=bool)
    if radius is not None:
        resting |= rest.find_rest(regular.xy, offsets, options.window, radius)
    if noise is not None and options.rest_radius is None:
        from_gps = projection.crs is not None
        resting |= rest.never_left(regular.xy, regular.offsets, options.window, noise, from_gps)
    real = regular.row >= 0
    status[regular.row[real]] = np.where(resting[real], Status.RESTING, Status.USED)
    progress(_STAGE, 1.0)

    findings = Findings(
        speed_limit=speed,
        home=destination.xy if destination else None,
        arrival_radius=trimmed.radius if trimmed else None,
        recorded_interval=recorded,
        interval=interval,
        lengthened=stride > 1,
        position_noise=noise,
        rest_radius=radius,
        restored_times=restored_times,
        jumps=len(jumps),
        arrivals=trimmed.arrivals if trimmed else 0,
        filled_fixes=int(np.count_nonzero(~real)),
    )
    tracks = assemble(records, projection, regular, offsets, interval, resting, findings.home)
    return Cleaned(tracks, records, status, findings)


def _destination(
    fixes: Fixes, projection: Projection, options: CleaningOptions, like: Findings | None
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


def assemble(
    records: Records,
    projection: Projection,
    regular: Fixes,
    offsets: Integers,
    interval: float,
    resting: Flags,
    home: Floats | None,
) -> Tracks:
    """Join regular fixes to what is known of their tracks."""
    firsts = regular.offsets[:-1]
    release = np.full((len(records.identities.track_names), 2), np.nan)
    release_time = np.full(len(release), np.nan)
    release[regular.track[firsts]], release_time[regular.track[firsts]] = (
        regular.xy[firsts],
        regular.time[firsts],
    )
    return Tracks(
        xy=regular.xy,
        time=regular.time,
        altitude=None if records.altitude is None else _altitudes(records.altitude, regular.row),
        row=regular.row,
        resting=resting,
        offsets=offsets,
        segment_track=regular.track[offsets[:-1]],
        interval=interval,
        release=release,
        release_time=release_time,
        home=home,
        identities=records.identities,
        projection=projection,
        clock=records.clock,
        columns=records.columns,
    )


def _altitudes(recorded: Floats, row: Integers) -> Floats:
    altitude = recorded[row]
    real, filled = np.flatnonzero(row >= 0), np.flatnonzero(row < 0)
    altitude[filled] = np.interp(filled, real, altitude[real])
    return altitude


def _regularise(
    fixes: Fixes, jumps: Integers, interval: float, max_gap: float | None
) -> tuple[Fixes, Integers]:
    starts_segment = fixes.elapsed > (max_gap or BRIDGED_INTERVALS * interval)
    starts_segment[jumps] = True
    filled = fixes.elapsed[~starts_segment].sum() / interval
    if filled > 20 * len(fixes) + 1_000_000:
        raise InputError(
            f"Bridging gaps of {max_gap:g} s at an interval of {interval:g} s would make up {filled:,.0f} fixes "
            f"from {len(fixes):,}. Use a shorter --max-gap or a longer --interval."
        )
    return fill_missed(*resample(fixes, starts_segment, interval), interval)
