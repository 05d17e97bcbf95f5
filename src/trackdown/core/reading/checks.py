"""Checks that turn users' numbers into arrays we own, or say what is wrong with them."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from trackdown.core.arrays import Floats, Matrix, MatrixLike
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel

# Wide enough for float32 and six printed digits, and too narrow for a forgotten entry.
SUM_TOLERANCE = 1e-5
_ROUNDING = 1e-13


def whole_number(value: object, name: str, *, least: int = 1) -> int:
    """Return `value` if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def boolean(value: object, name: str) -> bool:
    """Return `value` if it is true or false. A text such as "False" would otherwise count as true."""
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def fraction(value: object, name: str) -> float:
    """Return `value` if it is a number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def positive(value: object, name: str) -> float:
    """Return `value` if it is a finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def numbers(values: Any, name: str, *, copy: bool | None = True) -> Floats:
    """Convert to a C-ordered float array, which may hold NaN and infinities. A masked entry is NaN."""
    try:
        if type(values) is not np.ndarray or values.dtype.kind != "f":
            values = _real(values)
        return np.array(values, dtype=np.float64, order="C", copy=copy)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers ({error})") from None


def _real(values: Any) -> Any:
    """Catch what NumPy would turn into floats wrongly, or not at all."""
    if type(values) in (list, tuple, float, int):
        return values
    if issparse(values):
        return _real(well_formed(values).toarray())
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, numbers(values.data, "it"))
    array = np.asarray(values)
    if array.dtype.kind in "cmMV":
        raise TypeError(f"it holds {array.dtype}")
    return array.tolist() if array.dtype == object and array.ndim else array


def well_formed(table: Any) -> Any:
    """A sparse matrix whose indices lie inside it. SciPy checks that only on request, and trusts them after."""
    if table.dtype.kind == "c":
        raise InputError(f"a sparse matrix must hold real numbers, not {table.dtype}")
    if hasattr(table, "indptr"):
        try:
            type(table)((table.data, table.indices, table.indptr), shape=table.shape).check_format()
        except ValueError as error:
            raise InputError(f"a sparse matrix is malformed ({error})") from None
    return table


def finite(values: Any, name: str) -> Floats:
    """Convert to a float array without NaN or infinities."""
    array = numbers(values, name)
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0]
        raise InputError(f"{name}{where.tolist() or ''} is {array[tuple(where)]}, but must be finite")
    return array


def matrix(values: MatrixLike, name: str) -> Matrix:
    """Copy a two-dimensional table. A sparse one stays sparse, and loses its stored zeros."""
    table: Any = values
    if issparse(table):
        table = csr_array(well_formed(table), dtype=np.float64, copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
    else:
        table = numbers(table, name)
    if table.ndim != 2 or 0 in table.shape:
        raise InputError(f"{name} must be a matrix with rows and columns, but has shape {table.shape}")
    checked: Matrix = table
    return checked


def stochastic(values: MatrixLike, name: str, *, row_name: Callable[[int], str] = "row {}".format) -> Matrix:
    """Copy a matrix whose rows are distributions. Rows within `SUM_TOLERANCE` of 1 are rescaled."""
    table = matrix(values, name)
    normalise_rows(table, lambda row: f"{name}, {row_name(row)},")
    return table


def distribution(values: Any, name: str, *, size: int | None = None) -> Floats:
    """Copy a vector of probabilities that sum to 1."""
    vector = numbers(values, name)
    if vector.ndim != 1 or vector.size == 0 or size not in (None, vector.size):
        raise InputError(f"{name} must list {size or 'some'} probabilities, but has shape {vector.shape}")
    normalise_rows(vector[None], lambda _: name)
    return vector


def normalise_rows(table: Matrix, describe: Callable[[int], str], *, empty: Any = False) -> None:
    """Remove rounding from the row sums in place, and refuse any row that is no distribution.

    `empty` marks the rows that are zero on purpose.
    """
    if empty is False and is_stochastic(table):
        return
    entries = table.reshape(-1) if isinstance(table, np.ndarray) else table.data
    if entries.size and not entries.min() >= 0:
        first = int(np.argmin(entries >= 0))
        if isinstance(table, np.ndarray):
            row, column = divmod(first, table.shape[1])
        else:
            row = int(np.searchsorted(table.indptr, first, "right")) - 1
            column = int(table.indices[first])
        raise InputError(f"{describe(row)} has {entries[first]} at index {column}, which is no probability")
    sums = table @ np.ones(table.shape[1]) + empty
    errors = np.abs(sums - 1)
    if errors.max() > SUM_TOLERANCE:
        row = int(np.argmax(errors > SUM_TOLERANCE))
        raise InputError(f"{describe(row)} sums to {sums[row]:.9g}, not 1")
    if errors.max() > _ROUNDING:
        entries /= np.repeat(sums, table.shape[1] if isinstance(table, np.ndarray) else np.diff(table.indptr))


def is_stochastic(table: Any) -> bool:
    """Whether `table` is a matrix of distributions that a kernel can take as it is."""
    plain = type(table) is np.ndarray and table.ndim == 2 and table.dtype == np.float64 and table.flags.carray
    return plain and _rows_are_distributions(table)


@kernel
def _rows_are_distributions(table: Floats) -> bool:
    faults = 0
    for row in range(len(table)):
        total = 0.0
        for column in range(table.shape[1]):
            total += table[row, column]
            faults += table[row, column] < 0
        faults += not abs(total - 1) < _ROUNDING
    return faults == 0


def likelihoods(values: Any, shape: int | tuple[int, ...], name: str = "likelihoods") -> Floats:
    """An array of finite numbers, none of them negative. It is not copied."""
    array = numbers(values, name, copy=None)
    shape = (shape,) if isinstance(shape, int) else shape
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}")
    if not (array.min() >= 0 and array.max() < np.inf):
        raise InputError(f"{name} must be finite, and not negative")
    return array
