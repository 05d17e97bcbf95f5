"""The rules of one game: the cave, how the Wumpus moves, and which sensors watch it."""

from functools import cached_property, lru_cache
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from trackdown.core.errors import InputError
from trackdown.core.storage.documents import faults_in, lower_keys, parse_toml, validate
from trackdown.core.storage.files import PathLike, blaming, read_text
from trackdown.grid import Grid, Point

MAX_SQUARES = 2500
MAX_MICROPHONES = 32
MAX_CHANCES = 30
MAX_READINGS = 200

# The noise N is uniform on one of these ranges.
NOISE_AFTER_STAY = (0.5, 2.0)
NOISE_AFTER_MOVE = (1.0, 10.0)
# N / d² falls below, between or from these levels; each band has its probabilities of reporting 0, 1 and 2.
LOUDNESS_LEVELS = (0.25, 1.0)
REPORT_PROBABILITIES = ((0.8, 0.1, 0.1), (0.0, 0.9, 0.1), (0.0, 0.0, 1.0))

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
_Probability = Annotated[float, Field(ge=0, le=1)]


class Motion(BaseModel):
    """How the Wumpus moves. Its next action depends on its last one, and it never turns back.

    Attributes
    ----------
    stay
        The probability of staying after staying. The open sides share the rest equally.
    straight, left, right
        The probabilities of each direction after a move. The rest, and any move into a wall, is staying.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    stay: _Probability = 0.5
    straight: _Probability = 0.6
    left: _Probability = 0.1
    right: _Probability = 0.1

    @model_validator(mode="after")
    def _leave_room_to_stay(self) -> Self:
        if (total := self.straight + self.left + self.right) > 1 + 1e-9:
            raise ValueError(f"straight, left and right add up to {total:g}, which is more than 1")
        return self


class Cave(BaseModel):
    """Everything that defines a game. What is left out is as in the `edition`.

    Attributes
    ----------
    edition
        2026 or 2022. It sets the other defaults, and the form of percepts and actions.
    width, height, walls
        The cave, and its blocked squares ``(x, y)``. Walls stop the Wumpus, and not its noise.
    sensors
        Any of "tracker", "gps", "microphones" and "noise".
    microphones
        Their squares.
    motion : Motion
        How the Wumpus moves.
    readings, chances
        So many readings pass before the first of so many chances to open the portal.

    Examples
    --------
    >>> Cave(width=12, walls=[(3, 1)], sensors=["gps"]).grid
    Grid(12 x 5, 59 open cells)
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    edition: Literal[2022, 2026] = 2026
    width: Annotated[int, Field(ge=1, le=MAX_SQUARES)] = 8
    height: Annotated[int, Field(ge=1, le=MAX_SQUARES)] = 5
    walls: tuple[Square, ...] = ()
    microphones: Annotated[tuple[Square, ...], Field(max_length=MAX_MICROPHONES)] = ()
    sensors: tuple[Sensor, ...] = ("microphones",)
    motion: Annotated[Motion, BeforeValidator(lower_keys)] = Motion()
    readings: Annotated[int, Field(ge=1, le=MAX_READINGS)] = 10
    chances: Annotated[int, Field(ge=1, le=MAX_CHANCES)] = 5

    if not TYPE_CHECKING:

        def __init__(self, /, **fields):
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise InputError(faults_in(error)) from None

    @classmethod
    def load(cls, path: PathLike) -> "Cave":
        """Read a TOML cave file, whose keys are this class's fields."""
        text = read_text(path)
        with blaming(path):
            return validate(cls, parse_toml(text))

    def but(self, **changes: object) -> "Cave":
        """A checked copy with some fields changed."""
        return validate(Cave, self.model_dump() | changes)

    @model_validator(mode="before")
    @classmethod
    def _fill_from_edition(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = lower_keys(given)
        if switches := [name for name, value in fields.items() if isinstance(value, bool)]:
            raise InputError(f"{switches[0]}: cannot be true or false")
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
            raise InputError(f"width and height: a cave can have at most {MAX_SQUARES} squares")
        if "microphones" not in self.sensors:
            object.__setattr__(self, "microphones", ())
        elif not self.microphones:
            raise InputError("microphones: list at least one, or take them out of sensors")
        for name, squares in ("walls", self.walls), ("microphones", self.microphones):
            for x, y in squares:
                if not (0 <= x < self.width and 0 <= y < self.height):
                    usual = sorted(_EDITIONS[self.edition]["microphones"]) == list(squares)
                    size = (
                        f"{self.width} wide and {self.height} high"
                        + "; list your own, in place of the course's" * usual
                    )
                    raise InputError(f"{name}: ({x}, {y}) is outside the cave, which is {size}")
        if len(self.walls) == self.width * self.height:
            raise InputError("walls: they leave no square for the Wumpus")
        return self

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
