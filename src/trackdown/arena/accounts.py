"""Environments, agents and their passwords."""

import hashlib
import hmac
import json
import re
import secrets
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection, IntegrityError, Row

from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike
from trackdown.wumpus import ENVIRONMENTS, Cave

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
    """Add a cave file as an environment, and return its name: the file's, without the ending."""
    cave = Cave.load(path)
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", Path(path).stem).strip(".-")[:MAX_NAME] or "cave"
    db.execute("INSERT OR IGNORE INTO environments (name, cave) VALUES (?, ?)", (name, cave.model_dump_json()))
    if environment(db, name) != cave:
        raise InputError(f"{path}: the arena already has other rules under the name {name}; rename the file")
    return name


def environment(db: Connection, name: str, *, status: int = 400) -> Cave:
    """The cave of a hosted environment."""
    if row := db.execute("SELECT cave FROM environments WHERE name = ?", (name,)).fetchone():
        return cave_from(row["cave"])
    hosted = ", ".join(row["name"] for row in db.execute("SELECT name FROM environments"))
    raise RefusedError(status, f"No such environment {name[:MAX_NAME]!r}; there are {hosted}")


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
    if not hmac.compare_digest(row["password_hash"], _hash(password)):
        raise RefusedError(401, "Wrong password")
    if row["blocked"]:
        raise RefusedError(401, "The agent is blocked")
    return row


def _hash(password: str) -> bytes:
    """A quick hash is enough, because every password is 256 random bits."""
    return hashlib.sha256(password.encode()).digest()
