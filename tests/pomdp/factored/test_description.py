"""Models described by variables, against enumeration and against rules over whole states."""

import pickle
import tracemalloc
from itertools import product

import numpy as np
import pytest
from oracles.networks import assert_same, flattened, random_network, tables_of

from trackdown import POMDP, InputError, pomdp


@pytest.mark.parametrize("seed", range(30))
def test_tables_multiply_out_as_by_enumeration(seed):
    network = random_network(seed)
    world = pomdp.Factored({name: network.sizes[name] for name in network.actions})
    for name in network.states:
        world.state(name, network.sizes[name], observed=name in network.observed)
    for name in network.sensors:
        world.observation(name, network.sizes[name])
    for name, parents, table in network.start:
        world.start(name, table, parents=parents)
    for name, parents, table in network.transitions:
        world.transition(name.removeprefix("next_"), table, parents=parents)
    for name, parents, table in network.emissions:
        world.observe(name, table, parents=[each.removeprefix("next_") for each in parents])
    for _, parents, table in network.rewards:
        world.reward(table, parents=parents)
    assert_same(tables_of(world.build()), flattened(network))


def chase(costs=False):
    """A robot in a corridor tags a target that flees. It can step only where there is room."""
    world = pomdp.Factored(["left", "right", "tag"], discount=0.9, costs=costs)
    world.state("robot", 4, start=1, observed=True)
    world.state("target", 4, start={0: 0.5, 3: 0.5})
    world.observation("near", [False, True], lambda robot, target: abs(robot - target) <= 1)
    world.available(lambda robot: robot > 0, action="left")
    world.available(lambda robot: robot < 3, action="right")
    world.transition("robot", lambda robot, action: robot + (action == "right") - (action == "left"))
    world.transition(
        "target",
        lambda next_robot, target: [(np.clip(target + np.sign(target - next_robot), 0, 3), 0.7), (target, 0.3)],
    )
    sign = -1 if costs else 1
    world.reward(-sign, action=["left", "right"])
    world.reward(lambda robot, target: sign * np.where(robot == target, 10, -10), action="tag")
    world.ends(lambda robot, target: robot == target, action="tag")
    return world.build()


def chase_by_rules():
    def actions(state):
        return ["left"] * (state[0] > 0) + ["right"] * (state[0] < 3) + ["tag"]

    def step(state, action):
        robot, target = state
        if action == "tag" and robot == target:
            return [(pomdp.END, 10, 1)]
        robot += {"left": -1, "right": 1, "tag": 0}[action]
        fled = min(max(target + (target > robot) - (target < robot), 0), 3)
        reward = -10 if action == "tag" else -1
        return [((robot, fled), reward, 0.7), ((robot, target), reward, 0.3)]

    def observe(action, state):
        return {"over" if state is pomdp.END else (state[0], abs(state[0] - state[1]) <= 1): 1}

    return POMDP.from_rules({(1, 0): 0.5, (1, 3): 0.5}, actions, step, observe, discount=0.9)


def test_available_actions_and_endings():
    value = pomdp.solve(chase_by_rules(), gap=1e-6).lower
    assert pomdp.solve(model := chase(), gap=1e-6).lower == pytest.approx(value, abs=2e-6)
    assert pomdp.solve(chase(costs=True), gap=1e-6).lower == pytest.approx(-value, abs=2e-6)
    assert model.available_actions(pomdp.belief(model, robot=0)) == ["right", "tag"]
    assert model.step((2, 2), "tag") == ("end", "end", 10)
    assert np.flatnonzero(model.terminal).tolist() == [16]


def test_terminal_states_pay_nothing_and_need_no_rules():
    world = pomdp.Factored(["go"], discount=0.5)
    world.state("place", 3, start=0)
    world.transition("place", lambda place: place + 1)
    world.reward(lambda place: np.array([4, 2, np.nan])[place])
    world.terminal(lambda place: place == 2)
    model = world.build()
    assert list(model.states) == [0, 1, 2, "end"]
    assert model.terminal.tolist() == [False, False, True, True]
    assert pomdp.solve(model, gap=1e-9).lower == pytest.approx(5)


def test_rocksample_has_the_published_rules(example):
    rocks = [(1, 2), (2, 0)]
    model = example("rocksample", as_main=False).rocksample(3, rocks)
    moves = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}
    for (x, y, *good), action in product(list(model.states)[:-1], [*moves, "sample"]):
        if action in moves:
            after = x + moves[action][0], y + moves[action][1]
            inside = 0 <= min(after) <= max(after) < 3
            expected = ((*after, *good), 0) if inside else ("end", 10 if action == "east" else -100)
        elif (x, y) in rocks:
            left = [is_good and cell != (x, y) for is_good, cell in zip(good, rocks, strict=True)]
            expected = (x, y, *left), 10 if left != good else -10
        else:
            expected = "end", -100
        assert model.step((x, y, *good), action)[::2] == expected
    seen = pomdp.marginals(model, model.update(model.start, "check1", (0, 1, "good")))
    assert seen["rock1"][True] == pytest.approx(0.5 + 0.5 * 2 ** (-(5**0.5) / 20))
    assert seen["rock0"][True] == pytest.approx(0.5)


def test_names_by_variable():
    model = chase()
    state = model.states[6]
    assert (state, state.robot, state["target"], repr(state)) == ((1, 2), 1, 2, "(robot=1, target=2)")
    assert pickle.loads(pickle.dumps(state)).target == 2
    assert [model.states.index(each) for each in model.states] == list(range(17))
    assert model.states.index({"target": 2, "robot": 1}) == 6
    assert repr(model.observations[3]) == "(robot=1, near=True)"
    for wrong in (1, 4), (1,), "12", {"robot": 1, "x": 2}, ([1], 2):
        assert wrong not in model.states


def test_beliefs_by_variable():
    model = chase()
    belief = pomdp.belief(model, robot={0: 0.25, 2: 0.75})
    assert {model.states[k]: belief[k] for k in np.flatnonzero(belief)} == {
        (0, 0): 0.125,
        (0, 3): 0.125,
        (2, 0): 0.375,
        (2, 3): 0.375,
    }
    assert pomdp.marginals(model) == {"robot": {1: 1}, "target": {0: 0.5, 3: 0.5}}
    assert pomdp.marginals(model, pomdp.belief(model, {"target": [0, 1, 0, 0]}))["target"] == {1: 1}
    for wrong in {"robto": 1}, {"robot": 4}, {"robot": {0: 0.5}}:
        with pytest.raises(InputError, match="rob"):
            pomdp.belief(model, wrong)
    with pytest.raises(InputError, match="with variables"):
        pomdp.marginals(chase_by_rules())


def test_saving_keeps_the_variables(tmp_path):
    model = chase(costs=True)
    model.save(tmp_path / "model.npz")
    pomdp.solve(model).policy.save(tmp_path / "policy.npz")
    for again in POMDP.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_same(tables_of(again), tables_of(model))
        assert repr([*again.states, *again.observations]) == repr([*model.states, *model.observations])
        assert pomdp.marginals(again) == pomdp.marginals(model)
        assert again.terminal.tolist() == model.terminal.tolist()
        pomdp.Policy.load(tmp_path / "policy.npz", again)


MISTAKES = {
    r"transition of 'x' where x=2 gives 3, which is not among its values: 0, 1, 2": lambda w: w.transition(
        "x", lambda x: x + 1
    ),
    r"'x' for 'go' where door='shut' has probabilities that sum to 0.9,": lambda w: w.transition(
        "x", lambda door: {0: 0.5, 1: np.where(door == "open", 0.5, 0.4)}, action="go"
    ),
    r"start of 'x' gives 1 the probability -0.5": lambda w: w.start("x", [1.5, -0.5, 0]),
    r"gives 0 the probability nan": lambda w: w.transition("x", lambda: {0: np.nan}),
    r"gives 'open', which is not among": lambda w: w.transition("x", lambda door: door),
    r"reward where x=1 is inf": lambda w: w.reward([0, np.inf, 0], parents="x"),
    r"add up to more": lambda w: [w.reward(1e308), w.reward(1e308)],
    r"unknown action value 'og'": lambda w: w.reward(lambda action: action != "og"),
    r"unknown action 'og'": lambda w: w.reward(1, action="og"),
    r"np.where for `if`": lambda w: w.reward(lambda x: 1 if x else 0),
    r"entry by entry": lambda w: w.reward(lambda x, door: np.arange(2)),
    r"reward where x=0 changes .* np.maximum": lambda w: w.reward(lambda x: np.max(x, 0)),
    r"draw nothing at random": lambda w: w.reward(lambda x: np.random.default_rng(0).random(x.shape)),
    r"cannot depend on 'y'.* action, x, door": lambda w: w.reward(lambda y: y),
    r"cannot depend on 'next_x'": lambda w: w.transition("x", lambda next_x: next_x),
    r"only what is observed, cannot depend on 'door'": lambda w: w.available(lambda door: door == "open"),
    r"no action is available where x=0, door='open'": lambda w: w.available(lambda x: x > 0),
    r"circle": lambda w: [w.transition("x", lambda next_door: 0), w.transition("door", lambda next_x: "open")],
    r"'bell' has no rule where action='stay'": lambda w: [w.observation("bell", 2), w.observe("bell", 0, action="go")],
    r"must hold booleans": lambda w: w.ends(lambda x: x),
    r"shape \(3, 3\), for x, next_x, not \(2, 2\)": lambda w: w.transition("x", np.eye(2), parents=["x"]),
    r"must return values": lambda w: w.transition("x", lambda x: [0.5, 0.5, 0]),
    r"must give numbers, booleans or text": lambda w: w.transition("x", lambda x: None),
    r"needs `parents`": lambda w: w.reward(lambda *all_of_them: 0),
    r"unknown state variable 'y'": lambda w: w.transition("y", 0),
    r"'next_x' is taken": lambda w: w.state("next_x", 2),
    r"named twice": lambda w: w.state("y", [1, 1]),
    r"all numbers or all text": lambda w: w.state("cell", [(0, 0), (0, 1)]),
    r"a list in order": lambda w: w.state("y", {"a", "b"}),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_errors_name_the_place_and_the_cause(message, mistake):
    world = pomdp.Factored(["go", "stay"])
    world.state("x", 3, start=0, observed=True)
    world.state("door", ["open", "shut"])
    with pytest.raises(InputError, match=message):
        (mistake(world), world.build())


def bits(count, flips, megabytes):
    """The first few of the bits are drawn anew at each step."""
    world = pomdp.Factored(4, megabytes=megabytes)
    for k in range(count):
        world.state(f"bit{k}", 2)
    for k in range(flips):
        world.transition(f"bit{k}", [0.5, 0.5])
    return world


@pytest.mark.parametrize(("count", "flips"), [(17, 0), (13, 6), (10, 10), (14, 14), (70, 0)])
def test_the_limit_on_memory_is_kept(count, flips):
    for megabytes in 30, 60, 120, 240:
        tracemalloc.start()
        try:
            bits(count, flips, megabytes).build()
        except InputError:
            assert tracemalloc.get_traced_memory()[1] < 10e6
        else:
            assert megabytes / 4 < tracemalloc.get_traced_memory()[1] / 1e6 < megabytes
            return
        finally:
            tracemalloc.stop()
    assert count + flips > 25
