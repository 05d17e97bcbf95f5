"""The search kernels, for graphs and grids alike.

Node v has the edges ``starts[row]:starts[row + 1]``, which lead to ``v + offsets[edge]``. In a graph each node
has a row of its own. In a grid all cells with the same surroundings share one: ``row = kinds[v] * turns + way``,
where `way` is the direction that A* arrived in, or 0 for all edges. That lets a grid leave out the many
equally short orderings of the same steps.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import fixed_types, inlined, lean, part

ZERO, MANHATTAN, EUCLIDEAN, OCTILE, TABLE = range(5)
# The slots of `Memory.counts`.
AT, MOVES, EXPANSIONS, MOST_EXPANSIONS, MOST_WORK, BUSIEST_MOVE, LEARNED = range(7)
STAMP, TOUCHED, OPEN, CLOSED, PLANNED, TRACING, TRACED = range(7, 14)
COUNTS = 14

# Sums of the same costs in another order differ by about this much, and count as equal.
_NOISE = 1e-11
# Following a parent is far cheaper than an expansion, so TBA* may follow this many for each in its budget.
_TRACE_RATIO = 10
_index = np.uint64


class Edges(NamedTuple):
    """`blank` has the kinds that a grid would have without walls. A grid's rows are ``1 << shift`` nodes apart."""

    kinds: Array
    blank: Array
    starts: Array
    offsets: Array
    costs: Floats
    ways: Array
    turns: int
    shift: int


class Task(NamedTuple):
    """What an agent was asked. `sight` is 0 on a known map."""

    goal: int
    heuristic: int
    table: Floats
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


@inlined
def _estimate(edges: Edges, task: Task, node: int) -> float:
    if task.heuristic == TABLE:
        return float(task.table[node])
    mask = (1 << edges.shift) - 1
    dx = abs((node & mask) - (task.goal & mask))
    dy = abs((node >> edges.shift) - (task.goal >> edges.shift))
    if task.heuristic == OCTILE:
        return max(dx, dy) + (sqrt(2) - 1) * min(dx, dy)
    return sqrt(dx * dx + dy * dy) if task.heuristic == EUCLIDEAN else float((dx + dy) * (task.heuristic == MANHATTAN))


@inlined
def _h(edges: Edges, task: Task, memory: Memory, node: int) -> float:
    value = memory.h[_index(node)]
    if value < 0:
        memory.h[_index(node)] = value = _estimate(edges, task, node)
        memory.touched[_index(memory.counts[TOUCHED])] = node
        memory.counts[TOUCHED] += 1
    return float(value)


@inlined
def _row(edges: Edges, task: Task, memory: Memory, node: int, way: int) -> tuple[int, int]:
    """The edges that the agent believes a node to have."""
    unseen = task.sight > 0 and not memory.known[_index(node)]
    row = _index((edges.blank[_index(node)] if unseen else edges.kinds[_index(node)]) * edges.turns + way)
    return edges.starts[row], edges.starts[row + _index(1)]


@inlined
def _forget(memory: Memory) -> None:
    for k in range(memory.counts[TOUCHED]):
        memory.h[memory.touched[k]], memory.known[memory.touched[k]] = -1.0, False
    for slot in range(COUNTS):
        memory.counts[slot] *= slot == STAMP


@fixed_types
@lean
def forget(memory: Memory) -> None:
    """Make used memory fresh, in time that follows what was touched."""
    _forget(memory)


@lean
def heuristic_values(edges: Edges, task: Task, memory: Memory, nodes: Ints, values: Floats) -> None:
    """The learned heuristic, or the first one where nothing was learned."""
    for k in range(len(nodes)):
        values[k] = memory.h[nodes[k]] if memory.h[nodes[k]] >= 0 else _estimate(edges, task, nodes[k])


@inlined
def _rise(memory: Memory, place: int, key: float, node: int) -> None:
    keys, heap, places = memory.keys, memory.heap, memory.places
    while place > 0 and key < keys[_index((place - 1) >> 1)]:
        above = _index((place - 1) >> 1)
        keys[_index(place)], heap[_index(place)] = keys[above], heap[above]
        places[_index(heap[above])] = place
        place = (place - 1) >> 1
    keys[_index(place)], heap[_index(place)], places[_index(node)] = key, node, place


@inlined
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


@inlined
def _open_search(memory: Memory, start: int) -> None:
    counts = memory.counts
    counts[STAMP], counts[OPEN], counts[CLOSED] = counts[STAMP] + 1, 1, 0
    memory.stamps[start] = counts[STAMP]
    memory.g[start] = 0.0
    memory.depths[start] = 0
    memory.ways[start] = 0
    memory.parents[start] = -1
    memory.heap[0] = start
    memory.keys[0] = 0.0
    memory.places[start] = 0


@part
def _expand(edges: Edges, task: Task, memory: Memory, budget: int, reopens: bool) -> int:
    """Go on with A* until the goal is the best open node, or the budget is spent. Returns the expansions."""
    stamp, size, done = memory.counts[STAMP], memory.counts[OPEN], 0
    while done < budget and size and memory.heap[0] != task.goal:
        node = int(memory.heap[0])
        at = _index(node)
        _pop(memory, size)
        size, done, memory.places[at] = size - 1, done + 1, -1
        if not reopens:
            memory.closed[_index(memory.counts[CLOSED])] = node
            memory.counts[CLOSED] += 1
        first, end = _row(edges, task, memory, node, memory.ways[at] * task.prunes)
        for edge in range(first, end):
            to = _index(node + edges.offsets[_index(edge)])
            g = memory.g[at] + edges.costs[_index(edge)]
            place = -1
            if memory.stamps[to] == stamp:
                place = memory.places[to]
                if g >= memory.g[to] * (1 - _NOISE) or (place < 0 and not reopens):
                    continue
            memory.stamps[to], memory.g[to], memory.parents[to] = stamp, g, node
            memory.depths[to], memory.ways[to] = memory.depths[at] + 1, edges.ways[_index(edge)]
            if place < 0:
                place, size = size, size + 1
            # Of equally good nodes, the one nearer the goal comes first.
            _rise(memory, place, g + _h(edges, task, memory, int(np.int64(to))) * (1 + _NOISE), int(np.int64(to)))
    memory.counts[OPEN] = size
    return done


@inlined
def _plan_to(memory: Memory, target: int) -> None:
    """Stack the way to a node, with its first step on top."""
    count = 0
    while memory.parents[target] >= 0:
        memory.plan[count], target, count = target, memory.parents[target], count + 1
    memory.counts[PLANNED] = count


@inlined
def _edge_cost(edges: Edges, origin: int, to: int) -> float:
    """In the real world; infinite where there is no such edge."""
    row, cost = edges.kinds[origin] * edges.turns, inf
    for edge in range(edges.starts[row], edges.starts[row + 1]):
        cost = edges.costs[edge] if origin + edges.offsets[edge] == to else cost
    return cost


@inlined
def _move(memory: Memory, to: int, cost: float, expansions: int, work: int) -> None:
    counts = memory.counts
    if work > counts[MOST_WORK]:
        counts[MOST_WORK], counts[BUSIEST_MOVE] = work, counts[MOVES]
    counts[AT], counts[MOVES], counts[EXPANSIONS] = to, counts[MOVES] + 1, counts[EXPANSIONS] + expansions
    counts[MOST_EXPANSIONS] = max(counts[MOST_EXPANSIONS], expansions)
    memory.cost[0] += cost


@fixed_types
@lean
def best_path(edges: Edges, task: Task, memory: Memory, start: int) -> tuple[float, int, int]:
    """A whole trip of A*, from fresh memory that it leaves fresh: the cost, the moves and the expansions.

    The path is left in `plan`, from the goal back to the start.
    """
    _open_search(memory, start)
    expansions = _expand(edges, task, memory, 1 << 62, True)
    _plan_to(memory, task.goal)
    moves, cost = memory.counts[PLANNED], 0.0
    memory.plan[moves] = start
    for k in range(moves, 0, -1):
        cost += _edge_cost(edges, memory.plan[k], memory.plan[k - 1])
    _forget(memory)
    return cost, moves, expansions


@fixed_types
@lean
def astar_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Like each of the kernels below: move until `path` is full or the goal is reached, and return the moves."""
    counts = memory.counts
    for made in range(len(path)):
        if counts[AT] == task.goal:
            return made
        expansions = 0
        if not counts[PLANNED]:
            _open_search(memory, counts[AT])
            expansions = _expand(edges, task, memory, 1 << 62, True)
            _plan_to(memory, task.goal)
        counts[PLANNED] -= 1
        path[made] = to = memory.plan[counts[PLANNED]]
        _move(memory, to, _edge_cost(edges, counts[AT], to), expansions, expansions)
    return len(path)


@fixed_types
@lean
def lrta_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Learn the best neighbour's cost plus heuristic, and go there. The first of tied edges wins."""
    node, made, spent, learned = int(memory.counts[AT]), 0, 0.0, 0
    while made < len(path) and node != task.goal:
        row = _index(edges.kinds[_index(node)] * edges.turns)
        best, lesson, chosen = inf, inf, _index(0)
        for edge in range(edges.starts[row], edges.starts[row + _index(1)]):
            cost = edges.costs[_index(edge)]
            ahead = _h(edges, task, memory, node + edges.offsets[_index(edge)])
            better = (cost + ahead) * (1 + _NOISE) < best
            best, chosen = cost + ahead if better else best, _index(edge) if better else chosen
            lesson = task.weight * cost + ahead if task.weight * cost + ahead < lesson else lesson
        if lesson > _h(edges, task, memory, node) * (1 + _NOISE):
            memory.h[_index(node)], learned = lesson, learned + 1
        node, spent = node + edges.offsets[chosen], spent + edges.costs[chosen]
        path[made], made = node, made + 1
    counts = memory.counts
    counts[AT], counts[MOVES], counts[EXPANSIONS] = node, counts[MOVES] + made, counts[EXPANSIONS] + made
    counts[LEARNED] = counts[LEARNED] + learned
    counts[MOST_EXPANSIONS] = 1
    counts[MOST_WORK] = 1
    memory.cost[0] += spent
    return made


@part
def _look_round(edges: Edges, task: Task, memory: Memory) -> None:
    """Knowing a cell's edges shows its neighbours too, hence one less than the sight."""
    at, reach, stride = memory.counts[AT], task.sight - 1, 1 << edges.shift
    x, y = at & (stride - 1), at >> edges.shift
    for row in range(max(y - reach, 0), min(y + reach + 1, len(edges.kinds) >> edges.shift)):
        for node in range(row * stride + max(x - reach, 0), row * stride + min(x + reach + 1, stride)):
            _h(edges, task, memory, node)  # Puts it on the list of what to forget.
            memory.known[node] = True


@part
def _learn(edges: Edges, task: Task, memory: Memory) -> int:
    """Raise each closed node to its least cost through the frontier, by sweeps from the outside in.

    Sweeps need no reverse edges, which a half-known map does not have. Returns how many nodes they visited.
    """
    count, work, changed = memory.counts[CLOSED], 0, True
    for k in range(count):
        node = memory.closed[k]
        memory.g[node] = _h(edges, task, memory, node)  # Its cost from the agent is no longer needed.
        memory.h[node] = inf
    while changed:
        changed, work = False, work + count
        for k in range(count):
            node = int(memory.closed[count - 1 - k if work // count % 2 else k])
            first, end = _row(edges, task, memory, node, 0)
            least = inf
            for edge in range(first, end):
                through = task.weight * edges.costs[_index(edge)] + memory.h[_index(node + edges.offsets[_index(edge)])]
                least = through if through < least else least
            if least * (1 + _NOISE) < memory.h[_index(node)]:
                memory.h[_index(node)], changed = least, True
    for k in range(count):
        node = memory.closed[k]
        raised = memory.h[node] > memory.g[node] * (1 + 100 * _NOISE)
        memory.h[node] = memory.h[node] if raised else memory.g[node]
        memory.counts[LEARNED] += raised
    return int(work)


@inlined
def _least_raised(edges: Edges, task: Task, memory: Memory) -> int:
    """The best of the open nodes whose heuristic was raised least."""
    best, least = 0, inf
    for place in range(memory.counts[OPEN]):
        node = memory.heap[place]
        raised = memory.h[node] - _estimate(edges, task, node)
        if raised < least or (raised == least and memory.keys[place] < memory.keys[best]):
            best, least = place, raised
    return int(memory.heap[best])


@fixed_types
@lean
def lss_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Search, learn, and walk to the frontier; search again there, or where a wall turns up."""
    counts = memory.counts
    for made in range(len(path)):
        at, expansions, work = counts[AT], 0, 0
        if at == task.goal:
            return made
        if task.sight:
            _look_round(edges, task, memory)
        if not counts[PLANNED] or _edge_cost(edges, at, memory.plan[counts[PLANNED] - 1]) == inf:
            _open_search(memory, at)
            expansions = _expand(edges, task, memory, task.budget, False)
            lessons = counts[LEARNED]
            work = expansions + _learn(edges, task, memory)
            # With nothing learned, only the best node is progress: any other choice could circle for ever.
            avoids = task.avoids and counts[LEARNED] > lessons and memory.heap[0] != task.goal
            _plan_to(memory, _least_raised(edges, task, memory) if avoids else memory.heap[0])
        counts[PLANNED] -= 1
        path[made] = to = memory.plan[counts[PLANNED]]
        _move(memory, to, _edge_cost(edges, at, to), expansions, work)
    return len(path)


@inlined
def _trace(memory: Memory, steps: int) -> None:
    """Follow parents from the best node into `trail`. On meeting the present plan, join the two."""
    counts, plan = memory.counts, memory.plan
    if not counts[TRACED]:
        counts[TRACING] = memory.heap[0]
    node = counts[TRACING]
    for _ in range(steps):
        depth = memory.depths[node]
        if depth == 0 or (depth < counts[PLANNED] - 1 and plan[depth] == node):
            for k in range(counts[TRACED]):
                plan[depth + counts[TRACED] - k] = memory.trail[k]
            counts[PLANNED], counts[TRACED] = depth + counts[TRACED] + 1, 0
            return
        memory.trail[counts[TRACED]], node = node, memory.parents[node]
        counts[TRACED], counts[TRACING] = counts[TRACED] + 1, node


@fixed_types
@lean
def tba_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """One A* from the start, a slice at each move. The agent follows the best path so far, or backs up to it."""
    counts, plan = memory.counts, memory.plan
    for made in range(len(path)):
        at = counts[AT]
        if at == task.goal:
            return made
        if not counts[MOVES]:
            _open_search(memory, at)
            plan[0] = at
        expansions = _expand(edges, task, memory, task.budget, False)
        if not counts[PLANNED] or plan[counts[PLANNED] - 1] != task.goal:
            _trace(memory, _TRACE_RATIO * task.budget)
        # Of the neighbours on the plan, the one furthest along. That also cuts across from a branch given up.
        to, furthest, row = int(memory.parents[at]), -1, edges.kinds[at] * edges.turns
        for edge in range(edges.starts[row], edges.starts[row + 1]):
            near = at + edges.offsets[edge]
            depth = memory.depths[near] if memory.stamps[near] == counts[STAMP] else -1
            if counts[PLANNED] > 1 and near == plan[counts[PLANNED] - 1]:
                depth = counts[PLANNED] - 1
            if furthest < depth < counts[PLANNED] and plan[depth] == near:
                to, furthest = near, depth
        path[made] = to
        _move(memory, to, _edge_cost(edges, at, to), expansions, expansions)
    return len(path)
