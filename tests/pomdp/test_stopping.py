import numpy as np
import pytest
from oracles.expectimax import stopping_value
from oracles.paths import random_rows
from scipy import stats

from trackdown import HMM, InputError
from trackdown.hmm import Categorical, Gaussian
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


@pytest.mark.parametrize("seed", range(20))
def test_a_belief_that_no_run_leads_to_gets_its_exact_value(seed):
    problem, (_, transition, emission, rewards, _, chances) = small(seed)
    belief = np.random.default_rng(seed).dirichlet(np.ones(len(transition)))
    waiting = (
        stopping_value(belief @ transition, transition, emission, rewards, 1, chances - 1) if chances > 1 else -np.inf
    )
    assert solve_stopping(problem, effort=0.01).policy.decide(belief[None], chances).waiting[0] == pytest.approx(
        waiting
    )


@pytest.mark.parametrize("loss", [20, 2000])
def test_two_states_with_a_continuous_sensor_match_quadrature(loss):
    transition, payoffs = np.array([[0.999, 0.001], [0.02, 0.98]]), np.array([[10, -2], [-loss, 4]])
    model = HMM([0.5, 0.5], transition, Gaussian([0, 2], 1))
    solution = solve_stopping(StoppingProblem(model, payoffs, chances=4), effort=0.2)
    worn, readings = 1 / (1 + np.exp(-np.linspace(-16, 16, 2001))), np.linspace(-7, 9, 801)
    beliefs, densities = np.column_stack([1 - worn, worn]), stats.norm.pdf(readings[:, None], [0, 2]) * 0.02

    def mean_after(priors, values):
        joint = priors[:, None] * densities
        return (joint.sum(axis=2) * np.interp(joint[..., 1] / joint.sum(axis=2), worn, values)).sum(axis=1)

    now = values = (beliefs @ payoffs).max(axis=1)
    for _ in range(3):
        values = np.maximum(now, mean_after(beliefs @ transition, values))
    optimum = mean_after(model.start[None], values)[0]
    earned = solution.policy.run(solution.policy.problem.sample_beliefs(40_000, np.random.default_rng(0)))[2]
    assert earned.mean() == pytest.approx(optimum, abs=0.06)
    assert optimum - 0.02 < solution.bound.value < optimum + 0.3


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
