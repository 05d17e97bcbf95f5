"""Models from rules and from Gymnasium."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

from trackdown import InputError, solve
from trackdown import mdp as m


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: 10 * reward),
        lambda env: wrappers.TimeLimit(wrappers.ClipReward(env, 0, 0.5), 9),
        lambda env: wrappers.TransformAction(env, lambda action: 3 - action, env.action_space),
        gymnasium.Wrapper,
    ],
)
def test_a_wrapper_that_may_change_the_model_is_refused(wrap):
    lake = gymnasium.make("FrozenLake-v1")
    assert m.from_gymnasium(wrappers.RecordEpisodeStatistics(lake)).n_states == 16
    with pytest.raises(InputError, match="the wrapper"):
        m.from_gymnasium(wrap(lake))


def test_gymnasium_tables():
    def load(name, discount):
        return m.from_gymnasium(
            gymnasium.make(max(key for key in gymnasium.registry if key.startswith(f"{name}-"))), discount=discount
        )

    assert solve(load("Taxi", 0.99)).value(0) == pytest.approx(18.8)
    assert solve(load("CliffWalking", 1)).value(36) == pytest.approx(-13)
    assert solve(load("FrozenLake", 1)).value(0) == pytest.approx(14 / 17)
    for name in "Taxi", "FrozenLake8x8":
        solution = m.policy_iteration(load(name, 0.99))
        assert solution.iterations < 25
        np.testing.assert_allclose(solution.values, solve(solution.mdp).values, atol=1e-6)
    with pytest.raises(InputError, match="no table"):
        load("Blackjack", 1)


def test_actions_that_depend_on_the_state_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("trackdown.mdp.builders.rules._OUTCOMES_BETWEEN_NOTICES", 100)
    with pytest.raises(InputError, match="more than 500 states times actions"):
        m.from_rules(0, lambda _: range(10), lambda n, _: {(n + 1) % 70: 1}, max_states=100)


def test_rules_with_many_actions_are_refused_before_memory_runs_out():
    def step(state, action):
        return {state * 40 + action + 1: 1}

    with pytest.raises(InputError, match="more than 125,000 states"):
        m.from_rules(0, range(40), step, max_states=1_000_000)
