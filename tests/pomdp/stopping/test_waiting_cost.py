"""Every way of solving a stopping problem, with a cost for waiting, against the whole tree of observations."""

import numpy as np
import pytest
from oracles.expectimax import stopping_value

from trackdown import HMM, InputError
from trackdown.hmm import Categorical
from trackdown.pomdp import StoppingProblem, StoppingSolution, ThresholdPolicy, as_pomdp, solve, solve_stopping

TABLES = (
    np.array([0.4, 0.3, 0.3]),
    np.eye(3) * 0.94 + 0.02,
    np.array([[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.15, 0.25, 0.6]]),
    np.eye(3) * [1, 1.2, 0.9],
    1,
    5,
)


class Unlisted(Categorical):
    def table(self):
        return None


def problem_of(cost, family=Categorical):
    return StoppingProblem(HMM(*TABLES[:2], family(TABLES[2])), TABLES[3], chances=5, waiting_cost=cost)


@pytest.mark.parametrize("cost", [0.02, 2])
@pytest.mark.parametrize("way", ["exact", "alpha vectors", "sampled", "regression"])
def test_the_bounds_hold_the_exact_answers(way, cost, monkeypatch, tmp_path):
    if way != "exact":
        monkeypatch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
    if way == "regression":
        monkeypatch.setattr("trackdown.pomdp.stopping.budget._ENOUGH_POINTS_A_STATE", np.inf)
        monkeypatch.setattr("trackdown.pomdp.stopping.budget._TOO_FEW_POINTS_A_STATE", np.inf)
    problem = problem_of(cost, Unlisted if way == "sampled" else Categorical)
    solution = solve_stopping(problem, effort=0.05)
    optimum, earned = stopping_value(*TABLES, cost=cost), stopping_value(*TABLES, solution.policy, cost)
    assert solution.lower - 1e-9 <= earned <= optimum + 1e-9 <= solution.upper + 2e-9
    assert optimum - earned < 0.002
    assert solution.upper - optimum < 0.02
    assert solution.earned == pytest.approx(earned, abs=0.005)

    if cost < 1:
        rival, beliefs = ThresholdPolicy(problem, 0.9), problem.sample_beliefs(1500, 0)
        taken, _, rewards = rival.run(beliefs)
        measured = solution.bound.mean - solution.shortfalls(beliefs, taken, rewards, rng=0).mean()
        assert measured == pytest.approx(stopping_value(*TABLES, rival, cost), abs=0.008)
    solution.save(tmp_path / "policy.npz")
    with pytest.raises(InputError):
        StoppingSolution.load(tmp_path / "policy.npz", problem_of(0))


def test_the_value_of_waiting_is_net_of_its_cost_at_any_belief():
    belief = np.array([0.5, 0.45, 0.05])
    expected = stopping_value(belief @ TABLES[1], *TABLES[1:4], 1, 3, cost=0.02) - 0.02
    assert solve_stopping(problem_of(0.02)).policy.waiting([belief], 4) == pytest.approx([expected])


def test_the_general_pomdp_has_the_same_optimum():
    solution = solve(as_pomdp(problem_of(0.02)), gap=1e-5)
    assert solution.lower == pytest.approx(stopping_value(*TABLES, cost=0.02), abs=1e-4)


@pytest.mark.parametrize("cost", [-0.1, np.nan, np.inf, "1"])
def test_a_bad_cost_is_refused(cost):
    with pytest.raises(InputError, match="waiting_cost"):
        problem_of(cost)
