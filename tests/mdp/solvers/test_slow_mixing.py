"""Models in which a policy can linger: long walks, plateaus of tied values, and rows of end components."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, sparse

from trackdown import MDP
from trackdown import mdp as m
from trackdown.core import jit
from trackdown.mdp.model import structure


def moves(n, *outcomes):
    """One action's matrix, from each state's successors and their probability."""
    states = np.arange(n)
    return sum(sparse.csr_array((np.full(n, p), (states, np.clip(to, 0, n - 1))), (n, n)) for to, p in outcomes)


def walk(n, up):
    return moves(n, (np.arange(n) + 1, up), (np.arange(n) - 1, 1 - up))


def ruin(n, up):
    """The exact probability of reaching the top before the bottom."""
    odds = (1 - Fraction(up)) / Fraction(up)
    return [(1 - odds**state) / (1 - odds ** (n - 1)) for state in range(n)]


@pytest.mark.parametrize("n", [150, 700])
@pytest.mark.parametrize("minimise", [False, True])
def test_a_walk_that_can_hover_has_a_tight_and_true_bound(n, minimise):
    mdp = MDP([walk(n, 1 / 16), walk(n, 15 / 16)], np.arange(n) == n - 1, 1, terminal={0, n - 1}, costs=minimise)
    truth = ruin(n, 1 / 16 if minimise else 15 / 16)
    for solution in m.reach_probability(mdp, n - 1, minimise=minimise), m.solve(mdp):
        assert solution.error_bound < 1e-9
        # The odds of every state give a policy's own probabilities.
        odds = [Fraction(1)]
        for action in solution.policy[1:-1]:
            odds.append(odds[-1] * (Fraction(1, 15) if action else 15))
        sums = np.cumsum([Fraction(0), *odds])
        for exact in truth, sums / sums[-1]:
            assert (
                max(abs(Fraction(v) - e) for v, e in zip(solution.values, exact, strict=True)) <= solution.error_bound
            )


def test_a_probability_of_one_is_exact_however_long_it_takes():
    n = 300
    states = np.arange(n)
    climb = moves(n, (states + 1, 0.5), (states * 0 + 1, 0.5))
    mdp = MDP([walk(n, 0.5), climb], np.zeros(n), terminal={0, n - 1})
    solution = m.reach_probability(mdp, n - 1)
    assert solution.values.tolist() == [0] + [1] * (n - 1)
    assert solution.error_bound == 0
    assert solution(1) == 1


@pytest.mark.parametrize("costs", [False, True])
def test_a_long_walk_with_a_discount_near_one(costs):
    n, discount = 600, 0.999999
    actions, rewards = [walk(n, 0.5), (walk(n, 0.5) + sparse.eye_array(n)) / 2], np.random.default_rng(0).random((n, 2))
    solution = m.solve(MDP(actions, rewards, discount, costs=costs), max_iterations=1000)
    sign = -1 if costs else 1
    slack = sparse.vstack([discount * each - sparse.eye_array(n) for each in actions])
    program = optimize.linprog(np.ones(n), A_ub=slack, b_ub=-sign * rewards.T.ravel(), bounds=(None, None))
    assert solution.converged
    np.testing.assert_allclose(solution.values, sign * program.x, rtol=1e-7)


def plain_end_components(pairs):
    """Drop the pairs that can lead to a state with no way back, until none is left."""
    links, inside = pairs.matrix.toarray() > 0, pairs.leaks == 0
    while True:
        graph = np.eye(pairs.n_states, dtype=bool)
        np.logical_or.at(graph, pairs.owners[inside], links[inside])
        leads = np.linalg.matrix_power(graph, pairs.n_states)
        kept = inside & ~(links & ~leads.T[pairs.owners]).any(axis=1)
        if (kept == inside).all():
            return inside
        inside = kept


@pytest.mark.parametrize("mode", ["always", "never"])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_row_of_end_components(width, mode):
    n = 20 * width
    states = np.arange(n)
    for seed in range(8):
        rng = np.random.default_rng(seed)
        circle = moves(n, (states // width * width + (states + 1) % width, 1.0))
        back = np.where(rng.random(n) < 0.03, states + width, states - width)
        mdp = MDP([moves(n, (states + width, 0.5), (back, 0.5)), circle], -np.ones(n), terminal={0, n - 1})
        pairs = mdp._pairs
        with jit.compiling(mode):
            inside = structure.end_components(pairs, np.ones(len(pairs.rewards), np.bool_))[1]
            costs = m.reach_cost(mdp, n - 1).values
        np.testing.assert_array_equal(inside, plain_end_components(pairs))
        # The goal is sure beyond the first block that has a way on and none back.
        gates = np.flatnonzero(back > states)
        gates = gates[gates > 0]
        first = gates[0] // width * width if len(gates) else n - width
        np.testing.assert_array_equal(np.isfinite(costs), (states >= first) & (states > 0))


@pytest.mark.parametrize("penalty", [1e11, 1e200])
def test_a_penalty_that_is_never_paid_leaves_the_gain_certain(penalty):
    mdp = m.from_rows([[1, 0], [0, 1], [0, 1]], [-penalty, 0, 2], row_states=[0, 0, 1])
    solution = m.solve_average(mdp)
    assert solution.values.tolist() == [2, 2]
    assert solution.error_bound < 1e-12


def test_the_default_tolerance_of_a_gain_yields_to_the_rewards():
    solution = m.solve_average(MDP([[[0, 1], [1, 0]]], [1e13, -1e13]))
    assert solution.converged
    assert np.abs(solution.values).max() <= solution.error_bound < 1
