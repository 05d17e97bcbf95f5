"""Check arrays of indices before a kernel, which trusts them, looks anything up."""

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Ints, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel


def checked_indices(values: ArrayLike, count: int, name: str) -> Ints:
    """`values` in the form that kernels take, if all are whole numbers below `count`."""
    given = np.asarray(values)
    if given.dtype.kind in "iub" or not given.size:
        indices: Ints = kernel_array(given, np.intp)
        if _all_below(indices.reshape(-1), count):
            return indices
    raise InputError(f"{name} must be whole numbers from 0 to {count - 1}")


def are_states(values: Array, count: int) -> bool:
    """Whether there are some `values`, and all are integers below `count`."""
    return values.dtype.kind in "iu" and values.size > 0 and values.min() >= 0 and values.max() < count


@kernel
def _all_below(indices: Ints, count: int) -> bool:
    # An index out of range makes one of the two terms negative. Without a branch, the loop vectorises.
    signs = 0
    for i in range(len(indices)):
        signs |= indices[i] | (count - 1 - indices[i])
    return signs >= 0
