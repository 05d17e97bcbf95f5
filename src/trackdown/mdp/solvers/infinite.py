"""Solve and evaluate over an endless horizon, with or without a discount."""

import numpy as np

from trackdown.core.arrays import frozen
from trackdown.mdp.model.pairs import EPSILON, Pairs
from trackdown.mdp.model.policies import PolicyLike, ValuesLike, pair_weights, value_array
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import discounted, howard, total
from trackdown.mdp.solvers.answer import Answer
from trackdown.mdp.solvers.solution import Solution
from trackdown.mdp.solvers.tolerance import Tolerance

# Up to this size policies are evaluated by linear solves, to all digits.
_EXACT_STATES = 200


def solve(mdp: MDP, *, tolerance: float | None = None, max_iterations: int = 10_000) -> Solution:
    """The optimal values to within `tolerance`, and a policy, by a method that suits the model.

    With a discount below 1 it starts with modified policy iteration. If the chain mixes slowly, or the discount is 1,
    the strongly connected components are solved in turn, each by Gauss-Seidel or by policy iteration.

    Parameters
    ----------
    mdp
        The model.
    tolerance
        The largest error that is acceptable in any value. By default that is 1e-6; where rounding cannot reach that
        at the values' size, it is a millionth of the largest value.
    max_iterations
        After so many, the solver warns and returns what it has, with a true bound.

    Returns
    -------
    Solution
        No value is further than its `error_bound` from the optimum, or from what its policy earns.

    Raises
    ------
    UnboundedError
        If some value is not finite, or is too large for a float.

    Warns
    -----
    ConvergenceWarning
        If `max_iterations` or the precision of floats keeps the bound above `tolerance`.

    References
    ----------
    Puterman, "Markov Decision Processes" (1994), chapters 6 and 7.

    Examples
    --------
    >>> solution = solve(MDP([[[1]], [[1]]], rewards=[[1, 2]], discount=0.5, actions=["rest", "work"]))
    >>> solution(0), round(solution.value(0), 6)
    ('work', 4.0)
    """
    precision = Tolerance.of(tolerance, max_iterations)
    answer = _automatic(mdp, checked(mdp)._pairs, precision, max_iterations)
    return _solution(mdp, _refined(mdp, mdp._pairs, answer, precision, max_iterations), precision, max_iterations)


def value_iteration(
    mdp: MDP, *, initial: ValuesLike = 0.0, tolerance: float | None = None, max_iterations: int = 100_000
) -> Solution:
    r"""Value iteration: simultaneous sweeps $V \leftarrow T V$, which `sweeps` shows one by one.

    With discount 1 a sweep's change says nothing about its error. The bound then comes from comparing
    with `solve`, which also gives the policy, since a greedy one may circle for ever.

    Parameters
    ----------
    mdp, tolerance, max_iterations
        As for `solve`.
    initial : float or (states,)
        The values to start from.

    Returns
    -------
    Solution
        With the guarantee of `solve`.

    References
    ----------
    Bellman, "Dynamic Programming" (1957).
    """
    precision = Tolerance.of(tolerance, max_iterations)
    values = checked(mdp)._sign * value_array(mdp, initial)
    if mdp.discount < 1:
        answer = discounted.value_iteration(mdp._pairs, mdp.discount, values, precision.aim, max_iterations)
        return _solution(mdp, _refined(mdp, mdp._pairs, answer, precision, max_iterations), precision, max_iterations)
    optimum = _automatic(mdp, mdp._pairs, precision, 10_000)
    for done in range(1, max_iterations + 1):
        values, _, low, high = mdp._pairs.backup(1.0, values)
        distance = float(np.abs(howard.representable(values) - optimum.values).max())
        answer = Answer(values, optimum.choice, distance * (1 + 2 * EPSILON) + optimum.bound, done)
        if answer.bound <= precision.aim or low == high == 0:
            break
    return _solution(mdp, answer, precision, max_iterations)


def policy_iteration(mdp: MDP, *, tolerance: float | None = None, max_iterations: int = 1000) -> Solution:
    """Policy iteration: evaluate exactly, improve, and repeat. An action changes only for a strictly better one.

    Parameters
    ----------
    mdp, tolerance, max_iterations
        As for `solve`. Each iteration solves a linear system over all states.

    Returns
    -------
    Solution
        With the guarantee of `solve`.

    References
    ----------
    Howard, "Dynamic Programming and Markov Processes" (1960).
    """
    precision = Tolerance.of(tolerance, max_iterations)
    if checked(mdp).discount < 1:
        short_sighted = mdp._pairs.best(mdp._pairs.rewards)
        answer = discounted.policy_iteration(mdp._pairs, mdp.discount, short_sighted, max_iterations)
    else:
        answer = total.policy_iteration(mdp._pairs, precision.aim, max_iterations, mdp.states.describe)
    return _solution(mdp, _refined(mdp, mdp._pairs, answer, precision, max_iterations), precision, max_iterations)


def evaluate(mdp: MDP, policy: PolicyLike, *, tolerance: float | None = None, max_iterations: int = 10_000) -> Solution:
    """The values of a policy.

    Parameters
    ----------
    mdp, tolerance, max_iterations
        As for `solve`.
    policy
        "uniform"; a solution; an action index for each state; a (states, actions) array of probabilities;
        or a mapping or function from a state to an action, or to a mapping of actions to probabilities.
        A function is asked once for each state. Pandas objects, and solutions of other models, are read by the
        names of states and actions.

    Returns
    -------
    Solution
        Its values and bounds are the policy's own, and its `policy` is the likeliest action.
        `greedy(mdp, result)` improves it.
    """
    precision = Tolerance.of(tolerance, max_iterations)
    weights = pair_weights(mdp, policy)
    chain = mdp._pairs.under(weights)
    if mdp.discount < 1 and mdp.n_states <= _EXACT_STATES:
        answer = discounted.policy_iteration(chain, mdp.discount, np.arange(mdp.n_states), 1)
    else:
        answer = _automatic(mdp, chain, precision, max_iterations)
    answer = _refined(mdp, chain, answer, precision, max_iterations)
    return _solution(mdp, answer._replace(choice=mdp._pairs.best(weights)), precision, max_iterations)


def _automatic(mdp: MDP, pairs: Pairs, tolerance: Tolerance, budget: int) -> Answer:
    if mdp.discount < 1:
        return discounted.automatic(pairs, mdp.discount, tolerance.aim, budget)
    if pairs.n_states <= _EXACT_STATES:
        return total.policy_iteration(pairs, tolerance.aim, budget, mdp.states.describe)
    return total.solve(pairs, tolerance, budget, mdp.states.describe)


def _refined(mdp: MDP, pairs: Pairs, answer: Answer, tolerance: Tolerance, budget: int) -> Answer:
    if answer.bound <= tolerance.aim or answer.iterations >= budget or mdp.discount == 1:
        return answer
    with np.errstate(all="ignore"):
        return discounted.refine(pairs, mdp.discount, answer, tolerance.aim, budget)


def _solution(mdp: MDP, answer: Answer, tolerance: Tolerance, budget: int) -> Solution:
    converged = tolerance.is_met(answer.bound, answer.values, answer.iterations >= budget, stacklevel=4)
    values = 0.0 - answer.values if mdp.costs else answer.values
    policy = mdp._pair_actions[answer.choice]
    return Solution(mdp, frozen(values), frozen(policy), answer.bound, converged, answer.iterations)
