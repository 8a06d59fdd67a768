"""One set of tracks and animals from many files, in which nothing merges by accident. It holds no fixes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS

from geoengine.arrays import Floats, Integers
from geoengine.errors import InputError, OptionError
from geoengine.options import ReadingOptions
from geoengine.reading.column_names import BARE_ID_NAMES, ranked
from geoengine.reading.identities import FILE_NAME, FOLDER_NAME, Roles
from geoengine.reading.interpreting import Batch
from geoengine.reading.marks import Tally, Verdicts, judge_marks, tally_marks
from geoengine.reading.sources import bare_name
from geoengine.reading.tables import PART, MissingColumn, NoTimes, NotTracks, Origin
from geoengine.records import Clock, Identities, Status
from geoengine.transforms import WGS84
from geoengine.wording import listed

Key = tuple[Origin, tuple[str, ...]]
"""A track within one file: the file, and the values in the columns that have a role."""
_ENDS = 200  # fixes kept at each end
_ONE_SECOND_IN = 101  # between the ends, the same seconds are kept of every track
_LONGEST_BREAK = 20  # intervals between two files of one track
_COUNTER = re.compile(r"\d{1,2}|[1-9]\d\d|[A-Za-z]|unnamed")  # IDs that every file may start again
_MOST_CHAINS_TRIED = 50
_MOST_LISTED = 8
_MOST_WARNINGS = 30


@dataclass(frozen=True)
class Name:
    """What the columns call a track. Each part is empty if they do not say."""

    track: str
    animal: str
    group: str
    animal_is_explicit: bool  # from a column that says it names animals, unlike "ID"
    needs_file: bool  # the name only tells the track from the others of its file


def naming_columns(roles: Roles, keys: Sequence[Key]) -> list[str]:
    """Return the fewest columns that tell all the tracks apart, so that names stay short."""

    def count(columns: list[str], by_file: bool = True) -> int:
        places = [roles.columns.index(column) for column in columns]
        return len({(by_file and origin, *(values[at] for at in places)) for origin, values in keys})

    naming = list(roles.tracks)
    if roles.animal and roles.animal not in (FILE_NAME, FOLDER_NAME):
        with_animal = [roles.animal, *naming]
        naming = with_animal if not naming or count(with_animal) > count(naming) else naming
    for column in filter(None, (*roles.trips, roles.group)):
        longer = [*naming, column]
        tells_files_apart = (
            bool(naming) and column != roles.group and count(longer, False) > count(naming, False)
        )
        if count(longer) > count(naming) or tells_files_apart:
            naming = longer
    return naming


def names_of(keys: Sequence[Key], roles: Roles, naming: list[str]) -> Iterator[Name]:
    """Yield the name of each track."""
    animal_is_explicit = roles.why_animal == "--animal" or not ranked([roles.animal or ""], BARE_ID_NAMES)
    for _, values in keys:
        value = dict(zip(roles.columns, values, strict=True))
        yield Name(
            track="_".join(value[column] for column in naming),
            animal=value.get(roles.animal or "", ""),
            group=value.get(roles.group or "", ""),
            animal_is_explicit=animal_is_explicit,
            needs_file=not roles.tracks and roles.animal not in naming,
        )


def describe_roles(roles: Roles, naming: list[str], options: ReadingOptions) -> dict[str, dict[str, object]]:
    """Say which columns were taken for the track, the animal and the group, and why."""
    why_track = "--track" if options.track else roles.why_animal if naming == [roles.animal] else "its name"
    described: dict[str, dict[str, object]] = {
        "track": {
            "columns": ["(feature)" if column == PART else column for column in naming],
            "why": why_track if naming else "each file is a track",
        },
        "animal": {
            "columns": [roles.animal] if roles.animal else [],
            "why": roles.why_animal if roles.animal else "each track is an animal",
        },
    }
    if roles.group:
        described["group"] = {"columns": [roles.group], "why": "--group" if options.group else "its name"}
    return described


@dataclass(frozen=True)
class Outline:
    """The ends of a track and a sample of the rest, in time order. Places are complex numbers."""

    time: Floats
    place: NDArray[Any]
    fixes: int
    checksum: complex

    @classmethod
    def of(cls, time: Floats, place: NDArray[Any], fixes: int, checksum: complex) -> Outline:
        """Thin fixes, which may be in any order."""
        order = np.argsort(time, kind="stable")
        kept = time[order].astype(np.int64) % _ONE_SECOND_IN == 0
        kept[:_ENDS] = kept[-_ENDS:] = True
        return cls(time[order[kept]], place[order[kept]], fixes, checksum)

    def __add__(self, other: Outline) -> Outline:
        time, place = np.concatenate([self.time, other.time]), np.concatenate([self.place, other.place])
        return Outline.of(time, place, self.fixes + other.fixes, self.checksum + other.checksum)

    @property
    def start(self) -> float:
        """The first time; infinity if there is none."""
        return float(self.time.min(initial=np.inf))

    @property
    def end(self) -> float:
        """The last time; minus infinity if there is none."""
        return float(self.time.max(initial=-np.inf))

    def repeats(self, other: Outline) -> bool:
        """Say whether the two are mostly at the same places at the times that they share."""
        _, here, there = np.intersect1d(self.time, other.time, return_indices=True)
        return len(here) > 0 and bool((np.abs(self.place[here] - other.place[there]) < 1e-5).mean() > 0.5)

    def conflicts(self, later: Outline) -> bool:
        """Say whether one animal would have to be in two places."""
        return later.start < self.end and not self.repeats(later)

    def is_carried_on_by(self, later: Outline) -> bool:
        """Say whether another track overlaps this one's end, or starts about when and where it stops."""
        if later.start <= self.end:
            return self.repeats(later)
        intervals = np.concatenate([np.diff(self.time[-_ENDS:]), np.diff(later.time[:_ENDS])])
        if not intervals.any():
            return False
        steps = np.abs(np.concatenate([np.diff(self.place[-_ENDS:]), np.diff(later.place[:_ENDS])]))
        pause = (later.start - self.end) / np.median(intervals[intervals > 0])
        leap = abs(later.place[0] - self.place[-1])
        return bool(pause <= _LONGEST_BREAK and leap <= 3 * np.quantile(steps, 0.99) * max(pause, 1))


@dataclass(frozen=True, eq=False)
class Run:
    """The fixes of one track within one file."""

    origin: Origin
    name: Name
    outline: Outline
    is_dated: bool


def join_tracks(runs: Sequence[Run]) -> tuple[list[int], Identities, list[str]]:
    """Return the track of each run, who the tracks are, and what to warn of."""
    label = _labels({run.origin for run in runs})
    namesakes: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        name = run.name.track or label[run.origin]
        if run.name.track and run.name.needs_file and len(label) > 1 and _COUNTER.match(name):
            name = f"{label[run.origin]}/{name}"
        namesakes[name].append(run)
    chains = {name: _chains(alike) for name, alike in namesakes.items()}
    kept_apart = [name for name in chains if len(chains[name]) > 1]
    counters_restart = any(map(_COUNTER.fullmatch, kept_apart))

    tracks: dict[str, list[Run]] = {}
    for name, alike in chains.items():
        for chain in alike:
            is_shared = len(alike) > 1 or (counters_restart and _COUNTER.fullmatch(name))
            unique = f"{label[chain[0].origin]}/{name}" if is_shared else name
            while unique in tracks or (is_shared and unique in chains):
                unique += "'"
            tracks[unique] = chain
    names = sorted(tracks)
    animals = _animals(tracks, label, counters_restart)
    files = tuple(tracks[name][0].origin.path for name in names)
    identities = Identities(tuple(names), *_numbered([animals[name] for name in names]), file_of_track=files)
    if any(run.name.group for run in runs):
        groups, group_of_track = _numbered([tracks[name][0].name.group or animals[name] for name in names])
        identities = replace(identities, group_names=groups, group_of_track=group_of_track)

    warnings = _copies(tracks) + (_lookalikes(identities.animal_names) or _lookalikes(names))
    if kept_apart:
        warnings.append(
            f"IDs such as {kept_apart[0]!r} occur in several files that do not continue each other. "
            "Each file's fixes were kept as a track of their own, named FILE/ID."
        )
    track_of_run = {run: number for number, name in enumerate(names) for run in tracks[name]}
    return [track_of_run[run] for run in runs], identities, warnings


def _numbered(names: list[str]) -> tuple[tuple[str, ...], Integers]:
    number = {name: at for at, name in enumerate(sorted(set(names)))}
    return tuple(number), np.array([number[name] for name in names], dtype=np.int32)


def _labels(origins: set[Origin]) -> dict[Origin, str]:
    """Name each origin by its file, with as many of its folders as it takes to tell it from the others."""
    layers = Counter(origin.path for origin in origins)

    def own_name(origin: Origin, file: str) -> str:
        return f"{file}/{origin.layer}" if layers[origin.path] > 1 else file

    labels = {origin: own_name(origin, bare_name(origin.path)) for origin in origins}
    namesakes: dict[str, list[Origin]] = defaultdict(list)
    for origin, label in labels.items():
        namesakes[label].append(origin)
    for label, alike in namesakes.items():
        if len(alike) == 1:
            continue
        folders = [Path(origin.path).absolute().parent.parts for origin in alike]
        files = [label if len(set(folders)) == len(alike) else own_name(one, one.path.name) for one in alike]
        for depth in range(max(map(len, folders)) + 1):
            names = [
                "/".join([*parts[::-1][:depth][::-1], file])
                for parts, file in zip(folders, files, strict=True)
            ]
            if len(set(names)) == len(alike):
                break
        labels.update(zip(alike, names, strict=True))
    return labels


def _chains(namesakes: list[Run]) -> list[list[Run]]:
    """Join the runs in one folder that carry on from each other, as a logger's downloads do."""
    if len(namesakes) == 1:
        return [namesakes]
    by_folder: dict[object, list[list[Run]]] = defaultdict(list)
    for run in sorted(namesakes, key=lambda run: run.outline.start):
        chains = by_folder[run.origin.path.parent, run.name.animal, run.name.group]
        chain = next((chain for chain in chains[-_MOST_CHAINS_TRIED:] if _carries_on(chain, run)), None)
        if chain is None:
            chains.append(chain := [])
        chain.append(run)
    return [chain for chains in by_folder.values() for chain in chains]


def _carries_on(chain: list[Run], later: Run) -> bool:
    latest = max(chain[-_MOST_CHAINS_TRIED:], key=lambda run: run.outline.end)
    return later.outline.fixes == 0 or latest.outline.is_carried_on_by(later.outline)


def _animals(
    tracks: dict[str, list[Run]], label: dict[Origin, str], counters_restart: bool
) -> dict[str, str]:
    """Return each track's animal. A name is one animal across files only if that is unlikely to be chance."""
    animals = {name: name for name in tracks}
    namesakes: dict[str, list[str]] = defaultdict(list)
    for name, chain in tracks.items():
        if chain[0].name.animal:
            namesakes[chain[0].name.animal].append(name)
    for animal, names in namesakes.items():
        runs = [tracks[name][0] for name in names]
        is_telling = not _COUNTER.fullmatch(animal)
        is_explicit = all(run.name.animal_is_explicit for run in runs)
        if len({run.origin for run in runs}) == 1:
            is_one = is_telling or is_explicit or not counters_restart
        else:
            in_one_folder = len({run.origin.path.parent for run in runs}) == 1
            dated = sorted((run.outline for run in runs if run.is_dated), key=lambda outline: outline.start)
            in_two_places = any(earlier.conflicts(later) for earlier, later in pairwise(dated))
            is_one = is_explicit + in_one_folder + is_telling >= 2 and not in_two_places
        for name, run in zip(names, runs, strict=True):
            animals[name] = animal if is_one else f"{label[run.origin]}/{animal}"
    return animals


def _lookalikes(names: Sequence[str]) -> list[str]:
    """Warn of names that differ only in case, or in how Unicode spells an accent."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold()].append(name)
    alike = [" and ".join(map(repr, ways)) for ways in spellings.values() if len(ways) > 1]
    warning = (
        f"Some names differ only in case or Unicode form, and were kept apart: {listed(alike)}. "
        "If they mean the same, spell them alike."
    )
    return [warning] if alike else []


def _copies(tracks: dict[str, list[Run]]) -> list[str]:
    """Warn of tracks that seem to be the same fixes, saved twice."""
    seen: dict[object, Origin] = {}
    copies = []
    for run, *_ in tracks.values():
        total = run.outline.checksum
        first = seen.setdefault((run.outline.fixes, round(total.real, 4), round(total.imag, 4)), run.origin)
        if first != run.origin and run.outline.fixes > 2:
            copies.append(f"{first} and {run.origin}")
    if not copies:
        return []
    return [f"Some tracks count twice, since they are in two files, such as {copies[0]}. Remove the copies."]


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


class Inventory:
    """Takes note of batches, and then draws the study together."""

    def __init__(self) -> None:
        self._kinds: dict[object, _Kind] = {}
        self._tallies: dict[Key, Tally] = defaultdict(Tally)

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def add(self, batch: Batch, is_whole_study: bool = False) -> None:
        """Note the tracks of a batch."""
        kind = self._kinds.setdefault(
            batch.signature,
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
            uncompared = Outline(np.empty(0), np.empty(0, dtype=complex), 1, 0)
            kind.outlines = dict.fromkeys((piece.key for piece in batch.pieces), uncompared)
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
