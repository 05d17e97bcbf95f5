from fractions import Fraction
from itertools import islice

import gymnasium
import numpy as np
import pytest
import sympy
from scipy import sparse

from trackdown import MDP, ConvergenceWarning, InputError, UnboundedError, solve
from trackdown import mdp as m

SOLVERS = [solve, m.value_iteration, m.policy_iteration]


def test_up_or_down(example):
    script, gamma = example("up_or_down"), sympy.Symbol("gamma")
    up = gamma * (50 - sum(gamma**k for k in range(1, 101)))
    assert sympy.expand(m.symbolic_values(script.mdp, {"start": "down"})["start"] + up) == 0
    assert "up for discounts from 0.000000000 to 0.984397669\ndown for" in script.output
    assert [each.high for each in m.discount_regimes(script.world(99))[:-1]] == pytest.approx([0.984506306], abs=1e-9)


def test_optimal_values_come_in_pieces():
    mdp = m.from_outcomes({("s", "now"): [("end", 1, 1)], ("s", "later"): {"t": 1}, ("t", "go"): [("end", 2, 1)]})
    value = m.symbolic_values(mdp)["s"]
    assert [value.subs("gamma", Fraction(k, 4)) for k in (1, 3)] == [1, Fraction(3, 2)]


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


def test_gymnasium_tables():
    def load(name, discount):
        return m.from_gymnasium(
            gymnasium.make(max(key for key in gymnasium.registry if key.startswith(f"{name}-"))), discount=discount
        )

    assert solve(load("Taxi", 0.99)).value(0) == pytest.approx(18.8)
    assert solve(load("CliffWalking", 1)).value(36) == pytest.approx(-13)
    assert solve(load("FrozenLake", 1)).value(0) == pytest.approx(14 / 17)
    for name in "Taxi", "FrozenLake8x8":
        solution = m.policy_iteration(load(name, 0.99))
        assert solution.iterations < 25
        np.testing.assert_allclose(solution.values, solve(solution.mdp).values, atol=1e-6)
    with pytest.raises(InputError, match="no table"):
        load("Blackjack", 1)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("mdp", "values"),
    [
        (MDP([[[1]]], [1], 0.999), [1000]),
        (MDP([np.eye(3)], np.zeros((3, 1))), [0, 0, 0]),
        (MDP([np.eye(3)], np.zeros((3, 1)), 1), [0, 0, 0]),
        (MDP([np.full((2, 2), 0.5)], [1, 0], 0.9), [5.5, 4.5]),
        (MDP([np.eye(2), [[0, 0], [1, 0]]], [[-1, -np.inf], [-2, 0]], 0.9), [-10, -9]),
        (MDP([np.eye(2), [[0, 1], [0, 1]]], [[-1, -1], [0, 0]], 1, terminal=[1]), [-1, 0]),
        (MDP([[[1]], [[1]]], [[1, 5]], 0.5, costs=True), [2]),
        (MDP([[[1]], [[1]]], [[1, 5]], 0), [5]),
    ],
)
def test_cases_that_others_get_wrong(solver, mdp, values):
    solution = solver(mdp)
    assert solution.converged
    assert solution.values == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "table", [{("s", "loop"): [("s", 1, 1)], ("s", "exit"): {"end": 1}}, {("s", "loop"): [("s", -1, 1)]}]
)
def test_an_unbounded_value_is_an_error(solver, table):
    with pytest.raises(UnboundedError, match="state 's' is unbounded"):
        solver(m.from_outcomes(table, discount=1))


@pytest.mark.parametrize("solver", [*SOLVERS, m.solve_average])
def test_running_out_of_budget_is_loud(solver, example):
    with pytest.warns(ConvergenceWarning, match="max_iterations"):
        assert not solver(example("coins_and_fairy", as_main=False).mdp, max_iterations=1).converged


def test_a_million_states_stay_sparse():
    assert solve(MDP([sparse.eye_array(10**6)], np.ones(10**6), 0.5)).values[[0, -1]] == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: m.from_outcomes([("s", "a", {"s": 1}), ("s", "a", {"s": 1})]), "state 's', action 'a' is given twice"),
        (lambda: m.from_outcomes({("s", "a"): {"s": 0.6, "t": 0.5}}), "state 's', action 'a' sums to 1.1"),
        (lambda: m.from_outcomes({("s", "a"): [("s", np.nan, 1)]}), "state 's', action 'a' is nan"),
        (lambda: m.from_outcomes({("s", "a"): "t"}), "state 's', action 'a': give"),
        (lambda: MDP([np.eye(2), [[1, 0], [0.5, 0.6]]], [0, 0]), "state 1, action 1 sums to 1.1"),
        (lambda: MDP([np.eye(2), [[1.5, -0.5], [0, 1]]], [0, 0]), "state 0, action 1 has -0.5"),
        (lambda: MDP([sparse.csr_array([[1, 0], [np.nan, 1]])], [0, 0]), "state 1, action 0 has nan"),
        (lambda: MDP([np.eye(2)], [[0], [np.nan]]), "state 1, action 0 is nan"),
        (lambda: MDP([np.eye(2)], [[0, 0]]), "rewards must have shape"),
        (lambda: MDP(np.eye(2), [0, 0]), "one states x states matrix for each action"),
        (lambda: MDP([np.eye(2)], [0, 0], 1.5), "discount"),
        (lambda: MDP([np.eye(2)], [[0], [-np.inf]]), "state 1 has no action"),
        (lambda: m.from_rules(0, "a", lambda n, _: {n + 1: 1}, max_states=99), "more than 99 states"),
        (lambda: m.evaluate(MDP([np.eye(2)], [0, 0]), [0, 1]), "action 1 is not available in state 1"),
    ],
)
def test_bad_input_is_refused_by_name(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_the_best_gain_spreads_round_a_long_ring_at_once():
    here = np.arange(3000)
    moves = [sparse.eye_array(3000, format="csr")[np.roll(here, k)] for k in (0, 1, -1)]
    solution = m.solve_average(MDP(moves, 1.0 * (here % 7 == 0) + (here == 1000) * 2), max_iterations=20)
    np.testing.assert_allclose(solution.values, 2)
