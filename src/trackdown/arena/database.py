"""The arena's SQLite file: its schema, and how it is opened."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from trackdown.core.errors import InputError, TrackdownError
from trackdown.core.storage.files import PathLike

SCHEMA_VERSION = 1
_APPLICATION_ID = 0x5452_4B44  # "TRKD"

# Totals are kept up to date in `agents` and `blocks`, so that no page has to add up runs.
_SCHEMA = """
CREATE TABLE environments (name TEXT PRIMARY KEY, cave TEXT NOT NULL, optimum REAL);
CREATE TABLE agents (
    id INTEGER PRIMARY KEY,
    environment TEXT NOT NULL REFERENCES environments,
    name TEXT NOT NULL,
    password_hash BLOB NOT NULL,
    blocked INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    recent BLOB NOT NULL DEFAULT x'',  -- One byte for each outcome in the rating's window.
    rating REAL,
    analysed INTEGER NOT NULL DEFAULT 0,
    chances REAL NOT NULL DEFAULT 0,
    squared_chances REAL NOT NULL DEFAULT 0,
    square_loss REAL NOT NULL DEFAULT 0,
    moment_loss REAL NOT NULL DEFAULT 0,
    UNIQUE (environment, name)
);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    agent INTEGER NOT NULL REFERENCES agents,
    truth BLOB NOT NULL,
    waits INTEGER NOT NULL DEFAULT 0,
    asked INTEGER NOT NULL DEFAULT 0,
    ordinal INTEGER,  -- Its place among the agent's finished runs, from 1; NULL while it is open.
    x INTEGER, y INTEGER,  -- The portal, if there was one.
    outcome INTEGER,
    chance REAL, square_loss REAL, moment_loss REAL,
    verdicts TEXT  -- JSON: for each decision, the best square, its chance, and the value of waiting.
);
CREATE INDEX runs_in_order ON runs (agent, ordinal);
CREATE INDEX runs_to_analyse ON runs (agent) WHERE ordinal IS NOT NULL AND chance IS NULL;
CREATE INDEX runs_by_loss ON runs (agent, square_loss + moment_loss) WHERE chance IS NOT NULL;
CREATE TABLE blocks (
    agent INTEGER NOT NULL REFERENCES agents,
    block INTEGER NOT NULL,
    runs INTEGER NOT NULL, wins INTEGER NOT NULL, chances REAL NOT NULL,
    PRIMARY KEY (agent, block)
) WITHOUT ROWID;
"""


def connect(path: PathLike, *, create: bool = False, durable: bool = True) -> sqlite3.Connection:
    """Open an arena. A file that is none, or is of a newer version, is refused untouched.

    Every commit outlives the process. A `durable` one waits for the disk, and so outlives a power cut too.
    """
    if not create and not Path(path).exists():
        raise InputError(f"{path}: no such arena; `arena add-agent` and `arena serve` make one")
    db = None
    try:
        if not Path(path).exists():
            Path(path).touch(mode=0o600)  # It holds the hidden state of open runs.
        db = sqlite3.connect(path, timeout=20, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        if _is_empty(db):
            if not create:
                raise InputError(f"{path}: is empty; `arena add-agent` and `arena serve` make an arena")
            _set_up(db)
        owner, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
        if version > SCHEMA_VERSION or owner != _APPLICATION_ID:
            newer = f"has schema version {version}, and this trackdown reads {SCHEMA_VERSION}; upgrade trackdown"
            raise InputError(f"{path}: {newer if owner == _APPLICATION_ID else 'is a database, but not an arena'}")
        db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        db.execute("PRAGMA fullfsync = ON")  # On macOS a plain sync stops at the drive's cache.
        return db
    except (sqlite3.Error, OSError, InputError) as error:
        if db is not None:
            db.close()
        raise (
            error if isinstance(error, InputError) else InputError(f"{path}: cannot be used as an arena ({error})")
        ) from None


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """All or nothing, and alone among writers from the first read on."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


@contextmanager
def savepoint(db: sqlite3.Connection) -> Iterator[None]:
    """All or nothing, within a transaction."""
    db.execute("SAVEPOINT part")
    try:
        yield
    except BaseException:
        if db.in_transaction:  # A full disk ends the whole transaction by itself.
            db.execute("ROLLBACK TO part")
        raise
    finally:
        if db.in_transaction:
            db.execute("RELEASE part")


def consolidate(path: PathLike) -> None:
    """Move all that the write-ahead log holds into the arena's own file, so that a copy of that is complete."""
    with closing(connect(path)) as db:
        _, logged, moved = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if moved < logged:
        raise TrackdownError(f"{path}: another program is reading it, so {path}-wal still holds results; keep both")


def row_id(text: str) -> int:
    """The id that a client's text names; 0, which no row has, if it is no such number."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else 0


def _is_empty(db: sqlite3.Connection) -> bool:
    return not (db.execute("PRAGMA user_version").fetchone()[0] or db.execute("SELECT 1 FROM sqlite_master").fetchone())


def _set_up(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA journal_mode = WAL")
    with transaction(db):
        if _is_empty(db):  # Another process may have been quicker.
            for statement in _SCHEMA.split(";\n"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
