"""The arena's SQLite file: how it is opened, upgraded and copied."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from trackdown.arena.schema import STEPS
from trackdown.core.errors import InputError, TrackdownError
from trackdown.core.storage.files import PathLike

SCHEMA_VERSION = len(STEPS)
_APPLICATION_ID = 0x5452_4B44  # "TRKD"


def connect(path: PathLike, *, create: bool = False, durable: bool = True, upgrade: bool = True) -> sqlite3.Connection:
    """Open an arena. A file that is none, or is of a newer version, is refused untouched. An older one is upgraded.

    Every commit outlives the process. A `durable` one waits for the disk, and so outlives a power cut too.
    """
    if not create and not Path(path).exists():
        raise InputError(f"{path}: no such arena; `arena add-agent` and `arena serve` make one")
    db = None
    try:
        if not Path(path).exists():
            Path(path).touch(mode=0o600)  # It holds the hidden state of open runs.
        db = _open(path)
        if _is_empty(db):
            if not create:
                raise InputError(f"{path}: is empty; `arena add-agent` and `arena serve` make an arena")
            db.execute("PRAGMA journal_mode = WAL")
            _upgrade(db)
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise InputError(f"{path}: is a database, but not an arena")
        if (version := _version(db)) > SCHEMA_VERSION:
            raise InputError(
                f"{path}: has schema version {version}, and this trackdown reads {SCHEMA_VERSION}; upgrade trackdown"
            )
        db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        db.execute("PRAGMA fullfsync = ON")  # On macOS a plain sync stops at the drive's cache.
        return _upgraded(db) if upgrade and version < SCHEMA_VERSION else db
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


def back_up(path: PathLike, target: PathLike) -> None:
    """Copy an arena, as it is at one moment, into a new file that is complete by itself. A server may be running."""
    target = Path(target)
    if target.exists():
        raise InputError(f"{target}: exists already, and a backup replaces nothing; choose another name")
    try:
        with (
            closing(connect(path, upgrade=False)) as db,
            TemporaryDirectory(prefix=".trackdown-", dir=target.parent) as folder,
        ):
            (draft := Path(folder, "draft")).touch(mode=0o600)
            with closing(_open(draft)) as copy:
                db.backup(copy)
            draft.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{target}: cannot be written ({getattr(error, 'strerror', error)})") from None


def row_id(text: str) -> int:
    """The id that a client's text names; 0, which no row has, if it is no such number."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else 0


def _open(path: PathLike) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=20, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    return db


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _is_empty(db: sqlite3.Connection) -> bool:
    return not (_version(db) or db.execute("SELECT 1 FROM sqlite_master").fetchone())


def _upgrade(db: sqlite3.Connection) -> None:
    with transaction(db):
        done = _version(db)  # Another process may have been quicker.
        for version, step in enumerate(STEPS[done:], done + 1):
            for statement in step.split(";\n"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {version}")


def _upgraded(db: sqlite3.Connection) -> sqlite3.Connection:
    """The same connection; or for a write-protected file, such as last year's, one to a temporary copy."""
    try:
        _upgrade(db)
        return db
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY:
            raise
    with closing(db):
        db.backup(copy := _open(""))
    _upgrade(copy)
    copy.execute("PRAGMA query_only = ON")
    return copy
