"""All the inputs as one set of records, or as many that are named and read alike."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Integers
from geoengine.errors import InputError
from geoengine.options.reading import ReadingOptions
from geoengine.progress import Progress, silent
from geoengine.reading.arrow import from_numpy, release_memory, stack
from geoengine.reading.dates import AmbiguousDates
from geoengine.reading.interpreting import Batch, Precedent, interpret
from geoengine.reading.loading import Loader
from geoengine.reading.register import Register, Study
from geoengine.reading.sheet import MissingColumn, NotTracks, Sheet
from geoengine.reading.zones import parse_zone
from geoengine.records import Records
from geoengine.transforms import choose_transform


def read_records(options: ReadingOptions, progress: Progress = silent) -> Records:
    """Read every row of every input that holds tracks. The others are named in the warnings."""
    if options.timezone:
        parse_zone(options.timezone)
    loader, register = Loader(options, progress), Register()
    batches = [batch for sheets in loader.chunks() for batch in _batches(sheets, loader, options)]
    for batch in batches:
        register.add(batch, is_whole_study=len(batches) == 1)
    if not register and len(loader.results) == 1:
        return read_records(replace(options, tracks=(str(loader.results[0].path),)), progress)
    study = _study(register, loader, options)
    records = _records(list(filter(study.holds, batches)), study)
    release_memory()
    return records


def read_in_chunks(options: ReadingOptions, rows: int, progress: Progress = silent) -> Iterator[Records]:
    """Yield the rows that `read_records` gives, about `rows` at a time, however many there are.

    Every chunk has the whole study's identities, CRS, clock, readings and warnings. To know those, the input
    is read twice, so any refusal comes before the first chunk. The types of the input's own columns may
    differ between chunks; `reading.arrow.stack` reconciles them.
    """
    precedents: dict[object, Precedent] = {}
    for is_last_try in (False, True):
        loader, register, ambiguous = Loader(options, progress, rows), Register(), None
        for sheets in loader.chunks():
            try:
                for batch in _alike(sheets, loader, options, precedents):
                    register.add(batch)
            except AmbiguousDates as problem:  # a later chunk may settle them
                ambiguous = ambiguous or problem
        if ambiguous is None:
            break
        if is_last_try or not precedents:
            raise ambiguous
    if not register and len(loader.results) == 1:
        yield from read_in_chunks(replace(options, tracks=(str(loader.results[0].path),)), rows, progress)
        return
    study = _study(register, loader, options)
    loader, rows_before = Loader(options, progress, rows), Counter[object]()
    for sheets in loader.chunks():
        for batch in filter(study.holds, _alike(sheets, loader, options, precedents)):
            for piece in () if batch.has_times else batch.pieces:
                batch.time[piece.rows] += rows_before[piece.key] * (options.interval or 1.0)
                rows_before[piece.key] += len(batch.time[piece.rows])
            yield _records([batch], study)


def _study(register: Register, loader: Loader, options: ReadingOptions) -> Study:
    results = [
        NotTracks(f"{result.shown} is an earlier result. Name it to read it.") for result in loader.results
    ]
    return register.study(options, loader.files, [*loader.skipped, *results])


def _alike(
    sheets: list[Sheet],
    loader: Loader,
    options: ReadingOptions,
    precedents: dict[object, Precedent],
) -> list[Batch]:
    """Interpret a chunk as the first of its layout was."""
    layout = sheets[0].layout
    if layout not in precedents:
        firsts = _batches(sheets, loader, options)
        if not firsts:
            return []
        precedents[layout] = firsts[0].precedent
    return _batches(sheets, loader, options, precedents[layout])


def _batches(
    sheets: list[Sheet],
    loader: Loader,
    options: ReadingOptions,
    precedent: Precedent | None = None,
) -> list[Batch]:
    """Interpret sheets of one layout together, since one file's dates can settle another's; else each alone."""

    def again(some: list[Sheet]) -> list[Batch]:
        return _batches(some, loader, options, precedent)

    try:
        batch = interpret(loader.joined(sheets), options, loader.pulse, precedent)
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


def _records(batches: list[Batch], study: Study) -> Records:
    order = _oldest_first(batches)

    def joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
        whole = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        return whole if order is None else whole[order]

    def coordinates(batch: Batch) -> Any:
        if batch.crs is None or study.crs is None or batch.crs == study.crs:
            return batch.x, batch.y
        return choose_transform(batch.crs, study.crs).apply(batch.x, batch.y).T.copy()

    def altitude(batch: Batch) -> NDArray[Any]:
        return np.full(len(batch.x), np.nan) if batch.altitude is None else batch.altitude

    def status(batch: Batch, track: Integers) -> NDArray[Any]:
        return study.verdicts.applied(batch.status, batch.marks, track, batch.time)

    tracks = list(map(study.tracks, batches))
    x, y = zip(*map(coordinates, batches), strict=True)
    columns = stack([batch.sheet.table.select(batch.sheet.names) for batch in batches])
    return Records(
        x=joined(list(x)),
        y=joined(list(y)),
        time=joined([batch.time for batch in batches]),
        altitude=joined(list(map(altitude, batches))) if study.has_altitude else None,
        track=joined(tracks),
        status=joined(list(map(status, batches, tracks))),
        columns=columns if order is None or not columns.num_columns else columns.take(from_numpy(order)),
        identities=study.identities,
        crs=study.crs,
        clock=study.clock,
        files=study.files,
        readings=study.readings,
        warnings=study.warnings,
    )


def _oldest_first(batches: list[Batch]) -> Integers | None:
    """Return the order of rows that turns round the tracks written newest first, if there are any."""
    if not any(batch.newest_first for batch in batches):
        return None
    starts = np.cumsum([0, *(len(batch.x) for batch in batches)])
    order = np.arange(starts[-1])
    for start, batch in zip(starts, batches, strict=False):
        for rows in batch.newest_first:
            order[start + rows] = start + rows[::-1]
    return order
