"""First controllers to improve on, made from the alpha vectors that a policy uses most."""

from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.pomdp.policies.runs import BeliefAgents
from trackdown.pomdp.policies.small.backups import Backups
from trackdown.pomdp.policies.small.evaluation import Graph

if TYPE_CHECKING:
    from trackdown.pomdp.policies.policy import Policy

_RUNS, _MOST_STEPS, _LEAST_WEIGHT = 48, 100, 0.02


class Seeds:
    """Plays some runs, and notes the beliefs at which each alpha vector is the best."""

    def __init__(self, policy: "Policy", backups: Backups, rng: np.random.Generator) -> None:
        self._policy, self._backups, self._rng = policy, backups, rng
        self._beliefs: dict[int, Floats] = {}
        model = policy.model
        states = rng.choice(model.n_states, _RUNS, p=model.start)
        agents = BeliefAgents(model, self._note, model.openings._of(states))
        for step in range(min(policy.horizon or _MOST_STEPS, _MOST_STEPS)):
            if model.discount**step < _LEAST_WEIGHT:
                break
            actions = agents.act(step)
            states, observations, _ = model._step(states, actions, rng)
            agents.observe(actions, observations)
        self._used = np.array(list(self._beliefs))
        self._weights = np.array([belief.sum() for belief in self._beliefs.values()])

    def __len__(self) -> int:
        return len(self._used)

    def most_visited(self, size: int, *, noise: float = 0.0) -> Graph:
        """A node for each of the most used alpha vectors. Each edge leads to the one that is best at its belief.

        With `noise`, the ranking is blurred, so that each call gives another graph.
        """
        policy, layers = self._policy, self._policy.horizon or 1
        blurred = np.log(self._weights) + noise * self._rng.gumbel(size=len(self))
        kept = self._used[np.argsort(-blurred, kind="stable")[:size]]
        actions, steps = policy._graph.actions[kept].astype(np.intp), policy._graph.steps[kept]

        beliefs = np.zeros((len(kept), layers, policy.model.n_states))
        beliefs[np.arange(len(kept)), steps] = [self._beliefs[each] for each in kept.tolist()]
        alpha_vectors = np.array([policy._alpha_vectors[each] for each in kept.tolist()])
        # One that is confined to some states must lose everywhere else, but by a number that can be multiplied by 0.
        alpha_vectors = np.nan_to_num(alpha_vectors, neginf=-1e200)
        scores = self._backups.scores(beliefs, actions, np.broadcast_to(alpha_vectors[:, None], beliefs.shape))
        if policy.horizon is not None:
            # Only the alpha vectors of one step can be compared: the next step's, or the nearest that there are.
            distances = np.abs(steps[:, None] + 1 - steps)
            scores = np.where((distances == distances.min(axis=1, keepdims=True))[:, None], scores, -np.inf)
        return Graph(actions, scores.argmax(axis=2))

    def _note(self, beliefs: Floats, step: int) -> Ints:
        policy = self._policy
        best = policy._best_alpha_vectors(beliefs, step)
        for each, belief in zip(best.tolist(), policy.model.discount**step * beliefs, strict=True):
            self._beliefs[each] = self._beliefs.get(each, 0.0) + belief
        return policy._graph.actions[best]
