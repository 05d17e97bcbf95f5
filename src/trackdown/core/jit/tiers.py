"""When a kernel runs as plain Python, and when it is compiled. This is the only place that decides.

Compiling takes seconds, and plain Python is a few hundred times slower. It is the ski-rental problem (Karlin and
others 1988): a kernel runs uncompiled until that has cost, or is about to cost, a set share of the price of compiling
it. One that is in the cache on disk costs next to nothing, and is used at once.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, Literal, TypeAlias, get_args

import numba
import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.jit.cache import KernelCache
from trackdown.core.jit.notices import compiler_watch

Work: TypeAlias = Callable[..., float]
Mode: TypeAlias = Literal["auto", "always", "never"]

# Measured roughly. Being out by a factor of two costs a fraction of one compilation.
_SECONDS_A_STEP = 1e-6
_SECONDS_TO_START_COMPILER = 1.0
_SECONDS_TO_COMPILE = 0.2
_SECONDS_TO_COMPILE_A_BYTE = 3.5e-4
_SHARE_OF_PRICE = 0.3
# A kernel that is called again and again is in somebody's loop, so even the shortest call is charged this.
_LEAST_CHARGE = 1e-4

_kernels: list["Kernel"] = []
_chosen_modes: list[Mode] = []


class Kernel:
    """A function that starts out as plain Python, and becomes compiled code when that pays."""

    def __init__(self, function: FunctionType, options: dict[str, Any], work: Work | None, fixed_types: bool) -> None:
        update_wrapper(self, function)
        self.function, self._work, self._fixed_types = function, work or _elements, fixed_types
        self.dispatcher: Any = numba.njit(**options)(function)
        self._cache: KernelCache | None = None
        with suppress(RuntimeError, OSError):  # No folder can hold the cache, or the source is not at hand.
            self._cache = self.dispatcher._cache = KernelCache(function)
        self.uncompiled_seconds = 0.0
        self._charged = 0.0
        _kernels.append(self)

    @classmethod
    def of(cls, function: FunctionType, options: dict[str, Any], work: Work | None, fixed_types: bool) -> "Kernel":
        """Each kernel has a class of its own, so that compiled code can take the place of its ``__call__``."""
        own_class: type[Kernel] = type(function.__name__, (cls,), {})
        return own_class(function, options, work, fixed_types)

    def __call__(self, *arguments: Any) -> Any:
        if not self._worth_compiling(arguments):
            return self._run_uncompiled(arguments)
        compiled = self.dispatcher
        if self._fixed_types:
            compiled = compiled.compile(tuple(map(numba.typeof, arguments)))
        type(self).__call__ = staticmethod(compiled)  # type: ignore[method-assign]
        return compiled(*arguments)

    def _worth_compiling(self, arguments: tuple[Any, ...]) -> bool:
        if (mode := _mode()) != "auto":
            return mode == "always"
        if self.dispatcher.signatures or self._on_disk:
            return True
        price = self._own_price + (0 if compiler_watch.seconds else _SECONDS_TO_START_COMPILER)
        return self._charged + _SECONDS_A_STEP * self._work(*arguments) > _SHARE_OF_PRICE * price

    def _run_uncompiled(self, arguments: tuple[Any, ...]) -> Any:
        began, began_working = time.perf_counter(), time.thread_time()
        # Compiled code lets integers wrap and floats overflow without a word.
        with np.errstate(all="ignore"):
            result = self.function(*arguments)
        # Whoever rules out compiling expects slow kernels, and a time limit that still ends them.
        if _mode() == "auto":
            self.uncompiled_seconds += time.perf_counter() - began
        # Not by the clock: a busy machine would slow the compiler just as much.
        self._charged += max(time.thread_time() - began_working, _LEAST_CHARGE)
        return _as_compiled_returns(result)

    @cached_property
    def _on_disk(self) -> bool:
        return self._cache is not None and self._cache.is_filled()

    @cached_property
    def _own_price(self) -> float:
        """Compiling takes time in proportion to the code, parts included."""
        functions = [self.function]
        for function in functions:
            named = (function.__globals__.get(name) for name in function.__code__.co_names)
            functions += [each for each in named if isinstance(each, FunctionType) and each not in functions]
        return _SECONDS_TO_COMPILE + _SECONDS_TO_COMPILE_A_BYTE * sum(len(each.__code__.co_code) for each in functions)

    def decide_again(self) -> None:
        """Let the next call choose between plain Python and compiled code."""
        if "__call__" in vars(type(self)):
            delattr(type(self), "__call__")


@contextmanager
def compiling(mode: Mode) -> Iterator[None]:
    """Compile "always", "never" or where it pays ("auto") for a while, whatever ``TRACKDOWN_COMPILE`` says."""
    _chosen_modes.append(mode)
    try:
        for each in _kernels:
            each.decide_again()
        yield
    finally:
        _chosen_modes.pop()
        for each in _kernels:
            each.decide_again()


def overhead() -> float:
    """The seconds spent so far on compiling and on uncompiled kernels, which a user's time limit should not count."""
    return compiler_watch.seconds + sum(each.uncompiled_seconds for each in _kernels)


def _mode() -> str:
    mode = _chosen_modes[-1] if _chosen_modes else os.environ.get("TRACKDOWN_COMPILE") or "auto"
    if mode not in get_args(Mode):
        raise InputError(f"TRACKDOWN_COMPILE must be auto, always or never, not {mode!r}")
    return mode


def _elements(*arguments: Any) -> int:
    return sum(_elements(*each) if isinstance(each, tuple) else getattr(each, "size", 0) for each in arguments)


def _as_compiled_returns(result: Any) -> Any:
    """Compiled code returns Python's numbers, and not NumPy's."""
    if type(result) is tuple:
        return tuple(map(_as_compiled_returns, result))
    return result.item() if isinstance(result, np.generic) else result
