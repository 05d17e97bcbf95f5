"""Small decision processes in fractions, by trying every policy.

`transitions` is (actions, states, states) and `rewards` is (states, actions). Each row is divided by its exact sum.
"""

from fractions import Fraction
from itertools import product

import numpy as np

fractions = np.vectorize(Fraction, otypes=[object])
# So near 1 that it stands for the limit, even where probabilities of 1e-12 follow each other.
NEARLY_ONE = 1 - Fraction(1, 10**120)


def exact_tables(transitions, rewards, terminal=False):
    """Rewards may be (actions, states, states) too. A terminal state pays nothing, and leads nowhere."""
    transitions, rewards = fractions(transitions), fractions(rewards)
    transitions = transitions / transitions.sum(axis=2, keepdims=True)
    rewards = (transitions * rewards).sum(axis=2).T if rewards.ndim == 3 else rewards
    transitions[:, terminal], rewards[terminal] = Fraction(0), Fraction(0)
    return transitions, rewards


def policy_values(transitions, rewards, discount, policy):
    states = np.arange(len(rewards))
    system = np.eye(len(states), dtype=object) - Fraction(discount) * transitions[policy, states]
    system = np.column_stack([system, rewards[states, policy]])
    for pivot in states:
        row = system[pivot] / system[pivot, pivot]
        system -= np.outer(system[:, pivot], row)
        system[pivot] = row
    return system[:, -1]


def best_values(transitions, rewards, discount):
    policies = product(range(len(transitions)), repeat=len(rewards))
    return np.max([policy_values(transitions, rewards, discount, list(each)) for each in policies], axis=0)


def finite_values(transitions, rewards, discount, horizon):
    values = fractions(np.zeros(len(rewards)))
    for _ in range(horizon):
        values = (rewards + Fraction(discount) * (transitions @ values).T).max(axis=1)
    return values


def distance(floats, exact):
    return np.abs(fractions(floats) - exact).max()
