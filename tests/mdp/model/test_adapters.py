"""A model as a Gymnasium environment, and as a picture."""

import numpy as np
import pandas as pd
import pytest
from decision_models import journey
from gymnasium.utils.env_checker import check_env
from matplotlib.figure import Figure

from trackdown import MDP, InputError, gym, plot, pomdp, solve
from trackdown import mdp as m
from trackdown.gym import MDPEnv

WORLD = m.from_grid("..../.#../....", terminal={(3, 0): 1, (3, 1): -1}, discount=0.9)


@pytest.mark.parametrize(
    "mdp",
    [WORLD, m.from_outcomes({("s", "a"): [("t", 2, 1)], ("t", "b"): [("s", 1, 0.5), ("end", 4, 0.5)]}, costs=True)],
)
def test_the_environment_passes_the_checker_and_pays_the_values(mdp):
    env, solution = MDPEnv(mdp, render_mode="ansi"), solve(mdp)
    check_env(env, skip_render_check=True)
    total = 0.0
    for seed in range(3000):
        (state, _), weight, over = env.reset(seed=seed), 1, False
        while not over:
            state, reward, over, _, _ = env.step(solution.policy[state])
            total, weight = total + weight * reward, weight * mdp.discount
    assert total / 3000 == pytest.approx(mdp._sign * mdp.start @ solution.values, rel=0.05)
    assert "state" in env.render()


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


def test_an_environment_takes_a_file(tmp_path):
    pomdp.write(MDP([np.eye(3)], np.ones((3, 1))), tmp_path / "model.mdp")
    assert gym.MDPEnv(tmp_path / "model.mdp").observation_space.n == 3
