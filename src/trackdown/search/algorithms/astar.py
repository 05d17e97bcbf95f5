"""A*: always expand the open node with the least f(n) = g(n) + h(n), until that node is the goal.

g(n) is the cost of the best path found to n, and h(n) estimates the rest. If h never overestimates, some node of an
optimal path is always open with f at most the optimal cost, so the goal comes first only with that cost. A closed
node is opened again when a cheaper path to it turns up, so h need not be consistent.

LSS-LRTA* and TBA* run this same search, a budget at a time. For a whole query where costs vary, `bucket_astar.py` is
quicker.

Hart, Nilsson and Raphael (1968), "A formal basis for the heuristic determination of minimum cost paths".
"""

from collections.abc import Hashable
from math import inf

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel, part
from trackdown.search._layout.edges import ANY_DIRECTION, Edges, Node, edge_cost, edges_in, neighbour
from trackdown.search._layout.heap import REMOVED, remove_least, sift_up
from trackdown.search._layout.memory import (
    IDLE,
    MOVE_EXPANSIONS,
    N_CLOSED,
    N_OPEN,
    N_PLANNED,
    PHASE,
    POSITION,
    SEARCHING,
    STAMP,
    Memory,
    believed_cost,
    believed_row,
    forget,
    give_up,
    heuristic,
    record_move,
)
from trackdown.search._layout.slices import next_slice, work_of_search
from trackdown.search._layout.task import Task, initial_heuristic
from trackdown.search.algorithms.bucket_astar import find_path, suits_buckets
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.space import Space, check_space
from trackdown.search.trips import Trip, no_path

_NO_BUDGET = 1 << 62


def astar(space: Space, start: Hashable, goal: Hashable, *, heuristic: Heuristic = None) -> Trip:
    """Find the cheapest path by A*.

    Parameters
    ----------
    space : Map or Graph
        Where to search.
    start, goal : node
        Points `(x, y)` of a map, or names of a graph's nodes.
    heuristic : str, callable, mapping or array, optional
        `"zero"`, `"manhattan"`, `"euclidean"` or `"octile"`; or your own, as a function of a node and the goal, or
        a value for each node. Your own is tabulated first, which takes time in proportion to the space.

    Returns
    -------
    Trip
        Its path is optimal if the heuristic never overestimates, as the default one does not. If there is no path,
        `found` is False.

    References
    ----------
    Hart, Nilsson and Raphael (1968), "A formal basis for the heuristic determination of minimum cost paths".

    Examples
    --------
    >>> from trackdown.search import Map
    >>> astar(Map(".@/.."), (0, 0), (1, 1)).path
    [(0, 0), (0, 1), (1, 1)]
    """
    origin = check_space(space)._node(start, "the start")
    task = space._task(goal, heuristic)
    # Where edges are one-way it takes a search to tell, which may as well be this one.
    if not (space._one_way or space._connects(origin, task.goal)):
        return no_path(space)
    found = None
    if suits_buckets(space._edges, task, getattr(space, "_neighbours", 0)):
        found = find_path(space._edges, task, origin, space._pool.buckets)
    nodes, cost, expansions = found or _in_strict_order(space, task, origin)
    if cost == inf:
        return no_path(space)
    # All the work falls in the first move.
    return Trip(True, cost, len(nodes) - 1, expansions, expansions, expansions, 0, 0, space, nodes)


def _in_strict_order(space: Space, task: Task, start: int) -> tuple[Array, float, int]:
    """The path's nodes, its cost and the expansions."""
    memory, finished = space._pool.borrow(), False
    while not finished:
        finished, cost, moves, expansions = _find_path(space._edges, task, memory, start)
    nodes = memory.plan[moves::-1].copy()
    space._pool.fresh.append(memory)
    return nodes, cost, expansions


@part
def begin_search(memory: Memory, root: Node) -> None:
    """Start a new tree, with only its root open."""
    counts, tree = memory.counts, memory.tree
    counts[STAMP] += 1
    tree.stamps[root] = counts[STAMP]
    tree.g[root] = 0.0
    tree.parents[root] = root
    tree.depths[root] = 0
    tree.arrivals[root] = ANY_DIRECTION
    memory.open.nodes[0] = root
    memory.open.keys[0] = 0.0
    memory.open.places[root] = 0
    counts[N_OPEN], counts[N_CLOSED] = 1, 0
    counts[PHASE], counts[MOVE_EXPANSIONS] = SEARCHING, 0


@part(inline=False)
def _expand(edges: Edges, task: Task, memory: Memory, limit: int, reopens: bool) -> int:
    """Expand nodes until the goal is the best open one, or up to `limit`. Returns how many."""
    counts, tree, open_list = memory.counts, memory.tree, memory.open
    stamp, n_open = counts[STAMP], counts[N_OPEN]
    just_below, just_above = 1 - task.rounding, 1 + task.rounding
    expansions = 0
    while expansions < limit and n_open and open_list.nodes[0] != task.goal:
        node = open_list.nodes[0]
        remove_least(open_list, n_open)
        n_open -= 1
        expansions += 1
        if not reopens:  # Only then is the closed list needed, and sure to fit.
            memory.closed[counts[N_CLOSED]] = node
            counts[N_CLOSED] += 1

        arrival = int(tree.arrivals[node]) if task.prunes else ANY_DIRECTION
        first, end = edges_in(edges, believed_row(edges, task, memory, node) + arrival)
        for edge in range(first, end):
            successor = neighbour(edges, node, edge)
            g = tree.g[node] + believed_cost(edges, task, memory, node, edge, successor)
            place = REMOVED
            if tree.stamps[successor] == stamp:
                place = int(open_list.places[successor])
                if g >= tree.g[successor] * just_below or (place == REMOVED and not reopens):
                    continue
            tree.stamps[successor] = stamp
            tree.g[successor] = g
            tree.parents[successor] = node
            if not reopens:  # Only TBA* reads these.
                tree.depths[successor] = tree.depths[node] + 1
            if task.prunes:
                tree.arrivals[successor] = edges.directions[edge]
            if place == REMOVED:
                place = n_open
                n_open += 1
            # A search that reopens nodes learns nothing, and working h out is quicker than keeping it.
            h = initial_heuristic(edges, task, successor) if reopens else heuristic(edges, task, memory, successor)
            # Of nodes with equal f, this puts the one nearer the goal first.
            f = g + h * just_above
            sift_up(open_list, place, successor, f)
    counts[N_OPEN] = n_open
    return expansions


@part
def continue_search(edges: Edges, task: Task, memory: Memory, budget: int, reopens: bool) -> bool:
    """One slice of a move's search. Returns whether that search is over; `MOVE_EXPANSIONS` has its count."""
    counts = memory.counts
    limit = min(budget - counts[MOVE_EXPANSIONS], next_slice(edges, memory))
    counts[MOVE_EXPANSIONS] += _expand(edges, task, memory, limit, reopens)
    return bool(counts[MOVE_EXPANSIONS] == budget or not counts[N_OPEN] or memory.open.nodes[0] == task.goal)


@part
def plan_path(memory: Memory, target: Node) -> None:
    """Follow the parents from a node to the root. That leaves the plan as a stack, with the first step on top."""
    node, length = target, 0
    while memory.tree.parents[node] != node:
        memory.plan[length] = node
        length += 1
        node = memory.tree.parents[node]
    memory.counts[N_PLANNED] = length


@part
def follow_plan(edges: Edges, memory: Memory, expansions: int, work: int) -> Node:
    """Take the step on top of the plan, and return where it leads."""
    memory.counts[N_PLANNED] -= 1
    successor: Node = memory.plan[memory.counts[N_PLANNED]]
    record_move(memory, successor, edge_cost(edges, Node(memory.counts[POSITION]), successor), expansions, work)
    return successor


@kernel(work=work_of_search, fixed_types=True)
def _find_path(edges: Edges, task: Task, memory: Memory, start: int) -> tuple[bool, float, int, int]:
    """One slice of a whole search: whether it has finished, and then the cost, the moves and the expansions.

    In the end the memory is fresh again, with the path in `plan`, from the goal back to the start.
    """
    if memory.counts[PHASE] == IDLE:
        begin_search(memory, Node(start))
    if not continue_search(edges, task, memory, _NO_BUDGET, reopens=True):
        return False, 0.0, 0, 0
    if not memory.counts[N_OPEN]:
        forget(memory)
        return True, inf, 0, 0
    plan_path(memory, Node(task.goal))
    moves, expansions = memory.counts[N_PLANNED], memory.counts[MOVE_EXPANSIONS]
    memory.plan[moves] = start
    cost = 0.0
    for k in range(moves, 0, -1):
        cost += edge_cost(edges, memory.plan[k], memory.plan[k - 1])
    forget(memory)
    return True, cost, moves, expansions


@kernel(work=work_of_search, fixed_types=True)
def astar_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """A* as an agent: the first move does the whole search, and the others follow its path."""
    counts = memory.counts
    for move in range(len(path)):
        if counts[POSITION] == task.goal:
            return move
        expansions = 0
        if not counts[N_PLANNED]:
            if counts[PHASE] == IDLE:
                begin_search(memory, Node(counts[POSITION]))
            if not continue_search(edges, task, memory, _NO_BUDGET, reopens=True):
                return move
            expansions = counts[MOVE_EXPANSIONS]
            if not counts[N_OPEN]:
                give_up(memory, expansions)
                return move
            counts[PHASE] = IDLE
            plan_path(memory, Node(task.goal))
        path[move] = follow_plan(edges, memory, expansions, work=expansions)
    return len(path)
