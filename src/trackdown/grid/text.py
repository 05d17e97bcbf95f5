"""Rows of characters as the cells of a map."""

import re
from collections import Counter
from collections.abc import Sequence
from textwrap import dedent

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError

OPEN, BLOCKED, WATER = 1, 2, 3
_TERRAIN = np.zeros(128, np.uint8)
_TERRAIN[list(b".GSgs _0")] = OPEN
_TERRAIN[list(b"@OTot#%1Xx")] = BLOCKED
_TERRAIN[list(b"Ww")] = WATER
_WALLS = tuple("#@%")
# A character for the floor, or one that parts the cells of a spreadsheet.
_DRAWN_FLOOR = re.compile(r"[.0,;\t]")


def characters(rows: Sequence[str], *, first_line: int = 1) -> Array:
    """Rows of text as an array of characters.

    Parameters
    ----------
    rows : sequence of str
        A row of another length than the rest is refused by its line and column.
    first_line : int, default 1
        The line of the first row in its file.

    Returns
    -------
    ndarray of shape (height, width)
    """
    if not any(rows):
        raise InputError("the map has no rows")
    width = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    for line, row in enumerate(rows, first_line):
        if len(row) != width:
            place = f"line {line}, column {min(len(row), width) + 1}"
            raise InputError(f"{place}: this row has {len(row)} characters, and the others have {width}")
    return np.array(rows).view("U1").reshape(len(rows), width)


def terrain(rows: Sequence[str], *, first_line: int = 1) -> Array:
    """`OPEN`, `BLOCKED` or `WATER` for each cell. Any other character is refused."""
    codes = characters(rows, first_line=first_line).view(np.uint32)
    kinds: Array = _TERRAIN[np.minimum(codes, len(_TERRAIN) - 1)]
    if not kinds.all():
        y, x = divmod(int(kinds.argmin()), kinds.shape[1])
        place = f"line {first_line + y}, column {x + 1}"
        raise InputError(f"{place}: {rows[y][x]!r} is neither open (.) nor blocked (@ or #)")
    return kinds


def rows_of(text: str, floor: re.Pattern[str] = _DRAWN_FLOOR) -> list[str]:
    """The rows of a text, which line breaks or ``/`` part. It may be indented, as between triple quotes.

    `floor` matches what draws the floor, spaces apart.
    """
    rows, in_quotes = text.replace("/", "\n").splitlines(), text.startswith(("\n", "\r"))
    if floor.search(text) and (in_quotes or not _spaces_are_floor(rows, floor)):
        return dedent(text).strip("\r\n").replace("/", "\n").splitlines()
    rows = rows[filled_lines(rows, floor)]
    if not (in_quotes and all(row.startswith(" ") for row in rows)):
        return rows
    rows = dedent("\n".join(rows)).split("\n")
    if not all(row and row == row.strip() for row in rows):
        raise InputError("the spaces that begin these rows could be floor or indentation; draw the floor with .")
    return rows


def filled_lines(lines: Sequence[str], floor: re.Pattern[str] = _DRAWN_FLOOR) -> slice:
    """Leaves out the blank lines before and after a map. Where spaces are floor, a full row of them is not blank."""
    widths = {len(line) for line in lines if line.strip()} or {max(map(len, lines), default=0)} - {0}
    floor_widths = widths if _spaces_are_floor(lines, floor) else ()
    used = [number for number, line in enumerate(lines) if line.strip() or len(line) in floor_widths]
    return slice(used[0], used[-1] + 1) if used else slice(0, 0)


def tidy(rows: list[str]) -> list[str]:
    """Rows without what an editor or a spreadsheet added."""
    if _spaces_are_floor(rows, _DRAWN_FLOOR):
        is_ragged = len(set(map(len, rows))) > 1
        return _without_trailing_spaces(rows) if is_ragged and all(row.startswith(_WALLS) for row in rows) else rows
    if len({len(row.rstrip()) for row in rows}) == 1:
        rows = [row.rstrip() for row in rows]
    rows = dedent("\n".join(rows)).splitlines()
    if not any(row[1::2].strip(" ,;\t") for row in rows):
        return [row[::2] for row in rows]
    return rows if len(set(map(len, rows))) == 1 else _without_trailing_spaces(rows)


def _spaces_are_floor(lines: Sequence[str], floor: re.Pattern[str]) -> bool:
    """They are if nothing else is; or if the rows are equally long, and some space is neither margin nor separator."""
    if not any(map(floor.search, lines)):
        return True
    widths = {len(line) for line in lines if line.strip()}
    if len(widths) != 1 or not any(" " in line for line in lines):
        return False
    rows = [line for line in lines if len(line) in widths]
    left, right = min(len(row) - len(row.lstrip()) for row in rows), max(len(row.rstrip()) for row in rows)
    inner = [row[left:right] for row in rows]
    are_parted = right - left > 1 and not any(row[1::2].strip(" ,;\t") for row in inner)
    return not are_parted and any(" " in row for row in inner)


def _without_trailing_spaces(rows: list[str]) -> list[str]:
    return [row.rstrip() if row.rstrip().endswith(_WALLS) else row for row in rows]
