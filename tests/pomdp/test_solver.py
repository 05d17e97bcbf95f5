import csv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from oracles.pomdps import controller_value, expectimax, random_tables

from trackdown import POMDP, ConvergenceWarning, InputError, pomdp, solve, wumpus
from trackdown.gym import POMDPEnv

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"


@pytest.mark.parametrize("seed", range(12))
def test_a_finite_horizon_matches_expectimax(seed):
    tables, discount = random_tables(seed), [1, 0.9][seed % 2]
    solution = pomdp.solve(POMDP(*tables[:3], discount, start=tables[3]), horizon=4, gap=1e-8)
    assert solution.converged
    assert solution.lower <= (exact := expectimax(tables, tables[3], 4, discount)) <= solution.upper
    assert pomdp.simulate(solution.policy, 20_000, rng=0).mean == pytest.approx(exact, abs=0.06)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("gap", [1, 0.01])
def test_the_policy_earns_its_lower_bound(seed, gap):
    tables = random_tables(seed)
    solution = pomdp.solve(POMDP(*tables[:3], 0.8, start=tables[3]), gap=gap)
    assert solution.converged
    assert solution.lower - 1e-9 <= controller_value(tables, solution.policy, 0.8) <= solution.upper + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_the_policy_is_sure_of_its_value_at_any_belief(seed):
    tables, belief = random_tables(seed), np.random.default_rng(seed).dirichlet(np.ones(4))
    policy = (solution := pomdp.solve(POMDP(*tables[:3], 0.9, start=tables[3]), horizon=4, gap=1e-8)).policy
    assert policy.value(tables[3]) == pytest.approx(solution.lower)
    assert policy.value(belief) <= expectimax(tables, belief, 4, 0.9) + 1e-9
    assert policy(belief, 3) == (belief @ tables[2]).argmax()


def test_a_belief_that_spreads_down_a_long_corridor():
    moves = 0.5 * np.eye(300) + 0.5 * np.roll(np.eye(300), 1, axis=1)
    rewards = np.arange(300.0)[:, None]
    solution = pomdp.solve(POMDP([moves], [np.ones((300, 1))], rewards, 0.99, start=0), gap=1e-4)
    assert solution.lower == pytest.approx(np.linalg.solve(np.eye(300) - 0.99 * moves, rewards)[0, 0], abs=1e-4)


@pytest.mark.filterwarnings("ignore:not converged.*time ran out")
def test_bounds_overlap_those_of_sarsop(shared_data):
    sources = shared_data("pomdp/SOURCES.tsv")
    solved = [row for row in csv.DictReader(sources.read_text().splitlines(), delimiter="\t") if row["sarsop_lower"]]
    assert len(solved) > 15
    for row in solved:
        solution = pomdp.solve(pomdp.read(sources.parent / row["file"]), seconds=0.1)
        low, high = float(row["sarsop_lower"]), float(row["sarsop_upper"])
        assert solution.lower <= high + 1e-5 * abs(high), row["file"]
        assert solution.upper >= low - 1e-5 * abs(low), row["file"]


def test_progress_at_beliefs_that_are_certain_reaches_the_start(shared_data):
    solution = pomdp.solve(pomdp.read(shared_data("pomdp/heavenhell.pomdp")))
    assert solution.converged
    assert solution.lower == pytest.approx(8.641, abs=2e-3)


def test_the_stopping_solver_agrees_on_a_wumpus_cave():
    cave = wumpus.Cave(width=3, height=2, sensors=["gps"], readings=1, chances=3)
    general = pomdp.solve(pomdp.as_pomdp(wumpus.stopping_problem(cave)), gap=1e-3)
    result = wumpus.evaluate(cave, runs=100_000, rng=0)
    assert general.converged
    assert general.lower <= result.upper_bound.value + 1e-9
    assert result.expected_rate.mean == pytest.approx(general.lower, abs=4e-3)


def test_ctrl_c_raises_with_the_best_so_far():
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        pomdp.solve(pomdp.read(TIGER), stop_when=interrupt)
    solution = raised.value.solution
    assert (solution.stopped_by, solution.converged) == ("interrupt", False)
    assert solution.lower < 19.371 < solution.upper
    assert solution.policy([0.5, 0.5]) == "listen"


def test_each_solver_sends_the_other_kind_on():
    with pytest.raises(InputError, match=r"trackdown\.pomdp\.solve"):
        solve(pomdp.read(TIGER))
    with pytest.raises(InputError, match=r"trackdown\.solve"):
        pomdp.solve(pomdp.read(TIGER).mdp)


def test_a_choice_beyond_the_deepest_trial_is_not_blamed_on_rounding(monkeypatch):
    def step(state, action):
        time, side = state
        return [((time + 1, side), 0, 1)] if time < 30 else [(pomdp.END, float(action == side), 1)]

    model = POMDP.from_rules({(0, 0): 0.5, (0, 1): 0.5}, [0, 1], step, lambda action, state: {0: 1}, discount=1)
    monkeypatch.setattr("trackdown.pomdp.pointbased.search.MAX_DEPTH", 20)
    with pytest.warns(ConvergenceWarning, match="steps ahead, so give a `horizon`"):
        assert pomdp.solve(model).stopped_by == "depth"
    assert pomdp.solve(model, horizon=31).upper == pytest.approx(0.5, abs=1e-3)
    with pytest.warns(ConvergenceWarning, match="floating point"):
        assert pomdp.solve(pomdp.read(TIGER, discount=0.75), gap=0).stopped_by == "precision"


def test_the_memory_limit_stops_the_search():
    with pytest.warns(ConvergenceWarning, match="allow more `megabytes`"):
        assert pomdp.solve(pomdp.read(TIGER), megabytes=1e-4).stopped_by == "memory"


@pytest.mark.parametrize("by_belief", [False, True])
def test_the_tiger_policy_earns_its_value_in_simulation(by_belief):
    policy = pomdp.solve(pomdp.read(TIGER)).policy
    assert pomdp.simulate(policy, 10_000, by_belief=by_belief, rng=1).mean == pytest.approx(19.371, abs=1)


def test_qmdp_listens_until_it_is_sure():
    controller = pomdp.qmdp(pomdp.read(TIGER)).controller()
    assert [controller.observe("hear-left") for _ in range(2)] == ["listen", "open-right"]


def test_a_policy_is_saved_and_exported(tmp_path):
    model = pomdp.read(TIGER)
    policy = (solution := pomdp.solve(model)).policy
    policy.save(tmp_path / "tiger.npz")
    assert pomdp.Policy.load(tmp_path / "tiger.npz", model).to_dot() == policy.to_dot()
    with pytest.raises(InputError, match="another model"):
        pomdp.Policy.load(tmp_path / "tiger.npz", POMDP(*random_tables(0, n=2, observations=2)[:3]))
    model.save(tmp_path / "model")
    pomdp.write(model, tmp_path / "model.pomdp")
    for again in POMDP.load(tmp_path / "model"), pomdp.read(tmp_path / "model.pomdp"):
        assert pomdp.Policy.load(tmp_path / "tiger.npz", again).to_dot() == policy.to_dot()
    policy.export(tmp_path / "tiger.xml")
    policy.export(tmp_path / "tiger.alpha")
    vectors = np.loadtxt([each.text for each in ElementTree.parse(tmp_path / "tiger.xml").iter("Vector")])
    assert vectors.mean(axis=1).max() == pytest.approx(solution.lower)
    assert np.array_equal(np.loadtxt((tmp_path / "tiger.alpha").read_text().splitlines()[1::3]), vectors)


def test_it_is_a_gymnasium_environment():
    environment = POMDPEnv(pomdp.read(TIGER))
    check_env(environment, skip_render_check=True)
    environment.reset(seed=0)
    assert environment.step(0)[1] == -1


def test_rocksample_from_rules(example):
    model = example("rocksample", as_main=False).rocksample(size=2, rocks=[(0, 0)], start=(0, 0))
    # Check the rock; sample it if it is good; then go east twice.
    exact = 0.5 * (10 * 0.95 + 10 * 0.95**3) + 0.5 * 10 * 0.95**2
    assert pomdp.solve(model, gap=1e-7).lower == pytest.approx(exact)


def test_rules_can_end():
    """A coin lies under one of two cups. Looking costs 1, and a guess ends the game."""
    model = POMDP.from_rules(
        {"left": 0.5, "right": 0.5},
        ["look", "left", "right"],
        lambda state, action: [(state, -1, 1)] if action == "look" else {"won" if action == state else "end": 1},
        lambda action, state: {state: 1},
        terminal=lambda state: state in ("won", "end"),
        state_reward=lambda state: 10 * (state == "won"),
        discount=0.9,
    )
    assert pomdp.solve(model, gap=1e-7).lower == pytest.approx(-1 + 0.9**2 * 10)


def test_the_command_solves_both_kinds(cli, tmp_path):
    assert cli("solve", TIGER, "--json", "-o", tmp_path / "tiger.dot").json["lower"] == pytest.approx(19.371, abs=1e-3)
    assert "hear-left" in (tmp_path / "tiger.dot").read_text()
    path = tmp_path / "one.mdp"
    path.write_text("discount: 0.5\nvalues: cost\nstates: 1\nactions: a b\nT: * identity\nR: a:*:* 5\nR: b:*:* 1")
    answer = cli("solve", path, "--json").json
    assert (answer["values"], answer["policy"]) == ([pytest.approx(2)], ["b"])


def test_running_out_of_time_is_told_and_the_bounds_stay_true(cli):
    with pytest.warns(ConvergenceWarning, match="allow more `seconds`"):
        solution = pomdp.solve(pomdp.read(TIGER), seconds=1e-9)
    assert (solution.converged, solution.stopped_by) == (False, "time")
    assert solution.lower < 19.371 < solution.upper
    outcome = cli("solve", TIGER, "--seconds", 1e-9, "--json")
    assert (outcome.code, outcome.json["converged"]) == (0, False)
    assert "allow more --seconds" in outcome.err
    assert "solve.py" not in outcome.err
