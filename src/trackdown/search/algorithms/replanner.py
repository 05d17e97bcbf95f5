"""D* Lite as an agent. `dstar_lite` has the algorithm."""

from collections.abc import Hashable
from typing import cast

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.search._layout.backward import HAS_BEGUN, World, new_backward
from trackdown.search._layout.edges import Node
from trackdown.search._layout.task import MANHATTAN
from trackdown.search.agent import Agent
from trackdown.search.algorithms.dstar_lite import dstar_moves
from trackdown.search.options import check_sight
from trackdown.search.spaces.graphs import Graph
from trackdown.search.spaces.maps import Map
from trackdown.search.spaces.space import Space, Ties

_NO_TERRAIN = np.empty((0, 0), np.uint8)
_NO_CELLS = np.empty(0, Node)


class DStarLite(Agent):
    """D* Lite: search once, backwards from the goal, and repair that search when the map changes or a wall turns up.

    Every step is the first of a cheapest path on the map as it is at that moment. With `sight`, that is the map as
    far as it was seen, and its `trials` end on an optimal path. If there is no path, it says so as soon as what it
    knows shows that. A move has no budget: the first is a whole search, and a repair can be one.

    Parameters
    ----------
    space, start, goal, ties
        As for `Agent`.
    sight : int, optional
        On a map: discover it, seeing this many cells far, and take unseen cells to be open and as cheap as any.
    heuristic : str, optional
        One of the named heuristics. It has to estimate the way to the agent, so one for the goal cannot serve.

    References
    ----------
    Koenig and Likhachev (2002), "D* Lite".

    Examples
    --------
    >>> world = Map("..../.@@./....", neighbours=4)
    >>> agent = DStarLite(world, (0, 0), (3, 0))
    >>> agent.step()
    (1, 0)
    >>> world.close((2, 0))
    >>> agent.run().cost
    9.0
    """

    _own_state = (*Agent._own_state, "_search", "_changed")

    def __init__(
        self,
        space: Space,
        start: Hashable,
        goal: Hashable,
        *,
        sight: int | None = None,
        heuristic: str | None = None,
        ties: Ties = "lowest",
    ) -> None:
        if not isinstance(heuristic, str | None):
            raise InputError("D* Lite searches from the goal towards the agent, so it takes only a named heuristic")
        reach = check_sight(sight, space)
        self._knows_space = sight is None
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(explores=sight is not None, sight=reach)
        self._search = new_backward(len(self._memory.h))
        # The changed cells that the search has yet to hear of.
        self._changed: dict[int, None] = {}
        if isinstance(space, Map):
            if self._task.heuristic == MANHATTAN and space.neighbours == 8:
                raise InputError("D* Lite needs a heuristic that never overestimates; with 8 neighbours, use octile")
            self._world, self._from_start = World(self._edges.rows, space._terrain), None
        else:
            self._world = World(cast("Graph", space)._arriving_edges, _NO_TERRAIN)
            self._from_start = space._task(start, heuristic)._replace(goal=self._task.goal)

    def _move(self, nodes: Array) -> int:
        cells = np.fromiter(self._changed, Node) if self._changed else _NO_CELLS
        task = self._from_start or self._task
        made = dstar_moves(self._edges, task, self._memory, nodes, self._search, self._world, cells)
        self._changed.clear()
        return made

    def _adapt(self, cells: list[int], *, cheaper: bool, afresh: bool) -> None:
        if afresh:
            self._search.counts[HAS_BEGUN] = 0
        self._changed.update(dict.fromkeys(cells))
