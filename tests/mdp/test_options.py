"""Each option and sign has its effect, on a model that is small enough to work out by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from trackdown import MDP, InputError, gym, plot, pomdp
from trackdown import mdp as m


def journey(fare=4.0, discount=0.5):
    """From home, ride at `fare`, or walk to the shop at 1 and on from there at 2. Arriving costs 8."""
    laws = {"ride": [("work", fare, 1)], "walk": [("shop", 1, 1)], "on": [("work", 2, 1)]}
    return m.from_rules(
        "home",
        lambda place: {"home": ["ride", "walk"], "shop": ["on"], "work": []}[place],
        lambda _, action: laws[action],
        state_reward=lambda place: 8 * (place == "work"),
        states=["home", "shop", "work"],
        discount=discount,
        costs=True,
    )


def test_costs_stay_costs():
    mdp = journey()
    assert m.solve(mdp).optimal_actions("home") == ["walk"]
    assert m.solve_exact(mdp).q["home"] == {"ride": 8, "walk": 4}
    assert m.solve(m.never_ending(mdp)).values == pytest.approx([4, 6, 8, 0], abs=1e-6)
    assert m.value_iteration(mdp, initial=[4, 6, 8]).iterations == 1


def test_an_infinite_cost_takes_an_action_away():
    assert MDP([[[1]], [[1]]], [[np.inf, 1]], costs=True).available.tolist() == [[False, True]]


def test_regimes_of_a_cost_without_a_discount():
    found = m.regimes(lambda fare: journey(fare, discount=1), 0, 10, samples=4)
    assert [(each.policy[0], each.high) for each in found] == [(0, pytest.approx(3)), (1, 10)]


def test_episodes_of_costs_from_a_given_start():
    assert m.simulate(journey(), "uniform", start="shop")[0] == ["shop", "on", 2, "work"]
    episodes = m.simulate(journey(), "uniform", 50, rng=0)
    assert m.monte_carlo(episodes).value("shop") == 6
    learned = m.q_learning(episodes, step_size=1)
    assert (learned.value("home", "ride"), learned.value("home", "walk"), learned("home")) == (8, 4, "walk")
    assert m.td_zero(episodes, step_size=1).value("shop") == 6


def test_recorded_costs_look_ahead_to_the_cheapest_action():
    listed = [["b", "dear", 9, "end"], ["b", "cheap", 1, "end"], ["a", "go", 0, "b", "cheap", 1, "end"]]
    assert m.q_learning(replace(m.Episodes.from_lists(listed), costs=True)).value("a", "go") == 1


def test_a_seed_gives_the_same_episodes_however_the_work_is_cut(monkeypatch):
    def outcomes():
        world = m.from_grid("....", terminal={(3, 0): 1})
        episodes = m.simulate(world, "uniform", 60, max_steps=9, rng=0)
        return list(episodes), episodes.cut.tolist(), m.q_learning(world, 60, rng=0).counts.tolist()

    whole = outcomes()
    monkeypatch.setattr("trackdown.mdp.learning.acting.BRIEF_STEPS", 20)
    assert outcomes() == whole


def test_a_learner_takes_its_discount_and_step_size():
    assert m.q_learning(journey(), 1, start="shop", discount=0.25, rng=0).value("shop", "on") == 4
    assert m.q_learning(journey(), 2, start="shop", step_size=0.5, rng=0).value("shop", "on") == 4.5


@pytest.mark.parametrize("action", [-1, 3, 0.5])
def test_an_environment_refuses_actions_outside_its_space(action):
    env = gym.MDPEnv(journey())
    env.reset(seed=0)
    with pytest.raises(InputError):
        env.step(action)


def test_a_grid_is_painted_by_label():
    ax = plot.grid_values("../#.", pd.Series({(1, 1): 3.0, (0, 0): 1.0, (1, 0): 2.0}), ax=Figure().subplots())
    assert ax.images[0].get_array().tolist() == [[1, 2], [None, 3]]
    for draw in plot.grid_values, plot.grid_policy:
        with pytest.raises(InputError, match="made for other"):
            draw("../#.", m.solve(m.from_grid("../.#")))


def test_rules_with_many_actions_are_refused_before_memory_runs_out():
    def step(state, action):
        return {state * 40 + action + 1: 1}

    with pytest.raises(InputError, match="more than 125,000 states"):
        m.from_rules(0, range(40), step, max_states=1_000_000)


def test_a_string_can_name_the_states():
    assert list(MDP([np.eye(3)], np.ones((3, 1)), states="abc").states) == ["a", "b", "c"]


def test_an_environment_takes_a_file(tmp_path):
    pomdp.write(MDP([np.eye(3)], np.ones((3, 1))), tmp_path / "model.mdp")
    assert gym.MDPEnv(tmp_path / "model.mdp").observation_space.n == 3
