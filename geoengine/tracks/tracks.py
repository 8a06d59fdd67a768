"""`Tracks`: the one table that every measure and model works on."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, run_index, run_offsets
from geoengine.errors import InputError
from geoengine.options import MeasuringOptions, Operation, parse_options
from geoengine.reading import floats
from geoengine.records import Clock, Identities, Status
from geoengine.tracks.colonies import Colonies, Colony, TripBounds, split_trips
from geoengine.tracks.fixes import Fixes
from geoengine.tracks.projection import Projection
from geoengine.tracks.schedule import EvenStretches
from geoengine.tracks.screening import Screening
from geoengine.wording import counted, duration

_ON_SCHEDULE = 0.1  # of the interval: about the time that a receiver takes to find its satellites
_MOMENTS, _MOST_COMPANIONS = 50, 200
_CLOSER = 3  # times nearer to each other than their ranges alone would put them

MEASURED_WITH = "measured_with"
"""The column that keeps settings other than the defaults through an export, which loses the file's own record."""

COLONY_TRIP = "colony_trip"
"""The column that numbers each track's trips, and so keeps them apart once the fixes at the colony are left out."""


@dataclass(frozen=True)
class Settings:
    """What the measured values depend on, and so what every later step must share."""

    window: int = MeasuringOptions.window
    dimension: int = MeasuringOptions.dimension
    lag: int = MeasuringOptions.lag
    scaling: str = MeasuringOptions.scaling
    use_altitude: bool = MeasuringOptions.use_altitude
    max_gap: float | None = None

    def unusual(self) -> str:
        """Return those that differ from the defaults, as JSON; nothing if none does."""
        changed = dict(asdict(self).items() - asdict(Settings()).items())
        return json.dumps(changed, sort_keys=True) if changed else ""


class Column(NamedTuple):
    """A value at each fix, NaN where there is none."""

    values: Floats
    unit: str = ""
    family: str = ""  # of the distribution that suits it, if that is known
    window: int = 1  # the fixes behind each value


@dataclass(frozen=True)
class Findings(Screening):
    """What cleaning worked out from the data: its thresholds, and then its counts."""

    recorded_interval: float
    interval: float
    lengthened: bool  # the interval, so that steps stand clear of the noise
    position_noise: float | None
    rest_radius: float | None
    silence_radius: float
    silence_speed: float
    colonies: list[Colony]


@dataclass(frozen=True)
class Provenance:
    """Where some tracks came from, and what became of each input row."""

    files: tuple[Path, ...]
    readings: tuple[dict[str, Any], ...]
    warnings: tuple[str, ...]
    status: NDArray[np.uint8]
    findings: Findings | None  # None if an earlier step cleaned them
    is_own: bool = False  # the input is an output of geoengine, or an export of one
    earlier: tuple[dict[str, Any], ...] = ()  # what each such file records of the step that wrote it
    knows_settings: bool = True  # False if an export lost them
    incomplete: bool = False  # an earlier step or a filter left out fixes, such as those at rest

    def agreed(self, key: str) -> Any:
        """Return what all the earlier records say, or None."""
        values = [record.get(key) for record in self.earlier]
        return values[0] if values and values.count(values[0]) == len(values) else None

    def merged(self, key: str) -> dict[str, Any]:
        """Return the entries that the earlier records hold under a key."""
        return {name: value for record in self.earlier for name, value in record.get(key, {}).items()}


class Units(NamedTuple):
    """What counts as independent: each "group" that the input names, else each "herd" if any, else each "animal"."""

    of_track: Integers
    noun: str


class Thinned(NamedTuple):
    """Real fixes that lie within a step, as those of a burst do."""

    xy: Floats
    time: Floats
    row: Integers
    step: Integers  # the fix of the tracks that starts that step

    def take(self, rows: Any) -> Thinned:
        return Thinned(self.xy[rows], self.time[rows], self.row[rows], self.step[rows])


@dataclass(frozen=True, repr=False, eq=False)
class Tracks:
    """Real fixes at their own times, ordered by track and time, about `interval` apart or more.

    A segment is a run of one track without a silence or a jump: segment k is `offsets[k]:offsets[k + 1]`. No
    window, step or transition crosses a segment's end.
    """

    xy: Floats  # (fixes, 2), metres on the projection's grid
    time: Floats
    row_altitude: Floats | None  # indexed by `row`
    row: Integers  # the input row behind each fix
    resting: Flags
    at_colony: Flags  # these are resting too
    waited: Flags  # the fix ends a long wait where it began
    offsets: Integers
    segment_track: Integers
    thinned: Thinned
    interval: float  # the usual one
    release: Floats  # (tracks, 2), where each track starts
    release_time: Floats  # (tracks,)
    home: Floats | None  # the destination that the tracks share
    colonies: Colonies | None  # the central places that they make trips from
    identities: Identities
    projection: Projection
    clock: Clock
    columns: pa.Table  # the input's own columns, indexed by `row`
    provenance: Provenance
    settings: Settings
    scales: dict[str, float] = field(default_factory=dict)  # that measures judged from the study, by name
    measured: dict[str, Column] = field(default_factory=dict)  # so far; `measures.measure` fills it
    state_names: tuple[str, ...] = ()  # if the states of a fit are among `measured`
    warnings: tuple[str, ...] = ()  # what to weigh, for users of the library

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        tracks, animals = counted(len(np.unique(self.segment_track)), "track"), len(np.unique(self.animal))
        fixes = counted(len(self) + len(self.thinned.row), "fix")
        head = f"Tracks({fixes} in {tracks} of {counted(animals, 'animal')}, {duration(self.interval)} apart)"
        return "\nWarning: ".join([head, *self.warnings])

    @cached_property
    def segment(self) -> Integers:
        """The segment of each fix."""
        return run_index(self.offsets)

    @cached_property
    def track(self) -> Integers:
        """The track of each fix."""
        return self.segment_track[self.segment]

    @property
    def altitude(self) -> Floats | None:
        return None if self.row_altitude is None else self.row_altitude[self.row]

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
    def rested(self) -> Flags:
        """Whether the time from the previous fix to each was rest: a wait that went nowhere, or a step beside rest."""
        return self.waited | ((np.roll(self.seconds, 1) > 0) & (self.resting | np.roll(self.resting, 1)))

    @cached_property
    def attended(self) -> Flags:
        """Whether that rest was at the colony, or on the step to it or from it."""
        return self.rested & (self.at_colony | np.roll(self.at_colony, 1))

    @cached_property
    def colony_distance(self) -> Floats:
        """The metres from each fix to its track's colony; NaN without one."""
        if self.colonies is None:
            return np.full(len(self), np.nan)
        return self.colonies.distance(self.xy, self.track, self.projection)

    def trip_bounds(self, shortest: float | None = None, return_radius: float | None = None) -> TripBounds:
        """Return the trips that last at least `shortest` seconds. Each colony has a default for both arguments."""
        if self.colonies is None:
            return TripBounds(*np.empty((2, 0), dtype=int), *np.empty((2, 0), dtype=bool))
        visited, distance = np.zeros(len(self), dtype=bool), self.colony_distance
        if self.provenance.is_own and COLONY_TRIP in self.columns.column_names and not self.at_colony.any():
            number = np.nan_to_num(self.numbers(COLONY_TRIP))
            visited, distance = np.diff(number, prepend=0) != 0, np.where(number > 0, distance, 0)
            shortest = shortest or 0.0
        fixes, joined = Fixes(self.xy, self.time, self.track, self.row), np.roll(self.seconds, 1) > 0
        return split_trips(
            self.colonies,
            fixes,
            distance,
            self.at_colony,
            joined,
            visited,
            shortest,
            return_radius,
        )

    @cached_property
    def trip(self) -> Integers:
        """The trip of each fix, from 0 through the study; -1 at the colony, on a short outing, or without a colony."""
        return self.trip_bounds().of_fixes(self.at_colony)

    @cached_property
    def even(self) -> EvenStretches:
        """The evenly sampled stretches."""
        return EvenStretches.of(self.time, self.offsets, self.interval, self.settings.max_gap)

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
        both = Thinned._make(
            np.concatenate([a, b[inside.step >= 0]]) for a, b in zip(own, inside, strict=True)
        )
        return both.take(np.lexsort((both.time, both.step)))

    @cached_property
    def units(self) -> Units:
        """The independent units, which every interval, test and fold rests on."""
        who = self.identities
        if who.group_of_track is not None:
            return Units(who.group_of_track, "group")
        herd = (
            np.zeros(len(who.animal_names), dtype=int)
            if self.provenance.agreed("one_herd")
            else find_herds(self)
        )
        return Units(herd[who.animal_of_track], "herd" if herd.max() + 1 < len(herd) else "animal")

    def status_given(self, has_state: Flags) -> NDArray[np.uint8]:
        """Return the status of each input row, where no fix counts as used or thinned unless it has a state."""
        status = self.provenance.status.copy()
        for row, step in ((self.row, slice(None)), (self.thinned.row, self.thinned.step)):
            without = ~has_state[step]
            kinds = [self.at_colony[step][without], self.resting[step][without]]
            status[row[without]] = np.select(kinds, [Status.AT_COLONY, Status.RESTING], Status.ISOLATED)
        return status

    def where(self, keep: Flags) -> Tracks:
        """Return some of the fixes. Segments are cut where fixes are left out."""
        fix = np.flatnonzero(keep)
        offsets = run_offsets(self.segment[fix], fix - np.arange(len(fix)))
        thinned = self.thinned.take(keep[self.thinned.step])
        measured = self.measured.copy()  # another thread may add to it
        return replace(
            self,
            xy=self.xy[fix],
            time=self.time[fix],
            row=self.row[fix],
            resting=self.resting[fix],
            at_colony=self.at_colony[fix],
            waited=self.waited[fix] & np.roll(keep, 1)[fix],
            thinned=thinned._replace(step=np.searchsorted(fix, thinned.step)),
            offsets=offsets,
            measured={name: each._replace(values=each.values[fix]) for name, each in measured.items()},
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
        status = np.array([each.label for each in Status])[self.provenance.status[row]]
        frame = self.columns.take(row).to_pandas()
        frame = frame.assign(
            track=np.array(self.identities.track_names)[self.track[step]],
            animal=np.array(self.identities.animal_names)[self.animal[step]],
            time=seconds if self.clock is Clock.ELAPSED else np.rint(seconds * 1000).astype("datetime64[ms]"),
            segment=self.segment[step] + 1,
            fix_status=status,
        )
        if unusual := self.settings.unusual():
            frame[MEASURED_WITH] = unusual
        if self.clock is Clock.UTC:
            frame["time"] = frame["time"].dt.tz_localize("UTC")
        geometry = geopandas.points_from_xy(*xy.T)
        return geopandas.GeoDataFrame(frame, geometry=geometry, crs=self.projection.crs)

    @staticmethod
    def from_geodataframe(frame: Any, **options: Any) -> Tracks:
        """Project and clean the fixes of a GeoDataFrame. The options are those of `prepare`."""
        from geoengine.tracks.loading import load_tracks  # which makes Tracks, and so imports this module

        declared = Operation("from_geodataframe", "", "", "", "", MeasuringOptions)
        return load_tracks(parse_options(declared, options | {"tracks": frame}))


def find_herds(tracks: Tracks) -> Integers:
    """Return the herd of each animal, which is its own unless it kept company with others.

    Two animals are of one herd if, for most of the time that either moves, they are much nearer than at other times.
    Those that merely share a range or a colony are as far apart at one time as at any two. Times without dates may
    each count from the track's own start, and so tell nothing.
    """
    herd = np.arange(len(tracks.identities.animal_names))
    if tracks.clock is Clock.ELAPSED or len(herd) == 1:
        return herd
    order = np.argsort(tracks.time[tracks.offsets[:-1]], kind="stable")
    animal = tracks.identities.animal_of_track[tracks.segment_track[order]]
    fixes = {
        each: np.concatenate([np.arange(*tracks.offsets[k : k + 2]) for k in order[animal == each]])
        for each in np.unique(animal)
    }
    moving = [own if tracks.resting[own].all() else own[~tracks.resting[own]] for own in fixes.values()]
    sample = np.array([own[np.linspace(0, len(own) - 1, _MOMENTS).astype(int)] for own in moving])
    moment, place, random = tracks.time[sample], tracks.xy[sample], np.random.default_rng(0)
    present = np.array(list(fixes))
    for other in present[:: len(present) // _MOST_COMPANIONS + 1]:
        own = fixes[other]
        then = own[np.searchsorted(tracks.time[own], moment - tracks.interval / 2).clip(max=len(own) - 1)]
        # It was tracked at that moment if it has a fix then, or was on a step that ends later.
        ahead = tracks.time[then] - moment
        tracked = (np.abs(ahead) <= tracks.interval) | ((ahead > 0) & (ahead <= tracks.seconds[then - 1]))
        first, stop = (
            np.searchsorted(tracks.segment_track, tracks.track[then], side) for side in ("left", "right")
        )
        whenever = random.integers(tracks.offsets[first], tracks.offsets[stop])
        now, otherwise = (np.linalg.norm(tracks.xy[there] - place, axis=2) for there in (then, whenever))
        usual = np.ma.median(np.ma.array(otherwise, mask=~tracked), axis=1).filled(0)
        together = (tracked & (_CLOSER * now < usual[:, None])).mean(axis=1) > 0.5
        herd[np.isin(herd, herd[present[together]])] = herd[other]
    return np.unique(herd, return_inverse=True)[1]


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind))
