"""Keeps a study that does not fit in memory on disk, from where any of its tracks can be loaded."""

import pickle  # nosec B403: only for the run's own scratch files
from dataclasses import dataclass, replace
from itertools import count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geoengine.arrays import Flags, Floats, Integers, run_index
from geoengine.options import ReadingOptions
from geoengine.progress import Progress, silent
from geoengine.reading import Batch, Key, Rows, Study, read_in_chunks, records_of, stack
from geoengine.records import Identities, Records, Status

_FEWEST_ROWS = 50  # that thinning leaves of a piece


class Pieces(NamedTuple):
    """Runs of rows in one chunk of the input, each of one track."""

    path: Path
    crs: CRS | None
    track: Integers
    start: Integers
    length: Integers

    def where(self, keep: Flags) -> Pieces:
        return self._replace(track=self.track[keep], start=self.start[keep], length=self.length[keep])

    def read(self, path: Path) -> pa.Table:
        """Return a copy of the rows. A view would keep the file mapped, and Windows could not delete it."""
        stop = self.start + self.length
        firsts = np.flatnonzero(self.start != np.append(-1, stop[:-1]))
        with pa.memory_map(str(path)) as file:
            table = pa.ipc.open_file(file).read_all()
            with pa.ipc.new_stream(copy := pa.BufferOutputStream(), table.schema) as writer:
                for first, last in zip(firsts, np.append(firsts[1:], len(stop)) - 1, strict=True):
                    writer.write_table(table[self.start[first] : stop[last]])
        return pa.ipc.open_stream(copy.getvalue()).read_all()


@dataclass(frozen=True)
class Partition:
    """Some whole tracks of a study, small enough to send to a worker, which then loads their rows."""

    pieces: tuple[Pieces, ...]
    tracks: Integers  # their numbers in the study, in order
    study: Study  # as if these were all its tracks
    specimens: pa.Table  # a row of the input's own columns for each way that a chunk typed them

    def load(self) -> Records:
        return replace(self.positions(), columns=self.columns())

    def columns(self) -> pa.Table:
        """Return the input's own columns, with the same types in every partition."""
        own = [each.read(each.path.with_suffix(".columns")) for each in self.pieces]
        return stack([self.specimens, *own]).slice(len(self.specimens))

    def positions(self, every: int = 1) -> Records:
        """Return the records without the input's own columns; with `every`, so many times fewer of a long track."""
        parts, tracks = [], []
        for each in self.pieces:
            table, piece = each.read(each.path), run_index(offsets := np.append(0, np.cumsum(each.length)))
            if every > 1:
                stride = (each.length // _FEWEST_ROWS).clip(1, every)
                kept = np.flatnonzero((np.arange(len(piece)) - offsets[piece]) % stride[piece] == 0)
                table, piece = table.take(kept), piece[kept]
            arrays = {
                name: np.require(table[name].to_numpy(), requirements="W") for name in table.column_names
            }
            parts.append(Rows(arrays, self.specimens[:0], each.crs))
            tracks.append(np.searchsorted(self.tracks, each.track).astype(np.int32)[piece])
        return records_of(parts, tracks, self.study)


@dataclass(frozen=True)
class Spilled:
    """A study on disk, in the chunks that it was read in."""

    study: Study
    chunks: tuple[Pieces, ...]
    usable_rows: Integers  # of each track
    specimens: pa.Table

    def partitions(self, size: int) -> list[Partition]:
        """Cut the tracks, in order, into partitions of about `size` fixes, or of one track where that is longer."""
        before = np.append(0, np.cumsum(self.usable_rows))
        cuts = np.searchsorted(before, np.linspace(0, before[-1], -(-before[-1] // size) + 1)[1:-1])
        cuts = np.unique(cuts[before[cuts] < before[-1]])
        return [self.of(np.arange(start, stop)) for start, stop in pairwise([0, *cuts, len(before) - 1])]

    def sample(self, size: int) -> Partition:
        """Return a random sample of tracks with about `size` fixes; all of them if there are no more."""
        shuffled = np.random.default_rng(0).permutation(len(self.usable_rows))
        before = np.append(0, np.cumsum(self.usable_rows[shuffled]))
        return self.of(np.sort(shuffled[: np.searchsorted(before, size)]))

    def of(self, tracks: Integers) -> Partition:
        """Return the tracks with these numbers, which must be in order."""
        wanted = np.zeros(len(self.usable_rows), dtype=bool)
        wanted[tracks] = True
        pieces = [chunk.where(keep) for chunk in self.chunks if (keep := wanted[chunk.track]).any()]
        verdicts = self.study.verdicts
        study = replace(
            self.study,
            track_of={},
            identities=_of(self.study.identities, tracks),
            verdicts=replace(
                verdicts, dead_from=verdicts.dead_from[tracks], gps_only=verdicts.gps_only[tracks]
            ),
        )
        return Partition(tuple(pieces), tracks, study, self.specimens)


class _Chunk(NamedTuple):
    """A batch on disk, before its tracks have their numbers."""

    path: Path
    crs: CRS | None
    keys: list[Key]
    offsets: Integers
    usable_rows: Integers
    earliest: Floats  # the time of each piece's first usable row
    specimen: pa.Table


def spill(options: ReadingOptions, rows: int, folder: Path, progress: Progress = silent) -> Spilled:
    """Read the input once, about `rows` at a time, and write each chunk with the rows of a track together."""
    paths = (folder / f"chunk{number}.rows" for number in count())
    study, chunks = read_in_chunks(options, rows, lambda batch: _write(batch, next(paths)), progress)
    usable, pieces = np.zeros(len(study.identities.track_names), dtype=int), []
    for chunk in chunks:
        track = np.array([study.track_of[key] for key in chunk.keys])
        np.add.at(usable, track, chunk.usable_rows * (chunk.earliest < study.verdicts.dead_from[track]))
        pieces.append(Pieces(chunk.path, chunk.crs, track, chunk.offsets[:-1], np.diff(chunk.offsets)))
    return Spilled(study, tuple(pieces), usable, stack([chunk.specimen for chunk in chunks]))


def _write(batch: Batch, path: Path) -> _Chunk:
    rows, numbers = Rows.of(batch), np.arange(len(batch.x))
    pieces = sorted(batch.pieces, key=lambda piece: numbers[piece.rows][0])
    members = [numbers[piece.rows] for piece in pieces]
    if not np.array_equal(order := np.concatenate(members), numbers):
        rows = rows.take(order)
    put_aside(path, pa.table(rows.arrays))
    put_aside(path.with_suffix(".columns"), rows.columns)
    offsets = np.cumsum([0, *map(len, members)])
    usable = rows.arrays["status"] == Status.USED
    return _Chunk(
        path,
        rows.crs,
        [piece.key for piece in pieces],
        offsets,
        np.add.reduceat(usable, offsets[:-1], dtype=int),
        np.minimum.reduceat(np.where(usable, rows.arrays["time"], np.inf), offsets[:-1]),
        _specimen(rows.columns),
    )


def _of(identities: Identities, tracks: Integers) -> Identities:
    animals, animal_of_track = np.unique(identities.animal_of_track[tracks], return_inverse=True)
    groups = identities.group_of_track
    return replace(
        identities,
        track_names=tuple(identities.track_names[track] for track in tracks),
        animal_names=tuple(identities.animal_names[animal] for animal in animals),
        animal_of_track=animal_of_track.astype(np.int32),
        group_of_track=None if groups is None else groups[tracks],
        file_of_track=tuple(identities.file_of_track[track] for track in tracks),
    )


def _specimen(columns: pa.Table) -> pa.Table:
    """Return one row with a value in every column that has any, from which all partitions take their types."""
    values = [(column.drop_null() or column)[:1].take([0]) for column in columns.columns]
    return pa.table(values, names=columns.column_names)


def compact(table: pa.Table) -> pa.Table:
    """Return the table with a code for each text that repeats, such as the names that are half of a layer of fixes."""
    columns = [
        column.dictionary_encode()
        if column.type == "string" and len(column[:1000].unique()) < 100
        else column
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)


def put_aside(path: Path, table: pa.Table) -> None:
    """Write a table to a scratch file, and close that. Compressing it would take longer than the disk does."""
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table.unify_dictionaries())


def take_back(path: Path) -> pa.Table:
    """Return a table that was put aside, and delete its file, which Windows allows only once it is closed."""
    with pa.OSFile(str(path)) as file:
        table = pa.ipc.open_file(file).read_all()
    path.unlink()
    return table


def store(path: Path, value: object) -> None:
    """Write anything to a scratch file, for a later task of the same run."""
    with path.open("wb") as file:
        pickle.dump(value, file, protocol=5)


def restore(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)  # nosec B301
