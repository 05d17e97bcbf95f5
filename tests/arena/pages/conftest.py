"""One filled arena, and a real Chromium: the one in TRACKDOWN_CHROMIUM, or on the PATH."""

import os
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest
from oracles.serving import serving
from playwright.sync_api import expect, sync_playwright

from trackdown import wumpus
from trackdown.aisysproj.wire import Action, Request
from trackdown.arena import accounts, analyst, demo
from trackdown.arena.database import connect
from trackdown.arena.referee import Referee

TOLL = """
width = 4
height = 3
walls = [[1, 1]]
sensors = ["tracker", "gps"]
gps_radius = 2
readings = 3
chances = 4
waiting_cost = 0.04
motion = {stay = 0.3, straight = 0.45, left = 0.2, right = 0.05, back = 0.125}
points = {"0.2" = 10, "0.35" = 20}
"""
CAVES = {
    "toll": TOLL,
    "hidden": TOLL,
    "revealed": TOLL,
    "large": "width = 30\nheight = 4\nsensors = ['tracker']\nchances = 1",
    "unsolved": "width = 2\nheight = 2\nsensors = ['tracker']\nreadings = 2\nchances = 2",
}


def play(db, place, name, agent, runs):
    """Let a new agent finish exactly so many runs. The agent None abandons them."""
    request, referee = Request(agent=name, pwd=accounts.add_agent(db, place, name)), Referee(db, seed=0)
    while runs:
        request.parallel_runs = runs > 10
        reply = referee.exchange(place, request)
        runs -= len(reply.finished_runs)
        asked = reply.action_requests[:runs]
        if agent:
            request.actions = [Action(run=ask.run, act_no=ask.act_no, action=agent(ask.percept)) for ask in asked]
        else:
            request.to_abandon = [ask.run for ask in asked]


def on_the_spot(percept):
    return f"PORTAL {percept['sensors'][-1]['tracker']}"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my class")
    with closing(connect(path := folder / "arena.db", create=True, durable=False)) as db:
        accounts.host_built_ins(db)
        for name, rules in CAVES.items():
            (folder / f"{name}.toml").write_text(rules)
            accounts.host_cave(db, folder / f"{name}.toml")
        db.execute("UPDATE environments SET secret = 1 WHERE name IN ('hidden', 'revealed')")

        play(db, "ss26-2.2.1", "optimal", wumpus.Agent("ss26-2.2.1"), 1001)
        play(db, "ss26-2.2.1", "lucky", on_the_spot, 1000)
        db.execute("UPDATE agents SET rating = 0.8 WHERE name = 'lucky'")
        play(db, "ss26-2.2.1", "two", on_the_spot, 2)
        play(db, "ss26-2.2.1", "waiter", lambda _: "WAIT", 40)
        play(db, "ss26-2.2.1", "quitter", None, 1)
        play(db, "ss26-2.2.1", "idle", None, 0)
        for place in "toll", "hidden":
            play(db, place, "hasty", on_the_spot, 100)
            play(db, place, "sleeper", lambda _: "WAIT", 50)
        play(db, "toll", "leaver", None, 3)
        accounts.set_cap(db, "toll", 100)
        for place in "hidden", "revealed":
            play(db, place, "stray", lambda _: "PORTAL 9,0", 1)
        db.execute("UPDATE environments SET secret = 0 WHERE name = 'revealed'")
        while analyst.analyse(db, wumpus.solve):
            pass
        demo.fill(db, "ss26-2.2.2", runs=60, seed=0)
        db.execute("UPDATE agents SET name = '</script><img src=x onerror=alert(1)>' WHERE name = 'at-once'")

        def agent_id(name, place="ss26-2.2.1"):
            return accounts.agent(db, place, name)["id"]

        def runs_of(name, place="ss26-2.2.1"):
            query = "SELECT * FROM runs WHERE agent = ? AND ordinal > 0 ORDER BY ordinal"
            return db.execute(query, (agent_id(name, place),)).fetchall()

        with serving(path) as (_, url):
            yield SimpleNamespace(url=url, path=path, db=db, agent_id=agent_id, runs_of=runs_of)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which tests in other modules must not meet."""
    chromium = os.environ.get("TRACKDOWN_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("TRACKDOWN_NEEDS_BROWSER") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser, site):
    """A script's error, or a request to another site, fails the test. It may empty `faults` of those it causes."""
    page = browser.new_page(base_url=site.url, has_touch=True)
    page.faults = faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
    yield page
    page.close()
    assert not faults
