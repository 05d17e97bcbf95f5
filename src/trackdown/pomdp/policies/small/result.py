"""A small finite-state controller: to run, to print and to draw."""

import textwrap
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats
from trackdown.core.display.dot import digraph
from trackdown.core.display.words import columns, counted, printable
from trackdown.core.labels import Labels
from trackdown.pomdp.policies import words
from trackdown.pomdp.policies.controller import Controller
from trackdown.pomdp.policies.policy import Policy, PolicyGraph
from trackdown.pomdp.policies.small.evaluation import Evaluator, Graph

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
