"""Delimited text, and workbooks by way of it.

Text is cut into pieces at line ends, and the pieces are parsed side by side. One with ragged rows or odd
cells is evened out first, so that a flaw in a long file slows only its own piece.
"""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geoengine.errors import InputError
from geoengine.parallel import thread_count
from geoengine.progress import Progress
from geoengine.reading.layout import IsHeader, Layout, find_layout, split_rows
from geoengine.reading.limits import check_rows
from geoengine.reading.numbers import BLANKS, KeepsText, settle_types
from geoengine.reading.recorders import NMEA_SENTENCE, read_nmea
from geoengine.reading.sheet import NotTracks, Origin, Sheet
from geoengine.reading.sources import BLOCK_BYTES, Source, read_blocks
from geoengine.reading.text import WIDE_OR_NARROW, decoded, encoding_of
from geoengine.reading.workbooks import worksheets

_HEAD = 200_000
_LONGEST_LINE = 8 << 20
_ARGOS_DUMP = re.compile(rb"(?m)^(\d{4,5} +\d{4,7} +\d+ +\d+ [A-Z] +[0-3ABZ] \d{4}-| *\d+ +Date : .* LC :)")
_LINE_END = re.compile(rb"\r\n?|\n")


class TextReader:
    """Reads delimited files, and remembers their layouts: a study's files mostly share one."""

    def __init__(self, is_header: IsHeader, keeps_text: KeepsText) -> None:
        self._is_header, self._keeps_text = is_header, keeps_text
        self._layout_of_header: dict[bytes, Layout] = {}

    def read(self, source: Source, progress: Progress) -> Iterator[Sheet]:
        """Yield the table in a text file, piece by piece."""
        blocks = read_blocks(source, progress)
        first, share = next(blocks, (b"", 1.0))
        if b"$" in first[:4000] and any(map(NMEA_SENTENCE.match, first[:4000].splitlines())):
            return read_nmea(source, progress)
        if _ARGOS_DUMP.search(first[:4000]):
            raise NotTracks(
                f"{source.shown} is in Argos's PRV/DS or DIAG format, which is not read. Download the positions "
                "from Argos as CSV."
            )
        if share < 1 and not source.in_parts:
            check_rows(count_lines(first) / share, str(source.shown))
        content: Iterable[bytes] = chain([first], (block for block, _ in blocks))
        # With several bytes to a character, line ends cannot be found in the bytes.
        if b"\0" in first[:200]:
            encoding = encoding_of(first[:4000], WIDE_OR_NARROW)
            content = map(str.encode, codecs.iterdecode(content, encoding, errors="replace"))
        return self._read_table(content, Origin(source.shown))

    def read_workbook(self, source: Source, progress: Progress) -> Iterator[Sheet | NotTracks]:
        """Yield the table on each worksheet, or the reason why there is none."""
        for name, text in worksheets(source, progress):
            try:
                yield from self._read_table(text, Origin(source.shown, name))
            except NotTracks as reason:
                yield reason

    def _read_table(self, blocks: Iterable[bytes], origin: Origin) -> Iterator[Sheet]:
        pieces = _at_line_ends(blocks, origin)
        first = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
        layout = self._layout(first, origin)
        above = list(islice(_LINE_END.finditer(first), layout.lines_above))
        body = first[above[-1].end() if above else 0 :] if len(above) == layout.lines_above else b""
        rows = 0
        for sheet in _in_threads(partial(self._parse_piece, layout, origin), chain([body], pieces)):
            if len(sheet):
                yield replace(sheet, first_row=rows) if rows else sheet
                rows += len(sheet)
        if rows == 0:
            raise NotTracks(f"{origin} has no rows of data.")

    def _layout(self, start: bytes, origin: Origin) -> Layout:
        line_end = _LINE_END.search(start)
        header = start[: line_end.start()] if line_end else start
        if header in self._layout_of_header:
            return self._layout_of_header[header]
        if not start or start.isspace():
            raise NotTracks(f"{origin} is empty.")
        head = start if len(start) < _HEAD else start[: _last_line_end(start[:_HEAD])]
        try:
            layout = find_layout(decoded(head), self._is_header, self._keeps_text)
        except csv.Error:
            layout = None
        if layout is None:
            raise NotTracks(
                f"{origin} holds no table. Save it as CSV, with a header and a row for each time."
            )
        if layout.lines_above == 1 and layout.header and line_end and line_end.end() < len(start):
            self._layout_of_header[header] = layout
        return layout

    def _parse_piece(self, layout: Layout, origin: Origin, piece: bytes) -> Sheet:
        table, warnings = _parse_regular(piece, layout), layout.warnings(origin)
        if table is None:
            evened, overlong = _evened(decoded(piece), layout, origin)
            table = _parse(evened, layout, dict.fromkeys(layout.types, pa.string()))
            table = settle_types(_with_times(table, layout), layout.decimal_mark, self._keeps_text)
            warnings += tuple(
                f"Some rows of {origin} have more cells than the header, such as {row[:80]!r}. "
                "The extra cells were left out. Check that no cell holds an unquoted separator."
                for row in overlong[:1]
            )
        if all(column.null_count for column in table.columns):
            table = table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
        return Sheet(
            table,
            (origin,),
            (len(table),),
            decimal_mark=layout.decimal_mark,
            has_header=bool(layout.header),
            warnings=warnings,
        )


def count_lines(content: bytes) -> int:
    """Count the line ends, of whichever kind."""
    return content.count(b"\n") or content.count(b"\r")


def _last_line_end(content: bytes, before: int | None = None) -> int:
    return (content.rfind(b"\n", 0, before) + 1) or (content.rfind(b"\r", 0, before) + 1)


def _at_line_ends(blocks: Iterable[bytes], origin: Origin) -> Iterator[bytes]:
    """Cut text again at the ends of lines, and if it can be helped, not inside a quoted cell."""
    rest = b""
    for block in blocks:
        content = rest + block
        end = _last_line_end(content)
        if b'"' in content and content.count(b'"', 0, end) % 2:
            opening = content.rfind(b'"', 0, end)
            end = (end - opening < _HEAD and _last_line_end(content, opening)) or end
        if end:
            yield content[:end]
        rest = content[end:]
        if len(rest) > _LONGEST_LINE:
            raise InputError(f"{origin} is not a table: it has a line of over {_LONGEST_LINE >> 20} MB.")
    if rest:
        yield rest


def _in_threads(parse: "partial[Sheet]", pieces: Iterator[bytes]) -> Iterator[Sheet]:
    """Parse on other threads while this one decompresses, with few pieces waiting in memory."""
    firsts = list(islice(pieces, 2))
    if sum(map(len, firsts)) < BLOCK_BYTES / 2 or len(firsts) == 1:
        yield from map(parse, chain(firsts, pieces))
        return
    waiting: deque[Future[Sheet]] = deque()
    with ThreadPoolExecutor(thread_count()) as pool:
        for piece in chain(firsts, pieces):
            waiting.append(pool.submit(parse, piece))
            if len(waiting) > 2 * thread_count():
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _parse(content: bytes, layout: Layout, types: dict[str, pa.DataType]) -> pa.Table:
    quote = b'"' in content and '"'
    return pyarrow.csv.read_csv(
        pa.BufferReader(content or b"\n"),
        pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(content) + 2),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator, quote_char=quote, newlines_in_values=bool(quote)
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            null_values=BLANKS,
            strings_can_be_null=True,
            decimal_point=layout.decimal_mark or ".",
        ),
    )


def _parse_regular(piece: bytes, layout: Layout) -> pa.Table | None:
    """Parse UTF-8 in which each line is a row of the likely types. Return None for any other text."""
    if layout.separator == " " or b"\0" in piece:
        return None
    with_fractions = {
        name: pa.float64() if kind == pa.int64() else kind for name, kind in layout.types.items()
    }
    for types in (layout.types, with_fractions):
        with suppress(pa.ArrowInvalid):
            table = _parse(piece, layout, types)
            # A stray quotation mark could hide rows, so they are counted.
            return table if b'"' not in piece or len(table) == 1 + count_lines(piece.strip(b"\r\n")) else None
    return None


def _with_times(table: pa.Table, layout: Layout) -> pa.Table:
    for position, (name, kind) in enumerate(layout.types.items()):
        if pa.types.is_timestamp(kind):
            with suppress(pa.ArrowInvalid):
                table = table.set_column(position, name, table[name].cast(kind))
    return table


def _evened(text: str, layout: Layout, origin: Origin) -> tuple[bytes, list[str]]:
    """Return the rows at one width, without comments and repeats of the header; and those that were too long."""
    width, separator = len(layout.types), layout.separator
    try:
        rows = [
            row for row in split_rows(text, separator) if row and not _is_aside(row, layout.header, width)
        ]
    except csv.Error:  # a cell of absurd length
        rows = [[text]]
    if '"' in text:
        for cell in (cell for row in rows for cell in row if "\n" in cell):
            if any(line.count(separator) >= width - 1 for line in cell.split("\n")[1:]):
                raise InputError(
                    f"A quotation mark in {origin}, before {cell[:60]!r}, is not closed, and hides the rows "
                    "after it. Remove it."
                )
    if rows and len(rows[-1]) < width and not text.endswith(("\n", "\r")):
        rows[-1].pop()  # the logger stopped in mid-line, maybe in mid-number
    evened = io.StringIO()
    csv.writer(evened, delimiter=separator).writerows(row[:width] + [""] * (width - len(row)) for row in rows)
    overlong = [separator.join(row) for row in rows if len(row) > width and any(map(str.strip, row[width:]))]
    return evened.getvalue().encode(errors="replace"), overlong


def _is_aside(cells: list[str], header: list[str], width: int) -> bool:
    first = cells[0].strip().lstrip("\ufeff")
    if first.startswith(("#", "```")) and len(cells) != width:
        return True
    return bool(header) and first == header[0] and [cell.strip() for cell in cells[1:]] == header[1:]
