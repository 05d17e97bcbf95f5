"""The hunters, and how they are measured."""

import _thread
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mazes import SMALL

from trackdown import InputError, ghosts
from trackdown.ghosts import Maze, Rules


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


def test_our_hunters_can_be_passed_as_they_are():
    def rounds(hunter):
        return ghosts.evaluate(Maze.from_text(SMALL), hunter, games=5, rng=0).rounds_by_game.tolist()

    assert rounds(ghosts.greedy) == rounds("greedy") != rounds("planner") == rounds(ghosts.Planner)
    for wrong in None, lambda beliefs: 0, lambda rules, cell, beliefs, more: 0:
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


def test_the_planner_prefers_the_step_from_which_a_reading_tells_more():
    # East and south lead equally near to both cells, but only one of those ways leads to readings that differ.
    maze = Maze(np.ones((9, 9), bool), (0, 0), [(8, 8)])
    for points, move in ([(6, 1), (4, 3)], "south"), ([(1, 6), (3, 4)], "east"):
        beliefs = np.zeros((1, 82))
        beliefs[0, [maze.grid.cell(point) for point in points]] = 0.5
        assert ghosts.MOVES[ghosts.Planner(maze)(0, beliefs)] == move
