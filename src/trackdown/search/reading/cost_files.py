"""A map's costs from a file: a table of numbers with a line for each row of cells, or NumPy's .npy."""

import csv
from pathlib import Path

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, read_text
from trackdown.grid.movingai import MAX_SIDE
from trackdown.grid.tables import read_costs

_MEGABYTES = 200
_WALLS = {"inf", "+inf", "infinity", "\N{INFINITY}"}
_TOO_LARGE = f"a map can have at most {MAX_SIDE:,} cells a side"


def is_cost_file(path: PathLike) -> bool:
    """Whether the end of its name says that it holds numbers."""
    return Path(path).suffix.lower() in (".csv", ".tsv", ".npy")


def file_costs(path: PathLike) -> Floats:
    """The costs in rows by y."""
    return read_costs(_from_numpy(path) if Path(path).suffix.lower() == ".npy" else _from_text(path), "the costs")


def _from_numpy(path: PathLike) -> Floats:
    try:
        table: Floats = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read as an array of numbers ({error})") from None
    if max(table.shape, default=0) > MAX_SIDE:
        raise InputError(_TOO_LARGE)
    return np.array(table)


def _from_text(path: PathLike) -> Floats:
    """Empty rows and columns are left out, and so are comments and the lines of words above the first number."""
    lines = read_text(path, megabytes=_MEGABYTES).splitlines()
    filled = [(number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip(' \t,;|"')]
    filled = [(number, line) for number, line in filled if not line.startswith("# ")]
    sample = filled[len(filled) // 2][1].strip() if filled else ""
    separator = next((mark for mark in "\t;|," if mark in sample), " ")
    # A map has few different costs as a rule, so each is read once.
    words, numbers = {"": 0}, []
    rows: list[Array] = []
    for number, line in filled:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"line {number}: {error}") from None
        if rows or not _is_heading(cells):
            rows.append(np.array([words.setdefault(cell.strip(), len(words)) for cell in cells]))
            numbers.append(number)
        if len(rows) > MAX_SIDE or len(cells) > 2 * MAX_SIDE:
            raise InputError(_TOO_LARGE)
    if len(words) == 1:
        raise InputError("has no row of numbers")
    codes = np.zeros((len(rows), max(map(len, rows))), np.intp)
    for y, row in enumerate(rows):
        codes[y, : len(row)] = row
    used = np.flatnonzero(codes.any(axis=0))
    codes = codes[:, used]
    if codes.shape[1] > MAX_SIDE:
        raise InputError(_TOO_LARGE)

    values, faults = _read_words(list(words), separator)
    for y, x in np.argwhere(np.isin(codes, list(faults)))[:1]:
        raise InputError(f"line {numbers[y]}, column {used[x] + 1}: {faults[codes[y, x]]}")
    costs: Floats = values[codes]
    return costs


def _is_heading(cells: list[str]) -> bool:
    """A title, or the names of columns: different words, none of them a number. Walls would be one word repeated."""
    words = [word for cell in cells if (word := cell.strip().lower())]
    has_numbers = any(word in _WALLS or word.lstrip("+-.,")[:1].isdecimal() for word in words)
    return not has_numbers and len(set(words)) == len(words)


def _read_words(words: list[str], separator: str) -> tuple[Floats, dict[int, str]]:
    """Each word's cost; and by their places, what is wrong with those that have none."""
    from trackdown.core.tables import numerals

    written, values, _ = numerals.parse(words, None)
    values[[word.lower() in _WALLS for word in words]] = np.inf
    faults = {}
    for place in np.flatnonzero(~(values > 0)).tolist():
        faults[place] = f"holds {words[place][:40]!r}; a cost must be a number above 0, and a wall is inf"
    faults[0] = "is empty; every cell needs a cost, or inf for a wall, and rows and columns have no labels"
    for place in np.flatnonzero(numerals.could_be_thousands(written, separator, None)).tolist():
        faults[place] = f"{words[place]!r} could be thousands or a fraction; save it without marks for thousands"
    return values, faults
