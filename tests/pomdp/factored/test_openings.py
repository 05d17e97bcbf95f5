"""A variable that is observed is seen before the first action, even if the start is uncertain about it."""

import re

import numpy as np
import pytest

from trackdown import POMDP, InputError, pomdp
from trackdown.gym import POMDPEnv

START = {0: 0.2, 1: 0.5, 3: 0.3}


def ring(start, *, costs=False, observed=True):
    """Dig for a hidden prize on a ring. It is likelier to lie where the walker starts, and a sniff gives a hint."""
    world = pomdp.Factored(["dig", "walk", "sniff"], discount=0.8, costs=costs)
    world.state("walker", 4, start=start, observed=observed)
    world.state("prize", 4)
    world.start("prize", lambda walker: [(walker, 0.2 + 0.25 * walker), ((walker + 1) % 4, 0.8 - 0.25 * walker)])
    world.observation("scent", 2, 0)
    world.observe("scent", lambda walker, prize: [(walker == prize, 0.9), (walker != prize, 0.1)], action="sniff")
    world.transition("walker", lambda walker: (walker + 1) % 4, action="walk")
    world.reward(lambda walker, prize: np.where(walker == prize, 10, -10) * (-1 if costs else 1), action="dig")
    world.ends(action="dig")
    return world.build()


@pytest.mark.parametrize(("costs", "horizon"), [(False, None), (True, None), (False, 1), (False, 3)])
def test_the_value_is_the_mean_over_what_is_seen(costs, horizon):
    each = [pomdp.solve(ring(place, costs=costs), gap=1e-7, horizon=horizon).lower for place in START]
    solution = pomdp.solve(ring(START, costs=costs), gap=1e-7, horizon=horizon)
    assert solution.converged
    assert [solution.lower, solution.upper] == pytest.approx([np.dot(each, list(START.values()))] * 2, abs=2e-7)


def test_openings_with_their_own_actions():
    def corridor(start):
        world = pomdp.Factored(["left", "right", "guess"], discount=0.9)
        world.state("place", 4, start=start, observed=True)
        world.state("coin", 2)
        world.observation("glimpse", 2, lambda place, coin: coin * (place == 1))
        world.transition("place", lambda place, action: place + (action == "right") - (action == "left"))
        world.available(lambda place: place > 0, action="left")
        world.reward(lambda coin: 4 * coin - 3, action="guess")
        world.terminal(lambda place: place == 3)
        return world.build()

    each = [pomdp.solve(corridor(place), gap=1e-7).lower for place in range(4)]
    solution = pomdp.solve(corridor([0.1, 0.2, 0.3, 0.4]), gap=1e-7)
    assert solution.lower == pytest.approx(np.dot(each, [0.1, 0.2, 0.3, 0.4]), abs=2e-7)
    earned = pomdp.simulate(solution, 5000, rng=0)
    assert earned.mean == pytest.approx(solution.lower, abs=1.5 * earned.margin)


def test_every_way_to_run_it_earns_that(tmp_path):
    ring(START).save(tmp_path / "model.npz")
    model = POMDP.load(tmp_path / "model.npz")
    solution = pomdp.solve(model)
    solution.policy.save(tmp_path / "policy.npz")
    policy = pomdp.Policy.load(tmp_path / "policy.npz", model)
    assert policy.value(model.start) < solution.lower - 0.5
    for earned in (
        pomdp.simulate(policy, 20_000, rng=0),
        pomdp.simulate(policy, 20_000, by_belief=True, rng=0),
        pomdp.simulate(lambda belief: policy(belief), 300, model=model, rng=0),
    ):
        assert earned.mean == pytest.approx(solution.lower, abs=1.5 * earned.margin)

    first = [policy.controller(seen).action for seen in START]
    assert first == [policy(model.openings.belief(seen)) for seen in START] == ["sniff", "sniff", "dig"]
    assert pomdp.qmdp(model).controller(3).action == "dig"
    step = policy.sample_run(rng=0).steps[0]
    assert pomdp.marginals(model, step.belief)["walker"] == pytest.approx({step.state.walker: 1})
    assert policy.to_dot().count("-1 ->") == 3


def test_the_online_planner_sees_its_opening():
    world = pomdp.Factored(["heads", "tails"])
    world.state("coin", ["heads", "tails"], observed=True)
    world.reward(lambda coin, action: coin == action)
    world.ends()
    assert pomdp.OnlinePlanner(world.build(), simulations=10, rng=0).simulate(10, rng=0).mean == 1


def test_openings():
    model = ring(START)
    assert dict(zip(model.openings.names, model.openings.probabilities, strict=True)) == pytest.approx(START)
    assert pomdp.marginals(model, model.openings.belief(1))["prize"] == pytest.approx({1: 0.45, 2: 0.55})
    assert len(ring(START, observed=False).openings) == len(ring(2).openings) == 1
    environment = POMDPEnv(model)
    assert {environment.reset(seed=seed)[0] - len(model.observations) for seed in range(30)} == {0, 1, 2}


@pytest.mark.parametrize(("costs", "horizon"), [(False, None), (True, None), (False, 3)])
def test_a_tree_and_a_small_controller_begin_with_what_is_seen(costs, horizon):
    solution = pomdp.solve(ring(START, costs=costs), gap=1e-7, horizon=horizon)
    tree = solution.policy.tree(1, fold_below=0.25)
    assert (tree.value, tree.folded) == (pytest.approx(solution.lower), (0,))
    assert [(each.observations, each.probability) for each in tree.branches] == [
        ((1,), 0.5),
        ((3,), pytest.approx(0.3)),
    ]
    assert str(tree).startswith("the start, ")
    deeper = solution.policy.tree(2)
    for label in re.findall(r"─ (.*): ", str(deeper)):
        assert label in deeper.to_dot()

    small = solution.policy.small_controller(0.05)
    earned = pomdp.simulate(small, 20_000, rng=0)
    assert small.value == pytest.approx(solution.lower, abs=0.05)
    assert small.value == pytest.approx(earned.mean, abs=1.5 * earned.margin)
    assert [small.controller(seen).action for seen in START] == [small.actions[small.starts[seen]] for seen in START]
    assert "Start" in str(small)
    assert "the start" in small.to_dot()


def test_what_has_one_start_refuses(tmp_path):
    policy = pomdp.solve(model := ring(START)).policy
    for call in policy.controller, lambda: policy.controller(2):
        with pytest.raises(InputError, match=r"seen|start|unknown opening"):
            call()
    with pytest.raises(InputError, match="before the first action"):
        pomdp.write(model, tmp_path / "model.pomdp")
