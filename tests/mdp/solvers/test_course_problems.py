"""Problems from textbooks and courses, whose answers are known."""

import numpy as np
import pytest

from trackdown import mdp as m
from trackdown import solve

SOLVERS = [m.solve, m.policy_iteration, m.value_iteration]


def test_coins_and_fairy(example):
    script = example("coins_and_fairy")
    for state, value, action in (
        ("HH", 5155, "call"),
        ("TT", 4535, "call"),
        ("TH", 4105, "randomise"),
        ("HT", 3605, "call"),
    ):
        assert f"{(*state, 0)} {value}/62 {action}\n" in script.output
    assert f"{43 / 6:.6f} a step, in 2 recurrent classes" in script.output


def test_policy_improvement(example):
    assert example("policy_improvement").output.splitlines() == [
        "W: V = 41/10, Q(a) = 26/5, Q(b) = 3; improved: a, V = 7.0000",
        "X: V = 5/2, Q(a) = 5, Q(b) = 0; improved: a, V = 5.0000",
        "Y: V = 3, Q(a) = 1, Q(b) = 5; improved: b, V = 5.0000",
        "Z: V = 0, Q(a) = 0, Q(b) = 0; improved: a, V = 0.0000",
        "With epsilon = 0.1, W takes a and b with the chances [0.95 0.05]",
    ]


def test_the_five_by_five_grid():
    def step(at, way):
        x, y = at[0] + way[0], at[1] + way[1]
        jumps = {(1, 0): ((1, 4), 10, 1), (3, 0): ((3, 2), 5, 1)}
        return [jumps.get(at) or (((x, y), 0, 1) if 0 <= x < 5 and 0 <= y < 5 else (at, -1, 1))]

    mdp = m.from_rules(
        (0, 0), [(0, 1), (1, 0), (0, -1), (-1, 0)], step, discount=0.9, states=[(x, 0) for x in range(5)]
    )
    assert m.evaluate(mdp, "uniform").values[:5].round(1).tolist() == [3.3, 8.8, 4.4, 5.3, 1.5]
    assert solve(mdp).values[:5].round(1).tolist() == [22.0, 24.4, 22.0, 19.4, 17.5]


def test_the_four_by_four_grid():
    mdp = m.from_grid("..../" * 3 + "....", terminal={(0, 0): 0, (3, 3): 0}, reward=-1, slip=0, discount=1)
    expected = [0, -14, -20, -22, -14, -18, -20, -20]
    assert m.evaluate(mdp, "uniform").values[:8] == pytest.approx(expected)
    assert list(m.solve_exact(mdp, "uniform").values.values())[:8] == expected


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("least", [0, 1])
def test_the_gambler(solver, least):
    mdp = m.from_rules(
        50,
        lambda cash: range(least, min(cash, 100 - cash) + 1) if 0 < cash < 100 else [],
        lambda cash, stake: [(cash + stake, cash + stake == 100, 0.4), (cash - stake, 0, 0.6)],
        discount=1,
    )
    solution = solver(mdp, tolerance=1e-10)
    assert [solution.value(cash) for cash in (25, 50, 75)] == pytest.approx([0.16, 0.4, 0.64])
    assert sorted(solution.optimal_actions(51)) == [0, 1, 49][least:]
    np.testing.assert_allclose(m.evaluate(mdp, solution).values, solution.values, atol=1e-9)


def test_the_four_by_three_world(example):
    script = example("grid_world")
    assert script.solution.values.round(3).tolist() == [
        0.812,
        0.868,
        0.918,
        1,
        0.762,
        0.66,
        -1,
        0.705,
        0.655,
        0.611,
        0.388,
    ]
    assert (
        "at -1.6497075 -1.5642591 -0.7311384 -0.4526245 -0.0849888 -0.0448331 -0.0273573 -0.0221453\n" in script.output
    )
