import asyncio
import csv
import io
import json
import mimetypes
import shutil
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import pytest
from oracles.serving import serving

from trackdown import wumpus
from trackdown.aisysproj.wire import Action, Request
from trackdown.arena import accounts, analyst, browser_games, server, standings
from trackdown.arena.database import connect
from trackdown.arena.group_commit import GroupCommit
from trackdown.arena.referee import Referee

PLACE = "ss26-2.2.1"
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    path = tmp_path_factory.mktemp("arena") / "arena.db"
    with serving(path) as (_, url), httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        client.get("/")
        client.path = path
        yield client


@pytest.fixture
def enrol(arena, request):
    def add(name=request.node.name, place=PLACE):
        with closing(connect(arena.path)) as db:
            login = {"protocol_version": 1, "agent": name[-60:], "pwd": accounts.add_agent(db, place, name[-60:])}
        return lambda actions=(), **more: arena.put(f"/act/{place}", json=login | {"actions": list(actions)} | more)

    return add


def answer(reply, action):
    return [{"run": each["run"], "act_no": each["act_no"], "action": action} for each in reply["action_requests"]]


def test_the_config_tells_our_client_a_hosted_caves_rules(arena, cli, tmp_path):
    (cave := tmp_path / "nook.toml").write_text("width = 2\nheight = 1\nsensors = ['tracker']\nmotion.stay = 1")
    (config := tmp_path / "me.json").write_text(
        cli("arena", "add-agent", cave, "me", "--db", arena.path, "--url", arena.base_url).out
    )
    summary = cli("wumpus", "play", config, "--runs", 10, "--json").json
    assert (summary["expected_rate"], summary["capture_rate"]) == (1, 1)


@pytest.mark.parametrize(("dialect", "place"), [("1", "debug"), ("0", "ss22-light"), ("2022", "ss22-light")])
def test_our_client_plays_in_every_dialect(arena, cli, tmp_path, dialect, place):
    made = cli("arena", "add-agent", place, dialect, "--db", arena.path, "--url", arena.base_url, "--protocol", dialect)
    (tmp_path / "agent.json").write_text(made.out)
    summary = cli("wumpus", "play", tmp_path / "agent.json", "--runs", 60, "--json").json
    assert (summary["runs"], summary["far_below_expected"]) == (60, False)
    assert arena.get(f"/results/{place}").json()[dialect] == {"rating": 0, "fully-evaluated": False, "total-runs": 60}
    assert made.json["pwd"].encode() not in b"".join(each.read_bytes() for each in arena.path.parent.iterdir())


def test_the_official_behaviour(enrol):
    act = enrol()
    first = act().json()
    assert len(first["action_requests"]) == 5
    assert act().json() == first
    rejected = act(answer(first, "wait")).json()
    assert (rejected["action_requests"], rejected["messages"][0]["type"]) == (first["action_requests"], "error")
    partly = act(answer(first, "PORTAL 0,0")[:2]).json()
    assert (partly["action_requests"], len(partly["finished_runs"])) == (first["action_requests"][2:], 2)
    again = act(answer(first, "PORTAL 0,0")[:2]).json()
    assert ([each["content"][:19] for each in again["messages"]], again["finished_runs"]) == (
        ["Wrong action number"] * 2,
        {},
    )
    reply = act(to_abandon=partly["active_runs"], parallel_runs=False).json()
    assert (set(reply["finished_runs"].values()), len(reply["action_requests"])) == ({0}, 1)
    for _ in range(5):
        reply = act(answer(reply, "WAIT"), parallel_runs=False).json()
    assert list(reply["finished_runs"].values()) == [0]


def test_refusals(arena, enrol):
    act = enrol()
    responses = [
        act(pwd="wrong"),
        act(agent="nobody"),
        act(protocol_version=7),
        act([{"run": "1", "act_no": 0, "action": ""}] * 101),
        act([{"run": "1"}]),
        arena.put("/act/nowhere", json={"agent": "a", "pwd": "b"}),
        arena.put(f"/act/{PLACE}", content="[" * 5000, headers=JSON),
        arena.put(f"/act/{PLACE}", content="[]", headers=JSON),
        arena.put(f"/act/{PLACE}", content=b'{"agent": "\\ud800", "pwd": ""}', headers=JSON),
        arena.put(f"/act/{PLACE}", content=" " * 1_000_001, headers=JSON),
    ]
    assert [each.json()["errorcode"] for each in responses] == [401, 401, *[400] * 7, 413]
    assert [each.status_code for each in responses] == [401, 401, *[400] * 7, 413]


def test_what_the_official_server_refuses_is_refused(arena, enrol):
    act = enrol()
    run = act().json()["active_runs"][0]
    assert act([{"run": int(run), "act_no": 0, "action": "WAIT"}]).status_code == 400
    assert act(to_abandon=[int(run)]).status_code == 400
    assert act([{"id": f"{run}#0", "action": "WAIT"}], protocol_version=0).status_code == 400
    body = act().request.content
    kinds = ["", "text/plain", "application/x-www-form-urlencoded", "Application/JSON; charset=utf-8"]
    replies = [
        arena.put(f"/act/{PLACE}", content=body, headers={"content-type": kind} if kind else {}) for kind in kinds
    ]
    assert [each.status_code for each in replies] == [415, 415, 415, 200]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_arena_is_whole_in_its_one_file(tmp_path, cli, stop):
    path = tmp_path / "a.db"
    with serving(path) as (process, url), httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        login = cli("arena", "add-agent", PLACE, "late", "--db", path).json
        reply = client.put(f"/act/{PLACE}", json=login).json()
        for _ in range(20):
            reply = client.put(f"/act/{PLACE}", json=login | {"actions": answer(reply, "PORTAL 0,0")}).json()
        # SQLite would tidy up by itself if the server's connection were the last one.
        with closing(connect(path)) as other:
            other.execute("SELECT * FROM runs").fetchall()
            process.send_signal(stop)
            assert process.wait(60) == 0
            shutil.copy(path, tmp_path / "copy.db")
    assert [
        (row["agent"], row["runs"]) for row in cli("arena", "export", "--db", tmp_path / "copy.db", "--json").json
    ] == [("late", 100)]


def test_a_group_shares_one_durable_commit_before_any_reply(tmp_path):
    with closing(connect(tmp_path / "a.db", create=True)) as db:
        accounts.host_built_ins(db)
        requests = [Request(agent=name, pwd=accounts.add_agent(db, PLACE, name)) for name in "abc"]
        requests.insert(1, Request(agent="a", pwd="wrong"))
        group, events = GroupCommit(Referee(db)), []
        db.set_trace_callback(lambda statement: statement == "COMMIT" and events.append(statement))

        async def ask(request):
            try:
                events.append(len((await group.exchange(PLACE, request)).action_requests))
            except accounts.RefusedError as error:
                events.append(error.status)

        async def ask_all():
            await asyncio.gather(*map(ask, requests))

        asyncio.run(ask_all())
        assert events == ["COMMIT", 5, 401, 5, 5]
        assert db.execute("PRAGMA synchronous").fetchone()[0] == 2  # FULL


def test_an_exchange_that_fails_halfway_leaves_nothing_behind(tmp_path, monkeypatch):
    with closing(connect(tmp_path / "a.db", create=True)) as db:
        accounts.host_built_ins(db)
        one, other = ((PLACE, Request(agent=name, pwd=accounts.add_agent(db, PLACE, name))) for name in "ab")
        faults, write = iter([True]), wumpus.Percept.to_json
        monkeypatch.setattr(wumpus.Percept, "to_json", lambda self: 1 / 0 if next(faults, False) else write(self))
        failure, reply = Referee(db).exchange_all([one, other])
        assert (type(failure), len(reply.action_requests)) == (ZeroDivisionError, 5)
        assert [row["agent"] for row in db.execute("SELECT agent FROM runs")] == [2] * 5


def test_a_client_that_connects_during_the_start_gets_no_delay(tmp_path, monkeypatch):
    delays = []

    async def accept(listener):
        accepted = asyncio.Queue()
        async with await asyncio.start_server(lambda _, writer: accepted.put_nowait(writer), sock=listener):
            writer = await accepted.get()
            delays.append(not writer.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))
            writer.close()

    monkeypatch.setattr("uvicorn.Server.run", lambda _, sockets: asyncio.run(accept(*sockets)))
    with server.listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        server.serve(tmp_path / "a.db", listener)
    assert delays == [False]


def test_scripts_keep_their_type_whatever_the_system_says(tmp_path):
    async def fetch():
        app = server.application(tmp_path / "a.db")
        async with app.router.lifespan_context(app), httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.get("http://arena.test/static/play.js")

    mimetypes.add_type("text/plain", ".js")
    assert asyncio.run(fetch()).headers["content-type"].startswith("text/javascript")


def test_a_seed_makes_the_runs_repeatable(tmp_path, cli):
    async def first_percepts(path, seed):
        login = cli("arena", "add-agent", PLACE, "me", "--db", path).json
        app = server.application(path, seed=seed)
        async with app.router.lifespan_context(app), httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return (await client.put(f"http://arena.test/act/{PLACE}", json=login)).json()["action_requests"]

    one, same, other = (asyncio.run(first_percepts(tmp_path / f"{k}.db", seed)) for k, seed in enumerate([1, 1, 2]))
    assert one == same != other


def test_configs_and_exports_can_be_saved(tmp_path, cli):
    db, config = tmp_path / "a.db", tmp_path / "me.json"
    for command in "add-agent", "new-password":
        printed = cli("arena", command, PLACE, "Zoë", "--db", db, "--output", config).json
        assert (json.loads(config.read_bytes()), config.stat().st_mode & 0o777) == (printed, 0o600)
    assert cli("arena", "add-agent", PLACE, "x", "--db", db, "-o", db).code == 2
    assert cli("arena", "export", "--db", db, "-o", tmp_path / "all.csv").out == ""
    assert [row["agent"] for row in csv.DictReader(io.StringIO((tmp_path / "all.csv").read_text("utf-8-sig")))] == [
        "Zoë"
    ]


def test_runs_are_private_while_open(arena, enrol):
    owner, other = enrol("owner"), enrol("other")
    reply = owner().json()
    run = reply["active_runs"][0]
    assert arena.get(f"/run/{PLACE}/{run}").status_code == 404
    assert "does not belong" in other(answer(reply, "PORTAL 0,0"), to_abandon=[run]).json()["messages"][0]["content"]
    assert owner().json() == reply
    assert len(reply["action_requests"][0]["percept"]["sensors"]) == 10
    owner(answer(reply, "PORTAL 0,0"))
    assert arena.get(f"/run/{PLACE}/{run}").status_code == 200
    assert set(arena.put(f"/api/start/{PLACE}", json={}).json()) == {"token", "cave", "steps"}


def test_concurrent_duplicates_score_once(arena, enrol):
    act = enrol("twice")
    actions = answer(act().json(), "PORTAL 1,1")
    with ThreadPoolExecutor(12) as pool:
        assert sum(len(reply.json()["finished_runs"]) for reply in pool.map(act, [actions * 2] * 12)) == 5
    assert arena.get(f"/results/{PLACE}").json()["twice"]["total-runs"] == 5


def test_blocking_and_new_passwords(arena, enrol, cli):
    act = enrol("managed")
    for command, status in ("block", 401), ("unblock", 200), ("new-password", 401):
        outcome = cli("arena", command, PLACE, "managed", "--db", arena.path)
        assert act().status_code == status
    assert act(pwd=outcome.json["pwd"]).status_code == 200
    assert cli("arena", "new-password", PLACE, "managed", "--db", arena.path, "--url", "nonsense").code == 2
    assert act(pwd=outcome.json["pwd"]).status_code == 200
    assert "managed" in cli("arena", "agents", "--db", arena.path).out


def test_names_stay_text_in_exports(arena, enrol, cli):
    act = enrol("=cmd|'x',1")
    act(answer(act().json(), "PORTAL 1,1"))
    for text in arena.get("/export.csv").text, cli("arena", "export", "--db", arena.path, "--runs").out:
        assert "'=cmd|'x',1" in [row["agent"] for row in csv.DictReader(io.StringIO(text))]
    assert "=cmd|'x',1" in [row["agent"] for row in cli("arena", "export", "--db", arena.path, "--json").json]


def test_an_answered_action_survives_a_kill(tmp_path, cli):
    (tmp_path / "my cave.toml").write_text("edition = 2022\nwidth = 3\nsensors = ['gps']")
    login = cli("arena", "add-agent", tmp_path / "my cave.toml", "me", "--db", tmp_path / "a.db").json
    with (
        serving(tmp_path / "a.db") as (process, url),
        httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
    ):
        first = client.put("/act/my-cave", json=login).json()
        second = client.put("/act/my-cave", json=login | {"actions": answer(first, "WAIT")}).json()
        process.kill()
    with closing(connect(tmp_path / "a.db")) as db:
        resumed = Referee(db).exchange("my-cave", Request(**login))
    assert resumed.model_dump() == second
    assert resumed.action_requests[0].act_no == 1


@pytest.mark.parametrize(
    ("change", "message"), [("user_version = 3", "schema version 3"), ("application_id = 0", "not an arena")]
)
def test_another_database_is_refused_untouched(tmp_path, cli, change, message):
    connect(path := tmp_path / "a.db", create=True).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA {change}")
    before, outcome = path.read_bytes(), cli("arena", "serve", "--db", path)
    assert (outcome.code, message in outcome.err, path.read_bytes() == before) == (2, True, True)


def test_rating_and_losses(tmp_path):
    """One agent picks the wrong square at once, and its figures are worked out here from what it saw."""
    with closing(connect(tmp_path / "a.db", create=True)) as db:
        accounts.host_built_ins(db)
        request, referee = Request(agent="me", pwd=accounts.add_agent(db, PLACE, "me")), Referee(db, seed=1)
        outcomes, chances, bests, judge = [], [], [], wumpus.Agent(policy="at-once")
        while len(outcomes) < 1200:
            reply, request.actions = referee.exchange(PLACE, request), []
            outcomes += reply.finished_runs.values()
            for ask in reply.action_requests:
                forecast, square = judge.decide(ask.percept).next_square, ask.percept["sensors"][-1]["tracker"]
                chances.append(forecast[int(square[2]), int(square[0])])
                bests.append(forecast.max())
                request.actions.append(Action(run=ask.run, act_no=0, action=f"PORTAL {square}"))
        while analyst.analyse(db, wumpus.solve):
            pass
        (standing,), worst = standings.standings(db), standings.worst_runs(db, 1)[0]
    assert standing.rating == pytest.approx(np.convolve(outcomes, np.ones(1000), "valid").max() / 1000)
    assert standing.expected_rate == pytest.approx(np.mean(chances[:1200]))
    assert standing.square_loss == pytest.approx(np.mean(bests[:1200]) - standing.expected_rate)
    assert standing.expected_rate + standing.square_loss + standing.moment_loss == pytest.approx(0.708415, abs=0.01)
    assert json.loads(worst["verdicts"])[0][2] - worst["chance"] == pytest.approx(worst["square_loss"])


def test_draws_repeat_only_with_a_seed():
    def first(seed):
        return browser_games.BrowserGames(seed).start(PLACE, wumpus.Cave()).view()["steps"]

    assert first(1) == first(1) != first(None) != first(None)


def test_browser_games_have_a_limit(monkeypatch):
    monkeypatch.setattr(browser_games, "MAX_GAMES", 1)
    games = browser_games.BrowserGames(None)
    game = games.start(PLACE, wumpus.Cave())
    with pytest.raises(accounts.RefusedError, match="open games"):
        games.start(PLACE, wumpus.Cave())
    games.move(game, {"portal": [0, 0], "step": 10})
    assert len(games.find(game.token).view()["ending"]["path"]) == 11
    assert games.start(PLACE, wumpus.Cave()).token != game.token
    with pytest.raises(accounts.RefusedError, match="no such game"):
        games.find(game.token)
