"""What every solution offers: bounds on the start's value, a policy, and a table."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from decision_models import journey

from trackdown import MDP
from trackdown import mdp as m
from trackdown.core.solutions import SolutionLike

SOLVERS = [m.solve, m.value_iteration, m.policy_iteration, m.solve_exact, lambda mdp: m.solve_finite(mdp, 5)]


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solution_bounds_the_start_and_shows_itself(solver):
    solution = solver(journey())
    assert isinstance(solution, SolutionLike)
    assert 4 - 2e-6 < solution.lower <= 4 <= solution.upper < 4 + 2e-6
    assert [solution(place) for place in ("home", "shop", "work")] == ["walk", "on", None]
    table = solution.to_frame()
    assert (table.index.tolist(), table.loc["home", "action"]) == (["home", "shop", "work"], "walk")
    assert table["value"].tolist() == pytest.approx([4, 6, 8], abs=1e-6)
    assert len(repr(solution)) < 100
    assert "<td>walk</td>" in solution._repr_html_()
    with pytest.raises(FrozenInstanceError):
        solution.converged = False
    with pytest.raises(ValueError, match="read-only"):
        solution.policy[0] = 0


def test_exact_bounds_are_the_floats_on_either_side():
    solution = m.solve_exact(MDP([[[1]]], [1], 0.7))
    assert solution.lower < solution.values[0] < solution.upper == np.nextafter(solution.lower, 4)


def test_the_tables_of_an_average_and_of_a_plans_last_steps():
    average = m.solve_average(MDP([[[0, 1], [1, 0]]], [3, 1])).to_frame()
    assert average.loc[0].tolist() == pytest.approx([2, 0.5, 0, 0])
    plan = m.solve_finite(journey(), 2)
    assert plan.to_frame(1).loc["home"].tolist() == [1, "walk"]
    assert plan.to_frame(2)["action"].isna().all()


@pytest.mark.parametrize("name", ["rewards", "start", "terminal", "terminal_values", "available"])
def test_a_model_cannot_be_changed(name):
    mdp = journey()
    with pytest.raises(ValueError, match="read-only"):
        getattr(mdp, name)[0] = 0
    with pytest.raises(AttributeError):
        setattr(mdp, name, None)
