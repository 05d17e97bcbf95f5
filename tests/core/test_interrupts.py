import _thread
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest

from trackdown.core.running.interrupts import checkpoint, heeding, paced, stop_flag, stoppable


def test_results_errors_and_numpy_settings_cross_the_threads():
    with np.errstate(divide="ignore"):
        assert stoppable(lambda: np.geterr()["divide"]) == "ignore"
    with pytest.raises(ZeroDivisionError):
        stoppable(lambda: 1 // 0)
    assert stoppable(threading.current_thread) is not threading.main_thread()
    assert stoppable(threading.current_thread, brief=True) is threading.main_thread()


def test_an_interrupt_reaches_the_checkpoints_of_a_pool():
    cancelled = threading.Event()

    def job():
        _thread.interrupt_main()
        try:
            for _ in paced(1000, 1):
                cancelled.wait(0.01)
        except CancelledError:
            if stop_flag()[0]:
                cancelled.set()

    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        stoppable(lambda: pool.submit(heeding(job)).result())
    assert cancelled.is_set()
    checkpoint()
    assert not stoppable(stop_flag)[0]


def test_work_that_cannot_stop_is_left_behind():
    release, ended = threading.Event(), threading.Event()

    def deaf():
        _thread.interrupt_main()
        release.wait(30)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        stoppable(deaf)
    assert not ended.is_set()
    release.set()
