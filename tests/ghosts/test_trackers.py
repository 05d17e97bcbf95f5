"""The filters agree with an independent enumeration."""

import tracemalloc

import numpy as np
import pytest
from mazes import KINDS, SMALL, floor_of
from oracles.ghost_rules import JointBelief

from trackdown import InputError, ghosts
from trackdown.ghosts import Game, Maze, Rules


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


@pytest.mark.parametrize("name", ["particles", "joint"])
def test_one_particle_is_in_one_place(name):
    game, tracker = ghosts.new_game(Rules("cellar"), name, particles=1, rng=0)
    tracker.update(game.view)
    assert tracker.update(game.play("stay")).max(axis=1).tolist() == [1] * 4


def test_eight_dispersing_ghosts_need_memory_only_for_the_particles():
    rules = Rules(Maze.load("manor").scattered(8, rng=0), "dispersing", max_rounds=5)
    ghosts.evaluate(rules, "greedy", filter="joint", games=1, rng=0)
    tracemalloc.start()
    assert ghosts.evaluate(rules, "greedy", filter="joint", particles=10_000, games=1, rng=0).rounds.mean == 5
    assert tracemalloc.get_traced_memory()[1] < 10_000 * 8 * 100
    tracemalloc.stop()
