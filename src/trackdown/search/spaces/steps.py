"""A map's steps as `Edges`. A cell's open steps are one byte, with a bit for each direction of `COMPASS`."""

from functools import lru_cache

import numpy as np

from trackdown.core.arrays import CSR, Array
from trackdown.core.jit import kernel, part
from trackdown.grid import Point
from trackdown.search._layout.edges import WALL, Edges, region_of
from trackdown.search._layout.slices import longest_slice

# In reading order, which is the order of the cells that they lead to.
COMPASS: dict[str, Point] = {
    "northwest": (-1, -1), "north": (0, -1), "northeast": (1, -1), "west": (-1, 0),
    "east": (1, 0), "southwest": (-1, 1), "south": (0, 1), "southeast": (1, 1),
}  # fmt: skip
_STEPS = list(COMPASS.values())
_DX, _DY = np.array(_STEPS).T.copy()
_LENGTHS = np.hypot(_DX, _DY)
_N_BYTES = 256
# One row for all steps, and one for each direction of arrival.
_ROWS_A_BYTE = 1 + len(_STEPS)


def open_steps(terrain: Array, neighbours: int, shift: int) -> Array:
    """The byte of each node, from a table of terrain."""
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
    steps[:, :width] = bits * (terrain != WALL)
    return steps.ravel()


@kernel(work=lambda *_: 100, fixed_types=True)
def set_terrain(
    terrain: Array, steps: Array, first_rows: Array, regions: Array, neighbours: int, shift: int, cell: int, kind: int
) -> None:
    """Change one cell, and the steps of the nine around it. If it is open, join the regions that it touches."""
    height, width = terrain.shape
    cell_x, cell_y = cell & ((1 << shift) - 1), cell >> shift
    terrain[cell_y, cell_x] = kind
    for y in range(max(cell_y - 1, 0), min(cell_y + 2, height)):
        for x in range(max(cell_x - 1, 0), min(cell_x + 2, width)):
            byte = _steps_from(terrain, neighbours, x, y)
            steps[x + (y << shift)] = byte
            first_rows[x + (y << shift)] = byte * _ROWS_A_BYTE
    for bit in range(len(_DX)):
        if steps[cell] >> bit & 1:
            one, other = region_of(regions, cell), region_of(regions, cell + _DX[bit] + (_DY[bit] << shift))
            regions[max(one, other)] = min(one, other)


@part
def _steps_from(terrain: Array, neighbours: int, x: int, y: int) -> int:
    """`open_steps`, for one cell."""
    height, width = terrain.shape
    byte = 0
    for bit in range(len(_DX)):
        to_x, to_y = x + _DX[bit], y + _DY[bit]
        if 0 <= to_x < width and 0 <= to_y < height and (neighbours == 8 or to_x == x or to_y == y):
            crossed = terrain[y, x] | terrain[y, to_x] | terrain[to_y, x] | terrain[to_y, to_x]
            byte |= int(crossed != WALL) << bit
    return byte


def map_edges(steps: Array, unseen_steps: Array, shift: int) -> Edges:
    """The edges of a map without costs, with each cell's in the order of `COMPASS`."""
    rows, directions = shared_rows(shift, tuple(range(len(_STEPS))))
    return Edges(
        rows,
        steps * np.int32(_ROWS_A_BYTE),
        unseen_steps * np.int32(_ROWS_A_BYTE),
        directions,
        is_map=True,
        shift=shift,
        least_cost=1.0,
        degree=len(_STEPS),
        longest_slice=longest_slice(len(_STEPS)),
    )


def _columns(shift: int) -> Array:
    """Each step's column, which counts from the cell to the northwest."""
    columns: Array = (_DX + 1 + ((_DY + 1) << shift)).astype(np.uint32)
    return columns


@lru_cache(maxsize=32)
def shared_rows(shift: int, order: tuple[int, ...]) -> tuple[CSR, Array]:
    """The rows of every byte, in this `order` of `COMPASS`; and each edge's direction from 1."""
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
