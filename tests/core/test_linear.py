"""Linear systems of Markov chains."""

import numpy as np
import pytest
from scipy import sparse

from trackdown.core.numerics import linear


@pytest.mark.parametrize("n", [6, 600])
def test_long_run_shares_across_rare_links(n):
    """A walk's shares are in proportion to the weights of its links."""
    weights = np.where(np.arange(n - 1) == n // 3, 1e-15, np.arange(1.0, n))
    links = sparse.diags_array([weights, weights], offsets=[-1, 1])
    chain = sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links)
    np.testing.assert_allclose(linear.long_run(chain, np.eye(n)[0]), links.sum(axis=1) / links.sum(), rtol=1e-9)


@pytest.mark.parametrize("far_links", [0.5, 1e-5])
def test_totals_and_visits_of_a_large_chain_with_scattered_links(far_links):
    """BiCGSTAB solves the one that mixes quickly, and gives the other up to a factorisation."""
    n, rng = 1000, np.random.default_rng(0)
    eye = sparse.eye_array(n, format="csr")
    ring = (eye[np.roll(np.arange(n), 1)] + eye[np.roll(np.arange(n), -1)]) / 2
    moves = 0.99999 * ((1 - far_links) * ring + far_links * eye[rng.permutation(n)])
    chain, right, system = linear.Absorbing(moves, np.full(n, 1e-5)), rng.random(n), (eye - moves).toarray()
    np.testing.assert_allclose(chain.totals(right), np.linalg.solve(system, right), rtol=1e-8)
    np.testing.assert_allclose(chain.visits(right), np.linalg.solve(system.T, right), rtol=1e-8)


def test_long_run_shares_of_two_classes():
    chain = np.array([[0.2, 0.2, 0.6, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]])
    np.testing.assert_allclose(linear.long_run(chain, np.eye(4)[0]), [0, 1 / 4, 3 / 8, 3 / 8])


def test_a_scrambled_chain_of_small_loops_is_solved_both_ways():
    rng, n = np.random.default_rng(0), 1500
    here, order = np.arange(n), rng.permutation(n)
    moves = 0.5 * np.eye(n)[here ^ 1] + 0.4 * np.eye(n)[rng.integers(here + 1)]
    moves = moves[np.ix_(order, order)]
    chain, right = linear.Absorbing(sparse.csr_array(moves), np.full(n, 0.1)), rng.random(n)
    assert linear._block_triangular_order(sparse.csr_array(moves)) is not None
    np.testing.assert_allclose(chain.totals(right), np.linalg.solve(np.eye(n) - moves, right))
    np.testing.assert_allclose(chain.visits(right), np.linalg.solve(np.eye(n) - moves.T, right))


@pytest.mark.parametrize("rare", [1e-6, 1e-12, 1e-30])
@pytest.mark.parametrize("tail", [0, 2])
def test_a_large_chain_that_mixes_quickly_and_is_left_rarely(rare, tail, monkeypatch):
    """Its columns sum to 1 as its rows do, so the one state with an exit has every n-th step."""
    monkeypatch.delattr(linear, "eliminated")
    n, rng = 6000, np.random.default_rng(0)
    moves = sum(sparse.eye_array(n + tail, format="csr")[rng.permutation(n)] / 4 for _ in range(4))
    moves = sparse.vstack([moves, sparse.csr_array((tail, n + tail))]).tolil()
    moves[0] = moves[[0]] * (1 - rare)
    exits = np.zeros(n + tail)
    if tail:
        moves[0, n], moves[n, n + 1], exits[-1] = rare, 1, 1
    else:
        exits[0] = rare
    chain = linear.Absorbing(moves.tocsr(), exits)

    totals, visits = chain.totals(np.ones(n + tail)), chain.visits(np.eye(1, n + tail, 5)[0])
    np.testing.assert_allclose(totals, [n / rare] * n + [2, 1][:tail], rtol=1e-9 + 3 * rare)
    np.testing.assert_allclose(visits, [1 / rare] * n + [1] * tail, rtol=1e-9 + 3 * rare)
