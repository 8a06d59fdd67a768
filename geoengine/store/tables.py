"""Writes CSV tables that are safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a header and the rows. None, NaN and absent values are left empty."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, columns))
        writer.writerows([cell(row.get(column)) for column in columns] for row in rows)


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
