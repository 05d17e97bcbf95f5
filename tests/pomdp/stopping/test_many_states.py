"""What only large models get: clustering, one-byte levels, thinned observations and the regression.

Each problem here is a small one whose states are copied many times, so enumeration still gives its exact answers.
"""

import numpy as np
import pytest
from oracles.expectimax import stopping_value

from trackdown import HMM, InputError
from trackdown.hmm import Categorical
from trackdown.pomdp import StoppingProblem, StoppingSolution, ThresholdPolicy, solve_stopping
from trackdown.pomdp.stopping.planning.clustering import centres

COPIES = 32


class Unlisted(Categorical):
    def table(self):
        return None


def small_tables(seed, symbols=5, offset=0.0):
    rng = np.random.default_rng(seed)
    transition = 0.7 * np.eye(4) + 0.3 * rng.dirichlet(np.ones(4), 4)
    return np.full(4, 0.25), transition, rng.dirichlet(np.ones(symbols), 4), np.eye(4) + offset, 2, 3


def copied(start, transition, emission, rewards, readings, chances, family=Categorical):
    spread = np.ones((COPIES, 1))
    model = HMM(
        np.repeat(start, COPIES) / COPIES, np.kron(transition, np.eye(COPIES)), family(np.kron(emission, spread))
    )
    return StoppingProblem(model, np.kron(rewards, spread), readings=readings, chances=chances)


def earned_by(policy, tables):
    return stopping_value(*tables, lambda belief, left: policy(np.repeat(belief, COPIES) / COPIES, left))


@pytest.fixture(params=["alpha vectors", "regression"])
def kind(request, monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
    if request.param == "regression":
        monkeypatch.setattr("trackdown.pomdp.stopping.budget._ENOUGH_POINTS_A_STATE", np.inf)
        monkeypatch.setattr("trackdown.pomdp.stopping.budget._TOO_FEW_POINTS_A_STATE", np.inf)
    return request.param


@pytest.mark.parametrize(("seed", "family", "offset"), [(0, Categorical, 0), (1, Unlisted, 0), (2, Categorical, -1e8)])
def test_the_bounds_hold_the_exact_answers(kind, seed, family, offset, tmp_path):
    tables = small_tables(seed, offset=offset)
    problem = copied(*tables, family)
    solution = solve_stopping(problem, effort=0.1)
    assert kind in repr(solution.policy)
    optimum, earned = stopping_value(*tables), earned_by(solution.policy, tables)
    assert optimum <= solution.upper < optimum + 0.015
    assert optimum - earned <= solution.gap < 0.01
    assert solution.earned == pytest.approx(earned, abs=0.005)
    bound = solution.bound
    assert bound.mean - bound.mean_gap == pytest.approx(earned, abs=4 * bound.standard_error)

    solution.save(tmp_path / "saved.npz")
    loaded = StoppingSolution.load(tmp_path / "saved.npz", problem)
    beliefs = problem.sample_beliefs(50, 0)[0]
    np.testing.assert_array_equal(loaded.policy.waiting(beliefs, 3), solution.policy.waiting(beliefs, 3))
    assert loaded.bound == solution.bound


def test_shortfalls_measure_another_policy_without_bias(kind):
    tables = small_tables(3)
    problem = copied(*tables)
    solution, rival = solve_stopping(problem, effort=0.1), ThresholdPolicy(problem, 0.6)
    beliefs = problem.sample_beliefs(2000, 0)
    taken, _, rewards = rival.run(beliefs)
    shortfalls = solution.shortfalls(beliefs, taken, rewards, rng=0)
    assert shortfalls.min() >= 0
    assert shortfalls.std() < rewards.std() / 3
    assert solution.bound.mean - shortfalls.mean() == pytest.approx(earned_by(rival, tables), abs=0.005)
    for wrong in (beliefs[:2], taken, rewards), (beliefs, taken + 3, rewards), (beliefs, taken, rewards[:5]):
        with pytest.raises(InputError):
            solution.shortfalls(*wrong)


def test_thinned_observations_give_the_exact_mean():
    start, transition, emission, rewards, readings, _ = small_tables(4, symbols=400)
    problem = copied(start, transition, emission, rewards, readings, 2)
    last_chance = solve_stopping(problem, effort=0.01, tight_bound=False).policy._value_function(1)
    belief = np.array([0.1, 0.2, 0.3, 0.4])
    beliefs = np.tile(np.repeat(belief, COPIES) / COPIES, (2000, 1))
    samples = last_chance.unbiased_look_ahead(beliefs, np.ones(2000), np.random.default_rng(0))
    exact = ((belief @ transition)[:, None] * emission).max(axis=0).sum()
    assert 1e-3 < samples.std() < 0.03
    assert samples.mean() == pytest.approx(exact, abs=4 * samples.std() / 2000**0.5)


def test_centres_are_the_means_of_clear_clusters():
    rng = np.random.default_rng(0)
    means = np.array([[0.9, 0.05, 0.05], [0.5, 0.4, 0.1], [0.1, 0.1, 0.8], [0.3, 0.1, 0.6]])
    clusters = [rng.dirichlet(20_000 * mean, 100) for mean in means]
    found = centres(np.concatenate(clusters), 5, rng)
    for mean in means:
        assert np.abs(found - mean).max(axis=1).min() < 0.004
    assert len(found) <= 6


def test_nothing_is_at_stake(monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
    monkeypatch.setattr("trackdown.pomdp.stopping.solver._FEW_POINTS", 0)
    solution = solve_stopping(copied(*small_tables(0)[:3], np.ones((4, 2)), 2, 3), effort=0.01)
    assert (solution.lower, solution.upper) == pytest.approx((1, 1))
