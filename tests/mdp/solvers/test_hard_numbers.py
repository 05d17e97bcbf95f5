"""Numbers that defeat a tolerance, and answers that do not exist."""

from fractions import Fraction

import numpy as np
import pytest
from decision_models import journey
from oracles import policies as exact
from scipy import sparse

from trackdown import MDP, ConvergenceWarning, UnboundedError
from trackdown import mdp as m

SOLVERS = [m.solve, m.policy_iteration, m.value_iteration]


@pytest.mark.parametrize("solver", [m.solve, m.policy_iteration])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_thirds_with_thirteen_digits(solver, container):
    thirds = container(np.kron(np.eye(2), np.full((3, 3), 0.3333333333333)))
    solution = solver(MDP([thirds], [1, 1, 1, 0, 0, 0], 0.9999))
    truth = np.repeat([1 / (1 - Fraction(0.9999)), 0], 3)
    assert exact.distance(solution.values, truth) <= solution.error_bound <= 1e-6


@pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
@pytest.mark.parametrize("solver", [*SOLVERS, lambda mdp: m.solve_finite(mdp, 1)])
@pytest.mark.parametrize("discount", [0.9, 1])
def test_large_rewards_that_nearly_cancel(solver, discount):
    bet = m.from_outcomes({("s", "bet"): [("won", 7e9, 0.3), ("lost", -3e9 + 1, 0.7)]}, discount=discount)
    solution = solver(bet)
    assert abs(solution.value("s") - 0.7) <= solution.error_bound < 1e-3


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("win", "loss", "chance"), [(1, -1, 0.5), (2, -3, 0.6), (-2, 3, 0.6), (0.7, -0.3, 0.3)])
def test_rounding_does_not_decide_a_fair_bet(solver, win, loss, chance):
    table = {("s", "bet"): [("s", win, chance), ("s", loss, 1 - chance)], ("s", "quit"): [("end", -5, 1)]}
    solution = solver(m.from_outcomes(table, discount=1))
    assert (solution.value("s"), solution("s"), solution.converged) == (0, "bet", True)


@pytest.mark.parametrize(("win", "loss", "chance"), [(1, -1, 0.5), (2, -3, 0.6), (-2, 3, 0.6)])
def test_nor_one_that_pays_a_step_later(win, loss, chance):
    table = {
        ("s", "bet"): {"won": chance, "lost": 1 - chance},
        ("s", "quit"): [("end", -5, 1)],
        ("won", "go"): [("s", win, 1)],
        ("lost", "go"): [("s", loss, 1)],
    }
    with pytest.warns(ConvergenceWarning, match="cancel"):
        solution = m.solve(m.from_outcomes(table, discount=1))
    assert (solution.value("s"), solution.error_bound) == (-5, np.inf)


@pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
@pytest.mark.parametrize("length", [1, 2, 300])
def test_an_ending_of_1e_minus_17(length):
    ring = m.from_rules(0, "a", lambda n, _: [((n + 1) % length, 1, 1), ("end", 1, 1e-17)], terminal="end", discount=1)
    solution = m.solve(ring)
    assert abs(solution.value(0) - 1e17) <= min(solution.error_bound + 16, 1e5)


@pytest.mark.parametrize(
    "solver", [*SOLVERS, lambda mdp: m.evaluate(mdp, "uniform"), lambda mdp: m.solve_finite(mdp, 9)]
)
@pytest.mark.parametrize("discount", [0.99, 1])
@pytest.mark.parametrize("reward", [1e308, -1e308])
def test_an_overflow_is_an_error(solver, discount, reward):
    with pytest.raises(UnboundedError, match="too large"):
        solver(MDP([[[0.9, 0.1], [0, 1]]], [reward, 0], discount, terminal=[1]))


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


def test_costs_stay_costs():
    mdp = journey()
    assert m.solve(mdp).optimal_actions("home") == ["walk"]
    assert m.solve_exact(mdp).q["home"] == {"ride": 8, "walk": 4}
    assert m.solve(m.never_ending(mdp)).values == pytest.approx([4, 6, 8, 0], abs=1e-6)
    assert m.value_iteration(mdp, initial=[4, 6, 8]).iterations == 1


def test_a_loop_whose_rewards_cancel_gets_no_bound():
    """Its total goes 1, 0, 1, 0 for ever. Any discount near 1 makes that about 1/2, and better than leaving."""
    table = {("a", "on"): [("b", 1, 1)], ("b", "on"): [("a", -1, 1)], ("a", "leave"): {"end": 1}}
    assert m.solve(m.from_outcomes(table, discount=0.9999)).value("a") == pytest.approx(0.5, abs=1e-4)
    with pytest.warns(ConvergenceWarning, match="cancel"):
        solution = m.solve(m.from_outcomes(table, discount=1))
    assert (solution("a"), solution.value("a"), solution.error_bound) == ("leave", 0, np.inf)


@pytest.mark.parametrize("solver", [*SOLVERS, m.solve_average, lambda mdp, **given: m.evaluate(mdp, [0, 0], **given)])
@pytest.mark.parametrize("discount", [0.5, 1])
def test_only_the_default_tolerance_yields_to_rounding(solver, discount):
    ends = () if solver is m.solve_average else {1}
    mdp = MDP([[[0.5, 0.5], [0.25, 0.75]]], [1e13 / 3, 0], discount, terminal=ends)
    solution = solver(mdp)
    assert solution.converged
    assert 1e-6 < solution.error_bound < 1
    with pytest.warns(ConvergenceWarning, match="floating point"):
        assert not solver(mdp, tolerance=1e-6).converged
