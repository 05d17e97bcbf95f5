"""Monte Carlo and temporal differences, against exact values."""

from dataclasses import replace

import numpy as np
import pytest
from decision_models import journey

from trackdown import InputError, solve
from trackdown import mdp as m

WORLD = m.from_grid("..../.#../....", terminal={(3, 0): 1, (3, 1): -1}, discount=0.9)


def test_first_visit_on_the_four_episodes(example):
    assert [line.split(", with")[0] for line in example("monte_carlo").output.splitlines()] == [
        "V(W) = 5, from 4 episodes",
        "V(X) = 5, from 2 episodes",
        "V(Y) = 6, from 3 episodes",
        "V(Z) = 0, from 4 episodes",
    ]


def test_every_visit_differs_and_the_unvisited_is_unknown():
    episodes = m.Episodes.from_lists([["s", "a", 1, "s", "a", 1, "t", "b", 1, "end"]])
    assert m.monte_carlo(episodes).value("s") == 3
    assert m.monte_carlo(episodes, first_visit=False).value("s") == 2.5
    assert np.isnan(m.monte_carlo(episodes, by_action=True).value("s", "b"))
    assert episodes[0][-4:] == ["t", "b", 1, "end"]


@pytest.mark.parametrize("first_visit", [True, False])
@pytest.mark.parametrize("by_action", [True, False])
def test_standard_errors_are_honest(first_visit, by_action):
    truth = m.evaluate(WORLD, "uniform")
    scores = []
    for seed in range(40):
        found = m.monte_carlo(m.simulate(WORLD, "uniform", 500, rng=seed), first_visit=first_visit, by_action=by_action)
        scores.append(
            (found.values - (truth.q if by_action else truth.values))[~WORLD.terminal]
            / found.standard_errors[~WORLD.terminal]
        )
    assert abs(np.mean(scores)) < 0.3
    assert 0.85 < np.std(scores) < 1.2


def test_cut_episodes_do_not_bias_the_estimate():
    forever = m.from_outcomes({("s", "a"): [("s", 1, 1)]}, discount=0.5)
    episodes = m.simulate(forever, "uniform", 3, max_steps=40)
    assert m.monte_carlo(episodes, discount=0.5, first_visit=False).value("s") == pytest.approx(2, abs=1e-5)
    with pytest.raises(InputError, match="cut short"):
        m.monte_carlo(episodes, discount=1)


def test_temporal_differences_reach_the_exact_values():
    episodes = m.simulate(WORLD, "uniform", 60_000, rng=0)
    np.testing.assert_allclose(m.td_zero(episodes).values, m.evaluate(WORLD, "uniform").values, atol=0.03)
    np.testing.assert_allclose(m.q_learning(episodes).values, solve(WORLD).q, atol=0.04)
    np.testing.assert_allclose(m.q_learning(WORLD, 100_000, epsilon=0.6, rng=0).values, solve(WORLD).q, atol=0.05)


def test_monte_carlo_control_finds_the_best_soft_policy():
    q = solve(WORLD).q
    for _ in range(300):
        q = m.bellman_q(WORLD, q, m.epsilon_greedy(WORLD, q, 0.5))
    np.testing.assert_allclose(m.monte_carlo_control(WORLD, 300_000, epsilon=0.5, rng=0).values, q, atol=0.05)


def test_learning_minimises_costs():
    mdp = m.from_outcomes({("s", "dear"): [("end", 5, 1)], ("s", "cheap"): [("end", 1, 1)]}, costs=True)
    for learned in m.q_learning(mdp, 99, rng=0), m.q_learning(m.simulate(mdp, "uniform", 99, rng=0)):
        assert (learned("s"), learned.value("s", "dear")) == ("cheap", 5)


def test_recorded_costs_look_ahead_to_the_cheapest_action():
    listed = [["b", "dear", 9, "end"], ["b", "cheap", 1, "end"], ["a", "go", 0, "b", "cheap", 1, "end"]]
    assert m.q_learning(replace(m.Episodes.from_lists(listed), costs=True)).value("a", "go") == 1


def test_a_learner_takes_its_discount_and_step_size():
    assert m.q_learning(journey(), 1, start="shop", discount=0.25, rng=0).value("shop", "on") == 4
    assert m.q_learning(journey(), 2, start="shop", step_size=0.5, rng=0).value("shop", "on") == 4.5
