"""The pages and exports. Each reads through a connection of its own, on a worker thread."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from trackdown.arena import accounts, downloads, standings
from trackdown.arena.accounts import RefusedError, cave_from
from trackdown.arena.database import connect, row_id
from trackdown.arena.referee import WINDOW
from trackdown.arena.replays import replay
from trackdown.arena.standings import Standing
from trackdown.arena.truth import Truth
from trackdown.core.storage.files import PathLike
from trackdown.wumpus import ENVIRONMENTS

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True, undefined=StrictUndefined
)
_templates.filters["rate"] = lambda value: "\N{EN DASH}" if value is None else f"{value:.3f}"
_templates.filters["count"] = "{:,}".format


def render(template: str, status: int = 200, **values: Any) -> Response:
    """A page."""
    return HTMLResponse(_templates.get_template(f"{template}.html").render(window=WINDOW, **values), status)


def routes(path: PathLike) -> list[Route]:
    """The addresses of environments, agents, runs and results are those of the official server."""

    def route(address: str, view: Callable[..., Response]) -> Route:
        def endpoint(request: Request) -> Response:
            with closing(connect(path)) as db:
                return view(db, **request.path_params)

        return Route(address, endpoint)

    return [
        route("/", _home),
        route("/env/{place}", _leaderboard),
        route("/agents/{number}", _agent),
        route(
            "/agent/{place}/{name:path}", lambda db, place, name: _agent(db, str(accounts.agent(db, place, name)["id"]))
        ),
        route("/run/{place}/{number}", _replay),
        route("/play/{place}", lambda db, place: render("play", **_describe(db, place))),
        *(route(address, view) for address, view in downloads.VIEWS.items()),
    ]


def _describe(db: Connection, place: str) -> dict[str, Any]:
    cave = accounts.environment(db, place, status=404)
    optimum = db.execute("SELECT optimum FROM environments WHERE name = ?", (place,)).fetchone()[0]
    top_grade = ENVIRONMENTS[place].top_grade if place in ENVIRONMENTS else None
    return {"place": place, "cave": cave, "optimum": optimum, "top_grade": top_grade}


def _home(db: Connection) -> Response:
    names = [row["name"] for row in db.execute("SELECT name FROM environments ORDER BY rowid")]
    return render("home", places=[_describe(db, name) | {"agents": standings.standings(db, name)} for name in names])


def _leaderboard(db: Connection, place: str) -> Response:
    return render("leaderboard", **_describe(db, place), agents=standings.standings(db, place))


def _agent(db: Connection, number: str) -> Response:
    if (row := db.execute("SELECT * FROM agents WHERE id = ?", (row_id(number),)).fetchone()) is None:
        raise RefusedError(404, "There is no such agent")
    agent = Standing.of(row)
    lists: dict[str, Any] = {"worst": standings.worst_runs(db, agent.id), "latest": standings.latest_runs(db, agent.id)}
    return render(
        "agent", **_describe(db, agent.environment), agent=agent, history=standings.history(db, agent), **lists
    )


def _replay(db: Connection, place: str, number: str) -> Response:
    query = """SELECT runs.*, agents.name, cave FROM runs JOIN agents ON agents.id = agent
               JOIN environments ON environments.name = environment
               WHERE runs.id = ? AND environment = ? AND ordinal > 0"""
    if (run := db.execute(query, (row_id(number), place)).fetchone()) is None:
        raise RefusedError(404, "There is no such run, or it is not finished yet")
    return render("replay", place=place, run=run, data=replay(Truth.unpack(cave_from(run["cave"]), run["truth"]), run))
