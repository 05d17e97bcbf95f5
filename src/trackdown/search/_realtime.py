"""The kernels of the agents that move before they know the whole way: LRTA*, LSS-LRTA* and TBA*."""

from math import inf

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel, part
from trackdown.search._engine import (
    AT,
    CLOSED,
    EXPANSIONS,
    IDLE,
    LEARNED,
    LEARNING,
    MOST_EXPANSIONS,
    MOST_WORK,
    MOVES,
    OPEN,
    PENDING,
    PHASE,
    PLANNED,
    SEARCHING,
    STAMP,
    SWEPT,
    TRACED,
    TRACING,
    Edges,
    Memory,
    Task,
    count_move,
    edge_cost,
    edge_span,
    estimate,
    first_estimate,
    open_search,
    plan_to,
    search_on,
)

# Following a parent is far cheaper than an expansion, so TBA* may follow this many for each in its budget.
_TRACE_RATIO = 10
_index = np.uint64


@kernel(fixed_types=True)
def lrta_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Learn the best neighbour's cost plus heuristic, and go there. The first of tied edges wins."""
    node, made, spent, learned = int(memory.counts[AT]), 0, 0.0, 0
    above = 1 + task.noise
    while made < len(path) and node != task.goal:
        row = _index(edges.kinds[_index(node)] * edges.turns)
        best, lesson, chosen = inf, inf, _index(0)
        for edge in range(edges.starts[row], edges.starts[row + _index(1)]):
            cost = edges.costs[_index(edge)]
            ahead = estimate(edges, task, memory, node + edges.offsets[_index(edge)])
            better = (cost + ahead) * above < best
            best, chosen = cost + ahead if better else best, _index(edge) if better else chosen
            lesson = task.weight * cost + ahead if task.weight * cost + ahead < lesson else lesson
        if lesson > estimate(edges, task, memory, node) * above:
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


@part(inline=False)
def _look_round(edges: Edges, task: Task, memory: Memory) -> None:
    """Knowing a cell's edges shows its neighbours too, hence one less than the sight."""
    at, reach, stride = memory.counts[AT], task.sight - 1, 1 << edges.shift
    x, y = at & (stride - 1), at >> edges.shift
    for row in range(max(y - reach, 0), min(y + reach + 1, len(edges.kinds) >> edges.shift)):
        for node in range(row * stride + max(x - reach, 0), row * stride + min(x + reach + 1, stride)):
            estimate(edges, task, memory, node)  # Puts it on the list of what to forget.
            memory.known[node] = True


@part
def _begin_learning(edges: Edges, task: Task, memory: Memory) -> None:
    """Each closed node will get its least cost through the frontier. Until then `g` keeps its old heuristic."""
    for k in range(memory.counts[CLOSED]):
        node = memory.closed[k]
        memory.g[node] = estimate(edges, task, memory, node)
        memory.h[node] = inf
    memory.counts[PHASE], memory.counts[SWEPT] = LEARNING, 0


@part(inline=False)
def _learn(edges: Edges, task: Task, memory: Memory) -> bool:
    """One slice of sweeps, from the outside in and back. Returns whether the learning is over.

    Sweeps need no reverse edges, which a half-known map does not have.
    """
    count, work, changed = memory.counts[CLOSED], memory.counts[SWEPT], True
    above, limit = 1 + task.noise, work + edges.slice
    while changed and work < limit:
        changed, work = False, work + count
        for k in range(count):
            node = int(memory.closed[count - 1 - k if work // count % 2 else k])
            first, end = edge_span(edges, task, memory, node, 0)
            least = inf
            for edge in range(first, end):
                through = task.weight * edges.costs[_index(edge)] + memory.h[_index(node + edges.offsets[_index(edge)])]
                least = through if through < least else least
            if least * above < memory.h[_index(node)]:
                memory.h[_index(node)], changed = least, True
    memory.counts[SWEPT] = work
    if changed:
        return False
    for k in range(count):
        node = memory.closed[k]
        raised = memory.h[node] > memory.g[node] * (1 + 100 * task.noise)
        memory.h[node] = memory.h[node] if raised else memory.g[node]
        memory.counts[LEARNED] += raised
    return True


@part
def _least_raised(edges: Edges, task: Task, memory: Memory) -> int:
    """The best of the open nodes whose heuristic was raised least."""
    best, least = 0, inf
    for place in range(memory.counts[OPEN]):
        node = memory.heap[place]
        raised = memory.h[node] - first_estimate(edges, task, node)
        if raised < least or (raised == least and memory.keys[place] < memory.keys[best]):
            best, least = place, raised
    return int(memory.heap[best])


@kernel(fixed_types=True)
def lss_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Search, learn, and walk to the frontier; search again there, or where a wall turns up."""
    counts, spent = memory.counts, 0
    for made in range(len(path)):
        at, expansions, work = counts[AT], 0, 0
        if at == task.goal or spent > edges.slice:
            return made
        if task.sight and counts[PHASE] == IDLE:
            _look_round(edges, task, memory)
            spent += task.sight * task.sight
        if not counts[PLANNED] or edge_cost(edges, at, memory.plan[counts[PLANNED] - 1]) == inf:
            if counts[PHASE] == IDLE:
                open_search(memory, at)
            if counts[PHASE] == SEARCHING:
                if not search_on(edges, task, memory, task.budget, False):
                    return made
                _begin_learning(edges, task, memory)
            lessons = counts[LEARNED]
            if not _learn(edges, task, memory):
                return made
            expansions, work, counts[PHASE] = counts[PENDING], counts[PENDING] + counts[SWEPT], IDLE
            spent += work
            # With nothing learned, only the best node is progress: any other choice could circle for ever.
            avoids = task.avoids and counts[LEARNED] > lessons and memory.heap[0] != task.goal
            plan_to(memory, _least_raised(edges, task, memory) if avoids else memory.heap[0])
        counts[PLANNED] -= 1
        path[made] = to = memory.plan[counts[PLANNED]]
        count_move(memory, to, edge_cost(edges, at, to), expansions, work)
    return len(path)


@part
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


@kernel(fixed_types=True)
def tba_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """One A* from the start, a slice at each move. The agent follows the best path so far, or backs up to it."""
    counts, plan, spent = memory.counts, memory.plan, 0
    for made in range(len(path)):
        at = counts[AT]
        if at == task.goal or spent > edges.slice:
            return made
        if counts[PHASE] == IDLE:
            open_search(memory, at)
            plan[0] = at
        if not search_on(edges, task, memory, task.budget, False):
            return made
        expansions, counts[PENDING] = counts[PENDING], 0
        spent += expansions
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
        count_move(memory, to, edge_cost(edges, at, to), expansions, expansions)
    return len(path)
