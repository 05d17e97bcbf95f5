"""A few numbers that say how good a belief is to wait in, wherever among the states it lies."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats
from trackdown.core.running.threads import spans
from trackdown.pomdp.stopping.problem import StoppingProblem

N_FEATURES = 10
# So many beliefs go through the sparse products side by side, in single precision: enough to vectorise, few to cache.
_SIDE_BY_SIDE = 64
# Added to every probability, since squares that underflow are slow.
_TINY = 1e-12


class Features:
    """The features of one problem's beliefs.

    - The best action's reward now, and after one and two steps with nothing observed.
    - How sharp the belief is one step on, and how much the actions' rewards differ two steps on.
    - How much they differ now, among the actions that pay in promising states.
    - The mean promise one and two steps on, and two values of seeing the state.

    A state's `promise` is what the best action pays, on average, when that state is the true one. It is high where the
    sensors see well.
    """

    def __init__(self, problem: StoppingProblem, promise: Floats) -> None:
        self.promise = promise
        informed, rewards = problem._full_information, problem.rewards.copy()
        # Single precision cannot afford a large part that all rewards have in common.
        self._offset = float(rewards.min()) if rewards.nnz == rewards.shape[0] * rewards.shape[1] else 0.0
        rewards.data -= self._offset
        self._unit = float(np.abs(rewards.data).max(initial=0)) or 1.0
        self._rewards = sparse.csr_array(rewards.T / self._unit).astype(np.float32)
        self._arrivals = sparse.csr_array(informed.transition.T).astype(np.float32)

        ahead = informed.transition @ promise
        self._linear = np.array([ahead, informed.transition @ ahead, informed.waiting[0], informed.waiting[-2]])
        stakes = abs(self._rewards)
        by_action = stakes @ (promise - promise.min()) / self._unit / np.maximum(stakes.sum(axis=1), _TINY)
        self._action_promise = by_action.astype(np.float32)

    @property
    def resolutions(self) -> Floats:
        """For each feature, a difference that is far above its rounding."""
        in_single_precision = 1e-3 * np.array([self._unit, 1, 1, 1, 1, 1])
        return np.append(in_single_precision, 1e-10 * np.abs(self._linear).max(axis=1))

    def __call__(self, beliefs: Floats) -> Floats:
        """(n, features) for (n, states) beliefs. The first is the reward of stopping."""
        features = np.empty((len(beliefs), N_FEATURES))
        for span in spans(len(beliefs), _SIDE_BY_SIDE):
            now = beliefs[span].astype(np.float32)
            now += _TINY
            now = np.ascontiguousarray(now.T)
            one_on = self._arrivals @ now
            payoffs = [self._rewards @ each for each in (now, one_on, self._arrivals @ one_on)]
            for horizon, each in enumerate(payoffs):
                features[span, horizon] = each.max(axis=0)
            features[span, 3] = np.sqrt(np.einsum("sb,sb->b", one_on, one_on))
            features[span, 4] = np.sqrt(_squared_deviations(payoffs[2]).sum(axis=0))
            features[span, 5] = np.sqrt(np.einsum("a,ab->b", self._action_promise, _squared_deviations(payoffs[0])))
        features[:, 0] = self._offset + self._unit * features[:, 0]
        features[:, 6:] = np.vecdot(beliefs[:, None], self._linear)
        return features


def _squared_deviations(payoffs: Array) -> Array:
    squares: Array = np.square(payoffs - payoffs.mean(axis=0))
    return squares
