"""Agents' config files: one, or a folder of them for a class."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Literal

from trackdown.aisysproj import Config, Dialect
from trackdown.arena import accounts
from trackdown.arena.database import transaction
from trackdown.core.errors import InputError
from trackdown.core.storage.files import replacing

State = Literal["new", "unchanged", "updated", "replaced", "missing"]


def config(db: Connection, place: str, name: str, password: str, url: str, dialect: Dialect) -> dict[str, Any]:
    """The content of a config file. It holds the rules of a cave that is neither the course's nor secret."""
    fields: dict[str, Any] = {"url": url, "env": place, "agent": name, "pwd": password}
    if place not in accounts.BUILT_IN and not accounts.is_secret(db, place):
        fields["cave"] = accounts.environment(db, place).model_dump()
    return Config.from_json(fields, dialect=dialect).to_json()


def as_bytes(content: dict[str, Any]) -> bytes:
    """A config file. It is plain ASCII, which any client reads rightly on any system."""
    return json.dumps(content, indent=2).encode() + b"\n"


class Issuer:
    """Makes accounts with their files. A file without the right password may be another arena's, so it stays."""

    def __init__(self, db: Connection, url: str, dialect: Dialect, undo: ExitStack) -> None:
        self._db, self._url, self._dialect, self._undo = db, url, dialect, undo

    def issue(self, place: str, name: str, path: Path, *, replace_missing: bool) -> State:
        """See to it that an agent exists. A new one gets a config at `path`, and an older one's is kept up to date."""
        is_new = not self._db.execute(
            "SELECT 1 FROM agents WHERE environment = ? AND name = ?", (place, name)
        ).fetchone()
        try:
            if is_new:
                self._create(path, self._content(place, name, accounts.add_agent(self._db, place, name)))
                return "new"
            if password := self._password_in(path, place, name):
                return self._update(path, self._content(place, name, password))
            if not replace_missing:
                return "missing"
            self._create(path, self._content(place, name, accounts.new_password(self._db, place, name)))
            return "replaced"
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror})") from None

    def _content(self, place: str, name: str, password: str) -> bytes:
        return as_bytes(config(self._db, place, name, password, self._url, self._dialect))

    def _password_in(self, path: Path, place: str, name: str) -> str | None:
        try:
            password = Config.load(path).password.get_secret_value()
        except InputError:
            return None
        return password if accounts.has_password(accounts.agent(self._db, place, name), password) else None

    def _create(self, path: Path, content: bytes) -> None:
        if path.exists():
            raise InputError(
                f"{path}: exists, and holds no password of this arena; move it, or choose another --output"
            )
        for folder in reversed([folder for folder in path.parents if not folder.exists()]):
            folder.mkdir(mode=0o700)
            self._undo.callback(folder.rmdir)
        path.touch(mode=0o600, exist_ok=False)
        self._undo.callback(path.unlink)
        path.write_bytes(content)

    def _update(self, path: Path, content: bytes) -> State:
        if (before := path.read_bytes()) == content:
            return "unchanged"
        _rewrite(path, content)
        self._undo.callback(_rewrite, path, before)
        return "updated"


def _rewrite(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def issuing(db: Connection, url: str, dialect: Dialect) -> Iterator[Issuer]:
    """One transaction. If it fails, even as it commits, the files are as they were too."""
    with ExitStack() as undo:
        with transaction(db):
            yield Issuer(db, url, dialect, undo)
        undo.pop_all()
