"""Grids as search spaces."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike
from trackdown.grid import Grid, Point, read_map
from trackdown.grid.tables import read_cells, read_costs, read_marks, read_table
from trackdown.grid.text import WATER
from trackdown.search._engine import Edges
from trackdown.search.edge_lists import is_collection
from trackdown.search.space import HEURISTICS, MAX_COST, NO_TABLE, Space, Ties, slice_for

# In reading order, which is the order of the cells that they lead to.
COMPASS: dict[str, Point] = {
    "northwest": (-1, -1), "north": (0, -1), "northeast": (1, -1), "west": (-1, 0),
    "east": (1, 0), "southwest": (-1, 1), "south": (0, 1), "southeast": (1, 1),
}  # fmt: skip
_STEPS = list(COMPASS.values())
_TURNS = 1 + len(_STEPS)
_READING_ORDER = tuple(range(len(_STEPS)))
_SLICE = slice_for(len(_STEPS))


class Map(Space):
    """A grid whose nodes are the points ``(x, y)``.

    Straight steps cost 1. With eight `neighbours`, a diagonal one costs √2 and needs both cells beside it open.
    The default heuristic is octile then, and Manhattan with four.

    Parameters
    ----------
    grid
        A `Grid`, its text, or booleans that are true where it is open. `from_costs` takes a table of costs.
    water : (height, width) booleans
        Open cells that connect only to each other.
    """

    def __init__(
        self, grid: "Grid | Map | str | ArrayLike", *, neighbours: int = 8, water: ArrayLike | None = None
    ) -> None:
        costs: Floats | None = None
        marked: Bools | None = None
        if isinstance(grid, Map):
            costs, marked = grid._costs, grid._water
        elif not isinstance(getattr(grid, "grid", grid), Grid):
            grid, kinds = read_cells(grid)
            marked = None if kinds is None else kinds == WATER
        cells = Grid.of(grid)
        self._build(
            cells, neighbours, marked if water is None else read_marks(water, "water", cells.is_open.shape), costs
        )

    @classmethod
    def from_costs(cls, costs: ArrayLike, *, neighbours: int = 8) -> "Map":
        """A map on which a step costs the cell that it enters, and a diagonal one √2 times that.

        Parameters
        ----------
        costs : (height, width)
            Positive numbers, and ``inf`` for a wall. The named heuristics are multiplied by the least of them.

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

    def _build(self, grid: Grid, neighbours: int, water: Bools | None, costs: Floats | None) -> None:
        if neighbours not in (4, 8):
            raise InputError(f"neighbours must be 4 or 8, not {neighbours!r}")
        self.grid, self.neighbours, self._water, self._costs = grid, neighbours, water, costs
        self.labels = grid.labels
        self._shift = max(2, (grid.width - 1).bit_length())
        terrain = grid.is_open * (np.uint8(1) if water is None else 1 + water.view(np.uint8))
        self._steps = self._kinds(terrain), self._kinds(np.ones_like(terrain))
        edges = self._edges(_READING_ORDER)
        self._last_order = _READING_ORDER, edges
        if costs is None:
            super().__init__(edges, np.array([1, np.sqrt(2)]), symmetric_steps=neighbours == 8)
        else:
            super().__init__(edges, edges.costs)

    def _edges(self, order: tuple[int, ...]) -> Edges:
        """The edges, with each cell's in this order of `COMPASS`."""
        if self._costs is None:
            return Edges(*self._steps, *_rows(self._shift, order), _TURNS, self._shift, 1.0, _SLICE)
        # Each cell has a row of its own. After those come 256 rows for unseen cells, which are as cheap as any.
        (steps, blank), unit = self._steps, float(self._costs.min())
        n, (dx, dy) = len(steps), np.array(_STEPS)[list(order)].T
        rows, ways = np.nonzero(np.append(steps, range(256)).astype(np.uint8)[:, None] >> np.array(order, np.uint8) & 1)
        offsets = (dx + (dy << self._shift)).astype(np.int32)[ways]
        starts = rows.searchsorted(np.arange(n + 257)).astype(np.int32)
        costs, entered = np.hypot(dx, dy)[ways], (rows + offsets)[: starts[n]]
        costs[: starts[n]] *= self._costs[entered >> self._shift, entered & ((1 << self._shift) - 1)]
        costs[starts[n] :] *= unit
        kinds, no_ways = np.arange(n, dtype=np.int32), np.zeros(len(costs), np.uint8)
        return Edges(kinds, blank + np.int32(n), starts, offsets, costs, no_ways, 1, self._shift, unit, _SLICE)

    @classmethod
    def load(cls, path: PathLike, *, neighbours: int = 8) -> "Map":
        """Read a Moving AI map, or rows of text."""
        grid, water = read_map(path)
        return cls(grid, neighbours=neighbours, water=water)

    def _kinds(self, terrain: Array) -> Array:
        """One bit for each step that can be taken from a cell."""
        height, width = terrain.shape
        padded = np.zeros((height + 2, width + 2), terrain.dtype)
        padded[1:-1, 1:-1] = terrain
        same = {(dx, dy): padded[1 + dy :, 1 + dx :][:height, :width] == terrain for dx, dy in _STEPS}
        bits = np.zeros(terrain.shape, np.uint8)
        for bit, (dx, dy) in enumerate(_STEPS):
            if not (dx and dy) or self.neighbours == 8:
                bits |= (same[dx, dy] & same[dx, 0] & same[0, dy] if dx and dy else same[dx, dy]).view(np.uint8) << bit
        kinds = np.zeros((height, 1 << self._shift), np.int32)
        kinds[:, :width] = bits * (terrain > 0)
        return kinds.ravel()

    @property
    def nodes(self) -> Ints:
        x, y = self.grid.points.T
        return np.asarray(x + (y << self._shift))

    def node(self, name: Any, role: str) -> int:
        x, y = self.grid.check(name, role)
        return x + (y << self._shift)

    def names(self, nodes: Array) -> list[Any]:
        shift, mask = self._shift, (1 << self._shift) - 1
        return [(node & mask, node >> shift) for node in nodes.tolist()]

    def ordered(self, ties: Ties, goal: int) -> Edges:
        if isinstance(ties, str) and ties in ("lowest", "highest"):
            if ties == "lowest":
                return self.edges
            ties = reversed(COMPASS)
        names = list(ties) if is_collection(ties) else [ties]
        if unknown := [name for name in names if not (isinstance(name, str) and name in COMPASS)]:
            raise InputError(f"ties must be 'lowest', 'highest' or directions such as 'north', not {unknown[0]!r}")
        order = tuple(list(COMPASS).index(name) for name in dict.fromkeys([*names, *COMPASS]))
        if (last := self._last_order)[0] != order:
            self._last_order = last = order, self._edges(order)
        return last[1]

    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]:
        return HEURISTICS[name or ("octile" if self.neighbours == 8 else "manhattan")], NO_TABLE

    def _flat(self, values: Any) -> Any:
        if hasattr(values, "swaplevel") and list(values.index.names) == ["y", "x"]:
            values = values.swaplevel()
        laid_out = np.array(values, dtype=object if isinstance(values, list | tuple) else None, copy=None).ndim == 2
        if not laid_out or (hasattr(values, "columns") and values.index.nlevels > 1):
            return values
        return read_table(values, "the heuristic", self.grid.is_open.shape)[self.grid.is_open]

    def __repr__(self) -> str:
        return f"Map({self.grid.width} x {self.grid.height}, {self.neighbours} neighbours)"


@lru_cache(maxsize=32)
def _rows(shift: int, order: tuple[int, ...]) -> tuple[Array, Array, Floats, Array]:
    starts, bits = [0], []
    for kind in range(256):
        legal = {step for bit, step in enumerate(_STEPS) if kind >> bit & 1}
        for arrival in None, *_STEPS:
            wanted = legal if arrival is None else legal & _worth_trying(arrival, legal)
            bits += [bit for bit in order if _STEPS[bit] in wanted]
            starts.append(len(bits))
    dx, dy = np.array(_STEPS)[bits].T
    return (
        np.array(starts, np.int32),
        (dx + (dy << shift)).astype(np.int32),
        np.hypot(dx, dy),
        np.array(bits, np.uint8) + 1,
    )


def _worth_trying(arrival: Point, legal: set[Point]) -> set[Point]:
    """Some shortest path takes its diagonals first, and turns only round corners (Harabor and Grastien)."""
    dx, dy = arrival
    if dx and dy:
        return {arrival, (dx, 0), (0, dy)}
    corners = [(sx, sy) for sx, sy in ((dy, dx), (-dy, -dx)) if (sx - dx, sy - dy) not in legal]
    return {arrival, *corners, *((sx + dx, sy + dy) for sx, sy in corners)}
