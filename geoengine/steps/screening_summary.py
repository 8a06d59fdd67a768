"""Says what screening set aside, and why."""

from typing import Any

from geoengine.result import Result
from geoengine.wording import counted

_ADDITIVE = ("restored_times", "jumps", "arrivals")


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
    return Result(lines=tuple(lines), warnings=tuple(warnings))


def add_screenings(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the first partition's "cleaning" facts, with those of screening added up over all partitions."""
    return parts[0] | {key: sum(part[key] for part in parts) for key in _ADDITIVE}


def _place(lonlat: Any) -> str:
    return ",".join(f"{degrees:.5f}" for degrees in lonlat)
