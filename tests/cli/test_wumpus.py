import json
import subprocess
import sys
from functools import partial

import httpx
import pytest
from oracles.course_server import CONFIGS, CourseServer

from trackdown import aisysproj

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
    def run(handler, dialect, *options):
        monkeypatch.setattr(
            aisysproj, "Connection", partial(aisysproj.Connection, transport=httpx.MockTransport(handler))
        )
        (tmp_path / "agent.json").write_text(json.dumps(CONFIGS[dialect]))
        return cli("wumpus", "play", tmp_path / "agent.json", *options)

    return run


@pytest.mark.parametrize("dialect", CONFIGS)
def test_play(play, dialect):
    server = CourseServer(dialect)
    summary = play(server, dialect, "--runs", 40, "--json").json
    assert summary["runs"] == 40
    assert summary["capture_rate"] == (sum(server.outcomes) / 40 if dialect == "1" else None)
    assert summary["expected_rate"] == pytest.approx(0.708, abs=0.08)


def test_play_notices_other_rules(play):
    server = CourseServer()
    server.rigged = True
    assert "rules may differ" in play(server, "1", "--runs", 20).err


def test_ctrl_c_gives_a_summary(play):
    server = CourseServer()

    def interrupted(request):
        if server.exchanges == 9:
            raise KeyboardInterrupt
        return server(request)

    outcome = play(interrupted, "1")
    assert outcome.code == 130
    assert f"Finished {len(server.outcomes)} runs" in outcome.out
