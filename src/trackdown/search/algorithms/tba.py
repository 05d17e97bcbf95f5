"""TBA*, time-bounded A*: one A* search from the start, interleaved with the agent's moves. For each move:

1. Search: go on with A* for up to `budget` expansions.
2. Trace: follow parents back from the best open node. A trace that is complete becomes the plan.
3. Step along the plan, or back towards the start if the agent is no longer on it.

The agent is always on A*'s tree, so stepping back reaches the plan, at the start if not before. Where some edges
are one-way, it takes none of those until the plan ends at the goal, and waits in front of one meanwhile. If a map has
changed, the search starts again from the agent once the tree turns out to be wrong.

The best open node can jump between far branches with every move, and to trace each of those would take time in
proportion to the moves times the depth. So a new trace waits until the search has expanded as many nodes as the last
one followed, or has found the goal.

Björnsson, Bulitko and Sturtevant (2009), "TBA*: Time-bounded A*".
"""

from collections.abc import Hashable
from math import inf

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel, part
from trackdown.search._layout.edges import Edges, Node, edge_cost, edges_in, neighbour
from trackdown.search._layout.memory import (
    IDLE,
    MOVE_EXPANSIONS,
    N_OPEN,
    N_PLANNED,
    N_TRACED,
    OUTDATED,
    PHASE,
    POSITION,
    STAMP,
    TRACE_DEBT,
    TRACE_HEAD,
    Memory,
    give_up,
    record_move,
)
from trackdown.search._layout.slices import next_slice, work_of_moves
from trackdown.search._layout.task import Task
from trackdown.search.agent import Agent
from trackdown.search.algorithms.astar import begin_search, continue_search
from trackdown.search.options import check_budget
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.space import Space, Ties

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
            counts[N_PLANNED] = counts[N_TRACED] = counts[TRACE_DEBT] = counts[OUTDATED] = 0
        if not continue_search(edges, task, memory, task.budget, reopens=False):
            return move
        expansions = counts[MOVE_EXPANSIONS]
        counts[MOVE_EXPANSIONS] = 0
        work_left -= expansions

        if not counts[N_OPEN] and not counts[OUTDATED]:
            give_up(memory, expansions)
            return move

        counts[TRACE_DEBT] = max(counts[TRACE_DEBT] - expansions, 0)
        is_due = counts[N_TRACED] or not counts[TRACE_DEBT] or memory.open.nodes[0] == task.goal
        if counts[N_OPEN] and is_due and not _is_final(task, memory):
            _trace_back(memory, _TRACE_RATIO * task.budget)

        if counts[OUTDATED] and _is_misled(edges, memory, node):
            successor, counts[PHASE] = node, IDLE
        elif task.one_way and not _is_final(task, memory):
            successor = _next_safe_step(edges, memory, node)
        else:
            successor = _next_step(edges, memory, node)
        cost = 0.0 if successor == node else edge_cost(edges, node, successor)
        record_move(memory, successor, cost, expansions, work=expansions)
        path[move] = successor
    return len(path)


@part
def _is_final(task: Task, memory: Memory) -> bool:
    """Whether the plan ends at the goal."""
    return bool(memory.counts[N_PLANNED] and memory.plan[memory.counts[N_PLANNED] - 1] == task.goal)


@part
def _is_within_plan(memory: Memory, node: Node) -> bool:
    """Whether a node of the tree is on the plan, and not its last."""
    depth = memory.tree.depths[node]
    return bool(depth < memory.counts[N_PLANNED] - 1 and memory.plan[depth] == node)


@part
def _trace_back(memory: Memory, steps: int) -> None:
    """Follow up to `steps` parents. On meeting the start or the plan, the trace replaces the rest of the plan."""
    counts, plan = memory.counts, memory.plan
    if not counts[N_TRACED]:
        counts[TRACE_HEAD] = memory.open.nodes[0]
    for _ in range(steps):
        node, n_traced = Node(counts[TRACE_HEAD]), counts[N_TRACED]
        depth = memory.tree.depths[node]
        if depth == 0 or _is_within_plan(memory, node):
            for k in range(n_traced):
                plan[depth + n_traced - k] = memory.trace[k]
            counts[N_PLANNED] = depth + n_traced + 1
            counts[N_TRACED] = 0
            return
        memory.trace[n_traced] = node
        counts[N_TRACED] = n_traced + 1
        counts[TRACE_DEBT] += 1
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


@part
def _next_safe_step(edges: Edges, memory: Memory, node: Node) -> Node:
    """A step along the tree that can be walked back, or else the node itself. Open nodes may yet change parents."""
    if not _is_within_plan(memory, node):
        return Node(memory.tree.parents[node])
    successor = Node(memory.plan[memory.tree.depths[node] + 1])
    return successor if _is_within_plan(memory, successor) and edge_cost(edges, successor, node) < inf else node


@part(inline=False)
def _is_misled(edges: Edges, memory: Memory, node: Node) -> bool:
    """After a change: whether the search has run dry, or the tree's next edge from the node is gone."""
    tree = memory.tree
    onward = memory.plan[tree.depths[node] + 1] if _is_within_plan(memory, node) else tree.parents[node]
    return bool(not memory.counts[N_OPEN] or edge_cost(edges, node, onward) == inf)


class TBA(Agent):
    """Time-bounded A*: one search from the start, `budget` expansions a move, while the agent follows its best path.

    It needs the map, and learns nothing. It arrives if there is a path, and otherwise finds that out. On a map that
    changes, this holds from the last change on; it searches anew only if a change is in its way.

    It takes a one-way edge only once it knows the whole path, and until then may have to wait. A move spent waiting
    costs nothing, and counts in a trip's `moves` but adds nothing to its `path`.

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
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(budget=check_budget(budget), one_way=space._one_way)
        self._waits = space._one_way

    def _move(self, nodes: Array) -> int:
        return _tba_moves(self._edges, self._task, self._memory, nodes)

    def _abandon_move(self) -> None:
        """Its one search goes on across moves."""

    def _adapt(self, cells: list[int], *, cheaper: bool, afresh: bool) -> None:
        counts = self._memory.counts
        counts[OUTDATED], self._waits = 1, True
        if counts.item(PHASE) == IDLE or afresh or any(map(self._blocks_plan, cells)):
            counts[PHASE] = IDLE

    def _blocks_plan(self, cell: int) -> bool:
        """Whether a cell is a wall on the plan ahead. The agent need not walk up to that to find out."""
        memory, tree = self._memory, self._memory.tree
        first, end = edges_in(self._edges, self._edges.first_rows.item(cell))
        if first < end or tree.stamps[cell] != memory.counts[STAMP]:
            return False
        return bool(tree.depths[cell] > tree.depths[memory.counts[POSITION]]) and _is_within_plan(memory, Node(cell))
