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


@part
def initial_heuristic(edges: Edges, task: Task, node: Node) -> float:
    """h(node) before any learning."""
    if task.heuristic == TABLE:
        return float(task.table[node])
    if task.heuristic == ZERO:
        return 0.0
    x, y = coordinates(edges, int(node))
    goal_x, goal_y = coordinates(edges, task.goal)
    dx, dy = abs(x - goal_x), abs(y - goal_y)
    if task.heuristic == OCTILE:
        return edges.least_cost * (max(dx, dy) + (sqrt(2) - 1) * min(dx, dy))
    if task.heuristic == EUCLIDEAN:
        return edges.least_cost * sqrt(dx * dx + dy * dy)
    return edges.least_cost * (dx + dy)
