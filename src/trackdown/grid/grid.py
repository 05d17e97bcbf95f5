"""The one grid type that every engine and game shares."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import inputs
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.grid.tables import read_cells
from trackdown.grid.text import characters, rows_of

Point: TypeAlias = tuple[int, int]
PointLike: TypeAlias = Point | VectorLike
"""Two whole numbers in order, or under the labels `x` and `y`."""

# Clockwise, so that adding 1 turns right. y grows downwards.
DIRECTIONS: dict[str, Point] = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Grid:
    """Open and blocked cells. Points are `(x, y)`; open cells are numbered in reading order.

    Parameters
    ----------
    is_open : table of shape (height, width), or str
        Booleans, or 1 for open and 0 for blocked; or text, as for `from_text`.

    Attributes
    ----------
    height, width : int
        In cells.
    n_cells : int
        How many are open.

    Examples
    --------
    >>> grid = Grid([[True, False], [True, True]])
    >>> grid.cell((1, 1)), grid.point(1), grid.neighbours[1].tolist()
    (2, (0, 1), [0, 2, -1, -1])
    """

    is_open: Bools
    height: int
    width: int
    n_cells: int

    def __init__(self, is_open: TableLike) -> None:
        cells = frozen(read_cells(is_open)[0])
        if not (n_cells := int(np.count_nonzero(cells))):
            raise InputError("a grid needs at least one open cell")
        vars(self).update(is_open=cells, height=cells.shape[0], width=cells.shape[1], n_cells=n_cells)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy is built anew, since copied arrays could be written to."""
        return Grid, (self.is_open,)

    @classmethod
    def from_text(cls, text: str, *, walls: str | None = None) -> "Grid":
        """A grid from rows of characters.

        Parameters
        ----------
        text : str
            Rows, parted by line breaks or `/`. As in a map file, `.` is open and `#` is blocked.
        walls : str, optional
            These characters are blocked instead, and all others open.

        Returns
        -------
        Grid
        """
        if walls is None:
            return cls(text)
        rows = rows_of(text, re.compile(rf"[^{re.escape(''.join(walls))} /\r\n]"))
        return cls(~np.isin(characters(rows), list(walls)))

    @classmethod
    def of(cls, given: "GridLike") -> "Grid":
        """The grid that something is, has or describes.

        Parameters
        ----------
        given : Grid, str, table or anything with a `grid`
            Such as a list of rows, a `Map` or a `Maze`.

        Returns
        -------
        Grid
        """
        cells: Any = getattr(given, "grid", given)
        return cells if isinstance(cells, Grid) else cls(cells)

    @cached_property
    def labels(self) -> Labels:
        """The cells' points as the names of states."""
        return Labels.lazy("state", _Points(self))

    @cached_property
    def points(self) -> Ints:
        """The `(x, y)` of each open cell, shape (cells, 2)."""
        return frozen(np.argwhere(self.is_open)[:, ::-1].copy())

    @cached_property
    def _numbers(self) -> Ints:
        numbers = np.full((self.height + 2, self.width + 2), -1, dtype=np.intp)
        numbers[1:-1, 1:-1][self.is_open] = np.arange(self.n_cells)
        return numbers

    def cells_at(self, x: Array, y: Array) -> Ints:
        """The cells at many points.

        Parameters
        ----------
        x, y : ndarray of int
            The points' columns and rows.

        Returns
        -------
        ndarray of int
            Of the same shape, with -1 on a wall or off the grid.
        """
        cells: Ints = self._numbers[np.clip(y, -1, self.height) + 1, np.clip(x, -1, self.width) + 1]
        return cells

    @cached_property
    def neighbours(self) -> Ints:
        """The cell to the north, east, south and west of each cell, or -1; shape (cells, 4)."""
        x, y = self.points.T
        return frozen(np.stack([self.cells_at(x + dx, y + dy) for dx, dy in DIRECTIONS.values()], axis=1))

    def check(self, point: PointLike, name: str = "the point") -> Point:
        """Refuse a point that is not an open cell.

        Parameters
        ----------
        point : (x, y)
            The point.
        name : str, optional
            What an error calls it.

        Returns
        -------
        (int, int)
            The same point.
        """
        try:
            pair: Any = point
            x, y = pair if type(pair) is tuple else _coordinates(pair)
            x, y = operator.index(x), operator.index(y)
        except (TypeError, ValueError, KeyError):
            raise InputError(f"{name} must be two whole numbers (x, y), not {point!r}") from None
        if not (0 <= x < self.width and 0 <= y < self.height):
            raise InputError(f"{name} ({x}, {y}) is off the map, which is {self.width} wide and {self.height} high")
        if not self.is_open[y, x]:
            raise InputError(f"{name} ({x}, {y}) is on a wall")
        return x, y

    def cell(self, point: PointLike, name: str = "the point") -> int:
        """The number of the open cell at a point.

        Parameters
        ----------
        point : (x, y)
            It must be open.
        name : str, optional
            What an error calls it.

        Returns
        -------
        int
        """
        x, y = self.check(point, name)
        return int(self._numbers[y + 1, x + 1])

    def check_cell(self, cell: int, name: str = "the cell") -> int:
        """Refuse what is not the number of an open cell.

        Parameters
        ----------
        cell : int
            The number.
        name : str, optional
            What an error calls it.

        Returns
        -------
        int
            The same number.
        """
        if not ((type(cell) is int or isinstance(cell, np.integer)) and 0 <= cell < self.n_cells):
            raise InputError(f"{name} must be a cell's number, from 0 to {self.n_cells - 1}, not {cell!r}")
        return int(cell)

    def point(self, cell: int) -> Point:
        """Where a cell is.

        Parameters
        ----------
        cell : int
            An open cell's number.

        Returns
        -------
        (int, int)
            Its x and y.
        """
        x, y = self.points[self.check_cell(cell)].tolist()
        return x, y

    def spread(self, values: VectorLike, *, walls: float = 0.0) -> Floats:
        """Lay one value for each cell out as a picture.

        Parameters
        ----------
        values : vector of shape (cells,), or float
            In the cells' order, or labelled by their points.
        walls : float, default 0
            The value of blocked cells.

        Returns
        -------
        ndarray of shape (height, width)
            Rows by y.
        """
        picture = np.full(self.is_open.shape, walls, np.float64)
        if not np.isscalar(values) and (type(values) is not np.ndarray or values.shape != (self.n_cells,)):
            values = inputs.vector(values, self.labels, "values")
        picture[self.is_open] = np.asarray(values)
        return picture

    def __repr__(self) -> str:
        return f"Grid({self.width} x {self.height}, {counted(self.n_cells, 'open cell')})"


class HasGrid(Protocol):
    """A map, a maze or a floor plan."""

    @property
    def grid(self) -> Grid:
        """Its cells."""


GridLike: TypeAlias = Grid | HasGrid | str | TableLike
"""What `Grid.of` takes."""


def _coordinates(point: Any) -> Any:
    """A point's two numbers in order, which a set does not have. A row of a table has them under its labels."""
    if isinstance(point, Set):
        raise TypeError
    if isinstance(point, Mapping) or (hasattr(point, "reindex") and "x" in point):
        return point["x"], point["y"]
    return point


class _Points(Sequence[Point]):
    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def __len__(self) -> int:
        return self._grid.n_cells

    def __getitem__(self, cell: Any) -> Any:
        return tuple(self._grid.points[cell].tolist())

    def __iter__(self) -> Iterator[Point]:
        return zip(*self._grid.points.T.tolist(), strict=True)

    def index(self, value: Any, start: int = 0, stop: int = -1) -> int:
        return self._grid.cell(value)
