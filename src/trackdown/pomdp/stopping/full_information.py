"""What an agent that sees the state would earn. Every value of a stopping problem is measured from that.

Differences from these values do not change when a constant is added to the rewards, so float32 can hold them. They
also limit what a rare state can be worth, which a sample alone cannot tell.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Sparse
from trackdown.hmm import HMM

# In units. Whatever is this far from the best is never weighed against anything.
_FARTHEST = 1e30


class Informed:
    """The values of full information. Arrays over chances start with the first chance.

    Attributes
    ----------
    best : (states,)
        The best reward in each state.
    drift : (states,)
        The mean change of `best` in one step.
    values, waiting : (chances, states)
        The value of each state, and that of waiting in it. Nobody waits at the last chance.
    marginals : (chances, states)
        The distribution of the state, with nothing observed.
    live : (states,)
        Whether a state can occur at any chance.
    gains : (chances, states)
        `values` less the reward of the action that is best with nothing observed.
    span : float
        The most that a wrong plan can lose from a live state.
    unit : float
        A power of two near the largest gain. Alpha vectors are stored in this unit.
    """

    def __init__(self, hmm: HMM, rewards: Sparse, readings: int, chances: int) -> None:
        self._rewards = rewards
        transition = sparse.csr_array(hmm.chain.matrix())
        self.best: Floats = rewards.max(axis=1).toarray()
        # Term by term, so that a large common part of the rewards cancels exactly.
        steps = transition.tocoo()
        changes = steps.data * (self.best[steps.col] - self.best[steps.row])
        self.drift = np.bincount(steps.row, changes, hmm.n_states).astype(np.float64)

        self.marginals = np.empty((chances, hmm.n_states))
        marginal = hmm.start
        for step in range(readings + chances - 1):
            self.marginals[max(step - readings + 1, 0)] = marginal / marginal.sum()
            marginal = np.asarray(marginal @ transition)
        self.live: Bools = self.marginals.sum(axis=0) > 0

        premiums = np.full((chances, hmm.n_states), -np.inf)
        worst = worst_now = rewards.min(axis=1).toarray() - self.best
        for chance in reversed(range(chances - 1)):
            premiums[chance] = self.drift + transition @ np.maximum(premiums[chance + 1], 0)
            worst = np.minimum(worst_now, self.drift + transition @ worst)
        self.waiting = self.best + premiums
        self.values = self.best + np.maximum(premiums, 0)
        self.span = float((np.maximum(premiums[0], 0) - worst)[self.live].max())

        blind = (self.marginals @ rewards).argmax(axis=1)
        self.gains: Floats = np.maximum(premiums, 0) + (self.best - rewards[:, blind].toarray().T)
        self.unit = float(np.ldexp(1.0, np.frexp(self.gains[:, self.live].max())[1]))

    @property
    def ceiling(self) -> float:
        """The value of full information. No policy earns more."""
        return float(self.marginals[0] @ self.values[0])

    @property
    def rounding(self) -> float:
        """How far rounding can move a value of the size of `ceiling`."""
        return 1e-14 * float((self.marginals * np.abs(self.values)).sum(axis=1).max())

    @cached_property
    def stop_vectors(self) -> Array:
        """The alpha vector of stopping with each action, (actions, states)."""
        vectors = np.tile(self.in_units(-self.best), (self._rewards.shape[1], 1))
        paid = self._rewards.tocoo()
        vectors[paid.col, paid.row] = self.in_units(paid.data - self.best[paid.row])
        return vectors

    def in_units(self, differences: Floats) -> Array:
        """Differences from `best`, as an alpha vector holds them."""
        with np.errstate(over="ignore"):
            return np.array(np.clip(differences / self.unit, -_FARTHEST, _FARTHEST), np.float32, order="C")
