"""The pages. Each reads through a connection of its own, on a worker thread."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from trackdown import wumpus
from trackdown.arena import accounts, downloads, first_steps, standings, verdicts
from trackdown.arena.accounts import RefusedError
from trackdown.arena.browser_games import refuse_if_secret
from trackdown.arena.database import connect, row_id
from trackdown.arena.referee import WINDOW
from trackdown.arena.replays import replay, secret_replay
from trackdown.arena.verdicts import Finished
from trackdown.core.storage.files import PathLike
from trackdown.wumpus import Cave
from trackdown.wumpus.cave import LOUDNESS_LEVELS, REPORT_PROBABILITIES

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True, undefined=StrictUndefined
)
_templates.filters.update(
    rate=lambda value: "\N{EN DASH}" if value is None else f"{value:z.3f}",
    count="{:,}".format,
    number="{:g}".format,
    percent=lambda probability: f"{round(100 * probability, 2):zg}%",
)
_templates.globals.update(
    window=WINDOW,
    long_play=standings.LONG_PLAY,
    fewest_for_interval=standings.FEWEST_FOR_INTERVAL,
    rating_after_long_play=standings.rating_after_long_play,
    worth_text=verdicts.worth_text,
    loudness_levels=LOUDNESS_LEVELS,
    report_probabilities=REPORT_PROBABILITIES,
)


def render(template: str, status: int = 200, **values: Any) -> Response:
    """A page."""
    return HTMLResponse(_templates.get_template(f"{template}.html").render(**values), status)


def routes(path: PathLike, server_id: str | None) -> list[Route]:
    """The addresses of environments, agents, runs and results are those of the official server."""

    def route(address: str, view: Callable[..., Response]) -> Route:
        def endpoint(request: Request) -> Response:
            with closing(connect(path)) as db:
                return view(db, **request.path_params)

        return Route(address, endpoint)

    def leaderboard(db: Connection, place: str) -> Response:
        board = _board(db, place)
        taken = {each.agent for each in board["agents"]}
        return render("leaderboard", **board, commands=first_steps.commands(server_id, place, taken))

    return [
        route("/", _home),
        route("/env/{place}", leaderboard),
        route("/agents/{number}", _agent_by_number),
        route("/agent/{place}/{name:path}", lambda db, place, name: _agent(db, accounts.agent(db, place, name))),
        route("/run/{place}/{number}", lambda db, place, number: render("replay", **_run(db, place, number))),
        route("/api/run/{place}/{number}", lambda db, place, number: JSONResponse(_run(db, place, number)["scene"])),
        route("/play/{place}", _play),
        *(route(address, view) for address, view in downloads.VIEWS.items()),
    ]


def _describe(db: Connection, place: str) -> dict[str, Any]:
    row = accounts.hosted(db, place, status=404)
    cave = accounts.cave_from(row["cave"])
    return {
        "place": place,
        "cave": cave,
        "secret": bool(row["secret"]),
        "max_runs": row["max_runs"],
        "optimum": None if row["secret"] else row["optimum"],
        "lowest": 0 if row["secret"] else standings.lowest_score(cave),
        "measure": "score" if cave.waiting_cost else "rate",
        "top_grade": wumpus.environment_of(cave).top_grade,
    }


def _board(db: Connection, place: str) -> dict[str, Any]:
    agents = standings.standings(db, place, public=True)
    rated = [each for each in agents if each.rating is not None]
    unrated = [each for each in agents if each.rating is None]
    return _describe(db, place) | {"agents": agents, "rated": rated, "unrated": unrated}


def _home(db: Connection) -> Response:
    names = [row["name"] for row in db.execute("SELECT name FROM environments ORDER BY rowid")]
    return render("home", boards=[_board(db, name) for name in names])


def _play(db: Connection, place: str) -> Response:
    refuse_if_secret(db, place)
    return render("play", **_describe(db, place))


def _agent_by_number(db: Connection, number: str) -> Response:
    if (row := db.execute("SELECT * FROM agents WHERE id = ?", (row_id(number),)).fetchone()) is None:
        raise RefusedError(404, "There is no such agent")
    return _agent(db, row)


def _agent(db: Connection, row: Row) -> Response:
    about, agent = _describe(db, row["environment"]), standings.public_standing(db, row["id"])
    latest = _lines(about["cave"], standings.latest_runs(db, agent.id))
    if about["secret"]:
        return render("agent", **about, agent=agent, latest=latest)
    worst = _lines(about["cave"], standings.worst_runs(db, agent.id))
    worst.sort(key=lambda line: -line["costliest"].cost if line["costliest"] else 0)
    return render("agent", **about, agent=agent, latest=latest, worst=worst, history=standings.history(db, agent))


def _lines(cave: Cave, rows: list[Row]) -> list[dict[str, Any]]:
    """A table's lines for some runs."""
    runs = {row["id"]: Finished.of(cave, row) for row in rows}
    return [
        {"id": number, "run": run, "costliest": verdicts.costliest(verdicts.decisions(run))}
        for number, run in runs.items()
    ]


def _run(db: Connection, place: str, number: str) -> dict[str, Any]:
    query = """SELECT runs.*, agents.name FROM runs JOIN agents ON agents.id = agent
               WHERE runs.id = ? AND environment = ? AND ordinal > 0"""
    if (row := db.execute(query, (row_id(number), place)).fetchone()) is None:
        raise RefusedError(404, "There is no such run, or it is not finished yet")
    about = _describe(db, place)
    run = Finished.of(about["cave"], row)
    return about | {"run": row, "scene": secret_replay(run) if about["secret"] else replay(run)}
