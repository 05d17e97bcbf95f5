"""Stopping under rare states, large offsets and other people's containers, against exact answers."""

import numpy as np
import pandas as pd
import pytest
from containers import as_tables, as_vectors, generators, names
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.expectimax import stopping_value
from scipy import stats

from trackdown import HMM, InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.hmm import Categorical, Gaussian
from trackdown.pomdp import Bound, StoppingProblem, StoppingSolution, ThresholdPolicy, solve_stopping, upper_bound
from trackdown.pomdp.stopping.bounds.confidence import margin

WEAR, PAYOFFS = np.array([[0.95, 0.05], [0, 1]]), np.array([[10.0, -2], [-20, 4]])


class Unlisted(Categorical):
    def table(self):
        return None


def wild_tables(rng):
    """Some states are as rare as 1e-12, and pay or cost enough to matter all the same."""
    states, symbols, actions, readings, chances = rng.integers([2, 2, 2, 1, 1], [5, 4, 4, 3, 4]).tolist()
    rarity = np.where(rng.random(states) < 0.5, 10.0 ** -rng.uniform(3, 12, states), 1)
    rarity[0] = 1

    def rows(table):
        return table / table.sum(axis=-1, keepdims=True)

    start = rows(rng.random(states) * rarity)
    transition = rows(np.eye(states) + 0.3 * rng.random((states, states)) * rarity)
    emission = rows(rng.random((states, symbols)) * np.where(rng.random((states, symbols)) < 0.3, 1e-12, 1))
    rewards = rng.normal(size=(states, actions)) / rarity[:, None] * 10 ** rng.uniform(-10, 8)
    return start, transition, emission, rewards, readings, chances


def problem_of(start, transition, emission, rewards, readings, chances, family=Categorical):
    return StoppingProblem(HMM(start, transition, family(emission)), rewards, readings=readings, chances=chances)


def stake_of(start, transition, _, rewards, readings, chances):
    return start @ np.linalg.matrix_power(transition, readings + chances) @ np.abs(rewards).max(axis=1)


@given(generators)
def test_an_exact_bound_is_the_optimum_and_is_earned(rng):
    tables = wild_tables(rng)
    solution, optimum = solve_stopping(problem_of(*tables), effort=0.01), stopping_value(*tables)
    assert solution.bound.exact
    assert solution.gap == 0
    for value in solution.upper, solution.earned, stopping_value(*tables, solution.policy):
        assert value == pytest.approx(optimum, abs=1e-9 * stake_of(*tables))


@settings(max_examples=20)
@given(generators, st.sampled_from([Categorical, Unlisted]))
def test_statistical_bounds_hold_the_exact_answers(rng, family):
    tables = wild_tables(rng)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
        solution = solve_stopping(problem_of(*tables, family), effort=0.1)
    optimum, earned, stake = stopping_value(*tables), stopping_value(*tables, solution.policy), stake_of(*tables)
    assert solution.lower <= earned <= optimum + 1e-12 * stake
    assert optimum <= solution.upper
    assert solution.earned == pytest.approx(earned, abs=0.02 * stake)
    assert optimum - earned < 0.01 * stake
    assert optimum - earned <= solution.gap < 0.3 * stake


@given(generators, st.sampled_from([-np.inf, 0, np.inf]))
def test_the_bound_from_a_bad_policy_holds_too(rng, threshold):
    tables = wild_tables(rng)
    policy = ThresholdPolicy(problem_of(*tables), threshold)
    bound = upper_bound(policy, runs=200, plain_runs=2000, rng=rng)
    optimum, earned = stopping_value(*tables), stopping_value(*tables, policy)
    assert optimum <= bound.value
    assert optimum - earned <= bound.gap


def test_a_rare_and_valuable_state_is_in_the_bound():
    model = HMM([1 - 1e-7, 1e-7], np.eye(2), Gaussian([0, 20], 1))
    solution = solve_stopping(StoppingProblem(model, [[1, 0], [0, 1e8]], chances=2), effort=0.1)
    assert solution.lower <= 11 - 1e-7 <= solution.upper < 11.001
    assert solution.gap < 0.01


def test_what_no_run_meets_is_in_the_bound():
    """Guessing pays 0, and one observation in ten thousand gives the answer away. No sample this small varies."""
    model = HMM([0.5, 0.5], np.eye(2), [[1 - 1e-4, 1e-4, 0], [1 - 1e-4, 0, 1e-4]])
    policy = ThresholdPolicy(StoppingProblem(model, [[1, -1], [-1, 1]], chances=3))
    for seed in range(5):
        bound = upper_bound(policy, runs=200, plain_runs=200, rng=seed)
        assert 1 - (1 - 1e-4) ** 3 < min(bound.value, bound.gap) < 0.15


@pytest.mark.parametrize("count", [200, 5000])
def test_the_margin_is_above_the_exact_binomial_limit(count):
    for hits in [0, 1, 2, 5, 20, count // 2]:
        sample = Estimate.of(1.0 * (np.arange(count) < hits))
        exact = stats.beta.ppf(0.99, hits + 1, count - hits) - hits / count
        assert exact <= margin(sample, 1.0) < 1.2 * exact


def test_a_bound_is_99_per_cent_sure():
    assert Bound(3.0, 2.0).value == pytest.approx(stats.norm.ppf(0.99, 3, 2))
    model = HMM([0.5, 0.5], WEAR, [[0.8, 0.2], [0.3, 0.7]])
    solution = solve_stopping(StoppingProblem(model, PAYOFFS, chances=3), effort=0.1)
    bounds = [upper_bound(solution.policy, runs=5000, plain_runs=50, rng=seed) for seed in range(40)]
    assert sum(bound.mean < solution.upper for bound in bounds) > 10
    assert sum(bound.value < solution.upper for bound in bounds) <= 1


@pytest.fixture(scope="module")
def machine():
    return solve_stopping(StoppingProblem(HMM([0.5, 0.5], WEAR, Gaussian([0, 1], 1)), PAYOFFS, chances=4), effort=0.1)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1, -1e11), (1e-50, 0), (1e60, 1e61)])
def test_shifted_and_scaled_rewards_give_the_same_policy(machine, scale, shift):
    problem = StoppingProblem(machine.policy.problem.hmm, PAYOFFS * scale + shift, chances=4)
    solution = solve_stopping(problem, effort=0.1)
    for name in "earned", "lower", "upper":
        assert (getattr(solution, name) - shift) / scale == pytest.approx(getattr(machine, name), abs=0.01)


def test_an_action_that_is_never_chosen_changes_nothing(machine):
    rewards = np.column_stack([[-1e15, -1e15], PAYOFFS])
    solution = solve_stopping(StoppingProblem(machine.policy.problem.hmm, rewards, chances=4), effort=0.1)
    assert (solution.earned, solution.upper) == pytest.approx((machine.earned, machine.upper), abs=0.01)


@pytest.mark.parametrize("family", [Categorical, Unlisted])
@pytest.mark.parametrize("padding", [0, 63, 300])
def test_states_that_never_occur_change_nothing(family, padding, monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
    rng = np.random.default_rng(0)
    start, emission = np.array([0.995, 0.005]), np.array([[0.7, 0.25, 0.05], [0.05, 0.35, 0.6]])
    rewards = np.array([[10.0, 0], [-2000, 0]])
    optimum = stopping_value(start, np.eye(2), emission, rewards, 1, 4)
    padded = (
        np.append(start, np.zeros(padding)),
        np.eye(2 + padding),
        np.vstack([emission, rng.dirichlet(np.ones(3), padding)]),
        np.vstack([rewards, rng.normal(size=(padding, 2)) * 1e12]),
        1,
        4,
    )
    solution = solve_stopping(problem_of(*padded, family), effort=0.05)
    assert stopping_value(*padded, solution.policy) == pytest.approx(optimum, abs=0.01)
    assert optimum <= solution.upper < optimum + 1


@settings(max_examples=5)
@given(generators, names(3), names(2))
def test_every_container_gives_the_same_decision(rng, states, actions):
    model = HMM(rng.dirichlet(np.ones(3)), np.eye(3), rng.dirichlet(np.ones(2), 3), states=states)
    rewards, beliefs = rng.normal(size=(3, 2)), rng.dirichlet(np.ones(3), 4)
    for kind, table in as_tables(rewards, states, actions, rng).items():
        problem = StoppingProblem(model, table, chances=2, actions=actions)
        np.testing.assert_array_equal(problem.rewards.toarray(), rewards, kind)
    policy = ThresholdPolicy(problem)
    for kind, belief in as_vectors(beliefs[0], states, rng).items():
        assert policy(belief, 2) == actions[np.argmax(beliefs[0] @ rewards)], kind
    for kind, table in as_tables(beliefs, range(4), states, rng).items():
        now = policy.decide(table, 2).now
        np.testing.assert_allclose(np.sort(now), np.sort((beliefs @ rewards).max(axis=1)), err_msg=kind)


def test_a_frame_names_the_actions():
    model = HMM([0.5, 0.5], WEAR, [[0.8, 0.2], [0.3, 0.7]], states=["sound", "worn"])
    rewards = pd.DataFrame({"ship": {"worn": -20, "sound": 10}, "scrap": {"worn": 4, "sound": -2}})
    assert ThresholdPolicy(StoppingProblem(model, rewards, chances=2))({"worn": 1}, 1) == "scrap"
    with pytest.raises(InputError, match="unknown state 'warn'"):
        StoppingProblem(model, rewards.rename({"worn": "warn"}), chances=2)


def test_a_saved_policy_earns_its_bound_and_knows_its_problem(tmp_path):
    def problem(rewards=PAYOFFS + 1e9, far=20, readings=1, chances=3):
        model = HMM([0.5, 0.5], WEAR, Gaussian([0, far], 1))
        return StoppingProblem(model, rewards, readings=readings, chances=chances)

    solution = solve_stopping(problem(), effort=0.05)
    solution.save(tmp_path / "policy")
    loaded = StoppingSolution.load(tmp_path / "policy", problem())
    assert (loaded.lower, loaded.upper) == (solution.lower, solution.upper)
    for other in {"rewards": PAYOFFS[::-1] + 1e9}, {"far": 30}, {"readings": 2}, {"chances": 2}:
        with pytest.raises(InputError, match="another problem"):
            StoppingSolution.load(tmp_path / "policy", problem(**other))
