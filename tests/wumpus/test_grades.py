"""The ladder of agents, and its probabilities of passing, against simulated students."""

import tomllib

import numpy as np
import pytest
from scipy import stats

from trackdown import InputError, wumpus
from trackdown.wumpus import Cave, Percept
from trackdown.wumpus.grading.proposal import _clearest_step
from trackdown.wumpus.grading.ratings import Outcomes, count_outcomes, reach_probabilities

WAITS = np.array([[0.1, 0.1, 0.8, 0], [0.6, 0.3, 0.1, 0]])


@pytest.fixture(scope="module")
def course():
    return wumpus.grades("ss26-2.2.5", samples=3000)


@pytest.mark.parametrize(("rate", "cost"), [(0.56, 0), (0.15, 0), (0.6, 0.001), (0.45, 0.2)])
def test_the_best_window_is_that_of_simulated_students(rate, cost):
    rng, students = np.random.default_rng(0), 3000
    caught = rng.random((students, 4000)) < rate
    draws = rng.random(caught.shape)
    waits = np.where(caught, np.searchsorted([0.6, 0.9], draws), np.searchsorted([0.1, 0.2], draws))
    sums = np.pad(caught - cost * waits, [(0, 0), (1, 0)]).cumsum(axis=1)
    windows = (sums[:, 1000:] - sums[:, :-1000]) / 1000
    ratings = (windows.mean() + np.arange(-0.03, 0.07, 0.004)).round(3)
    for runs in 1000, 1100, 1600, 2000, 2300, 4000:
        reached = windows[:, : runs - 999].max(axis=1)[:, None] >= ratings - 1e-9
        computed = reach_probabilities(Outcomes(rate, WAITS, cost), ratings, runs)
        np.testing.assert_allclose(computed, reached.mean(axis=0), atol=0.03)


def test_portals_whose_probability_is_rounded_to_above_1_are_sure():
    counts = count_outcomes(np.full(9, np.nextafter(1, 2)), np.ones(9, int), 5)
    assert reach_probabilities(Outcomes.of(counts, 0.01), [0.98, 0.995]).tolist() == [1, 0]


def test_one_window_is_binomial_and_sure_things_are_sure():
    tails = stats.binom.sf([549, 550], 1000, 0.54)
    np.testing.assert_allclose(reach_probabilities(Outcomes(0.54, WAITS, 0), [0.55, 0.5504]), tails)
    for rate, expected in (0, [1, 0, 0]), (1, [1, 1, 1]), (0.5, [1, 1, 0]):
        assert reach_probabilities(Outcomes(rate, WAITS, 0), [0, 0.3, 1], 10**6).round(9).tolist() == expected


def test_the_ladder_has_the_known_rates(course):
    scores = {rung.name: rung.score.mean for rung in course.rungs}
    known = {
        "the optimum": 0.607,
        "a threshold": 0.592,
        "at once": 0.5,
        "GPS left out": 0.467,
        "microphones left out": 0.436,
    }
    assert {name: scores[name] for name in known} == pytest.approx(known, abs=0.012)


def test_independent_microphones_earn_full_marks_today_and_not_under_the_proposal(course):
    assert course.present[-1].passing["independent microphones"] > 0.99
    top = course.proposed[-1]
    assert (top.points, top.passing["a threshold"] >= 0.95) == (80, True)
    assert top.passing["independent microphones"] < 0.5
    assert course.proposed[0].passing["a guess"] < 0.01
    assert any({"the optimum", "a threshold"} <= set(group) for group in course.alike)
    assert not any({"a threshold", "at once"} <= set(group) for group in course.alike)
    assert course.to_frame().loc["at once", "present 0.55"] == course.present[-1].passing["at once"]


def test_a_rung_scores_what_an_agent_with_its_mistake_does():
    cave = Cave(walls="m...\n.#..\n...m", readings=3, chances=3, waiting_cost=0.02, motion={"back": 0.15})
    rung = next(each for each in wumpus.grades(cave).rungs if each.name == "no prediction step")

    def agent(percept):
        present, _ = wumpus.believed_squares(Percept.from_json(percept, cave))
        y, x = divmod(int(present.argmax()), cave.width)
        return f"PORTAL {x},{y}" if present.max() >= rung.threshold or percept["remaining-attempts"] == 1 else "WAIT"

    played = wumpus.evaluate(cave, agent=agent, runs=2000, rng=1).expected_score
    assert rung.score.mean == pytest.approx(played.mean, abs=2 * played.margin + rung.score.margin)


def test_a_step_is_not_lowered_until_a_lucky_agent_is_sure_to_pass():
    passing = np.array([[1, 1, 1, 0.96, 0.5], [1, 1, 0.45, 0.2, 0], [1, 0, 0, 0, 0]])
    assert _clearest_step(passing, 0) == 3
    assert _clearest_step(passing[[0, 2]], 0) == 2


def test_more_runs_raise_the_steps():
    few, many = (wumpus.grades("ss26-2.2.1", runs=runs, samples=500).proposed[-1].rating for runs in (1000, 50_000))
    assert many > few + 0.04
    with pytest.raises(InputError, match="from 1,000"):
        wumpus.grades("ss26-2.2.1", runs=999)


def test_the_printed_table_can_be_pasted_into_the_cave_file(cli, tmp_path):
    (path := tmp_path / "cave.toml").write_text('sensors = ["tracker"]\nwaiting_cost = 0.03\n[motion]\nstay = 0.4\n')
    printed = cli("wumpus", "grades", path, "--samples", 500).out
    assert "capture rate" not in printed
    path.write_text(path.read_text() + printed[printed.index("[points]") :])
    again = cli("wumpus", "grades", path, "--samples", 500, "--json").json
    assert again["present"] == again["proposed"] != []
    assert tomllib.loads(again["toml"])["points"] == tomllib.loads(path.read_text())["points"]


def test_no_table_is_proposed_without_sensors():
    found = wumpus.grades(Cave(sensors=[]), samples=100)
    assert found.proposed == ()
    assert {"the optimum", "a guess"} <= set(found.alike[0])
