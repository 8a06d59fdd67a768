"""What a file itself says about its fixes: outliers, the sensor, and whether the tag was on a live animal."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, latest_flagged, run_offsets
from geoengine.reading.column_names import squeezed
from geoengine.reading.tables import Sheet, column_numbers, distinct, is_text, matches, rows_matching
from geoengine.reading.timestamps import DAY, as_text
from geoengine.records import Status
from geoengine.wording import counted, listed

UNKNOWN, GPS, ARGOS, OTHER = range(4)  # what measured a position
_YES = r"^(true|t|1|yes|y|wahr|vrai|vero|verdadero|waar|ja|oui)$"
_NO = r"^(false|f|0|no|n|falsch|faux|falso|onwaar|nein|non)$"
_SENSORS = (  # the numbers are Movebank's; a later match overrules an earlier one
    (OTHER, r"geoloc|^gls$|radio|vhf|iridium|sigfox|^user$|^673$|^3886361$"),
    (ARGOS, r"argos|doppler|^ptt$|^82798$"),
    (GPS, r"gps|gnss|fastloc|^653$"),
)
_DOP_NAMES = (r"hdop|horizontaldilution\w*", r"dop|dilution\w*", r"pdop|position(al)?dilution\w*")
_FEWEST_GPS = 0.1  # of a track's fixes; with fewer, little would be left without the others
_CARCASS_RADIUS = 100.0  # metres
_LONGEST_REST = 2 * DAY  # a longer false alarm is pointed out


@dataclass(frozen=True)
class Marks:
    """The marks on each row of a sheet. Each is None where no column gives it."""

    outlier: Flags
    undeployed: Flags | None
    sensor: NDArray[np.uint8] | None
    mortality: NDArray[np.int8] | None  # 1 on, 0 off, -1 not stated
    imprecise: Flags | None
    columns: dict[str, list[str]]  # by their role

    @property
    def set_aside(self) -> Flags:
        """The rows that are no fixes of the animal, whatever the other rows say."""
        return self.outlier if self.undeployed is None else self.outlier | self.undeployed

    @property
    def alike(self) -> Flags:
        """The rows that are left if GPS has displaced the other sensors."""
        has_gps = self.sensor is not None and (self.sensor == GPS).any()
        return ~self.set_aside & (self.sensor <= GPS if self.sensor is not None and has_gps else True)


def find_marks(sheet: Sheet, position_columns: Sequence[str], max_dop: float | None) -> Marks:
    """Read the columns in which Movebank, Argos, the tag or an earlier run comment on the fixes."""
    columns: dict[str, list[str]] = defaultdict(list)

    def named(pattern: str) -> list[str]:
        return [n for n in sheet.names if re.fullmatch(pattern, squeezed(n)) and not sheet.is_empty(n)]

    def saying(name: str, pattern: str) -> Flags:
        values, codes = distinct(sheet.table[name])
        return rows_matching(values.cast(pa.string()), codes, pattern)

    def marked(role: str, names: str, pattern: str) -> Flags:
        rows = np.zeros(len(sheet), dtype=bool)
        for name in named(names):
            if (found := saying(name, pattern)).any():
                columns[role].append(name)
                rows |= found
        return rows

    # As in Movebank, the owner may overrule a filter, but nothing overrules the owner.
    outlier = marked("outliers", r"((algorithm|import)?marked|is)?outlier", _YES)
    outlier &= ~marked("outliers", "manuallymarkedvalid", _YES)
    outlier |= marked("outliers", "manuallymarkedoutlier", _YES) | marked("outliers", "visible", _NO)
    failed = rf"^({Status.MARKED_OUTLIER.label}|no ?fix|invalid( fix)?|argos-z)$"
    outlier |= marked("outliers", r"(gps)?fix(status|type)", failed)

    sensor = np.zeros(len(sheet), dtype=np.uint8)
    for name in named(r"sensor(type)?(id)?|(loc|location|fix|position|tag|device)?(type|source)|device"):
        if is_text(sheet.table[name]) or squeezed(name).startswith("sensortype"):
            found = np.zeros_like(sensor)
            for kind, pattern in _SENSORS:
                found[saying(name, pattern)] = kind
            if found.any() and (not sensor.any() or squeezed(name).startswith("sensor")):
                sensor, columns["sensor"] = found, [name]
    classes = named(r"(argos)?(lc\d*|(loc|location)?(class|quality))")
    for name in [] if "gps" in squeezed(" ".join(position_columns)) else classes:
        if _holds_argos_classes(sheet, name, sensor):
            sensor[(sensor == UNKNOWN) & saying(name, "^(g|gps)$")] = GPS
            sensor[(sensor == UNKNOWN) & saying(name, r"^([0-3abz]|-[129])$")] = ARGOS
            outlier |= (sensor == ARGOS) & saying(name, "^(z|-9)$")
            columns["outliers"].append(name)
            break

    undeployed = marked("deployed", r"predeploy(ment|ed)?(data|flag)?|(un|not)deployed", _YES)
    undeployed |= marked("deployed", r"(is)?deployed", _NO)
    for name in named("individuallocalidentifier"):  # Movebank names no animal outside a deployment
        values, codes = distinct(sheet.table[name])
        if codes.min() < 0 and np.count_nonzero(codes >= 0) > len(values):  # unlike merged cells
            columns["deployed"].append(name)
            undeployed |= codes < 0

    mortality = None
    for name in named(r"(gps|is|in)?(mort|mortality)(status|flag|signal|sensor|alarm|mode)?")[:1]:
        is_on, is_stated = saying(name, rf"{_YES}|^(mort|dead|on$)"), saying(name, ".")
        if saying(name, "^[2-7]$").any():  # Vectronic's codes, in which 1 is normal
            is_on = saying(name, "^[5-7]$")
        if is_stated[~is_on].any() or is_text(sheet.table[name]) or not is_on.all():
            columns["mortality"].append(name)
            # A tag that writes "No" leaves the cell blank in rows of another kind. Others write only "Yes".
            mortality = np.where(is_stated | ~is_stated[~is_on].any(), is_on, -1).astype(np.int8)

    imprecise = None
    dops = [name for pattern in _DOP_NAMES for name in named(rf"(gps|gnss)?({pattern})")]
    if max_dop is not None and dops:
        imprecise = column_numbers(sheet.table[dops[0]], sheet.decimal_mark) > max_dop
        columns["dop"] = dops[:1]
        outlier |= imprecise
    return Marks(
        outlier,
        undeployed if undeployed.any() else None,
        sensor if sensor.any() else None,
        mortality,
        imprecise,
        dict(columns),
    )


def _holds_argos_classes(sheet: Sheet, name: str, sensor: NDArray[np.uint8]) -> bool:
    """A "class" or a "quality" may be anything, so its values must bear it out."""
    values = distinct(sheet.table[name])[0].cast(pa.string())
    if squeezed(name).startswith("argos") or (sensor == ARGOS).any():
        return True
    has_both = matches(values, "^[abz]$").any() and matches(values, "^[0-3]$").any()
    return bool(has_both and matches(values, r"^([0-3abzg]|gps|dp|-[129])$").all())


class Spell(NamedTuple):
    """Successive fixes of a track, with the mortality flag on throughout, or off."""

    start: float
    end: float
    is_on: bool
    fixes: int
    place: complex  # the median
    spread: float  # the median distance from there, in metres


@dataclass
class Tally:
    """The marks on one track, in a form that adds up over its files and their chunks."""

    sensors: Counter[int] = field(default_factory=Counter)
    undeployed: list[tuple[float, float, int]] = field(default_factory=list)  # from, to, fixes
    spells: list[Spell] = field(default_factory=list)
    imprecise: int = 0
    metres: complex = 1 + 1j  # in a unit of x, and of y

    def __iadd__(self, other: Tally) -> Tally:
        self.sensors += other.sensors
        self.undeployed += other.undeployed
        self.spells += other.spells
        self.imprecise += other.imprecise
        self.metres = other.metres if other.spells else self.metres
        return self

    def distance(self, offset: Any) -> Any:
        """Return the length in metres of a difference between places."""
        return np.hypot(offset.real * self.metres.real, offset.imag * self.metres.imag)


def tally_marks(marks: Marks, rows: Integers, x: Floats, y: Floats, time: Floats, in_degrees: bool) -> Tally:
    """Sum up the marks on the rows of one track."""
    tally, is_fix = Tally(), np.isfinite(x[rows] + time[rows])
    fixes = rows[is_fix]
    if marks.imprecise is not None:
        tally.imprecise = int(np.count_nonzero(marks.imprecise[fixes]))
    if marks.undeployed is not None and len(times := time[fixes[marks.undeployed[fixes]]]):
        tally.undeployed.append((times.min(), times.max(), len(times)))
    is_fix &= ~marks.set_aside[rows]
    fixes = rows[is_fix]
    if marks.sensor is not None:
        tally.sensors.update(dict(enumerate(np.bincount(marks.sensor[fixes]).tolist())))
    if marks.mortality is not None and len(fixes):
        oldest_first = slice(None, None, -1 if time[fixes[0]] > time[fixes[-1]] else 1)
        flag = marks.mortality[rows][oldest_first]
        is_on = (flag[latest_flagged(flag >= 0)] == 1)[oldest_first][is_fix]
        order = np.argsort(time[fixes], kind="stable")
        fixes, is_on = fixes[order], is_on[order]
        if in_degrees:
            tally.metres = 111_000 * complex(np.cos(np.radians(y[fixes[-1]])), 1)
        edges = run_offsets(is_on)
        for spell, on in zip(np.split(fixes, edges[1:-1]), is_on[edges[:-1]].tolist(), strict=True):
            place = complex(np.median(x[spell]), np.median(y[spell]))
            spread = float(np.median(tally.distance(x[spell] + 1j * y[spell] - place)))
            tally.spells.append(Spell(time[spell[0]], time[spell[-1]], on, len(spell), place, spread))
    return tally


@dataclass(frozen=True)
class Verdicts:
    """What follows from the marks on whole tracks. The arrays have an entry for each track."""

    dead_from: Floats
    gps_only: Flags
    warnings: list[str]

    def applied(
        self, status: NDArray[np.uint8], sensor: NDArray[np.uint8] | None, track: Integers, time: Floats
    ) -> Any:
        """Return the status of some rows, with those set aside that their whole track speaks against."""
        if sensor is not None:
            is_displaced = (status == Status.USED) & (sensor > GPS) & self.gps_only[track]
            status = np.where(is_displaced, np.uint8(Status.MARKED_OUTLIER), status)
        if np.isfinite(self.dead_from).any():
            is_dead = (status == Status.USED) & (time >= self.dead_from[track])
            status = np.where(is_dead, np.uint8(Status.NOT_DEPLOYED), status)
        return status


def judge_marks(tallies: dict[int, Tally], animals: Sequence[str], is_dated: bool) -> Verdicts:
    """Settle, for each track, when its animal died and which sensor counts. `animals` has each track's."""
    dead_from, gps_only = np.full(len(animals), np.inf), np.zeros(len(animals), dtype=bool)
    notes: dict[str, list[str]] = defaultdict(list)

    def during(animal: str, start: float, end: float, fixes: int) -> str:
        first, last = (as_text(t)[:16].replace("T", " ") if is_dated else f"{t:g} s" for t in (start, end))
        return f"{animal} from {first} to {last} ({counted(fixes, 'fix')})"

    for track, tally in sorted(tallies.items()):
        animal, sensors = animals[track], tally.sensors
        coarse = sensors[ARGOS] + sensors[OTHER]
        gps_only[track] = sensors[GPS] >= _FEWEST_GPS * (sensors[GPS] + coarse)
        if coarse and gps_only[track]:
            notes[_DISPLACED].append(f"{animal} ({coarse:,} of {sensors.total():,})")
        elif coarse:
            notes[_ARGOS if sensors[ARGOS] else _COARSE].append(animal)
        if tally.undeployed:
            starts, ends, counts = zip(*tally.undeployed, strict=True)
            notes[_UNDEPLOYED].append(during(animal, min(starts), max(ends), sum(counts)))
        for note, spells in _alarms(tally):
            fixes = sum(spell.fixes for spell in spells)
            notes[note].append(during(animal, spells[0].start, max(spell.end for spell in spells), fixes))
            if note is _DEAD:
                dead_from[track] = spells[0].start
    warnings = [note.format(listed(list(dict.fromkeys(cases)))) for note, cases in notes.items()]
    if imprecise := sum(tally.imprecise for tally in tallies.values()):
        warnings.append(f"Set aside {counted(imprecise, 'fix')} with a DOP above --max-dop, as outliers.")
    return Verdicts(dead_from, gps_only, warnings)


def _alarms(tally: Tally) -> Iterator[tuple[str, list[Spell]]]:
    """Yield the mortality alarms worth telling of. It is a death only if the tag never leaves the place again."""
    spells = sorted(tally.spells, key=lambda spell: spell.end)
    alarms = [spell for spell in spells if spell.is_on]
    if not alarms:
        return
    stay = len(spells)  # scavengers turn the flag off for a while
    while stay and (
        max(tally.distance(spells[stay - 1].place - alarms[-1].place), spells[stay - 1].spread)
        <= _CARCASS_RADIUS
    ):
        stay -= 1
    first = next((at for at in range(stay, len(spells)) if spells[at].is_on), len(spells))
    last_stay = sorted(spells[first:])
    # An animal that woke, and has not gone far yet, has more fixes with the flag off.
    is_dead = sum(spell.fixes * (1 if spell.is_on else -1) for spell in last_stay) > 0
    if is_dead:
        yield _DEAD, last_stay
    for spell in spells[:first] if is_dead else spells:
        if spell.is_on and (spell.end - spell.start > _LONGEST_REST or spell is spells[-1]):
            yield _FALSE_ALARM, [spell]


_DISPLACED = (
    "Argos and other coarse positions were set aside as outliers where the animal also has GPS fixes: {}."
)
_ARGOS = (
    "The positions of {} come from Argos. Their error, often of kilometres, is not modelled, so short steps "
    "and their turns are mostly noise."
)
_COARSE = "The positions of {} do not come from GPS, and their error is not modelled."
_UNDEPLOYED = "Set aside as not deployed, since the file marks them so or names no animal: {}."
_DEAD = "Set aside as not deployed, since the mortality flag came on and the tag stayed in place: {}."
_FALSE_ALARM = (
    "The mortality flag was on for {}, but the tag moved on, so these fixes were kept. If it was no longer on "
    "the animal, give the end of its deployment with --deployments."
)
