"""The planner as a policy: budgets, forms of model, heuristics, and the examples."""

import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from generative_models import TIGER_ACTIONS, behind_a_door, tiger, tiger_step, tiger_values

from trackdown import POMDP, ImpossibleEvidenceError, InputError, pomdp

EXAMPLES = Path(__file__).parents[3] / "examples"


def summary(model, **options):
    plan = pomdp.OnlinePlanner(model, simulations=40, rng=1, **options).plan()
    return plan.action, plan.simulations, [each.mean for each in plan.values.values()]


def test_a_seed_gives_the_same_plan():
    assert summary(tiger()) == summary(tiger())


def test_a_compiled_step_gives_the_same_plan():
    assert summary(tiger(numba.njit(tiger_step))) == summary(tiger())


def test_a_step_of_one_particle_gives_the_same_plan():
    def listen(side, action, uniforms):
        reward = -1.0 if action == 0 else -100.0 if action == side + 1 else 10.0
        return side, side if uniforms[0] < 0.85 else 1 - side, reward, action > 0

    def listen_all(sides, actions, noise):
        return tiger_step(sides, actions, SimpleNamespace(random=lambda count: noise[:, 0]))

    options = {"scenarios": 40, "default_value": lambda sides: -20}
    expected = summary(tiger(listen_all, draws=1), **options)
    for step in listen, numba.njit(listen):
        assert summary(tiger(pomdp.per_particle(step), draws=1), **options) == expected


def test_a_compiled_step_of_one_particle_takes_rows_and_a_generator():
    @numba.njit
    def drift(place, action, rng):
        place[action] += 1
        return place, rng.random() * action, 0.0, False

    model = pomdp.GenerativeModel(lambda count, rng: np.zeros((count, 2), int), pomdp.per_particle(drift), 2)
    assert list(model.step([4, 4], 0)[0]) == [5, 4]
    with pytest.raises(InputError, match="bins"):
        model.step([4, 4], 1, rng=0)


@pytest.mark.parametrize("kind", [np.bool_, np.int8, np.float32, "(3,2)i2", "u1,f8"], ids=str)
def test_states_of_any_form_give_the_same_plan(kind):
    def column(states):
        return states["f0"] if states.dtype.names else states.reshape(len(states), -1)[:, -1]

    def start(count, rng):
        states = np.zeros(count, kind)
        column(states)[:] = behind_a_door(count, rng)
        return states

    def step(states, actions, rng):
        _, heard, rewards, ended = tiger_step(column(states).astype(int), actions, rng)
        return states, np.stack([0 * heard, heard, -heard], axis=1).astype(float), rewards, ended

    assert summary(pomdp.GenerativeModel(start, step, TIGER_ACTIONS)) == summary(tiger())


def test_each_budget_stops_the_search():
    model = pomdp.read(EXAMPLES / "tiger.pomdp")
    ticks = itertools.count()
    budgets = {"simulations": 25, "seconds": 20, "megabytes": 0.5}
    for (name, size), reason in zip(budgets.items(), ["simulations", "seconds", "memory"], strict=True):
        options = {"simulations": 10**6, "scenarios": 100, name: size}
        planner = pomdp.OnlinePlanner(model, clock=lambda: next(ticks), rng=0, **options)
        began, plan = next(ticks), planner.plan()
        assert plan.stopped_by == reason
        assert name != "simulations" or plan.simulations == 25
        assert name != "seconds" or next(ticks) - began < 25


def test_observations_that_never_repeat_promise_nothing():
    def step(coins, actions, rng):
        return coins, rng.integers(2**60, size=len(coins)), np.where(actions == coins, 1, -1)

    plan = pomdp.OnlinePlanner(pomdp.GenerativeModel(behind_a_door, step, 2), horizon=4, simulations=100, rng=0).plan()
    value = plan.values[plan.action]
    assert abs(value.mean) < 4 * value.standard_error


def test_heuristics_with_a_horizon_take_the_steps_left():
    plan = pomdp.OnlinePlanner(
        tiger(),
        simulations=100,
        horizon=4,
        default_policy="listen",
        default_value=lambda states, steps: -(1 - 0.95**steps) / 0.05,
        heuristic=lambda states, steps: 10,
        rng=0,
    ).plan()
    value = plan.values["listen"]
    assert value.mean == pytest.approx(tiger_values(0.5, steps=4)["listen"], abs=4 * value.standard_error)


def test_columns_of_default_values_do_not_peek():
    doors = np.array([[-100, 10], [10, -100]])
    planner = pomdp.OnlinePlanner(tiger(), simulations=5, depth=1, default_value=lambda states: doors[states], rng=0)
    value = planner.plan().values["listen"]
    assert value.mean == pytest.approx(-1 + 0.95 * (10 - 110 * 0.15), abs=4 * value.standard_error)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (tiger(), {"default_policy": lambda tigers: 2 - tigers}, "`default_policy` tells apart"),
        (tiger(legal=lambda tigers: tigers[:, None] + 1 != np.arange(3)), {}, "`legal` tells apart"),
        (tiger(), {"default_policy": "listen", "default_value": lambda tigers: 10}, "belongs in `heuristic`"),
    ],
)
def test_peeking_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        pomdp.OnlinePlanner(model, rng=0, **options)


def test_a_default_policy_may_use_what_was_seen():
    def step(states, actions, rng):
        tigers, heard, rewards, ended = tiger_step(states[:, 0], actions, rng)
        return np.stack([tigers, states[:, 1] + 1 - 2 * heard], axis=1), heard, rewards, ended

    def start(count, rng):
        return np.stack([behind_a_door(count, rng), np.zeros(count, int)], axis=1)

    def open_when_sure(states):
        return np.select([states[:, 1] >= 3, states[:, 1] <= -3], [2, 1], 0)

    model = pomdp.GenerativeModel(start, step, TIGER_ACTIONS)
    value = pomdp.OnlinePlanner(model, simulations=1, default_policy=open_when_sure, rng=0).plan().values["listen"]
    assert value.mean == pytest.approx(tiger_values(0.5)["listen"], abs=4 * value.standard_error)


def test_a_controller_follows_an_episode():
    coin = POMDP([np.eye(2)] * 2, np.eye(2), np.eye(2), actions="ht", observations="HT", start=[0.9, 0.1])
    controller = pomdp.OnlinePlanner(coin, simulations=5, horizon=3, rng=0).controller()
    assert (controller.action, controller.observe("T")) == ("h", "t")
    with pytest.raises(ImpossibleEvidenceError):
        controller.observe("H")
    assert (controller.step, list(controller.belief), controller.observe("T", action="h")) == (1, [0, 1], "t")
    assert list(controller.plan.to_frame()["value"]) == [0, 1]
    assert controller.observe("T") is None
    with pytest.raises(InputError, match="horizon"):
        controller.observe("T")


def test_it_is_simulated_as_any_policy():
    coin = POMDP([np.eye(2)] * 2, np.eye(2), np.eye(2), 1, start=[0.7, 0.3])
    planner = pomdp.OnlinePlanner(coin, simulations=3, scenarios=50, horizon=3, rng=0)
    earned = pomdp.simulate(planner, 100, rng=0)
    assert earned.mean == pytest.approx(2.7, abs=4 * earned.standard_error)
    assert earned == planner.simulate(100, rng=0)


def test_rocksample_comes_near_its_optimum():
    model, heuristics = runpy.run_path(str(EXAMPLES / "rocksample_online.py"))["rocksample"](7)
    earned = pomdp.OnlinePlanner(model, simulations=30, rng=0, **heuristics).simulate(30, rng=0)
    # The best policy earns over 21, and driving east earns 7.35.
    assert 17 < earned.mean < 25


def test_battleship_draws_its_belief_rightly_and_beats_chance():
    example = runpy.run_path(str(EXAMPLES / "battleship.py"))
    model, heuristics = example["battleship"](4, (3, 2))
    fleets = (example["placements"](4, 3)[:, None] + example["placements"](4, 2)).reshape(-1, 16)
    fleets = fleets[(fleets.max(axis=1) == 1) & (fleets[:, 5] == 1) & (fleets[:, 6] == 0)]
    belief = pomdp.ParticleBelief(model, count=20_000, rng=0).update((1, 1), "hit", 0).update((2, 1), "miss", 0)
    np.testing.assert_allclose(belief.weights @ (belief.states & 1), fleets.mean(axis=0), atol=0.02)
    planner = pomdp.OnlinePlanner(model, simulations=3, particles=300, rng=0, **heuristics)
    assert planner.simulate(15, rng=0).interval[1] < 5 * 17 / 6 - 2


def test_a_shallow_search_keeps_the_default_policys_whole_value():
    def step(left, actions, rng):
        return left - 1, left, 1, left == 1

    model = pomdp.GenerativeModel(lambda count, rng: np.full(count, 30), step, 1, discount=1)
    planner = pomdp.OnlinePlanner(model, simulations=2, depth=2, default_policy=0, default_value=lambda left: left)
    assert planner.plan().values[0].mean == 30


def test_a_far_horizon_is_looked_at_only_as_far_as_the_discount_matters():
    assert pomdp.OnlinePlanner(tiger(), simulations=1, horizon=10**9, rng=0).depth == 90
