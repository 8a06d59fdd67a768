"""Tables of unknown meaning: Arrow columns as arrays, numbers and labels, and the `Sheet` that holds them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS

from geoengine.arrays import Flags, Floats, Integers
from geoengine.errors import InputError, OptionError
from geoengine.own_files import are_result_columns

REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())
BLANKS = ("", " ", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-", "--", ".", "?")
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
WHOLE_NUMBER = r"^(0|-?[1-9]\d{0,17})$"
CODE = r"^(0\d+|\d{16,})$"  # digits that would not survive as a float
_BLANK = r"^(|na|n/a|#n/a|nan|null|none|-+|\.|\?)$"
_SPACES = "[ '\u00a0\u202f\u2019]"

KeepsText = Callable[[str], bool]
"""Says whether a column names things, so that 1.10 and 1.1 must stay apart."""
# Among all encodings, a few accented names are too little to choose from.
_NARROW = ["utf_8", "cp1252", "latin_1"]
WIDE_OR_NARROW = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", *_NARROW]
# What a geometry says travels in columns of its own, under names that no file can use.
X, Y, Z, PART = "\0x", "\0y", "\0z", "\0part"
_OUR_COLUMNS = {"track", "animal", "time"}
UNNAMED = "unnamed"


def floats(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Return a numeric column as floats that may be written to, with NaN for nulls."""
    return np.require(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), requirements="W")


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, Integers]:
    """Return a column's distinct values, and each row's index among them: -1 for null."""
    # Either way, all the chunks end up with the same dictionary.
    encoded = (
        column.unify_dictionaries() if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    )
    if encoded.num_chunks == 0:
        return pa.nulls(0, encoded.type.value_type), np.zeros(0, dtype=np.int32)
    codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
    return encoded.chunks[-1].dictionary, codes.cast(pa.int32()).fill_null(-1).to_numpy()


def is_text(column: pa.ChunkedArray) -> bool:
    """Say whether a column holds strings, plain or dictionary-encoded."""
    return bool(column.type in (pa.string(), REPEATED_TEXT))


def is_number(column: pa.ChunkedArray) -> bool:
    """Say whether a column holds integers or floats."""
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def spread(values: Floats, codes: Integers) -> Floats:
    """Return each row's value from those of the distinct values, and NaN for the code -1."""
    return np.append(values, np.nan).take(codes)


def matches(texts: pa.Array, pattern: str) -> Flags:
    """Say which strings match a regular expression, in either case."""
    return np.array(pc.match_substring_regex(texts, pattern, ignore_case=True).fill_null(False))


def rows_matching(texts: pa.Array, codes: Integers, pattern: str) -> Flags:
    """Say which rows match, from the distinct values and their codes."""
    return np.append(matches(texts, pattern), False)[codes]


def captures(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return the named groups of a regular expression: empty where absent, null where nothing matches."""
    found = pc.extract_regex(texts, f"(?i){pattern}")
    return dict(zip([field.name for field in found.type], found.flatten(), strict=True))


def keep(values: pa.Array, valid: Flags) -> pa.Array:
    """Return the values, null where not valid."""
    return pc.if_else(valid, values, None)


def texts_at(column: pa.ChunkedArray, rows: Sequence[int]) -> list[str]:
    """Return a few cells as text, empty where null."""
    # Not `take`, which first joins all the chunks of the column.
    cells = pa.chunked_array([cell for row in rows for cell in column.slice(row, 1).chunks], column.type)
    if pa.types.is_timestamp(column.type):
        cells = cells.cast(pa.timestamp(column.type.unit))
    return [(cell or "").strip() for cell in cells.cast(pa.string()).to_pylist()]


def stack(tables: Sequence[pa.Table]) -> pa.Table:
    """Put tables end to end. A column whose type differs between them becomes floats, or else text."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    stacked = {}
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = [table[name] if name in table.schema.names else pa.nulls(len(table)) for table in tables]
        filled = [part for part in parts if part.null_count < len(part)] or parts[:1]
        common = filled[0].type
        if any(part.type != common for part in filled):
            common = pa.float64() if all(map(is_number, filled)) else pa.string()
        chunks: list[pa.Array] = []
        for part in parts:
            empty = part.null_count == len(part)
            chunks += [pa.nulls(len(part), common)] if empty else part.cast(common, safe=False).chunks
        stacked[name] = pa.chunked_array(chunks, common)
    return pa.table(stacked)


def release_memory() -> None:
    """Hand freed memory back to the system: Arrow's own, and that of malloc, which numpy uses."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def decimal_mark(texts: pa.Array) -> str | None:
    """Return the decimal mark that most cells can only be read with. 1,234 speaks for neither."""
    point, comma = _votes(texts)
    return None if point == comma == 0 else "." if point >= comma else ","


def _votes(texts: pa.Array) -> list[int]:
    votes = []
    for mark, other in ((r"\.", ","), (",", r"\.")):
        decimals = rf"\d*{mark}(\d\d?|\d{{4,}})|(0|\d{{4,}}){mark}\d+"
        grouped = rf"\d{{1,3}}(({other}\d{{3}})+{mark}\d+|({other}\d{{3}}){{2,}})"
        votes.append(int(matches(texts, rf"^[-+]?({decimals}|{grouped})(e[-+]?\d+)?$").sum()))
    return votes


def plain_numbers(texts: pa.Array) -> Floats:
    """Return strings such as -1.5 as floats, and NaN for any other."""
    return floats(keep(texts, matches(texts, PLAIN_NUMBER)).cast(pa.float64()))


def parse_numbers(texts: pa.Array, file_mark: str | None) -> Floats:
    """Return strings as floats, or NaN. The file's decimal mark decides only where the column cannot.

    >>> parse_numbers(pa.array(["1.234,5", "2.000", "x"]), ".").tolist()
    [1234.5, 2000.0, nan]
    """
    texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "\u2212", "-")
    spaced = matches(texts, rf"^[-+]?\d{{1,3}}({_SPACES}\d{{3}})+([.,]\d+)?$")
    if spaced.any():
        joined = pc.replace_substring_regex(texts, _SPACES, "")
        texts = pc.if_else(spaced, joined, texts)
    point, comma = _votes(texts)
    mark = file_mark if point == comma == 0 else "," if not point else "." if not comma else None
    if mark is None and not comma:
        return plain_numbers(texts)
    numbers = plain_numbers(pc.replace_substring(texts, ",", "."))
    if mark is not None:
        separator = "." if mark == "," else ","
        grouped = matches(texts, rf"^[-+]?[1-9]\d{{0,2}}(\{separator}\d{{3}})+(\{mark}\d*)?$")
        if grouped.any():
            joined = pc.replace_substring(pc.replace_substring(texts, separator, ""), ",", ".")
            numbers = np.where(grouped, plain_numbers(joined), numbers)
    return numbers


def column_numbers(column: pa.ChunkedArray, file_mark: str | None, with_unit: bool = False) -> Floats:
    """Return any column as floats, with NaN for what is not a number."""
    if is_number(column):
        return floats(column)
    if not is_text(column):
        return np.full(len(column), np.nan)
    texts, codes = distinct(column)
    if with_unit:
        texts = captures(texts, r"^(?P<number>.*?)\s*[a-z]*\s*$")["number"]
    return spread(parse_numbers(texts, file_mark), codes)


def settle_types(table: pa.Table, file_mark: str | None, keeps_text: KeepsText) -> pa.Table:
    """Turn each text column that holds only numbers into numbers, and trim the rest. 007 stays text."""
    for position, name in enumerate(table.column_names):
        if is_text(table[name]) and not name.startswith("\0"):
            table = table.set_column(position, name, _settled(table[name], file_mark, keeps_text(name)))
    return table


def _settled(column: pa.ChunkedArray, file_mark: str | None, names_things: bool) -> pa.ChunkedArray:
    if len(column) == 0 or (column.type == pa.string() and ":" in texts_at(column, [0])[0]):
        return column  # times: many distinct values, and no numbers
    texts, codes = distinct(column)
    texts = pc.utf8_trim_whitespace(texts)
    filled = ~matches(texts, _BLANK)
    if matches(texts, WHOLE_NUMBER)[filled].all() and filled.any():
        values = keep(texts, filled).cast(pa.int64())
    elif (
        filled.any()
        and not (names_things or matches(texts, CODE).any())
        and np.isfinite((numbers := parse_numbers(texts, file_mark))[filled]).all()
    ):
        values = pa.array(numbers, mask=~filled)
    else:
        encoded = keep(texts, filled).dictionary_encode()
        indices = encoded.indices.take(pa.array(codes, mask=codes < 0))
        return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, encoded.dictionary, safe=False)])
    return pa.chunked_array([values.take(pa.array(codes, mask=codes < 0))])


def encoding_of(content: bytes, among: list[str] = _NARROW) -> str:
    """Return the likeliest encoding."""
    from charset_normalizer import from_bytes

    return from_bytes(content, cp_isolation=among, threshold=math.inf)[0].encoding


def decoded(content: bytes) -> str:
    """Return the text of a file, without the NULs that loggers pad it with or the Ctrl-Z that DOS ends it with."""
    content = content.translate(None, b"\0\x1a")
    return content.decode("ascii" if content.isascii() else encoding_of(content), errors="replace")


def with_valid_text(table: pa.Table) -> pa.Table:
    """Decode the columns that GDAL passes on as it found them, as for a shapefile that names no encoding."""
    for position, field in enumerate(table.schema):
        try:
            if field.type == pa.string():
                table.column(position).validate(full=True)
        except pa.ArrowInvalid:
            values, codes = distinct(table.column(position).cast(pa.binary()))
            encoding = encoding_of(b"\n".join(values.to_pylist()))
            texts = pa.array([value.decode(encoding, errors="replace") for value in values.to_pylist()])
            table = table.set_column(position, field, texts.take(pa.array(codes, mask=codes < 0)))
    return table


class NotTracks(InputError):
    """The input holds no tracks. Among others that do, it is named and skipped."""


class NoTimes(NotTracks):
    """The input has positions without times, like a layer of roads or nests."""


class Origin(NamedTuple):
    """The file, and the layer or worksheet in it, that some rows came from."""

    path: PurePath  # a member of an archive is named as if the archive were a folder
    layer: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.layer}" if self.layer else str(self.path)


@dataclass(frozen=True)
class Sheet:
    """The rows of one or more origins that share a layout."""

    table: pa.Table
    origins: tuple[Origin, ...]
    lengths: tuple[int, ...]
    crs: CRS | None = None
    decimal_mark: str | None = "."  # None where the file gives no sign of it
    has_header: bool = True
    is_lines: bool = False  # so that a time among the attributes is not that of each vertex
    warnings: tuple[str, ...] = ()
    first_row: int = 0  # the rows of the first origin that went before, in other sheets

    @cached_property
    def names(self) -> list[str]:
        """The input's own columns."""
        return [name for name in self.table.column_names if not name.startswith("\0")]

    @cached_property
    def offsets(self) -> Integers:
        """Where each origin's rows start, and then the end of the last."""
        return np.cumsum([0, *self.lengths])

    @property
    def layout(self) -> tuple[object, ...]:
        """What sheets must share to be interpreted as one."""
        return (tuple(self.table.column_names), self.crs, self.decimal_mark, self.is_lines)

    @property
    def is_ours(self) -> bool:
        """Whether this is a layer of fixes as geoengine writes them."""
        return self.has(X) and not self.is_lines and set(self.names) >= _OUR_COLUMNS

    @property
    def is_result(self) -> bool:
        """Whether geoengine did write it, as far as the columns can show."""
        return self.is_ours and are_result_columns(self.names)

    def __len__(self) -> int:
        return len(self.table)

    def __str__(self) -> str:
        others = f" (and {len(self.origins) - 1} more like it)" if len(self.origins) > 1 else ""
        return f"{self.origins[0]}{others}"

    def has(self, name: str) -> bool:
        """Say whether there is a column of exactly this name."""
        return name in self.table.schema.names

    def is_empty(self, name: str) -> bool:
        """Say whether a column has no value at all."""
        return bool(self.table[name].null_count == len(self))

    def after(self, name: str) -> list[str]:
        """Return the columns to the right of one."""
        return self.names[self.names.index(name) + 1 :]

    def cut(self, rows: int) -> Iterator[Sheet]:
        """Cut the sheet of one origin into equal parts of at most so many rows."""
        edges = np.linspace(0, len(self), -(-len(self) // rows) + 1).round().astype(int).tolist()
        for start, end in pairwise(edges):
            yield replace(
                self, table=self.table[start:end], lengths=(end - start,), first_row=self.first_row + start
            )

    def origin_of(self, row: int) -> Origin:
        """Return the file that a row came from."""
        return self.origins[bisect_right(self.offsets, row) - 1]

    def where(self, row: int) -> str:
        """Name a row for a message, counting the rows of data from 1."""
        at = bisect_right(self.offsets, row) - 1
        return f"row {row - self.offsets[at] + (self.first_row if at == 0 else 0) + 1} of {self.origins[at]}"

    def named(self, wanted: str, flag: str) -> str:
        """Return the column that an option names, in any case, or gives the number of."""
        for name in (wanted, *(name for name in self.names if name.lower() == wanted.strip().lower())):
            if name in self.names:
                return name
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return self.names[int(wanted) - 1]
        near = get_close_matches(wanted, self.names, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are {self.listing()}."
        raise MissingColumn(f"{self} has no column {wanted!r}, which {flag} names. {hint}")

    def listing(self) -> str:
        """List the columns for a message."""
        return ", ".join(name[:40] for name in self.names[:30]) + (", ..." if len(self.names) > 30 else "")


class MissingColumn(OptionError):
    """An option names a column that an input lacks."""


def sheet_of(table: pa.Table, origin: Origin, **details: Any) -> Sheet:
    """Return the sheet of one origin."""
    if len(table) == 0:
        raise NotTracks(f"{origin} has no rows of data.")
    return Sheet(table, (origin,), (len(table),), **details)


def join_sheets(sheets: Sequence[Sheet]) -> Sheet:
    """Put sheets of one layout end to end. Those of one origin must be neighbours."""
    lengths: Counter[Origin] = Counter()
    for sheet in sheets:
        lengths.update(dict(zip(sheet.origins, sheet.lengths, strict=True)))
    return replace(
        sheets[0],
        table=stack([sheet.table for sheet in sheets]),
        origins=tuple(lengths),
        lengths=tuple(lengths.values()),
        warnings=tuple(dict.fromkeys(warning for sheet in sheets for warning in sheet.warnings)),
    )


def unique_names(names: Sequence[str]) -> list[str]:
    """Number the names that are blank or repeated.

    >>> unique_names(["lat", "", "lat"])
    ['lat', 'column2', 'lat_2']
    """
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = candidate = name or f"column{position}"
        copy = 1
        while candidate in unique:
            copy += 1
            candidate = f"{name}_{copy}"
        unique[candidate] = None
    return list(unique)


@dataclass(frozen=True)
class Labels:
    """The distinct values of a column as text, and the one in each row."""

    column: str
    names: list[str]  # the last is for the rows without a value
    codes: Integers  # -1 for those

    @classmethod
    def of(cls, sheet: Sheet, column: str) -> Labels:
        """Label a column. 7.0 is 7, since many programs turn whole numbers into floats."""
        values, codes = distinct(sheet.table[column])
        if not (is_text(sheet.table[column]) or is_number(sheet.table[column])):
            values = values.cast(pa.string())
        texts = [
            str(int(one) if isinstance(one, float) and one.is_integer() else one)
            for one in values.to_pylist()
        ]
        return cls(column, [*texts, UNNAMED], codes)

    @property
    def count(self) -> int:
        """The number of distinct values."""
        return len(self.names) - 1

    def at(self, row: int) -> str:
        """Return the label of a row."""
        return self.names[self.codes[row]]
