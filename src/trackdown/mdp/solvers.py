"""Solve and evaluate over an endless horizon, with or without a discount."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.mdp import discounted, operators, total
from trackdown.mdp.discounted import Answer
from trackdown.mdp.model import MDP
from trackdown.mdp.pairs import Pairs
from trackdown.mdp.policies import pair_weights, value_array

# Up to this size a policy is evaluated by one linear solve, to all digits.
_EXACT_STATES = 200


@dataclass(frozen=True, eq=False)
class Solution:
    """Values, and a policy. Call it with a state to get the action by name.

    Attributes
    ----------
    values : (states,)
        No value is further than `error_bound` from the true one, rounding included.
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
        scores = self.mdp.sign * self.q[self.mdp.states.index(state)]
        slack = 2 * self.error_bound + 2 * self.mdp.pairs.rounding(np.abs(self.values).max())
        return [self.mdp.actions[a] for a in np.flatnonzero(scores >= np.fmax.reduce(scores) - slack)]

    def __repr__(self) -> str:
        outcome = "converged" if self.converged else "NOT converged"
        return f"{type(self).__name__}({len(self.values)} states, error_bound={self.error_bound:.1e}, {outcome})"


def solve(mdp: MDP, *, tolerance: float = 1e-6, max_iterations: int = 10_000) -> Solution:
    """The optimal values to within `tolerance`, and a policy, by a method that suits the model.

    Raises
    ------
    UnboundedError
        If the discount is 1 and some value is not finite.

    Warns
    -----
    ConvergenceWarning
        If `max_iterations` or the precision of floats keeps the bound above `tolerance`.
    """
    if not isinstance(mdp, MDP):
        raise InputError(f"solve takes an MDP, not a {type(mdp).__name__}; a POMDP goes to trackdown.pomdp.solve")
    _check(tolerance, max_iterations)
    return _solution(mdp, _automatic(mdp, mdp.pairs, tolerance, max_iterations), tolerance, max_iterations)


def value_iteration(
    mdp: MDP, *, initial: Any = 0.0, tolerance: float = 1e-6, max_iterations: int = 100_000
) -> Solution:
    """Simultaneous sweeps from `initial`, which `sweeps` shows one by one.

    With discount 1 a sweep's change says nothing about its error. The bound then comes from comparing
    with `solve`, which also gives the policy, since a greedy one may circle for ever.
    """
    _check(tolerance, max_iterations)
    values = mdp.sign * value_array(mdp, initial)
    if mdp.discount < 1:
        answer = discounted.value_iteration(mdp.pairs, mdp.discount, values, tolerance, max_iterations)
        return _solution(mdp, answer, tolerance, max_iterations)
    optimum = _automatic(mdp, mdp.pairs, tolerance, 10_000)
    for done in range(1, max_iterations + 1):
        values, _, low, high = mdp.pairs.backup(1.0, values)
        answer = Answer(values, optimum.choice, float(np.abs(values - optimum.values).max()) + optimum.bound, done)
        if answer.bound <= tolerance or low == high == 0:
            break
    return _solution(mdp, answer, tolerance, max_iterations)


def policy_iteration(mdp: MDP, *, tolerance: float = 1e-6, max_iterations: int = 1000) -> Solution:
    """Evaluate exactly, improve, and repeat. An action changes only for a strictly better one."""
    _check(tolerance, max_iterations)
    if mdp.discount < 1:
        answer = discounted.policy_iteration(mdp.pairs, mdp.discount, mdp.pairs.best(mdp.pairs.rewards), max_iterations)
    else:
        answer = total.solve(mdp.pairs, max_iterations, mdp.states.describe)
    return _solution(mdp, answer, tolerance, max_iterations)


def evaluate(mdp: MDP, policy: Any, *, tolerance: float = 1e-6, max_iterations: int = 10_000) -> Solution:
    """The values of a policy. The result's `policy` is the likeliest action; ``greedy(mdp, result)`` improves it.

    Parameters
    ----------
    policy
        "uniform"; a solution; an action index for each state; a (states, actions) array of chances;
        or a mapping or function from a state to an action, or to a mapping of actions to chances.
    """
    _check(tolerance, max_iterations)
    weights = pair_weights(mdp, policy)
    chain = mdp.pairs.under(weights)
    if mdp.discount < 1 and mdp.n_states <= _EXACT_STATES:
        answer = discounted.policy_iteration(chain, mdp.discount, np.arange(mdp.n_states), 1)
    else:
        answer = _automatic(mdp, chain, tolerance, max_iterations)
    return _solution(mdp, answer._replace(choice=mdp.pairs.best(weights)), tolerance, max_iterations)


def _automatic(mdp: MDP, pairs: Pairs, tolerance: float, budget: int) -> Answer:
    if mdp.discount < 1:
        return discounted.automatic(pairs, mdp.discount, tolerance, budget)
    return total.solve(pairs, budget, mdp.states.describe)


def _check(tolerance: float, max_iterations: int) -> None:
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
    return Solution(mdp, values, mdp.pair_actions[answer.choice], answer.bound, converged, answer.iterations)
