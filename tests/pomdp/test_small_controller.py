"""Small controllers, against every controller of their size, a dense solve and simulation."""

from pathlib import Path

import numpy as np
import pytest
from oracles.pomdps import best_controller, graph_values, random_tables

from trackdown import POMDP, ConvergenceWarning, ImpossibleEvidenceError, InputError, pomdp

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"


def tables_with_choices(seed, n=3, actions=2, observations=2):
    """No state is better than another, so that it pays to tell them apart."""
    moves, emissions, rewards, start = random_tables(seed, n, actions, observations)
    return moves, emissions, rewards - rewards.mean(axis=1, keepdims=True), start


def value_as_listed(tables, small, discount, horizon=None):
    """Of what a reader is shown. An edge that is not listed must not matter."""
    edges = [[own.get(seen) or 0 for seen in range(tables[1].shape[2])] for own in small.successors]
    return graph_values(tables, small.actions, edges, discount, horizon)[0]


@pytest.fixture(scope="module")
def tiger():
    return pomdp.solve(pomdp.read(TIGER))


@pytest.mark.parametrize(("horizon", "sign"), [(None, 1), (None, -1), (5, 1), (5, -1)])
def test_no_smaller_controller_is_within_the_loss(horizon, sign):
    sizes = []
    for seed in range(8):
        tables = moves, emissions, rewards, start = tables_with_choices(seed)
        model = POMDP(moves, emissions, sign * rewards, 0.9, start=start, costs=sign < 0)
        solution = pomdp.solve(model, gap=1e-3, horizon=horizon)
        bound = solution.lower if sign > 0 else -solution.upper
        bests = np.array([best_controller(tables, nodes, 0.9, horizon) for nodes in (1, 2, 3)])
        for loss in np.unique(np.maximum(bound - bests, 0).round(7)) + 1e-6:
            small = solution.policy.small_controller(loss)
            assert len(small) == 1 + np.argmax(bests >= bound - loss)
            assert sign * small.value == pytest.approx(value_as_listed(tables, small, 0.9, horizon), abs=1e-12)
            assert small.loss == pytest.approx(max(bound - sign * small.value, 0), abs=1e-9)
            assert small.converged
            sizes.append(len(small))
    assert set(sizes) == {1, 2, 3}


def test_the_value_is_exact_where_the_search_only_estimates():
    tables = moves, emissions, rewards, start = tables_with_choices(0, 60, 3, 3)
    emissions **= 6
    emissions /= emissions.sum(axis=2, keepdims=True)
    solution = pomdp.solve(POMDP(moves, emissions, rewards, 0.9, start=start), stop_when=lambda lower, _: lower > -1e9)
    small = solution.policy.small_controller(0, max_nodes=4)
    assert small.value == pytest.approx(value_as_listed(tables, small, 0.9), abs=1e-12)


def test_the_tiger_needs_five_nodes(tiger):
    small = tiger.policy.small_controller(0)
    assert repr(small) == "SmallController(5 nodes, value=19.3714, loss=0)"
    assert str(small).splitlines()[:2] == ["Node  Action      Observed    Next node", "   0  listen      hear-left   1"]
    assert small.to_dot().count("->") == 8
    controller = small.controller()
    heard = ["hear-left", "hear-right", "hear-right", "hear-right"]
    assert [controller.observe(each) for each in heard] == ["listen", "listen", "listen", "open-left"]
    assert tiger.policy.small_controller(40).actions == ("listen",)


@pytest.mark.parametrize("horizon", [None, 1, 12])
def test_simulation_agrees_and_the_policy_can_be_kept(horizon, tmp_path):
    model = pomdp.read(TIGER)
    small = pomdp.solve(model, horizon=horizon).policy.small_controller(2)
    small.policy.save(tmp_path / "small.npz")
    for policy in small, pomdp.Policy.load(tmp_path / "small.npz", model):
        earned = pomdp.simulate(policy, 5000, rng=0)
        assert earned.mean == pytest.approx(small.value, abs=1.5 * earned.margin + 1e-12)
    assert small.policy.value(model.start) >= small.value - 1e-12


def test_too_few_nodes_or_seconds_are_told_with_the_true_loss(tiger):
    with pytest.warns(ConvergenceWarning, match="greater loss, or a greater `max_nodes`"):
        small = tiger.policy.small_controller(0.1, max_nodes=1)
    assert (small.converged, small.value) == (False, pytest.approx(-20))
    assert small.loss == pytest.approx(tiger.lower + 20)
    with pytest.warns(ConvergenceWarning, match="more `seconds`"):
        assert "NOT converged" in repr(tiger.policy.small_controller(0.1, seconds=1e-9))


def boxes(discount):
    """Looking is free but allowed only once, and then the key's box can be opened."""

    def step(state, action):
        if action == "look":
            return [((state[0], True), 0, 1)]
        return [(pomdp.END, 10 if action == state[0] else 0, 1)]

    return POMDP.from_rules(
        {("left", False): 0.5, ("right", False): 0.5},
        lambda state: ["left", "right"] if state[1] else ["look"],
        step,
        lambda action, state: {"glint": 0.9, "dark": 0.1} if state[0] == "left" else {"dark": 1},
        discount=discount,
    )


@pytest.mark.parametrize(("discount", "horizon"), [(1, None), (0.9, None), (1, 2), (1, 6)])
def test_a_model_that_ends_and_lacks_actions(discount, horizon):
    model = boxes(discount)
    policy = pomdp.solve(model, horizon=horizon).policy
    small = policy.small_controller(0)
    assert (len(small), small.value) == (3, pytest.approx(9.5 * discount))
    assert {seen: small.actions[node] for seen, node in small.successors[0].items()} == {
        "glint": "left",
        "dark": "right",
    }
    assert str(small).count("the end") == small.to_dot().count("-> 3") == 2
    assert small.policy(model.start) == "look"
    with pytest.raises(ImpossibleEvidenceError):
        small.controller().observe("end")

    # However much may be lost, one node would have to take an action that is not there.
    careless = policy.small_controller(1e9)
    assert (len(careless), careless.value) == (2, pytest.approx(5 * discount))
    assert pomdp.simulate(careless, 100, rng=0).mean > 0
    with pytest.raises(InputError, match="only available actions; allow a greater `max_nodes`"):
        policy.small_controller(1e9, max_nodes=1)


def test_a_rare_state_does_not_get_an_action_that_it_lacks():
    moves = [[[1 - 1e-14, 1e-14], [1, 0]]] * 2
    model = POMDP(moves, np.eye(2), [[1, 0], [0, 0]], 0.9, start=0, available=[[True, False], [False, True]])
    assert pomdp.solve(model).policy.small_controller(1).actions == (0, 1)


@pytest.mark.parametrize("discount", [0.9, 1])
def test_a_last_state_keeps_the_node_for_its_only_action(discount):
    model = POMDP.from_rules(
        "on",
        lambda state: ["go"] if state == "on" else ["rest"],
        lambda state, action: [("on", 1, 0.5), ("done", 1, 0.5)] if state == "on" else [("done", 0, 1)],
        lambda action, state: {state: 1},
        discount=discount,
    )
    small, exact = pomdp.solve(model).policy.small_controller(0.1), 1 / (1 - discount / 2)
    assert small.controller().observe("done") == "rest"
    assert small.policy.value(model.start) == pytest.approx(exact)
    assert pomdp.simulate(small, 2000, rng=0).mean == pytest.approx(exact, abs=0.1)


def test_no_discount_where_every_run_ends():
    linger, leave = [[0.9, 0, 0.1], [0, 0.9, 0.1], [0, 0, 1]], [[0, 0, 1]] * 3
    sensor = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
    model = POMDP([linger, leave, leave], sensor, [[0, 1, -1], [0, -1, 1], [0, 0, 0]], 1, start=[0.5, 0.5, 0])
    small = pomdp.solve(model).policy.small_controller(0.1)
    assert (len(small), small.value) == (3, pytest.approx(0.9 * 0.8))


@pytest.mark.parametrize(
    "options", [{"loss": -1}, {"loss": np.nan}, {"loss": "5%"}, {"loss": 1, "max_nodes": 0}, {"loss": 1, "seconds": 0}]
)
def test_bad_options_are_refused(tiger, options):
    with pytest.raises(InputError, match=list(options)[-1]):
        tiger.policy.small_controller(**options)


def test_qmdp_and_huge_models_are_refused(tiger, monkeypatch):
    with pytest.raises(InputError, match="no bound"):
        pomdp.qmdp(tiger.policy.model).small_controller(1)
    monkeypatch.setattr("trackdown.pomdp.policies.small.finding._MOST_NUMBERS", 10)
    with pytest.raises(InputError, match="too many states"):
        tiger.policy.small_controller(1)


@pytest.mark.parametrize(("name", "loss", "nodes"), [("shuttle.95.POMDP", 0.01, 4), ("heavenhell.pomdp", 0.01, 7)])
def test_published_models(shared_data, name, loss, nodes):
    small = pomdp.solve(pomdp.read(shared_data(f"pomdp/{name}"))).policy.small_controller(loss, seconds=np.inf)
    earned = pomdp.simulate(small, 2000, rng=0)
    assert len(small) <= nodes
    assert earned.mean == pytest.approx(small.value, abs=2 * earned.margin + 1e-9)


def test_a_last_action_that_pays_is_shown_even_if_any_would_do():
    def outcomes(state, action):
        return [("b", int(action == "x"), 1)] if state == "a" else [(pomdp.END, 100, 1)]

    policy = pomdp.solve(POMDP.from_rules("a", ["x", "y"], outcomes, lambda _, state: {state: 1}, discount=1)).policy
    small = policy.small_controller(loss=0.01)
    assert small.value == pytest.approx(101)
    assert small.successors[0]["b"] is not None
    assert policy.tree(3).branches[0].action in ("x", "y")
