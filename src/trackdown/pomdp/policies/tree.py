"""A policy's first steps as a tree: an action at each node, and a branch for each thing that can be observed."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints
from trackdown.core.display.dot import digraph
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.pomdp.policies import words
from trackdown.pomdp.rows import add_up, proportional_groups

if TYPE_CHECKING:
    from trackdown.pomdp.policies.policy import Policy

MOST_STEPS, _MOST_NODES = 100, 2000


@dataclass(frozen=True, eq=False)
class PolicyTree:
    """A policy's next steps from one belief. `Policy.tree` makes it. Print it, or draw it with `to_dot`.

    Attributes
    ----------
    observations : tuple of names
        Those that lead here from the parent: several, if they all give the same belief. The root has none.
    probability : float
        That one of them is observed, given the parent's belief and action.
    belief : (states,) array
    action : a name, or None
        What the policy does here. It is None where the process has ended.
    value : float
        `Policy.value` at this belief. It counts from this step on, without the discount of the steps before.
    branches : tuple of PolicyTree
        The likeliest first. The last step shown has none.
    folded : tuple of names
        The observations whose branches are left out.
    folded_probability : float
        Their probability in all.
    """

    observations: tuple[Hashable, ...]
    probability: float
    belief: Floats
    action: Hashable
    value: float
    branches: tuple["PolicyTree", ...]
    folded: tuple[Hashable, ...]
    folded_probability: float
    _policy: "Policy" = field(repr=False)

    def to_dot(self) -> str:
        """The tree for Graphviz: actions and values in the nodes, observations and probabilities on the arrows."""
        nodes: list[tuple[int, str, bool]] = []
        arrows: list[tuple[int, int, str]] = []

        def add_node(label: str) -> int:
            nodes.append((len(nodes), label, not nodes))
            return len(nodes) - 1

        def add_tree(tree: PolicyTree) -> int:
            own = add_node(tree._decision("\n"))
            for branch in tree.branches:
                arrows.append((own, add_tree(branch), branch._arrival()))
            if tree.folded:
                arrows.append((own, add_node("..."), tree._remainder()))
            return own

        add_tree(self)
        return digraph(nodes, arrows, sideways=True)

    def _decision(self, separator: str = ", ") -> str:
        model = self._policy.model
        worth = f"{separator}{'cost' if model.mdp.costs else 'value'} {words.number(self.value)}"
        if self.action is None:
            return "the end" + (worth if self.value else "")
        return words.name(model.actions, model.actions.index(self.action)) + worth

    def _arrival(self) -> str:
        labels = self._policy.model.observations
        seen = words.any_of(labels, map(labels.index, self.observations))
        return f"{'' if labels.named else 'observation '}{seen} ({words.percent(self.probability)})"

    def _remainder(self) -> str:
        return f"{counted(len(self.folded), 'other observation')} ({words.percent(self.folded_probability)})"

    def _lines_below(self) -> Iterator[str]:
        entries = [(f"{branch._arrival()}: {branch._decision()}", branch._lines_below()) for branch in self.branches]
        if self.folded:
            entries.append((self._remainder(), iter(())))
        for place, (heading, below) in enumerate(entries, 1):
            fork, stem = ("└─ ", "   ") if place == len(entries) else ("├─ ", "│  ")
            yield fork + heading
            yield from (stem + line for line in below)

    def __str__(self) -> str:
        return "\n".join([self._decision(), *self._lines_below()])

    def __repr__(self) -> str:
        return f"PolicyTree(action={self.action!r}, value={self.value:.6g}, branches={len(self.branches)})"


class Grower:
    """Grows one tree, up to the step `last`."""

    def __init__(self, policy: "Policy", last: int, fold_below: float, max_branches: int) -> None:
        self._policy, self._last = policy, last
        self._fold_below, self._max_branches = fold_below, max_branches
        self._made = count(1)

    def grow(self, belief: Floats, step: int, seen: tuple[Hashable, ...] = (), probability: float = 1.0) -> PolicyTree:
        """The tree from a belief, to which the observations `seen` have led."""
        if next(self._made) > _MOST_NODES:
            raise InputError(f"the tree has over {_MOST_NODES:,} nodes, too many to read; ask for fewer steps")
        policy, model = self._policy, self._policy.model
        action, value = policy._decide(belief, step)
        branches: list[PolicyTree] = []
        folded: list[Hashable] = []
        folded_probability = 0.0
        if action is not None and step < self._last:
            for observations, share in self._outcomes(belief, action):
                names = tuple(model.observations[each] for each in observations)
                # The likeliest branch is always shown, so that there is something to follow.
                if branches and (share < self._fold_below or len(branches) == self._max_branches):
                    folded += names
                    folded_probability += share
                else:
                    after = model._update(belief[None], action, observations[:1])[0]
                    branches.append(self.grow(after, step + 1, names, share))
        named = None if action is None else model.actions[action]
        below = tuple(branches), tuple(folded), folded_probability
        return PolicyTree(seen, probability, belief, named, value, *below, policy)

    def _outcomes(self, belief: Floats, action: int) -> list[tuple[Ints, float]]:
        """The observations that give the same belief, with their probability; the likeliest first."""
        tables = self._policy.model._tables_of(action)
        joint = sparse.csr_array(sparse.csr_array(tables.likelihoods) * (tables.arrivals @ belief))
        possible = np.flatnonzero(joint.sum(axis=1))
        groups = proportional_groups(joint[possible])
        shares = add_up(joint[possible], groups).sum(axis=1)
        members = np.split(possible[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])
        outcomes = zip(members, shares.tolist(), strict=True)
        return sorted(outcomes, key=lambda outcome: (-round(outcome[1], 12), outcome[0][0]))
