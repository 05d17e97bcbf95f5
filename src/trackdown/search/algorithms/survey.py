"""How a learning agent finds out that there is no path: a breadth-first flood from its node, a few nodes a move.

The flood follows the edges that the agent believes in, and those include all true ones. So if it runs dry with the
agent inside and the goal outside, there is no path. Otherwise another flood starts from where the agent is by then.
One that leaks out through a wall not yet seen must not go on for long, so each has a limit, twice that of the last.
"""

from trackdown.core.arrays import Array
from trackdown.core.jit import part
from trackdown.search._layout.edges import Edges, Node, edges_in, neighbour
from trackdown.search._layout.memory import N_SURVEYED, POSITION, SURVEY_HEAD, SURVEY_LIMIT, Memory, believed_row
from trackdown.search._layout.task import Task

_FIRST_LIMIT = 16


@part
def is_flooded(memory: Memory, places: Array, node: Node) -> bool:
    """The flood's queue is `memory.trace`. A node's entry in `places` counts only if the queue agrees."""
    return bool(places[node] < memory.counts[N_SURVEYED] and memory.trace[places[node]] == node)


@part
def _flood(memory: Memory, places: Array, node: Node) -> None:
    places[node] = memory.counts[N_SURVEYED]
    memory.trace[places[node]] = node
    memory.counts[N_SURVEYED] += 1


@part
def drop_survey(memory: Memory) -> None:
    """The next flood is a first one."""
    memory.counts[N_SURVEYED] = memory.counts[SURVEY_LIMIT] = 0


@part(inline=False)
def is_cut_off(edges: Edges, task: Task, memory: Memory, places: Array, steps: int) -> bool:
    """Go on with the flood for up to so many nodes. Returns whether it has shown that there is no path."""
    counts, position = memory.counts, Node(memory.counts[POSITION])
    if not counts[N_SURVEYED]:
        counts[SURVEY_HEAD], counts[SURVEY_LIMIT] = 0, max(2 * counts[SURVEY_LIMIT], _FIRST_LIMIT)
        _flood(memory, places, position)
    for _ in range(steps):
        node = memory.trace[counts[SURVEY_HEAD]]
        # An unseen node of a graph may lead anywhere.
        if node == task.goal or (task.explores and not edges.is_map and not memory.seen[node]):
            drop_survey(memory)
            return False
        first, end = edges_in(edges, believed_row(edges, task, memory, node))
        for edge in range(first, end):
            if not is_flooded(memory, places, neighbour(edges, node, edge)):
                _flood(memory, places, neighbour(edges, node, edge))
        counts[SURVEY_HEAD] += 1
        if counts[SURVEY_HEAD] == counts[N_SURVEYED]:
            is_inside = is_flooded(memory, places, position)  # It may have left by a door that has closed since.
            drop_survey(memory)
            return is_inside
        if counts[SURVEY_HEAD] == counts[SURVEY_LIMIT]:
            counts[N_SURVEYED] = 0
            return False
    return False
