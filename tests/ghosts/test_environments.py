"""The Gymnasium environments of the games."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from mazes import SMALL, floor_of
from oracles.ghost_rules import JointBelief

from trackdown import wumpus
from trackdown.ghosts import Maze, Rules
from trackdown.gym import GhostsEnv, WumpusEnv


def test_the_environment_follows_dispersing_ghosts():
    rules = Rules(Maze.from_text(SMALL), "dispersing")
    env = GhostsEnv(rules, observation="belief")
    check_env(env, skip_render_check=True)
    found = []
    for seed in range(10):
        oracle, (seen, _), over = JointBelief(rules.kind, floor_of(rules.maze), 2), env.reset(seed=seed), False
        while not over and env.game.rounds < 8:
            view = env.game.view
            exact = np.array(oracle.update(rules.maze.grid.point(view.hunter), view.readings, view.pounced))
            found.append(np.square(seen["belief"][:, rules.maze.grid.is_open] - exact[:, :-1]).sum())
            seen, _, over, _, _ = env.step(4)
    assert np.mean(found) < 0.03


def test_gymnasium_makes_our_environments_from_paths(tmp_path):
    (tmp_path / "m.lay").write_text(SMALL)
    (tmp_path / "c.toml").write_text("width = 3\nsensors = ['gps']")
    hunt = gymnasium.make("trackdown/Ghosts-v0", rules=tmp_path / "m.lay", observation="belief")
    assert hunt.reset(seed=0)[0]["belief"].shape == (2, 7, 7)
    assert gymnasium.make("trackdown.gym:trackdown/Wumpus-v0", cave=tmp_path / "c.toml").action_space.n == 16
    tiger = gymnasium.make("trackdown/POMDP-v0", model=Path(__file__).parents[2] / "examples/tiger.pomdp")
    assert gymnasium.make("trackdown/MDP-v0", mdp=tiger.unwrapped.mdp).action_space.n == 3


@pytest.mark.parametrize("kind", [GhostsEnv, WumpusEnv])
@pytest.mark.parametrize("observation", ["readings", "belief"])
def test_environments_pass_the_checker_and_render(kind, observation):
    check_env(kind(observation=observation), skip_render_check=True)
    text, picture = (kind(observation=observation, render_mode=mode) for mode in ("ansi", "rgb_array"))
    text.reset(seed=0), picture.reset(seed=0)
    assert {"P", "W"} & set(text.render())
    assert (picture.render().dtype, picture.render().shape[2]) == (np.uint8, 3)


def test_the_wumpus_environment_pays_the_known_rate():
    env, total = WumpusEnv("ss26-2.2.1"), 0
    agent = wumpus.Agent()
    for seed in range(500):
        (_, info), over = env.reset(seed=seed), False
        while not over:
            decision = agent.decide(info["percept"])
            _, reward, over, _, info = env.step(
                decision.square[1] * 8 + decision.square[0] if decision.opens_portal else 40
            )
            total += reward
    assert total / 500 == pytest.approx(0.708, abs=0.06)
