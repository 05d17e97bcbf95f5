"""Moving AI's maps and scenario files."""

import re
from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Bools
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, blaming, read_text
from trackdown.grid.grid import Grid, Point
from trackdown.grid.text import BLOCKED, WATER, filled_lines, terrain, tidy

MAX_SIDE = 4096
_HEADER = re.compile(r"\s*(?:(?:type\s+\S+|(height|width)\s+(\d{1,9}))\s*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Scenario:
    """One problem of a scenario file.

    Attributes
    ----------
    start, goal : (x, y)
        Open cells of the map.
    length : float
        The optimal cost that the file gives.
    line : int
        The line that it stands on.
    """

    start: Point
    goal: Point
    length: float
    line: int


def read_map(path: PathLike) -> tuple[Grid, Bools]:
    """Read a map.

    Parameters
    ----------
    path : str or Path
        A Moving AI map, or bare rows of text in which `#`, `@` and `%` block.

    Returns
    -------
    grid : Grid
        The open cells, water included.
    water : ndarray of shape (height, width)
        True where water is.
    """
    with blaming(path):
        lines = read_text(path, megabytes=40).splitlines()
        filled = filled_lines(lines)
        first = filled.start
        declared: dict[str, int] = {}
        if "".join(lines[first : first + 1]).lower().split()[:1] in (["type"], ["height"], ["width"]):
            declared, first = _header(lines, first)
            rows = _declared_rows(lines[first:], declared["height"], declared["width"])
        else:
            rows = tidy(lines[filled])
        if max(len(rows), *map(len, rows), 0) > MAX_SIDE:
            raise InputError(f"a map can be at most {MAX_SIDE} cells wide and high")
        cells = terrain(rows, first_line=first + 1)
        if declared and cells.shape != (declared["height"], declared["width"]):
            found = f"{cells.shape[1]} x {cells.shape[0]}"
            raise InputError(f"the header says {declared['width']} x {declared['height']}, but the map is {found}")
        return Grid(cells != BLOCKED), cells == WATER


def _header(lines: list[str], first: int) -> tuple[dict[str, int], int]:
    """The height and the width, and the line after the header."""
    declared: dict[str, int] = {}
    while first < len(lines) and (match := _HEADER.fullmatch(lines[first])):
        declared |= {match[1].lower(): int(match[2])} if match[1] else {}
        first += 1
    if len(declared) < 2 or [line.strip().lower() for line in lines[first : first + 1]] != ["map"]:
        raise InputError(f"line {first + 1}: expected the lines 'height H', 'width W' and 'map'")
    return declared, first + 1


def _declared_rows(lines: list[str], height: int, width: int) -> list[str]:
    """Spaces within the declared size are floor, and those beyond it are an editor's."""
    while lines and not (lines[-1].strip() or (lines[-1] and len(lines) <= height)):
        lines.pop()
    return [line[:width] + line[width:].rstrip() for line in lines]


def read_scenarios(path: PathLike, grid: Grid) -> list[Scenario]:
    """Read the problems of a Moving AI scenario file.

    Parameters
    ----------
    path : str or Path
        A .scen file of version 0 or 1.
    grid : Grid
        Their map, against which they are checked.

    Returns
    -------
    list of Scenario
    """
    grid, scenarios, sized = Grid.of(grid), [], None
    for number, line in enumerate(read_text(path, megabytes=50).splitlines(), 1):
        if not (fields := line.split()):
            continue
        if fields[0].lower() == "version":
            sized = fields[-1] not in ("0", "0.0")
            continue
        # Version 0 has no map sizes, and needs no first line. One row decides, so that a damaged row stands out.
        if sized is None:
            sized = len(fields) >= 9 and fields[-7].isdecimal()
        with blaming(f"{path}: line {number}"):
            scenarios.append(_scenario(fields, grid, number, sized=sized))
    if not scenarios:
        raise InputError(f"{path}: holds no problems")
    return scenarios


def _scenario(fields: list[str], grid: Grid, line: int, *, sized: bool) -> Scenario:
    count = 7 if sized else 5
    try:
        # Counted from the end, because a map's name can hold spaces.
        *size, start_x, start_y, goal_x, goal_y = map(int, fields[-count:-1])
        length = float(fields[-1].replace(",", "."))
    except ValueError:
        length = np.nan
    if len(fields) < 2 + count or not 0 <= length < np.inf or (not sized and fields[-6].isdecimal()):
        sizes = "width, height, " if sized else ""
        raise InputError(f"expected bucket, map, {sizes}start x, start y, goal x, goal y and length")
    if sized and size != [grid.width, grid.height]:
        raise InputError(f"is for a map of {size[0]} x {size[1]}, and this one is {grid.width} x {grid.height}")
    return Scenario(grid.check((start_x, start_y), "the start"), grid.check((goal_x, goal_y), "the goal"), length, line)
