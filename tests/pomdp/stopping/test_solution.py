"""What a stopping solution shows, keeps and refuses."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from trackdown import HMM, InputError, SolutionLike
from trackdown.core.storage import archive
from trackdown.hmm import Gaussian
from trackdown.pomdp import StoppingProblem, StoppingSolution, solve_stopping


def machine(sensor=((0.8, 0.2), (0.3, 0.7)), states=("sound", "worn"), actions=("ship", "scrap")):
    model = HMM([0.5, 0.5], [[0.95, 0.05], [0, 1]], sensor, states=states)
    return StoppingProblem(model, [[10, -2], [-20, 4]], chances=3, actions=actions)


@pytest.fixture
def saved(tmp_path):
    solve_stopping(machine()).save(tmp_path / "policy")
    return tmp_path / "policy"


def test_a_solution_is_frozen_and_is_its_policy():
    solution = solve_stopping(machine())
    assert isinstance(solution, SolutionLike)
    assert [solution({"worn": 1}, 3), solution([0.7, 0.3], 3), solution([0.7, 0.3], 1)] == ["scrap", None, "ship"]
    for owner, name in (solution, "bound"), (solution.policy, "problem"), (solution.policy.problem, "chances"):
        with pytest.raises(AttributeError):
            setattr(owner, name, None)


def test_the_table_says_when_runs_stop_and_how():
    """The first observation tells nothing, and the second tells all."""
    model = HMM([0.25, 0.75, 0, 0], np.eye(4)[[2, 3, 2, 3]], np.eye(3)[[0, 0, 1, 2]])
    problem = StoppingProblem(model, np.eye(2)[[0, 1, 0, 1]], chances=3, actions=["left", "right"])
    table = solve_stopping(problem).to_frame()
    assert table.index.tolist() == [3, 2, 1]
    assert table.loc[2].to_dict() == pytest.approx({"left": 0.25, "right": 0.75}, abs=0.06)
    assert table.loc[2].sum() == pytest.approx(1)


def test_decisions_show_actions_by_name():
    decisions = solve_stopping(machine()).policy.decide([[0, 1], [0.7, 0.3]], 3)
    assert repr(decisions) == "Decisions(stop in 1 of 2 beliefs)"
    table = decisions.to_frame()
    assert table[["action", "stops"]].to_numpy().tolist() == [["scrap", True], ["ship", False]]
    assert table["now"].tolist() == pytest.approx([4, 1])


@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        ({"actions": ["scrap", "ship"]}, "action 'scrap' is number 1"),
        ({"actions": ["keep", "ship"]}, "action 'ship' is number 0"),
        ({"states": ["worn", "sound"]}, "state 'worn' is number 1"),
    ],
)
def test_names_that_changed_places_are_refused(saved, names, complaint):
    with pytest.raises(InputError, match=complaint):
        StoppingSolution.load(saved, machine(**names))


def test_new_names_are_used(saved):
    assert StoppingSolution.load(saved, machine(states=None, actions=["sell", "melt"]))([0, 1], 3) == "melt"


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content["stages"].pop(),
        lambda content: content["stages"][0].update(alpha_vectors=np.zeros((1, 1), np.float32)),
        lambda content: content["channel"].update(table=content["channel"]["table"][:, :1]),
        lambda content: content["baseline"].update(values=np.zeros(3)),
    ],
)
def test_tables_of_the_wrong_shape_are_refused(saved, damage):
    content = archive.load(saved, "stopping policy", 2, dict, [dict])
    damage(content)
    archive.save(saved, "stopping policy", 2, content)
    with pytest.raises(InputError, match="damaged"):
        StoppingSolution.load(saved, machine())


def test_threads_can_solve_side_by_side():
    problems = [machine(Gaussian([0, distance], 1)) for distance in (1, 2)] * 2

    def bounds(problem):
        solution = solve_stopping(problem, effort=0.02)
        return solution.lower, solution.upper

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bounds, problems)) == [bounds(problem) for problem in problems]
