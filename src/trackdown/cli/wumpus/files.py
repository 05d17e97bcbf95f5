"""The user's files that several commands take: a percept, and a Python function."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trackdown.cli import users_code
from trackdown.core.storage.documents import parse_json
from trackdown.core.storage.files import blaming, read_text, whole_text
from trackdown.wumpus import AgentError, Blunder, Cave, Percept
from trackdown.wumpus.percepts import NOTE_KEY


def read_percept(path: Path, cave: Path | None) -> tuple[Percept, Blunder | None]:
    """The percept in a file, or for "-" on standard input. One that `evaluate` saved brings its cave and its story."""
    rules = Cave.load(cave) if cave else None
    with blaming(path):
        document = parse_json(whole_text(sys.stdin) if str(path) == "-" else read_text(path))
        if rules is None and isinstance(document, dict) and NOTE_KEY in document:
            blunder = Blunder.from_json(document)
            return blunder.percept, blunder
        return Percept.from_json(document, rules), None


@contextmanager
def running_users_code() -> Iterator[None]:
    """Keep what it prints out of our results. If it fails, show the traceback and the percept before the error."""
    try:
        with users_code.running():
            yield
    except AgentError as error:
        if error.percept is not None:
            print("The percept:", json.dumps(error.percept), sep="\n", file=sys.stderr)
        raise
