"""What must hold for every model: in any container, at any scale, and with parts that do not matter."""

from itertools import pairwise

import numpy as np
import pytest
from containers import as_subsets, as_tables, as_vectors, generators, names, objects
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import policies as exact
from scipy import sparse

from trackdown import MDP, UnboundedError
from trackdown import mdp as m

pytestmark = pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
SOLVERS = [m.solve, m.policy_iteration, lambda mdp: m.value_iteration(mdp, max_iterations=300)]
ENGINES = [m.solve, m.policy_iteration, m.value_iteration, m.solve_average, lambda mdp: m.solve_finite(mdp, 7)]


def ordinary(rng, n=4, width=3):
    transitions = rng.dirichlet([0.3] * n, (width, n))
    return transitions, rng.normal(size=(n, width))


def extreme(rng):
    """Probabilities down to 1e-12, perhaps typed with 13 digits, and rewards over twenty orders of magnitude."""
    n = rng.integers(2, 5)
    rare = 10.0 ** -rng.choice([0, 0, 1, 4, 7, 12], (2, n, n)) * rng.uniform(0.5, 1, (2, n, n))
    transitions = np.where(rng.random((2, n, n)) < 0.35, rare, 0) + np.eye(n)[rng.integers(n, size=(2, n))]
    transitions /= transitions.sum(axis=2, keepdims=True)
    if rng.random() < 0.3:
        transitions = np.vectorize(lambda each: float(f"{each:.13g}"))(transitions)
    shape = (2, n, n) if rng.random() < 0.3 else (n, 2)
    orders = rng.integers(-10, 11, shape) * (rng.random(shape) < rng.choice([0.3, 1]))
    return transitions, rng.choice([-1, -1, 0, 1], shape) * rng.uniform(1, 2, shape) * 10.0**orders


def extreme_model(rng, discount, ending=0.3):
    """A model, and its tables in fractions with rewards to maximise."""
    (transitions, rewards), sign = extreme(rng), rng.choice([1, -1])
    terminal = rng.random(transitions.shape[1]) < rng.choice([0, ending])
    matrices = list(map(sparse.csr_array, transitions)) if rng.random() < 0.5 else transitions
    mdp = MDP(matrices, sign * rewards, discount, terminal=terminal, costs=sign < 0)
    return mdp, exact.exact_tables(transitions, rewards, terminal)


def check_bound(solution, tables, discount, scale=1):
    """The values are the optimum, and what the policy earns."""
    values = solution.mdp._sign * solution.values
    earned = exact.policy_values(*tables, discount, np.maximum(solution.policy, 0))
    for truth in exact.best_values(*tables, discount), earned:
        assert exact.distance(values, scale * truth) <= solution.error_bound + 1e-40


@given(generators, names(4), names(3))
@settings(max_examples=12)
def test_a_model_is_the_same_in_every_container(rng, states, actions):
    (transitions, rewards), terminal = ordinary(rng), [False, False, True, False]
    plain = MDP(transitions, rewards, terminal=np.array(terminal), start=transitions[0, 0])
    matrices = [as_tables(each, states, states, rng) for each in transitions]
    choices = {
        "transitions": [
            *([each[kind] for each in matrices] for kind in matrices[0]),
            objects([each["csr"] for each in matrices]),
            {actions[action]: matrices[action]["frame"] for action in rng.permutation(3)},
        ],
        "rewards": as_tables(rewards, states, actions, rng).values(),
        "terminal": as_subsets(terminal, states, rng).values(),
        "start": [each for each in as_vectors(plain.start, states, rng).values() if not isinstance(each, tuple)],
    }
    parts = {"transitions": transitions, "rewards": rewards, "terminal": terminal, "start": plain.start}
    for part, containers in choices.items():
        for container in containers:
            mdp = MDP(**parts | {part: container}, states=states, actions=actions)
            np.testing.assert_allclose(mdp._pairs.matrix.toarray(), plain._pairs.matrix.toarray())
            np.testing.assert_array_equal(mdp.rewards, plain.rewards)
            np.testing.assert_allclose(mdp.start, plain.start)


@given(generators, names(4), names(3))
def test_policies_and_values_are_the_same_in_every_container(rng, states, actions):
    transitions, rewards = ordinary(rng)
    mdp = MDP(transitions, rewards, 0.9, states=states, actions=actions)
    policy, values = rng.dirichlet([1] * 3, 4), rng.normal(size=4)
    earned = np.linalg.solve(np.eye(4) - 0.9 * np.einsum("sa,ast->st", policy, transitions), (policy * rewards).sum(1))
    q = rewards + 0.9 * (transitions @ values).T
    for each in as_tables(policy, states, actions, rng).values():
        np.testing.assert_allclose(m.evaluate(mdp, each).values, earned)
    for each in as_vectors(values, states, rng).values():
        np.testing.assert_allclose(m.solve_finite(mdp, 1, final_values=each).values, q.max(axis=1))
        np.testing.assert_array_equal(m.greedy(mdp, each), q.argmax(axis=1))
    for each in as_tables(q, states, actions, rng).values():
        np.testing.assert_allclose(m.state_values(mdp, each), q.max(axis=1))
        np.testing.assert_array_equal(m.greedy(mdp, each), q.argmax(axis=1))


@given(generators, names(4), names(3))
def test_a_solution_serves_the_same_model_in_another_order(rng, states, actions):
    (transitions, rewards), s, a = ordinary(rng), rng.permutation(4), rng.permutation(3)
    solution = m.policy_iteration(MDP(transitions, rewards, 0.9, states=states, actions=actions))
    labels = {"states": [states[k] for k in s], "actions": [actions[k] for k in a]}
    other = MDP(transitions[np.ix_(a, s, s)], rewards[np.ix_(s, a)], 0.9, **labels)
    np.testing.assert_allclose(m.evaluate(other, solution).values, solution.values[s])
    np.testing.assert_allclose(m.bellman(other, solution), solution.values[s])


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


@given(generators)
def test_a_saved_model_keeps_its_bounds(tmp_path_factory, rng):
    (mdp, tables), path = extreme_model(rng, 0.9999), tmp_path_factory.mktemp("models") / "model.npz"
    mdp.save(path)
    check_bound(m.solve(MDP.load(path)), tables, 0.9999)
