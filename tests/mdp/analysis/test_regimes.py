"""Where the optimal policy changes."""

from itertools import pairwise

import numpy as np
import pytest
import sympy
from containers import generators
from decision_models import journey
from hypothesis import given, settings
from oracles import policies as exact

from trackdown import MDP
from trackdown import mdp as m


def investment(**more):
    table = {
        ("start", "invest"): [("second", -0.6101 * 0.6199, 1)],
        ("start", "skip"): {"end": 1},
        ("second", "go"): [("third", 0.6101 + 0.6199, 1)],
        ("third", "go"): [("end", -1, 1)],
    }
    return m.from_outcomes(table | {("start", action): [("end", reward, 1)] for action, reward in more.items()})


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


def test_a_change_that_rounding_hides_is_found():
    """The cell (0, 3) turns from east to north, although the two differ by less than 1e-22."""
    grid = m.from_grid(np.ones((6, 6)), terminal={(5, 0): 1, (5, 1): -1})
    found = m.discount_regimes(grid)
    assert (len(found), found[0].high) == (12, pytest.approx(0.00573, abs=1e-5))
    for regime in found[:2]:
        for discount in 0.001, 0.00572, 0.00574, 0.1:
            best, own = (m.solve_exact(grid.with_discount(discount), policy).values for policy in (None, regime))
            assert (best == own) == (regime.low < discount < regime.high)


@pytest.mark.parametrize(("toll", "gap"), [(1e12, 1e-2), (0, 1e-9)])
def test_a_regime_within_the_rounding_of_the_values(toll, gap):
    """Investing gains `-(discount - 1/2) (discount - 1/2 - gap)`, whether or not all ways end at a large toll."""
    payments = {"invest": [-0.25 - gap / 2, 1 + gap, -1, -toll], "skip": [0, 0, 0, -toll]}
    table = {
        ((way, step) if step else "start", way): [((way, step + 1), reward, 1)]
        for way, rewards in payments.items()
        for step, reward in enumerate(rewards)
    }
    found = m.discount_regimes(m.from_outcomes(table))
    assert [each.high for each in found] == pytest.approx([0.5, 0.5 + gap, 0.999999], abs=gap / 100)
    assert [each.policy[0] for each in found] == [1, 0, 1]


@given(generators)
@settings(max_examples=10)
def test_regimes_of_random_grids_are_those_of_the_symbolic_values(rng):
    height, width = rng.integers(2, 6, 2)
    is_open = rng.random((height, width)) > 0.15
    is_open[0, 0] = is_open[-1, -1] = True
    terminal = {(0, 0): 1, (width - 1, height - 1): rng.choice([-1, 0.5])}
    grid = m.from_grid(1.0 * is_open, terminal=terminal, slip=rng.choice([0.01, 0.1]), reward=rng.choice([-1, -0.04]))
    conditions = set().union(*(value.atoms(sympy.LessThan) for value in m.symbolic_values(grid).values()))
    changes = sorted(float(each.rhs) for each in conditions if each.rhs < 0.999999)
    assert [each.high for each in m.discount_regimes(grid)[:-1]] == pytest.approx(changes, abs=1e-8)


@pytest.mark.parametrize("side", [9, 10])
def test_a_model_too_large_for_exact_arithmetic_is_right_to_rounding(side):
    grid = m.from_grid(np.ones((side, side)), terminal={(0, 0): 1}, slip=np.pi / 30)
    for regime in m.discount_regimes(grid):
        mdp = grid.with_discount((regime.low + regime.high) / 2)
        np.testing.assert_allclose(m.evaluate(mdp, regime).values, m.policy_iteration(mdp).values, atol=1e-12)


def test_regimes_of_a_cost_without_a_discount():
    found = m.regimes(lambda fare: journey(fare, discount=1), 0, 10, samples=4)
    assert [(each.policy[0], each.high) for each in found] == [(0, pytest.approx(3)), (1, 10)]


@given(generators)
def test_discount_regimes_are_complete(rng):
    """The rewards along a chain are a polynomial in the discount, so its roots can be chosen."""
    centres = rng.permutation(np.arange(0.1, 0.95, 0.2))[:2] + rng.uniform(0, 0.05)
    roots = np.sort([*centres, *(centres + 10.0 ** -rng.integers(2, 6, 2))])
    table = {(step, "go"): [(step + 1, reward, 1)] for step, reward in enumerate(np.poly(roots)[::-1])}
    found = m.discount_regimes(m.from_outcomes(table | {(0, "skip"): {"end": 1}}))
    assert [each.high for each in found[:-1]] == pytest.approx(roots, abs=1e-8)
    assert [each.policy[0] for each in found] == [0, 1, 0, 1, 0]


@given(generators)
@settings(max_examples=12)
def test_regimes_and_symbolic_values_agree_with_fractions(rng):
    transitions = rng.multinomial(2, [0.25] * 4, (2, 4)) / 2
    rewards = rng.integers(-9, 10, (4, 2)).astype(float)
    mdp, tables = MDP(transitions, -rewards, costs=True), exact.exact_tables(transitions, rewards)
    value = m.symbolic_values(mdp)[0]
    for regime in m.discount_regimes(mdp):
        for discount in map(exact.Fraction, np.linspace(regime.low + 1e-7, regime.high - 1e-7, 3)):
            best = exact.best_values(*tables, discount)
            assert np.abs(exact.policy_values(*tables, discount, regime.policy) - best).max() <= 1e-12
            assert value.subs("gamma", discount) == -best[0]


@given(generators)
@settings(max_examples=60)
def test_regimes_end_where_two_policies_tie(rng):
    """Sparse rewards make many ties, which must neither cut a regime nor move its end."""
    transitions = rng.multinomial(2, rng.dirichlet([0.2] * 8, (2, 8))) / 2
    rewards = rng.integers(-3, 4, (8, 2)) * (rng.random((8, 2)) < 0.3)
    for before, after in pairwise(m.discount_regimes(MDP(transitions, rewards))):
        for side in -1, 1:
            mdp = MDP(transitions, rewards, before.high * (1 + side * 1e-7))
            old, new = (m.evaluate(mdp, each.policy).values.sum() for each in (before, after))
            assert side * (new - old) > 0


@pytest.mark.parametrize("discount", [0.5, 1])
@pytest.mark.parametrize("fare", [lambda x: x**9, np.expm1, lambda x: 9 * (x > 1.25)])
def test_a_parameter_that_is_not_linear(fare, discount):
    """Walking costs 4, or 11 without a discount, and riding costs the fare and 4 or 8 more."""
    break_even = 3 if discount == 1 else 0
    first, second = m.regimes(lambda x: journey(fare(x) - 1, discount), 0, 3, samples=2)
    assert (first.policy[0], second.policy[0]) == (0, 1)
    assert fare(first.high - 1e-10) - 1 < break_even < fare(first.high + 1e-10) - 1


def test_a_tie_at_the_start_of_the_range_makes_no_regime():
    (only,) = m.regimes(lambda bonus: MDP([[[1]], [[1]]], [[0, max(bonus, 0)]], 0.5), -1, 1)
    assert (only.low, only.high, only.policy.tolist()) == (-1, 1, [1])
