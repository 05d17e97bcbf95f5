"""Hunters and filters give the same answers whatever holds their input, and wherever the maze lies."""

import numpy as np
import pytest
from containers import as_tables, generators
from hypothesis import given, settings
from hypothesis import strategies as st

from trackdown import InputError, ghosts
from trackdown.ghosts import Game, Maze, Rules

kinds = st.sampled_from(["random", "stationary", "directional", "fleeing"])


@settings(max_examples=10)
@given(generators)
def test_beliefs_in_every_container(rng):
    rules = Rules(Maze.generate(7, 5, rng=rng))
    beliefs = rng.dirichlet(np.full(rules.jail + 1, 0.1), rules.n_ghosts)
    tables = as_tables(beliefs, range(rules.n_ghosts), range(rules.jail + 1), rng)
    for hunter in ghosts.hunter_for(rules, "greedy"), ghosts.Planner(rules):
        expected = [hunter(cell, beliefs) for cell in range(rules.jail)]
        for name in "lists", "fortran", "objects", "frame", "csr":
            assert [hunter(cell, tables[name]) for cell in range(rules.jail)] == expected, name


@settings(max_examples=10)
@given(generators, kinds)
def test_walls_and_unreachable_cells_round_a_maze_change_no_belief(rng, kind):
    maze = Maze.generate(7, 5, rng=rng)
    framed = np.pad(np.pad(maze.grid.is_open, 1), 2, constant_values=True)
    hunter, *others = (maze.grid.points[[maze.hunter, *maze.ghosts]] + 3).tolist()
    histories = []
    for each in maze, Maze(framed, hunter, others):
        rules = Rules(each, kind, max_rounds=12)
        rounds = ghosts.hunt(Game(rules, rng=1), ghosts.hunter_for(rules, "greedy"), ghosts.tracker_for(rules))
        histories.append(np.array(list(rounds)))
    assert histories[1] == pytest.approx(histories[0], abs=1e-12)


def test_a_mask_is_not_taken_for_cells():
    with pytest.raises(InputError, match="whole numbers"):
        Rules(Maze.from_text("P G")).manhattan(0, np.array([False, False, True]))
