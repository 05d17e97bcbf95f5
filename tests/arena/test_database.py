import json
import lzma
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from trackdown import wumpus
from trackdown.aisysproj.wire import Action, Request
from trackdown.arena import accounts, analyst, database
from trackdown.arena.database import connect
from trackdown.arena.referee import Referee, ending

STORED = Path(__file__).parents[1] / "stored/arena-version-1"
ANSWERS = json.loads((STORED / "answers.json").read_text())


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.db").write_bytes(lzma.decompress((STORED / "arena.db.xz").read_bytes()))
    return path


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return [db.execute("PRAGMA user_version").fetchone(), *db.iterdump()]


def tables(db):
    db.row_factory = sqlite3.Row
    names = "environments", "agents", "runs", "blocks"
    return {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in names}


def test_the_upgrade_keeps_every_cell_and_the_results(old, cli):
    with closing(sqlite3.connect(old)) as db:
        before = tables(db)
    with closing(connect(old)) as db:
        after = tables(db)
    assert dump(old)[0] == (2,)
    for name, rows in before.items():
        assert [{key: row[key] for key in rows[0]} for row in after[name]] == rows
    for agent in after["agents"]:
        runs = [run for run in before["runs"] if run["agent"] == agent["id"] and run["chance"] is not None]
        squares = sum((run["square_loss"] + run["moment_loss"]) ** 2 for run in runs)
        assert agent["squared_losses"] == pytest.approx(squares)
    exported = {row["id"]: row for row in cli("arena", "export", "--db", old, "--json").json}
    for row in ANSWERS["export"]:
        kept = "agent", "blocked", "runs", "rating", "current_rating", "analysed", "expected_rate", "square_loss"
        kept += ("expected_margin",) * (row["analysed"] >= 30)
        assert {key: exported[row["id"]][key] for key in kept} == pytest.approx({key: row[key] for key in kept})


def test_old_endings_are_told_where_they_can_be_and_not_guessed(old):
    with closing(connect(old)) as db:
        for run, (truth, chances_left) in ANSWERS["endings"].items():
            unknown = chances_left == 1 and truth in ("abandoned", "waited out")
            found = ending(db.execute("SELECT * FROM runs WHERE id = ?", (run,)).fetchone())
            assert found == ("no portal" if unknown else truth)


def test_old_agents_play_on_in_their_open_runs(old, tmp_path):
    with closing(connect(old)) as db:
        for name, text in ANSWERS["caves"].items():
            (cave := tmp_path / f"{name}.toml").write_text(text)
            assert accounts.host_cave(db, cave) == name
        referee = Referee(db)
        for place, expected in ANSWERS["open"].items():
            reply = referee.exchange(place, Request(**ANSWERS["logins"][place]))
            assert reply.model_dump() == expected
            actions = [Action(run=ask.run, act_no=ask.act_no, action="PORTAL 0,0") for ask in reply.action_requests]
            reply = referee.exchange(place, Request(**ANSWERS["logins"][place], actions=actions))
            assert list(reply.finished_runs) == expected["active_runs"]
        assert analyst.analyse(db, wumpus.solve) == 6


def test_an_upgrade_that_fails_or_is_killed_changes_nothing(old, monkeypatch, cli):
    before = dump(old)
    program = """if True:
        import os, sys
        from trackdown.arena import database
        db = database.connect(sys.argv[1], upgrade=False)
        db.execute("PRAGMA cache_size = 1")
        db.set_trace_callback(lambda statement: statement == "COMMIT" and os._exit(9))
        database._upgrade(db)"""
    assert (subprocess.run([sys.executable, "-c", program, old], check=False).returncode, dump(old)) == (9, before)
    monkeypatch.setattr(database, "STEPS", (database.STEPS[0], database.STEPS[1] + "SELECT nothing;\n"))
    assert (cli("arena", "agents", "--db", old).code, dump(old)) == (2, before)


def test_several_programs_can_upgrade_at_once(old):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: connect(old).close(), range(6)))
    assert dump(old)[0] == (2,)


def test_a_write_protected_old_arena_can_be_read(old, cli, monkeypatch):
    # As SQLite opens a write-protected file. Its permissions would not stop the superuser.
    before, plain = old.read_bytes(), sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **more: plain(path and f"{path.as_uri()}?mode=ro", uri=True, **more)
    )
    assert len(cli("arena", "export", "--db", old, "--json").json) == 4
    assert (cli("arena", "block", "nook", "Zoë", "--db", old).code > 0, old.read_bytes() == before) == (True, True)
