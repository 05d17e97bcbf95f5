"""A* with buckets in place of a heap: open nodes whose f is about the same are expanded together, in any order.

A node that was expanded too early is opened again when a cheaper path reaches it. The search ends only when no bucket
can hold an f below the cost of the best path, so that path is optimal. This saves the heap's work, and lets the
processor overlap the nodes of a batch. Where the costs are too uneven for one width of bucket, the search gives up.

Dial (1969), "Algorithm 360: shortest-path forest with topological ordering"; Meyer and Sanders (2003), "Δ-stepping".
"""

from math import inf
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import larger, smaller
from trackdown.search._layout.edges import Edges, Node, edges_in, neighbour, step_cost
from trackdown.search._layout.slices import slice_after, work_of_expansions
from trackdown.search._layout.task import MANHATTAN, TABLE, Task, initial_heuristic

# The slots of `Buckets.counts`. The present bucket is counted from the start's, without wrapping round the ring.
_N_ENTRIES, _N_TAKEN, _EXPANSIONS, _LAST_REVIEW, _PRESENT, _BEST = range(6)
_N_COUNTS = 6
# In place of the number of moves: why a slice ended without a path.
_NO_PATH, _UNFINISHED, _FULL, _GAVE_UP = -1, -2, -3, -4
_NO_ENTRY = 0

_SMALL = 256
_RING = 1024
_MOST_IN_BATCH, _EDGES_IN_BATCH = 128, 2**16
_COSTS_SAMPLED = 1000
_EMPTY_PER_EXPANSION = 64

_unsigned = np.uint64
# Added to a cost, this rules it out unless the index is 1. The compiler would turn a plain choice into a branch.
_UNLESS = np.array([inf, 0.0])
_HALF, _LOW_HALF = _unsigned(32), _unsigned(2**32 - 1)


class Buckets(NamedTuple):
    """The working memory. Each path that was the best to its node when it was found has an entry.

    Attributes
    ----------
    density
        The buckets to a unit of f.
    g
        By node; infinite between searches.
    heads
        The ring of buckets, with the first entry of each.
    steps, costs, links
        By entry: its node in the low 32 bits, with the entry before it on its path above; the cost of that path; and
        the next entry in its bucket. In the end, `links` has the path from the goal back to the start.
    batch
        The entries to expand.
    """

    counts: Ints
    density: float
    g: Floats
    heads: Array
    steps: Array
    costs: Floats
    links: Array
    batch: Array


def suits_buckets(edges: Edges, task: Task, neighbours: int) -> bool:
    """Whether they would be quicker, and the heuristic is known never to overestimate.

    A small space keeps to the textbook's order, so that its expansions can be counted by hand.
    """
    if len(edges.first_rows) <= _SMALL or (edges.is_map and not edges.has_costs):
        return False
    return task.heuristic != TABLE and (task.heuristic != MANHATTAN or neighbours == 4)


def find_path(edges: Edges, task: Task, start: int, spares: list[Buckets]) -> tuple[Array, float, int] | None:
    """The path's nodes, its cost and the expansions; or None if it gives up."""
    try:
        buckets = spares.pop()  # Threads share the list, so it is popped unasked.
    except IndexError:
        buckets = _allocate(edges)
    while True:
        moves, cost, expansions = _search(edges, task, buckets, start)
        if moves == _FULL:
            steps, costs, links = (np.tile(each, 2) for each in (buckets.steps, buckets.costs, buckets.links))
            buckets = buckets._replace(steps=steps, costs=costs, links=links)
        elif moves != _UNFINISHED:
            break
    nodes = buckets.links[moves::-1].copy() if moves >= 0 else np.empty(0, Node)
    spares.append(buckets)
    return None if moves == _GAVE_UP else (nodes, cost, expansions)


def _allocate(edges: Edges) -> Buckets:
    costs = edges.cell_costs if edges.has_costs else edges.rows.data
    sample = costs[:: len(costs) // _COSTS_SAMPLED | 1]
    sample = np.sort(sample[(sample > 0) & (sample < inf)])
    # The lower quartile of the costs. A quarter of that is about as quick, and so is twice as much.
    width = sample.item(len(sample) // 4) if len(sample) else 1.0
    return Buckets(
        counts=np.zeros(_N_COUNTS, np.intp),
        density=1 / max(width, 1e-300),
        g=np.full(len(edges.first_rows), inf),
        heads=np.full(_RING, _NO_ENTRY, np.uint32),
        steps=np.empty(_RING, np.uint64),
        costs=np.empty(_RING),
        links=np.empty(_RING, np.uint32),
        batch=np.empty(min(_MOST_IN_BATCH, 1 + _EDGES_IN_BATCH // (edges.degree + 1)), np.uint32),
    )


def _work(edges: Edges, task: Task, buckets: Buckets, start: int) -> int:
    return work_of_expansions(edges, min(slice_after(edges, buckets.counts[_EXPANSIONS]), len(buckets.g)))


@kernel(work=_work, fixed_types=True)
def _search(edges: Edges, task: Task, buckets: Buckets, start: int) -> tuple[int, float, int]:
    """One slice: the moves, the cost and the expansions. Once the search is over, the memory is fresh again."""
    counts, origin = buckets.counts, initial_heuristic(edges, task, Node(start))
    if not counts[_N_ENTRIES]:
        buckets.g[start] = buckets.costs[1] = 0.0
        buckets.steps[1] = start
        _file(edges, task, buckets, 1, origin)
    limit = counts[_EXPANSIONS] + slice_after(edges, counts[_EXPANSIONS])
    while counts[_N_TAKEN] < counts[_N_ENTRIES]:
        if _moves_on(buckets) and _place(buckets, buckets.g[task.goal], origin) < counts[_PRESENT]:
            break
        if counts[_EXPANSIONS] >= limit:
            return _UNFINISHED, inf, 0
        if counts[_N_ENTRIES] + len(buckets.batch) * edges.degree + 2 > len(buckets.costs):
            return _FULL, inf, 0
        if _is_wasteful(buckets):
            _wipe(buckets)
            return _GAVE_UP, inf, 0
        taken = _take(edges, task, buckets)
        counts[_EXPANSIONS] += taken
        _file(edges, task, buckets, _expand(edges, task, buckets, taken), origin)

    cost, expansions = buckets.g[task.goal], counts[_EXPANSIONS]
    entry, moves = counts[_BEST], _NO_PATH
    while entry != _NO_ENTRY:
        moves += 1
        buckets.links[moves] = _node(buckets, entry)
        entry = np.int64(buckets.steps[entry] >> _HALF)
    _wipe(buckets)
    return moves, cost, expansions


@part
def _node(buckets: Buckets, entry: int) -> Node:
    return Node(buckets.steps[_unsigned(entry)] & _LOW_HALF)


@part
def _place(buckets: Buckets, f: float, origin: float) -> float:
    """The whole part is the bucket. The start lies in the middle of its own, so that rounding splits few ties."""
    return (f - origin) * buckets.density + 0.5


@part
def _moves_on(buckets: Buckets) -> bool:
    """Go to the first bucket that holds anything. Returns whether that is another one."""
    present = before = buckets.counts[_PRESENT]
    while buckets.heads[_unsigned(present & (_RING - 1))] == _NO_ENTRY:
        present += 1
    buckets.counts[_PRESENT] = present
    return bool(present > before)


@part
def _take(edges: Edges, task: Task, buckets: Buckets) -> int:
    """Fill the batch from the top of the present bucket. Returns with how many entries."""
    g, present = buckets.g, buckets.counts[_PRESENT]
    bucket = _unsigned(present & (_RING - 1))
    entry, taken, seen = buckets.heads[bucket], 0, 0
    # While the heuristic has been exact, one node at a time leads straight to the goal.
    most = len(buckets.batch) if present else 1
    to_beat = g[task.goal] * (1 - task.rounding)
    while entry != _NO_ENTRY and seen < most:
        node, cost = _node(buckets, entry), buckets.costs[entry]
        buckets.batch[_unsigned(taken)] = entry
        if to_beat == inf or cost + initial_heuristic(edges, task, node) < to_beat:
            taken += int(cost == g[node])
        entry = buckets.links[entry]
        seen += 1
    buckets.heads[bucket] = entry
    buckets.counts[_N_TAKEN] += seen
    return taken


@part(in_order=True)
def _expand(edges: Edges, task: Task, buckets: Buckets, taken: int) -> int:
    """Make an entry for each edge that improves a path, and return the last.

    Which edges do is hard to predict. So every edge writes an entry, and the next one may write over it.
    """
    g, just_below, free = buckets.g, 1 - task.rounding, buckets.counts[_N_ENTRIES] + 1
    for k in range(taken):
        entry = buckets.batch[_unsigned(k)]
        node, so_far, parent = _node(buckets, entry), buckets.costs[entry], _unsigned(entry) << _HALF
        first, end = edges_in(edges, edges.first_rows[node])
        for edge in range(first, end):
            successor = neighbour(edges, node, edge)
            cost, known = so_far + step_cost(edges, edge, successor), g[successor]
            improves = _unsigned(cost < known * just_below)
            g[successor] = smaller(known, cost + _UNLESS[improves])
            buckets.steps[_unsigned(free)], buckets.costs[_unsigned(free)] = parent | _unsigned(successor), cost
            free += int(improves)
    return int(free - 1)


@part
def _file(edges: Edges, task: Task, buckets: Buckets, last: int, origin: float) -> None:
    """Put the new entries into their buckets. One that lies beyond the ring goes to its end, which is only early."""
    counts, present = buckets.counts, float(buckets.counts[_PRESENT])
    first, end = _unsigned(counts[_N_ENTRIES] + 1), _unsigned(last + 1)
    for entry in range(first, end):
        node = _node(buckets, entry)
        place = _place(buckets, buckets.costs[entry] + initial_heuristic(edges, task, node), origin)
        buckets.links[entry] = int(smaller(larger(place, present), present + (_RING - 1))) & (_RING - 1)
        if node == task.goal:
            counts[_BEST] = entry
    # In a loop of their own, these stores hold up no load while the bucket is worked out.
    for entry in range(first, end):
        bucket = buckets.links[entry]
        buckets.links[entry], buckets.heads[bucket] = buckets.heads[bucket], entry
    counts[_N_ENTRIES] = last


@part
def _is_wasteful(buckets: Buckets) -> bool:
    """Whether most of the work goes into passing empty buckets, or into expanding nodes again."""
    counts = buckets.counts
    if counts[_PRESENT] > _EMPTY_PER_EXPANSION * (counts[_EXPANSIONS] + _RING):
        return True
    # The nodes are counted only now and then, and from a sample.
    if counts[_EXPANSIONS] < 4 * counts[_LAST_REVIEW] + _RING:
        return False
    counts[_LAST_REVIEW] = counts[_EXPANSIONS]
    reached = 0
    for entry in range(1, counts[_N_ENTRIES] + 1, 8):
        reached += 8 * int(buckets.costs[entry] == buckets.g[_node(buckets, entry)])
    return bool(counts[_EXPANSIONS] > 2 * reached)


@part
def _wipe(buckets: Buckets) -> None:
    """In time that follows what was touched."""
    counts, g = buckets.counts, buckets.g
    if 8 * counts[_N_ENTRIES] > len(g):
        for node in range(len(g)):
            g[node] = inf
    else:
        for entry in range(1, counts[_N_ENTRIES] + 1):
            g[_node(buckets, entry)] = inf
    for bucket in range(_RING):
        buckets.heads[bucket] = _NO_ENTRY
    for slot in range(_N_COUNTS):
        counts[slot] = 0
