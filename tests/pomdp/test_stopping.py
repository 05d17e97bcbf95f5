import numpy as np
import pytest
from oracles.expectimax import stopping_value
from oracles.paths import random_rows

from trackdown import HMM, InputError
from trackdown.hmm import Categorical
from trackdown.pomdp import (
    StoppingPolicy,
    StoppingProblem,
    StoppingSolution,
    ThresholdPolicy,
    solve_stopping,
    upper_bound,
)


class Unlisted(Categorical):
    def table(self):
        return None


def small(seed, family=Categorical):
    rng = np.random.default_rng(seed)
    states, symbols, actions, readings, chances = rng.integers([2, 2, 2, 1, 1], [6, 4, 5, 3, 5]).tolist()
    transition = 0.7 * np.eye(states) + 0.3 * random_rows(rng, states, states)
    emission = rng.dirichlet(np.full(symbols, 0.5), states)
    start, rewards = random_rows(rng, states), rng.normal(size=(states, actions))
    problem = StoppingProblem(HMM(start, transition, family(emission)), rewards, readings=readings, chances=chances)
    return problem, (start, transition, emission, rewards, readings, chances)


@pytest.mark.parametrize("seed", range(20))
def test_matches_expectimax(seed):
    problem, tables = small(seed)
    solution, optimum = solve_stopping(problem, effort=0.2), stopping_value(*tables)
    assert solution.bound.exact
    assert solution.bound.value == pytest.approx(optimum, abs=1e-10)
    assert stopping_value(*tables, solution.policy) == pytest.approx(optimum, abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_the_vectors_alone_are_near_optimal(seed, monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.stopping.exact._MAX_ENTRIES", 0)
    problem, tables = small(seed)
    solution = solve_stopping(problem, effort=0.1)
    assert not solution.bound.exact
    assert stopping_value(*tables, solution.policy) == pytest.approx(stopping_value(*tables), abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_the_dual_bound_is_tight_for_a_good_policy(seed):
    problem, tables = small(seed)
    bound = upper_bound(solve_stopping(problem, effort=0.2).policy, runs=500, rng=seed)
    assert bound.mean == pytest.approx(stopping_value(*tables), abs=4 * bound.standard_error + 1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_works_without_listing_observations(seed):
    problem, tables = small(seed, Unlisted)
    solution, optimum = solve_stopping(problem, effort=0.05), stopping_value(*tables)
    assert not solution.policy.channel.exact
    assert stopping_value(*tables, solution.policy) == pytest.approx(optimum, abs=2e-3)
    assert solution.bound.mean == pytest.approx(optimum, abs=4 * solution.bound.standard_error + 0.01)


class Erratic(StoppingPolicy):
    def waiting(self, beliefs, chances_left):
        return np.sin(40 * beliefs[:, 0])


@pytest.mark.parametrize("bad", [ThresholdPolicy, Erratic, lambda problem: ThresholdPolicy(problem, np.inf)])
def test_the_bound_holds_for_a_bad_policy(bad):
    losses = []
    for seed in range(8):
        problem, tables = small(seed)
        optimum, bound = (stopping_value(*tables), upper_bound(bad(problem), runs=300, plain_runs=5000, rng=seed))
        assert bound.mean + 4 * bound.standard_error >= optimum - 1e-9
        losses.append(optimum - stopping_value(*tables, bad(problem)))
    assert max(losses) > 0.01


def test_a_saved_solution_opens_only_for_its_problem(tmp_path):
    problem, tables = small(4)
    solution = solve_stopping(problem, effort=0.05)
    solution.save(tmp_path / "policy")
    loaded = StoppingSolution.load(tmp_path / "policy", small(4)[0])
    assert loaded.bound == solution.bound
    assert stopping_value(*tables, loaded.policy) == stopping_value(*tables, solution.policy)
    with pytest.raises(InputError, match="another problem"):
        StoppingSolution.load(tmp_path / "policy", small(5)[0])


def test_the_solution_is_the_same_at_any_thread_count(monkeypatch):
    bounds = []
    for threads in "13":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        bounds.append(solve_stopping(small(0, Unlisted)[0], effort=0.1).bound)
    assert bounds[0] == bounds[1]
