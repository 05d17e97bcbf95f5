"""What all agents share: they can be stepped from a game loop, or run to the goal.

Each algorithm brings one kernel. It makes moves into `path` until that is full, the agent arrives or the slice ends,
and returns how many it made.
"""

from collections.abc import Callable, Hashable, Iterator
from copy import copy, deepcopy
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError, TrackdownError
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint
from trackdown.search._layout.edges import Edges, Node
from trackdown.search._layout.memory import EXPANSIONS, MOVES, N_OPEN, POSITION, STAMP, Memory, fill_heuristic
from trackdown.search._layout.task import Task
from trackdown.search.algorithms.astar import astar_moves
from trackdown.search.spaces.heuristics import Heuristic, Learned
from trackdown.search.spaces.space import NodeName, Space, Ties, check_space
from trackdown.search.stalling import PATIENT_TRIALS, StallWatch, fill_between_trials
from trackdown.search.trips import Trip, no_path

if TYPE_CHECKING:
    from pandas import DataFrame

# The moves of one call start this few and grow, like the slices of a search.
_FIRST_BATCH = 1024


class Agent(Tabular):
    """A*, which finds the whole path before its first move; and the base of the real-time agents.

    The path is optimal if the heuristic never overestimates, as the default one does not.

    Parameters
    ----------
    space : Map or Graph
        Where the agent moves.
    start, goal : node
        Points `(x, y)` of a map, or names of a graph's nodes.
    heuristic : str, callable, mapping or array, optional
        `"zero"`, `"manhattan"`, `"euclidean"` or `"octile"`; or your own, as a function of a node and the goal, or
        a value for each node. Your own is tabulated first, which takes time in proportion to the space.
    ties : "lowest", "highest" or list, default "lowest"
        Which of equally good nodes comes first. A list has the preferred nodes, or on a map directions such as
        `"north"`.
    """

    _kernel: ClassVar[Callable[[Edges, Task, Memory, Array], int]] = astar_moves
    _learns: ClassVar[bool] = False
    _watch: StallWatch | None = None
    # The path so far, in pieces; None if it is not kept.
    _walked: list[Array] | None

    def __init__(
        self, space: Space, start: Hashable, goal: Hashable, *, heuristic: Heuristic = None, ties: Ties = "lowest"
    ) -> None:
        self._space = check_space(space)
        self._start = space._node(start, "the start")
        self._task = space._task(goal, heuristic)
        self._edges = space._ordered_edges(ties, self._task.goal)
        self._reachable = space._connects(self._start, self._task.goal)
        self._memory = space._pool.borrow()
        self._go_to_start()

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            self._space._pool.used.append(self._memory)

    def __copy__(self) -> Self:
        """The copy goes on by itself, in the same space. Shared memory would be given back twice."""
        twin = object.__new__(type(self))
        vars(twin).update(
            vars(self), _memory=deepcopy(self._memory), _walked=copy(self._walked), _watch=deepcopy(self._watch)
        )
        return twin

    @property
    def space(self) -> Space:
        """The map or graph that the agent moves in."""
        return self._space

    @property
    def reachable(self) -> bool:
        """Whether there is a path from the start to the goal."""
        return self._reachable

    @property
    def position(self) -> NodeName:
        """The node that the agent is on."""
        return self._space._name(self._memory.counts.item(POSITION))

    @property
    def done(self) -> bool:
        """Whether the agent has arrived, or there is no path."""
        return not self._reachable or self._memory.counts.item(POSITION) == self._task.goal

    @property
    def expansions(self) -> int:
        """How many nodes this trip has expanded so far."""
        return int(self._memory.counts[EXPANSIONS])

    @property
    def heuristic(self) -> Floats:
        """A copy of the heuristic as it stands: by node for a graph, and by open cell for a map."""
        nodes = self._space._nodes
        values = np.empty(len(nodes))
        fill_heuristic(self._edges, self._task, self._memory.h, nodes, values)
        learned = values.view(Learned)
        learned._made_for = self._space, self._space._version, self._task.goal
        return learned

    def to_frame(self) -> "DataFrame":
        """The heuristic as it stands.

        Returns
        -------
        pandas.DataFrame
            The column `heuristic`, with a row for each node or open cell.
        """
        return frame({"heuristic": np.asarray(self.heuristic)}, self._space.labels, "node")

    def step(self, moves: int = 1) -> NodeName | None:
        """Make one move, or several.

        Parameters
        ----------
        moves : int, default 1
            How many. The agent stops early at the goal.

        Returns
        -------
        node or None
            The new position, or None if the agent was `done` already.
        """
        if self.done:
            return None
        left = moves if type(moves) is int and moves >= 0 else checks.whole_number(moves, "moves", least=0)
        while left:
            left -= len(self._walk(left))
            if left and self.done:
                break
        return self.position

    def run(self, *, keep_path: bool = True, max_moves: int | None = None) -> Trip:
        """Go the rest of the way.

        Parameters
        ----------
        keep_path : bool, default True
            False saves the memory of a long path.
        max_moves : int, optional
            The most moves that the trip may take.

        Returns
        -------
        Trip
            The whole trip from the start, with any moves that were made before.

        Raises
        ------
        TrackdownError
            If the trip needs more than `max_moves`.
        """
        limit = 2**62 if max_moves is None else checks.whole_number(max_moves, "max_moves", least=0)
        if not self._reachable:
            return no_path(self._space)
        if keep_path is not True and not checks.boolean(keep_path, "keep_path"):
            self._walked = None
        counts, cost = self._memory.counts, self._memory.cost
        moves = counts.item(MOVES)
        while not self.done:
            if moves >= limit:
                raise TrackdownError(f"the agent has not arrived after {moves:,} moves; raise max_moves")
            checkpoint()
            moves += len(self._walk(limit - moves))
        nodes = None if self._walked is None else np.concatenate(self._walked)
        moves, expansions, most, work, busiest, learned = counts[MOVES:STAMP].tolist()
        return Trip(True, cost.item(), moves, expansions, most, work, busiest, learned, self._space, nodes)

    def trace(self) -> Iterator[tuple[NodeName, Floats]]:
        """Go to the goal move by move, as one would by hand.

        Yields
        ------
        position : node
            Where the agent is now, and after each move.
        heuristic : ndarray of shape (nodes,)
            The heuristic at that moment.
        """
        yield self.position, self.heuristic
        while not self.done:
            yield self.step(), self.heuristic

    def trials(self, limit: int = 1_000_000) -> Iterator[Trip]:
        """Repeat the trip from the start, keeping what was learned.

        Parameters
        ----------
        limit : int, default 1,000,000
            It is an error if the agent is still learning after this many trips.

        Yields
        ------
        Trip
            Each trip, up to the first that learns nothing and sees nothing new. With weight 1 and a heuristic that
            never overestimates, a learning agent's last trip is optimal.
        """
        for number in range(1, checks.whole_number(limit, "limit") + 1):
            self.restart()
            if self._watch is not None and number % PATIENT_TRIALS == 0:
                fill_between_trials(self._edges, self._task, self._memory, self._space._scale.tiny_cost)
            seen_before = self._cells_seen()
            trip = self.run()
            yield trip
            if not trip.learned and self._cells_seen() == seen_before:
                return
        raise TrackdownError(f"the agent is still learning after {limit:,} trials")

    def restart(self) -> None:
        """Go back to the start for another trip. What was learned or seen stays."""
        counts = self._memory.counts
        counts[:STAMP] = counts[N_OPEN:] = 0
        self._go_to_start()

    def _go_to_start(self) -> None:
        self._memory.counts[POSITION] = self._start
        self._memory.cost[0] = 0
        self._walked = [np.array([self._start], Node)]
        if self._learns and self._space._scale.has_tiny_edges:
            self._watch = StallWatch(self._space._scale.tiny_cost)

    def _walk(self, moves: int) -> Array:
        """Up to so many moves, in a fraction of a second. A move that needs longer goes on in the next call."""
        if moves > _FIRST_BATCH:
            moves = min(moves, _FIRST_BATCH + 3 * self._memory.counts.item(MOVES))
        if (watch := self._watch) is not None:
            moves = min(moves, watch.moves_left)
        nodes = np.empty(min(moves, self._edges.longest_slice), Node)
        made = type(self)._kernel(self._edges, self._task, self._memory, nodes)
        if made < len(nodes):
            nodes = nodes[:made].copy()
        if self._walked is not None:
            self._walked.append(nodes)
        if watch is not None:
            watch.see(self._edges, self._task, self._memory, nodes)
        return nodes

    def _cells_seen(self) -> int:
        return int(np.count_nonzero(self._memory.seen)) if self._task.explores else 0

    def __repr__(self) -> str:
        if not self._reachable:
            return f"{type(self).__name__}(at {self.position!r}, no path)"
        goal, moves = self._space._name(self._task.goal), self._memory.counts[MOVES]
        return f"{type(self).__name__}(at {self.position!r}, goal={goal!r}, moves={moves})"


def check_budget(budget: int) -> int:
    """A number of expansions that kernels can multiply without overflow."""
    return min(checks.whole_number(budget, "budget"), 2**40)


def check_weight(weight: float) -> float:
    """A weight that cannot make a sum of costs overflow."""
    if not 1 <= (weight if type(weight) is float else checks.positive(weight, "weight")) <= 1e6:
        raise InputError(f"weight must be from 1 to a million, not {weight}")
    return float(weight)
