"""The layer `fixes`, which each step writes and the next one reads."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers
from geoengine.own_files import STATELESS_FIXES
from geoengine.reading import named_after
from geoengine.records import Clock, Identities, Records, Status
from geoengine.store.vectors import RESERVED_COLUMNS, Layer, points
from geoengine.tracks.projection import Placed
from geoengine.tracks.tracks import COLONY_TRIP, MEASURED_WITH, Tracks

# These names tell a later step how to read the layer, so an input column may not keep one by chance.
_MEANINGFUL = {
    "track",
    "animal",
    "tracked_with",
    "time",
    "altitude",
    "segment",
    "fix_status",
    *RESERVED_COLUMNS,
}
_STATE_COLUMN = re.compile(r"state|state_name|p_state\d+|residual_.+")
_OF_STEP = re.compile(r"step|speed|turn|residual_.+")


def fix_layer(
    tracks: Tracks, fix: Integers, values: Mapping[str, Any], settings: Mapping[str, Any] | None = None
) -> Layer:
    """Return some fixes of the tracks and those thinned from their steps, with `values` and the input's own columns.

    Each of `values` has an entry for each of `fix`, or for each row of the layer. A thinned fix takes the values of
    its step, but for those that measure the step itself.
    """
    xy, time, row, step = tracks.with_thinned(fix)
    segment = tracks.segment[fix] + 1
    if tracks.colonies:
        values = {**values, COLONY_TRIP: trip_numbers(tracks, tracks.trip)[fix]}
        # A stay at the colony that is left out ends a segment, or it would be read back as a step.
        left_out = tracks.at_colony.copy()
        left_out[fix] = False
        segment += np.cumsum(np.diff(np.cumsum(left_out)[fix], prepend=0) > 0, dtype=segment.dtype)
    if len(step) > len(fix):
        own = pa.array(step, mask=row != tracks.row[fix[step]])
        values = {
            name: column
            if len(column) == len(step)
            else pa.array(column, from_pandas=True).take(own if _OF_STEP.fullmatch(name) else step)
            for name, column in values.items()
        }
    return _layer(tracks, row, tracks.track[fix[step]], xy, time, segment[step], values, settings or {})


def stateless_layer(tracks: Tracks, fix: Integers) -> Layer:
    """Return the fixes that `fixes` leaves out: at a colony, at rest or alone. With them, the tracks are whole."""
    stale = [name for name in tracks.columns.column_names if _STATE_COLUMN.fullmatch(name)]
    own = tracks.columns.drop_columns(stale) if tracks.provenance.is_own else tracks.columns
    return replace(fix_layer(replace(tracks, columns=own), fix, {}), name=STATELESS_FIXES, settings={})


def trip_numbers(tracks: Tracks, trip: Integers) -> Integers:
    """Return the trip of each fix, counted from 1 within its track; 0 where it is on none."""
    earliest = np.full(len(tracks.identities.track_names), len(trip))
    np.minimum.at(earliest, tracks.track[trip >= 0], trip[trip >= 0])
    return np.where(trip >= 0, trip + 1 - earliest[tracks.track], 0)


def every_row_layer(tracks: Tracks, placed: Placed) -> Layer:
    """Return all input rows in the order read, at their `placed` positions."""
    records = placed.records
    live = tracks.with_thinned(np.arange(len(tracks)))
    time, segment = records.time.copy(), np.zeros(len(placed.xy), dtype=np.int32)
    time[live.row], segment[live.row] = live.time, tracks.segment[live.step] + 1
    return _layer(
        tracks, np.arange(len(time)), records.track, placed.xy, time, segment, _origins(records), {}
    )


def _origins(records: Records) -> dict[str, Any]:
    """Return the file and the folder of each row's track, where they differ, which one layer would otherwise lose."""
    columns = {}
    for kind in {"file", "folder"} - set(map(str.lower, records.columns.column_names)):
        names = [named_after(path, kind) for path in records.identities.file_of_track]
        if len(set(names)) > 1:
            columns[kind] = pa.array(names).take(records.track)
    return dict(sorted(columns.items()))


def identity_columns(identities: Identities, track: Integers) -> dict[str, Any]:
    """Return the columns that say whose each row is."""
    columns = {
        "track": pa.array(identities.track_names).take(track),
        "animal": pa.array(identities.animal_names).take(identities.animal_of_track[track]),
    }
    if identities.group_of_track is not None:
        columns["tracked_with"] = pa.array(identities.group_names).take(identities.group_of_track[track])
    return columns


def time_column(seconds: Floats, clock: Clock) -> pa.Array:
    """Return date-times to the millisecond, or plain seconds if the input had no dates."""
    if clock is Clock.ELAPSED:
        return pa.array(seconds, from_pandas=True)
    milliseconds = pa.array(np.rint(seconds * 1000), from_pandas=True).cast(pa.int64())
    return milliseconds.cast(pa.timestamp("ms", "UTC" if clock is Clock.UTC else None))


def _layer(
    tracks: Tracks,
    row: Integers,
    track: Integers,
    xy: Floats,
    time: Floats,
    segment: Integers,
    values: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Layer:
    provenance, own_columns = tracks.provenance, tracks.columns
    columns = identity_columns(tracks.identities, track) | {
        "time": time_column(time, tracks.clock),
        **values,
        "segment": pa.array(segment, mask=segment == 0),
        "fix_status": pa.array([status.label for status in Status]).take(provenance.status[row]),
    }
    if tracks.row_altitude is not None:
        columns["altitude"] = tracks.row_altitude[row]
    if unusual := tracks.settings.unusual():
        columns[MEASURED_WITH] = pa.repeat(unusual, len(row))
    reserved = _MEANINGFUL | {name.lower() for name in columns}
    taken = reserved | {name.lower() for name in own_columns.column_names}
    for name, own in zip(own_columns.column_names, own_columns.columns, strict=True):
        # An earlier step's results give way to this step's, all of them if it fitted more states.
        renewed = name in (*columns, MEASURED_WITH, COLONY_TRIP) or (
            "state" in values and _STATE_COLUMN.fullmatch(name)
        )
        if renewed and provenance.is_own:
            continue
        column = _plain(own.take(row))
        if name.lower() in reserved:
            if _same(column, columns.get(name.lower())):
                continue
            while name.lower() in taken:
                name = f"input_{name}"
        reserved.add(name.lower())
        taken.add(name.lower())
        columns[name] = column
    described = provenance.merged("covariates")
    handed_on = {
        **({"covariates": described} if described else {}),
        **asdict(tracks.settings),
        **settings,
        **_places(tracks),
    }
    if provenance.incomplete:
        handed_on["incomplete"] = True
    if "state" in values and tracks.units.noun == "herd" and not tracks.units.of_track.any():
        handed_on["one_herd"] = True
    return Layer("fixes", "Point", points(xy), columns, handed_on)


def _places(tracks: Tracks) -> dict[str, Any]:
    """Return the release of each track, the destination, the colonies and the interval, for a later step."""
    present = np.flatnonzero(np.isfinite(tracks.release_time))
    starts = np.column_stack(
        [tracks.projection.to_lonlat(tracks.release[present]), tracks.release_time[present]]
    )
    names = tracks.identities.track_names
    return {
        "interval": tracks.interval,
        "releases": {names[track]: start for track, start in zip(present, starts.tolist(), strict=True)},
        "home": None if tracks.home is None else tracks.projection.to_lonlat(tracks.home).tolist(),
        **({"colonies": tracks.colonies.places} if tracks.colonies else {}),
    }


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the column in a type that a GeoPackage has."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_duration(kind) or pa.types.is_nested(kind):
        return pa.chunked_array(
            [[None if one is None else str(one) for one in column.to_pylist()]], pa.string()
        )
    return column.cast(pa.string() if pa.types.is_time(kind) or pa.types.is_null(kind) else kind)


def _same(own: pa.ChunkedArray, ours: Any) -> bool:
    if ours is None:
        return False
    ours = pa.chunked_array([pa.array(ours, from_pandas=True)])
    try:
        return bool(own.cast(ours.type).equals(ours))
    except pa.ArrowException:
        return False
