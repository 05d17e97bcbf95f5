"""The kernels give the same results as plain Python and as compiled code."""

from itertools import pairwise, permutations

import numpy as np
import pytest
from tiers import both_ways

from trackdown import ghosts
from trackdown.ghosts import Maze, Rules
from trackdown.ghosts.hunting.tours import shortest_tours

MAZE = Maze.from_text("P  G \n %% G\nG    ")


@pytest.mark.parametrize("kind", ["random", "stationary", "directional", "fleeing", "dispersing"])
def test_games(kind):
    def beliefs():
        rules = Rules(MAZE, kind, max_rounds=6)
        game, tracker = ghosts.new_game(rules, particles=20 if kind == "dispersing" else None, rng=0)
        return np.array(list(ghosts.hunt(game, "greedy", tracker)))

    plain, compiled = both_ways(beliefs)
    assert plain == pytest.approx(compiled, abs=1e-12)


@pytest.mark.parametrize(("maze", "kind"), [(MAZE, "fleeing"), (Maze.from_text("P" + " " * 15 + "G"), "stationary")])
def test_the_planner(maze, kind):
    rules = Rules(maze, kind)
    planner = ghosts.Planner(rules)
    beliefs = np.random.default_rng(0).dirichlet(np.full(rules.jail + 1, 0.3), rules.n_ghosts)
    plain, compiled = both_ways(lambda: [planner(cell, beliefs) for cell in (0, 5, 9)])
    assert plain == compiled


def test_the_shortest_tours():
    distances = np.random.default_rng(0).random((5, 5))
    expected = [
        min(sum(distances[step] for step in pairwise(order)) for order in permutations(range(5)) if order[0] == first)
        for first in range(5)
    ]
    assert both_ways(lambda: shortest_tours(distances).tolist()) == [pytest.approx(expected)] * 2
