"""``trackdown arena serve`` and ``trackdown arena demo``."""

import signal
import sys
from contextlib import closing, suppress
from pathlib import Path
from socket import socket
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from trackdown.cli.options import DEFAULT_ARENA, ArenaFile

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]


def serve(
    db: ArenaFile = DEFAULT_ARENA,
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="To serve other machines, put a TLS proxy in front.")] = "127.0.0.1",
    cave: Annotated[list[Path] | None, typer.Option(help="A cave file to host too; can be repeated.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the runs repeatable, and so predictable.")] = None,
) -> None:
    """Serve agents, leaderboards and replays."""
    from trackdown.arena import accounts, server
    from trackdown.arena.database import connect

    with closing(connect(db, create=True)) as arena:
        accounts.host_built_ins(arena)
        for path in cave or []:
            accounts.host_cave(arena, path)
    with server.listen(host, port) as listener:
        _serve(db, listener, seed)


def demo(
    place: Annotated[str, typer.Argument(metavar="ENV", help="The environment to fill.")] = "ss26-2.2.5",
    port: Port = 8000,
) -> None:
    """Serve a temporary arena in which our three policies have played."""
    from trackdown.arena import accounts, server
    from trackdown.arena.database import connect
    from trackdown.arena.demo import fill
    from trackdown.cli import terminal

    with server.listen("127.0.0.1", port) as listener, TemporaryDirectory() as folder:
        with (
            closing(connect(path := Path(folder, "demo.db"), create=True, durable=False)) as arena,
            terminal.showing_progress() as progress,
        ):
            accounts.host_built_ins(arena)
            fill(arena, place, progress=progress)
        _serve(path, listener, None, f"/env/{place}")


def _serve(path: Path, listener: socket, seed: int | None, page: str = "") -> None:
    from trackdown.arena import server

    print(f"The arena is at {server.address(listener)}{page} (Ctrl-C stops it)", file=sys.stderr, flush=True)
    # uvicorn raises the signal again when it has stopped, and the default handler would skip our cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # A closed terminal.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with suppress(KeyboardInterrupt):
        server.serve(path, listener, seed=seed)
