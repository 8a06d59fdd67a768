"""The step that every operation on tracks starts with: read, project, clean, and say what was done."""

from dataclasses import replace
from typing import Any

import numpy as np

from geoengine.options import OPERATIONS
from geoengine.options.measuring import CleaningOptions
from geoengine.options.parsing import parse_options
from geoengine.own_files import earlier_settings
from geoengine.progress import Progress, silent
from geoengine.reading import read_records, release_memory
from geoengine.records import Status
from geoengine.result import Result
from geoengine.steps.incomplete import is_incomplete
from geoengine.steps.screening_summary import describe_screening
from geoengine.tracks.cleaning import Cleaned, Findings, clean
from geoengine.tracks.projection import Placed, choose_projection
from geoengine.tracks.resuming import resume, was_cleaned
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted, duration

_REASONS = {
    Status.NO_POSITION: "without a position",
    Status.NO_TIME: "without a readable time",
    Status.MARKED_OUTLIER: "marked as outliers in the input",
    Status.NOT_DEPLOYED: "not on a live, free animal",
    Status.DUPLICATE: "duplicated",
    Status.SPIKE: "in speed spikes",
    Status.AFTER_ARRIVAL: "after arrival",
    Status.ISOLATED: "among too few others to be given a state",
}


def prepare_tracks(options: CleaningOptions, progress: Progress, *, for_entropy: bool = True) -> Cleaned:
    """Return clean tracks from the input. Fixes that an earlier step wrote are taken as they are."""
    return clean_placed(place_records(options, progress), options, progress, for_entropy=for_entropy)


def place_records(options: CleaningOptions, progress: Progress) -> Placed:
    """Read the input, and put it on its grid."""
    records = read_records(options, progress)
    return Placed.on(records, choose_projection(records, options.crs))


def clean_placed(
    placed: Placed, options: CleaningOptions, progress: Progress, *, for_entropy: bool
) -> Cleaned:
    """Return clean tracks from rows that have been read and projected."""
    if (cleaned := resume_with_places(placed, options)) is None:
        cleaned = clean(placed, options, progress, for_entropy=for_entropy)
        # The first fix that is left is not where the track began.
        if was_cleaned(placed.records) and (later := _as_handed_on(cleaned).tracks).incomplete:
            cleaned = replace(cleaned, tracks=replace(later, home=cleaned.tracks.home))
    release_memory()
    return cleaned


def resume_with_places(placed: Placed, options: CleaningOptions) -> Cleaned | None:
    """Take up an earlier output with its releases and destination, which its fixes may no longer reach."""
    intervals = {settings.get("interval") for settings in earlier_settings(placed.records.files)}
    cleaned = resume(placed, options, intervals.pop() if len(intervals) == 1 else None)
    return None if cleaned is None else _as_handed_on(cleaned)


def _as_handed_on(cleaned: Cleaned) -> Cleaned:
    tracks, earlier = cleaned.tracks, earlier_settings(cleaned.records.files)
    known = {name: start for settings in earlier for name, start in settings.get("releases", {}).items()}
    numbers = [number for number, name in enumerate(tracks.identities.track_names) if name in known]
    lon, lat, time = np.reshape(
        [known[tracks.identities.track_names[number]] for number in numbers], (-1, 3)
    ).T
    release, release_time = tracks.release.copy(), tracks.release_time.copy()
    if numbers:
        release[numbers], release_time[numbers] = tracks.projection.from_lonlat(lon, lat), time
    homes = {tuple(settings["home"]) for settings in earlier if settings.get("home")}
    home = tracks.projection.from_lonlat(*homes.pop()) if len(homes) == 1 else None
    incomplete = is_incomplete(cleaned, earlier)
    tracks = replace(tracks, release=release, release_time=release_time, home=home, incomplete=incomplete)
    return replace(cleaned, tracks=tracks)


def tracks_from(source: Any, given: dict[str, Any]) -> Tracks:
    """Return the clean tracks of a source, for use in Python."""
    declared = replace(OPERATIONS["prepare"], options_type=CleaningOptions)
    return prepare_tracks(parse_options(declared, given | {"tracks": source}), silent).tracks


def cleaning_account(cleaned: Cleaned) -> Result:
    """Say what was read, and what was set aside and why."""
    tracks, records, findings = cleaned.tracks, cleaned.records, cleaned.findings
    counts = np.bincount(cleaned.status, minlength=len(Status)).tolist()
    identities, grid = tracks.identities, tracks.projection.describe()
    present = np.unique(tracks.segment_track)
    summary: dict[str, Any] = {
        "inputs": [str(path) for path in records.files],
        "readings": list(records.readings),
        "tracks": len(present),
        "animals": len(np.unique(identities.animal_of_track[present])),
        "input_rows": len(cleaned.status),
        "rows": {status.label: counts[status] for status in Status},
        "coordinate_operation": grid,
        "clock": tracks.clock.value,
        "interval": tracks.interval,
        "segments": len(tracks.segment_track),
        "home": None if tracks.home is None else tracks.projection.to_lonlat(tracks.home).round(6).tolist(),
    }
    warnings = [*records.warnings, *tracks.projection.warnings]
    if findings is not None:
        summary["cleaning"] = {key: value for key, value in vars(findings).items() if key != "home"}
    return Result(warnings=tuple(warnings)) + describe_cleaning(summary)


def describe_cleaning(summary: dict[str, Any]) -> Result:
    """Put the facts of `cleaning_account` into sentences."""
    interval, rows = summary["interval"], summary["rows"]
    lines = [
        f"Read {counted(summary['input_rows'], 'row')}: {counted(summary['tracks'], 'track')} of "
        f"{counted(summary['animals'], 'animal')}, usually {duration(interval)} apart, "
        f"on {summary['coordinate_operation']['name']}."
    ]
    if "cleaning" not in summary:
        return Result(summary, (*lines, "They were cleaned by an earlier step, and are taken as they are."))

    findings, screening = Findings(home=None, **summary["cleaning"]), describe_screening(summary)
    lines += screening.lines
    if thinned := rows[Status.THINNED.label]:
        lines.append(
            f"Thinned to {duration(interval)}"
            + ", because shorter steps were small against the position noise" * findings.lengthened
            + f": {counted(thinned, 'fix')} within a step, whose state they take."
        )
    if set_aside := [
        f"{rows[status.label]:,} {why}" for status, why in _REASONS.items() if rows[status.label]
    ]:
        lines.append(f"Set aside: {', '.join(set_aside)}.")
    if resting := rows[Status.RESTING.label]:
        within = f" (within {float(f'{findings.rest_radius:.2g}'):g} m)" if findings.rest_radius else ""
        lines.append(f"At rest{within}: {counted(resting, 'fix')}.")
    return Result(summary, tuple(lines), screening.warnings)
