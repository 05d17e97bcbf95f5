"""Values as fractions, and as functions of the discount."""

from fractions import Fraction

import numpy as np
import pytest
import sympy

from trackdown import MDP, InputError
from trackdown import mdp as m


def test_symbolic_values_of_a_six_by_six_grid():
    grid = m.from_grid(np.ones((6, 6)), terminal={(5, 0): 1, (5, 1): -1})
    values = m.symbolic_values(grid)
    for discount in 0.003, 0.82, 0.95:
        for state, value in list(m.solve_exact(grid.with_discount(discount)).values.items())[::7]:
            assert values[state].subs("gamma", Fraction(str(discount))) == value


def test_exact_answers_that_would_not_finish_are_refused():
    with pytest.raises(InputError, match="beyond 81 states"):
        m.symbolic_values(m.from_grid(np.ones((10, 10))))
    with pytest.raises(InputError, match="beyond 200 states"):
        m.symbolic_values(m.from_grid(np.ones((15, 15))), "uniform")
    with pytest.raises(InputError, match="digits"):
        m.solve_exact(MDP(np.random.default_rng(0).dirichlet([1] * 120, (1, 120)), np.ones(120)))


def test_a_discount_of_nearly_one_is_not_read_as_one():
    assert m.solve_exact(MDP([[[1]]], [1], 1 - 2**-50)).values[0] == 2**50


def test_up_or_down(example):
    script, gamma = example("up_or_down"), sympy.Symbol("gamma")
    up = gamma * (50 - sum(gamma**k for k in range(1, 101)))
    assert sympy.expand(m.symbolic_values(script.mdp, {"start": "down"})["start"] + up) == 0
    assert "up for discounts from 0.000000000 to 0.984397669\ndown for" in script.output
    assert [each.high for each in m.discount_regimes(script.world(99))[:-1]] == pytest.approx([0.984506306], abs=1e-9)


def test_optimal_values_come_in_pieces():
    mdp = m.from_outcomes({("s", "now"): [("end", 1, 1)], ("s", "later"): {"t": 1}, ("t", "go"): [("end", 2, 1)]})
    value = m.symbolic_values(mdp)["s"]
    assert [value.subs("gamma", Fraction(k, 4)) for k in (1, 3)] == [1, Fraction(3, 2)]
