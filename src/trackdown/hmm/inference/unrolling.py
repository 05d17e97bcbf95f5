"""Loops of fixed length for models with few states, which makes them several times as fast.

Kernels take a tuple `unrolled`. Its length is part of its type, and so a constant to the compiler: it is the number of
states, or 0 for the version that serves all sizes. Its entries mean nothing.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from numba import types
from numba.extending import lower_builtin, type_callable

from trackdown.core.arrays import Floats
from trackdown.core.jit import kernel
from trackdown.hmm.chains.layout import Layout

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_STATES = 8
_LEAST_STEPS = 10_000  # A shorter job does not repay compiling another version.


def unrolling(chain: Layout, steps: int) -> tuple[int, ...]:
    """The `unrolled` for a pass over so many steps."""
    if steps >= _LEAST_STEPS and chain.n_states <= _MOST_STATES and chain.forward.is_dense:
        return (0,) * chain.n_states
    return ()


def unrollable(work: Callable[..., float]) -> Callable[[_Function], _Function]:
    """`kernel`, for one whose first argument is `unrolled`.

    The version for all sizes takes the short sequences, so it has `fixed_types`. Its arrays must be C-ordered.
    """

    def mark(function: _Function) -> _Function:
        any_size, one_size = kernel(work=work, fixed_types=True)(function), kernel(work=work)(function)

        @wraps(function)
        def call(*arguments: Any) -> Any:
            return one_size(*arguments) if arguments[0] else any_size(*arguments)

        return cast("_Function", call)

    return mark


def row_view(matrix: Floats, row: int, length: int) -> Floats:
    """``matrix[row]``, for a C-ordered matrix whose rows have `length` floats.

    With that length a constant, the compiler knows that two rows do not overlap, and keeps them in registers.
    Ordinary indexing reads the length from memory, and hides that.
    """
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
