"""The kernels of HSVI give the same answers as plain Python."""

from pathlib import Path

import numpy as np
import pytest
from oracles.pomdps import controller_value, expectimax, random_tables

from trackdown import POMDP, pomdp
from trackdown.core import jit
from trackdown.pomdp.pointbased.fast_informed_bound import fast_informed_bound

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"


def sparse_tables(seed):
    return random_tables(seed, n=5, actions=2)


def both_ways(call):
    for mode in "always", "never":
        with jit.compiling(mode):
            yield call()


def solved(model, **options):
    solution = pomdp.solve(model, **options)
    return solution.lower, solution.upper, solution.policy


@pytest.mark.parametrize("seed", range(4))
def test_a_search_with_a_horizon(seed):
    tables = sparse_tables(seed)
    model, exact = POMDP(*tables[:3], 0.9, start=tables[3]), expectimax(tables, tables[3], 4, 0.9)
    for lower, upper, policy in both_ways(lambda: solved(model, horizon=4, gap=1e-9)):
        assert lower <= exact <= upper <= lower + 1e-9
        assert expectimax(tables, tables[3], 4, 0.9, policy) == pytest.approx(exact)


@pytest.mark.parametrize("seed", range(4))
def test_a_search_without_a_horizon(seed):
    tables = sparse_tables(seed)
    compiled, plain = both_ways(lambda: solved(POMDP(*tables[:3], 0.8, start=tables[3]), gap=0.01))
    assert plain[:2] == pytest.approx(compiled[:2], abs=0.01)
    assert plain[0] - 1e-9 <= controller_value(tables, plain[2], 0.8) <= compiled[1]


def test_a_search_that_prunes_and_lowers_its_corners():
    compiled, plain = both_ways(lambda: solved(pomdp.read(TIGER, discount=0.9), gap=0.01))
    assert plain[:2] == pytest.approx(compiled[:2], abs=1e-6)
    assert plain[2].to_dot() == compiled[2].to_dot()


@pytest.mark.parametrize("horizon", [None, 3])
def test_the_fast_informed_bound_follows_its_recurrence(horizon):
    moves, emissions, rewards, _ = sparse_tables(0)
    q = np.zeros_like(rewards)
    for _ in range(horizon or 200):
        q = rewards + 0.8 * np.einsum("ast,ato,tb->saob", moves, emissions, q).max(axis=3).sum(axis=2)
    for bound in both_ways(lambda: fast_informed_bound(POMDP(moves, emissions, rewards, 0.8), horizon)):
        np.testing.assert_allclose(bound[0], q, atol=1e-5)


def test_a_model_too_large_for_the_fast_informed_bound_starts_from_qmdp(monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.pointbased.fast_informed_bound._MOST_WORK", 0)
    tables = sparse_tables(1)
    solution = pomdp.solve(POMDP(*tables[:3], 0.9, start=tables[3]), horizon=3, gap=1e-9)
    assert solution.lower <= expectimax(tables, tables[3], 3, 0.9) <= solution.upper


@pytest.mark.parametrize("horizon", [None, 4])
def test_trials_that_pause_find_the_same(monkeypatch, horizon):
    tables = sparse_tables(1)
    model, slices = POMDP(*tables[:3], 0.6, start=tables[3]), []
    with jit.compiling("never"):
        whole = solved(model, horizon=horizon, gap=0.01, stop_when=lambda *_: slices.append("whole"))
        monkeypatch.setattr("trackdown.pomdp.pointbased.hsvi._MOST_WORK_A_CALL", 500)
        paused = solved(model, horizon=horizon, gap=0.01, stop_when=lambda *_: slices.append("paused"))
    assert slices.count("paused") > 3 * slices.count("whole")
    assert max(whole[0], paused[0]) <= min(whole[1], paused[1])
    assert paused[1] - paused[0] <= 0.01
