"""The state of a search that runs backwards from the goal, and the edges as such a search believes them to be."""

from math import inf
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats, Ints
from trackdown.core.jit import part
from trackdown.search._layout.edges import WALL, Edge, Edges, Node, coordinates, neighbour
from trackdown.search._layout.memory import Memory
from trackdown.search._layout.task import Task

# The slots of `Backward.counts`: whether a search has begun, the length of its queue, and the node that the agent was
# on when keys were last worked out.
HAS_BEGUN, N_QUEUED, KEYED_FROM = range(3)


class Backward(NamedTuple):
    """What D* Lite keeps besides `Memory.tree`, which has g, its level as the depth, and the successor as the parent.

    Attributes
    ----------
    offset
        One number: the paper's k_m, by which the keys have risen as the agent has moved.
    rhs, levels
        Each node's least c + g over its successors, and how many free steps the way there begins with.
    """

    counts: Ints
    offset: Floats
    rhs: Floats
    levels: Array


class World(NamedTuple):
    """The edges turned round, which on a map are the same rows; and a map's terrain, in rows by y."""

    arriving: CSR
    terrain: Array


def new_backward(n_nodes: int) -> Backward:
    """Entries count only where the tree's stamps say so, so none is written here."""
    return Backward(np.zeros(3, np.intp), np.zeros(1), np.empty(n_nodes), np.empty(n_nodes, np.int32))


@part
def possible_row(edges: Edges, task: Task, node: Node) -> int:
    """The row of the edges that a node may have. `cost_as_seen` tells which of those an explorer has ruled out."""
    return int(edges.unseen_rows[node] if task.explores else edges.first_rows[node])


@part
def arriving_edges(edges: Edges, task: Task, world: World, node: Node) -> tuple[Edge, Edge]:
    """The first of the edges that may lead to a node, and the one after the last."""
    row = possible_row(edges, task, node)
    return world.arriving.indptr[np.uint64(row)], world.arriving.indptr[np.uint64(row + 1)]


@part
def origin_of(edges: Edges, world: World, node: Node, edge: int) -> Node:
    """Where one of the `arriving_edges` comes from."""
    return neighbour(edges, node, edge) if edges.is_map else Node(world.arriving.indices[edge])


@part
def cost_as_seen(edges: Edges, task: Task, memory: Memory, world: World, node: Node, to: Node, length: float) -> float:
    """The cost of a step. An explorer takes each unseen cell to be open, and as cheap as any."""
    if task.explores:
        x, y = coordinates(edges, int(node))
        to_x, to_y = coordinates(edges, int(to))
        crossed = 0
        for cell_x, cell_y in (x, y), (to_x, y), (x, to_y), (to_x, to_y):
            if memory.seen[cell_x + (cell_y << edges.shift)]:
                crossed |= int(world.terrain[cell_y, cell_x])
        if crossed == WALL:
            return inf
        if not memory.seen[to]:
            return length * edges.least_cost
    return float(length * edges.cell_costs[to]) if edges.has_costs else length
