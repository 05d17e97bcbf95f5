"""Environments, agents and their passwords."""

import hashlib
import hmac
import json
import logging
import re
import secrets
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection, IntegrityError, Row

from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike
from trackdown.wumpus import ENVIRONMENTS, Cave

_log = logging.getLogger(__name__)

BUILT_IN = {name: each.cave for name, each in ENVIRONMENTS.items()}
BUILT_IN["debug"] = Cave(sensors=("tracker", "gps", "microphones", "noise"))
MAX_NAME = 64


class RefusedError(InputError):
    """A request that gets an HTTP error."""

    def __init__(self, status: int, description: str) -> None:
        super().__init__(description)
        self.status = status


@lru_cache(maxsize=256)
def cave_from(stored: str) -> Cave:
    """The cave of a row of `environments`."""
    return Cave.model_validate(json.loads(stored))


def host_built_ins(db: Connection) -> None:
    """Add the course's environments and the debug one, where they are missing."""
    rows = [(name, cave.model_dump_json()) for name, cave in BUILT_IN.items()]
    db.executemany("INSERT OR IGNORE INTO environments (name, cave) VALUES (?, ?)", rows)


def host_cave(db: Connection, path: PathLike) -> str:
    """Add a cave file as an environment, and return its name: the file's, without the ending.

    Of a cave that is hosted already, only the table of points can change.
    """
    cave = Cave.load(path)
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", Path(path).stem).strip(".-")[:MAX_NAME] or "cave"
    db.execute("INSERT OR IGNORE INTO environments (name, cave) VALUES (?, ?)", (name, cave.model_dump_json()))
    if (earlier := environment(db, name)) != cave:
        if earlier.rules != cave.rules or name in BUILT_IN:
            raise InputError(f"{path}: the arena already has other rules under the name {name}; rename the file")
        db.execute("UPDATE environments SET cave = ? WHERE name = ?", (cave.model_dump_json(), name))
        _log.warning("%s now has the points that %s gives", name, path)
    return name


def host(db: Connection, given: str) -> str:
    """The name of an environment, or of a cave file, which is hosted if it is new."""
    host_built_ins(db)
    return host_cave(db, given) if given.lower().endswith(".toml") else str(hosted(db, given)["name"])


def hosted(db: Connection, name: str, *, status: int = 400) -> Row:
    """An environment's row."""
    row: Row | None = db.execute("SELECT * FROM environments WHERE name = ?", (name,)).fetchone()
    if row is None:
        names = ", ".join(row["name"] for row in db.execute("SELECT name FROM environments"))
        raise RefusedError(status, f"No such environment {name[:MAX_NAME]!r}; there are {names}")
    return row


def environment(db: Connection, name: str, *, status: int = 400) -> Cave:
    """The cave of a hosted environment."""
    return cave_from(hosted(db, name, status=status)["cave"])


def set_cap(db: Connection, place: str, max_runs: int | None) -> None:
    """Let each agent finish at most so many runs, or with None any number. Finished runs stay."""
    db.execute("UPDATE environments SET max_runs = ? WHERE name = ?", (max_runs, place))


def set_secret(db: Connection, place: str, secret: bool) -> None:
    """Keep a cave's rules on the server, or give them out again."""
    if secret and place in BUILT_IN:
        raise InputError(f"the rules of {place} come with trackdown; only a cave file of your own can be secret")
    has_agents = db.execute("SELECT 1 FROM agents WHERE environment = ?", (place,)).fetchone()
    if secret and has_agents and not is_secret(db, place):
        _log.warning("The configs for %s that you have handed out so far still hold its rules", place)
    db.execute("UPDATE environments SET secret = ? WHERE name = ?", (secret, place))


def is_secret(db: Connection, place: str) -> bool:
    """Whether the server must keep an environment's rules to itself."""
    return db.execute("SELECT 1 FROM environments WHERE name = ? AND secret", (place,)).fetchone() is not None


def add_agent(db: Connection, place: str, name: str) -> str:
    """Create an agent, and return its password, which is not stored."""
    environment(db, place)
    if not (0 < len(name) <= MAX_NAME and name.isprintable() and name == name.strip()):
        raise InputError(f"a name must be 1 to {MAX_NAME} printable characters, with no space at either end")
    password = secrets.token_urlsafe(32)
    try:
        db.execute(
            "INSERT INTO agents (environment, name, password_hash) VALUES (?, ?, ?)", (place, name, _hash(password))
        )
    except IntegrityError:
        raise InputError(f"{place} already has an agent {name!r}; `arena new-password` gives it a new config") from None
    return password


def agent(db: Connection, place: str, name: str, *, status: int = 404) -> Row:
    """An agent's row."""
    row: Row | None = db.execute("SELECT * FROM agents WHERE environment = ? AND name = ?", (place, name)).fetchone()
    if row is None:
        raise RefusedError(status, f"Unknown agent {name[:MAX_NAME]!r} in {place[:MAX_NAME]}")
    return row


def new_password(db: Connection, place: str, name: str) -> str:
    """Replace an agent's password, and return the new one."""
    password = secrets.token_urlsafe(32)
    db.execute("UPDATE agents SET password_hash = ? WHERE id = ?", (_hash(password), agent(db, place, name)["id"]))
    return password


def set_blocked(db: Connection, place: str, name: str, blocked: bool) -> None:
    """Stop an agent from playing, or let it again. Its results stay."""
    db.execute("UPDATE agents SET blocked = ? WHERE id = ?", (blocked, agent(db, place, name)["id"]))


def authenticate(db: Connection, place: str, name: str, password: str) -> Row:
    """The row of an agent that may play."""
    row = agent(db, place, name, status=401)
    if not has_password(row, password):
        raise RefusedError(401, "Wrong password")
    if row["blocked"]:
        raise RefusedError(401, "The agent is blocked")
    return row


def has_password(agent: Row, password: str) -> bool:
    """Whether this is an agent's password."""
    return hmac.compare_digest(agent["password_hash"], _hash(password))


def _hash(password: str) -> bytes:
    """A quick hash is enough, because every password is 256 random bits."""
    return hashlib.sha256(password.encode()).digest()
