"""A column as labels."""

from dataclasses import dataclass

import pyarrow as pa

from geoengine.arrays import Integers
from geoengine.reading.arrow import distinct, is_number, is_text
from geoengine.reading.sheet import Sheet

UNNAMED = "unnamed"


@dataclass(frozen=True)
class Labels:
    """The distinct values of a column as text, and the one in each row."""

    column: str
    names: list[str]  # the last is for the rows without a value
    codes: Integers  # -1 for those

    @classmethod
    def of(cls, sheet: Sheet, column: str) -> "Labels":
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
