"""Grids as search spaces."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.files import PathLike
from trackdown.grid import Grid, Point, read_map
from trackdown.search._engine import Edges
from trackdown.search.space import HEURISTICS, NO_TABLE, Space, Ties

# In reading order, which is the order of the cells that they lead to.
COMPASS: dict[str, Point] = {
    "northwest": (-1, -1), "north": (0, -1), "northeast": (1, -1), "west": (-1, 0),
    "east": (1, 0), "southwest": (-1, 1), "south": (0, 1), "southeast": (1, 1),
}  # fmt: skip
_STEPS = list(COMPASS.values())
_TURNS = 1 + len(_STEPS)


class Map(Space):
    """A grid whose nodes are the points ``(x, y)``.

    Straight steps cost 1. With eight `neighbours`, a diagonal one costs √2 and needs both cells beside it open.
    The default heuristic is octile then, and Manhattan with four.

    Parameters
    ----------
    grid
        A `Grid`, its text, or booleans that are true where it is open.
    water : (height, width) booleans
        Open cells that connect only to each other.
    """

    def __init__(self, grid: Grid | str | ArrayLike, *, neighbours: int = 8, water: ArrayLike | None = None) -> None:
        if neighbours not in (4, 8):
            raise InputError(f"neighbours must be 4 or 8, not {neighbours!r}")
        self.grid = Grid.of(grid)
        self.neighbours = neighbours
        self._shift = max(2, (self.grid.width - 1).bit_length())
        if water is not None and np.shape(water) != self.grid.is_open.shape:
            raise InputError(f"water must have the grid's shape {self.grid.is_open.shape}")
        terrain = self.grid.is_open * (np.uint8(1) if water is None else 1 + np.asarray(water, np.bool_).view(np.uint8))
        kinds = self._kinds(terrain)
        blank = self._kinds(np.ones_like(terrain))
        starts, offsets, costs, ways = _rows(self._shift, tuple(range(8)))
        edges = Edges(kinds, blank, starts, offsets, costs, ways, _TURNS, self._shift)
        super().__init__(edges, symmetric_steps=neighbours == 8)

    @classmethod
    def load(cls, path: PathLike, *, neighbours: int = 8) -> "Map":
        """Read a Moving AI map, or rows of text."""
        grid, water = read_map(path)
        return cls(grid, neighbours=neighbours, water=water)

    def _kinds(self, terrain: Array) -> Array:
        """One bit for each step that can be taken from a cell."""
        height, width = terrain.shape
        padded = np.pad(terrain, 1)
        same = {(dx, dy): (padded[1 + dy :, 1 + dx :][:height, :width] == terrain) & (terrain > 0) for dx, dy in _STEPS}
        bits = np.zeros(terrain.shape, np.uint8)
        for bit, (dx, dy) in enumerate(_STEPS):
            if not (dx and dy) or self.neighbours == 8:
                bits |= (same[dx, dy] & same[dx, 0] & same[0, dy] if dx and dy else same[dx, dy]).view(np.uint8) << bit
        kinds = np.zeros((height, 1 << self._shift), np.int32)
        kinds[:, :width] = bits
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

    def ordered(self, ties: Ties) -> Edges:
        if ties == "lowest":
            return self.edges
        names = list(COMPASS)[::-1] if ties == "highest" else [ties] if isinstance(ties, str) else list(ties)
        if unknown := [name for name in names if name not in COMPASS]:
            raise InputError(f"ties must be 'lowest', 'highest' or directions such as 'north', not {unknown[0]!r}")
        order = tuple(list(COMPASS).index(name) for name in dict.fromkeys([*names, *COMPASS]))
        return Edges(self.edges.kinds, self.edges.blank, *_rows(self._shift, order), _TURNS, self._shift)

    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]:
        return HEURISTICS[name or ("octile" if self.neighbours == 8 else "manhattan")], NO_TABLE

    def _flat(self, values: Any) -> Any:
        return np.asarray(values)[self.grid.is_open] if np.shape(values) == self.grid.is_open.shape else values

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
