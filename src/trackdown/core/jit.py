"""The one place that says how kernels are compiled."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from trackdown.core.kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


# Sums may be reordered, which lets them vectorise. Infinities stay: log-probabilities have them.
_SETTINGS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def _compiler(**options: Any) -> Callable[[_Function], _Function]:
    def compile_lazily(function: _Function) -> _Function:
        compiled = numba.njit(nogil=True, **_SETTINGS | options)(function)
        with suppress(RuntimeError, OSError):  # No folder can hold the cache, or the source is not at hand.
            compiled._cache = KernelCache(function)
        return cast("_Function", compiled)

    return compile_lazily


def _part(**options: Any) -> Callable[[_Function], _Function]:
    """An entry for Python takes as long to compile as a small kernel does, so what only kernels call has none."""
    return cast("Callable[[_Function], _Function]", register_jitable(_nrt=False, **_SETTINGS | options))


# For Python to call. May allocate arrays.
kernel = _compiler()
# Allocates nothing, and so counts no references: in a short loop that counting is most of the time.
lean = _compiler(_nrt=False)
# Lean, and only for other kernels to call.
part = _part()
# A part that is compiled into each of its callers.
inlined = _part(forceinline=True)
# Adds in the order written. A sparse row is too short to repay vectorising, which would halve its speed.
inlined_in_order = _part(forceinline=True, fastmath={"contract"})


def fixed_types(compiled: _Function) -> _Function:
    """For Python to call a kernel whose arguments always have the same types.

    Numba looks at every array's type in each call, which for a few dozen takes longer than a short search.
    """
    dispatcher: Any = compiled
    entry = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        entry = entry or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return cast("_Function", call)


class _Announcer(event.Listener):
    """Says that a pause is compilation, which Numba would do in silence."""

    announced: float | None = None

    def on_start(self, happening: Any) -> None:
        if not happening.data["dispatcher"].py_func.__module__.startswith("trackdown."):
            return
        if self.announced is None:
            logging.getLogger(__name__).info("Compiling for this machine, on first use only")
        elif time.monotonic() - self.announced > 3:
            logging.getLogger(__name__).info(f"Still compiling ({happening.data['dispatcher'].__name__.strip('_')})")
        else:
            return
        self.announced = time.monotonic()

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
