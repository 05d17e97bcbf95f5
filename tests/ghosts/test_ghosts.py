import _thread
import io
import pickle
import threading
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from oracles.ghost_rules import JointBelief, law, reading_chance
from PIL import Image

from trackdown import InputError, ghosts, wumpus
from trackdown.ghosts import Game, Maze, Rules
from trackdown.gym import GhostsEnv, WumpusEnv

KINDS = ["random", "stationary", "directional", "fleeing", "dispersing"]
SMALL = "%%%%%%%\n%P  G %\n% %% G%\n%     %\n%%%%%%%\n% % %%%\n%%%%%%%\n"


def floor_of(maze):
    return [maze.grid.point(cell) for cell in range(maze.grid.n_cells)]


def errors(rules, name, seeds, **options):
    """Each belief's summed squared error against the exact joint filter, along greedy games."""
    found = []
    for seed in range(seeds):
        game, tracker = ghosts.new_game(rules, name, rng=seed, **options)
        oracle = JointBelief(rules.kind, floor_of(rules.maze), rules.n_ghosts)
        for beliefs in ghosts.hunt(game, ghosts.hunter_for(rules, "greedy"), tracker):
            exact = oracle.update(rules.maze.grid.point(game.view.hunter), game.view.readings, game.view.pounced)
            found += np.square(beliefs - exact).sum(axis=1).tolist()
    return found


@pytest.mark.parametrize("kind", KINDS[:4])
def test_the_exact_filter_matches_enumeration(kind):
    assert max(errors(Rules(Maze.from_text(SMALL), kind), "exact", 5)) < 1e-20


@pytest.mark.parametrize("kind", KINDS[:4])
def test_particles_stay_close(kind):
    assert max(errors(Rules(Maze.from_text(SMALL), kind), "particles", 5, particles=5000)) < 0.05


@pytest.mark.parametrize("text", [SMALL, SMALL.replace("%     %", "%  G  %")])
def test_only_the_joint_filter_follows_dispersing_ghosts(text):
    rules = Rules(Maze.from_text(text), "dispersing")
    joint = errors(rules, "joint", 6, particles=5000)
    assert max(joint) < 0.05
    assert np.mean(joint) < np.mean(errors(rules, "exact", 6)) / 3


@pytest.mark.parametrize("kind", KINDS)
def test_the_game_draws_from_the_rules(kind):
    rules, cells, readings = Rules(Maze.from_text(SMALL), kind), Counter(), Counter()
    rng = np.random.default_rng(0)
    for _ in range(4000):
        game = Game(rules, rng=rng)
        readings[game.view.readings[0]] += 1 / 4000
        game.play(1)
        cells[rules.maze.grid.point(game.ghosts[0])] += 1 / 4000
    expected = law(kind, floor_of(rules.maze), (4, 1), (2, 1), [(5, 2)])
    assert {cell: cells[cell] for cell in expected} == pytest.approx(expected, abs=0.03)
    assert [readings[r] for r in range(11)] == pytest.approx([reading_chance(r, 3) for r in range(11)], abs=0.03)


def test_dispersing_ghosts_get_the_joint_filter_by_default(cli):
    rules = Rules(Maze.from_text(SMALL), "dispersing")
    assert errors(rules, None, 2) == errors(rules, "joint", 2) != errors(rules, "exact", 2)
    assert max(errors(Rules(Maze.from_text(SMALL.replace("%% G", "%%  ")), "dispersing"), None, 2)) < 1e-20

    def rounds(**options):
        return ghosts.evaluate(rules, "greedy", games=8, rng=0, **options).rounds_by_game.tolist()

    assert rounds() == rounds(filter="joint") != rounds(filter="exact")
    for command in "evaluate --games 3 --hunter greedy", "watch --hunter greedy --max-rounds 9":
        line = "ghosts", *command.split(), "cellar", "--kind", "dispersing", "--seed", 1
        assert cli(*line).out == cli(*line, "--filter", "joint").out != cli(*line, "--filter", "exact").out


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


@pytest.mark.parametrize("name", ["exact", "particles", "joint"])
def test_a_tracker_refuses_the_views_of_another_game(name):
    rules, mirrored = Rules(Maze.from_text(SMALL)), "\n".join(row[::-1] for row in SMALL.split("\n"))
    for other in Rules(Maze.from_text(mirrored)), Rules(rules.maze, "fleeing"), Rules(rules.maze.scattered(3)):
        with pytest.raises(InputError, match="another game"):
            ghosts.tracker_for(rules, name).update(Game(other).view)
    tracker, game = ghosts.tracker_for(Rules(Maze.from_text(SMALL)), name), Game(rules, rng=0)
    tracker.update(game.view)
    tracker.update(game.play("stay"))
    for view in game.view, Game(rules).view:
        with pytest.raises(InputError, match="expects round 2"):
            tracker.update(view)


@pytest.mark.parametrize("name", ["greedy", "planner"])
def test_a_hunter_is_refused_in_another_maze(name):
    rules, mirrored = Rules(Maze.from_text(SMALL)), "\n".join(row[::-1] for row in SMALL.split("\n"))
    hunter = pickle.loads(pickle.dumps(ghosts.hunter_for(rules, name)))
    assert ghosts.evaluate(Rules(rules.maze.scattered(3, rng=0), "stationary"), hunter, games=2, rng=0).capped == 0
    with pytest.raises(InputError, match="another maze"):
        ghosts.evaluate(Rules(Maze.from_text(mirrored)), hunter)
    with pytest.raises(InputError, match="this maze's 13 cells"):
        hunter(0, np.full((2, 20), 0.05))


@pytest.mark.parametrize(("width", "bends", "kind"), [(250, 0, "fleeing"), (256, 127, "stationary")])
def test_the_planner_heads_for_a_ghost_however_far(width, bends, kind):
    is_open = np.ones((2 * bends + 1, width), bool)
    is_open[1::4, :-1] = is_open[3::4, 1:] = False
    rules = Rules(Maze(is_open, (0, 0), [(width - 1, 2 * bends)]), kind)
    beliefs = np.eye(1, rules.jail + 1, rules.maze.ghosts[0])
    planner = ghosts.Planner(rules)
    assert {ghosts.MOVES[planner(cell, beliefs)] for cell in range(0, 200, 23)} == {"east"}


def test_ctrl_c_does_not_wait_for_an_executors_games():
    interrupted, release, ended = threading.Event(), threading.Event(), threading.Event()

    def hunter(cell, beliefs):
        if not interrupted.is_set():
            interrupted.set()
            _thread.interrupt_main()
            release.wait(30)
            ended.set()
        return "east"

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt):
            ghosts.evaluate(Rules(Maze.from_text("PG"), "stationary"), hunter, games=100, executor=pool)
        assert not ended.is_set()
        release.set()


@pytest.mark.parametrize("name", ["particles", "joint"])
def test_one_particle_is_in_one_place(name):
    game, tracker = ghosts.new_game(Rules("cellar"), name, particles=1, rng=0)
    tracker.update(game.view)
    assert tracker.update(game.play("stay")).max(axis=1).tolist() == [1] * 4


def test_spare_wall_after_a_row_is_left_out():
    maze = Maze.from_text(SMALL.rstrip() + "%\n")
    assert (floor_of(maze), maze.grid.width) == (floor_of(Maze.from_text(SMALL)), 7)


def test_gymnasium_makes_our_environments_from_paths(tmp_path):
    (tmp_path / "m.lay").write_text(SMALL)
    (tmp_path / "c.toml").write_text("width = 3\nsensors = ['gps']")
    hunt = gymnasium.make("trackdown/Ghosts-v0", rules=tmp_path / "m.lay", observation="belief")
    assert hunt.reset(seed=0)[0]["belief"].shape == (2, 7, 7)
    assert gymnasium.make("trackdown.gym:trackdown/Wumpus-v0", cave=tmp_path / "c.toml").action_space.n == 16
    tiger = gymnasium.make("trackdown/POMDP-v0", model=Path(__file__).parents[2] / "examples/tiger.pomdp")
    assert gymnasium.make("trackdown/MDP-v0", mdp=tiger.unwrapped.mdp).action_space.n == 3


def test_our_hunters_can_be_passed_as_they_are():
    def rounds(hunter):
        return ghosts.evaluate(Maze.from_text(SMALL), hunter, games=5, rng=0).rounds_by_game.tolist()

    assert rounds(ghosts.greedy) == rounds("greedy") != rounds("planner") == rounds(ghosts.Planner)
    for wrong in None, lambda beliefs: 0, lambda rules, cell, beliefs: 0:
        with pytest.raises(InputError, match="a function of its cell and the beliefs"):
            rounds(wrong)


def test_a_baseline_must_be_of_the_same_game():
    def played(rules):
        return ghosts.evaluate(rules, "greedy", games=2, rng=0)

    maze = Maze.from_text(SMALL)
    assert played(maze).rounds_saved(played(Maze.from_text(SMALL))).mean == 0
    for difference, other in {
        "another maze": Maze.from_text("P GG"),
        "another kind": Rules(maze, "fleeing"),
        "other starting cells": Maze.from_text(SMALL.replace("P ", " P")),
        "another max_rounds": Rules(maze, max_rounds=3),
    }.items():
        with pytest.raises(InputError, match=difference):
            played(maze).rounds_saved(played(other))


def test_score_and_cap():
    rules = Rules(Maze.from_text("PG G"), "stationary", max_rounds=2)
    game = Game(rules, rng=0)
    assert (game.play(1).pounced, game.score) == ((0,), 199)
    assert ghosts.evaluate(rules, games=3, rng=0).capped == 3


def test_greedy_reproduces_the_known_rounds():
    result = ghosts.evaluate(Rules(Maze.load("cellar")), "greedy", games=600, rng=0)
    assert result.rounds.mean == pytest.approx(35.5, abs=1.6)
    assert result.score.mean == pytest.approx(800 - result.rounds.mean)


@pytest.mark.parametrize(("maze", "kind"), [("hall", "random"), ("random:15x9:3", "fleeing")])
def test_the_planner_beats_greedy(maze, kind):
    planner, greedy = (
        ghosts.evaluate(Rules(Maze.load(maze), kind), name, games=80, rng=0) for name in ("planner", "greedy")
    )
    assert planner.rounds_saved(greedy).interval[0] > 0


def test_eight_dispersing_ghosts_need_memory_only_for_the_particles():
    rules = Rules(Maze.load("manor").scattered(8, rng=0), "dispersing", max_rounds=5)
    ghosts.evaluate(rules, "greedy", filter="joint", games=1, rng=0)
    tracemalloc.start()
    assert ghosts.evaluate(rules, "greedy", filter="joint", particles=10_000, games=1, rng=0).rounds.mean == 5
    assert tracemalloc.get_traced_memory()[1] < 10_000 * 8 * 100
    tracemalloc.stop()


@pytest.mark.parametrize("seed", range(10))
def test_generated_mazes_are_connected_and_repeatable(seed):
    maze = Maze.generate(14 + seed, 11, rng=seed)
    assert maze.grid.n_cells > 0.7 * (12 + seed) * 9
    assert floor_of(maze) == floor_of(Maze.load(f"random:{14 + seed}x11:{seed}"))


def test_a_maze_as_people_save_it(tmp_path):
    (tmp_path / "m.lay").write_bytes(
        ("\ufeff\n" + SMALL.lower().replace("  g", ".og").replace("\n", "  \r\n") + "\n").encode()
    )
    loaded, clean = Maze.load(tmp_path / "m.lay"), Maze.from_text(SMALL)
    assert (floor_of(loaded), loaded.ghosts.tolist(), loaded.grid.n_cells) == (
        floor_of(clean),
        clean.ghosts.tolist(),
        13,
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%     %", "%    %", "line 4, column 7: this row has 6"),
        ("%     %", "%      %", "line 4, column 8: this row has 8"),
        ("P", " ", "line 7, column 7: .*no hunter"),
        ("% % %%%", "%G% %%%", "line 6, column 2: the hunter cannot reach"),
        ("% % %%%", "%P% %%%", "line 6, column 2: a second hunter"),
        ("P ", "P#", "line 2, column 3: '#'"),
        ("G", " ", "this one has 0"),
    ],
)
def test_a_bad_maze_names_the_place(old, new, message):
    with pytest.raises(InputError, match=message):
        Maze.from_text(SMALL.replace(old, new))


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


def test_commands(cli, tmp_path, monkeypatch):
    summary = cli(
        "ghosts", "evaluate", "cellar", "--hunter", "greedy", "--filter", "joint", "--games", 5, "--json"
    ).json
    assert (summary["games"], summary["mean_score"]) == (5, pytest.approx(800 - summary["mean_turns"]))
    assert "planner saves" in cli("ghosts", "evaluate", "cellar.lay", "--games", 5).out
    assert "All caught" in cli("ghosts", "watch", "cellar", "--seed", 1).out
    assert cli("ghosts", "watch", "cellar", "--max-rounds", 6, "--gif", tmp_path / "game.gif").code == 0
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames == 7
    monkeypatch.setattr("sys.stdin", io.StringIO("dDx q"))
    shown = cli("ghosts", "play", "--seed", 1).out
    assert ("round 3" in shown, "round 4" in shown) == (True, False)
