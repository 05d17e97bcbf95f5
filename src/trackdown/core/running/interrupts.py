"""Let Ctrl-C end long work. Python hears it only on the main thread, and only between its own instructions.

Work that the main thread can cut into short kernel calls needs nothing more. Other work goes through `stoppable`,
and learns of an interrupt at its next `checkpoint`, or inside a kernel from the `stop_flag`.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np

from trackdown.core.arrays import Bools
from trackdown.core.running.threads import spans

_Result = TypeVar("_Result")
_NEVER = np.zeros(1, np.bool_)
_stop: ContextVar[Bools] = ContextVar("stop", default=_NEVER)
_SECONDS_TO_STOP = 0.5


def stoppable(work: Callable[[], _Result], *, brief: bool = False) -> _Result:
    """``work()`` on another thread, while the main one listens. Work that is `brief` does not repay a thread.

    Work that cannot stop, such as a factorisation, runs to its end unobserved, so it must change nothing shared.
    Python waits for it before it exits, because SuperLU does not survive being torn down.
    """
    if brief or threading.current_thread() is not threading.main_thread():
        return work()
    stop = np.zeros(1, np.bool_)
    outcome: Future[_Result] = Future()

    def run() -> None:
        _stop.set(stop)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=copy_context().run, args=[run]).start()
        while not outcome.done():
            wait([outcome], 0.1)  # On Windows, a wait without a limit is deaf too.
    except BaseException:
        stop[0] = True
        wait([outcome], _SECONDS_TO_STOP)
        raise
    return outcome.result()


def stop_flag() -> Bools:
    """For a kernel: its one element becomes true when nobody waits for this thread's work any more."""
    return _stop.get()


def checkpoint() -> None:
    """End this thread's work if nobody waits for it any more."""
    if _stop.get()[0]:
        raise CancelledError


def paced(total: int, size: int) -> Iterator[slice]:
    """Cut ``range(total)`` into slices of at most `size`, but at least 1, with a `checkpoint` before each."""
    for span in spans(total, max(size, 1)):
        checkpoint()
        yield span


def heeding(job: Callable[..., _Result]) -> Callable[..., _Result]:
    """`job` for a pool's thread, where it stops when this thread's work does."""
    if _stop.get() is _NEVER:
        return job
    context = copy_context()

    def run(*arguments: Any) -> _Result:
        context.copy().run(checkpoint)
        return context.copy().run(job, *arguments)

    return run
