"""Tell a trip that is long from one that will not end in a lifetime.

A learning agent leaves a depression by raising the heuristic in it, and a move raises it by about the cost of an
edge. With equal costs, k nodes hold the agent for about k² moves. With edges of 1e-13 it can be 1e13.
"""

from collections.abc import Callable

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.errors import TrackdownError
from trackdown.search.spaces.space import Space

# Trips are not watched for their first moves, which take under a second.
PATIENCE = 2**22
# An agent that circles comes by each node so often that a sample of its moves finds them.
_STRIDE = 13
# About a minute of moves, whose path takes gigabytes.
_HOPELESS = 2**30


class StallWatch:
    """Counts the nodes in stretches of a trip, each twice as long as the last.

    `cost` is the trip's so far, and `distance` tells the optimal cost of the rest.
    """

    def __init__(self, space: Space, cost: float, distance: Callable[[], float]) -> None:
        self._space, self._distance = space, distance
        self._visited = np.zeros(len(space._edges.first_rows), np.bool_)
        self._moves, self._stretch, self._cost = 0, PATIENCE, cost

    def see(self, walked: Array, cost: float) -> None:
        """Take the next moves. An error if equal costs could not explain a stretch, and no end is in sight."""
        self._visited[walked[::_STRIDE]] = True
        self._moves += len(walked)
        if self._moves < self._stretch:
            return
        nodes, step = np.flatnonzero(self._visited), (cost - self._cost) / self._moves
        if self._moves > 16 * len(nodes) ** 2 and len(nodes) * self._distance() > _HOPELESS * step:
            raise TrackdownError(
                f"the agent has circled round {self._space._name(nodes.item(0))!r} for {self._moves:,} moves, because "
                "the edges there are tiny beside the way out; use astar, or LSS with a budget above "
                f"{len(nodes):,}, or go on with run(max_moves=...)"
            )
        self._visited[nodes] = False
        self._moves, self._stretch, self._cost = 0, 2 * self._stretch, cost
