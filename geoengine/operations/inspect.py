"""`inspect`: how the inputs were read, and what cleaning would do. It writes nothing."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.behaviour.observations import suitable_variables
from geoengine.errors import AnalysisError, InputError
from geoengine.options import InspectOptions
from geoengine.progress import Progress
from geoengine.reading import as_text
from geoengine.records import Clock, Records, Status
from geoengine.report.cleaning import cleaning_account
from geoengine.report.summary import describe_choice
from geoengine.result import Result
from geoengine.tracks.fixes import time_order
from geoengine.tracks.loading import place, tracks_of
from geoengine.tracks.projection import longitude_range
from geoengine.transforms import WGS84, choose_transform
from geoengine.wording import counted, duration

_TRACKS_SHOWN = 12
_ROLES = (
    "position",
    "time",
    "track",
    "animal",
    "group",
    "altitude",
    "outliers",
    "dop",
    "sensor",
    "deployed",
    "mortality",
)
_CLOCKS = {Clock.UTC: "UTC", Clock.UNZONED: "as written; the zone is not stated"}


def run(options: InspectOptions, progress: Progress) -> Result:
    placed = place(options, progress)
    records = placed.records
    found = _overview(records)
    try:
        tracks = tracks_of(placed, options, progress)
    except (AnalysisError, InputError) as problem:
        # If only the cleaning failed, how the input was read is most likely what the user needs to see.
        cleaning = Result(warnings=(*records.warnings, f"These tracks cannot be cleaned. {problem.args[0]}"))
    else:
        advice = describe_choice(tracks, suitable_variables(tracks), "An analysis would observe")
        cleaning = cleaning_account(tracks, ~tracks.at_colony) + Result({"advice": [advice]}, (advice,))
        if options.interval is None:
            cleaning += _why_interval(tracks.interval, found.summary["recorded_intervals"]["median"])
    warnings = {"warnings": list(cleaning.warnings)}
    lines = (*_column_lines(records), *found.lines, "", *cleaning.lines)
    return Result(found.summary | cleaning.summary | found.summary | warnings, lines, cleaning.warnings)


def _why_interval(usual: float, median: float | None) -> Result:
    if not median or usual > 0.9 * median:
        return Result()
    line = (
        f"The schedule varies. Steps are reported for {duration(usual)}, its shortest common interval, rather than "
        f"for the median of {duration(median)}. Longer steps are kept, and fitted at their own duration."
    )
    return Result(lines=(line,))


def _column_lines(records: Records) -> list[str]:
    lines = []
    for reading in records.readings:
        others = reading["file_count"] - 1
        like_it = f" and {counted(others, 'file')} like it" if others else ""
        lines.append(
            f"{reading['files'][0]}{like_it}: {counted(reading['rows'], 'row')}, in {reading['crs']}"
        )
        for role in filter(reading.__contains__, _ROLES):
            lines.append(
                f"  {role:<9} {', '.join(reading[role]['columns']) or '-'}  ({reading[role]['why']})"
            )
        if reading["newest_first"]:
            lines.append("  written newest first")
    return [*lines, ""]


def _overview(records: Records) -> Result:
    """Describe the fixes as they were read, before any cleaning."""
    rows = np.flatnonzero(records.status == Status.USED)
    if len(rows) == 0:
        raise InputError(
            "No row has both a time and a position that is not marked as an outlier or as not deployed."
        )
    time, track = records.time[rows], records.track[rows]
    if (order := time_order(track, time)) is not None:
        time, track = time[order], track[order]
    offsets = run_offsets(track)
    intervals = np.diff(time)[track[1:] == track[:-1]]
    medians = _medians(intervals, offsets - np.arange(len(offsets)))
    facts = track[offsets[:-1]], np.diff(offsets), time[offsets[:-1]], time[offsets[1:] - 1], medians
    table = list(map(partial(_track_row, records), *(column.tolist() for column in facts), strict=True))
    spread = np.percentile(intervals, [5, 50, 95]).round(3).tolist() if len(intervals) else [None] * 3
    extent = _extent(records, rows)
    summary = {
        "fixes": len(rows),
        "tracks": len(table),
        "animals": len({row["animal"] for row in table}),
        "input_rows": len(records.status),
        "bbox": None if records.crs is None else extent,
        **({"extent_m": extent} if records.crs is None else {}),
        **_span(records, float(time.min()), float(time.max())),
        "clock": records.clock.value,
        "recorded_intervals": dict(zip(("p5", "median", "p95"), spread, strict=True)),
        "readings": list(records.readings),
        "by_track": table,
    }
    west, south, east, north = extent
    axes = ("x", "y") if records.crs is None else ("Longitude", "latitude")
    lines = [
        f"{counted(len(rows), 'fix')} in {counted(len(table), 'track')} of {counted(summary['animals'], 'animal')}.",
        f"{axes[0]} {west:.5f} to {east:.5f}, {axes[1]} {south:.5f} to {north:.5f}.",
        f"From {summary['start']} to {summary['end']} ({_CLOCKS[records.clock]})."
        if records.clock in _CLOCKS
        else "The times have no dates.",
    ]
    if len(intervals):
        low, usual, high = map(duration, np.array(spread))
        lines.append(
            f"Median interval {usual}" + ("." if low == high else f"; nine in ten are {low} to {high}.")
        )
    return Result(summary, (*lines, "", *_table_lines(table)))


def _medians(values: Floats, offsets: Integers) -> Floats:
    """Return the median of each run, and NaN for an empty one."""
    ordered = np.concatenate([*(np.sort(values[start:end]) for start, end in pairwise(offsets)), [np.nan]])
    counts = np.diff(offsets)
    lower, upper = (np.where(counts, offsets[:-1] + middle // 2, -1) for middle in (counts - 1, counts))
    return (ordered[lower] + ordered[upper]) / 2


def _track_row(
    records: Records, track: int, fixes: int, start: float, end: float, interval: float
) -> dict[str, Any]:
    identities = records.identities
    return {
        "track": identities.track_names[track],
        "animal": identities.animal_names[identities.animal_of_track[track]],
        "fixes": fixes,
        **_span(records, start, end),
        "interval": round(interval, 3) if fixes > 1 else None,
    }


def _span(records: Records, start: float, end: float) -> dict[str, Any]:
    is_dated = records.clock is not Clock.ELAPSED
    return {
        "start": as_text(start) if is_dated else None,
        "end": as_text(end) if is_dated else None,
        "duration": round(end - start, 3),
    }


def _extent(records: Records, rows: Integers) -> list[float]:
    """Return west, south, east and north. Longitudes from 0 to 360 stay so; else west may exceed east."""
    x, y = records.x[rows], records.y[rows]
    if records.crs is not None:
        lonlat = choose_transform(records.crs, WGS84).apply(x, y)
        x, y = lonlat[np.isfinite(lonlat[:, 0])].T
    west, east = (x.min(), x.max()) if records.crs is None or x.max() > 180 else longitude_range(x)
    return [round(float(edge), 7) for edge in (west, y.min(), east, y.max())]


def _table_lines(table: list[dict[str, Any]]) -> list[str]:
    cells = [["track", "animal", "fixes", "start", "lasts", "interval"]] + [
        [
            row["track"],
            row["animal"],
            f"{row['fixes']:,}",
            row["start"] or "-",
            duration(row["duration"]),
            "-" if row["interval"] is None else duration(row["interval"]),
        ]
        for row in table[:_TRACKS_SHOWN]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
    hidden = len(table) - _TRACKS_SHOWN
    return [*lines, f"  and {hidden:,} more; --json lists them all"] if hidden > 0 else lines
