"""From bytes to text."""

import math

import pyarrow as pa

from geoengine.reading.arrow import distinct, from_numpy, from_texts

# Among all encodings, a few accented names are too little to choose from.
_NARROW = ["utf_8", "cp1252", "latin_1"]
WIDE_OR_NARROW = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", *_NARROW]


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
            texts = from_texts([value.decode(encoding, errors="replace") for value in values.to_pylist()])
            table = table.set_column(position, field, texts.take(from_numpy(codes, codes >= 0)))
    return table
