"""Reads a finished analysis back from its files, which may have been edited since."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
from pyproj import CRS

from geoengine.arrays import Floats, Integers
from geoengine.association.fixes import StateFixes
from geoengine.association.studies import Study
from geoengine.errors import InputError
from geoengine.options.writing import MappingOptions
from geoengine.own_files import read_settings
from geoengine.reading import Origin, X, Y, declared_crs, distinct, floats, geometry_sheet, release_memory
from geoengine.records import Clock, Identities, Records, Status
from geoengine.result import Result
from geoengine.tracks.projection import Projection, choose_projection
from geoengine.tracks.schedule import find_silences

_NEEDED = ("track", "animal", "time", "segment", "state")
_PROBABILITY = re.compile(r"p_state\d+")


def read_study(source: Path) -> tuple[Study, Result]:
    """Read the folder of `analyse` or the GeoPackage of `states`, and what is recorded of how it was made."""
    path = source / "analysis.gpkg" if source.is_dir() else source
    settings = read_settings(path, "fixes") if path.is_file() else None
    if settings is None and source.is_dir() and path.is_file():
        raise InputError(
            f"{path} holds no fixes, which the overlay needs. Run analyse with --fixes-format gpkg."
        )
    if settings is None:
        what = "is not an analysis" if source.exists() else "does not exist"
        raise InputError(
            f"{source} {what}. Give the results folder of analyse, or the GeoPackage from states."
        )
    present = pyogrio.read_info(path, layer="fixes")["fields"].tolist()
    probabilities = [
        f"p_state{k + 1}" for k in range(sum(bool(_PROBABILITY.fullmatch(name)) for name in present))
    ]
    if missing := [name for name in (*_NEEDED, *(probabilities or ["p_state1"])) if name not in present]:
        raise InputError(
            f"The fixes of {path} have no column {missing[0]}. Run analyse or states on them first."
        )
    wanted = [*_NEEDED, *probabilities, "entropy", "state_name", "tracked_with", "fix_status"]
    meta, table = pyogrio.read_arrow(
        path, layer="fixes", columns=[name for name in wanted if name in present]
    )
    fixes = _state_fixes(table, meta["geometry_name"], probabilities, settings, path)
    del table
    release_memory()
    summary = _read_summary(path)
    options = summary.get("options", {})
    extent = options.get("extent")
    mapping = MappingOptions(summary.get("cell_size"), options.get("smoothing"), extent and tuple(extent))
    if len(names := tuple(row["name"] for row in summary.get("states", ()))) == len(fixes.names):
        fixes = replace(fixes, names=names)
    study = Study(fixes, projection_of(fixes.xy, declared_crs(meta["crs"]), is_result=True), mapping)
    return study, Result(summary, warnings=tuple(summary.get("warnings", ())), files=(path,))


def projection_of(xy: Floats, crs: CRS | None, is_result: bool = False) -> Projection:
    """Return the grid to measure on for positions in a CRS, which is that CRS if it is fit, or a result's."""
    zeros = np.zeros(len(xy), dtype=np.uint8)
    nobody = Identities(("",), ("",), zeros[:1])
    records = Records(
        xy[:, 0], xy[:, 1], xy[:, 0], None, zeros, zeros, pa.table({}), nobody, crs, Clock.ELAPSED
    )
    return choose_projection(records, is_result=is_result)


def _read_summary(geopackage: Path) -> dict[str, Any]:
    path = geopackage.with_name("summary.json")
    if geopackage.name != "analysis.gpkg" or not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged. Remove it, or run analyse again.") from None


def _state_fixes(
    table: pa.Table, geometry: str, probabilities: list[str], settings: dict[str, Any], path: Path
) -> StateFixes:
    """The layer may have been edited since, so rows are put back in order, and emptied ones left out."""
    placed = geometry_sheet(table.select(["segment"]), table[geometry], None, Origin(path)).table
    xy = np.column_stack([floats(placed[X]), floats(placed[Y])])
    time = table["time"]
    dated = pa.types.is_timestamp(time.type)
    time = (
        floats(time.cast(pa.timestamp("ms", time.type.tz)).cast(pa.int64())) / 1000 if dated else floats(time)
    )
    track_names, track = _labels(table["track"])
    segment, state, *chances = (floats(table[name]) for name in ("segment", "state", *probabilities))
    whole = (
        np.isfinite(sum([*xy.T, time, segment, *chances]))
        & (track >= 0)
        & (state >= 1)
        & (state <= len(chances))
    )
    if "fix_status" in table.column_names:
        statuses, status = _labels(table["fix_status"])
        whole &= np.array([*statuses, ""])[status] != Status.THINNED.label
    rows = np.flatnonzero(whole)
    onward, later = np.diff(track[rows]), np.diff(time[rows])
    if ((onward < 0) | ((onward == 0) & (later < 0))).any():
        rows = rows[np.lexsort((time[rows], track[rows]))]
    time, track, segment, state = time[rows], track[rows], segment[rows], state[rows]
    elapsed = np.append(np.inf, np.where(np.diff(segment) == 0, np.diff(time), np.inf))
    steps = elapsed[np.isfinite(elapsed) & (elapsed > 0)]
    if len(steps) == 0:
        raise InputError(f"{path} has no two successive fixes with a state. Run analyse or states again.")

    def of_tracks(column: str) -> tuple[tuple[str, ...], Integers]:
        names, codes = _labels(table[column])
        of_track = np.zeros(len(track_names), dtype=int)
        of_track[track] = codes[rows].clip(0)
        return names, of_track

    groups = of_tracks("tracked_with") if "tracked_with" in table.column_names else ((), None)
    entropy = floats(table["entropy"])[rows] if "entropy" in table.column_names else None
    entropy = None if entropy is None or np.isnan(entropy).all() else entropy
    names = [f"state {number}" for number in range(1, len(chances) + 1)]
    if "state_name" in table.column_names:
        for number, first in zip(*np.unique(state.astype(int), return_index=True), strict=True):
            names[number - 1] = table["state_name"][rows[first]].as_py() or names[number - 1]
    interval = settings.get("interval") or round(float(np.quantile(steps, 0.25, method="lower")), 3)
    stateless = [settings.get("stateless_s", {}).get(name, (0.0, 0.0)) for name in track_names]
    return StateFixes(
        xy[rows],
        time,
        track,
        ~find_silences(elapsed, interval, settings.get("max_gap")),
        state.astype(int),
        np.column_stack([chance[rows] for chance in chances]),
        entropy,
        tuple(names),
        Identities(track_names, *of_tracks("animal"), *groups),
        interval,
        1 if entropy is None else settings.get("window", 1),
        settings.get("ahead", 0.5),
        np.array(stateless),
        settings.get("one_herd", False),
    )


def _labels(column: pa.ChunkedArray) -> tuple[tuple[str, ...], Integers]:
    names, codes = distinct(column)
    return tuple(map(str, names.to_pylist())), codes
