import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import httpx
import pytest
from oracles.course_server import CONFIGS, CourseServer

from trackdown import aisysproj, wumpus
from trackdown.aisysproj import Connection

EXAMPLE = Path(__file__).parents[2] / "examples/my_agent.py"
PERCEPT = {"sensors": [{"tracker": "6,0"}, {"tracker": "7,0"}], "remaining-attempts": 3}


def test_help_loads_no_numerics():
    program = "import sys, trackdown.cli as c\ntry: c.main(['--help'])\nfinally: assert 'numpy' not in sys.modules"
    assert "wumpus" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_evaluate(cli):
    (row,) = cli("wumpus", "evaluate", "ss26-2.2.1", "--runs", 3000, "--json").json
    assert (row["environment"], row["runs"], row["top_grade"]) == ("ss26-2.2.1", 3000, 0.65)
    assert row["capture_interval"][0] < row["upper_bound"] == pytest.approx(0.708415, abs=1e-6)
    assert f"{row['expected_rate']:.4f}" in cli("wumpus", "evaluate", "ss26-2.2.1", "--runs", 3000).out


def test_evaluate_a_cave_file_whose_name_looks_like_markup(cli, tmp_path):
    (path := tmp_path / "[red]cave.toml").write_text("width = 3\nsensors = ['tracker']")
    assert str(path) in cli("wumpus", "evaluate", path, "--runs", 1, "--policy", "threshold", "--threshold", 0.7).out


def test_evaluate_explains_its_columns_and_names_its_flags(cli):
    printed = cli("wumpus", "evaluate", "ss26-2.2.1", "--runs", 10).out
    assert all(f"{column}: " in printed for column in ("Captured", "Expected", "Upper bound", "Gap", "Top grade"))
    for command in "evaluate", "watch":
        refusal = cli("wumpus", command, "ss26-2.2.1", "--threshold", 0.3).err
        assert "--threshold must be from 0 to 1, and goes only with the --policy 'threshold'" in refusal


def test_decide(cli, tmp_path):
    (path := tmp_path / "percept.json").write_text(json.dumps(PERCEPT))
    answer = cli("wumpus", "decide", path, "--json").json
    assert answer["action"] == "PORTAL 7,0"
    assert answer["portal_chance"] == answer["next_square"][0][7] == pytest.approx(0.9)
    assert "*90" in cli("wumpus", "decide", path).out


@pytest.mark.parametrize("text", ["{", "[]", '{"sensors": []}', "[" * 100_000])
def test_bad_input_exits_2_with_one_line(cli, tmp_path, text):
    (path := tmp_path / "percept.json").write_text(text)
    outcome = cli("wumpus", "decide", path)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert str(path) in outcome.err


def test_watch(cli):
    shown = cli("wumpus", "watch", "ss26-2.2.2", "--seed", 1).out
    assert "step 10" in shown
    assert "Readings: gps" in shown
    assert ("Caught!" in shown) != ("Missed" in shown)


@pytest.fixture
def play(cli, tmp_path, monkeypatch):
    def run(handler, dialect, *options, name="agent"):
        monkeypatch.setattr(aisysproj, "Connection", partial(Connection, transport=httpx.MockTransport(handler)))
        (tmp_path / f"{name}.json").write_text(json.dumps(CONFIGS[dialect]))
        return cli("wumpus", "play", tmp_path / f"{name}.json", *options)

    return run


@pytest.mark.parametrize("dialect", CONFIGS)
def test_play(play, dialect):
    server = CourseServer(dialect)
    summary = play(server, dialect, "--runs", 40, "--json").json
    assert summary["runs"] == 40
    assert summary["capture_rate"] == (sum(server.outcomes) / 40 if dialect == "1" else None)
    assert summary["expected_rate"] == pytest.approx(0.708, abs=0.08)


def test_play_tells_scores_from_captures_whether_or_not_it_knows_the_cost(play, tmp_path):
    (path := tmp_path / "dear.toml").write_text('sensors = ["tracker"]\nwaiting_cost = 0.5\npoints = [[0.1, 7]]')
    # This policy waits so long that some captures score 0 or less.
    server = CourseServer("1", wumpus.Cave.load(path))
    options = "--runs", 60, "--no-learn", "--json"
    known = play(server, "1", *options, "--cave", path, "--policy", "threshold", "--threshold", 0.7)
    assert known.json["capture_rate"] == sum(server.captures) / 60 > 0.5
    assert known.json["score"] == pytest.approx(sum(server.outcomes) / 60)
    assert known.json["expected_rate"] - known.json["expected_score"] == pytest.approx(
        known.json["capture_rate"] - known.json["score"]
    )
    assert "rules" not in known.err

    server = CourseServer("1", server.cave.but(waiting_cost=0.05))
    unknown = play(server, "1", *options)
    assert (unknown.json["capture_rate"], unknown.json["expected_score"]) == (sum(server.captures) / 60, None)
    assert "another cost for waiting" in unknown.err


def test_play_notices_other_rules(play):
    server = CourseServer()
    server.rigged = True
    result = play(server, "1", "--runs", 20, "--json")
    assert "rules may differ" in result.err
    assert (result.json["expected_rate"], result.json["expected_score"]) == (None, None)


def test_play_learns_the_sensors_and_expects_what_its_portals_had(play):
    rules = {"gps_radius": 2, "noise": {"stay": (0.2, 1), "move": (3, 20)}, "chances": 1}
    cave = wumpus.Cave(width=5, height=3, sensors=["gps", "microphones"], microphones=[(0, 0), (3, 2)], **rules)
    server, probabilities = CourseServer("1", cave), []

    def watching(request):
        for action in json.loads(request.content or "{}").get("actions", []):
            forecast = wumpus.Agent(cave).decide(asked[action["run"]]).next_square
            x, y = map(int, action["action"].split()[1].split(","))
            probabilities.append(forecast[y, x] if x < 5 and y < 3 else 0)
        reply = server(request)
        asked.update((each["run"], each["percept"]) for each in reply.json().get("action_requests", []))
        return reply

    asked = {}
    summary = play(watching, "1", "--runs", 70, "--json").json
    assert summary["learned_cave"]["gps_radius"] == 2
    assert summary["expected_rate"] == pytest.approx(sum(probabilities) / 70, abs=0.02)
    assert play(CourseServer("1", cave), "1", "--runs", 10, "--no-learn", "--json").json["expected_rate"] is None


def test_ctrl_c_gives_a_summary(play):
    server = CourseServer()

    def interrupted(request):
        if server.exchanges == 9:
            raise KeyboardInterrupt
        return server(request)

    outcome = play(interrupted, "1")
    assert outcome.code == 130
    assert f"Finished {len(server.outcomes)} runs" in outcome.out


def test_play_learns_other_rules_and_records_them(play, cli, tmp_path):
    cave = wumpus.Cave(sensors=["tracker"], width=10, height=6, motion={"stay": 0.8})
    recorded = tmp_path / "percepts.jsonl"
    outcome = play(CourseServer("0", cave), "0", "--runs", 130, "--record", recorded, "--json")
    assert "the cave is 10 x 6; stay 0.8" in outcome.err
    assert (outcome.json["learned_cave"]["width"], outcome.json["rating"]) == (10, None)
    found = cli("wumpus", "learn", recorded, "-o", tmp_path / "cave.toml", "--json").json
    assert (found["runs"], found["differs"], found["intervals"]["width"]) == (130, True, [10, 10])
    assert cli("wumpus", "learn", recorded).out == (tmp_path / "cave.toml").read_text()
    assert wumpus.Cave.load(tmp_path / "cave.toml").but(motion=cave.motion) == cave
    assert cli("wumpus", "learn", recorded, "-o", recorded).code == 2
    assert play(CourseServer("0", cave), "0", "--runs", 40, "--no-learn", "--json").json["learned_cave"] is None


@pytest.fixture
def graded(play):
    return lambda server, *options: play(server, "1", "--no-learn", *options, name="ss26-2.2.1")


def test_play_ends_with_the_rating_and_the_points(graded):
    server = CourseServer()
    server.outcomes = [1, 0] * 495
    assert "The server has 995 of your runs" in graded(server, "--runs", 5).out
    summary = graded(server, "--runs", 25, "--json").json
    assert (summary["rating"], summary["points"]) == (server.standing()["rating"], 20)


def test_play_goes_on_to_the_top_grade_or_the_cap(graded):
    server = CourseServer()
    server.outcomes = [0] * 100 + [1] * 600 + [0] * 300
    capped = graded(server, "--runs", 10, "--top-grade", "--max-runs", 25, "--json").json
    assert (capped["runs"], capped["points"]) == (25, 20)
    assert "--max-runs ended the match" in graded(server, "--runs", 1, "--top-grade", "--max-runs", 1).out
    summary = graded(server, "--runs", 10, "--top-grade", "--json").json
    assert (summary["runs"], summary["points"]) == (110, 30)


def test_a_server_without_results_gives_no_rating(graded):
    server = CourseServer()
    outcome = graded(
        lambda ask: httpx.Response(404) if ask.method == "GET" else server(ask), "--top-grade", "--runs", 3
    )
    assert (outcome.code, len(server.outcomes)) == (0, 3)
    assert "does not tell the rating" in outcome.err


def test_evaluate_an_agent_and_replay_its_worst_percept(cli, tmp_path):
    options = "--agent", f"{EXAMPLE}:act", "--runs", 150, "--worst", tmp_path
    (row,) = cli("wumpus", "evaluate", "ss26-2.2.2", *options, "--json").json
    assert row["square_loss"] == pytest.approx(0, abs=1e-9)
    assert row["moment_loss"] == pytest.approx(0.4417 - 0.327, abs=0.015)
    assert (row["points"], row["next_step"]["points"]) == (40, 55)
    worst = row["worst_percepts"][0]
    assert f"Your agent said {worst['action']}. The best was WAIT" in cli("wumpus", "watch", worst["file"]).out
    assert cli("wumpus", "decide", worst["file"], "--json").json["action"] == "WAIT"
    assert "40 of 55" in cli("wumpus", "evaluate", "ss26-2.2.2", *options).out


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("def act(percept):\n    print('thinking')\n    return 1 / 0", ['agent.py", line 3, in act', '{"sensors": [']),
        ("def act(percept):\n    exit()", ["SystemExit", '{"sensors": [']),
        ("def act(percept):\n    return 7", ["returned 7", '{"sensors": [']),
        ("def act(percept:\n", ["SyntaxError", "line 1"]),
    ],
)
def test_a_failing_agent_gets_its_traceback_and_the_percept(cli, tmp_path, code, shown):
    (tmp_path / "agent.py").write_text(code)
    outcome = cli("wumpus", "evaluate", "ss26-2.2.1", "--agent", f"{tmp_path}/agent.py:act", "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert all(each in outcome.err for each in shown)
    assert "users_code.py" not in outcome.err


def test_check(cli):
    right = cli("wumpus", "check", "ss26-2.2.2", "--forecast", f"{EXAMPLE}:forecast", "--runs", 5, "--json").json
    assert (right["largest_error"] < 1e-12, right["likely_mistake"]) == (True, None)
    shown = cli("wumpus", "check", "ss26-2.2.5", "--forecast", f"{EXAMPLE}:forecast", "--runs", 10).out
    assert "has 1 reading:" in shown
    assert "Likely mistake: a sensor left out" in shown
