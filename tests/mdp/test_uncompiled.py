"""Every kernel gives the same answers as plain Python, and the right ones."""

import numpy as np
import pytest
from decision_models import journey, ordinary
from oracles.programs import optimal_values
from scipy import sparse

from trackdown import MDP, InputError
from trackdown import mdp as m
from trackdown.core import jit
from trackdown.core.arrays import CSR
from trackdown.mdp.solvers import gauss_seidel
from trackdown.mdp.solvers.policy_rows import PolicyRows

WORLD = m.from_grid("..../.#../....", terminal={(3, 0): 1, (3, 1): -1}, discount=0.9)


def both_ways(work):
    with jit.compiling("never"):
        plain = work()
    with jit.compiling("always"):
        return plain, work()


def walk(n, *, ends=False):
    """Steps that barely lean one way or the other, so that the chain mixes slowly."""
    here = np.arange(n)
    left, right = (np.eye(n)[np.clip(here + step, 0, n - 1)] for step in (-1, 1))
    transitions = np.array([0.52 * left + 0.48 * right, 0.45 * left + 0.05 * np.eye(n) + 0.5 * right])
    rewards = np.column_stack([np.sin(here / 4), np.sin(here / 4) - 0.1])
    return transitions, rewards, (here % (n - 1) == 0) & ends


def scattered(n=30, width=6):
    """Most actions are hopeless, and rows differ in length."""
    rng = np.random.default_rng(0)
    transitions = rng.multinomial(4, np.full(n, 1 / n), (width, n)) / 4
    return transitions, 10 * rng.normal(size=(n, width)), np.zeros(n, bool)


TABLES = {
    "dense": (*ordinary(np.random.default_rng(0), 6), np.arange(6) == 2),
    "scattered": scattered(),
    "slow": walk(40),
    "slow with ends": walk(40, ends=True),
    "periodic": (np.roll(np.eye(9), 1, axis=1)[None], np.arange(9.0)[:, None], np.zeros(9, bool)),
}


@pytest.mark.parametrize("solver", [m.solve, m.policy_iteration])
@pytest.mark.parametrize("discount", [0.7, 0.999])
@pytest.mark.parametrize("tables", TABLES.values(), ids=TABLES)
def test_discounted(tables, discount, solver):
    transitions, rewards, terminal = tables
    truth = optimal_values(transitions * ~terminal[:, None], rewards * ~terminal[:, None], discount)
    plain, compiled = both_ways(lambda: solver(MDP(transitions, rewards, discount, terminal=terminal)))
    assert plain.converged
    np.testing.assert_allclose(plain.values, truth, atol=2e-6)
    np.testing.assert_allclose(plain.values, compiled.values, atol=plain.error_bound + compiled.error_bound, rtol=0)
    np.testing.assert_array_equal(plain.policy, compiled.policy)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rows_are_checked_and_rescaled(container):
    def build(third):
        return MDP([container(np.full((3, 3), third))], np.zeros(3), terminal=[False, False, True])

    for mdp in both_ways(lambda: build(0.33333333333333)):
        np.testing.assert_allclose(mdp.transitions[0].sum(axis=1), [1, 1, 0], rtol=5e-16)
    with jit.compiling("never"), pytest.raises(InputError, match=r"sums to 0\.9"):
        build(0.3)


GAME = m.MarkovGame(6, *[lambda n: {k: n - k for k in (1, 2) if k <= n}] * 2, lambda n: n + 1, discount=0.9)
NUMBERS = {
    "value iteration": lambda: m.value_iteration(WORLD).values,
    "mixed policy": lambda: m.evaluate(WORLD, m.epsilon_greedy(WORLD, 0, 0.5)).values,
    "total": lambda: m.solve(WORLD.with_discount(1)).values,
    "average": lambda: m.solve_average(MDP(*scattered()[:2])).bias,
    "finite": lambda: m.solve_finite(WORLD, 9).step_values,
    "minimiser": lambda: GAME.solve("minimiser").values,
    "inverse": lambda: GAME.solve("inverse").values,
    "simulate": lambda: m.simulate(WORLD, "uniform", 150, max_steps=30, rng=0).visited,
    "Monte Carlo": lambda: m.monte_carlo(m.simulate(WORLD, "uniform", 20, rng=0)).values,
    "TD(0)": lambda: m.td_zero(m.simulate(WORLD, "uniform", 20, max_steps=9, rng=0)).values,
    "recorded Q-learning": lambda: m.q_learning(m.simulate(journey(), "uniform", 20, rng=0), step_size=0.5).values,
    "Q-learning": lambda: m.q_learning(WORLD, 50, max_steps=9, rng=0).values,
    "Monte Carlo control": lambda: m.monte_carlo_control(WORLD, 50, max_steps=9, rng=0).values,
}


@pytest.mark.parametrize("work", NUMBERS.values(), ids=NUMBERS)
def test_the_same_numbers(work):
    plain, compiled = both_ways(work)
    assert np.nanmax(np.abs(plain)) > 0
    np.testing.assert_allclose(plain, compiled, rtol=1e-11, atol=1e-13)


def test_a_return_too_long_to_hold_goes_on_from_the_estimates(monkeypatch):
    """With room for two steps, the first two of four learn before the last two have told them anything."""
    monkeypatch.setattr("trackdown.mdp.learning.monte_carlo._LONGEST_RETURN", 2)
    corridor = m.from_rules(0, "a", lambda n, _: [(n + 1, 1, 1)], terminal=4, discount=1)
    with jit.compiling("never"):
        once, twice = (m.monte_carlo_control(corridor, episodes, step_size=1).values[:4, 0] for episodes in (1, 2))
    assert (once.tolist(), twice.tolist()) == ([2, 1, 2, 1], [4, 3, 2, 1])


def test_a_policy_that_needs_more_sweeps_than_one_round_makes():
    swap = MDP([[[0, 1], [1, 0]]], [1, -1], 0.79)
    for solution in both_ways(lambda: m.solve(swap, tolerance=1e-13)):
        np.testing.assert_allclose(solution.values, [1 / 1.79, -1 / 1.79], atol=1e-13, rtol=0)


def test_bicgstab_leaves_exact_values_alone():
    policy = PolicyRows(np.arange(2), np.array([1.0, 2.0]), CSR.of(np.array([[0, 0.5], [0, 0]])))
    values = np.array([2.0, 2.0])
    gauss_seidel._bicgstab(policy, values, np.empty((7, 2)))
    assert values.tolist() == [2, 2]


def test_a_policy_that_mixes_some_actions_and_leaves_others_out():
    transitions, rewards, _ = scattered()
    policy = np.tile([0, 0.25, 0, 0.75, 0, 0], (30, 1))
    chain = np.einsum("sa,ast->st", policy, transitions)
    truth = np.linalg.solve(np.eye(30) - 0.9 * chain, (policy * rewards).sum(axis=1))
    for solution in both_ways(lambda: m.evaluate(MDP(transitions, rewards, 0.9), policy)):
        np.testing.assert_allclose(solution.values, truth, atol=1e-10)
