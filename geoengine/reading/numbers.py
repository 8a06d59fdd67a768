"""Numbers written as text, with either decimal mark and with or without thousands separators."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoengine.arrays import Floats
from geoengine.reading.arrow import (
    captures,
    distinct,
    floats,
    from_numpy,
    is_number,
    is_text,
    keep,
    matches,
    spread,
    texts_at,
)

BLANKS = ("", " ", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-", "--", ".", "?")
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
WHOLE_NUMBER = r"^(0|-?[1-9]\d{0,17})$"
CODE = r"^(0\d+|\d{16,})$"  # digits that would not survive as a float
_BLANK = r"^(|na|n/a|#n/a|nan|null|none|-+|\.|\?)$"
_SPACES = "[ '\u00a0\u202f\u2019]"

KeepsText = Callable[[str], bool]
"""Says whether a column names things, so that 1.10 and 1.1 must stay apart."""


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

    >>> from geoengine.reading.arrow import from_texts
    >>> parse_numbers(from_texts(["1.234,5", "2.000", "x"]), ".").tolist()
    [1234.5, 2000.0, nan]
    """
    texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "\u2212", "-")
    spaced = matches(texts, rf"^[-+]?\d{{1,3}}({_SPACES}\d{{3}})+([.,]\d+)?$")
    if spaced.any():
        joined = pc.replace_substring_regex(texts, _SPACES, "")
        texts = pc.if_else(from_numpy(spaced.view(np.uint8)).cast(pa.bool_()), joined, texts)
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
        values = from_numpy(numbers, filled)
    else:
        encoded = keep(texts, filled).dictionary_encode()
        indices = encoded.indices.take(from_numpy(codes, codes >= 0))
        return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, encoded.dictionary, safe=False)])
    return pa.chunked_array([values.take(from_numpy(codes, codes >= 0))])
