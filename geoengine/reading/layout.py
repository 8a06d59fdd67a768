"""Where the table starts in a text, and what its columns hold, judged from the first lines."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa

from geoengine.reading.arrow import REPEATED_TEXT, from_texts
from geoengine.reading.column_names import position_pairs
from geoengine.reading.numbers import BLANKS, CODE, KeepsText, decimal_mark
from geoengine.reading.sheet import Origin, unique_names
from geoengine.reading.time_columns import is_time_name

_SEPARATORS = ",;\t| "
_SAMPLE_ROWS = 400
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"

IsHeader = Callable[[list[str]], bool]
"""Says whether the cells of a row name the columns that are sought."""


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
    mark = decimal_mark(from_texts([cell for cells in columns for cell in cells]))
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
