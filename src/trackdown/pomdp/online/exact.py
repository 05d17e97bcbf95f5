"""What a `POMDP`'s tables say of a search: exact values, in which no rare state or move is missed.

A search's tree is a policy. Beliefs are carried down it by Bayes' rule, and values back up by Bellman's equation.
"""

import warnings
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Sparse
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.pomdp.beliefs import branch
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.online.despot import OFF_THE_TREE, take_branches
from trackdown.pomdp.online.packing import keys, unpack
from trackdown.pomdp.online.search import Search
from trackdown.pomdp.online.tree import root_edges
from trackdown.pomdp.pointbased.fast_informed_bound import fast_informed_bound
from trackdown.pomdp.pointbased.mdp_bounds import blind_policies
from trackdown.pomdp.pointbased.solver import solve
from trackdown.pomdp.policies.policy import Policy

# At each depth, the likeliest beliefs are followed until their children have about so many entries.
_ENTRIES_A_DEPTH = 50_000
# The offline search plays no part in a decision, so its limit in time leaves those to the seed.
_OFFLINE_SECONDS, _OFFLINE_MEGABYTES, _OFFLINE_GAP_SHARE = 1.0, 500, 1e-5
# A sample is in doubt if it is off by so many standard errors, and by this share of the values' size besides.
_STANDARD_ERRORS, _MATERIAL_SHARE = 4, 0.05


class Tables:
    """A model's bounds, as rewards and shaped (steps, states, actions)."""

    def __init__(self, model: POMDP, horizon: int | None) -> None:
        self.model, self.horizon = model, horizon
        self.informed = fast_informed_bound(model, horizon)

    @cached_property
    def blind(self) -> Floats:
        """What repeating each action earns."""
        return blind_policies(self.model, self.horizon)[0]

    @cached_property
    def offline(self) -> Policy | None:
        """That of a short search from the start; or None, if the model is too large for one."""
        gap = _OFFLINE_GAP_SHARE * abs(float(self.model.start @ self.informed[0].max(axis=1)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            try:
                return solve(
                    self.model, gap=gap, seconds=_OFFLINE_SECONDS, megabytes=_OFFLINE_MEGABYTES, horizon=self.horizon
                ).policy
            except InputError:
                return None


class Exact:
    """One search from `belief`, after `step` actions. All values are rewards, with one for each edge of the root."""

    def __init__(self, tables: Tables, search: Search, belief: Floats, step: int) -> None:
        self._tables, self._search, self._belief, self._step = tables, search, belief, step
        self._actions = root_edges(search.tree)["action"].astype(np.intp)

    def best_action(self) -> int:
        """The search's; unless its scenarios have clearly missed something, and the exact values must decide."""
        return int(self._actions[self._planned.argmax()]) if self._is_in_doubt() else self._search.best_action

    def earned(self) -> Floats:
        """What each action is sure of, if the tree or else the offline policy follows it."""
        if (policy := self._tables.offline) is None:
            return self._planned
        return np.maximum(self._planned, policy._action_values(self._belief, self._step)[self._actions])

    def capped(self, hopes: Floats) -> Floats:
        """Upper bounds from the search's `hopes`, with room for what the scenarios can have missed."""
        informed = self._at(self._tables.informed, 0)
        missed = min(3 / self._search.scenarios, 1) * np.maximum(informed.max() - hopes, 0)
        return np.asarray(np.minimum(hopes + missed, self._expected(self._tables.informed)))

    def _at(self, table: Floats, depth: int) -> Floats:
        return np.asarray(table[0 if self._tables.horizon is None else self._step + depth])

    def _expected(self, table: Floats) -> Floats:
        held = np.flatnonzero(self._belief)
        return np.asarray(self._belief[held] @ self._at(table, 0)[held])[self._actions]

    def _is_in_doubt(self) -> bool:
        """Whether the search's values break the tables' bounds, or its first states are unlike the belief."""
        search, edges = self._search, root_edges(self._search.tree)
        least, most = self._expected(self._tables.blind), self._expected(self._tables.informed)
        states = unpack(search.tree.words[: search.scenarios], search.model._example)
        sampled = self._at(self._tables.informed, 0)[states][:, self._actions]
        noise = _STANDARD_ERRORS * sampled.std(axis=0) / search.scenarios**0.5
        found = edges["lower"] / search.scenarios
        errors = np.maximum.reduce(
            [abs(sampled.mean(axis=0) - most), found - most, least - edges["upper"] / len(states)]
        )
        return bool((errors > noise + _MATERIAL_SHARE * max(abs(found.max()), abs(most.max()))).any())

    @cached_property
    def _planned(self) -> Floats:
        """What the tree earns. At each belief a blind policy takes over if that earns more."""
        model, tree = self._tables.model, self._search.tree
        # Each row is a belief times the probability of getting there.
        beliefs = sparse.csr_array(self._belief[None])[np.zeros(len(self._actions), np.intp)]
        edges = np.arange(len(self._actions))
        levels: list[tuple[Floats, Ints, Floats, Bools]] = []
        while len(edges):
            actions = tree.edges["action"][edges].astype(np.intp)
            rewards, parents, observations, children = _expand(model, beliefs, actions)
            values = np.asarray(children @ self._at(self._tables.blind, len(levels) + 1)).max(axis=1)
            edges = edges[parents]
            take_branches(tree, keys(observations), edges, np.empty_like(edges))
            followed = self._worth_following(children, edges)
            levels.append((rewards, parents, values, followed))
            beliefs, edges = children[followed], edges[followed]

        later = np.zeros(0)
        for rewards, parents, values, followed in reversed(levels):
            values[followed] = np.maximum(values[followed], later)
            later = rewards + self._search.discount * np.bincount(parents, values, len(rewards))
        return later

    def _worth_following(self, beliefs: Sparse, edges: Ints) -> Bools:
        """The likeliest of those that have an edge, and whose states all have its action."""
        model, sizes = self._tables.model, np.diff(beliefs.indptr)
        followed = edges != OFF_THE_TREE
        if model._restricted:
            owners = np.repeat(np.arange(len(edges)), sizes)
            actions = self._search.tree.edges["action"][np.where(followed, edges, 0)]
            followed[owners[~model.mdp.available[beliefs.indices, actions[owners]]]] = False
        order = np.argsort(-beliefs.sum(axis=1), kind="stable")
        entries = (sizes * followed)[order] * (model._emissions.nnz / model._emissions.shape[0])
        followed[order[np.cumsum(entries) - entries > _ENTRIES_A_DEPTH]] = False
        return np.asarray(followed)


def _expand(model: POMDP, beliefs: Sparse, actions: Ints) -> tuple[Floats, Ints, Ints, Sparse]:
    """Each belief's reward for its action; and the parent, the observation and the belief of each child."""
    n = model.n_states
    pairs = beliefs.indices.astype(np.intp) * model.n_actions + np.repeat(actions, np.diff(beliefs.indptr))
    taking = sparse.csr_array((beliefs.data, pairs, beliefs.indptr), (len(actions), n * model.n_actions))
    predicted = (taking @ model._transitions).tocoo()
    arrivals = actions[predicted.row] * n + predicted.col
    children = branch(predicted.row, arrivals, predicted.data, model._emissions, n)
    return np.asarray(taking @ model._rewards.ravel()), *children
