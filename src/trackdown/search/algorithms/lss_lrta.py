"""LSS-LRTA*: LRTA* with a local search space. Until the goal:

1. Search: run A* from the agent's node for up to `budget` expansions. The closed nodes are the local search space.
2. Learn: give each closed node s its least cost through the open ones, which is the solution of
   h(s) = min over the neighbours n of weight * c(s, n) + h(n). No h is lowered.
3. Walk to the best open node, or until a wall turns up in the way.

The paper solves step 2 by Dijkstra's algorithm, backwards from the open nodes. Sweeps of the equation give the same
values and need no reverse edges, which a half-known map does not have.

Koenig and Sun (2009), "Comparing real-time and incremental heuristic search for real-time situated agents".
Depression avoidance is from Hernández and Baier (2012), "Avoiding and escaping depressions in real-time heuristic
search".
"""

from collections.abc import Hashable
from math import inf

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import smaller
from trackdown.core.reading import checks
from trackdown.search._layout.edges import Edges, Node, coordinates, edge_cost, edges_in, neighbour
from trackdown.search._layout.memory import (
    IDLE,
    LEARNED,
    LEARNING,
    MOVE_EXPANSIONS,
    MOVE_SWEPT,
    N_CLOSED,
    N_OPEN,
    N_PLANNED,
    PHASE,
    POSITION,
    SEARCHING,
    Memory,
    believed_cost,
    believed_row,
    heuristic,
)
from trackdown.search._layout.slices import next_slice, work_of_moves
from trackdown.search._layout.task import Task, initial_heuristic
from trackdown.search.agent import Agent, check_budget, check_weight
from trackdown.search.algorithms.astar import begin_search, continue_search, follow_plan, plan_path
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.maps import Map
from trackdown.search.spaces.space import Space, Ties

_FURTHEST_SIGHT = 2**20


@kernel(work=work_of_moves, fixed_types=True)
def _lss_lrta_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """A slice can end within the search or the learning. `PHASE` says where the next call takes up that move."""
    counts = memory.counts
    work_left = next_slice(edges, memory)
    for move in range(len(path)):
        node = Node(counts[POSITION])
        if node == task.goal or work_left < 0:
            return move
        if task.explores and counts[PHASE] == IDLE:
            _look_round(edges, task, memory)
            work_left -= task.sight * task.sight

        expansions, work = 0, 0
        if not counts[N_PLANNED] or edge_cost(edges, node, memory.plan[counts[N_PLANNED] - 1]) == inf:
            if counts[PHASE] == IDLE:
                begin_search(memory, node)
            if counts[PHASE] == SEARCHING:
                if not continue_search(edges, task, memory, task.budget, reopens=False):
                    return move
                _begin_learning(edges, task, memory)
            if not _continue_learning(edges, task, memory):
                return move
            raised = _end_learning(task, memory)

            target = memory.open.nodes[0]
            # With nothing learned, only the best node is progress: any other choice could circle for ever.
            if task.avoids_depressions and raised and target != task.goal:
                target = _least_raised(edges, task, memory)
            plan_path(memory, target)
            expansions = counts[MOVE_EXPANSIONS]
            work = expansions + counts[MOVE_SWEPT]
            work_left -= work
        path[move] = follow_plan(edges, memory, expansions, work)
    return len(path)


@part
def _begin_learning(edges: Edges, task: Task, memory: Memory) -> None:
    """Set h to infinity on the closed nodes. The search is done with their g, so that keeps the old h meanwhile."""
    old_h = memory.tree.g
    for k in range(memory.counts[N_CLOSED]):
        node = memory.closed[k]
        old_h[node] = heuristic(edges, task, memory, node)
        memory.h[node] = inf
    memory.counts[PHASE], memory.counts[MOVE_SWEPT] = LEARNING, 0


@part(inline=False)
def _continue_learning(edges: Edges, task: Task, memory: Memory) -> bool:
    """One slice of sweeps over the closed nodes, inwards and outwards in turn. Returns whether h has settled."""
    h, n_closed = memory.h, memory.counts[N_CLOSED]
    just_above = 1 + task.rounding
    swept = memory.counts[MOVE_SWEPT]
    limit = swept + next_slice(edges, memory)
    changed = True
    while changed and swept < limit:
        changed = False
        inwards = swept // n_closed % 2 == 0
        for k in range(n_closed):
            node = memory.closed[n_closed - 1 - k if inwards else k]
            backed_up = inf
            first, end = edges_in(edges, believed_row(edges, task, memory, node))
            for edge in range(first, end):
                successor = neighbour(edges, node, edge)
                cost = believed_cost(edges, task, memory, node, edge, successor)
                backed_up = smaller(task.weight * cost + h[successor], backed_up)
            if backed_up * just_above < h[node]:
                h[node] = backed_up
                changed = True
        swept += n_closed
    memory.counts[MOVE_SWEPT] = swept
    return not changed


@part
def _end_learning(task: Task, memory: Memory) -> int:
    """Keep the old h wherever the new one is not clearly higher. Returns how many were raised."""
    old_h, raised = memory.tree.g, 0
    for k in range(memory.counts[N_CLOSED]):
        node = memory.closed[k]
        is_higher = memory.h[node] > old_h[node] * (1 + 100 * task.rounding)
        memory.h[node] = memory.h[node] if is_higher else old_h[node]
        raised += int(is_higher)
    memory.counts[LEARNED] += raised
    memory.counts[PHASE] = IDLE
    return raised


@part
def _least_raised(edges: Edges, task: Task, memory: Memory) -> Node:
    """Depression avoidance: of the open nodes whose h was raised least, the one with the least f."""
    open_list = memory.open
    best, least_rise = 0, inf
    for place in range(memory.counts[N_OPEN]):
        node = open_list.nodes[place]
        rise = memory.h[node] - initial_heuristic(edges, task, node)
        if rise < least_rise or (rise == least_rise and open_list.keys[place] < open_list.keys[best]):
            best, least_rise = place, rise
    return Node(open_list.nodes[best])


@part(inline=False)
def _look_round(edges: Edges, task: Task, memory: Memory) -> None:
    """Mark the cells in sight as seen. A cell's edges show its neighbours too, hence one less than the sight."""
    reach = task.sight - 1
    width, height = 1 << edges.shift, len(edges.first_rows) >> edges.shift
    agent_x, agent_y = coordinates(edges, memory.counts[POSITION])
    for y in range(max(agent_y - reach, 0), min(agent_y + reach + 1, height)):
        for x in range(max(agent_x - reach, 0), min(agent_x + reach + 1, width)):
            node = Node(y * width + x)
            heuristic(edges, task, memory, node)  # Puts it on the list of what to forget.
            memory.seen[node] = True


class LSS(Agent):
    """LSS-LRTA*: expand up to `budget` nodes, learn on all of them, and walk to the best one on the frontier.

    It arrives if there is a path. With weight 1 and a heuristic that never overestimates, its `trials` end on an
    optimal path.

    Parameters
    ----------
    space, start, goal, heuristic, ties
        As for `Agent`.
    budget : int, default 100
        The most expansions for one move.
    weight : float, default 1
        Multiplies the cost in what is learned.
    avoid_depressions : bool, default True
        Head for where least has been learned, which leads out of dead ends.
    sight : int, optional
        On a map: discover it, seeing this many cells far, and take unseen cells to be open.

    References
    ----------
    Koenig and Sun (2009), "Comparing real-time and incremental heuristic search for real-time situated agents".

    Hernández and Baier (2012), "Avoiding and escaping depressions in real-time heuristic search".
    """

    _kernel = _lss_lrta_moves
    _learns = True

    def __init__(
        self,
        space: Space,
        start: Hashable,
        goal: Hashable,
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
            prunes=False,
            budget=check_budget(budget),
            weight=check_weight(weight),
            avoids_depressions=checks.boolean(avoid_depressions, "avoid_depressions"),
            explores=sight is not None,
            sight=0 if sight is None else min(checks.whole_number(sight, "sight"), _FURTHEST_SIGHT),
        )

    def restart(self) -> None:
        """Go back to the start for another trip. What was learned or seen stays."""
        memory = self._memory
        if memory.counts.item(PHASE) == LEARNING:  # Ctrl-C came in the middle of it, so put the old h back.
            closed = memory.closed[: memory.counts[N_CLOSED]]
            memory.h[closed] = memory.tree.g[closed]
        super().restart()
