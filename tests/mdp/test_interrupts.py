"""Ctrl-C ends long work."""

import _thread
import threading

import numpy as np
import pytest

from trackdown import MDP
from trackdown import mdp as m


@pytest.mark.parametrize(
    "work",
    [
        lambda mdp, size: m.solve_finite(mdp, min(size, 5 * 10**6)),
        lambda mdp, size: m.q_learning(mdp, size),
        lambda mdp, size: m.q_learning(mdp, 1, max_steps=size),
        lambda mdp, size: m.monte_carlo_control(mdp, size, max_steps=size),
    ],
)
def test_ctrl_c_ends_work_that_would_take_hours(work):
    mdp = MDP(np.full((8, 400, 400), 1 / 400), np.ones(400))
    work(mdp, 2)
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        work(mdp, 10**13)
