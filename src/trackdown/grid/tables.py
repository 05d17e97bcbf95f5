"""The one reader for anything laid out as a grid: open cells, marks, costs or values, in rows by y."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from trackdown.core.arrays import Array, Bools, Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import TableLike
from trackdown.grid.text import BLOCKED, filled_lines, rows_of, terrain, tidy


def read_table(given: TableLike, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """Read values that are laid out as a grid.

    Parameters
    ----------
    given : lists, array, sparse matrix or data frame
        Rows by y. A data frame is read by its labels.
    name : str
        What an error calls it.
    shape : (height, width), optional
        The shape that it must have.

    Returns
    -------
    ndarray of shape (height, width)
        Booleans or real numbers.
    """
    if hasattr(given, "columns") and hasattr(given, "index"):
        given = _by_label(given, name)
    elif issparse(given):
        given = checks.numbers(given, name)
    if np.ma.is_masked(given):
        raise InputError(f"{name} has masked cells; say what they hold with .filled(...)")
    try:
        table: Array = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} must have rows of one length") from None
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"{name} must have rows and columns, but has shape {table.shape}")
    if shape not in (None, table.shape):
        raise InputError(f"{name} must have the grid's shape {shape}, which is (height, width), not {table.shape}")
    if table.dtype.kind in "biuf":
        return table
    if table.dtype.kind not in "OU":
        raise InputError(f"{name} must hold real numbers, not {table.dtype}")
    return checks.numbers(table, name)


def read_marks(given: Any, name: str, shape: tuple[int, ...] | None = None) -> Bools:
    """A table of booleans, or of 0 and 1."""
    return _marks(read_table(given, name, shape), name, "give booleans")


def read_costs(given: Any, name: str) -> Floats:
    """A table of positive numbers, in which infinity is a wall."""
    table = read_table(given, name)
    if table.dtype == np.bool_:
        raise InputError(f"{name} must be numbers, not booleans; Map(...) takes open cells")
    _refuse_any(~(table > 0), table, name, "a cost must be above 0, and a wall is inf")
    return table.astype(np.float64)


def read_cells(given: Any) -> tuple[Bools, Array | None]:
    """Where a grid is open; and, if it is text, the `terrain` of each cell."""
    if (rows := _text_rows(given)) is not None:
        kinds = terrain(tidy(rows))
        return kinds != BLOCKED, kinds
    table = read_table(given, "the grid")
    if table.dtype.kind == "f" and table.min() == 1 and table.max() == np.inf:
        table = np.where(table == np.inf, 0, table)  # Costs that are all 1, between walls.
    remedy = "give booleans that are true where it is open, or for a search over costs use Map.from_costs"
    return _marks(table, "the grid", remedy), None


def _text_rows(given: Any) -> list[str] | None:
    """The rows of a text, of a sequence of rows, or of a table of characters."""
    if isinstance(given, str):
        return rows_of(given)
    if hasattr(given, "columns") and hasattr(given, "index"):
        given = _by_label(given, "the grid")
    if hasattr(given, "dtype") and given.dtype.kind in "OUT":
        given = given.tolist()
    if not isinstance(given, list | tuple) or not given:
        return None
    if all(isinstance(row, str) for row in given):
        rows = [row.rstrip("\r\n") for row in given]
        return rows[filled_lines(rows)]
    if not all(isinstance(row, list | tuple) and all(isinstance(cell, str) for cell in row) for row in given):
        return None
    # As text 1 is a wall, and as a number it is open.
    if any(len(cell) != 1 or cell.isdigit() for row in given for cell in row):
        raise InputError("each cell of the grid must be a boolean, or one character such as . or #")
    return ["".join(row) for row in given]


def _by_label(frame: Any, name: str) -> Array:
    """A data frame's cells, in the order of its labels, which are y and x."""
    if (frame.index.name, frame.columns.name) == ("x", "y"):
        frame = frame.T
    orders = []
    for labels in frame.axes:
        places = {str(label).removesuffix(".0"): place for place, label in enumerate(labels)}
        if places.keys() != set(map(str, range(len(labels)))):
            raise InputError(
                f"{name} must have its rows and columns labelled from 0 up, not {list(labels[:3])}; "
                "read a file with header=None, or pass frame.to_numpy()"
            )
        orders.append([places[str(label)] for label in range(len(labels))])
    cells: Array = frame.to_numpy()[np.ix_(*orders)]
    return cells


def _marks(table: Array, name: str, remedy: str) -> Bools:
    if table.dtype != np.bool_:
        _refuse_any((table != 0) & (table != 1), table, name, remedy)
    return np.array(table, np.bool_, order="C")


def _refuse_any(wrong: Bools, table: Array, name: str, remedy: str) -> None:
    if wrong.any():
        y, x = divmod(int(wrong.argmax()), wrong.shape[1])
        raise InputError(f"{name}: the cell ({x}, {y}) holds {table[y, x]:g}; {remedy}")
