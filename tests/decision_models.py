"""Decision processes that several files of tests use."""

import numpy as np
from oracles import policies as exact
from scipy import sparse

from trackdown import MDP
from trackdown import mdp as m


def journey(fare=4.0, discount=0.5):
    """From home, ride at `fare`, or walk to the shop at 1 and on from there at 2. Arriving costs 8."""
    laws = {"ride": [("work", fare, 1)], "walk": [("shop", 1, 1)], "on": [("work", 2, 1)]}
    return m.from_rules(
        "home",
        lambda place: {"home": ["ride", "walk"], "shop": ["on"], "work": []}[place],
        lambda _, action: laws[action],
        state_reward=lambda place: 8 * (place == "work"),
        states=["home", "shop", "work"],
        discount=discount,
        costs=True,
    )


def ordinary(rng, n=4, width=3):
    transitions = rng.dirichlet([0.3] * n, (width, n))
    return transitions, rng.normal(size=(n, width))


def extreme(rng):
    """Probabilities down to 1e-12, perhaps typed with 13 digits, and rewards over twenty orders of magnitude."""
    n = rng.integers(2, 5)
    rare = 10.0 ** -rng.choice([0, 0, 1, 4, 7, 12], (2, n, n)) * rng.uniform(0.5, 1, (2, n, n))
    transitions = np.where(rng.random((2, n, n)) < 0.35, rare, 0) + np.eye(n)[rng.integers(n, size=(2, n))]
    transitions /= transitions.sum(axis=2, keepdims=True)
    if rng.random() < 0.3:
        transitions = np.vectorize(lambda each: float(f"{each:.13g}"))(transitions)
    shape = (2, n, n) if rng.random() < 0.3 else (n, 2)
    orders = rng.integers(-10, 11, shape) * (rng.random(shape) < rng.choice([0.3, 1]))
    return transitions, rng.choice([-1, -1, 0, 1], shape) * rng.uniform(1, 2, shape) * 10.0**orders


def extreme_model(rng, discount, ending=0.3):
    """A model, and its tables in fractions with rewards to maximise."""
    (transitions, rewards), sign = extreme(rng), rng.choice([1, -1])
    terminal = rng.random(transitions.shape[1]) < rng.choice([0, ending])
    matrices = list(map(sparse.csr_array, transitions)) if rng.random() < 0.5 else transitions
    mdp = MDP(matrices, sign * rewards, discount, terminal=terminal, costs=sign < 0)
    return mdp, exact.exact_tables(transitions, rewards, terminal)


def check_bound(solution, tables, discount, scale=1):
    """The values are the optimum, and what the policy earns."""
    values = solution.mdp._sign * solution.values
    earned = exact.policy_values(*tables, discount, np.maximum(solution.policy, 0))
    for truth in exact.best_values(*tables, discount), earned:
        assert exact.distance(values, scale * truth) <= solution.error_bound + 1e-40
