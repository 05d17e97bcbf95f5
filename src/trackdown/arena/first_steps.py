"""The commands by which a visitor gets an agent onto a leaderboard."""

import os
import shlex
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from starlette.requests import Request

from trackdown.arena.referee import WINDOW
from trackdown.core.storage.files import PathLike

_LOOPBACK = {"127.0.0.1", "::1", "localhost"}
_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"}


@dataclass(frozen=True)
class Commands:
    """`add` is None for a visitor on another machine, who could not run it and must not learn the database's path."""

    add: str | None
    play: str


def commands(request: Request, path: PathLike, place: str, taken: Collection[str]) -> Commands:
    """Commands that work as shown, from any folder, for an agent whose name is not yet `taken`."""
    names = (f"my-agent-{number}" if number > 1 else "my-agent" for number in count(1))
    name = next(each for each in names if each not in taken)
    config = f"{name}-{place}.json"
    play = f"trackdown wumpus play {config} --runs {WINDOW}"
    if not _is_local(request):
        return Commands(None, play.replace(config, "CONFIG.json"))
    options = ["--db", str(Path(path).absolute()), "--url", str(request.base_url).rstrip("/"), "--output", config]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return Commands(join(["trackdown", "arena", "add-agent", place, name, *options]), play)


def _is_local(request: Request) -> bool:
    """A proxy on this machine connects from loopback too. It adds a header, or like a plain nginx speaks HTTP/1.0."""
    is_proxied = request.scope["http_version"] == "1.0" or not _PROXY_HEADERS.isdisjoint(request.headers)
    client = request.client and request.client.host
    return client in _LOOPBACK and request.url.hostname in _LOOPBACK and not is_proxied
