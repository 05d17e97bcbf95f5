"""Mazes are read as people write them, and games follow the rules."""

from collections import Counter

import numpy as np
import pytest
from mazes import KINDS, SMALL, floor_of
from oracles.ghost_rules import law, reading_chance

from trackdown import InputError, ghosts
from trackdown.ghosts import Game, Maze, Rules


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


def test_a_row_of_spaces_is_floor():
    assert Maze.from_text("P % G\n  %  \n     \n").grid.n_cells == 13


def test_spare_wall_after_a_row_is_left_out():
    maze = Maze.from_text(SMALL.rstrip() + "%\n")
    assert (floor_of(maze), maze.grid.width) == (floor_of(Maze.from_text(SMALL)), 7)


def test_score_and_cap():
    rules = Rules(Maze.from_text("PG G"), "stationary", max_rounds=2)
    game = Game(rules, rng=0)
    assert (game.play(1).pounced, game.score) == ((0,), 199)
    assert ghosts.evaluate(rules, games=3, rng=0).capped == 3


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
