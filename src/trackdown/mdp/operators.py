"""The Bellman operators, and the steps between values and policies.

Action values have shape (states, actions), with NaN for actions that are not available.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError
from trackdown.mdp.model import MDP
from trackdown.mdp.policies import pair_weights, value_array


def action_values(mdp: MDP, values: Any) -> Floats:
    """Q from V: the reward of each action, plus the discounted value of what follows."""
    pairs = mdp.pairs
    return mdp.by_action(mdp.sign * pairs.rewards + mdp.discount * pairs.expect(value_array(mdp, values)), np.nan)


def state_values(mdp: MDP, q: Any, policy: Any = None) -> Floats:
    """V from Q: the best action's value, or the mean under a policy. Terminal states have their own."""
    scores, firsts = _scores(mdp, q), mdp.pairs.firsts[:-1]
    if policy is None:
        return mdp.sign * scores[mdp.pairs.best(scores)]
    return mdp.sign * np.add.reduceat(scores * pair_weights(mdp, policy), firsts)


def bellman(mdp: MDP, values: Any, policy: Any = None) -> Floats:
    """One simultaneous sweep over V: the optimality operator, or a policy's own."""
    if policy is None:
        return mdp.sign * mdp.pairs.backup(mdp.discount, mdp.sign * value_array(mdp, values))[0]
    return state_values(mdp, action_values(mdp, values), policy)


def bellman_q(mdp: MDP, q: Any, policy: Any = None) -> Floats:
    """One simultaneous sweep over Q: the optimality operator, or a policy's own."""
    return action_values(mdp, state_values(mdp, q, policy))


def sweeps(mdp: MDP, initial: Any = 0.0, policy: Any = None) -> Iterator[Floats]:
    """The values after each simultaneous sweep of value iteration, without end."""
    values = initial
    while True:
        yield (values := bellman(mdp, values, policy))


def greedy(mdp: MDP, values: Any) -> Ints:
    """The best action's index in each state, by V or by Q; -1 in terminal states."""
    q = values if np.ndim(values) == 2 else action_values(mdp, values)
    return mdp.pair_actions[mdp.pairs.best(_scores(mdp, q))]


def epsilon_greedy(mdp: MDP, values: Any, epsilon: float) -> Floats:
    """The chance of each action, when with chance `epsilon` any available one is taken instead of the best."""
    chances = checks.fraction(epsilon, "epsilon") * pair_weights(mdp, "uniform")
    return mdp.by_action(chances + (1 - epsilon) * pair_weights(mdp, greedy(mdp, values)), 0.0)


def _scores(mdp: MDP, q: Any) -> Floats:
    """Q for each pair, as a reward."""
    table = checks.numbers(q, "action values", copy=None)
    pairs = mdp.pairs
    if table.shape != (mdp.n_states, mdp.n_actions):
        raise InputError(f"action values must have shape {(mdp.n_states, mdp.n_actions)}, not {table.shape}")
    scores = np.where(mdp.pair_actions < 0, pairs.rewards, mdp.sign * table[pairs.owners, mdp.pair_actions])
    if np.isnan(scores).any():
        pair = int(np.isnan(scores).argmax())
        raise InputError(f"the value of {mdp.describe(pairs.owners[pair], mdp.pair_actions[pair])} is NaN")
    return scores
