"""The rules of one game: the cave, how the Wumpus moves, and which sensors watch it."""

import logging
from collections.abc import Collection
from functools import cached_property, lru_cache
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator, model_validator

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.storage.documents import faults_in, lower_keys, parse_toml, validate
from trackdown.core.storage.files import PathLike, blaming, read_text
from trackdown.grid import Grid, Point
from trackdown.wumpus.behaviour import Motion, Noise
from trackdown.wumpus.cave_files import as_points_table, between, with_drawing_read

MAX_SQUARES = 2500
MAX_MICROPHONES = 32
MAX_CHANCES = 30
MAX_READINGS = 200
MAX_GPS_RADIUS = 10

# N / d² falls below, between or from these levels; each band has its probabilities of reporting 0, 1 and 2.
LOUDNESS_LEVELS = (0.25, 1.0)
REPORT_PROBABILITIES = ((0.8, 0.1, 0.1), (0.0, 0.9, 0.1), (0.0, 0.0, 1.0))

_log = logging.getLogger(__name__)
_MOST_UNHEARD = 0.25
_EDITIONS: dict[int, dict[str, Any]] = {
    2026: {"width": 8, "height": 5, "chances": 5, "microphones": [(2, 0), (5, 1), (7, 2), (6, 4), (1, 3)]},
    2022: {"width": 9, "height": 5, "chances": 6, "microphones": [(1, 2), (1, 4), (4, 1), (6, 4), (7, 2)]},
}


def as_square(value: object) -> Point:
    """A square from "x,y" or [x, y]."""
    if isinstance(value, str):
        return _from_text(value)
    if not isinstance(value, list | tuple) or len(value) != 2 or not all(map(_is_whole, value)):
        raise ValueError('must be a square, written "x,y" or [x, y]')
    if max(map(abs, value)) > 1_000_000:
        raise ValueError("is too far away to be a square")
    return int(value[0]), int(value[1])


@lru_cache(maxsize=4096)
def _from_text(text: str) -> Point:
    """Percepts name the same few squares again and again."""
    return as_square([int(part) if part.strip().removeprefix("-").isdecimal() else None for part in text.split(",")])


def _is_whole(part: object) -> bool:
    return type(part) is int or (isinstance(part, Real) and not isinstance(part, bool) and part % 1 == 0)


Square = Annotated[Point, BeforeValidator(as_square)]
Sensor = Literal["tracker", "gps", "microphones", "noise"]


class Cave(BaseModel):
    """Everything that defines a game. What is left out is as in the `edition`.

    Attributes
    ----------
    edition
        2026 or 2022. It sets the other defaults, and the form of percepts and actions.
    width, height, walls
        The cave, and its blocked squares ``(x, y)``. Walls stop the Wumpus, and not its noise. `walls` can also be
        a drawing, with a line for each row, of "." for an open square, "#" for a wall and "m" for a microphone.
    sensors
        Any of "tracker", "gps", "microphones" and "noise".
    microphones
        Their squares.
    gps_radius
        A fix is off by up to so many squares in x and in y, each alike.
    motion : Motion
        How the Wumpus moves.
    noise : Noise
        How loud it is.
    readings, chances
        So many readings pass before the first of so many chances to open the portal.
    waiting_cost
        What each chance that the agent waits takes from the run's `score`.
    points
        Ratings with the points that they earn, from the lowest. A mapping will do. It is no part of `rules`.

    Examples
    --------
    >>> Cave(width=12, walls=[(3, 1)], sensors=["gps"]).grid
    Grid(12 x 5, 59 open cells)
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    edition: Literal[2022, 2026] = 2026
    width: Annotated[int, between(1, MAX_SQUARES)] = 8
    height: Annotated[int, between(1, MAX_SQUARES)] = 5
    walls: tuple[Square, ...] = ()
    microphones: tuple[Square, ...] = ()
    sensors: tuple[Sensor, ...] = ("microphones",)
    gps_radius: Annotated[int, between(0, MAX_GPS_RADIUS)] = 1
    motion: Annotated[Motion, BeforeValidator(lower_keys)] = Motion()
    noise: Annotated[Noise, BeforeValidator(lower_keys)] = Noise()
    readings: Annotated[int, between(1, MAX_READINGS)] = 10
    chances: Annotated[int, between(1, MAX_CHANCES)] = 5
    waiting_cost: Annotated[float, between(0, 1, "a number")] = 0.0
    points: Annotated[tuple[tuple[float, int | float], ...], BeforeValidator(as_points_table)] = ()

    if not TYPE_CHECKING:

        def __init__(self, /, **fields):
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise InputError(faults_in(error)) from None

    @classmethod
    def load(cls, path: PathLike) -> "Cave":
        """Read a TOML cave file, whose keys are this class's fields. Misplaced microphones get a warning."""
        text = read_text(path)
        with blaming(path):
            cave = validate(cls, parse_toml(text))
        for doubt in cave._doubts():
            _log.warning("%s: %s", path, doubt)
        return cave

    def but(self, **changes: object) -> "Cave":
        """A checked copy with some fields changed."""
        return validate(Cave, self.model_dump() | with_drawing_read(changes))

    @overload
    def score(self, caught: float, waits: int, *, opened: bool = True) -> float: ...
    @overload
    def score(self, caught: Array, waits: ArrayLike, *, opened: ArrayLike = True) -> Floats: ...
    def score(self, caught: Any, waits: Any, *, opened: Any = True) -> Any:
        """A run's capture, less the cost for each chance that it waited. It takes arrays of runs too.

        Parameters
        ----------
        caught
            1 or 0. The probability of a capture gives the expected score.
        waits
            How many chances passed before the one at which the run ended.
        opened
            Whether it ended with a portal. If not, it has let that chance pass too.

        Returns
        -------
        float or array

        Examples
        --------
        >>> Cave(waiting_cost=0.125).score(True, 2)
        0.75
        """
        score = caught - self.waiting_cost * np.add(waits, np.logical_not(opened))
        return score if np.ndim(score) else float(score)

    @model_validator(mode="before")
    @classmethod
    def _fill_from_edition(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = with_drawing_read(lower_keys(given))
        return _EDITIONS[2022 if fields.get("edition") == 2022 else 2026] | fields

    @field_validator("sensors", mode="before")
    @classmethod
    def _accept_any_case(cls, names: Any) -> Any:
        names = names.split(",") if isinstance(names, str) else names
        return [str(name).strip().lower() for name in names] if isinstance(names, list | tuple | set) else names

    # One order, so that equal rules share a cached policy.
    @field_validator("sensors", "walls", "microphones")
    @classmethod
    def _sort(cls, items: tuple[Any, ...]) -> tuple[Any, ...]:
        for item in items:
            if len(items) <= MAX_MICROPHONES and items.count(item) > 1:
                raise ValueError(f"{item!r} is listed twice")
        return tuple(sorted(set(items)))

    @model_validator(mode="after")
    def _check_squares(self) -> Self:
        if self.width * self.height > MAX_SQUARES:
            raise InputError(f"width and height: a cave can have at most {MAX_SQUARES:,} squares")
        if len(self.microphones) > MAX_MICROPHONES:
            raise InputError(f"microphones: a cave can have at most {MAX_MICROPHONES}, not {len(self.microphones):,}")
        if "microphones" not in self.sensors:
            object.__setattr__(self, "microphones", ())
        elif not self.microphones:
            raise InputError("microphones: list at least one, or take them out of sensors")
        for name, squares in ("walls", self.walls), ("microphones", self.microphones):
            for x, y in squares:
                if not (0 <= x < self.width and 0 <= y < self.height):
                    are_usual = sorted(_EDITIONS[self.edition]["microphones"]) == list(squares)
                    size = f"{self.width} wide and {self.height} high"
                    remedy = "; list your own, in place of the course's" if are_usual else ""
                    raise InputError(f"{name}: ({x}, {y}) is outside the cave, which is {size}{remedy}")
        if len(self.walls) == self.width * self.height:
            raise InputError("walls: they leave no square for the Wumpus")
        return self

    def _doubts(self) -> list[str]:
        """What is allowed, but seldom meant."""
        doubts = []
        if walled_in := sorted(set(self.microphones) & set(self.walls)):
            doubts.append(f"these microphones are in walls, where they still hear: {', '.join(map(str, walled_in))}")
        if not self.microphones:
            return doubts
        usual = _EDITIONS[self.edition]
        remedy = "place them yourself, or with `trackdown wumpus design`"
        nearest = np.square(self.grid.points[:, None] - self.microphones).sum(axis=2).min(axis=1)
        unheard = np.mean(LOUDNESS_LEVELS[0] * nearest > self.noise.loudest)
        is_larger = self.width > usual["width"] or self.height > usual["height"]
        if is_larger and set(self.microphones) == set(usual["microphones"]):
            doubts.append(
                f"the microphones are those of the course's {usual['width']} x {usual['height']} cave, "
                f"so they are left in a corner of this {self.width} x {self.height} one; {remedy}"
            )
        elif unheard > _MOST_UNHEARD:
            doubts.append(f"no microphone can hear the Wumpus on {unheard:.0%} of the squares; {remedy}")
        return doubts

    @property
    def rules(self) -> "Cave":
        """The same game without a points table. Caves with equal rules play alike."""
        return self.model_copy(update={"points": ()}) if self.points else self

    @cached_property
    def grid(self) -> Grid:
        """The squares that the Wumpus can be on."""
        is_open = np.ones((self.height, self.width), dtype=np.bool_)
        for x, y in self.walls:
            is_open[y, x] = False
        return Grid(is_open)

    @property
    def wording(self) -> int:
        """The edition whose percepts and actions this cave uses. That of 2022 has no words for GPS or noise."""
        return 2026 if {"gps", "noise"} & set(self.sensors) else self.edition

    @property
    def steps(self) -> int:
        """The number of readings in a run that waits until its last chance."""
        return self.readings + self.chances - 1


def size_to_hold(cave: Cave, squares: Collection[Point]) -> tuple[int, int]:
    """The cave's width and height, grown as far as some squares need."""
    return max([cave.width, *(x + 1 for x, _ in squares)]), max([cave.height, *(y + 1 for _, y in squares)])
