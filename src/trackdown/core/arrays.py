"""Names for the kinds of array that cross module boundaries."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy.sparse import csr_array, sparray, spmatrix

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = csr_array
Matrix: TypeAlias = Floats | Sparse
MatrixLike: TypeAlias = ArrayLike | sparray | spmatrix
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
Rows: TypeAlias = tuple[Array, Array, Floats]

_Stored = TypeVar("_Stored", bound="Array | Sparse")


def frozen(array: _Stored) -> _Stored:
    """Make an array that we own read-only, so that a checked model stays checked."""
    for part in (array,) if isinstance(array, np.ndarray) else (array.data, array.indices, array.indptr):
        part.flags.writeable = False
    return array


def kernel_rows(matrix: Matrix) -> Rows:
    """A matrix as CSR starts, columns and values, in the one set of types that kernels are compiled for.

    Unsigned indices spare the compiled code its test for negative ones.
    """
    rows = csr_array(matrix)
    return rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), rows.data.astype(np.float64)


def kernel_array(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """`values` as a writable C-ordered array, copied only if need be: any other kind would compile again."""
    array = np.asarray(values, dtype=dtype, order="C")
    return array if array.flags.carray else array.copy()


def dense(matrix: Matrix) -> Floats:
    """The matrix as an ordinary array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
