"""From input rows to regular tracks, with an account of every row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import InputError
from geoengine.options.measuring import CleaningOptions
from geoengine.progress import Progress, silent
from geoengine.records import Records, Status
from geoengine.tracks import rest
from geoengine.tracks.fixes import Fixes
from geoengine.tracks.projection import Placed, Projection
from geoengine.tracks.regular import choose_interval, fill_missed, resample
from geoengine.tracks.screening import STAGE, Screening, screen
from geoengine.tracks.tracks import Tracks

COARSEST_INTERVAL = 60.0
"""Seconds. Beyond this a window spans many behaviours, so that neither entropy nor rest means anything."""

BRIDGED_INTERVALS = 3.5  # two missed fixes, and some slack


@dataclass(frozen=True)
class Findings(Screening):
    """What cleaning worked out from the data: its thresholds, and then its counts."""

    recorded_interval: float
    interval: float
    lengthened: bool  # the interval, so that steps stand clear of the noise
    position_noise: float | None
    rest_radius: float | None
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
    fixes, status, jumps, screening = screen(placed, options, progress, like)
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
    progress(STAGE, 1.0)

    findings = Findings(
        **vars(screening),
        recorded_interval=recorded,
        interval=interval,
        lengthened=stride > 1,
        position_noise=noise,
        rest_radius=radius,
        filled_fixes=int(np.count_nonzero(~real)),
    )
    tracks = assemble(records, projection, regular, offsets, interval, resting, findings.home)
    return Cleaned(tracks, records, status, findings)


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
