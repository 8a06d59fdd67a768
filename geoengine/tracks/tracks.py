"""The columnar form of clean tracks, which every measure and model works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags, Floats, Integers, run_index, run_offsets
from geoengine.errors import InputError
from geoengine.reading.arrow import floats
from geoengine.records import Clock, Identities, Status
from geoengine.tracks.herding import is_one_herd
from geoengine.tracks.projection import Projection


@dataclass(frozen=True)
class Tracks:
    """Fixes at one interval, ordered by track and time.

    A segment is a regular, gap-free run of one track: segment k is `offsets[k]:offsets[k + 1]`. No window,
    step or transition crosses a segment's end.
    """

    xy: Floats  # (fixes, 2), metres on the projection's grid
    time: Floats
    altitude: Floats | None
    row: Integers  # the input row behind each fix; -1 where a missed fix was filled in
    resting: Flags
    offsets: Integers
    segment_track: Integers
    interval: float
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
    def one_herd(self) -> bool:
        """Whether all the animals moved together."""
        return is_one_herd(self)

    def where(self, keep: Flags) -> "Tracks":
        """Return some of the fixes. Segments are cut where fixes are left out."""
        fix = np.flatnonzero(keep)
        offsets = run_offsets(self.segment[fix], fix - np.arange(len(fix)))
        return replace(
            self,
            xy=self.xy[fix],
            time=self.time[fix],
            altitude=None if self.altitude is None else self.altitude[fix],
            row=self.row[fix],
            resting=self.resting[fix],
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
        """Return one of the input's columns at each fix; NaN where it is empty or the fix was filled in."""
        column = self.column(name)
        try:
            values = floats(column.cast(pa.string()).cast(pa.float64()) if _is_text(column.type) else column)
        except pa.ArrowException as problem:
            raise InputError(f"Column {name!r} does not hold numbers: {problem}.") from None
        return np.where(self.row >= 0, values[self.row], np.nan)

    def to_geodataframe(self) -> Any:
        """Return a point for each real fix, with its track, time and the input's own columns."""
        import geopandas

        real = np.flatnonzero(self.row >= 0)
        seconds = self.time[real]
        frame = self.columns.take(self.row[real]).to_pandas()
        frame = frame.assign(
            track=np.array(self.identities.track_names)[self.track[real]],
            animal=np.array(self.identities.animal_names)[self.animal[real]],
            time=seconds if self.clock is Clock.ELAPSED else np.rint(seconds * 1000).astype("datetime64[ms]"),
            segment=self.segment[real] + 1,
            fix_status=np.where(self.resting[real], Status.RESTING.label, Status.USED.label),
        )
        if self.clock is Clock.UTC:
            frame["time"] = frame["time"].dt.tz_localize("UTC")
        geometry = geopandas.points_from_xy(*self.xy[real].T)
        return geopandas.GeoDataFrame(frame, geometry=geometry, crs=self.projection.crs)

    @staticmethod
    def from_geodataframe(frame: Any, **options: Any) -> "Tracks":
        """Project and clean the fixes of a GeoDataFrame. The options are those of `prepare`."""
        from geoengine.steps.preparing import tracks_from

        return tracks_from(frame, options)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind))
