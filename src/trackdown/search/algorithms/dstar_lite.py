"""D* Lite: search backwards from the goal, and after a change repair only the part of that search that matters.

Each node has g, its cost to the goal as last worked out, and a look one step ahead:

    rhs(s) = min over the successors n of c(s, n) + g(n)

Nodes where the two differ are queued by min(g, rhs) + h(agent, s). Take the first: if its g is too high, lower it to
rhs; if too low, raise it to infinity; then tell its predecessors. Stop when no key is below the agent's own.

Two things differ from the paper. Of equal keys, a g that is too low comes first, and then the node nearest the agent,
which spares the many equally short paths of a map. And edges may cost 0. A cycle of those could keep its own old g
alive, so each value has a level, the number of free steps that its path begins with, which must fall along the path.

Koenig and Likhachev (2002), "D* Lite".
"""

from math import inf

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel, part
from trackdown.search._layout.backward import (
    HAS_BEGUN,
    KEYED_FROM,
    N_QUEUED,
    Backward,
    World,
    arriving_edges,
    cost_as_seen,
    origin_of,
    possible_row,
)
from trackdown.search._layout.edges import Edges, Node, edge_cost, edges_in, neighbour, window
from trackdown.search._layout.heap import REMOVED, remove_least, sift_up
from trackdown.search._layout.memory import MOVE_EXPANSIONS, POSITION, STAMP, Memory, give_up, record_move, see
from trackdown.search._layout.slices import next_slice, work_of_search
from trackdown.search._layout.task import Task, estimate

# A g that is too low goes before any key that rounding could have put level with it, even at 0.
_AHEAD, _AHEAD_OF_ZERO = 1 - 1e-9, 1e-300


@kernel(work=work_of_search, fixed_types=True)
def dstar_moves(
    edges: Edges, task: Task, memory: Memory, path: Array, search: Backward, world: World, changed: Array
) -> int:
    """Queue what the `changed` cells have made wrong. Then repair and step, until `path` is full or the slice ends."""
    if search.counts[HAS_BEGUN]:
        for cell in changed:
            _look_ahead_around(edges, task, memory, search, world, cell)
    counts, work_left = memory.counts, next_slice(edges, memory)
    for move in range(len(path)):
        node = Node(counts[POSITION])
        if node == task.goal or work_left < 0:
            return move
        if not search.counts[HAS_BEGUN]:
            _begin(edges, task, memory, search)
        # A graph does not change, so its one search serves the whole trip.
        if edges.is_map or node == search.counts[KEYED_FROM]:
            _follow_agent(edges, task, memory, search)
            if task.explores:
                _look_round(edges, task, memory, search, world)
            if not _repair(edges, task, memory, search, world):
                return move
        expansions, counts[MOVE_EXPANSIONS] = counts[MOVE_EXPANSIONS], 0
        if memory.tree.g[node] == inf:
            give_up(memory, expansions)
            return move
        path[move] = successor = _next_step(edges, task, memory, search, world, node)
        record_move(memory, successor, edge_cost(edges, node, successor), expansions, expansions)
        work_left -= expansions + task.sight * task.sight
    return len(path)


@part
def _begin(edges: Edges, task: Task, memory: Memory, search: Backward) -> None:
    memory.counts[STAMP] += 1
    search.counts[HAS_BEGUN], search.counts[N_QUEUED], search.counts[KEYED_FROM] = 1, 0, memory.counts[POSITION]
    search.offset[0] = 0.0
    goal = Node(task.goal)
    _touch(memory, search, goal)
    search.rhs[goal] = 0.0
    _queue(edges, task, memory, search, goal)


@part
def _touch(memory: Memory, search: Backward, node: Node) -> None:
    tree = memory.tree
    if tree.stamps[node] != memory.counts[STAMP]:
        tree.stamps[node], tree.parents[node], memory.open.places[node] = memory.counts[STAMP], node, REMOVED
        tree.g[node] = search.rhs[node] = inf
        tree.depths[node] = search.levels[node] = 0


@part
def _follow_agent(edges: Edges, task: Task, memory: Memory, search: Backward) -> None:
    """No key has fallen by more than the way that the agent has come. Adding that to new keys keeps the old valid."""
    node = Node(memory.counts[POSITION])
    search.offset[0] += estimate(edges, task, node, search.counts[KEYED_FROM]) * (1 + task.rounding)
    search.counts[KEYED_FROM] = node
    _touch(memory, search, node)


@part
def _key(edges: Edges, task: Task, memory: Memory, search: Backward, node: Node) -> float:
    """Infinite where g needs no repair."""
    g, rhs, level = memory.tree.g[node], search.rhs[node], search.levels[node]
    h = estimate(edges, task, node, search.counts[KEYED_FROM])
    if rhs < g * (1 - task.rounding):
        return float(rhs + h * (1 + task.rounding) + search.offset[0])
    too_low = rhs > g or (rhs == g and level > memory.tree.depths[node]) if level else rhs > g * (1 + task.rounding)
    return float((g + h + search.offset[0]) * _AHEAD - _AHEAD_OF_ZERO) if too_low else inf


@part
def _queue(edges: Edges, task: Task, memory: Memory, search: Backward, node: Node) -> None:
    """A key that has risen stays as it is, and is put right when it comes first."""
    key, place = _key(edges, task, memory, search, node), int(memory.open.places[node])
    if key < (inf if place == REMOVED else memory.open.keys[place]):
        if place == REMOVED:
            place = search.counts[N_QUEUED]
            search.counts[N_QUEUED] += 1
        sift_up(memory.open, place, node, key)


@part
def _level(task: Task, memory: Memory, total: float, successor: Node) -> int:
    """Of the value `total`, by way of a successor. A step that is lost in rounding is free too."""
    is_free = total * (1 - 4 * task.rounding) <= memory.tree.g[successor]
    return int(memory.tree.depths[successor]) + 1 if is_free else 0


@part(inline=False)
def _look_ahead(edges: Edges, task: Task, memory: Memory, search: Backward, world: World, node: Node) -> None:
    """Work out a node's rhs anew."""
    if node == task.goal:
        return
    tree, least, level, best = memory.tree, inf, 0, node
    first, end = edges_in(edges, possible_row(edges, task, node))
    for edge in range(first, end):
        to = neighbour(edges, node, edge)
        if tree.stamps[to] == memory.counts[STAMP]:
            total = cost_as_seen(edges, task, memory, world, node, to, edges.rows.data[edge]) + tree.g[to]
            if total < least or (total == least < inf and _level(task, memory, total, to) < level):
                least, level, best = total, _level(task, memory, total, to), to
    _touch(memory, search, node)
    search.rhs[node], search.levels[node], tree.parents[node] = least, level, best
    _queue(edges, task, memory, search, node)


@part(inline=False)
def _look_ahead_around(edges: Edges, task: Task, memory: Memory, search: Backward, world: World, cell: Node) -> None:
    """Every step that a cell takes part in starts on it or beside it."""
    _look_ahead(edges, task, memory, search, world, cell)
    first, end = edges_in(edges, edges.unseen_rows[cell])
    for edge in range(first, end):
        _look_ahead(edges, task, memory, search, world, neighbour(edges, cell, edge))


@part(inline=False)
def _repair(edges: Edges, task: Task, memory: Memory, search: Backward, world: World) -> bool:
    """One slice of the paper's ComputeShortestPath. Returns whether the agent's g is right now."""
    tree, queue, start = memory.tree, memory.open, Node(memory.counts[POSITION])
    for _ in range(next_slice(edges, memory)):
        if not search.counts[N_QUEUED]:
            return True
        node, queued_key = queue.nodes[0], queue.keys[0]
        if queued_key >= tree.g[start] + search.offset[0] and _key(edges, task, memory, search, start) == inf:
            return True
        remove_least(queue, search.counts[N_QUEUED])
        search.counts[N_QUEUED] -= 1
        if _key(edges, task, memory, search, node) <= queued_key + abs(queued_key) * 1e-15:
            memory.counts[MOVE_EXPANSIONS] += 1
            if search.rhs[node] < tree.g[node]:
                _lower(edges, task, memory, search, world, node)
                continue
            _raise(edges, task, memory, search, world, node)
        _queue(edges, task, memory, search, node)
    return False


@part
def _lower(edges: Edges, task: Task, memory: Memory, search: Backward, world: World, node: Node) -> None:
    tree = memory.tree
    tree.g[node], tree.depths[node] = search.rhs[node], search.levels[node]
    first, end = arriving_edges(edges, task, world, node)
    for edge in range(first, end):
        origin = origin_of(edges, world, node, edge)
        total = cost_as_seen(edges, task, memory, world, origin, node, world.arriving.data[edge]) + tree.g[node]
        _touch(memory, search, origin)
        if total < search.rhs[origin] * (1 - task.rounding) or tree.parents[origin] == node:
            search.rhs[origin], tree.parents[origin] = total, node
            search.levels[origin] = _level(task, memory, total, node)
            _queue(edges, task, memory, search, origin)


@part
def _raise(edges: Edges, task: Task, memory: Memory, search: Backward, world: World, node: Node) -> None:
    tree = memory.tree
    tree.g[node] = inf
    first, end = arriving_edges(edges, task, world, node)
    for edge in range(first, end):
        origin = origin_of(edges, world, node, edge)
        if tree.stamps[origin] == memory.counts[STAMP] and tree.parents[origin] == node:
            _look_ahead(edges, task, memory, search, world, origin)


@part
def _next_step(edges: Edges, task: Task, memory: Memory, search: Backward, world: World, node: Node) -> Node:
    """The first successor that is as good as the best. Of free steps, only the parent is sure to lead on."""
    tree = memory.tree
    first, end = edges_in(edges, possible_row(edges, task, node))
    for edge in range(first, end):
        to = neighbour(edges, node, edge)
        if tree.stamps[to] == memory.counts[STAMP]:
            total = cost_as_seen(edges, task, memory, world, node, to, edges.rows.data[edge]) + tree.g[to]
            if total <= search.rhs[node] * (1 + task.rounding) and not _level(task, memory, total, to):
                return to
    return Node(tree.parents[node])


@part(inline=False)
def _look_round(edges: Edges, task: Task, memory: Memory, search: Backward, world: World) -> None:
    """See the cells in sight. One that is not as it was assumed to be counts as a change."""
    left, right, top, bottom = window(edges, memory.counts[POSITION], task.sight)
    for y in range(top, bottom):
        for x in range(left, right):
            cell = Node(x + (y << edges.shift))
            if not memory.seen[cell]:
                see(edges, task, memory, cell)
                if edges.has_costs or edges.first_rows[cell] != edges.unseen_rows[cell]:
                    _look_ahead_around(edges, task, memory, search, world, cell)
