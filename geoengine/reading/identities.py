"""Which columns say whose a fix is, judged by their names and against the fixes, and so which rows make a track."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, latest_flagged, run_index, run_offsets
from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.reading.column_names import (
    ANIMAL_NAMES,
    BARE_ID_NAMES,
    DEVICE_NAMES,
    TRACK_NAMES,
    TRIP_NAMES,
    is_time_name,
    part_of,
    ranked,
    words,
)
from geoengine.reading.sources import named_after
from geoengine.reading.tables import PART, UNNAMED, Labels, Origin, Sheet, floats, is_number, is_text

_SAMPLE = 20_000
_SHORTEST_TURN = 10  # fixes
_PERIODS = {"burst", "bout", "segment", "week", "season", "phase", "period"}
FILE_NAME, FOLDER_NAME = "(file name)", "(folder name)"
_YES_OR_NO = {"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n", UNNAMED}


class Evidence:
    """The fixes of a sheet's longest file, against which a column of labels can be judged."""

    def __init__(self, sheet: Sheet, x: Floats, y: Floats, time: Floats | None) -> None:
        longest = int(np.argmax(sheet.lengths))
        self._sheet = sheet
        self._rows = slice(*sheet.offsets[longest : longest + 2].tolist())
        self._x, self._y = x[self._rows], y[self._rows]
        self._time = None if time is None else time[self._rows]
        self.doubtful: list[str] = []  # columns that may name animals, but need not

    def numbers_rows(self, labels: Labels) -> bool:
        """Say whether most rows have a label of their own."""
        codes = labels.codes[self._rows]
        return len(codes) > 2 and bool(np.count_nonzero(np.bincount(codes + 1)) > len(codes) / 2)

    def is_heading(self, labels: Labels) -> bool:
        """Say whether the labels are compass bearings, which navigators also call the track."""
        names = labels.names[:-1]
        if not all(re.fullmatch(r"([12]?\d?\d|3[0-5]\d|360)(\.\d+)?", name) for name in names):
            return False
        changes = len(self._changes(labels))
        are_many = (
            sum(not re.fullmatch(r"\d+(\.0*)?", name) for name in names) > 1 or changes > labels.count > 30
        )
        return are_many and changes > len(self._x) / 10

    def is_a_state(self, labels: Labels) -> bool:
        """Say whether labels come and go along one unbroken track, as a behaviour or a status does."""
        changes = self._changes(labels)
        recur = len(changes) >= len(np.unique(labels.codes[self._rows][np.append(changes, 0)])) > 1
        return recur and len(changes) < len(self._x) / 5 and self._are_seamless(changes)

    def find_animals(self, named: Labels | None, trips: list[Labels], passed_over: set[str]) -> Labels | None:
        """Find a column of animals under an unknown name, that tells more of them apart than a named one."""
        file = replace(self._sheet, table=self._sheet.table[self._rows])

        def may_name_animals(name: str) -> bool:
            start = file.table[name][:_SAMPLE]
            if not (
                is_text(start) or (is_number(start) and not np.modf(np.nan_to_num(floats(start)))[0].any())
            ):
                return False
            return name not in passed_over and len(start.unique()) <= len(start) / 2

        names = list(filter(may_name_animals, file.names))
        if named and set(names) <= {named.column}:
            return None
        candidates = [labels for name in names if (labels := Labels.of(file, name)).count > 1]
        found = (
            None if self._time is None or not candidates else self._untangling(candidates, trips, self._time)
        )
        if named:
            is_finer = found is not None and found.count > Labels.of(file, named.column).count
            return Labels.of(self._sheet, found.column) if found and is_finer else None
        for labels in [] if found else candidates:
            changes = np.flatnonzero(np.diff(labels.codes)) + 1
            is_in_blocks = len(changes) == labels.count - 1
            if words(labels.column)[-1:] == ("id",) and is_in_blocks and not self._are_seamless(changes):
                return Labels.of(self._sheet, labels.column)
        found = found or self._in_turn(candidates, trips)
        return found and Labels.of(self._sheet, found.column)

    def _changes(self, labels: Labels) -> Integers:
        codes = labels.codes[self._rows]
        return np.flatnonzero(codes[1:] != codes[:-1]) + 1

    def _are_seamless(self, changes: Integers) -> bool:
        """Say whether the fixes go on at their usual pace and stride at nearly all these rows."""
        start = slice(0, min(int(changes[:100].max()) + _SAMPLE, len(self._x)))
        steps = np.hypot(np.diff(self._x[start]), np.diff(self._y[start]))
        pauses = np.ones(len(steps)) if self._time is None else np.diff(self._time[start])
        known = np.isfinite(steps + pauses)
        if not known.any():
            return False
        usual = (steps <= 3 * np.quantile(steps[known], 0.9)) & (
            np.abs(pauses / (np.median(pauses[known]) or 1) - 1) <= 1
        )
        return bool(usual[changes[:100] - 1].mean() > 0.8)

    def _in_turn(self, candidates: list[Labels], trips: list[Labels]) -> Labels | None:
        """Return the finest labels that change only where the path breaks off, and starts again elsewhere."""
        candidates = [labels for labels in candidates if not _names_a_period(labels)]
        if not candidates:
            return None
        time = np.arange(len(self._x)) if self._time is None else self._time
        known = np.flatnonzero(np.isfinite(self._x + time))

        def gaps(before: Integers, after: Integers) -> tuple[Floats, Floats]:
            steps = np.hypot(self._x[after] - self._x[before], self._y[after] - self._y[before])
            return steps, np.abs(time[after] - time[before])

        steps, pauses = gaps(known[:-1][:_SAMPLE], known[1:][:_SAMPLE])
        if not steps.any():
            return None
        far, long = 5 * np.quantile(steps[steps > 0], 0.9), 20 * np.quantile(pauses, 0.9)
        found = []
        for labels in candidates:
            codes = labels.codes[known]
            runs = run_offsets(codes)
            changes = runs[1:-1]
            if not 0 < len(changes) < len(known) / _SHORTEST_TURN or codes.min() < 0:
                continue
            if np.quantile(np.diff(runs), 0.2, method="lower") < _SHORTEST_TURN:
                continue
            if any(_follows_from(codes, trip.codes[self._rows][known]) for trip in trips):
                continue
            steps, pauses = gaps(known[changes - 1], known[changes])
            leaps, waits = np.mean(steps > far) > 0.8, np.mean(pauses > long) > 0.8
            is_named = is_text(self._sheet.table[labels.column])
            # A number that changes after a wait may count one animal's outings, and a word may be its season.
            if leaps and (is_named or not waits):
                found.append(labels)
            elif waits and (is_named or leaps):
                self.doubtful.append(labels.column)
        return max(found, key=lambda labels: labels.count, default=None)

    def _untangling(self, candidates: list[Labels], trips: list[Labels], time: Floats) -> Labels | None:
        """Return the labels without which the path, in time order, leaps to and fro between animals."""
        known = np.flatnonzero(np.isfinite(time + self._x))
        for trip in trips if len(known) else ():  # trials may each start their clock again
            codes = trip.codes[self._rows][known]
            known = known[codes == np.bincount(codes + 1).argmax() - 1]
        restarts = np.flatnonzero(np.diff(time[known]) < 0)
        rows = known[np.argsort(time[known], kind="stable")]
        rows = rows[max(len(rows) - _SAMPLE, 0) // 2 :][:_SAMPLE]
        places = self._x[rows] + 1j * self._y[rows]
        mixed = np.abs(np.diff(places))
        share_at_once = np.count_nonzero(np.diff(time[rows]) == 0) / max(len(mixed), 1)
        fitting = []
        for labels in candidates:
            codes = labels.codes[rows]
            switches = np.diff(codes) != 0
            if np.count_nonzero(switches) < max(len(rows) / 5, 3):
                continue
            own = _own_steps(places, codes)
            ends_of_blocks = labels.codes[known[restarts]] != labels.codes[known[restarts + 1]]
            # If the times themselves point to several animals, it is enough that the steps get shorter.
            is_suspect = share_at_once > 0.3 or (
                0 < len(restarts) <= labels.count * 1.2 and ends_of_blocks.mean() > 0.8
            )
            if (own < mixed / (1 if is_suspect else 3))[switches].mean() > 0.6:
                fitting.append((float(np.quantile(own[np.isfinite(own)], 0.75)), labels))
        if not fitting:
            return None
        # Sex or colony may explain some leaps too. The animals explain the most, with the fewest labels.
        shortest = min(step for step, _ in fitting)
        best = sorted(
            (labels for step, labels in fitting if step <= 1.5 * shortest), key=lambda one: one.count
        )
        rivals = [
            one for one in best if one.count == best[0].count and not np.array_equal(one.codes, best[0].codes)
        ]
        if rivals:
            raise InputError(
                f"{self._sheet} mixes several animals, and either {best[0].column!r} or {rivals[0].column!r} may "
                "name them. Choose with --track."
            )
        return best[0]


def _names_a_period(labels: Labels) -> bool:
    name = labels.column
    return bool(
        is_time_name(name)
        or part_of(name)
        or _PERIODS & set(words(name))
        or re.match(r"\d+[-/.]\w+[-/.]\d+", labels.names[0])
    )


def _follows_from(codes: Integers, others: Integers) -> bool:
    """Say whether each of the other labels goes with just one of these."""
    runs = run_offsets(codes, others)[:-1]
    return len(set(zip(codes[runs], others[runs], strict=True))) == len(set(others[runs]))


def _own_steps(places: NDArray[Any], codes: Integers) -> Floats:
    """Return, for each fix but the first, the distance from the last with its code; infinity if there is none."""
    order = np.argsort(codes, kind="stable")
    steps = np.full(len(codes), np.inf)
    steps[order[1:]] = np.where(np.diff(codes[order]) == 0, np.abs(np.diff(places[order])), np.inf)
    return steps[1:]


@dataclass(frozen=True)
class Roles:
    """The columns that tell tracks apart."""

    tracks: tuple[str, ...] = ()  # those that name a track outright
    animal: str | None = None
    trips: tuple[str, ...] = ()  # those that number the tracks of one animal
    group: str | None = None
    why_animal: str = field(default="its name", compare=False)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """All of them, each once."""
        return tuple(dict.fromkeys(filter(None, (*self.tracks, self.animal, *self.trips, self.group))))


@dataclass(frozen=True)
class Piece:
    """The rows of a sheet that share a file, and a value in each column that has a role."""

    origin: Origin
    values: tuple[str, ...]
    rows: slice | Integers

    @property
    def key(self) -> tuple[Origin, tuple[str, ...]]:
        """What the piece shares with the rest of its track in other chunks of the file."""
        return self.origin, self.values


class TrackFinder:
    """Finds the tracks of one sheet. Afterwards `warnings` holds what was doubtful."""

    def __init__(self, sheet: Sheet, has_position: Flags, undeployed: Flags | None) -> None:
        self._sheet, self._has_position = sheet, has_position
        self._needs_name = has_position if undeployed is None else has_position & ~undeployed
        self._labels_of: dict[str, Labels] = {}
        self.warnings: list[str] = []

    def find_roles(self, options: ReadingOptions, evidence: Evidence, taken: Sequence[str]) -> Roles:
        """Return the columns that the options name, and for the rest the likeliest that are not `taken`."""
        sheet = self._sheet
        names = [name for name in sheet.names if name not in taken]

        def named(patterns: Sequence[re.Pattern[str]]) -> Iterator[Labels]:
            return (self._labels(name) for name in ranked(names, patterns) if self._is_filled(name))

        def is_track(labels: Labels) -> bool:
            if labels.column == "track":
                return sheet.is_ours or not evidence.is_heading(labels)
            return not (evidence.numbers_rows(labels) or evidence.is_heading(labels))

        def is_trip(labels: Labels) -> bool:
            is_flag = labels.count == 2 and set(map(str.lower, labels.names)) <= _YES_OR_NO
            return not (is_flag or evidence.numbers_rows(labels))

        tracks = [self._given(name, "--track") for name in options.track]
        tracks = tracks or [labels.column for labels in islice(filter(is_track, named(TRACK_NAMES)), 1)]
        trips = [] if tracks else [labels.column for labels in named(TRIP_NAMES) if is_trip(labels)]
        trips += [PART] if sheet.has(PART) and not options.track else []
        group = options.group or ("tracked_with" if sheet.has("tracked_with") else None)
        group = group and self._given(group, "--group")
        if options.animal:
            return Roles(
                tuple(tracks), self._given(options.animal, "--animal"), tuple(trips), group, "--animal"
            )

        vague = named((BARE_ID_NAMES[0], *DEVICE_NAMES, BARE_ID_NAMES[1]))
        animal = next(named(ANIMAL_NAMES), None) or next(
            (
                labels
                for labels in vague
                if not (evidence.numbers_rows(labels) or evidence.is_a_state(labels))
            ),
            None,
        )
        if animal and options.track and len(self.split([*tracks, animal.column])) > len(self.split(tracks)):
            self.warnings.append(
                f"Some tracks that --track names in {sheet} hold several values of {animal.column!r}. "
                f'If those are different animals, give --animal "{animal.column}" as well.'
            )
            animal = None
        is_vague = animal is None or not ranked([animal.column], ANIMAL_NAMES)
        if (
            is_vague
            and not (tracks or PART in trips)
            and (found := evidence.find_animals(animal, list(map(self._labels, trips)), {*trips, *taken}))
        ):
            animal = found
            self.warnings.append(
                f"Column {animal.column!r} of {sheet} was taken to name the animal, since its values behave "
                "like that. If it does not, give --track."
            )
            return Roles((), animal.column, tuple(trips), group, "its values")
        self.warnings += [
            f"Column {name!r} of {sheet} changes only where the fixes break off. If it names the animal, give "
            f'--animal "{name}".'
            for name in evidence.doubtful[:1]
        ]
        return Roles(tuple(tracks), animal.column if animal else None, tuple(trips), group)

    def pieces(self, roles: Roles, has_time: Flags) -> list[Piece]:
        """Split the rows by file and by the columns that have a role."""
        sheet, columns = self._sheet, [self._labels(name) for name in roles.columns]
        for labels in columns:
            if labels.codes.min() < 0 and (missing := self._needs_name & (labels.codes < 0)).any():
                self.warnings.append(
                    f"{missing.sum():,} fixes have no {labels.column!r}, first {sheet.where(int(missing.argmax()))}. "
                    f"They are kept apart, as {UNNAMED!r}."
                )
        pieces = []
        for rows in self._without_footers(self.split(roles.columns), has_time):
            first = int(rows.start if isinstance(rows, slice) else rows[0])
            pieces.append(Piece(sheet.origin_of(first), tuple(labels.at(first) for labels in columns), rows))
        return pieces

    def split(self, names: Sequence[str]) -> list[slice | Integers]:
        """Return the sets of rows that agree in file and columns. It works on runs of like rows, mostly few."""
        file_of_row = run_index(self._sheet.offsets)
        columns = [self._labels(name) for name in names]
        runs = run_offsets(file_of_row, *(labels.codes for labels in columns))
        set_of_run = file_of_row[runs[:-1]].astype(np.int64)
        for labels in columns:
            key = set_of_run * len(labels.names) + labels.codes[runs[:-1]] + 1
            set_of_run = np.unique(key, return_inverse=True)[1]
        if len(set_of_run) == set_of_run.max() + 1:
            return [slice(start, end) for start, end in pairwise(runs.tolist())]
        return _rows_of_sets(np.repeat(set_of_run, np.diff(runs)))

    def _without_footers(self, sets: list[slice | Integers], has_time: Flags) -> list[slice | Integers]:
        """Put rows such as "Total", which are no fixes and so no track, with the track above them."""
        if has_time.all():
            return sets
        set_of_row = np.empty(len(has_time), dtype=np.int32)
        is_footer = np.zeros(len(has_time), dtype=bool)
        for number, rows in enumerate(sets):
            set_of_row[rows] = number
            is_footer[rows] = not has_time[rows].any() and np.count_nonzero(self._has_position[rows]) <= 1
        is_footer[self._sheet.offsets[:-1]] = False
        if not is_footer.any():
            return sets
        return _rows_of_sets(np.unique(set_of_row[latest_flagged(~is_footer)], return_inverse=True)[1])

    def _given(self, wanted: str, flag: str) -> str:
        if wanted in ("file", "folder") and wanted not in map(str.lower, self._sheet.names):
            return FILE_NAME if wanted == "file" else FOLDER_NAME
        return self._sheet.named(wanted, flag)

    def _is_filled(self, name: str) -> bool:
        if self._sheet.is_empty(name) or pa.types.is_temporal(self._sheet.table[name].type):
            return False
        missing = self._needs_name & (self._labels(name).codes < 0)
        return bool(np.count_nonzero(missing) <= np.count_nonzero(self._needs_name) / 2)

    def _labels(self, name: str) -> Labels:
        if name not in self._labels_of:
            self._labels_of[name] = self._read_labels(name)
        return self._labels_of[name]

    def _read_labels(self, name: str) -> Labels:
        sheet = self._sheet
        if name in (FILE_NAME, FOLDER_NAME):
            what = "file" if name == FILE_NAME else "folder"
            names = [named_after(origin.path, what) for origin in sheet.origins]
            return Labels(name, [*names, UNNAMED], run_index(sheet.offsets))
        labels = Labels.of(sheet, name)
        filled = labels.codes >= 0
        # As in a spreadsheet with merged cells.
        if filled[sheet.offsets[:-1]].all() and np.count_nonzero(filled) == labels.count < len(sheet) / 2:
            self.warnings.append(
                f"Each value of {name!r} in {sheet} is written once, so it was copied to the rows below."
            )
            return Labels(name, labels.names, labels.codes[filled][np.cumsum(filled) - 1])
        return labels


def _rows_of_sets(set_of_row: Integers) -> list[slice | Integers]:
    return list(np.split(np.argsort(set_of_row, kind="stable"), np.cumsum(np.bincount(set_of_row))[:-1]))
