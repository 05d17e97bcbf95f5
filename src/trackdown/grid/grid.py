"""The one grid type that every engine and game shares."""

import operator
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Bools, Floats, Ints, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import inputs
from trackdown.grid.tables import read_cells, rows_of
from trackdown.grid.text import characters

Point: TypeAlias = tuple[int, int]

# Clockwise, so that adding 1 turns right. y grows downwards.
DIRECTIONS: dict[str, Point] = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}


class Grid:
    """Open and blocked cells. Points are ``(x, y)``; open cells are numbered in reading order.

    Parameters
    ----------
    is_open : (height, width) booleans
        Or 1 for open and 0 for blocked, in any table; or text, as for `from_text`.

    >>> grid = Grid([[True, False], [True, True]])
    >>> grid.cell((1, 1)), grid.point(1), grid.neighbours[1].tolist()
    (2, (0, 1), [0, 2, -1, -1])
    """

    def __init__(self, is_open: ArrayLike) -> None:
        self.is_open: Bools = frozen(read_cells(is_open)[0])
        if not self.is_open.any():
            raise InputError("a grid needs at least one open cell")
        self.height: int = self.is_open.shape[0]
        self.width: int = self.is_open.shape[1]
        self.n_cells = int(np.count_nonzero(self.is_open))

    @classmethod
    def from_text(cls, text: str, *, walls: str | None = None) -> "Grid":
        """Rows of characters, parted by line breaks or ``/``, as in a map file: ``.`` is open and ``#`` blocked.

        With `walls`, those characters are blocked and all others open.
        """
        return cls(text if walls is None else ~np.isin(characters(rows_of(text)), list(walls)))

    @classmethod
    def of(cls, given: Any) -> "Grid":
        """A grid, its text, a list of its rows, its booleans, or anything that has a `grid`."""
        given = getattr(given, "grid", given)
        return given if isinstance(given, Grid) else cls(given)

    @cached_property
    def labels(self) -> Labels:
        """The cells' points as the names of states."""
        return Labels.lazy("state", _Points(self))

    @cached_property
    def points(self) -> Ints:
        """The ``(x, y)`` of each open cell, shape (cells, 2)."""
        return frozen(np.argwhere(self.is_open)[:, ::-1].copy())

    @cached_property
    def _numbers(self) -> Ints:
        numbers = np.full((self.height + 2, self.width + 2), -1, dtype=np.intp)
        numbers[1:-1, 1:-1][self.is_open] = np.arange(self.n_cells)
        return numbers

    def cells_at(self, x: Array, y: Array) -> Ints:
        """The cell at each point; -1 on a wall or off the grid."""
        cells: Ints = self._numbers[np.clip(y, -1, self.height) + 1, np.clip(x, -1, self.width) + 1]
        return cells

    @cached_property
    def neighbours(self) -> Ints:
        """The cell to the north, east, south and west of each cell, or -1; shape (cells, 4)."""
        x, y = self.points.T
        return frozen(np.stack([self.cells_at(x + dx, y + dy) for dx, dy in DIRECTIONS.values()], axis=1))

    def check(self, point: Any, name: str = "the point") -> Point:
        """Return `point` if it is an open cell; else an error that calls it `name`."""
        try:
            x, y = point if type(point) is tuple else _coordinates(point)
            x, y = operator.index(x), operator.index(y)
        except (TypeError, ValueError, KeyError):
            raise InputError(f"{name} must be two whole numbers (x, y), not {point!r}") from None
        if not (0 <= x < self.width and 0 <= y < self.height):
            raise InputError(f"{name} ({x}, {y}) is off the map, which is {self.width} wide and {self.height} high")
        if not self.is_open[y, x]:
            raise InputError(f"{name} ({x}, {y}) is on a wall")
        return x, y

    def cell(self, point: Point, name: str = "the point") -> int:
        """The number of the open cell at `point`."""
        x, y = self.check(point, name)
        return int(self._numbers[y + 1, x + 1])

    def check_cell(self, cell: int, name: str = "the cell") -> int:
        """Return `cell` if it is the number of an open cell; else an error that calls it `name`."""
        if not ((type(cell) is int or isinstance(cell, np.integer)) and 0 <= cell < self.n_cells):
            raise InputError(f"{name} must be a cell's number, from 0 to {self.n_cells - 1}, not {cell!r}")
        return int(cell)

    def point(self, cell: int) -> Point:
        """The ``(x, y)`` of a cell."""
        x, y = self.points[self.check_cell(cell)].tolist()
        return x, y

    def spread(self, values: ArrayLike, *, walls: float = 0.0) -> Floats:
        """Lay one value a cell out as rows by y, shape (height, width)."""
        picture = np.full(self.is_open.shape, walls)
        plain = type(values) is np.ndarray and values.shape == (self.n_cells,)
        picture[self.is_open] = values if plain or np.isscalar(values) else inputs.vector(values, self.labels, "values")
        return picture

    def __repr__(self) -> str:
        return f"Grid({self.width} x {self.height}, {self.n_cells} open cells)"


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
