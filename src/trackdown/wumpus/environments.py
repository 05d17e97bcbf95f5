"""The course's seven environments."""

from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TypeAlias

from trackdown.core.errors import InputError
from trackdown.wumpus.cave import Cave


@dataclass(frozen=True)
class Environment:
    """A named game. `top_grade` is the rating that earns the course's full marks in it."""

    name: str
    cave: Cave
    top_grade: float | None = None


CaveLike: TypeAlias = Cave | Environment | str | PathLike[str]

ENVIRONMENTS = {
    each.name: each
    for each in [
        Environment("ss26-2.2.1", Cave(sensors=("tracker",)), 0.65),
        Environment("ss26-2.2.2", Cave(sensors=("gps",)), 0.40),
        Environment("ss26-2.2.3", Cave(sensors=("microphones", "noise")), 0.45),
        Environment("ss26-2.2.4", Cave(sensors=("microphones",)), 0.45),
        Environment("ss26-2.2.5", Cave(sensors=("microphones", "gps")), 0.55),
        Environment("ss22-light", Cave(edition=2022, sensors=("microphones", "tracker")), 0.65),
        Environment("ss22-normal", Cave(edition=2022, sensors=("microphones",)), 0.42),
    ]
}


def environment(name: str) -> Environment:
    """One of `ENVIRONMENTS` by name, or a cave file by path."""
    if name.lower() in ENVIRONMENTS:
        return ENVIRONMENTS[name.lower()]
    if name.lower().endswith(".toml") or Path(name).is_file():
        return Environment(name, Cave.load(name))
    raise InputError(f"unknown environment {name!r}; give a cave file (.toml) or one of {', '.join(ENVIRONMENTS)}")


def cave_of(given: CaveLike) -> Cave:
    """The cave of an environment, of its name, or of a cave file."""
    if isinstance(given, str | PathLike):
        given = environment(fspath(given))
    if not isinstance(given, Cave | Environment):
        raise InputError(f"a cave is a Cave, an environment's name or a cave file's path, not {given!r:.60}")
    return given if isinstance(given, Cave) else given.cave
