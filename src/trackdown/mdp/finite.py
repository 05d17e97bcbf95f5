"""A fixed number of steps, by backward induction."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats
from trackdown.mdp.model import MDP
from trackdown.mdp.policies import value_array


@dataclass(frozen=True, eq=False)
class FiniteSolution:
    """The best plan for a finite horizon. Call it with a state and a step to get the action by name.

    Attributes
    ----------
    step_values : (horizon + 1, states)
        The values at each step, from 0, up to the rounding in `error_bound`.
    policy : (horizon, states)
    """

    mdp: MDP
    step_values: Floats
    policy: Array
    error_bound: float
    converged: bool = True

    @property
    def values(self) -> Floats:
        """The values with the whole horizon ahead."""
        return np.asarray(self.step_values[0])

    def __call__(self, state: Hashable, step: int = 0) -> Any:
        action = self.policy[step, self.mdp.states.index(state)]
        return None if action < 0 else self.mdp.actions[action]

    def value(self, state: Hashable, step: int = 0) -> float:
        """The value of a state, by name."""
        return float(self.step_values[step, self.mdp.states.index(state)])

    def __repr__(self) -> str:
        return f"FiniteSolution({self.mdp.n_states} states, horizon={len(self.policy)})"


def solve_finite(mdp: MDP, horizon: int, *, final_values: Any = 0.0) -> FiniteSolution:
    """The best total of `horizon` discounted rewards, plus the discounted `final_values` of the last state.

    A terminal state is worth its own value whenever it is reached.
    """
    pairs = mdp.pairs
    values = np.empty((checks.whole_number(horizon, "horizon", least=0) + 1, mdp.n_states))
    values[-1] = np.where(mdp.terminal, pairs.rewards[pairs.firsts[:-1]], mdp.sign * value_array(mdp, final_values))
    policy, bound = np.empty((horizon, mdp.n_states), dtype=np.int32), 0.0
    for step in reversed(range(horizon)):
        values[step], choice, _, _ = pairs.backup(mdp.discount, values[step + 1])
        policy[step] = mdp.pair_actions[choice]
        bound = mdp.discount * bound + pairs.rounding(np.abs(values[step + 1]).max())
    values *= mdp.sign
    return FiniteSolution(mdp, values, policy, float(bound))
