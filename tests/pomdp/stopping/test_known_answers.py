from dataclasses import replace

import numpy as np
import pytest
from oracles.expectimax import stopping_value
from oracles.paths import random_rows
from scipy import sparse, stats

from trackdown import HMM, InputError
from trackdown.core.arrays import CSR
from trackdown.hmm import Categorical, Gaussian
from trackdown.pomdp import (
    StoppingPolicy,
    StoppingProblem,
    StoppingSolution,
    ThresholdPolicy,
    solve_stopping,
    upper_bound,
)
from trackdown.pomdp.stopping.planning import backups, search
from trackdown.pomdp.stopping.planning.buckets import fill_buckets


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
    monkeypatch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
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
    assert not solution.policy._approximation.channel.exact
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


def by_quadrature(start, transition, distance, payoffs, chances, policy=None):
    """The optimum of two states under a Gaussian sensor, or what `policy` earns, on a grid of beliefs."""
    second, readings = 1 / (1 + np.exp(-np.linspace(-22, 22, 2201))), np.linspace(-7, 9, 401)
    beliefs, densities = np.column_stack([1 - second, second]), stats.norm.pdf(readings[:, None], [0, distance]) * 0.04

    def mean_after(priors, values):
        joint = priors[:, None] * densities
        return (joint.sum(axis=2) * np.interp(joint[..., 1] / joint.sum(axis=2), second, values)).sum(axis=1)

    now = values = (beliefs @ payoffs).max(axis=1)
    for left in range(2, chances + 1):
        waiting = mean_after(beliefs @ transition, values)
        values = np.where(now >= waiting if policy is None else policy.decide(beliefs, left).stops, now, waiting)
    return mean_after(np.array([start]), values)[0]


def solved_and_checked(start, transition, distance, payoffs, chances, effort=0.2):
    """A solution whose bounds hold, the optimum, and what the policy truly earns."""
    model = HMM(start, transition, Gaussian([0, distance], 1))
    solution = solve_stopping(StoppingProblem(model, payoffs, chances=chances), effort=effort)
    tables = start, np.array(transition), distance, np.array(payoffs), chances
    optimum, earned = by_quadrature(*tables), by_quadrature(*tables, solution.policy)
    assert solution.lower < earned <= optimum < solution.upper
    return solution, optimum, earned


@pytest.mark.parametrize("loss", [20, 2000])
def test_two_states_with_a_continuous_sensor_match_quadrature(loss):
    solution, optimum, earned = solved_and_checked(
        [0.5, 0.5], [[0.999, 0.001], [0.02, 0.98]], 2, [[10, -2], [-loss, 4]], 4
    )
    assert earned == pytest.approx(optimum, abs=0.01)
    assert solution.earned == pytest.approx(earned, abs=0.06)
    assert solution.upper < optimum + 0.3


@pytest.mark.parametrize("transition", [[[0.95, 0.05], [0, 1]], np.eye(2)], ids=["wearing", "still"])
@pytest.mark.parametrize("gamble", [[1e3, -1e9], [1e8, -1e18], [-1e30, 1e12]], ids=str)
def test_a_fortune_that_is_out_of_reach_changes_no_earnings(transition, gamble):
    payoffs = np.column_stack([[[10, -2], [-20, 4]], gamble])
    solution, optimum, earned = solved_and_checked([0.5, 0.5], transition, 1, payoffs, 4)
    assert earned == pytest.approx(optimum, abs=0.01)
    assert solution.earned == pytest.approx(earned, abs=0.06)
    assert solution.lower > earned - 0.15


@pytest.mark.parametrize("gamble", [[1e3, -1e6], [1e8, -1e15]], ids=str)
def test_a_fortune_that_is_seldom_in_reach_leaves_the_policy_near_optimal(gamble):
    payoffs = np.column_stack([[[10, -2], [-20, 4]], gamble])
    solution, optimum, earned = solved_and_checked([0.5, 0.5], [[0.95, 0.05], [0, 1]], 1, payoffs, 4)
    assert (optimum, earned, solution.earned) == pytest.approx([3.996] * 3, abs=0.04)


def test_a_search_tells_plans_apart_beside_one_that_earns_a_fortune():
    angles = np.linspace(0, np.pi / 2, 100)
    vectors = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [1e4, -1e12]]).astype(np.float32)
    buckets = fill_buckets(vectors, sparse.csr_array(np.ones(vectors.shape)), offset=0.0, resolution=1e-3)
    no_rewards = CSR.of(np.zeros((2, 1))), np.zeros((1, 2), np.float32)
    choices = search.Choices(*no_rewards, baseline=np.zeros(2), unit=1.0, may_wait=True, negligible=0.0)
    beliefs, values = np.random.default_rng(0).dirichlet([1, 1], 20), np.empty(20)
    search.waiting_values(beliefs, choices, buckets, search.Scratch.of(choices, buckets), values, np.empty(20))
    assert values == pytest.approx((beliefs @ vectors.T).max(axis=1))


def test_a_state_in_plain_view_may_ruin_every_other_action(monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
    start, transition = np.array([0.5, 0.499, 0.001]), np.array([[0.949, 0.05, 0.001], [0, 0.999, 0.001], [0, 0, 1]])
    emission = np.array([[0.8, 0.2, 0], [0.3, 0.7, 0], [0, 0, 1]])
    rewards = np.array([[10, -2, -1e12], [-20, 4, -1e12], [-1e12, -1e12, 0]])
    solution = solve_stopping(StoppingProblem(HMM(start, transition, emission), rewards, chances=4), effort=0.2)
    tables = start, transition, emission, rewards, 1, 4
    assert stopping_value(*tables, solution.policy) == pytest.approx(stopping_value(*tables), abs=1e-3)
    assert solution.lower < stopping_value(*tables) < solution.upper


@pytest.mark.parametrize(("rare", "prize"), [(1e-5, 1e3), (0.01, 10)])
def test_earnings_keep_to_their_budget_where_most_decisions_are_close(rare, prize, monkeypatch):
    solution, optimum, earned = solved_and_checked([1 - rare, rare], np.eye(2), 1, [[0, -1], [0, prize]], 4)
    assert earned == pytest.approx(optimum, rel=0.01)
    work, look_ahead = [], backups.look_ahead
    monkeypatch.setattr(backups, "look_ahead", lambda *given: work.append(look_ahead(*given)) or work[-1])
    assert replace(solution).lower == solution.lower
    assert sum(work) < 2.5e9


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
