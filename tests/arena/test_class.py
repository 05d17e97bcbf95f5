import csv
import io
import json
import re
import shlex
import threading
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pytest
from oracles.serving import serving

from trackdown import wumpus
from trackdown.aisysproj.wire import Action, Dialect, Request, write_reply
from trackdown.arena import accounts, analyst, downloads, exports
from trackdown.arena.database import connect
from trackdown.arena.referee import Referee, current_rating

GUIDE = (Path(__file__).parents[2] / "docs/class.md").read_text("utf-8")
PLACE = "ss26-2.2.1"
URL = "--url", "https://arena.example.org"
# The Wumpus has one square, so a portal there always wins, and one on the wall always misses.
CELL = "width = 2\nheight = 1\nwalls = [[1, 0]]\nsensors = ['tracker']\nreadings = 1\nchances = 3\n"
HIT, MISS = "PORTAL 0,0", "PORTAL 1,0"


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(connect("arena.db", create=True, durable=False)) as db:
        accounts.host_built_ins(db)
        yield db


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("class") / "arena.db"
    with serving(path, "--seed", "1") as (_, url), httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        client.path = path
        yield client


def player(db, login):
    """Plays one run with the given actions, of which None abandons it. Returns the last reply."""
    referee, login = Referee(db), {key: login[key] for key in ("env", "agent", "pwd")}

    def play(*actions):
        reply = referee.exchange(login["env"], Request(**login, parallel_runs=False))
        for action in actions:
            (ask,) = reply.action_requests
            sent = {"actions": [Action(run=ask.run, act_no=ask.act_no, action=action)]}
            sent = sent if action else {"to_abandon": [ask.run]}
            reply = referee.exchange(login["env"], Request(**login, parallel_runs=False, **sent))
        return reply

    return play


def in_cell(cli, db, more="", *options):
    Path("cell.toml").write_text(CELL + more)
    return player(db, cli("arena", "add-agent", "cell.toml", "me", *options).json)


def rows_of(text, **options):
    return list(csv.DictReader(io.StringIO(text), **options))


def test_points_combine_as_in_the_two_assignments(db, cli):
    Path("roster.csv").write_text("name,id\nbest,01\nboth,02\nshort,03\nabsent,04")
    cli("arena", "add-class", "roster.csv", PLACE, "ss26-2.2.4", "ss22-light", "ss22-normal", "debug", *URL)
    cli("arena", "add-agent", PLACE, "guest")
    cli("arena", "block", PLACE, "best")
    ratings = {
        "best": {PLACE: 0.7, "ss26-2.2.4": 0.449},
        "both": {"ss22-light": 0.65, "ss22-normal": 0.33, "ss26-2.2.4": 0.3},
        "short": {PLACE: None, "debug": 1},
        "guest": {PLACE: 0.5},
    }
    for name, places in ratings.items():
        for place, rating in places.items():
            db.execute("UPDATE agents SET rating = ? WHERE name = ? AND environment = ?", (rating, name, place))
    columns = "name", "student_id", "points", "counted", "on_roster", "blocked"
    assert [[row[key] for key in columns] for row in rows_of(cli("arena", "grades").out)] == [
        ["best", "01", "60", "ss26-2.2.4", "True", "True"],
        ["both", "02", "70", "ss22-light + ss22-normal", "True", "False"],
        ["short", "03", "0", "", "True", "False"],
        ["absent", "04", "0", "", "True", "False"],
        ["guest", "", "20", PLACE, "False", "False"],
    ]
    assert [row["points"] for row in cli("arena", "grades", "--add-up", "--json").json] == [90, 130, 0, 0, 20]
    assert [row["points"] for row in cli("arena", "grades", PLACE, "--json").json] == [30, 0, 0, 0, 20]
    assert {row["points"] for row in cli("arena", "grades", "debug", "--json").json} == {None}
    assert cli("arena", "grades", "nowhere").code == 2


def test_scores_ratings_and_points_follow_the_cave(db, cli):
    play = in_cell(cli, db, "waiting_cost = 0.3\npoints = [[0.01, 5], [0.9, 7.5]]")
    kinds = {
        (HIT,): (1, "captured"),
        ("WAIT", "WAIT", HIT): (0.4, "captured"),
        ("WAIT", MISS): (-0.3, "missed"),
        ("WAIT", "WAIT", "WAIT"): (-0.9, "waited out"),
        ("WAIT", "WAIT", None): (-0.9, "abandoned"),
        (None,): (-0.3, "abandoned"),
    }
    chosen = [list(kinds)[k] for k in np.random.default_rng(0).integers(6, size=1100)]
    scores = [kinds[actions][0] for actions in chosen]
    assert [outcome for actions in chosen for outcome in play(*actions).finished_runs.values()] == scores
    runs = cli("arena", "export", "--runs", "--json").json
    assert [(run["score"], run["ending"]) for run in runs] == [kinds[actions] for actions in chosen]
    means = np.convolve(scores, np.ones(1000), "valid") / 1000
    assert current_rating(accounts.agent(db, "cell", "me")) == pytest.approx(means[-1])
    (row,) = cli("arena", "grades", "--json").json
    assert (row["cell rating"], row["points"]) == (pytest.approx(means.max()), 0)
    assert means[-1] < means.max() < 0

    Path("cell.toml").write_text(CELL + f"waiting_cost = 0.3\npoints = [[{means.max():.4f}, 7.5], [0.9, 9]]")
    assert cli("arena", "host", "cell.toml").code == 0
    assert cli("arena", "grades", "--json").json[0]["points"] == 7.5
    Path("cell.toml").write_text(CELL)
    assert "other rules" in cli("arena", "host", "cell.toml").err


def test_the_cap_holds_even_for_runs_that_were_open_before_it(db, cli):
    login, referee = cli("arena", "add-agent", PLACE, "me").json, Referee(db)

    def answer(reply):
        actions = [Action(run=ask.run, act_no=0, action=HIT) for ask in reply.action_requests]
        return referee.exchange(PLACE, Request(**login, actions=actions))

    first = referee.exchange(PLACE, Request(**login))
    assert "nobody earns points" in cli("arena", "host", PLACE, "--max-runs", 3).err
    last = answer(first)
    assert (len(last.finished_runs), last.action_requests) == (3, [])
    assert json.loads(write_reply(last, Dialect.V0))["messages"][0].startswith("info: No runs are left")
    with pytest.raises(accounts.RefusedError, match="may finish 3 here"):
        answer(first)
    cli("arena", "host", PLACE, "--max-runs", 7)
    assert len(answer(answer(last)).action_requests) == 2
    assert db.execute("SELECT count(*) FROM runs").fetchone()[0] == 7
    cli("arena", "host", PLACE, "--no-cap")
    assert len(answer(answer(last)).action_requests) == 5


def test_the_guides_requests_get_its_replies(cli, tmp_path):
    cave = re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1]
    (tmp_path / "den.toml").write_text(cave)
    config, *talk = (json.loads(text) for text in re.findall(r"```json\n(.*?)```", GUIDE, re.DOTALL))
    path = tmp_path / "a.db"
    login = cli("arena", "add-agent", tmp_path / "den.toml", config["agent"], "--secret", "--db", path, *URL).json
    assert login | {"pwd": config["pwd"]} == config
    assert len(talk) == 4
    with serving(path, "--seed", "1") as (_, url), httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        for request, reply in zip(talk[::2], talk[1::2], strict=True):
            assert client.put("/act/den", json=request | {"pwd": login["pwd"]}).json() == reply


def test_the_guides_commands_work_in_their_order(db, cli):
    Path("roster.csv").write_text(re.search(r"```text\n(.*?)```", GUIDE, re.DOTALL)[1], "utf-8")
    Path("den.toml").write_text(re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1])
    lines = re.findall(r"^trackdown (arena (?!serve).*)", GUIDE, re.MULTILINE)
    assert len(lines) > 5
    assert [line for line in lines if cli(*shlex.split(line, comments=True)).code] == []
    grades = rows_of(Path("grades.csv").read_text("utf-8-sig"))
    assert [(row["name"], row["points"]) for row in grades] == [("Zoë Groß", "0"), ("Ben Li", "0")]
    for column in [*exports.AGENT_COLUMNS, *exports.RUN_COLUMNS, *grades[0]]:
        assert f"`{re.sub(r'^.* ', 'ENV ', column)}`" in GUIDE


@pytest.mark.parametrize("dialect", ["1", "0"])
def test_our_client_stops_at_the_cap(served, cli, tmp_path, dialect):
    (cave := tmp_path / "capped.toml").write_text(CELL)
    (roster := tmp_path / "roster.csv").write_text(f"name\nv{dialect}")
    options = "--db", served.path, "--url", served.base_url, "-o", tmp_path, "--protocol", dialect, "--max-runs", 12
    (issued,) = cli("arena", "add-class", roster, cave, *options, "--json").json
    for runs in 12, 0:
        outcome = cli("wumpus", "play", issued["config"], "--json")
        assert (outcome.json["runs"], outcome.json["no_runs_left"]) == (runs, True)
        assert "an agent may finish 12 here" in outcome.err
    assert served.put("/act/capped", json=json.loads(Path(issued["config"]).read_bytes())).status_code == 410


def test_secret_rules_are_in_no_config_and_no_reply(db, cli):
    Path("roster.csv").write_text("name\nAnna")
    Path("cell.toml").write_text(CELL)
    enrol = "arena", "add-class", "roster.csv", PLACE, "cell.toml", *URL
    cli(*enrol)
    public = json.loads(Path("configs/Anna/cell.json").read_bytes())
    assert public.pop("cave")["width"] == 2
    assert "PORTAL 1,0" in player(db, public)("PORTAL 9,9").messages[0].content
    assert "still hold its rules" in cli(*enrol, "--secret").err
    assert json.loads(Path("configs/Anna/cell.json").read_bytes()) == public
    play = player(db, public)
    assert play("jump").messages[0].content == "Invalid action 'jump': send 'WAIT' or 'PORTAL 0,0', or another square"
    assert [list(play(action).finished_runs.values()) for action in ("PORTAL 9,9", MISS, HIT)] == [[0], [0], [1]]
    assert analyst.analyse(db, wumpus.solve) == 3
    assert cli("arena", "export", "--json").json[0]["expected_rate"] == pytest.approx(1 / 3)
    assert json.loads(downloads.VIEWS["/export.json"](db).body)[0]["expected_rate"] is None
    assert rows_of(downloads.VIEWS["/export.csv"](db).body.decode())[0]["expected_rate"] == ""
    for command, place in ("add-agent", "cell.toml"), ("new-password", "cell"):
        assert cli("arena", command, place, "late").json.keys() == public.keys()
    assert "only a cave file" in cli("arena", "host", PLACE, "--secret").err
    cli("arena", "host", "cell", "--public")
    assert "cave" in cli("arena", "new-password", "cell", "late").json


def test_downloads(served, cli, tmp_path):
    header = "\ufeff" + ",".join(exports.AGENT_COLUMNS) + "\r\n"
    assert served.get("/export/debug.csv").content.decode() == header
    (roster := tmp_path / "roster.csv").write_text("name,id,email\nZoë,4711,zoe@example.org", "utf-8")
    cli("arena", "add-class", roster, PLACE, *URL, "--db", served.path, "-o", tmp_path)
    download = served.get(f"/export/{PLACE}.csv")
    assert [row["agent"] for row in rows_of(download.content.decode("utf-8-sig"))] == ["Zoë"]
    assert download.headers["content-disposition"] == f'attachment; filename="results-{PLACE}.csv"'
    for address in "/export.csv", "/export.json", "/results", f"/env/{PLACE}", f"/agent/{PLACE}/Zoë":
        assert not re.search("4711|zoe@", served.get(address).raise_for_status().text)
    assert served.get("/export/nowhere.csv").status_code == 404


def test_cells_are_plain_numbers_and_harmless_text(db, cli):
    cells = {"noise": 3.77e-18, "minus": -1e-17, "small": 2e-5, "cost": -0.25, "whole": 100.0, "none": None}
    sheet = exports.Sheet([*cells, "=name"], [[*cells.values(), "=1;@2,+3"]])
    assert list(sheet.csv_lines()) == [
        "noise,minus,small,cost,whole,none,'=name\r\n",
        "0,0,0.00002,-0.25,100,,\"'=1;'@2,'+3\"\r\n",
    ]
    assert list(sheet.csv_lines(decimal_comma=True))[1].startswith("0;0;0,00002;-0,25;100;;")
    assert '"noise": 0.0, "minus": 0.0' in "".join(sheet.json_lines())
    for command in ["export"], ["export", "--runs"], ["grades"]:
        cli("arena", *command, "-o", "out.csv")
        assert Path("out.csv").read_bytes().decode() == "\ufeff" + cli("arena", *command).out
        assert Path("out.csv").read_bytes().count(b"\n") == 1
        assert cli("arena", *command, "--json").json == []


def test_a_backup_made_during_play_is_whole_and_consistent(db, cli):
    play, done, finished = in_cell(cli, db), threading.Event(), []

    def keep_playing():
        while not done.is_set():
            finished.extend(play(HIT).finished_runs)

    for _ in range(20):
        finished.extend(play(HIT).finished_runs)
    (thread := threading.Thread(target=keep_playing)).start()
    try:
        least = {number: len(finished) for number in range(3)}
        codes = [cli("arena", "backup", f"copy{number}.db").code for number in least]
    finally:
        done.set()
        thread.join()
    assert codes == [0] * 3
    assert sorted(path.name for path in Path().glob("*copy*")) == [f"copy{number}.db" for number in least]
    for number, runs in least.items():
        with closing(connect(path := Path(f"copy{number}.db"))) as copy:
            assert copy.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
            assert copy.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
            assert accounts.agent(copy, "cell", "me")["finished"] == len(list(exports.runs(copy).rows)) >= runs
        assert path.stat().st_mode & 0o777 == 0o600
    assert [cli("arena", "backup", name).code for name in ("copy0.db", "arena.db", "no/folder.db")] == [2] * 3
