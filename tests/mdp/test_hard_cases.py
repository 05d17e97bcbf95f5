"""Inputs that are easy to misread, and numbers that defeat a tolerance."""

import _thread
import threading
import tracemalloc
import unicodedata
from fractions import Fraction

import gymnasium
import numpy as np
import pandas as pd
import pytest
from containers import objects
from gymnasium import wrappers
from oracles import policies as exact
from scipy import sparse

from trackdown import MDP, ConvergenceWarning, InputError, UnboundedError
from trackdown import mdp as m
from trackdown.core.numerics import linear

SOLVERS = [m.solve, m.policy_iteration, m.value_iteration]
STAY, SWAP = np.eye(2), np.eye(2)[::-1]


def investment(**more):
    table = {
        ("start", "invest"): [("second", -0.6101 * 0.6199, 1)],
        ("start", "skip"): {"end": 1},
        ("second", "go"): [("third", 0.6101 + 0.6199, 1)],
        ("third", "go"): [("end", -1, 1)],
    }
    return m.from_outcomes(table | {("start", action): [("end", reward, 1)] for action, reward in more.items()})


def test_a_mask_of_ones_is_no_list_of_states():
    assert MDP([np.eye(4)], np.zeros(4), terminal=np.array([0, 0, 0, 1])).terminal.tolist() == [0, 0, 0, 1]
    walk = m.from_rules(0, "a", lambda n, _: {n + 1: 1}, states=range(4), terminal=np.array([0, 0, 0, 1]))
    assert walk.terminal.tolist() == [0, 0, 0, 1]
    with pytest.raises(InputError, match="may be a mask"):
        MDP([STAY], [0, 0], terminal=[0, 1])


def test_labels_come_from_the_tables_and_a_misspelt_one_is_refused():
    stay = pd.DataFrame(STAY, ["dry", "wet"], ["dry", "wet"])
    mdp = MDP({"stay": stay, "swap": (1 - stay).iloc[::-1]}, pd.Series({"wet": 1, "dry": 0}), 0.5)
    assert m.evaluate(mdp, pd.Series({"wet": "stay", "dry": "swap"})).values == pytest.approx([1, 2])
    with pytest.raises(InputError, match="unknown state 'wit'"):
        m.evaluate(mdp, pd.Series({"wit": "stay", "dry": "swap"}))
    with pytest.raises(InputError, match="unknown state 'wit'"):
        MDP([stay], pd.Series({"wit": 1, "dry": 0}))


def test_arrays_of_sparse_matrices_as_pymdptoolbox_makes_them():
    transitions, rewards = (objects([sparse.csr_matrix(k * each) for each in (STAY, SWAP)]) for k in (1, [[1], [3]]))
    assert m.solve(MDP(transitions, rewards, 0.5)).values == pytest.approx([4, 6])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: 10 * reward),
        lambda env: wrappers.TimeLimit(wrappers.ClipReward(env, 0, 0.5), 9),
        lambda env: wrappers.TransformAction(env, lambda action: 3 - action, env.action_space),
        gymnasium.Wrapper,
    ],
)
def test_a_wrapper_that_may_change_the_model_is_refused(wrap):
    lake = gymnasium.make("FrozenLake-v1")
    assert m.from_gymnasium(wrappers.RecordEpisodeStatistics(lake)).n_states == 16
    with pytest.raises(InputError, match="the wrapper"):
        m.from_gymnasium(wrap(lake))


def test_both_spellings_of_an_accent_are_one_state(tmp_path):
    rows = [f"{k},{unicodedata.normalize(form, 'café')},go,{k}\n" for k, form in enumerate(["NFC", "NFD"])]
    (tmp_path / "log.csv").write_text("episode,state,action,reward\n" + "".join(rows), "utf-8")
    assert m.monte_carlo(m.Episodes.read_csv(tmp_path / "log.csv")).value("café") == 0.5


@pytest.mark.parametrize(
    ("flags", "values", "cut"),
    [
        ("terminated", ["true", "False"], [False, True]),
        ("truncated", ["1", "0"], [True, False]),
        ("done", ["yes", "no"], [False, True]),
    ],
)
def test_a_file_can_say_which_episodes_were_cut_short(tmp_path, flags, values, cut):
    rows = [f"{k},s,go,1,{value}\n" for k, value in enumerate(values)]
    (tmp_path / "log.csv").write_text(f"episode,state,action,reward,{flags}\n" + "".join(rows))
    episodes = m.Episodes.read_csv(tmp_path / "log.csv")
    assert episodes.cut.tolist() == cut
    assert m.td_zero(episodes).counts.tolist() == [1]


def test_a_rare_way_to_a_better_gain():
    mdp = MDP([np.eye(3), [[1 - 1e-7, 1e-7, 0], [0, 1, 0], [0, 0, 1]]], [[1, 0.5], [2, 2], [5e4, 5e4]])
    solution = m.solve_average(mdp)
    assert solution.values == pytest.approx([2, 2, 5e4], abs=1e-9)
    assert (solution.policy[0], solution.optimal_actions(0)[-1]) == (1, 1)


def test_the_bias_is_what_is_collected_beyond_the_gain():
    solution = m.solve_average(MDP([SWAP], [3, 1], costs=True))
    assert [*solution.values, *solution.bias, *solution.q[:, 0]] == pytest.approx([2, 2, 0.5, -0.5, 2.5, 1.5])


@pytest.mark.parametrize("solver", [m.solve, m.policy_iteration])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_thirds_with_thirteen_digits(solver, container):
    thirds = container(np.kron(np.eye(2), np.full((3, 3), 0.3333333333333)))
    solution = solver(MDP([thirds], [1, 1, 1, 0, 0, 0], 0.9999))
    truth = np.repeat([1 / (1 - Fraction(0.9999)), 0], 3)
    assert exact.distance(solution.values, truth) <= solution.error_bound <= 1e-6


@pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
@pytest.mark.parametrize("solver", [*SOLVERS, lambda mdp: m.solve_finite(mdp, 1)])
@pytest.mark.parametrize("discount", [0.9, 1])
def test_large_rewards_that_nearly_cancel(solver, discount):
    bet = m.from_outcomes({("s", "bet"): [("won", 7e9, 0.3), ("lost", -3e9 + 1, 0.7)]}, discount=discount)
    solution = solver(bet)
    assert abs(solution.value("s") - 0.7) <= solution.error_bound < 1e-3


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("win", "loss", "chance"), [(1, -1, 0.5), (2, -3, 0.6), (-2, 3, 0.6), (0.7, -0.3, 0.3)])
def test_rounding_does_not_decide_a_fair_bet(solver, win, loss, chance):
    table = {("s", "bet"): [("s", win, chance), ("s", loss, 1 - chance)], ("s", "quit"): [("end", -5, 1)]}
    solution = solver(m.from_outcomes(table, discount=1))
    assert (solution.value("s"), solution("s"), solution.converged) == (0, "bet", True)


@pytest.mark.parametrize(("win", "loss", "chance"), [(1, -1, 0.5), (2, -3, 0.6), (-2, 3, 0.6)])
def test_nor_one_that_pays_a_step_later(win, loss, chance):
    table = {
        ("s", "bet"): {"won": chance, "lost": 1 - chance},
        ("s", "quit"): [("end", -5, 1)],
        ("won", "go"): [("s", win, 1)],
        ("lost", "go"): [("s", loss, 1)],
    }
    with pytest.warns(ConvergenceWarning, match="cancel"):
        solution = m.solve(m.from_outcomes(table, discount=1))
    assert (solution.value("s"), solution.error_bound) == (-5, np.inf)


@pytest.mark.parametrize("more", [{}, {"ruin": -1e15}])
def test_a_narrow_regime_is_found(more):
    mdp = investment(**more)
    assert [each.high for each in m.discount_regimes(mdp)] == pytest.approx([0.6101, 0.6199, 0.999999], abs=1e-9)
    assert [each.high for each in m.regimes(mdp.with_discount, 0.6, 0.63)] == pytest.approx([0.6101, 0.6199, 0.63])
    assert float(m.symbolic_values(mdp)["start"].subs("gamma", 0.615)) == pytest.approx(0.0049**2)


def test_a_choice_that_pays_long_after_has_its_regimes():
    table = {(step, "go"): [(step + 1, {40: -1, 41: 10}.get(step, 0), 1)] for step in range(42)}
    assert m.discount_regimes(m.from_outcomes(table | {(0, "skip"): {"end": 1}}))[0].high == pytest.approx(0.1)


def test_ties_at_discount_zero_make_no_regime():
    """At first b looks worse than a, but not once its own next choice is made well."""
    table = {
        ("s", "a"): {"end": 1},
        ("s", "b"): {"t": 1},
        ("t", "a"): [("u", 0, 1)],
        ("t", "b"): [("v", 0, 1)],
        ("u", "a"): [("end", -1, 1)],
        ("v", "a"): {"w": 1},
        ("w", "a"): [("end", 1, 1)],
    }
    (only,) = m.discount_regimes(m.from_outcomes(table))
    assert only.policy[:2].tolist() == [1, 1]


def test_symbolic_values_of_a_six_by_six_grid():
    grid = m.from_grid(np.ones((6, 6)), terminal={(5, 0): 1, (5, 1): -1})
    values = m.symbolic_values(grid)
    for discount in 0.003, 0.82, 0.95:
        for state, value in list(m.solve_exact(grid.with_discount(discount)).values.items())[::7]:
            assert values[state].subs("gamma", Fraction(str(discount))) == value


def test_a_change_that_the_regimes_leave_out_is_a_tie_below_rounding():
    """In exact arithmetic the cell (0, 3) turns from east to north at a discount of 0.00573."""
    grid = m.from_grid(np.ones((6, 6)), terminal={(5, 0): 1, (5, 1): -1})
    first = m.discount_regimes(grid)[0]
    for discount in 0.001, 0.003, 0.005, 0.0058, 0.1:
        best, own = (m.solve_exact(grid.with_discount(discount), policy).values for policy in (None, first))
        loss = max(best[state] - own[state] for state in grid.states)
        assert 0 < loss < 1e-22 if discount < 0.00573 else loss == 0


def test_exact_answers_that_would_not_finish_are_refused():
    with pytest.raises(InputError, match="beyond 81 states"):
        m.symbolic_values(m.from_grid(np.ones((10, 10))))
    with pytest.raises(InputError, match="beyond 200 states"):
        m.symbolic_values(m.from_grid(np.ones((15, 15))), "uniform")
    with pytest.raises(InputError, match="digits"):
        m.solve_exact(MDP(np.random.default_rng(0).dirichlet([1] * 120, (1, 120)), np.ones(120)))


def test_a_discount_of_nearly_one_is_not_read_as_one():
    assert m.solve_exact(MDP([[[1]]], [1], 1 - 2**-50)).values[0] == 2**50


@pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
@pytest.mark.parametrize("length", [1, 2, 300])
def test_an_ending_of_1e_minus_17(length):
    ring = m.from_rules(0, "a", lambda n, _: [((n + 1) % length, 1, 1), ("end", 1, 1e-17)], terminal="end", discount=1)
    solution = m.solve(ring)
    assert abs(solution.value(0) - 1e17) <= min(solution.error_bound + 16, 1e5)


@pytest.mark.parametrize(
    "solver", [*SOLVERS, lambda mdp: m.evaluate(mdp, "uniform"), lambda mdp: m.solve_finite(mdp, 9)]
)
@pytest.mark.parametrize("discount", [0.99, 1])
@pytest.mark.parametrize("reward", [1e308, -1e308])
def test_an_overflow_is_an_error(solver, discount, reward):
    with pytest.raises(UnboundedError, match="too large"):
        solver(MDP([[[0.9, 0.1], [0, 1]]], [reward, 0], discount, terminal=[1]))


@pytest.mark.parametrize("n", [6, 600])
def test_long_run_shares_across_rare_links(n):
    """A walk's shares are in proportion to the weights of its links."""
    weights = np.where(np.arange(n - 1) == n // 3, 1e-15, np.arange(1.0, n))
    links = sparse.diags_array([weights, weights], offsets=[-1, 1])
    chain = sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links)
    np.testing.assert_allclose(linear.long_run(chain, np.eye(n)[0]), links.sum(axis=1) / links.sum(), rtol=1e-9)


@pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
@pytest.mark.parametrize("opponent", ["minimiser", "inverse"])
@pytest.mark.parametrize("reward", [1, 1e5 + 0.1])
def test_a_game_counts_rounding(opponent, reward):
    game = m.MarkovGame(0, lambda _: {"on": 1}, lambda _: {"back": 0}, lambda _: reward, discount=0.999)
    solution = game.solve(opponent, max_iterations=40_000)
    assert exact.distance(solution.values, Fraction(reward) / (1 - Fraction(0.999))) <= solution.error_bound < 0.01
    assert solution.converged == (reward == 1)


def test_a_finite_horizon_of_costs():
    plan = m.solve_finite(MDP([STAY, SWAP], [[3, 1], [2, 5]], 0.5, costs=True), 2, final_values=[8, 0])
    assert plan.step_values.tolist() == [[2, 3], [1, 2], [8, 0]]
    assert (plan.values.tolist(), plan.value(1, 1), plan.policy.tolist()) == ([2, 3], 2, [[1, 0], [1, 0]])


def test_a_long_horizon_is_not_held_whole(monkeypatch):
    rng = np.random.default_rng(0)
    mdp = MDP([sparse.eye_array(200, format="csr")[rng.permutation(200)] for _ in "ab"], rng.normal(size=(200, 2)), 1)
    whole = m.solve_finite(mdp, 10_007)
    monkeypatch.setattr("trackdown.mdp.solvers.finite._BLOCK_VALUES", 1000)
    tracemalloc.start()
    plan = m.solve_finite(mdp, 10_007)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < whole.step_values.nbytes / 10
    assert plan.error_bound == pytest.approx(whole.error_bound)
    np.testing.assert_array_equal(plan.step_values, whole.step_values)
    np.testing.assert_array_equal(plan.policy, whole.policy)
    np.testing.assert_array_equal(plan.policy_at(5000), whole.policy[5000])


@pytest.mark.parametrize(
    "work",
    [
        lambda mdp, size: m.solve_finite(mdp, min(size, 5 * 10**6)),
        lambda mdp, size: m.q_learning(mdp, size),
        lambda mdp, size: m.q_learning(mdp, 1, max_steps=size),
        lambda mdp, size: m.monte_carlo_control(mdp, size, max_steps=size),
    ],
)
def test_ctrl_c_ends_work_that_would_take_hours(work):
    mdp = MDP(np.full((8, 400, 400), 1 / 400), np.ones(400))
    work(mdp, 2)
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        work(mdp, 10**13)
