"""Sorts a study that does not fit in memory into partitions of whole tracks, on disk."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from geoengine.arrays import Integers
from geoengine.reading import stack
from geoengine.records import Identities, Records, Status

_ARRAYS = ("x", "y", "time", "altitude", "track", "status")


@dataclass(frozen=True)
class Partition:
    """Some whole tracks of a study, small enough to send to a worker, which then loads their rows."""

    slices: tuple[tuple[Path, int, int], ...]  # a chunk's file, and a start and length in it
    tracks: Integers  # their numbers in the study, in order
    empty: Records  # all but the rows; its columns have a row for each way that a chunk typed them

    def load(self) -> Records:
        arrays, columns = [], [self.empty.columns]
        for path, start, length in self.slices:
            arrays.append(_read_slice(path, start, length))
            columns.append(_read_slice(path.with_suffix(".columns"), start, length))
        rows = pa.concat_tables(arrays)
        loaded = {name: rows[name].to_numpy().copy() for name in rows.column_names}
        loaded["track"] = np.searchsorted(self.tracks, loaded["track"]).astype(np.int32)
        return replace(self.empty, **loaded, columns=stack(columns).slice(len(self.empty.columns)))


@dataclass(frozen=True)
class Spilled:
    """A study on disk. Its tracks are shuffled, so that any run of them is a random sample."""

    empty: Records
    shuffled: Integers  # track numbers
    usable_rows: Integers  # before each place in that order
    chunks: tuple[tuple[Path, Integers, Integers], ...]  # a file, the places of its tracks, and their offsets

    def partitions(self, size: int) -> list[Partition]:
        """Cut the study into partitions of about `size` fixes, or of one track where that is longer."""
        total = self.usable_rows[-1]
        cuts = np.searchsorted(self.usable_rows, np.linspace(0, total, -(-total // size) + 1)[1:-1])
        cuts = np.unique(cuts[self.usable_rows[cuts] < total])
        return [self._between(start, stop) for start, stop in pairwise([0, *cuts, len(self.shuffled)])]

    def sample(self, size: int) -> Partition:
        """Return a random sample of tracks with about `size` fixes; all of them if there are no more."""
        return self._between(0, min(int(np.searchsorted(self.usable_rows, size)), len(self.shuffled)))

    def _between(self, start: int, stop: int) -> Partition:
        slices = []
        for path, places, offsets in self.chunks:
            first, last = offsets[np.searchsorted(places, [start, stop])].tolist()
            slices += [(path, first, last - first)] * (last > first)
        tracks = np.sort(self.shuffled[start:stop])
        return Partition(
            tuple(slices), tracks, replace(self.empty, identities=_of(self.empty.identities, tracks))
        )


def spill(chunks: Iterable[Records], folder: Path) -> Spilled:
    """Write each chunk with its rows in the shuffled order of tracks, so that a partition is one slice of it."""
    written, specimens = [], []
    for number, chunk in enumerate(chunks):
        if number == 0:
            count = len(chunk.identities.track_names)
            shuffled, usable = np.random.default_rng(0).permutation(count), np.zeros(count, dtype=int)
            place_of = np.argsort(shuffled).astype(np.int32)
        place = place_of[chunk.track]
        order = np.argsort(place, kind="stable")
        path = folder / f"chunk{number}.rows"
        arrays = {name: getattr(chunk, name) for name in _ARRAYS if getattr(chunk, name) is not None}
        put_aside(path, pa.table(arrays).take(order), compression=None)  # so that a slice can be read alone
        put_aside(
            path.with_suffix(".columns"),
            chunk.columns.take(order) if chunk.columns.num_columns else chunk.columns,
            compression=None,
        )
        rows = np.bincount(place, minlength=count)
        written.append((path, np.flatnonzero(rows), np.append(0, np.cumsum(rows[rows > 0]))))
        usable += np.bincount(place[chunk.status == Status.USED], minlength=count)
        specimens.append(_specimen(chunk.columns))
    empty = replace(
        chunk, **{name: values[:0].copy() for name, values in arrays.items()}, columns=stack(specimens)
    )
    return Spilled(empty, shuffled, np.append(0, np.cumsum(usable)), tuple(written))


def _of(identities: Identities, tracks: Integers) -> Identities:
    groups = identities.group_of_track
    return replace(
        identities,
        track_names=tuple(identities.track_names[track] for track in tracks),
        animal_of_track=identities.animal_of_track[tracks],
        group_of_track=None if groups is None else groups[tracks],
        file_of_track=tuple(identities.file_of_track[track] for track in tracks),
    )


def _specimen(columns: pa.Table) -> pa.Table:
    """Return one row with a value in every column that has any, from which all partitions take their types."""
    values = [(column.drop_null() or column).take([0]) for column in columns.columns]
    return pa.table(values, names=columns.column_names)


def put_aside(path: Path, table: pa.Table, compression: str | None = "lz4") -> None:
    """Write a table to a scratch file, and close that."""
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
        writer.write_table(table.unify_dictionaries())


def take_back(path: Path) -> pa.Table:
    """Return a table that was put aside, and delete its file, which Windows allows only once it is closed."""
    with pa.OSFile(str(path)) as file:
        table = pa.ipc.open_file(file).read_all()
    path.unlink()
    return table


def _read_slice(path: Path, start: int, length: int) -> pa.Table:
    """Return a copy of some rows. A view would keep the file mapped, and Windows could not delete it."""
    with pa.memory_map(str(path)) as file:
        rows = pa.ipc.open_file(file).read_all().slice(start, length)
        with pa.ipc.new_stream(copy := pa.BufferOutputStream(), rows.schema) as writer:
            writer.write_table(rows)
    return pa.ipc.open_stream(copy.getvalue()).read_all()
