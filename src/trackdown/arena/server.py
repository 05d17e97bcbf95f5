"""The HTTP server."""

import mimetypes
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from http import HTTPStatus
from pathlib import Path
from sqlite3 import OperationalError
from typing import Any

from pydantic_core import from_json

from trackdown.aisysproj.wire import read_request, write_reply
from trackdown.arena import accounts, served
from trackdown.arena.accounts import RefusedError
from trackdown.arena.analyst import Analyst
from trackdown.arena.browser_games import BrowserGames, Game, refuse_if_secret
from trackdown.arena.database import connect, consolidate
from trackdown.arena.group_commit import GroupCommit
from trackdown.arena.policies import Policies
from trackdown.arena.referee import Referee
from trackdown.arena.replays import scene
from trackdown.arena.truth import Dealer
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.core.storage.files import PathLike

with needs_extra("arena"):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.exceptions import HTTPException
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import JSONResponse, Response
    from starlette.routing import Mount, Route
    from starlette.staticfiles import StaticFiles

    from trackdown.arena import pages

MAX_BODY = 1_000_000
_STATIC_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
]


def application(
    path: PathLike,
    *,
    seed: int | None = None,
    ask_analyst: Callable[[str], None] = lambda _: None,
    server_id: str | None = None,
) -> Starlette:
    """The arena as an ASGI application. `serve` adds the analyst, and the ID that the pages' commands name."""
    db = connect(path, create=True)
    accounts.host_built_ins(db)
    # This connection serves the event loop, which must not hang on another writer; agents retry on 503.
    db.execute("PRAGMA busy_timeout = 2000")
    referee = GroupCommit(Referee(db, seed=seed))
    games, policies = BrowserGames(seed), Policies(ask_analyst)
    # The Windows registry can call a script text/plain, and browsers then refuse to run it.
    for ending, kind in _STATIC_TYPES.items():
        mimetypes.add_type(kind, ending)

    async def act(request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind != "application/json" and not (kind.startswith("application/") and kind.endswith("+json")):
            raise RefusedError(415, "The header Content-Type must be application/json, as on the official server")
        message, dialect = read_request(await _body(request))
        reply = await referee.exchange(request.path_params["place"], message)
        return Response(write_reply(reply, dialect), media_type="application/json")

    async def view(game: Game) -> Response:
        refuse_if_secret(db, game.place)
        return JSONResponse(await run_in_threadpool(game.view, policies.get(db, game.place)))

    async def start_game(request: Request) -> Response:
        await _body(request)
        cave = accounts.environment(db, place := request.path_params["place"], status=404)
        refuse_if_secret(db, place)
        return await view(await run_in_threadpool(games.start, place, cave))

    async def show_game(request: Request) -> Response:
        return await view(games.find(request.path_params["token"]))

    async def move(request: Request) -> Response:
        body, game = await _body(request), games.find(request.path_params["token"])
        await run_in_threadpool(games.move, game, body)
        return await view(game)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with closing(db):
            yield

    routes = [
        # The course's simplest client adds its slash to an address that may already end in one.
        *(Route(f"{slash}/act/{{place}}", act, methods=["PUT", "GET"]) for slash in ("", "/")),
        Route("/api/start/{place}", start_game, methods=["PUT"]),
        Route("/api/game/{token}", show_game),
        Route("/api/move/{token}", move, methods=["PUT"]),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        *pages.routes(path, server_id),
    ]
    handlers = dict.fromkeys([InputError, HTTPException, OperationalError, ClientDisconnect], _refusal)
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)


async def _body(request: Request) -> Any:
    too_large = RefusedError(413, f"A body can have at most {MAX_BODY:,} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise too_large
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise RefusedError(400, f"Expected a JSON body, nested at most 200 deep ({error})") from None


async def _refusal(request: Request, error: Exception) -> Response:
    status, reason = getattr(error, "status", 400), str(error)
    if isinstance(error, HTTPException):
        status, reason = error.status_code, error.detail
    elif isinstance(error, OperationalError):
        status, reason = 503, "The database is busy or full; try again"
    name = HTTPStatus(status).phrase
    if request.scope["path"].lstrip("/").startswith(("act/", "api/", "results")):
        return JSONResponse({"errorcode": status, "errorname": name, "description": reason}, status)
    return pages.render("error", status, name=name, reason=reason)


def listen(host: str, port: int) -> socket.socket:
    """Claim an address. Port 0 takes any free one."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host} port {port} ({error.strerror}); choose another with --port"
        ) from None


def address(listener: socket.socket) -> str:
    """Where a program on this machine reaches a listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _without_delay(listener: socket.socket) -> socket.socket:
    """asyncio sets TCP_NODELAY on each connection that it accepts, but only if the socket names its protocol.

    Inheriting the option from the listener would miss a client that connected before it was set.
    """
    return socket.socket(listener.family, listener.type, socket.IPPROTO_TCP, listener.detach())


def serve(path: PathLike, listener: socket.socket, *, seed: int | None = None) -> None:
    """Serve until interrupted. The arena's file then holds everything by itself."""
    analyst = Analyst(path)
    with served.announced(path, address(listener)) as server_id, ExitStack() as at_the_end:
        app = application(path, seed=seed, ask_analyst=analyst.ask, server_id=server_id)
        at_the_end.callback(consolidate, path)
        # Compile the filter now: on a worker thread, later, that would slow every agent.
        scene(Dealer().deal(accounts.BUILT_IN["debug"]), 0)
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, headers=_HEADERS, timeout_graceful_shutdown=3
        )
        with analyst.at_work(), _without_delay(listener.dup()) as own:
            uvicorn.Server(config).run([own])
