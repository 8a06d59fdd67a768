"""Arrow columns as numpy arrays and back. It goes by buffers, since pyarrow's conversions import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers

REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())


def to_numpy(column: pa.Array | pa.ChunkedArray, dtype: Any, missing: float) -> NDArray[Any]:
    """Return a new array of a numeric column's values, with `missing` for nulls."""
    values = np.empty(len(column), dtype=dtype)
    start = 0
    for chunk in getattr(column, "chunks", [column]):
        if len(chunk) == 0:
            continue
        chunk = chunk.cast(pa.from_numpy_dtype(values.dtype), safe=False)
        validity, data = chunk.buffers()
        part = values[start : start + len(chunk)]
        part[:] = np.frombuffer(data, dtype, len(chunk), chunk.offset * values.itemsize)
        if chunk.null_count:
            valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
            part[valid[chunk.offset : chunk.offset + len(chunk)] == 0] = missing
        start += len(chunk)
    return values


def floats(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Return a numeric column as floats, with NaN for nulls."""
    return to_numpy(column, np.float64, np.nan)


def from_numpy(values: NDArray[Any], valid: Flags | None = None) -> pa.Array:
    """Return numbers as an Arrow array, null where not valid."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def from_texts(texts: Sequence[str]) -> pa.Array:
    """Return strings as an Arrow array."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, Integers]:
    """Return a column's distinct values, and each row's index among them: -1 for null."""
    # Either way, all the chunks end up with the same dictionary.
    encoded = (
        column.unify_dictionaries() if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    )
    if encoded.num_chunks == 0:
        return pa.nulls(0, encoded.type.value_type), np.zeros(0, dtype=np.int32)
    codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
    return encoded.chunks[-1].dictionary, to_numpy(codes, np.int32, -1)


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
    return to_numpy(pc.match_substring_regex(texts, pattern, ignore_case=True), np.uint8, 0).view(bool)


def rows_matching(texts: pa.Array, codes: Integers, pattern: str) -> Flags:
    """Say which rows match, from the distinct values and their codes."""
    return np.append(matches(texts, pattern), False)[codes]


def captures(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return the named groups of a regular expression: empty where absent, null where nothing matches."""
    found = pc.extract_regex(texts, f"(?i){pattern}")
    return dict(zip([field.name for field in found.type], found.flatten(), strict=True))


def keep(values: pa.Array, valid: Flags) -> pa.Array:
    """Return the values, null where not valid."""
    return values.take(from_numpy(np.arange(len(values)), valid))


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
