"""An agent's costliest decisions, and the files that keep them for `watch`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from trackdown.core.errors import InputError
from trackdown.core.storage.documents import JSON, parse_json, validate
from trackdown.core.storage.files import PathLike, blaming, read_text, replacing
from trackdown.grid import Point
from trackdown.wumpus.cave import Cave, Square
from trackdown.wumpus.percepts import NOTE_KEY, Percept


class _Note(BaseModel):
    version: Literal[1]
    cave: Cave
    action: str
    best_action: str
    loss: float
    path: tuple[Square, ...]


@dataclass(frozen=True, eq=False)
class Blunder:
    """One decision that cost much.

    Attributes
    ----------
    percept
        What the agent was given.
    action, best_action
        What it answered, and what it should have.
    loss
        How much lower that made the expected score.
    path
        The Wumpus's square at each reading, and after the last.
    """

    percept: Percept
    action: str
    best_action: str
    loss: float
    path: tuple[Point, ...]

    def to_json(self) -> dict[str, JSON]:
        """The percept as a server writes it, with the rest under one more key."""
        note = _Note(version=1, cave=self.percept.cave, **{k: v for k, v in vars(self).items() if k != "percept"})
        return self.percept.to_json() | {NOTE_KEY: note.model_dump(mode="json")}

    @classmethod
    def from_json(cls, document: dict[str, JSON]) -> "Blunder":
        """Read what `to_json` gave."""
        with blaming(NOTE_KEY):
            note = validate(_Note, document.get(NOTE_KEY))
        percept = Percept.from_json(document, note.cave)
        if len(note.path) != len(percept.readings) + 1:
            raise InputError(f"{NOTE_KEY}: path: must have a square for each reading, and one more")
        return cls(percept, note.action, note.best_action, note.loss, note.path)

    def __repr__(self) -> str:
        return f"Blunder({self.action!r} for {self.best_action!r}, loss={self.loss:.3f})"


def save_blunders(blunders: Sequence[Blunder], folder: PathLike, name: str) -> list[Path]:
    """Write ``NAME-1.json`` and so on, in place of those of an earlier evaluation. Any other file stays."""
    folder = Path(folder)
    try:
        if blunders:
            folder.mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir() if folder.is_dir() else ():
            stem, _, number = path.stem.rpartition("-")
            if stem == name and number.isdecimal() and path.suffix == ".json" and _holds_blunder(path):
                path.unlink()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror})") from None
    free = (path for number in count(1) if not (path := folder / f"{name}-{number}.json").exists())
    paths = [next(free) for _ in blunders]
    for blunder, path in zip(blunders, paths, strict=True):
        with replacing(path) as file:
            file.write(json.dumps(blunder.to_json()).encode() + b"\n")
    return paths


def _holds_blunder(path: Path) -> bool:
    try:
        document = parse_json(read_text(path))
    except InputError:
        return False
    return isinstance(document, dict) and NOTE_KEY in document
