"""The online planner against exact answers."""

from pathlib import Path

import numpy as np
import pytest
from generative_models import from_tables, tiger, tiger_step, tiger_values
from oracles.pomdps import expectimax, random_tables

from trackdown import POMDP, pomdp

TIGER = Path(__file__).parents[3] / "examples/tiger.pomdp"


def exact_values(tables, steps, discount):
    moves, emissions, rewards, start = tables
    later = [
        sum(expectimax(tables, start @ moves[action] * seen, steps - 1, discount) for seen in emissions[action].T)
        for action in range(len(moves))
    ]
    return start @ rewards + discount * np.array(later)


def in_form(form, tables, discount, sign):
    if form == "tables":
        return POMDP(*tables[:2], sign * tables[2], discount, start=tables[3], costs=sign < 0)
    return from_tables(tables, discount, sign, costs=sign < 0, **({"draws": 2} if form == "draws" else {}))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("form", ["tables", "rng", "draws"])
@pytest.mark.parametrize("seed", range(4))
def test_a_short_horizon_is_solved(seed, form, sign):
    tables, discount = random_tables(seed), [1, 0.9][seed % 2]
    exact = exact_values(tables, 3, discount)
    planner = pomdp.OnlinePlanner(in_form(form, tables, discount, sign), horizon=3, simulations=500, rng=seed)
    plan = planner.plan()
    assert plan.stopped_by == "solved"
    assert exact[plan.action] > exact.max() - 0.05
    value = plan.values[plan.action]
    assert sign * value.mean == pytest.approx(exact.max(), abs=4 * value.standard_error + 0.03)


@pytest.mark.parametrize(("form", "sign"), [("tables", 1), ("rng", -1)])
def test_few_scenarios_give_no_false_promise_and_intervals_cover(form, sign):
    promised, covered = [], []
    for seed in range(10):
        tables = random_tables(seed)
        exact = exact_values(tables, 4, 0.9)
        model = in_form(form, tables, 0.9, sign)
        planner = pomdp.OnlinePlanner(model, horizon=4, simulations=200, scenarios=30, rng=seed)
        for plan in (planner.plan() for _ in range(4)):
            promised.append(sign * plan.values[plan.action].mean - exact.max())
            covered += [low - 1e-9 <= sign * exact[a] <= high + 1e-9 for a, (low, high) in plan.intervals.items()]
    assert -0.3 < np.mean(promised) < 0
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize("seed", range(3))
def test_it_earns_the_optimum(seed):
    tables = random_tables(seed)
    model = POMDP(*tables[:3], 0.7, start=tables[3])
    best = expectimax(tables, tables[3], 5, 0.7)
    planner = pomdp.OnlinePlanner(model, horizon=5, simulations=30, scenarios=500, rng=seed)
    assert expectimax(tables, tables[3], 5, 0.7, planner) == pytest.approx(best, abs=0.03)


def test_the_tiger_gets_the_optimal_policy():
    model = pomdp.read(TIGER)
    planner, optimal = pomdp.OnlinePlanner(model, simulations=300, rng=0), pomdp.solve(model).policy
    for left in 0.5, 0.85, 0.15, 0.995, 0.005:
        assert planner([left, 1 - left]) == optimal([left, 1 - left])
    plan = planner.plan()
    low, high = plan.intervals["listen"]
    assert 19.37 < low == plan.values["listen"].mean < 19.3714 < high
    # A plan that is fitted to lone scenarios earns far less than the -20 of listening for ever.
    assert plan._returns[0].mean() > -14


@pytest.mark.parametrize("discount", [0.95, 1])
@pytest.mark.parametrize("left", [0.5, 0.85, 0.999])
def test_an_episode_that_ends(left, discount):
    model, exact = tiger(discount=discount), tiger_values(left, discount)
    planner = pomdp.OnlinePlanner(model, simulations=200, scenarios=3000, rng=0)
    plan = planner.plan(pomdp.ParticleBelief(model, [0, 1], [left, 1 - left]))
    assert plan.action == max(exact, key=exact.get)
    value = plan.values[plan.action]
    assert -1 < value.mean - exact[plan.action] + 4 * value.standard_error < 8 * value.standard_error + 1e-9


@pytest.mark.parametrize("factor", [2.0**-30, 2.0**30])
def test_the_scale_of_rewards_plays_no_part(factor):
    def scaled(*arguments):
        states, heard, rewards, ended = tiger_step(*arguments)
        return states, heard, factor * rewards, ended

    plain, other = (pomdp.OnlinePlanner(each, simulations=50, rng=3).plan() for each in (tiger(), tiger(scaled)))
    assert (other.action, other.simulations) == (plain.action, plain.simulations)
    assert other.values["listen"].mean == pytest.approx(factor * plain.values["listen"].mean)


@pytest.mark.parametrize("wage", [0, -1, 0.01])
def test_it_finds_a_reward_that_no_random_run_meets(wage):
    code = np.array([2, 0, 3, 3, 1, 0, 2, 1, 1, 3, 0, 2])

    def step(places, actions, rng):
        places = np.where(actions == code[places], places + 1, 0)
        return places, 0 * places, np.where(places == len(code), 100, wage), places == len(code)

    lock = pomdp.GenerativeModel(lambda count, rng: np.zeros(count, int), step, 4)
    plan = pomdp.OnlinePlanner(lock, simulations=2000, scenarios=1, depth=20, rng=0).plan()
    assert plan.action == 2
    assert plan.values[2].mean == pytest.approx(100 * 0.95**11 + wage * sum(0.95 ** np.arange(11)))


def test_it_looks_past_a_free_wait():
    def step(places, actions, rng):
        places = (places + 1) * (actions == 1 + places % 3)
        return places, 0 * places, np.where(places == 10, 100, -1.0 * (actions > 0)), places == 10

    model = pomdp.GenerativeModel(lambda count, rng: np.zeros(count, int), step, 4)
    assert pomdp.OnlinePlanner(model, simulations=3000, scenarios=1, rng=0).plan().action == 1


def test_with_discount_1_a_reward_is_not_put_off():
    def step(states, actions, rng):
        return states, states, 1.0 * actions, actions == 1

    model = pomdp.GenerativeModel(lambda count, rng: np.zeros(count, int), step, ["wait", "take"], 1)
    assert pomdp.OnlinePlanner(model, simulations=20, rng=0).plan().action == "take"


@pytest.mark.parametrize(
    "options", [{}, {"default_policy": "walk"}, {"default_policy": "walk", "default_value": lambda places: 1}]
)
def test_with_discount_1_what_the_default_policy_earns_is_not_put_off(options):
    def step(places, actions, rng):
        places += actions
        return places, places, 1.0 * (places == 5), places == 5

    model = pomdp.GenerativeModel(lambda count, rng: np.zeros(count, int), step, ["wait", "walk"], 1)
    planner = pomdp.OnlinePlanner(model, simulations=5, heuristic=lambda places: 1, rng=0, **options)
    assert planner.simulate(2, horizon=100, rng=0).mean == 1


def test_a_pomdp_that_ends_and_whose_actions_vary():
    def step(state, action):
        side, ears = state
        if action == "listen":
            return {(side, ears - 1): 1}
        return {pomdp.END: 1}

    def observe(action, state):
        return {state[0]: 0.85, 1 - state[0]: 0.15}

    model = POMDP.from_rules(
        {(0, 3): 0.5, (1, 3): 0.5},
        lambda state: [0, 1, "listen"] if state[1] else [0, 1],
        step,
        observe,
        reward=lambda state, action: 1 if action == "listen" else 40 * (action == state[0]),
        discount=1,
        costs=True,
    )
    best = pomdp.solve(model, gap=1e-6).upper
    planner = pomdp.OnlinePlanner(model, simulations=50, rng=0)
    value = planner.plan().values["listen"]
    assert value.mean == pytest.approx(best)
    assert list(planner.plan({(0, 0): 1e-9, "end": 1 - 1e-9}).values) == [0, 1]
    earned = pomdp.OnlinePlanner(model, simulations=20, scenarios=300, rng=0).simulate(150, rng=0)
    assert earned.mean == pytest.approx(best, abs=4 * earned.standard_error)
