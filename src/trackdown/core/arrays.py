"""Names for the kinds of array that cross module boundaries."""

from typing import Any, NamedTuple, TypeAlias, TypeVar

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

_Stored = TypeVar("_Stored", bound="Array | Sparse")


class CSR(NamedTuple):
    """Compressed sparse rows as kernels take them, with SciPy's names.

    Row r has the columns ``indices[indptr[r]:indptr[r + 1]]``, and their values at the same places in `data`.
    The indices are unsigned, which spares compiled code its test for negative ones.
    """

    indptr: NDArray[np.uint64]
    indices: NDArray[np.uint32]
    data: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> "CSR":
        """A copy of a dense or sparse matrix."""
        rows = csr_array(matrix)
        return cls(rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), rows.data.astype(np.float64))


def frozen(array: _Stored) -> _Stored:
    """Make an array that we own read-only, so that a checked model stays checked."""
    for part in (array,) if isinstance(array, np.ndarray) else (array.data, array.indices, array.indptr):
        part.setflags(write=False)
    return array


def kernel_array(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """`values` as a writable C-ordered array, copied only if need be: any other kind would compile again."""
    array = np.asarray(values, dtype=dtype, order="C")
    return array if array.flags.carray else array.copy()


def dense(matrix: Matrix) -> Floats:
    """The matrix as an ordinary array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
