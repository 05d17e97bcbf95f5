"""Grids as search spaces."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading.inputs import TableLike
from trackdown.core.storage.files import PathLike
from trackdown.grid import Grid, GridLike, read_map
from trackdown.grid.tables import read_cells, read_costs, read_marks, read_table
from trackdown.grid.text import WATER
from trackdown.search._layout.edges import Edges
from trackdown.search.reading.edge_list import is_collection
from trackdown.search.spaces.heuristics import NAMED, NO_TABLE
from trackdown.search.spaces.space import MAX_COST, Space, Ties
from trackdown.search.spaces.steps import COMPASS, map_edges, open_steps

_READING_ORDER = tuple(range(len(COMPASS)))


class Map(Space):
    """A grid whose nodes are the points `(x, y)`.

    Straight steps cost 1. With eight `neighbours`, a diagonal one costs √2 and needs both cells beside it open.
    The default heuristic is octile then, and Manhattan with four.

    Parameters
    ----------
    grid : Grid, Map, str or table of shape (height, width)
        A grid, its text, or booleans that are true where it is open. `from_costs` takes a table of costs.
    neighbours : 4 or 8, default 8
        Whether there are diagonal steps.
    water : table of shape (height, width), optional
        Booleans that mark open cells which connect only to each other.

    Examples
    --------
    >>> Map(".@./...", neighbours=4)
    Map(3 x 2, 4 neighbours)
    """

    def __init__(self, grid: GridLike, *, neighbours: int = 8, water: TableLike | None = None) -> None:
        costs: Floats | None = None
        marked: Bools | None = None
        if isinstance(grid, Map):
            costs, marked = grid._costs, grid._water
        elif not isinstance(getattr(grid, "grid", grid), Grid):
            grid, kinds = read_cells(grid)
            marked = None if kinds is None else kinds == WATER
        cells = Grid.of(grid)
        if water is not None:
            marked = read_marks(water, "water", cells.is_open.shape)
        self._build(cells, neighbours, marked, costs)

    @classmethod
    def from_costs(cls, costs: TableLike, *, neighbours: int = 8) -> "Map":
        """A map on which a step costs the cell that it enters, and a diagonal one √2 times that.

        Parameters
        ----------
        costs : table of shape (height, width)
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
        table = read_costs(costs, "the costs")
        grid = Grid(table < np.inf)
        if table[grid.is_open].max() > MAX_COST:
            raise InputError(f"a cost can be at most {MAX_COST}, and a wall is inf")
        self = cls.__new__(cls)
        self._build(grid, neighbours, None, table)
        return self

    @classmethod
    def load(cls, path: PathLike, *, neighbours: int = 8) -> "Map":
        """Read a map from a file.

        Parameters
        ----------
        path : str or Path
            A Moving AI map, or rows of text, up to 4,096 cells a side.
        neighbours : 4 or 8, default 8
            Whether there are diagonal steps.

        Returns
        -------
        Map
        """
        grid, water = read_map(path)
        return cls(grid, neighbours=neighbours, water=water)

    def _build(self, grid: Grid, neighbours: int, water: Bools | None, costs: Floats | None) -> None:
        if neighbours not in (4, 8):
            raise InputError(f"neighbours must be 4 or 8, not {neighbours!r}")
        self._grid, self._neighbours, self._water, self._costs = grid, neighbours, water, costs
        self._labels = grid.labels
        self._shift = max(2, (grid.width - 1).bit_length())
        terrain = grid.is_open * (np.uint8(1) if water is None else 1 + water.view(np.uint8))
        self._steps = open_steps(terrain, neighbours, self._shift)
        self._unseen_steps = open_steps(np.ones_like(terrain), neighbours, self._shift)
        edges = self._edges_in_order(_READING_ORDER)
        self._last_order = _READING_ORDER, edges
        if costs is None:
            super().__init__(edges, np.array([1, np.sqrt(2)]), symmetric_steps=neighbours == 8)
        else:
            super().__init__(edges, edges.rows.data)

    def _edges_in_order(self, order: tuple[int, ...]) -> Edges:
        return map_edges(self._steps, self._unseen_steps, self._costs, self._shift, order)

    @property
    def grid(self) -> Grid:
        """The open and blocked cells."""
        return self._grid

    @property
    def neighbours(self) -> int:
        """8 if there are diagonal steps, and else 4."""
        return self._neighbours

    @property
    def _nodes(self) -> Ints:
        x, y = self._grid.points.T
        return np.asarray(x + (y << self._shift))

    def _node(self, name: Any, role: str) -> int:
        x, y = self._grid.check(name, role)
        return x + (y << self._shift)

    def _name(self, node: int) -> Hashable:
        return node & ((1 << self._shift) - 1), node >> self._shift

    def _names(self, nodes: Array) -> list[Hashable]:
        shift, mask = self._shift, (1 << self._shift) - 1
        return [(node & mask, node >> shift) for node in nodes.tolist()]

    def _columns(self, nodes: Array) -> dict[Hashable, Any]:
        y, x = np.divmod(nodes.astype(np.intp), 1 << self._shift)
        return {"x": x, "y": y}

    def _ordered_edges(self, ties: Ties, goal: int) -> Edges:
        if isinstance(ties, str) and ties in ("lowest", "highest"):
            if ties == "lowest":
                return self._edges
            ties = reversed(COMPASS)
        names = list(ties) if is_collection(ties) else [ties]
        if unknown := [name for name in names if not (isinstance(name, str) and name in COMPASS)]:
            raise InputError(f"ties must be 'lowest', 'highest' or directions such as 'north', not {unknown[0]!r}")
        order = tuple(list(COMPASS).index(name) for name in dict.fromkeys([*names, *COMPASS]))
        if (last := self._last_order)[0] != order:
            self._last_order = last = order, self._edges_in_order(order)
        return last[1]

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
        return f"Map({self.grid.width} x {self.grid.height}, {self.neighbours} neighbours)"
