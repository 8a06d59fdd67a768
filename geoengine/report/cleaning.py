"""Says what was read, and what was set aside and why."""

from typing import Any

import numpy as np

from geoengine.arrays import Flags
from geoengine.records import Status
from geoengine.result import Result
from geoengine.tracks.colonies import Colonies
from geoengine.tracks.screening import MOST_LISTED
from geoengine.tracks.tracks import Findings, Tracks
from geoengine.tracks.undeployed import Cause
from geoengine.wording import counted, duration, listed

PART_ONLY = (
    "The input holds only the fixes that an earlier step or a filter kept, which may leave out all rest. The results "
    "describe that part alone. For a whole time budget, give the original tracks."
)
_REASONS = {
    Status.NO_POSITION: "without a position",
    Status.NO_TIME: "without a readable time",
    Status.MARKED_OUTLIER: "marked as outliers in the input",
    Status.NOT_DEPLOYED: "not on a live, free animal",
    Status.DUPLICATE: "duplicated",
    Status.SPIKE: "in speed spikes",
    Status.AFTER_ARRIVAL: "after arrival",
    Status.ISOLATED: "in stretches too short to be given a state",
}
_ADDITIVE = ("restored_times", "jumps", "arrivals")
_LISTS = ("jump_list", "not_deployed", "still_at_end")
_MOST_NAMED = 6
_CAUSES = {
    Cause.BEFORE.value: "before deployment",
    Cause.AFTER.value: "carried away at the end",
    Cause.TRANSPORT.value: "in transport",
    Cause.STILL.value: "lying still, after death or loss",
}


def cleaning_account(tracks: Tracks, has_state: Flags | None = None) -> Result:
    """Say what was read, and what was set aside and why. An analysis says which fixes have a state."""
    records, findings = tracks.provenance, tracks.provenance.findings
    status = records.status if has_state is None else tracks.status_given(has_state)
    counts: list[int] = np.bincount(status, minlength=len(Status)).tolist()
    identities, grid = tracks.identities, tracks.projection.describe()
    present = np.unique(tracks.segment_track)
    summary: dict[str, Any] = {
        "inputs": [str(path) for path in records.files],
        "readings": list(records.readings),
        "tracks": len(present),
        "animals": len(np.unique(identities.animal_of_track[present])),
        "input_rows": len(status),
        "rows": {status.label: counts[status] for status in Status},
        "coordinate_operation": grid,
        "clock": tracks.clock.value,
        "interval": tracks.interval,
        "segments": len(tracks.segment_track),
        "home": None if tracks.home is None else tracks.projection.to_lonlat(tracks.home).round(6).tolist(),
    }
    warnings = [*records.warnings, *tracks.projection.warnings]
    if tracks.colonies:
        summary["colonies"] = describe_places(tracks.colonies)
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
        lines.append("They were cleaned by an earlier step, and are taken as they are.")
        return Result(summary, (*lines, *_colony_lines(summary)))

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
    return Result(summary, (*lines, *_colony_lines(summary)), screening.warnings)


def describe_places(colonies: Colonies) -> list[dict[str, Any]]:
    """Return each colony with the number of its tracks."""
    tracks = np.bincount(colonies.of_track + 1, minlength=len(colonies.places) + 1)[1:].tolist()
    return [place._asdict() | {"tracks": count} for place, count in zip(colonies.places, tracks, strict=True)]


def _colony_lines(summary: dict[str, Any]) -> list[str]:
    if not (colonies := summary.get("colonies")):
        return []
    places = [
        f"{_place((each['lon'], each['lat']))} ({counted(each['tracks'], 'track')}, within {each['radius']:,.0f} m)"
        for each in colonies[:_MOST_NAMED]
    ] + [f"and {len(colonies) - _MOST_NAMED:,} more"] * (len(colonies) > _MOST_NAMED)
    line = f"{'Colony' if len(colonies) == 1 else 'Colonies'}: {'; '.join(places)}."
    if there := summary["rows"][Status.AT_COLONY.label]:
        line += f" At the colony, and given no state: {counted(there, 'fix')}."
    return [line + " If that is wrong, give --colony or use --no-find-colony." * ("cleaning" in summary)]


def describe_screening(summary: dict[str, Any]) -> Result:
    """Put the facts of `Screening`, which stand under the summary's "cleaning", into sentences."""
    facts, lines, warnings = summary["cleaning"], [], []
    if facts["restored_times"]:
        lines.append(f"Restored the times of {counted(facts['restored_times'], 'fix')} from a rounded clock.")
    if facts["arrivals"]:
        lines.append(
            f"Destination: {_place(summary['home'])}, reached within {facts['arrival_radius']:g} m by "
            f"{counted(facts['arrivals'], 'track')}. To keep what follows arrival, use --no-trim."
        )
    elif facts["arrival_radius"] is not None:
        warnings.append(
            f"No track comes from afar and stays near --home {_place(summary['home'])}, so none was trimmed."
        )
    if facts["possible_home"] and summary["tracks"] == 1:
        warnings.append(
            f"The track ends with a long stay. If that is its destination, pass --home "
            f"{_place(facts['possible_home'])} to set aside what follows arrival; one track is too few to tell."
        )
    if facts["jumps"]:
        first = [
            f"{jump['animal']} at {jump['time']} ({jump['metres']:,.0f} m)" for jump in facts["jump_list"][:3]
        ]
        lines.append(
            f"Not taken as steps: {counted(facts['jumps'], 'jump')} faster than {facts['speed_limit']:.3g} m/s, "
            f"{'such as ' * (facts['jumps'] > len(first))}{', '.join(first)}."
        )
    return Result(lines=tuple(lines), warnings=tuple(warnings)) + _describe_deployments(facts)


def _describe_deployments(facts: dict[str, Any]) -> Result:
    lines, warnings = [], []
    if tabled := [each for each in facts["not_deployed"] if each["cause"] not in _CAUSES]:
        lines.append(f"Outside the deployments: {_stretches(tabled)}.")
    if found := [each for each in facts["not_deployed"] if each["cause"] in _CAUSES]:
        warnings.append(
            f"Set aside as not on a live, free animal: {_stretches(found)}. If that is wrong, give the dates "
            "with --deployments, or use --no-find-undeployed."
        )
    if facts["still_at_end"]:
        warnings.append(
            f"Still to the end of the record, and kept as rest in a den or nest: {_stretches(facts['still_at_end'])}. "
            "If the animal had died or lost its tag, give the date with --deployments."
        )
    if facts["unknown_animals"]:
        warnings.append(
            f"--deployments names animals that have no track: {listed(facts['unknown_animals'])}."
        )
    if facts["unlisted_animals"]:
        lines.append(f"Not in --deployments, and so cleaned as usual: {listed(facts['unlisted_animals'])}.")
    return Result(lines=tuple(lines), warnings=tuple(warnings))


def _stretches(stretches: list[dict[str, Any]]) -> str:
    named = [
        f"{each['animal']} from {each['start']} to {each['end']} "
        f"({', '.join(filter(None, [counted(each['fixes'], 'fix'), _CAUSES.get(each['cause'])]))})"
        for each in stretches[:_MOST_NAMED]
    ]
    more = len(stretches) - len(named)
    return "; ".join(named + [f"and {more:,} more, which the summary lists"] * bool(more))


def add_cleanings(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Add up the facts of `cleaning_account` for the partitions of a study, but for their animals."""
    summary: dict[str, Any] = parts[0] | {
        key: sum(part[key] for part in parts) for key in ("tracks", "input_rows", "segments")
    }
    summary["rows"] = {label: sum(part["rows"][label] for part in parts) for label in summary["rows"]}
    colonies: dict[tuple[float, float], dict[str, Any]] = {}
    for each in (colony for part in parts for colony in part.get("colonies", ())):
        so_far = colonies.get(place := (each["lon"], each["lat"]), {"tracks": 0})
        colonies[place] = each | {"tracks": so_far["tracks"] + each["tracks"]}
    if colonies:
        summary["colonies"] = list(colonies.values())
    if "cleaning" in summary:
        summary["cleaning"] = add_screenings([part["cleaning"] for part in parts if "cleaning" in part])
    return summary


def add_screenings(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the first partition's "cleaning" facts, with those of screening added up over all partitions."""
    facts: dict[str, Any] = parts[0] | {key: sum(part[key] for part in parts) for key in _ADDITIVE}
    facts |= {key: [each for part in parts for each in part[key]] for key in _LISTS}
    return facts | {
        "jump_list": facts["jump_list"][:MOST_LISTED],
        "unknown_animals": sorted(set.intersection(*(set(part["unknown_animals"]) for part in parts))),
        "unlisted_animals": sorted({name for part in parts for name in part["unlisted_animals"]}),
    }


def _place(lonlat: Any) -> str:
    return ",".join(f"{degrees:.5f}" for degrees in lonlat)
