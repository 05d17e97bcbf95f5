"""How long jobs tell their caller where they are. Only the command line prints."""

from collections.abc import Callable
from typing import TypeAlias

# Called as progress(task, done, total).
Progress: TypeAlias = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    """The default: report nothing."""
