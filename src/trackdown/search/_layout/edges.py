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
# The kinds of a map's terrain. Any mixture of them, by bitwise or, is a wall: a step stays within one kind.
LAND, WATER, WALL = 1, 2, 3


class Edges(NamedTuple):
    """A space as kernels take it.

    Attributes
    ----------
    rows
        The edges. The data are their costs, or on a map with costs their lengths.
    first_rows
        Each node's row of all its edges. On a map, eight more follow it: the edges that are worth trying after
        arriving in each direction, if no cell has a cost. That leaves out the many equally short orderings of steps.
    unseen_rows
        The rows that a map's cells would have without walls.
    directions
        Each edge's direction from 1 to 8, where there are rows for those.
    shift
        A map's cell ``(x, y)`` is the node ``x + (y << shift)``.
    least_cost
        No straight step of a map costs less.
    degree, longest_slice
        The most edges of one node, and as many expansions as take compiled code a fraction of a second.
    has_costs, cell_costs
        Whether a map's cells have costs, and then those by node. A step costs its length times the cell it enters.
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
    has_costs: bool = False
    cell_costs: Floats = np.empty(0)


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
def window(edges: Edges, cell: int, reach: int) -> tuple[int, int, int, int]:
    """The ranges of x and of y within `reach` of a cell."""
    x, y = coordinates(edges, cell)
    width, height = 1 << edges.shift, len(edges.first_rows) >> edges.shift
    return max(x - reach, 0), min(x + reach + 1, width), max(y - reach, 0), min(y + reach + 1, height)


@part
def step_cost(edges: Edges, edge: int, successor: Node) -> float:
    """The cost of an edge, which leads to `successor`."""
    length = edges.rows.data[edge]
    return float(length * edges.cell_costs[successor] if edges.has_costs else length)


@part
def edge_cost(edges: Edges, node: Node, successor: Node) -> float:
    """In the real world, whatever an agent has seen of it; infinite where there is no such edge."""
    cost = inf
    first, end = edges_in(edges, edges.first_rows[node])
    for edge in range(first, end):
        if neighbour(edges, node, edge) == successor:
            cost = step_cost(edges, edge, successor)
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


@part
def region_of(regions: Array, node: int) -> int:
    """Regions that a change has joined form a union-find forest. This finds the root, and halves the way there."""
    while regions[node] != node:
        regions[node] = regions[regions[node]]
        node = int(regions[node])
    return node
