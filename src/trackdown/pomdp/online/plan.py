"""What a search found, and what that is really worth.

The search picks the best of many plans on one sample of scenarios, so its own values are too high. The plan is
therefore measured afresh. The search's upper bound errs upwards on average, so the two bracket the optimum.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.numerics.estimates import Estimate
from trackdown.pomdp.online.despot import OFF_THE_TREE, take_branches
from trackdown.pomdp.online.exact import Exact
from trackdown.pomdp.online.packing import keys
from trackdown.pomdp.online.search import Reason, Search
from trackdown.pomdp.online.tree import root_edges

if TYPE_CHECKING:
    from pandas import DataFrame

Sampler: TypeAlias = Callable[[int, np.random.Generator], Array]

_LEAST_RUNS, _MOST_RUNS = 1000, 20_000
_MOST_BYTES_A_BATCH = 2**24


class Plan(Tabular):
    """The result of one search. Its values are worked out when they are first read, outside the search's budget.

    Attributes
    ----------
    action
        The best action, by name.
    simulations, scenarios
        The trials that were made, and the number of sampled scenarios that they were made on.
    stopped_by : {"seconds", "simulations", "memory", "solved"}
        "solved" means that no more trials could change the plan for these scenarios.
    """

    def __init__(
        self, search: Search, simulations: int, stopped_by: Reason, draw: Sampler, seed: int, exact: Exact | None
    ) -> None:
        self._search, self._draw, self._seed, self._exact = search, draw, seed, exact
        self.action: Hashable = search.model.actions[exact.best_action() if exact else search.best_action]
        self.simulations, self.scenarios, self.stopped_by = simulations, search.scenarios, stopped_by

    @cached_property
    def values(self) -> Mapping[Hashable, Estimate]:
        """For each legal action, what it earns, or costs, if the plan and then the default policy follow it.

        These are means of fresh runs, and so have no bias. Planning again at each step usually does better.
        For a `POMDP` with the default bounds they are lower bounds from its tables, with no sampling error, and the
        policy of a short offline search takes the plan's place where it earns more.
        """
        model = self._search.model
        if self._exact:
            estimates = [
                Estimate(self._runs, model._sign * each, binary=False) for each in self._exact.earned().tolist()
            ]
        else:
            estimates = [Estimate.of(model._sign * each) for each in self._returns]
        names = (model.actions[each] for each in root_edges(self._search.tree)["action"])
        return MappingProxyType(dict(zip(names, estimates, strict=True)))

    @property
    def _runs(self) -> int:
        return min(max(2 * self.scenarios, _LEAST_RUNS), _MOST_RUNS)

    @cached_property
    def _returns(self) -> Floats:
        """Those of fresh runs, as rewards: (the root's edges, runs)."""
        search, rng = self._search, np.random.default_rng(self._seed)
        edges, runs = root_edges(search.tree), self._runs
        states = self._draw(runs, rng)
        together = max(_MOST_BYTES_A_BATCH // states.nbytes, 1)
        returns = []
        for first in range(0, len(edges), together):
            firsts = np.arange(first, min(first + together, len(edges)))
            returns.append(_follow(search, np.concatenate([states] * len(firsts)), firsts.repeat(runs), rng))
        return np.concatenate(returns).reshape(-1, runs)

    @cached_property
    def intervals(self) -> Mapping[Hashable, tuple[float, float]]:
        """For each legal action, a range for its value if the best policy follows it, with about 95% confidence.

        One end comes from `values`. The other is the search's optimistic bound, widened by the scenarios' sampling
        error. More search, or a tighter heuristic, brings them together.
        """
        margins = np.array([Estimate.of(each).margin for each in self._returns])
        hopes = self._search.hopes() + margins * (self._runs / self.scenarios) ** 0.5
        if self._exact:
            hopes = self._exact.capped(hopes)
        found = {}
        for hope, (name, value) in zip(hopes.tolist(), self.values.items(), strict=True):
            low, high = value.interval
            found[name] = (min(low, -hope), high) if self._search.model.costs else (low, max(high, hope))
        return MappingProxyType(found)

    def to_frame(self) -> "DataFrame":
        """A row for each legal action: its `value` and `standard_error`, and the `lower` and `upper` of `intervals`."""
        columns = {
            "value": [each.mean for each in self.values.values()],
            "standard_error": [each.standard_error for each in self.values.values()],
            "lower": [low for low, _ in self.intervals.values()],
            "upper": [high for _, high in self.intervals.values()],
        }
        return frame(columns, list(self.values), "action")

    def __repr__(self) -> str:
        return f"Plan(action={self.action!r}, simulations={self.simulations}, scenarios={self.scenarios})"


def _follow(search: Search, states: Array, edges: Ints, rng: np.random.Generator) -> Floats:
    """The return of each run, which takes its edge and then the best ones, until it leaves the tree."""
    model, tree = search.model, search.tree
    returns, runs = np.zeros(len(states)), np.arange(len(states))
    policies = np.full(len(states), tree.nodes[0]["policy"], np.intp)
    leavers, depth = [], 0
    while len(runs):
        outcomes = model._step(states, tree.edges["action"][edges].astype(np.intp), model._noise(len(runs), rng))
        returns[runs] += model.discount**depth * outcomes.rewards
        depth += 1
        take_branches(tree, keys(outcomes.observations), edges, policies)
        goes_on = ~outcomes.ended & (edges != OFF_THE_TREE)
        if model._is_legal is not None and goes_on.any():
            # The scenarios may all have missed a state in which the tree's action is not legal.
            legal = model._legal(outcomes.states[goes_on])
            goes_on[goes_on] = legal[np.arange(len(legal)), tree.edges["action"][edges[goes_on]]]
        leaves = ~outcomes.ended & ~goes_on
        leavers.append((runs[leaves], outcomes.states[leaves], policies[leaves], np.full(leaves.sum(), depth)))
        runs, states, edges, policies = (each[goes_on] for each in (runs, outcomes.states, edges, policies))

    runs, states, policies, depths = map(np.concatenate, zip(*leavers, strict=True))
    if len(runs):
        earned = search.bounds.earned_in_all(states, search.steps - depths, rng)
        columns = np.minimum(policies, earned.shape[1] - 1)
        returns[runs] += model.discount**depths * earned[np.arange(len(runs)), columns]
    return returns
