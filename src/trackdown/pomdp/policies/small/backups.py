"""Point-based backups against a controller's own nodes.

The visits to a node are a belief times its weight, and the node's values are an alpha vector. So the Bellman backup
says which action, and which next node for each observation, would serve those visits best (Poupart and Boutilier 2003).
"""

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.pomdp.policies.small.evaluation import Evaluator, Graph


class Backups:
    """Beliefs and values are (count, layers, states), as in `Evaluated`."""

    def __init__(self, evaluator: Evaluator) -> None:
        model = self._model = evaluator.model
        self._rewards, self._has_horizon = evaluator.rewards, evaluator.horizon is not None
        self._emitters = [self._emitters_of(action) for action in range(model.n_actions)]

    def scores(self, beliefs: Floats, actions: Ints, values: Floats) -> Floats:
        """(beliefs, observations, nodes): what is earned after each belief's action, by going on to each node."""
        scores = np.empty((len(beliefs), len(self._model.observations), len(values)))
        for action in np.unique(actions).tolist():
            own = actions == action
            scores[own] = self._scores_after(beliefs[own], action, values)
        return scores

    def best(self, beliefs: Floats, values: Floats) -> tuple[Graph, Floats]:
        """The best node that could be made for each belief, and what it would earn."""
        earned = beliefs.sum(axis=1) @ self._rewards
        successors = []
        for action in range(self._model.n_actions):
            scores = self._scores_after(beliefs, action, values)
            earned[:, action] += scores.max(axis=2).sum(axis=1)
            successors.append(scores.argmax(axis=2))
        actions = earned.argmax(axis=1)
        return Graph(actions, np.array(successors)[actions, np.arange(len(beliefs))]), earned.max(axis=1)

    def child(self, belief: Floats, action: int, observation: int) -> Floats:
        """(layers, states): the share of one belief's visits that goes along this observation's edge."""
        states, likelihoods = (table[observation] for table in self._emitters[action])
        emitted = np.bincount(states, likelihoods, self._model.n_states)
        return np.asarray(self._predicted(belief[None], action)[0] * emitted)

    def _scores_after(self, beliefs: Floats, action: int, values: Floats) -> Floats:
        states, likelihoods = self._emitters[action]
        children = self._predicted(beliefs, action)[:, :, states] * likelihoods
        # One matrix product for each observation, over the layers and the states that emit it.
        left = children.transpose(2, 0, 1, 3).reshape(len(states), len(beliefs), -1)
        right = values[:, :, states].transpose(2, 1, 3, 0).reshape(len(states), -1, len(values))
        return np.asarray((left @ right).transpose(1, 0, 2))

    def _predicted(self, beliefs: Floats, action: int) -> Floats:
        """The discounted beliefs after the action. With a horizon they move on to the next layer."""
        model = self._model
        rows = (model._tables_of(action).arrivals @ beliefs.reshape(-1, model.n_states).T).T
        predicted: Floats = model.discount * rows.reshape(beliefs.shape)
        if self._has_horizon:
            predicted = np.roll(predicted, 1, axis=1)
            predicted[:, 0] = 0
        return predicted

    def _emitters_of(self, action: int) -> tuple[Ints, Floats]:
        """For each observation, the states that emit it and their likelihoods. Short rows are padded with zeros."""
        table = self._model._matrices_of(action)[1].T.tocsr()
        sizes = np.diff(table.indptr)
        filled = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        states, likelihoods = np.zeros(filled.shape, np.intp), np.zeros(filled.shape)
        states[filled], likelihoods[filled] = table.indices, table.data
        return states, likelihoods
