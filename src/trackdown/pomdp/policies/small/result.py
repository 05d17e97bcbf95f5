"""A small finite-state controller: to run, to print and to draw."""

import textwrap
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Seed
from trackdown.core.display.dot import digraph
from trackdown.core.display.words import columns, counted, printable
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policies import words
from trackdown.pomdp.policies.controller import Controller
from trackdown.pomdp.policies.policy import Policy, PolicyGraph
from trackdown.pomdp.policies.reach import can_lead_to
from trackdown.pomdp.policies.small.evaluation import Evaluated, Evaluator, Graph
from trackdown.pomdp.policies.small.search import Search

# The search holds a few tables of nodes by steps by states, and of nodes by observations by nodes.
_MOST_NUMBERS, _LEAST_ROOM = 10_000_000, 8
_MOST_LISTED, _ARROW_WIDTH, _TABLE_WIDTH = 3, 24, 48


@dataclass(frozen=True, eq=False)
class SmallController:
    """A finite-state controller with few nodes. `Policy.small_controller` finds it. Print it, or draw it with `to_dot`.

    It starts in node 0, unless the model has several `openings`. It takes its node's action, and the observation then
    leads to the next node. It needs no belief, so it can be followed by hand. It is the smallest that a search found,
    and a smaller one may exist.

    Attributes
    ----------
    actions : tuple of names
        Each node's action.
    successors : tuple of dict
        For each node, from every observation that can occur there to the next node; or to None, if the process has
        then ended.
    starts : dict
        From each of the model's `openings` to its first node. An ordinary model has one opening.
    value : float
        What it earns from the start on average, or with costs pays. It solves the controller's linear equations, so
        it is exact but for rounding.
    loss : float
        How much worse `value` is than the solver's bound on the policy; 0 if it is no worse. It is worse than the
        optimum by at most this and the solver's gap.
    converged : bool
        Whether `loss` is within what was asked for.
    """

    actions: tuple[Hashable, ...]
    successors: tuple[dict[Hashable, int | None], ...]
    starts: dict[Hashable, int]
    value: float
    loss: float
    converged: bool
    _evaluator: Evaluator = field(repr=False)
    _graph: Graph = field(repr=False)
    _floor: Floats = field(repr=False)

    def __len__(self) -> int:
        return len(self.actions)

    def controller(self, seen: Hashable = None) -> Controller:
        """Follow it from the start. If the model has several `openings`, `seen` names one."""
        return self.policy.controller(seen)

    @cached_property
    def policy(self) -> Policy:
        """The same graph with its nodes' values as alpha vectors, for `simulate`, `Policy.save` and `Policy.export`."""
        model, horizon, graph = self._evaluator.model, self._evaluator.horizon, self._graph
        values: Floats = np.concatenate(self._evaluator.exact(graph).values.swapaxes(0, 1))
        legal = np.concatenate(self._evaluator.is_legal(graph).swapaxes(0, 1))
        # With a horizon, a policy has a copy of each node for each step. Its first nodes are those of the openings.
        firsts = list(self.starts.values()) if len(self.starts) > 1 else []
        copied = np.array([*firsts, *range(len(values))])
        steps, nodes = np.divmod(copied, len(self))
        successors = len(firsts) + graph.successors[nodes] + 1
        if horizon is not None:
            successors = (successors + len(self) * (steps[:, None] + 1)) * (steps[:, None] + 1 < horizon)
        rows, states = np.nonzero(legal[copied])
        vectors = sparse.csr_array((values[copied[rows], states], (rows, states)), (len(copied), model.n_states))
        unrolled = PolicyGraph(vectors, self._floor, graph.actions[nodes], steps, sparse.csr_array(successors))
        return Policy(model, unrolled, horizon)

    def to_dot(self) -> str:
        """For Graphviz: actions in the nodes, and observations on the arrows. The start has a double border."""
        labels, end = self._evaluator.model.actions, len(self)
        titles = {node: f"{node}: {words.name(labels, action)}" for node, action in enumerate(self._graph.actions)}
        listed = self._listing()
        arrows = [
            (node, end if to is None else to, _clear_of_its_arrow(label))
            for node in listed
            for label, to in listed[node]
        ]
        nodes = [(node, titles.get(node, "the start"), node == min(listed)) for node in listed]
        if any(to == end for _, to, _ in arrows):
            nodes.append((end, "the end", False))
        return digraph(nodes, arrows)

    def _listing(self) -> dict[int, list[tuple[str, int | None]]]:
        """Each node's arrows. Where the first node depends on the opening, a node -1 stands for the start."""
        model = self._evaluator.model
        listed = {node: _arrows(own, model.observations) for node, own in enumerate(self.successors)}
        return ({-1: _arrows(self.starts, model.openings.names)} if any(self.starts.values()) else {}) | listed

    def __str__(self) -> str:
        rows = [["Node", "Action", "Observed", "Next node"]]
        for node, arrows in self._listing().items():
            lead = ["Start", ""] if node < 0 else [str(node), printable(self.actions[node])]
            for label, to in arrows:
                first, *more = _in_lines(label, _TABLE_WIDTH)
                rows.append([*lead, first, "the end" if to is None else str(to)])
                rows += [["", "", f"  {line}", ""] for line in more]
                lead = ["", ""]
        return columns(rows, numbers=(0,))

    def __repr__(self) -> str:
        state = "" if self.converged else ", NOT converged"
        return f"SmallController({counted(len(self), 'node')}, value={self.value:.6g}, loss={self.loss:.3g}{state})"


def _arrows(successors: Mapping[Hashable, int | None], labels: Labels) -> list[tuple[str, int | None]]:
    """Where a node leads, and on which observations. The longest list comes last, and is not spelled out."""
    groups: dict[int | None, list[int]] = {}
    for observation, to in successors.items():
        groups.setdefault(to, []).append(labels.index(observation))
    if len(groups) <= 1:
        return [("anything", next(iter(groups), None))]
    *others, last = sorted(groups, key=lambda to: len(groups[to]))
    said = {to: words.any_of(labels, groups[to], len(labels)) for to in [*others, last]}
    if len(groups[last]) > _MOST_LISTED:
        said[last] = "otherwise"
    return [(label, to) for to, label in said.items()]


def _in_lines(label: str, width: int) -> list[str]:
    return textwrap.wrap(label, width, break_long_words=False, break_on_hyphens=False) or [label]


def _clear_of_its_arrow(label: str) -> str:
    """In short lines, with a margin."""
    return "\n".join(f"  {line}  " for line in _in_lines(label, _ARROW_WIDTH))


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
    remedy = "more seconds" if search.timed_out else "more nodes"
    if not search.evaluator.can_be_followed(found):
        raise InputError(
            f"no controller with up to {counted(max_nodes, 'node')} was found that takes only available actions; "
            f"allow {remedy}"
        )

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
    is_over = policy._settled & ~can_lead_to(model, ~model.mdp.available.all(axis=1))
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
