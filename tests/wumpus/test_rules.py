"""The simulator and the filter's tables are written apart; here each checks the other."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from trackdown import wumpus
from trackdown.wumpus import Agent, Cave, Percept, readings

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "data/percepts.jsonl").read_text().splitlines()]
SUBSETS = [each for size in range(5) for each in combinations(["tracker", "gps", "microphones", "noise"], size)]
ODD_CAVE = {
    "width": 5,
    "height": 4,
    "walls": [(1, 0), (0, 1), (3, 2)],
    "microphones": [(2, 2), (4, 0), (3, 2)],
    "motion": {"stay": 0.2, "straight": 0.4, "left": 0.45, "right": 0.05},
    "readings": 3,
    "chances": 2,
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["environment"])
def test_beliefs_match_the_reference(case):
    decision = Agent(policy="at-once").decide(case["percept"])
    np.testing.assert_allclose(decision.next_square, case["next_square"], atol=1e-9, rtol=0)


def test_state_counts():
    assert [wumpus.stopping_problem(Cave(edition=year)).hmm.n_states for year in (2026, 2022)] == [174, 197]


def test_the_course_example_pins_the_wumpus():
    places = ["2,0", "5,1", "7,2", "6,4", "1,3", "wumpus"]
    steps = [
        {"microphones": dict(zip(places, [2, 1, 1, 1, 2, 7.873971570789526], strict=True)), "gps": "3,2"},
        {"microphones": dict(zip(places, [1, 1, 0, 0, 0, 1.844736280968114], strict=True)), "gps": "3,0"},
    ]
    percept = Percept.from_json({"sensors": steps, "remaining-attempts": 5})
    assert wumpus.stopping_problem(percept.cave).hmm.filter(percept.readings)[3, 1, "east"][-1] == pytest.approx(1)


@pytest.mark.parametrize("sensors", SUBSETS, ids="+".join)
def test_forecasts_are_calibrated_on_simulated_runs(sensors):
    cave, count = Cave(**ODD_CAVE, sensors=sensors), 20_000
    problem, runs = wumpus.stopping_problem(cave), wumpus.simulate(cave, count, rng=1)
    forecasts = problem.beliefs(runs.readings.reshape(count * cave.steps, -1))[-1] @ problem.rewards
    happened = runs.cells[:, -1, None] == np.arange(cave.grid.n_cells)
    assert forecasts[happened].min() > 0
    for low in np.arange(0, 0.9, 0.1):
        chances = forecasts[chosen := (forecasts > low) & (forecasts <= low + 0.1)]
        assert abs(happened[chosen].sum() - chances.sum()) <= 4 * np.sqrt(chances @ (1 - chances)) + 1


@pytest.mark.parametrize("sensors", SUBSETS, ids="+".join)
def test_listed_observations_add_up_to_one(sensors):
    table = wumpus.stopping_problem(Cave(**ODD_CAVE, sensors=sensors)).hmm.emission.table()
    np.testing.assert_allclose(table.sum(axis=1), 1)


def test_ten_microphones_match_numerical_integration():
    cave = Cave(microphones=[(x, 3 * x % 5) for x in range(8)] + [(0, 4), (7, 4)])
    hmm, row = wumpus.stopping_problem(cave).hmm, wumpus.simulate(cave, rng=3).readings[0, :1]
    likelihoods = np.exp(hmm.emission.log_likelihoods(row))[0]
    assert likelihoods.max() > 0
    for (x, y, action), likelihood in zip(hmm.states, likelihoods, strict=True):
        # Band edges are multiples of 1/4, so the midpoint rule on quarters is exact.
        noise = np.arange(0.625, 2, 0.25) if action == "stay" else np.arange(1.125, 10, 0.25)
        joint = np.ones(len(noise))
        for (mx, my), report in zip(cave.microphones, row[0, readings.MICROPHONES].astype(int), strict=True):
            squared = (x - mx) ** 2 + (y - my) ** 2
            far = np.where(4 * noise >= squared, [0, 0.9, 0.1][report], [0.8, 0.1, 0.1][report])
            joint *= np.where(noise >= squared, [0, 0, 1][report], far)
        assert likelihood == pytest.approx(joint.mean(), rel=1e-12)


@pytest.mark.parametrize(
    "cave", [Cave(sensors=each) for each in SUBSETS] + [Cave(edition=2022, sensors=["microphones", "tracker"])]
)
def test_percepts_survive_json(cave):
    written = Percept.of_run(cave, wumpus.simulate(cave, rng=0).readings[0], 2)
    read = Percept.from_json(json.loads(json.dumps(written.to_json())))
    assert (read.cave, read.chances_left) == (cave, cave.chances - 2)
    np.testing.assert_array_equal(read.readings, written.readings)
