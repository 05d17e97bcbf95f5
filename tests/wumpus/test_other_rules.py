"""A GPS radius, noise ranges, turning back and a cost for waiting, in every part that plays by the rules."""

import json

import numpy as np
import pytest
from oracles.expectimax import stopping_value
from oracles.wumpus_rules import tables

from trackdown import InputError, wumpus
from trackdown.wumpus import Agent, Cave, Percept, readings
from trackdown.wumpus.policies import best_threshold

RULES = {
    "motion": {"stay": 0.3, "straight": 0.35, "left": 0.05, "right": 0.15, "back": 0.4},
    "noise": {"stay": (0, 0.7), "move": (0.9, 4.5)},
    "gps_radius": 2,
    "waiting_cost": 0.02,
}
TINY = Cave(walls="m..\n.#.", **RULES, readings=1, chances=3)
TRACKED = Cave(sensors=["tracker"], waiting_cost=0.04, points={0.3: 10, 0.63: 20})
OWN = Cave(walls="m....\n..#..\n....m", sensors=["gps", "microphones"], **RULES, readings=4, chances=3)


@pytest.fixture
def cave_file(tmp_path):
    (path := tmp_path / "own.toml").write_text(
        'sensors = ["tracker"]\nwaiting_cost = 0.04\n[points]\n0.3 = 10\n0.63 = 20'
    )
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"waiting_cost": 0.0},
        {"waiting_cost": 1.0},
        {"microphones": [(0, 0), (2, 1)]},
        {"sensors": ["microphones", "noise"], "chances": 2},
        {"sensors": ["gps"], "chances": 2, "waiting_cost": 0.001},
        {"sensors": ["gps"], "gps_radius": 0, "chances": 4},
        {"sensors": ["tracker", "microphones"], "readings": 2},
    ],
    ids=str,
)
def test_the_optimum_is_that_of_enumeration_and_the_simulator_agrees(changes):
    cave = TINY.but(**changes)
    optimum = stopping_value(*tables(cave), cost=cave.waiting_cost)
    result = wumpus.evaluate(cave, runs=30_000, rng=0)
    assert result.upper_bound.exact
    assert result.upper_bound.value == pytest.approx(optimum, abs=1e-9)
    assert result.score.mean == pytest.approx(optimum, abs=4 * result.score.standard_error)
    assert result.capture_rate.mean == pytest.approx(result.expected_rate.mean, abs=0.012)


@pytest.mark.parametrize("sensors", ["gps", "microphones", "microphones, noise", "gps, microphones, noise"])
def test_forecasts_are_calibrated_on_simulated_runs(sensors):
    cave, count = OWN.but(sensors=sensors), 20_000
    problem, runs = wumpus.stopping_problem(cave), wumpus.simulate(cave, count, rng=1)
    np.testing.assert_allclose(problem.hmm.emission.table().sum(axis=1), 1)
    forecasts = problem.beliefs(runs.readings.reshape(count * cave.steps, -1))[-1] @ problem.rewards
    happened = runs.cells[:, -1, None] == np.arange(cave.grid.n_cells)
    assert forecasts[happened].min() > 0
    for low in np.arange(0, 0.9, 0.05):
        chances = forecasts[chosen := (forecasts > low) & (forecasts <= low + 0.05)]
        assert abs(happened[chosen].sum() - chances.sum()) <= 4 * np.sqrt(chances @ (1 - chances)) + 1


def test_a_planned_policy_scores_its_bound_and_waits_less_for_a_cost():
    free, dear = (wumpus.evaluate(OWN.but(waiting_cost=cost), runs=40_000, rng=0) for cost in (0, 0.03))
    assert not dear.upper_bound.exact
    assert dear.score.mean == pytest.approx(dear.upper_bound.value, abs=0.01)
    assert dear.score.mean == pytest.approx(dear.expected_score.mean, abs=4 * dear.score.standard_error)
    assert dear.expected_score.mean < dear.expected_rate.mean < free.expected_rate.mean
    assert free.expected_score == free.expected_rate
    assert "score" in dear.to_frame().index
    assert "score" not in free.to_frame().index


def test_the_best_threshold_allows_for_the_cost():
    threshold, score = best_threshold(TRACKED)
    result = wumpus.evaluate(TRACKED, wumpus.policy_for(TRACKED, "threshold", threshold=threshold), rng=0)
    assert score == pytest.approx(result.score.mean, abs=0.012)
    assert result.expected_score.mean == pytest.approx(score, abs=0.004)


def test_the_best_threshold_never_pays_for_a_useless_wait():
    assert best_threshold(Cave(width=20, height=20, sensors=[], waiting_cost=0.1), runs=10)[1] > 0


def test_an_agent_that_always_waits_pays_for_every_chance():
    result = wumpus.evaluate(TRACKED, agent=lambda percept: "WAIT", runs=400, rng=0)
    assert (result.capture_rate.mean, result.expected_rate.mean, result.points) == (0, 0, 0)
    assert (result.score.mean, result.expected_score.mean) == pytest.approx((-0.2, -0.2))
    assert result.moment_loss.mean == pytest.approx(
        result.upper_bound.value + 0.2, abs=4 * result.moment_loss.standard_error
    )


def test_an_agent_that_ignores_the_cost_loses_by_the_moment_and_gets_the_points_of_its_score():
    result = wumpus.evaluate(TRACKED, agent=Agent(), runs=600, rng=0)
    assert result.expected_rate.mean == pytest.approx(0.7084, abs=0.015)
    assert result.expected_score.mean + result.moment_loss.mean == pytest.approx(result.upper_bound.value)
    assert result.moment_loss.mean > 0.002
    assert (result.points, result.next_step.points) == (10, 20)
    assert result.next_step.probability < 0.5
    aware = wumpus.evaluate(TRACKED, agent=Agent(TRACKED), runs=200, rng=0)
    assert (aware.moment_loss.mean, aware.score.mean) == pytest.approx((0, aware.best_score.mean))


def test_a_percept_is_read_by_the_caves_rules():
    percept = {"sensors": [{"gps": "-2,-2"}], "remaining-attempts": 1}
    decision = Agent(OWN).decide(percept)
    assert decision.ignored_steps == ()
    assert Agent().decide(percept).ignored_steps == (0,)
    assert (decision.waiting_chance, decision.waiting_value, decision.cost_so_far) == (None, -0.02, 0.04)
    with pytest.raises(InputError, match="another cave"):
        Agent(OWN.but(gps_radius=1)).decide(Percept.from_json(percept, OWN))


@pytest.mark.parametrize(
    ("assumed", "mistake", "advice"),
    [
        ({"gps_radius": 3}, "wrong radius of the GPS", "5 x 5"),
        ({"noise": {}}, "wrong ranges of the noise", "0.9 to 4.5 after a move"),
        ({"motion": {}}, "wrong probabilities of motion", "rules"),
        ({}, None, None),
    ],
)
def test_check_knows_a_filter_made_for_other_rules(assumed, mistake, advice):
    agent = Agent(OWN.but(**assumed), "at-once")
    result = wumpus.check(OWN, lambda percept: agent.decide(percept).next_square, runs=12)
    assert result.likely_mistake == mistake
    assert advice in result.advice[mistake] if mistake else result.shortest is None


def test_a_learned_cave_keeps_the_rules_that_were_given(tmp_path):
    secret = OWN.but(sensors="gps, microphones, noise", noise={"move": (1, 4000)}, readings=10, points={0.2: 2.5})
    percepts = [Percept.of_run(secret, run, 0).to_json() for run in wumpus.simulate(secret, 300, rng=0).readings]
    found = wumpus.learn(percepts, secret.but(motion={}, walls=[]))
    assert (found.fits, found.cave.but(motion=secret.motion)) == (True, secret)
    assert found.cave.motion.back == pytest.approx(0.4, abs=0.06)
    found.save(tmp_path / "found.toml")
    assert Cave.load(tmp_path / "found.toml") == found.cave


def test_gymnasium_rewards_add_up_to_the_score_and_readings_stay_in_their_space():
    from trackdown.gym import WumpusEnv

    env = WumpusEnv(OWN.but(sensors="gps, noise", gps_radius=4, noise={"move": (20, 30)}))
    for seed in range(30):
        observation, _ = env.reset(seed=seed)
        assert env.observation_space.contains(observation)
        assert observation["readings"][:4].min() > observation["readings"][4:].max()
    assert [env.step(15)[1:3] for _ in range(3)] == [(-0.02, False), (-0.02, False), (-0.02, True)]


def test_a_far_fix_is_drawn_with_its_numbers():
    from trackdown.plot import cave_belief

    rows = readings.blank(OWN, 1)
    rows[0, readings.GPS] = -2, 1
    assert "GPS fix: -2,1" in cave_belief(Percept(OWN, rows, 1)).get_legend_handles_labels()[1]


def test_the_commands_tell_scores_from_captures(cli, cave_file, tmp_path):
    (row,) = cli("wumpus", "evaluate", cave_file, "--json").json
    assert row["expected_score"] == pytest.approx(row["upper_bound"])
    assert row["score"] < row["capture_rate"] - 0.01
    assert (row["expected_rate"], row["top_grade"]) == (pytest.approx(row["capture_rate"], abs=0.012), 0.63)
    assert "Score (95%)" in cli("wumpus", "evaluate", cave_file).out
    assert "the score is" in cli("wumpus", "watch", cave_file, "--seed", 0).out

    (tmp_path / "idle.py").write_text("act = lambda percept: 'WAIT'")
    coached = cli(
        "wumpus", "evaluate", cave_file, "--agent", tmp_path / "idle.py:act", "--runs", 40, "--worst", tmp_path
    )
    assert "Expected score      -0.200" in coached.out
    saved = tmp_path / "own-1.json"
    assert json.loads(saved.read_text())["remaining-attempts"] == 1
    assert "Waiting: -0.040 after its cost" in cli("wumpus", "decide", saved).out
