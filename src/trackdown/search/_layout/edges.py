"""The edges of graphs and maps alike, as sparse rows.

In a graph each node has a row of its own, and the columns are the nodes that its edges lead to. On a map the columns
are steps, counted from the cell to the northwest, so all cells with the same surroundings can share their rows.
"""

from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats
from trackdown.core.jit import kernel, part

# Nodes and edges are unsigned, which spares compiled code its test for a negative index.
Node: TypeAlias = np.uint32
Edge: TypeAlias = np.uint64
# As a direction of arrival: none, so that all edges are worth trying.
ANY_DIRECTION = 0


class Edges(NamedTuple):
    """A space as kernels take it.

    Attributes
    ----------
    rows
        The edges, with their costs as the data.
    first_rows
        Each node's row of all its edges. On a map without costs, eight more follow it: the edges that are worth trying
        after arriving in each direction. That leaves out the many equally short orderings of the same steps.
    unseen_rows
        The rows that a map's cells would have without walls.
    directions
        Each edge's direction from 1 to 8, where there are rows for those.
    shift
        A map's cell ``(x, y)`` is the node ``x + (y << shift)``.
    least_cost
        Of a map's straight steps.
    degree, longest_slice
        The most edges of one node, and as many expansions as take compiled code a fraction of a second.
    """

    rows: CSR
    first_rows: Array
    unseen_rows: Array
    directions: Array
    is_map: bool
    shift: int
    least_cost: float
    degree: int
    longest_slice: int


@part
def edges_in(edges: Edges, row: int) -> tuple[Edge, Edge]:
    """The first edge of a row, and the one after its last."""
    return edges.rows.indptr[np.uint64(row)], edges.rows.indptr[np.uint64(row + 1)]


@part
def neighbour(edges: Edges, node: Node, edge: int) -> Node:
    """Where one of a node's edges leads."""
    column_zero = int(node) - (1 << edges.shift) - 1 if edges.is_map else 0
    return Node(column_zero + int(edges.rows.indices[edge]))


@part
def coordinates(edges: Edges, cell: int) -> tuple[int, int]:
    """The x and y of a map's node."""
    return cell & ((1 << edges.shift) - 1), cell >> edges.shift


@part
def edge_cost(edges: Edges, node: Node, successor: Node) -> float:
    """In the real world, whatever an agent has seen of it; infinite where there is no such edge."""
    cost = inf
    first, end = edges_in(edges, edges.first_rows[node])
    for edge in range(first, end):
        if neighbour(edges, node, edge) == successor:
            cost = edges.rows.data[edge]
    return cost


@kernel(work=lambda edges, path, costs: 3 * edges.degree * len(path))
def fill_step_costs(edges: Edges, path: Array, costs: Floats) -> None:
    """The cost of the step to each node of a path but the first."""
    for move in range(1, len(path)):
        costs[move] = edge_cost(edges, path[move - 1], path[move])


def _edge_count(edges: Edges) -> int:
    """At most; a map's cells share their rows."""
    return edges.degree * len(edges.first_rows) if edges.is_map else len(edges.rows.data)


@kernel(work=lambda edges: 2 * (len(edges.first_rows) + _edge_count(edges)), allocates=True)
def connected_regions(edges: Edges) -> Array:
    """For each node, the lowest one that it is connected to, by depth-first search."""
    count = len(edges.first_rows)
    regions = np.full(count, -1, np.int32)
    stack = np.empty(count, np.uint32)
    for seed in range(count):
        if regions[seed] >= 0:
            continue
        regions[seed] = seed
        stack[0], size = seed, 1
        while size:
            size -= 1
            node = stack[size]
            first, end = edges_in(edges, edges.first_rows[node])
            for edge in range(first, end):
                successor = neighbour(edges, node, edge)
                if regions[successor] < 0:
                    regions[successor] = seed
                    stack[size] = successor
                    size += 1
    return regions
