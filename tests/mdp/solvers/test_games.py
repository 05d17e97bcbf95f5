"""Markov games against each kind of opponent."""

from fractions import Fraction
from itertools import islice

import pytest
from oracles import policies as exact

from trackdown import InputError
from trackdown import mdp as m


@pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
@pytest.mark.parametrize("opponent", ["minimiser", "inverse"])
@pytest.mark.parametrize("reward", [1, 1e5 + 0.1])
def test_a_game_counts_rounding(opponent, reward):
    game = m.MarkovGame(0, lambda _: {"on": 1}, lambda _: {"back": 0}, lambda _: reward, discount=0.999)
    solution = game.solve(opponent, tolerance=1e-6, max_iterations=40_000)
    assert exact.distance(solution.values, Fraction(reward) / (1 - Fraction(0.999))) <= solution.error_bound < 0.01
    assert solution.converged == (reward == 1)


def test_the_four_field_game(example):
    game = example("four_fields").game
    states, edges = list(game.states), game.uniform._pairs.matrix.tocoo()
    arrows = {
        (states[game.uniform._pairs.owners[pair]], states[to]) for pair, to in zip(edges.row, edges.col, strict=True)
    }
    assert arrows == {
        ((1, 4), (2, 3)),
        ((2, 3), (4, 3)),
        ((2, 3), (1, 2)),
        ((2, 3), (1, 4)),
        ((1, 2), (3, 1)),
        ((1, 2), (3, 4)),
        ((3, 4), (2, 3)),
    }
    assert game.to_dot().count("->") == 7
    for opponent, second, last in ("inverse", 100 / 51, 200 / 101), ("uniform", 51 / 2, 101 / 2), ("minimiser", 1, 1):
        one, two = (dict(zip(states, each, strict=True)) for each in islice(game.sweeps(opponent, 50), 2))
        assert one == pytest.approx(dict.fromkeys(states, 50) | {(4, 3): 100, (3, 1): 1})
        assert two == pytest.approx(one | {(2, 3): 100, (1, 2): second})
        solution = game.solve(opponent)
        assert {state: solution.value(state) for state in states} == pytest.approx(
            dict.fromkeys(states, 100) | {(3, 1): 1, (1, 2): last}
        )
        assert solution((2, 3)) == "right"
    assert game.solve(lambda at: "left" if at == (3, 4) or at[1] == 4 else "right").value((1, 2)) == pytest.approx(100)
    with pytest.raises(InputError, match="positive utilities"):
        next(game.sweeps("inverse", 0))


def test_the_inverse_opponent_on_a_loop():
    # U = 0.9 * harmonic mean(U, 10), so U = 8.
    game = m.MarkovGame(
        "s",
        lambda _: {"go": "t"},
        lambda _: {"back": "s", "on": "end"},
        lambda at: 10 * (at == "end"),
        over=lambda at: at == "end",
        discount=0.9,
    )
    solution = game.solve("inverse")
    assert abs(solution.value("s") - 8) <= solution.error_bound + 1e-14 <= 1.1e-6


def test_the_minimiser_plays_nim():
    def take(position):
        return {n: (position[0] - n, 1 - position[1]) for n in (1, 2, 3) if n <= position[0]}

    game = m.MarkovGame((21, 0), take, take, lambda at: 0 if at[0] else 2 * at[1] - 1)
    solution = game.solve("minimiser")
    assert [solution.value((heap, 0)) for heap in range(1, 20)] == [1 if heap % 4 else -1 for heap in range(1, 20)]
    assert solution((21, 0)) == 1
