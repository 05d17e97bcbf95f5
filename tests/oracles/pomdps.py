"""POMDP values by walking the whole tree of observations, and by a policy's linear equations."""

import numpy as np


def expectimax(tables, weights, steps, discount, policy=None, step=0):
    """The optimum, or what ``policy(belief, step)`` earns."""
    moves, emissions, rewards, _ = tables
    if step == steps or not weights.any():
        return 0.0

    def value(action):
        children = (weights @ moves[action] * seen for seen in emissions[action].T)
        later = sum(expectimax(tables, child, steps, discount, policy, step + 1) for child in children)
        return weights @ rewards[:, action] + discount * later

    return value(policy(weights / weights.sum(), step)) if policy else max(map(value, range(len(moves))))


def controller_value(tables, policy, discount):
    """Of the policy's graph, by iterating its linear equations."""
    moves, emissions, rewards, start = tables
    actions, successors = policy._graph.actions, np.maximum(policy._graph.successors.toarray() - 1, 0)
    values = np.zeros((len(actions), len(start)))
    for _ in range(200):
        later = np.einsum("pto,pot->pt", emissions[actions], values[successors])
        values = rewards.T[actions] + discount * np.einsum("pst,pt->ps", moves[actions], later)
    return values[0] @ start
