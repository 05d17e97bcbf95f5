"""What LRTA* and LSS-LRTA* share: a learned heuristic, which has to stay true when the map changes.

A cell that closes or gets dearer leaves h an underestimate. One that opens or gets cheaper may not. Dijkstra's
algorithm, backwards from the change, then restores

    h(s) <= weight * c(s, n) + h(n)    for every edge from s to n

It visits only the values that it lowers, so the agent keeps the rest of what it has learned.

Sun, Koenig and Yeoh (2008), "Generalized Adaptive A*".
"""

from math import inf

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel, part
from trackdown.search._layout.edges import Edges, Node, edges_in, neighbour
from trackdown.search._layout.heap import REMOVED, remove_least, sift_up
from trackdown.search._layout.memory import (
    IDLE,
    LEARNING,
    N_CLOSED,
    N_OPEN,
    N_TOUCHED,
    PHASE,
    STAMP,
    Memory,
    believed_cost,
    believed_row,
    heuristic,
)
from trackdown.search._layout.task import Task, initial_heuristic
from trackdown.search.agent import Agent
from trackdown.search.algorithms.survey import drop_survey, is_flooded
from trackdown.search.stalling import PATIENT_TRIALS, StallWatch, fill_between_trials

_NO_SURVEY = np.empty(0, Node)


class Learner(Agent):
    """An agent that raises its heuristic as it goes."""

    _own_state = (*Agent._own_state, "_watch", "_survey")
    _survey: Array = _NO_SURVEY

    def _begin_trip(self) -> None:
        self._watch = None
        self._prepare()

    def _prepare(self) -> None:
        """Take the precautions that the space calls for."""
        space = self._space
        if space._scale.has_tiny_edges and (self._watch is None or self._watch.tiny_cost != space._scale.tiny_cost):
            self._watch = StallWatch(space._scale.tiny_cost)
        if (space._may_be_cut or not self._knows_space) and self._gives_up and not self._task.surveys:
            self._task = self._task._replace(surveys=True)
            self._survey = np.empty(len(self._memory.h), Node)

    def _before_trial(self, number: int) -> None:
        if self._watch is not None and number % PATIENT_TRIALS == 0:
            fill_between_trials(self._edges, self._task, self._memory, self._watch.tiny_cost)

    def _abandon_move(self) -> None:
        memory = self._memory
        if memory.counts.item(PHASE) == LEARNING:  # Put the old h back.
            closed = memory.closed[: memory.counts[N_CLOSED]]
            memory.h[closed] = memory.tree.g[closed]
        memory.counts[PHASE] = IDLE

    def _adapt(self, cells: list[int], *, cheaper: bool, afresh: bool) -> None:
        self._prepare()
        _absorb(self._edges, self._task, self._memory, self._survey, np.array(cells, Node), cheaper and not afresh)


def _work_of_absorbing(edges: Edges, task: Task, memory: Memory, survey: Array, cells: Array, cheaper: bool) -> int:
    return 20 * len(cells) + cheaper * 50 * memory.counts.item(N_TOUCHED)


@kernel(work=_work_of_absorbing, fixed_types=True)
def _absorb(edges: Edges, task: Task, memory: Memory, survey: Array, cells: Array, cheaper: bool) -> None:
    """Drop a survey that the changed cells touch, and if one may be `cheaper`, lower what now overestimates."""
    memory.counts[STAMP] += 1
    memory.counts[N_OPEN] = 0
    if cheaper:
        for cell in cells:
            _learn_on(edges, task, memory, cell)
    for cell in cells:
        _note_change(edges, task, memory, survey, cell, cheaper)
        first, end = edges_in(edges, edges.unseen_rows[cell])
        for edge in range(first, end):
            _note_change(edges, task, memory, survey, neighbour(edges, cell, edge), cheaper)
    while memory.counts[N_OPEN]:
        node = memory.open.nodes[0]
        remove_least(memory.open, memory.counts[N_OPEN])
        memory.counts[N_OPEN] -= 1
        first, end = edges_in(edges, edges.unseen_rows[node])
        for edge in range(first, end):
            _lower(edges, task, memory, neighbour(edges, node, edge))


@part(inline=False)
def _backed_up(edges: Edges, task: Task, memory: Memory, node: Node) -> float:
    least = inf
    first, end = edges_in(edges, believed_row(edges, task, memory, node))
    for edge in range(first, end):
        successor = neighbour(edges, node, edge)
        cost = believed_cost(edges, task, memory, node, edge, successor)
        least = min(least, task.weight * cost + heuristic(edges, task, memory, successor))
    return least


@part
def _learn_on(edges: Edges, task: Task, memory: Memory, cell: Node) -> None:
    """A cell that was a wall has learned nothing, and would drag all its surroundings down."""
    value = _backed_up(edges, task, memory, cell)
    if cell != task.goal and heuristic(edges, task, memory, cell) < value < inf:
        memory.h[cell] = value


@part(inline=False)
def _note_change(edges: Edges, task: Task, memory: Memory, survey: Array, cell: Node, cheaper: bool) -> None:
    if task.surveys and is_flooded(memory, survey, cell):
        drop_survey(memory)
    if cheaper:
        _lower(edges, task, memory, cell)


@part(inline=False)
def _lower(edges: Edges, task: Task, memory: Memory, node: Node) -> None:
    """If h(node) is too high, lower it, and queue the node so that its neighbours follow."""
    initial = initial_heuristic(edges, task, node)
    if memory.h[node] <= initial:
        return
    value = max(_backed_up(edges, task, memory, node), initial)
    if value * (1 + 100 * task.rounding) < memory.h[node]:
        memory.h[node] = value
        counts, stamps = memory.counts, memory.tree.stamps
        place = int(memory.open.places[node]) if stamps[node] == counts[STAMP] else REMOVED
        if place == REMOVED:
            stamps[node], place = counts[STAMP], counts[N_OPEN]
            counts[N_OPEN] += 1
        sift_up(memory.open, place, node, value)
