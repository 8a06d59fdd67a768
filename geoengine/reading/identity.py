"""Which columns say whose a fix is, and so which rows make one track."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa

from geoengine.arrays import Flags, Integers, latest_flagged, run_index, run_offsets
from geoengine.options.reading import ReadingOptions
from geoengine.reading.column_names import (
    ANIMAL_NAMES,
    BARE_ID_NAMES,
    DEVICE_NAMES,
    TRACK_NAMES,
    TRIP_NAMES,
    ranked,
)
from geoengine.reading.evidence import Evidence
from geoengine.reading.labels import UNNAMED, Labels
from geoengine.reading.sheet import PART, Origin, Sheet
from geoengine.reading.sources import named_after

FILE_NAME, FOLDER_NAME = "(file name)", "(folder name)"
_YES_OR_NO = {"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n", UNNAMED}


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
