"""Walking distances on a grid, by breadth-first search."""

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.jit import kernel
from trackdown.grid.grid import Grid, GridLike


def steps_from(grid: GridLike, cell: int) -> Array:
    """The fewest steps north, east, south or west from a cell to every cell.

    Parameters
    ----------
    grid : Grid
        Or anything that `Grid.of` takes.
    cell : int
        The number of the cell to start from.

    Returns
    -------
    ndarray of shape (cells,)
        The steps, or -1 where there is no way.
    """
    grid = Grid.of(grid)
    steps: Array = _breadth_first(grid.neighbours, grid.check_cell(cell))
    return steps


@kernel(allocates=True)
def _breadth_first(neighbours: Ints, origin: int) -> Array:
    steps = np.full(len(neighbours), -1, np.int32)
    queue = np.empty(len(neighbours), np.intp)
    steps[origin] = 0
    queue[0] = origin
    head, tail = 0, 1
    while head < tail:
        cell = queue[head]
        head += 1
        for neighbour in neighbours[cell]:
            if neighbour >= 0 and steps[neighbour] < 0:
                steps[neighbour] = steps[cell] + 1
                queue[tail] = neighbour
                tail += 1
    return steps
