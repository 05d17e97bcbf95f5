"""Tables, labels and masks are read rightly in any container, or refused by name."""

import numpy as np
import pandas as pd
import pytest
from containers import as_subsets, as_tables, as_vectors, generators, names, objects
from decision_models import ordinary
from hypothesis import given, settings
from scipy import sparse

from trackdown import MDP, InputError, solve
from trackdown import mdp as m

STAY, SWAP = np.eye(2), np.eye(2)[::-1]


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


def test_a_million_states_stay_sparse():
    assert solve(MDP([sparse.eye_array(10**6)], np.ones(10**6), 0.5)).values[[0, -1]] == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: m.from_outcomes([("s", "a", {"s": 1}), ("s", "a", {"s": 1})]), "state 's', action 'a' is given twice"),
        (lambda: m.from_outcomes({("s", "a"): {"s": 0.6, "t": 0.5}}), "state 's', action 'a' sums to 1.1"),
        (lambda: m.from_outcomes({("s", "a"): [("s", np.nan, 1)]}), "state 's', action 'a' is nan"),
        (lambda: m.from_outcomes({("s", "a"): "t"}), "state 's', action 'a': give"),
        (lambda: MDP([np.eye(2), [[1, 0], [0.5, 0.6]]], [0, 0]), "state 1, action 1 sums to 1.1"),
        (lambda: MDP([np.eye(2), [[1.5, -0.5], [0, 1]]], [0, 0]), "state 0, action 1 has -0.5"),
        (lambda: MDP([sparse.csr_array([[1, 0], [np.nan, 1]])], [0, 0]), "state 1, action 0 has nan"),
        (lambda: MDP([np.eye(2)], [[0], [np.nan]]), "state 1, action 0 is nan"),
        (lambda: MDP([np.eye(2)], [[0, 0]]), "rewards must have shape"),
        (lambda: MDP(np.eye(2), [0, 0]), "one states x states matrix for each action"),
        (lambda: MDP([np.eye(2)], [0, 0], 1.5), "discount"),
        (lambda: MDP([np.eye(2)], [[0], [-np.inf]]), "state 1 has no action"),
        (lambda: m.from_rules(0, "a", lambda n, _: {n + 1: 1}, max_states=99), "more than 99 states"),
        (lambda: m.evaluate(MDP([np.eye(2)], [0, 0]), [0, 1]), "action 1 is not available in state 1"),
    ],
)
def test_bad_input_is_refused_by_name(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_an_infinite_cost_takes_an_action_away():
    assert MDP([[[1]], [[1]]], [[np.inf, 1]], costs=True).available.tolist() == [[False, True]]


def test_a_string_can_name_the_states():
    assert list(MDP([np.eye(3)], np.ones((3, 1)), states="abc").states) == ["a", "b", "c"]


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


def test_quantecons_order_of_axes_is_refused_with_the_remedy():
    by_state = np.array([[[1, 0], [0, 1], [1, 0]], [[0, 1], [0, 1], [1, 0]]])
    rewards = [[1, 0, 0], [4, 0, 0]]
    with pytest.raises(InputError, match=r"transpose\(1, 0, 2\)"):
        MDP(by_state, rewards, 0.5)
    assert solve(MDP(by_state.transpose(1, 0, 2), rewards, 0.5)).values == pytest.approx([4, 8], abs=1e-6)


def test_a_text_does_not_turn_rewards_into_costs():
    with pytest.raises(InputError, match="costs must be True or False"):
        MDP([STAY], [1, 2], costs="False")
