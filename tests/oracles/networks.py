"""Random dynamic Bayesian networks, multiplied out one combination at a time."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np


class Network(NamedTuple):
    """Tables are (name, parents, array). A state variable `s` is `next_s` after the step, in the emissions too."""

    sizes: dict
    actions: list
    states: list
    observed: list
    sensors: list
    start: list
    transitions: list
    emissions: list
    rewards: list


def random_network(seed):
    rng = np.random.default_rng(seed)
    actions, states = [f"a{k}" for k in range(rng.integers(1, 3))], [f"s{k}" for k in range(rng.integers(1, 4))]
    sensors, after = [f"o{k}" for k in range(rng.integers(0, 3))], [f"next_{each}" for each in states]
    sizes = {name: int(rng.integers(2, 4)) for name in actions + states + sensors}
    sizes |= {f"next_{name}": sizes[name] for name in states}

    def some(names):
        return [str(name) for name in rng.permutation(names) if rng.random() < 0.5]

    def chain(children, given):
        """Each may also depend on those that come before it in a random order."""
        order, tables = rng.permutation(children).tolist(), []
        for name in children:
            parents = some(given + order[: order.index(name)])
            weights = rng.random([sizes[each] for each in [*parents, name]])
            weights *= weights >= rng.choice([0, 0.6, 1]) * weights.max(axis=-1, keepdims=True)
            tables.append((name, parents, weights / weights.sum(axis=-1, keepdims=True)))
        return tables

    domains = [some(actions + states), some(actions + states + after + sensors)]
    rewards = [(f"r{k}", each, rng.normal(size=[sizes[name] for name in each])) for k, each in enumerate(domains)]
    observed = [name for name in states if rng.random() < 0.4]
    tables = chain(states, []), chain(after, actions + states), chain(sensors, actions + after), rewards
    return Network(sizes, actions, states, observed, sensors, *tables)


def flattened(network):
    """The start, and (actions, states, states), (actions, states, observations) and (states, actions) arrays."""

    def combinations(names):
        return [dict(zip(names, each, strict=True)) for each in product(*(range(network.sizes[n]) for n in names))]

    def probability(tables, values):
        return prod(table[tuple(values[each] for each in [*parents, name])] for name, parents, table in tables)

    def reward(values):
        return sum(table[tuple(values[each] for each in parents)] for _, parents, table in network.rewards)

    actions, before = combinations(network.actions), combinations(network.states)
    after, sensed = combinations([f"next_{each}" for each in network.states]), combinations(network.sensors)
    shown = combinations([f"next_{each}" for each in network.observed])
    start = [probability(network.start, s) for s in before]
    moves = np.array([[[probability(network.transitions, a | s | t) for t in after] for s in before] for a in actions])
    readings = np.array([[[probability(network.emissions, a | t | o) for o in sensed] for t in after] for a in actions])
    agrees = np.array([[x.items() <= t.items() for x in shown] for t in after])
    emissions = np.einsum("tx,ato->atxo", agrees, readings).reshape(len(actions), len(after), -1)
    paid = [[[[reward(a | s | t | o) for o in sensed] for t in after] for s in before] for a in actions]
    return start, moves, emissions, np.einsum("ast,ato,asto->sa", moves, readings, paid)


def tables_of(model):
    """As `flattened`, for a POMDP."""
    moves = np.array([each.toarray() for each in model.mdp.transitions])
    return model.start, moves, model.emissions.toarray().reshape(*moves.shape[:2], -1), model.mdp.rewards


def assert_same(found, expected, tolerance=1e-12):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
