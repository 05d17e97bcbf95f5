"""The model as it is built, as a simulator, and as a saved policy knows it."""

from collections import Counter, namedtuple
from pathlib import Path

import numpy as np
import pytest
from containers import as_tables, generators, names
from hypothesis import given, settings

from trackdown import POMDP, ImpossibleEvidenceError, InputError, pomdp

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"
NAMES = {"states": ["left", "right"], "actions": ["stay", "swap"], "observations": ["dim", "bright"]}
MOVES = [[[0.9, 0.1], [0.2, 0.8]], [[0, 1], [1, 0]]]
EMISSIONS = [[[0.7, 0.3], [0.4, 0.6]], [[1, 0], [0.5, 0.5]]]


def lamp(**labels):
    return POMDP(MOVES, EMISSIONS, [[1, 0], [-2, 3]], 0.5, **labels)


@settings(max_examples=5)
@given(generators, names(3), names(3), names(2))
def test_all_actions_can_share_one_emission_matrix(rng, states, actions, observations):
    moves, shared = rng.dirichlet(np.ones(3), (3, 3)), rng.dirichlet(np.ones(2), 3)
    for kind, table in as_tables(shared, states, observations, rng).items():
        model = POMDP(moves, table, np.ones(3), states=states, actions=actions, observations=observations)
        np.testing.assert_allclose(model.emissions.toarray(), np.vstack([shared] * 3), err_msg=kind)


def test_a_shared_matrix_names_the_observations():
    model = POMDP(MOVES, {"right": {"b": 1}, "left": {"a": 0.5, "b": 0.5}}, [0, 1], states=NAMES["states"])
    assert list(model.observations) == ["b", "a"]
    assert model.update([0.5, 0.5], 1, "a").tolist() == [1, 0]


@pytest.mark.parametrize("emissions", [np.eye(3), [0.5, 0.5], [], {}, [[0.5, 0.4], [1, 0]], {0: [1, 0]}], ids=str)
def test_emissions_that_fit_no_reading_are_refused(emissions):
    with pytest.raises(InputError):
        POMDP(MOVES, emissions, [0, 1])


def test_steps_are_drawn_from_the_tables():
    model, rng = lamp(**NAMES), np.random.default_rng(0)
    drawn = Counter(model.step("right", "stay", rng) for _ in range(5000))
    expected = {
        ("left", "dim", -2): 0.14,
        ("left", "bright", -2): 0.06,
        ("right", "dim", -2): 0.32,
        ("right", "bright", -2): 0.48,
    }
    assert {outcome: count / 5000 for outcome, count in drawn.items()} == pytest.approx(expected, abs=0.02)


def test_the_update_keeps_tiny_probabilities_and_refuses_the_impossible():
    model = POMDP([np.eye(3)], [[1, 0, 0], [1, 1e-200, 0], [1, 3e-200, 0]], np.ones(3))
    assert model.update([1, 1e-200, 1e-200], 0, 1) == pytest.approx([0, 0.25, 0.75])
    with pytest.raises(ImpossibleEvidenceError):
        model.update(model.start, 0, 2)


def test_a_large_sparse_model_updates_as_a_dense_one_would():
    rng, n = np.random.default_rng(0), 200
    moves, emissions = np.eye(n)[rng.integers(n, size=(2, n))].mean(axis=0), np.eye(n)[rng.permutation(n)]
    emissions = (emissions + np.roll(emissions, 1, axis=0)) / 2
    belief = rng.dirichlet(np.ones(n))
    seen = int((belief @ moves @ emissions).argmax())
    joint = belief @ moves * emissions[:, seen]
    np.testing.assert_allclose(POMDP([moves], emissions, np.ones(n)).update(belief, 0, seen), joint / joint.sum())


def test_the_model_does_not_change():
    model = lamp()
    for array in model.start, model.emissions.data:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        model.observations = None


@pytest.mark.parametrize("kind", NAMES)
def test_a_saved_policy_refuses_other_names(tmp_path, kind):
    for saved, other in (NAMES[kind], NAMES[kind][::-1]), (NAMES[kind], ["x", "y"]), (None, [1, 0]):
        pomdp.qmdp(lamp(**{kind: saved})).save(tmp_path / "policy")
        with pytest.raises(InputError, match=f"whose {kind} have other names"):
            pomdp.Policy.load(tmp_path / "policy", lamp(**{kind: other}))


def test_a_saved_policy_knows_its_model_in_any_spelling(tmp_path):
    point = namedtuple("Point", "x y")
    model = lamp(states=[point(0, np.int64(1)), point(1, 1)], actions=["+", "-"], observations=["a b", 7])
    policy = pomdp.qmdp(model)
    policy.save(tmp_path / "policy")
    model.save(tmp_path / "model")
    pomdp.write(model, tmp_path / "model.pomdp")
    for again in POMDP.load(tmp_path / "model"), pomdp.read(tmp_path / "model.pomdp"):
        assert pomdp.Policy.load(tmp_path / "policy", again).value([0.2, 0.8]) == policy.value([0.2, 0.8])
    # These sets are equal, and print in different orders.
    pomdp.qmdp(lamp(states=[frozenset([0, 8]), object()])).save(tmp_path / "policy")
    assert pomdp.Policy.load(tmp_path / "policy", lamp(states=[frozenset([8, 0]), object()]))([0, 1]) == 1


def test_results_show_themselves():
    solution = pomdp.solve(pomdp.read(TIGER), horizon=1)
    assert repr(solution) == "Solution(-1 to -1, converged)"
    assert solution.to_frame().loc[0, "listen"].tolist() == [-1, -1]
    assert "listen" in solution._repr_html_()
    frame = pomdp.qmdp(pomdp.read(TIGER)).to_frame()
    assert frame.loc["open-left", "right"] == pytest.approx(200)


@pytest.mark.parametrize("actions", [["look", "shuffle"], [1, 0]])
def test_the_hmm_of_an_action_goes_by_the_models_names(actions):
    even, sensor = np.full((2, 2), 0.5), [[0.8, 0.2], [0.4, 0.6]]
    model = POMDP([np.eye(2), even], [sensor, even], [0, 1], states="ab", actions=actions, observations="HT")
    assert model.hmm(actions[0]).filter("TT")["b"] == pytest.approx([0.75, 0.9])
