"""The working memory of a search: its counters, its heuristic, and its tree.

The arrays have an entry for each node. Stamps and lists say which entries are in use, so no query clears them all.
"""

from typing import Any, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.search._layout.edges import Edges, Node, step_cost
from trackdown.search._layout.heap import Heap
from trackdown.search._layout.task import Task, initial_heuristic

# The slots of `Memory.counts`. First the agent's node, and the figures of a `Trip` in their order.
POSITION, MOVES, EXPANSIONS, MOST_EXPANSIONS, MOST_WORK, BUSIEST_MOVE, LEARNED = range(7)
# These two outlast a trip: the number of the present search, and the length of `touched`.
STAMP, N_TOUCHED = range(7, 9)
# The lengths of the other lists, and the node that TBA* traces back from next.
N_OPEN, N_CLOSED, N_PLANNED, N_TRACED, TRACE_HEAD = range(9, 14)
# A move that a slice left unfinished: what it is doing, its expansions, and the nodes that its learning has swept.
PHASE, MOVE_EXPANSIONS, MOVE_SWEPT = range(14, 17)
# 1 once the agent knows that no path leads from its node to the goal.
NO_PATH = 17
# TBA*: the steps of tracing that expansions have yet to pay for, and 1 if the map has changed since its search began.
TRACE_DEBT, OUTDATED = range(18, 20)
# A learning agent's flood: the length of its queue, the next place in that, and the place at which it is given up.
N_SURVEYED, SURVEY_HEAD, SURVEY_LIMIT = range(20, 23)
_N_COUNTS = 23

IDLE, SEARCHING, LEARNING = range(3)
_UNTOUCHED = -1.0


class Tree(NamedTuple):
    """What A* knows of each node. The entries count only where `stamps` has the present search's `STAMP`.

    `g` is the cost of the best path so far from the root. That path has `depths` steps, and its last one comes from
    `parents` in the direction `arrivals`.
    """

    stamps: Array
    g: Floats
    parents: Array
    depths: Array
    arrivals: Array


class Memory(NamedTuple):
    """All that a search or an agent changes.

    Attributes
    ----------
    cost
        One number: the cost of the trip so far.
    h, touched
        The heuristic, worked out as nodes are first touched; and the list of those nodes.
    seen
        The cells whose true edges an exploring agent knows.
    open, closed
        A*'s two lists.
    plan, trace
        The path that the agent follows, and the part of the next one that TBA* has traced back. A learning
        agent keeps the queue of its survey in `trace`.
    """

    counts: Ints
    cost: Floats
    h: Floats
    touched: Array
    seen: Array
    tree: Tree
    open: Heap
    closed: Array
    plan: Array
    trace: Array


class MemoryPool:
    """Lends fresh memory. After the first time, that costs nothing in proportion to the space."""

    def __init__(self, n_nodes: int) -> None:
        self._size = n_nodes + 1
        self.fresh: list[Memory] = []
        # These are wiped on their next use, since no kernel can be called as Python ends.
        self.used: list[Memory] = []
        # A* with buckets has another kind of memory.
        self.buckets: list[Any] = []

    def borrow(self) -> Memory:
        """Append it to `fresh` or `used` afterwards. Threads share a pool, so the lists are popped unasked."""
        try:
            return self.fresh.pop()
        except IndexError:
            pass
        try:
            memory = self.used.pop()
        except IndexError:
            return self._allocate()
        _wipe(memory)
        return memory

    def _allocate(self) -> Memory:
        size = self._size
        touched, parents, open_nodes, closed, plan, trace = np.empty((6, size), Node)
        depths, places = np.empty((2, size), np.int32)
        return Memory(
            counts=np.zeros(_N_COUNTS, np.intp),
            cost=np.zeros(1),
            h=np.full(size, _UNTOUCHED),
            touched=touched,
            seen=np.zeros(size, np.bool_),
            tree=Tree(np.zeros(size, np.int64), np.empty(size), parents, depths, np.empty(size, np.uint8)),
            open=Heap(open_nodes, np.empty(size), places),
            closed=closed,
            plan=plan,
            trace=trace,
        )


@part
def forget(memory: Memory) -> None:
    """Make used memory fresh, in time that follows what was touched."""
    for k in range(memory.counts[N_TOUCHED]):
        node = memory.touched[k]
        memory.h[node] = _UNTOUCHED
        memory.seen[node] = False
    stamp = memory.counts[STAMP]
    for slot in range(_N_COUNTS):
        memory.counts[slot] = 0
    memory.counts[STAMP] = stamp


@kernel(work=lambda memory: memory.counts[N_TOUCHED], fixed_types=True)
def _wipe(memory: Memory) -> None:
    forget(memory)


@part
def heuristic(edges: Edges, task: Task, memory: Memory, node: Node) -> float:
    """h(node) as it stands."""
    value = memory.h[node]
    if value < 0:
        value = initial_heuristic(edges, task, node)
        memory.h[node] = value
        memory.touched[np.uint64(memory.counts[N_TOUCHED])] = node
        memory.counts[N_TOUCHED] += 1
    return float(value)


@kernel(work=lambda edges, task, h, nodes, values: 3 * len(nodes), fixed_types=True)
def fill_heuristic(edges: Edges, task: Task, h: Floats, nodes: Ints, values: Floats) -> None:
    """The heuristic of many nodes, without touching them."""
    for k in range(len(nodes)):
        node = Node(nodes[k])
        values[k] = initial_heuristic(edges, task, node) if h[node] < 0 else h[node]


def reset_heuristic(edges: Edges, task: Task, memory: Memory) -> None:
    """Put the initial heuristic back on the touched nodes. They stay listed, since some may have been seen."""
    nodes = memory.touched[: memory.counts[N_TOUCHED]].astype(np.intp)
    values = np.empty(len(nodes))
    memory.h[nodes] = _UNTOUCHED
    fill_heuristic(edges, task, memory.h, nodes, values)
    memory.h[nodes] = values


@part
def see(edges: Edges, task: Task, memory: Memory, node: Node) -> None:
    """Mark a node as seen."""
    heuristic(edges, task, memory, node)  # Puts it on the list of what to forget.
    memory.seen[node] = True


@part
def believed_row(edges: Edges, task: Task, memory: Memory, node: Node) -> int:
    """The row of all the edges that the agent believes a node to have."""
    unseen = task.explores and not memory.seen[node]
    return int(edges.unseen_rows[node] if unseen else edges.first_rows[node])


@part
def believed_cost(edges: Edges, task: Task, memory: Memory, node: Node, edge: int, successor: Node) -> float:
    """The cost of an edge in a node's `believed_row`. Steps from an unseen cell are as cheap as any."""
    if edges.has_costs and task.explores and not memory.seen[node]:
        return float(edges.rows.data[edge] * edges.least_cost)
    return step_cost(edges, edge, successor)


@part
def give_up(memory: Memory, expansions: int) -> None:
    """End the trip, since so many last expansions have shown that there is no path."""
    counts = memory.counts
    counts[MOST_EXPANSIONS] = max(counts[MOST_EXPANSIONS], expansions)
    counts[EXPANSIONS] += expansions
    counts[PHASE], counts[N_PLANNED], counts[NO_PATH] = IDLE, 0, 1


@part
def record_move(memory: Memory, successor: Node, cost: float, expansions: int, work: int) -> None:
    """Move the agent, and add to the figures of its trip."""
    counts = memory.counts
    if work > counts[MOST_WORK]:
        counts[MOST_WORK] = work
        counts[BUSIEST_MOVE] = counts[MOVES]
    counts[MOST_EXPANSIONS] = max(counts[MOST_EXPANSIONS], expansions)
    counts[EXPANSIONS] += expansions
    counts[MOVES] += 1
    counts[POSITION] = successor
    memory.cost[0] += cost
