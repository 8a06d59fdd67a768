"""A table as it comes out of a file, before anything is known of what its columns mean."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geoengine.arrays import Integers
from geoengine.errors import InputError, OptionError
from geoengine.reading.arrow import stack

# What a geometry says travels in columns of its own, under names that no file can use.
X, Y, Z, PART = "\0x", "\0y", "\0z", "\0part"
_OUR_COLUMNS = {"track", "animal", "time"}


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
        return self.is_ours and (self.has("fix_status") or self.has("segment"))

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

    def cut(self, rows: int) -> Iterator["Sheet"]:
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
