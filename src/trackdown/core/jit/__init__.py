"""Inner loops are written once, as plain Python that Numba can compile. `tiers` decides when it does.

A `kernel` is for Python to call, and a `part` is for kernels and other parts. Both take arrays, scalars and named
tuples of them, and their callers do the checks.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from numba.extending import register_jitable

from trackdown.core.jit.tiers import Kernel, Work, compiling, overhead

__all__ = ["compiling", "kernel", "overhead", "part"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise. Infinities stay: log-probabilities have them.
_SETTINGS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


@overload
def kernel(function: _Function, /) -> _Function: ...
@overload
def kernel(
    *, work: Work | None = None, allocates: bool = False, fixed_types: bool = False
) -> Callable[[_Function], _Function]: ...
def kernel(
    function: Any = None, /, *, work: Work | None = None, allocates: bool = False, fixed_types: bool = False
) -> Any:
    """Mark a function that Python calls, with arguments by position.

    Parameters
    ----------
    work
        Takes the kernel's arguments, and returns about how many steps its inner loops will make. By default that is
        the number of elements in its arrays, so any kernel that can do much more, or much less, must say so.
    allocates
        Whether it makes arrays. Without that it counts no references, which in a short loop is most of the time.
    fixed_types
        Whether its arguments always have the same types. Looking at a few dozen takes longer than a short search.
    """

    def mark(function: Any) -> Any:
        return Kernel.of(function, _SETTINGS | {"nogil": True, "_nrt": allocates}, work, fixed_types)

    return mark if function is None else mark(function)


@overload
def part(function: _Function, /) -> _Function: ...
@overload
def part(
    *, inline: bool = True, in_order: bool = False, allocates: bool = False
) -> Callable[[_Function], _Function]: ...
def part(function: Any = None, /, *, inline: bool = True, in_order: bool = False, allocates: bool = False) -> Any:
    """Mark a function that kernels call. It is compiled with them, and stays plain Python for anyone else.

    Parameters
    ----------
    inline
        Whether to compile it into each of its callers.
    in_order
        Whether to add in the order written. A sparse row is too short to repay vectorising, which halves its speed.
    allocates
        As for `kernel`.
    """
    options = _SETTINGS | {"_nrt": allocates, "forceinline": inline} | ({"fastmath": {"contract"}} if in_order else {})
    mark = cast("Callable[[Any], Any]", register_jitable(**options))
    return mark if function is None else mark(function)
