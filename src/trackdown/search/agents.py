"""Agents that can be stepped from a game loop, or run to the goal in compiled code."""

from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError, TrackdownError
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint
from trackdown.search import _engine as engine
from trackdown.search import _realtime
from trackdown.search._engine import Edges, Memory, Task
from trackdown.search.maps import Map
from trackdown.search.space import Heuristic, Learned, Space, Ties
from trackdown.search.stalling import PATIENCE, Watch


@dataclass(frozen=True, eq=False)
class Trip:
    """One journey from the start. If there is no path, `found` is False and `cost` is infinite.

    Attributes
    ----------
    most_expansions, busiest_move
        The most expansions for one move; and the move, from 0, that took the most work, with its `most_work`.
    learned
        How many times a heuristic value was raised.
    """

    found: bool
    cost: float
    moves: int
    expansions: int
    most_expansions: int
    most_work: int
    busiest_move: int
    learned: int
    _space: Space = field(repr=False)
    _nodes: Array | None = field(repr=False)

    @cached_property
    def path(self) -> list[Any]:
        """The nodes visited, with the start and the goal; empty if there is no path."""
        if self._nodes is None:
            raise InputError("this trip was run with keep_path=False")
        return self._space.names(self._nodes)

    def __repr__(self) -> str:
        figures = f"cost={self.cost:.6g}, moves={self.moves}, expansions={self.expansions}"
        return f"Trip({figures if self.found else 'no path'})"


class Agent:
    """A*, which finds the whole path before its first move; and the base of the real-time agents.

    The path is optimal if the heuristic never overestimates, as the default one does not.

    Parameters
    ----------
    heuristic
        "zero", "manhattan", "euclidean" or "octile"; or your own, as a function of a node and the goal, a
        mapping or an array. Your own is tabulated first, which takes time in proportion to the space.
    ties
        "lowest" or "highest" node first; or a list of preferred nodes, or on a map of directions.
    """

    _moves: ClassVar[Callable[[Edges, Task, Memory, Array], int]] = engine.astar_moves

    def __init__(
        self, space: Space, start: Any, goal: Any, *, heuristic: Heuristic = None, ties: Ties = "lowest"
    ) -> None:
        self.space = _space(space)
        self._start = space.node(start, "the start")
        self._task = space.task(goal, heuristic)
        self._edges = space.ordered(ties, self._task.goal)
        self.reachable = space.connects(self._start, self._task.goal)
        self._memory = space.borrow()
        self.restart()

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            self.space.give_back(self._memory)

    def __copy__(self) -> Self:
        """The copy goes on by itself, in the same space. Shared memory would be given back twice."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _memory=deepcopy(self._memory), _walked=copy(self._walked))
        return twin

    def restart(self) -> None:
        """Go back to the start for another trip. What was learned or seen stays."""
        counts = self._memory.counts
        if counts.item(engine.PHASE) == engine.LEARNING:  # Ctrl-C came in the middle of a move.
            closed = self._memory.closed[: counts[engine.CLOSED]]
            self._memory.h[closed] = self._memory.g[closed]
        counts[: engine.STAMP], counts[engine.OPEN :], self._memory.cost[0] = 0, 0, 0
        counts[engine.AT] = self._start
        self._walked: list[Array] | None = [np.array([self._start], np.int32)]

    @property
    def position(self) -> Any:
        """The node that the agent is on."""
        return self.space.names(self._memory.counts[:1])[0]

    @property
    def done(self) -> bool:
        """Whether the agent has arrived, or there is no path."""
        return not self.reachable or self._memory.counts.item(engine.AT) == self._task.goal

    @property
    def expansions(self) -> int:
        """How many nodes this trip has expanded so far."""
        return int(self._memory.counts[engine.EXPANSIONS])

    @property
    def heuristic(self) -> Floats:
        """The heuristic as it stands: by node for a graph, and by open cell for a map."""
        nodes = self.space.nodes
        engine.heuristic_values(self._edges, self._task, self._memory, nodes, values := np.empty(len(nodes)))
        learned = values.view(Learned)
        learned.made_for = self.space, self._task.goal
        return learned

    def step(self, moves: int = 1) -> Any:
        """Make one move, or several, and return the new position. None means that the agent was `done`."""
        if self.done:
            return None
        left = moves if type(moves) is int and moves >= 0 else checks.whole_number(moves, "moves", least=0)
        while left:
            left -= len(self._walk(left))
            if left and self.done:
                break
        return self.position

    def _walk(self, moves: int) -> Array:
        """Up to so many moves, in a fraction of a second. A move that needs longer goes on in the next call."""
        nodes = np.empty(min(moves, self._edges.slice), np.int32)
        made = type(self)._moves(self._edges, self._task, self._memory, nodes)
        nodes = nodes if made == len(nodes) else nodes[:made].copy()
        if self._walked is not None:
            self._walked.append(nodes)
        return nodes

    def run(self, *, keep_path: bool = True, max_moves: int | None = None) -> Trip:
        """Go the rest of the way.

        Parameters
        ----------
        max_moves
            An error if the trip needs more. By default the error comes once the agent circles among a few nodes
            for millions of moves with no end in sight, as where edges are tiny beside the way out.
        """
        self._walked = self._walked if keep_path else None
        limit = 2**62 if max_moves is None else checks.whole_number(max_moves, "max_moves", least=0)
        moves, batch, watch = self._memory.counts.item(engine.MOVES), 1024, None
        while not self.done:
            if moves >= limit:
                raise TrackdownError(f"the agent has not arrived after {moves:,} moves; raise max_moves")
            checkpoint()
            walked = self._walk(min(batch, limit - moves))
            moves, batch = moves + len(walked), min(4 * batch, 2**20)
            if moves > PATIENCE and max_moves is None and not self.done:
                watch = watch or Watch(self.space, self._memory.cost.item(0), self._distance)
                watch.see(walked, self._memory.cost.item(0))
        nodes = None if self._walked is None else np.concatenate(self._walked)[: None if self.reachable else 0]
        moves, expansions, most, work, busiest, learned = self._memory.counts[engine.MOVES : engine.STAMP].tolist()
        cost = self._memory.cost.item(0) if self.reachable else np.inf
        return Trip(self.reachable, cost, moves, expansions, most, work, busiest, learned, self.space, nodes)

    def _distance(self) -> float:
        return astar(self.space, self.position, self.space.names(np.array([self._task.goal]))[0]).cost

    def trace(self) -> Iterator[tuple[Any, Floats]]:
        """The position and the heuristic now, and after each move."""
        yield self.position, self.heuristic
        while not self.done:
            yield self.step(), self.heuristic

    def trials(self, limit: int = 1_000_000) -> Iterator[Trip]:
        """Trip after trip from the start, up to the first that learns nothing.

        With weight 1 and a heuristic that never overestimates, that one is optimal.
        """
        for _ in range(checks.whole_number(limit, "limit")):
            self.restart()
            seen = np.count_nonzero(self._memory.known) if self._task.sight else 0
            yield (trip := self.run())
            if not trip.learned and (not self._task.sight or seen == np.count_nonzero(self._memory.known)):
                return
        raise TrackdownError(f"the agent is still learning after {limit:,} trials")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(at {self.position!r}{'' if self.reachable else ', no path'})"


def astar(space: Space, start: Any, goal: Any, *, heuristic: Heuristic = None) -> Trip:
    """The optimal path.

    >>> astar(Map(".@/.."), (0, 0), (1, 1)).path
    [(0, 0), (0, 1), (1, 1)]
    """
    origin = _space(space).node(start, "the start")
    task = space.task(goal, heuristic)
    if not space.connects(origin, task.goal):
        return Trip(False, np.inf, 0, 0, 0, 0, 0, 0, space, np.empty(0, np.int32))
    memory, moves = space.borrow(), engine.UNFINISHED
    while moves == engine.UNFINISHED:
        cost, moves, expansions = engine.best_path(space.edges, task, memory, origin)
    nodes = memory.plan[moves::-1].copy()
    space.spare.append(memory)
    return Trip(True, cost, moves, expansions, expansions, expansions, 0, 0, space, nodes)


class LRTA(Agent):
    """Korf's LRTA*: raise h to the least cost plus h of a neighbour, and move to that neighbour.

    It expands one node a move and sees only its neighbours, so it needs no map. A `weight` above 1 multiplies
    the cost in what is learned, which fills depressions sooner and gives up converging to the optimum.
    """

    _moves = _realtime.lrta_moves

    def __init__(
        self,
        space: Space,
        start: Any,
        goal: Any,
        *,
        weight: float = 1.0,
        heuristic: Heuristic = None,
        ties: Ties = "lowest",
    ) -> None:
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(weight=_weight(weight))


class LSS(Agent):
    """LSS-LRTA*: expand up to `budget` nodes, learn on all of them, and walk to the best one on the frontier.

    Parameters
    ----------
    weight
        Multiplies the cost in what is learned.
    avoid_depressions
        Head for where least has been learned, which leads out of dead ends.
    sight
        On a map: discover it, seeing this many cells far, and take unseen cells to be open.
    """

    _moves = _realtime.lss_moves

    def __init__(
        self,
        space: Space,
        start: Any,
        goal: Any,
        *,
        budget: int = 100,
        weight: float = 1.0,
        avoid_depressions: bool = True,
        sight: int | None = None,
        heuristic: Heuristic = None,
        ties: Ties = "lowest",
    ) -> None:
        if sight is not None and not isinstance(space, Map):
            raise InputError("sight needs a map; on a graph, LRTA sees only its neighbours")
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(
            budget=_budget(budget),
            weight=_weight(weight),
            sight=0 if sight is None else min(checks.whole_number(sight, "sight"), 2**20),
            avoids=bool(avoid_depressions),
            prunes=False,
        )


class TBA(Agent):
    """Time-bounded A*: one search from the start, `budget` expansions a move, while the agent follows its best path.

    It needs the map, and learns nothing. Besides its expansions a move follows up to ten times as many parents.
    """

    _moves = _realtime.tba_moves

    def __init__(
        self,
        space: Space,
        start: Any,
        goal: Any,
        *,
        budget: int = 100,
        heuristic: Heuristic = None,
        ties: Ties = "lowest",
    ) -> None:
        if _space(space).one_way:
            raise InputError("TBA must be able to walk back, and this graph has one-way edges; use LSS")
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(budget=_budget(budget))


def _space(space: Space) -> Space:
    if not hasattr(space, "regions"):
        raise InputError(
            f"a search needs a Map or a Graph, not a {type(space).__name__}; pass it to one of those first"
        )
    return space


def _budget(budget: int) -> int:
    return min(checks.whole_number(budget, "budget"), 2**40)


def _weight(weight: float) -> float:
    if not 1 <= (weight if type(weight) is float else checks.positive(weight, "weight")) <= 1e6:
        raise InputError(f"weight must be from 1 to a million, not {weight}")
    return float(weight)
