"""The long-run reward for each step."""

import numpy as np
import pytest
from scipy import sparse

from trackdown import MDP
from trackdown import mdp as m

STAY, SWAP = np.eye(2), np.eye(2)[::-1]


def test_a_rare_way_to_a_better_gain():
    mdp = MDP([np.eye(3), [[1 - 1e-7, 1e-7, 0], [0, 1, 0], [0, 0, 1]]], [[1, 0.5], [2, 2], [5e4, 5e4]])
    solution = m.solve_average(mdp)
    assert solution.values == pytest.approx([2, 2, 5e4], abs=1e-9)
    assert (solution.policy[0], solution.optimal_actions(0)[-1]) == (1, 1)


def test_the_bias_is_what_is_collected_beyond_the_gain():
    solution = m.solve_average(MDP([SWAP], [3, 1], costs=True))
    assert [*solution.values, *solution.bias, *solution.q[:, 0]] == pytest.approx([2, 2, 0.5, -0.5, 2.5, 1.5])


def test_the_best_gain_spreads_round_a_long_ring_at_once():
    here = np.arange(3000)
    moves = [sparse.eye_array(3000, format="csr")[np.roll(here, k)] for k in (0, 1, -1)]
    solution = m.solve_average(MDP(moves, 1.0 * (here % 7 == 0) + (here == 1000) * 2), max_iterations=20)
    np.testing.assert_allclose(solution.values, 2)


def test_a_start_by_components_changes_no_answer(monkeypatch):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        targets = (np.arange(30)[:, None] + rng.integers(-5, 2, (3, 30, 2))).clip(0, 29)
        mdp = MDP(np.eye(30)[targets].mean(axis=2), rng.normal(size=(30, 3)))
        plain = m.solve_average(mdp)
        with monkeypatch.context() as patch:
            patch.setattr("trackdown.mdp.solvers.total.QUICK_STATES", 0)
            started = m.solve_average(mdp)
        np.testing.assert_allclose(started.values, plain.values, atol=1e-9)
        np.testing.assert_allclose(started.bias, plain.bias, atol=1e-7)
