"""What a search was asked, and the heuristic that it starts from."""

from math import sqrt
from typing import NamedTuple

from trackdown.core.arrays import Floats
from trackdown.core.jit import part
from trackdown.search._layout.edges import Edges, Node, coordinates

ZERO, MANHATTAN, EUCLIDEAN, OCTILE, TABLE = range(5)


class Task(NamedTuple):
    """A goal, and the settings of the algorithm.

    Attributes
    ----------
    heuristic, table
        One of the five kinds, and each node's value if that is `TABLE`.
    rounding
        Sums within a factor of ``1 + rounding`` count as equal.
    prunes
        Whether A* tries only the edges that suit the direction in which it arrived.
    budget, weight, avoids_depressions
        As the agents take them.
    explores, sight
        Whether the agent has to discover the map, and how far it sees then.
    surveys
        Whether a learning agent has to find out by itself if there is a path.
    one_way
        Whether TBA* may meet an edge that it cannot walk back.
    """

    goal: int
    heuristic: int
    table: Floats
    rounding: float
    prunes: bool
    budget: int = 1
    weight: float = 1.0
    avoids_depressions: bool = False
    explores: bool = False
    sight: int = 0
    surveys: bool = False
    one_way: bool = False


@part
def initial_heuristic(edges: Edges, task: Task, node: Node) -> float:
    """h(node) before any learning."""
    return estimate(edges, task, node, task.goal)


@part
def estimate(edges: Edges, task: Task, node: Node, target: int) -> float:
    """The heuristic's cost between two nodes. A table has its own target."""
    if task.heuristic == TABLE:
        return float(task.table[node])
    if task.heuristic == ZERO:
        return 0.0
    x, y = coordinates(edges, int(node))
    target_x, target_y = coordinates(edges, target)
    dx, dy = abs(x - target_x), abs(y - target_y)
    if task.heuristic == OCTILE:
        return edges.least_cost * (max(dx, dy) + (sqrt(2) - 1) * min(dx, dy))
    if task.heuristic == EUCLIDEAN:
        return edges.least_cost * sqrt(dx * dx + dy * dy)
    return edges.least_cost * (dx + dy)
