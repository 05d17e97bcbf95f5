"""Simulated runs, and the intervals that they give."""

from pathlib import Path

import numpy as np
import pytest
from oracles.pomdps import expectimax

from trackdown import POMDP, InputError, pomdp
from trackdown.core.numerics.estimates import Estimate

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"
RARE = [1 - 1e-7, 1e-7]
BLIND = np.ones((2, 1))


def simulations(model, horizon=None):
    solution = pomdp.solve(model, horizon=horizon, gap=1)
    yield pomdp.simulate(solution, 1000, rng=0)
    yield pomdp.simulate(solution, 1000, by_belief=True, rng=0)
    yield pomdp.simulate(pomdp.qmdp(model), 1000, horizon=horizon, rng=0)
    yield pomdp.simulate(lambda _: 0, 10, model=model, horizon=horizon, rng=0)


@pytest.mark.parametrize("costs", [False, True])
@pytest.mark.parametrize(("prize", "horizon", "truth"), [(1e9, None, 2020), (-1e9, None, -1980), (1e9, 2, 196.95)])
def test_the_interval_allows_for_a_rare_and_valuable_state(costs, prize, horizon, truth):
    model = POMDP([np.eye(2)], [BLIND], [[1], [prize]], 0.95, start=RARE, costs=costs)
    for earned in simulations(model, horizon):
        low, high = earned.interval
        assert low <= truth <= high
        assert abs(earned.mean - truth) <= earned.margin
        assert (low if prize > 0 else high) == pytest.approx(earned.mean)


def test_the_interval_allows_for_a_rare_state_that_pays_a_usual_reward_for_longer():
    moves = [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    model = POMDP([moves], np.ones((3, 1)), [1, 0, 1], 0.5, start=[1 - 1e-7, 0, 1e-7])
    for earned in simulations(model):
        assert earned.interval[0] <= 1 + 1e-7 <= earned.interval[1]


def test_the_interval_allows_for_an_action_that_only_a_rare_observation_calls_for():
    model = POMDP([np.eye(2)] * 2, [[1, 0], [1 - 1e-7, 1e-7]], [[0, -1], [0, 1e9]], 1)
    earned = pomdp.simulate(lambda belief: int(belief[0] == 0), 100, model=model, horizon=2, rng=0)
    assert earned.interval[0] <= 50 <= earned.interval[1]


def test_the_interval_allows_for_a_rare_and_long_run_without_discount():
    moves = [[0, 0, 1], [0, 1 - 1e-6, 1e-6], [0, 0, 1]]
    model = POMDP([moves], np.ones((3, 1)), [1, 1000, 0], 1, start=[1 - 1e-7, 1e-7, 0])
    low, high = pomdp.simulate(lambda _: 0, 100, model=model, rng=0).interval
    assert low <= 101 <= high


def test_what_a_policy_cannot_reach_does_not_widen_the_interval():
    unreachable = POMDP([np.eye(2)] * 2, BLIND, [[1, -1e9], [1e9, -1e9]], 0.5, start=0)
    for policy in pomdp.solve(unreachable), pomdp.qmdp(unreachable):
        assert pomdp.simulate(policy, 100, rng=0).interval == pytest.approx((2, 2))
    # Each action is ruinous in one state, where the policy knows better than to take it.
    swap = [[0, 1], [1, 0]]
    avoided = POMDP([swap] * 2, np.eye(2), [[1, -1e9], [-1e9, 1]], 0.5, start=0)
    assert pomdp.simulate(pomdp.solve(avoided), 100, rng=0).interval == pytest.approx((2, 2))
    too_far = POMDP([[[0, 1], [0, 1]]], BLIND, [1, 1e9], start=0)
    for earned in simulations(too_far, horizon=1):
        assert earned.interval == (1, 1)


@pytest.mark.parametrize(("limit", "value"), [("_MOST_WORK", 0), ("_MOST_WORK", 2002), ("_MOST_MARKS", 0)])
def test_a_graph_too_large_to_search_keeps_a_true_interval(monkeypatch, limit, value):
    monkeypatch.setattr(f"trackdown.pomdp.policies.reach.{limit}", value)
    model = POMDP([np.eye(2)], [BLIND], [[1], [1e9]], 0.95, start=RARE)
    low, high = pomdp.simulate(pomdp.solve(model, gap=1), 100, rng=0).interval
    assert low <= 2020 <= high


def test_pooled_estimates_keep_their_allowance():
    partial = Estimate(100, 1.0, 0.0, binary=False, unmet=(1, 101))
    assert (partial + Estimate.of(np.ones(200))).interval == pytest.approx((1, 2))


def test_a_function_earns_what_its_tree_of_observations_says():
    model = pomdp.read(TIGER)
    tables = [each.toarray() for each in model.mdp.transitions], model.emissions.toarray().reshape(3, 2, 2)

    def choose(belief, _step=0):
        return 0 if max(belief) < 0.8 else 1 + int(belief[0] > 0.5)

    exact = expectimax((*tables, model.mdp.rewards, None), model.start, 4, 0.95, choose)
    low, high = pomdp.simulate(
        lambda belief: model.actions[choose(belief)], 4000, model=model, horizon=4, rng=0
    ).interval
    assert low <= exact <= high < low + 4


def test_runs_end_in_a_loop_that_never_pays():
    model = POMDP([[[0, 1, 0], [0, 0, 1], [0, 1, 0]]], np.ones((3, 1)), [5, 0, 0], 1, start=0)
    assert pomdp.simulate(lambda _: 0, 10, model=model).mean == 5


def test_a_simulation_refuses_what_it_cannot_run():
    model = pomdp.read(TIGER)
    for policy, options, cause in [
        (lambda _: "listen", {}, "model="),
        (lambda _: "shout", {"model": model}, "unknown action 'shout'"),
        ([0, 1], {"model": model}, "callable"),
        (pomdp.qmdp(model), {"model": pomdp.read(TIGER, discount=0.5)}, "own model"),
        (pomdp.solve(model, horizon=2), {"horizon": 3}, "planned for 2"),
        (lambda _: "listen", {"model": pomdp.read(TIGER, discount=1)}, "need not end"),
    ]:
        with pytest.raises(InputError, match=cause):
            pomdp.simulate(policy, 10, **options)


def test_a_graph_too_large_to_hold_dense_gives_the_same_runs(monkeypatch):
    policy = pomdp.solve(pomdp.read(TIGER), gap=1).policy
    dense = pomdp.simulate(policy, 100, rng=0)
    monkeypatch.setattr("trackdown.pomdp.policies.simulation._MOST_DENSE_ENTRIES", 0)
    assert pomdp.simulate(policy, 100, rng=0) == dense
