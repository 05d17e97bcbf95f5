"""A fixed number of steps, by backward induction."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.mdp import _sweeps
from trackdown.mdp.model import MDP
from trackdown.mdp.policies import value_array

MAX_HORIZON = 10_000_000
MAX_VALUES = 2_000_000_000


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
    longest = min(MAX_HORIZON, MAX_VALUES // mdp.n_states)
    if checks.whole_number(horizon, "horizon", least=0) > longest:
        raise InputError(f"this model's horizon can be at most {longest:,}; leave it out, and use a discount")
    values = np.empty((horizon + 1, mdp.n_states))
    values[-1] = np.where(mdp.terminal, pairs.rewards[pairs.firsts[:-1]], mdp.sign * value_array(mdp, final_values))
    policy = np.empty((horizon, mdp.n_states), np.int16 if mdp.n_actions < 2**15 else np.int32)
    sizes = np.empty(horizon)
    _sweeps.induct(pairs.rows, mdp.discount, mdp.pair_actions.astype(policy.dtype), values, policy, sizes)
    bound = float(pairs.rounding(sizes) @ mdp.discount ** np.arange(horizon))
    if mdp.costs:
        np.negative(values, out=values)
    return FiniteSolution(mdp, values, policy, bound)
