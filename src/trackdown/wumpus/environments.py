"""The course's seven environments."""

from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Literal, TypeAlias

from trackdown.core.errors import InputError
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.cave_files import PointsTable

# A mean of scores that equals a step's rating can be rounded to this much below it.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Environment:
    """A named game. `grades` are its steps, from the lowest: each a rating and its points. By default, the cave's."""

    name: str
    cave: Cave
    grades: PointsTable = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "grades", self.grades or self.cave.points)

    @property
    def top_grade(self) -> float | None:
        """The rating that earns full marks here."""
        return self.grades[-1][0] if self.grades else None

    def points(self, rating: float) -> float | None:
        """What a rating earns, or None if this game is not graded.

        >>> ENVIRONMENTS["ss26-2.2.4"].points(0.44)
        60
        """
        reached = [points for least, points in self.grades if rating >= least - ROUNDING]
        return max(reached, default=0) if self.grades else None


CaveLike: TypeAlias = Cave | Environment | str | PathLike[str]

RATED_RUNS = 1000  # The rating is the best mean score over so many runs in a row.

_COURSE: dict[str, tuple[Literal[2022, 2026], str, dict[float, int]]] = {
    "ss26-2.2.1": (2026, "tracker", {0.5: 20, 0.65: 30}),
    "ss26-2.2.2": (2026, "gps", {0.2: 30, 0.3: 40, 0.4: 55}),
    "ss26-2.2.3": (2026, "microphones, noise", {0.1: 30, 0.25: 40, 0.4: 50, 0.45: 65}),
    "ss26-2.2.4": (2026, "microphones", {0.15: 35, 0.3: 60, 0.45: 75}),
    "ss26-2.2.5": (2026, "microphones, gps", {0.3: 40, 0.4: 55, 0.45: 70, 0.5: 77, 0.55: 80}),
    "ss22-light": (2022, "microphones, tracker", {0.5: 20, 0.65: 30}),
    "ss22-normal": (2022, "microphones", {0.15: 20, 0.24: 30, 0.33: 40, 0.42: 50}),
}
ENVIRONMENTS = {
    name: Environment(name, Cave(edition=edition).but(sensors=sensors), tuple(grades.items()))
    for name, (edition, sensors, grades) in _COURSE.items()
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


def environment_of(given: CaveLike) -> Environment:
    """A cave with its grades: its own points table, or else that of the course's environment with this cave."""
    if isinstance(given, Environment):
        return given
    cave = cave_of(given)
    return next((each for each in ENVIRONMENTS.values() if each.cave == cave), Environment("cave", cave))
