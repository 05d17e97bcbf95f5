"""Which arenas this user is serving, each under a random ID.

The pages are public, and no request proves that it comes from the server's own machine. So their commands name the ID,
and only the user's cache folder says which file it stands for.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, cache_folder

_log = logging.getLogger(__name__)


class Served(BaseModel):
    """An arena's file, and its address on this machine."""

    db: Path
    url: str


@contextmanager
def announced(path: PathLike, url: str) -> Iterator[str | None]:
    """A new ID that stands for an arena meanwhile, or None if it cannot be noted."""
    note = _note(server_id := secrets.token_hex(4))
    try:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(Served(db=Path(path).absolute(), url=url).model_dump_json(), encoding="utf-8")
    except OSError as error:
        _log.warning("The pages cannot show how to add an agent; set TRACKDOWN_CACHE to a writable folder: %s", error)
        server_id = ""
    try:
        yield server_id or None
    finally:
        with suppress(OSError):
            note.unlink()


def find(server_id: str) -> Served:
    """The arena that an ID stands for."""
    with suppress(OSError, ValidationError):
        if server_id.isalnum():
            return Served.model_validate_json(_note(server_id).read_bytes())
    raise InputError(
        f"you run no server {server_id!r} on this machine. If you have restarted it, reload its page; or give its file "
        "as --db. If the arena is someone else's, ask them for a config file"
    )


def _note(server_id: str) -> Path:
    return cache_folder() / f"arena-{server_id}.json"
