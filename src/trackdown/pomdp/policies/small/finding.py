"""Run the search for a small controller within the user's limits, and put what it found in an order to read."""

import warnings
from collections.abc import Hashable

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, Seed
from trackdown.core.display.words import counted
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policies.policy import Policy
from trackdown.pomdp.policies.reach import can_lead_to
from trackdown.pomdp.policies.small.evaluation import Evaluated, Evaluator, Graph
from trackdown.pomdp.policies.small.result import SmallController
from trackdown.pomdp.policies.small.search import Search

# The search holds a few tables of nodes by steps by states, and of nodes by observations by nodes.
_MOST_NUMBERS, _LEAST_ROOM = 10_000_000, 8


def find(policy: Policy, loss: float, max_nodes: int, seconds: float, rng: Seed, progress: Progress) -> SmallController:
    """What `Policy.small_controller` returns."""
    if policy._graph.successors is None:
        raise InputError("QMDP's policy has no bound to measure a loss from; use the policy of `pomdp.solve`")
    model = policy.model
    loss = 0.0 if loss == 0 else checks.positive(loss, "loss")
    seconds = np.inf if seconds == np.inf else checks.positive(seconds, "seconds")
    room = room_for_nodes(model, policy.horizon)
    max_nodes = min(checks.whole_number(max_nodes, "max_nodes"), room)

    terms = policy._promised()
    bound, rounding = float(terms.sum()), 1e-11 * float(np.abs(terms).sum() or np.abs(model._rewards).max() or 1)
    search = Search(policy, bound - loss - rounding, max(1e-3 * loss, 100 * rounding), max_nodes, generator(rng))
    found = search.run(seconds, progress)
    remedy = "more `seconds`" if search.timed_out else "a greater `max_nodes`"
    if not search.evaluator.can_be_followed(found):
        problem = f"no controller with up to {counted(max_nodes, 'node')} was found that takes only available actions"
        raise InputError(f"{problem}; allow {remedy}" if search.timed_out or max_nodes < room else problem)

    converged = found.value >= bound - loss - rounding
    lost = float(np.clip(bound - found.value, 0, loss if converged else np.inf))
    if not converged:
        or_else = f", or {remedy}" if search.timed_out or max_nodes < min(room, 2 * found.size) else ""
        message = (
            f"not converged: the best controller found with up to {counted(max_nodes, 'node')} loses {lost:.3g}, "
            f"which is above {loss:.3g}; allow a greater loss{or_else}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    graph, successors, starts = _in_reading_order(policy, search.evaluator, found)
    actions = tuple(model.actions[action] for action in graph.actions)
    value = model.mdp._sign * found.value
    return SmallController(
        actions, successors, starts, value, lost, converged, search.evaluator, graph, policy._graph.floor
    )


def room_for_nodes(model: POMDP, horizon: int | None) -> int:
    """The most nodes whose tables fit in memory."""
    n_observations = len(model.observations)
    widest = max(np.bincount(model._matrices_of(action)[1].indices).max() for action in range(model.n_actions))
    a_node = max(
        (horizon or 1) * n_observations * widest,
        model._transitions.nnz // model.n_actions,
        10 * model.n_states,
        _LEAST_ROOM * n_observations,
    )
    room = int(min(_MOST_NUMBERS // a_node, (_MOST_NUMBERS / n_observations) ** 0.5))
    if room < _LEAST_ROOM:
        raise InputError(
            "this model has too many states, observations or steps to search for a small controller: a node "
            f"takes {a_node:,} numbers, and the limit is {_MOST_NUMBERS // _LEAST_ROOM:,}; "
            "a tree or a sample run can still show its policy"
        )
    return room


def _in_reading_order(
    policy: Policy, evaluator: Evaluator, found: Evaluated
) -> tuple[Graph, tuple[dict[Hashable, int | None], ...], dict[Hashable, int]]:
    """The nodes that a run can meet before it ends, numbered breadth first; the edges that it can take; its starts."""
    model = policy.model
    # An edge to the end can lead to any node, so every action must be available from there on.
    is_over = policy._settled & ~can_lead_to(model, np.asarray(~model.mdp.available.all(axis=1)))
    going_on = (evaluator.first_steps(found) + 1 < (policy.horizon or np.inf)) & ~is_over
    edges = [_edges(model, is_over, *node) for node in zip(going_on.astype(np.float64), *found.graph, strict=True)]
    order = list(dict.fromkeys(found.starts.tolist()))
    for node in order:
        order += [to for to in dict.fromkeys(edges[node].values()) if to is not None and to not in order]
    numbers = np.zeros(found.size, np.intp)
    numbers[order] = np.arange(len(order))
    graph = Graph(found.graph.actions[order], numbers[found.graph.successors[order]])
    listed = tuple(
        {seen: None if to is None else order.index(to) for seen, to in edges[node].items()} for node in order
    )
    return graph, listed, dict(zip(model.openings.names, numbers[found.starts].tolist(), strict=True))


def _edges(model: POMDP, is_over: Bools, held: Floats, action: int, successors: Ints) -> dict[Hashable, int | None]:
    """Those of a node that can be in the states `held`."""
    tables = model._tables_of(action)
    reached = (tables.arrivals @ held > 0).astype(np.float64)
    undecided = tables.likelihoods @ (reached * ~is_over) > 0
    possible = np.flatnonzero(tables.likelihoods @ reached).tolist()
    return {model.observations[each]: int(successors[each]) if undecided[each] else None for each in possible}
