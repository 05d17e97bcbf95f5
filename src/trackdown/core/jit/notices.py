"""Say that a pause is compilation, which Numba would do in silence."""

import logging
import threading
import time
from typing import Any

from numba.core import event

_log = logging.getLogger("trackdown.compiling")
_QUIET_SECONDS = 1.0
_FIRST_PAUSE = 3.0  # It doubles after each notice.


class CompilerWatch(event.Listener):
    """Adds up the `seconds` spent on compiling our kernels, and speaks when they pass one.

    Numba compiles under one lock, so only one thread is ever in here.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0
        self._began = 0.0
        self._timer: threading.Timer | None = None
        self._last_notice: float | None = None
        self._pause = _FIRST_PAUSE

    def on_start(self, happening: Any) -> None:
        if not _is_ours(happening):
            return
        self._depth += 1
        if self._depth == 1:
            self._began = time.monotonic()
        if self._last_notice is None and self._depth == 1:
            self._timer = threading.Timer(_QUIET_SECONDS - self.seconds, self._announce)
            self._timer.daemon = True
            self._timer.start()
        elif self._last_notice is not None and time.monotonic() - self._last_notice > self._pause:
            self._last_notice, self._pause = time.monotonic(), 2 * self._pause
            _log.info("Still compiling")

    def on_end(self, happening: Any) -> None:
        if not _is_ours(happening):
            return
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.monotonic() - self._began
            if self._timer is not None:
                self._timer.cancel()

    def _announce(self) -> None:
        self._last_notice = time.monotonic()
        # Python shows warnings without being asked to, and nothing below them.
        _log.warning("trackdown is compiling for this machine, on first use only")


def _is_ours(happening: Any) -> bool:
    return str(happening.data["dispatcher"].py_func.__module__).startswith("trackdown.")


compiler_watch = CompilerWatch()
event.register("numba:compile", compiler_watch)
