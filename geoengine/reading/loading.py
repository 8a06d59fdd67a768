"""From the inputs that a user names to sheets, with the reason for each input that gives none."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from geoengine.options.reading import ReadingOptions
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent
from geoengine.reading import layers
from geoengine.reading.archives import unpacked
from geoengine.reading.column_names import is_identity
from geoengine.reading.delimited import TextReader, count_lines
from geoengine.reading.frames import frame_origin, read_frame, read_parquet
from geoengine.reading.layout import names_a_position
from geoengine.reading.limits import check_columns, check_rows
from geoengine.reading.numbers import settle_types
from geoengine.reading.r_data import read_r_data
from geoengine.reading.recorders import read_igc, read_nmea
from geoengine.reading.sheet import NotTracks, Sheet, join_sheets
from geoengine.reading.sources import (
    BLOCK_BYTES,
    STAGE,
    Format,
    Source,
    find_files,
    read_blocks,
    reading,
)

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
        for found in self._load():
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

    def pulse(self) -> None:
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
                    self.pulse()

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
