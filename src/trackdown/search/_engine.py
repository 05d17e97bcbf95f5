"""A* and the memory that it works in, for graphs and grids alike.

Node v has the edges ``starts[row]:starts[row + 1]``, which lead to ``v + offsets[edge]``. In a graph each node
has a row of its own. In a grid all cells with the same surroundings share one: ``row = kinds[v] * turns + way``,
where `way` is the direction that A* arrived in, or 0 for all edges. That lets a grid leave out the many
equally short orderings of the same steps.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part

ZERO, MANHATTAN, EUCLIDEAN, OCTILE, TABLE = range(5)
# The slots of `Memory.counts`.
AT, MOVES, EXPANSIONS, MOST_EXPANSIONS, MOST_WORK, BUSIEST_MOVE, LEARNED = range(7)
STAMP, TOUCHED, OPEN, CLOSED, PLANNED, TRACING, TRACED = range(7, 14)
# A kernel returns after each `Edges.slice` of work, so that Python can hear Ctrl-C. These keep an unfinished move:
# what it is doing, its expansions, and the nodes that its learning has swept.
PHASE, PENDING, SWEPT = range(14, 17)
COUNTS = 17
IDLE, SEARCHING, LEARNING = range(3)
UNFINISHED = -1
_UNLIMITED = 1 << 62

_index = np.uint64


class Edges(NamedTuple):
    """`blank` has the kinds that a grid would have without walls. A grid's rows are ``1 << shift`` nodes apart.

    `unit` is the cost of a grid's cheapest straight step. A `slice` of expansions takes a fraction of a second.
    """

    kinds: Array
    blank: Array
    starts: Array
    offsets: Array
    costs: Floats
    ways: Array
    turns: int
    shift: int
    unit: float
    slice: int


class Task(NamedTuple):
    """What an agent was asked. `sight` is 0 on a known map. Sums within a factor of ``1 + noise`` count as equal."""

    goal: int
    heuristic: int
    table: Floats
    noise: float
    budget: int
    weight: float
    sight: int
    avoids: bool
    prunes: bool


class Memory(NamedTuple):
    """Working arrays, one entry a node. Stamps and lists say which are in use, so no query clears them all.

    `h` is negative until a node is touched. `places` is a node's place in the heap, or -1 once it is closed.
    """

    counts: Ints
    cost: Floats
    h: Floats
    touched: Array
    known: Array
    stamps: Array
    g: Floats
    parents: Array
    depths: Array
    ways: Array
    places: Array
    keys: Floats
    heap: Array
    closed: Array
    plan: Array
    trail: Array


@part
def first_estimate(edges: Edges, task: Task, node: int) -> float:
    if task.heuristic == TABLE:
        return float(task.table[node])
    if task.heuristic == ZERO:
        return 0.0
    mask = (1 << edges.shift) - 1
    dx = abs((node & mask) - (task.goal & mask))
    dy = abs((node >> edges.shift) - (task.goal >> edges.shift))
    if task.heuristic == OCTILE:
        return edges.unit * (max(dx, dy) + (sqrt(2) - 1) * min(dx, dy))
    if task.heuristic == EUCLIDEAN:
        return edges.unit * sqrt(dx * dx + dy * dy)
    return edges.unit * (dx + dy)


@part
def estimate(edges: Edges, task: Task, memory: Memory, node: int) -> float:
    value = memory.h[_index(node)]
    if value < 0:
        memory.h[_index(node)] = value = first_estimate(edges, task, node)
        memory.touched[_index(memory.counts[TOUCHED])] = node
        memory.counts[TOUCHED] += 1
    return float(value)


@part
def edge_span(edges: Edges, task: Task, memory: Memory, node: int, way: int) -> tuple[int, int]:
    """The edges that the agent believes a node to have."""
    unseen = task.sight > 0 and not memory.known[_index(node)]
    row = _index((edges.blank[_index(node)] if unseen else edges.kinds[_index(node)]) * edges.turns + way)
    return edges.starts[row], edges.starts[row + _index(1)]


@part
def _forget(memory: Memory) -> None:
    for k in range(memory.counts[TOUCHED]):
        memory.h[memory.touched[k]], memory.known[memory.touched[k]] = -1.0, False
    for slot in range(COUNTS):
        memory.counts[slot] *= slot == STAMP


@kernel(fixed_types=True)
def forget(memory: Memory) -> None:
    """Make used memory fresh, in time that follows what was touched."""
    _forget(memory)


@kernel
def heuristic_values(edges: Edges, task: Task, memory: Memory, nodes: Ints, values: Floats) -> None:
    """The learned heuristic, or the first one where nothing was learned."""
    for k in range(len(nodes)):
        values[k] = memory.h[nodes[k]] if memory.h[nodes[k]] >= 0 else first_estimate(edges, task, nodes[k])


@part
def _rise(memory: Memory, place: int, key: float, node: int) -> None:
    keys, heap, places = memory.keys, memory.heap, memory.places
    while place > 0 and key < keys[_index((place - 1) >> 1)]:
        above = _index((place - 1) >> 1)
        keys[_index(place)], heap[_index(place)] = keys[above], heap[above]
        places[_index(heap[above])] = place
        place = (place - 1) >> 1
    keys[_index(place)], heap[_index(place)], places[_index(node)] = key, node, place


@part
def _pop(memory: Memory, size: int) -> None:
    """The hole sinks to a leaf without a branch, and the last entry rises from there."""
    keys, heap, places = memory.keys, memory.heap, memory.places
    place, last = 0, size - 1
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += keys[_index(child + 1)] < keys[_index(child)]
        if child == last:
            break
        keys[_index(place)], heap[_index(place)] = keys[_index(child)], heap[_index(child)]
        places[_index(heap[_index(child)])] = place
        place = child
    if last:
        _rise(memory, place, keys[_index(last)], heap[_index(last)])


@part
def open_search(memory: Memory, start: int) -> None:
    counts = memory.counts
    counts[STAMP], counts[OPEN], counts[CLOSED] = counts[STAMP] + 1, 1, 0
    counts[PHASE], counts[PENDING] = SEARCHING, 0
    memory.stamps[start] = counts[STAMP]
    memory.g[start] = 0.0
    memory.depths[start] = 0
    memory.ways[start] = 0
    memory.parents[start] = -1
    memory.heap[0] = start
    memory.keys[0] = 0.0
    memory.places[start] = 0


@part(inline=False)
def expand(edges: Edges, task: Task, memory: Memory, budget: int, reopens: bool) -> int:
    """Go on with A* until the goal is the best open node, or the budget is spent. Returns the expansions."""
    stamp, size, done = memory.counts[STAMP], memory.counts[OPEN], 0
    below, above = 1 - task.noise, 1 + task.noise
    while done < budget and size and memory.heap[0] != task.goal:
        node = int(memory.heap[0])
        at = _index(node)
        _pop(memory, size)
        size, done, memory.places[at] = size - 1, done + 1, -1
        if not reopens:
            memory.closed[_index(memory.counts[CLOSED])] = node
            memory.counts[CLOSED] += 1
        first, end = edge_span(edges, task, memory, node, memory.ways[at] * task.prunes)
        for edge in range(first, end):
            to = _index(node + edges.offsets[_index(edge)])
            g = memory.g[at] + edges.costs[_index(edge)]
            place = -1
            if memory.stamps[to] == stamp:
                place = memory.places[to]
                if g >= memory.g[to] * below or (place < 0 and not reopens):
                    continue
            memory.stamps[to], memory.g[to], memory.parents[to] = stamp, g, node
            memory.depths[to], memory.ways[to] = memory.depths[at] + 1, edges.ways[_index(edge)]
            if place < 0:
                place, size = size, size + 1
            # Of equally good nodes, the one nearer the goal comes first.
            _rise(memory, place, g + estimate(edges, task, memory, int(np.int64(to))) * above, int(np.int64(to)))
    memory.counts[OPEN] = size
    return done


@part
def search_on(edges: Edges, task: Task, memory: Memory, budget: int, reopens: bool) -> bool:
    """One slice of a move's search. Returns whether that search is over, with its expansions in `PENDING`."""
    counts = memory.counts
    counts[PENDING] += expand(edges, task, memory, min(budget - counts[PENDING], edges.slice), reopens)
    return bool(counts[PENDING] == budget or not counts[OPEN] or memory.heap[0] == task.goal)


@part
def plan_to(memory: Memory, target: int) -> None:
    """Stack the way to a node, with its first step on top."""
    count = 0
    while memory.parents[target] >= 0:
        memory.plan[count], target, count = target, memory.parents[target], count + 1
    memory.counts[PLANNED] = count


@part
def edge_cost(edges: Edges, origin: int, to: int) -> float:
    """In the real world; infinite where there is no such edge."""
    row, cost = edges.kinds[origin] * edges.turns, inf
    for edge in range(edges.starts[row], edges.starts[row + 1]):
        cost = edges.costs[edge] if origin + edges.offsets[edge] == to else cost
    return cost


@part
def count_move(memory: Memory, to: int, cost: float, expansions: int, work: int) -> None:
    counts = memory.counts
    if work > counts[MOST_WORK]:
        counts[MOST_WORK], counts[BUSIEST_MOVE] = work, counts[MOVES]
    counts[AT], counts[MOVES], counts[EXPANSIONS] = to, counts[MOVES] + 1, counts[EXPANSIONS] + expansions
    counts[MOST_EXPANSIONS] = max(counts[MOST_EXPANSIONS], expansions)
    memory.cost[0] += cost


@kernel(fixed_types=True)
def best_path(edges: Edges, task: Task, memory: Memory, start: int) -> tuple[float, int, int]:
    """A whole trip of A*, from fresh memory that it leaves fresh: the cost, the moves and the expansions.

    The path is left in `plan`, from the goal back to the start. If the moves are `UNFINISHED`, call it again.
    """
    if memory.counts[PHASE] == IDLE:
        open_search(memory, start)
    if not search_on(edges, task, memory, _UNLIMITED, True):
        return 0.0, UNFINISHED, 0
    expansions = memory.counts[PENDING]
    plan_to(memory, task.goal)
    moves, cost = memory.counts[PLANNED], 0.0
    memory.plan[moves] = start
    for k in range(moves, 0, -1):
        cost += edge_cost(edges, memory.plan[k], memory.plan[k - 1])
    _forget(memory)
    return cost, moves, expansions


@kernel(fixed_types=True)
def astar_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Like each kernel of `_realtime`: move until `path` is full, the goal or a slice's end, and return the moves."""
    counts = memory.counts
    for made in range(len(path)):
        if counts[AT] == task.goal:
            return made
        expansions = 0
        if not counts[PLANNED]:
            if counts[PHASE] == IDLE:
                open_search(memory, counts[AT])
            if not search_on(edges, task, memory, _UNLIMITED, True):
                return made
            expansions, counts[PHASE] = counts[PENDING], IDLE
            plan_to(memory, task.goal)
        counts[PLANNED] -= 1
        path[made] = to = memory.plan[counts[PLANNED]]
        count_move(memory, to, edge_cost(edges, counts[AT], to), expansions, expansions)
    return len(path)
