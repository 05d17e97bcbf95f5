"""One contract for the answer of every solver."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import pytest
from decision_models import journey

import trackdown as td
from trackdown import mdp, pomdp


def machine(discount=0.9):
    """Running a sound machine pays 1, and wears it half of the time. Mending a worn one pays nothing."""
    run, mend = [[0.5, 0.5], [0, 1]], [[1, 0], [1, 0]]
    names = {"states": ["sound", "worn"], "actions": ["run", "mend"]}
    return td.MDP([run, mend], [[1, 0], [0, 0]], discount=discount, start=[1, 0], **names)


def game():
    """We may bank 2, or dare. Then the opponent leaves us 1 or 5."""
    moves = {"start": {"bank": "banked", "dare": "dared"}}
    replies = {"dared": {"mean": "poor", "kind": "rich"}}
    pay = {"banked": 2, "poor": 1, "rich": 5}
    return mdp.MarkovGame(
        "start", lambda at: moves.get(at, {}), lambda at: replies.get(at, {}), lambda at: pay.get(at, 0)
    )


def tiger():
    return pomdp.read(Path(__file__).parents[1] / "examples/tiger.pomdp")


def inspection(emission):
    watched = td.HMM([0.5, 0.5], [[0.95, 0.05], [0, 1]], emission)
    return pomdp.StoppingProblem(watched, [[10, -2], [-20, 4]], chances=4, actions=["ship", "scrap"])


class Case(NamedTuple):
    solve: object
    optimum: float
    situation: tuple
    action: object
    digits: int = 9


# v(sound) = 1 + 0.9 (v(sound) + v(worn)) / 2, and v(worn) = 0.9 v(sound).
DISCOUNTED = 1 / (1 - 0.45 - 0.405)
CASES = {
    "solve": Case(lambda: td.solve(machine()), DISCOUNTED, ("worn",), "mend"),
    "value_iteration": Case(lambda: mdp.value_iteration(machine()), DISCOUNTED, ("worn",), "mend"),
    "policy_iteration": Case(lambda: mdp.policy_iteration(machine()), DISCOUNTED, ("worn",), "mend"),
    "evaluate": Case(lambda: mdp.evaluate(machine(), {"sound": "run", "worn": "run"}), 1 / 0.55, ("worn",), "run"),
    "solve_exact": Case(lambda: mdp.solve_exact(machine()), DISCOUNTED, ("worn",), "mend"),
    "solve_average": Case(lambda: mdp.solve_average(machine(1)), 2 / 3, ("worn",), "mend"),
    "solve_finite": Case(lambda: mdp.solve_finite(machine(1), 2), 1.5, ("worn", 0), "mend"),
    "reach_probability": Case(lambda: mdp.reach_probability(machine(), "worn"), 1, ("sound",), "run"),
    "reach_cost": Case(lambda: mdp.reach_cost(journey(), "work"), 3, ("home",), "walk"),
    "a game": Case(lambda: game().solve("minimiser"), 2, ("start",), "bank"),
    "pomdp.solve": Case(lambda: pomdp.solve(tiger()), 19.3714, ([0.5, 0.5],), "listen", 4),
    "solve_stopping, exact": Case(
        lambda: pomdp.solve_stopping(inspection([[0.8, 0.2], [0.3, 0.7]])), 4.33519, ([0, 1], 1), "scrap", 5
    ),
    "solve_stopping": Case(
        lambda: pomdp.solve_stopping(inspection(td.hmm.Gaussian([0, 1], 1)), effort=0.2), 3.996, ([1, 0], 1), "ship", 3
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_solution_keeps_the_contract(case):
    solution = case.solve()
    assert isinstance(solution, td.SolutionLike)
    assert solution(*case.situation) == case.action
    assert solution.converged
    assert solution.lower - 10**-case.digits <= case.optimum <= solution.upper + 10**-case.digits
    assert 0 <= solution.upper - solution.lower < 0.1 * case.optimum
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(solution, dataclasses.fields(solution)[0].name, None)
    assert len(repr(solution)) < 160
    assert case.action in solution.to_frame().to_string()
    assert "<table" in solution._repr_html_()


@pytest.mark.parametrize(
    ("solve", "optimum"),
    [
        (lambda: mdp.value_iteration(machine(), max_iterations=1), DISCOUNTED),
        (lambda: td.solve(machine(), tolerance=1e-300), DISCOUNTED),
        (lambda: mdp.policy_iteration(machine(), tolerance=1e-300), DISCOUNTED),
        (lambda: mdp.solve_average(machine(1), tolerance=1e-300), 2 / 3),
        (lambda: pomdp.solve(tiger(), gap=1e-9, seconds=1e-9), 19.3714),
    ],
)
def test_a_solver_that_stops_short_warns_and_keeps_its_bounds(solve, optimum):
    with pytest.warns(td.ConvergenceWarning):
        solution = solve()
    assert not solution.converged
    assert solution.lower <= optimum <= solution.upper


def test_every_solver_has_a_case():
    solvers = {name for package in (mdp, pomdp) for name in package.__all__ if "solve" in name or "iteration" in name}
    assert solvers <= set(CASES)
