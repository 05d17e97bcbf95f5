"""Solving by components, against fractions, linear programs and SciPy."""

import numpy as np
import pytest
from decision_models import extreme_model
from oracles import policies as exact
from oracles.programs import optimal_values
from scipy import sparse
from scipy.sparse import csgraph, linalg

from trackdown import MDP, Grid, UnboundedError
from trackdown import mdp as m
from trackdown.core import jit
from trackdown.mdp.solvers import total
from trackdown.mdp.solvers.topological import certificate, component
from trackdown.mdp.solvers.topological import solver as topological


def by_components(mdp):
    return topological.solve(mdp._pairs, topological.components(mdp._pairs), mdp.discount, 10_000)


@pytest.fixture
def no_last_resort(monkeypatch):
    monkeypatch.delattr(total, "optimise")


def layered(rng, n=60, width=3, back=0.15):
    """Moves go mostly downwards, so the components have many sizes. State 0 is terminal."""
    transitions = np.zeros((width, n, n))
    for action, state in np.ndindex(width, n):
        steps = np.where(rng.random(3) < back, rng.integers(0, 4, 3), -rng.integers(1, 6, 3))
        steps[0] = -1 if action == 0 else steps[0]
        np.add.at(transitions[action, state], np.clip(state + steps, 0, n - 1), rng.dirichlet([0.5] * 3))
    return transitions, -rng.uniform(0.1, 3, (n, width)), np.arange(n) == 0


def test_the_components_are_scipys_and_come_after_what_they_lead_to():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n = rng.integers(1, 60)
        links = np.eye(n)[rng.integers(n, size=n)] + (rng.random((n, n)) < rng.choice([0, 0.3, 1]) / n)
        pairs, left_out = MDP([links / links.sum(axis=1, keepdims=True)], np.zeros(n))._pairs, rng.random(n) < 0.1
        order, starts = topological.components(pairs, topological.Known(left_out, None))
        labels = np.full(n, -1)
        labels[order] = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        kept = np.ix_(~left_out, ~left_out)
        theirs = csgraph.connected_components(links[kept], connection="strong")[1]
        assert sorted(order) == np.flatnonzero(~left_out).tolist()
        assert ((labels[:, None] == labels)[kept] == (theirs[:, None] == theirs)).all()
        assert (labels[:, None] >= labels)[kept][links[kept] > 0].all()


@pytest.mark.parametrize("discount", [0.99, 1])
@pytest.mark.parametrize("back", [0, 0.15, 0.6])
def test_the_values_are_the_linear_programs(discount, back):
    for seed in range(8):
        transitions, rewards, terminal = layered(np.random.default_rng(seed), back=back)
        truth = optimal_values(transitions * ~terminal[:, None], rewards * ~terminal[:, None], discount)
        answer = by_components(MDP(transitions, rewards, discount, terminal=terminal))
        np.testing.assert_allclose(answer.values, truth, atol=1e-7)
        assert answer.bound < 1e-8


def test_each_states_bound_holds_in_fractions():
    """Rare moves, and rewards of both signs over twenty orders of magnitude."""
    solved = 0
    for seed in range(400):
        mdp, tables = extreme_model(np.random.default_rng(seed), 1, ending=0.5)
        if (answer := by_components(mdp)) is None:
            continue
        solved += 1
        earned = exact.policy_values(*tables, exact.NEARLY_ONE, np.maximum(mdp._pair_actions[answer.choice], 0))
        for truth in exact.best_values(*tables, exact.NEARLY_ONE), earned:
            assert (np.abs(exact.fractions(answer.values) - truth) <= answer.errors + 1e-40).all(), seed
    assert solved > 100


def test_a_certificate_holds_only_if_it_covers_the_error():
    """Two states pass a coin back and forth, so both are worth 2."""
    pairs = MDP([[[0, 0.5, 0.5], [0.5, 0, 0.5], [0, 0, 1]]], [[1], [1], [0]], 1, terminal={2})._pairs
    problem = component.Problem(pairs.sparse_rows, pairs.leaks, None, False, 0, 1.0, 0.0)
    solved = component.Solved(np.zeros(3), np.zeros(3), None)
    loop = component.restrict(problem, solved, np.arange(2), np.zeros(3, int))
    for guess in 1.9, 2.1:
        advantages = certificate.advantages_over(loop, np.full(2, guess), np.zeros(2, int))
        assert certificate.holds(loop, advantages, np.full(2, 0.101))
        assert not certificate.holds(loop, advantages, np.full(2, 0.099))


@pytest.mark.parametrize("dawdling", [False, True])
def test_a_long_fair_walk(dawdling):
    """From k, it takes k (n - k) steps. Crossing the middle looks cheaper at first, but never ends."""
    n = 2000
    here = np.arange(n + 1)
    walk = sparse.diags_array([0.5, 0.5], offsets=[-1, 1], shape=(n + 1, n + 1))
    swap = sparse.eye_array(n + 1, format="csr")[n - here]
    available = np.column_stack([(np.abs(here - n / 2) < 3) & dawdling, here >= 0])
    costs = np.tile([0.9, 1], (n + 1, 1))
    answer = by_components(MDP([swap, walk], costs, 1, terminal={0, n}, costs=True, available=available))
    assert np.abs(answer.values + here * (n - here)).max() <= min(answer.bound, 1e-6)
    assert answer.bound < 0.1


@pytest.mark.usefixtures("no_last_resort")
@pytest.mark.parametrize("reward", [-1, 0])
def test_a_grid_too_tangled_to_eliminate(reward):
    """Without a cost for each step, walking about is free, and the states must be merged first."""
    mdp = m.from_grid(Grid(np.ones((120, 120))), terminal={(0, 0): 1, (5, 5): -1}, reward=reward, discount=1)
    solution = m.solve(mdp)
    taken = mdp._pairs.only(mdp._pairs.firsts[:-1] + np.maximum(solution.policy, 0))
    earned = linalg.spsolve(sparse.csc_array(sparse.eye_array(mdp.n_states) - taken.matrix), taken.rewards)
    assert solution.error_bound < 1e-6
    np.testing.assert_allclose(solution.values, earned, atol=1e-7)
    np.testing.assert_allclose(m.bellman(mdp, earned), earned, atol=1e-7)


@pytest.mark.parametrize("gain", [1, -1])
def test_a_large_model_with_an_unbounded_value_is_refused(gain):
    ring = sparse.eye_array(3000, format="csr")[(np.arange(3000) + 1) % 3000]
    with pytest.raises(UnboundedError, match="unbounded"):
        m.solve(MDP([ring], np.full(3000, gain), 1))


def test_a_discounted_chain_is_solved_in_one_pass():
    n = 5000
    onward = sparse.eye_array(n, format="csr")[np.minimum(np.arange(n) + 1, n - 1)]
    solution = m.solve(MDP([onward], np.arange(n) == n - 1, 0.999))
    np.testing.assert_allclose(solution.values, 1000 * 0.999 ** np.arange(n)[::-1], atol=1e-6)
    assert solution.iterations <= 3


@pytest.mark.parametrize("back", [0.15, 0.6])
def test_uncompiled(back):
    transitions, rewards, terminal = layered(np.random.default_rng(0), 25, back=back)
    mdp = MDP(transitions, rewards, 1, terminal=terminal)
    compiled = by_components(mdp)
    with jit.compiling("never"):
        plain = by_components(mdp)
    assert (np.abs(plain.values - compiled.values) <= plain.errors + compiled.errors).all()
    np.testing.assert_array_equal(plain.choice, compiled.choice)


def two_drifts(n, ups):
    up, down = (sparse.eye_array(n, k=k).tolil() for k in (1, -1))
    up[-1, -1] = down[0, 0] = 1
    moves = [share * up.tocsr() + (1 - share) * down.tocsr() for share in ups]
    return MDP(moves, np.ones((n, len(ups))), 1, terminal={0, n - 1}, costs=True)


@pytest.mark.parametrize("ups", [(0.3, 0.55), (0.7, 0.45), (0.5, 0.4, 0.75)])
def test_the_border_between_two_drifts_is_found_in_few_policies(ups):
    n = 20_000
    answer = by_components(two_drifts(n, ups))
    assert answer.iterations < 50
    # Away from the border, the way out takes its length over the speed of the drift.
    steps = np.arange(n)
    down, up = steps / (1 - 2 * min(ups)), steps[::-1] / (2 * max(ups) - 1)
    away = np.abs(down - up) > 2000
    np.testing.assert_allclose(-answer.values[away], np.minimum(down, up)[away], rtol=1e-9)


def test_a_plateau_that_defeats_the_certificate_still_gets_its_first_policy_by_components(monkeypatch):
    monkeypatch.delattr(total, "gauss_seidel")
    n = 3000
    found = m.reach_probability(two_drifts(n, (0.4, 0.6)), n - 1)
    assert found.converged
    assert np.abs(found.values - (1 - (2 / 3) ** np.arange(n))).max() <= found.error_bound + 1e-15
