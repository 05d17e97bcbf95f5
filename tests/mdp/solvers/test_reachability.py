"""Reaching a goal, against every policy's own chain."""

from itertools import product

import gymnasium
import numpy as np
import pytest

from trackdown import MDP, InputError
from trackdown import mdp as m
from trackdown.core import jit


def small(rng):
    """With traps, free loops, terminal states and missing actions."""
    n = rng.integers(2, 7)
    transitions = rng.multinomial(rng.integers(1, 4, (2, n)), np.full(n, 1 / n)).astype(float)
    transitions /= transitions.sum(axis=2, keepdims=True)
    goal, terminal = np.arange(n) == rng.integers(n), rng.random(n) < 0.12
    return transitions, rng.choice([0, 0, 1, 2.5], (n, 2)), goal, terminal


def outcome(transitions, costs, goal, stopped, policy):
    """One policy's probability of reaching the goal, and its expected cost."""
    states = np.arange(len(goal))
    chain = transitions[policy, states] * ~(goal | stopped)[:, None]
    leads = np.linalg.matrix_power(np.eye(len(goal)) + chain, len(goal)) > 0
    hopeful = leads[:, goal].any(axis=1)
    sure = ~leads[:, ~hopeful].any(axis=1)
    system = np.eye(len(goal)) - chain * hopeful[:, None]
    cost = np.linalg.solve(system, costs[states, policy] * (sure & ~goal))
    return np.linalg.solve(system, goal), np.where(sure, cost, np.inf)


@pytest.mark.parametrize("worst", [False, True])
@pytest.mark.parametrize(("mode", "seeds"), [("always", 150), ("never", 45)])
def test_against_every_policy(worst, mode, seeds):
    infinite = between = 0
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        transitions, costs, goal, terminal = small(rng)
        avoid, as_costs = rng.random(len(goal)) < 0.15, bool(seed % 2)
        mdp = MDP(transitions, costs if as_costs else -costs, 0.5, terminal=terminal, costs=as_costs)
        with jit.compiling(mode):
            found = m.reach_probability(mdp, goal, avoid=avoid, minimise=worst), m.reach_cost(mdp, goal, maximise=worst)
        policies = list(map(list, product(range(2), repeat=len(goal))))
        for kind, (solution, stopped) in enumerate(zip(found, (terminal | avoid, terminal), strict=True)):
            every = [outcome(transitions, costs, goal, stopped, policy)[kind] for policy in policies]
            truth = np.min(every, axis=0) if kind != worst else np.max(every, axis=0)
            own = outcome(transitions, costs, goal, stopped, np.maximum(solution.policy, 0))[kind]
            assert solution.converged
            np.testing.assert_allclose(solution.values, truth, atol=1e-11, err_msg=seed)
            np.testing.assert_allclose(own, truth, atol=1e-11, err_msg=seed)
            at_start = mdp.start[mdp.start > 0] @ truth[mdp.start > 0]
            assert solution.lower - 1e-14 <= at_start <= solution.upper + 1e-14
        infinite += np.isinf(found[1].values).any()
        between += ((found[0].values > 0) & (found[0].values < 1)).any()
    assert min(infinite, between) >= seeds / 45


def test_a_tiny_probability_keeps_its_digits():
    """The gambler's ruin, with the odds 1 to 3."""
    ruin = m.from_rules(1, "b", lambda cash, _: {cash + 1: 0.25, cash - 1: 0.75}, terminal={0, 100})
    solution, truth = m.reach_probability(ruin, lambda cash: cash >= 100), 2 / (3**100 - 1)
    assert truth * (1 - 1e-9) < solution.lower <= truth <= solution.upper < truth * (1 + 1e-9)


def test_what_is_certain_is_exactly_one():
    ruin = m.from_rules(1, "b", lambda cash, _: {cash + 1: 0.3, cash - 1: 0.7}, terminal={0, 9})
    solution = m.reach_probability(ruin, {0, 9})
    assert (set(solution.values), solution.upper) == ({1.0}, 1)


def test_an_outcome_that_ends_in_the_goal_reaches_it():
    """The published best rate for the slippery 4 x 4 lake is 14 / 17."""
    lake = m.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    solution = m.reach_probability(lake, 15)
    assert solution.value(0) == pytest.approx(14 / 17, abs=1e-12)
    assert m.evaluate(lake.with_discount(1), solution).value(0) == pytest.approx(14 / 17, abs=1e-9)
    cliff = m.from_gymnasium(gymnasium.make("CliffWalking-v1"))
    assert m.reach_cost(cliff, 47).value(36) == 13


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: m.reach_cost(MDP([np.eye(2)], [1, 0]), {1}), "costs=True"),
        (lambda: m.reach_cost(MDP([np.eye(2)], [-1, 0], costs=True), {1}), "negative cost -1"),
        (lambda: m.reach_probability(MDP([np.eye(2)], [1, 0]), set()), "no state"),
        (lambda: m.reach_probability(MDP([np.eye(2)], [1, 0]), "home"), "unknown state"),
        (lambda: m.reach_probability(MDP([np.eye(2)], [1, 0]), {1}, avoid=np.ones(3, bool)), "avoid"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("goal", [lambda _: "no", lambda _: np.nan, lambda state: state, lambda _: None, True])
def test_a_goal_that_is_no_clear_condition_is_refused(goal):
    with pytest.raises(InputError, match=r"True or False|is no state"):
        m.reach_probability(MDP([np.eye(3)], np.zeros(3)), goal)


def test_a_probability_below_the_range_of_floats_is_not_called_exactly_zero():
    ladder = m.from_rules(0, ["climb"], lambda rung, _: {rung + 1: 1e-100, "fallen": 1}, terminal={5, "fallen"})
    solution = m.reach_probability(ladder, goal=5)
    assert solution.value(2) == pytest.approx(1e-300, rel=1e-9, abs=0)
    assert solution.lower == 0 < solution.upper < 1e-250
    assert solution.errors[ladder.states.index("fallen")] == 0
