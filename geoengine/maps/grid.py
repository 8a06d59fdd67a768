"""The cells of a map."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers
from geoengine.errors import OptionError

MOST_CELLS = 100_000_000
_USUAL_CELL = 150.0  # metres, as in Roberts et al. (2004)
_FEWEST_ACROSS, _MOST_ACROSS = 20, 2000

Band = NDArray[np.float32]
NO_VALUE = np.float32("nan")


@dataclass(frozen=True)
class OnDemand[Item](Sequence[Item]):
    """Bands that are made when asked for, and not kept: one of the largest grid takes 400 MB."""

    length: int
    make: Callable[[int], Item]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        return self.make(range(self.length)[index])

    def __iter__(self) -> Iterator[Item]:
        return map(self.make, range(self.length))


@dataclass(frozen=True)
class Grid:
    """Square cells whose edges are multiples of their size. Row 0 is the northernmost."""

    west: float
    north: float
    cell_size: float
    rows: int
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def is_large(self) -> bool:
        """Whether it has more cells than any default, so that memory matters more than speed."""
        return self.rows * self.columns > 2 * _MOST_ACROSS**2

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The west, south, east and north edges."""
        size = self.cell_size
        return self.west, self.north - self.rows * size, self.west + self.columns * size, self.north

    @property
    def affine(self) -> tuple[float, ...]:
        """The six coefficients that take a column and a row to a position, in rasterio's order."""
        return self.cell_size, 0, self.west, 0, -self.cell_size, self.north

    def strip(self, rows: slice) -> Grid:
        """Return some consecutive rows as a grid.

        >>> Grid(300, 900, 150, 4, 2).strip(slice(1, 9)).bounds
        (300, 300, 600, 750)
        """
        start, stop, _ = rows.indices(self.rows)
        return replace(self, north=self.north - start * self.cell_size, rows=stop - start)

    def widened(self, cells: int) -> Grid:
        """Return the grid with a margin all round."""
        size = self.cell_size
        return Grid(
            self.west - cells * size,
            self.north + cells * size,
            size,
            self.rows + 2 * cells,
            self.columns + 2 * cells,
        )

    def band(self, cells: Integers, values: NDArray[Any], empty: Any = NO_VALUE) -> NDArray[Any]:
        """Lay out the values of some cells, each given as row * columns + column. The band has the type of `empty`."""
        band = np.full(self.shape, empty)
        band.reshape(-1)[cells] = values
        return band

    def beside(self, cells: Integers) -> Integers:
        """Return some cells together with those that touch them, in order.

        >>> Grid(0, 0, 1, 3, 4).beside(np.array([4])).tolist()
        [0, 1, 4, 5, 8, 9]
        """
        is_near = np.zeros(self.rows * self.columns, dtype=bool)
        row, column = np.divmod(cells, self.columns)
        for other in (np.maximum(row - 1, 0), row, np.minimum(row + 1, self.rows - 1)):
            for beside in (np.maximum(column - 1, 0), column, np.minimum(column + 1, self.columns - 1)):
                is_near[other * self.columns + beside] = True
        return np.flatnonzero(is_near)

    def cell_coordinates(self, xy: Floats) -> Floats:
        """Return positions as a fractional column and row.

        >>> Grid(300, 900, 150, 4, 4).cell_coordinates(np.array([[375.0, 600.0]]))
        array([[0.5, 2. ]])
        """
        return np.column_stack([xy[:, 0] - self.west, self.north - xy[:, 1]]) / self.cell_size

    def centres(self) -> Floats:
        """Return the centre of every cell, row by row, as (cells, 2)."""
        x = self.west + (np.arange(self.columns) + 0.5) * self.cell_size
        y = self.north - (np.arange(self.rows) + 0.5) * self.cell_size
        return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def bounds_of(xy: Floats) -> tuple[float, float, float, float]:
    """Return the west, south, east and north edges of some positions."""
    x, y = xy[:, 0], xy[:, 1]
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def choose_cell_size(span: float) -> float:
    """Return 150 m, or a round size if that would give a study very few or very many cells across.

    >>> [choose_cell_size(span) for span in (40, 900, 15_000, 3_000_000)]
    [0.5, 10.0, 150.0, 2000.0]
    """
    if span == 0 or _FEWEST_ACROSS <= span / _USUAL_CELL <= _MOST_ACROSS:
        return _USUAL_CELL
    wanted = span / (100 if span < _FEWEST_ACROSS * _USUAL_CELL else _MOST_ACROSS)
    decade = 10.0 ** math.floor(math.log10(wanted))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= wanted)


def cover(bounds: tuple[float, float, float, float], cell_size: float, margin: int = 0) -> Grid:
    """Return the smallest grid that holds the bounds, with a margin of cells all round."""
    west, south, east, north = bounds
    span = max(east - west, north - south)
    remedy = f"The study is {span:,.0f} m across; try --cell-size {choose_cell_size(span):g}."
    if cell_size > max(2 * span, 1000):
        raise OptionError(f"One cell of {cell_size:g} m would hold the whole study. {remedy}")
    left, right = math.floor(west / cell_size) - margin, math.floor(east / cell_size) + 1 + margin
    bottom, top = math.ceil(south / cell_size) - 1 - margin, math.ceil(north / cell_size) + margin
    if (cells := (right - left) * (top - bottom)) > MOST_CELLS:
        raise OptionError(
            f"A cell size of {cell_size:g} m makes {cells:,} cells, and the limit is {MOST_CELLS:,}. {remedy}"
        )
    return Grid(left * cell_size, top * cell_size, cell_size, top - bottom, right - left)


def round_length(metres: float) -> float:
    """Return the nearest length that reads well.

    >>> round_length(262), round_length(0.93)
    (250.0, 1.0)
    """
    steps = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10]) * 10.0 ** math.floor(math.log10(metres))
    return float(f"{steps[np.abs(np.log(steps / metres)).argmin()]:.3g}")
