"""What must hold for every model: at any scale, and with parts that do not matter."""

import numpy as np
import pytest
from containers import generators
from decision_models import check_bound, extreme_model, ordinary
from hypothesis import given
from hypothesis import strategies as st
from oracles import policies as exact

from trackdown import MDP, UnboundedError
from trackdown import mdp as m

pytestmark = pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
ENGINES = [m.solve, m.policy_iteration, m.value_iteration, m.solve_average, lambda mdp: m.solve_finite(mdp, 7)]
SOLVERS = [m.solve, m.policy_iteration, lambda mdp: m.value_iteration(mdp, max_iterations=300)]


@given(generators, st.sampled_from([-1e8, 0.0, 1e3]), st.sampled_from([1e-3, 1.0, 1e9, -1.0]))
def test_shifted_scaled_and_negated_rewards(rng, shift, scale):
    transitions, rewards = ordinary(rng)
    plain, changed = MDP(transitions, rewards, 0.9), MDP(transitions, scale * (rewards + shift), 0.9, costs=scale < 0)
    for engine, steps in zip(ENGINES, [10, 10, 10, 1, 10 * (1 - 0.9**7)], strict=True):
        one, other = engine(plain), engine(changed)
        slack = one.error_bound + other.error_bound / abs(scale) + 1e-14 * abs(shift)
        assert np.abs(other.values / scale - steps * shift - one.values).max() <= slack
        assert other.error_bound <= 1e-6 + 1e-12 * abs(scale) * (1 + abs(shift))
    ends = [[each.high for each in m.discount_regimes(mdp)] for mdp in (plain, changed)]
    assert ends[1] == pytest.approx(ends[0], abs=1e-4 if shift else 1e-9)


@given(generators, st.sampled_from([1e15, -1e15]))
def test_unreachable_states_and_hopeless_actions_change_nothing(rng, far):
    transitions, rewards = ordinary(rng)
    padded = np.tile(np.eye(5), (4, 1, 1))
    padded[:3, :4, :4] = transitions
    paid = np.block([[rewards, np.full((4, 1), -1e15)], [np.full((1, 4), far)]])
    plain = MDP(transitions, rewards, 0.9)
    hopeless, unreachable = MDP(padded[:, :4, :4], paid[:4], 0.9), MDP(padded, paid, 0.9)
    for engine in ENGINES:
        assert engine(hopeless).error_bound <= 1e-6
        for other in hopeless, unreachable:
            np.testing.assert_allclose(engine(other).values[:4], engine(plain).values, atol=3e-6)
    ends = [[each.high for each in m.discount_regimes(mdp)] for mdp in (plain, hopeless, unreachable)]
    assert ends[1:] == [pytest.approx(ends[0], abs=1e-9)] * 2


@given(generators, st.sampled_from([0, 0.5, 0.99, 0.9999, 1 - 1e-9]))
def test_discounted_bounds_hold(rng, discount):
    for _ in range(3):
        mdp, tables = extreme_model(rng, discount)
        for solver in SOLVERS:
            check_bound(solver(mdp), tables, discount)
        first, plan = m.evaluate(mdp, [0] * mdp.n_states), m.solve_finite(mdp, 9)
        earned = exact.policy_values(*tables, discount, [0] * mdp.n_states)
        assert exact.distance(mdp._sign * first.values, earned) <= first.error_bound
        assert exact.distance(mdp._sign * plan.values, exact.finite_values(*tables, discount, 9)) <= plan.error_bound


@given(generators)
def test_undiscounted_bounds_hold(rng):
    for _ in range(4):
        mdp, tables = extreme_model(rng, 1, ending=0.5)
        check_bound(m.solve_average(mdp), tables, exact.NEARLY_ONE, 1 - exact.NEARLY_ONE)
        if np.abs(exact.best_values(*tables, exact.NEARLY_ONE)).max() > 1e90:
            with pytest.raises(UnboundedError):
                m.solve(mdp)
        else:
            check_bound(m.solve(mdp), tables, exact.NEARLY_ONE)
