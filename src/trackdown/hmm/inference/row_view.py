"""A row of a matrix whose length the compiler can see.

With that length a constant, it knows that two rows do not overlap, and keeps them in registers. Ordinary indexing
reads the length from memory, and hides that.
"""

from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable

from trackdown.core.arrays import Floats


def row_view(matrix: Floats, row: int, length: int) -> Floats:
    """``matrix[row]``, for a C-ordered matrix whose rows have `length` floats."""
    return matrix.reshape(-1)[row * length : (row + 1) * length]


def _type_row_view(context: Any) -> Any:
    return lambda matrix, row, length: matrix.copy(ndim=1)


def _lower_row_view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    whole = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, length = (context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2))
    view = context.make_array(signature.return_type)(context, builder)
    start = builder.gep(whole.data, [builder.mul(row, length)])
    size = context.get_constant(types.intp, 8)
    context.populate_array(view, data=start, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return view._getvalue()


type_callable(row_view)(_type_row_view)
lower_builtin(row_view, types.Array, types.Integer, types.Integer)(_lower_row_view)
