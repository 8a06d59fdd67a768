"""What is known of a whole study once all its batches have been seen, without their fixes."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS

from geoengine.arrays import Integers
from geoengine.errors import InputError, OptionError
from geoengine.options.reading import ReadingOptions
from geoengine.reading.identity import Roles
from geoengine.reading.interpreting import Batch
from geoengine.reading.joining import Run, join_tracks
from geoengine.reading.marks import Tally, Verdicts, judge_marks, tally_marks
from geoengine.reading.outlines import Outline
from geoengine.reading.sheet import MissingColumn, NoTimes, NotTracks, Origin
from geoengine.reading.track_names import Key, describe_roles, names_of, naming_columns
from geoengine.records import Clock, Identities, Status
from geoengine.transforms import WGS84

_MOST_LISTED = 8
_MOST_WARNINGS = 30
_UNCOMPARED = Outline(np.empty(0), np.empty(0, dtype=complex), 1, 0)


@dataclass
class _Kind:
    """The batches that were read alike."""

    example: str
    roles: Roles
    crs: CRS | None
    clock: Clock
    has_times: bool
    reading: dict[str, Any]
    rows: int = 0
    outlines: dict[Key, Outline] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def flaw(self) -> str:
        """Why these are not tracks, given others that are: they may be a table of releases, or a road."""
        if self.rows == len(self.outlines):
            return "has one row for each animal, so it holds no tracks"
        return "" if self.has_times else "has no times, while other inputs have"


@dataclass(frozen=True)
class Study:
    """What all the records of a study share."""

    track_of: dict[Key, int]
    identities: Identities
    crs: CRS | None
    clock: Clock
    has_altitude: bool
    verdicts: Verdicts
    files: tuple[Path, ...]
    readings: tuple[dict[str, Any], ...]
    warnings: tuple[str, ...]

    def holds(self, batch: Batch) -> bool:
        """Say whether a batch is part of the study."""
        return batch.pieces[0].key in self.track_of

    def tracks(self, batch: Batch) -> Integers:
        """Return the track of each row of a batch."""
        track = np.empty(len(batch.x), dtype=np.int32)
        for piece in batch.pieces:
            track[piece.rows] = self.track_of[piece.key]
        return track


class Register:
    """Takes note of batches, and then draws the study together."""

    def __init__(self) -> None:
        self._kinds: dict[object, _Kind] = {}
        self._tallies: dict[Key, Tally] = defaultdict(Tally)

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def add(self, batch: Batch, is_whole_study: bool = False) -> None:
        """Note the tracks of a batch."""
        kind = self._kinds.setdefault(
            batch.manner,
            _Kind(str(batch.sheet), batch.roles, batch.crs, batch.clock, batch.has_times, batch.reading),
        )
        kind.rows += len(batch.x)
        kind.warnings += batch.warnings[: _MOST_WARNINGS - len(kind.warnings)]
        if batch.marks.columns:
            rows, in_degrees = np.arange(len(batch.x)), batch.crs is not None and batch.crs.is_geographic
            for piece in batch.pieces:
                self._tallies[piece.key] += tally_marks(
                    batch.marks, rows[piece.rows], batch.x, batch.y, batch.time, in_degrees
                )
        if is_whole_study and len(batch.sheet.origins) == 1:  # no other file can carry on or repeat a track
            kind.outlines = dict.fromkeys((piece.key for piece in batch.pieces), _UNCOMPARED)
            return
        for piece in batch.pieces:
            usable = batch.status[piece.rows] == Status.USED
            x, y, time = (values[piece.rows] for values in (batch.x, batch.y, batch.time))
            checksum = complex(x.sum(where=usable), y.sum(where=usable))
            fixes = int(np.count_nonzero(usable))
            # Only a track with a name and times can be carried on in another file.
            kept = usable if piece.values and batch.has_times else slice(0)
            outline = Outline.of(time[kept], x[kept] + 1j * y[kept], fixes, checksum)
            earlier = kind.outlines.get(piece.key)
            kind.outlines[piece.key] = outline if earlier is None else earlier + outline

    def study(self, options: ReadingOptions, files: tuple[Path, ...], skipped: list[Exception]) -> Study:
        """Name the tracks, and settle one CRS and one clock. Raise the best reason if there are no tracks."""
        kinds = list(self._kinds.values())
        if not kinds:
            # The input that came nearest to being tracks says best what is wrong.
            reasons = sorted(skipped, key=lambda reason: not isinstance(reason, (NoTimes, MissingColumn)))
            raise reasons[0] if len(reasons) == 1 else InputError(_listed("No input holds tracks.", reasons))
        if not all(kind.flaw for kind in kinds):
            skipped = [*skipped, *(NotTracks(f"{kind.example} {kind.flaw}.") for kind in kinds if kind.flaw)]
            kinds = [kind for kind in kinds if not kind.flaw]
        warnings = [_listed("Some inputs were skipped.", skipped)] if skipped else []
        _check_each_file_is_read_one_way(kinds)
        keys: list[Key] = []
        runs, readings = [], []
        for kind in kinds:
            own = list(kind.outlines)
            naming, is_dated = naming_columns(kind.roles, own), kind.clock is not Clock.ELAPSED
            names = names_of(own, kind.roles, naming)
            keys += own
            runs += [
                Run(key[0], name, kind.outlines[key], is_dated) for key, name in zip(own, names, strict=True)
            ]
            origins = list(dict.fromkeys(origin for origin, _ in kind.outlines))
            source = {"files": list(map(str, origins[:5])), "file_count": len(origins), "rows": kind.rows}
            readings.append(source | kind.reading | describe_roles(kind.roles, naming, options))
            warnings += kind.warnings
        tracks, identities, join_warnings = join_tracks(runs)
        clock = _one_clock(kinds, warnings)
        tallies: dict[int, Tally] = defaultdict(Tally)
        for key, track in zip(keys, tracks, strict=True):
            if key in self._tallies:
                tallies[track] += self._tallies[key]
        animals = [identities.animal_names[animal] for animal in identities.animal_of_track]
        verdicts = judge_marks(tallies, animals, clock is not Clock.ELAPSED)
        if options.max_dop is not None and (lacking := [kind for kind in kinds if "dop" not in kind.reading]):
            lack = f"{lacking[0].example} has no column of HDOP, DOP or PDOP for --max-dop to apply to."
            if len(lacking) == len(kinds):
                raise OptionError(f"{lack} Leave the option out, or name the column so.")
            warnings.append(lack)
        return Study(
            dict(zip(keys, tracks, strict=True)),
            identities,
            _one_crs(kinds),
            clock,
            any(kind.reading["altitude"]["columns"] for kind in kinds),
            verdicts,
            files,
            tuple(readings),
            tuple(dict.fromkeys([*warnings, *join_warnings, *verdicts.warnings])),
        )


def _listed(heading: str, reasons: list[Exception]) -> str:
    more = [f"There are {len(reasons) - _MOST_LISTED} more."] if len(reasons) > _MOST_LISTED else []
    return "\n  ".join([heading, *map(str, reasons[:_MOST_LISTED]), *more])


def _check_each_file_is_read_one_way(kinds: list[_Kind]) -> None:
    kind_of: dict[Origin, _Kind] = {}
    for kind in kinds:
        for origin, _ in kind.outlines:
            if kind_of.setdefault(origin, kind) is not kind:
                raise InputError(
                    f"Parts of {origin} would be read in different ways. Say how to read it, with --x and --y, "
                    "--time, --time-unit, --timezone and --track."
                )


def _one_crs(kinds: list[_Kind]) -> CRS | None:
    if all(kind.crs == kinds[0].crs for kind in kinds):
        return kinds[0].crs
    for kind in kinds:
        if kind.crs is None:
            raise InputError(
                f"{kind.example} is in local metres, but other inputs are not. Analyse it separately."
            )
    return WGS84


def _one_clock(kinds: list[_Kind], warnings: list[str]) -> Clock:
    example = {kind.clock: kind.example for kind in reversed(kinds)}
    if len(example) == 1:
        return kinds[0].clock
    if Clock.ELAPSED in example:
        dated = example.get(Clock.UTC) or example[Clock.UNZONED]
        raise InputError(
            f"The times in {example[Clock.ELAPSED]} have no date, but those in {dated} have. "
            "Analyse them separately, or add the dates."
        )
    warnings.append(
        f"The times in {example[Clock.UTC]} are in UTC, but those in {example[Clock.UNZONED]} state no zone. "
        "Give theirs with --timezone if animals in different files are to be compared."
    )
    return Clock.UNZONED
