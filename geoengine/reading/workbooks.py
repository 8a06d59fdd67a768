"""Worksheets as tab-separated text, so that titles, units and odd cells are dealt with as in any other table."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence

from geoengine.errors import InputError
from geoengine.progress import Progress
from geoengine.reading.limits import check_bytes
from geoengine.reading.sources import STAGE, Source, reading


def worksheets(source: Source, progress: Progress) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield the name and the text of the worksheet asked for, or else of each that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook

    with reading(source, CalamineError):
        if zipfile.is_zipfile(source.path):
            with zipfile.ZipFile(source.path) as parts:
                check_bytes(sum(part.file_size for part in parts.infolist()), str(source.shown), True)
        with source.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if source.layer and source.layer not in book.sheet_names:
            raise InputError(
                f"{source.shown} has no worksheet {source.layer!r}. It has {', '.join(book.sheet_names)}."
            )
        for name in [source.layer] if source.layer else book.sheet_names:
            progress(STAGE, 0.0)
            with warnings.catch_warnings():
                # Merged ranges are not used, and releases for Python 3.10 lack the argument that says so.
                warnings.filterwarnings("ignore", "The default load_merged_cells")
                rows = book.get_sheet_by_name(name).to_python()
            if rows:
                yield name, _as_text(rows, progress)


def _as_text(rows: Sequence[Sequence[object]], progress: Progress) -> Iterator[bytes]:
    def cell_text(cell: object) -> str:
        if not isinstance(cell, float):
            return str(cell)
        # A fourth decimal shows that the point is no thousands separator.
        return str(int(cell)) if cell.is_integer() else re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell))

    for start in range(0, len(rows), 10_000):
        progress(STAGE, start / len(rows))
        text = io.StringIO()
        csv.writer(text, delimiter="\t").writerows(
            map(cell_text, row) for row in rows[start : start + 10_000]
        )
        yield text.getvalue().encode(errors="replace")
