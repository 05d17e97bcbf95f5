"""A map's steps as `Edges`. A cell's open steps are one byte, with a bit for each direction of `COMPASS`."""

from functools import lru_cache

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats
from trackdown.grid import Point
from trackdown.search._layout.edges import Edges
from trackdown.search._layout.slices import longest_slice

# In reading order, which is the order of the cells that they lead to.
COMPASS: dict[str, Point] = {
    "northwest": (-1, -1), "north": (0, -1), "northeast": (1, -1), "west": (-1, 0),
    "east": (1, 0), "southwest": (-1, 1), "south": (0, 1), "southeast": (1, 1),
}  # fmt: skip
_STEPS = list(COMPASS.values())
_DX, _DY = np.array(_STEPS).T
_LENGTHS = np.hypot(_DX, _DY)
_N_BYTES = 256
# One row for all steps, and one for each direction of arrival.
_ROWS_A_BYTE = 1 + len(_STEPS)


def open_steps(terrain: Array, neighbours: int, shift: int) -> Array:
    """The byte of each node. Terrain 0 is a wall, and a step stays within one kind of terrain."""
    height, width = terrain.shape
    padded = np.zeros((height + 2, width + 2), terrain.dtype)
    padded[1:-1, 1:-1] = terrain
    same = {(dx, dy): padded[1 + dy :, 1 + dx :][:height, :width] == terrain for dx, dy in _STEPS}
    bits = np.zeros(terrain.shape, np.uint8)
    for bit, (dx, dy) in enumerate(_STEPS):
        if not (dx and dy):
            bits |= same[dx, dy].view(np.uint8) << bit
        elif neighbours == 8:
            bits |= (same[dx, dy] & same[dx, 0] & same[0, dy]).view(np.uint8) << bit
    steps = np.zeros((height, 1 << shift), np.uint8)
    steps[:, :width] = bits * (terrain > 0)
    return steps.ravel()


def map_edges(steps: Array, unseen_steps: Array, costs: Floats | None, shift: int, order: tuple[int, ...]) -> Edges:
    """The edges of a map, with each cell's in this `order` of `COMPASS`."""
    if costs is None:
        rows, directions = _shared_rows(shift, order)
        first_rows, unseen_rows = steps * np.int32(_ROWS_A_BYTE), unseen_steps * np.int32(_ROWS_A_BYTE)
    else:
        rows = _own_rows(steps, costs, shift, order)
        directions = np.zeros(len(rows.data), np.uint8)
        first_rows, unseen_rows = np.arange(len(steps), dtype=np.int32), unseen_steps + np.int32(len(steps))
    return Edges(
        rows,
        first_rows,
        unseen_rows,
        directions,
        is_map=True,
        shift=shift,
        least_cost=1.0 if costs is None else float(costs.min()),
        degree=len(_STEPS),
        longest_slice=longest_slice(len(_STEPS)),
    )


def _columns(shift: int) -> Array:
    """Each step's column, which counts from the cell to the northwest."""
    columns: Array = (_DX + 1 + ((_DY + 1) << shift)).astype(np.uint32)
    return columns


def _own_rows(steps: Array, costs: Floats, shift: int, order: tuple[int, ...]) -> CSR:
    """A row for each node. After those comes one for each byte, for unseen cells, which are as cheap as any."""
    every_byte = np.arange(_N_BYTES, dtype=np.uint8)
    bits = np.array(order, np.uint8)
    rows, places = np.nonzero(np.append(steps, every_byte)[:, None] >> bits & 1)
    directions = np.array(order)[places]
    indptr = rows.searchsorted(np.arange(len(steps) + _N_BYTES + 1))
    n_seen = indptr[len(steps)]
    entered = rows[:n_seen] + (_DX + (_DY << shift))[directions[:n_seen]]
    data = _LENGTHS[directions]
    data[:n_seen] *= costs[entered >> shift, entered & ((1 << shift) - 1)]
    data[n_seen:] *= costs.min()
    return CSR(indptr.astype(np.uint64), _columns(shift)[directions], data)


@lru_cache(maxsize=32)
def _shared_rows(shift: int, order: tuple[int, ...]) -> tuple[CSR, Array]:
    """The rows of every byte, and each edge's direction from 1."""
    indptr, bits = [0], []
    for byte in range(_N_BYTES):
        legal = {step for bit, step in enumerate(_STEPS) if byte >> bit & 1}
        for arrival in None, *_STEPS:
            wanted = legal if arrival is None else legal & _worth_trying(arrival, legal)
            bits += [bit for bit in order if _STEPS[bit] in wanted]
            indptr.append(len(bits))
    return CSR(np.array(indptr, np.uint64), _columns(shift)[bits], _LENGTHS[bits]), np.array(bits, np.uint8) + 1


def _worth_trying(arrival: Point, legal: set[Point]) -> set[Point]:
    """Some shortest path takes its diagonals first, and turns only round corners (Harabor and Grastien 2011)."""
    dx, dy = arrival
    if dx and dy:
        return {arrival, (dx, 0), (0, dy)}
    corners = [(sx, sy) for sx, sy in ((dy, dx), (-dy, -dx)) if (sx - dx, sy - dy) not in legal]
    return {arrival, *corners, *((sx + dx, sy + dy) for sx, sy in corners)}
