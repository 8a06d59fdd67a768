"""Writes CSV tables that are safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a header and the rows. None, NaN and absent values are left empty."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, columns))
        writer.writerows([cell(row.get(column)) for column in columns] for row in rows)


def write_columns(path: Path, table: pa.Table) -> None:
    """Write the attributes of a layer."""
    write_table(path, [name for name in table.column_names if name != "geom"], plain_rows(table))


def plain_rows(table: pa.Table) -> list[dict[str, Any]]:
    """Return the attributes of a layer as JSON values. Times are ISO 8601, and end in Z if they are UTC."""
    columns = {}
    for name in (name for name in table.column_names if name != "geom"):
        column = table[name]
        if pa.types.is_timestamp(column.type):
            zone: Any = "UTC" if column.type.tz else "naive"
            columns[name] = np.datetime_as_string(column.to_numpy(), "s", zone).tolist()
        else:
            columns[name] = column.to_pylist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_frame(columns: Sequence[str] | None, rows: Iterable[Mapping[str, Any]]) -> Any:
    """Return the same as a DataFrame. Only users of the library need pandas, which is slow to import."""
    import pandas as pd

    return pd.DataFrame(list(rows), columns=columns)


def cell(value: Any) -> str:
    """Return a value as it stands in a table. Text that a spreadsheet would run gets an apostrophe first.

    >>> [cell(value) for value in ("=1+1", "-3", -1 / 3, float("nan"), True)]
    ["'=1+1", "'-3", '-0.33333333', '', 'true']
    """
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.8g}"
    if value is None or isinstance(value, int | np.integer):
        return "" if value is None else str(value)
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
