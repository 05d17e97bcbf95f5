"""LSS-LRTA*: LRTA* with a local search space. Until the goal:

1. Search: run A* from the agent's node for up to `budget` expansions. The closed nodes are the local search space.
2. Learn: give each closed node s its least cost through the open ones, which is the solution of
   h(s) = min over the neighbours n of weight * c(s, n) + h(n). No h is lowered.
3. Walk to the best open node, or until a wall turns up in the way.

A walk that costs nothing would raise no h, and could be repeated for ever. So the search goes on past its budget while
the best open node costs nothing to reach. If no node is left open, there is no path; `survey` finds the other cases.

The paper solves step 2 by Dijkstra's algorithm, backwards from the open nodes. Sweeps of the equation give the same
values and need no reverse edges, which a half-known map does not have.

Koenig and Sun (2009), "Comparing real-time and incremental heuristic search for real-time situated agents".
Depression avoidance is from Hernández and Baier (2012), "Avoiding and escaping depressions in real-time heuristic
search".
"""

from collections.abc import Hashable
from math import inf

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import smaller
from trackdown.core.reading import checks
from trackdown.search._layout.edges import Edges, Node, edge_cost, edges_in, neighbour, window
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
    give_up,
    heuristic,
    see,
)
from trackdown.search._layout.slices import next_slice, work_of_moves
from trackdown.search._layout.task import Task, initial_heuristic
from trackdown.search.algorithms.astar import begin_search, continue_search, follow_plan, plan_path
from trackdown.search.algorithms.learning import Learner
from trackdown.search.algorithms.survey import is_cut_off
from trackdown.search.options import check_budget, check_sight, check_weight
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.space import Space, Ties

# As the work of a move: it was not made, since the slice has ended or there is no path.
NOT_MADE = -1


@kernel(work=work_of_moves, fixed_types=True)
def _lss_lrta_moves(edges: Edges, task: Task, memory: Memory, path: Array, survey: Array) -> int:
    work_left = next_slice(edges, memory)
    for move in range(len(path)):
        if memory.counts[POSITION] == task.goal or work_left < 0:
            return move
        if task.explores and memory.counts[PHASE] == IDLE:
            look_round(edges, task, memory)
            work_left -= task.sight * task.sight
        work = lss_move(edges, task, memory, survey)
        if work == NOT_MADE:
            return move
        path[move] = memory.counts[POSITION]
        work_left -= work
    return len(path)


@part
def lss_move(edges: Edges, task: Task, memory: Memory, survey: Array) -> int:
    """Make a move and return its work. A slice can end within it, and `PHASE` says where the next call takes it up."""
    counts = memory.counts
    node, expansions, work = Node(counts[POSITION]), 0, 0
    if not counts[N_PLANNED] or edge_cost(edges, node, memory.plan[counts[N_PLANNED] - 1]) == inf:
        if counts[PHASE] == IDLE:
            counts[N_PLANNED] = 0
            begin_search(memory, node)
        if counts[PHASE] == SEARCHING:
            if not _continue_searching(edges, task, memory):
                return NOT_MADE
            if not counts[N_OPEN] or memory.open.keys[0] == inf:
                give_up(memory, counts[MOVE_EXPANSIONS])
                return NOT_MADE
            _begin_learning(edges, task, memory)
        if not _continue_learning(edges, task, memory):
            return NOT_MADE
        raised, expansions = _end_learning(task, memory), counts[MOVE_EXPANSIONS]
        # An agent that has no path keeps on learning, so the other moves can do without the survey.
        if task.surveys and raised and is_cut_off(edges, task, memory, survey, (raised + 3) // 4):
            give_up(memory, expansions)
            return NOT_MADE

        target = memory.open.nodes[0]
        # With nothing learned, only the best node is progress: any other choice could circle for ever.
        if task.avoids_depressions and raised and target != task.goal:
            target = _least_raised(edges, task, memory)
        plan_path(memory, target)
        work = expansions + counts[MOVE_SWEPT]
    follow_plan(edges, memory, expansions, work)
    return int(work)


@part
def _continue_searching(edges: Edges, task: Task, memory: Memory) -> bool:
    """One slice. Returns whether the search is over. To walk to an unseen node is progress, even for nothing."""
    counts = memory.counts
    while counts[N_OPEN] and memory.open.nodes[0] != task.goal:
        budget, best = task.budget, memory.open.nodes[0]
        if counts[MOVE_EXPANSIONS] >= budget:
            if memory.tree.g[best] > 0 or (task.explores and not memory.seen[best]):
                break
            budget = counts[MOVE_EXPANSIONS] + 1
        if not continue_search(edges, task, memory, budget, reopens=False):
            return False
    return True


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
def look_round(edges: Edges, task: Task, memory: Memory) -> None:
    """Mark the cells in sight as seen. A cell's edges show its neighbours too, hence one less than the sight."""
    left, right, top, bottom = window(edges, memory.counts[POSITION], task.sight - 1)
    for y in range(top, bottom):
        for x in range(left, right):
            see(edges, task, memory, Node(x + (y << edges.shift)))


class LSS(Learner):
    """LSS-LRTA*: expand up to `budget` nodes, learn on all of them, and walk to the best one on the frontier.

    It arrives if there is a path, and otherwise finds that out. With weight 1 and a heuristic that never
    overestimates, its `trials` end on an optimal path. On a map that changes, all this holds from the last change on,
    and it keeps what it has learned as far as that is still true.

    Parameters
    ----------
    space, start, goal, heuristic, ties
        As for `Agent`.
    budget : int, default 100
        The most expansions for one move. Only nodes that cost nothing to reach can add to them.
    weight : float, default 1
        Multiplies the cost in what is learned.
    avoid_depressions : bool, default True
        Head for where least has been learned, which leads out of dead ends.
    sight : int, optional
        On a map: discover it, seeing this many cells far, and take unseen cells to be open and as cheap as any.

    References
    ----------
    Koenig and Sun (2009), "Comparing real-time and incremental heuristic search for real-time situated agents".

    Hernández and Baier (2012), "Avoiding and escaping depressions in real-time heuristic search".
    """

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
        reach = check_sight(sight, space)
        self._knows_space = sight is None
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        self._task = self._task._replace(
            prunes=False,
            budget=check_budget(budget),
            weight=check_weight(weight),
            avoids_depressions=checks.boolean(avoid_depressions, "avoid_depressions"),
            explores=sight is not None,
            sight=reach,
        )

    def _move(self, nodes: Array) -> int:
        return _lss_lrta_moves(self._edges, self._task, self._memory, nodes, self._survey)
