"""All the inputs as one set of records, or as many chunks that are named and read alike."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyproj import CRS

from geoengine.arrays import Integers
from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.own_files import STATELESS_FIXES
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent
from geoengine.reading import layers
from geoengine.reading.column_names import is_identity
from geoengine.reading.delimited import TextReader, count_lines, names_a_position
from geoengine.reading.frames import frame_origin, read_frame, read_parquet, read_r_data
from geoengine.reading.interpreting import Batch, Schema, interpret
from geoengine.reading.inventory import Inventory, Study
from geoengine.reading.recorders import read_igc, read_nmea
from geoengine.reading.sources import (
    BLOCK_BYTES,
    STAGE,
    Format,
    Source,
    check_columns,
    check_rows,
    find_files,
    read_blocks,
    reading,
    unpacked,
)
from geoengine.reading.tables import (
    MissingColumn,
    NotTracks,
    Sheet,
    join_sheets,
    release_memory,
    settle_types,
    stack,
)
from geoengine.reading.timestamps import AmbiguousDates, parse_zone
from geoengine.records import Records
from geoengine.transforms import choose_transform

_FILES_AT_ONCE = 128
_FILES_SAMPLED = 12
_BYTES_A_ROW = {
    Format.ARCHIVE: 15,
    Format.WORKBOOK: 40,
    Format.PARQUET: 25,
    Format.IGC: 40,
    Format.R_DATA: 25,
}


class Loader:
    """Loads the inputs, once. Afterwards `skipped` says why some gave no sheet.

    With `chunk_rows`, about that many rows are held at a time, and the input may be of any size.
    """

    def __init__(self, options: ReadingOptions, progress: Progress, chunk_rows: int | None = None) -> None:
        self._options, self._progress, self._chunk_rows = options, progress, chunk_rows
        self._identities = {name.lower() for name in (*options.track, options.animal, options.group) if name}
        positions = {name.lower() for name in (options.x, options.y) if name}
        self._text = TextReader(partial(names_a_position, positions), self._names_things)
        self._share = 0.0
        self.skipped: list[Exception] = []
        self.results: list[Source] = []  # earlier outputs that were found in a folder, and not loaded
        self.files: tuple[Path, ...] = ()

    def chunks(self) -> Iterator[list[Sheet]]:
        """Yield lists of sheets that share a layout, with one sheet for each origin."""
        layouts: dict[object, list[Sheet]] = {}
        held, names = 0, set[str]()
        for found in _reunited(self._load()):
            if isinstance(found, NotTracks):
                self.skipped.append(found)
                continue
            if not found.is_result:
                names.update(found.names)
                check_columns(len(names), str(found) if len(names) == len(found.names) else "The input")
            for sheet in found.cut(self._chunk_rows) if self._chunk_rows else [found]:
                while self._chunk_rows and held + len(sheet) > self._chunk_rows:
                    fullest = max(layouts, key=lambda layout: sum(map(len, layouts[layout])))
                    held -= sum(map(len, layouts[fullest]))
                    yield _by_origin(layouts.pop(fullest))
                layouts.setdefault(sheet.layout, []).append(sheet)
                held += len(sheet)
            if not self._chunk_rows:
                check_rows(held, "The input")
        while layouts:
            yield _by_origin(layouts.pop(next(iter(layouts))))

    def heartbeat(self) -> None:
        """Report the share read so far again, which lets the work be cancelled."""
        self._progress(STAGE, self._share)

    def joined(self, sheets: list[Sheet]) -> Sheet:
        """Return sheets of one layout as one, with the type of each column settled."""
        sheet = join_sheets(sheets)
        if sheet.is_result:
            return sheet
        return replace(sheet, table=settle_types(sheet.table, sheet.decimal_mark, self._names_things))

    def _names_things(self, column: str) -> bool:
        return is_identity(column) or column.lower() in self._identities

    def _load(self) -> Iterator[Sheet | NotTracks]:
        with TemporaryDirectory(prefix="geoengine-") as scratch:
            sources = self._sources(Path(scratch))
            self.files = tuple(dict.fromkeys(source.given for source in sources))
            done = 0
            for group in _groups(sources):

                def progress(stage: str, share: float, done: int = done, size: int = len(group)) -> None:
                    self._share = (done + share * size) / len(sources)
                    self.heartbeat()

                if len(group) == 1:
                    yield from self._read(group[0], progress)
                else:
                    for found in thread_map(
                        lambda one: list(self._read(one, silent)), group, progress, STAGE
                    ):
                        yield from found
                done += len(group)
        frames = [given for given in self._options.tracks if not isinstance(given, str)]
        for number, frame in enumerate(frames):
            yield read_frame(frame, frame_origin(number))

    def _sources(self, scratch: Path) -> list[Source]:
        sources = [
            replace(source, in_parts=True) if self._chunk_rows else source
            for file in _distinct_files(self._options)
            for source in unpacked(file, scratch, self._progress)
        ]
        self.results = [source for source in sources if source.found and layers.is_result(source)]
        return [source for source in sources if source not in self.results]

    def _read(self, source: Source, progress: Progress) -> Iterator[Sheet | NotTracks]:
        readers: dict[Format, Callable[[Source, Progress], Iterable[Sheet | NotTracks]]] = {
            Format.TEXT: self._text.read,
            Format.WORKBOOK: self._text.read_workbook,
            Format.LAYERS: layers.read_layer,
            Format.GPX: layers.read_gpx,
            Format.KML: layers.read_kml,
            Format.PARQUET: read_parquet,
            Format.NMEA: read_nmea,
            Format.IGC: read_igc,
            Format.R_DATA: read_r_data,
        }
        found = None
        try:
            with reading(source):
                for found in readers[source.format](source, progress) if source.size else ():
                    yield found
        except NotTracks as reason:
            yield reason
        else:
            if found is None:
                yield NotTracks(f"{source.shown} is empty.")


def estimated_rows(options: ReadingOptions) -> int:
    """Guess the number of input rows from the sizes of the files and the starts of a few."""
    rows = sum(len(given) for given in options.tracks if hasattr(given, "columns"))
    files = sorted(_distinct_files(options), key=lambda file: (file.path.suffix.lower(), -file.size))
    for _, group in groupby(files, key=lambda file: file.path.suffix.lower()):
        alike = [file for file in group if file.size]
        sample = alike[:: len(alike) // _FILES_SAMPLED + 1]
        if sample:
            share = sum(file.size for file in sample) / sum(file.size for file in alike)
            rows += round(sum(map(_rows_in, sample)) / share)
    return rows


def _rows_in(file: Source) -> float:
    if file.format is Format.TEXT:
        start, share = next(read_blocks(replace(file, in_parts=True), silent), (b"", 1.0))
        return count_lines(start) / share
    if file.path.suffix.lower() in Format.PARQUET.value:
        from pyarrow import ArrowException, parquet

        with reading(file, ArrowException):
            return int(parquet.read_metadata(file.path).num_rows)
    return file.size / _BYTES_A_ROW.get(file.format, 150)


def _distinct_files(options: ReadingOptions) -> list[Source]:
    files: dict[object, Source] = {}
    for given in options.tracks:
        for file in find_files(given) if isinstance(given, str) else ():
            files.setdefault((os.path.realpath(file.path), file.layer), file)
    return list(files.values())


def _reunited(sheets: Iterable[Sheet | NotTracks]) -> Iterator[Sheet | NotTracks]:
    """Make an analysis's fixes without a state more rows of those before them, or they would be other tracks."""
    fixes = None
    for sheet in sheets:
        if isinstance(sheet, Sheet) and sheet.is_result:
            if fixes is not None and sheet.origins[0].layer == STATELESS_FIXES:
                table = stack([fixes.table, sheet.table]).select(fixes.table.column_names)
                yield replace(fixes, table=table, lengths=sheet.lengths)
                continue
            fixes = replace(sheet, table=sheet.table.schema.empty_table())
        yield sheet


def _by_origin(sheets: list[Sheet]) -> list[Sheet]:
    parts = [list(group) for _, group in groupby(sheets, key=lambda sheet: sheet.origins)]
    return [join_sheets(group) if len(group) > 1 else group[0] for group in parts]


def _groups(sources: list[Source]) -> Iterator[list[Source]]:
    """Group the small text files, to be read side by side. A large one uses the threads itself."""

    def is_small_text(source: Source) -> bool:
        is_plain = source.path.suffix.lower() in Format.TEXT.value
        return source.format is Format.TEXT and source.size < (BLOCK_BYTES if is_plain else BLOCK_BYTES // 8)

    for are_small, run in groupby(sources, key=is_small_text):
        # The first is read alone, so that the layout that the others inherit does not depend on timing.
        size = 1
        while group := list(islice(run, size)):
            yield group
            size = _FILES_AT_ONCE if are_small else 1


def read_records(options: ReadingOptions, progress: Progress = silent) -> Records:
    """Read every row of every input that holds tracks. The others are named in the warnings."""
    if options.timezone:
        parse_zone(options.timezone)
    loader, inventory = Loader(options, progress), Inventory()
    batches = [batch for sheets in loader.chunks() for batch in _batches(sheets, loader, options)]
    for batch in batches:
        inventory.add(batch, is_whole_study=len(batches) == 1)
    if not inventory and len(loader.results) == 1:
        return read_records(replace(options, tracks=(str(loader.results[0].path),)), progress)
    study = _study(inventory, loader, options)
    held = list(filter(study.holds, batches))
    records = records_of(list(map(Rows.of, held)), list(map(study.tracks, held)), study)
    release_memory()
    return records


def read_in_chunks[Kept](
    options: ReadingOptions, rows: int, keep: Callable[[Batch], Kept], progress: Progress = silent
) -> tuple[Study, list[Kept]]:
    """Hand the input to `keep`, about `rows` at a time, and return the study with what was kept of its batches.

    Only the study can say whose the rows are, so `records_of` needs both. The types of the input's own columns may
    differ between batches; `stack` reconciles them.
    """
    schemas: dict[object, Schema] = {}
    for is_last_try in (False, True):
        loader, inventory, ambiguous = Loader(options, progress, rows), Inventory(), None
        kept, rows_before = [], Counter[object]()
        for sheets in loader.chunks():
            try:
                for batch in _alike(sheets, loader, options, schemas):
                    inventory.add(batch)
                    for piece in () if batch.has_times else batch.pieces:
                        batch.time[piece.rows] += rows_before[piece.key] * (options.interval or 1.0)
                        rows_before[piece.key] += len(batch.time[piece.rows])
                    if ambiguous is None:
                        kept.append((batch.pieces[0].key, keep(batch)))
            except AmbiguousDates as problem:  # a later chunk may settle them
                ambiguous = ambiguous or problem
        if ambiguous is None:
            break
        if is_last_try or not schemas:
            raise ambiguous
    if not inventory and len(loader.results) == 1:
        return read_in_chunks(replace(options, tracks=(str(loader.results[0].path),)), rows, keep, progress)
    study = _study(inventory, loader, options)
    return study, [each for key, each in kept if key in study.track_of]


def _study(inventory: Inventory, loader: Loader, options: ReadingOptions) -> Study:
    results = [
        NotTracks(f"{result.shown} is an earlier result. Name it to read it.") for result in loader.results
    ]
    return inventory.study(options, loader.files, [*loader.skipped, *results])


def _alike(
    sheets: list[Sheet],
    loader: Loader,
    options: ReadingOptions,
    schemas: dict[object, Schema],
) -> list[Batch]:
    """Interpret a chunk as the first of its layout was."""
    layout = sheets[0].layout
    if layout not in schemas:
        firsts = _batches(sheets, loader, options)
        if not firsts:
            return []
        schemas[layout] = firsts[0].schema
    return _batches(sheets, loader, options, schemas[layout])


def _batches(
    sheets: list[Sheet],
    loader: Loader,
    options: ReadingOptions,
    schema: Schema | None = None,
) -> list[Batch]:
    """Interpret sheets of one layout together, since one file's dates can settle another's; else each alone."""

    def again(some: list[Sheet]) -> list[Batch]:
        return _batches(some, loader, options, schema)

    try:
        batch = interpret(loader.joined(sheets), options, loader.heartbeat, schema)
    except (NotTracks, MissingColumn) as reason:
        loader.skipped.append(reason)
        return []
    except InputError as problem:
        if len(sheets) == 1:  # an odd layout is the likeliest cause
            raise type(problem)(" ".join([str(problem), *sheets[0].warnings[:1]])) from None
        return [batch for sheet in sheets for batch in again([sheet])]
    has_fixes = np.logical_or.reduceat(np.isfinite(batch.x + batch.time), batch.sheet.offsets[:-1])
    if has_fixes.all() or not has_fixes.any():
        return [batch]
    # A file that gave nothing may have the same header and another way of writing its values.
    batches = again(list(compress(sheets, has_fixes)))
    for sheet in compress(sheets, ~has_fixes):
        try:
            batches += again([sheet])
        except InputError as reason:
            loader.skipped.append(reason)
    return batches


class Rows(NamedTuple):
    """What is known of some rows before the rest of the study is read."""

    arrays: dict[str, NDArray[Any]]  # x, y, time and status, and any altitude and sensor
    columns: pa.Table
    crs: CRS | None

    @classmethod
    def of(cls, batch: Batch) -> Rows:
        """Turn round the tracks that are written newest first."""
        named = {name: getattr(batch, name) for name in ("x", "y", "time", "status", "altitude")}
        arrays = {
            name: each for name, each in (named | {"sensor": batch.marks.sensor}).items() if each is not None
        }
        rows = cls(arrays, batch.sheet.table.select(batch.sheet.names), batch.crs)
        if not batch.newest_first:
            return rows
        order = np.arange(len(batch.x))
        for own in batch.newest_first:
            order[own] = own[::-1]
        return rows.take(order)

    def take(self, order: Integers) -> Rows:
        columns = self.columns.take(order) if self.columns.num_columns else self.columns
        return Rows({name: each[order] for name, each in self.arrays.items()}, columns, self.crs)


def records_of(parts: Sequence[Rows], tracks: Sequence[Integers], study: Study) -> Records:
    """Join rows of a study, given the track of each."""

    def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def coordinates(rows: Rows) -> Any:
        x, y = rows.arrays["x"], rows.arrays["y"]
        if rows.crs is None or study.crs is None or rows.crs == study.crs:
            return x, y
        return choose_transform(rows.crs, study.crs).apply(x, y).T.copy()

    def altitude(rows: Rows) -> NDArray[Any]:
        return (
            rows.arrays["altitude"] if "altitude" in rows.arrays else np.full(len(rows.arrays["x"]), np.nan)
        )

    def status(rows: Rows, track: Integers) -> Any:
        return study.verdicts.applied(
            rows.arrays["status"], rows.arrays.get("sensor"), track, rows.arrays["time"]
        )

    x, y = zip(*map(coordinates, parts), strict=True)
    return Records(
        x=joined(x),
        y=joined(y),
        time=joined([rows.arrays["time"] for rows in parts]),
        altitude=joined(list(map(altitude, parts))) if study.has_altitude else None,
        track=joined(tracks),
        status=joined(list(map(status, parts, tracks, strict=True))),
        columns=stack([rows.columns for rows in parts]),
        identities=study.identities,
        crs=study.crs,
        clock=study.clock,
        files=study.files,
        readings=study.readings,
        warnings=study.warnings,
    )
