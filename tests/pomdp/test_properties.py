"""The point-based solver under rare states, huge rewards, costs and other people's containers."""

from pathlib import Path

import numpy as np
import pytest
from containers import as_tables, as_vectors, generators, names
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.pomdps import controller_value, expectimax
from scipy import sparse
from scipy.linalg import block_diag

from trackdown import POMDP, ImpossibleEvidenceError, InputError, pomdp

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"
RESET = np.full((2, 2), 0.5)
MOVES = np.array([np.eye(2), RESET, RESET])
EMISSIONS = np.array([[[0.85, 0.15], [0.15, 0.85]], RESET, RESET])
REWARDS = np.array([[-1.0, -100, 10], [-1, 10, -100]])
OPTIMUM = 19.37136


def wild_tables(rng):
    """Some states are as rare as 1e-12, and pay or cost enough to matter all the same."""
    n, actions = rng.integers(2, 5), rng.integers(2, 4)
    rarity = np.where(rng.random(n) < 0.5, 10.0 ** -rng.uniform(3, 12, n), 1)
    rarity[0] = 1

    def rows(*shape, scale=1):
        table = rng.random(shape) * (rng.random(shape) < 0.7) * scale
        table[..., 0] += 0.01
        return table / table.sum(axis=-1, keepdims=True)

    rewards = rng.normal(size=(n, actions)) / rarity[:, None]
    return rows(actions, n, n, scale=rarity), rows(actions, n, 2), rewards, rows(n, scale=rarity)


@given(generators, st.floats(-10, 10), st.booleans())
def test_the_bounds_hold_the_optimum_and_the_policy_earns_them(rng, power, costs):
    moves, emissions, rewards, start = wild_tables(rng)
    scale, sign = 10**power, -1 if costs else 1
    tables = moves, emissions, rewards * scale, start
    model = POMDP(moves, emissions, sign * tables[2], 0.9, start=start, costs=costs)
    solution = pomdp.solve(model, horizon=4, gap=1e-6 * scale)
    optimum = expectimax(tables, start, 4, 0.9)
    assert solution.converged
    assert solution.lower <= sign * optimum <= solution.upper
    assert expectimax(tables, start, 4, 0.9, solution) == pytest.approx(optimum, abs=2e-6 * scale)
    assert solution.policy.value(start) == pytest.approx(sign * optimum, abs=2e-6 * scale)


@settings(max_examples=8)
@given(generators)
def test_a_saved_or_exported_policy_earns_its_bound(tmp_path_factory, rng):
    folder, tables = tmp_path_factory.mktemp("policy"), wild_tables(rng)
    model = POMDP(*tables[:3], 0.2, start=tables[3])
    solution = pomdp.solve(model, gap=1e-3)
    solution.policy.save(folder / "policy")
    assert controller_value(tables, pomdp.Policy.load(folder / "policy", model), 0.2) >= solution.lower

    solution.policy.export(folder / "policy.alpha")
    lines = (folder / "policy.alpha").read_text().splitlines()
    actions, vectors = list(map(int, lines[::3])), np.loadtxt(lines[1::3], ndmin=2)
    earned = expectimax(tables, tables[3], 8, 0.2, lambda belief, _: actions[np.argmax(vectors @ belief)])
    assert solution.lower - 1e-3 <= earned <= solution.upper + 1e-3


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e7), (1e-12, 0), (1e12, -1e13)])
def test_shifted_and_scaled_rewards_give_the_same_policy(scale, shift):
    solution = pomdp.solve(POMDP(MOVES, EMISSIONS, REWARDS * scale + shift), gap=1e-3 * scale)
    earned = pomdp.simulate(solution, 5000, rng=0)
    assert solution.converged
    assert (solution.lower - 20 * shift) / scale == pytest.approx(OPTIMUM, abs=2e-3)
    assert (earned.mean - 20 * shift) / scale == pytest.approx(OPTIMUM, abs=1.5)
    assert [solution([left, 1 - left]) for left in (0.01, 0.1, 0.9, 0.99)] == [1, 0, 0, 2]


@pytest.mark.parametrize("ruin", [-1e15, 1e15])
def test_a_ruinous_action_and_an_unreachable_state_change_nothing(ruin):
    moves = [block_diag(each, 1) for each in (*MOVES, RESET)]
    emissions = [np.vstack([each, [1, 0]]) for each in (*EMISSIONS, RESET)]
    rewards = np.block([[REWARDS, np.full((2, 1), -1e15)], [np.full((1, 4), ruin)]])
    model = POMDP(moves, emissions, rewards, start=[0.5, 0.5, 0])
    solution = pomdp.solve(model)
    assert solution.converged
    assert solution.lower == pytest.approx(OPTIMUM, abs=2e-3)
    assert solution.policy.value(model.start) == pytest.approx(OPTIMUM, abs=2e-3)
    for policy in solution, pomdp.qmdp(model):
        assert [policy([left, 1 - left, 0]) for left in (0.01, 0.2, 0.8, 0.99)] == [1, 0, 0, 2]


def test_costs_keep_their_sign():
    solution = pomdp.solve(POMDP(MOVES, EMISSIONS, -REWARDS, costs=True))
    assert solution.lower <= -OPTIMUM <= solution.upper
    assert solution.policy.value([0.5, 0.5]) == pytest.approx(-OPTIMUM, abs=2e-3)
    assert pomdp.simulate(solution, 5000, rng=0).mean == pytest.approx(-OPTIMUM, abs=1.5)
    short = pomdp.solve(solution.policy.model, horizon=2)
    assert pomdp.simulate(short, 10, rng=0).mean == pytest.approx(1.95)


def test_a_simulation_reaches_a_late_and_huge_reward():
    onward = np.eye(41, k=1)
    onward[-1, -1] = 1
    model = POMDP([onward], [np.ones((41, 1))], 2.0**39 * (np.arange(41) == 39)[:, None], 0.5, start=0)
    assert pomdp.simulate(pomdp.solve(model), 2).mean == pytest.approx(1)


@settings(max_examples=3)
@given(generators, names(3), names(2), names(2))
def test_every_container_gives_the_same_answer(rng, states, actions, observations):
    moves, emissions = rng.dirichlet(np.ones(3), (2, 3)), rng.dirichlet(np.ones(2), (2, 3))
    rewards, belief = rng.normal(size=(3, 2)), rng.dirichlet(np.ones(3))
    labels = {"states": states, "actions": actions, "observations": observations}
    first, second = (as_tables(each, states, observations, rng) for each in emissions)
    for kind in first:
        for tables in [first[kind], second[kind]], {actions[1]: second[kind], actions[0]: first[kind]}:
            model = POMDP(moves, tables, rewards, 0.5, **labels)
            np.testing.assert_allclose(model.emissions.toarray(), np.vstack(emissions), err_msg=kind)
    policy = pomdp.solve(model, horizon=1).policy
    after = belief @ moves[1] * emissions[1][:, 0]
    for kind, vector in as_vectors(belief, states, rng).items():
        assert policy(vector) == actions[np.argmax(belief @ rewards)], kind
        assert policy.value(vector) == pytest.approx(max(belief @ rewards)), kind
        np.testing.assert_allclose(model.update(vector, actions[1], observations[0]), after / after.sum())


@pytest.mark.parametrize("horizon", [None, 2, 3])
def test_an_impossible_observation_raises_at_once(horizon):
    model = POMDP([np.eye(3)], [[[1, 0, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]]], np.ones((3, 1)))
    controller = pomdp.solve(model, horizon=horizon).policy.controller()
    controller.observe(0)
    with pytest.raises(ImpossibleEvidenceError):
        controller.observe(2)
    controller.observe(1)
    assert controller.step == 2


def test_a_policy_knows_rewards_that_float32_cannot_tell_apart(tmp_path):
    pomdp.qmdp(POMDP(MOVES, EMISSIONS, REWARDS + 1e10)).save(tmp_path / "policy")
    with pytest.raises(InputError, match="another model"):
        pomdp.Policy.load(tmp_path / "policy", POMDP(MOVES, EMISSIONS, REWARDS[::-1] + 1e10))


def test_a_horizon_is_not_exported_as_vectors(cli, tmp_path):
    outcome = cli("solve", TIGER, "--horizon", 7, "--output", tmp_path / "tiger.alpha")
    assert (outcome.code, outcome.out, list(tmp_path.iterdir())) == (2, "", [])
    with pytest.raises(InputError, match="would not earn the bound"):
        pomdp.solve(pomdp.read(TIGER), horizon=7).policy.export(tmp_path / "tiger.xml")


def test_a_policy_too_large_to_draw_is_kept(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.policies.export._MOST_DRAWN", 2)
    (tmp_path / "tiger.npz").write_text("mine")
    outcome = cli("solve", TIGER, "--output", tmp_path / "tiger.dot")
    assert outcome.code == 2
    assert "19.37" in outcome.out
    assert (tmp_path / "tiger.npz").read_text() == "mine"
    assert pomdp.Policy.load(tmp_path / "tiger-2.npz", pomdp.read(TIGER)).value([0.5, 0.5]) > 19.37


def test_the_command_keeps_the_best_so_far_on_ctrl_c(cli, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    solve = pomdp.solve
    monkeypatch.setattr(pomdp, "solve", lambda model, **options: solve(model, stop_when=interrupt, **options))
    assert cli("solve", TIGER, "--json", "-o", tmp_path / "tiger.npz").json["stopped_by"] == "interrupt"
    assert (tmp_path / "tiger.npz").exists()


def test_the_memory_limit_covers_the_set_up():
    n = 200_000
    model = POMDP([sparse.eye_array(n)] * 2, [np.ones((n, 1))] * 2, np.ones((n, 2)))
    with pytest.raises(InputError, match=r"setting up .* the limit is 30"):
        pomdp.solve(model, megabytes=30)


def test_simulated_intervals_hold_the_truth_where_rare_states_matter():
    misses = 0
    for seed in range(100):
        tables = wild_tables(np.random.default_rng(seed))
        solution = pomdp.solve(POMDP(*tables[:3], 0.9, start=tables[3]), horizon=3, gap=1e-6)
        low, high = pomdp.simulate(solution, 500, rng=seed).interval
        misses += not low - 1e-5 <= expectimax(tables, tables[3], 3, 0.9) <= high + 1e-5
    assert misses <= 8
