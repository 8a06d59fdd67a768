"""The columnar form of clean tracks, which every measure and model works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags, Floats, Integers, run_index, run_offsets
from geoengine.errors import InputError
from geoengine.reading import floats
from geoengine.records import Clock, Identities, Status
from geoengine.tracks.herding import is_one_herd
from geoengine.tracks.projection import Projection
from geoengine.tracks.schedule import EvenStretches

_ON_SCHEDULE = 0.1  # of the interval: about the time that a receiver takes to find its satellites


class Thinned(NamedTuple):
    """Real fixes that lie within a step, as those of a burst do."""

    xy: Floats
    time: Floats
    row: Integers
    step: Integers  # the fix of the tracks that starts that step


@dataclass(frozen=True)
class Tracks:
    """Real fixes at their own times, ordered by track and time, about `interval` apart or more.

    A segment is a run of one track without a silence or a jump: segment k is `offsets[k]:offsets[k + 1]`. No
    window, step or transition crosses a segment's end.
    """

    xy: Floats  # (fixes, 2), metres on the projection's grid
    time: Floats
    altitude: Floats | None
    row: Integers  # the input row behind each fix
    resting: Flags
    waited: Flags  # the fix ends a long wait where it began
    offsets: Integers
    segment_track: Integers
    thinned: Thinned
    interval: float  # the usual one
    max_gap: float | None  # the longest step, if the user set it
    release: Floats  # (tracks, 2), where each track starts
    release_time: Floats  # (tracks,)
    home: Floats | None  # the destination that the tracks share
    identities: Identities
    projection: Projection
    clock: Clock
    columns: pa.Table  # the input's own columns, indexed by `row`
    incomplete: bool = False  # an earlier step or a filter left out fixes, such as those at rest

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def segment(self) -> Integers:
        """The segment of each fix."""
        return run_index(self.offsets)

    @cached_property
    def track(self) -> Integers:
        """The track of each fix."""
        return self.segment_track[self.segment]

    @property
    def animal(self) -> Integers:
        """The animal of each fix."""
        return self.identities.animal_of_track[self.track]

    @cached_property
    def seconds(self) -> Floats:
        """The duration of the step that leaves each fix; 0 at the end of a segment."""
        seconds = np.diff(self.time, append=0.0)
        seconds[self.offsets[1:] - 1] = 0
        return seconds

    @property
    def durations(self) -> Floats:
        """The same in usual intervals; exactly 1 for a step that is on schedule, and at the end of a segment."""
        durations = self.seconds / self.interval
        return np.where((durations == 0) | (np.abs(durations - 1) <= _ON_SCHEDULE), 1.0, durations)

    @cached_property
    def even(self) -> EvenStretches:
        """The evenly sampled stretches."""
        return EvenStretches.of(self.time, self.offsets, self.interval, self.max_gap)

    @property
    def tracked_seconds(self) -> Floats:
        """The time from each track's first live fix to its last."""
        first, last = np.full((2, len(self.identities.track_names)), np.nan)
        ends = np.append(self.offsets[:-1], self.offsets[1:] - 1)
        for fix, time in ((ends, self.time[ends]), (self.thinned.step, self.thinned.time)):
            np.fmin.at(first, self.track[fix], time)
            np.fmax.at(last, self.track[fix], time)
        return np.nan_to_num(last - first)

    def with_thinned(self, fix: Integers) -> Thinned:
        """Return some fixes together with those thinned from their steps, in order. `step` indexes `fix`."""
        own = Thinned(self.xy.take(fix, axis=0), self.time[fix], self.row[fix], np.arange(len(fix)))
        if len(self.thinned.step) == 0:
            return own
        place = np.full(len(self), -1)
        place[fix] = own.step
        inside = self.thinned._replace(step=place[self.thinned.step])
        both = Thinned(*(np.concatenate([a, b[inside.step >= 0]]) for a, b in zip(own, inside, strict=True)))
        order = np.lexsort((both.time, both.step))
        return Thinned(*(values[order] for values in both))

    @cached_property
    def one_herd(self) -> bool:
        """Whether all the animals moved together."""
        return is_one_herd(self)

    def where(self, keep: Flags) -> "Tracks":
        """Return some of the fixes. Segments are cut where fixes are left out."""
        fix = np.flatnonzero(keep)
        offsets = run_offsets(self.segment[fix], fix - np.arange(len(fix)))
        thinned = Thinned(*(values[keep[self.thinned.step]] for values in self.thinned))
        return replace(
            self,
            xy=self.xy[fix],
            time=self.time[fix],
            altitude=None if self.altitude is None else self.altitude[fix],
            row=self.row[fix],
            resting=self.resting[fix],
            waited=self.waited[fix] & np.roll(keep, 1)[fix],
            thinned=thinned._replace(step=np.searchsorted(fix, thinned.step)),
            offsets=offsets,
            segment_track=self.track[fix[offsets[:-1]]],
        )

    def column(self, name: str) -> pa.ChunkedArray:
        """Return one of the input's columns, in any letter case, with a value for each input row."""
        names = self.columns.column_names
        matches = [name] if name in names else [other for other in names if other.lower() == name.lower()]
        if len(matches) != 1:
            raise InputError(f"The tracks have no column {name!r}. They have: {', '.join(names)}.")
        return self.columns[matches[0]]

    def numbers(self, name: str) -> Floats:
        """Return one of the input's columns at each fix; NaN where it is empty."""
        column = self.column(name)
        try:
            values = floats(column.cast(pa.string()).cast(pa.float64()) if _is_text(column.type) else column)
        except pa.ArrowException as problem:
            raise InputError(f"Column {name!r} does not hold numbers: {problem}.") from None
        return values[self.row]

    def to_geodataframe(self) -> Any:
        """Return a point for each real fix, with its track, time and the input's own columns."""
        import geopandas

        xy, seconds, row, step = self.with_thinned(np.arange(len(self)))
        status = np.where(self.resting[step], Status.RESTING.label, Status.USED.label)
        frame = self.columns.take(row).to_pandas()
        frame = frame.assign(
            track=np.array(self.identities.track_names)[self.track[step]],
            animal=np.array(self.identities.animal_names)[self.animal[step]],
            time=seconds if self.clock is Clock.ELAPSED else np.rint(seconds * 1000).astype("datetime64[ms]"),
            segment=self.segment[step] + 1,
            fix_status=np.where(row == self.row[step], status, Status.THINNED.label),
        )
        if self.clock is Clock.UTC:
            frame["time"] = frame["time"].dt.tz_localize("UTC")
        geometry = geopandas.points_from_xy(*xy.T)
        return geopandas.GeoDataFrame(frame, geometry=geometry, crs=self.projection.crs)

    @staticmethod
    def from_geodataframe(frame: Any, **options: Any) -> "Tracks":
        """Project and clean the fixes of a GeoDataFrame. The options are those of `prepare`."""
        from geoengine.steps.preparing import tracks_from

        return tracks_from(frame, options)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind))
