"""What an agent that sees the state would earn, and what one that sees nothing would.

With the state in view, stopping is a Markov decision process. Backward induction solves it, chance by chance:

    values[j] = max(best, T values[j + 1] - waiting cost)

These values limit what a rare state can be worth, which a sample alone cannot tell.
"""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Sparse
from trackdown.hmm import HMM


def drift(transition: Sparse, values: Floats) -> Floats:
    """The mean change of `values` in one step. It is summed term by term, so that a large common part cancels."""
    steps = transition.tocoo()
    changes = steps.data * (values[steps.col] - values[steps.row])
    return np.bincount(steps.row, changes, len(values)).astype(np.float64)


class FullInformation:
    """The values of seeing the state. Arrays over chances start with the first chance.

    Attributes
    ----------
    best : (states,)
        The best reward in each state.
    values, waiting : (chances, states)
        The value of each state, and that of waiting in it. Nobody waits at the last chance.
    waiting_regrets : (chances, states)
        `values` less `waiting`, and 0 at the last chance.
    marginals : (chances, states)
        The distribution of the state, with nothing observed.
    live : (states,)
        Whether a state can occur at any chance.
    blind : (chances, states)
        The rewards of the action that is best with nothing observed.
    gains : (chances, states)
        `values` less `blind`.
    span : float
        The most that a wrong plan can lose from a live state.
    """

    def __init__(self, hmm: HMM, rewards: Sparse, readings: int, chances: int, waiting_cost: float) -> None:
        self.transition = transition = sparse.csr_array(hmm.chain.matrix())
        self.best: Floats = rewards.max(axis=1).toarray()

        self.marginals = np.empty((chances, hmm.n_states))
        marginal = hmm.start
        for step in range(readings + chances - 1):
            self.marginals[max(step - readings + 1, 0)] = marginal / marginal.sum()
            marginal = np.asarray(marginal @ transition)
        self.live: Bools = self.marginals.sum(axis=0) > 0

        # A premium is what waiting pays beyond `best`. It does not change when a constant is added to the rewards.
        best_drift = drift(transition, self.best) - waiting_cost
        premiums = np.full((chances, hmm.n_states), -np.inf)
        worst = worst_now = rewards.min(axis=1).toarray() - self.best
        for chance in reversed(range(chances - 1)):
            premiums[chance] = best_drift + transition @ np.maximum(premiums[chance + 1], 0)
            worst = np.minimum(worst_now, best_drift + transition @ worst)
        self.waiting = self.best + premiums
        self.values = self.best + np.maximum(premiums, 0)
        self.waiting_regrets = np.vstack([np.maximum(-premiums[:-1], 0), np.zeros(hmm.n_states)])
        self.span = float((np.maximum(premiums[0], 0) - worst)[self.live].max())

        self.blind: Floats = rewards[:, (self.marginals @ rewards).argmax(axis=1)].toarray().T
        self.gains: Floats = np.maximum(premiums, 0) + (self.best - self.blind)

    @property
    def ceiling(self) -> float:
        """The value of full information. No policy earns more."""
        return float(self.marginals[0] @ self.values[0])

    def rounding(self, values: Floats) -> float:
        """How far rounding can move a mean of (chances, states) `values`."""
        return 1e-14 * float((self.marginals * np.abs(values)).sum(axis=1).max())
