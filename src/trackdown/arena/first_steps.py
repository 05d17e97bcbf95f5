"""The commands by which a visitor gets an agent onto a leaderboard."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from trackdown.arena.referee import WINDOW


@dataclass(frozen=True)
class Commands:
    """`add` is None where the server has no ID."""

    add: str | None
    play: str


def commands(server_id: str | None, place: str, taken: Collection[str]) -> Commands:
    """Commands that work as shown, from any folder, for an agent whose name is not yet `taken`.

    No shell needs them quoted, since an environment's name has only letters, digits, points, hyphens and underscores.
    """
    names = (f"my-agent-{number}" if number > 1 else "my-agent" for number in count(1))
    name = next(each for each in names if each not in taken)
    config = f"{name}-{place}.json"
    add = f"trackdown arena add-agent {place} {name} --server {server_id} --output {config}" if server_id else None
    return Commands(add, f"trackdown wumpus play {config} --runs {WINDOW}")
