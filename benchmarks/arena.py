"""The arena under load, on loopback, and beside another server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import httpx
from oracles.serving import serving

from benchmarks.measure import against, duration, header, row
from trackdown.aisysproj import Config
from trackdown.arena import accounts
from trackdown.arena.database import connect

PLACE = "ss26-2.2.5"
JSON_BODY = {"Content-Type": "application/json"}


def play(config, seconds):
    """Wait twice and open a portal, five runs at a time. Returns the actions, the runs, and the slowest reply."""
    actions, sent, finished, slowest = [], 0, 0, 0.0
    # This client shares the cores with the server, and httpx would take as long over a request as the server does.
    url = urlsplit(config["url"])
    with closing((HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc, timeout=60)) as client:
        end = time.perf_counter() + seconds
        while (began := time.perf_counter()) < end:
            body = {"protocol_version": 1, "agent": config["agent"], "pwd": config["pwd"], "actions": actions}
            client.request("PUT", f"{url.path}/act/{config['env']}", json.dumps(body).encode(), JSON_BODY)
            reply = json.load(client.getresponse())
            if reply.get("messages") != []:
                raise AssertionError(reply)
            sent, finished = sent + len(actions), finished + len(reply["finished_runs"])
            slowest = max(slowest, time.perf_counter() - began)
            actions = [
                {"run": ask["run"], "act_no": ask["act_no"], "action": "WAIT" if ask["act_no"] < 2 else "PORTAL 3,2"}
                for ask in reply["action_requests"]
            ]
    return sent, finished, slowest


def run(options):
    with TemporaryDirectory() as folder:
        _agents(Path(folder), options.other_server)


def _wait_for_the_policy(path):
    with closing(connect(path)) as db:
        while accounts.hosted(db, PLACE)["optimum"] is None:
            time.sleep(0.2)


def _agents(folder, other):
    header("Load", "Actions a second", "Slowest reply", "Lead")
    with closing(connect(folder / "load.db", create=True)) as db:
        accounts.host_built_ins(db)
        logins = [{"env": PLACE, "agent": f"a{k}", "pwd": accounts.add_agent(db, PLACE, f"a{k}")} for k in range(51)]
    theirs = play(Config.load(other).to_json(), 8) if other else None
    if theirs:
        row("the other server, one agent", f"{theirs[0] / 8:,.0f}", duration(theirs[2]), "")
    # An empty cache, so that the analyst computes its policy during the first measurement.
    with serving(folder / "load.db", TRACKDOWN_CACHE=str(folder)) as (_, url):
        httpx.get(url, timeout=60, trust_env=False)
        for load in "one agent, while a policy is computed", "one agent, while its runs are analysed":
            sent, _, slowest = play(logins[0] | {"url": url}, 8)
            row(load, f"{sent / 8:,.0f}", duration(slowest), against(sent / theirs[0], 10) if theirs else "")
            _wait_for_the_policy(folder / "load.db")
        with ThreadPoolExecutor(50) as pool:
            sent, finished, slowest = zip(
                *pool.map(lambda login: play(login | {"url": url}, 8), logins[1:]), strict=True
            )
        stored = json.loads(httpx.get(f"{url}/results/{PLACE}", trust_env=False).text)
        if [stored[login["agent"]]["total-runs"] for login in logins[1:]] != list(finished):
            raise AssertionError("results were lost")
        row("fifty agents, none of whose results was lost", f"{sum(sent) / 8:,.0f}", duration(max(slowest)), "")
