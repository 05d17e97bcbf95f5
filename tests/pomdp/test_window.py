"""A belief that spreads slowly through a large model costs only the states that it can reach."""

import numpy as np
import pytest
from oracles.pomdps import expectimax
from scipy import sparse

from trackdown import POMDP, pomdp
from trackdown.core import jit


def ring(n, discount=0.65, shift=0.0, **options):
    """Walk either way. Colours and rewards repeat, so rings of 35 k states are all worth the same."""
    here, stay = np.arange(n), sparse.eye_array(n).tocsr()
    moves = [0.2 * stay + 0.8 * stay[np.roll(here, k)] for k in (1, -1)]
    colours = np.random.default_rng(0).dirichlet(np.full(3, 0.5), 5)[here % 5]
    return POMDP(moves, colours, np.outer(here % 7 == 0, [1, 0.5]) + shift, discount, start=0, **options)


def graph_value(model, policy):
    """What the policy graph earns, by carrying the distribution over pairs of a node and a state forward."""
    graph, n = policy._graph, model.n_states
    successors = graph.successors.toarray() - 1
    emissions, moves = model.emissions.toarray().reshape(2, n, -1), model.mdp.transitions
    rewards = np.nan_to_num(model.mdp.rewards, nan=-1e9)
    weights, total = sparse.csr_array(([1.0], ([0], [0])), (len(graph.actions), n)), 0.0
    for step in range(45):
        total += model.discount**step * (weights @ rewards)[np.arange(len(graph.actions)), graph.actions].sum()
        after = sparse.csr_array(weights.shape)
        for action in 0, 1:
            nodes = np.flatnonzero(graph.actions == action)
            predicted = weights[nodes] @ moves[action]
            for seen, likelihoods in enumerate(emissions[action].T):
                links = np.ones(len(nodes)), (successors[nodes, seen], np.arange(len(nodes)))
                after += sparse.csr_array(links, (weights.shape[0], len(nodes))) @ (predicted * likelihoods)
        weights = after
    return total


@pytest.mark.parametrize("shift", [-3, 0, 3])
@pytest.mark.parametrize("gap", [0.3, 0.01])
def test_a_large_ring_is_worth_what_a_small_one_is(gap, shift):
    small, large = pomdp.solve(ring(35, shift=shift), gap=0.01), pomdp.solve(model := ring(2100, shift=shift), gap=gap)
    assert large.converged
    assert large.lower <= small.upper
    assert small.lower <= large.upper
    assert large.lower - 1e-6 <= graph_value(model, large.policy) <= small.upper + 1e-6
    assert large.policy.value(model.start) >= large.lower - 1e-9
    assert pomdp.simulate(large, 200, by_belief=True, rng=0).mean >= large.lower - 0.15


def test_alpha_vectors_are_no_longer_in_a_larger_ring():
    for n in 2100, 21_000:
        lengths = np.diff(pomdp.solve(ring(n), gap=0.01).policy._graph.vectors.indptr)
        assert len(lengths) > 20
        assert np.sort(lengths)[-3] < 100  # The two blind policies are known everywhere.


@pytest.mark.parametrize("mode", ["always", "never"])
def test_a_window_that_widens_within_a_horizon(mode, monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.pointbased.window.FEW_MEMBERS", 0)
    monkeypatch.setattr("trackdown.pomdp.pointbased.search._FIRST_DEPTH", 2)
    model = ring(70, 1, shift=-0.2)
    moves = [each.toarray() for each in model.mdp.transitions]
    tables = moves, model.emissions.toarray().reshape(2, 70, 3), model.mdp.rewards, model.start
    with jit.compiling(mode):
        solution = pomdp.solve(model, horizon=5, gap=1e-9)
    assert solution.lower <= expectimax(tables, model.start, 5, 1) <= solution.upper <= solution.lower + 1e-9
    assert expectimax(tables, model.start, 5, 1, solution) == pytest.approx(solution.lower)


def test_a_run_that_leaves_the_window_keeps_to_available_actions():
    """On a ring with a shown parity, odd states can only go on."""
    n = 4200
    here, stay = np.arange(n), sparse.eye_array(n).tocsr()
    moves = [0.5 * stay[np.roll(here, -k)] + 0.5 * stay[np.roll(here, -k - 2)] for k in (1, 2)]
    available = np.column_stack([here >= 0, here % 2 == 0])
    model = POMDP(moves, np.eye(2)[here % 2], np.outer(here % 7 < 3, [1, 0.9]), 0.8, start=0, available=available)
    solution = pomdp.solve(model, gap=0.01)
    assert pomdp.simulate(solution, 400, horizon=200, by_belief=True, rng=0).mean >= solution.lower - 0.1
