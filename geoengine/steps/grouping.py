"""Maps of a whole study and of groups within it, as sums that add up over partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.errors import AnalysisError, OptionError
from geoengine.maps.budgets import TimeBudget
from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import CellSums
from geoengine.maps.grid import OnDemand
from geoengine.options.catalogue import AnalyseOptions
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent
from geoengine.reading import distinct, named_after
from geoengine.records import Clock
from geoengine.result import Result
from geoengine.steps.modelling import States, find_states
from geoengine.store.rasters import write_difference, write_map, write_state_maps
from geoengine.store.staging import Stage, folder_names
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted, listed

MOST_GROUPS, MOST_DIFFERENCES = 5000, 1000
_SEASONS = ("DJF", "MAM", "JJA", "SON")


@dataclass(frozen=True)
class MapSums:
    """All that the maps of some fixes are drawn from."""

    names: tuple[str, ...]
    states: CellSums
    entropy: CellSums | None
    tracks: int
    fixes: int
    seconds: Floats  # in each state, and then without one

    def __add__(self, other: "MapSums") -> "MapSums":
        entropy = (
            self.entropy + other.entropy if self.entropy and other.entropy else self.entropy or other.entropy
        )
        return MapSums(
            self.names,
            self.states + other.states,
            entropy,
            self.tracks + other.tracks,
            self.fixes + other.fixes,
            self.seconds + other.seconds,
        )

    def write(self, canvas: Canvas, stage: Stage, folder: str = "") -> None:
        write_state_maps(canvas, self.states, self.names, stage.path(f"{folder}states.tif").parent)
        if self.entropy:
            means = canvas.smoothed_means(self.entropy)
            write_map(
                canvas,
                stage.path(f"{folder}entropy.tif"),
                OnDemand(1, lambda k: ("entropy", means[k])),
                unit="bits",
            )


Groups = dict[str, MapSums | str]
"""The sums of each group, or why it has none."""


def sum_maps(
    canvas: Canvas, entropy: Floats, states: States, among: Any = slice(None), seconds: Floats | None = None
) -> MapSums:
    """Sum the states, and any entropy, of all fixes that have a state, or of some that spent these `seconds`."""
    paths = states.paths
    fix = paths.fix[among]
    entropy = states.mapped_entropy(entropy)[among]
    probabilities, measured = states.probabilities.take(fix, axis=0), np.isfinite(entropy)
    of_entropy: CellSums | None
    if measured.all():
        both = canvas.sum_cells(paths, np.column_stack([probabilities, entropy]), among)
        of_states, of_entropy = both.columns(slice(-1)), both.columns(slice(-1, None))
    else:
        of_states, with_entropy = (
            canvas.sum_cells(paths, probabilities, among),
            np.arange(len(paths))[among][measured],
        )
        of_entropy = (
            canvas.sum_cells(paths, entropy[measured, None], with_entropy) if measured.any() else None
        )
    spent = states.budget.seconds.sum(axis=0) if seconds is None else seconds
    return MapSums(
        states.names, of_states, of_entropy, len(run_offsets(paths.track[among])) - 1, len(fix), spent
    )


def label_groups(tracks: Tracks, options: AnalyseOptions) -> tuple[list[str], Integers]:
    """Return labels such as site=R1,month=2011-05, and each fix's index among them. No labels if none is asked for."""
    keys = [(name, *_column_values(tracks, name, tracks.row)) for name in options.by]
    if options.period != "none":
        keys.append((options.period, *_periods(tracks, options.period)))
    if not keys:
        if options.compare or options.separate_models:
            raise OptionError("--compare and --separate-models need groups: give --by or --period.")
        return [], np.empty(0, dtype=int)
    runs = run_offsets(*(codes for _, _, codes in keys))
    found, group = np.unique(
        np.column_stack([codes[runs[:-1]] for _, _, codes in keys]), axis=0, return_inverse=True
    )
    _check_count(len(found))
    labels = [
        ",".join(f"{name}={values[code]}" for (name, values, _), code in zip(keys, row, strict=True))
        for row in found
    ]
    # Different values can be written alike, as an empty cell and the word "missing" are.
    names, same = np.unique(labels, return_inverse=True)
    return names.tolist(), np.repeat(same[group.ravel()], np.diff(runs))


def sum_groups(
    canvas: Canvas, tracks: Tracks, entropy: Floats, states: States, labels: Sequence[str], group: Integers
) -> Groups:
    """Share out the states of the whole study among its groups."""
    if not labels:
        return {}
    paths = states.paths
    budget = TimeBudget.of_fixes(tracks, paths, states.probabilities, group, len(labels))
    order = np.argsort(group[paths.fix], kind="stable")
    members = np.split(order, np.searchsorted(group[paths.fix][order], np.arange(1, len(labels))))
    return {
        label: sum_maps(canvas, entropy, states, among, seconds) if len(among) else "It has no analysed fix."
        for label, among, seconds in zip(labels, members, budget.seconds, strict=True)
    }


def fit_groups(
    canvas: Canvas,
    tracks: Tracks,
    entropy: Floats,
    grouping: tuple[list[str], Integers],
    options: AnalyseOptions,
    stage: Stage,
    progress: Progress,
) -> Groups:
    """Fit each group's own states, and write its model."""
    labels, group = grouping
    groups: Groups = {}
    for number, (label, folder) in enumerate(zip(labels, folder_names(labels), strict=True)):
        progress("Fitting each group", number / len(labels))
        own, own_entropy = tracks.where(group == number), entropy[group == number]
        try:
            states = find_states(own, own_entropy, replace(options, model=None), silent)
        except AnalysisError as problem:
            groups[label] = str(problem)
            continue
        groups[label] = sum_maps(canvas, own_entropy, states)
        stage.write_json(f"groups/{folder}/model.json", states.model_document)
    return groups


def add_groups(total: Groups, more: Groups) -> None:
    """Add the groups of one more partition."""
    for label, sums in more.items():
        so_far = total.get(label, "")
        total[label] = sums if isinstance(so_far, str) else so_far if isinstance(sums, str) else so_far + sums
    _check_count(len(total))


def write_groups(
    groups: Groups, canvas: Canvas, options: AnalyseOptions, stage: Stage, progress: Progress
) -> Result:
    """Write each group's maps to groups/, and the differences asked for to differences/."""
    if not groups:
        return Result()
    folder = dict(zip(groups, folder_names(list(groups)), strict=True))
    mapped = {label: sums for label, sums in sorted(groups.items()) if isinstance(sums, MapSums)}
    pairs = _pairs(list(mapped), options.compare)

    def write_group(label: str) -> None:
        mapped[label].write(canvas, stage, f"groups/{folder[label]}/")

    def write_pair(pair: tuple[str, str]) -> str:
        name = "differences/" + "_minus_".join(folder[label] for label in pair)
        one, other = (mapped[label] for label in pair)
        if one.entropy and other.entropy:
            write_difference(
                canvas, stage.path(f"{name}/entropy.tif"), one.entropy, other.entropy, ["entropy"], "bits"
            )
        if not options.separate_models:
            write_difference(canvas, stage.path(f"{name}/states.tif"), one.states, other.states, one.names)
        return name

    thread_map(write_group, list(mapped), progress, "Mapping each group")
    differences = thread_map(write_pair, pairs, progress, "Mapping differences")
    rows = [
        {
            "group": label,
            "folder": f"groups/{folder[label]}",
            "tracks": sums.tracks,
            "analysed_fixes": sums.fixes,
            "n_states": len(sums.names),
            "seconds": sums.seconds.tolist(),
        }
        if isinstance(sums, MapSums)
        else {
            "group": label,
            "folder": None,
            "tracks": 0,
            "analysed_fixes": 0,
            "status": "empty",
            "message": sums,
        }
        for label, sums in sorted(groups.items())
    ]
    line = (
        f"Mapped {counted(len(mapped), 'group')} on the same grid"
        + f", and {counted(len(pairs), 'difference')}" * bool(pairs)
    )
    empty = sorted(groups.keys() - mapped.keys())
    warnings = (f"No map for {listed(empty)}. {groups[empty[0]]}",) if empty else ()
    return Result({"groups": rows, "differences": differences}, (f"{line}.",), warnings)


def _pairs(labels: list[str], compare: str | None) -> list[tuple[str, str]]:
    if compare is None:
        return []
    count = len(labels) * (len(labels) - 1) // 2 if compare == "pairs" else len(labels) - 1
    if count > MOST_DIFFERENCES:
        raise OptionError(f"--compare {compare} makes {count:,} maps, and the limit is {MOST_DIFFERENCES:,}.")
    if compare == "pairs":
        return [(later, earlier) for earlier, later in combinations(labels, 2)]
    matches = [label for label in labels if compare in (label, label.partition("=")[2])]
    if len(matches) != 1:
        raise OptionError(
            f"--compare must be 'pairs' or one of the groups ({listed(labels)}), not {compare!r}."
        )
    return [(label, matches[0]) for label in labels if label != matches[0]]


def _check_count(groups: int) -> None:
    if groups > MOST_GROUPS:
        raise OptionError(f"--by and --period make {groups:,} groups, and the limit is {MOST_GROUPS:,}.")


def _column_values(tracks: Tracks, name: str, row: Integers) -> tuple[Sequence[str], Integers]:
    if name.lower() == "track":
        return tracks.identities.track_names, tracks.track
    if name.lower() == "animal":
        return tracks.identities.animal_names, tracks.animal
    if name in ("file", "folder") and name not in map(str.lower, tracks.columns.column_names):
        labels = {path: named_after(path, name) for path in set(tracks.identities.file_of_track)}
        names, of_track = np.unique(
            [labels[path] for path in tracks.identities.file_of_track], return_inverse=True
        )
        return names.tolist(), of_track[tracks.track]
    values, codes = distinct(tracks.column(name))
    return [*values.cast(pa.string()).to_pylist(), "missing"], codes[row]


def _periods(tracks: Tracks, period: str) -> tuple[Sequence[str], Integers]:
    if tracks.clock is Clock.ELAPSED:
        raise OptionError("--period needs dates, and the times of these tracks are plain seconds.")
    days, codes = np.unique(tracks.time // 86_400, return_inverse=True)
    dates = days.astype(int).astype("datetime64[D]").tolist()
    if period == "season":  # December belongs to the next year's
        of_day = [f"{date.year + (date.month == 12)}-{_SEASONS[date.month % 12 // 3]}" for date in dates]
    else:
        layout = {"year": "%Y", "month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}[period]
        of_day = [date.strftime(layout) for date in dates]
    periods, period_of_day = np.unique(of_day, return_inverse=True)
    return periods.tolist(), period_of_day[codes]
