"""Grids as search spaces."""

import os
from collections.abc import Hashable
from math import inf, sqrt
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import TableLike
from trackdown.core.reading.pictures import is_picture
from trackdown.core.storage.files import PathLike, blaming
from trackdown.grid import Grid, GridLike, PointLike, read_map, text
from trackdown.grid.tables import read_cells, read_costs, read_marks, read_table
from trackdown.search._layout.edges import LAND, WALL, WATER, Edges
from trackdown.search.reading.cost_files import file_costs, is_cost_file
from trackdown.search.reading.edge_list import is_collection
from trackdown.search.reading.pictures import Colours, picture_costs
from trackdown.search.spaces.heuristics import NAMED, NO_TABLE
from trackdown.search.spaces.points import points_of
from trackdown.search.spaces.space import MAX_COST, Space, Ties
from trackdown.search.spaces.steps import COMPASS, map_edges, open_steps, set_terrain, shared_rows


class Map(Space):
    """A grid whose nodes are the points `(x, y)`.

    Straight steps cost 1. With eight `neighbours`, a diagonal one costs √2 and needs both cells beside it open.
    The default heuristic is octile then, and Manhattan with four.

    `close`, `open` and `set_cost` change the map in constant time. Its agents notice that at their next move.

    Parameters
    ----------
    grid : Grid, Map, str or table of shape (height, width)
        A grid, its text, or booleans that are true where it is open. `from_costs` takes a table of costs.
    neighbours : 4 or 8, optional
        Whether there are diagonal steps. The default is 8, and a copy of a `Map` keeps that map's.
    water : table of shape (height, width), optional
        Booleans that mark open cells which connect only to each other.

    Examples
    --------
    >>> Map(".@./...", neighbours=4)
    Map(3 x 2, 4 neighbours)
    """

    def __init__(self, grid: GridLike, *, neighbours: int | None = None, water: TableLike | None = None) -> None:
        if neighbours is None:
            neighbours = grid.neighbours if isinstance(grid, Map) else 8
        costs: Floats | None = None
        marked: Bools | None = None
        if isinstance(grid, Map):
            costs, marked = grid._costs, grid._water
        elif not isinstance(getattr(grid, "grid", grid), Grid):
            grid, kinds = read_cells(grid)
            marked = None if kinds is None else kinds == text.WATER
        cells = Grid.of(grid)
        if water is not None:
            marked = read_marks(water, "water", cells.is_open.shape)
        self._build(cells, neighbours, marked, costs)

    @classmethod
    def from_costs(cls, costs: TableLike | PathLike, *, neighbours: int = 8) -> "Map":
        """A map on which a step costs the cell that it enters, and a diagonal one √2 times that.

        Parameters
        ----------
        costs : table of shape (height, width), or the path of a file with one
            Positive numbers, and `inf` for a wall. The named heuristics are multiplied by the least of them.
        neighbours : 4 or 8, default 8
            Whether there are diagonal steps.

        Returns
        -------
        Map

        Examples
        --------
        >>> Map.from_costs([[1, 9, 1], [1, 1, 1]], neighbours=4)
        Map(3 x 2, 4 neighbours)
        """
        if isinstance(costs, str | os.PathLike):
            with blaming(costs):
                return cls._with_costs(file_costs(costs), neighbours)
        return cls._with_costs(read_costs(costs, "the costs"), neighbours)

    @classmethod
    def _with_costs(cls, table: Floats, neighbours: int) -> "Map":
        grid = Grid(table < np.inf)
        if table[grid.is_open].max() > MAX_COST:
            raise InputError(f"a cost can be at most {MAX_COST}, and a wall is inf")
        self = cls.__new__(cls)
        self._build(grid, neighbours, None, table)
        return self

    @classmethod
    def load(cls, path: PathLike, *, neighbours: int = 8, colours: Colours = None) -> "Map":
        """Read a map from a file.

        Parameters
        ----------
        path : str or Path
            A Moving AI map or rows of text; a table of costs as .csv, .tsv or .npy; or a picture, with a cell for each
            pixel. Up to 4,096 cells a side.
        neighbours : 4 or 8, default 8
            Whether there are diagonal steps.
        colours : mapping or "levels", optional
            For a picture: the cost of each of its colours, such as `{"white": 1, "#0000ff": 5, "black": inf}`.
            With "levels", a pixel's level of grey is its cost.

        Returns
        -------
        Map
        """
        if is_picture(path):
            with blaming(path):
                return cls._with_costs(picture_costs(path, colours), neighbours)
        if colours is not None:
            raise InputError(f"colours are for a picture, which {path} is not")
        if is_cost_file(path):
            return cls.from_costs(path, neighbours=neighbours)
        grid, water = read_map(path)
        return cls(grid, neighbours=neighbours, water=water)

    def _build(self, grid: Grid, neighbours: int, water: Bools | None, costs: Floats | None) -> None:
        if neighbours not in (4, 8):
            raise InputError(f"neighbours must be 4 or 8, not {neighbours!r}")
        self._grid: Grid | None = grid
        self._frame = Grid(np.ones_like(grid.is_open))
        self._neighbours, self._water = int(neighbours), water
        self._shift = max(2, (grid.width - 1).bit_length())
        ground = np.uint8(LAND) if water is None else np.where(water, np.uint8(WATER), np.uint8(LAND))
        self._terrain = np.ascontiguousarray(np.where(grid.is_open, ground, np.uint8(WALL)))
        self._steps = open_steps(self._terrain, neighbours, self._shift)
        # For each changed cell, in order of time: the version that its last change made.
        self._changes: dict[int, int] = {}
        self._last_cheapening = 0
        edges = map_edges(self._steps, open_steps(np.ones_like(self._terrain), neighbours, self._shift), self._shift)
        self._lengths = (1.0, sqrt(2)) if neighbours == 8 else (1.0,)
        if costs is None:
            super().__init__(edges, np.array(self._lengths), symmetric_steps=neighbours == 8)
        else:
            distinct = np.unique(costs[costs < inf])
            super().__init__(edges, np.outer(self._lengths, distinct).ravel())
            self._take_costs(costs, distinct.item(0))

    def _take_costs(self, costs: Floats | float, least: float) -> None:
        """A closed cell keeps its cost, for when it is opened again."""
        table = np.ones((self._frame.height, 1 << self._shift))
        table[:, : self._frame.width] = costs
        self._edges = self._edges._replace(has_costs=True, cell_costs=table.ravel(), least_cost=least)
        self._symmetric_steps = False

    def close(self, point: PointLike) -> None:
        """Make a cell a wall. An agent that stands on it has no path until it is opened again.

        Parameters
        ----------
        point : (x, y)
            The cell.

        Examples
        --------
        >>> from trackdown.search import astar
        >>> corridor = Map("...")
        >>> corridor.close((1, 0))
        >>> astar(corridor, (0, 0), (2, 0))
        Trip(no path)
        """
        self._close(*self._frame.check(point, "the cell"))

    def open(self, point: PointLike) -> None:
        """Open a cell, at the cost that it last had. On a map without costs, that is 1.

        Parameters
        ----------
        point : (x, y)
            The cell. If `from_costs` had it as a wall, it has no cost yet, and needs `set_cost`.
        """
        x, y = self._frame.check(point, "the cell")
        if self._edges.has_costs and self._edges.cell_costs.item(x + (y << self._shift)) == inf:
            raise InputError(f"the cell ({x}, {y}) has never had a cost; open it with set_cost")
        self._open(x, y)

    def set_cost(self, point: PointLike, cost: float) -> None:
        """Give a cell a cost, and open it if it is closed.

        On a map without costs, the first call makes a table of them, which takes time in proportion to the map.

        Parameters
        ----------
        point : (x, y)
            The cell.
        cost : float
            Of a straight step into it: 0 or more. `inf` closes it.
        """
        x, y = self._frame.check(point, "the cell")
        cell, cost = x + (y << self._shift), _checked_cost(cost)
        if cost == inf:
            self._close(x, y)
            return
        before = self._edges.cell_costs.item(cell) if self._edges.has_costs else 1.0
        if cost != before:
            if not self._edges.has_costs:
                self._take_costs(1.0, least=1.0)
            if cost < self._edges.least_cost:
                self._edges = self._edges._replace(least_cost=cost)
            self._edges.cell_costs[cell] = cost
            for length in self._lengths:
                self._scale.include(length * cost)
            self._record_change(cell)
            if cost < before:
                self._last_cheapening = self._version
        self._open(x, y)

    def _close(self, x: int, y: int) -> None:
        if self._terrain.item(y, x) != WALL:
            self._may_be_cut = True
            self._set_terrain(x + (y << self._shift), WALL)

    def _open(self, x: int, y: int) -> None:
        if self._terrain.item(y, x) == WALL:
            self._set_terrain(x + (y << self._shift), WATER if self._water is not None and self._water[y, x] else LAND)
            self._last_cheapening = self._version

    def _set_terrain(self, cell: int, kind: int) -> None:
        rows = self._edges.first_rows
        set_terrain(self._terrain, self._steps, rows, self._regions, self._neighbours, self._shift, cell, kind)
        self._grid = None
        self._record_change(cell)

    def _record_change(self, cell: int) -> None:
        self._version += 1
        self._changes.pop(cell, None)
        self._changes[cell] = self._version

    def _changes_since(self, version: int) -> list[int]:
        """The cells that have changed, in time that follows their number."""
        cells = []
        for cell, changed in reversed(self._changes.items()):
            if changed <= version:
                break
            cells.append(cell)
        return cells

    def __copy__(self) -> "Map":
        """The copy changes by itself."""
        return Map(self)

    @property
    def grid(self) -> Grid:
        """The open and blocked cells, as they are now."""
        if self._grid is None:
            self._grid = Grid(self._terrain != WALL)
        return self._grid

    @property
    def labels(self) -> Labels:
        """The cells that are open now, in the order that arrays of values have."""
        return self.grid.labels

    @property
    def _costs(self) -> Floats | None:
        """In rows by y. Those of walls mean nothing."""
        edges = self._edges
        return edges.cell_costs.reshape(self._frame.height, -1)[:, : self._frame.width] if edges.has_costs else None

    @property
    def costs(self) -> Floats | None:
        """A copy of the cells' costs in rows by y, with `inf` for a wall; or None if they have none."""
        return None if (table := self._costs) is None else np.where(self._terrain == WALL, inf, table)

    @property
    def neighbours(self) -> int:
        """8 if there are diagonal steps, and else 4."""
        return self._neighbours

    @property
    def _nodes(self) -> Ints:
        x, y = self.grid.points.T
        return np.asarray(x + (y << self._shift))

    def _node(self, name: Any, role: str) -> int:
        x, y = (self._grid or self._frame).check(name, role)
        if self._version and self._terrain.item(y, x) == WALL:
            raise InputError(f"{role} ({x}, {y}) is on a wall")
        return x + (y << self._shift)

    def _connects(self, start: int, goal: int) -> bool:
        if self._may_be_cut and start != goal and not (self._steps.item(start) and self._steps.item(goal)):
            return False
        return Space._connects(self, start, goal)

    def _step_costs(self, nodes: Array, cell_costs: Floats | None) -> Floats:
        """The map may have changed since."""
        lengths = np.zeros(len(nodes))
        lengths[1:] = np.hypot(*map(np.diff, self._columns(nodes).values()))
        return lengths if cell_costs is None else lengths * cell_costs

    def _name(self, node: int) -> Hashable:
        return node & ((1 << self._shift) - 1), node >> self._shift

    def _names(self, nodes: Array) -> list[Hashable]:
        return points_of(nodes.tolist(), self._shift, len(self._steps))

    def _columns(self, nodes: Array) -> dict[Hashable, Any]:
        y, x = np.divmod(nodes.astype(np.intp), 1 << self._shift)
        return {"x": x, "y": y}

    def _ordered_edges(self, ties: Ties, goal: int | None) -> Edges:
        if isinstance(ties, str) and ties in ("lowest", "highest"):
            if ties == "lowest":
                return self._edges
            ties = reversed(COMPASS)
        names = list(ties) if is_collection(ties) else [ties]
        if unknown := [name for name in names if not (isinstance(name, str) and name in COMPASS)]:
            raise InputError(f"ties must be 'lowest', 'highest' or directions such as 'north', not {unknown[0]!r}")
        order = tuple(list(COMPASS).index(name) for name in dict.fromkeys([*names, *COMPASS]))
        rows, directions = shared_rows(self._shift, order)
        return self._edges._replace(rows=rows, directions=directions)

    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]:
        return NAMED[name or ("octile" if self._neighbours == 8 else "manhattan")], NO_TABLE

    def _by_node(self, values: Any) -> Any:
        if hasattr(values, "swaplevel") and list(values.index.names) == ["y", "x"]:
            values = values.swaplevel()
        laid_out = np.array(values, dtype=object if isinstance(values, list | tuple) else None, copy=None).ndim == 2
        if not laid_out or (hasattr(values, "columns") and values.index.nlevels > 1):
            return values
        return read_table(values, "the heuristic", self.grid.is_open.shape)[self.grid.is_open]

    def __repr__(self) -> str:
        return f"Map({self._frame.width} x {self._frame.height}, {self.neighbours} neighbours)"


def _checked_cost(cost: float) -> float:
    if type(cost) is float and (0 <= cost <= MAX_COST or cost == inf):
        return cost
    number = checks.numbers(cost, "the cost") if type(cost) is not int else cost
    if np.ndim(number) or isinstance(cost, bool | np.bool_) or not (0 <= number <= MAX_COST or number == inf):
        raise InputError(f"a cost must be a number from 0 to {MAX_COST}, or inf for a wall, not {cost!r}")
    return float(number)
