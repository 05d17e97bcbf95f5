"""POMDP values by walking the whole tree of observations, and by a policy's linear equations."""

from itertools import combinations_with_replacement, product

import numpy as np


def random_tables(seed, n=4, actions=3, observations=3):
    """Transitions, emissions, rewards and a start. About half of the probabilities are 0."""
    rng = np.random.default_rng(seed)

    def rows(*shape):
        table = rng.random(shape) * (rng.random(shape) < 0.5)
        table[..., 0] += table.sum(axis=-1) == 0
        return table / table.sum(axis=-1, keepdims=True)

    return rows(actions, n, n), rows(actions, n, observations), rng.normal(size=(n, actions)), rows(n)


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


def lookalikes(tables, available, terminal):
    """Each pair of states that one belief can hold, by following pairs until no new one turns up."""
    moves, emissions, _, start = tables
    alike = np.outer(start > 0, start > 0)
    while True:
        before = alike.copy()
        for action, (move, emission) in enumerate(zip(moves, emissions, strict=True)):
            acting = move * (available[:, action] & ~terminal)[:, None]
            alike |= (acting.T @ alike @ acting > 0) & (emission @ emission.T > 0)
        if (alike == before).all():
            return alike & np.outer(~terminal, ~terminal)


def restricted_expectimax(tables, available, terminal, weights, steps, discount, policy=None, step=0):
    """`expectimax` over the actions that every possible state has. A terminal state is worth nothing."""
    moves, emissions, rewards, _ = tables
    going_on = weights * ~terminal
    if step == steps or not going_on.any():
        return 0.0
    offered = np.flatnonzero(available[going_on > 0].all(axis=0))

    def value(action):
        assert action in offered
        children = (going_on @ moves[action] * seen for seen in emissions[action].T)
        rest = steps, discount, policy, step + 1
        later = sum(restricted_expectimax(tables, available, terminal, child, *rest) for child in children)
        return going_on @ rewards[:, action] + discount * later

    return value(policy(weights / weights.sum(), step)) if policy else max(map(value, offered))


def graph_values(tables, actions, successors, discount, horizon=None):
    """What a controller earns from the start in each of its nodes, by a dense solve or step by step."""
    moves, emissions, rewards, start = tables
    actions, size = list(actions), len(actions) * len(start)
    leads_to = np.eye(len(actions))[np.array(successors)]
    chain = discount * np.einsum("pst,pto,poq->psqt", moves[actions], emissions[actions], leads_to).reshape(size, size)
    paid = rewards.T[actions].ravel()
    if horizon is None:
        values = np.linalg.solve(np.eye(size) - chain, paid)
    else:
        values = sum(np.linalg.matrix_power(chain, step) @ paid for step in range(horizon))
    return values.reshape(len(actions), -1) @ start


def best_controller(tables, nodes, discount, horizon=None):
    """The most that a controller of so many nodes can earn, by trying every one."""
    n_actions, _, n_observations = tables[1].shape
    return max(
        graph_values(tables, actions, np.reshape(edges, (nodes, -1)), discount, horizon).max()
        for actions in combinations_with_replacement(range(n_actions), nodes)
        for edges in product(range(nodes), repeat=nodes * n_observations)
    )
