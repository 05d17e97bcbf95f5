"""Backward induction."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from trackdown import MDP
from trackdown import mdp as m

STAY, SWAP = np.eye(2), np.eye(2)[::-1]


def test_finite_horizon_matches_trying_every_plan():
    rng = np.random.default_rng(0)
    transitions, rewards, final = rng.dirichlet([1] * 3, (2, 3)), rng.normal(size=(2, 3, 3)), rng.normal(size=3)
    best = np.full(3, -np.inf)
    for plan in product(product(range(2), repeat=3), repeat=3):
        values = final
        for actions in plan:
            values = (transitions[actions, range(3)] * (rewards[actions, range(3)] + 0.9 * values)).sum(axis=1)
        best = np.maximum(best, values)
    for given in rewards, [sparse.csr_array(each) for each in rewards]:
        assert m.solve_finite(MDP(transitions, given, 0.9), 3, final_values=final).values == pytest.approx(best)


def test_a_finite_horizon_of_costs():
    plan = m.solve_finite(MDP([STAY, SWAP], [[3, 1], [2, 5]], 0.5, costs=True), 2, final_values=[8, 0])
    assert plan.step_values.tolist() == [[2, 3], [1, 2], [8, 0]]
    assert (plan.values.tolist(), plan.value(1, 1), plan.policy.tolist()) == ([2, 3], 2, [[1, 0], [1, 0]])


def test_a_long_horizon_is_not_held_whole(monkeypatch):
    rng = np.random.default_rng(0)
    mdp = MDP([sparse.eye_array(200, format="csr")[rng.permutation(200)] for _ in "ab"], rng.normal(size=(200, 2)), 1)
    whole = m.solve_finite(mdp, 10_007)
    monkeypatch.setattr("trackdown.mdp.solvers.finite._BLOCK_VALUES", 1000)
    tracemalloc.start()
    plan = m.solve_finite(mdp, 10_007)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < whole.step_values.nbytes / 10
    assert plan.error_bound == pytest.approx(whole.error_bound)
    np.testing.assert_array_equal(plan.step_values, whole.step_values)
    np.testing.assert_array_equal(plan.policy, whole.policy)
    np.testing.assert_array_equal(plan.policy_at(5000), whole.policy[5000])
