"""The shortest walk through a few points, by dynamic programming over their subsets.

    length(S, i) = min over j in S - {i} of distance(i, j) + length(S - {i}, j),    length({i}, i) = 0

Held and Karp (1962), "A dynamic programming approach to sequencing problems".
"""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.jit import kernel
from trackdown.ghosts.world.maze import Maze

_QUANTILES = (np.arange(6) + 0.5) / 6


def mean_distances(maze: Maze, beliefs: Floats) -> Floats:
    """Between each two ghosts, with a few typical cells standing in for the first one's belief."""
    typical = [cell for row in beliefs.cumsum(axis=1) for cell in row.searchsorted(_QUANTILES * row[-1]).tolist()]
    steps = np.reshape([maze.steps_from(cell) for cell in typical], (len(beliefs), len(_QUANTILES), -1))
    distances = steps.mean(axis=1) @ beliefs.T
    return np.asarray((distances + distances.T) / 2)


@kernel(work=lambda distances: distances.size << len(distances), allocates=True)
def shortest_tours(distances: Floats) -> Floats:
    """The length of the shortest walk through all points, from each one. A subset is a number with a bit for each."""
    n = len(distances)
    lengths = np.full((1 << n, n), np.inf)
    for subset in range(1, 1 << n):
        for first in range(n):
            if not subset & (1 << first):
                continue
            rest = subset - (1 << first)
            if not rest:
                lengths[subset, first] = 0
            for second in range(n):  # One that is not in the rest has an infinite length there.
                lengths[subset, first] = min(lengths[subset, first], distances[first, second] + lengths[rest, second])
    through_all: Floats = lengths[-1]
    return through_all
