"""Delimited text, and workbooks by way of it, so that titles, units and odd cells are dealt with once.

The layout is judged from the first lines. Text is then cut into pieces at line ends, and the pieces are parsed side
by side. One with ragged rows or odd cells is evened out first, so that a flaw in a long file slows only its own piece.
"""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geoengine.errors import InputError
from geoengine.parallel import thread_count
from geoengine.progress import Progress
from geoengine.reading.column_names import is_time_name, position_pairs
from geoengine.reading.recorders import NMEA_SENTENCE, read_nmea
from geoengine.reading.sources import (
    BLOCK_BYTES,
    STAGE,
    Source,
    check_bytes,
    check_rows,
    read_blocks,
    reading,
)
from geoengine.reading.tables import (
    BLANKS,
    CODE,
    REPEATED_TEXT,
    WIDE_OR_NARROW,
    KeepsText,
    NotTracks,
    Origin,
    Sheet,
    decimal_mark,
    decoded,
    encoding_of,
    settle_types,
    unique_names,
)

_SEPARATORS = ",;\t| "
_SAMPLE_ROWS = 400
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"

IsHeader = Callable[[list[str]], bool]
"""Says whether the cells of a row name the columns that are sought."""
_HEAD = 200_000
_LONGEST_LINE = 8 << 20
_ARGOS_DUMP = re.compile(rb"(?m)^(\d{4,5} +\d{4,7} +\d+ +\d+ [A-Z] +[0-3ABZ] \d{4}-| *\d+ +Date : .* LC :)")
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Layout:
    """How to read one delimited text."""

    separator: str
    lines_above: int  # above the first row of data, header included
    header: list[str]  # as written; empty if there is none
    types: dict[str, pa.DataType]  # the likely type of each column, by its name
    decimal_mark: str | None
    unnamed: int  # the filled columns beyond the end of the header

    def warnings(self, origin: Origin) -> tuple[str, ...]:
        """Return what a user should check."""
        warning = (
            f"The rows of {origin} have more cells than its header has names. If a cell holds an unquoted "
            f"{self.separator!r}, the columns after it are out of place."
        )
        return (warning,) if self.unnamed else ()


def split_rows(text: str, separator: str) -> Any:
    """Return a reader of the cells of each row."""
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def find_layout(head: str, is_header: IsHeader, keeps_text: KeepsText) -> Layout | None:
    """Return the layout of the text that starts like this, or None if it holds no table."""

    def rows_under(separator: str) -> list[list[str]]:
        return [[cell.strip() for cell in row] for row in islice(split_rows(head, separator), _SAMPLE_ROWS)]

    splits = {separator: rows_under(separator) for separator in _SEPARATORS if separator in head}
    found = _named_header(splits, is_header) or _first_numbers(splits)
    if found is None:
        return None
    separator, start, header = found
    rows = splits[separator]
    while start < len(rows) and not _is_data(rows[start], header):
        start += 1  # blank lines, rules and units under the header
    body = [row for row in rows[start:] if any(row) and row != header]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    names = [name.lstrip("#").strip() for name in header]
    if header and width == len(header) + 1:
        names = _with_missing_name(names, body)
    named = len(names)
    names = unique_names(names + [""] * (width - len(names)))
    columns = [
        [row[at] for row in body if at < len(row) and row[at] not in BLANKS] for at in range(len(names))
    ]
    mark = decimal_mark(pa.array([cell for cells in columns for cell in cells], pa.string()))
    if mark is None and separator == ";" and any("," in cell for cells in columns for cell in cells):
        mark = ","
    types = {
        name: REPEATED_TEXT if keeps_text(name) else _likely_type(cells, mark)
        for name, cells in zip(names, columns, strict=True)
    }
    reader = split_rows(head, separator)
    deque(islice(reader, start), 0)  # a quoted cell in a title may span lines
    return Layout(
        separator,
        reader.line_num,
        header,
        types,
        mark,
        sum(map(bool, columns[named:])) if header else 0,
    )


def _is_data(row: list[str], header: list[str]) -> bool:
    """A row has a number, unless it is a name alone in a table without positions, such as an open deployment."""
    filled = [cell for cell in row if cell not in BLANKS]
    is_name = len(filled) == 1 and len(row) == len(header) and re.fullmatch(r"\w[\w .'-]*", filled[0])
    return any(re.match(r"\W*[NSEW]?\s*\d", cell) for cell in row) or bool(
        is_name and not position_pairs(header)
    )


def _named_header(
    splits: dict[str, list[list[str]]], is_header: IsHeader
) -> tuple[str, int, list[str]] | None:
    """Find the widest row that names what is sought. A title may speak of latitude too, but it is one cell."""
    headers = [
        (separator, at + 1, row)
        for separator, rows in splits.items()
        for at, row in enumerate(rows)
        if len(row) > 1 and not any(map(_NUMBER.fullmatch, row)) and is_header(row)
    ]
    return max(headers, key=lambda found: (found[0] != " ", sum(map(bool, found[2]))), default=None)


def names_a_position(given: Collection[str], row: list[str]) -> bool:
    """Say whether a row names a position, or one of the `given` columns, which are in lower case."""
    if any(cell.lower() in given for cell in row):
        return True
    names = [cell for cell in row if cell and not re.match(r"-?\d", cell)]
    return len(names) > len(list(filter(None, row))) / 2 and bool(
        position_pairs(names) or {"wkt", "geometry", "geom"} & set(map(str.lower, names))
    )


def _first_numbers(splits: dict[str, list[list[str]]]) -> tuple[str, int, list[str]] | None:
    """Find the table under the separator that sets most numbers free, with the row above as its header."""

    def numbers_in(row: list[str]) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)

    # A comma also frees the halves of numbers with decimal commas, so it is tried after the others.
    for separators in (";\t|", ", "):
        counts = {sep: sum(map(numbers_in, splits[sep])) for sep in separators if sep in splits}
        separator = max(counts, key=counts.__getitem__, default=None)
        if separator is None or counts[separator] < sum(map(any, splits[separator])) / 2:
            continue
        rows = splits[separator]
        widths = Counter(len(row) for row in rows if numbers_in(row) and len(row) > 1)
        if widths:
            width = widths.most_common(1)[0][0]
            start = next(at for at, row in enumerate(rows) if len(row) == width and numbers_in(row))
            above = next((row for row in reversed(rows[:start]) if any(row)), [])
            return separator, start, above if sum(map(bool, above)) >= max(2, width - 1) else []
    return None


def _with_missing_name(names: list[str], body: list[list[str]]) -> list[str]:
    """Name the one column that a header leaves out, if it is a time parted from its date, or R's row numbers."""
    numbers = [row[0] for row in body]
    are_row_numbers = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    # A first column named for an index or a time holds those numbers itself.
    is_index = re.fullmatch(r"(?i)index|idx|no\.?|nr\.?|n|row|fid|record|fix|point|", names[0])
    is_time = is_time_name(names[0]) and _NUMBER.fullmatch("".join(body[0][1:2]))
    if are_row_numbers and not (is_index or is_time) and any(row[-1] for row in body):
        return ["row", *names]
    for at, (cell, following) in enumerate(pairwise(body[0])):
        is_parted = re.fullmatch(r"\d+[-/.]\w+[-/.]\d+", cell) and re.match(r"\d+:\d\d", following)
        if (
            is_parted
            and any(map(is_time_name, names[at : at + 1]))
            and not any(map(is_time_name, names[at + 1 : at + 2]))
        ):
            return [*names[: at + 1], "time of day", *names[at + 1 :]]
    return names


def _likely_type(cells: list[str], mark: str | None) -> pa.DataType:
    def all_match(pattern: str) -> bool:
        return bool(cells) and all(map(re.compile(pattern).fullmatch, cells))

    if all_match(rf"-?\d+(\{mark or '.'}\d*)?([eE][-+]?\d+)?") and not any(
        map(re.compile(CODE).match, cells)
    ):
        return pa.int64() if all_match(r"-?\d+") else pa.float64()
    if all_match(r"\d\d:\d\d:\d\d(\.\d{1,3})?"):
        return pa.time32("ms")
    if all_match(_ISO_TIME):
        return pa.timestamp("us")
    if all_match(_ISO_TIME + r"(Z|[-+]\d\d(:?\d\d)?)"):
        return pa.timestamp("us", "UTC")
    return pa.string() if len(set(cells)) > len(cells) / 2 else REPEATED_TEXT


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
            if rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python():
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


def _in_threads(parse: partial[Sheet], pieces: Iterator[bytes]) -> Iterator[Sheet]:
    """Parse on other threads while this one decompresses, with few pieces waiting in memory."""
    firsts = list(islice(pieces, 2))
    if sum(map(len, firsts)) < BLOCK_BYTES / 2 or len(firsts) == 1:
        yield from map(parse, chain(firsts, pieces))
        return
    with ThreadPoolExecutor(thread_count()) as pool:
        yield from pool.map(parse, chain(firsts, pieces), buffersize=2 * thread_count())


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
