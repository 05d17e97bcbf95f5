"""A policy's first steps as a tree: an action at each node, and a branch for each thing that can be observed."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints
from trackdown.core.display.dot import digraph
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.pomdp.policies import words
from trackdown.pomdp.rows import add_up, by_group, proportional_groups

if TYPE_CHECKING:
    from trackdown.pomdp.policies.policy import Policy

MOST_STEPS, _MOST_NODES = 100, 2000
# A node's branches, and the observations that are folded, with their probability.
_Below: TypeAlias = tuple[tuple["PolicyTree", ...], tuple[Hashable, ...], float]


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
        What the policy does here. It is None where the process has ended, and at a root whose branches are the
        model's `openings`.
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
    _branch_labels: Labels = field(repr=False)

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
                arrows.append((own, add_tree(branch), tree._way_to(branch)))
            if tree.folded:
                arrows.append((own, add_node("..."), tree._remainder()))
            return own

        add_tree(self)
        return digraph(nodes, arrows, sideways=True)

    def _decision(self, separator: str = ", ") -> str:
        model = self._policy.model
        worth = f"{separator}{'cost' if model.mdp.costs else 'value'} {words.number(self.value)}"
        if self.action is None and self.branches:
            return "the start" + worth
        if self.action is None:
            return "the end" + (worth if self.value else "")
        return words.name(model.actions, model.actions.index(self.action)) + worth

    def _way_to(self, branch: "PolicyTree") -> str:
        labels = self._branch_labels
        seen = words.any_of(labels, map(labels.index, branch.observations))
        return f"{'' if labels.named else 'observation '}{seen} ({words.percent(branch.probability)})"

    def _remainder(self) -> str:
        return f"{counted(len(self.folded), 'other observation')} ({words.percent(self.folded_probability)})"

    def _lines_below(self) -> Iterator[str]:
        entries = [(f"{self._way_to(branch)}: {branch._decision()}", branch._lines_below()) for branch in self.branches]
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

    def from_the_start(self) -> PolicyTree:
        """If the agent sees something before it first acts, that is the first fork."""
        model = self._policy.model
        openings = model.openings
        if len(openings) == 1:
            return self.grow(model.start, 0)
        ranked = np.argsort(-openings.probabilities.round(12), kind="stable")
        outcomes = [(opening, float(openings.probabilities[opening[0]])) for opening in ranked[:, None]]
        below = self._branches(outcomes, openings.names, lambda opening: openings._beliefs(opening)[0], 0)
        value = model.mdp._sign * float(self._policy._promised().sum())
        return PolicyTree((), 1.0, model.start, None, value, *below, self._policy, openings.names)

    def grow(self, belief: Floats, step: int) -> PolicyTree:
        """The tree from a belief."""
        if next(self._made) > _MOST_NODES:
            raise InputError(f"the tree has over {_MOST_NODES:,} nodes, too many to read; ask for fewer steps")
        policy, model = self._policy, self._policy.model
        action, value = policy._decide(belief, step)
        below: _Below = (), (), 0.0
        if action is not None and step < self._last:
            after = partial(model._update, belief[None], action)
            below = self._branches(
                self._outcomes(belief, action), model.observations, lambda seen: after(seen)[0], step + 1
            )
        named = None if action is None else model.actions[action]
        return PolicyTree((), 1.0, belief, named, value, *below, policy, model.observations)

    def _branches(
        self, outcomes: list[tuple[Ints, float]], labels: Labels, belief_after: Callable[[Ints], Floats], step: int
    ) -> _Below:
        """The likeliest outcome is never folded, so that there is something to follow."""
        likely = sum(share >= self._fold_below for _, share in outcomes)
        shown = max(1, min(likely, self._max_branches))
        branches = tuple(
            replace(
                self.grow(belief_after(seen[:1]), step),
                observations=tuple(labels[each] for each in seen),
                probability=share,
            )
            for seen, share in outcomes[:shown]
        )
        folded = tuple(labels[each] for seen, _ in outcomes[shown:] for each in seen)
        return branches, folded, float(sum(share for _, share in outcomes[shown:]))

    def _outcomes(self, belief: Floats, action: int) -> list[tuple[Ints, float]]:
        """The observations that give the same belief, with their probability; the likeliest first."""
        tables = self._policy.model._tables_of(action)
        joint = sparse.csr_array(sparse.csr_array(tables.likelihoods) * (tables.arrivals @ belief))
        possible = np.flatnonzero(joint.sum(axis=1))
        groups = proportional_groups(joint[possible])
        shares = add_up(joint[possible], groups).sum(axis=1)
        outcomes = zip(by_group(possible, groups), shares.tolist(), strict=True)
        return sorted(outcomes, key=lambda outcome: (-round(outcome[1], 12), outcome[0][0]))
