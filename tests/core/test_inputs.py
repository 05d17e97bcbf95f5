import io
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from containers import as_subsets, as_tables, as_vectors, generators, names, objects
from hypothesis import given
from scipy import sparse

from trackdown import InputError
from trackdown.core.arrays import dense
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs

ABC = Labels("state", 3, "abc")
UNNAMED = Labels("state", 3)


@given(names(4), names(3), generators)
def test_every_container_gives_the_same(rows, columns, rng):
    values = rng.normal(size=(4, 3))
    states, actions = Labels("state", 4, rows), Labels("action", 3, columns)
    for kind, each in as_vectors(values[:, 0], rows, rng).items():
        assert inputs.vector(each, states, "x").tolist() == values[:, 0].tolist(), kind
    for kind, each in as_tables(values, rows, columns, rng).items():
        assert dense(inputs.table(each, states, actions, "x")).tolist() == values.tolist(), kind
    mask = values[:, 0] > 0
    for kind, each in as_subsets(mask, rows, rng).items():
        assert inputs.subset(each, states, "x").tolist() == mask.tolist(), kind


@pytest.mark.parametrize(
    ("values", "labels", "expected"),
    [
        ({"c": 1}, ABC, [0, 0, 1]),
        (pd.Series({"c": 0.75, "a": 0.25}), ABC, [0.25, 0, 0.75]),
        (pd.Series([0.5, 0.3, 0.2]), ABC, [0.5, 0.3, 0.2]),
        (pd.Series([0.5, 0.3, 0.2])[::-1], UNNAMED, [0.5, 0.3, 0.2]),
        (pd.Series({0: 0.5, 1: 0.5}), UNNAMED, [0.5, 0.5, 0]),
        (pd.DataFrame([{"b": 1, "c": 0, "a": 0}]), ABC, [0, 1, 0]),
        (sparse.csr_array([[0, 1, 0]]), ABC, [0, 1, 0]),
        (iter([0, 1, 0]), ABC, [0, 1, 0]),
        ({"2": 1}, UNNAMED, [0, 0, 1]),
        ({"cafe\u0301": 1}, Labels("state", 2, ["tea", "caf\u00e9"]), [0, 1]),
    ],
)
def test_distributions(values, labels, expected):
    assert inputs.distribution(values, labels, "belief").tolist() == expected


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        (pd.Series({"a": 1, "b": 2, "C": 3}), ABC, "unknown state 'C'"),
        (pd.Series({"a": 1, "b": 2, "c": 3}), UNNAMED, "unknown state 'a'"),
        (pd.Series([1, 2, 3], list("aba")), ABC, "state 'a' twice"),
        ({"a": 1, "c": 2}, ABC, "nothing for state 'b'"),
        (pd.Series([1, 2, 3]), Labels("state", 3, [2, 0, 1]), "may mean positions"),
        (pd.Series([1, 2]), ABC, "must list 3 numbers"),
        ({1, 2, 3}, ABC, "array of numbers"),
        (np.array([1j, 2, 3]), ABC, "complex"),
        (np.arange(3).astype("datetime64[D]"), ABC, "datetime"),
    ],
)
def test_vectors_that_would_be_a_guess(values, labels, message):
    with pytest.raises(InputError, match=message):
        inputs.vector(values, labels, "x")


def test_tables():
    partial = inputs.table({"c": {"a": 1}, "a": {"b": 2}}, ABC, ABC, "x", fill=0)
    assert partial.tolist() == [[0, 2, 0], [0, 0, 0], [1, 0, 0]]
    crosstab = pd.crosstab(["c", "a", "a"], ["a", "b", "b"])
    assert inputs.table(crosstab, ABC, ABC, "x", fill=0).tolist() == partial.tolist()
    two = Labels("state", 2)
    from_file = pd.read_csv(io.StringIO(",1,0\n0,1,2\n1,3,4"), index_col=0)
    assert inputs.table(from_file, two, two, "x").tolist() == [[2, 1], [4, 3]]
    assert inputs.table([{"p": 1, "q": 2}, {"q": 3, "p": 4}], two, None, "x").tolist() == [[1, 2], [4, 3]]
    records = np.array([(1, 2, 3)], [("c", float), ("a", float), ("b", float)])
    assert inputs.table(records, None, ABC, "x").tolist() == [[2, 3, 1]]


def test_a_stack_by_action():
    actions, two = Labels("action", 2, ["go", "stay"]), Labels("state", 2, "ab")
    frame = pd.DataFrame([[1, 2], [3, 4]], list("ba"), list("ba"))
    for stack in {"stay": np.eye(2), "go": frame}, objects([frame, np.eye(2)]):
        assert inputs.array(stack, [actions, two, two], "x").tolist() == [[[4, 3], [2, 1]], [[1, 0], [0, 1]]]
        assert inputs.names_on(stack, 1) == ["b", "a"]


def test_subsets():
    assert inputs.subset(np.array([0, 0, 1]), UNNAMED, "x").tolist() == [False, False, True]
    assert inputs.subset([0, 1], UNNAMED, "x").tolist() == [True, True, False]
    assert inputs.subset((0, 1), Labels("state", 2, [(0, 0), (0, 1)]), "x").tolist() == [False, True]
    assert inputs.subset(pd.Series(["c"], [7]), ABC, "x").tolist() == [False, False, True]
    for values, message in ([0, 1], "may be a mask"), ([True], "must list 2"), ({0: 5}, "booleans"):
        with pytest.raises(InputError, match=message):
            inputs.subset(values, Labels("state", 2), "x")


def test_names_for_a_new_model():
    assert inputs.agreed_names("state", None, ["b", "a"], ["a", "b"]) == ["b", "a"]
    assert inputs.agreed_names("state", None, None, None, ["a", "b"]) == ["a", "b"]
    assert inputs.agreed_names("state", None, [1, 0]) is None
    with pytest.raises(InputError, match="give `states`"):
        inputs.agreed_names("state", None, None, ["b", "a"], ["a", "b"])
    with pytest.raises(InputError, match="in order"):
        inputs.agreed_names("state", {"a", "b"}, None)


def test_masked_and_malformed_arrays():
    assert np.isnan(checks.numbers(np.ma.array([1, 2], mask=[0, 1]), "x")).tolist() == [False, True]
    with pytest.raises(InputError, match="malformed"):
        checks.matrix(sparse.csc_array(([1.0], [10**6], [0, 1, 1]), (2, 2)), "x")


def test_named_tuples_are_read_by_their_fields():
    weather = Labels("state", 2, ["sun", "rain"])
    belief = namedtuple("Belief", "rain sun")(0.9, 0.1)
    record = np.array([(0.9, 0.1)], [("rain", float), ("sun", float)])[0]
    for given_belief in belief, record:
        assert inputs.distribution(given_belief, weather, "belief").tolist() == [0.1, 0.9]
    assert inputs.table([belief, belief], weather, weather, "table").tolist() == [[0.1, 0.9]] * 2
    assert inputs.vector(namedtuple("Pair", "first second")(1, 2), weather, "values").tolist() == [1, 2]
    with pytest.raises(InputError, match="unknown state 'snow'"):
        inputs.vector(namedtuple("Belief", "rain snow")(1, 2), weather, "values")
