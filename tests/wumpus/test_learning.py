import json
import pickle
from itertools import combinations, product
from math import exp, log

import numpy as np
import pytest

from trackdown import InputError, wumpus
from trackdown.wumpus import Cave, LearningAgent, Percept, readings
from trackdown.wumpus.learning.fit import changes
from trackdown.wumpus.learning.likelihood import LEAD_INS, Hypothesis, Likelihood
from trackdown.wumpus.learning.noise import log_prior_of_end
from trackdown.wumpus.learning.search import log_prior

BOTH = Cave(sensors=["microphones", "gps"])


def percepts_of(cave, runs, seed=0):
    drawn = wumpus.simulate(cave, runs, rng=seed).readings
    return [Percept.of_run(cave, rows, run % cave.chances).to_json() for run, rows in enumerate(drawn)]


def play(agent, cave, runs, seed=0):
    """The share of the runs that the agent wins."""
    drawn, wins = wumpus.simulate(cave, runs, rng=seed), 0
    for rows, cells in zip(drawn.readings, drawn.cells, strict=True):
        for chance in range(cave.chances):
            portal = wumpus.read_action(cave, agent(Percept.of_run(cave, rows, chance).to_json()))
            if portal:
                wins += portal == cave.grid.point(cells[cave.readings + chance])
                break
    return wins / runs


@pytest.mark.parametrize(
    "cave",
    [
        BOTH.but(walls=[(3, 2), (4, 2), (0, 0)], motion={"stay": 0.7, "straight": 0.3, "left": 0.3, "right": 0.05}),
        Cave(width=10, height=6),
        Cave(width=5, height=7, walls=[(4, 6)], sensors=["gps"]),
        Cave(edition=2022, width=12, sensors=["tracker", "microphones"], microphones=[(11, 0)], readings=6, chances=3),
        Cave(sensors=["tracker"], motion={"stay": 0.0, "straight": 0.8, "left": 0.2, "right": 0.0}),
        BOTH.but(motion={"straight": 0.4, "back": 0.3}),
        Cave(sensors=["gps"], gps_radius=0),
        Cave(width=4, height=3, sensors=["noise", "gps"], gps_radius=3, noise={"stay": (2, 5), "move": (4, 13)}),
    ],
)
def test_learn_finds_the_cave(cave, tmp_path):
    found = wumpus.learn(percepts_of(cave, 400))
    assert found.cave.but(motion=cave.motion) == cave
    assert (found.differs, found.fits, found.impossible_runs) == (True, True, 0)
    for name, value in cave.motion:
        low, high = found.intervals[name]
        assert abs(found.estimates[name] - value) < high - low < 0.15
    found.save(tmp_path / "cave.toml")
    assert Cave.load(tmp_path / "cave.toml") == found.cave


def test_with_a_tracker_the_estimate_is_the_share_of_stays():
    # In a corridor of two squares, the Wumpus must stop after each move, and the first reading hides where it began.
    cave = Cave(width=2, height=1, sensors=["tracker"], readings=100, chances=1, motion={"stay": 0.3})
    runs = wumpus.simulate(cave, 60, rng=0)
    stayed = np.diff(runs.cells[:, :-1]) == 0
    again = stayed[:, 1:][stayed[:, :-1]]
    found = wumpus.learn([Percept.of_run(cave, rows, 0) for rows in runs.readings])
    low, high = found.intervals["stay"]
    assert found.estimates["stay"] == pytest.approx(again.mean(), abs=0.003)
    assert high - low == pytest.approx(2 * 1.96 * again.std() / len(again) ** 0.5, rel=0.25)
    assert found.intervals["straight"][1] - found.intervals["straight"][0] > 0.9


def test_intervals_cover_the_truth():
    cave = Cave(width=5, height=4, sensors=["gps"], motion={"stay": 0.6, "straight": 0.4, "left": 0.25, "right": 0.15})
    found = [wumpus.learn(percepts_of(cave, 150, seed), cave).intervals for seed in range(15)]
    covered = [each[name][0] <= value <= each[name][1] for each in found for name, value in cave.motion]
    assert sum(covered) >= 52
    assert all(each["stay"][1] - each["stay"][0] < 0.25 for each in found)


def test_few_runs_leave_much_open():
    found = wumpus.learn(percepts_of(Cave(), 3))
    assert not found.differs
    assert len(found.possible_walls) > 10
    assert found.intervals["width"][0] == 8 < found.intervals["width"][1]
    assert found.to_frame().loc["stay", "assumed"] == 0.5


def test_the_prior_adds_up_to_at_most_one():
    """That is what makes the test's level true. Each of the factors is summed by itself."""
    assumed = Cave(width=3, height=2, sensors=["gps"], walls=[(1, 1)])
    base = log_prior(Hypothesis(assumed), assumed, 10)

    def total(caves):
        return sum(exp(log_prior(Hypothesis(cave), assumed, 10) - base) for cave in caves)

    squares = list(product(range(3), range(2)))
    walls = total(assumed.but(walls=some) for count in range(6) for some in combinations(squares, count))
    sizes = total(assumed.but(width=width, height=height) for width in range(2, 40) for height in range(2, 40))
    tenths = [each for each in product(np.arange(11) / 10, repeat=4) if sum(each[1:]) < 1.01]
    names = "stay", "straight", "left", "right"
    motions = total(assumed.but(motion=dict(zip(names, each, strict=True))) for each in tenths)
    radii = total(assumed.but(gps_radius=radius) for radius in range(11))
    # Each of the four grids has the same share.
    # Half of the prior is on the starts with origins.
    assert 0.4 < exp(base) * 2 * len(LEAD_INS) * walls * sizes * radii * (1 + 4 * (motions - 1)) <= 1


def test_the_prior_of_a_noise_adds_up_to_at_most_one():
    ends = {0, 1e6, *(float(f"{digits}e{power}") for digits in range(10, 100) for power in range(-3, 5))}
    assert 0.9 < sum(exp(log_prior_of_end(end, 2.0)) for end in ends) <= 1


def test_the_likelihood_of_a_tracked_run_is_the_product_of_its_steps():
    steps = [{"tracker": square} for square in ("3,2", "3,2", "4,2", "5,2", "5,1", "5,1")]
    percept = Percept.from_json({"sensors": steps, "remaining-attempts": 1})
    at_rest = Likelihood([percept.readings], percept.cave)(Hypothesis(percept.cave, lead_in=0))
    assert at_rest == pytest.approx(log(1 / 40 * 0.5 * 0.125 * 0.6 * 0.1 * 0.2))


def test_another_start_is_not_taken_for_other_rules():
    late = wumpus.simulate(Cave(sensors=["tracker"], readings=40), 3000, rng=0).readings[:, 30:40]
    assert not wumpus.learn([Percept(Cave(sensors=["tracker"]), rows, 5) for rows in late]).differs


def test_a_garbled_run_changes_nothing():
    percepts = percepts_of(BOTH, 200)
    percepts[7]["sensors"][3]["gps"] = "40,40"
    found = wumpus.learn(percepts)
    assert (found.differs, found.impossible_runs, found.cave.width, found.cave.walls) == (False, 1, 8, ())


def test_percepts_of_one_run_count_once():
    runs = wumpus.simulate(BOTH, 30, rng=0).readings
    every = [Percept.of_run(BOTH, rows, chance) for chance in range(3) for rows in runs]
    assert wumpus.learn(every).to_toml() == wumpus.learn(every[-30:] * 2).to_toml()
    assert wumpus.learn(every).runs == 30


def test_a_microphone_may_be_missing_from_a_run():
    percepts = percepts_of(Cave(width=10, height=6), 200)
    for step in percepts[0]["sensors"]:
        del step["microphones"]["1,3"]
    found = wumpus.learn(percepts)
    assert (found.cave.width, len(found.cave.microphones), found.impossible_runs) == (10, 5, 0)


def test_recordings_in_each_form(tmp_path):
    percepts, path = percepts_of(BOTH, 20), tmp_path / "percepts"
    lines = list(map(json.dumps, percepts))
    for text in "\ufeff" + "\r\n\r\n".join(lines), json.dumps(percepts, indent=2):
        path.write_text(text, encoding="utf-8", newline="")
        assert wumpus.learn(path).to_toml() == wumpus.learn(percepts).to_toml()
    path.write_text("\n".join([*lines[:2], lines[2][:50]]))
    with pytest.raises(InputError, match="percepts: line 3: is not valid JSON"):
        wumpus.learn(path)
    with pytest.raises(InputError, match="no percepts"):
        wumpus.learn([])


def test_recording_adds_to_a_recording_and_to_nothing_else(tmp_path):
    first, second = percepts_of(BOTH, 2)
    (path := tmp_path / "percepts.jsonl").write_text(json.dumps(first))
    with wumpus.recording(path) as keep:
        keep(second)
        assert list(map(json.loads, path.read_text().splitlines())) == [first, second]
    path.write_text("my notes")
    with pytest.raises(InputError, match="not a recording"), wumpus.recording(path):
        pass
    assert path.read_text() == "my notes"


@pytest.mark.parametrize(
    ("cave", "said"),
    [
        (Cave(sensors=["tracker"], motion={"stay": 0.9}), "stay 0.9, straight 0.6"),
        (Cave(sensors=["tracker"], width=10, height=6, walls=[(2, 2)]), "the cave is 10 x 6; walls at 2,2"),
        (Cave(sensors=["tracker", "microphones"], width=11, microphones=[(10, 4)]), "the cave is 11 x 5"),
    ],
)
def test_the_agent_learns_while_it_plays(cave, said, caplog):
    agent = LearningAgent()
    play(agent, cave, 240)
    assert agent.learned == cave
    assert said in caplog.text
    copy = pickle.loads(pickle.dumps(agent))
    assert play(copy, cave, 200, seed=1) == play(wumpus.Agent(cave), cave, 200, seed=1)


def test_under_the_published_rules_it_plays_as_the_plain_agent(caplog):
    agent = LearningAgent()
    assert play(agent, BOTH, 250) == play(wumpus.Agent(), BOTH, 250)
    assert (agent.learned, agent.switches) == (None, 0)
    assert "rules" not in caplog.text


def feed(agent, cave, runs):
    for rows in runs:
        agent(Percept(cave, rows, 1).to_json())


@pytest.mark.parametrize("origins", [[(0, 0)], [(7, 4)], [(0, y) for y in range(5)]])
def test_a_start_on_few_squares_is_not_taken_for_walls(origins):
    model = Hypothesis(Cave(), origins=tuple((square, 1.0) for square in origins)).hmm()
    runs = model.sample(np.full(960, 12), rng=0).observations.reshape(960, 12, -1)
    agent = LearningAgent()
    feed(agent, Cave(), runs)
    assert agent.switches == 0
    found = wumpus.learn([Percept(Cave(), rows, 3) for rows in runs])
    assert (found.differs, found.fits, found.cave.walls) == (False, True, ())
    assert found.cave.motion.straight == pytest.approx(0.6, abs=0.03)


def test_a_louder_wumpus_is_not_taken_for_walls(caplog):
    runs = wumpus.simulate(Cave(noise={"move": (1, 20)}), 480, rng=0).readings[:, :12]
    agent = LearningAgent()
    feed(agent, Cave(), runs)
    assert agent.learned.but(readings=10, chances=5) == Cave(noise={"move": (1, 20)})
    assert "the noise after a move is 1 to 20" in caplog.text


def test_microphones_of_another_kind_are_not_taken_for_walls(caplog):
    runs = wumpus.simulate(Cave(), 60, rng=0).readings[:, :12]
    reports = runs[:, :, readings.MICROPHONES]
    reports[(reports == 0) & (np.random.default_rng(0).random(reports.shape) < 0.5)] = 1
    agent = LearningAgent()
    feed(agent, Cave(), runs)
    assert (agent.learned, agent.fits) == (None, False)
    assert "follow other rules" in caplog.text
    found = wumpus.learn([Percept(Cave(), rows, 3) for rows in runs])
    assert not found.fits
    assert "follow other rules" in found.to_toml()


def test_a_wumpus_that_leaps_fits_no_cave_but_its_size_is_learned():
    cave, rng = Cave(width=12, height=5, sensors=["tracker"]), np.random.default_rng(0)
    pacing = [[f"{x + step % 2 * 2},{y}" for step in range(10)] for x, y in rng.integers([10, 5], size=(60, 2))]
    percepts = [{"sensors": [{"tracker": each} for each in run], "remaining-attempts": 1} for run in pacing]
    assert not wumpus.learn(percepts).fits
    agent = LearningAgent()
    for percept in percepts:
        agent(percept)
    assert agent.learned.but(readings=10, chances=5) == cave


@pytest.mark.parametrize("walls", ["######\n#....#\n#....#\n######", [(x, y) for x in range(7) for y in (1, 3)]])
def test_walls_that_are_as_assumed_are_not_named_as_a_change(walls):
    assumed = Cave(walls=walls, sensors=["gps"])
    assert changes(assumed, assumed.but(gps_radius=2)) == ["the GPS radius is 2"]
    assert changes(assumed, assumed.but(walls=[]))[-1] == "it has no walls"


def test_a_microphone_outside_the_cave_is_named_where_nothing_else_differs():
    found = Cave(width=9, walls=[(8, y) for y in range(5)], microphones=[(8, 0)])
    assert changes(Cave(), found) == ["a microphone stands outside the 8 x 5 cave"]


def test_microphones_beyond_a_small_cave_do_not_hide_its_size():
    small = BOTH.but(walls=[(x, y) for x in range(8) for y in range(5) if x > 5 or y > 3])
    assert "differ: the cave is 6 x 4; stay" in wumpus.learn(percepts_of(small, 200)).verdict
