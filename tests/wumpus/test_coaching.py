import json
import sys
from math import comb

import numpy as np
import pytest

from trackdown import Estimate, InputError, wumpus
from trackdown.wumpus import ENVIRONMENTS, AgentError, Cave
from trackdown.wumpus.coaching.grades import steps_of
from trackdown.wumpus.grading.ratings import Outcomes

TRACKER = ENVIRONMENTS["ss26-2.2.1"]
OPTIMUM = 0.708415


def where_it_is(percept):
    return f"PORTAL {percept['sensors'][-1]['tracker']}"


def test_our_own_agent_plays_the_same_runs_and_loses_nothing():
    ours = wumpus.evaluate(TRACKER, runs=1100, rng=3)
    result = wumpus.evaluate(TRACKER, wumpus.act, runs=1100, rng=3)
    assert result.capture_rate == result.best_capture_rate == ours.capture_rate
    assert result.square_loss.mean + result.moment_loss.mean == pytest.approx(0, abs=1e-12)
    assert (result.points, result.next_step, result.blunders) == (30, None, ())


def test_a_portal_at_once_loses_by_the_moment_only():
    result = wumpus.evaluate(TRACKER, agent=wumpus.Agent(policy="at-once"), runs=1500, rng=0)
    assert result.square_loss.mean == pytest.approx(0, abs=1e-12)
    assert result.moment_loss.mean == pytest.approx(OPTIMUM - 0.586, abs=0.01)
    assert (result.points, result.next_step.rating, result.next_step.points) == (20, 0.65, 30)
    assert {each.best_action for each in result.blunders} == {"WAIT"}


@pytest.mark.parametrize("agent", [where_it_is, lambda percept: "WAIT", lambda percept: "PORTAL 0,0"])
def test_the_rate_and_the_losses_add_up_to_the_optimum(agent):
    result = wumpus.evaluate(TRACKER, agent, runs=3000, rng=0)
    total = result.expected_rate.mean + result.square_loss.mean + result.moment_loss.mean
    assert total == pytest.approx(OPTIMUM, abs=0.012)
    assert result.expected_rate.mean == pytest.approx(result.capture_rate.mean, abs=0.03)
    assert result.to_frame().loc["square_loss", "value"] == result.square_loss.mean


def test_the_worst_decision_is_a_portal_that_the_wumpus_runs_out_of():
    worst = wumpus.evaluate(TRACKER, where_it_is, runs=500, rng=0).blunders[0]
    assert worst.action == "PORTAL {},{}".format(*worst.path[-2])
    decision = wumpus.Agent().decide(worst.percept)
    x, y = worst.path[-2]
    assert decision.action == worst.best_action
    assert worst.loss == pytest.approx(
        max(decision.portal_chance, decision.waiting_chance) - decision.next_square[y, x]
    )


def test_a_portal_in_a_wall_is_a_miss():
    result = wumpus.evaluate(Cave(sensors=["tracker"], walls=[(1, 1)]), lambda _: "PORTAL 1,1", runs=50, rng=0)
    assert (result.capture_rate.mean, result.points, result.steps) == (0, None, ())
    assert result.square_loss.mean > 0.5


def test_an_agent_may_take_the_course_clients_second_argument():
    calls = []
    wumpus.evaluate("ss22-light", lambda _, info: calls.append((info.run_id, info.action_number)) or "wait", runs=2)
    assert calls == [(run, chance) for run in "01" for chance in range(6)]


@pytest.mark.parametrize(
    ("name", "rating", "points"),
    [
        ("ss26-2.2.1", 0.499, 0),
        ("ss26-2.2.2", 0.3, 40),
        ("ss26-2.2.3", 0.449, 50),
        ("ss26-2.2.5", 0.5, 77),
        ("ss22-normal", 0.9, 50),
    ],
)
def test_points(name, rating, points):
    assert ENVIRONMENTS[name].points(rating) == points


def test_the_probability_of_a_step_is_the_binomial_tail():
    tail = sum(comb(1000, wins) * 0.64**wins * 0.36 ** (1000 - wins) for wins in range(650, 1001))
    outcomes = Outcomes(0.6, np.ones((2, 1)), 0.0)
    assert steps_of(TRACKER, outcomes, Estimate(100, 0.64, 0.0, binary=False))[1].probability == pytest.approx(tail)
    assert tail + 0.03 < steps_of(TRACKER, outcomes, Estimate(100, 0.64, 4.0, binary=False))[1].probability < 0.5


@pytest.mark.parametrize("answer", [None, "wait", "PORTAL 8,0", (3, 2), "portal(3, 2)"])
def test_nonsense_is_refused_with_its_percept(answer):
    with pytest.raises(AgentError, match="must return the text 'WAIT'") as caught:
        wumpus.evaluate(TRACKER, lambda percept: percept.clear() or answer)
    assert len(caught.value.percept["sensors"]) == 10


def test_an_exception_is_the_cause():
    with pytest.raises(AgentError, match="raised KeyError") as caught:
        wumpus.evaluate(TRACKER, lambda percept: percept["gps"])
    assert isinstance(caught.value.__cause__, KeyError)


def test_blunders_replace_only_their_own_kind(tmp_path):
    blunders = wumpus.evaluate(TRACKER, where_it_is, runs=50, rng=0).blunders
    (tmp_path / "cave-2.json").write_text("mine")
    assert len(wumpus.save_blunders(blunders, tmp_path, "cave")) == 5
    paths = wumpus.save_blunders(blunders[:2], tmp_path, "cave")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cave-1.json", "cave-2.json", "cave-3.json"]
    assert (tmp_path / "cave-2.json").read_text() == "mine"
    saved = json.loads(paths[1].read_text())
    assert where_it_is(saved) == blunders[1].action
    assert wumpus.Blunder.from_json(saved).path == blunders[1].path


def test_a_file_is_loaded_with_its_neighbours(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "my_own_words.py").write_text("WAIT = 'WAIT'")
    (tmp_path / "json.py").write_text(
        "from dataclasses import dataclass\nimport json, my_own_words\n"
        "@dataclass\nclass Robot:\n    word: str\n    def act(self, percept): return json.dumps(self.word)\n"
        "robot = Robot(my_own_words.WAIT)\nif __name__ == '__main__': raise SystemExit"
    )
    assert wumpus.load_function(f"{tmp_path}/json.py:robot.act")({}) == '"WAIT"'
    for reference, cause in {
        "json.py": "must be a file and",
        "json.py:act": "defines Robot",
        "no.py:f": "no such",
    }.items():
        with pytest.raises(InputError, match=cause):
            wumpus.load_function(f"{tmp_path}/{reference}")
