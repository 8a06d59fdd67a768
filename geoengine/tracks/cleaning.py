"""From input rows to tracks of real fixes, with an account of every row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers
from geoengine.options import CleaningOptions
from geoengine.progress import Progress, silent
from geoengine.records import Status
from geoengine.tracks import rest
from geoengine.tracks.colonies import Colonies, Colony, attend, find_colonies
from geoengine.tracks.fixes import Fixes
from geoengine.tracks.projection import Placed
from geoengine.tracks.schedule import (
    EvenStretches,
    Stillness,
    choose_interval,
    find_silences,
    steps_holding,
    thin,
)
from geoengine.tracks.screening import STAGE, ordered_fixes, screen
from geoengine.tracks.tracks import COLONY_TRIP, Findings, Provenance, Settings, Thinned, Tracks

COARSEST_INTERVAL = 60.0
"""Seconds. Beyond this a window spans many behaviours, so that neither entropy nor rest means anything."""


def clean(
    placed: Placed,
    options: CleaningOptions,
    settings: Settings,
    progress: Progress = silent,
    *,
    for_entropy: bool = True,
    like: Findings | None = None,
) -> Tracks:
    """Set aside what is no fix of a live animal, thin bursts to the usual interval, and find silences and rest.

    `for_entropy` allows a longer interval than the recorded one, where steps are small against the noise.
    With `like`, the thresholds are those found for other tracks of the study, so that all are treated alike.
    """
    projection, window = placed.projection, settings.window
    live, status, jumps, screening = screen(placed, options, progress, like)
    breaks = np.isinf(live.elapsed)
    breaks[jumps] = True

    def spaced(interval: float) -> tuple[Spaced, EvenStretches, Floats]:
        spacing = Spaced(live, thin(live, breaks, interval), breaks, interval, settings)
        even = EvenStretches.of(spacing.fixes.time, spacing.offsets, interval, settings.max_gap)
        return spacing, even, even.at_ticks(spacing.fixes.xy)

    recorded = like.recorded_interval if like else choose_interval(live)
    interval = like.interval if like else options.interval or recorded
    spacing, even, xy = spaced(interval)
    noise, radius = (like.position_noise, like.rest_radius) if like else (None, options.rest_radius)
    stride = 1
    if like is None and interval <= COARSEST_INTERVAL:
        noise = rest.position_noise(xy, even.offsets, window)
        if for_entropy and options.interval is None and radius is None:
            stride = rest.choose_stride(xy, even.offsets, window, noise, interval)
        if stride > 1:
            interval = round(interval * stride, 3)
            spacing, even, xy = spaced(interval)
        if radius is None:
            radius = rest.choose_rest_radius(xy, even.offsets, window, noise)

    fixes = spacing.fixes
    stillness = Stillness(like.silence_radius, like.silence_speed) if like else Stillness.of(fixes, interval)
    waited = stillness.find(fixes, interval) & ~spacing.broken
    # A fix among long waits rests if they all ended where they began.
    idle = waited | np.isinf(fixes.elapsed)
    resting = idle & np.roll(idle, -1) & (waited | np.roll(waited, -1))
    if radius is not None:
        resting |= even.at_fixes(rest.find_rest(xy, even.offsets, window, radius))
    if noise is not None and options.rest_radius is None:
        resting |= rest.never_left(fixes.xy, fixes.offsets, window, noise, projection.crs is not None)
    track_count = len(placed.records.identities.track_names)
    colonies = find_colonies(fixes, track_count, projection, options, like.colonies if like else None)
    status[fixes.row] = np.where(resting, Status.RESTING, Status.USED)
    if colonies:
        status[fixes.row[colonies.hold(fixes, projection)]] = Status.AT_COLONY
    progress(STAGE, 1.0)

    findings = Findings(
        **vars(screening),
        recorded_interval=recorded,
        interval=interval,
        lengthened=stride > 1,
        position_noise=noise,
        rest_radius=radius,
        silence_radius=stillness.radius,
        silence_speed=stillness.speed,
        colonies=list(colonies.places) if colonies else [],
    )
    return spacing.tracks(placed, status, findings, waited, colonies)


def resume(placed: Placed, settings: Settings, interval: float | None, places: list[Colony]) -> Tracks | None:
    """Rebuild the tracks of an earlier output, with what is known of its interval and colonies; None if too changed.

    Cleaning twice is not the same as cleaning once: with rest and arrivals gone, the noise and the destination would
    be judged differently. The columns alone carry the earlier verdicts, so that a selection or an export still does.
    """
    records = placed.records
    labels = pa.array([status.label for status in Status])
    known = pc.index_in(records.columns["fix_status"].cast(pa.string()), value_set=labels)
    if known.null_count:
        return None
    status = np.where(records.status == Status.USED, known.to_numpy(), records.status).astype(np.uint8)
    stepping = (status <= Status.RESTING) | (status == Status.AT_COLONY)
    if not stepping.any():
        return None

    live = ordered_fixes(placed, stepping | (status == Status.THINNED))
    chosen = status[live.row] != Status.THINNED
    # A filter may have left thinned fixes of a track without any other.
    keep = np.isin(live.track, live.track[chosen]) if not chosen.all() else chosen
    live, chosen = live.where(keep), chosen[keep]
    fixes = live.where(chosen)
    if not np.isfinite(fixes.elapsed).any() or fixes.elapsed.min() <= 0:
        return None
    interval = interval or choose_interval(fixes)
    segment = records.columns["segment"].cast(pa.float64()).to_numpy()
    breaks = np.isinf(live.elapsed)
    is_new = np.diff(segment[fixes.row], prepend=np.nan) != 0
    if "p_state1" in records.columns.column_names:
        # Fixes with a state and those without are written apart, and each number their own segments.
        has_state = records.columns["p_state1"].is_valid().to_numpy()[fixes.row]
        is_new &= has_state == np.roll(has_state, 1)
    breaks[chosen] |= np.isfinite(fixes.elapsed) & is_new
    waited = Stillness.of(fixes, interval).find(fixes, interval)
    if COLONY_TRIP in records.columns.column_names and not (status == Status.AT_COLONY).any():
        # The stays at the colony were left out, and are neither steps nor rest.
        trip = np.nan_to_num(records.columns[COLONY_TRIP].cast(pa.float64()).to_numpy()[fixes.row])
        breaks[chosen] |= (was_home := np.diff(trip, prepend=0) != 0)
        waited &= ~was_home & (trip > 0)
    spacing = Spaced(live, chosen, breaks, interval, settings)
    count, colonies = len(records.identities.track_names), None
    if places:
        colonies = attend(fixes, count, placed.projection, places)
    elif (status == Status.AT_COLONY).any():  # an export, which has lost where they are
        colonies = find_colonies(fixes, count, placed.projection, CleaningOptions())
    return spacing.tracks(placed, status, None, waited, colonies)


@dataclass(frozen=True)
class Spaced:
    """The live fixes, and which of them are chosen to begin and end steps."""

    live: Fixes
    chosen: Flags
    breaks: Flags  # the live fixes that the animal did not reach by itself from the one before
    interval: float
    settings: Settings

    @cached_property
    def fixes(self) -> Fixes:
        return self.live.where(self.chosen)

    @cached_property
    def step(self) -> Integers:
        """The chosen fix that starts the step of each live one."""
        return steps_holding(self.chosen, self.breaks)

    @cached_property
    def broken(self) -> Flags:
        """Whether a break lies before each chosen fix."""
        if self.fixes is self.live:
            return self.breaks
        return np.bincount(self.step[self.breaks], minlength=len(self.fixes)) > 0

    @cached_property
    def offsets(self) -> Integers:
        """Where each segment starts among the chosen fixes, and then the end of the last."""
        starts = self.broken | find_silences(self.fixes.elapsed, self.interval, self.settings.max_gap)
        return np.append(np.flatnonzero(starts), len(starts))

    def tracks(
        self,
        placed: Placed,
        status: NDArray[np.uint8],
        findings: Findings | None,
        waited: Flags,
        colonies: Colonies | None,
    ) -> Tracks:
        """Join the fixes to what is known of their tracks."""
        records, live, fixes, firsts = placed.records, self.live, self.fixes, self.live.offsets[:-1]
        release = np.full((len(records.identities.track_names), 2), np.nan)
        release_time = np.full(len(release), np.nan)
        release[live.track[firsts]], release_time[live.track[firsts]] = live.xy[firsts], live.time[firsts]
        left = np.flatnonzero(~self.chosen)
        step = self.step[left] if len(left) else left
        own = status[fixes.row]
        return Tracks(
            xy=fixes.xy,
            time=fixes.time,
            row_altitude=records.altitude,
            row=fixes.row,
            resting=own != Status.USED,
            at_colony=own == Status.AT_COLONY,
            waited=waited,
            offsets=self.offsets,
            segment_track=fixes.track[self.offsets[:-1]],
            thinned=Thinned(live.xy[left], live.time[left], live.row[left], step),
            interval=self.interval,
            release=release,
            release_time=release_time,
            home=findings.home if findings else None,
            colonies=colonies,
            identities=records.identities,
            projection=placed.projection,
            clock=records.clock,
            columns=records.columns,
            provenance=Provenance(records.files, records.readings, records.warnings, status, findings),
            settings=self.settings,
        )
