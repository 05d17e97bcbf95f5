"""The arena over HTTP, on loopback. A job is a context, in which a server runs, that gives the call to time."""

from contextlib import closing, contextmanager

import httpx
from oracles.serving import serving

from trackdown import aisysproj, wumpus
from trackdown.arena import accounts, demo
from trackdown.arena.analyst import BLOCK
from trackdown.arena.database import connect, transaction

PLACE = "ss26-2.2.1"


def arena(runs, path="arena.db"):
    """A database in which the agent "at-once" has copies of its first hundred runs."""
    copies = f"WITH RECURSIVE copies(k) AS (VALUES (1) UNION ALL SELECT k + 1 FROM copies WHERE k < {runs // 100 - 1})"
    kept = "truth, waits, x, y, outcome, chance, square_loss, moment_loss, verdicts"
    with closing(connect(path, create=True)) as db:
        accounts.host_built_ins(db)
        demo.fill(db, PLACE, runs=100)
        with transaction(db):
            db.execute(
                f"{copies} INSERT INTO runs (agent, ordinal, {kept}) "
                f"SELECT 3, ordinal + 100 * k, {kept} FROM copies, runs WHERE agent = 3 AND ordinal <= 100"
            )
            db.execute(
                f"{copies} INSERT OR REPLACE INTO blocks "
                f"SELECT 3, block + {100 // BLOCK} * k, runs, wins, chances FROM copies, blocks WHERE agent = 3"
            )
            db.execute(
                "UPDATE agents SET finished = ?1, analysed = ?1, chances = chances * ?1 / 100 WHERE id = 3", (runs,)
            )
    return path


@contextmanager
def _client(runs):
    with serving(arena(runs)) as (server, url), httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        client.get("/")
        yield server, client


def page(address):
    @contextmanager
    def job(runs):
        with _client(runs) as (server, client):
            yield server, lambda: client.get(address).raise_for_status()

    return job


@contextmanager
def browser_game(runs):
    with _client(runs) as (server, client):

        def play():
            token = client.put(f"/api/start/{PLACE}", json={}).json()["token"]
            client.put(f"/api/move/{token}", json={"portal": [0, 0], "step": 10}).raise_for_status()

        yield server, play


@contextmanager
def match(runs):
    """What `wumpus play` does."""
    with _client(1000) as (server, client), closing(connect("arena.db")) as db:
        login = {"url": str(client.base_url), "env": PLACE, "agent": "us", "pwd": accounts.add_agent(db, PLACE, "us")}
        agent = wumpus.Agent()

        def move(percept):
            decision = agent.decide(percept)
            return aisysproj.Move(decision.action, decision.opens_portal)

        with aisysproj.Connection(aisysproj.Config.from_json(login)) as connection:
            yield server, lambda: list(aisysproj.play(connection, move, runs))


_PAGES = "/", f"/env/{PLACE}", "/agents/3", f"/run/{PLACE}/777", f"/play/{PLACE}", "/results", "/export.csv"
JOBS = {
    "`PUT /act` with our client and agent, runs": (300, match),
    "A game in the browser, stored runs": (100_000, browser_game),
    **{f"`GET {address}`, stored runs": (100_000, page(address)) for address in _PAGES},
}
