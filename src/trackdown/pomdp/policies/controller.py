"""Follow a policy graph as a finite-state controller: each observation leads from one node to the next."""

from bisect import bisect_left
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries

if TYPE_CHECKING:
    from trackdown.pomdp.policies.policy import Policy

_MOST_REMEMBERED_BYTES = 2**26


class Controller:
    """Holds the next `action` of one run. `Policy.controller` makes one.

    It follows the policy graph, with no belief to update. QMDP's policy is no graph, so its controller keeps a belief.
    """

    def __init__(self, policy: "Policy", seen: Hashable = None) -> None:
        opening = policy.model.openings._index(seen)
        self._policy = policy
        self._index_of = policy.model.observations.index
        self._support = policy.model.openings._members[opening].tobytes()
        self._step = 0
        self._node = opening
        if policy._graph.successors is None:
            self._belief = policy.model.openings._beliefs(np.array([opening]))[0]
            self._node = self._best_at_belief()

    @property
    def step(self) -> int:
        """How many observations have been taken."""
        return self._step

    @property
    def action(self) -> Hashable:
        """By name; None once the horizon is reached."""
        policy = self._policy
        return None if self._step == policy.horizon else policy._action_names[self._node]

    def observe(self, observation: Hashable) -> Hashable:
        """Take the observation that followed `action`, and return the next action.

        Parameters
        ----------
        observation
            By name.

        Returns
        -------
        action
            By name; None once the horizon is reached.

        Raises
        ------
        ImpossibleEvidenceError
            If the observation cannot follow those before it. Nothing changes then.
        """
        policy = self._policy
        if self._step == policy.horizon:
            raise InputError("the horizon is reached")
        seen = self._index_of(observation)
        action = policy._graph.actions.item(self._node)
        support = policy._supports.after(self._support, action, seen)
        if not support:
            raise ImpossibleEvidenceError(self._step)
        successors = policy._graph.successors
        if successors is None:
            self._belief = policy.model._update(self._belief[None], action, np.array([seen]))[0]
            self._node = self._best_at_belief()
        elif self._step + 1 != policy.horizon:
            first, end = successors.indptr.item(self._node), successors.indptr.item(self._node + 1)
            self._node = successors.data.item(bisect_left(successors.indices.data, seen, first, end)) - 1
        self._support = support
        self._step += 1
        return self.action

    def _best_at_belief(self) -> int:
        return int(self._policy._best_alpha_vectors(self._belief[None], self._step)[0])

    def __repr__(self) -> str:
        return f"Controller(step={self._step}, action={self.action!r})"


class Supports:
    """Which states are still possible: enough to tell an impossible observation, at far less cost than a belief.

    A support is the bytes of its states' indices, so that each step from one is worked out only once.
    """

    def __init__(self, model: POMDP) -> None:
        self._model = model
        self._steps: dict[tuple[bytes, int, int], bytes] = {}
        self._size = 0

    def after(self, support: bytes, action: int, observation: int) -> bytes:
        """The next support. It is empty if the observation cannot follow."""
        found = self._steps.get((support, action, observation))
        if found is None:
            found = self._step(support, action, observation)
            if self._size > _MOST_REMEMBERED_BYTES:
                self._steps, self._size = {}, 0
            self._steps[support, action, observation] = found
            self._size += len(found) + 200
        return found

    def _step(self, support: bytes, action: int, observation: int) -> bytes:
        model = self._model
        pairs = np.frombuffer(support, np.intp) * model.n_actions + action
        _, moves = row_entries(model._transitions.indptr, pairs)
        reached = np.unique(model._transitions.indices[moves]).astype(np.intp)
        owners, emitted = row_entries(model._emissions.indptr, action * model.n_states + reached)
        after = reached[owners[model._emissions.indices[emitted] == observation]].tobytes()
        return support if after == support else after
