"""On random models, the error never exceeds the bound."""

import warnings

import numpy as np
import pytest
from oracles.programs import optimal_gains, optimal_values
from scipy import sparse

from trackdown import MDP, ConvergenceWarning, Grid, UnboundedError, solve
from trackdown import mdp as m

# What the linear program itself may be off by.
SLACK = 1e-7


def random_tables(rng, most=25):
    n, width, branches = rng.integers(1, most), rng.integers(1, 5), rng.choice([1, 2, 3, 30])
    transitions = np.zeros((width, n, n))
    for action, state in np.ndindex(width, n):
        targets = (state + rng.integers(-2, 3, branches)) % n if branches < 30 else rng.integers(n, size=branches)
        np.add.at(transitions[action, state], targets, rng.dirichlet(np.ones(branches)))
    return transitions, rng.integers(-3, 4, (n, width)) * rng.choice([1.0, 0.37])


def ended(transitions, rewards, terminal):
    return transitions * ~terminal[:, None], rewards * ~terminal[:, None]


@pytest.mark.parametrize("solver", [solve, m.value_iteration, m.policy_iteration])
@pytest.mark.parametrize("budget", [1, 3, 100_000])
def test_discounted(solver, budget):
    for seed in range(80):
        rng = np.random.default_rng(seed)
        (transitions, rewards), discount, sign = random_tables(rng), rng.choice([0.3, 0.9, 0.99]), rng.choice([1, -1])
        terminal, tolerance = rng.random(len(rewards)) < rng.choice([0, 0.2]), rng.choice([1e-1, 1e-6])
        given = [sparse.csr_array(each) for each in transitions] if seed % 2 else transitions
        mdp = MDP(given, rewards, discount, terminal=terminal, costs=sign < 0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solution = solver(mdp, tolerance=tolerance, max_iterations=budget)
        truth = sign * optimal_values(*ended(transitions, sign * rewards, terminal), discount)
        assert np.abs(solution.values - truth).max() <= solution.error_bound + SLACK, seed
        if budget > 3:
            assert solution.converged, seed
            assert np.abs(m.evaluate(mdp, solution).values - truth).max() <= 2 * tolerance, seed


def test_bounds_hold_down_to_rounding():
    for seed in range(15):
        transitions, rewards = random_tables(np.random.default_rng(seed), 7)
        mdp = MDP(transitions, rewards, 0.99)
        solution, exact = solve(mdp, tolerance=1e-9), m.solve_exact(mdp)
        assert np.abs(solution.values - np.array(list(exact.values.values()), float)).max() <= solution.error_bound
        assert all(set(exact.best[state]) <= set(solution.optimal_actions(state)) for state in mdp.states)


def test_undiscounted():
    solved = refused = 0
    for seed in range(250):
        rng = np.random.default_rng(seed)
        transitions, rewards = random_tables(rng, 12)
        terminal = rng.random(len(rewards)) < 0.25
        rewards = np.where(rng.random(rewards.shape) < 0.4, 0, rng.normal(-1, 1, rewards.shape))
        mdp, tables = MDP(transitions, rewards, 1, terminal=terminal), ended(transitions, rewards, terminal)
        # Doing nothing for ever is worth 0, wherever that is possible.
        idle = np.ones(len(rewards), bool)
        for _ in range(len(rewards)):
            idle = ((tables[1] == 0) & (tables[0] @ ~idle == 0).T).any(axis=1)
        truth = optimal_values(*tables, 1, [0 if each else None for each in idle])
        if truth is None:
            refused += 1
            with pytest.raises(UnboundedError):
                solve(mdp)
        elif np.abs(truth).max() < 1e3:
            solved += 1
            solution = solve(mdp, tolerance=1e-4)
            assert np.abs(solution.values - truth).max() <= solution.error_bound + SLACK, seed
            np.testing.assert_allclose(m.evaluate(mdp, solution, tolerance=1e-4).values, truth, atol=1e-6)
    assert min(solved, refused) > 30


@pytest.mark.parametrize("first_look_ahead", [1, 6])
def test_average_reward(monkeypatch, first_look_ahead):
    monkeypatch.setattr("trackdown.mdp.solvers.average._LOOKS_AHEAD", range(first_look_ahead, 300))
    several = 0
    for seed in range(150):
        transitions, rewards = random_tables(np.random.default_rng(seed), 14)
        solution = m.solve_average(MDP(transitions, rewards))
        assert np.abs(solution.values - optimal_gains(transitions, rewards)).max() <= solution.error_bound + SLACK, seed
        several += np.ptp(solution.values) > 0.01
    assert several > 5


@pytest.mark.parametrize("discount", [0.99, 1])
def test_a_grid_with_walls_and_random_costs(discount):
    rng = np.random.default_rng(0)
    is_open = (rng.random((55, 55)) > 0.3) | (np.arange(55) % 2 == 0) | (np.arange(55) == 0)[:, None]
    mdp = m.from_grid(Grid(is_open), terminal={(0, 0): 0}, reward=-rng.random((55, 55)), discount=discount)
    solution = solve(mdp)
    np.testing.assert_allclose(solution.values, next(v for k, v in enumerate(m.sweeps(mdp)) if k == 3000), atol=1e-6)


def test_operators_agree_with_their_definitions():
    rng = np.random.default_rng(0)
    transitions, rewards, policy = rng.dirichlet([1] * 4, (3, 4)), rng.normal(size=(4, 3)), rng.dirichlet([1] * 3, 4)
    mdp, values = MDP(transitions, rewards, 0.9), rng.normal(size=4)
    q = rewards + 0.9 * (transitions @ values).T
    np.testing.assert_allclose(m.action_values(mdp, values), q)
    np.testing.assert_allclose(m.bellman(mdp, values), q.max(axis=1))
    np.testing.assert_allclose(m.bellman(mdp, values, policy), (q * policy).sum(axis=1))
    np.testing.assert_array_equal(m.greedy(mdp, q), q.argmax(axis=1))
    own = m.evaluate(mdp, policy).q
    np.testing.assert_allclose(m.bellman_q(mdp, own, policy), own)
    np.testing.assert_allclose([each.toarray() for each in mdp.transitions], transitions)
