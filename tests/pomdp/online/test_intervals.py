"""A plan's values and intervals hold for the whole problem: past the search's depth, and for what is rare."""

from pathlib import Path

import numpy as np
import pytest
from generative_models import from_tables
from oracles.pomdps import expectimax, random_tables

from trackdown import POMDP, InputError, pomdp
from trackdown.pomdp.online import exact

TIGER = Path(__file__).parents[3] / "examples/tiger.pomdp"


@pytest.fixture
def tree_alone(monkeypatch):
    monkeypatch.setattr(exact.Tables, "offline", None)


def wage(amount, discount, **options):
    def step(states, actions, rng):
        return states, states, amount

    return pomdp.GenerativeModel(lambda count, rng: np.zeros(count, int), step, 1, discount, **options)


@pytest.mark.usefixtures("tree_alone")
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(3))
def test_a_trees_exact_value_is_close_below_the_optimum(seed, sign):
    tables = random_tables(seed)
    model = POMDP(*tables[:2], sign * tables[2], 0.9, start=tables[3], costs=sign < 0)
    plan = pomdp.OnlinePlanner(model, horizon=4, simulations=500, scenarios=3000, rng=0).plan(step=1)
    loss = expectimax(tables, tables[3], 3, 0.9) - sign * plan.values[plan.action].mean
    assert -1e-12 < loss < 0.02


@pytest.mark.usefixtures("tree_alone")
@pytest.mark.parametrize("entries", [0, 20])
def test_a_tree_that_is_cut_short_is_worth_less(entries, monkeypatch):
    def value():
        return pomdp.OnlinePlanner(pomdp.read(TIGER), simulations=100, rng=0).plan().values["listen"].mean

    whole = value()
    monkeypatch.setattr(exact, "_ENTRIES_A_DEPTH", entries)
    assert -20.001 < value() < whole < 19.37


@pytest.mark.parametrize("options", [{}, {"default_policy": "listen"}])
@pytest.mark.parametrize(("horizon", "best"), [(None, 19.3714), (10, 6.6934)])
def test_the_interval_counts_the_steps_beyond_the_depth(horizon, best, options):
    planner = pomdp.OnlinePlanner(pomdp.read(TIGER), depth=2, horizon=horizon, simulations=20, rng=0, **options)
    low, high = planner.plan().intervals["listen"]
    assert low < best < high


@pytest.mark.parametrize("sign", [1, -1])
def test_so_it_does_without_a_heuristic(sign):
    tables = random_tables(1)
    model = from_tables(tables, 0.9, sign, costs=sign < 0)
    plan = pomdp.OnlinePlanner(model, depth=1, horizon=5, simulations=5, rng=0).plan()
    hope = max(sign * end for ends in plan.intervals.values() for end in ends)
    assert hope > expectimax(tables, tables[3], 5, 0.9)


@pytest.mark.parametrize("amount", [100, -100])
@pytest.mark.parametrize("options", [{}, {"depth": 3}, {"horizon": 1000}])
def test_values_count_the_whole_episode(amount, options):
    plan = pomdp.OnlinePlanner(wage(amount, 0.5), simulations=1, rng=0, **options).plan()
    assert plan.values[0].mean == pytest.approx(2 * amount, rel=2e-6)
    assert plan.intervals[0][0] == pytest.approx(2 * amount, rel=2e-6)


@pytest.mark.parametrize("stake", [-1e7, 1e7])
@pytest.mark.parametrize("where", ["start", "move"])
def test_what_no_scenario_meets_still_counts(where, stake):
    """The gamble pays 1 more or less than the safe action, but once in 100,000 times its stake turns that round."""
    rare, usual = 1e-5, -np.sign(stake)
    moves, start = np.zeros((2, 3, 3)), [1 - rare, rare, 0] if where == "start" else [1, 0, 0]
    moves[:, :, 2] = 1
    rewards = [[0, usual], [0, stake], [0, 0]]
    if where == "move":
        moves[1, 0], rewards[1][0] = [0, rare, 1 - rare], stake
    model = POMDP(moves, np.ones((3, 1)), rewards, 1, start=start, actions=["safe", "gamble"])
    plan = pomdp.OnlinePlanner(model, simulations=5, scenarios=100, rng=0).plan()
    assert plan.action == ("gamble" if stake > 0 else "safe")
    assert plan.intervals["gamble"] == pytest.approx((rare * stake + usual,) * 2, abs=1e-3)


def test_a_simulation_is_not_biased_by_where_it_stops():
    earned = pomdp.simulate(pomdp.OnlinePlanner(wage(1, 0.03), simulations=1, scenarios=1, rng=0), 200, rng=0)
    # Runs that all stopped after two steps would give 1.03, with no spread.
    assert earned.interval[0] < 1 / 0.97 < earned.interval[1]


def test_a_simulation_allows_for_a_state_that_no_run_met():
    model = POMDP([np.eye(2)], np.ones((2, 1)), [[1], [-1e6]], start=[1 - 1e-4, 1e-4])
    low, high = pomdp.simulate(pomdp.OnlinePlanner(model, horizon=1, simulations=1, scenarios=10), 5, rng=0).interval
    assert low < -99 < high


def test_openings_may_differ_in_their_actions():
    world = pomdp.Factored(["left", "right"], discount=0.5)
    world.state("side", ["left", "right"], observed=True)
    world.available(lambda side, action: side == action)
    world.reward(1)
    model = world.build()
    planner = pomdp.OnlinePlanner(model, simulations=2, rng=0)
    assert planner.controller(model.openings.belief("right")).action == "right"
    assert planner.simulate(4, horizon=2, rng=0).mean == 1.5
    with pytest.raises(InputError, match="depends on what is seen at the start"):
        planner.controller()
