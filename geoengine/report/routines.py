"""What was found of activity, rest sites and trips: facts for the summary, and sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.behaviour.activity import CLOCKS
from geoengine.behaviour.trips import median_trip
from geoengine.report.findings import trips_finding
from geoengine.result import Result
from geoengine.store.tables import plain_rows
from geoengine.tracks.colonies import Colony
from geoengine.wording import counted, duration

_FEWEST_HOURS, _FEWEST_DAYS = 18, 2  # of the day's 24, and in all, that show a rhythm
_MOST_GROUPS, _MOST_SITES = 12, 300  # in the summary; the tables have all


def describe_activity(rows: Sequence[Mapping[str, Any]], clock: str, no_sun: str, noun: str) -> Result:
    """Say how day and night differ, for tracks that run through both. `no_sun` is why they cannot be told."""
    whole = [row for row in rows if not row["group"]]
    hours = {row[clock] for row in whole if clock in row and row["seconds"]}
    tracked = sum(row["seconds"] for row in whole if clock not in row and "daylight" not in row)
    if len(hours) < _FEWEST_HOURS or tracked < _FEWEST_DAYS * 86_400:
        return Result()
    are_few = len({row["group"] for row in rows}) <= _MOST_GROUPS + 1
    kept = [row for row in rows if not row["group"] or (are_few and clock not in row)]
    facts = {"activity": {"clock": clock, "no_sun": no_sun, "unit": noun, "rows": kept}}
    if no_sun:
        line = f"Activity is by the hours of {CLOCKS[clock]}. Solar time, day and night are unknown, as {no_sun}."
        return Result(facts, (line,))
    day, night = ([row for row in whole if row.get("daylight") == name] for name in ("day", "night"))
    if missing := [own[0]["daylight"] for own in (day, night) if "share" not in own[0]]:
        return Result(
            facts, (f"There was no {' and no '.join(missing)} where and when the animals were tracked.",)
        )
    pairs = [pair for pair in zip(day, night, strict=True) if pair[0]["state_name"] != "unobserved"]
    parts = [
        f"{by_day['state_name']} {by_day['share']:.0%} / {by_night['share']:.0%}"
        for by_day, by_night in pairs
        if max(by_day["share"], by_night["share"]) >= 0.005
    ]
    return Result(facts, (f"Time by day / by night: {', '.join(parts)}.",))


def describe_rest_sites(sites: pa.Table, stopped_hours: float) -> Result:
    """Count the sites, and say how much they hold of the time at all stops."""
    visits, hours = sites["visits"].to_numpy(), sites["hours"].to_numpy()
    animals, reused = len(sites["animal"].unique()), int(np.count_nonzero(visits > 1))
    longest = plain_rows(sites.take(np.argsort(-hours, kind="stable")[:_MOST_SITES]))
    facts = {
        "count": len(sites),
        "animals": animals,
        "reused": reused,
        "hours": hours.sum(),
        "share_of_stops": min(hours.sum() / stopped_hours, 1.0),
        "longest": longest,
    }
    line = (
        f"{counted(animals, 'animal')} came back to {counted(len(sites), 'rest site')}, or stayed there for a day. "
        f"The sites hold {facts['share_of_stops']:.0%} of the time at stops."
    )
    return Result({"rest_sites": facts}, (line,))


def describe_trips(trips: pa.Table, colonies: Counter[Colony], shortest: float | None = None) -> Result:
    """Count the trips, and give the medians of those that are complete."""
    medians, complete = median_trip(trips), int(np.sum(trips["complete"].to_numpy()))
    least = sorted({colony.shortest_trip if shortest is None else shortest for colony in colonies})
    animals = len(trips["animal"].unique())
    facts = {
        "count": len(trips),
        "complete": complete,
        "animals": animals,
        "shortest_s": least,
        "median": medians,
    }
    line = trips_finding(facts)
    if len(least) == 1 and least[0]:
        line += f" Absences of under {duration(least[0])} are not counted."
    gappy = int(np.sum(trips["longest_gap_h"].to_numpy() > trips["duration_h"].to_numpy() / 2))
    warning = (
        f"In {counted(gappy, 'trip')}, more than half of the time lies between two fixes. Their ranges and lengths "
        "are too small, and they may hide a visit to the colony: see longest_gap_h."
    )
    return Result({"trips": facts}, (line,), (warning,) * bool(gappy))
