"""Small loops for other kernels. NumPy's own versions allocate, or branch on NaN and so do not vectorise."""

from trackdown.core.arrays import Array
from trackdown.core.jit import part


@part
def larger(a: float, b: float) -> float:
    """`max`, as one instruction."""
    return a if a > b else b


@part
def smaller(a: float, b: float) -> float:
    """`min`, as one instruction."""
    return a if a < b else b


@part
def first_largest(values: Array, count: int) -> int:
    """The place of the largest of the first `count` values."""
    best, peak = 0, values[0]
    for k in range(1, count):
        best = k if values[k] > peak else best
        peak = larger(values[k], peak)
    return best


@part
def dot(left: Array, right: Array) -> float:
    """The inner product, in the arrays' own precision."""
    total = left.dtype.type(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return float(total)
