"""Odd input gives an answer or an InputError. With NUMBA_BOUNDSCHECK=1, reading outside an array raises."""

from contextlib import suppress

import numpy as np
import pytest

from trackdown import InputError, ghosts
from trackdown.ghosts import Game, Maze, Rules, View

MAZE = Maze.from_text("P  G\n %% \nG  G")
ODD = [
    *(None, -1, 0, 10, 11, 2**40, 2**70, 0.5, np.nan, True, "x", [], [[]], [-1], [10], [2**40], [0.5], [[0, 1], [2]]),
    *([[11, 0, 0]], [[-1, 0, 0]], [[0] * 9], np.empty((0, 3)), np.zeros((3, 11)), np.full((3, 11), np.nan)),
    *(np.eye(11)[[10] * 3], np.eye(11), np.full((3, 11), 0.01), np.eye(5), np.full((3, 11), 1e308)),
]


@pytest.mark.parametrize("kind", ["random", "fleeing", "dispersing"])
def test_odd_arguments(kind):
    rules, beliefs = Rules(MAZE, kind), np.eye(11)[[3, 6, 9]]
    planner, worlds, uniforms = ghosts.Planner(rules), np.array([[3, 6, 10]]), np.zeros((1, 3))
    calls = [
        lambda odd: rules.move_probabilities(odd, [0]),
        lambda odd: rules.move_probabilities(0, odd),
        lambda odd: rules.chain(odd),
        lambda odd: rules.moved(odd, 0, uniforms),
        lambda odd: rules.moved(worlds, odd, uniforms),
        lambda odd: rules.moved(worlds, 0, odd),
        lambda odd: rules.manhattan(odd),
        lambda odd: rules.manhattan(0, odd),
        lambda odd: rules.likelihoods(odd, [1]),
        lambda odd: rules.likelihoods(0, odd),
        lambda odd: planner(odd, beliefs),
        lambda odd: planner(0, odd),
        lambda odd: ghosts.greedy(rules, odd, beliefs),
        lambda odd: ghosts.greedy(rules, 0, odd),
        lambda odd: Game(rules).play(odd),
        lambda odd: Maze(odd, (0, 0), [(1, 0)]),
        lambda odd: Maze("..", odd, [(1, 0)]),
        lambda odd: Maze("..", (0, 0), [odd]),
        lambda odd: MAZE.scattered(odd),
        lambda odd: odd.__hash__ and MAZE.steps_from(odd),
        lambda odd: follow(rules, View(odd, (1, 1, 1))),
        lambda odd: follow(rules, View(0, (odd, 1, 1))),
        lambda odd: follow(rules, View(0, (None, 1, 1), (odd,))),
    ]
    for call in calls:
        for odd in ODD:
            with suppress(InputError):
                call(odd)


def follow(rules, view):
    for name in "exact", "particles", "joint":
        tracker = ghosts.tracker_for(rules, name, rng=0)
        tracker.update(View(0, (3, 3, 3)))
        tracker.update(view)
