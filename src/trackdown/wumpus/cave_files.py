"""Reading what people write in a cave file: numbers within limits, the drawing, and the points table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from math import isfinite
from typing import Any, TypeAlias

from pydantic import ValidationError, WrapValidator

from trackdown.core.errors import InputError

PointsTable: TypeAlias = tuple[tuple[float, float], ...]

MAX_STEPS_OF_POINTS = 100
_OPEN, _WALL, _MICROPHONE = ".", "#", "m"


def between(least: int, most: int, kind: str = "a whole number") -> WrapValidator:
    """A field's limits. Whatever is wrong with its value, the message says what is allowed."""

    def check(value: object, parse: Callable[[object], float]) -> float:
        with suppress(ValidationError):
            if not isinstance(value, bool) and least <= (number := parse(value)) <= most:
                return number
        raise ValueError(f"must be {kind} from {least:,} to {most:,}")

    return WrapValidator(check)


def with_drawing_read(fields: dict[str, Any]) -> dict[str, Any]:
    """A cave's fields, where ``walls`` that are drawn have become squares, a size and perhaps microphones."""
    lines = fields.get("walls")
    if isinstance(lines, str):
        lines = lines.splitlines()
    elif not (isinstance(lines, list | tuple) and lines and all(isinstance(x, str) and "," not in x for x in lines)):
        return fields
    rows = _rows(lines)

    def squares(mark: str) -> list[tuple[int, int]]:
        return [(x, y) for y, row in enumerate(rows) for x, each in enumerate(row) if each == mark]

    drawn: dict[str, Any] = {"width": len(rows[0]), "height": len(rows)}
    for name, size in drawn.items():
        if str(fields.get(name, size)).removesuffix(".0") != str(size):
            raise InputError(f"{name}: is not the {size} of the drawing in walls; leave it out, or mend the drawing")
    if microphones := squares(_MICROPHONE):
        if "microphones" in fields:
            raise InputError("microphones: are both listed, and drawn in walls; keep one of the two")
        drawn["microphones"] = microphones
    return fields | drawn | {"walls": squares(_WALL)}


def _rows(lines: Iterable[str]) -> list[str]:
    rows = [line.strip().lower() for line in lines if line.strip()]
    if not rows:
        raise InputError("walls: the drawing is empty")
    # Spaces between all the squares only spread them out. Any others might be meant as open squares.
    is_spread = all(len(part) == 1 for row in rows for part in row.split())
    if is_spread and any(_OPEN in row for row in rows):
        rows = ["".join(row.split()) for row in rows]
    for y, row in enumerate(rows):
        if strange := [each for each in row if each not in (_OPEN, _WALL, _MICROPHONE)]:
            raise InputError(
                f"walls: the drawing has {strange[0]!r} in the row y = {y}; "
                f"draw an open square as {_OPEN!r}, a wall as {_WALL!r} and a microphone as {_MICROPHONE!r}"
            )
        if len(row) != len(rows[0]):
            raise InputError(f"walls: the drawing has {len(row)} squares in the row y = {y}, and {len(rows[0])} above")
    return rows


def as_points_table(given: object) -> PointsTable:
    """Ratings with their points, from the lowest. They are given as a mapping, or as pairs."""
    pairs = list(_entries(given)) if isinstance(given, dict) else given
    if not isinstance(pairs, list | tuple) or not all(isinstance(x, list | tuple) and len(x) == 2 for x in pairs):
        raise ValueError('must be a table with a line for each rating, such as "0.45" = 70')
    if len(pairs) > MAX_STEPS_OF_POINTS:
        raise ValueError(f"can have at most {MAX_STEPS_OF_POINTS} steps")
    steps = sorted((_number(rating), _number(points)) for rating, points in pairs)
    for rating, points in steps:
        if rating > 1:
            raise ValueError(f'no rating reaches {rating:g}; write the rating first and as a fraction: "0.45" = 70')
        if points < 0:
            raise ValueError(f"the rating {rating:g} earns less than nothing")
    for (lower, fewer), (higher, more) in pairwise(steps):
        if lower == higher:
            raise ValueError(f"the rating {lower:g} is listed twice")
        if more <= fewer:
            raise ValueError(f"the rating {higher:g} must earn more than {lower:g} does")
    return tuple((rating, int(points) if points.is_integer() else points) for rating, points in steps)


def _entries(table: dict[Any, Any]) -> Iterator[tuple[object, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            # Without quotes, TOML reads ``0.45 = 70`` as the key "45" in the table "0".
            yield from ((f"{key}.{decimals}", points) for decimals, points in value.items())
        else:
            yield key, value


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and isfinite(number := float(value)):
            return number
    raise ValueError(f'{value!r:.30} is not a number; write each step as in "0.45" = 70')


def points_as_toml(table: PointsTable) -> str:
    """The table as a cave file has it. It can stand at the end of any such file."""
    return "\n".join(["[points]", *(f'"{rating!r}" = {points!r}' for rating, points in table)]) + "\n"
