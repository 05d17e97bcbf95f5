"""The Bellman operators, and the steps between values and policies.

Action values have shape (states, actions), with NaN for actions that are not available.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.mdp.model.policies import (
    ActionValuesLike,
    PolicyLike,
    ValuesLike,
    are_by_action,
    pair_weights,
    value_array,
    value_table,
)
from trackdown.mdp.model.process import MDP, checked


def action_values(mdp: MDP, values: ValuesLike) -> Floats:
    """Q from V: the reward of each action, plus the discounted value of what follows.

    Parameters
    ----------
    mdp
        The model.
    values : float or (states,)
        Numbers by position or by label, or a solution.

    Returns
    -------
    (states, actions)
        NaN for actions that are not available.
    """
    pairs = checked(mdp)._pairs
    return mdp._by_action(mdp._sign * pairs.rewards + mdp.discount * pairs.expect(value_array(mdp, values)), np.nan)


def state_values(mdp: MDP, q: ActionValuesLike, policy: PolicyLike | None = None) -> Floats:
    """V from Q: the best action's value, or the mean under a policy.

    Parameters
    ----------
    mdp
        The model.
    q : (states, actions)
        Numbers by position or by label, or a learner's result.
    policy
        Any form that `evaluate` takes. By default, the best action.

    Returns
    -------
    (states,)
        Terminal states have their own values.
    """
    scores, firsts = _scores(mdp, q), mdp._pairs.firsts[:-1]
    if policy is None:
        return mdp._sign * scores[mdp._pairs.best(scores)]
    weights = pair_weights(mdp, policy)
    return mdp._sign * np.add.reduceat(np.where(weights > 0, scores, 0.0) * weights, firsts)


def bellman(mdp: MDP, values: ValuesLike, policy: PolicyLike | None = None) -> Floats:
    """One simultaneous sweep over V: Bellman's optimality operator, or a policy's own.

    Parameters
    ----------
    mdp
        The model.
    values : float or (states,)
        Numbers by position or by label, or a solution.
    policy
        Any form that `evaluate` takes. By default, the best action.

    Returns
    -------
    (states,)
        The new values.
    """
    if policy is None:
        return checked(mdp)._sign * mdp._pairs.backup(mdp.discount, mdp._sign * value_array(mdp, values))[0]
    return state_values(mdp, action_values(mdp, values), policy)


def bellman_q(mdp: MDP, q: ActionValuesLike, policy: PolicyLike | None = None) -> Floats:
    """One simultaneous sweep over Q: Bellman's optimality operator, or a policy's own.

    Parameters
    ----------
    mdp
        The model.
    q : (states, actions)
        Numbers by position or by label, or a learner's result.
    policy
        Any form that `evaluate` takes. By default, the best action.

    Returns
    -------
    (states, actions)
        NaN for actions that are not available.
    """
    return action_values(mdp, state_values(mdp, q, policy))


def sweeps(mdp: MDP, initial: ValuesLike = 0.0, policy: PolicyLike | None = None) -> Iterator[Floats]:
    """The values after each simultaneous sweep of value iteration, without end.

    Parameters
    ----------
    mdp
        The model.
    initial : float or (states,)
        The values to start from.
    policy
        Any form that `evaluate` takes. By default, the best action.

    Yields
    ------
    (states,)
        The result of `bellman`, again and again.
    """
    values = initial
    while True:
        yield (values := bellman(mdp, values, policy))


def greedy(mdp: MDP, values: ValuesLike | ActionValuesLike) -> Ints:
    """The policy that takes the best action by some values. Ties go to the lowest index.

    Parameters
    ----------
    mdp
        The model.
    values : (states,) or (states, actions)
        V or Q, or a result that holds them.

    Returns
    -------
    (states,)
        Action indices; -1 in terminal states.
    """
    given: Any = values
    q = given if are_by_action(mdp, given) else action_values(mdp, given)
    return mdp._pair_actions[mdp._pairs.best(_scores(mdp, q))]


def epsilon_greedy(mdp: MDP, values: ValuesLike | ActionValuesLike, epsilon: float) -> Floats:
    """The policy that is greedy by some values, but now and then takes any available action.

    Parameters
    ----------
    mdp
        The model.
    values : (states,) or (states, actions)
        V or Q, or a result that holds them.
    epsilon
        The probability of that.

    Returns
    -------
    (states, actions)
        The probability of each action.
    """
    exploring = checks.fraction(epsilon, "epsilon") * pair_weights(mdp, "uniform")
    return mdp._by_action(exploring + (1 - epsilon) * pair_weights(mdp, greedy(mdp, values)), 0.0)


def _scores(mdp: MDP, q: ActionValuesLike) -> Floats:
    """Q for each pair, as a reward."""
    table = value_table(mdp, q)
    pairs = mdp._pairs
    scores = np.where(mdp._pair_actions < 0, pairs.rewards, mdp._sign * table[pairs.owners, mdp._pair_actions])
    if np.isnan(scores).any():
        pair = int(np.isnan(scores).argmax())
        raise InputError(f"the value of {mdp._describe(pairs.owners[pair], mdp._pair_actions[pair])} is NaN")
    return scores
