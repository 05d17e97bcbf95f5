"""LRTA*, learning real-time A*. On each node s, until the goal:

    h(s) <- max(h(s), min over the neighbours n of weight * c(s, n) + h(n))
    s    <- the neighbour n with the least c(s, n) + h(n)

Here c is an edge's cost, and h estimates the cost from a node to the goal. The textbook's rule has weight 1. Russell
and Norvig's agent updates a node after leaving it; this one, like Korf's, does so before it moves.

h only rises, so the agent cannot circle for ever. With weight 1, an h that never overestimates stays so, and repeated
trips converge on an optimal path. Where tiny edges would make it circle for a lifetime, `stalling` skips ahead.

Korf (1990), "Real-time heuristic search". The weight is from Rivera, Baier and Hernández (2015), "Incorporating
weights into real-time heuristic search".
"""

from collections.abc import Hashable
from math import inf

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel
from trackdown.core.jit.loops import smaller
from trackdown.search._layout.edges import Edge, Edges, Node, edges_in, neighbour, step_cost
from trackdown.search._layout.memory import (
    EXPANSIONS,
    LEARNED,
    MOST_EXPANSIONS,
    MOST_WORK,
    MOVES,
    POSITION,
    Memory,
    heuristic,
)
from trackdown.search._layout.slices import work_of_moves
from trackdown.search._layout.task import Task
from trackdown.search.agent import Agent, check_weight
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.space import Space, Ties


@kernel(work=work_of_moves, fixed_types=True)
def _lrta_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Move until the goal is reached or `path` is full. Returns the number of moves; `Agent` calls again to go on."""
    counts = memory.counts
    just_above = 1 + task.rounding  # Sums within this factor of each other count as tied.
    node = Node(counts[POSITION])
    moves, raised, travelled = 0, 0, 0.0
    while moves < len(path) and node != task.goal:
        # Look one step ahead. Of tied edges the first wins. `heuristic` is the learned h, or else the initial one.
        least_f, backed_up = inf, inf
        first, end = edges_in(edges, edges.first_rows[node])
        best_edge = first
        for edge in range(first, end):
            successor = neighbour(edges, node, edge)
            cost, h = step_cost(edges, edge, successor), heuristic(edges, task, memory, successor)
            f = cost + h
            is_better = f * just_above < least_f  # Selected, not branched on: no processor could predict it.
            least_f = f if is_better else least_f
            best_edge = Edge(edge) if is_better else best_edge
            backed_up = smaller(task.weight * cost + h, backed_up)

        # Learn.
        if backed_up > heuristic(edges, task, memory, node) * just_above:
            memory.h[node] = backed_up
            raised += 1

        # Move.
        node = neighbour(edges, node, int(best_edge))
        travelled += step_cost(edges, int(best_edge), node)
        path[moves] = node
        moves += 1

    # Every move is one expansion, so the trip's figures can wait until here.
    counts[POSITION] = node
    counts[MOVES] += moves
    counts[EXPANSIONS] += moves
    counts[LEARNED] += raised
    counts[MOST_EXPANSIONS] = counts[MOST_WORK] = 1
    memory.cost[0] += travelled
    return moves


class LRTA(Agent):
    r"""LRTA*: raise $h(s)$ to $\min_n c(s, n) + h(n)$ over the neighbours, and move to the best of them.

    It expands one node a move and sees only its neighbours, so it needs no map. It arrives if there is a path. With
    weight 1 and a heuristic that never overestimates, its `trials` end on an optimal path.

    Parameters
    ----------
    space, start, goal, heuristic, ties
        As for `Agent`.
    weight : float, default 1
        Multiplies the cost in what is learned. Above 1 it fills depressions sooner, and gives up converging to the
        optimum.

    References
    ----------
    Korf (1990), "Real-time heuristic search".

    Examples
    --------
    >>> from trackdown.search import Graph
    >>> agent = LRTA(Graph([("a", "b"), ("b", "c"), ("c", "d")]), "b", "d")
    >>> agent.run().path, agent.heuristic.tolist()
    (['b', 'a', 'b', 'c', 'd'], [2.0, 1.0, 1.0, 0.0])
    """

    _kernel = _lrta_moves
    _learns = True

    def __init__(
        self,
        space: Space,
        start: Hashable,
        goal: Hashable,
        *,
        weight: float = 1.0,
        heuristic: Heuristic = None,
        ties: Ties = "lowest",
    ) -> None:
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(weight=check_weight(weight))
