"""Says what screening set aside, and why."""

from typing import Any

from geoengine.result import Result
from geoengine.tracks.screening import MOST_LISTED
from geoengine.tracks.undeployed import Cause
from geoengine.wording import counted, listed

_ADDITIVE = ("restored_times", "jumps", "arrivals")
_LISTS = ("jump_list", "not_deployed", "still_at_end")
_MOST_NAMED = 6
_CAUSES = {
    Cause.BEFORE.value: "before deployment",
    Cause.AFTER.value: "carried away at the end",
    Cause.TRANSPORT.value: "in transport",
    Cause.STILL.value: "lying still, after death or loss",
}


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
