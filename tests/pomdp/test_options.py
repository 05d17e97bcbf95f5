"""Each option has its effect."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from trackdown import HMM, pomdp
from trackdown.hmm import Gaussian

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"


def test_effort_buys_more_alpha_vectors(tmp_path):
    problem = pomdp.StoppingProblem(HMM([0.5, 0.5], np.eye(2), Gaussian([0, 1], 1)), np.eye(2), chances=2)
    sizes = []
    for effort in 0.1, 0.5:
        pomdp.solve_stopping(problem, effort=effort).save(tmp_path / "policy")
        sizes.append((tmp_path / "policy").stat().st_size)
    assert sizes[1] > sizes[0] + 2000


def test_a_tie_goes_to_stopping():
    problem = pomdp.StoppingProblem(HMM([0.5, 0.5], np.eye(2), np.ones((2, 1))), [[1, 0], [0, 2]], chances=3)
    assert pomdp.solve_stopping(problem, effort=0.01).policy([0.3, 0.7], 3) == 1
    assert pomdp.ThresholdPolicy(problem, 1.4)([0.3, 0.7], 3) == 1


def test_a_limit_of_ones_own_hears_the_lower_bound_first():
    solution = pomdp.solve(pomdp.read(TIGER), stop_when=lambda lower, upper: lower > 0)
    assert solution.stopped_by == "request"
    assert solution.lower > 0


def test_a_simulation_by_belief_needs_no_links():
    policy = pomdp.solve(pomdp.read(TIGER)).policy
    stuck = replace(policy, _graph=policy._graph._replace(successors=policy._graph.successors.minimum(1)))
    assert pomdp.simulate(stuck, 10, rng=0).mean == pytest.approx(-20, abs=0.01)
    assert pomdp.simulate(stuck, 1000, by_belief=True, rng=0).mean == pytest.approx(19.37, abs=3)


def test_a_given_discount_replaces_the_files():
    assert pomdp.read(TIGER, discount=0.5).discount == 0.5
