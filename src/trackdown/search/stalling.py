"""Get a learning agent out of a depression that would hold it for a lifetime.

An agent leaves a depression by raising the heuristic in it, and a move raises it by about the cost of an edge. With
edges of 1e-13 beside a way out of cost 1, that takes 1e13 moves. Those moves would only bring h on the depression D
towards the solution of

    h(s) = max(h(s), min over the neighbours n of weight * c(s, n) + h(n))    for s in D, with h fixed outside D

so Dijkstra's algorithm, backwards from the ways out, finds that solution at once. It is LSS-LRTA*'s learning step, and
keeps a heuristic that never overestimates so, to rounding.

Depressions can nest. The inner one then has to be filled again after each small step of the outer, so the pace of
learning is also measured, and a second filling of a node takes in all that the agent has walked since the first.
"""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from math import inf, nextafter

import numpy as np

from trackdown.core.arrays import Array
from trackdown.search._layout.edges import Edges, Node, edges_in, neighbour
from trackdown.search._layout.memory import LEARNED, N_TOUCHED, Memory, believed_cost, believed_row, give_up, heuristic
from trackdown.search._layout.task import Task

_FIRST_STRETCH = 1024
# An agent is circling if a stretch has this many moves for each of its nodes.
_MOVES_A_NODE = 256
# The depression takes in what lies behind edges of up to this many of the stretch's mean steps.
_SIMILAR = 16
# Circling that takes fewer moves in all, about a second of them, is left to the agent.
_HOPELESS_MOVES = 2**24
# Repeated trips are left to themselves for this many.
PATIENT_TRIALS = 256


class StallWatch:
    """Follows a trip in stretches, each twice as long as the last. An edge is tiny if it costs under `tiny_cost`."""

    def __init__(self, tiny_cost: float) -> None:
        self.tiny_cost = tiny_cost
        self._circled = 0
        # The nodes of all filled stretches, and of any stretch since the first of those.
        self._filled: set[int] = set()
        self._since_filling: set[int] = set()
        # The heuristic on the last stretch's nodes, if the agent circled in it.
        self._last_values: dict[int, float] = {}
        self._begin_stretch(_FIRST_STRETCH, learned=0)

    def _begin_stretch(self, moves: int, learned: int) -> None:
        self.moves_left = self._stretch = moves
        self._visited: set[int] = set()
        self._learned_before = learned

    def see(self, edges: Edges, task: Task, memory: Memory, walked: Array) -> None:
        """Take the next moves, up to `moves_left`. At the end of a stretch, fill the depression if it is hopeless."""
        self._visited.update((np.unique(walked) if len(walked) > 1 else walked).tolist())
        self.moves_left -= len(walked)
        if self.moves_left:
            return
        is_circling = self._stretch >= _MOVES_A_NODE * len(self._visited) and task.goal not in self._visited
        self._circled += self._stretch * is_circling
        nodes = list(self._visited) if is_circling else []
        values = dict(zip(nodes, memory.h[nodes].tolist(), strict=True))
        filled = is_circling and self._fill(_Beliefs(edges, task, memory), self._pace(values))
        self._last_values = {} if filled else values
        if filled:
            self._filled |= self._visited
        if self._filled:
            self._since_filling |= self._visited
        self._begin_stretch(_FIRST_STRETCH if filled else 2 * self._stretch, memory.counts.item(LEARNED))

    def _pace(self, values: dict[int, float]) -> float:
        """How much a move of this stretch has raised the heuristic, or inf if that is not known."""
        rise = sum(value - self._last_values.get(node, -inf) for node, value in values.items())
        return rise / self._stretch if rise > 0 else inf

    def _fill(self, beliefs: "_Beliefs", pace: float) -> bool:
        all_tiny = max(map(beliefs.cheapest_edge, self._visited)) < self.tiny_cost
        if not all_tiny and pace >= self.tiny_cost:
            return False
        # Edges of cost 0 teach nothing, so the pace is that of the tiny ones among them.
        nearby = beliefs.flood(self._visited, 0)
        step = max((cost for cost in map(beliefs.cheapest_paid_edge, nearby) if cost < self.tiny_cost), default=0)
        if all_tiny:
            pace = min(pace, 2 * beliefs.task.weight * step)
        # An edge that is lost in the rounding of h teaches nothing, however often it is walked.
        if beliefs.memory.counts[LEARNED] == self._learned_before:
            pace = 0
        inside = beliefs.flood(self._visited, _SIMILAR * step)
        if not self._filled.isdisjoint(self._visited):
            inside, pace = inside | self._since_filling, 0
        # The survey, too, goes on only while the agent learns.
        if beliefs.task.surveys and beliefs.is_prison(inside):
            give_up(beliefs.memory, 0)
            return False
        return beliefs.fill(inside, max(_HOPELESS_MOVES - self._circled, 0) * pace)


def fill_between_trials(edges: Edges, task: Task, memory: Memory, tiny_cost: float) -> None:
    """An agent that gets out of such depressions by itself raises them as slowly, a little on each trip."""
    beliefs = _Beliefs(edges, task, memory)
    touched = memory.touched[: memory.counts[N_TOUCHED]].tolist()
    seeds = {node for node in touched if node != task.goal and beliefs.cheapest_edge(node) < tiny_cost}
    beliefs.fill(beliefs.flood(seeds, tiny_cost), least_rise=0)


class _Beliefs:
    """The edges and the heuristic as the agent knows them."""

    def __init__(self, edges: Edges, task: Task, memory: Memory) -> None:
        self.edges, self.task, self.memory = edges, task, memory

    def h(self, node: int) -> float:
        return heuristic(self.edges, self.task, self.memory, Node(node))

    def edges_from(self, node: int) -> Iterator[tuple[int, float]]:
        row = believed_row(self.edges, self.task, self.memory, Node(node))
        for edge in range(*edges_in(self.edges, row)):
            successor = neighbour(self.edges, Node(node), edge)
            yield int(successor), believed_cost(self.edges, self.task, self.memory, Node(node), edge, successor)

    def cheapest_edge(self, node: int) -> float:
        return min((cost for _, cost in self.edges_from(node)), default=inf)

    def cheapest_paid_edge(self, node: int) -> float:
        return min((cost for _, cost in self.edges_from(node) if cost), default=inf)

    def fill(self, inside: set[int], least_rise: float) -> bool:
        """Raise h `inside` to where it would settle, if that is over `least_rise` in all. Returns whether it was."""
        raised = {node: value for node, value in self.settled(inside).items() if value > self.h(node)}
        if sum(value - self.h(node) for node, value in raised.items()) <= least_rise:
            return False
        self.memory.h[list(raised)] = list(raised.values())
        self.memory.counts[LEARNED] += len(raised)
        return True

    def is_prison(self, inside: set[int]) -> bool:
        """Whether no edge leads out. An unseen node of a graph may lead anywhere."""
        if self.task.explores and not self.edges.is_map and not self.memory.seen[list(inside)].all():
            return False
        return all(successor in inside for node in inside for successor, _ in self.edges_from(node))

    def flood(self, seeds: set[int], most_cost: float) -> set[int]:
        """The nodes that edges of up to `most_cost` lead to, short of the goal."""
        inside, stack = set(seeds), list(seeds)
        while stack:
            for successor, cost in self.edges_from(stack.pop()):
                if cost <= most_cost and successor not in inside and successor != self.task.goal:
                    inside.add(successor)
                    stack.append(successor)
        return inside

    def settled(self, inside: set[int]) -> dict[int, float]:
        """The least cost from each node `inside` through a way out. Sums round up, so that every step leads down."""
        arrivals: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for node in inside:
            for successor, cost in self.edges_from(node):
                arrivals[successor].append((node, self.task.weight * cost))
        frontier = [(self.h(node), node) for node in arrivals if node not in inside]
        heapify(frontier)
        values: dict[int, float] = {}
        while frontier:
            value, node = heappop(frontier)
            if node not in values:
                values[node] = value
                for origin, cost in arrivals[node]:
                    heappush(frontier, (max(nextafter(cost + value, inf), self.h(origin)), origin))
        return {node: value for node, value in values.items() if node in inside}
