"""TBA*, time-bounded A*: one A* search from the start, interleaved with the agent's moves. For each move:

1. Search: go on with A* for up to `budget` expansions.
2. Trace: follow parents back from the best open node. A trace that is complete becomes the plan.
3. Step along the plan, or back towards the start if the agent is no longer on it.

The agent is always on A*'s tree, so stepping back reaches the plan, at the start if not before.

Björnsson, Bulitko and Sturtevant (2009), "TBA*: Time-bounded A*".
"""

from collections.abc import Hashable

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel, part
from trackdown.search._layout.edges import Edges, Node, edge_cost, edges_in, neighbour
from trackdown.search._layout.memory import (
    IDLE,
    MOVE_EXPANSIONS,
    N_PLANNED,
    N_TRACED,
    PHASE,
    POSITION,
    STAMP,
    TRACE_HEAD,
    Memory,
    record_move,
)
from trackdown.search._layout.slices import next_slice, work_of_moves
from trackdown.search._layout.task import Task
from trackdown.search.agent import Agent, check_budget
from trackdown.search.algorithms.astar import begin_search, continue_search
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.space import Space, Ties, check_space

# Following a parent is far cheaper than an expansion, so a move may follow this many for each in its budget.
_TRACE_RATIO = 10


@kernel(work=work_of_moves, fixed_types=True)
def _tba_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Here the plan runs from the start, so ``plan[d]`` is its node at depth d of the tree."""
    counts, plan = memory.counts, memory.plan
    work_left = next_slice(edges, memory)
    for move in range(len(path)):
        node = Node(counts[POSITION])
        if node == task.goal or work_left < 0:
            return move
        if counts[PHASE] == IDLE:
            begin_search(memory, node)
            plan[0] = node
        if not continue_search(edges, task, memory, task.budget, reopens=False):
            return move
        expansions = counts[MOVE_EXPANSIONS]
        counts[MOVE_EXPANSIONS] = 0
        work_left -= expansions

        if not counts[N_PLANNED] or plan[counts[N_PLANNED] - 1] != task.goal:
            _trace_back(memory, _TRACE_RATIO * task.budget)

        successor = _next_step(edges, memory, node)
        record_move(memory, successor, edge_cost(edges, node, successor), expansions, work=expansions)
        path[move] = successor
    return len(path)


@part
def _trace_back(memory: Memory, steps: int) -> None:
    """Follow up to `steps` parents. On meeting the start or the plan, the trace replaces the rest of the plan."""
    counts, plan = memory.counts, memory.plan
    if not counts[N_TRACED]:
        counts[TRACE_HEAD] = memory.open.nodes[0]
    for _ in range(steps):
        node, n_traced = Node(counts[TRACE_HEAD]), counts[N_TRACED]
        depth = memory.tree.depths[node]
        if depth == 0 or (depth < counts[N_PLANNED] - 1 and plan[depth] == node):
            for k in range(n_traced):
                plan[depth + n_traced - k] = memory.trace[k]
            counts[N_PLANNED] = depth + n_traced + 1
            counts[N_TRACED] = 0
            return
        memory.trace[n_traced] = node
        counts[N_TRACED] = n_traced + 1
        counts[TRACE_HEAD] = memory.tree.parents[node]


@part
def _next_step(edges: Edges, memory: Memory, node: Node) -> Node:
    """The neighbour furthest along the plan, which also cuts across from a branch given up; or else the parent."""
    tree, plan = memory.tree, memory.plan
    last = memory.counts[N_PLANNED] - 1
    step, furthest = tree.parents[node], -1
    first, end = edges_in(edges, edges.first_rows[node])
    for edge in range(first, end):
        successor = neighbour(edges, node, edge)
        if tree.stamps[successor] != memory.counts[STAMP]:
            continue
        # The plan's last node may still be open, so its depth may have changed since.
        depth = last if last > 0 and successor == plan[last] else tree.depths[successor]
        if furthest < depth <= last and plan[depth] == successor:
            step, furthest = successor, depth
    return Node(step)


class TBA(Agent):
    """Time-bounded A*: one search from the start, `budget` expansions a move, while the agent follows its best path.

    It needs the map, and learns nothing. It arrives if there is a path, and must be able to walk back, so a graph
    with one-way edges is refused.

    Parameters
    ----------
    space, start, goal, heuristic, ties
        As for `Agent`.
    budget : int, default 100
        The most expansions for one move. Besides those, a move follows up to ten times as many parents.

    References
    ----------
    Björnsson, Bulitko and Sturtevant (2009), "TBA*: Time-bounded A*".
    """

    _kernel = _tba_moves

    def __init__(
        self,
        space: Space,
        start: Hashable,
        goal: Hashable,
        *,
        budget: int = 100,
        heuristic: Heuristic = None,
        ties: Ties = "lowest",
    ) -> None:
        if check_space(space)._one_way:
            raise InputError("TBA must be able to walk back, and this graph has one-way edges; use LSS")
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(budget=check_budget(budget))
