"""Walking distances on a grid."""

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.jit import kernel
from trackdown.grid.grid import Grid


def steps_from(grid: Grid, cell: int) -> Array:
    """The fewest steps north, east, south or west from a cell to every cell; -1 where there is no way."""
    grid = Grid.of(grid)
    steps: Array = _flood(grid.neighbours, grid.check_cell(cell))
    return steps


@kernel(allocates=True)
def _flood(neighbours: Ints, origin: int) -> Array:
    steps = np.full(len(neighbours), -1, np.int32)
    queue = np.empty(len(neighbours), np.intp)
    tail = 1
    steps[origin], queue[0] = 0, origin
    for head in range(len(neighbours)):
        if head == tail:
            break
        for cell in neighbours[queue[head]]:
            if cell >= 0 and steps[cell] < 0:
                steps[cell], queue[tail] = steps[queue[head]] + 1, cell
                tail += 1
    return steps
