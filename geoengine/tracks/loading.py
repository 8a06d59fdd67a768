"""From an input to `Tracks`: read, project and clean it, or take up what an earlier step left."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from geoengine.errors import InputError, OptionError
from geoengine.options import CleaningOptions, MeasuringOptions, Operation, parse_options
from geoengine.own_files import are_result_columns, earlier_settings
from geoengine.progress import Progress, silent
from geoengine.reading import distinct, read_records, release_memory
from geoengine.records import Records
from geoengine.tracks.cleaning import clean, resume
from geoengine.tracks.colonies import Colony
from geoengine.tracks.projection import Placed, choose_projection
from geoengine.tracks.tracks import COLONY_TRIP, MEASURED_WITH, Findings, Settings, Tracks

_NEGLIGIBLE = 0.02  # of the fixes; deleting a few bad ones leaves a study whole
_SETTINGS = tuple(asdict(Settings()))
_OF_CLEANING = {"home", "trim", "max_speed", "max_gap", "rest_radius", "deployments", "find_undeployed"}
_OF_CLEANING |= {"colony", "colony_radius", "find_colony"}
_OF_LOADING = set(vars(CleaningOptions())) - {"tracks", "interval", "window"}


def load_tracks(options: CleaningOptions, progress: Progress = silent, *, for_entropy: bool = True) -> Tracks:
    """Return the tracks that the options name. `Tracks`, or a fit's, are taken as they are unless told otherwise."""
    source = getattr(options.tracks[0], "with_states", options.tracks[0])
    if len(options.tracks) == 1 and isinstance(source, Tracks) and _suits(source, options, _OF_LOADING):
        settings = _settings(options, [asdict(source.settings)])
        return (
            source
            if settings == source.settings
            else replace(source, settings=settings, measured={}, scales={})
        )
    return tracks_of(place(options, progress), options, progress, for_entropy=for_entropy)


def place(options: CleaningOptions, progress: Progress) -> Placed:
    """Read the input, and put it on its grid."""
    sources = (
        each.to_geodataframe() if hasattr(each, "to_geodataframe") else each for each in options.tracks
    )
    records = read_records(replace(options, tracks=tuple(sources)), progress)
    return Placed.on(records, choose_projection(records, options.crs))


def tracks_of(
    placed: Placed,
    options: CleaningOptions,
    progress: Progress,
    *,
    for_entropy: bool = True,
    like: Findings | None = None,
) -> Tracks:
    """Return the tracks of rows that have been read and projected. `like` gives the thresholds of other tracks."""
    records = placed.records
    names = records.columns.column_names
    is_own = are_result_columns([*names, "animal", "time"]) and {"segment", "fix_status"} <= set(names)
    earlier = (earlier_settings(records.files) or _exported_settings(records)) if is_own else []
    settings, tracks = _settings(options, earlier), None
    if is_own and like is None:
        intervals = {record.get("interval") for record in earlier}
        places = dict.fromkeys(Colony(*place) for record in earlier for place in record.get("colonies", ()))
        tracks = resume(placed, settings, intervals.pop() if len(intervals) == 1 else None, list(places))
    if tracks is None or not _suits(tracks, options, _OF_CLEANING):
        tracks = clean(placed, options, settings, progress, for_entropy=for_entropy, like=like)
    release_memory()
    if not is_own:
        return tracks
    known = bool(earlier or set(_SETTINGS) & set(options.given))
    return _handed_on(
        replace(
            tracks,
            provenance=replace(tracks.provenance, is_own=True, earlier=tuple(earlier), knows_settings=known),
        )
    )


def _suits(tracks: Tracks, options: CleaningOptions, afresh: set[str]) -> bool:
    """Whether clean tracks are what the options ask for: their interval, and none of those that start `afresh`."""
    asked = any(
        getattr(options, name) != getattr(CleaningOptions, name) for name in afresh & set(options.given)
    )
    return not asked and abs((options.interval or tracks.interval) - tracks.interval) <= 1e-3


def _settings(options: CleaningOptions, earlier: Sequence[dict[str, Any]]) -> Settings:
    """Return the settings that were given, or else those of the step that wrote the input."""
    chosen = {name: getattr(options, name) for name in _SETTINGS if hasattr(options, name)}
    for name in set(_SETTINGS) - set(options.given):
        if len(values := {record[name] for record in earlier if name in record}) > 1:
            raise OptionError(
                f"The inputs were made with different values of --{name.replace('_', '-')}. Give the one to use."
            )
        if values:
            chosen[name] = values.pop()
    return Settings(**chosen)


def _exported_settings(records: Records) -> list[dict[str, Any]]:
    if MEASURED_WITH not in records.columns.column_names:
        return []
    texts = distinct(records.columns[MEASURED_WITH])[0].to_pylist()
    declared = Operation(MEASURED_WITH, "", "", "", "", MeasuringOptions)
    try:
        checked = [parse_options(declared, json.loads(text) | {"tracks": "exported"}) for text in texts]
    except TypeError, ValueError:
        raise InputError(
            f"Column {MEASURED_WITH!r} no longer holds the settings that were written to it."
        ) from None
    return [{name: getattr(options, name) for name in _SETTINGS} for options in checked]


def _handed_on(tracks: Tracks) -> Tracks:
    """Restore the releases and the destination of an earlier output, which its fixes may no longer reach."""
    provenance = replace(tracks.provenance, incomplete=_is_incomplete(tracks))
    release, release_time, home = tracks.release.copy(), tracks.release_time.copy(), tracks.home
    known, names = provenance.merged("releases"), tracks.identities.track_names
    is_resumed = provenance.findings is None
    if (is_resumed or provenance.incomplete) and (
        numbers := [at for at, name in enumerate(names) if name in known]
    ):
        lon, lat, release_time[numbers] = np.array([known[names[number]] for number in numbers]).T
        release[numbers] = tracks.projection.from_lonlat(lon, lat)
    if is_resumed and (place := provenance.agreed("home")):
        home = tracks.projection.from_lonlat(*place)
    return replace(tracks, release=release, release_time=release_time, home=home, provenance=provenance)


def _is_incomplete(tracks: Tracks) -> bool:
    """Whether a step or a filter left out fixes by what the animals were doing."""
    names, provenance = set(tracks.columns.column_names), tracks.provenance
    return (
        any(record.get("incomplete") or "target" in record for record in provenance.earlier)
        or ({"state", COLONY_TRIP} <= names and not tracks.at_colony.any())
        or {"fitted", "residual"} <= names  # an export of drivers; alone, it may say when a collar was fitted
        or ({"state", "entropy"} <= names and "residual_entropy" not in names and not tracks.resting.any())
        or (provenance.findings is None and _cut_from_company(tracks) > _NEGLIGIBLE * len(tracks))
    )


def _cut_from_company(tracks: Tracks) -> float:
    """Count the fixes that were cut out of the written segments at times when other tracks kept theirs."""
    after = tracks.offsets[1:-1]
    written = (
        tracks.columns["segment"].take(tracks.row[np.append(after - 1, after)]).to_numpy().reshape(2, -1)
    )
    after = after[(written[0] == written[1]) & (np.diff(tracks.segment_track) == 0)]
    if len(after) == 0:
        return 0
    start, end, times = tracks.time[after - 1], tracks.time[after], np.sort(tracks.time)
    others = np.searchsorted(times, end) - np.searchsorted(times, start, "right")
    return float(np.minimum(others, (end - start) / tracks.interval - 1).sum())
