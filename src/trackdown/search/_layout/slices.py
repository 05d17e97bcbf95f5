"""How much a kernel may search before it returns to Python.

A kernel that runs until it is done works in slices, and keeps an unfinished move in its memory. Between slices Python
hears Ctrl-C. They start short and grow with the work done, so a small search ends before anything is compiled, and a
large one is compiled early on.
"""

from trackdown.core.arrays import Array
from trackdown.core.jit import part
from trackdown.search._layout.edges import Edges
from trackdown.search._layout.memory import EXPANSIONS, MOVE_EXPANSIONS, MOVE_SWEPT, Memory
from trackdown.search._layout.task import Task

_EDGES_IN_LONGEST = 2**22
_LONGEST_OVER_FIRST = 256
# What an expansion costs uncompiled, in the steps that a kernel's `work` counts.
_STEPS_A_NODE, _STEPS_AN_EDGE = 20, 4


def longest_slice(degree: int) -> int:
    """In expansions, if a node has up to `degree` edges."""
    return max(_EDGES_IN_LONGEST // max(degree, 1), 1)


@part
def next_slice(edges: Edges, memory: Memory) -> int:
    """How many nodes a kernel may expand, or sweep, in this call."""
    done = memory.counts[EXPANSIONS] + memory.counts[MOVE_EXPANSIONS] + memory.counts[MOVE_SWEPT]
    return slice_after(edges, done)


@part
def slice_after(edges: Edges, done: int) -> int:
    """The same, after so many."""
    return int(min(edges.longest_slice // _LONGEST_OVER_FIRST + 1 + 3 * done, edges.longest_slice))


def work_of_search(edges: Edges, task: Task, memory: Memory, *_: object) -> int:
    """Of one slice of a search that has no budget."""
    return work_of_expansions(edges, min(next_slice(edges, memory), len(edges.first_rows)))


def work_of_moves(edges: Edges, task: Task, memory: Memory, path: Array, *_: object) -> int:
    """Of one slice of moves that each keep to the budget."""
    return work_of_expansions(
        edges, min(next_slice(edges, memory), len(path) * min(task.budget, len(edges.first_rows)))
    )


def work_of_expansions(edges: Edges, expansions: int) -> int:
    """In the steps that a kernel's `work` counts."""
    return expansions * (_STEPS_A_NODE + _STEPS_AN_EDGE * edges.degree)
