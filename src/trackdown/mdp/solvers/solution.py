"""What solvers return."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, frozen
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.mdp.model.pairs import EPSILON
from trackdown.mdp.model.policies import names_at
from trackdown.mdp.model.process import MDP, Action, State
from trackdown.mdp.solvers import operators

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class ValuesAndPolicy(Tabular):
    """What all answers over an endless horizon hold."""

    mdp: MDP
    values: Floats
    policy: Ints
    error_bound: float
    converged: bool
    iterations: int

    def __call__(self, state: State) -> Action:
        action = self.policy[self.mdp.states.index(state)]
        return None if action < 0 else self.mdp.actions[action]

    def value(self, state: State) -> float:
        """The value of a state, by name."""
        return float(self.values[self.mdp.states.index(state)])

    @property
    def lower(self) -> float:
        """The true value, or cost, of the model's `start` is at least this."""
        return self._start_bounds()[0]

    @property
    def upper(self) -> float:
        """The true value, or cost, of the model's `start` is at most this."""
        return self._start_bounds()[1]

    def _start_bounds(self) -> tuple[float, float]:
        return start_bounds(self.mdp, self.values, self.error_bound)

    def to_frame(self) -> "DataFrame":
        """A row for each state, with its `value` and its `action`."""
        return policy_frame(self.mdp, self.policy, value=self.values)

    def __repr__(self) -> str:
        outcome = "converged" if self.converged else "NOT converged"
        possible = self.mdp.start > 0
        start = f"{self.mdp.start[possible] @ self.values[possible]:.6g} at the start"
        states = counted(len(self.values), "state")
        return f"{type(self).__name__}({states}, {start}, error_bound={self.error_bound:.1e}, {outcome})"


@dataclass(frozen=True, eq=False, repr=False)
class Solution(ValuesAndPolicy):
    """Values, and a policy. Call it with a state to get the action by name, or None if the state is terminal.

    Attributes
    ----------
    mdp
        The model that was solved.
    values : (states,)
        The optimal values, or costs; from `evaluate`, the policy's own.
    policy : (states,)
        Action indices; -1 in terminal states.
    error_bound
        No value is further from the true one, or from what `policy` earns, rounding included.
    converged
        Whether `error_bound` is within the tolerance.
    iterations
        How many times the method improved its policy or its values.
    """

    @cached_property
    def q(self) -> Floats:
        """The action values, shape (states, actions); NaN for actions that are not available."""
        return frozen(operators.action_values(self.mdp, self.values))

    def optimal_actions(self, state: State) -> list[Action]:
        """Every action that `error_bound` cannot tell from the best. No optimal one is left out."""
        index, pairs = self.mdp.states.index(state), self.mdp._pairs
        own = slice(pairs.firsts[index], pairs.firsts[index + 1])
        actions = self.mdp._pair_actions[own]
        if actions[0] < 0:
            return []
        scores = self.mdp._sign * self.q[index, actions]
        slack = self.error_bound + pairs.rounding(self._size) + pairs.reward_noise[own]
        return [self.mdp.actions[action] for action in actions[scores >= (scores - slack).max() - slack]]

    @cached_property
    def _size(self) -> float:
        """The largest of the numbers that `q` adds to the rewards."""
        return float(np.abs(self.values).max())


def start_bounds(mdp: MDP, values: Floats, error_bound: float) -> tuple[float, float]:
    """Limits on the mean of the true values under the model's start, which count the rounding of that mean."""
    mean = float(mdp.start @ values)
    rounding = EPSILON * (np.count_nonzero(mdp.start) + 2) * (mdp.start @ np.abs(values) + error_bound)
    slack = error_bound + float(rounding)
    return mean - slack, mean + slack


def policy_frame(mdp: MDP, policy: Array, **columns: object) -> "DataFrame":
    """A row for each state, with `columns` and then its action."""
    return frame(dict([*columns.items(), ("action", names_at(mdp.actions, policy))]), mdp.states, "state")
