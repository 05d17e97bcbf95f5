"""A model from rows is the model from tables."""

import numpy as np
import pandas as pd
import pytest
from decision_models import ordinary
from scipy import sparse

from trackdown import MDP, InputError, pomdp
from trackdown import mdp as m
from trackdown.core import jit

TRANSITIONS, REWARDS = ordinary(np.random.default_rng(0), 5)
STATES, ACTIONS = np.divmod(np.arange(15), 3)
ROWS, PAID = TRANSITIONS[ACTIONS, STATES], REWARDS.ravel()


def assert_same(one, other):
    np.testing.assert_array_equal(one.rewards, other.rewards)
    np.testing.assert_array_equal(one.terminal, other.terminal)
    np.testing.assert_allclose(*([each.toarray() for each in mdp.transitions] for mdp in (one, other)), atol=1e-15)
    np.testing.assert_allclose(m.solve(one).values, m.solve(other).values, atol=2e-6)


@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("costs", [True, False])
def test_rows_in_any_order_with_some_left_out(container, copy, costs):
    for picks, terminal in (np.arange(15), ()), (np.array([14, 3, 0, 7, 2, 9, 8, 12]), {3}), (np.arange(3, 15), {0}):
        available = np.isin(np.arange(15), picks).reshape(5, 3)
        indices = {"row_states": STATES[picks], "row_actions": ACTIONS[picks]}
        built = m.from_rows(
            container(ROWS[picks]), PAID[picks], 0.9, terminal=terminal, costs=costs, copy=copy, **indices
        )
        assert_same(built, MDP(TRANSITIONS, REWARDS, 0.9, available=available, terminal=terminal, costs=costs))


def test_storms_row_groups_and_unnumbered_actions():
    whole = MDP(TRANSITIONS, REWARDS)
    assert_same(m.from_rows(ROWS, PAID, row_starts=range(0, 16, 3)), whole)
    by_action = np.argsort(ACTIONS, kind="stable")
    assert_same(m.from_rows(ROWS[by_action], PAID[by_action], row_states=STATES[by_action]), whole)


def test_an_infinite_loss_takes_a_row_away():
    paid = np.where(np.arange(15) == 4, -np.inf, PAID)
    assert_same(m.from_rows(ROWS, paid, row_states=STATES), MDP(TRANSITIONS, paid.reshape(5, 3)))


def test_frames_are_read_by_their_labels():
    frame = pd.DataFrame(ROWS, index=list("abcdefghijklmno"), columns=list("vwxyz"))
    paid, owners = (pd.Series(each, frame.index)[::-1] for each in (PAID, STATES))
    built = m.from_rows(frame[list("zyxwv")], paid, row_states=owners, states=list("vwxyz"))
    assert_same(built, MDP(TRANSITIONS, REWARDS))


@pytest.mark.parametrize("mode", ["always", "never"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_only_a_clean_table_is_shared_and_only_on_request(container, mode):
    def shares(table, **options):
        with jit.compiling(mode):
            own = m.from_rows(table, PAID, row_states=STATES, **options)._pairs.rows.transitions.data
        return np.shares_memory(own, table.data)

    assert shares(container(ROWS), copy=False)
    assert not shares(container(ROWS))
    assert not shares(container(ROWS * (1 + 1e-9)), copy=False)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("row", [[0.5, 0.4, 0, 0, 0], [1.5, -0.5, 0, 0, 0], [np.nan, 1, 0, 0, 0], [0] * 5])
def test_a_row_that_is_no_distribution_is_named(container, copy, row):
    with pytest.raises(InputError, match="state 4, action 2"):
        m.from_rows(container(np.vstack([ROWS[:-1], row])), PAID, row_states=STATES, copy=copy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either row_states or row_starts"),
        ({"row_states": STATES + 1}, "holds 5"),
        ({"row_states": STATES - 1}, "count from 0"),
        ({"row_states": STATES / 2}, "whole numbers"),
        ({"row_states": STATES[1:]}, "row_states"),
        ({"row_states": STATES.clip(0, 3)}, "state 4 has no action"),
        ({"row_states": STATES, "row_actions": ACTIONS // 2}, "rows 0 and 1 are both"),
        ({"row_states": STATES, "row_actions": ACTIONS * 10**12}, "row_actions holds"),
        ({"row_states": STATES, "actions": "ab"}, "row_actions holds 2"),
        ({"row_starts": [0, 3, 6, 9, 12]}, "row_starts"),
        ({"row_starts": [0, 6, 3, 9, 12, 15]}, "must rise"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        m.from_rows(ROWS, PAID, **options)


@pytest.mark.parametrize("shuffled_columns", [False, True])
def test_numbered_frames_are_read_by_label(shuffled_columns):
    frame = pd.DataFrame(ROWS).sample(frac=1, random_state=0)
    frame = frame[[3, 0, 4, 1, 2]] if shuffled_columns else frame
    paid, states, actions = (pd.Series(each).sample(frac=1, random_state=1) for each in (PAID, STATES, ACTIONS))
    assert_same(m.from_rows(frame, paid, row_states=states, row_actions=actions), MDP(TRANSITIONS, REWARDS))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["rewards", "row_states", "row_actions"])
def test_a_column_of_a_sorted_frame_beside_a_bare_matrix_is_refused(container, name):
    frame = pd.DataFrame({"rewards": PAID, "row_states": STATES, "row_actions": ACTIONS}).sort_values("rewards")
    rows, columns = container(ROWS[frame.index]), {each: frame[each].to_numpy() for each in frame}
    assert_same(m.from_rows(rows, **columns), MDP(TRANSITIONS, REWARDS))
    with pytest.raises(InputError, match=f"{name} has an index"):
        m.from_rows(rows, **columns | {name: frame[name]})


def test_a_mapping_of_plain_rows_is_read_by_label():
    mdp = m.from_rows({"x": [0, 1], "y": [1, 0]}, {"y": 2, "x": 1}, row_states={"y": 1, "x": 0})
    assert_same(mdp, MDP([[[0, 1], [1, 0]]], [[1], [2]]))


def test_names_in_place_of_indices_are_refused():
    with pytest.raises(InputError, match="row_states must hold indices, not names"):
        m.from_rows(np.eye(2), [0, 0], row_states=["a", "b"], states="ab")


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("n", [5, 600])
def test_a_sparse_row_may_list_a_state_twice(n, copy):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        # Few loops and long links: a large chain of this kind is ordered by its strong components.
        targets = (np.arange(2 * n)[:, None] // 2 + rng.integers(-2, n, (2 * n, 2))).clip(0, n - 1)
        columns = np.tile(targets, 2).ravel().astype(np.int32)
        rows = sparse.csr_array((np.full(8 * n, 0.25), columns, np.arange(0, 8 * n + 1, 4, dtype=np.int32)), (2 * n, n))
        paid, owners = rng.normal(size=2 * n), np.arange(n).repeat(2)
        for solver, discount, terminal in (m.solve_average, 1, ()), (m.policy_iteration, 0.9, ()), (m.solve, 1, n - 1):
            twice, once = (
                m.from_rows(each, paid, discount, row_states=owners, terminal=terminal, copy=copy)
                for each in (rows, rows.toarray())
            )
            np.testing.assert_allclose(solver(twice).values, solver(once).values, atol=2e-6)
        assert all(each.has_canonical_format for each in twice.transitions)


def test_a_file_keeps_both_ways_of_walking_into_a_wall(tmp_path):
    corridor = m.from_grid("...", reward=[[0, 0, 1]])
    pomdp.write(corridor, tmp_path / "corridor.mdp")
    assert_same(pomdp.read(tmp_path / "corridor.mdp"), corridor)
