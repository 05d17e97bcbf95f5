"""What all agents share: they can be stepped from a game loop, or run to the goal.

Each algorithm brings one kernel. It makes moves into `path` until that is full, the agent arrives or gives up, or the
slice ends, and returns how many it made. A map only lists its changes, and each agent catches up before it next acts.
"""

from collections.abc import Hashable, Iterator
from copy import deepcopy
from typing import TYPE_CHECKING, ClassVar, Self, cast

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError, TrackdownError
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint
from trackdown.search._layout.edges import Node
from trackdown.search._layout.memory import (
    EXPANSIONS,
    IDLE,
    MOVES,
    N_OPEN,
    N_PLANNED,
    NO_PATH,
    PHASE,
    POSITION,
    STAMP,
    fill_heuristic,
    reset_heuristic,
)
from trackdown.search._layout.task import TABLE
from trackdown.search.algorithms.astar import astar_moves
from trackdown.search.spaces.heuristics import Heuristic, Learned
from trackdown.search.spaces.space import NodeName, Space, Ties, check_space
from trackdown.search.stalling import StallWatch
from trackdown.search.trips import Trip, Walk

if TYPE_CHECKING:
    from pandas import DataFrame

    from trackdown.search.spaces.maps import Map

# The moves of one call start this few and grow, like the slices of a search.
_FIRST_BATCH = 1024


class Agent(Tabular):
    """A*, which finds the whole path before its first move; and the base of the real-time agents.

    The path is optimal if the heuristic never overestimates, as the default one does not. After any change to its
    map it searches anew, so each step is the first of a cheapest path on the map as it is then.

    Parameters
    ----------
    space : Map or Graph
        Where the agent moves.
    start, goal : node
        Points `(x, y)` of a map, or names of a graph's nodes.
    heuristic : str, callable, mapping or array, optional
        `"zero"`, `"manhattan"`, `"euclidean"` or `"octile"`; or your own, as a function of a node and the goal, or
        a value for each node. Your own is tabulated first, which takes time in proportion to the space.
        It gives way to the default once a cell opens or gets cheaper, since it may then overestimate.
    ties : "lowest", "highest" or list, default "lowest"
        Which of equally good nodes comes first. A list has the preferred nodes, or on a map directions such as
        `"north"`.
    """

    # What a copy must not share.
    _own_state: ClassVar[tuple[str, ...]] = ("_memory", "_walked")
    # Whether a move can be spent standing still.
    _waits = False
    # Whether it may use what the space knows about where paths lead.
    _knows_space = True
    # Whether it stops when there is no path.
    _gives_up = True
    _watch: StallWatch | None = None
    # None if the path is not kept.
    _walked: Walk | None

    def __init__(
        self, space: Space, start: Hashable, goal: Hashable, *, heuristic: Heuristic = None, ties: Ties = "lowest"
    ) -> None:
        self._space = check_space(space)
        self._start = space._node(start, "the start")
        self._task = space._task(goal, heuristic)
        self._edges = space._ordered_edges(ties, self._task.goal if self._knows_space else None)
        self._version = space._version
        self._memory = space._pool.borrow()
        self._go_to_start()

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            self._space._pool.used.append(self._memory)

    def __copy__(self) -> Self:
        """The copy goes on by itself, in the same space. Shared memory would be given back twice."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        vars(twin).update({name: deepcopy(getattr(self, name)) for name in self._own_state})
        return twin

    @property
    def space(self) -> Space:
        """The map or graph that the agent moves in."""
        return self._space

    @property
    def reachable(self) -> bool:
        """False once the agent knows that no path leads from its node to the goal.

        An agent that knows its space knows that at once, unless a cell has closed. Otherwise it finds out as it moves.
        """
        self._catch_up()
        return not self._memory.counts.item(NO_PATH)

    @property
    def position(self) -> NodeName:
        """The node that the agent is on."""
        return self._space._name(self._memory.counts.item(POSITION))

    @property
    def done(self) -> bool:
        """Whether the agent has arrived, or knows that there is no path. A cell that opens can undo the latter."""
        if self._version != self._space._version:
            self._catch_up()
        counts = self._memory.counts
        return counts.item(POSITION) == self._task.goal or counts.item(NO_PATH) == 1

    @property
    def expansions(self) -> int:
        """How many nodes this trip has expanded so far."""
        return int(self._memory.counts[EXPANSIONS])

    @property
    def heuristic(self) -> Floats:
        """A copy of the heuristic as it stands: by node for a graph, and by open cell for a map."""
        self._catch_up()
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
            How many. The agent stops early at the goal, or when it finds that there is no path.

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
        return self._space._name(self._memory.counts.item(POSITION))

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
        if max_moves is None and not self._gives_up:
            raise InputError("with gives_up=False the agent may run for ever; use run(max_moves=...), step or trace")
        limit = 2**62 if max_moves is None else checks.whole_number(max_moves, "max_moves", least=0)
        if keep_path is not True and not checks.boolean(keep_path, "keep_path"):
            self._walked = None
        moves = self._memory.counts.item(MOVES)
        while not self.done:
            if moves >= limit:
                raise TrackdownError(f"the agent has not arrived after {moves:,} moves; raise max_moves")
            checkpoint()
            moves += len(self._walk(limit - moves))
        return self._trip()

    def _trip(self) -> Trip:
        counts = self._memory.counts
        moves, expansions, most, work, busiest, learned = counts[MOVES:STAMP].tolist()
        found, nodes, paid = counts.item(POSITION) == self._task.goal, None, None
        if not (found or moves):
            nodes = np.empty(0, Node)
        elif self._walked is not None:
            nodes, paid = self._walked.joined(self._edges, has_waits=self._waits)
        cost = self._memory.cost.item() if found else np.inf
        return Trip(found, cost, moves, expansions, most, work, busiest, learned, self._space, nodes, paid)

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
            Each trip, up to the first that learns nothing and sees nothing new, or finds no path. With weight 1 and
            a heuristic that never overestimates, a learning agent's last trip is optimal.
        """
        for number in range(1, checks.whole_number(limit, "limit") + 1):
            self.restart()
            self._before_trial(number)
            seen_before = self._cells_seen()
            trip, version = self.run(), self._version
            yield trip
            is_last = not trip.found or (not trip.learned and self._cells_seen() == seen_before)
            if is_last and version == self._space._version:
                return
        raise TrackdownError(f"the agent is still learning after {limit:,} trials")

    def restart(self) -> None:
        """Go back to the start for another trip. What was learned or seen stays."""
        self._catch_up()
        self._abandon_move()
        counts = self._memory.counts
        counts[:STAMP] = counts[N_OPEN:] = 0
        self._go_to_start()

    def _go_to_start(self) -> None:
        self._memory.counts[POSITION] = self._start
        self._memory.cost[0] = 0
        self._walked = Walk([np.array([self._start], Node)], [])
        if self._knows_space and not self._space._connects(self._start, self._task.goal):
            self._memory.counts[NO_PATH] = 1
        self._begin_trip()

    def _catch_up(self) -> None:
        """Take in the changes that the map has had since the agent last looked."""
        if self._version == self._space._version:
            return
        space, counts, edges, task = cast("Map", self._space), self._memory.counts, self._edges, self._task
        cells, cheaper = space._changes_since(self._version), space._last_cheapening > self._version
        self._abandon_move()
        afresh = space._edges.least_cost < edges.least_cost
        if afresh or space._edges.has_costs != edges.has_costs:
            self._edges = space._edges._replace(rows=edges.rows, directions=edges.directions)
            task = task._replace(prunes=False)
        if space._scale.rounding < task.rounding:
            task = task._replace(rounding=space._scale.rounding)
        if cheaper and task.heuristic == TABLE:
            kind, table = space._named_heuristic(None, task.goal)
            task, afresh = task._replace(heuristic=kind, table=table), True
        self._task = task
        if afresh:
            reset_heuristic(self._edges, task, self._memory)
        self._adapt(cells, cheaper=cheaper, afresh=afresh)
        self._version = space._version
        if self._knows_space and not space._connects(counts.item(POSITION), task.goal):
            counts[NO_PATH] = 1
        elif cheaper:
            counts[NO_PATH] = 0

    def _move(self, nodes: Array) -> int:
        """Call the algorithm's kernel."""
        return astar_moves(self._edges, self._task, self._memory, nodes)

    def _adapt(self, cells: list[int], *, cheaper: bool, afresh: bool) -> None:
        """These cells have changed. One may have opened or got `cheaper`, and the heuristic have started `afresh`."""
        self._memory.counts[N_PLANNED] = 0

    def _abandon_move(self) -> None:
        """Drop a move that Ctrl-C left unfinished."""
        self._memory.counts[PHASE] = IDLE

    def _begin_trip(self) -> None:
        """The agent is on its start."""

    def _before_trial(self, number: int) -> None:
        """One of `trials` is about to begin."""

    def _walk(self, moves: int) -> Array:
        """Up to so many moves, in a fraction of a second. A move that needs longer goes on in the next call."""
        if moves > _FIRST_BATCH:
            moves = min(moves, _FIRST_BATCH + 3 * self._memory.counts.item(MOVES))
        if (watch := self._watch) is not None:
            moves = min(moves, watch.moves_left)
        nodes = np.empty(moves if moves == 1 else min(moves, self._edges.longest_slice), Node)
        made = self._move(nodes)
        if made < len(nodes):
            nodes = nodes[:made].copy()
        if self._walked is not None:
            self._walked.nodes.append(nodes)
            if self._edges.has_costs:
                self._walked.cell_costs.append(self._edges.cell_costs.take(nodes))
        if watch is not None:
            watch.see(self._edges, self._task, self._memory, nodes)
        return nodes

    def _cells_seen(self) -> int:
        return int(np.count_nonzero(self._memory.seen)) if self._task.explores else 0

    def __repr__(self) -> str:
        if not self.reachable:
            return f"{type(self).__name__}(at {self.position!r}, no path)"
        goal, moves = self._space._name(self._task.goal), self._memory.counts[MOVES]
        return f"{type(self).__name__}(at {self.position!r}, goal={goal!r}, moves={moves})"
