"""Solve and evaluate over an endless horizon, with or without a discount."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import ConvergenceWarning
from trackdown.core.reading import checks
from trackdown.mdp.model.pairs import EPSILON, Pairs
from trackdown.mdp.model.policies import PolicyLike, ValuesLike, pair_weights, value_array
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import discounted, howard, operators, total
from trackdown.mdp.solvers.discounted import Answer

# Up to this size a policy is evaluated by one linear solve, to all digits.
_EXACT_STATES = 200


@dataclass(frozen=True, eq=False)
class Solution:
    """Values, and a policy. Call it with a state to get the action by name.

    Attributes
    ----------
    values : (states,)
        No value is further than `error_bound` from the true one, rounding included.
        A solver's `policy` earns them to within that too.
    policy : (states,)
        Action indices; -1 in terminal states.
    converged
        Whether `error_bound` is within the tolerance.
    """

    mdp: MDP
    values: Floats
    policy: Ints
    error_bound: float
    converged: bool
    iterations: int

    def __call__(self, state: Hashable) -> Any:
        action = self.policy[self.mdp.states.index(state)]
        return None if action < 0 else self.mdp.actions[action]

    def value(self, state: Hashable) -> float:
        """The value of a state, by name."""
        return float(self.values[self.mdp.states.index(state)])

    @cached_property
    def q(self) -> Floats:
        """The action values, shape (states, actions); NaN for actions that are not available."""
        return operators.action_values(self.mdp, self.values)

    def optimal_actions(self, state: Hashable) -> list[Any]:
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

    def __repr__(self) -> str:
        outcome = "converged" if self.converged else "NOT converged"
        return f"{type(self).__name__}({len(self.values)} states, error_bound={self.error_bound:.1e}, {outcome})"


def solve(mdp: MDP, *, tolerance: float = 1e-6, max_iterations: int = 10_000) -> Solution:
    """The optimal values to within `tolerance`, and a policy, by a method that suits the model.

    Raises
    ------
    UnboundedError
        If some value is not finite, or is too large for a float.

    Warns
    -----
    ConvergenceWarning
        If `max_iterations` or the precision of floats keeps the bound above `tolerance`.
    """
    check_limits(tolerance, max_iterations)
    answer = _automatic(mdp, checked(mdp)._pairs, tolerance, max_iterations)
    return _solution(mdp, _refined(mdp, mdp._pairs, answer, tolerance, max_iterations), tolerance, max_iterations)


def value_iteration(
    mdp: MDP, *, initial: ValuesLike = 0.0, tolerance: float = 1e-6, max_iterations: int = 100_000
) -> Solution:
    """Simultaneous sweeps from `initial`, which `sweeps` shows one by one.

    With discount 1 a sweep's change says nothing about its error. The bound then comes from comparing
    with `solve`, which also gives the policy, since a greedy one may circle for ever.
    """
    check_limits(tolerance, max_iterations)
    values = checked(mdp)._sign * value_array(mdp, initial)
    if mdp.discount < 1:
        answer = discounted.value_iteration(mdp._pairs, mdp.discount, values, tolerance, max_iterations)
        return _solution(mdp, _refined(mdp, mdp._pairs, answer, tolerance, max_iterations), tolerance, max_iterations)
    optimum = _automatic(mdp, mdp._pairs, tolerance, 10_000)
    for done in range(1, max_iterations + 1):
        values, _, low, high = mdp._pairs.backup(1.0, values)
        distance = float(np.abs(howard.representable(values) - optimum.values).max())
        answer = Answer(values, optimum.choice, distance * (1 + 2 * EPSILON) + optimum.bound, done)
        if answer.bound <= tolerance or low == high == 0:
            break
    return _solution(mdp, answer, tolerance, max_iterations)


def policy_iteration(mdp: MDP, *, tolerance: float = 1e-6, max_iterations: int = 1000) -> Solution:
    """Evaluate exactly, improve, and repeat. An action changes only for a strictly better one."""
    check_limits(tolerance, max_iterations)
    if checked(mdp).discount < 1:
        answer = discounted.policy_iteration(
            mdp._pairs, mdp.discount, mdp._pairs.best(mdp._pairs.rewards), max_iterations
        )
    else:
        answer = total.solve(mdp._pairs, tolerance, max_iterations, mdp.states.describe)
    return _solution(mdp, _refined(mdp, mdp._pairs, answer, tolerance, max_iterations), tolerance, max_iterations)


def evaluate(mdp: MDP, policy: PolicyLike, *, tolerance: float = 1e-6, max_iterations: int = 10_000) -> Solution:
    """The values of a policy. The result's `policy` is the likeliest action; ``greedy(mdp, result)`` improves it.

    Parameters
    ----------
    policy
        "uniform"; a solution; an action index for each state; a (states, actions) array of chances;
        or a mapping or function from a state to an action, or to a mapping of actions to chances.
        Pandas objects, and solutions of other models, are read by the names of states and actions.
    """
    check_limits(tolerance, max_iterations)
    weights = pair_weights(mdp, policy)
    chain = mdp._pairs.under(weights)
    if mdp.discount < 1 and mdp.n_states <= _EXACT_STATES:
        answer = discounted.policy_iteration(chain, mdp.discount, np.arange(mdp.n_states), 1)
    else:
        answer = _automatic(mdp, chain, tolerance, max_iterations)
    answer = _refined(mdp, chain, answer, tolerance, max_iterations)
    return _solution(mdp, answer._replace(choice=mdp._pairs.best(weights)), tolerance, max_iterations)


def _automatic(mdp: MDP, pairs: Pairs, tolerance: float, budget: int) -> Answer:
    if mdp.discount < 1:
        return discounted.automatic(pairs, mdp.discount, tolerance, budget)
    return total.solve(pairs, tolerance, budget, mdp.states.describe)


def _refined(mdp: MDP, pairs: Pairs, answer: Answer, tolerance: float, budget: int) -> Answer:
    if answer.bound <= tolerance or answer.iterations >= budget or mdp.discount == 1:
        return answer
    with np.errstate(all="ignore"):
        return discounted.refine(pairs, mdp.discount, answer, tolerance, budget)


def check_limits(tolerance: float, max_iterations: int) -> None:
    """Refuse limits that no solver can work to."""
    checks.positive(tolerance, "tolerance")
    checks.whole_number(max_iterations, "max_iterations")


def within(bound: float, tolerance: float, exhausted: bool, *, stacklevel: int = 3) -> bool:
    """Whether a bound meets the tolerance. If it does not, warn, and say why."""
    if bound <= tolerance:
        return True
    cause = "raise max_iterations" if exhausted else "floating point, or a loop whose rewards cancel, allows no better"
    message = f"not converged: the error bound is {bound:.3g}, above the tolerance {tolerance:g}; {cause}"
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)
    return False


def _solution(mdp: MDP, answer: Answer, tolerance: float, budget: int) -> Solution:
    converged = within(answer.bound, tolerance, answer.iterations >= budget, stacklevel=4)
    values = 0.0 - answer.values if mdp.costs else answer.values
    return Solution(mdp, values, mdp._pair_actions[answer.choice], answer.bound, converged, answer.iterations)
