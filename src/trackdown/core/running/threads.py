"""Spread work over the cores. Kernels release the GIL, so threads are enough."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from trackdown.core.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_WORKER = "trackdown-worker"
_REMOTE_TASKS = 256


def thread_count() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS`` where that is set."""
    setting = os.environ.get("NUMBA_NUM_THREADS")
    if setting is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"NUMBA_NUM_THREADS must be a positive whole number, not {setting!r}")
    return int(setting)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process too, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(threads, _WORKER)


def parallel_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item], executor: Executor | None = None
) -> Iterator[_Result]:
    """Like `map`, in order, with only a few items under way at a time. Nested calls stay on their thread.

    With an `executor` the work goes there, so `function` and the items may have to be pickled.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if not executor and (len(first) < 2 or _stays_on_this_thread()):
        yield from map(function, chain(first, items))
        return
    pool, ahead = (executor, _REMOTE_TASKS) if executor else (_pool(thread_count(), os.getpid()), 2 * thread_count())
    pending: deque[Future[_Result]] = deque()
    try:
        for item in chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def side_by_side(job: Callable[[int], _Result]) -> list[_Result]:
    """``[job(0), job(1)]``, at the same time. This thread does the first, which saves waking a second one."""
    if _stays_on_this_thread():
        return [job(0), job(1)]
    second = _pool(thread_count(), os.getpid()).submit(job, 1)
    try:
        return [job(0), second.result()]
    finally:
        wait([second])


def _stays_on_this_thread() -> bool:
    return threading.current_thread().name.startswith(_WORKER) or thread_count() == 1


def spans(total: int, size: int) -> Iterator[slice]:
    """Cut ``range(total)`` into slices of at most `size`."""
    return (slice(start, min(start + size, total)) for start in range(0, total, size))
