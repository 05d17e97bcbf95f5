"""LRTA*, learning real-time A*. On each node s, until the goal:

    h(s) <- max(h(s), min over the neighbours n of weight * c(s, n) + h(n))
    s    <- the neighbour n with the least c(s, n) + h(n)

Here c is an edge's cost, and h estimates the cost from a node to the goal. The textbook's rule has weight 1. Russell
and Norvig's agent updates a node after leaving it; this one, like Korf's, does so before it moves.

h only rises, so the agent cannot circle for ever. With weight 1, an h that never overestimates stays so, and repeated
trips converge on an optimal path. Where tiny edges would make it circle for a lifetime, `stalling` skips ahead.
An edge of cost 0 raises no h at all, so where that is the best one, the agent makes a move of LSS-LRTA* instead.

Korf (1990), "Real-time heuristic search". The weight is from Rivera, Baier and Hernández (2015), "Incorporating
weights into real-time heuristic search".
"""

from collections.abc import Hashable
from math import inf

from trackdown.core.arrays import Array
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import smaller
from trackdown.core.reading import checks
from trackdown.search._layout.edges import Edge, Edges, Node, edges_in, neighbour, step_cost
from trackdown.search._layout.memory import (
    EXPANSIONS,
    IDLE,
    LEARNED,
    MOST_EXPANSIONS,
    MOST_WORK,
    MOVES,
    N_PLANNED,
    PHASE,
    POSITION,
    Memory,
    give_up,
    heuristic,
    record_move,
)
from trackdown.search._layout.slices import next_slice, work_of_moves
from trackdown.search._layout.task import Task
from trackdown.search.algorithms.learning import Learner
from trackdown.search.algorithms.lss_lrta import NOT_MADE, look_round, lss_move
from trackdown.search.algorithms.survey import is_cut_off
from trackdown.search.options import check_weight
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.space import Space, Ties

_SURVEYED_A_MOVE = 4


@part
def _look_ahead(edges: Edges, task: Task, memory: Memory, node: Node) -> tuple[Edge, float]:
    """The best edge, of tied ones the first; and the value to learn. `heuristic` is the learned h, or the initial."""
    just_above = 1 + task.rounding  # Sums within this factor of each other count as tied.
    least_f, backed_up = inf, inf
    first, end = edges_in(edges, edges.first_rows[node])
    best_edge = first
    for edge in range(first, end):
        successor = neighbour(edges, node, edge)
        cost, h = step_cost(edges, edge, successor), heuristic(edges, task, memory, successor)
        is_better = (cost + h) * just_above < least_f  # Selected, not branched on: no processor could predict it.
        least_f = cost + h if is_better else least_f
        best_edge = Edge(edge) if is_better else best_edge
        backed_up = smaller(task.weight * cost + h, backed_up)
    return best_edge, backed_up


@part
def _learn(edges: Edges, task: Task, memory: Memory, node: Node, backed_up: float) -> int:
    """Returns 1 if it raised h(node), and else 0."""
    if backed_up > heuristic(edges, task, memory, node) * (1 + task.rounding):
        memory.h[node] = backed_up
        return 1
    return 0


@kernel(work=work_of_moves, fixed_types=True)
def _lrta_moves(edges: Edges, task: Task, memory: Memory, path: Array) -> int:
    """Move until the goal is reached or `path` is full. There must be a path, and every edge must cost something."""
    counts = memory.counts
    node = Node(counts[POSITION])
    moves, raised, travelled = 0, 0, 0.0
    while moves < len(path) and node != task.goal:
        best_edge, backed_up = _look_ahead(edges, task, memory, node)
        raised += _learn(edges, task, memory, node, backed_up)
        node = neighbour(edges, node, int(best_edge))
        travelled += step_cost(edges, int(best_edge), node)
        path[moves] = node
        moves += 1

    # Every move is one expansion, so the trip's figures can wait until here.
    counts[POSITION] = node
    counts[MOVES] += moves
    counts[EXPANSIONS] += moves
    counts[LEARNED] += raised
    counts[MOST_EXPANSIONS] = counts[MOST_WORK] = 1
    memory.cost[0] += travelled
    return moves


@kernel(work=work_of_moves, fixed_types=True)
def _wary_moves(edges: Edges, task: Task, memory: Memory, path: Array, survey: Array) -> int:
    """The same where there may be no path, or an edge of cost 0."""
    counts, work_left = memory.counts, next_slice(edges, memory)
    for move in range(len(path)):
        node = Node(counts[POSITION])
        if node == task.goal or work_left < 0:
            return move
        if task.explores:
            look_round(edges, task, memory)
        successor, cost, work = node, 0.0, 1
        best_edge, backed_up = _look_ahead(edges, task, memory, node)
        if backed_up < inf and counts[PHASE] == IDLE and not counts[N_PLANNED]:
            successor = neighbour(edges, node, int(best_edge))
            cost = step_cost(edges, int(best_edge), successor)
        if not cost:
            work = lss_move(edges, task, memory, survey)
            if work == NOT_MADE:
                return move
        elif task.surveys and is_cut_off(edges, task, memory, survey, _SURVEYED_A_MOVE):
            give_up(memory, 1)
            return move
        else:
            counts[LEARNED] += _learn(edges, task, memory, node, backed_up)
            record_move(memory, successor, cost, 1, 1)
        path[move] = counts[POSITION]
        work_left -= work
    return len(path)


class LRTA(Learner):
    r"""LRTA*: raise $h(s)$ to $\min_n c(s, n) + h(n)$ over the neighbours, and move to the best of them.

    It expands one node a move; only nodes that cost nothing to reach can add to that. It arrives if there is a path,
    and otherwise finds that out. With weight 1 and a heuristic that never overestimates, its `trials` end on an
    optimal path. On a map that changes, all this holds from the last change on, and it keeps what it has learned as
    far as that is still true.

    Parameters
    ----------
    space, start, goal, heuristic, ties
        As for `Agent`.
    weight : float, default 1
        Multiplies the cost in what is learned. Above 1 it fills depressions sooner, and gives up converging to the
        optimum.
    knows_map : bool, default True
        If False, it knows only the edges of the nodes that it has stood on, and finds "no path" out from those. A
        one-way edge can then lead it to where there is none, though there was one from the start.
    gives_up : bool, default True
        False is the textbook's agent. That knows no map, and if there is no path it moves for as long as it can, so
        `run` needs `max_moves`.

    References
    ----------
    Korf (1990), "Real-time heuristic search".

    Examples
    --------
    >>> from trackdown.search import Graph
    >>> agent = LRTA(Graph([("a", "b"), ("b", "c"), ("c", "d")]), "b", "d")
    >>> agent.run().path, agent.heuristic.tolist()
    (['b', 'a', 'b', 'c', 'd'], [2.0, 1.0, 1.0, 0.0])
    """

    def __init__(
        self,
        space: Space,
        start: Hashable,
        goal: Hashable,
        *,
        weight: float = 1.0,
        knows_map: bool = True,
        gives_up: bool = True,
        heuristic: Heuristic = None,
        ties: Ties = "lowest",
    ) -> None:
        if knows_map is not True or gives_up is not True:
            self._gives_up = checks.boolean(gives_up, "gives_up")
            self._knows_space = checks.boolean(knows_map, "knows_map") and self._gives_up
        super().__init__(space, start, goal, heuristic=heuristic, ties=ties)
        explores = not self._knows_space
        self._task = self._task._replace(
            prunes=False, weight=check_weight(weight), explores=explores, sight=int(explores)
        )

    def _move(self, nodes: Array) -> int:
        if self._task.explores or self._task.surveys or self._space._scale.has_free_edges:
            return _wary_moves(self._edges, self._task, self._memory, nodes, self._survey)
        return _lrta_moves(self._edges, self._task, self._memory, nodes)
